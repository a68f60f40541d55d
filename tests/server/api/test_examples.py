"""The examples as they stand, and the pages that show them."""

import asyncio
import json
import os
import re
import runpy
import sys
from contextlib import asynccontextmanager
from datetime import UTC, timedelta
from functools import partial
from zoneinfo import ZoneInfo

import pytest
from msgspec import structs

import offhook
from offhook.errors import SettingsError
from offhook.legs.memory import MemoryNetwork
from offhook.protocols.atep.receipt import receipt_id
from offhook.runtime import clock
from offhook.runtime.settings import load
from offhook.server.config import Config
from offhook.server.http import serve_http
from offhook.server.listening import listen
from tests.server.api.rig import SECRET, TOKEN, open_api
from tests.support import needs
from tests.support.commands import code_blocks
from tests.support.network import free_port
from tests.support.outside import EXAMPLES, LOGIN, CalendarApp, radicale, timed  # noqa: F401
from tests.support.parties import CALLER_NUMBER, CLINIC, CLINIC_NUMBER, PLATFORM, open_world, yes
from tests.support.puppet import bookings


@pytest.fixture
async def real_world(tmp_path, certificates, resolver):
    """On the real clock, which other processes share."""
    async with open_world(tmp_path, certificates, resolver) as world:
        world.network = MemoryNetwork(speed=20)
        yield world


@pytest.fixture
def run(monkeypatch, capsys):
    def run_example(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        monkeypatch.setattr(sys, "path", [str(EXAMPLES), *sys.path])
        return runpy.run_path(EXAMPLES / name), capsys.readouterr().out

    return run_example


def test_the_docs_show_the_examples_as_they_are():
    shown = code_blocks("python.md", "python")
    for name in ("judge", "verify", "call", "desk", "extension", "fastapi_app"):
        text = (EXAMPLES / f"{name}.py").read_text("utf-8")
        assert text in shown
        assert len([line for line in text.splitlines() if line]) <= 15


def test_judging(run):
    calls = EXAMPLES / "calls/offhook.jsonl"
    lines = run("judge.py", calls)[1].splitlines()

    assert len(lines) == len(calls.read_text("utf-8").splitlines())
    assert {line.split()[-1] for line in lines} == {"True", "False"}


async def test_calling_and_verifying(world, run, monkeypatch, capsys, tmp_path):
    clinic = await world.business()
    config = world.config("caller.example", caller=PLATFORM)
    with monkeypatch.context() as patch:
        patch.setattr(offhook, "open_node", lambda _: world.open(config, CALLER_NUMBER))
        patch.setattr(asyncio, "run", (programs := []).append)
        run("call.py", CLINIC_NUMBER, clinic.identity.url)
        await programs[0]
    printed = capsys.readouterr().out
    (receipt,) = await clinic.archive.receipts()
    bundle = tmp_path / "bundle.json"
    bundle.write_text(json.dumps(await clinic.archive.bundle(receipt_id(receipt))))
    key = clinic.identity.keyring.key.jwk.thumbprint

    assert printed == f"receipted {receipt['summary']}\n"
    assert f"answerer {key} is pinned" in run("verify.py", bundle, key)[1]
    bundle.write_text(bundle.read_text().replace("Alex", "Sam"))
    with pytest.raises(offhook.VerificationError):
        run("verify.py", bundle)


async def test_a_desk_of_ones_own_with_an_extension(world, run):
    example, _ = run("extension.py")
    start = (clock.now() + timedelta(days=2)).replace(hour=16, minute=0, second=0, microsecond=0)
    diary = example["DiaryWithParking"]([start])
    clinic = await world.business(own_desk=diary)
    caller = await world.caller(extensions=["x-example-parking"], back_off_minutes=0)
    book = partial(caller.call, CLINIC_NUMBER, offhook.Book("check-up"), card=clinic.identity.url)

    first, second = await book(), await book()
    answer = await example["ask"](caller, CLINIC_NUMBER, clinic.identity.url)

    assert diary.references == {start: first.outcomes[0].reference} and not second.done
    assert answer == {"level": 2, "for": "Alex Example"}


@pytest.mark.parametrize("prefix", ["", "/phone/v2"])
async def test_a_whole_booking_between_two_fastapi_apps(world, run, monkeypatch, prefix):
    fastapi, mount = needs.module("fastapi"), offhook.mount

    @asynccontextmanager
    async def in_fastapi(host, number, **tables):
        config = world.config(host, **tables)
        server = structs.replace(config.server, public_url=config.server.public_url + prefix)
        options = {"phone": world.network.phone(number), "resolver": world.resolver}
        mounted = structs.replace(config, server=server)
        monkeypatch.setattr(offhook, "mount", lambda app, _: mount(app, mounted, **options))
        app = run("fastapi_app.py")[0]["app"]

        @app.get("/{path:path}")
        async def theirs(path: str):
            return {"theirs": path}

        assert isinstance(app, fastapi.FastAPI)
        with listen(server) as listener:
            async with app.router.lifespan_context(app) as state, serve_http(app, listener, server):
                yield state["offhook"], config.server.public_url

    async with (
        in_fastapi("clinic.example", CLINIC_NUMBER, business=CLINIC) as (clinic, origin),
        in_fastapi("caller.example", CALLER_NUMBER, caller=PLATFORM) as (assistant, _),
    ):
        domain = origin.removeprefix("https://")
        report = await assistant.caller.call(CLINIC_NUMBER, offhook.Book("check-up"), card=domain)
        own = await clinic.runtime.fetcher.request("GET", f"{origin}{prefix}/healthz")

        assert report.label == "receipted" and len(await bookings(clinic.business)) == 1
    assert report.receipt["party"]["card"] == f"{origin}/.well-known/atep.json"
    assert report.bundle["cards"]["answerer"]["endpoint"].startswith(f"{origin}{prefix}/atep/")
    assert json.loads(own.body) == {"theirs": f"{prefix}/healthz".lstrip("/")}


async def test_roles_that_need_our_sockets_are_not_mounted(world):
    with pytest.raises(SettingsError, match="offhook serve"):
        async with offhook.mount(None, world.config("clinic.example", switchboard={})):
            pass


async def test_the_settings_in_the_docs_load(tmp_path, monkeypatch):
    text = "\n".join(code_blocks("api.md", "toml"))
    for name in re.findall(r"env:(\w+)", text):
        monkeypatch.setenv(name, SECRET if "SECRET" in name else TOKEN)
    rest = f'name = "Cedar"\nemail = "it@clinic.example"\nnumbers = ["{CLINIC_NUMBER}"]\n'
    (tmp_path / "offhook.toml").write_text(text + rest + code_blocks("desks.md", "toml")[0])

    config = load(tmp_path / "offhook.toml", Config)

    assert config.api.tokens == (TOKEN,) and config.business.feed_token == TOKEN


@pytest.mark.peers
async def test_an_app_in_javascript_books_through_the_api(real_world, certificates):
    node, clinic = needs.program("node"), await real_world.business()
    api = await open_api(real_world)
    url = api.url.replace("caller.example", "127.0.0.1")
    environment = {"OFFHOOK_TOKEN": TOKEN, "NODE_EXTRA_CA_CERTS": str(certificates.ca)}
    program = await asyncio.create_subprocess_exec(
        *(node, EXAMPLES / "api_client.mjs", url, CLINIC_NUMBER, clinic.identity.url),
        env=os.environ | environment,
        stdout=asyncio.subprocess.PIPE,
    )

    summary, link = (await program.communicate())[0].decode().splitlines()

    assert (await bookings(clinic))[0].reference in summary
    assert (await api.fetcher.request("GET", link)).status == 200


@pytest.mark.peers
async def test_a_clinic_set_up_as_the_docs_say_books_moves_and_cancels_in_caldav(
    real_world,
    radicale,  # noqa: F811
    certificates,
    tmp_path,
    monkeypatch,
):
    needs.module("recurring_ical_events")
    caller = await real_world.caller(back_off_minutes=0)
    fetcher = caller.platform.runtime.fetcher
    shared, okafor = [await CalendarApp(fetcher, radicale).create() for _ in range(2)]
    desk, _, caldav, *_ = code_blocks("desks.md", "toml")
    caldav = caldav.replace("https://dav.example.com/frontdesk/bookings/", shared.url)
    caldav = caldav.replace("https://dav.example.com/okafor/work/", okafor.url)
    monkeypatch.setenv("CALDAV_PASSWORD", LOGIN["password"])
    port, settings = free_port(), tmp_path / "offhook.toml"
    settings.write_text(
        f"""
        [server]
        listen = "127.0.0.1:{port}"
        public_url = "https://clinic.example:{port}"
        tls_cert = '{certificates.cert}'
        tls_key = '{certificates.key}'
        [fetch]
        ca = '{certificates.ca}'
        allow = ["127.0.0.1"]
        [business]
        name = "Cedar Grove Clinic"
        email = "it@clinic.example"
        numbers = ["+1 463 555 0100"]
        healthcare = true
        {re.sub("closed = .*", "", desk)}
        {caldav.replace('"frontdesk"', repr(LOGIN["username"]))}
        """
    )
    today = clock.now().astimezone(ZoneInfo("America/Chicago"))
    nine = today.replace(hour=9, minute=0, second=0, microsecond=0)
    tuesday = (nine + timedelta(8 - today.weekday() + 7)).astimezone(UTC)  # only Dr Okafor is in
    await okafor.put(timed(tuesday, tuesday + timedelta(hours=1)))

    async with real_world.open(settings, CLINIC_NUMBER):
        call = partial(caller.call, CLINIC_NUMBER, card=f"clinic.example:{port}", approver=yes)
        booked = await call(offhook.Book("cleaning", "routine", earliest=tuesday.date()))
        (first,) = await shared.events()
        reference, later = booked.outcomes[0].reference, tuesday + timedelta(days=2, hours=5)
        moved = await call(offhook.Reschedule(reference, at=later))
        (second,) = await shared.events()
        cancelled = await call(offhook.Cancel(reference))

    assert [report.label for report in (booked, moved, cancelled)] == ["receipted"] * 3
    assert (first.start, first.location) == (tuesday + timedelta(hours=1), "Dr Okafor")
    assert (second.uid, second.start) == (first.uid, later)
    assert await shared.events() == []
