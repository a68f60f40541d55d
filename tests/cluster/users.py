"""People who ask for a booking until they get an answer. A journal outlasts each kill."""

import asyncio
import json
import random
from collections import defaultdict
from datetime import timedelta

from offhook import Book, Cancel, Principal, Reschedule
from offhook.caller.pending import AlreadyDone
from offhook.errors import OffhookError
from offhook.runtime import clock
from tests.support.parties import CALLER_NUMBER, yes

RETRY_SECONDS = 0.5


def journal_of(config):
    return config.with_suffix(".journal")


def read_journal(journal):
    """What each person has been told, as (kind, words): `done`, `earlier`, `check` or `no`."""
    told = defaultdict(list)
    for line in journal.read_text().splitlines() if journal.exists() else ():
        name, *answers = json.loads(line)
        told[name] += map(tuple, answers)
    return told


class Users:
    def __init__(self, caller, journal, target, **options):
        self._caller, self._journal, self._target = caller, journal, target
        self._options = {**options, "approver": yes, "tell_later": True}

    def unanswered(self):
        return [name for name, answers in read_journal(self._journal).items() if not answers]

    async def ask(self, name):
        self._write(name)
        while not await self._try(name):
            await asyncio.sleep(RETRY_SECONDS)

    async def _try(self, name):
        options = {**self._options, "principal": Principal(name, CALLER_NUMBER)}
        try:
            news = await self._caller.call(self._target, *_story(name), **options)
        except AlreadyDone as earlier:
            news, answers = earlier, [("earlier", str(earlier))]
        except OffhookError as refusal:
            if "despite" not in str(refusal):
                return False
            self._write(name, ("check", str(refusal)))
            return True
        else:
            if any(outcome.status == "unknown" for outcome in news.outcomes):
                return False
            answers = [
                ("done" if each.done else "no", f"{each.summary} {each.reference}")
                for each in news.outcomes
            ]
        self._write(name, *answers)
        await self._caller.told(news)
        return True

    def _write(self, *entry):
        with self._journal.open("a") as journal:
            journal.write(json.dumps(entry) + "\n")


def _story(name):
    chance = random.Random(name)
    first, second = (clock.now().date() + timedelta(chance.randrange(3, 60)) for _ in range(2))
    changes = [Reschedule(earliest=second), Cancel()]
    return Book("check-up", earliest=first), *(c for c in changes if chance.random() < 0.7)
