"""`offhook verify`. It keeps two claims apart: that a bundle is intact, and who signed it."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from cyclopts import Parameter
from msgspec import Struct
from rich.text import Text

from offhook.cli import EXIT_ERROR
from offhook.cli.ui.display import show_receipt
from offhook.cli.ui.files import read_json
from offhook.cli.ui.options import AsJson, FetchFile, Flag, Texts
from offhook.cli.ui.output import console, plain, print_json
from offhook.conversation.records.description import intact
from offhook.errors import Unreachable, VerificationError
from offhook.protocols.atep import bundle as atep
from offhook.protocols.atep.receipt import verify_signature
from offhook.protocols.canonical import Json

if TYPE_CHECKING:
    from offhook.identity.finder import CardFinder

MAX_BUNDLE_BYTES = 8 * 1024 * 1024

_HOW_TO_PROVE = "Anyone can make an intact bundle. To prove who signed, add --key or --live."


class _Finding(Struct):
    file: Path
    verified: atep.Verified | None = None
    """Set if the bundle is intact."""
    live: tuple[str, ...] = ()
    """The sides whose card, fetched just now, has the key that signed."""
    problem: str | None = None
    unread: bool = False

    def proof(self, signer: atep.Signer) -> str | None:
        return "live" if signer.side in self.live else "key" if signer.pinned else None


async def verify(
    bundles: Annotated[list[Path], Parameter(negative="")],
    /,
    *,
    key: Annotated[Texts, Parameter(allow_leading_hyphen=True)] = None,
    live: Flag = False,
    as_json: AsJson = False,
    config: FetchFile = None,
) -> int:
    """Check receipt bundles, offline unless --live. Exits 0 if every one holds, and 1 if not.

    A file that cannot be opened is an error, 2.

    Parameters
    ----------
    bundles
        Files, or folders of .json files.
    key
        The thumbprint of a key that you trust, which must have signed. Repeat it for both sides.
    live
        Fetch each signer's card, which must have the key that signed.
    """
    files = [file for path in bundles for file in _files_in(path)]
    failed = unread = unproved = False
    async with AsyncExitStack() as stack:
        finder = None
        if live:
            from offhook.cli.commands.card import open_finder

            finder = await stack.enter_async_context(open_finder(config))
        for file in files:
            finding = await _examine(file, [each.strip() for each in key or ()], finder)
            failed |= finding.problem is not None
            unread |= finding.unread
            if finding.verified and not finding.problem:
                unproved |= not any(map(finding.proof, finding.verified.signers))
            if as_json:
                print_json(_as_json(finding))
            elif len(files) == 1:
                _show_in_full(finding)
            else:
                print(plain(f"{file}: {_in_a_line(finding)}").plain)
    if unproved and not as_json:
        console.print(_HOW_TO_PROVE)
    return EXIT_ERROR if unread else int(failed)


def _files_in(path: Path) -> list[Path]:
    """A folder with no bundle stands for itself, and so fails."""
    found = path.is_dir() and [file for file in path.iterdir() if file.suffix.lower() == ".json"]
    return sorted(found) if found else [path]


async def _examine(file: Path, keys: Sequence[str], finder: "CardFinder | None") -> _Finding:
    finding = _Finding(file)
    try:
        bundle = read_json(file, MAX_BUNDLE_BYTES)
        finding.verified = atep.verify(bundle, pinned=keys)
    except OSError as error:
        why = "it is a folder with no .json file" if file.is_dir() else error.strerror
        finding.problem, finding.unread = f"It cannot be read: {why}.", True
    except ValueError as error:
        finding.problem = f"This is not a receipt bundle: {error}."
    except VerificationError as error:
        finding.problem = str(error)
    if finder and finding.verified:
        for signer in finding.verified.signers:
            if problem := await _check_live(finder, bundle["receipt"], signer, finding):
                finding.problem = f"{finding.problem or ''} {problem}".strip()
    return finding


async def _check_live(
    finder: "CardFinder", receipt: Json, signer: atep.Signer, finding: _Finding
) -> str | None:
    """What is wrong, if anything. A pinned key makes up for a card that cannot be reached."""
    try:
        if signer.card_url is None:
            raise Unreachable("The receipt does not say where it is.")
        found = await finder.by_url(signer.card_url)
        verify_signature(receipt, signer.side, found.card)
    except Unreachable as problem:
        return None if signer.pinned else f"The {signer.side}'s card was not fetched: {problem}"
    except VerificationError as problem:
        return f"The card at {signer.card_url} does not vouch for the {signer.side}. {problem}"
    finding.live += (signer.side,)
    return None


def _who(finding: _Finding, signer: atep.Signer) -> str:
    """A name is only ever a claim. What can be proved is a URL or a key."""
    return {
        "live": f"proved to be whoever publishes {signer.card_url}",
        "key": "proved to hold a key that you gave",
        None: "not proved",
    }[finding.proof(signer)]


def _in_a_line(finding: _Finding) -> str:
    if finding.verified is None:
        return f"FAILED. {finding.problem}"
    if finding.problem:
        return f"FAILED to prove who signed, though it is intact. {finding.problem}"
    who = "; ".join(f"{s.side} {_who(finding, s)}" for s in finding.verified.signers)
    return f"intact ({intact(finding.verified)}). Who signed: {who}."


def _show_in_full(finding: _Finding) -> None:
    if verified := finding.verified:
        if not finding.problem:
            show_receipt(verified.receipt)
        console.print(Text.assemble(("Intact: ", "bold green"), f"{intact(verified)}."))
        for signer in verified.signers:
            style = "bold green" if finding.proof(signer) else "bold yellow"
            console.print(plain(f"Who signed as {signer.side}: {_who(finding, signer)}", style))
            console.print(plain(f'  key {signer.key}, which calls itself "{signer.name}"', "dim"))
    if finding.problem:
        console.print(plain(f"{finding.file}: {_in_a_line(finding)}", "bold red"))


def _as_json(finding: _Finding) -> Json:
    verified = finding.verified
    signers = verified.signers if verified else ()
    return {
        "file": str(finding.file),
        "ok": finding.problem is None,
        "problem": finding.problem,
        "summary": verified and verified.receipt.summary,
        "log_messages": verified and verified.log_messages,
        "signers": [{**msgspec.to_builtins(s), "proved_by": finding.proof(s)} for s in signers],
    }
