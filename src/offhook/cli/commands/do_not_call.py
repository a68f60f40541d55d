"""`offhook do-not-call`: the platforms that a business refuses. A running server obeys at once."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from cyclopts import App

from offhook.business import tables
from offhook.business.do_not_call import DoNotCall, typed_domain
from offhook.cli.ui.options import ConfigFile
from offhook.cli.ui.output import console, errors, plain
from offhook.errors import UsageError
from offhook.runtime.settings import load
from offhook.server.config import DEFAULT_FILE, OWN_BUSINESS, Config
from offhook.server.configured import open_configured_runtime

app = App("do-not-call", help="Refuse a calling platform's sessions, for `do_not_call_days`.")


@app.command
async def add(
    platform: str, /, *, business: str = OWN_BUSINESS, config: ConfigFile = DEFAULT_FILE
) -> int:
    """Answer a platform, given by its domain or its card's URL, with `do_not_call`."""
    domain = typed_domain(platform)
    async with _refusals(config, business) as refusals:
        until = await refusals.add(domain)
    console.print(plain(f"{domain} is refused until {until.astimezone():%Y-%m-%d %H:%M %Z}."))
    return 0


@app.command
async def remove(
    platform: str, /, *, business: str = OWN_BUSINESS, config: ConfigFile = DEFAULT_FILE
) -> int:
    """Accept a platform again. One that was told to wait may still do so."""
    domain = typed_domain(platform)
    async with _refusals(config, business) as refusals:
        if await refusals.remove(domain):
            return 0
    errors.print(plain(f"{domain} was not refused."))
    return 1


@app.command(name="list")
async def list_refused(*, business: str = OWN_BUSINESS, config: ConfigFile = DEFAULT_FILE) -> int:
    """Print until when each domain is refused."""
    async with _refusals(config, business) as refusals:
        for domain, until in (await refusals.all()).items():
            console.print(plain(f"{until.astimezone():%Y-%m-%d %H:%M %Z}  {domain}"))
    return 0


@asynccontextmanager
async def _refusals(path: Path, key: str) -> AsyncIterator[DoNotCall]:
    config = load(path, Config)
    if key not in config.all_businesses:
        known = ", ".join(config.all_businesses) or "none"
        raise UsageError(f"Name a business in {path} with --business. It has: {known}.")
    async with open_configured_runtime(config) as runtime:
        await runtime.store.migrate("business", tables.MIGRATIONS)
        yield DoNotCall(runtime.store, key, config.all_businesses[key].do_not_call_days)
