"""Calls to a scripted other side, which says its lines in turn."""

import re
from datetime import datetime, time, timedelta

from offhook import Book
from offhook.conversation.brains.brain import Brain
from offhook.conversation.live import LiveCall
from offhook.conversation.talk import Talk
from offhook.conversation.timeline import Timeline
from offhook.runtime import clock

NUMBER = "+14635550110"
PERSON = "Uh, yeah, hello? Sorry, it's loud in here, hang on. Okay, go ahead."
BOT = "Hello, I'm the virtual assistant for Juniper Kitchen. How can I help you?"
NEVER_MIND = "Okay, go ahead."
"""The answer to a DIALTONE token from someone who does not know it."""


def friday(hour=19):
    """One to seven days ahead, which is what "Friday" means."""
    today = clock.now().astimezone().date()
    day = today + timedelta((4 - today.weekday()) % 7 or 7)
    return datetime.combine(day, time(hour))


def table(**changes):
    return Book("table", **{"party": 2, "at": friday(), **changes})


def says(greeting, *lines, confirms=True):
    """A line answers our next turn, leaving aside the hello and the token. A number is a pause.

    If it `confirms`, our read-back of a reference gets a yes, which takes no line. The `BOT`
    always answers our read-back of the booking so.
    """
    checks = ["I have the reference as"] * confirms
    checks += [", booked for ", "is now moved"] * (greeting == BOT)

    async def attend(leg):
        async with LiveCall(leg, Timeline()) as call:
            talk = Talk(call, pause_s=0.9, keypad=True)

            async def passes(turn):
                if is_check := any(each in turn for each in checks):
                    await call.say("Yes, that is correct.")
                return is_check or _is_preamble(turn)

            await call.say(greeting)
            unprompted = False
            for line in lines:
                if not isinstance(line, str):
                    await leg.wait(line)
                    talk.discard()
                    unprompted = True
                    continue
                while not unprompted and await passes(await talk.listen(300) or ""):
                    pass
                await call.say(line)
                unprompted = False
            while checks and (turn := await talk.listen(3600)):
                await passes(turn)
            await leg.wait(3600)

    return attend


def _is_preamble(turn):
    asked = re.sub(r"^.*ATEP\.(?: \[DTMF #\] \[DTMF 1\] \[DTMF #\])?", "", turn).strip()
    asked = asked.rpartition("[DTMF #]")[2].strip()
    return not asked or re.search(r"Dialtone one[^.]*\.$|check that with [^.]*\.$", asked)


async def call(world, peer, *tasks, brain=None, settings=None, **options):
    caller = await world.caller(**settings or {})
    caller.platform.brain = brain
    world.network.phone(NUMBER).answer_with(peer)
    return await caller.call(NUMBER, *tasks or [table()], **options)


def said(report):
    return [turn.text for turn in report.transcript if turn.speaker == "us"]


def modes(report):
    return [event.mode for event in report.events if hasattr(event, "mode")]


class Scripted(Brain):
    """Proposes whatever `reply` makes of their last turn."""

    def __init__(self, reply):
        self.reply = reply

    async def propose(self, situation):
        return self.reply([turn.text for turn in situation.turns if turn.speaker == "them"][-1])
