"""A real llama.cpp server leads the reception, from the request to the goodbye."""

import pytest

from offhook.business.voice.brain import ReceptionBrain
from offhook.conversation.brains import policy
from offhook.conversation.brains.settings import BrainSettings, open_brain
from offhook.testing.virtual_time import real_time
from tests.support.dialling import dial, tomorrow
from tests.support.llama import llama_url  # noqa: F401
from tests.support.puppet import bookings

TURNS = {
    "Book a check-up tomorrow at ten.": "What name",
    "Kim Lee": "calling from?",
    "Yes.": "Is that right?",
    "That's right.": "You're booked",
    "No, that's all. Bye.": "Goodbye",
}


@pytest.mark.peers
async def test_a_real_model_leads_a_whole_call(world, clinic, llama_url, monkeypatch):  # noqa: F811
    monkeypatch.setattr(policy, "THINKING_S", 100)  # for a busy test machine
    monkeypatch.setattr(ReceptionBrain, "propose", None)  # so the built-in brain cannot step in
    async with open_brain(BrainSettings(use="local:x", url=llama_url, leads=True)) as model:
        stream, called = model.stream, []

        async def in_real_time(situation):
            with real_time():
                actions = [each async for each in stream(situation)]
            called.extend(each.name for each in actions)
            for action in actions:
                yield action

        model.stream, clinic.brain = in_real_time, model
        person = await dial(world, clinic)
        for turn, reply in TURNS.items():
            await person.leg.say(turn)
            assert reply in await person.hear(300)
    assert [each.start for each in await bookings(clinic)] == [tomorrow(clinic, 10)]
    assert called == ["find_times", "ask", "ask", "read_back", "commit", "ask", "hang_up"]
