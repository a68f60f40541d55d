"""Access to a booking: only whoever made it can learn of it or change it (and see ATEP 9)."""

import asyncio
import unicodedata
from contextlib import suppress

from offhook.business.business import Business
from offhook.business.desk import Booking
from offhook.protocols.atep.delegation import DelegatingPrincipal
from offhook.protocols.atep.errors import AtepError
from offhook.runtime.limits import Rate

GUESSES = Rate(30, 3600)
"""References that a platform may ask about on a principal's word alone."""
SPOKEN_GUESSES = Rate(8, 3600)
"""Times that one reference may be asked about by voice, over all calls."""
DENIAL_SECONDS = 1.0
"""A healthcare denial always takes this long, so its time says nothing about a record."""


async def find_booking(
    business: Business, principal: DelegatingPrincipal, reference: str, *, spoken: bool = False
) -> Booking | None:
    """The booking, if it is this principal's. One that is not looks like one that is not there.

    No platform vouches for what is `spoken` on a call, so there the reference is the secret.
    """
    loop = asyncio.get_running_loop()
    deny_at = loop.time() + DENIAL_SECONDS
    booking = await _their_booking(business, principal, reference, deny_at, spoken)
    if booking:
        return booking
    if healthcare := business.settings.healthcare:
        await asyncio.sleep(deny_at - loop.time())
    await business.require_whole_calendar()  # or it may have been made after the backup
    if healthcare:
        raise AtepError("neither_confirm_nor_deny")
    return None


async def _their_booking(
    business: Business, principal: DelegatingPrincipal, reference: str, deny_at: float, spoken: bool
) -> Booking | None:
    made_it = not spoken and await business.claims.owns(principal, reference)
    if spoken:
        await business.limit("references", f"spoken {reference}", SPOKEN_GUESSES)
    elif not made_it:
        if not business.settings.trusts(principal.platform):
            return None
        await business.limit("references", principal.platform, GUESSES)
    booking = None
    if made_it or not business.settings.healthcare:
        booking = await business.ask_desk(business.desk.lookup(reference))
    else:  # a desk that is slow, or fails, only where it has a record would give the record away
        with suppress(AtepError, TimeoutError):
            async with asyncio.timeout_at(deny_at):
                booking = await business.ask_desk(business.desk.lookup(reference))
    if booking is None:
        return None
    known = made_it or (spoken and booking.contact == principal.contact)
    enough = known and not business.settings.healthcare
    return booking if enough or is_same_person(principal, booking.name, booking.contact) else None


def is_same_person(principal: DelegatingPrincipal, name: str, contact: str | None) -> bool:
    return contact == principal.contact and _folded(name) == _folded(principal.name)


def _folded(name: str) -> list[str]:
    return unicodedata.normalize("NFKC", name).casefold().replace(".", " ").split()
