"""A trial's pages, which must open with no certificate to accept."""

import asyncio
import re

import aiohttp
import pytest

from offhook import open_node
from tests.support.commands import NUMBER


@pytest.fixture
async def browser():
    async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as session:
        yield session


async def test_a_trials_dashboard_opens_in_a_client_that_trusts_nothing(command, salon, browser):
    ran = await command("dashboard", "--config", "salon/offhook.toml", "--business", "business")

    page = await browser.post(ran.out.strip())

    assert ran.out.startswith("http://127.0.0.1:") and "New booking" in await page.text()


async def test_a_link_made_before_the_server_starts_outlasts_its_restart(command, salon, browser):
    link = (await command("dashboard")).out.strip()

    async with open_node("offhook.toml"):
        calls = (await browser.post(link)).url
    async with open_node("offhook.toml"):
        assert (await browser.get(calls)).status == 200


async def test_a_call_says_where_it_waits_for_approval(command, salon, home, sit_down, browser):
    booked = await command("call", NUMBER, "--book", "haircut", "--yes", "--json")
    reference = re.search(r'"reference": ?"(\w+)"', booked.out)[1]
    with (home / "offhook.toml").open("a") as settings:
        settings.write(f'\n[approvals]\nsecret = "{"A" * 44}"\n')
    keyboard = sit_down()

    calling = asyncio.create_task(command("call", NUMBER, "--cancel", reference, "--yes"))
    await keyboard.answer("/approve/", "")
    link = re.search(r"http://[\w.:/-]+", keyboard.seen)[0]
    async with asyncio.timeout(30):  # the link is printed a moment before its question is stored
        while (await browser.get(link)).status != 200:
            await asyncio.sleep(0.01)
    await browser.post(link, data={"answer": "yes"})

    assert (await calling).code == 0 and "Waiting for approval until" in keyboard.seen
    assert await salon.desk.lookup(reference) is None
