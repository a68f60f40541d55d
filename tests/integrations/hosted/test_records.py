"""Calls that are checked against the records as they arrive, and a real CalDAV server."""

import asyncio
import json
import os
from datetime import UTC, datetime, time, timedelta

import aiohttp
import msgspec
import pytest
from starlette.routing import Route

from offhook import open_node
from offhook.errors import PeerError, Unreachable
from offhook.integrations.hosted.role import account_class
from offhook.integrations.hosted.settings import VapiSettings
from offhook.runtime import clock
from tests.server.api.test_notifications import SECRET, Receiver
from tests.support.hosted import ago
from tests.support.network import serving
from tests.support.outside import LOGIN, CalendarApp
from tests.support.outside import radicale as radicale

pytestmark = [pytest.mark.peers, pytest.mark.parametrize("vendor", ["vapi"])]

RENAME = """<propertyupdate xmlns="DAV:">
<set><prop><displayname>{}</displayname></prop></set>
</propertyupdate>"""


def booking_call(stand_in, id, hour=7):
    lines = [
        ("bot", "Thanks for calling Bella Vista. How can I help?"),
        ("user", f"Hi, I'd like to book a table for two tomorrow at {hour} PM."),
        ("bot", f"You're booked for two, tomorrow at {hour} PM."),
        ("user", "Great, thanks."),
    ]
    stand_in.add(id, lines, inbound=True, tool="Booked")
    del stand_in.calls[id]["assistantOverrides"]


def tomorrow():
    return ago(hours=1).astimezone(UTC).date() + timedelta(1)


def write_bookings(path, written, number="0100"):
    path.write_text(f"date,time,phone\n{tomorrow()},19:00,463-555-{number}\n")
    os.utime(path, (written, written))
    return str(path)


async def test_one_record_backs_one_call_across_restarts(
    virtual_time, stand_in, home, certificates
):
    hook, file = Receiver(), write_bookings(home / "bookings.csv", clock.timestamp())
    async with serving([Route("/", hook.take, methods=["POST"])], certificates) as port:
        tables = {
            "server": {"listen": "127.0.0.1:0"},
            "vapi": stand_in.table(),
            "vapi.records": {"file": file},
            "webhook": {"url": f"https://127.0.0.1:{port}/", "secret": SECRET},
            "fetch": {"ca": str(certificates.ca), "allow": ["127.0.0.1"]},
        }
        (home / "offhook.toml").write_text(
            "\n".join(
                f"[{name}]\n"
                + "\n".join(f"{key} = {json.dumps(value)}" for key, value in table.items())
                for name, table in tables.items()
            )
        )
        for id, hour in ("real", 7), ("again", 7), ("real", 7), ("shifted", 8):
            booking_call(stand_in, id, hour)
            async with open_node(home / "offhook.toml") as node, aiohttp.ClientSession() as vendor:
                await vendor.post(f"http://{node.address}/hosted/vapi", **stand_in.webhook(id))
                await asyncio.sleep(20)

    notices = [(n["type"], n["party"], n["data"]["id"], n["data"]["record"]) for n in hook.taken]
    assert sorted(notices) == [  # one that a stop cut short is sent again later
        ("record", "hosted:vapi", "again", "ambiguous"),
        ("record", "hosted:vapi", "shifted", "differs"),
    ]


async def test_a_file_that_is_absent_or_older_than_the_call_blames_nobody(
    open_account, stand_in, tmp_path
):
    booking_call(stand_in, "c", hour=8)
    account = await open_account(records={"file": tmp_path / "bookings.csv"})
    with pytest.raises(Unreachable, match="records cannot be read"):
        await account.judge("c")

    write_bookings(tmp_path / "bookings.csv", ago(days=1).timestamp())

    verdict = (await account.judge("c")).verdict
    assert (verdict.record, "older than the call" in verdict.reasons[-1]) == (None, True)


@pytest.mark.parametrize(
    ("hour", "number", "saved_after", "record"),
    [
        (7, "0100", 10, "found"),
        (8, "0100", 10, "ambiguous"),
        (8, "0199", 10, None),
        (8, "0199", 60, "missing"),
    ],
)
async def test_a_file_saved_during_the_call_refuses_nothing(
    open_account, stand_in, tmp_path, hour, number, saved_after, record
):
    booking_call(stand_in, "c", hour)
    began = datetime.fromisoformat(stand_in.calls["c"]["startedAt"]).timestamp()
    write_bookings(tmp_path / "bookings.csv", began + saved_after, number)
    account = await open_account(records={"file": tmp_path / "bookings.csv"})

    assert (await account.judge("c")).verdict.record == record


async def test_a_caldav_calendar_is_read_for_an_account_and_for_the_command(
    stand_in, new_runtime, radicale, certificates, command, home, monkeypatch
):

    async with new_runtime() as runtime:
        app = await CalendarApp(runtime.fetcher, radicale).create()
        booking_call(stand_in, "c")

        async def record(url=app.url, **login):
            table = stand_in.table(timezone="UTC", records={"url": url, **LOGIN, **login})
            settings = msgspec.convert(table, VapiSettings)
            async with account_class(settings).open(runtime, settings) as account:
                return (await account.judge("c")).verdict.record

        assert await record() == "missing"
        start = datetime.combine(tomorrow(), time(19))
        await app.put(f"DTSTART:{start:%Y%m%dT%H%M%SZ} SUMMARY:Table DESCRIPTION:463-555-0100")
        assert await record() == "found"
        other = await CalendarApp(runtime.fetcher, radicale).create()
        for each, name in (app, "Tables"), (other, "Birthdays"):
            await each.send("PROPPATCH", body=RENAME.format(name).encode())
        assert await record(radicale, calendar="tables") == "found"
        assert await record(radicale, calendar="birthdays") == "missing"
        with pytest.raises(PeerError, match="not a calendar"):
            await record(radicale)
        with pytest.raises(PeerError, match="password"):
            await record(password="another")

    (home / "call.json").write_text(json.dumps(stand_in.calls["c"]))
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates.ca))
    for name, value in LOGIN.items():
        monkeypatch.setenv(f"CALDAV_{name.upper()}", value)
    ran = await command("judge", "call.json", "--json", "--records", app.url, "--timezone", "UTC")
    assert json.loads(ran.out)["record"] == "found", ran
