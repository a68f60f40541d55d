"""Small things that the tests of legs share."""

import asyncio

import numpy as np

from offhook.audio.pcm import count, to_samples
from offhook.legs.leg import HungUp, KeyHeard
from offhook.legs.sip.address import SipAddress

CALLER, BUSINESS = "+14635550142", "+14635550100"
FRAMES = ["#1#", "#114635550100#", "#04831#"]
PATIENCE_SECONDS = 40


def babble(milliseconds):
    """Something like speech: the harmonics of a wandering pitch, in syllables."""
    seconds = np.arange(count(milliseconds)) / 8000
    phase = np.cumsum(140 + 40 * np.sin(2 * np.pi * 3 * seconds)) * 2 * np.pi / 8000
    voiced = sum(np.sin(harmonic * phase) for harmonic in range(2, 18))
    return to_samples(700 * voiced * np.sin(2 * np.pi * 2.5 * seconds) ** 2)


def music(milliseconds):
    """Something like hold music: a chord with overtones, which changes three times a second."""
    seconds = np.arange(count(milliseconds)) / 8000
    pitch = 196 * 2 ** (np.array([0, 5, 7, 2, 9, 4, 7])[(seconds * 3).astype(int) % 7] / 12)
    phase = np.cumsum(pitch) * 2 * np.pi / 8000
    notes = [note * overtone for note in (1, 1.26, 1.5) for overtone in (1, 2, 3)]
    return to_samples(700 * sum(np.sin(note * phase) for note in notes) * (1.5 - seconds * 3 % 1))


class BabblingVoice:
    async def render(self, text):
        return babble(400 * len(text.split()))


async def events_until(leg, kind):
    events = []
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not events or not isinstance(events[-1], kind | HungUp):
            events.append(await leg.next_event())
    return events


def keys_in(events):
    return "".join(event.key for event in events if isinstance(event, KeyHeard))


async def next_keys(leg, number):
    return "".join([keys_in(await events_until(leg, KeyHeard)) for _ in range(number)])


def port_of(phone):
    return SipAddress.parse(phone.address).port


def answered_by(phone):
    """A queue of the legs that `phone` answers, each left up until one end hangs up."""
    legs = asyncio.Queue()

    async def keep(leg):
        legs.put_nowait(leg)
        await leg.ended.wait()

    phone.answer_with(keep)
    return legs
