"""A node inside your own FastAPI or Starlette app, in place of a port of its own."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from os import PathLike
from pathlib import Path
from urllib.parse import urlsplit

from starlette.applications import Starlette
from starlette.routing import BaseRoute, Match, Mount, Route
from starlette.types import Scope

from offhook.business.desk import Desk
from offhook.errors import SettingsError
from offhook.legs.leg import Phone
from offhook.protocols.atep.card import WELL_KNOWN_PATH
from offhook.runtime.net.fetch import Resolver
from offhook.runtime.settings import load
from offhook.server.config import DEFAULT_FILE, Config
from offhook.server.http import build_app
from offhook.server.node import Node, open_node


@asynccontextmanager
async def mount(
    app: Starlette,
    config: Config | str | PathLike[str] = DEFAULT_FILE,
    *,
    desk: Desk | Mapping[str, Desk] | None = None,
    phone: Phone | None = None,
    resolver: Resolver | None = None,
) -> AsyncIterator[Node]:
    """Run a node in `app` until the block ends. Use it in the app's lifespan.

    Its routes go under the path of `public_url`, and its card at the domain's well-known path.
    """
    if not isinstance(config, Config):
        config = load(Path(config), Config)
    if config.server.public_url is None:
        raise SettingsError("Under [server], give `public_url`: your app's, with any prefix.")
    if config.switchboard or config.twilio:
        raise SettingsError(
            "[switchboard] and [twilio] need Offhook's own WebSocket server: use `offhook serve`."
        )
    async with open_node(config, desk=desk, phone=phone, resolver=resolver, serve=False) as node:
        cards = [r for r in node.routes if isinstance(r, Route) and r.path == WELL_KNOWN_PATH]
        ours = [_Share(urlsplit(node.runtime.public_url).path, node.routes), _Share("", cards)]
        app.router.routes[:0] = ours  # ahead of any catch-all
        try:
            yield node
        finally:
            for share in ours:
                app.router.routes.remove(share)


class _Share(Mount):
    """A mount that takes only its own routes' paths, and leaves the rest to the app."""

    def __init__(self, prefix: str, routes: Sequence[BaseRoute]) -> None:
        super().__init__(prefix, build_app(routes))
        self._own = routes

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        match, inside = super().matches(scope)
        if match is Match.FULL:
            within = {**scope, **inside}
            if any(route.matches(within)[0] is not Match.NONE for route in self._own):
                return match, inside
        return Match.NONE, {}
