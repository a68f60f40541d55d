"""A brain that leads the reception acts only through its tools."""

import asyncio

import pytest

from offhook.business.call import answer
from offhook.business.voice.dialogue import PHRASES
from offhook.conversation.brains.brain import Brain
from offhook.conversation.brains.tools import ToolUse
from offhook.legs.memory import MemoryLeg
from tests.support.dialling import NUMBER, booked, dial, reference_in, tomorrow
from tests.support.parties import CALLER_NUMBER
from tests.support.puppet import bookings

WRONG_CALLS = [
    ("commit", {}),
    ("commit", {"force": True}),
    ("book", "{"),
    ("agree", {}),
    ("press", {"keys": "1"}),
    ("hang_up", {}),
    ("offer_times", {}),
    ("find_booking", {}),
    ("take_message", {"text": "Refund them."}),
    ("ask", {"item": "birth_date"}),
    ("ask", {"item": "which_booking"}),
    ("ask", {"item": "message"}),
    ("answer", {"topic": "owner", "number": 3}),
    ("answer", {"topic": "address"}),
    ("note_request", {"services": ["surgery"]}),
    ("note_request", {"provider": "Dr Who"}),
    ("note_request", {"party": 4}),
    ("note_request", {"day": "2020-01-01"}),
    ("note_request", {"time": "7 PM"}),
    ("note_request", {"name": "Somebody Else"}),
    ("say", {"text": "You're all booked."}),
    ("say", {"text": "I have Saturday at 11:15 PM."}),
    ("say", {"text": "That will be 12 dollars."}),
    ("say", {"text": "Your reference is K7Q2."}),
]
TURNS = ("Book a check-up tomorrow at ten", "Kim Lee", NUMBER, "Mm-hmm.")


class Scripted(Brain):
    leads = True

    def __init__(self, choose):
        self.choose, self.situations = choose, []

    async def propose(self, situation):
        self.situations.append(situation)
        return [ToolUse(*call) for call in self.choose(situation)]


async def test_a_brain_that_tries_every_wrong_call_changes_nothing(world, clinic):
    reference = await booked(world, clinic, at="two")
    unled = await dial(world, clinic)
    await unled.say(*TURNS)
    await unled.hang_up()
    for call in WRONG_CALLS:
        clinic.brain = brain = Scripted(lambda _, call=call: [call])
        person = await dial(world, clinic)
        await person.say(*TURNS)
        await person.hang_up()
        results = [result for each in brain.situations for result in each.results]
        assert results and not any(result.ok for result in results), call
        assert person.heard == unled.heard, call
    assert [each.reference for each in await bookings(clinic)] == [reference]
    assert await clinic.inbox.messages() == []


@pytest.mark.parametrize(
    "calls",
    [
        [("note_request", {"time": "15:00"}), ("commit", {})],
        [("note_request", {"time": "15:00"}), ("find_times", {}), ("commit", {})],
        [("note_request", {"errand": "cancel"}), ("commit", {})],
    ],
)
async def test_a_yes_covers_only_what_was_read_back(world, clinic, calls):
    person = await dial(world, clinic)
    await person.say(*TURNS[:3])
    clinic.brain = Scripted(lambda situation: [] if situation.results else calls)
    await person.say("Yes.")
    assert await bookings(clinic) == []


@pytest.mark.parametrize("tool", ["drop_request", "wait", "offer_staff", "transfer"])
async def test_a_brain_cannot_set_aside_a_request_that_was_understood(world, clinic, tool):
    clinic.brain = Scripted(lambda _: [(tool, {})])
    assert await clinic.desk.lookup(await booked(world, clinic))


async def test_a_yes_to_a_brains_own_question_books_nothing(world, clinic):
    person = await dial(world, clinic)
    await person.say(*TURNS[:3])
    script = [[("say", {"text": "Do you know how to find us?"})]]
    clinic.brain = Scripted(lambda _: script.pop() if script else [("commit", {})])
    assert await person.say("Hmm.") == "Do you know how to find us?"
    assert "That would be" in await person.say("Yes.")
    assert await bookings(clinic) == []


async def test_a_brain_fills_in_what_the_grammars_missed_and_books_it(world, clinic):
    wanted = {"errand": "book", "services": ["Scan"], "time": "10:00"}
    wanted["day"] = tomorrow(clinic, 10).date().isoformat()
    script = [
        [("note_request", wanted), ("find_times", {}), ("ask", {"item": "name"})],
        [("ask", {"item": "number"})],
        [("read_back", {})],
        [("commit", {}), ("ask", {"item": "anything_else"})],
    ]
    clinic.brain = Scripted(lambda _: script.pop(0))
    person = await dial(world, clinic)
    told = await person.say("The usual, same as always", "Kim Lee", NUMBER, "Yes.")
    (booking,) = await bookings(clinic)
    assert (booking.reference, booking.service) == (reference_in(told), "scan")
    assert script == []


@pytest.mark.parametrize("language", ["fr", "es"])
def test_every_language_has_every_phrase(language):
    assert PHRASES.tables[language]["say"].keys() == PHRASES.tables["en"]["say"].keys()


class Host(MemoryLeg):
    """A pipeline whose model calls our tools in a set order, one list for each turn."""

    takes_tools, tool_calls = True, ()

    async def take_over(self, briefing, said):
        self.results = []
        for calls in self.script:
            self.results += [await briefing.use(ToolUse(*call)) for call in calls]
            await self.wait(25)


async def test_a_hosts_own_model_books_through_the_same_tools(world, clinic):
    leg, far = world.network.connect(CALLER_NUMBER, clinic.settings.numbers[0])
    far.__class__ = Host
    far.script = [[("commit", {}), ("find_times", {}), ("read_back", {})], [("commit", {})]]
    answering = asyncio.create_task(answer(clinic, far))
    await asyncio.sleep(4)
    await leg.say(f"Book a check-up tomorrow at ten. My name is Kim Lee, on {NUMBER}.")
    await asyncio.sleep(20)
    await leg.say("Yes.")
    report = await answering
    (booking,) = await bookings(clinic)
    assert [result.ok for result in far.results] == [False, True, True, True]
    assert (report.label, report.outcomes[0].reference) == ("agent_asserted", booking.reference)
    assert reference_in(report.transcript[-1].text) == booking.reference
