"""`offhook card`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, get_args

from cyclopts import App

from offhook.cli.ui.display import as_json, show_panel
from offhook.cli.ui.files import PUBLIC_FILE, export, read_json
from offhook.cli.ui.options import WHOLE, ConfigFile, FetchFile
from offhook.cli.ui.output import console, errors, plain
from offhook.errors import SettingsError, UsageError, VerificationError
from offhook.identity.finder import MAX_CARD_BYTES, CardFinder
from offhook.protocols.atep.card import MAX_LIFETIME, WELL_KNOWN_PATH, Card, SignedCard, read_card
from offhook.protocols.atep.values import Day
from offhook.runtime import clock
from offhook.runtime.context import open_runtime
from offhook.runtime.settings import load
from offhook.server.config import DEFAULT_FILE, Config

EXPORTED_DAYS = 365

app = App("card", help="Check anyone's card, or write out ours.")


@app.command
async def check(where: str, /, *, config: FetchFile = None) -> int:
    """Check a card's shape, signature and expiry. Exits 0 if it is valid, and 1 if not.

    Parameters
    ----------
    where
        A URL, a domain or a file.
    """
    like_a_path = "/" in where or where.lower().endswith(".json")
    is_file = "://" not in where and (like_a_path or Path(where).is_file())
    try:
        if is_file:
            found = _read_file(Path(where))
        else:
            async with open_finder(config) as finder:
                found = await finder.by_address(where.strip())
    except VerificationError as problem:
        console.print(plain(problem, "bold red"))
        return 1
    show_panel("Valid card", found.card.party.name, _facts(found.card), "green")
    whose = "A file does not show whose it is." if is_file else f"It is the card of {found.url}."
    console.print(plain(f"{whose} Its name and numbers are its own claims."))
    return 0


@app.command(name="export")
async def export_card(
    *,
    out: Path | None = None,
    days: Annotated[int, WHOLE] = EXPORTED_DAYS,
    party: str | None = None,
    config: ConfigFile = DEFAULT_FILE,
) -> int:
    """Write our card for a static site, which is all that ATEP's level 0 asks for.

    Parameters
    ----------
    out
        A new file to write, in place of standard output.
    days
        How long it lasts. Nothing renews a static card, so export it again before then.
    party
        Whose card, if the settings have several: `caller`, or a business's key.
    """
    if not 0 < days <= MAX_LIFETIME.days:
        raise UsageError(f"A card lasts from 1 to {MAX_LIFETIME.days} days.")
    settings = load(config, Config)
    signed = await sign_card(settings, party, days)
    export(as_json(signed.wire), out, PUBLIC_FILE)
    until = f"{signed.card.expires:%Y-%m-%d}"
    errors.print(f"Publish it at {WELL_KNOWN_PATH} on your domain. It expires on {until}.")
    if settings.trial:
        errors.print("These settings are a trial, so its endpoint works on this machine only.")
    return 0


async def sign_card(
    config: Config, party: str | None = None, days: int = EXPORTED_DAYS
) -> SignedCard:
    from offhook.server.node import open_node

    async with open_node(config, beside=True) as node:
        ours = {key: business.identity for key, business in node.parties.businesses.items()}
        if node.parties.caller:
            ours["caller"] = node.parties.caller.platform.identity
    if not ours:
        raise SettingsError("The settings have no [business] or [caller], so there is no card.")
    if party is None and len(ours) == 1:
        (party,) = ours
    if party not in ours:
        raise UsageError(f"Say whose card with --party: {', '.join(ours)}.")
    return ours[party].sign_card(timedelta(days=days))


@asynccontextmanager
async def open_finder(path: Path | None) -> AsyncIterator[CardFinder]:
    """Open a card finder that needs no settings, and leaves nothing on disk."""
    config = load(path or DEFAULT_FILE, Config) if path or DEFAULT_FILE.exists() else Config()
    with TemporaryDirectory() as folder:
        async with open_runtime(Path(folder), config.server.url(), fetch=config.fetch) as runtime:
            yield await CardFinder.open(runtime)


def _read_file(path: Path) -> SignedCard:
    try:
        return read_card(str(path), read_json(path, MAX_CARD_BYTES), clock.now())
    except ValueError as problem:
        raise VerificationError(f"{path} is not a card: {problem}.") from None


def _facts(card: Card) -> list[tuple[str, object]]:
    weekly = (card.hours and card.hours.weekly) or {}
    hours = [f"{day} {'-'.join(shift)}" for day in get_args(Day) for shift in weekly.get(day, ())]
    return [
        ("Kind", f"{card.party.kind}, healthcare" if card.healthcare else card.party.kind),
        ("Numbers", ", ".join(card.numbers)),
        ("Endpoint", card.endpoint),
        ("Intents", ", ".join(card.intents)),
        ("Services", ", ".join(service.id for service in card.services)),
        ("Time zone", card.hours and card.hours.timezone),
        ("Hours", ", ".join(hours)),
        *(("Retired key" if key.expires else "Key", key.thumbprint) for key in card.keys),
        ("Contact", card.contact.technical),
        ("Expires", f"{card.expires:%Y-%m-%d}"),
    ]
