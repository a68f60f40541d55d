"""`offhook store`."""

from pathlib import Path

from cyclopts import App

from offhook.cli.ui.options import ConfigFile
from offhook.cli.ui.output import console, plain
from offhook.errors import UsageError
from offhook.runtime import clock
from offhook.runtime.settings import load
from offhook.runtime.store import copying, restoring
from offhook.server.config import DEFAULT_FILE, Config
from offhook.server.configured import open_configured_runtime

app = App("store", help="Back up the store, check a restored one, or move it to PostgreSQL.")


@app.command
def backup(folder: Path, /, *, config: ConfigFile = DEFAULT_FILE) -> int:
    """Copy the SQLite store, the keys and any recordings. The server may go on running.

    Parameters
    ----------
    folder
        A new folder. To restore, stop the server and put it in place of the data folder.
    """
    settings = load(config, Config)
    if settings.database:
        raise UsageError(
            f"The store is in PostgreSQL: back it up with pg_dump, and copy {settings.data} too."
        )
    copying.back_up(settings.data, folder)
    console.print(plain(f"Backed up to {folder}. It holds the signing keys, so keep it private."))
    return 0


@app.command
async def restored(*, config: ConfigFile = DEFAULT_FILE) -> int:
    """Say that the store was put back from a snapshot or a plain copy. Run it before `serve`.

    A backup made by `offhook store backup` or by pg_dump needs no telling.
    """
    async with open_configured_runtime(load(config, Config)) as runtime:
        await runtime.store.claim(alone=True)
        await restoring.mark_restored(runtime.store, await runtime.trusted_time.last_wall_time())
        console.print(plain(await restoring.restore_warning(runtime.store)))
    return 0


@app.command
async def checked(*, config: ConfigFile = DEFAULT_FILE) -> int:
    """Say that a restored store now has every booking, so that callers may book again."""
    async with open_configured_runtime(load(config, Config)) as runtime:
        was_held = await restoring.mark_checked(runtime.store)
    console.print("Callers can book again." if was_held else "The store was not waiting for that.")
    return 0


@app.command
async def trust_clock(*, config: ConfigFile = DEFAULT_FILE) -> int:
    """Say that the clock is right after a long stop, so that old records are deleted on time."""
    async with open_configured_runtime(load(config, Config)) as runtime:
        await runtime.trusted_time.accept_clock()
    console.print(f"The store now takes it to be {clock.now():%Y-%m-%d %H:%M} UTC.")
    return 0


@app.command
async def move(*, config: ConfigFile = DEFAULT_FILE) -> int:
    """Move the SQLite store to the empty PostgreSQL database that `database` names."""
    settings = load(config, Config)
    if settings.database is None:
        raise UsageError(f"Say where to: set `database` in {config} to a PostgreSQL URL.")
    from offhook.runtime.store.postgres import PostgresStore

    target = await PostgresStore.open(settings.database)
    try:
        rows = await copying.move(settings.data, target)
    finally:
        await target.close()
    console.print(f"Moved {sum(rows.values()):,} rows in {len(rows)} tables.")
    kept = settings.data / copying.MOVED_FILE
    console.print(plain(f"The old store is now {kept}. Delete it when you are satisfied."))
    return 0
