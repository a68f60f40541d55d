"""What a caller by voice may do: consent, delegations, review and quotas."""

from datetime import timedelta

import pytest

import offhook
from offhook.business.voice.review import ReviewQueue
from offhook.conversation.talk import Talk
from tests.support.dialling import NUMBER, booked, dial, tomorrow
from tests.support.puppet import Puppet, bookings

ASK = "Book a check-up tomorrow at {}"


@pytest.mark.parametrize(
    "answer",
    [
        "Fifty dollars? Are you sure?",
        "Yeah, that's too much, I'll keep it",
        "Okay, and how much is that",
        "Okay, hmm, I need to ask my wife first",
        "Alright, well, my sister has the car then",
    ],
)
async def test_talking_on_is_no_consent(world, clinic, answer):
    reference = await booked(world, clinic, "scan")
    for turns in [(ASK.format("two"), "Kim Lee"), ("I need to cancel", " ".join(reference))]:
        person = await dial(world, clinic)
        assert "?" in await person.say(*turns, NUMBER, answer)
        await person.hang_up()
        assert [each.reference for each in await bookings(clinic)] == [reference]


@pytest.mark.parametrize("change", ["Oh, make it eleven", "Sorry, can you move that to 11?"])
async def test_second_thoughts_move_the_booking_and_make_no_other(world, clinic, change):
    person = await dial(world, clinic)
    await person.say(ASK.format("ten"), "Kim Lee", NUMBER, "yes", change, "yes")
    assert [each.start for each in await bookings(clinic)] == [tomorrow(clinic, 11)]


async def test_a_week_from_tomorrow_is_not_tomorrow(world, clinic):
    person = await dial(world, clinic)
    await person.say("Book a check-up a week from tomorrow at ten", "Kim Lee", NUMBER, "yes")
    assert [each.start for each in await bookings(clinic)] == [tomorrow(clinic, 10) + timedelta(7)]


@pytest.mark.parametrize(
    ("delegation", "revoked", "made"),
    [
        ({}, False, 2),
        ({}, True, 0),
        ({"caps": {"max_bookings": 1}}, False, 1),
        ({"caps": {"date_window": {"start": "2020-01-01", "end": "2020-01-02"}}}, False, 0),
        ({"scope": ["availability"]}, False, 0),
    ],
)
async def test_a_fallback_widens_no_delegation(world, caller, clinic, delegation, revoked, made):
    puppet = await Puppet(world, caller, clinic).delegated(**delegation)
    await puppet.send("fallback", {"reason": "By voice, please."})
    if revoked:
        await caller.platform.runtime.store.execute("UPDATE caller_delegations SET revoked = 1")
    talk = Talk(puppet.call)
    for turn in (ASK.format("ten"), "Yes.", ASK.format("two"), "Yes."):
        await talk.listen(30)
        await talk.say(turn)
    await talk.listen(30)
    assert len(await bookings(clinic)) == made


async def test_whoever_passes_for_a_person_is_reviewed_too(world):
    clinic = await world.business(human_review="yes")
    person = await dial(world, clinic)
    told = await person.say(ASK.format("ten"), "Kim Lee", NUMBER, "yes")
    assert "pending" in told and "reference" not in told
    assert (await bookings(clinic), await clinic.archive.receipts()) == ([], [])
    (waiting,) = await ReviewQueue(clinic).waiting()
    assert await ReviewQueue(clinic).approve(waiting.id) == "done"
    assert len(await clinic.archive.receipts()) == 1


async def test_callers_by_voice_have_quotas_of_their_own(world):
    clinic = await world.business(stranger_bookings=0, voice_bookings=2, voice_per_number=1)
    callers = [None, "+14635550150", "+14635550150", "+14635550151", "+14635550152"]
    served = []
    for hour, caller_id in enumerate(callers, 10):
        person = await dial(world, clinic, caller_id=caller_id)
        told = await person.say(ASK.format(f"{hour}:00"), "Kim Lee", NUMBER, "yes")
        served.append("You're booked" in told)
        await person.hang_up()
    assert served == [False, True, False, True, False]


async def test_a_booking_by_voice_leaves_us_a_receipt_of_our_own(world, clinic):
    person = await dial(world, clinic)
    await person.say(ASK.format("ten"), "Kim Lee", NUMBER, "yes")
    report = await clinic.archive.call((await person.hang_up()).id)
    proved, (booking,) = offhook.verify(report.bundle), await bookings(clinic)
    assert [signer.side for signer in proved.signers] == ["answerer"]
    assert (proved.receipt.reference, report.label) == (booking.reference, "agent_asserted")


async def test_a_patients_details_open_nothing_from_another_number(world):
    clinic = await world.business(healthcare=True)
    reference = " ".join(await booked(world, clinic))
    stranger = await dial(world, clinic, caller_id="+14635550177")
    told = await stranger.say("I need to cancel", reference, NUMBER, "Alex Example")
    assert told.startswith("I can neither confirm nor deny")


async def test_a_fallback_opens_no_booking_of_anothers(world, caller, clinic):
    reference = " ".join(await booked(world, clinic))
    puppet = await Puppet(world, caller, clinic).delegated()
    await puppet.send("fallback", {"reason": "By voice, please."})
    talk = Talk(puppet.call)
    await talk.say(f"I need to cancel reference {reference}")
    assert "can't find a booking" in await talk.listen(30)
