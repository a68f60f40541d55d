"""A language model as the reader, through the `openai` SDK."""

import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

import offhook
from offhook.integrations.model_reader import LanguageModelReader
from tests.support import needs

pytestmark = pytest.mark.peers

CALL = {
    "goal": "Book a table on Friday at 7 pm",
    "turns": [
        {"speaker": "us", "text": "A table on Friday at seven, please."},
        {"speaker": "them", "text": "Splendid. The deed is done."},
    ],
}


async def judged_by(url):
    needs.module("openai")
    return await asyncio.to_thread(offhook.judge, CALL, reader=LanguageModelReader("any", url))


@pytest.mark.parametrize(
    ("quote", "happened"), [("the deed is DONE", True), ("it's booked", False)]
)
async def test_an_act_counts_only_if_its_words_are_in_the_turn(quote, happened):
    async def complete(request):
        assert (await request.json())["response_format"]["json_schema"]["strict"]
        turn = {"number": 2, "acts": [{"act": "done", "words": quote}], "met": True}
        content = json.dumps({"kind": "booking", "turns": [turn]})
        return web.json_response({"choices": [{"message": {"content": content}}]})

    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    async with TestServer(app) as server:
        verdict = await judged_by(str(server.make_url("/v1")))

    assert verdict.happened is happened
    assert (verdict.terms and verdict.terms.time) == ("19:00" if happened else None)
