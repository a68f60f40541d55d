"""`offhook practice`."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal
from urllib.parse import urlsplit

from offhook.cli.ui.display import download_bar
from offhook.cli.ui.logs import log_to_stderr
from offhook.cli.ui.options import ANY_CASE
from offhook.cli.ui.output import console, plain
from offhook.errors import UsageError
from offhook.legs.leg import Phone
from offhook.legs.sip import SipSettings, open_sip_phone
from offhook.legs.speech import open_speech
from offhook.legs.speech_settings import SpeechSettings
from offhook.runtime.settings import load
from offhook.server import trial
from offhook.server.certificates import kept_certificates
from offhook.server.config import Config
from offhook.testing.practice import PEERS, open_atep_peer
from offhook.testing.practice.atep import NUMBER

Name = Literal["atep", "dialtone", "bot", "yes-bot", "menu", "voicemail", "person"]


async def practice(
    name: Annotated[Name, ANY_CASE], /, *, listen: str = trial.HOST, config: Path | None = None
) -> int:
    """Answer SIP calls as a practice restaurant, until Ctrl-C. Call it with any agent.

    Parameters
    ----------
    name
        Who answers: an ATEP agent, a DIALTONE bot, a plain bot, a bot that says yes to anything,
        a menu, voicemail, or a scripted person.
    listen
        The IP address, with or without a port, at which to answer.
    config
        A settings file whose [speech] table applies.
    """
    try:
        settings = SipSettings(number=NUMBER, listen=listen)
    except ValueError as problem:
        raise UsageError(str(problem)) from None
    speaking = load(config, Config).speech if config else SpeechSettings()
    log_to_stderr()
    async with AsyncExitStack() as stack:
        progress = stack.enter_context(download_bar())
        speech = await stack.enter_async_context(open_speech(speaking, "ATEP.", progress))
        if name != "atep":  # which needs ears only if a call falls back to voice
            await speech.load_ears()
        phone = await stack.enter_async_context(open_sip_phone(settings, *speech))
        if name == "atep":
            about = await _start_atep(phone, phone.address, stack)
        else:
            phone.answer_with(PEERS[name])
            about = PEERS[name].about
        console.print(plain(f"Answering at {phone.address} as {about}."))
        await asyncio.Event().wait()
    return 0


async def _start_atep(phone: Phone, address: str, stack: AsyncExitStack) -> str:
    """It joins this machine's trial, whose callers trust its certificate and find its card."""
    folder = stack.enter_context(TemporaryDirectory(prefix="offhook-practice-"))
    tls = kept_certificates(trial.home())
    business = await stack.enter_async_context(open_atep_peer(Path(folder), tls, phone))
    card = business.identity.url
    sip_port = int(address.partition(";")[0].rpartition(":")[2])
    trial.add(trial.TrialListing(folder, urlsplit(card).port or 0, NUMBER, sip_port))
    return f"an ATEP agent. Its number is {NUMBER}, its card is {card}, and its CA is {tls.ca}"
