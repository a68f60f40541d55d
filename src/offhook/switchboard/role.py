"""Opens the switchboard: its tables, its jobs and its routes."""

import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from starlette.routing import BaseRoute, Route

from offhook.runtime.context import Runtime
from offhook.runtime.web.sockets import SocketRoute
from offhook.switchboard.accounts.gate import Gate
from offhook.switchboard.accounts.lines import open_lines
from offhook.switchboard.accounts.proofs import Proofs
from offhook.switchboard.accounts.registration import LineRegistration
from offhook.switchboard.cluster.line_nodes import LineNodes
from offhook.switchboard.keys import load_keys
from offhook.switchboard.mcp.route import McpEndpoint
from offhook.switchboard.missed.alerts import MissedCalls
from offhook.switchboard.missed.devices import Devices
from offhook.switchboard.missed.notes import Notes
from offhook.switchboard.missed.push import Pusher
from offhook.switchboard.pages import page_routes
from offhook.switchboard.relay.exchange import LocalLines
from offhook.switchboard.routes import SwitchboardRoutes
from offhook.switchboard.service import SwitchboardService
from offhook.switchboard.settings import DAY, HOUR, SwitchboardSettings

_NODE_ID_BYTES = 6
_TIDY_SECONDS = HOUR


@dataclass(frozen=True)
class SwitchboardRole:
    routes: list[BaseRoute]
    sockets: list[SocketRoute]
    drain: Callable[[], None]  # ends every call now, so that no held request delays a shutdown
    finish_calls: Callable[[], Awaitable[None]]


@asynccontextmanager
async def open_switchboard(
    runtime: Runtime, settings: SwitchboardSettings
) -> AsyncIterator[SwitchboardRole]:
    service = await _assemble(runtime, settings)

    async def tidy() -> None:
        now = (await runtime.trusted_time.now()).timestamp()
        await service.notes.forget_expiring(before=now + _TIDY_SECONDS)  # early, never late
        await service.lines.forget_deleted(before=now - settings.limits.deleted_days * DAY)

    runtime.jobs.every("switchboard.tidy", _TIDY_SECONDS, tidy)
    routes = SwitchboardRoutes(service)
    mcp = Route("/mcp", McpEndpoint(service), methods=["POST"])
    http = [*routes.http, mcp, *page_routes(service)]
    async with service.homes.listening():
        yield SwitchboardRole(http, routes.sockets, service.homes.close, service.homes.finish_calls)


async def _assemble(runtime: Runtime, settings: SwitchboardSettings) -> SwitchboardService:
    store, limits, node = runtime.store, settings.limits, secrets.token_hex(_NODE_ID_BYTES)
    lines = await open_lines(store)
    keys = await load_keys(store)
    subject = f"mailto:{settings.contact}" if settings.contact else runtime.public_url
    pusher = Pusher(runtime.fetcher, keys.push, subject, limits.note_seconds)
    notes, devices = Notes(store, limits), Devices(store, pusher, limits)
    missed = MissedCalls(runtime, notes, devices, limits)
    exchange = LocalLines(runtime, node, lines, keys, missed, limits)
    homes = LineNodes(runtime, node, lines, exchange, limits)
    proofs = Proofs(runtime, lines, keys.challenges, limits)
    return SwitchboardService(
        runtime=runtime,
        settings=settings,
        keys=keys,
        lines=lines,
        gate=Gate(lines, keys, runtime.limiter, limits),
        registration=LineRegistration(runtime, lines, proofs, homes, settings),
        homes=homes,
        notes=notes,
        devices=devices,
        pusher=pusher,
    )
