import asyncio
import json
import re

import pytest

import offhook
from offhook import cli
from offhook.calls.tasks import Book
from offhook.server.dashboard.access import Access
from tests.server.dashboard.scene import keep_call, login_link, open_scene


async def test_every_page_needs_a_login_whichever_roles_share_the_port(world):
    scene = await open_scene(world, host_tables={"switchboard": {}})
    stranger = await scene.visitor(scene.host, logged_in=False)
    operator = await scene.visitor(scene.host)
    name = operator.cookie.partition("=")[0]
    unspent = (await login_link(scene.host)).rpartition("/")[2]
    secret = json.loads((await stranger.get("/register?kind=private")).text)["secret"]
    private = [
        (method, re.sub("{[a-z]+}", "business", route.path))
        for route in scene.host.routes
        if route.path.startswith("/dashboard") and "/login/" not in route.path
        for method in route.methods
    ]

    assert len(private) > 15
    for stranger.cookie in ("", f"{name}=", f"{name}={unspent}", f"{name}={secret}"):
        for method, path in private:
            page = await stranger.request(method, path, {"Authorization": f"Bearer {secret}"})
            assert page.status == 401, (method, path)
    assert (await operator.get("/dashboard")).status == 200
    assert (await stranger.get("/directory")).status == 200


async def test_a_link_logs_in_once_and_opening_it_does_not_spend_it(scene):
    link, late = await login_link(scene.host), await login_link(scene.host)
    first, second = [await scene.visitor(scene.host, logged_in=False) for _ in range(2)]

    assert (await second.get(link)).status == 200
    assert (await second.get("/dashboard")).status == 401
    pages = await asyncio.gather(first.post(link), second.post(link))

    assert sorted(page.status for page in pages) == [200, 404]
    winner = first if first.cookie else second
    assert all(flag in winner.set_cookie for flag in ("HttpOnly", "Secure", "SameSite=lax"))
    await asyncio.sleep(16 * 60)
    assert (await first.post(late)).status == 404


async def test_the_browser_that_spent_a_link_may_send_it_again_until_it_logs_out(scene):
    link = await login_link(scene.host)
    ours, other = [await scene.visitor(scene.host, logged_in=False) for _ in range(2)]
    await asyncio.gather(ours.get(link), other.get(link))

    pages = await asyncio.gather(ours.post(link), ours.post(link))
    session, ours.cookie = ours.cookie, ""  # as if no answer had arrived
    pages.append(await ours.get(link))

    assert [page.status for page in pages] == [200] * 3 and ours.cookie == session
    assert [(await other.request(m, link)).status for m in ("GET", "POST")] == [404, 404]
    await ours.press(pages[-1], "Log out")
    assert (await ours.post(link)).status == 404


async def test_a_session_ends_by_logging_out_by_revocation_and_with_time(scene, skip):
    leaving, staying, salon = [await scene.visitor(scene.host, b) for b in (None, None, "salon")]

    token = (await leaving.get("/dashboard")).field("form_token")
    await leaving.post("/dashboard/logout", form_token=token)
    await (await Access.open(scene.host.runtime)).revoke("salon")

    statuses = [(await each.get("/dashboard")).status for each in (leaving, salon, staying)]
    assert statuses == [401, 401, 200]
    skip(days=7, seconds=1)
    assert (await staying.get("/dashboard")).status == 401


async def test_a_business_sees_and_changes_only_its_own(scene):
    report = await scene.call(Book("check-up"))
    receipt, reference = report.outcomes[0].receipt_id, report.outcomes[0].reference
    await keep_call(scene.host, "business", "theirs")
    await keep_call(scene.host, "salon", "ours")
    salon, clinic = [await scene.visitor(scene.host, key) for key in ("salon", "business")]
    token = (await salon.get("/dashboard")).field("form_token")

    for path in (
        "/dashboard",
        "/dashboard?owner=business",
        f"/dashboard?q={reference}",
        "/dashboard/search?q=alex&desk=business",
    ):
        text = (await salon.get(path)).text
        assert "theirs" not in text and "Cedar" not in text and "Alex" not in text
    for path in (
        "/dashboard/replay?call=business/theirs",
        "/dashboard/desk/business",
        "/dashboard/desk/business/inbox",
        "/dashboard/desk/business/settings",
        f"/dashboard/receipts/business/{receipt}",
        f"/dashboard/receipts/business/{receipt}?as=json",
    ):
        assert [(await each.get(path)).status for each in (salon, clinic)] == [404, 200], path
    assert (await salon.get("/dashboard/replay?call=salon/theirs")).status == 404
    assert (await salon.get(f"/dashboard/receipts/salon/{receipt}")).status == 404
    assert (await salon.get("/dashboard/approvals")).status == 404
    _, form = (await clinic.get(f"/dashboard/desk/business?booking={reference}")).form(
        "Yes, cancel it"
    )
    for desk in ("business", "salon"):
        await salon.post(f"/dashboard/desk/{desk}", **form | {"form_token": token})
    assert await scene.host.business.desk.lookup(reference)


async def test_the_session_of_a_business_that_has_left_opens_nothing(scene):
    gone = await scene.visitor(scene.platform, "caller")

    assert (await gone.get("/dashboard")).status == 401


async def test_a_form_from_another_site_or_session_changes_nothing(scene):
    staff, other = [await scene.visitor(scene.host) for _ in range(2)]
    ours, theirs = [(await v.get("/dashboard")).field("form_token") for v in (staff, other)]
    path, form = "/dashboard/desk/business/settings", {"do": "refuse", "platform": "spam.example"}

    refused = [
        await staff.post(path, **form),
        await staff.post(path, form_token=theirs, **form),
        await staff.post(path, form_token="é", **form),
        await staff.post(path, {"Sec-Fetch-Site": "same-site"}, form_token=ours, **form),
        await staff.post(await login_link(scene.host), {"Sec-Fetch-Site": "cross-site"}),
    ]

    assert {page.status for page in refused} == {403}
    assert await scene.host.business.do_not_call.all() == {}
    assert (await staff.post(path, form_token=ours, **form)).status == 200
    policy = refused[0].headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


@pytest.fixture
def settings(tmp_path):
    path = tmp_path / "offhook.toml"
    path.write_text('data = "state"\n[server]\nlisten = "127.0.0.1:0"\n[switchboard]\n')
    return path


async def test_the_command_prints_a_link_that_a_running_server_takes(settings, capsys):
    async def run(*more):
        return await asyncio.to_thread(cli.run, ["dashboard", "--config", str(settings), *more])

    async with offhook.open_node(settings) as node:
        access = await Access.open(node.runtime)
        assert await run() == 0
        session = await access.log_in(capsys.readouterr().out.strip().rpartition("/")[2])
        assert session.business is None
        assert await run("--business", "nobody") == 2
        assert await run("--revoke") == 0
        assert await access.session(session.token) is None


async def test_logins_and_links_work_on_each_store(runtime):
    access = await Access.open(runtime)
    token = (await access.login_link("salon")).rpartition("/")[2]

    session = await access.log_in(token)

    assert (await access.session(session.token)).business == "salon"
    assert await access.log_in(token) is None
    link = (await access.receipt_link("salon", "r_1")).rpartition("/")[2]
    assert await access.shared_receipt(link) == ("salon", "r_1")
    assert await access.count_receipt_links("salon", "r_1") == 1
    assert await access.withdraw_receipt_links("salon", "r_1") == 1
    assert await access.shared_receipt(link) is None
