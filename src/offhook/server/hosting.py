"""What a platform publishes of the businesses that it hosts (ATEP 4.1, 5.2)."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from offhook.business.business import Business
from offhook.identity.identity import bare_platform, card_url
from offhook.identity.keys import Keyring
from offhook.protocols.atep.card import WELL_KNOWN_PATH
from offhook.protocols.atep.registry import NumberEntry
from offhook.protocols.canonical import canonical
from offhook.runtime.context import Runtime
from offhook.server.config import HostSettings


def host_card(runtime: Runtime, keyring: Keyring, settings: HostSettings) -> Route:
    host = urlsplit(runtime.public_url).hostname or ""
    name, email = settings.name or host, settings.email or f"postmaster@{host}"
    url = card_url(runtime.public_url, WELL_KNOWN_PATH)
    return bare_platform(keyring, url, "the host", name, email).route(runtime.public_url)


def hosted_numbers(businesses: Iterable[Business]) -> Route:
    """The route that gives a hosted number's card, where a platform code leads.

    The reply has a registry's shape, but is only our own claim.
    """
    by_number = {number: each for each in businesses for number in each.settings.numbers}

    async def claim(request: Request) -> Response:
        number = request.path_params["number"]
        if (business := by_number.get(number)) is None:
            return Response(status_code=404)
        identity, code = business.identity, business.settings.platform_code
        issued = identity.signed_card.card.issued
        entry = NumberEntry(number, identity.url, identity.party.id, issued, code)
        signed = identity.keyring.key.signed(entry.to_wire())
        return Response(canonical(signed), media_type="application/json")

    return Route("/v1/numbers/{number}", claim)
