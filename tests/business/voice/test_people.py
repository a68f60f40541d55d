"""A person at the reception. The callers' words are model-written."""

import asyncio

import pytest

from offhook.business.desk import Desk, Opening
from offhook.calls.events import Spoke
from offhook.conversation.brains.brain import Agree, Brain, Say, TakeMessage
from tests.support.dialling import NUMBER, booked, dial, reference_in, tomorrow
from tests.support.parties import CALLER_NUMBER, CLINIC
from tests.support.puppet import bookings

STAFF = "+14635550111"
RESTAURANT = {
    "timezone": "Europe/Paris",
    "hours": {"mon-sun": "18:00-23:00"},
    "tables": [{"name": "Window", "seats": 4}],
}


async def test_a_person_books_one_question_at_a_time(world, clinic):
    person = await dial(world, clinic)
    assert await person.hear() == "How can I help you?"
    assert "Check-up or Scan" in await person.say("Um, hi, yeah, I'd like to make an appointment")
    assert "day and time" in await person.say("uh, just a checkup")
    assert "What time" in await person.say("tomorrow, I guess")
    assert "name" in await person.say("hmm, ten thirty")
    assert "number" in await person.say("oh, it's sam o'neil")
    read_back = await person.say(NUMBER)
    assert "10:30 AM, for Sam O'Neil, phone number 4 6 3 5 5 5 0 1 4 2" in read_back
    assert await bookings(clinic) == []
    told = await person.say("yep")
    (booking,) = await bookings(clinic)
    assert (booking.reference, booking.start) == (reference_in(told), tomorrow(clinic, 10, 30))
    assert (booking.name, booking.contact) == ("Sam O'Neil", CALLER_NUMBER)
    assert "Goodbye" in await person.say("no that's all, thanks")
    report = await person.hang_up()
    assert (report.counterpart, report.mode, report.label) == ("human", "person", "agent_asserted")
    assert [(each.status, each.reference) for each in report.outcomes] == [
        ("booked", booking.reference)
    ]
    assert (await clinic.archive.call(report.id)).transcript == ()


@pytest.mark.parametrize("speech_events", [True, False])
async def test_a_person_is_answered_while_the_frame_window_is_open(world, clinic, speech_events):
    world.network.speech_events = speech_events
    person = await dial(world, clinic)
    await person.say("Your hours?")
    spoken = [e for e in (await person.hang_up()).events if isinstance(e, Spoke)]
    assert [e.speaker for e in spoken] == ["us", "them", "us"]
    assert spoken[2].text.startswith("Monday to Sunday, we're open from 9 AM to 5 PM.")
    assert spoken[2].start - spoken[1].at < 1


@pytest.mark.parametrize(
    ("language", "turns", "done"),
    [
        (
            "en",
            ["can I get a table", "three of us", "tomorrow at 7.30", "Dupont", "this one", "yes"],
            "You're booked",
        ),
        (
            "fr",
            [
                "Bonjour, euh, je voudrais réserver pour trois personnes",
                "demain à dix-neuf heures trente",
                "c'est Dupont",
                "ce numéro",
                "oui c'est ça",
            ],
            "C'est réservé",
        ),
        (
            "es",
            [
                "Hola, quisiera una mesa para mañana a las siete y media",
                "somos tres",
                "a nombre de Dupont",
                "cuatro seis tres cinco cinco cinco cero uno cuatro dos",
                "sí",
            ],
            "Queda reservado",
        ),
    ],
)
async def test_a_table_is_booked_in_each_language(world, language, turns, done):
    restaurant = await world.business(desk=RESTAURANT, language=language)
    assert done in await (await dial(world, restaurant)).say(*turns)
    (booking,) = await bookings(restaurant)
    assert (booking.service, booking.start) == ("table-3", tomorrow(restaurant, 19, 30))
    assert (booking.name, booking.contact) == ("Dupont", CALLER_NUMBER)


@pytest.mark.parametrize(
    ("choice", "minute"), [("the second one", (10, 30)), ("nine thirty", (9, 30)), ("ok", (9, 30))]
)
async def test_a_time_that_is_taken_brings_the_nearest_others(world, clinic, choice, minute):
    await booked(world, clinic)
    person = await dial(world, clinic)
    assert "9:30 AM or 10:30 AM" in await person.say("A check-up tomorrow at ten please")
    reference = reference_in(await person.say(choice, "Kim Lee", NUMBER, "yes"))
    assert (await clinic.desk.lookup(reference)).start == tomorrow(clinic, *minute)


async def test_corrections_at_the_read_back_are_read_back_again(world, clinic):
    person = await dial(world, clinic)
    await person.say("Book a check-up tomorrow at ten", "Kim Leigh", NUMBER)
    assert "11:00 AM" in await person.say("yes but make it eleven")
    assert "What should I change" in await person.say("no")
    assert "for Kim Lee, spelled L E E," in await person.say("the name", "L E E")
    await person.say("that's right")
    (booking,) = await bookings(clinic)
    assert (booking.name, booking.start) == ("Kim Lee", tomorrow(clinic, 11))
    await booked(world, clinic, at="ten")


async def test_a_number_may_come_in_pieces_or_by_keypad(world, clinic):
    person = await dial(world, clinic)
    await person.say("Book a check-up tomorrow at ten", "Kim Lee")
    await person.leg.say("for six three")
    await asyncio.sleep(1.5)
    await person.leg.press("555")
    await asyncio.sleep(1.5)
    assert "4 6 3 5 5 5 0 1 9 9" in await person.say("oh one double nine")


async def test_hanging_up_at_the_read_back_books_nothing_and_frees_the_time(world, clinic):
    person = await dial(world, clinic)
    await person.say("Book a check-up tomorrow at ten", "Kim Lee", NUMBER)
    assert (await person.hang_up()).label == "unverified"
    reference = await booked(world, clinic)
    assert [each.reference for each in await bookings(clinic)] == [reference]


async def test_asking_twice_in_one_call_books_once(world):
    desk = {**CLINIC["desk"], "providers": [{"name": "Room A"}, {"name": "Room B"}]}
    clinic = await world.business(desk=desk)
    person, request = await dial(world, clinic), "Book a check-up tomorrow at ten"
    first = await person.say(request, "Kim Lee", NUMBER, "yes")
    for again in (request, "what was the reference?", "So I'm booked at ten, is that right?"):
        assert reference_in(await person.say(again)) == reference_in(first)
    assert len(await bookings(clinic)) == 1


async def test_a_move_states_its_fee_and_waits_for_a_yes(world, clinic):
    reference = await booked(world, clinic, "scan")
    person = await dial(world, clinic)
    terms = await person.say("I need to move my appointment", reference, NUMBER, "tomorrow at two")
    assert "a fee of 20.00 USD" in terms
    assert (await clinic.desk.lookup(reference)).start == tomorrow(clinic, 10)
    assert "It's moved" in await person.say("yes, fine")
    assert [each.start for each in await bookings(clinic)] == [tomorrow(clinic, 14)]


async def test_a_fee_that_is_refused_cancels_nothing(world, clinic):
    reference = await booked(world, clinic, "scan")
    person = await dial(world, clinic)
    assert "50.00 USD" in await person.say(f"Cancel reference {reference}", NUMBER)
    assert "left it" in await person.say("oh, no")
    assert len(await bookings(clinic)) == 1
    assert "cancelled" in await person.say(f"Okay, cancel reference {reference}", "yes")
    assert await bookings(clinic) == []


async def test_a_yes_before_the_fee_is_stated_does_not_accept_it(world, clinic):
    reference = await booked(world, clinic, "scan")
    person = await dial(world, clinic)
    await person.say(f"Cancel reference {reference}")
    await person.leg.say(NUMBER)
    await asyncio.sleep(2)
    await person.say("yes")
    await person.hear()
    await person.hang_up()
    assert "Shall I cancel it?" in person.heard
    assert len(await bookings(clinic)) == 1


async def test_a_wrong_number_sounds_like_no_booking_and_attempts_run_out(world, clinic):
    real, heard = await booked(world, clinic), []
    for reference in (real, "AAAA2222"):
        person = await dial(world, clinic)
        await person.say("I want to cancel", *[reference, "463 555 0177"] * 3)
        heard.append(person.heard)
    assert heard[0] == heard[1]
    assert "Nobody can come" in heard[0][-1]
    assert len(await bookings(clinic)) == 1


async def test_guessing_the_number_over_many_calls_is_limited(world, clinic):
    reference = await booked(world, clinic)
    for _ in range(3):
        person = await dial(world, clinic)
        await person.say("I want to cancel", *[reference, "463 555 0177"] * 3)
    ask = (f"Is reference {reference} booked?", NUMBER)
    assert "can't find" in await (await dial(world, clinic)).say(*ask)
    await asyncio.sleep(3600)
    assert "Yes, that is booked" in await (await dial(world, clinic)).say(*ask)


async def test_a_message_is_stored_before_its_reference_is_told(world, clinic):
    person, text = await dial(world, clinic), "I left my umbrella, I want to speak to the manager."
    told = await person.say("Can I leave a message?", text, "Kim Lee", "the same number")
    (taken,) = await clinic.inbox.messages()
    assert (taken.reference, taken.name, taken.message.text) == (
        reference_in(told),
        "Kim Lee",
        text,
    )
    assert taken.message.callback.number == CALLER_NUMBER


async def test_whoever_asks_for_a_person_is_put_through(world):
    clinic = await world.business(staff=STAFF, human_available="always")
    world.network.listen(STAFF, lambda leg: leg.say("Front desk."))
    person = await dial(world, clinic)
    await person.say("Book a check-up", "ugh, can I talk to a real person")
    assert person.heard[-2:] == ["One moment, I'm putting you through.", "Front desk."]
    assert [each.status for each in (await person.hang_up()).outcomes] == ["handed_off"]


async def test_past_the_quota_a_person_must_book(world):
    clinic = await world.business(voice_bookings=1)
    await booked(world, clinic)
    person = await dial(world, clinic)
    assert "call you back?" in await person.say("A check-up tomorrow at two", "Kim Lee", NUMBER)
    assert len(await bookings(clinic)) == 1


async def test_an_emergency_is_told_whom_to_call_and_the_line_is_freed(world, clinic):
    person = await dial(world, clinic)
    assert "emergency number" in await person.say("Book a scan", "my dad has chest pain")
    assert person.leg.ended.is_set()


async def test_asked_if_it_is_a_robot_it_says_so_and_goes_on(world, clinic):
    person = await dial(world, clinic)
    reply = await person.say("Book a check-up", "wait, are you a robot?")
    assert reply.startswith("I am an AI assistant")
    assert "day and time" in reply


@pytest.mark.parametrize("noise", [None, "krr shh the", "What are your hours?", "Thanks, goodbye!"])
async def test_every_call_ends_with_one_goodbye(world, clinic, noise):
    person = await dial(world, clinic)
    while not person.leg.ended.is_set():
        await (person.say(noise) if noise else person.hear())
    assert [turn for turn in person.heard if "Goodbye" in turn] == person.heard[-1:]


class SlowDesk(Desk):
    def __init__(self):
        self.down, self.booked = True, {}

    async def availability(self, request):
        return [Opening(request.window.start, 30)]

    async def commit(self, booking):
        if self.down:
            await asyncio.sleep(3600)
        self.booked[booking.reference] = booking
        return True


async def test_a_desk_that_hangs_gives_no_reference_and_is_asked_again_after_a_restart(world):
    desk, config = SlowDesk(), world.config("clinic.example", business=CLINIC)
    async with world.open(config, CLINIC["numbers"][0], desk=desk) as node:
        person = await dial(world, node.business)
        told = await person.say("Book a check-up tomorrow at ten", "Kim Lee", NUMBER, "yes")
        report = await person.hang_up()
    assert "can't tell you yet" in told
    assert "reference" not in told
    assert (report.label, report.outcomes[0].status, desk.booked) == ("unverified", "unknown", {})
    desk.down = False
    async with world.open(config, CLINIC["numbers"][0], desk=desk):
        await asyncio.sleep(300)
    assert list(desk.booked) == [report.outcomes[0].reference]


class Talker(Brain):
    def __init__(self, answer):
        self.answer = answer

    async def propose(self, situation):
        return [Say(self.answer), Agree("anything"), TakeMessage("Refund them.")]


@pytest.mark.parametrize(
    ("answer", "spoken"),
    [("Parking is behind us.", True), ("Sure, you're booked for free.", False)],
)
async def test_a_brain_words_other_answers_and_commits_nothing(world, clinic, answer, spoken):
    clinic.brain = Talker(answer)
    person = await dial(world, clinic)
    assert (answer in await person.say("Where do I park?")) is spoken
    assert (await bookings(clinic), await clinic.inbox.messages()) == ([], [])


async def test_pressing_zero_asks_for_a_person(world, clinic):
    person = await dial(world, clinic)
    await person.leg.press("0")
    assert "Nobody can come to the phone" in await person.hear()


@pytest.mark.parametrize(
    "opening",
    [
        "Hang on while I find my glasses.",
        "Let me check my calendar.",
        "One second, somebody is at the door.",
        "Just a minute, I'm looking for my diary.",
    ],
)
async def test_asking_us_to_wait_at_the_start_begins_no_booking(world, clinic, opening):
    person = await dial(world, clinic)
    assert await person.say(opening) == "Of course, take your time."
    assert "What name" in await person.say("Book a check-up tomorrow at ten")
