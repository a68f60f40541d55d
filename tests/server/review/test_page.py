"""The review page in Chromium, as a file and as it is served."""

import csv
import io
from pathlib import Path

import pytest

from offhook.server.review.marks import MarkFile
from offhook.server.review.page import as_file
from offhook.server.review.site import serve_review
from tests.server.dashboard.browser.conftest import browser as browser
from tests.server.dashboard.browser.conftest import tab as tab

pytestmark = pytest.mark.peers


async def opened(tab, path, calls, **options):
    path.write_text(as_file(calls, **options), "utf-8")
    await tab.page.goto(path.as_uri())
    await tab.page.locator("#call > *").first.wait_for()
    return tab.page


async def heading(page):
    return await page.locator("#call h2").inner_text()


async def saved(page, button):
    async with page.expect_download() as download:
        await page.get_by_role("button", name=button).click()
    text = Path(await (await download.value).path()).read_text("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text)))


async def test_it_opens_on_the_doubtful_calls_and_finds_any_other(tab, tmp_path, judged):
    page = await opened(tab, tmp_path / "review.html", judged(10))
    await tab.sees("6 of 10 calls")
    await tab.check("review", markup=True)
    assert await page.locator(".turns > li").nth(2).get_attribute("class") == "tool good"
    assert await page.locator(".turns .rests > span").inner_text() == "3"

    await page.get_by_label("Cause").select_option("The tool failed")
    await page.get_by_label("Sort").select_option("oldest")
    assert await page.locator("#rows b").all_inner_texts() == ['=Guest "6"', '=Guest "1"']
    await page.get_by_label("Cause").select_option("")
    await page.get_by_label("Show").select_option("all")
    for typed, guest in ("CAFE5X", 5), ("(200) 555-0109", 9), ("call-4 table", 4):
        await page.get_by_label("Search").fill(typed)
        assert await page.locator("#rows b").all_inner_texts() == [f'=Guest "{guest}"']

    await page.get_by_role("link", name="Summary").click()
    await tab.check("review-summary", markup=True)
    assert await page.locator("#by-day button").count() == 3
    await page.get_by_role("button", name="Not in the records").click()
    await tab.sees("2 of 10 calls")


async def test_a_file_of_only_the_doubtful_calls_still_counts_them_all(tab, tmp_path, judged):
    page = await opened(tab, tmp_path / "review.html", judged(10), doubtful_only=True)
    await tab.sees("6 of 6 calls")
    assert "2 of 6" in await page.locator("#holding").inner_text()
    assert "call-0" not in (tmp_path / "review.html").read_text()
    await page.keyboard.press("r")
    await tab.sees("Marked right")
    await page.reload()
    await tab.sees("Marked right")


async def test_marks_outlive_the_server_and_shape_the_call_back_list(tab, tmp_path, judged):
    page, calls = tab.page, judged(5)
    async with serve_review(calls, MarkFile(tmp_path / "marks")) as url:
        await page.goto(url)
        await page.get_by_label("Show").select_option("all")
        await page.get_by_label("Sort").select_option("file")
        for mark in "Wrong", "Wrong", "Right":
            await tab.press(mark)
            await page.get_by_role("button", name=mark, pressed=True).wait_for()
            await tab.press("Next doubtful")
        assert await heading(page) == '=Guest "3"'
    await tab.press("Right")
    await tab.sees("That mark was not saved")

    async with serve_review(calls, MarkFile(tmp_path / "marks")) as url:
        await page.goto(url)
        await tab.sees("1 of 3")
        marks, callbacks = await saved(page, "Export marks"), await saved(page, "Call-back list")

    assert [(row["id"], row["mark"]) for row in marks] == [
        ("call-0", "wrong"),
        ("call-1", "wrong"),
        ("call-2", "right"),
    ]
    assert [row["id"] for row in callbacks] == ["call-0", "call-2", "call-3"]
    assert (callbacks[0]["name"], callbacks[0]["number"]) == ('\'=Guest "0"', "'+12005550100")
    assert tab.problems == []


async def test_of_ten_thousand_calls_only_those_in_view_are_drawn(tab, tmp_path, judged):
    page = await opened(tab, tmp_path / "review.html", judged(10_000))
    await tab.sees("6,000 of 10,000 calls")
    await page.get_by_label("Sort").select_option("file")

    await page.locator("#scroller").evaluate("list => list.scrollTop = list.scrollHeight")
    await page.get_by_role("button", name='=Guest "9998"').click()
    await page.keyboard.press("n")
    assert await heading(page) == '=Guest "1"'
    await page.get_by_label("Search").fill("cafe7777x")

    assert await heading(page) == '=Guest "7777"'
    await page.get_by_label("Search").fill("")
    assert await page.locator("*").count() < 1000
    assert tab.problems == []
