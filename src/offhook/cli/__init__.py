"""The `offhook` command. Exit codes: 0 done, 1 not done, 2 error.

A command is a function, sync or async, that returns its exit code, or an App of subcommands. Its
module is imported only when it runs.
"""

import gc
import io
import os
import signal
import sys
from collections.abc import Coroutine, Sequence
from typing import Any, NoReturn

from offhook.errors import OffhookError

ABOUT = "Call anyone, know who answered, and keep proof of what was agreed."

# Under each heading of `--help`, a command's name: where it lives, and what it does.
_HEADINGS = {
    "Start": {
        "demo": ("demo:demo", "Watch real calls between parties on this machine."),
        "init": ("init:app", "Set up a business or a caller."),
        "doctor": ("doctor:doctor", "Check a setup, and say how to fix what is wrong."),
    },
    "Call": {
        "call": ("call:call", "Place a call, and print its receipt."),
        "receipts": ("receipts:app", "List, show and export receipts."),
        "verify": ("verify:verify", "Check receipt bundles."),
        "delegations": ("delegations:app", "See and take back what our calls may do."),
        "line": ("line:app", "Get a switchboard line, and call or answer other agents."),
        "mcp": ("mcp:mcp", "Give an assistant tools to call, judge and read receipts."),
    },
    "Judge": {
        "judge": ("judge:judge", "Say who answered recorded calls, and whether the results count."),
        "calle": ("hosted:calle", "Place calls through CALL-E, and judge them."),
        "vapi": ("hosted:vapi", "Judge a Vapi account's calls, and set up a practice number."),
        "retell": ("hosted:retell", "Judge a Retell account's calls."),
    },
    "Serve": {
        "serve": ("serve:serve", "Run the roles that a settings file describes."),
        "dashboard": ("dashboard:dashboard", "Print a one-time link to the dashboard."),
        "card": ("card:app", "Check anyone's card, or write out ours."),
        "keys": ("keys:app", "List and rotate our signing keys."),
        "do-not-call": ("do_not_call:app", "Refuse a calling platform's sessions for a time."),
        "outbox": ("outbox:outbox", "Show the mail that has not been sent."),
        "store": ("store:app", "Back up the store, or move it to PostgreSQL."),
        "registry": ("registry:app", "Register and look up numbers."),
        "switchboard": ("switchboard:app", "List, suspend and delete a switchboard's lines."),
    },
    "Test": {
        "talk": ("talk:talk", "Type at your own reception, or answer your own caller."),
        "practice": ("practice:practice", "Answer calls as a bot, a menu or a person."),
        "simulate": ("simulate:simulate", "Test your reception and caller on simulated people."),
        "conform": ("conform:conform", "Test a card, a caller or an answerer against ATEP."),
    },
}
COMMANDS = {name: entry for commands in _HEADINGS.values() for name, entry in commands.items()}

EXIT_ERROR = 2
EXIT_INTERRUPTED = 128 + signal.SIGINT
EXIT_READER_LEFT = 141  # what a shell reports for SIGPIPE
YOUNG_OBJECTS = 50_000  # between collections. At Python's 700, they slow imports and requests.


def main() -> NoReturn:
    gc.set_threshold(YOUNG_OBJECTS)
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a letter of a name
        sys.stdout.reconfigure(errors="backslashreplace")
    code = run(sys.argv[1:])
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a late Ctrl-C would show a traceback
    gc.freeze()  # or Python sifts every module's objects on its way out
    sys.exit(code)


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit code."""
    try:
        code = _dispatch(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except Exception as error:
        return _failed(error)
    return code


def _dispatch(arguments: Sequence[str]) -> int:
    if list(arguments) in ([], ["-h"], ["--help"]):
        print(_overview())
        return 0
    from cyclopts import App, CycloptsError

    from offhook.cli.ui.output import PipedConsole

    app = App(
        name="offhook",
        help=ABOUT,
        help_format="plaintext",
        console=PipedConsole(),
        error_console=PipedConsole(stderr=True),
        backend=_run_async,
        result_action="return_int_as_exit_code_else_zero",
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
    )
    for name, (target, _) in COMMANDS.items():
        app.command(f"offhook.cli.commands.{target}", name=name)
    try:
        return int(app(arguments))
    except CycloptsError:  # cyclopts has said what is wrong with the arguments
        return EXIT_ERROR


def _overview() -> str:
    """Plain text, since loading the parser and rich would take most of its time."""
    width = max(map(len, COMMANDS))
    lines = ["Usage: offhook COMMAND", "", ABOUT]
    for heading, commands in _HEADINGS.items():
        lines += ["", heading]
        lines += [f"  {name:{width}}  {summary}" for name, (_, summary) in commands.items()]
    lines += ["", "`offhook COMMAND --help` gives its options, and `--version` the version."]
    return "\n".join(lines)


def _run_async(command: Coroutine[Any, Any, Any]) -> Any:
    from offhook.cli.ui.interrupts import interruptible

    if sys.platform == "win32":
        from asyncio import run
    else:
        from uvloop import run
    return run(interruptible(command))


def _failed(error: BaseException) -> int:
    from offhook.cli.ui.output import discard, errors, print_error

    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    try:
        sys.stdout.flush()
    except OSError:  # Python would try again at exit
        discard(sys.stdout)
    if isinstance(error, BrokenPipeError):  # as in `offhook ... | head`
        return EXIT_READER_LEFT
    if os.environ.get("OFFHOOK_TRACEBACK") == "1":
        errors.print_exception()
    else:
        print_error(_explain(error))
    return EXIT_ERROR


def _explain(error: BaseException) -> str:
    if isinstance(error, OffhookError):
        return str(error)
    if isinstance(error, FileExistsError):  # from making a folder
        return f"{error.filename} is a file, and a folder is needed there."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return (
        f"unexpected {type(error).__name__}: {error}\n"
        "This is a bug in Offhook. Run again with OFFHOOK_TRACEBACK=1 to see where."
    )
