"""Sound in Chromium: a call from its microphone, and the replays that play it."""

import asyncio
from contextlib import asynccontextmanager

import aiohttp
import numpy as np
import pytest

from offhook.audio.pcm import RATE_HZ, resample, silence
from offhook.calls.transcript import Transcript, Turn
from offhook.legs.speech.piper import PiperVoice
from offhook.server.review.page import as_file
from offhook.verdict.batch import judge_all
from offhook.verdict.files import FiledCall
from tests.legs.support import babble
from tests.server.dashboard.scene import login_link, open_scene
from tests.support import needs
from tests.support.parties import open_world

pytestmark = pytest.mark.peers

PLAYED = """second => [...document.querySelectorAll("audio")]
    .some(sound => !sound.paused && sound.currentTime > second)"""


@pytest.fixture
async def world(tmp_path, certificates, resolver):
    """In real time, which is the browser's."""
    async with open_world(tmp_path, certificates, resolver) as world:
        yield world


@asynccontextmanager
async def chromium(*flags):
    loopback = "MAP *.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    flags += (f"--host-resolver-rules={loopback}", "--ignore-certificate-errors")
    async with needs.module("playwright.async_api").async_playwright() as driver:
        browser = await driver.chromium.launch(
            executable_path=needs.program("chromium"), args=[*flags, "--no-proxy-server"]
        )
        yield await browser.new_page()
        await browser.close()


async def log_in(page, node, business):
    await page.goto(await login_link(node, business))
    await page.get_by_role("button", name="Open the dashboard").click()
    await page.get_by_role("link", name="Try a call").click()


async def played_past(page, second):
    async with asyncio.timeout(10):
        while not await page.evaluate(PLAYED, second):
            await asyncio.sleep(0.1)


@pytest.mark.alone
async def test_an_owner_talks_to_the_reception_and_hears_the_call_again(world, tmp_path):
    needs.module("faster_whisper")
    needs.module("onnxruntime").set_seed(1)
    question = await PiperVoice().render("What are your opening hours on Monday?")
    sound = resample(np.concatenate([silence(8000), question, silence(500)]), RATE_HZ, 48_000)
    needs.module("soundfile").write(file := tmp_path / "microphone.wav", sound, 48_000)
    scene = await open_scene(world, clinic={"records": True, "healthcare": False})
    await (await scene.host.phones.speech()).load_ears()
    fake = "--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"
    async with chromium(*fake, f"--use-file-for-fake-audio-capture={file}%noloop") as page:
        await log_in(page, scene.host, "business")
        await page.get_by_role("button", name="Call", exact=True).click()
        await page.locator(".log .them").get_by_text("Monday").wait_for()
        await page.locator(".log .us").get_by_text("9 AM").wait_for()
        await page.get_by_role("button", name="Hang up").click()
        await page.get_by_text("The call has ended.").wait_for()

        replay = page.locator("a[href*='/replay']").first
        async with asyncio.timeout(10):
            while not await replay.count():
                await page.get_by_role("link", name="Calls").click()
        await replay.click()
        row = page.locator(".log .speech.them").first
        await row.get_by_role("button").click()
        await page.get_by_role("button", name="Play").click()
        await played_past(page, asked := float(await row.get_attribute("data-at")))
        heard = await page.evaluate("document.querySelector('audio').currentTime")
        assert asked < heard < asked + 2


async def test_only_the_businesss_own_page_can_ring_it_or_fetch_its_sound(world):
    scene = await open_scene(world)
    async with chromium() as page:
        await log_in(page, scene.host, "salon")
        token = await page.locator("#microphone").get_attribute("data-token")
        cookie = "; ".join(f"{c['name']}={c['value']}" for c in await page.context.cookies())
    root = f"https://{scene.host.config.server.listen}/dashboard"
    tries = ("salon", "", token), ("salon", cookie, "guess"), ("business", cookie, token)
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=False)) as client:
        for business, cookies, proof in tries:
            with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
                url, headers = f"{root}/desk/{business}/microphone", {"cookie": cookies}
                await client.ws_connect(url, protocols=[f"t{proof}"], headers=headers)
        async with client.get(f"{root}/sound/business/c_1/0", headers={"cookie": cookie}) as reply:
            assert reply.status == 404


async def test_a_saved_review_plays_a_recording_from_a_turn(tmp_path):
    needs.module("soundfile").write(file := tmp_path / "call.flac", babble(8000), RATE_HZ)
    call = Transcript(turns=(Turn("them", "Hello?", 0, 1), Turn("us", "A table, please.", 4, 6)))
    judged = list(judge_all([FiledCall(str(file), call, None)]))
    (tmp_path / "page.html").write_text(as_file(judged), "utf-8")
    file.unlink()
    async with chromium() as page:
        await page.goto((tmp_path / "page.html").as_uri())
        await page.get_by_role("button", name="0:04").click()
        await played_past(page, 4)
        await page.locator(".spoken").get_by_text("A table").wait_for()
