"""HTML pages, for every role: one stylesheet, one script, and a policy that allows nothing else.

Both are inlined and allowed by their hashes, so a page is the same when served and when saved.
"""

import base64
import hashlib
from collections.abc import Mapping
from functools import cache, cached_property
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from starlette.responses import HTMLResponse

if TYPE_CHECKING:
    from jinja2 import Environment

PRIVATE = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",  # some paths are secrets
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
_WEB = "offhook.runtime", "web"


class Pages:
    """The templates of one package. Jinja is imported for the first page, not at start."""

    def __init__(
        self, package: str, /, *scripts: str, stylesheet: str = "", **helpers: object
    ) -> None:
        """`scripts` and `stylesheet` name the package's own, which follow the shared ones."""
        self._package, self._scripts, self._helpers = package, scripts, helpers
        self._stylesheet = stylesheet

    def render(self, template: str, /, **context: Any) -> str:
        return self._environment.get_template(template).render(context)

    def respond(
        self,
        template: str,
        status: int = 200,
        headers: Mapping[str, str] = PRIVATE,
        /,
        **context: Any,
    ) -> HTMLResponse:
        policy = {"Content-Security-Policy": f"{self._policy}; frame-ancestors 'none'"}
        return HTMLResponse(self.render(template, **context), status, {**headers, **policy})

    @cached_property
    def _script(self) -> str:
        """Each file is a block of its own, which can use what `page.js` declares."""
        own = (asset(self._package, "templates", name) for name in self._scripts)
        return asset(*_WEB, "page.js") + "".join(f"{{\n{script}}}\n" for script in own)

    @cached_property
    def _style(self) -> str:
        own = asset(self._package, "templates", self._stylesheet) if self._stylesheet else ""
        return asset(*_WEB, "offhook.css") + own

    @cached_property
    def _policy(self) -> str:
        return (
            f"default-src 'none'; style-src {_hash(self._style)}; "
            f"script-src {_hash(self._script)}; connect-src 'self'; worker-src 'self'; "
            "img-src data:; media-src 'self' data:; form-action 'self'; base-uri 'none'"
        )

    @cached_property
    def _environment(self) -> "Environment":
        from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

        environment = Environment(
            loader=ChoiceLoader([PackageLoader(self._package), PackageLoader(*_WEB)]),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        style = self._style
        environment.globals |= self._helpers
        environment.globals |= {"style": style, "script": self._script, "policy": self._policy}
        return environment


@cache
def asset(package: str, folder: str, name: str) -> str:
    return (files(package) / folder / name).read_text("utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
