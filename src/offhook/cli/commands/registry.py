"""`offhook registry`: register and look up numbers, and the commands of a registry's operator."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from cyclopts import App

from offhook.cli.ui.options import ConfigFile
from offhook.cli.ui.output import console, errors, plain
from offhook.errors import PeerError, SettingsError, UsageError
from offhook.identity.finder import CardFinder
from offhook.identity.registries import RegistryClient
from offhook.protocols.atep.registry import NumberEntry
from offhook.registry import admission, entries, tables
from offhook.runtime.context import Runtime
from offhook.runtime.numbers import parse_number
from offhook.runtime.settings import load
from offhook.server.config import DEFAULT_FILE, Config
from offhook.server.configured import open_configured_runtime

app = App("registry", help="Register and look up numbers, or look after a registry that you run.")


@app.command
async def register(*numbers: str, config: ConfigFile = DEFAULT_FILE) -> int:
    """Ask each of your `registries` to call your numbers and list them. Keep `offhook serve` up.

    Parameters
    ----------
    numbers
        Which of your numbers. By default, all.
    """
    settings, failed = load(config, Config), False
    ours = _card_urls(settings)
    wanted = [parse_number(number, settings.region) for number in numbers] or list(ours)
    if not wanted or set(wanted) - set(ours):
        raise UsageError(f"Only the numbers of a business in {config} can be registered.")
    async with _registries(settings) as registries:
        for registry in registries:
            for number in wanted:
                errors.print(plain(f"Asking {registry.url} to call {number}."))
                try:
                    console.print(plain(_listed(await registry.register(number, ours[number]))))
                except PeerError as refusal:
                    console.print(plain(f"{number} was not verified. {refusal}", "red"))
                    failed = True
    return int(failed)


@app.command
async def lookup(number: str, *, config: ConfigFile = DEFAULT_FILE) -> int:
    """Print a number's entry as JSON, from the first of your `registries` that has one."""
    settings = load(config, Config)
    number = parse_number(number, settings.region)
    async with _registries(settings) as registries:
        for registry in registries:
            if entry := await registry.number(number):
                print(json.dumps(entry.to_wire(), indent=2))
                return 0
    errors.print(plain(f"No registry of yours lists {number}."))
    return 1


@app.command
async def add_platform(card: str, *, config: ConfigFile = DEFAULT_FILE) -> int:
    """For an operator: list a platform, by domain or card URL, for a year, and print its code."""
    async with _own_registry(load(config, Config)) as runtime:
        found = await (await CardFinder.open(runtime)).by_address(card.strip())
        if found.card.party.kind != "platform":
            raise UsageError(f"The card at {found.url} is not a platform's.")
        code = await runtime.store.run(
            lambda tx: entries.put_platform(tx, found, entries.VOUCHED_FOR)
        )
    console.print(plain(f"{found.card.party.name} is listed with the code {code}."))
    return 0


@app.command
async def remove_platform(code: str, *, config: ConfigFile = DEFAULT_FILE) -> int:
    """For an operator: stop listing a platform, until it next has a number verified."""
    async with _own_registry(load(config, Config)) as runtime:
        known = await runtime.store.run(lambda tx: entries.remove_platform(tx, code))
    console.print(plain(f"Platform {code} is {'no longer listed' if known else 'unknown'}."))
    return int(not known)


@app.command
async def forget(number: str, *, config: ConfigFile = DEFAULT_FILE) -> int:
    """For an operator: remove a number, and let its owner apply afresh."""
    settings = load(config, Config)
    number = parse_number(number, settings.region)
    async with _own_registry(settings) as runtime:
        listed = await runtime.store.run(lambda tx: entries.remove_number(tx, number))
        called = await runtime.store.run(lambda tx: admission.forgive(tx, number))
    console.print(plain(f"{number} is {'forgotten' if listed or called else 'unknown'}."))
    return int(not (listed or called))


def _card_urls(settings: Config) -> dict[str, str]:
    """Where the card for each of our numbers is."""
    from offhook.identity.identity import card_url

    return {
        number: card_url(settings.server.url(), settings.card_path(key))
        for key, business in settings.all_businesses.items()
        for number in business.numbers
    }


def _listed(entry: NumberEntry) -> str:
    said = f"{entry.number} is verified{' and proven' if entry.proven else ''}: {entry.card}"
    if entry.platform:
        said += f' (for a shorter frame, set platform_code = "{entry.platform}")'
    return said


@asynccontextmanager
async def _registries(settings: Config) -> AsyncIterator[list[RegistryClient]]:
    if not settings.registries:
        raise SettingsError(
            'Name a registry at the top of the settings: registries = ["https://..."]'
        )
    async with open_configured_runtime(settings) as runtime:
        finder = await CardFinder.open(runtime)
        yield [RegistryClient(url, finder, runtime.fetcher) for url in settings.registries]


@asynccontextmanager
async def _own_registry(settings: Config) -> AsyncIterator[Runtime]:
    if settings.registry is None:
        raise SettingsError("The settings have no [registry] table.")
    async with open_configured_runtime(settings) as runtime:
        await runtime.store.migrate(tables.OWNER, tables.MIGRATIONS)
        yield runtime
