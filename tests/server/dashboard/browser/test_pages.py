"""Each page in Chromium, with markup in every field that a caller controls."""

import json

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from offhook.calls.tasks import Book, Message, Principal, Quote
from offhook.calls.transcript import Turn
from offhook.conversation.ongoing import in_view
from offhook.conversation.timeline import Timeline
from offhook.protocols.signing import b64url
from tests.server.dashboard.scene import (
    CONFIRMED,
    MARKUP,
    ask_for_review,
    keep_call,
    login_link,
    open_scene,
)
from tests.support.parties import CALLER_NUMBER, yes

pytestmark = pytest.mark.peers


async def test_empty_pages_and_the_way_in_and_out(scene, tab):
    host, platform = (
        node.runtime.public_url + "/dashboard" for node in (scene.host, scene.platform)
    )

    await tab.check("welcome", scene.host.runtime.public_url)
    await tab.page.get_by_role("link", name="Dashboard").click()
    await tab.check("logged-out")
    await tab.check("login", await login_link(scene.host))
    await tab.log_in(scene.host)
    await tab.check("calls-empty")
    await tab.check("businesses", f"{host}/desk")
    await tab.check("desk-empty", f"{host}/desk/salon")
    await tab.check("inbox-empty", f"{host}/desk/salon/inbox")
    await tab.check("accuracy", f"{host}/accuracy")
    await tab.check("not-found", f"{host}/desk/nobody")
    await tab.log_in(scene.platform)
    await tab.check("approvals-empty", f"{platform}/approvals")
    await tab.press("Log out")
    await tab.sees("one-time link")


async def test_a_front_desk_shows_a_callers_markup_as_text(world, tab):
    scene = await open_scene(world, platform={"name": MARKUP})
    tasks = (
        Book("check-up", note=MARKUP),
        Message(MARKUP, to=MARKUP),
        Quote(MARKUP, "check-up", accept=True),
    )
    report = await scene.call(*tasks, principal=Principal(MARKUP, CALLER_NUMBER), approver=yes)
    assert report.done, report.reasons
    await ask_for_review(scene.host.business, MARKUP)
    page = tab.page
    await tab.log_in(scene.host, "business")

    await page.get_by_role("link", name="Inbox").click()
    await tab.check("inbox", markup=True)
    await page.get_by_label("Search everything").fill(MARKUP)
    await page.keyboard.press("Enter")
    await tab.sees("Results for")
    await tab.check("search", markup=True)
    await page.locator(".linked a").first.click()
    handoff = scene.host.runtime, "business", Timeline(), "inbound", MARKUP
    async with in_view(*handoff, recorded=lambda: False, waits_for_staff=lambda: True):
        await tab.sees("waiting for a person")
        await tab.check("desk", markup=True)

    await page.get_by_role("link", name="Receipt").click()
    await tab.check("receipt", markup=True)
    async with page.expect_download() as started:
        await page.get_by_text("Add to calendar").click()
    assert (await started.value).suggested_filename.endswith(".ics")
    await page.emulate_media(media="print")
    assert not await page.get_by_text("Download bundle").is_visible()
    await page.emulate_media(media="screen")
    await scene.host.business.desk.cancel(report.outcomes[0].reference)
    await tab.press("Make a link")
    await tab.sees("Cancelled since")
    await tab.check("receipt-cancelled", markup=True)
    await tab.press("Withdraw the link")
    await tab.sees("Withdrawn")
    await page.get_by_role("link", name="Calls").click()
    await tab.check("calls-answered", markup=True)
    await page.locator(".calls a").click()
    await tab.check("replay-wordless", markup=True)


async def test_a_call_is_watched_and_approved_as_it_happens(world, tab):
    scene = await open_scene(world, clinic={"name": MARKUP}, platform={"records": True})
    await tab.log_in(scene.platform)
    calling, question = await scene.ask_to_cancel(principal=Principal(MARKUP, CALLER_NUMBER))

    await tab.sees("Live")
    await tab.sees("waiting for your approval")
    assert (await tab.page.title()).startswith("(1) ")
    await tab.check("calls-live")
    await tab.page.get_by_role("link", name="Approvals 1").click()
    await tab.check("approvals", markup=True)
    await tab.check("approval-link", scene.platform.parties.approvals.link(question), markup=True)
    assert not calling.done()
    await tab.press("Approve")

    assert (await calling).outcomes[-1].status == "cancelled"
    await tab.sees("You approved")


async def test_a_replay_plays_scrubs_and_stands_beside_another(scene, tab):
    turns = (
        *CONFIRMED,
        Turn("them", MARKUP, 10.6, 12.0),
        Turn("them", f"[DTMF {MARKUP}]", 12.5, 13),
    )
    await keep_call(scene.host, "salon", MARKUP, turns, peer=MARKUP)
    await keep_call(scene.host, "business", "plain")
    await tab.log_in(scene.host)
    page = tab.page
    await page.get_by_label("Search", exact=True).fill(MARKUP)
    await tab.press("Search")
    await tab.check("calls", markup=True)
    await page.locator(".calls a").click()
    await tab.check("replay", markup=True)
    position, person = page.get_by_label("Position"), page.locator("meter[aria-label=Person]")

    await position.fill("0")
    assert await person.get_attribute("value") == "0"
    assert await page.locator(".log .rests.ahead").count() == 1
    await page.clock.install(time=0)
    await page.clock.pause_at(3600)
    await tab.press("Play")
    await page.clock.run_for(3000)
    await tab.press("Pause")
    await page.clock.resume()
    assert float(await position.input_value()) == pytest.approx(3, abs=0.2)
    assert await page.locator(".log .now").count() == 1
    await position.fill("10")
    assert float(await person.get_attribute("value")) > 0.5
    assert await page.locator(".log .rests.ahead").count() == 0

    await page.get_by_role("link", name="Calls").click()
    for place in range(2):
        await page.get_by_role("checkbox").nth(place).check()
    await tab.press("Replay the ticked calls side by side")
    await tab.check("side-by-side", markup=True)
    await position.fill("0")
    assert await page.locator(".head[x1='0%']").count() == 2


async def test_a_device_pairs_without_the_secret_in_any_url_and_keeps_its_alerts(world, tab):
    scene = await open_scene(world, host_tables={"switchboard": {}})
    base, page, asked = scene.host.runtime.public_url, tab.page, []
    owner = await scene.visitor(scene.host, logged_in=False)
    line = json.loads((await owner.get("/register?kind=private")).text)
    secret = line["secret"]
    # A real subscription would come from a push service, so this one is made up.
    key = ec.generate_private_key(ec.SECP256R1()).public_key()
    point = key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    keys = {"p256dh": b64url(point), "auth": b64url(bytes(16))}
    made_up = json.dumps({"endpoint": f"{base}/push", "keys": keys})
    await page.add_init_script(f"PushManager.prototype.subscribe = async () => ({made_up})")
    page.on("request", lambda request: asked.append(request.url.partition("#")[0]))
    devtools, registered = await page.context.new_cdp_session(page), []
    devtools.on(
        "ServiceWorker.workerRegistrationUpdated", lambda e: registered.extend(e["registrations"])
    )
    await devtools.send("ServiceWorker.enable")

    async def devices():
        return json.loads((await owner.get(f"/line?s={secret}")).text)["devices"]

    await tab.check("missed-empty", f"{base}/missed#s={secret}")
    await tab.sees("No missed calls")
    other = json.loads((await owner.get("/register?kind=private")).text)
    await owner.request("POST", "/line", json={"s": secret, "web_calls": True})
    await owner.get(f"/call/{line['address']}?s={other['secret']}")
    await page.goto(f"{base}/missed")
    assert not await page.get_by_text("No missed calls").is_visible()
    await page.get_by_label("Your line's secret").fill(secret)
    await tab.press("Show missed calls")
    await tab.sees(f"Knock from private line {other['address'][:12]}")
    assert await devices() == []
    await tab.press("Turn alerts on")
    await tab.sees("Alerts are on for")
    assert len(await devices()) == 1
    assert not any(secret in url for url in [*asked, page.url])

    alert = {"line": "a.example", "kind": "call", "from": MARKUP, "intent": "talk"}
    push = {"origin": base, "registrationId": registered[-1]["registrationId"]}
    data = json.dumps(alert | {"at": "2030-01-31T09:00:00Z"}).ljust(1536)
    await devtools.send("ServiceWorker.deliverPushMessage", push | {"data": data})
    await tab.sees(MARKUP)
    await tab.check("missed", f"{base}/missed", markup=True)
    await tab.press("Turn alerts off")
    await tab.sees("Alerts are off")
    assert await devices() == []


async def test_the_directory_shows_an_owners_markup_as_text(world, resolver, tab):
    scene = await open_scene(world, host_tables={"switchboard": {}})
    owner = await scene.visitor(scene.host, logged_in=False)
    url, domain = f"{scene.host.runtime.public_url}/directory", {"domain": "luigis.example"}
    await tab.check("directory-empty", url)

    async def post(path, **body):
        page = await owner.request("POST", path, json=body)
        assert page.status < 300, page.text
        return json.loads(page.text)

    asked = await post("/register", kind="listed", **domain)
    resolver.records["_agentline.luigis.example"] = [asked["challenge"]]
    secret = (await post("/register/verify", **domain))["secret"]
    markup = "<img src=x onerror=ran=1><script>ran=1</script>"  # a dotted name is refused as a link
    await post("/line", s=secret, directory={"name": markup, "about": f"Café {markup}"})

    await tab.check("directory", url)
    assert await tab.page.get_by_text(markup).count() == 2
    for typed, found in ("CAFE luigis", 2), ("about", 0):
        await tab.page.get_by_label("Search the directory").fill(typed)
        async with tab.page.expect_navigation():
            await tab.press("Search")
        assert await tab.page.get_by_text(markup).count() == found
