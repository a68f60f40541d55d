"""HTTPS is cut at each point of a session with a real business, which then talks."""

import asyncio
from datetime import timedelta

import pytest

import offhook
from offhook import Book, Cancel, Handoff, Money, Principal, Reschedule
from offhook.caller.voice.modes import OtherSide
from offhook.calls.events import Connected, Exchanged
from offhook.errors import Unreachable
from offhook.runtime import clock
from offhook.testing.practice import PEERS
from tests.caller.voice_rig import Scripted, modes, said
from tests.support.meddling import call, statuses
from tests.support.parties import CALLER_NUMBER, CLINIC, CLINIC_NUMBER, yes
from tests.support.puppet import bookings

UNAVAILABLE = "ATEP unavailable, continuing by voice."
STAFF = "+14635550111"


class Cable:
    """Cut as we send the message `at`: before it arrives, or with `after` only its reply."""

    def __init__(self, caller, at, *, after=False):
        self.at, self.after, self.cut = at, after, False
        fetcher = caller.platform.runtime.fetcher
        request = fetcher.request

        async def through(*args, **options):
            if self.cut:
                if self.after:
                    self.after = False
                    await request(*args, **options)
                raise Unreachable("The cable is cut.")
            return await request(*args, **options)

        fetcher.request = through

    def __call__(self, event):
        if isinstance(event, Exchanged) and event.speaker == "us":
            self.cut |= self.at == (event.about if event.type == "intent" else event.type)


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("at", ["hello", "bind", "delegation", "availability", "book"])
async def test_a_call_whose_https_is_cut_finishes_by_voice_with_one_booking(world, at, after):
    clinic, caller = await world.business(), await world.caller()
    cable = Cable(caller, at, after=after)

    report = await caller.call(
        CLINIC_NUMBER, Book("check-up"), card=clinic.identity.url, on_event=cable
    )

    (booking,) = await bookings(clinic)
    assert (report.label, report.outcomes[0].reference) == ("agent_asserted", booking.reference)
    assert said(report)[1] == UNAVAILABLE
    assert report.receipt["outcome_channel"] == "voice"
    assert not offhook.verify(report.bundle).both_signed

    cable.cut, cable.at = False, None
    await asyncio.sleep(700)
    later = await caller.platform.archive.call(report.id)
    assert (later.label, offhook.verify(later.bundle).both_signed) == ("receipted", True)


@pytest.mark.parametrize("after", [False, True])
async def test_after_confirm_we_only_ask_about_that_reference(world, after):
    clinic, caller = await world.business(), await world.caller()
    cable = Cable(caller, "confirm", after=after)

    report = await caller.call(
        CLINIC_NUMBER, Book("check-up"), card=clinic.identity.url, on_event=cable
    )

    assert (report.outcomes[0].status, report.label) == ("unknown", "unverified")
    assert said(report)[2].startswith("Can you tell me whether reference")
    assert not any("like to book" in text for text in said(report))
    assert ("they said that it is done" in report.outcomes[0].summary) is after

    cable.cut, cable.at = False, None
    await asyncio.sleep(120)
    assert (await caller.platform.archive.call(report.id)).label == "receipted"
    assert len(await bookings(clinic)) == 1


async def test_a_released_session_that_is_cut_is_finished_on_a_new_call(world):
    clinic, caller = await world.business(), await world.caller()

    report = await caller.call(
        CLINIC_NUMBER,
        Book("check-up"),
        Cancel(),
        card=clinic.identity.url,
        approver=yes,
        on_event=Cable(caller, "cancel"),
    )

    assert sum(isinstance(event, Connected) for event in report.events) == 2
    assert await bookings(clinic) == []
    # An agent's word, with no code but the one that we gave it, proves no cancellation.
    assert [outcome.status for outcome in report.outcomes] == ["booked", "refused"], said(report)


async def test_a_fee_paid_in_the_session_counts_against_max_spend_by_voice(world):
    clinic, caller = await world.business(), await world.caller()

    report = await caller.call(
        CLINIC_NUMBER,
        *(Book("scan"), Reschedule(days=("wed",)), Cancel()),
        card=clinic.identity.url,
        approver=yes,
        max_spend=Money(60, "USD"),
        on_event=Cable(caller, "cancel"),
    )

    assert statuses(report) == ["booked", "rescheduled", "delegation_insufficient"], said(report)
    assert len(await bookings(clinic)) == 1


async def test_hold_music_after_binding_is_no_reason_to_speak(world):
    clinic, caller = await world.business(), await world.caller()
    legs = []
    answer = world.network._handlers[CLINIC_NUMBER]

    async def with_music(leg):
        legs.append(leg)
        await answer(leg)

    async def stuck(*_):
        while True:
            await legs[0].say("La la la. Your call is important to us. Hello?")

    world.network.listen(CLINIC_NUMBER, with_music)
    clinic.desk.availability = stuck

    report = await caller.call(CLINIC_NUMBER, Book("check-up"), card=clinic.identity.url)

    assert report.session and len(report.transcript) > 2
    assert (len(said(report)), report.receipt, report.done) == (1, None, False)


async def test_a_goal_is_put_to_an_atep_agent_by_voice(world):
    clinic, caller = await world.business(), await world.caller()
    caller.platform.brain = Scripted(lambda heard: [])

    report = await caller.call(CLINIC_NUMBER, "What are your hours?", card=clinic.identity.url)

    assert modes(report) == ["atep", "bot"]
    assert report.label == "agent_asserted" and "5" in report.agreed, report.transcript


async def test_after_a_handoff_we_carry_on_with_the_person(world):
    world.network.phone(STAFF).answer_with(PEERS["person"])
    clinic = await world.business(staff=STAFF, human_available="always")
    caller = await world.caller()

    report = await caller.call(
        CLINIC_NUMBER, Handoff(), Book("check-up", party=1), card=clinic.identity.url
    )

    assert [outcome.status for outcome in report.outcomes] == ["handed_off", "booked"]
    assert (report.counterpart, report.label) == ("human", "human_attested")
    assert [offhook.verify(bundle).both_signed for bundle in report.bundles] == [True, False]


async def test_callers_who_race_by_voice_for_any_time_of_one_day_each_learn_how_it_ended(world):
    desk = {**CLINIC["desk"], "hours": {"mon-sun": "09:00-10:30"}}  # three half hours
    clinic, caller = await world.business(desk=desk), await world.caller()
    day = (clock.now() + timedelta(days=5)).date()
    task, cable = Book("check-up", earliest=day, latest=day), Cable(caller, "hello")
    people = [Principal(f"{name} Example", CALLER_NUMBER) for name in ("Al", "Bo", "Cy", "Di")]

    reports = await asyncio.gather(
        *(call(caller, clinic, task, principal=each, on_event=cable) for each in people)
    )

    assert sorted(statuses(each)[0] for each in reports) == ["booked"] * 3 + ["not_available"]
    assert [each.start.date() for each in await bookings(clinic)] == [day] * 3


async def test_the_question_about_a_reference_is_asked_again_if_they_missed_it(world, monkeypatch):
    clinic, caller = await world.business(), await world.caller()
    cable, listen, missed = Cable(caller, "confirm", after=True), OtherSide.listen, []

    async def greeted_first(self, *args, **options):
        heard = await listen(self, *args, **options)
        if cable.cut and not missed:
            missed.append(heard)
            return "How can I help you?"
        return heard

    monkeypatch.setattr(OtherSide, "listen", greeted_first)
    report = await caller.call(
        CLINIC_NUMBER, Book("check-up"), card=clinic.identity.url, on_event=cable
    )

    assert sum(text.startswith("Can you tell me whether") for text in said(report)) == 2
    assert "they said that it is done" in report.outcomes[0].summary
