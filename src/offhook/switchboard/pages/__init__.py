"""The pages for people: the directory, pairing a device, and default terms, rules and privacy."""

from importlib.resources import files

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Route

from offhook.protocols.switchboard import Refusal
from offhook.runtime.web.pages import PRIVATE, Pages, asset
from offhook.switchboard.routes import identify, refused
from offhook.switchboard.service import SwitchboardService
from offhook.switchboard.settings import DAY, MINUTE, SwitchboardSettings

MAX_SEARCH_CHARS = 100

_PAIRING_SCRIPT = "missed.js"
_PUBLIC = {"X-Content-Type-Options": "nosniff"}


def page_routes(service: SwitchboardService) -> list[BaseRoute]:
    base = service.runtime.public_url
    plain, pairing = Pages(__package__), Pages(__package__, _PAIRING_SCRIPT)

    async def directory(request: Request) -> Response:
        try:
            await identify(service, request)
            typed = request.query_params.get("q", "").strip()[:MAX_SEARCH_CHARS]
            page = await service.directory(request.query_params.get("after", ""), typed)
        except Refusal as refusal:
            return refused(refusal)
        return plain.respond("directory.html", 200, _PUBLIC, typed=typed, **page)

    async def missed(request: Request) -> Response:
        return pairing.respond("missed.html")

    async def worker(request: Request) -> Response:
        script = asset(__package__, "templates", _PAIRING_SCRIPT)
        policy = {"Content-Security-Policy": "default-src 'none'; connect-src 'self'"}
        return Response(script, headers=PRIVATE | policy, media_type="text/javascript")

    return [
        Route("/directory", directory),
        Route("/missed", missed),
        Route(f"/{_PAIRING_SCRIPT}", worker),
        *_text_routes(service.settings, base),
    ]


def _text_routes(settings: SwitchboardSettings, base: str) -> list[BaseRoute]:
    limits = settings.limits
    remembered = max(limits.knock_memory_seconds, limits.stranger_window_seconds)
    facts = {
        "operator": settings.operator,
        "contact": settings.contact or "whoever gave you this switchboard's address",
        "base": base,
        "note_days": f"{limits.note_seconds / DAY:g}",
        "knock_minutes": f"{remembered / MINUTE:g}",
        "payment_minutes": f"{limits.payment_memory_seconds / MINUTE:g}",
        "deleted_days": limits.deleted_days,
    }

    def page(name: str, elsewhere: str | None) -> Response:
        if elsewhere:
            return RedirectResponse(elsewhere)
        text = (files(__package__) / "texts" / f"{name}.txt").read_text("utf-8")
        return PlainTextResponse(text.format_map(facts))

    pages = {"terms": settings.terms, "acceptable-use": settings.rules, "privacy": settings.privacy}
    return [Route(f"/{name}", page(name, url), methods=["GET"]) for name, url in pages.items()]
