"""Checks of the carrier, of speech, and of keypad tones."""

import asyncio
from contextlib import suppress
from importlib import import_module

from msgspec import structs

from offhook.audio.dtmf import KeyDetector, tones
from offhook.audio.g711 import MU_LAW
from offhook.errors import Unreachable, needs_extra
from offhook.integrations.twilio.settings import TwilioSettings
from offhook.legs.leg import HungUp, KeyHeard, Leg
from offhook.legs.sip import SipSettings, TrunkSettings, open_sip_phone
from offhook.legs.speech.recordings import Recordings, read_recording
from offhook.legs.speech.whisper import WhisperEars
from offhook.legs.speech_settings import SpeechSettings
from offhook.protocols.atep.handshake import STANDARD_PACE_MS
from offhook.server.doctor.carriers import check_trunk_settings
from offhook.server.doctor.finding import FailedCheck, Skipped

KEYS = "#0123456789#"
ROUND_TRIP_SECONDS = 30


async def trunk(settings: SipSettings, *, answers: bool, is_up: bool) -> str:
    """Check the SIP trunk.

    `answers` says whether any business takes calls, and `is_up` whether it is being served.
    """
    account = settings.trunk
    if account is None:
        raise Skipped("There is no [phone.trunk], so only `routes` and sip: addresses are called.")
    check_trunk_settings(settings, account, answers=answers)
    address = settings.listen_address
    on_any_port = structs.replace(settings, listen=address.host if address else None)
    if account.register and not (answers and is_up):  # registering again could take its calls
        async with open_sip_phone(on_any_port, Recordings({})):
            if not settings.public_address:
                return f"{account.server} let us register."
    return await _pinged(on_any_port, account)


async def _pinged(settings: SipSettings, account: TrunkSettings) -> str:
    with needs_extra("phone", "Calling over SIP"):
        from offhook.legs.sip.gateway import NO_CONNECTION, NOT_IN_DNS
        from offhook.legs.sip.stack import explain, ping_trunk

    ping = await ping_trunk(settings, account)
    if ping is None or ping.status in (NOT_IN_DNS, NO_CONNECTION):
        why = explain(ping.status if ping else None, "", settings)
        raise Unreachable(f"Could not reach {account.server}: {why}")
    # A carrier answers a registered phone wherever its packets come from.
    if ping.seen != ping.shown and (settings.public_address or not account.register):
        raise FailedCheck(
            f"We give our address as {ping.shown}, but {account.server} sees us at {ping.seen}.",
            f'Set `public_address = "{ping.seen}"` under [phone], and forward the port in '
            "`listen` and the `rtp_ports` to this machine.",
        )
    return (
        f"{account.server} answers ({ping.status}) and sees us at {ping.seen}. Only a call would "
        "try the password and the forwarded ports."
    )


async def twilio(settings: TwilioSettings) -> str:
    from offhook.integrations.twilio.calls import TwilioCalls

    async with TwilioCalls(settings) as calls:
        status, kind = await calls.account()
    if status != "active":
        raise FailedCheck(
            f"The Twilio account is {status}.", "See its billing in Twilio's console."
        )
    trial = " It is a trial, so it calls only verified numbers." if kind == "Trial" else ""
    return f"Twilio accepts the credentials.{trial}"


async def speech(settings: SpeechSettings) -> str:
    """Check the voice and the ears, without downloading anything."""
    if settings.synthesis or settings.transcription:
        import_module("offhook.legs.speech.endpoints")
    local = {"piper": settings.synthesis, "faster_whisper": settings.transcription}
    with needs_extra("speech", "Speaking and hearing on this machine"):
        for module in (name for name, endpoint in local.items() if endpoint is None):
            import_module(module)
    if settings.hello:
        read_recording(settings.hello)
    if settings.model_folder and not settings.transcription:
        await WhisperEars(settings.model_folder).load()
    return "What it needs is installed. No endpoint or download was tried."


async def tones_over_sip(settings: SipSettings) -> str:
    """A real call from a phone on loopback to itself, which sends back the keys that it heard."""

    async def echo(leg: Leg) -> None:
        await leg.press(await _keys_heard(leg))
        await leg.ended.wait()

    heard = ""
    # On "auto" we would agree on events with ourselves, and tones are the harder case.
    dtmf = "in-band" if settings.dtmf == "auto" else settings.dtmf
    async with open_sip_phone(SipSettings(dtmf=dtmf), Recordings({})) as phone:
        phone.answer_with(echo)
        with suppress(TimeoutError):
            async with asyncio.timeout(ROUND_TRIP_SECONDS):
                leg = await phone.dial(phone.address)
                await leg.press(KEYS)
                heard = await _keys_heard(leg)
    return _compared(heard, f"a SIP call on loopback ({dtmf})")


async def tones_in_band() -> str:
    sound = MU_LAW.decode(MU_LAW.encode(tones(KEYS, STANDARD_PACE_MS, STANDARD_PACE_MS)))
    return _compared(KeyDetector().feed(sound), "G.711, in this process")


async def _keys_heard(leg: Leg) -> str:
    keys = ""
    while keys.count("#") < 2 and not isinstance(event := await leg.next_event(), HungUp):
        keys += event.key if isinstance(event, KeyHeard) else ""
    return keys


def _compared(heard: str, way: str) -> str:
    if heard != KEYS:
        raise FailedCheck(
            f"We pressed {KEYS}, and heard {heard or 'nothing'}, through {way}.",
            "A starved machine drops audio: free a core. A firewall must allow UDP on loopback.",
        )
    return f"{KEYS} came back through {way}. The carrier's path was not tried."
