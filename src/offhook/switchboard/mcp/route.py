"""The `/mcp` route, which imports the MCP SDK at its first request.

The SDK takes half a second and tens of megabytes to import.
"""

import asyncio
import importlib

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from offhook.protocols.switchboard import Refusal
from offhook.switchboard.routes import identify, refused
from offhook.switchboard.service import SwitchboardService


class McpEndpoint:
    def __init__(self, service: SwitchboardService) -> None:
        self._service = service
        self._app: asyncio.Future[ASGIApp] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        try:
            request.state.asker = await identify(self._service, request)
        except Refusal as refusal:
            return await refused(refusal)(scope, receive, send)
        if self._app is None:
            self._app = asyncio.get_running_loop().create_future()
            self._service.runtime.spawn(self._run(self._app))
        app = await asyncio.shield(self._app)
        return await app(scope, receive, send)

    async def _run(self, app: asyncio.Future[ASGIApp]) -> None:
        try:
            # In a thread, so that calls go on meanwhile.
            sdk = await asyncio.to_thread(importlib.import_module, f"{__package__}.server")
            manager = sdk.build_manager(self._service)
            async with manager.run():
                app.set_result(manager.handle_request)
                await asyncio.Event().wait()  # until the runtime closes
        finally:
            app.cancel()
            self._app = None
