"""What the tests of Pipecat and LiveKit share. They run on the stand-in carrier, in virtual time.

The frameworks are real. Their recognizers, models and voices follow a `Script`.
"""

import asyncio
import importlib.util
import sys
import time
from contextlib import nullcontext
from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import pytest

from offhook.audio.activity import Utterance, VoiceActivity
from offhook.audio.pcm import resample
from offhook.runtime import clock
from tests.legs.support import babble
from tests.support.carrier import babbling, node_on, open_carrier
from tests.support.commands import ROOT
from tests.support.parties import CALLER_NUMBER, CLINIC, CLINIC_NUMBER, PLATFORM

STAFF = "+14635550177"
STAFFED_CLINIC = {**CLINIC, "staff": STAFF, "human_available": "always"}
GREETING = "Cedar Grove, Dana speaking."
REQUEST = "I'd like to book a check-up for Friday at 10 AM, under the name Alex Example."
CONFIRMATION = "Uh, hang on, my computer's slow today. Yep, you're booked, Friday at 10."
CONFIRMED = "Uh, hang on, my computer's so slow. Yep, you're booked."
BOOKED = "You are booked for a check-up on Friday at 10 AM."
PATIENCE_SECONDS = 60


class Script:
    def __init__(self):
        self.hears = []
        """The words of each utterance in turn. Any further ones have none."""
        self.reply = REQUEST
        self.tool = None
        """One that the model calls before it replies."""
        self.calls = []
        """Offhook's tools that the model calls, one each time that it runs, in place of a reply."""
        self.prompts = []
        """What the model was given each time that it ran, as roles and texts."""
        self.spoken = []
        self._activity = VoiceActivity()

    def recognize(self, pcm, rate):
        samples = np.frombuffer(pcm, np.int16)[:: rate // 8000]
        ended = [each for each in self._activity.feed(samples) if isinstance(each, Utterance)]
        return [self.hears.pop(0) for _ in ended if self.hears]

    def synthesize(self, text, rate):
        self.spoken.append(text)
        return resample(babble(800), 8000, rate).tobytes()

    async def model_has_run(self, times):
        await until(lambda: len(self.prompts) >= times)

    @property
    def notes(self):
        return [text for role, text in self.prompts[-1] if role == "system"][-1]


async def until(condition):
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not condition():
            await asyncio.sleep(0.05)


def receptionist(script):
    """A person who knows no ATEP: they greet, hear the request, confirm it and hang up."""
    script.hears += [GREETING, CONFIRMATION]

    async def person(call):
        await call.say(800)
        await script.model_has_run(1)
        await asyncio.sleep(1.5)
        await call.say(800)
        await script.model_has_run(2)
        call.end()

    return person


def receptionist_with_an_offer(script):
    """They offer a time. The model tries a wrong one first, and acts only through our tools."""
    day = clock.now().date() + timedelta(3)
    offer = f"Um, let's see, I've got {day:%A %B} {day.day} at 10 AM."
    script.hears += [GREETING, offer, CONFIRMED, "Yep, that's right.", "Uh, the code is 4 8 2 1 3."]
    script.calls += [
        ("state_request", {}),
        ("accept_time", {"day": str(day), "time": "11:00"}),
        ("accept_time", {"day": str(day), "time": "10:00"}),
        ("read_back", {}),
        ("ask", {"topic": "code"}),
        ("hang_up", {}),
    ]

    async def person(call):
        await call.say(800)
        for ours in ("I'd like to book", "Yes, ", "So that's", "Could you give"):
            await until(lambda ours=ours: any(each.startswith(ours) for each in script.spoken))
            await asyncio.sleep(1.5)
            await call.say(800)
        await call.over.wait()

    return person


def load_example(name):
    spec = importlib.util.spec_from_file_location(name, ROOT / "examples" / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Town:
    """Our nodes: on the carrier when they are the far end, and with no phone behind a framework."""

    def __init__(self, world, carrier):
        self.world, self.carrier = world, carrier

    async def far_clinic(self):
        tables = {"business": STAFFED_CLINIC}
        node = await node_on(self.carrier, self.world, "clinic.example", CLINIC_NUMBER, **tables)
        return node.business

    async def far_caller(self):
        tables = {"caller": PLATFORM}
        node = await node_on(self.carrier, self.world, "caller.example", CALLER_NUMBER, **tables)
        return node.caller

    async def node(self, **tables):
        config = self.world.config("platform.example", **tables)
        return await self.world.stack.enter_async_context(self.world.open(config, CLINIC_NUMBER))

    async def stand_in_for_settings(self, monkeypatch, **tables):
        """The node that a program gets from `offhook.open_node()`."""
        node = await self.node(**tables)
        monkeypatch.setattr("offhook.open_node", lambda: nullcontext(node))
        return node

    def end_that_dialled(self, number):
        return next(call for call in self.carrier.calls.values() if call.dialled == number)


@pytest.fixture
async def town(world, certificates, monkeypatch):
    monkeypatch.setattr("offhook.server.phones.open_speech", babbling)
    carrier = await world.stack.enter_async_context(open_carrier(certificates))
    carrier.numbers[STAFF] = lambda call: call.over.wait()
    return Town(world, carrier)


def share_our_clock(package, monkeypatch):
    """A framework paces its audio by `time`, which must keep step with a virtual loop."""
    loop = asyncio.get_running_loop()
    ours = {
        "time": clock.timestamp,
        "monotonic": loop.time,
        "perf_counter": loop.time,
        "monotonic_ns": lambda: int(loop.time() * 1e9),
    }
    for name, module in list(sys.modules.items()):
        if name.startswith(package) and vars(module).get("time") is time:
            monkeypatch.setattr(module, "time", SimpleNamespace(**vars(time) | ours))
