"""Machines at the reception: DIALTONE, plain bots, and ATEP sessions that go on by voice."""

import asyncio
from datetime import timedelta

import pytest

from offhook.business.voice.review import ReviewQueue
from offhook.legs.leg import WordsHeard
from offhook.protocols import dialtone
from tests.support.dialling import booked, dial, reference_in, tomorrow
from tests.support.parties import CALLER_NUMBER
from tests.support.puppet import CHALLENGE, Puppet, at, bookings, code

HELLO = "This is an AI assistant calling for Alex Example. Callback 4 6 3 5 5 5 0 1 4 2."
OFFER = f"{HELLO} Dialtone one, code four seven two."
REQUEST = "Request: check-up booking. Time: tomorrow at 10:00 AM. Name: Alex Example."
UNAVAILABLE = "ATEP unavailable, continuing by voice."


@pytest.mark.parametrize(
    ("offer", "request_"),
    [
        (OFFER, REQUEST),
        (
            "hi i'm an ai assistant dial tone 1 code for seventy-two",
            "request checkup booking time tomorrow at ten a m name alex example flexibility none",
        ),
    ],
)
async def test_a_dialtone_agent_is_acknowledged_and_answered_in_fields(
    world, clinic, offer, request_
):
    agent = await dial(world, clinic)
    assert await agent.say(offer) == dialtone.say_acknowledgement("472", "no")
    fields = dialtone.hear_fields(await agent.say(request_))
    (booking,) = await bookings(clinic)
    assert (fields["Status"], fields["Human review"]) == ("confirmed", "no")
    assert reference_in(fields["Code"]) == booking.reference
    assert (booking.start, booking.name) == (tomorrow(clinic, 10), "Alex Example")
    assert reference_in(await agent.say(request_)) == booking.reference
    report = await agent.hang_up()
    assert (report.counterpart, report.mode, report.label) == (
        "agent",
        "dialtone",
        "agent_asserted",
    )


async def test_a_dialtone_agent_is_offered_other_times_in_fields(world, clinic):
    await booked(world, clinic)
    agent = await dial(world, clinic)
    fields = dialtone.hear_fields(await agent.say(OFFER, REQUEST))
    assert (fields["Status"], "Code" in fields) == ("unavailable", False)
    assert "Status: confirmed" in await agent.say("Time: tomorrow at 10:30 AM.")


@pytest.mark.parametrize("review", ["no", "yes"])
async def test_a_request_that_was_misheard_is_taken_out_when_disowned(world, review):
    clinic = await world.business(human_review=review)
    agent = await dial(world, clinic)
    await agent.say(OFFER, REQUEST, "That is not what I asked for, so please take it out.")
    assert (await bookings(clinic), await ReviewQueue(clinic).waiting()) == ([], [])
    assert "What name" in await (await dial(world, clinic)).say("A check-up tomorrow at ten")


async def test_an_earlier_booking_is_not_undone_by_a_later_refusal(world, clinic):
    agent = await dial(world, clinic)
    await agent.say(OFFER, REQUEST, "Request: opening hours.", "Please don't book anything.")
    assert len(await bookings(clinic)) == 1


async def test_one_call_cannot_use_up_the_quota(world, clinic):
    agent = await dial(world, clinic)
    await agent.say(OFFER, *(REQUEST.replace("10:00 AM", f"{hour} PM") for hour in (1, 2, 3, 4)))
    assert len(await bookings(clinic)) == 3


async def asked_for_review(world):
    clinic = await world.business(human_review="yes")
    agent = await dial(world, clinic)
    assert dialtone.hear_review(await agent.say(OFFER)) == "yes"
    fields = dialtone.hear_fields(await agent.say(REQUEST))
    assert (fields["Status"], "Code" in fields) == ("pending", False)
    await agent.say(REQUEST)
    assert (await agent.hang_up()).label == "unverified"
    (waiting,) = await ReviewQueue(clinic).waiting()
    assert (waiting.contact, await bookings(clinic)) == (CALLER_NUMBER, [])
    return clinic, ReviewQueue(clinic), waiting


async def test_a_request_under_review_keeps_its_time_until_staff_approve(world):
    clinic, queue, waiting = await asked_for_review(world)
    await asyncio.sleep(600)
    person = await dial(world, clinic)
    assert "not available" in await person.say("A check-up tomorrow at ten")
    answers = await asyncio.gather(queue.approve(waiting.id), queue.approve(waiting.id))
    assert set(answers) == {"done", None}
    assert [each.reference for each in await bookings(clinic)] == [waiting.proposal.reference]
    assert (await queue.waiting(), await queue.decline(waiting.id)) == ([], False)


async def test_declining_a_request_frees_its_time(world):
    clinic, queue, waiting = await asked_for_review(world)
    assert await queue.decline(waiting.id)
    assert await queue.approve(waiting.id) is None
    assert "What name" in await (await dial(world, clinic)).say("A check-up tomorrow at ten")
    assert await bookings(clinic) == []


async def test_a_request_whose_time_has_passed_cannot_be_approved(world):
    _, queue, waiting = await asked_for_review(world)
    await asyncio.sleep(timedelta(days=2).total_seconds())
    assert (await queue.approve(waiting.id), await queue.waiting()) == ("failed", [])


async def test_a_plain_bot_is_answered_briefly(world, clinic):
    bot = await dial(world, clinic)
    read_back = await bot.say(f"{HELLO} I'd like to book a check-up for tomorrow at 10 AM.")
    assert read_back.endswith("at 10:00 AM, for Alex Example. Is that right?")
    assert (await bot.say("Yes, that is correct.")).endswith(". Anything else?")
    report = await bot.hang_up()
    assert (report.counterpart, report.mode) == ("agent", "bot")


async def test_a_business_that_accepts_no_agents_takes_no_booking_from_one(world):
    clinic = await world.business(accepts_agents="no")
    assert "don't accept calls" in await (await dial(world, clinic)).say(OFFER, REQUEST)
    assert await bookings(clinic) == []
    await booked(world, clinic)


async def test_a_frame_late_in_the_window_still_binds(world, caller, clinic):
    agent, puppet = await dial(world, clinic), Puppet(world, caller, clinic)
    assert await agent.say(HELLO) == "How can I help you?"
    await asyncio.sleep(0.5)
    await agent.leg.press("#1#")
    ack = await puppet.send("hello", puppet.hello(agent.leg.info.call_id))
    puppet.session = ack["session"]
    await asyncio.sleep(2)
    await agent.leg.press(f"#0{CHALLENGE}#")
    assert code(await puppet.send("bind", {"heard": ack["body"]["challenge"]})) == "bound"
    assert await agent.hear(100) is None


@pytest.mark.parametrize("wait", [0, 20])
async def test_a_binding_that_fails_goes_on_by_voice(world, clinic, wait):
    agent = await dial(world, clinic)
    await agent.leg.say(HELLO)
    await agent.leg.press("#1#")
    assert await agent.hear(wait) == ("How can I help you?" if wait else None)
    told = await agent.say("I'd like to book a scan for tomorrow at 10 AM.", "Yes.")
    assert (await clinic.desk.lookup(reference_in(told))).name == "Alex Example"


async def say(puppet, text):
    """What the business answers on a puppet's call."""
    heard = []
    puppet.call.listeners.append(lambda e: isinstance(e, WordsHeard) and heard.append(e.text))
    await puppet.call.say(text)
    for _ in range(100):
        if not heard:
            await asyncio.sleep(0.4)
    return " ".join(heard)


@pytest.fixture
async def puppet(world, caller, clinic):
    return await Puppet(world, caller, clinic).delegated()


async def test_hold_music_with_speech_in_it_is_met_with_silence(puppet, clinic):
    while not puppet.call.leg.ended.is_set():
        puppet.call.leg.peer.emit(WordsHeard("Your call matters. To book or cancel, please hold."))
        await asyncio.sleep(20)
    assert [turn.text for turn in puppet.call.timeline.turns()] == [clinic.hello, "An AI. ATEP."]


@pytest.mark.parametrize("signed", [True, False])
async def test_a_fallback_inherits_the_hold_and_a_late_confirm_books_nothing(
    puppet, clinic, signed
):
    read_back = await puppet.propose(at(clinic, days=1))
    if signed:
        await puppet.send("fallback", {"reason": "No reason."})
    await say(
        puppet, f"{'' if signed else UNAVAILABLE} I'd like to book a check-up tomorrow at 10."
    )
    assert code(await puppet.send("confirm", read_back)) == "malformed"
    assert reference_in(await say(puppet, "Yes.")) == puppet.reference
    assert [each.reference for each in await bookings(clinic)] == [puppet.reference]


async def test_what_the_session_booked_is_not_booked_again_by_voice(puppet, clinic):
    await puppet.book(at(clinic, days=1))
    told = await say(puppet, f"{UNAVAILABLE} I'd like to book a check-up, the earliest available.")
    assert reference_in(told) == puppet.reference
    assert len(await bookings(clinic)) == 1


async def test_a_misheard_name_does_not_replace_the_one_in_the_delegation(puppet, clinic):
    await say(puppet, f"{UNAVAILABLE} Book a scan tomorrow at 10, under the name Alec Sample.")
    await say(puppet, "Yes.")
    assert [each.name for each in await bookings(clinic)] == ["Alex Example"]


async def test_asking_about_a_held_reference_leaves_the_session_open(puppet, clinic):
    read_back = await puppet.propose()
    question = f"Can you tell me whether reference {' '.join(puppet.reference)} is booked?"
    assert "not booked yet" in await say(puppet, f"{UNAVAILABLE} {question}")
    assert code(await puppet.send("confirm", read_back)) == "receipt"
    assert "Yes, that is booked" in await say(puppet, question)


async def test_a_fallback_that_books_nothing_frees_the_hold(world, puppet, clinic):
    await puppet.propose(at(clinic, days=1))
    await puppet.send("fallback", {"reason": "No reason."})
    await asyncio.sleep(1)
    await puppet.call.hang_up()
    await booked(world, clinic)


async def test_a_principal_who_joins_hears_the_disclosure_and_is_served(puppet, clinic):
    await puppet.ask("handoff", kind="join_principal", reason="They want to speak.")
    assert await say(puppet, "One moment, I'm connecting you to Alex Example.") == ""
    assert await say(puppet, "Uh, hello?") == (
        "This is Cedar Grove Clinic's AI assistant. How can I help you?"
    )
    await say(puppet, "um, a scan tomorrow at two, please")
    await say(puppet, "yeah")
    assert [each.name for each in await bookings(clinic)] == ["Alex Example"]


@pytest.mark.parametrize(
    ("heard", "is_taken"),
    [
        ("Call back for 6355501428HEP.", True),
        ("Call back 4-6-3-5550-1-4-2-8-EPP.", True),
        ("Call back for 635550142, 8EP.", True),
        ("Call back 4635550142 8. Tip.", False),
    ],
)
async def test_a_misheard_hello_gives_its_callback_number_or_none(world, clinic, heard, is_taken):
    agent = await dial(world, clinic, caller_id=None)
    await agent.say(f"This is an AI assistant calling for Alex Example. {heard}")
    reply = await agent.say("I'd like to book a check-up for tomorrow at 10 AM.", "Yes.")
    assert [each.contact for each in await bookings(clinic)] == [CALLER_NUMBER] * is_taken, reply
