"""Checks over HTTPS: our cards, our certificate, the clock and the desk."""

import asyncio
import ssl
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

from offhook.business.desk import Desk
from offhook.errors import Unreachable
from offhook.identity.finder import CardFinder
from offhook.identity.keys import KEYS_FILE, Keyring
from offhook.protocols.atep.card import origin
from offhook.protocols.atep.intents import AvailabilityRequest
from offhook.protocols.atep.values import CLOCK_SKEW, Window
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.runtime.net.fetch import TIMEOUT_SECONDS, Resolver
from offhook.server.config import BusinessTable, Config
from offhook.server.doctor.finding import FailedCheck, Skipped

CARD_NOTICE = timedelta(days=14)
RENEW_WITHIN = 0.1
"""Of a certificate's lifetime. Automatic renewal comes well before this."""
CLOCK_TOLERANCE = CLOCK_SKEW / 5
DESK_SEARCH = timedelta(days=30)

_EXPORT = "If it is a static file, write it again with `offhook card export`."


async def card(config: Config, finder: CardFinder, key: str, url: str) -> str:
    found = (await finder.fetch(url)).card
    if not (config.data / KEYS_FILE).exists():
        raise FailedCheck(
            f"{url} has a card, but there are no keys in {config.data}.",
            "Run this where the server's `data` folder is, or correct `public_url`.",
        )
    keyring = Keyring(config.data)
    if found.party.id != keyring.id_for("party", key):
        raise FailedCheck(
            f"The card at {url} is someone else's.", "Correct `public_url`, or the proxy."
        )
    business = config.all_businesses.get(key)
    if (
        keyring.key.jwk not in found.keys
        or not found.endpoint.startswith(f"{config.server.url()}/")
        or (business and set(business.numbers) != set(found.numbers))
    ):
        raise FailedCheck(
            f"The card at {url} does not have our present key, numbers and endpoint.",
            f"Restart `offhook serve`, and clear any cache in front. {_EXPORT}",
        )
    if found.expires - clock.now() < CARD_NOTICE:
        raise FailedCheck(f"The card at {url} expires on {found.expires:%Y-%m-%d}.", _EXPORT)
    return f"{url} is ours, and holds until {found.expires:%Y-%m-%d}."


async def tls(runtime: Runtime, resolver: Resolver) -> str:
    url = urlsplit(runtime.public_url)
    host, port = url.hostname or "", url.port or 443
    if url.scheme != "https":
        raise FailedCheck(
            f"{runtime.public_url} is not HTTPS.",
            "Under [server], give `tls_cert` and `tls_key`, or a proxy's https:// `public_url`.",
        )
    try:
        first, last = await _validity(await resolver.addresses(host), host, port, runtime)
    except ssl.SSLCertVerificationError as error:
        raise FailedCheck(
            f"The certificate of {host} is not trusted: {error.verify_message}",
            f"Serve one for {host} from a public authority, with its whole chain.",
        ) from None
    except OSError:
        raise Unreachable(f"No TLS connection could be made to {host}:{port}.") from None
    if last - clock.now() < (last - first) * RENEW_WITHIN:
        raise FailedCheck(
            f"The certificate of {host} expires on {last:%Y-%m-%d}.",
            "Renew it. If it is `tls_cert`, restart `offhook serve` afterwards.",
        )
    return f"The certificate of {host} is trusted, and holds until {last:%Y-%m-%d}."


async def _validity(
    addresses: list[str], host: str, port: int, runtime: Runtime
) -> tuple[datetime, datetime]:
    for address in addresses:
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                _, writer = await asyncio.open_connection(
                    address, port, ssl=runtime.fetcher.tls, server_hostname=host
                )
        except ssl.SSLError:
            raise
        except OSError:  # as from a machine with no IPv6
            continue
        certificate = writer.get_extra_info("peercert")
        writer.transport.abort()
        first, last = (
            datetime.fromtimestamp(ssl.cert_time_to_seconds(certificate[end]), UTC)
            for end in ("notBefore", "notAfter")
        )
        return first, last
    raise ConnectionError


async def clock_agrees(config: Config, runtime: Runtime) -> str:
    origins = list(dict.fromkeys(map(origin, _named_services(config))))
    leads = await asyncio.gather(*(_our_lead(runtime, url) for url in origins))
    known = {url: lead for url, lead in zip(origins, leads, strict=True) if lead is not None}
    if not known:
        raise Skipped("No service that the settings name told us the time. Keep NTP running.")
    url, lead = max(known.items(), key=lambda each: abs(each[1]))
    if abs(lead) > CLOCK_TOLERANCE:
        raise FailedCheck(
            f"Our clock is {abs(lead).total_seconds():.0f} s "
            f"{'ahead of' if lead > timedelta() else 'behind'} that of {url}. "
            f"ATEP refuses a message that is {CLOCK_SKEW.seconds} s off.",
            "Turn on NTP, as with `timedatectl set-ntp true`.",
        )
    return f"Within {CLOCK_TOLERANCE.seconds} s of {', '.join(known)}."


def _named_services(config: Config) -> Iterator[str]:
    """Not `public_url`, which would mostly be our own clock."""
    yield from config.registries
    if config.twilio:
        yield config.twilio.api_url
    if config.webhook:
        yield config.webhook.url
    for business in config.all_businesses.values():
        if outside := business.caldav or business.webhook_desk:
            yield outside.url


async def _our_lead(runtime: Runtime, url: str) -> timedelta | None:
    with suppress(Unreachable, KeyError, TypeError, ValueError):
        headers = (await runtime.fetcher.own.request("HEAD", url)).headers
        cached_for = timedelta(seconds=int(headers.get("Age", 0)))
        return clock.now() - (parsedate_to_datetime(headers["Date"]) + cached_for)
    return None


async def desk(asked: Desk, business: BusinessTable) -> str:
    """Check the desk, by reading only."""
    if not (services := business.desk.card_services()):
        raise Skipped("There are no services, so it takes only messages.")
    start = clock.now() + timedelta(minutes=business.desk.notice_minutes)
    for service in services:
        request = AvailabilityRequest(service.id, Window(start, start + DESK_SEARCH), count=1)
        if not await asked.availability(request):
            raise FailedCheck(
                f"`{service.id}` has no free time in the next {DESK_SEARCH.days} days.",
                "Check that it fits the `hours`, that someone provides it, and that no event "
                "blocks whole days.",
            )
    return f"Each service has a free time in the next {DESK_SEARCH.days} days."
