"""Moving, backing up and watching a store, and what is refused because it would not be safe."""

import asyncio
import re
import resource
import shutil
import subprocess
import sys
from datetime import datetime, timedelta
from functools import partial

import msgspec
import pytest

from offhook import Availability, Book, Principal, cli
from offhook.errors import SettingsError, UsageError
from offhook.identity.keys import KEYS_FILE, Keyring
from offhook.runtime.settings import load
from offhook.server.config import Config
from offhook.server.doctor.store import check_store
from offhook.server.node import open_node
from tests.cluster.rig import SWITCHBOARD, until
from tests.support.commands import ROOT
from tests.support.parties import CALLER_NUMBER, CLINIC, CLINIC_NUMBER

peers = pytest.mark.peers


@pytest.fixture
def command(capsys):
    async def run(node, *arguments):
        words = [*map(str, arguments), "--config", str(node.config)]
        code = await asyncio.to_thread(cli.run, words)
        return code, "".join(capsys.readouterr())

    return run


@pytest.fixture
async def booked(rig):
    """`await booked(...)`: a running business and switchboard, its settings and its one booking."""

    async def start(**tables):
        board = await rig.switchboard()
        tables |= {"business": await rig.clinic_settings(board), "switchboard": SWITCHBOARD}
        node = await rig.start(rig.node("clinic", **tables))
        await rig.caller(board, node)
        return node, tables, await until(rig.books)

    return start


async def assert_carries_on(rig, node, first):
    """It signs with the same key, and knows that the first time is taken."""
    await rig.start(node)
    second = await until(rig.books)
    assert second.receipt["details"]["start"] > first.receipt["details"]["start"]
    assert second.bundle["cards"]["answerer"]["keys"] == first.bundle["cards"]["answerer"]["keys"]


async def assert_waits_for_staff(rig, node, command, first, lost):
    """`lost` was booked after the backup, so the restored store has its time as free."""
    await rig.start(node)
    await until(rig.answers)

    report = await rig.get_through(Book("check-up"))

    assert report.outcomes[0].status == "needs_human" and "restored from a backup" in node.log
    (diagnosis,) = await check_store(load(node.config, Config))
    since = datetime.fromisoformat(re.search(r"after (.*) UTC", diagnosis.detail)[1] + "Z")
    assert timedelta() < lost.started_at - since < timedelta(hours=1)
    assert "book again" in (await command(node, "store", "checked"))[1]
    second = await until(rig.books)
    assert second.receipt["details"]["start"] > first.receipt["details"]["start"]
    node.kill()
    await assert_carries_on(rig, node, first)


async def contents(store, tables):
    return {table: set(await store.all(f"SELECT * FROM {table}")) for (table,) in tables}


@peers
async def test_every_row_moves_to_postgresql(rig, booked, command, postgres):
    node, tables, first = await booked()
    database = await postgres.new_url()
    moving = rig.node("moving", data="clinic", database=database, **tables)
    assert "Another Offhook is serving" in (await command(moving, "store", "move"))[1]
    node.kill()
    async with rig.store_of(node) as store:
        names = await store.all("SELECT name FROM sqlite_master WHERE type = 'table'")
        before = await contents(store, names)
    with pytest.raises(SettingsError, match="offhook store move"):
        async with open_node(moving.config):
            pass

    code, said = await command(moving, "store", "move")

    assert (code, f"in {len(names)} tables" in said) == (0, True)
    async with rig.store_of(moving) as store:
        after = await contents(store, names)
    assert {row for row in after.pop("facts") if row[0] != "written by"} == before.pop("facts")
    assert after == before
    await assert_carries_on(rig, rig.node("clinic", database=database, **tables), first)


@peers
async def test_a_move_to_a_database_in_use_changes_nothing(rig, command, postgres):
    database = await postgres.new_url()
    for node in (rig.node("old"), rig.node("other", database=database)):
        async with open_node(node.config):
            pass

    code, said = await command(rig.node("old", database=database), "store", "move")

    assert (code, "already has tables" in said) == (2, True)
    assert (rig.folder / "old/offhook.db").exists()


@peers
async def test_a_backup_of_a_running_server_can_be_restored(rig, booked, command):
    node, _, first = await booked()
    backup = rig.folder / "backups/monday"

    assert (await command(node, "store", "backup", backup))[0] == 0

    assert "exists" in (await command(node, "store", "backup", backup))[1]
    assert not any(path.stat().st_mode & 0o077 for path in (backup, *backup.iterdir()))
    lost = await until(rig.books)
    node.kill()
    shutil.rmtree(node.data)
    shutil.copytree(backup, node.data)
    await assert_waits_for_staff(rig, node, command, first, lost)


async def test_a_snapshot_is_declared_and_a_clock_trusted_by_command(rig, command):
    node = rig.node("clinic", business=CLINIC)

    assert "may be missing" in (await command(node, "store", "restored"))[1]
    assert (await command(node, "store", "trust-clock"))[0] == 0

    async with open_node(node.config) as opened:
        (warning,) = await opened.business.warnings()
    assert "offhook store checked" in warning


@peers
@pytest.mark.parametrize("too_large", ["the store", "a recording"])
async def test_a_backup_to_a_full_disk_says_so_and_leaves_nothing(rig, too_large):
    node = rig.node("clinic", business=CLINIC)
    async with open_node(node.config):
        (node.data / "call.wav").write_bytes(bytes(10**6 if too_large == "a recording" else 1))
    words = ["store", "backup", rig.folder / "backups/monday", "--config", node.config]
    limited = ["sh", "-c", 'ulimit -f 128 && exec "$0" -m offhook "$@"', sys.executable, *words]

    ran = await asyncio.to_thread(subprocess.run, limited, capture_output=True, text=True)

    assert (ran.returncode, "No backup was written" in ran.stderr) == (2, True), ran.stderr
    assert not list((rig.folder / "backups").iterdir())


@peers
async def test_a_dump_of_postgresql_can_be_restored(rig, booked, postgres, command):
    def run(program, *arguments):
        server = ["-h", "127.0.0.1", "-p", str(postgres.port), "-U", "offhook"]
        subprocess.run([postgres.programs / program, *server, *arguments], check=True)

    url, dump = f"postgresql://offhook@127.0.0.1:{postgres.port}/", rig.folder / "offhook.dump"
    run("createdb", "live")
    node, tables, first = await booked(database=f"{url}live")

    run("pg_dump", "--format=custom", f"--file={dump}", "live")
    run("vacuumdb", "--full", "--freeze", "--table=facts", "live")
    async with rig.store_of(node):  # which rewrites the rows too, and is no restore
        assert await check_store(load(node.config, Config)) == []
    lost = await until(rig.books)
    node.kill()
    run("createdb", "restored")
    run("pg_restore", "--single-transaction", "--no-owner", "--dbname=restored", dump)

    tables["database"] = f"{url}restored"
    await assert_waits_for_staff(rig, rig.node("clinic", **tables), command, first, lost)


async def test_a_second_server_on_one_store_is_refused_but_a_command_is_not(rig, database):
    first, second = (
        rig.node(name, data="state", database=database, server={"metrics": None}) for name in "ab"
    )
    async with open_node(first.config), open_node(second.config, beside=True):
        with pytest.raises(UsageError, match=r"Another Offhook is serving.*`nats`"):
            async with open_node(second.config):
                pass
    async with open_node(second.config):
        pass


@peers
async def test_a_second_node_is_refused_where_one_answers_for_twilio(rig, cluster):
    first = await rig.start(rig.node("first", **cluster))
    twilio = {"account_sid": f"AC{'0' * 32}", "auth_token": "t", "number": CLINIC_NUMBER}
    second = rig.node("second", twilio={**twilio, "api_url": first.url}, **cluster)

    with pytest.raises(UsageError, match=r"none has \[twilio\]"):
        async with open_node(second.config):
            pass


def test_nats_needs_a_shared_store():
    with pytest.raises(msgspec.ValidationError, match="set `database` too"):
        msgspec.convert({"nats": "nats://127.0.0.1"}, Config, dec_hook=lambda kind, x: kind(x))


@peers
async def test_a_node_is_refused_or_unready_while_its_keys_differ(rig, cluster):
    first, second = await rig.nodes(2, business=CLINIC, **cluster)
    with pytest.raises(SettingsError, match=f"sign with another key.*Copy {KEYS_FILE}"):
        async with open_node(rig.node("third", business=CLINIC, **cluster).config):
            pass

    Keyring(first.data).rotate()

    async def only_the_first_is_ready():
        return await rig.is_ready(first) and not (await rig.checks(second))["keys"]

    await until(only_the_first_is_ready)
    shutil.copy(first.data / KEYS_FILE, second.data)
    await until(lambda: rig.is_ready(second))


@peers
async def test_metrics_name_routes_and_are_not_on_the_public_port(rig):
    node = await rig.start(rig.node("board", tls=False, switchboard=SWITCHBOARD))
    for path, status in [("/metrics", 404), ("/readyz", 200)]:
        async with rig.http.get(node.url + path) as reply:
            assert reply.status == status

    for labels in {"route": "", "status": "404"}, {"route": "/readyz", "status": "200"}:
        counted = partial(rig.metric, node, "offhook_request_seconds_count", **labels)
        assert await until(counted) == 1  # a request is counted after it is answered
    assert await rig.metric(node, "offhook_ready") == 4


@peers
def test_serve_raises_its_open_file_limit(tmp_path):
    (tmp_path / "offhook.toml").write_text('[server]\nlisten = "127.0.0.1:0"')
    command = ["sh", "-c", 'ulimit -S -n 256 && exec "$0" -m offhook serve', sys.executable]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE) as server:
        try:
            assert server.stderr.readline().startswith(b"Serving")
            soft, hard = resource.prlimit(server.pid, resource.RLIMIT_NOFILE)
        finally:
            server.terminate()
    assert soft == hard


def test_the_settings_for_compose_are_valid(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgresql://offhook@postgres.example/offhook")
    assert load(ROOT / "deploy/offhook.toml", Config).nats


async def test_only_the_newest_calls_that_came_to_nothing_are_kept(world, database, monkeypatch):
    monkeypatch.setattr("offhook.business.retention.MAX_FRUITLESS", 2)
    clinic, caller = await world.business(database=database), await world.caller()
    reports = []
    for n, task in enumerate([Book("check-up"), *[Availability("check-up")] * 4]):
        person = Principal(f"Person {n}", CALLER_NUMBER)
        reports.append(
            await caller.call(CLINIC_NUMBER, task, principal=person, card=clinic.identity.url)
        )
    await asyncio.sleep(1)

    await clinic.sweep()
    await asyncio.sleep(3601)
    await clinic.sweep()

    kept = {(reports[n].session,) for n in (0, 3, 4)}
    for column, table in [
        ("session", "calls"),
        ("session", "business_log"),
        ("id", "business_sessions"),
    ]:
        assert set(await clinic.runtime.store.all(f"SELECT {column} FROM {table}")) == kept


async def test_strangers_share_one_limit_however_many_domains_they_have(world, monkeypatch):
    monkeypatch.setattr("offhook.business.atep.handshake.STRANGERS_FACTOR", 2)
    clinic = await world.business(sessions_per_minute=1)
    callers = [await world.caller(f"{name}.example") for name in ("caller", "other", "platform")]
    reports = [
        await caller.call(CLINIC_NUMBER, Availability("check-up"), card=clinic.identity.url)
        for caller in callers
    ]
    assert [each.outcomes[0].status for each in reports] == ["answered", "answered", "rate_limited"]
