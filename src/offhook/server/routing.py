"""A router that is as quick for a thousand hosted businesses as for one."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile

from starlette.routing import BaseRoute, Router
from starlette.types import Receive, Scope, Send

Stem = tuple[str, ...]
"""The segments of a route's path that come before its first parameter."""


class StemRouter(Router):
    """Tries routes in order, as Starlette does, but only those whose stem the path begins with."""

    def __init__(self, routes: Sequence[BaseRoute]) -> None:
        super().__init__(routes)
        places: defaultdict[Stem, list[int]] = defaultdict(list, {(): []})
        for place, route in enumerate(routes):
            segments = getattr(route, "path", "").split("/")[1:]
            places[tuple(takewhile(lambda segment: "{" not in segment, segments))].append(place)
        self._depth = max(map(len, places))
        self._routers: dict[Stem, Router] = {}
        for stem in places:
            possible = sorted(p for n in range(len(stem) + 1) for p in places.get(stem[:n], ()))
            # A redirect would build its URL from the Host header.
            self._routers[stem] = Router([routes[p] for p in possible], redirect_slashes=False)

    async def app(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, mounted_at = scope["path"], scope.get("root_path", "")
        if f"{path}/".startswith(f"{mounted_at}/"):
            path = path.removeprefix(mounted_at)
        stem = tuple(path.split("/", self._depth + 1)[1:])
        while stem not in self._routers:
            stem = stem[:-1]
        await self._routers[stem].app(scope, receive, send)
