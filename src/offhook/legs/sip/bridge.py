"""Joins two SIP calls through us, for a far end that will not take a transfer."""

import asyncio
from contextlib import suppress

import baresip

from offhook.legs.sip.leg import NO_AUDIO, POLL_MS, READ_BYTES, hang_up

LONGEST_SECONDS = 2 * 3600
MAX_QUEUED_BYTES = 8000
"""Half a second. Two clocks drift apart, and dropping audio is better than ever more delay."""


async def bridge(one: baresip.Call, other: baresip.Call) -> None:
    """Pass audio both ways until either call ends, and then end both. None of it is kept."""
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(LONGEST_SECONDS):
                while baresip.CallState.CLOSED not in (one.state, other.state):
                    _pass_audio(one, other)
                    _pass_audio(other, one)
                    await asyncio.sleep(POLL_MS / 1000)
    finally:
        await asyncio.gather(hang_up(one), hang_up(other))


def _pass_audio(source: baresip.Call, sink: baresip.Call) -> None:
    with suppress(*NO_AUDIO):
        pcm = source.audio.read(READ_BYTES)
        if pcm and sink.audio.info().tx_buffered < MAX_QUEUED_BYTES:
            sink.audio.write(pcm)
