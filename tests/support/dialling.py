"""Someone on the phone to a business, who says what a test tells them to."""

import asyncio
import re
from datetime import timedelta

from offhook.business.call import answer
from offhook.legs.leg import HungUp, KeyHeard, SpeechStarted, WordsHeard
from offhook.runtime import clock
from tests.support.parties import CALLER_NUMBER

NUMBER = "four six three, five five five, oh one four two"
PAUSE_S = 0.3


def tomorrow(business, hour, minute=0):
    day = clock.now().astimezone(business.zone) + timedelta(days=1)
    return day.replace(hour=hour, minute=minute, second=0, microsecond=0)


def reference_in(text):
    return re.sub("[ ,]", "", re.search(r"(?:\w ){3}\w, (?:\w ){3}\w", text)[0])


class Dialler:
    def __init__(self, world, business, caller_id=CALLER_NUMBER):
        self.leg, far = world.network.connect(caller_id, business.settings.numbers[0])
        self._answering = asyncio.create_task(answer(business, far))
        world.stack.push_async_callback(self.hang_up)
        self.heard = []

    async def greeted(self):
        """Hear the hello and its frame out."""
        await self.hear()
        keys = ""
        while keys.count("#") < 2:
            event = await self.leg.next_event()
            keys += event.key if isinstance(event, KeyHeard) else ""
        return self

    async def hear(self, patience=60):
        """The next turn, or None if the line stays quiet or is hung up."""
        turn, wait = [], patience
        while True:
            try:
                event = await asyncio.wait_for(self.leg.next_event(), wait)
            except TimeoutError:
                break
            if isinstance(event, HungUp) or (turn and isinstance(event, KeyHeard)):
                self.leg.emit(event)
                break
            if isinstance(event, SpeechStarted):
                wait = 120
            if isinstance(event, WordsHeard):
                turn, wait = [*turn, event.text], PAUSE_S
        self.heard += turn
        return " ".join(turn) or None

    async def say(self, *turns):
        """Say each in turn, and return the answer to the last."""
        for text in turns:
            await self.leg.say(text)
            reply = await self.hear()
        return reply

    async def hang_up(self):
        """Returns the business's report."""
        await self.leg.hang_up()
        return await self._answering


async def dial(world, business, **options):
    return await Dialler(world, business, **options).greeted()


async def booked(world, business, what="check-up", at="ten"):
    """The reference of a booking for tomorrow that a person made in a call of its own."""
    person = await dial(world, business)
    told = await person.say(f"Book a {what} tomorrow at {at}", "Alex Example", NUMBER, "Yes")
    await person.hang_up()
    return reference_in(told)
