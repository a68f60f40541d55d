"""Recovering from a recognizer's errors. The misheard words are model-written."""

from types import SimpleNamespace

import pytest

from offhook.business.voice.catalogue import sounding_like
from tests.support.dialling import dial, reference_in
from tests.support.parties import CALLER_NUMBER, CLINIC
from tests.support.puppet import bookings

REQUEST = "Book a check-up tomorrow at ten"
SERVICES = [SimpleNamespace(id=name, name=name) for name in ("haircut", "manicure", "blowout")]


@pytest.mark.parametrize(
    ("heard", "services"),
    [
        ("It is for a blow-up.", ("blowout",)),
        ("A maticure, please.", ("manicure",)),
        ("Hair cot.", ("haircut",)),
        ("Not a maticure.", ()),
        ("A pedicure.", ()),
        ("A massage.", ()),
    ],
)
def test_a_service_is_known_by_a_near_miss_and_not_by_another_services_name(heard, services):
    found = sounding_like(heard, SERVICES)
    assert tuple(each.ids[0] for each in found if not each.denied) == services


async def test_a_service_and_a_provider_are_known_by_their_sound(world):
    desk = {**CLINIC["desk"], "providers": [{"name": "Sean"}, {"name": "Geoffrey"}]}
    person = await dial(world, await world.business(desk=desk))
    told = await person.say("Book a chick up tomorrow at ten with Jefry", "For us Kim Lee", "Yes")
    assert "Check-up with Geoffrey" in told and "for Kim Lee, on this number" in told


@pytest.mark.parametrize(
    ("name", "objections", "spelling", "expected"),
    [
        ("Lara Bennet", ["No, Lara Bennet."], "L A U R A, B E N N E T T", "Laura Bennett"),
        ("Neve Ward", ["No, it's Nieve Ward", "No, Neave Ward"], "N-I-A-M-H.", "Niamh Ward"),
        ("Kim Win", ["The name's wrong"], "N G U Y E N", "Kim Nguyen"),
    ],
)
async def test_a_name_that_stays_wrong_is_spelled(
    world, clinic, name, objections, spelling, expected
):
    person = await dial(world, clinic)
    assert await person.say(REQUEST, name, "Yes", *objections) == "How do you spell the name?"
    await person.say(spelling, "Yes")
    assert [(b.name, b.contact) for b in await bookings(clinic)] == [(expected, CALLER_NUMBER)]


@pytest.mark.parametrize(("reply", "ending"), [("Yes", "0142"), ("No", "0143")])
async def test_a_number_near_the_calling_one_is_asked_about(world, clinic, reply, ending):
    person = await dial(world, clinic)
    asked = await person.say(f"{REQUEST}. My name is Kim Lee, on 463 555 0143.")
    assert "you're calling from?" in asked
    await person.say(reply, "Yes")
    assert [each.contact for each in await bookings(clinic)] == [f"+1463555{ending}"]


@pytest.mark.parametrize("heard", ["206 55 55 0161", "303 555 555 0167", "617 555 01 01 77"])
async def test_a_number_with_digits_heard_twice_is_not_taken_for_a_foreign_one(
    world, clinic, heard
):
    person = await dial(world, clinic)
    assert "keypad" in await person.say(REQUEST, "Kim Lee", "No", heard)


@pytest.mark.parametrize("heard", ["44 20 7946 0958", "33 4 65 71 23 45", "plus 33 1 99 00 12 34"])
async def test_a_foreign_number_is_still_taken(world, clinic, heard):
    person = await dial(world, clinic)
    told = await person.say(REQUEST, "Kim Lee", "No", heard)
    assert " ".join(heard[-5:].replace(" ", "")) in told


async def test_a_number_that_stays_wrong_can_be_keyed(world, clinic):
    person = await dial(world, clinic)
    await person.say(REQUEST, "Kim Lee", "No")
    assert "keypad" in await person.say("463 555 017")  # a digit is lost, and it is not Swedish
    assert "keypad" in await person.say("463 555 0177", "No, 0178", "No, 0179")
    await person.leg.press("4635550188")
    await person.hear()
    await person.say("Yes")
    assert [each.contact for each in await bookings(clinic)] == ["+14635550188"]


async def test_a_read_back_that_stays_wrong_is_left_to_a_person(world, clinic):
    person = await dial(world, clinic)
    await person.say(REQUEST, "Kim Lee", "Yes", *["No, the name", "Kim Lee"] * 4)
    assert "call you back?" in await person.say("No, the name")


async def test_a_reference_that_is_read_back_is_confirmed_or_put_right(world, clinic):
    person = await dial(world, clinic)
    reference = reference_in(await person.say(REQUEST, "Kim Lee", "Yes", "Yes"))
    check = "I have the reference as {}. Is that right?".format
    assert (await person.say(check(" ".join(reference)))).startswith("Yes, that's right.")
    told = await person.say(check(" ".join(f"Z{reference[1:]}")))
    assert told.startswith("No,") and reference_in(told) == reference


async def test_a_request_that_runs_on_from_a_misheard_atep_sentence_is_a_booking(world, clinic):
    agent = await dial(world, clinic)
    reply = await agent.say(
        "A tap unavailable, continuing by voice. I'd like to book a check-up for tomorrow at "
        "10 a.m. under the name Laura Bennett."
    )
    assert "booking under" not in reply and ("phone number" in reply or "10:00" in reply)
