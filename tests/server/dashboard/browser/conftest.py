"""Chromium, and people who use the pages in it.

Set OFFHOOK_SCREENSHOTS to a folder to keep each page there, light and dark, at each size.
"""

import os
from pathlib import Path

import pytest

from offhook.legs.memory import MemoryNetwork
from tests.server.dashboard.scene import MARKUP, login_link
from tests.support import needs
from tests.support.parties import open_world

PHONE = {"width": 390, "height": 800}
TABLET = {"width": 768, "height": 1024}
DESKTOP = {"width": 1440, "height": 900}
ONLY_LOOPBACK = "MAP *.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
SERIOUS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .filter(found => ["serious", "critical"].includes(found.impact))
    .map(found => [found.id, found.nodes[0].html, found.nodes[0].failureSummary])"""


class Tab:
    def __init__(self, page, axe):
        self.page, self._axe, self.problems = page, axe, []
        page.on("pageerror", lambda error: self.problems.append(str(error)))
        page.on("console", self._note)

    def _note(self, message):
        if "Content Security Policy" in message.text:
            self.problems.append(message.text)

    async def log_in(self, node, business=None):
        await self.page.goto(await login_link(node, business))
        await self.press("Open the dashboard")
        await self.page.get_by_role("button", name="Log out").wait_for()

    async def press(self, name):
        await self.page.get_by_role("button", name=name, exact=True).first.click()

    async def follow(self, name):
        async with self.page.expect_navigation():
            await self.page.get_by_role("link", name=name).first.click()

    async def fill(self, **fields):
        for label, text in fields.items():
            await self.page.get_by_label(label, exact=True).locator("visible=true").fill(text)

    def shown(self, text):
        return self.page.get_by_text(text).locator("visible=true").first

    async def sees(self, text):
        await self.shown(text).wait_for()

    async def loses(self, text):
        await self.shown(text).wait_for(state="hidden")

    async def slow_down(self, latency_ms):
        """The link becomes a poor mobile one."""
        devtools, rate = await self.page.context.new_cdp_session(self.page), 50_000
        await devtools.send("Network.enable")
        await devtools.send(
            "Network.emulateNetworkConditions",
            {
                "offline": False,
                "latency": latency_ms,
                "downloadThroughput": rate,
                "uploadThroughput": rate,
            },
        )

    async def check(self, name, url=None, *, markup=False):
        """No script ran, no rule was broken, nothing overflows, and axe finds nothing serious."""
        page, own_size = self.page, self.page.viewport_size
        if url:
            await page.goto(url)
        await page.wait_for_load_state()
        if markup:
            await self.sees(MARKUP)
        if folder := os.environ.get("OFFHOOK_SCREENSHOTS"):
            await self._photograph(Path(folder), name)
        await page.evaluate(self._axe)
        for scheme, size in ("dark", PHONE), (None, TABLET), ("light", DESKTOP):
            await page.set_viewport_size(size)
            if scheme:
                await page.emulate_media(color_scheme=scheme)
                assert await page.evaluate(SERIOUS) == [], (name, scheme)
            width = await page.evaluate("document.documentElement.scrollWidth")
            assert width <= size["width"], name
        await page.set_viewport_size(own_size)
        assert not await page.evaluate("window.ran || document.querySelector('img')"), name
        assert self.problems == [], name

    async def _photograph(self, folder, name):
        for scheme in "light", "dark":
            for size in PHONE, TABLET, DESKTOP:
                await self.page.emulate_media(color_scheme=scheme)
                await self.page.set_viewport_size(size)
                path = folder / f"{name}-{scheme}-{size['width']}.png"
                await self.page.screenshot(path=path, full_page=True, caret="initial")


@pytest.fixture
async def browser():
    """Call it for a tab. Each is a different person's, with its own cookies."""
    playwright, chromium = needs.module("playwright.async_api"), needs.program("chromium")
    axe = Path(os.environ.get("AXE_CORE", "node_modules/axe-core/axe.min.js"))
    if not axe.is_file():
        needs.missing("axe-core: run `npm install axe-core`, or set AXE_CORE to its axe.min.js")
    flags = [f"--host-resolver-rules={ONLY_LOOPBACK}", "--ignore-certificate-errors"]
    async with (
        playwright.async_playwright() as driver,
        await driver.chromium.launch(
            executable_path=chromium, args=[*flags, "--no-proxy-server"]
        ) as launched,
    ):

        async def open_tab(size=DESKTOP):
            context = await launched.new_context(
                permissions=["notifications"],
                viewport=size,
                has_touch=size != DESKTOP,
                timezone_id="Asia/Tokyo",  # the front desk must keep to the business's clocks
            )
            context.set_default_timeout(20_000)
            return Tab(await context.new_page(), axe.read_text("utf-8"))

        yield open_tab


@pytest.fixture
async def tab(browser):
    return await browser()


@pytest.fixture
async def world(tmp_path, certificates, resolver):
    """In real time, which is the browser's."""
    async with open_world(tmp_path, certificates, resolver) as world:
        world.network = MemoryNetwork(speed=20)
        yield world
