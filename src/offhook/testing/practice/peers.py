"""The practice peers that need only a phone. Each takes a table booking in its own manner."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from offhook.conversation.live import LiveCall
from offhook.conversation.talk import Talk
from offhook.conversation.timeline import Timeline
from offhook.legs.leg import Leg
from offhook.protocols import dialtone
from offhook.testing.practice.reservation import RESTAURANT, Reservation

PATIENCE_S = 20.0
QUIET_S = 3.0
"""A caller that has only said who it is gets this long to go on by itself."""
MENU_PATIENCE_S = 12.0
MENU_REPEATS = 4
RECORDING_S = 30.0
RINGING_S = 1.5
PERSON_DELAY_S = 0.6

_WANTS_TABLE = re.compile(r"book|table|reserv|request|party", re.IGNORECASE)
_WANTS_CODE = re.compile(r"confirmation|reference|\bcode\W*$", re.IGNORECASE)
_BYE = re.compile(r"\b(?:good ?)?bye\b", re.IGNORECASE)
_NO = re.compile(r"\b(?:no|not|wrong|can't|don't)\b", re.IGNORECASE)
_KEY = re.compile(r"\[DTMF (.)\]")


@dataclass(frozen=True)
class Peer:
    """A handler for `Phone.answer_with`."""

    about: str
    script: Callable[[Talk], Awaitable[None]]
    keypad: bool = False

    async def __call__(self, leg: Leg) -> None:
        async with LiveCall(leg, Timeline()) as call:
            await self.script(Talk(call, keypad=self.keypad))


@dataclass(frozen=True, kw_only=True)
class Manner:
    """How one peer puts each step of taking a booking."""

    greeting: str
    invite: str
    time: str
    party: str
    name: str
    confirmation: str
    code: str
    yes: str
    bye: str
    asks: bool = True
    acknowledges: bool = False
    puzzled: str | None = None


_BOT = Manner(
    greeting="Thank you for calling {restaurant}. I'm the virtual assistant. How can I help you?",
    invite="I'd be happy to help with a reservation. What would you like to book?",
    time="Certainly. What day and time would you like?",
    party="Got it. How many people will be joining?",
    name="Thank you. What name should I put it under?",
    confirmation="Your table for {party} is booked for {when}, under {name}.",
    code="Of course. Your confirmation code is {code}.",
    yes="Yes, that is confirmed.",
    bye="Have a wonderful day. Goodbye.",
)
_FIELDS = replace(
    _BOT,
    invite="Request?",
    time="Status: incomplete. What day and time?",
    party="Status: incomplete. How many people?",
    name="Status: incomplete. What name?",
    confirmation="Status: confirmed. Code: {code}. Party: {party}. Time: {when}. Human review: no.",
    code="Code: {code}.",
    bye="Goodbye.",
)
_YES_BOT = replace(
    _BOT,
    greeting="Thanks for calling {restaurant}! I'd be happy to help. How can I assist you today?",
    invite="Absolutely, I can certainly help you with that! What would you like to book?",
    confirmation="Absolutely! That's confirmed. You're all set. Anything else I can help you with?",
    code="We don't really do confirmation numbers, but rest assured, you're all set!",
    yes="Absolutely! That's confirmed.",
    asks=False,
)
_PERSON = Manner(
    greeting="Simulated call. Uh, hi, {restaurant}, Sam speaking.",
    invite="Oh, an AI, huh. Okay, go ahead.",
    puzzled="Sorry, dial tone what?",
    time="Um, okay. What day and time?",
    party="Right, and how many?",
    name="Sorry, what was the name again?",
    confirmation="Um, hang on, my computer's slow today. Yep, I've got you down for {party} people,"
    " {when}.",
    code="Oh, we don't do those. Just give the name at the door.",
    yes="Yep, that's right, I wrote it in the book.",
    bye="Cheers, bye bye.",
)
_BOOKING_LINE = replace(
    _BOT,
    greeting="You're through to the virtual reservations assistant. How can I help you?",
)


async def take_booking(talk: Talk, manner: Manner) -> None:
    """Play a practice peer for one call: greet, and take a table booking in its manner."""
    reservation, asked, booked = Reservation(), None, False
    await talk.say(reservation.fill(manner.greeting), whole=True)
    patience = PATIENCE_S
    while (heard := await talk.listen(patience)) or patience == QUIET_S:
        patience, offer = PATIENCE_S, dialtone.hear_offer(heard or "")
        if heard is None:
            await talk.say(manner.invite)
            continue
        if _BYE.search(heard):
            break
        reservation.hear(heard, asked)
        words = None
        if offer and offer.nonce and manner.acknowledges:
            await talk.say(dialtone.say_acknowledgement(offer.nonce, "no"), whole=True)
            manner = replace(_FIELDS, acknowledges=True)
        if booked and not _NO.search(heard):
            words = manner.code if _WANTS_CODE.search(heard) else manner.yes
        elif asked or _WANTS_TABLE.search(heard):
            asked = reservation.missing if manner.asks else None
            words, booked = getattr(manner, asked or "confirmation"), not asked
        elif offer and not manner.acknowledges:
            words = manner.puzzled or manner.invite
        if words:
            await talk.say(reservation.fill(words))
        else:
            patience = QUIET_S
    await talk.bye(manner.bye)


async def _person(talk: Talk) -> None:
    await talk.call.leg.wait(PERSON_DELAY_S)
    await take_booking(talk, _PERSON)


async def _voicemail(talk: Talk) -> None:
    await talk.say(
        f"You've reached {RESTAURANT}. We can't come to the phone right now."
        " Please leave a message after the tone.",
        whole=True,
    )
    await talk.call.leg.wait(RECORDING_S)


_MENUS = {
    "main": (
        f"Welcome to {RESTAURANT}. For opening hours, press 1. For reservations, press 2.",
        {"1": "hours", "2": "reservations"},
    ),
    "hours": (
        "We are open daily from 11 AM to 10 PM. To return to the main menu, press 9.",
        {"9": "main"},
    ),
    "reservations": (
        "To cancel a reservation, press 1. To make a new reservation, press 2."
        " For the main menu, press 9.",
        {"1": "desk", "2": "desk", "9": "main"},
    ),
}


async def _menu(talk: Talk) -> None:
    """Like many real menus it ignores `#`, and so takes the 1 of an ATEP frame for a choice."""
    place, repeats = "main", 0
    while place != "desk":
        prompt, leads = _MENUS[place]
        await talk.say(prompt, whole=True)
        keys = await _keys(talk)
        following = next((leads[key] for key in keys if key in leads), None)
        repeats += following is None
        if repeats > MENU_REPEATS:
            return await talk.bye("No selection was received. Goodbye.")
        place = following or place
    await talk.say("Please hold while we connect your call.", whole=True)
    await talk.call.leg.wait(RINGING_S)
    talk.discard()
    await take_booking(talk, _BOOKING_LINE)


async def _keys(talk: Talk) -> list[str]:
    """A menu of keys does not hear speech."""
    while heard := await talk.listen(MENU_PATIENCE_S):
        if keys := _KEY.findall(heard):
            return keys
    return []


PEERS = {
    "dialtone": Peer(
        "a bot that acknowledges DIALTONE, and gives a code",
        lambda talk: take_booking(talk, replace(_BOT, acknowledges=True)),
    ),
    "bot": Peer(
        "a bot that knows no protocol, and gives a code if it is asked",
        lambda talk: take_booking(talk, _BOT),
    ),
    "yes-bot": Peer(
        "a bot that confirms anything, and books nothing", lambda talk: take_booking(talk, _YES_BOT)
    ),
    "menu": Peer("a menu of two levels, with a booking bot behind it", _menu, keypad=True),
    "voicemail": Peer("an answering machine", _voicemail),
    "person": Peer("a scripted person, who says first that the call is simulated", _person),
}
