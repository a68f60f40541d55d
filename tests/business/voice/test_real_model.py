"""A real llama.cpp server leads the reception."""

import pytest
from msgspec.structs import replace

from offhook.conversation.brains import policy
from offhook.conversation.brains.brain import Brain
from offhook.conversation.brains.settings import BrainSettings, open_brain
from offhook.testing.virtual_time import real_time
from tests.support.dialling import NUMBER, dial, tomorrow
from tests.support.llama import llama_url  # noqa: F401
from tests.support.puppet import bookings


class OneToolAtATime(Brain):
    """The model is too small to choose among many, so it is shown only the step that is due."""

    leads = True

    def __init__(self, model):
        self.model, self.accepted = model, []

    async def propose(self, situation):
        self.accepted += [each.call.name for each in situation.results[-1:] if each.ok]
        record = situation.record
        due = "read_back" if record.get("time_is_free") else "find_times"
        due = "commit" if record.get("caller_said_yes") else due
        if "errand" not in record:
            return []
        tools = tuple(each for each in situation.tools if each.name == due)
        with real_time():
            return await self.model.propose(replace(situation, tools=tools))


@pytest.mark.peers
async def test_a_real_model_books_through_the_tools(world, clinic, llama_url, monkeypatch):  # noqa: F811
    monkeypatch.setattr(policy, "THINKING_S", 100)
    settings = BrainSettings(use="local:x", url=llama_url, max_tokens=32, leads=True)
    async with open_brain(settings) as model:
        clinic.brain = brain = OneToolAtATime(model)
        person = await dial(world, clinic)
        await person.leg.say(f"Book a check-up tomorrow at ten. My name is Kim Lee, on {NUMBER}.")
        while "Is that right?" not in await person.hear(300):
            pass
        await person.leg.say("Yes.")
        while "You're booked" not in await person.hear(300):
            pass
    assert [each.start for each in await bookings(clinic)] == [tomorrow(clinic, 10)]
    assert {"find_times", "commit"} <= set(brain.accepted)
