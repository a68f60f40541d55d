"""`offhook receipts`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter, validators

from offhook.caller.tables import OWNER
from offhook.cli.ui import display
from offhook.cli.ui.files import export
from offhook.cli.ui.options import WHOLE, AsJson, ConfigFile, Flag
from offhook.cli.ui.output import errors, plain, print_json
from offhook.conversation.records.archive import Archive
from offhook.errors import UsageError
from offhook.protocols.atep.receipt import Receipt, receipt_id
from offhook.protocols.canonical import Json
from offhook.runtime.settings import load
from offhook.server.config import DEFAULT_FILE, Config
from offhook.server.configured import open_configured_runtime

LISTED = 50

Which = Annotated[
    str | None,
    Parameter(help="A receipt's id, or a reference for its newest receipt. By default the newest."),
]

app = App("receipts", help="List, show and export the receipts that we hold.")


@app.command(name="list")
async def list_receipts(
    *,
    limit: Annotated[int, WHOLE, Parameter(validator=validators.Number(gt=0, lt=2**31))] = LISTED,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_FILE,
) -> int:
    """Print a line for each receipt, newest first.

    Parameters
    ----------
    limit
        How many to print at most.
    """
    async with _archives(config) as archives:
        found = await _newest(archives, None, limit)
    for wire in found:
        if as_json:
            print_json({"id": receipt_id(wire), "receipt": wire})
        else:
            unsigned = [side for side, signature in wire["signatures"].items() if not signature]
            lacks = f"(not signed by the {unsigned[0]}) " if unsigned else ""
            print(
                plain(f"{receipt_id(wire)}  {wire['issued'][:10]}  {lacks}{wire['summary']}").plain
            )
    if not found:
        errors.print("There are no receipts yet.")
    return 0


@app.command
async def show(which: Which = None, /, *, config: ConfigFile = DEFAULT_FILE) -> int:
    """Verify a receipt, and print what it says."""
    display.show_bundle(await _bundle(config, which))
    return 0


@app.command(name="export")
async def export_receipt(
    which: Which = None,
    /,
    *,
    out: Path | None = None,
    ics: Flag = False,
    with_log: Flag = False,
    without_log: Flag = False,
    config: ConfigFile = DEFAULT_FILE,
) -> int:
    """Write a receipt's bundle, which anyone can check with `offhook verify`.

    Parameters
    ----------
    out
        A new file to write, in place of standard output. One that ends in .ics implies --ics.
    ics
        Write a calendar entry instead.
    with_log
        Include the session's messages even if they tell of the call's other tasks.
    without_log
        Always leave out the session's messages, which hold a phone number.
    """
    if with_log and without_log:
        raise UsageError("Give --with-log or --without-log, not both.")
    bundle = await _bundle(config, which, with_log=with_log if with_log or without_log else None)
    if ics or (out and out.suffix.lower() == ".ics"):
        from offhook.conversation.records.ical import to_ical

        export(to_ical(Receipt.from_wire(bundle["receipt"])), out)
    else:
        export(display.as_json(bundle), out)
    return 0


async def _bundle(config: Path, which: str | None, *, with_log: bool | None = None) -> Json:
    async with _archives(config) as archives:
        wanted = await _newest_id(archives, which) or (which or "").strip().lower()
        for archive in archives:
            if bundle := await archive.bundle(wanted, with_log=with_log):
                return bundle
    raise UsageError(
        f"There is no receipt {which}. See `offhook receipts list`."
        if which
        else "There are no receipts yet."
    )


async def _newest_id(archives: list[Archive], reference: str | None) -> str | None:
    if reference is None:
        found = await _newest(archives, None, 1)
    else:
        typed = reference.strip()
        if not typed:
            raise UsageError("Give a receipt's id or a reference.")
        found = await _newest(archives, typed, LISTED) or await _newest(
            archives, typed.upper(), LISTED
        )
        if len({(wire["party"]["id"], wire["party"].get("card")) for wire in found}) > 1:
            raise UsageError(f"Two businesses use the reference {typed}. Give a receipt's id.")
    return receipt_id(found[0]) if found else None


async def _newest(archives: list[Archive], reference: str | None, limit: int) -> list[Json]:
    found = [
        wire
        for archive in archives
        for wire in await archive.receipts(reference=reference, limit=limit)
    ]
    return sorted(found, key=lambda wire: Receipt.from_wire(wire).issued, reverse=True)[:limit]


@asynccontextmanager
async def _archives(path: Path) -> AsyncIterator[list[Archive]]:
    config = load(path, Config)
    async with open_configured_runtime(config) as runtime:
        yield [await Archive.open(runtime.store, key) for key in (OWNER, *config.all_businesses)]
