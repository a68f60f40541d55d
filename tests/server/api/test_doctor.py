import asyncio
import base64
import json
import sys
from datetime import timedelta
from email.utils import format_datetime

import pytest
from msgspec import structs
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from offhook import cli
from offhook.identity.keys import Keyring
from offhook.runtime import clock
from offhook.server.doctor.checkup import check_up
from tests.legs.trunk import PASSWORD, USER, running_trunk
from tests.server.api.rig import SECRET
from tests.support import needs
from tests.support.network import free_port, serving
from tests.support.outside import LOGIN, CalendarApp, radicale  # noqa: F401
from tests.support.parties import CLINIC, CLINIC_NUMBER, open_world

ACCOUNT = "AC" + "0" * 32


@pytest.fixture
async def world(tmp_path, certificates, resolver):
    async with open_world(tmp_path, certificates, resolver) as world:
        yield world


async def findings(world, config):
    return {found.check: found async for found in check_up(config, world.resolver)}


def clinic(world, tables=None, **settings):
    return world.config("clinic.example", business={**CLINIC, **settings}, **(tables or {}))


async def test_the_command_exits_1_with_a_fix_and_then_0(world, tmp_path, certificates, capsys):
    settings = tmp_path / "offhook.toml"
    settings.write_text(
        f"""
        server = {{listen = "127.0.0.1:{free_port()}", tls_cert = '{certificates.cert}', \
tls_key = '{certificates.key}'}}
        fetch = {{ca = '{certificates.ca}', allow = ["127.0.0.1"]}}
        [business]
        name = "Juniper Hair"
        email = "it@business.example"
        numbers = ["{CLINIC_NUMBER}"]
        desk.timezone = "UTC"
        desk.hours.daily = "09:00-17:00"
        desk.services = [{{id = "cut", name = "Cut", minutes = 30}}]
        """
    )
    doctor = ["doctor", "--config", str(settings)]

    assert await asyncio.to_thread(cli.run, doctor) == 1
    assert "Fix: Start `offhook serve`" in capsys.readouterr().out
    assert not (tmp_path / "state").exists()
    async with world.open(settings, CLINIC_NUMBER):
        assert await asyncio.to_thread(cli.run, [*doctor, "--json"]) == 0
    lines = map(json.loads, capsys.readouterr().out.splitlines())
    assert {line["check"]: line["result"] for line in lines} == {
        **dict.fromkeys(["card", "tls", "desk"], "ok"),
        **dict.fromkeys(["clock", "carrier"], "skipped"),
    }


async def test_a_card_that_is_stale_or_anothers_and_a_certificate_that_is_untrusted(world):
    config = clinic(world)
    other = structs.replace(config, data=world.folder / "other")
    other.data.mkdir()
    Keyring(other.data)
    renumbered = structs.replace(config.business, numbers=("+14635550101",))
    untrusting = structs.replace(config.fetch, ca=None)
    async with world.open(config, CLINIC_NUMBER):
        anothers = await findings(world, other)
        stale = await findings(world, structs.replace(config, business=renumbered))
        untrusted = await findings(world, structs.replace(config, fetch=untrusting))

    assert "someone else's" in anothers["card"].detail
    assert "Restart" in stale["card"].fix
    assert "whole chain" in untrusted["tls"].fix


async def test_a_card_and_a_certificate_near_their_ends(world, monkeypatch):
    config, now = clinic(world), clock.now()
    async with world.open(config, CLINIC_NUMBER) as node:
        monkeypatch.setattr(clock, "now", lambda: now + timedelta(days=800))
        monkeypatch.setattr("offhook.identity.identity.CARD_LIFETIME", timedelta(days=5))
        assert node.business.identity.signed_card.card.expires > clock.now()
        found = await findings(world, config)

    assert "card export" in found["card"].fix and "Renew" in found["tls"].fix


@pytest.mark.parametrize(("seconds", "result"), [(5, "ok"), (200, "failed"), (-200, "failed")])
async def test_the_clock_is_compared_with_a_service_in_the_settings(world, seconds, result):
    async def dated(request):
        asked.append((request.method, request.url.path))
        return Response(headers={"Date": format_datetime(clock.now() + timedelta(0, seconds))})

    asked = []
    async with serving([Route("/{path:path}", dated)], world.certificates) as port:
        hook = {"url": f"https://hooks.example:{port}/in", "secret": SECRET}
        found = (await findings(world, clinic(world, {"webhook": hook})))["clock"]

    assert (found.result, asked) == (result, [("HEAD", "/")])
    assert ("behind" in found.detail) == (seconds == 200)


async def test_a_service_that_can_never_be_booked(world):
    desk = {**CLINIC["desk"], "hours": {"daily": "09:00-09:45"}}
    found = (await findings(world, clinic(world, desk=desk)))["desk"]

    assert found.result == "failed" and "`scan`" in found.detail


@pytest.mark.peers
async def test_a_caldav_desk_with_the_right_and_the_wrong_password(world, radicale, new_runtime):  # noqa: F811
    async with new_runtime() as runtime:
        calendar = await CalendarApp(runtime.fetcher, radicale).create()
        right, wrong = [
            await findings(world, clinic(world, caldav={"url": calendar.url, **LOGIN, **change}))
            for change in ({}, {"password": "wrong"})
        ]
        assert await calendar.events() == []

    assert (right["desk"].result, right["clock"].result) == ("ok", "ok")
    assert wrong["desk"].result == "failed" and "password" in wrong["desk"].detail


@pytest.mark.peers
async def test_a_trunk_is_registered_with_and_never_rung(world, monkeypatch):
    needs.module("baresip")
    monkeypatch.setitem(sys.modules, "piper", None)

    def on(trunk, password):
        account = {"server": trunk.server, "user": USER, "password": password}
        return clinic(world, {"phone": {"transport": "udp", "trunk": account}})

    async with running_trunk() as trunk:
        right = await findings(world, on(trunk, PASSWORD))
        monkeypatch.setattr("offhook.legs.audio.AudioLeg.press", lambda *_: asyncio.sleep(0))
        monkeypatch.setattr("offhook.legs.sip.leg.SipLeg.press", lambda *_: asyncio.sleep(0))
        monkeypatch.setattr("offhook.server.doctor.telephone.ROUND_TRIP_SECONDS", 0.5)
        wrong = await findings(world, on(trunk, "wrong"))
        assert {message.split()[0] for message in trunk.seen} == {"REGISTER"}
        trunk.seen.clear()
        async with world.open(config := on(trunk, PASSWORD), CLINIC_NUMBER):
            beside_a_server = await findings(world, config)

    assert (right["carrier"].result, right["tones"].result) == ("ok", "ok")
    assert "`password`" in wrong["carrier"].detail and "heard nothing" in wrong["tones"].detail
    assert "answers (200)" in beside_a_server["carrier"].detail
    assert {message.split()[0] for message in trunk.seen} == {"OPTIONS"}
    assert 'pip install ".[speech]"' in right["speech"].fix


@pytest.mark.peers
@pytest.mark.parametrize(
    ("token", "status", "said"),
    [
        ("right", "active", "accepts"),
        ("wrong", "active", "`auth_token`"),
        ("right", "suspended", "suspended"),
    ],
)
async def test_twilios_account_is_read_through_its_sdk(world, token, status, said):
    needs.module("twilio")
    needs.module("faster_whisper")

    async def account(request):
        if base64.b64decode(request.headers["authorization"][6:]) != f"{ACCOUNT}:right".encode():
            return JSONResponse({"code": 20003, "message": "Authenticate", "status": 401}, 401)
        return JSONResponse({"sid": ACCOUNT, "status": status, "type": "Full"})

    async with serving([Route(f"/2010-04-01/Accounts/{ACCOUNT}.json", account)]) as port:
        table = {"account_sid": ACCOUNT, "auth_token": token, "number": CLINIC_NUMBER}
        table["api_url"] = f"http://127.0.0.1:{port}"
        found = await findings(world, clinic(world, {"twilio": table}))

    assert said in found["carrier"].detail
    assert (found["carrier"].result == "ok") == (said == "accepts")
    assert (found["tones"].result, found["speech"].result) == ("ok", "ok")
