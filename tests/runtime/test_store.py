import asyncio
import sqlite3
import sys
import textwrap
from contextlib import closing

import pytest

from offhook.errors import StoreError
from offhook.runtime.store import Conflict
from offhook.runtime.store.sqlite import SqliteStore
from tests.support.network import free_port

SCHEMA = ["CREATE TABLE items (name TEXT PRIMARY KEY, n BIGINT, x DOUBLE PRECISION, raw BYTEA)"]
ADD = "INSERT INTO items (name, n) VALUES (?, ?)"


@pytest.fixture
async def items(store):
    await store.migrate("test", SCHEMA)
    return store


@pytest.fixture
async def sqlite(tmp_path):
    store = await SqliteStore.open(tmp_path / "items.db")
    await store.migrate("test", SCHEMA)
    yield store
    await store.close()


async def names(store):
    return [name for (name,) in await store.all("SELECT name FROM items ORDER BY name")]


async def test_values_come_back_as_they_went_in(items):
    row = ("'; DROP TABLE items; -- ¿?", 2**62, 0.1, b"\x00\xff123")
    assert await items.execute("INSERT INTO items VALUES (?, ?, ?, ?)", *row) == 1
    assert await items.one("SELECT * FROM items WHERE name != 'why?' AND n = ?", 2**62) == row
    assert await items.one("SELECT * FROM items WHERE n = ?", 0) is None


async def test_counts_and_sums_are_the_same_on_both_stores(items):
    await items.run(lambda tx: tx.many(ADD, [("a", 1), ("b", 2)]))
    assert await items.execute("UPDATE items SET n = n + 1") == 2
    assert await items.execute(f"{ADD} ON CONFLICT DO NOTHING", "a", 9) == 0
    total, mean = await items.one("SELECT SUM(n), AVG(n) FROM items")
    assert (total, type(total), mean, type(mean)) == (5, int, 2.5, float)


async def test_a_failure_rolls_back_that_work_alone(items):
    told = []

    async def add(number):
        async def work(tx):
            await tx.execute(ADD, str(number), number)
            tx.after_commit(lambda: told.append(number))
            if number % 2:
                raise LookupError

        await items.run(work)

    outcomes = await asyncio.gather(*map(add, range(6)), return_exceptions=True)
    assert [type(outcome) for outcome in outcomes] == [type(None), LookupError] * 3
    assert await names(items) == ["0", "2", "4"]
    assert sorted(told) == [0, 2, 4]


async def test_one_of_many_racing_for_a_key_wins(items):
    racers = (items.execute(ADD, "slot", n) for n in range(30))
    outcomes = await asyncio.gather(*racers, return_exceptions=True)
    assert sum(isinstance(outcome, Conflict) for outcome in outcomes) == 29
    assert await items.one("SELECT n FROM items") == (outcomes.index(1),)


async def test_work_that_swallows_a_conflict_is_not_told_that_it_committed(items):
    async def work(tx):
        await tx.execute(ADD, "a", 1)
        with pytest.raises(Conflict):
            await tx.execute(ADD, "a", 2)

    with pytest.raises(Conflict):
        await items.run(work)
    assert await names(items) == []


async def test_a_lock_makes_read_then_write_safe(items):
    await items.execute(ADD, "count", 0)

    async def increment(tx):
        await tx.lock("count")
        (n,) = await tx.one("SELECT n FROM items")
        await tx.execute("UPDATE items SET n = ?", n + 1)

    await asyncio.gather(*(items.run(increment) for _ in range(40)))
    assert await items.one("SELECT n FROM items") == (40,)


async def test_a_read_never_shows_uncommitted_work(items):
    async def work(tx):
        await tx.execute(ADD, "a", 1)
        return await names(items)

    assert await items.run(work) == []
    assert await names(items) == ["a"]


async def test_a_read_cannot_write(items):
    with pytest.raises(StoreError):
        await items.read(lambda tx: tx.execute(ADD, "a", 1))
    with pytest.raises(StoreError):
        await items.one(f"{ADD} RETURNING n", "a", 1)
    assert await names(items) == []


async def test_an_error_does_not_quote_the_values(items):
    await items.execute(ADD, "private words", 1)
    for args in [("private words", 1), ("b", 2**80), ("private words\ud800", 1)]:
        with pytest.raises(StoreError) as refusal:
            await items.execute(ADD, *args)
        assert "private" not in str(refusal.value)


async def test_a_failing_callback_does_not_make_a_commit_look_failed(items):
    async def work(tx):
        tx.after_commit(lambda: 1 / 0)
        return await tx.execute(ADD, "a", 1)

    assert await items.run(work) == 1


async def test_cancelled_work_is_all_or_nothing(items):
    for turns in range(12):
        pair = [(f"{turns}a", turns), (f"{turns}b", turns)]
        task = asyncio.create_task(items.run(lambda tx, pair=pair: tx.many(ADD, pair)))
        for _ in range(turns):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
    await items.run(lambda tx: tx.many(ADD, [("y", -1), ("z", -1)]))
    assert set(await items.all("SELECT COUNT(*) FROM items GROUP BY n")) == {(2,)}


async def test_migrations_apply_once_each_and_a_failed_one_leaves_no_trace(items):
    second = "INSERT INTO items (name) VALUES ('a;b'); CREATE INDEX by_n ON items (n);"
    with pytest.raises(StoreError):
        await items.migrate("test", [*SCHEMA, second, "NOT SQL"])
    assert await names(items) == []
    await asyncio.gather(*(items.migrate("test", [*SCHEMA, second]) for _ in range(3)))
    assert await names(items) == ["a;b"]


async def test_a_store_from_a_newer_release_is_refused(items):
    with pytest.raises(StoreError, match=r"newer release.*Upgrade"):
        await items.migrate("test", [])


async def test_work_that_awaits_something_else_is_refused(sqlite):
    async def work(tx):
        await tx.execute(ADD, "outer", 1)
        await sqlite.execute(ADD, "inner", 1)

    with pytest.raises(RuntimeError, match="nothing but"):
        await sqlite.run(work)
    await sqlite.execute(ADD, "later", 1)
    assert await names(sqlite) == ["later"]


async def test_sqlite_files_are_private_and_forget_what_was_deleted(sqlite, tmp_path):
    await sqlite.run(lambda tx: tx.many(ADD, [("kept words", 1), ("erased words", 2)]))
    await sqlite.execute("DELETE FROM items WHERE n = 2")
    assert [path.stat().st_mode & 0o777 for path in tmp_path.glob("items.db*")] == [0o600] * 3
    await sqlite.close()
    on_disk = b"".join(path.read_bytes() for path in tmp_path.glob("items.db*"))
    assert b"kept words" in on_disk
    assert b"erased words" not in on_disk


async def test_a_full_disk_fails_cleanly_and_the_store_recovers(sqlite):
    (pages,) = await sqlite.one("PRAGMA page_count")
    await sqlite.execute(f"PRAGMA max_page_count = {pages}")
    rows = {"a": b"", "big": bytes(100_000), "c": b""}
    add = "INSERT INTO items (name, raw) VALUES (?, ?)"
    attempts = (sqlite.execute(add, *row) for row in rows.items())
    outcomes = dict(zip(rows, await asyncio.gather(*attempts, return_exceptions=True), strict=True))
    assert isinstance(outcomes["big"], StoreError)
    assert "full" in str(outcomes["big"])
    assert await names(sqlite) == [name for name in rows if outcomes[name] == 1]
    await sqlite.execute("PRAGMA max_page_count = 1000000")
    assert await sqlite.execute(add, "big", rows["big"]) == 1


async def test_the_loop_runs_while_another_writer_holds_the_file(sqlite, tmp_path):
    with closing(sqlite3.connect(tmp_path / "items.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        waiting = asyncio.create_task(sqlite.execute(ADD, "a", 1))
        await asyncio.sleep(0.02)
        assert await names(sqlite) == []
        other.execute("COMMIT")
    assert await waiting == 1


async def test_a_second_process_loses_nothing_that_it_was_told_even_when_killed(sqlite, tmp_path):
    program = f"""
        import asyncio, pathlib
        from offhook.runtime.store.sqlite import SqliteStore

        async def main():
            store = await SqliteStore.open(pathlib.Path({str(tmp_path / "items.db")!r}))
            for n in range(1000):
                await store.execute({ADD!r}, f"theirs {{n}}", n)
                print(n, flush=True)
        asyncio.run(main())
    """
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-c", textwrap.dedent(program), stdout=asyncio.subprocess.PIPE
    )
    for n in range(50):
        assert int(await child.stdout.readline()) == n
        await sqlite.execute(ADD, f"ours {n}", n)
    if child.returncode is None:
        child.kill()
    told = 50 + len((await child.communicate())[0].split())
    await sqlite.execute(ADD, "after", 0)
    expected = {f"theirs {n}" for n in range(told)} | {f"ours {n}" for n in range(50)}
    assert expected <= set(await names(sqlite))


async def test_a_file_that_is_not_a_store_is_named_and_left_alone(tmp_path):
    path = tmp_path / "notes.db"
    path.write_text("not a database " * 20)
    with pytest.raises(StoreError, match=r"notes\.db"):
        await SqliteStore.open(path)
    assert path.read_text() == "not a database " * 20


@pytest.mark.peers
async def test_the_store_outlives_a_postgresql_restart(postgres, new_runtime):
    async with new_runtime(database=await postgres.new_url()) as runtime:
        store = runtime.store
        await store.migrate("test", SCHEMA)
        await asyncio.gather(*(store.execute(ADD, name, 1) for name in "abc"))
        await asyncio.to_thread(postgres.stop)
        try:
            with pytest.raises(StoreError, match="PostgreSQL"):
                await store.execute(ADD, "lost", 1)
        finally:
            await asyncio.to_thread(postgres.start)
        await asyncio.gather(*(store.execute(ADD, name, 1) for name in "def"))
        assert await names(store) == list("abcdef")


@pytest.mark.peers
@pytest.mark.parametrize("address", ["127.0.0.1:{port}", "127.0.0.1:hunter2/"])
async def test_a_wrong_postgresql_url_is_reported_without_its_password(
    postgres, new_runtime, address
):
    url = f"postgresql://me:hunter2@{address.format(port=free_port())}/offhook"
    with pytest.raises(StoreError) as refusal:
        async with new_runtime(database=url):
            pass
    assert "hunter2" not in str(refusal.value)
