"""`offhook store`."""

from pathlib import Path

from cyclopts import App

from offhook.cli.ui.options import ConfigFile
from offhook.cli.ui.output import console, plain
from offhook.errors import UsageError
from offhook.runtime.settings import load
from offhook.runtime.store import copying
from offhook.server.config import DEFAULT_FILE, Config

app = App("store", help="Back up the store, or move it to PostgreSQL.")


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
