"""`offhook init`. Its commands are not async, so that Ctrl-C ends a prompt at once."""

import asyncio
import json
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import jinja2
from cyclopts import App, Parameter, validators

from offhook.cli.commands.card import sign_card
from offhook.cli.ui import questions
from offhook.cli.ui.display import as_json
from offhook.cli.ui.files import PUBLIC_FILE, write_new
from offhook.cli.ui.options import WHOLE, Flag, Texts
from offhook.cli.ui.output import console, plain
from offhook.cli.ui.questions import answer, read_name, read_number
from offhook.errors import SettingsError, UsageError
from offhook.runtime.settings import load
from offhook.server import trial
from offhook.server.certificates import kept_certificates
from offhook.server.config import DEFAULT_FILE, Config, ServerSettings

CARD_FILE = "card.json"
TRIAL_EMAIL = "nobody@trial.example"

Folder = Annotated[Path, Parameter(help="Where to write. Nothing in it is overwritten.")]
Email = Annotated[str | None, Parameter(help="The card's technical contact. A trial needs none.")]
PublicUrl = Annotated[
    str | None,
    Parameter(help="The https:// URL at which others reach you. Without it you get a local trial."),
]
Port = Annotated[int | None, WHOLE, Parameter(validator=validators.Number(gt=0, lt=2**16))]

app = App("init", help="Write settings, a key and a signed card. It asks for what you leave out.")


@app.command
def business(
    folder: Folder = Path(),
    /,
    *,
    name: str | None = None,
    number: str | None = None,
    timezone: str | None = None,
    hours: Texts = None,
    service: Texts = None,
    tables: str | None = None,
    healthcare: Flag = False,
    email: Email = None,
    public_url: PublicUrl = None,
    port: Port = None,
    sip_port: Port = None,
) -> int:
    """Set up a business that answers calls and takes bookings.

    Parameters
    ----------
    name
        The name that callers hear.
    number
        Its phone number, with the country code.
    timezone
        As in America/New_York.
    hours
        As in "mon-fri 09:00-17:00". Repeat it for other days.
    service
        A name and its minutes, as in "Check-up:30". Repeat it for more.
    tables
        For a restaurant, the seats at each table, as in "2,2,4,6".
    healthcare
        Follow ATEP's healthcare profile.
    port
        The port for HTTPS.
    sip_port
        The port for SIP on loopback.
    """
    _require_room(folder)
    if service and tables:
        raise UsageError("Give --service or --tables, not both.")
    values: dict[str, Any] = {
        "name": answer(name, "--name", "The business's name", read_name),
        "number": answer(number, "--number", "Its number, as in +1 463 555 0100", read_number),
        "timezone": answer(
            timezone, "--timezone", "Its time zone, as in America/New_York", questions.read_timezone
        ),
        "hours": answer(
            hours, "--hours", "Its hours, as in mon-fri 9am-5pm; sat 9am-1pm", questions.read_hours
        ),
        "healthcare": healthcare,
    }
    values["services"], values["tables"] = answer(
        service or tables,
        "--tables" if tables else "--service",
        "Its services and their minutes, as in Check-up:30; Scan:60, or its tables, as in 2,2,4,6",
        questions.read_offer,
    )
    values |= _network(public_url, email, port, sip_port, answers=True)
    _write(folder, "business", values)
    offered = values["services"][0].id if values["services"] else f"table-{values['tables'][0]}"
    _suggest(folder, "To answer calls", "serve")
    if public_url is None:
        call = shlex.join(["offhook", "call", values["number"], "--book", offered])
        console.print(plain(f"Then, in a folder made by `offhook init caller`: {call}"))
    return 0


@app.command
def caller(
    folder: Folder = Path(),
    /,
    *,
    principal: str | None = None,
    contact: str | None = None,
    name: str | None = None,
    email: Email = None,
    public_url: PublicUrl = None,
    port: Port = None,
) -> int:
    """Set up an assistant that places calls.

    Parameters
    ----------
    principal
        The person for whom it calls.
    contact
        That person's phone number, with the country code.
    name
        The name of the assistant or platform. A trial needs none.
    port
        The port for HTTPS.
    """
    _require_room(folder)
    if public_url is None:
        name = name or "Trial Assistant"
    values: dict[str, Any] = {
        "principal": answer(principal, "--principal", "The person for whom it calls", read_name),
        "contact": answer(contact, "--contact", "Their number, as in +1 463 555 0142", read_number),
        "name": answer(name, "--name", "The name of your assistant or platform", read_name),
        "number": None,
    }
    values |= _network(public_url, email, port, None, answers=False)
    _write(folder, "caller", values)
    _suggest(folder, "To place a call", "call", "NUMBER", "--book", "SERVICE")
    return 0


def _require_room(folder: Path) -> None:
    for path in folder / DEFAULT_FILE, folder / CARD_FILE, folder / Config().data:
        if path.exists() or path.is_symlink():
            raise UsageError(f"{path} exists already, and is left as it is. Name another folder.")


def _network(
    public_url: str | None,
    email: str | None,
    port: int | None,
    sip_port: int | None,
    *,
    answers: bool,
) -> dict[str, Any]:
    if public_url is None:
        free, free_sip = trial.free_ports()
        return {
            "tls": kept_certificates(trial.home()),
            "email": email or TRIAL_EMAIL,
            "port": port or free,
            "sip_port": (sip_port or free_sip) if answers else None,
        }
    if not public_url.startswith("https://"):
        raise UsageError("--public-url must start with https://")
    return {
        "tls": None,
        "public_url": public_url,
        "email": answer(email, "--email", "A technical contact's email, to be public", read_name),
        "port": port or ServerSettings().host_and_port()[1],
        "sip_port": sip_port,
    }


def _write(folder: Path, role: str, values: dict[str, Any]) -> None:
    content = _render(role, values).encode(errors="backslashreplace")
    with TemporaryDirectory() as scratch:  # a rehearsal, so that a mistake leaves nothing behind
        draft = Path(scratch, DEFAULT_FILE)
        draft.write_bytes(content)
        try:
            asyncio.run(sign_card(load(draft, Config)))
        except SettingsError as problem:
            raise UsageError(str(problem).removeprefix(f"{draft}: ")) from None
    path = folder / DEFAULT_FILE
    write_new(path, content)
    signed = asyncio.run(sign_card(load(path, Config)))
    write_new(folder / CARD_FILE, as_json(signed.wire), PUBLIC_FILE)
    console.print(plain(f"Wrote {path}, a signing key and a card, for {signed.url}"))
    if values["tls"]:
        config = str(path.resolve())
        trial.add(trial.TrialListing(config, values["port"], values["number"], values["sip_port"]))
        console.print("It is a trial, which reaches only the other trials on this machine.")
    else:
        console.print(plain("Fill in [phone.trunk] there, and point your TLS proxy at `listen`."))


def _render(role: str, values: dict[str, Any]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("offhook.cli"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    templates.filters["toml"] = _toml_string
    return templates.get_template(f"{role}.toml.j2").render(values)


def _toml_string(value: object) -> str:
    """A JSON string is a TOML string, except that TOML wants DEL escaped too."""
    return json.dumps(str(value), ensure_ascii=False).replace("\x7f", r"\u007f")


def _suggest(folder: Path, purpose: str, *arguments: str) -> None:
    elsewhere = [] if folder == Path() else ["--config", str(folder / DEFAULT_FILE)]
    console.print(plain(f"{purpose}: {shlex.join(['offhook', *arguments, *elsewhere])}"))
