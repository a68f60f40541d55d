"""A move stays a move, and a fee needs a yes to it. The callers' words are model-written.

Every call is on Tuesday 4 June 2030, at noon, and Kim Lee has a haircut on Friday at two.
"""

import pytest

from tests.business.voice.test_understanding import SALON, WHO, book, diary
from tests.support.dialling import dial

AS_IT_WAS = ["haircut 07 14:00"]
UNCLEAR = "My sister arrives on Friday. I would like to book a haircut on Saturday at ten."


@pytest.fixture
async def salon(world):
    salon = await world.business(desk=SALON)
    await book(world, salon)
    return salon


@pytest.mark.parametrize(
    ("turns", "moved_to"),
    [
        (["I have a haircut on the seventh. Can I have that time the following week?"], "14 14"),
        (["I've got a haircut on the seventh. Could I get that slot the following week?", "Yes"],
         "14 14"),
        (["I'm down for a haircut on Friday but I'm away. Could I come Saturday at ten?", "Yes"],
         "08 10"),
    ],
)  # fmt: skip
async def test_whoever_speaks_of_their_booking_gets_no_second(world, salon, turns, moved_to):
    await (await dial(world, salon)).say(*turns, "Kim Lee", "Yes.")
    assert await diary(salon) == [f"haircut {moved_to}:00"]


@pytest.mark.parametrize("which", ["The haircut, this Friday at two", "A haircut Friday, please"])
async def test_naming_the_service_does_not_turn_a_move_into_a_booking(world, salon, which):
    person = await dial(world, salon)
    await person.say("I need to reschedule", "Kim Lee", which, "Saturday at ten", "Yes.")
    assert await diary(salon) == ["haircut 08 10:00"]


async def test_a_move_becomes_a_booking_when_they_say_that_it_is_new(world, salon):
    person = await dial(world, salon)
    new = "Sorry, I'd like to book a new appointment, for highlights on Saturday at ten"
    await person.say("I need to reschedule", new, *WHO, "Yes.")
    assert await diary(salon) == [*AS_IT_WAS, "highlights 08 10:00"]


@pytest.mark.parametrize(
    ("answer", "kept"),
    [
        ("Yes.", []),
        ("Instead of Friday, please.", []),
        ("No.", AS_IT_WAS),
        ("As well.", AS_IT_WAS),
        ("Yes, I want both.", AS_IT_WAS),
        ("Not instead, no.", AS_IT_WAS),
    ],
)
async def test_a_second_booking_of_one_kind_is_asked_about(world, salon, answer, kept):
    person = await dial(world, salon)
    assert "instead of" in await person.say(UNCLEAR, *WHO)
    assert "instead of" in await person.say("Bananas")
    assert "didn't catch" not in await person.say(answer)
    await person.say("Yes.")
    assert await diary(salon) == [*kept, "haircut 08 10:00"]


@pytest.mark.parametrize("healthcare", [False, True])
async def test_that_question_tells_a_stranger_nothing(world, healthcare):
    salon = await world.business(desk=SALON, healthcare=healthcare)
    await book(world, salon)
    for opening, name, options in [
        (UNCLEAR, "Sam Ford", {}),
        (UNCLEAR, "Kim Lee", {"caller_id": "+14635550177"}),
        ("Book me a haircut on Saturday at ten.", "Kim Lee", {}),
    ]:
        person = await dial(world, salon, **options)
        assert (await person.say(opening, name, "Yes.")).startswith("That would be")
        await person.hang_up()


async def test_of_two_bookings_that_they_name_we_ask_which(world, salon):
    await book(world, salon, "I'd like highlights on Thursday at ten")
    person = await dial(world, salon)
    opening = "Thursday's highlights can stay. My Friday haircut has to go to Saturday at ten."
    assert "Which one" in await person.say(opening, "Kim Lee")
    await person.say("The haircut", "Yes.")
    assert await diary(salon) == ["highlights 06 10:00", "haircut 08 10:00"]


async def test_a_booking_that_is_called_off_in_other_words_is_cancelled(world, salon):
    person = await dial(world, salon)
    await person.say("My niece did the haircut, so please scratch Friday.")
    if "already have" in person.heard[-1]:
        await person.say("Sure.")
    await person.say("Kim Lee", "Yes.")
    assert await diary(salon) == []


async def test_a_move_that_was_only_our_guess_can_become_a_booking(world, salon):
    person = await dial(world, salon)
    opening = "I need the highlights changed Thursday at one."
    assert "already have" in await person.say(opening, "Kim Lee", "Thursday at one")
    await person.say("No.", "Yes.", "Yes.")
    assert await diary(salon) == ["highlights 06 13:00", *AS_IT_WAS]


async def test_a_booking_is_not_moved_to_its_own_time(world, salon):
    person = await dial(world, salon)
    told = await person.say("I need to move my Friday haircut", "Kim Lee", "Friday at two")
    assert told.startswith("That is the time that it has now.")
    await person.say("Oh, I meant three", "Yes.")
    assert await diary(salon) == ["haircut 07 15:00"]


@pytest.fixture
async def facing_a_fee(world):
    haircut = SALON["services"][0] | {"reschedule_fee": 20, "cutoff_hours": 96}
    salon = await world.business(desk=SALON | {"services": [haircut]})
    await book(world, salon)
    person = await dial(world, salon)
    assert "a fee of 20" in await person.say("Move my Friday haircut to Saturday at ten", "Kim Lee")
    return salon, person


@pytest.mark.parametrize(
    "reply",
    [
        "Yeah, know, I'm good.",
        "know that's alright",
        "Oh, that's okay then, thanks.",
        "Okay, please leave it.",
        "No way I accept the fee. Yeah, thanks.",
        "I won't accept the fee, yes.",
        "Yeah, Kim never accepts the fee.",
        "Yes, I accept the 5 dollar fee.",
        "Yeah, I'll stick with what I have.",
        "Ugh, fine, Friday at two it is.",
    ],
)
async def test_a_polite_or_misheard_no_pays_no_fee(facing_a_fee, reply):
    salon, person = facing_a_fee
    told = await person.say(reply)
    assert "left it as it was" in told or "a fee of 20.00 USD. Shall I move it?" in told
    assert await diary(salon) == AS_IT_WAS


@pytest.mark.parametrize(
    "replies",
    [["Sure, go ahead."], ["Yes, Kim Lee accepts the fee of 20.00 USD."], ["That's okay.", "Yes."]],
)
async def test_a_firm_yes_accepts_a_fee(facing_a_fee, replies):
    salon, person = facing_a_fee
    await person.say(*replies)
    assert await diary(salon) == ["haircut 08 10:00"]
