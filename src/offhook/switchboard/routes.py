"""The switchboard over HTTP and WebSocket: reading requests, and writing answers."""

import asyncio
import base64
import logging
import math
import sys
from collections.abc import Awaitable, Callable, Mapping
from http import HTTPStatus

import msgspec
from msgspec import Struct
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from offhook.errors import StoreError
from offhook.protocols.canonical import read_object
from offhook.protocols.switchboard import STATUSES, SUBPROTOCOL, Pay, Refusal, encode
from offhook.protocols.switchboard.passes import Role
from offhook.runtime.web.sockets import Socket, SocketRoute
from offhook.switchboard.accounts.registration import Register, Verify
from offhook.switchboard.missed.push import PushSubscription
from offhook.switchboard.relay.links import NO_CALL, kind_of, turn_away
from offhook.switchboard.request_fields import read_as
from offhook.switchboard.service import Asker, Clear, Dial, Json, ServiceReply, SwitchboardService
from offhook.switchboard.settings import KIB

log = logging.getLogger(__name__)

_BUSY_RETRY_SECONDS = 2
_MAX_BODY_BYTES = 512 * KIB  # a full door fits, as does a full `say` with each character escaped
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}

Endpoint = Callable[[Request, Asker, Json], Awaitable[Response]]
SocketEndpoint = Callable[[HTTPConnection, Asker, Socket], Awaitable[None]]


class _PassFor(Struct):
    role: Role = "caller"


class _Pair(Struct):
    subscription: PushSubscription


class _Renew(Struct):
    subscription: PushSubscription | None = None


class SwitchboardRoutes:
    def __init__(self, service: SwitchboardService) -> None:
        self._service, self._gate = service, service.gate
        self._max_body_bytes = max(_MAX_BODY_BYTES, 8 * service.settings.limits.frame_bytes)
        self.http: list[BaseRoute] = [
            self._route("/register", self._register, "GET", "POST"),
            self._route("/register/verify", self._verify, "POST"),
            self._route("/pass", self._pass, "GET", "POST"),
            self._route("/.well-known/switchboard", self._keys, "GET"),
            self._route("/call/{address}", self._call_by_request, "GET", "POST"),
            self._route("/answer", self._needs_upgrade, "GET"),
            self._route("/talk/{address}/{call}", self._needs_upgrade, "GET"),
            self._route("/line", self._line, "GET", "POST"),
            self._route("/line/rotate", self._rotate, "POST"),
            self._route("/directory.json", self._directory, "GET"),
            self._route("/slips", self._slips, "GET", "POST"),
            self._route("/devices", self._pair, "POST"),
            self._route("/devices/renew", self._renew, "POST"),
            self._route("/devices/remove", self._remove, "POST"),
            self._route("/devices/clear", self._clear_devices, "POST"),
        ]
        self.sockets = [
            self._socket_route("/call/{address}", self._call),
            self._socket_route("/answer", self._answer),
            self._socket_route("/talk/{address}/{call}", self._talk),
        ]

    def _route(self, path: str, endpoint: Endpoint, *methods: str) -> Route:
        async def serve(request: Request) -> Response:
            if request.method not in methods:  # HEAD too: a link checker must not register or call
                return _wrong_method(methods)
            try:
                credential, client = await identify(self._service, request)
                fields = await _fields(request, self._max_body_bytes)
                asker = Asker(credential or _credential_in(fields), client)
                return await endpoint(request, asker, fields)
            except Refusal as refusal:
                return refused(refusal)

        route = Route(path, serve, max_body_size=sys.maxsize)  # see `_fields`
        route.methods = None  # starlette's own refusal is not JSON
        return route

    def _socket_route(self, path: str, endpoint: SocketEndpoint) -> SocketRoute:
        async def serve(request: HTTPConnection, socket: Socket) -> None:
            socket.subprotocol = _subprotocol(request)
            try:
                await endpoint(request, await identify(self._service, request), socket)
            except Refusal as refusal:
                if refusal.code == "gone":
                    socket.refuse(HTTPStatus.GONE, refusal.frame)
                else:
                    turn_away(socket, refusal)
            except StoreError as error:
                log.error("a socket failed in the store: %s", error)
                socket.close()

        limits = self._service.settings.limits
        return SocketRoute(path, serve, limits.frame_bytes, limits.backlog_bytes)

    async def _register(self, request: Request, asker: Asker, fields: Json) -> Response:
        if request.method == "GET" and "kind" not in fields:
            raise Refusal("bad_request", "To get a line by GET, ask for /register?kind=private.")
        answer = await self._service.register(asker, read_as(Register, fields))
        return _json(answer, HTTPStatus.CREATED if "secret" in answer else HTTPStatus.ACCEPTED)

    async def _verify(self, request: Request, asker: Asker, fields: Json) -> Response:
        return _json(await self._service.verify(asker, read_as(Verify, fields)), HTTPStatus.CREATED)

    async def _pass(self, request: Request, asker: Asker, fields: Json) -> Response:
        line = await self._gate.by_secret(*asker)
        return _json(self._gate.new_pass(line, read_as(_PassFor, fields).role))

    async def _keys(self, request: Request, asker: Asker, fields: Json) -> Response:
        service = self._service
        key = msgspec.to_builtins(service.keys.passes.jwk) | {"alg": "EdDSA"}
        vapid = service.pusher.public_key
        return _json({"keys": [key], "network": service.settings.operator, "vapid": vapid})

    async def _line(self, request: Request, asker: Asker, fields: Json) -> Response:
        changes = {name: value for name, value in fields.items() if name not in ("s", "pass")}
        posted = request.method == "POST"
        return _json(await self._service.line(asker, (lambda _: changes) if posted else None))

    async def _rotate(self, request: Request, asker: Asker, fields: Json) -> Response:
        return _json(await self._service.rotate(asker))

    async def _directory(self, request: Request, asker: Asker, fields: Json) -> Response:
        return _json(await self._service.directory(str(fields.get("after", ""))))

    async def _slips(self, request: Request, asker: Asker, fields: Json) -> Response:
        if isinstance(listed := fields.get("clear"), str):
            fields["clear"] = listed.replace(",", " ").split()
        return _json(await self._service.slips(asker, read_as(Clear, fields)))

    async def _pair(self, request: Request, asker: Asker, fields: Json) -> Response:
        line = await self._gate.by_secret(*asker)
        paired = await self._service.devices.pair(line, read_as(_Pair, fields).subscription)
        return _json(paired, HTTPStatus.CREATED)

    async def _renew(self, request: Request, asker: Asker, fields: Json) -> Response:
        await self._gate.count_secret_use(None, asker.client)
        subscription = read_as(_Renew, fields).subscription
        return _json(await self._service.devices.renew(asker.credential, subscription))

    async def _remove(self, request: Request, asker: Asker, fields: Json) -> Response:
        await self._gate.count_secret_use(None, asker.client)
        return _json(await self._service.devices.remove(asker.credential))

    async def _clear_devices(self, request: Request, asker: Asker, fields: Json) -> Response:
        return _json(await self._service.devices.clear(await self._gate.by_secret(*asker)))

    async def _call_by_request(self, request: Request, asker: Asker, fields: Json) -> Response:
        address = request.path_params["address"]
        if fields.get("ct") is not None:
            asking = self._service.reply(read_as(ServiceReply, fields), address)
        else:
            asking = self._service.call_by_request(asker, address, _dial(request, fields))
        return _frame(await _while_connected(request, asking))

    async def _needs_upgrade(self, request: Request, asker: Asker, fields: Json) -> Response:
        refusal = Refusal("bad_request", "This is a WebSocket: send `Upgrade: websocket`.")
        return _response(refusal.frame, HTTPStatus.UPGRADE_REQUIRED, {"Upgrade": "websocket"})

    async def _call(self, request: HTTPConnection, asker: Asker, socket: Socket) -> None:
        dial = _dial(request, dict(request.query_params))
        await self._service.call(asker, request.path_params["address"], dial, socket)

    async def _answer(self, request: HTTPConnection, asker: Asker, socket: Socket) -> None:
        await self._service.answer(asker, socket)

    async def _talk(self, request: HTTPConnection, asker: Asker, socket: Socket) -> None:
        await self._service.pick_up(asker, link=socket, **request.path_params)


async def identify(service: SwitchboardService, request: HTTPConnection) -> Asker:
    """Count a request against its sender, and find its credential, wherever that came."""
    peer = request.client.host if request.client else ""
    client = service.runtime.client_address(peer, request.headers)
    await service.gate.count_request(client)
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    credential = (
        (bearer.strip() if scheme.lower() == "bearer" else "")
        or (_subprotocol(request) or "").removeprefix(SUBPROTOCOL)
        or _credential_in(request.query_params)
    )
    return Asker(credential, client)


def _credential_in(fields: Mapping[str, object]) -> str:
    return str(fields.get("pass") or fields.get("s") or "").strip()


def _subprotocol(request: HTTPConnection) -> str | None:
    offered = ",".join(request.headers.getlist("sec-websocket-protocol")).replace(",", " ").split()
    return next((each for each in offered if each.startswith(SUBPROTOCOL)), None)


def _dial(request: HTTPConnection, fields: Json) -> Dial:
    headers = request.headers
    intent = headers.get("x-intent") or fields.get("intent") or "talk"
    payment = headers.get("payment-signature") or fields.get("payment")
    return read_as(Dial, fields | {"intent": str(intent).strip().lower(), "payment": payment})


async def _fields(request: Request, max_bytes: int) -> Json:
    """The query, then the body. The size is checked here as starlette's refusal is not JSON."""
    fields: Json = dict(request.query_params)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            raise Refusal("too_big", f"A request's body takes {max_bytes} bytes at most.")
    try:
        return fields | read_object(bytes(body)) if body.strip() else fields
    except ValueError:
        raise Refusal("bad_request", "The body must be one JSON object, in UTF-8.") from None


async def _while_connected(request: Request, asking: Awaitable[bytes]) -> bytes:
    """Stop waiting if the client leaves, so that words stay in the mailbox for its next request."""
    answer, departure = asyncio.ensure_future(asking), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([answer, departure], return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise ClientDisconnect
        return answer.result()
    finally:
        answer.cancel()
        departure.cancel()


def refused(refusal: Refusal) -> Response:
    wait = math.ceil(refusal.retry_after) or (_BUSY_RETRY_SECONDS if refusal.code == "busy" else 0)
    headers = {"Retry-After": str(wait)} if wait else {}
    return _response(refusal.frame, STATUSES[refusal.code], headers)


def _wrong_method(methods: tuple[str, ...]) -> Response:
    refusal = Refusal("bad_request", f"This takes {' or '.join(methods)}.")
    return _response(refusal.frame, HTTPStatus.METHOD_NOT_ALLOWED, {"Allow": ", ".join(methods)})


def _frame(frame: bytes) -> Response:
    kind, headers = kind_of(frame), {}
    if kind == "busy":
        headers["Retry-After"] = str(_BUSY_RETRY_SECONDS)
    elif kind == "pay":
        terms = encode(msgspec.json.decode(frame, type=Pay).x402)
        headers["PAYMENT-REQUIRED"] = base64.b64encode(terms).decode()
    status = HTTPStatus.GONE if frame == NO_CALL else STATUSES.get(kind, HTTPStatus.OK)
    return _response(frame, status, headers)


def _json(document: object, status: int = HTTPStatus.OK) -> Response:
    return _response(encode(document), status, {})


def _response(body: bytes, status: int, headers: dict[str, str]) -> Response:
    return Response(body, int(status), _HEADERS | headers, media_type="application/json")
