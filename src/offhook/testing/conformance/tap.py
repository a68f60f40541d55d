"""Sits in front of the reference answerer's endpoint, to note what crosses it or to spoil it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, request_response

from offhook.protocols.atep.envelope import NEXT_HEADER, Envelope, read_envelope
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.canonical import canonical

Endpoint = Callable[[Request], Awaitable[Response]]


@dataclass(frozen=True)
class Crossing:
    at: float
    request: bytes
    """Empty for a poll."""
    reply: Envelope | None


class Tap:
    def __init__(self, routes: list[Route]) -> None:
        self.crossings: list[Crossing] = []
        self.fault: Literal["down", "forged"] | None = None
        for route in routes:
            route.app = request_response(self._watching(route.endpoint))

    def _watching(self, endpoint: Endpoint) -> Endpoint:
        async def watched(request: Request) -> Response:
            at, reply = asyncio.get_running_loop().time(), None
            raw = await request.body()
            response = (
                Response(status_code=503) if self.fault == "down" else await endpoint(request)
            )
            del response.headers[NEXT_HEADER]  # so that every envelope crosses as a reply
            with suppress(AtepError):
                reply = read_envelope(bytes(response.body))
            self.crossings.append(Crossing(at, raw, reply))
            if reply and self.fault == "forged":
                changed = {**reply.wire, "human_audible": not reply.human_audible}
                return Response(canonical(changed), media_type="application/json")
            return response

        return watched
