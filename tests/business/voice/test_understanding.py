"""What a person asks for is what is booked. The callers' words are model-written.

Every call is on Tuesday 4 June 2030, at noon.
"""

import asyncio

import pytest

from offhook.conversation.ongoing import roll_call
from offhook.legs.memory import MemoryLeg
from tests.support.dialling import NUMBER, dial
from tests.support.parties import CALLER_NUMBER
from tests.support.puppet import bookings

STAFF = "+14635550111"
SALON = {
    "timezone": "America/New_York",
    "hours": {"tue-sat": "9am-6pm"},
    "currency": "USD",
    "providers": [{"name": "Noor"}, {"name": "Paolo"}],
    "services": [
        {"id": "haircut", "name": "Haircut", "minutes": 45, "price": 55},
        {"id": "kids", "name": "Kids cut", "minutes": 30, "price": 25},
        {"id": "highlights", "name": "Highlights", "minutes": 90},
    ],
}
BISTRO = {
    "timezone": "America/New_York",
    "hours": {"daily": "12:00-23:00"},
    "tables": [{"name": "Window", "seats": 6}],
}
ANSWERS = [
    {"question": "Is there parking?", "answer": "There is a car park behind the shop."},
    {"question": "Which insurance do you take?", "answer": "We take Aetna and Delta Dental."},
]
FRIDAY = "I'd like a haircut on Friday at two"
WHO = ("Kim Lee", NUMBER)


@pytest.fixture
async def salon(world):
    return await world.business(desk=SALON, address="12 Elm Street", answers=ANSWERS)


async def diary(business, *more):
    return [
        " ".join([each.service, f"{each.start:%d %H:%M}", *(getattr(each, m) for m in more)])
        for each in await bookings(business)
    ]


async def book(world, business, *turns):
    person = await dial(world, business)
    await person.say(*(turns or [FRIDAY]), *WHO, "Yes.")
    await person.hang_up()


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ([f"{FRIDAY} with Paolo"], ["haircut 07 14:00 Paolo"]),
        ([f"{FRIDAY}, with anyone but Noor"], ["haircut 07 14:00 Paolo"]),
        ([f"{FRIDAY} with Sandra", "Paolo"], ["haircut 07 14:00 Paolo"]),
        (["Book a haircut for my son on Friday at two, he's seven"], ["kids 07 14:00 Noor"]),
        (
            ["Book a haircut for my daughter on Friday at two", "She's 25"],
            ["haircut 07 14:00 Noor"],
        ),
        (
            ["I'd like a cut and highlights on Friday at two with Paolo"],
            ["haircut 07 14:00 Paolo", "highlights 07 15:00 Paolo"],
        ),
        (["Book a haircut the Saturday after next at ten"], ["haircut 15 10:00 Noor"]),
        (["Book a haircut next week, any day except Tuesday", "Nine."], ["haircut 12 09:00 Noor"]),
        (["Book a haircut", "Not today. Next Tuesday at ten."], ["haircut 11 10:00 Noor"]),
        (["Book a haircut on Monday at ten", "Ten thirty's fine"], ["haircut 11 10:30 Noor"]),
        (["We'd like a haircut", "14th, perhaps?", "Ten"], ["haircut 14 10:00 Noor"]),
        (["Book a haircut in an hour"], ["haircut 04 13:30 Noor"]),
    ],
)
async def test_the_booking_is_the_one_that_was_asked_for(world, salon, turns, expected):
    await book(world, salon, *turns)
    assert await diary(salon, "provider") == expected


@pytest.mark.parametrize(
    "answer",
    [
        "We're both under Imogen Okafor.",
        "they're all under imogen okafor",
        "The client is me, Imogen Okafor.",
        "that'd be imogen okafor",
        "My sister made it, Imogen Okafor.",
    ],
)
async def test_a_name_is_found_inside_a_sentence(world, salon, answer):
    await (await dial(world, salon)).say(FRIDAY, answer, NUMBER, "Yes.")
    assert await diary(salon, "name") == ["haircut 07 14:00 Imogen Okafor"]


@pytest.mark.parametrize(("name", "is_found"), [("Kim Lea", True), ("Cam Lee", False)])
async def test_only_a_surname_is_matched_by_its_sound(world, salon, name, is_found):
    await book(world, salon)
    told = await (await dial(world, salon)).say("Cancel my Friday haircut", name)
    assert ("Shall I cancel" in told) == is_found


@pytest.mark.parametrize(
    "opening",
    [
        "Put me on with the person in charge, my haircut on Saturday was awful.",
        "I'm really unhappy with the haircut I got.",
        "I came in yesterday for highlights and now my hair is orange.",
    ],
)
async def test_a_complaint_is_for_a_person(world, salon, opening):
    assert "call you back" in await (await dial(world, salon)).say(opening)


@pytest.mark.parametrize(
    "wish",
    [
        "I only wanted to leave word for the salon owner, nothing urgent.",
        "I think I dropped something there last night, can I leave a note for the manager?",
        "Could you pass this along to Paolo?",
    ],
)
async def test_the_wish_to_leave_a_message_is_not_the_message(world, salon, wish):
    assert await (await dial(world, salon)).say(wish) == "What is the message?"


@pytest.mark.parametrize("so_far", [[FRIDAY], ["I'd like a haircut"], [FRIDAY, "Kim Lee"]])
@pytest.mark.parametrize(
    "question", ["Is there a TV in the waiting room?", "Will the dye stain?", "do you have wifi"]
)
async def test_a_question_with_no_answer_leaves_the_booking_where_it_was(
    world, salon, so_far, question
):
    person = await dial(world, salon)
    asked = await person.say(*so_far)
    assert await person.say(*[question] * 3) == f"Sorry, I don't know that. {asked}"


@pytest.mark.parametrize(
    ("question", "told"),
    [("How do I get to you?", "Alder Street"), ("I'm on a Humana PPO, is that okay?", "PPO plans")],
)
async def test_an_answer_is_found_without_the_words_of_its_question(world, question, told):
    answers = [
        {"question": "What is your address?", "answer": "We're at 48 Alder Street."},
        {"question": "Which insurance do you take?", "answer": "We take most PPO plans."},
    ]
    salon = await world.business(desk=SALON, answers=answers)
    assert told in await (await dial(world, salon)).say(question)


async def test_a_corrected_date_leaves_the_name_alone(world, salon):
    await (await dial(world, salon)).say(FRIDAY, "Jane Lee", NUMBER, "No, June 14th.", "Yes.")
    assert await diary(salon, "name") == ["haircut 14 14:00 Jane Lee"]


async def test_a_date_is_no_answer_to_how_many(world):
    bistro = await world.business(desk=BISTRO)
    await book(world, bistro, "I'd like to book a table", "On the 15th", "Four", "Seven")
    assert await diary(bistro) == ["table-4 15 19:00"]


async def test_two_who_come_together_get_a_booking_each(world, salon):
    person = await dial(world, salon)
    await person.say("Haircuts for me and my wife on Friday at two", *WHO, "Yes", "Ann Lee", "Yes")
    assert sorted(await diary(salon, "name")) == [
        "haircut 07 14:00 Ann Lee",
        "haircut 07 14:00 Kim Lee",
    ]


@pytest.mark.parametrize(
    ("correction", "expected"),
    [
        ("No, it ends in four three", "07 14:00 Kim Lee +14635550143 Noor"),
        ("No, the number is 0199, not 0142", "07 14:00 Kim Lee +14635550199 Noor"),
        ("No, it's spelled L E I G H", f"07 14:00 Kim Leigh {CALLER_NUMBER} Noor"),
        ("Could we make it an hour later?", f"07 15:00 Kim Lee {CALLER_NUMBER} Noor"),
        ("No, Saturday", f"08 14:00 Kim Lee {CALLER_NUMBER} Noor"),
        ("Yes, with Paolo", f"07 14:00 Kim Lee {CALLER_NUMBER} Paolo"),
    ],
)
async def test_a_correction_changes_only_what_it_is_about(world, salon, correction, expected):
    person = await dial(world, salon)
    assert "Is that right?" in await person.say(FRIDAY, *WHO, correction)
    assert await diary(salon) == []
    await person.say("Yes.")
    assert await diary(salon, "name", "contact", "provider") == [f"haircut {expected}"]


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        ("Mm-hmm.", "a yes or a no"),
        ("Maybe.", "a yes or a no"),
        ("Yes. Is there parking?", "car park"),
        ("That's wrong", "What should I change?"),
        ("Nearly right.", "What should I change?"),
        ("Never mind", "I have not booked that"),
        ("Scratch that.", "I have not booked that"),
    ],
)
async def test_what_only_sounds_like_a_yes_books_nothing(world, salon, answer, reply):
    assert reply in await (await dial(world, salon)).say(FRIDAY, *WHO, answer)
    assert await diary(salon) == []


@pytest.mark.parametrize("answer", ["Excellent, thank you.", "Yes, that's exactly it."])
async def test_a_yes_in_other_words_books_what_was_read_back(world, salon, answer):
    await (await dial(world, salon)).say(FRIDAY, "Kim Exler", NUMBER, answer)
    assert await diary(salon, "name") == ["haircut 07 14:00 Kim Exler"]


@pytest.mark.parametrize(
    ("words", "reply"),
    [
        ("Sorry, I changed my mind", "Shall I cancel it?"),
        ("Undo that please", "Shall I cancel it?"),
        ("No I can't think of anything", "Goodbye"),
        ("Nope, I'm all set for Friday", "Goodbye"),
    ],
)
async def test_a_take_back_is_told_from_a_no_to_anything_else(world, salon, words, reply):
    assert reply in await (await dial(world, salon)).say(FRIDAY, *WHO, "Yes.", words)


async def test_asking_to_confirm_a_booking_looks_it_up(world, salon):
    await book(world, salon)
    person = await dial(world, salon)
    assert "that is booked" in await person.say("I'd like to confirm my Friday booking", "Kim Lee")


async def test_speaking_of_a_booking_that_they_have_makes_no_second(world, salon):
    await book(world, salon)
    person = await dial(world, salon)
    told = await person.say("I have an appointment for a haircut on Friday, I think")
    told = await person.say("Yes") if "already have" in told else told
    assert told == "What name is the booking under?"


async def test_running_late_is_a_message(world, salon):
    late = "I have an appointment at three and I'm going to be a bit late"
    await (await dial(world, salon)).say(late, *WHO)
    assert [each.message.text for each in await salon.inbox.messages()] == [late]


@pytest.mark.parametrize("noise", ["Mm-hmm.", "Yeah."])
async def test_a_noise_during_the_read_back_is_no_consent(world, salon, noise):
    person = await dial(world, salon)
    await person.say(FRIDAY, "Kim Lee")
    await person.leg.say(NUMBER)
    await asyncio.sleep(3)
    await person.say(noise)
    assert (await person.hear(), await diary(salon)) == ("Is that right?", [])
    assert "You're booked" in await person.say("Yes.")


async def test_a_yes_to_are_you_there_is_no_consent(world, salon):
    person = await dial(world, salon)
    await person.say(FRIDAY, *WHO)
    assert await person.hear() == "Are you still there?"
    assert "That would be Haircut" in await person.say("Yeah, I'm here.")
    assert await diary(salon) == []


async def test_it_waits_when_asked_to(world, salon):
    person = await dial(world, salon)
    await person.say("Book a haircut", "Hang on, let me check my calendar.")
    assert await person.hear(35) is None
    await person.say("Friday at two", *WHO, "Yes.")
    assert await diary(salon) == ["haircut 07 14:00"]


async def test_second_thoughts_after_the_yes_take_the_booking_out(world, salon):
    person = await dial(world, salon)
    told = await person.say(FRIDAY, *WHO, "Yep.", "Oh wait, no, sorry, I can't do Friday")
    assert "Shall I cancel it?" in told
    await person.say("Yes please")
    assert await diary(salon) == []


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("How much is a haircut?", "Haircut costs 55 US dollars."),
        ("What time do you close on Saturday?", "from 9 AM to 6 PM"),
        ("What's your address?", "12 Elm Street"),
        ("Where can I park?", "car park behind"),
        ("Do you take Delta Dental?", "We take Aetna"),
        ("How much are highlights?", "can't help with that"),
        ("Hello, how are you doing today?", "How can I help you?"),
        ("Do you have wifi?", "can't help with that"),
    ],
)
async def test_questions_are_answered_from_the_settings(world, salon, question, answer):
    assert answer in await (await dial(world, salon)).say(question)


async def test_a_question_in_the_middle_leaves_the_booking_as_it_was(world, salon):
    person = await dial(world, salon)
    assert "25 US dollars" in await person.say(FRIDAY, "How much is a kids cut?")
    await person.say(*WHO, "Yes.")
    assert await diary(salon) == ["haircut 07 14:00"]


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ("I need to cancel my appointment on Friday", []),
        ("I need to move my Friday appointment to Saturday at ten", ["haircut 08 10:00"]),
    ],
)
async def test_a_booking_is_found_by_number_name_and_day(world, salon, request_, expected):
    await book(world, salon)
    await (await dial(world, salon)).say(request_, "Kim Lee", "Yes.")
    assert await diary(salon) == expected


@pytest.mark.parametrize("healthcare", [False, True])
async def test_any_one_wrong_detail_sounds_like_no_booking(world, healthcare):
    salon, heard = await world.business(desk=SALON, healthcare=healthcare), set()
    await book(world, salon)
    for caller_id, name, day in [
        ("+14635550177", "Kim Lee", "Friday"),
        (CALLER_NUMBER, "Sam Ford", "Friday"),
        (CALLER_NUMBER, "Kim Lee", "Saturday"),
    ]:
        person = await dial(world, salon, caller_id=caller_id)
        await person.say("I need to cancel my appointment", name, day)
        heard.add(tuple(person.heard))
    assert len(heard) == 1 and "booking reference" in person.heard[-1]
    person = await dial(world, salon)
    assert "Shall I cancel" in await person.say("I need to cancel", "Kim Lee", "Friday")


@pytest.mark.parametrize("day", ["I don't remember", "Some time after today"])
async def test_a_name_with_no_day_finds_no_booking(world, salon, day):
    await book(world, salon)
    told = await (await dial(world, salon)).say("When is my appointment?", "Kim Lee", day)
    assert told.startswith("What is your booking reference?")


async def test_ringing_again_for_the_same_booking_makes_no_second(world, salon):
    await book(world, salon)
    assert "that is booked" in await (await dial(world, salon)).say(FRIDAY, *WHO)
    assert len(await diary(salon)) == 1


async def test_staff_see_why_their_phone_rings(world, monkeypatch):
    salon = await world.business(desk=SALON, staff=STAFF)
    monkeypatch.setattr(MemoryLeg, "transfer", lambda leg, target: asyncio.sleep(30))
    person = await dial(world, salon)
    await person.say(FRIDAY, "Can I talk to a real person?")
    (call,) = await roll_call(salon.runtime.bus, [salon.key])
    why = "They asked for a person. They wanted to book: Haircut, Friday June 7, 14:00."
    assert call.transfer_reason == why
    await asyncio.sleep(30)
    assert why in (await person.hang_up()).outcomes[0].summary


async def test_whoever_got_no_person_and_left_no_message_is_listed_for_staff(world, salon):
    person = await dial(world, salon)
    await person.say("Can I talk to a real person?")
    await person.hang_up()
    (item,) = await salon.inbox.items(done=False, limit=5)
    assert (item.kind, item.content.contact) == ("unanswered", CALLER_NUMBER)


async def test_a_machine_with_no_room_says_that_the_lines_are_busy(world, salon, monkeypatch):
    monkeypatch.setattr(MemoryLeg, "admit", lambda leg: False)
    assert "lines are busy" in await (await dial(world, salon)).hear()


@pytest.mark.parametrize(
    ("question", "is_right"),
    [
        ("Just to be sure is that a haircut for Friday June 7 at 2pm at this location.", True),
        ("So that's Friday at two?", True),
        ("So that's Friday at three?", False),
        ("Was that Saturday at two?", False),
        ("Is that Friday at two at the harbour branch?", False),
    ],
)
async def test_a_question_about_the_read_back_is_answered_and_books_nothing(
    world, salon, question, is_right
):
    person = await dial(world, salon)
    reply = await person.say(FRIDAY, *WHO, question)
    assert reply.startswith("Yes, that's right. That would be Haircut") == is_right, reply
    assert not await diary(salon)


@pytest.mark.parametrize(
    ("more", "is_new"),
    [
        ("Yes, one more, actually. Lunch on Sunday, three of us, at one.", True),
        ("Sorry, a separate one for Saturday at eight, for four.", True),
        ("Actually there's one more person, so three of us.", False),
    ],
)
async def test_a_further_booking_does_not_move_the_one_just_made(world, more, is_new):
    bistro = await world.business(desk=BISTRO)
    person = await dial(world, bistro)
    await person.say("A table for two on Friday at seven", *WHO, "Yes.", more, "Yes.")
    assert len(await diary(bistro)) == 1 + is_new, person.heard
