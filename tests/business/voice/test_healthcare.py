"""ATEP 9 holds for speech too."""

import asyncio

import pytest

from offhook.conversation.brains.brain import Brain
from tests.support.dialling import NUMBER, booked, dial
from tests.support.parties import CLINIC


@pytest.fixture
async def clinic(world):
    return await world.business(healthcare=True, records=True)


def on_disk(clinic):
    files = [path for path in clinic.runtime.data.rglob("*") if path.is_file()]
    return b"".join(path.read_bytes() for path in files).lower()


async def test_a_record_takes_name_and_number_and_every_refusal_is_alike(world, clinic):
    real, clock, refusals = await booked(world, clinic), asyncio.get_running_loop().time, set()
    for reference, number, name in [
        (real, NUMBER, "Kim Lee"),
        (real, NUMBER.replace("two", "six"), "Kim Lee"),
        (real, NUMBER.replace("two", "six"), "Alex Example"),
        ("AAAA2222", NUMBER, "Alex Example"),
    ]:
        person = await dial(world, clinic)
        began = clock()
        await person.say("Can you check my appointment?", reference, number, name)
        refusals.add((*person.heard, round(clock() - began)))
    assert len(refusals) == 1
    assert "neither confirm nor deny" in person.heard[-1]
    person = await dial(world, clinic)
    told = await person.say("Can you check my appointment?", real, NUMBER, "alex example")
    assert "Yes, that is booked: Check-up" in told


@pytest.mark.parametrize(
    "turns",
    [
        ["I'd like to book, my gallbladder hurts"],
        ["Book a check-up tomorrow at ten", "well it's about my gallbladder pain"],
        ["Can I leave a message?", "My gallbladder is playing up again", "Kim Lee"],
    ],
)
async def test_clinical_talk_goes_to_a_person_and_is_not_stored(world, clinic, turns):
    person = await dial(world, clinic)
    assert "a matter for our staff" in await person.say(*turns)
    await person.say("yes please", *([] if "Kim Lee" in turns else ["Kim Lee"]), NUMBER)
    report = await person.hang_up()
    assert [each.message.text for each in await clinic.inbox.messages()] == ["Please call back."]
    assert "yes please" in [turn.text for turn in (await clinic.archive.call(report.id)).transcript]
    assert b"gallbladder" not in on_disk(clinic)


async def test_words_that_no_list_knows_reach_neither_the_store_nor_a_brain(world, clinic):
    class Listening(Brain):
        async def propose(self, situation):
            asked.append(situation.turns[-1].text)
            return []

    asked, clinic.brain = [], Listening()
    for question in ("What about my gallbladder?", "Where do I park?"):
        person = await dial(world, clinic)
        await person.say(question)
        await person.hang_up()
    assert asked == ["Where do I park?"]
    assert b"gallbladder" not in on_disk(clinic)


async def test_a_service_with_a_clinical_name_can_be_booked(world):
    services = [{"id": "blood", "name": "Blood test", "minutes": 30}]
    clinic = await world.business(healthcare=True, desk={**CLINIC["desk"], "services": services})
    assert await clinic.desk.lookup(await booked(world, clinic, "blood test"))


async def test_a_message_about_scheduling_is_kept(world, clinic):
    person = await dial(world, clinic)
    await person.say("Leave a message", "I will be ten minutes late tomorrow", "Kim Lee", NUMBER)
    (taken,) = await clinic.inbox.messages()
    assert taken.message.text == "I will be ten minutes late tomorrow"
