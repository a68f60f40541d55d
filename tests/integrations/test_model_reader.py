"""A language model as the reader, through the `openai` SDK."""

import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

import offhook
from offhook.cli import run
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


def model_that_quotes(words):
    needs.module("openai")

    async def complete(request):
        assert (await request.json())["response_format"]["json_schema"]["strict"]
        turn = {"number": 2, "acts": [{"act": "done", "words": words}], "met": True}
        content = json.dumps({"kind": "booking", "turns": [turn]})
        return web.json_response({"choices": [{"message": {"content": content}}]})

    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    return TestServer(app)


QUOTES = pytest.mark.parametrize(
    ("quote", "happened"), [("the deed is DONE", True), ("it's booked", False)]
)


@QUOTES
async def test_an_act_counts_only_if_its_words_are_in_the_turn(quote, happened):
    async with model_that_quotes(quote) as server:
        reader = LanguageModelReader("any", str(server.make_url("/v1")))
        verdict = await asyncio.to_thread(offhook.judge, CALL, reader=reader)

    assert verdict.happened is happened
    assert (verdict.terms and verdict.terms.time) == ("19:00" if happened else None)


@pytest.fixture
def judge(tmp_path, capsys):
    (tmp_path / "call.json").write_text(json.dumps(CALL))

    async def judge(*options):
        command = ["judge", str(tmp_path / "call.json"), "--json", *map(str, options)]
        return await asyncio.to_thread(run, command), *capsys.readouterr()

    return judge


@QUOTES
async def test_the_command_goes_by_the_reader_that_it_is_given(judge, quote, happened):
    async with model_that_quotes(quote) as server:
        code, out, _ = await judge("--reader", "any", "--reader-url", server.make_url("/v1"))

    assert (code, json.loads(out)["happened"]) == (0, happened)


async def test_the_command_gives_no_verdict_without_the_readers_answer(judge):
    async with model_that_quotes("") as server:
        code, out, err = await judge("--reader", "any", "--reader-url", server.make_url("/v2"))
    assert (code, out) == (2, "") and "gave no opinion" in err

    code, out, err = await judge("--reader", "any")
    assert (code, out) == (2, "") and "go together" in err
