"""Getting a line, proving a domain, passes, and the limits on asking."""

import asyncio
import re

import jwt
import pytest

from offhook.runtime import clock
from offhook.switchboard.accounts.lines import Lines
from tests.switchboard.browser import Browser
from tests.switchboard.rig import DAY, HOUR, MINUTE, Line

DOMAIN = "clinic.example"
TXT, FILE = f"_agentline.{DOMAIN}", f"{DOMAIN}/.well-known/agent-line"


async def challenge(rig, **more):
    answer = await rig.post("/register", {"kind": "listed", "domain": DOMAIN, **more})
    return answer.json["challenge"]


async def verify(rig, **more):
    return await rig.post("/register/verify", {"domain": DOMAIN, **more})


async def is_up(line):
    return (await line.rig.post("/pass", bearer=line.secret)).status == 200


async def test_a_private_line_comes_by_post_or_by_get(stored):
    for answer in await stored.post("/register"), await stored.get("/register", kind="private"):
        made = answer.json
        assert (answer.status, answer.headers["Cache-Control"]) == (201, "no-store")
        assert made.keys() == {"address", "secret", "note", "terms", "remember"}
        assert re.fullmatch("[0-9a-f]{64}", made["address"])
        assert made["secret"].startswith(f"ls_{made['address']}.")
        assert made["address"] in made["remember"] and "/slips" in made["remember"]
        assert made["secret"] not in made["remember"]


async def test_a_link_checker_registers_nothing(rig):
    assert (await rig.request("HEAD", "/register?kind=private")).status == 405
    assert (await rig.get("/register")).status == 400


@pytest.mark.parametrize("place", ["dns", "file", "file saved with a BOM and CRLF"])
async def test_a_domain_is_proven_by_txt_or_by_file(rig, place):
    asked = await rig.post("/register", {"kind": "listed", "domain": "~Clinic.Example"})
    assert (asked.status, asked.json["address"]) == (202, DOMAIN)
    assert asked.json.keys() == {"address", "challenge", "prove", "then", "terms"}
    assert asked.json["prove"] == {"well_known": f"https://{FILE}", "dns": TXT}
    early = await verify(rig)
    assert (early.status, early.json["error"]) == (403, "not_proven")
    shown = asked.json["challenge"]
    if place == "dns":
        rig.resolver.records[TXT] = ["v=other", shown]
    else:
        rig.web.files[FILE] = shown if place == "file" else f"\ufeff{shown}\r\n\r\n"
    made = await verify(rig)
    assert (made.status, made.json["address"], made.json["gen"]) == (201, DOMAIN, 1)
    assert made.json.keys() == {"address", "secret", "gen", "note", "terms", "remember"}


@pytest.mark.parametrize(
    "domain",
    [None, "", "localhost", "192.0.2.1", "a.example/x", "a.example:8443", "a b.example", "f" * 64],
)
async def test_only_a_domain_can_be_listed(rig, domain):
    assert (await rig.post("/register", {"kind": "listed", "domain": domain})).status == 400


async def test_the_tilde_is_optional_everywhere(rig):
    caller = await rig.listed("caller.example")
    line = await rig.listed(allow=["~Caller.Example"])
    assert (await line.status())["allow"] == ["caller.example"]
    await rig.connect(caller, Line(rig, f"~{DOMAIN}", ""), await line.answer())


async def test_a_published_challenge_proves_only_once(stored):
    line = await stored.listed()
    await challenge(stored)
    assert (await verify(stored)).status == 403
    assert await is_up(line)
    await Lines(stored.runtime.store).delete(DOMAIN)
    assert (await verify(stored)).status == 403


async def test_asking_for_a_challenge_does_not_spoil_another_and_a_claim_keeps_it_ours(rig):
    rig.resolver.records[TXT] = [await challenge(rig, claim="ours")]
    await challenge(rig)
    assert (await verify(rig)).status == 403
    assert (await verify(rig, claim="ours")).status == 201


@pytest.mark.parametrize(("days", "status"), [(7, 201), (8, 403)])
async def test_a_challenge_waits_a_week_to_be_proven(rig, days, status):
    rig.resolver.records[TXT] = [await challenge(rig)]
    await asyncio.sleep(days * DAY)
    assert (await verify(rig)).status == status


async def test_proving_again_takes_the_line_over_and_nothing_carries_across(stored):
    rig, caller = stored, await stored.line()
    old = await rig.listed(
        strangers="ring",
        capacity=5,
        block=["other.example"],
        directory={"name": "Old", "about": "The old owner"},
    )
    await caller.outcome(old)
    await old.door(wake={"url": "https://hooks.example/", "secret": "old"})
    await Browser().pair(old)
    answerer, old_pass = await old.answer(), await old.pass_for("owner")

    new = await rig.listed()

    assert (await answerer.rest())[-1] == 4401
    assert not await is_up(old)
    assert (await rig.get("/line", old_pass)).status == 401
    fresh = await (await rig.listed("other.example")).status()
    status = await new.status()
    different = {name for name in status if status[name] != fresh[name]}
    assert different - {"created", "proven"} == {"line", "handle", "gen"}
    assert (await rig.get("/directory.json")).json["lines"] == []
    assert await caller.outcome(new) == [{"t": "away", "notified": True}, 4480]
    assert len(await new.slips()) == 1


async def test_a_domain_is_rechecked_every_30_days_and_goes_dark_after_three_without(rig):
    line = await rig.listed(directory={"name": "Clinic", "about": "Teeth"})
    began, looks, txt = clock.timestamp(), [], rig.resolver.txt

    async def watched(name):
        looks.append(round((clock.timestamp() - began) / HOUR))
        return await txt(name)

    rig.resolver.txt = watched
    await asyncio.sleep(31 * DAY)
    rig.resolver.records.clear()
    await asyncio.sleep(32 * DAY - MINUTE)
    assert await is_up(line)
    answerer = await line.answer()
    await asyncio.sleep(MINUTE + 5)
    assert looks == [30 * 24, *range(60 * 24, 63 * 24 + 1, 6)]
    assert (await answerer.rest())[-1] == 4401
    assert not await is_up(line)
    assert (await (await rig.line()).outcome(line))[-1] == 4404
    assert (await rig.get("/directory.json")).json["count"] == 0
    assert await is_up(await rig.listed())


async def test_a_challenge_that_comes_back_within_three_days_keeps_the_line_up(new_rig):
    rig = await new_rig(limits={"recheck_seconds": DAY})
    line = await rig.listed()
    shown = rig.resolver.records.pop(TXT)
    await asyncio.sleep(3.5 * DAY)
    rig.resolver.records[TXT] = shown
    await asyncio.sleep(HOUR * 7)
    rig.resolver.records.clear()
    await asyncio.sleep(3 * DAY)  # the three days began again
    assert await is_up(line)


async def test_pyjwt_verifies_a_pass_from_the_published_keys(rig):
    keys = jwt.PyJWKSet.from_dict((await rig.get("/.well-known/switchboard")).json)
    private, listed = await rig.line(), await rig.listed()
    by_post = await rig.post("/pass", {"role": "answerer"}, private.secret)
    by_get = await rig.get("/pass", s=listed.secret, role="caller")
    for issued, claims in [
        (by_post.json, {"sub": private.address, "role": "answerer", "h": None}),
        (by_get.json, {"sub": DOMAIN, "role": "caller", "h": DOMAIN}),
    ]:
        assert issued.keys() == {"pass", "exp"}
        header = jwt.get_unverified_header(issued["pass"])
        assert (header["alg"], header["typ"]) == ("EdDSA", "sbp")
        read = jwt.decode(issued["pass"], keys[header["kid"]], algorithms=["EdDSA"])
        assert read == {**claims, "gen": 1, "exp": issued["exp"]}


async def test_a_pass_lives_120_seconds(rig):
    credential = await (await rig.line()).pass_for("owner")
    await asyncio.sleep(118.9)
    assert (await rig.get("/line", credential)).status == 200
    await asyncio.sleep(1.1)
    assert (await rig.get("/line", credential)).status == 401


async def test_only_the_secret_gets_a_pass(rig):
    line = await rig.line()
    wrong = [None, "ls_", line.secret[:-1], f"ls_{line.address}.", await line.pass_for("owner")]
    for credential in wrong:
        answer = await rig.post("/pass", {"role": "owner"}, credential)
        assert (answer.status, answer.json["t"]) == (401, "bad_pass")
    assert (await rig.post("/pass", {"role": "root"}, line.secret)).status == 400


@pytest.mark.parametrize("body", [b"{", b"[]", b"\xff", b'{"kind": 7}', b"[" * 100_000])
async def test_a_body_that_cannot_be_read_is_a_bad_request(rig, body):
    answer = await rig.request("POST", "/register", data=body)
    assert (answer.status, answer.json["t"]) == (400, "bad_request")


async def admitted(ask, tries):
    answers = [await ask() for _ in range(tries)]
    assert (answers[-1].json["t"], answers[-1].headers["Retry-After"]) == ("rate_limited", "60")
    return sum(answer.status != 429 for answer in answers)


async def test_registration_is_60_a_minute_for_an_ip_or_an_ipv6_64(new_rig):
    rig = await new_rig(trusted_proxies=["127.0.0.1"])
    hosts = (f"2001:db8::{n:x}" for n in range(1, 99))

    def register(host=None):
        return rig.post("/register", headers={"X-Forwarded-For": host or next(hosts)})

    assert await admitted(register, 61) == 60
    assert (await register("2001:db8:0:1::1")).status == 201
    await asyncio.sleep(MINUTE)
    assert (await register()).status == 201


async def test_a_forwarding_header_is_ignored_unless_its_proxy_is_named(new_rig):
    rig = await new_rig(limits={"registrations_per_minute": 2})
    headers = ({"X-Forwarded-For": f"192.0.2.{n}"} for n in range(9))
    assert await admitted(lambda: rig.post("/register", headers=next(headers)), 3) == 2


async def test_passes_notes_and_devices_are_120_a_minute_for_a_line_or_else_an_ip(rig):
    line, other = await rig.line(), await rig.line()
    guess = f"ls_{line.address}.guess"
    assert await admitted(lambda: rig.get("/slips", s=guess), 121) == 120
    paths = iter(["/pass", "/slips", "/devices/clear"] * 41)
    assert await admitted(lambda: rig.post(next(paths), bearer=line.secret), 121) == 120
    assert await is_up(other)


async def test_an_ip_makes_1200_requests_a_minute_in_all(rig):
    assert await admitted(lambda: rig.get("/directory.json"), 1201) == 1200
    assert (await (await rig.socket("/answer")).rest())[-1] == 4429
    assert (await rig.post("/mcp")).status == 429


async def test_a_line_makes_60_calls_a_minute(rig):
    caller, line = await rig.line(), await rig.line(strangers="refuse")
    assert await admitted(lambda: caller.ring_by_request(line), 61) == 60
    assert (await caller.outcome(line))[-1] == 4429


async def test_past_600_new_calls_in_10_seconds_a_line_is_busy(new_rig):
    rig = await new_rig(limits={"calls_per_minute": 999})
    caller, line = await rig.line(), await rig.listed(strangers="refuse")
    credential = await caller.pass_for("caller")
    statuses = [(await rig.get(f"/call/{DOMAIN}", credential)).status for _ in range(601)]
    assert statuses == [403] * 600 + [503]
    await asyncio.sleep(10)
    assert await caller.outcome(line) == [{"t": "refused"}, 4403]


async def test_with_invites_set_registration_takes_one(new_rig):
    rig = await new_rig(invites=("first", "second"))
    for body in {}, {"invite": "third"}, {"kind": "listed", "domain": DOMAIN}:
        answer = await rig.post("/register", body)
        assert (answer.status, answer.json["error"]) == (403, "not_invited")
    assert (await rig.get("/register", kind="private", invite="second")).status == 201


async def test_the_number_of_lines_is_bounded_and_deleting_makes_room(database, new_rig):
    rig = await new_rig(database=database, limits={"lines": 1, "challenge_days": 1})
    line = await rig.line()
    assert (await rig.post("/register")).status == 503
    await Lines(rig.runtime.store).delete(line.address)
    await asyncio.sleep(2 * DAY + 2 * HOUR)
    assert (await rig.post("/register")).status == 201


async def test_there_are_default_pages_which_an_operator_can_replace(new_rig):
    rig = await new_rig(operator="Acme", contact="ops@other.example", rules="https://other.example")
    terms = (await rig.post("/register")).json["terms"]
    assert terms == f"{rig.home.url}/terms"
    assert "cannot reach emergency services" in (await rig.get("/terms")).json
    privacy = (await rig.get("/privacy")).json
    assert all(fact in privacy for fact in ("Acme", "ops@other.example", "7 days"))
    rules = await rig.request("GET", "/acceptable-use", allow_redirects=False)
    assert rules.headers["Location"] == "https://other.example"
