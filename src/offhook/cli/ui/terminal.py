"""Questions for the person at the terminal."""

import asyncio
import os
import select
import sys

from rich.console import Console

from offhook.caller.approvals import Question
from offhook.cli.ui.display import show_panel
from offhook.cli.ui.output import errors, plain
from offhook.errors import UsageError

MAX_ANSWER_BYTES = 1024
POLL_SECONDS = 0.05


def is_attended() -> bool:
    """Whether someone can both see a question and answer it."""
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()


async def confirm(question: str) -> bool:
    """Ask a question. True only for a yes that is typed after it appears."""
    if not is_attended():
        raise UsageError(f'There is no terminal at which to ask "{question}" Add --yes if so.')
    if sys.platform != "win32":
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    errors.print(plain(f"{question} [y/N] ", "bold"), end="")
    answer = b""
    try:
        # A read that began now could not be cancelled, and would take the next question's answer.
        while not _has_typed():
            await asyncio.sleep(POLL_SECONDS)
        answer = await asyncio.to_thread(os.read, sys.stdin.fileno(), MAX_ANSWER_BYTES)
    finally:
        if not answer.endswith(b"\n"):
            errors.print()
    return answer.strip().lower() in (b"y", b"yes")


def _has_typed() -> bool:
    if sys.platform == "win32":
        import msvcrt

        return msvcrt.kbhit()
    return bool(select.select([sys.stdin], [], [], 0)[0])


async def approve(question: Question) -> bool:
    """Show the terms at the terminal, and return True if the user approves them."""
    show_question(question)
    if not is_attended():
        errors.print("There is no terminal to ask at, so the answer is no.")
        return False
    return await confirm("Approve?")


def show_question(question: Question, to: Console = errors) -> None:
    rows = [
        ("With", question.party),
        ("For", question.principal.name),
        ("Reference", question.reference),
        ("Cost", question.terms.fee or "none"),
    ]
    show_panel(f"Approval needed: {question.action}", question.terms.text, rows, "yellow", to)
