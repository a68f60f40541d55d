import aiohttp
import pytest
from yarl import URL

from offhook.errors import InputError
from offhook.server.review.marks import MarkFile
from offhook.server.review.page import mark_key
from offhook.server.review.site import serve_review


async def test_only_its_own_address_shows_the_calls_or_takes_a_mark(tmp_path, judged):
    [call], path = judged(1), tmp_path / "marks"
    async with serve_review([call], MarkFile(path)) as url, aiohttp.ClientSession() as browser:

        async def post(to, **mark):
            async with browser.post(to, json=mark) as reply:
                return reply.status

        async with browser.get(URL(url).origin()) as reply:
            assert (reply.status, "call-0" in await reply.text()) == (404, False)
        key = mark_key(call)
        assert await post(URL(url).origin() / "marks", key=key, mark="wrong") == 404
        assert await post(f"{url}marks", key="another", mark="wrong") == 400
        assert await post(f"{url}marks", key=key, mark="maybe") == 400
        assert not path.exists()
        for mark in "wrong", "right":
            assert await post(f"{url}marks", key=key, mark=mark) == 204

    assert MarkFile(path).marks == {key: "right"}
    assert path.stat().st_mode & 0o777 == 0o600


def test_another_file_is_never_taken_for_marks(tmp_path):
    (path := tmp_path / "calls.jsonl").write_text('{"turns": []}')
    with pytest.raises(InputError, match="not a file of marks"):
        MarkFile(path)
