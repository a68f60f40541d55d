"""One call, whoever answers."""

import asyncio
import re
from itertools import count
from string import Formatter

import pytest

import offhook
from offhook import Availability, Book, Cancel, Goal, Message, Quote, Reschedule
from offhook.caller.voice.request import PHRASES
from offhook.calls.events import Pressed
from offhook.conversation.brains.brain import Say
from offhook.conversation.phrases import COMMON
from offhook.errors import UsageError
from offhook.legs.leg import WordsHeard
from offhook.legs.memory import Faults
from offhook.testing.practice import PEERS
from tests.caller.voice_rig import (
    BOT,
    NUMBER,
    PERSON,
    Scripted,
    call,
    friday,
    modes,
    said,
    says,
    table,
)
from tests.support.parties import yes

BOOKED = "Yep, I've got you down for Friday at 7, let me write that in the book."


@pytest.mark.parametrize("speech_events", [True, False])
@pytest.mark.parametrize(
    ("peer", "counterpart", "mode", "label"),
    [
        ("dialtone", "agent", "dialtone", "agent_asserted"),
        ("bot", "agent", "bot", "agent_asserted"),
        ("yes-bot", "agent", "bot", "refused"),
        ("menu", "agent", "bot", "agent_asserted"),
        ("voicemail", "ivr", "voicemail", "unverified"),
        ("person", "human", "person", "human_attested"),
    ],
)
async def test_one_task_gets_the_label_that_each_practice_peer_earns(
    world, peer, counterpart, mode, label, speech_events
):
    world.network.speech_events = speech_events

    report = await call(world, PEERS[peer], "Book a table for two on Friday at 7 PM")

    assert (report.counterpart, report.mode, report.label) == (counterpart, mode, label)
    assert (report.verdict.label, report.verdict.reasons) == (label, report.reasons)
    assert (report.simulated, report.receipt is not None) == (peer == "person", report.done)


@pytest.mark.parametrize("peer", ["dialtone", "bot", "person"])
async def test_practice_peers_follow_a_recognizers_spelling(world, peer):
    def garble(text):
        for written, heard in [("Dialtone one", "dial tone 1"), (":00 PM", "pm"), (" 2 ", " to ")]:
            text = text.replace(written, heard)
        return re.sub("[:,]", "", text)

    async def attend(leg):
        emit = leg.emit
        leg.emit = lambda e: emit(WordsHeard(garble(e.text)) if isinstance(e, WordsHeard) else e)
        await PEERS[peer](leg)

    report = await call(world, attend)

    assert (report.done, report.mode) == (True, peer), report.transcript


async def test_a_call_that_a_person_answered_ends_in_a_receipt_that_raises_nothing(world):
    report = await call(world, PEERS["person"])

    verified = offhook.verify(report.bundle)
    assert [signer.side for signer in verified.signers] == ["caller"]
    assert (verified.receipt.outcome_channel, report.label) == ("voice", "human_attested")
    assert verified.receipt.disclosures.caller == said(report)[0]
    assert not any("Dialtone" in text for text in said(report))
    assert said(report)[-2].endswith("Is that right?")


async def test_an_unrecorded_call_keeps_none_of_their_words(world):
    caller = await world.caller()
    world.network.phone(NUMBER).answer_with(PEERS["person"])
    report = await caller.call(NUMBER, table())

    assert "wrote it in the book" in repr(report.reasons)
    assert "wrote it in the book" not in repr(await caller.platform.archive.call(report.id))


@pytest.mark.parametrize("greeting", ["", "Hello?"])
async def test_nobody_sits_through_the_window_for_a_frame(world, greeting):
    report = await call(world, says(greeting))

    frame = next(event for event in report.events if isinstance(event, Pressed))
    following = next(turn for turn in report.transcript if turn.start >= frame.at)
    assert following.start - frame.at < 1
    assert report.outcomes[0].summary == "They stopped answering."


async def test_a_line_that_drops_our_digits_goes_on_by_voice(world):
    world.network.from_caller = Faults(drop_all=True)

    assert (await call(world, PEERS["bot"])).done


async def test_a_token_that_is_talked_over_is_offered_once_more(world):
    async def attend(leg):
        await leg.say(BOT)
        for pause in (10.2, 1.5):
            await leg.wait(pause)
            await leg.say("Sorry, one more thing before you start.")
        await leg.wait(60)

    report = await call(world, attend)

    tokens = [turn for turn in report.transcript if turn.text.startswith("Dialtone")]
    assert [turn.interrupted for turn in tokens] == [True, True]


async def test_an_acknowledgement_with_another_nonce_changes_no_mode(world):
    ack = "Dialtone one acknowledged, code one two. Automated agent. Human review: no."

    assert "dialtone" not in modes(await call(world, says(BOT, ack)))


async def test_a_late_acknowledgement_does_not_draw_the_request_twice(world):
    async def attend(leg):
        await leg.say(BOT)
        await leg.wait(26)
        await leg.say("Dialtone one acknowledged, code one two. Automated agent. Human review: no.")
        await leg.wait(2)
        await leg.say("That's booked. Your reference is 8842.")
        await leg.wait(60)

    report = await call(world, attend)

    assert sum("like to book" in text for text in said(report)) == 1
    assert report.outcomes[0].reference == "8842"


async def test_atep_can_be_kept_for_known_parties_but_the_disclosure_cannot(world):
    report = await call(world, PEERS["bot"], settings={"announce": "known"})

    assert said(report)[0].startswith("This is an AI assistant") and "ATEP" not in said(report)[0]
    assert report.done and not any(isinstance(event, Pressed) for event in report.events)


async def test_a_person_is_answered_one_question_at_a_time(world):
    questions = ["What name?", "Can you spell that?", "How many?", "And a phone number?"]

    report = await call(world, says(PERSON, *questions, BOOKED, "Yeah."))

    assert said(report)[2:6] == [
        "The name is Alex Example.",
        "It is spelled A L E X, E X A M P L E.",
        "Party of 2.",
        "The number is 4 6 3 5 5 5 0 1 4 2.",
    ]
    assert report.label == "human_attested", report.reasons


async def test_an_offer_is_taken_only_if_it_is_within_the_task(world):
    offer = "Um, we're full at 7, but I can do 5:30 or 8:15."
    task = table(at=None, earliest=friday(18), latest=friday(21))

    within = await call(world, says(PERSON, offer, "Okay, that's booked.", "Yep."), task)
    exact = await call(world, says(PERSON, offer, "No, only 8:15."))

    assert within.done and "at 8:15 PM" in within.agreed, within.reasons
    assert (exact.outcomes[0].status, exact.receipt) == ("not_available", None)
    assert not any("8:15" in text for text in said(exact))


@pytest.mark.parametrize(
    ("lines", "status"),
    [
        (["We're fully booked."], "not_available"),
        (["You're booked for Friday at 9 PM.", "That's confirmed for 9 PM."], "unknown"),
        (["Booked for 6 people.", "It is confirmed for 6 people."], "unknown"),
        (["That's confirmed.", "I can't send a text."], "refused"),
        (["Status: pending. Time: Friday at 7 PM. Human review: yes."], "unknown"),
        (["That's booked, and we have taken a $20 deposit."], "unknown"),
        (["I can do Friday at 7 PM."] * 9, "unknown"),
        (["We don't take calls from robots."], "declined"),
    ],
)
async def test_what_is_no_confirmation_gives_no_receipt(world, lines, status):
    report = await call(world, says(BOT, *lines))

    assert (report.outcomes[0].status, report.done, report.receipt) == (status, False, None)


async def test_once_they_say_that_it_is_booked_we_never_ask_for_it_again(world):
    lines = [
        "You're all booked. There is a $20 deposit.",
        "How can I help you?",
        "It is 8842.",
    ]

    report = await call(world, says(BOT, *lines), approver=yes)

    assert sum("like to book" in text for text in said(report)) == 1
    assert report.outcomes[0].reference == "8842"


async def test_two_agents_that_only_say_goodbye_say_it_once(world):
    brain = Scripted(lambda heard: [Say("Thanks, goodbye!")])

    report = await call(world, says(BOT, *["Thanks, goodbye!"] * 9), "Fix my bill", brain=brain)

    assert sum("goodbye" in text.lower() for text in said(report)) == 1
    assert not report.done


async def test_caps_hold_whatever_the_model_says(world):
    more = count(1)
    brain = Scripted(lambda heard: [Say("Tell me more" + "." * next(more))])

    report = await call(world, says(BOT, *["There is more."] * 99), "Fix my bill", brain=brain)

    assert len(said(report)) < 45 and said(report)[-1].endswith("end the call here. Goodbye.")


async def test_screening_gets_name_and_purpose_and_the_next_voice_is_judged_afresh(world):
    screen = "Hi. Record your name and why you're calling, and I'll see if they are available."

    report = await call(world, says(screen, 30, "Um, hello?", BOOKED, "Yep."))

    assert modes(report) == ["screening", "person"]
    assert said(report)[1].endswith("I'm calling about a booking.")
    assert said(report)[2].startswith("This is an AI assistant")
    assert report.label == "human_attested", report.reasons


async def test_one_phrase_never_ends_a_call(world):
    report = await call(world, says("Uh, he's not available at the moment. Who's calling?"))

    assert modes(report) == ["person"]
    assert any(text.startswith("I'd like to book") for text in said(report))


async def test_voicemail_gets_a_message_only_if_the_task_allows(world):
    silent = await call(world, PEERS["voicemail"], Message("We are late."))
    allowed = await call(world, PEERS["voicemail"], Message("We are late.", voicemail=True))

    assert len(said(silent)) == 1 and "We are late." in said(allowed)[1]
    assert (allowed.label, allowed.outcomes[0].status) == ("unverified", "voicemail")


async def test_hold_is_waited_out_in_silence(world):
    hold = "Your call is important to us. Please continue to hold."

    report = await call(world, says(hold, *[100, hold] * 6, 100, PERSON, BOOKED, "Yep."))

    ours = [turn for turn in report.transcript if turn.speaker == "us"]
    assert ours[1].start > 700 and modes(report) == ["hold", "person"]
    assert report.done, report.reasons


async def test_a_transfer_changes_the_mode_and_the_new_voice_hears_the_disclosure(world):
    peer = says(BOT, "Let me transfer you to a colleague.", 10, PERSON, BOOKED, "Yep.")

    report = await call(world, peer)

    assert modes(report) == ["bot", "person"]
    assert sum(text.startswith("This is an AI assistant") for text in said(report)) == 2
    assert report.label == "human_attested", [turn.text for turn in report.transcript]


@pytest.mark.parametrize(
    ("prompt", "choice"),
    [
        ("Press 1 for billing, press 2 for appointments, press 3 for hours.", "[DTMF 2]"),
        ("to change a booking press 1 to make a booking press to", "[DTMF 2]"),
        ("For sales, press 1. To speak to our staff, press star.", "[DTMF *]"),
        ("To book and accept a $20 fee, press 1. For the operator, press 0.", "[DTMF 0]"),
        ("Main menu. You can say billing, reservations, or directions.", "reservations"),
        ("Please enter your date of birth, followed by the pound key.", "[DTMF 0]"),
        ("Pour les horaires, tapez 1. Pour une réservation, tapez 2.", "[DTMF 2]"),
    ],
)
async def test_a_menu_is_answered_by_key_or_by_speech(world, prompt, choice):
    assert said(await call(world, says(prompt)))[1] == choice


async def test_a_menu_that_goes_in_circles_is_left(world):
    menu = "For reservations, press 2. For hours, press 3."

    report = await call(world, says(menu, *[menu] * 20))

    assert said(report)[1:] == ["[DTMF 2]", "[DTMF 2]", "[DTMF 0]"]
    assert "circles" in report.outcomes[0].summary


@pytest.mark.parametrize(
    ("task", "lines", "status"),
    [
        ("Ask what time they close on Sunday", ["We close at 9 PM on Sunday."], "answered"),
        (Quote("A haircut"), ["One moment.", 5, "A haircut costs $30."], "answered"),
        (Availability("table"), ["I have Friday at 6 or 8 PM."], "answered"),
        ("Tell them that we are late", ["I have taken that message."], "message_taken"),
        (Cancel("K7Q2"), ["That is cancelled. Your cancellation code is 8842."], "cancelled"),
        (Cancel("K7Q2"), ["I can't find that booking."], "not_found"),
        (Reschedule("K7Q2"), ["It is moved to Friday at 7 PM, reference 8842."], "rescheduled"),
    ],
)
async def test_the_built_in_brain_needs_no_model(world, task, lines, status):
    report = await call(world, says(BOT, *lines), task, approver=yes)

    assert report.outcomes[0].status == status, report.reasons


@pytest.mark.parametrize(
    "goal", ["Book a table by the window for Friday", "Say my date of birth is 3 May 1980", " "]
)
async def test_a_goal_that_we_cannot_or_must_not_pursue_is_refused_before_dialling(world, goal):
    with pytest.raises(UsageError):
        await call(world, says(BOT), Goal(goal))


async def test_a_goal_with_no_words_is_refused_even_with_a_model(world):
    with pytest.raises(UsageError, match="empty"):
        await call(world, says(BOT), "...", brain=Scripted(lambda heard: []))


async def test_a_call_that_was_never_answered_is_unverified(world):
    report = await (await world.caller()).call(NUMBER, table())

    assert (report.label, report.counterpart) == ("unverified", "unknown")
    assert "Nobody answers" in report.reasons[0]


async def test_a_revoked_delegation_stops_the_call(world):
    caller = await world.caller()
    world.network.phone(NUMBER).answer_with(says(PERSON, "What name?", BOOKED, "Yep."))
    placing = asyncio.create_task(caller.call(NUMBER, table()))
    await asyncio.sleep(20)
    await caller.revoke((await caller.platform.authority.delegations())[0].id)

    assert (await placing).outcomes[0].status == "delegation_insufficient"


async def test_a_person_at_a_business_with_a_card_is_called_in_its_terms(world):
    clinic = await world.business(language="fr", numbers=[NUMBER])
    lines = ["Euh, alors, je peux faire demain à 3 heures.", "C'est noté.", "Oui, c'est ça."]

    report = await call(
        world, says("Allô, oui, bonjour ?", *lines), Book("SCAN"), card=clinic.identity.url
    )

    assert said(report)[0].startswith("Ici un assistant IA")
    assert any(text.startswith("Je voudrais réserver scan") for text in said(report))
    assert "T15:00" in report.receipt["details"]["start"]


@pytest.mark.parametrize(
    ("language", "goal", "lines"),
    [
        (
            "fr",
            "Réserver une table pour deux vendredi à 19h30",
            [
                "Allô ? Euh, attendez, je cherche mon stylo. Voilà, allez-y.",
                "Euh, à quel nom ?",
                "C'est noté, vendredi 19h30.",
                "Ouais, c'est ça.",
            ],
        ),
        (
            "es",
            "Reservar una mesa para dos el viernes a las 19:30",
            [
                "¿Diga? Uy, perdone, que no le oigo. Dígame.",
                "Eh, ¿a qué nombre?",
                "Vale, queda reservado.",
                "Sí, eso es.",
            ],
        ),
    ],
)
async def test_a_booking_is_made_in_french_and_in_spanish(world, language, goal, lines):
    report = await call(world, says(*lines), goal, settings={"language": language})

    assert re.search("19( h |:)30", report.receipt["summary"])
    assert PHRASES.say("tell_name", language, name="Alex Example") in said(report)


@pytest.mark.parametrize("book", [PHRASES, COMMON])
def test_every_sentence_is_there_in_every_language_with_the_same_parts(book):
    def parts(table):
        parse = Formatter().parse
        return {name: {part for _, part, *_ in parse(text) if part} for name, text in table.items()}

    english, *others = (parts(tables["say"]) for tables in book.tables.values())
    assert all(other.keys() == english.keys() for other in others)
    assert book is COMMON or others == [english] * 2


async def test_a_booking_that_needs_a_model_is_still_bounded_and_receipted(world):
    brain = Scripted(lambda heard: [Say("By the window, please.")])
    lines = ["Um, where do you want to sit?", "I can do Friday at 9 PM.", BOOKED, "Yep."]

    report = await call(
        world,
        says(PERSON, *lines),
        "Book a table for two by the window, Friday at 7 PM",
        brain=brain,
    )

    assert "By the window, please." in said(report)
    assert any(text.startswith("Sorry, I can't accept that") for text in said(report))
    assert (report.receipt["outcome"], report.label) == ("booked", "human_attested")
