"""What the release stored opens whole. README.md says what the archives hold."""

import asyncio
import json
import os
import re
import sqlite3
import ssl
import sys
import tarfile
from contextlib import AsyncExitStack, asynccontextmanager, closing
from datetime import datetime, timedelta
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web
from aiosmtpd.smtp import SMTP

import offhook
from offhook.business.voice.review import ReviewQueue
from offhook.legs.memory import MemoryNetwork
from offhook.testing.virtual_time import real_time, virtual_time
from tests.support import needs

PORTS = {"clinic": 11871, "caller": 11872, "registry": 11873}
NUMBERS = {"clinic": "+14635550100", "caller": "+14635550142", "registry": "+14635550190"}
WEBHOOK_PORT, MAIL_PORT, RETELL_PORT = 11874, 11875, 11876
# Signed records name those ports, so test processes keep apart by their loopback address.
ADDRESS = "127.0.0.1"
if sys.platform == "linux":
    ADDRESS = "127.{}.{}.{}".format(*(os.getpid() + 0x400000).to_bytes(3))


class Released:
    """One archive, unpacked: three nodes' folders, and what the release showed of them."""

    def __init__(self, kind, folder, certificates):
        with tarfile.open(Path(__file__).parent / f"{kind}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
        (folder / "tls").symlink_to(certificates.ca.parent)
        self.folder, self.databases = folder, {}
        self.expected = json.loads((folder / "expected.json").read_text("utf-8"))
        self.made = datetime.fromisoformat(self.expected["made"])
        for settings in folder.glob("*/offhook.toml"):
            settings.write_text(settings.read_text("utf-8").replace("127.0.0.1", ADDRESS))

    async def sql(self, node, statement, *, script=False):
        if node not in self.databases:
            with closing(sqlite3.connect(self.folder / node / "state/offhook.db")) as store, store:
                store.row_factory = sqlite3.Row
                return [dict(row) for row in store.execute(statement)]
        with real_time():
            store = await needs.module("asyncpg").connect(self.databases[node])
            try:
                if script:
                    return await store.execute(statement)
                return [dict(row) for row in await store.fetch(statement)]
            finally:
                await store.close()

    async def rows(self):
        """Those of each table, by node and table."""
        listing = "SELECT name FROM sqlite_master WHERE type = 'table'"
        if self.databases:
            listing = "SELECT tablename AS name FROM pg_tables WHERE schemaname = current_schema()"
        return {
            (node, table["name"]): await self.sql(node, f"SELECT * FROM {table['name']}")
            for node in PORTS
            for table in await self.sql(node, listing)
        }

    async def set_jobs(self, *, held):
        """Make every job due now, or else hold them all as another process would."""
        due = self.made + timedelta(days=held)
        lease = "'held'" if held else "NULL"
        for node in PORTS:
            await self.sql(node, f"UPDATE jobs SET due = {due.timestamp()}, lease = {lease}")

    @asynccontextmanager
    async def running(self, resolver):
        network = MemoryNetwork()
        resolver.hosts |= {f"{name}.example": [ADDRESS] for name in [*PORTS, "hooks"]}
        resolver.hosts["other.example"] = []  # its line is proven by DNS alone
        resolver.records |= self.expected["txt"]
        async with AsyncExitStack() as stack:
            yield {
                name: await stack.enter_async_context(
                    offhook.open_node(
                        self.folder / name / "offhook.toml",
                        phone=network.phone(number),
                        resolver=resolver,
                    )
                )
                for name, number in NUMBERS.items()
            }

    async def get(self, node, path, headers=None):
        url = f"https://{ADDRESS}:{PORTS[node]}{path}"
        async with (
            aiohttp.ClientSession() as http,
            http.get(url, headers=headers, ssl=False) as reply,
        ):
            assert reply.status == 200, path
            return await reply.text()


@pytest.fixture
async def released(database, database_server, tmp_path, certificates, monkeypatch):
    released = Released("postgres" if database else "sqlite", tmp_path, certificates)
    if database:
        needs.module("retell")
        for node in PORTS:
            released.databases[node] = await database_server.new_url()
            monkeypatch.setenv(f"{node.upper()}_DATABASE", released.databases[node])
            await released.sql(node, (tmp_path / node / "store.sql").read_text(), script=True)
    with virtual_time(released.made):
        yield released


def within(now, then):
    """`now`, without the members that have been added since `then`."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: within(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(within, now, then))
    return now


async def rest_of_the_desk(released, view, calendar):
    """The release had on one page what is now in the inbox, the settings and each booking."""
    desk = view["path"].partition("?")[0]
    opened = set(re.findall(r"(?:booking|block)=(?!new\b)\w+", calendar))
    paths = [f"{desk}/inbox", f"{desk}/settings", *(f"{view['path']}&{each}" for each in opened)]
    return "".join([await released.get(view["node"], path, view["headers"]) for path in paths])


async def test_every_row_and_file_survives_and_shows_as_it_did(released, resolver):
    await released.set_jobs(held=True)
    before = await released.rows()
    files = [*released.folder.rglob("*.wav"), *released.folder.rglob("keys.json")]
    contents = [path.read_bytes() for path in files]

    async with released.running(resolver):
        after = await released.rows()
        for view in released.expected["views"]:
            with_log = "?log=true" if "log" in view.get("json", ()) else ""
            shown = await released.get(view["node"], view["path"] + with_log, view["headers"])
            if view["path"].startswith("/dashboard/desk/"):
                shown += await rest_of_the_desk(released, view, shown)
            if "cards" in view.get("json", ()):  # the release showed a card with no signature
                for side, signature in view["json"]["receipt"]["signatures"].items():
                    view["json"]["cards"][side] = signature and view["json"]["cards"][side]
            if "json" in view:
                assert within(json.loads(shown), view["json"]) == view["json"], view["path"]
            else:
                assert [text for text in view["texts"] if text not in shown] == [], view["path"]
            if view.get("verifies"):
                verified = offhook.verify(json.loads(shown))
                assert verified.receipt.summary == view["json"]["receipt"]["summary"]

    for (node, table), rows in before.items():
        kept = after[node, table]
        if table != "migrations":  # its counts rise
            lost = [row for row in rows if not any(within(each, row) == row for each in kept)]
            assert lost == [], (node, table)
    assert [path.read_bytes() for path in files] == contents


class Outside:
    """The webhook, the mail server and the Retell account that the settings name."""

    def __init__(self, folder):
        self.folder, self.notices, self.mail = folder, [], []

    async def handle_DATA(self, server, session, envelope):
        self.mail.append(envelope.content)
        return "250 OK"

    async def notice(self, request):
        self.notices.append(request.headers["webhook-id"])
        return web.Response()

    async def retell_call(self, request):
        return web.json_response(text=(self.folder / "retell-call.json").read_text("utf-8"))

    @asynccontextmanager
    async def serving(self):
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(self.folder / "tls/cert.pem", self.folder / "tls/key.pem")
        app = web.Application()
        app.router.add_post("/notices", self.notice)
        app.router.add_get("/v2/get-call/{id}", self.retell_call)
        runner, loop = web.AppRunner(app), asyncio.get_running_loop()
        await runner.setup()
        try:
            await web.TCPSite(runner, ADDRESS, WEBHOOK_PORT, ssl_context=tls).start()
            await web.TCPSite(runner, ADDRESS, RETELL_PORT).start()
            smtp = await loop.create_server(lambda: SMTP(self, hostname="mail"), ADDRESS, MAIL_PORT)
            with closing(smtp):
                yield self
        finally:
            await runner.cleanup()


async def test_every_pending_job_runs_and_finishes_its_work(released, resolver):
    expected = released.expected
    api = {"Authorization": f"Bearer {expected['api_token']}"}
    await released.set_jobs(held=False)
    jobs = {node: await released.sql(node, "SELECT kind, key FROM jobs") for node in PORTS}

    async with Outside(released.folder).serving() as outside, released.running(resolver) as nodes:
        await asyncio.sleep(300)

        for node in PORTS:
            # One with no handler is still due, and one that fails has counted an attempt.
            stuck = f"due <= {released.made.timestamp()} OR attempts > 0"
            assert await released.sql(node, f"SELECT kind FROM jobs WHERE {stuck}") == []
        notices = {job["key"] for node in PORTS for job in jobs[node] if job["kind"] == "webhook"}
        assert notices and notices <= set(outside.notices)
        assert len(outside.mail) >= len(expected["mail"]) > 0

        labels = await released.sql("caller", "SELECT id, label, owner FROM calls")
        settled = [call["label"] for call in labels if call["id"] in expected["unsettled"]]
        assert settled == ["receipted"] * 3
        if released.databases:
            assert "hosted:retell" in [call["owner"] for call in labels]
        for receipt in expected["receipts"]["caller"]:
            ours = json.loads(await released.get("caller", f"/api/v1/receipts/{receipt}", api))
            if ours["cards"]["answerer"]:
                theirs = await released.get("clinic", f"/api/v1/receipts/{receipt}", api)
                assert offhook.verify(json.loads(theirs)).both_signed

        desk, week = nodes["clinic"].business.desk, timedelta(days=7)
        bookings = await desk.between(released.made, released.made + week)
        new = [each.name for each in bookings if each.reference not in expected["bookings"]]
        assert (new, len(bookings)) == (["Robin Example"], len(expected["bookings"]) + 1)
        queue = ReviewQueue(nodes["clinic"].business)
        assert [await queue.approve(each.id) for each in await queue.waiting()] == ["done"]
        path = f"/v1/verifications/{expected['verification']}"
        assert json.loads(await released.get("registry", path))["status"] == "verified"


def test_commands_read_the_keys_bundles_and_store(command, tmp_path, certificates):
    expected = Released("sqlite", tmp_path, certificates).expected
    for node, words, shown in [
        ("caller", "keys list", [expected["retired_key"]]),
        ("caller", "receipts list", expected["receipts"]["caller"]),
        ("clinic", "receipts list", expected["receipts"]["clinic"]),
        ("clinic", "outbox", expected["mail"]),
        ("clinic", "switchboard list --json", expected["lines"]),
    ]:
        _, printed = command(*words.split(), "--config", tmp_path / node / "offhook.toml")
        assert [text for text in shown if text not in printed] == [], printed

    code, printed = command("verify", *tmp_path.glob("bundles/*.json"))
    assert code == 0, printed
    code, printed = command("line", "messages", "--line", tmp_path / "line.json")
    assert (code, "Can we meet on Friday?" in printed) == (0, True)
