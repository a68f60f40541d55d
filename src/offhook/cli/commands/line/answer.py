"""`offhook line answer`."""

import asyncio
import os
import secrets
import signal
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from msgspec import structs

from offhook.calls.transcript import Turn
from offhook.cli.commands.line.file import (
    DEFAULT_LINE,
    AnswerOptions,
    LineFile,
    LinePath,
    MessageFile,
    open_line,
)
from offhook.cli.commands.line.service import install_service
from offhook.cli.ui.logs import log_to_stderr
from offhook.cli.ui.options import Flag
from offhook.cli.ui.output import console, errors, plain
from offhook.conversation.brains.brain import Brain, Say, Situation
from offhook.conversation.brains.settings import NO_MODEL, BrainSettings, open_brain
from offhook.conversation.line_answerer import LineAnswerer
from offhook.errors import PeerError, SettingsError, Unreachable
from offhook.legs.switchboard.client import Line
from offhook.legs.switchboard.payments import Facilitator
from offhook.legs.switchboard.wire import OPEN_SECONDS
from offhook.protocols.switchboard import Hello

WAKE_LISTEN = "127.0.0.1:8751"


async def answer(
    *,
    brain: Annotated[str | None, Parameter(env_var="BRAIN")] = None,
    config: Path | None = None,
    wake: str | None = None,
    listen: str = WAKE_LISTEN,
    facilitator: str | None = None,
    test: Flag = False,
    install: Flag = False,
    as_installed: Annotated[Flag, Parameter(show=False)] = False,
    path: LinePath = DEFAULT_LINE,
) -> int:
    """Answer the line until stopped. With no brain, it takes messages.

    Parameters
    ----------
    brain
        webhook:URL, local:MODEL (at BRAIN_URL), or a hosted model such as openai:MODEL.
    config
        A settings file whose [brain] table to use.
    wake
        Hold no socket, and take rings at this public https URL.
    listen
        Where to serve the wake hook, behind your proxy.
    facilitator
        The URL of the x402 facilitator that settles paid calls; its key, if it needs one, is read
        from FACILITATOR_KEY. Without one, paid calls are declined.
    test
        Check the line, the socket and the brain, then exit.
    install
        Run as a service of this user's from now on, under systemd or launchd.
    """
    saved = LineFile.load(path)
    options = saved.service if as_installed else None
    if options is None:
        key = os.environ.get("FACILITATOR_KEY")
        options = AnswerOptions(_brain_settings(brain, config), listen, wake, facilitator, key)
    async with open_line(path) as line, open_brain(options.brain) as opened:
        if not (test or install):
            return await _serve(line, opened, options, MessageFile(path))
        if not await _check(line, opened, options):
            return 1
    if install:
        saved.service = structs.replace(options, brain=_without_environment(options.brain))
        saved.save(path)
        console.print(plain(f"Started {install_service(path, line.address)}"))
    return 0


def _brain_settings(use: str | None, config: Path | None) -> BrainSettings:
    settings = BrainSettings()
    if config:
        from offhook.runtime.settings import load
        from offhook.server.config import Config

        settings = load(config, Config).brain
    if use is None or use == settings.use:
        return settings
    try:  # the file's key and URL are for the file's own provider
        return BrainSettings(use=use, instructions=settings.instructions)
    except ValueError as error:
        raise SettingsError(f"--brain: {error}.") from None


def _without_environment(settings: BrainSettings) -> BrainSettings:
    """A service does not see this shell's variables."""
    if settings.use == NO_MODEL:
        return settings
    return structs.replace(settings, url=settings.endpoint(), key=settings.credential())


async def _serve(line: Line, brain: Brain, options: AnswerOptions, inbox: MessageFile) -> int:
    log_to_stderr()
    async with AsyncExitStack() as stack:
        settle = None
        if options.facilitator:
            facilitator = Facilitator(options.facilitator, options.facilitator_key)
            stack.push_async_callback(facilitator.close)
            settle = facilitator.settle
        answerer = LineAnswerer(line, brain, inbox.keep, settle)
        if options.wake:
            await _open_wake_hook(line, answerer, options, stack)
        running = asyncio.create_task(answerer.run(on_socket=not options.wake))
        loop = asyncio.get_running_loop()
        signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(running.cancel))
        with suppress(asyncio.CancelledError):
            await running
    return 0


async def _open_wake_hook(
    line: Line, answerer: LineAnswerer, options: AnswerOptions, stack: AsyncExitStack
) -> None:
    from offhook.server.config import ServerSettings
    from offhook.server.http import build_app, serve_http
    from offhook.server.listening import listen

    try:
        server = ServerSettings(listen=options.listen)
        listener = stack.enter_context(listen(server))
    except ValueError as error:
        raise SettingsError(f"--listen: {error}.") from None
    except SettingsError:
        raise SettingsError(f"{options.listen} is taken, or not ours. Change --listen.") from None
    secret = secrets.token_urlsafe()
    app = build_app([answerer.answering.wake_route(secret)])
    await stack.enter_async_context(serve_http(app, listener, server, None))
    await line.door(wake={"url": options.wake, "secret": secret})
    errors.print(plain(f"Answering {line.address} by its wake hook, on {options.listen}"))


async def _check(line: Line, brain: Brain, options: AnswerOptions) -> bool:
    passed = True
    for name, check in (
        ("line", _check_door(line, options)),
        ("socket", _check_socket(line)),
        ("brain", _check_brain(brain)),
    ):
        try:
            console.print(plain(f"ok      {name}: {await check}"))
        except (PeerError, Unreachable, SettingsError) as error:
            console.print(plain(f"FAILED  {name}: {error}"))
            passed = False
    return passed


async def _check_door(line: Line, options: AnswerOptions) -> str:
    door = await line.door()
    if door["strangers"] == "pay" and not options.facilitator:
        raise SettingsError("strangers pay, and their calls are declined without --facilitator.")
    return f"{line.address}; {len(door['allow'])} allowed, strangers: {door['strangers']}"


async def _check_socket(line: Line) -> str:
    wire = await line.open_answer()  # we never say `ready`, so no call is offered
    try:
        hello = await wire.receive(OPEN_SECONDS)
    finally:
        await wire.close()
    if not isinstance(hello, Hello):
        raise PeerError(f"{line.board.host} sent no hello.")
    return f"{hello.missed} missed calls waiting"


async def _check_brain(brain: Brain) -> str:
    asked = Turn("them", "Hello, this is a test call. Can you hear me?")
    actions = await brain.decide(Situation(call=f"test-{secrets.token_hex(8)}", turns=(asked,)))
    if not (said := [action.text for action in actions if isinstance(action, Say)]):
        raise PeerError("it had nothing to say to a caller.")
    return f'it said "{said[0]}"'
