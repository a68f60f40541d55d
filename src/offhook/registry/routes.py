"""The registry's HTTPS interface (ATEP 4.4). Every body is signed, a refusal's too."""

import math
from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from offhook.errors import Unreachable, VerificationError
from offhook.identity.finder import CardFinder
from offhook.identity.keys import Keyring
from offhook.protocols import signing
from offhook.protocols.atep.registry import Registration, Verification
from offhook.protocols.atep.statement import Statement
from offhook.protocols.atep.values import CLOCK_SKEW, MAX_TEXT_CHARS, Shape
from offhook.protocols.canonical import canonical, read_object
from offhook.registry import entries
from offhook.registry.admission import RegistrationRefused
from offhook.registry.settings import RegistrySettings
from offhook.registry.verifications import Verifications
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.runtime.limits import Rate

MAX_REGISTRATION_BYTES = 4096
MAX_STATEMENT_BYTES = 128 * 1024
MAX_KEY_CHARS = 128
POSTS = Rate(30, 60)
"""From one address. Each may cost us a fetch."""
LOOKUPS = Rate(3000, 60)

Handler = Callable[[Request], Awaitable[Shape | None]]


class RegistryRoutes:
    def __init__(
        self,
        runtime: Runtime,
        settings: RegistrySettings,
        keyring: Keyring,
        finder: CardFinder,
        verifications: Verifications,
    ) -> None:
        self._runtime, self._store, self._settings = runtime, runtime.store, settings
        self._keyring, self._finder, self._verifications = keyring, finder, verifications

    def all(self) -> list[Route]:
        return [
            self._get("/v1/numbers/{key}", self._number),
            self._get("/v1/platforms/{key}", self._platform),
            self._get("/v1/verifications/{key}", self._verification),
            self._get("/v1/cards", self._cards),
            self._post("/v1/numbers", self._register, MAX_REGISTRATION_BYTES),
            self._post("/v1/statements", self._statement, MAX_STATEMENT_BYTES),
        ]

    async def _number(self, request: Request) -> Shape | None:
        number = _key(request.path_params["key"])
        return await self._store.read(lambda tx: entries.number(tx, number))

    async def _platform(self, request: Request) -> Shape | None:
        code = _key(request.path_params["key"])
        return await self._store.read(lambda tx: entries.platform(tx, code))

    async def _verification(self, request: Request) -> Shape | None:
        return await self._verifications.status(_key(request.path_params["key"]))

    async def _cards(self, request: Request) -> Shape:
        party = _key(request.query_params.get("party", ""))
        return await self._store.read(lambda tx: entries.cards(tx, party))

    async def _register(self, request: Request) -> Shape:
        asked = Registration.from_wire(read_object(await request.body()))
        return Verification("pending", verification_id=await self._verifications.start(asked))

    async def _statement(self, request: Request) -> Shape | None:
        wire = read_object(await request.body())
        said = Statement.from_wire(wire)
        card, party = said.card, said.party
        if said.tester not in self._settings.testers:
            raise RegistrationRefused(403, "We do not list that tester's statements.")
        if not (card and party) or said.issued > clock.now() + CLOCK_SKEW:
            raise RegistrationRefused(
                422, "The statement names no card, or is dated in the future."
            )
        try:
            await self._finder.checked(
                said.tester, lambda found: signing.verify_signed(wire, found.card.keys, clock.now())
            )
        except (Unreachable, VerificationError):
            raise RegistrationRefused(
                403, "The tester's card does not verify the statement."
            ) from None
        await self._store.run(lambda tx: entries.put_statement(tx, said))
        return await self._store.read(lambda tx: entries.conformance(tx, card, party))

    def _get(self, path: str, handler: Handler) -> Route:
        return Route(path, self._signing(handler, LOOKUPS))

    def _post(self, path: str, handler: Handler, max_bytes: int) -> Route:
        return Route(path, self._signing(handler, POSTS), methods=["POST"], max_body_size=max_bytes)

    def _signing(self, handler: Handler, rate: Rate) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            peer = request.client.host if request.client else ""
            address = self._runtime.client_address(peer, request.headers)
            try:
                if wait := await self._runtime.limiter.take(f"registry {address}", rate):
                    raise RegistrationRefused(429, "Too many requests from your address.", wait)
                if (answer := await handler(request)) is None:
                    raise RegistrationRefused(404, "We list no such thing.")
            except ValueError as problem:
                return self._refusal(
                    RegistrationRefused(400, f"The request is malformed: {problem}")
                )
            except RegistrationRefused as refusal:
                return self._refusal(refusal)
            return self._reply(answer, 200, {})

        return endpoint

    def _refusal(self, refusal: RegistrationRefused) -> Response:
        reason, headers = str(refusal), {}
        if refusal.wait_seconds:
            headers["Retry-After"] = str(math.ceil(refusal.wait_seconds))
            reason += f" Try again in {_roughly(refusal.wait_seconds)}."
        return self._reply(Verification("failed", reason[:MAX_TEXT_CHARS]), refusal.status, headers)

    def _reply(self, body: Shape, status: int, headers: dict[str, str]) -> Response:
        signed = canonical(self._keyring.key.signed(body.to_wire()))
        return Response(signed, status, headers, "application/json")


def _key(text: str) -> str:
    if not (0 < len(text) <= MAX_KEY_CHARS and text.isprintable()):
        raise ValueError(f"give a number, a code or an id of up to {MAX_KEY_CHARS} characters")
    return text


def _roughly(seconds: float) -> str:
    hours = seconds / 3600
    return f"{math.ceil(hours)} h" if hours > 1 else f"{math.ceil(seconds / 60)} min"
