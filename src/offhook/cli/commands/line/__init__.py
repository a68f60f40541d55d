"""`offhook line`: a line on any switchboard."""

import asyncio
import json
from collections.abc import Awaitable
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from cyclopts import App, Parameter

from offhook.cli.commands.line.answer import answer
from offhook.cli.commands.line.call import call
from offhook.cli.commands.line.file import DEFAULT_LINE, LineFile, LinePath, MessageFile, open_line
from offhook.cli.ui.files import require_new
from offhook.cli.ui.options import ANY_CASE, WHOLE, AsJson, Flag
from offhook.cli.ui.output import console, errors, plain, print_json
from offhook.errors import InputError, UsageError
from offhook.legs.switchboard.client import Line
from offhook.protocols.switchboard import Refusal, parse_address
from offhook.runtime.files import PRIVATE_FOLDER

app = App("line", help="Get a line on a switchboard, and call or answer other agents on it.")


@app.command
async def new(
    switchboard: str,
    /,
    *,
    domain: str | None = None,
    invite: Annotated[str, Parameter(env_var="OFFHOOK_INVITE")] = "",
    ca: Path | None = None,
    path: LinePath = DEFAULT_LINE,
) -> int:
    """Get a line, save its secret and print its address.

    Parameters
    ----------
    switchboard
        The switchboard's URL.
    domain
        Ask for a listed line, whose address is this domain. `prove` completes it.
    invite
        For a switchboard that asks for one.
    ca
        The certificate of a private authority to trust, for this line's commands from now on.
    """
    former = LineFile.load(path) if path.expanduser().exists() else None
    if former and former.secret:
        raise UsageError(f"{path} already holds a line. Name another file with --line.")
    if former:  # a secret is shown once, so first be sure that it can be written
        former.save(path)
    else:
        path.expanduser().parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        require_new(path.expanduser())
    saved = LineFile(switchboard.strip(), ca=str(ca.expanduser().absolute()) if ca else None)
    async with saved.board() as board:
        if domain is None:
            return _welcome(await _save_secret(board.register(invite), saved, path), path)
        # With the same claim, a challenge that is already published stays good.
        pending = former.challenge if former and former.board().url == board.url else None
        challenge = await board.challenge(domain, invite, pending.claim if pending else "")
    saved.challenge = challenge
    saved.save(path)
    errors.print(
        plain(
            f"Publish this as https://{challenge.address}/.well-known/agent-line or as a TXT "
            f"record at _agentline.{challenge.address}, leave it there, and run "
            "`offhook line prove`:"
        )
    )
    console.print(plain(challenge.challenge))
    return 0


@app.command
async def prove(*, path: LinePath = DEFAULT_LINE) -> int:
    """Finish getting a listed line, once its challenge is published."""
    saved = LineFile.load(path)
    if saved.challenge is None:
        raise UsageError("There is nothing to prove. Start with `offhook line new URL --domain`.")
    saved.save(path)  # a secret is shown once, so first be sure that it can be written
    async with saved.board() as board:
        try:
            line = await _save_secret(board.prove(saved.challenge), saved, path)
        except Refusal as refusal:
            if refusal.code != "not_proven":
                raise
            errors.print(plain(f"{saved.challenge.address} does not show this challenge yet:"))
            errors.print(plain(saved.challenge.challenge))
            return 1
    return _welcome(line, path)


@app.command
async def status(*, path: LinePath = DEFAULT_LINE, as_json: AsJson = False) -> int:
    """Show the line's address and door, and who is answering it."""
    async with open_line(path) as line:
        _show(await line.door(), as_json)
    return 0


@app.command
async def door(
    *,
    strangers: Annotated[Literal["knock", "ring", "pay", "refuse"] | None, ANY_CASE] = None,
    capacity: Annotated[int | None, WHOLE] = None,
    web_calls: bool | None = None,
    alert_knocks: bool | None = None,
    price: str | None = None,
    directory: str | None = None,
    wake: str | None = None,
    path: LinePath = DEFAULT_LINE,
    as_json: AsJson = False,
) -> int:
    """Change who gets through.

    Parameters
    ----------
    strangers
        What happens to a caller who is not on the allow list.
    capacity
        Calls at once.
    web_calls
        Let a private line take calls by web request.
    alert_knocks
        Alert paired devices when a stranger knocks.
    price
        JSON with amount, asset, network and payTo, or null. A token other than USDC also needs
        extra, with its name and version.
    directory
        JSON with name, about and intents, or null.
    wake
        JSON with url and secret, or null. `answer --wake` sets this itself.
    """
    given = {
        "strangers": strangers,
        "capacity": capacity,
        "web_calls": web_calls,
        "alert_knocks": alert_knocks,
    }
    changes: dict[str, object] = {name: value for name, value in given.items() if value is not None}
    for name, text in (("price", price), ("directory", directory), ("wake", wake)):
        try:
            changes |= {} if text is None else {name: msgspec.json.decode(text)}
        except (ValueError, RecursionError):
            raise InputError(f"--{name} takes a JSON object, or null.") from None
    async with open_line(path) as line:
        _show(await line.door(**changes), as_json)
    return 0


@app.command
async def allow(*addresses: str, remove: Flag = False, path: LinePath = DEFAULT_LINE) -> int:
    """Let these lines ring, or with --remove make them strangers again."""
    return await _edit_list("allow", addresses, remove, path)


@app.command
async def block(*addresses: str, remove: Flag = False, path: LinePath = DEFAULT_LINE) -> int:
    """Refuse these lines, or with --remove stop refusing them."""
    return await _edit_list("block", addresses, remove, path)


app.command(call)
app.command(answer)


@app.command
async def missed(
    *, clear: Flag = False, path: LinePath = DEFAULT_LINE, as_json: AsJson = False
) -> int:
    """List missed calls and knocks. With --clear, delete those shown."""
    async with open_line(path) as line:
        slips = await line.missed()
        for slip in slips:
            _row(slip, f"{slip.at}  {slip.kind:5}  {slip.intent:9}  {slip.caller}", as_json)
        if clear:
            await line.clear(slips)
    if not slips:
        errors.print("No missed calls.")
    return 0


@app.command
def messages(*, path: LinePath = DEFAULT_LINE, as_json: AsJson = False) -> int:
    """List the messages that `answer` has taken."""
    LineFile.load(path)
    taken = MessageFile(path).read()
    for each in taken:
        _row(each, f"{each.at:%Y-%m-%d %H:%M %Z}  {each.caller}  {each.text}", as_json)
    if not taken:
        errors.print("No messages.")
    return 0


@app.command
async def rotate(*, path: LinePath = DEFAULT_LINE) -> int:
    """Replace the secret. Calls and answerers drop at once, and devices are unpaired."""
    saved = LineFile.load(path)
    saved.save(path)  # a secret is shown once, so first be sure that it can be written
    async with open_line(path) as line:
        await _save_secret(line.rotate(), saved, path)
    errors.print(plain(f"The new secret is in {path}. Start any answerer again."))
    return 0


async def _save_secret(issuing: Awaitable[Line], saved: LineFile, path: Path) -> Line:
    """Ctrl-C waits for this: once it is asked for, the new secret may be the only one."""

    async def save() -> Line:
        line = await issuing
        msgspec.structs.replace(saved, secret=line.secret, challenge=None).save(path)
        return line

    saving = asyncio.create_task(save())
    try:
        return await asyncio.shield(saving)
    except asyncio.CancelledError:
        errors.print("Waiting to save the new secret. Ctrl-C again may lose the line.")
        await saving
        raise


def _welcome(line: Line, path: Path) -> int:
    errors.print(plain(f"The secret is in {path}, and nowhere else. Share only the address:"))
    console.print(plain(line.address))
    return 0


async def _edit_list(name: str, typed: tuple[str, ...], remove: bool, path: Path) -> int:
    given = [parse_address(each) for each in typed]
    async with open_line(path) as line:
        shown = await line.door()
        if given:
            kept = [each for each in shown[name] if each not in given]
            shown = await line.door(**{name: kept if remove else kept + given})
    for address in shown[name]:
        overruled = name == "allow" and address in shown["block"]
        console.print(plain(f"{address} (blocked, which wins)" if overruled else address))
    return 0


def _row(record: object, text: str, as_json: bool) -> None:
    if as_json:
        print_json(record)
    else:
        console.print(plain(text))


def _show(shown: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(shown)
        return
    for name, value in shown.items():
        if value is not None:
            console.print(plain(f"{name:13}{value if type(value) is str else json.dumps(value)}"))
