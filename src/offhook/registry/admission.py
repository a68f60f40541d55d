"""Rules and limits on which numbers the registry will call, since anyone may ask it to.

The counts come from the table of verifications, so they hold across restarts and nodes.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

import phonenumbers

from offhook.errors import OffhookError, UsageError
from offhook.legs.dialling import dialable
from offhook.protocols.atep.registry import Registration
from offhook.protocols.atep.values import new_id
from offhook.registry.settings import RegistrySettings
from offhook.runtime import clock
from offhook.runtime.net.addresses import registrable_domain
from offhook.runtime.store import Transaction

DAY = timedelta(days=1)
MONTH = timedelta(days=30)
CALLS_TO_A_NUMBER = 3
"""In a day, for one domain."""
STRANGER_CALLS_TO_A_NUMBER = 2
"""In a month, for anyone: the calls that no ATEP agent answered."""
STRANGER_CALLS_FOR_A_DOMAIN = 3


class RegistrationRefused(OffhookError):
    def __init__(self, status: int, reason: str, wait_seconds: float | None = None) -> None:
        super().__init__(reason)
        self.status, self.wait_seconds = status, wait_seconds


@dataclass(frozen=True)
class _Limit:
    where: str
    values: tuple[str, ...]
    count: int
    period: timedelta
    reason: str


def check_applicant(settings: RegistrySettings, asked: Registration) -> None:
    try:
        if dialable(asked.number) != asked.number:
            raise UsageError("That is not the E.164 form of the number.")
        domain = registrable_domain(asked.card)
    except OffhookError as problem:
        raise RegistrationRefused(422, str(problem)) from None
    # By country and not by calling code: +1 also covers islands that are dear to call.
    countries = [country.upper() for country in settings.countries] or [_country(settings.number)]
    if _country(asked.number) not in countries:
        raise RegistrationRefused(403, f"We call only numbers in {', '.join(countries)}.")
    if settings.domains and domain not in map(registrable_domain, settings.domains):
        raise RegistrationRefused(403, "We take no registrations from that domain.")


async def admit(
    tx: Transaction, settings: RegistrySettings, asked: Registration
) -> tuple[str, bool]:
    """Start a verification, or find the one under way. Returns its id, and whether it is new."""
    await tx.lock("registry admission")
    pending = await tx.one(
        "SELECT id FROM registry_verifications"
        " WHERE number = ? AND card = ? AND status = 'pending'",
        *(asked.number, asked.card),
    )
    if pending:
        return pending[0], False
    domain = registrable_domain(asked.card)
    for limit in _limits(settings, asked.number, domain):
        await _check(tx, limit)
    verification = new_id("v")
    # It counts as a call to a stranger until an agent has answered.
    await tx.execute(
        "INSERT INTO registry_verifications"
        " (id, number, card, domain, asked_at, status, dialled, stranger)"
        " VALUES (?, ?, ?, ?, ?, 'pending', 0, 1)",
        *(verification, asked.number, asked.card, domain, clock.timestamp()),
    )
    return verification, True


async def forgive(tx: Transaction, number: str) -> bool:
    """Forget the calls to a number, for an owner whom the limits have shut out."""
    return bool(await tx.execute("DELETE FROM registry_verifications WHERE number = ?", number))


async def sweep(tx: Transaction, now: datetime) -> None:
    before = (now - MONTH).timestamp()
    await tx.execute("DELETE FROM registry_verifications WHERE asked_at < ?", before)


def _limits(settings: RegistrySettings, number: str, domain: str) -> list[_Limit]:
    return [
        _Limit(
            "number = ? AND stranger = 1",
            (number,),
            STRANGER_CALLS_TO_A_NUMBER,
            MONTH,
            "We have called that number, and no ATEP agent has answered yet.",
        ),
        _Limit(
            "domain = ? AND stranger = 1",
            (domain,),
            STRANGER_CALLS_FOR_A_DOMAIN,
            MONTH,
            "No ATEP agent has answered the last calls that we made for this domain.",
        ),
        _Limit(
            "number = ? AND domain = ?",
            (number, domain),
            CALLS_TO_A_NUMBER,
            DAY,
            "We have called that number often enough today.",
        ),
        _Limit(
            "domain = ?",
            (domain,),
            settings.calls_per_domain,
            DAY,
            "We have made today's calls for this domain.",
        ),
        _Limit("1 = 1", (), settings.calls_per_day, DAY, "We have made today's calls."),
    ]


async def _check(tx: Transaction, limit: _Limit) -> None:
    since = (clock.now() - limit.period).timestamp()
    ((made, first),) = await tx.all(
        "SELECT COUNT(*), MIN(asked_at) FROM registry_verifications"
        f" WHERE {limit.where} AND asked_at > ?",
        *limit.values,
        since,
    )
    if made >= limit.count:
        raise RegistrationRefused(429, limit.reason, first - since if first else None)


def _country(number: str) -> str:
    parsed = phonenumbers.parse(number)
    return phonenumbers.region_code_for_number(parsed) or f"+{parsed.country_code}"
