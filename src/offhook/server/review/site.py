"""Serves the review page on loopback, under a secret path, and keeps the marks made on it."""

import secrets
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from http import HTTPStatus

import msgspec
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from offhook.runtime.web.pages import PRIVATE
from offhook.server.config import ServerSettings
from offhook.server.http import build_app, serve_http
from offhook.server.review.marks import MarkedCall, MarkFile
from offhook.server.review.page import as_response, mark_key, recording_of
from offhook.verdict.batch import JudgedCall

MAX_MARK_BYTES = 1024


@asynccontextmanager
async def serve_review(
    calls: Sequence[JudgedCall], marks: MarkFile, *, doubtful_only: bool = False
) -> AsyncIterator[str]:
    """Gives the page's URL, and serves it until the block ends."""
    by_key = {mark_key(each): each.verdict for each in calls}
    recordings = {mark_key(each): path for each in calls if (path := recording_of(each))}
    page = as_response(calls, doubtful_only=doubtful_only)

    async def show(request: Request) -> Response:
        return page

    async def play(request: Request) -> Response:
        if (path := recordings.get(request.path_params["key"])) and path.is_file():
            return FileResponse(path, headers=PRIVATE)
        return Response(status_code=HTTPStatus.NOT_FOUND)

    async def list_marks(request: Request) -> Response:
        return JSONResponse(marks.marks, headers=PRIVATE)

    async def add_mark(request: Request) -> Response:
        try:
            given = msgspec.json.decode(await request.body(), type=MarkedCall)
            verdict = by_key[given.key]
        except (msgspec.DecodeError, UnicodeError, KeyError):
            return Response(status_code=HTTPStatus.BAD_REQUEST)
        call_id = verdict.id and verdict.id.encode(errors="replace").decode()
        try:
            marks.add(MarkedCall(given.key, given.mark, call_id, verdict.done))
        except OSError:
            return Response(status_code=HTTPStatus.INSUFFICIENT_STORAGE)
        return Response(status_code=HTTPStatus.NO_CONTENT)

    root = f"/{secrets.token_urlsafe(24)}/"
    routes = [
        Route(root, show),
        Route(f"{root}sound/{{key}}", play),
        Route(f"{root}marks", list_marks),
        Route(f"{root}marks", add_mark, methods=["POST"], max_body_size=MAX_MARK_BYTES),
    ]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}{root}"
        async with serve_http(build_app(routes), listener, ServerSettings()):
            yield url
