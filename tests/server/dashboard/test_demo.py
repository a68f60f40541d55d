import asyncio
import re
import signal
import sys

import aiohttp
import pytest


@pytest.mark.peers
async def test_the_demo_opens_its_calls_with_their_words_and_leaves_nothing(tmp_path):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "offhook", "demo", "--json", "--open"),
        env={"BROWSER": "/bin/echo", "TMPDIR": str(tmp_path)},
        stdout=asyncio.subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell may ignore it
    )
    try:
        while not (link := (await process.stdout.readline()).decode()).startswith("http"):
            assert link, "The demo ended without opening a browser."
        async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as http:
            calls = await http.post(link.strip())
            path = re.search('href="([^"]*)"><bdi>Practice person', await calls.text())[1]
            replay = await (await http.get(f"{calls.url.origin()}{path}")).text()
    finally:
        if process.returncode is None:
            process.send_signal(signal.SIGINT)
        await process.wait()

    assert "Simulated" in replay and "The verdict rests on this" in replay
    assert list(tmp_path.glob("offhook-demo-*")) == []
