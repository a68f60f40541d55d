"""The API's routes. All but its description need a token."""

import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from offhook.caller.background import KeyReused, TooManyCalls, open_background_calls
from offhook.errors import InputError, StoreError
from offhook.integrations.tokens import is_among
from offhook.runtime.context import Runtime
from offhook.server.api.contract import Operation, Problem, openapi
from offhook.server.api.operations import Calling, NotFound, NotNow, Receipts
from offhook.server.api.settings import ApiSettings
from offhook.server.dashboard.access import Access
from offhook.server.parties import Parties

log = logging.getLogger(__name__)

API_PATH = "/api/v1"
MAX_BODY_BYTES = 64 * 1024

_REFUSALS: dict[type[Exception], tuple[int, str]] = {
    InputError: (400, "malformed"),
    NotFound: (404, "not_found"),
    KeyReused: (409, "key_reused"),
    NotNow: (409, "not_now"),
    TooManyCalls: (429, "busy"),
}
_STATUS_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "1"},
}


@dataclass
class Api:
    routes: list[BaseRoute]
    on_drain: list[Callable[[], object]]


@asynccontextmanager
async def open_api(
    runtime: Runtime, settings: ApiSettings, parties: Parties, *, has_webhook: bool
) -> AsyncIterator[Api]:
    archives = [business.archive for business in parties.businesses.values()]
    operations: list[Operation] = []
    api = Api([], [])
    async with AsyncExitStack() as stack:
        if caller := parties.caller:
            calls = await stack.enter_async_context(
                open_background_calls(caller, at_once=settings.calls_at_once, notifies=has_webhook)
            )
            api.on_drain.append(calls.drain)
            archives.insert(0, caller.platform.archive)
            operations += Calling(calls, parties.approvals).operations
        operations += Receipts(archives, await Access.open(runtime)).operations
        document = openapi(operations, runtime.public_url + API_PATH)

        async def describe(request: Request) -> Response:
            return Response(document, media_type="application/json")

        api.routes += [_route(operation, settings.tokens) for operation in operations]
        api.routes.append(Route(f"{API_PATH}/openapi.json", describe))
        yield api


def _route(operation: Operation, tokens: Sequence[str]) -> Route:
    async def serve(request: Request) -> Response:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not is_among(token.strip(), tokens):
            return _reply(401, Problem("unauthorized", "Send one of the tokens under [api]."))
        try:
            return _reply(200, await operation.run(request))
        except StoreError as problem:
            log.error("an API request failed in the store: %s", problem)
            return _reply(503, Problem("unavailable", "Send the same request again."))
        except tuple(_REFUSALS) as refusal:
            status, error = next(v for kind, v in _REFUSALS.items() if isinstance(refusal, kind))
            return _reply(status, Problem(error, str(refusal)))

    path = API_PATH + operation.path
    return Route(path, serve, methods=[operation.method], max_body_size=MAX_BODY_BYTES)


def _reply(status: int, body: object) -> Response:
    headers = {"Cache-Control": "no-store", **_STATUS_HEADERS.get(status, {})}
    return Response(msgspec.json.encode(body), status, headers, "application/json")
