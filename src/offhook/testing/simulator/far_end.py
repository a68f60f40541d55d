"""What every simulated far end does on the line: listen for a turn, and speak in its own words."""

import asyncio
import re
from collections.abc import Mapping
from datetime import date
from random import Random
from typing import Any

from offhook.errors import CallEnded
from offhook.legs.leg import HungUp, KeyHeard, Leg, SpeechEnded, SpeechStarted, WordsHeard
from offhook.testing.simulator.noise import misrecognize
from offhook.testing.simulator.scenarios import Lines
from offhook.testing.simulator.wording import PHRASES

PATIENCE_SECONDS = 12.0
AFTER_HELLO_SECONDS = 2.0  # and after its tones
MURMUR_AFTER_SECONDS = 4.0
MAX_TURNS = 40
# Seconds before a reply. People are quick and uneven, and bots slow and steady.
PERSON_DELAY, BOT_DELAY = (0.2, 1.0), (1.0, 1.3)


class FarEnd:
    """One side of one call. `log` has what was said, with ours as the recognizer gave it."""

    leg: Leg

    def __init__(
        self, voice: str, own_words: Mapping[Any, Lines], today: date, seed: str, noise: float
    ) -> None:
        self.today = today
        self.random = Random(seed)
        self.log: list[tuple[str, str]] = []
        self.unclear: list[str] = []
        """Offhook's turns that this far end could not make out."""
        self.keys = ""
        self.murmurs = False
        self._phrases = PHRASES[voice]
        self._delay = BOT_DELAY if voice == "bot" else PERSON_DELAY
        self._own = {cue: [w] if isinstance(w, str) else list(w) for cue, w in own_words.items()}
        self._noise, self._slips = noise, Random(f"{seed} noise")
        self._turns = 0
        self._speaking = False

    @property
    def heard(self) -> str:
        return " ".join(words for who, words in self.log if who == "offhook")

    def own(self, cue: str) -> str | None:
        """The scenario's next words for a cue. Each is used once."""
        return self._own[cue].pop(0) if self._own.get(cue) else None

    def phrase(self, name: str, /, **values: object) -> str:
        words = self.random.choice(self._phrases[name]).format(**values)
        return words[0].upper() + words[1:]

    async def say(self, words: str) -> None:
        self._turns += 1
        if self._turns > MAX_TURNS:
            raise CallEnded("The far end ran out of patience.")
        for part in filter(None, map(str.strip, words.split("|"))):
            if re.fullmatch(r"\d{1,3}(\.\d)?", part) and "|" in words:
                await self.leg.wait(float(part))
            else:
                await self._utter(part)

    async def _utter(self, words: str) -> None:
        words = misrecognize(words, self._noise, self._slips)
        self.leg.require_live()
        self.log.append(("far end", words))
        await self.leg.say(words)

    async def listen(self, patience: float = PATIENCE_SECONDS, *, keys: bool = False) -> str:
        """Offhook's next turn, after whatever it said over ours. With `keys`, a key ends it too."""
        turn: list[str] = []
        loop = asyncio.get_running_loop()
        began, wait, murmur = loop.time(), patience, self.murmurs
        while True:
            quiet = wait if not self._speaking else MURMUR_AFTER_SECONDS if murmur else None
            try:
                event = await asyncio.wait_for(self.leg.next_event(), quiet)
            except TimeoutError:
                if not self._speaking:
                    return " ".join(turn)
                murmur = False
                await self._utter(self.random.choice(["Mm-hm.", "Uh-huh.", "Okay.", "Yeah."]))
                continue
            match event:
                case HungUp() if turn:
                    return " ".join(turn)
                case HungUp():
                    raise CallEnded("Offhook hung up.")
                case SpeechStarted() | SpeechEnded():
                    self._speaking = isinstance(event, SpeechStarted)
                case KeyHeard(key):
                    self.keys += key
                    wait = 1.0 if keys else max(wait, AFTER_HELLO_SECONDS)
                case WordsHeard(text):
                    turn.append(text)
                    self.log.append(("offhook", text))
                    if loop.time() > began:  # or it was said over us, and is no answer yet
                        hello = text.endswith("ATEP.")
                        wait = AFTER_HELLO_SECONDS if hello else self.random.uniform(*self._delay)
