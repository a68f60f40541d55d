"""Turn-taking on a line that carries sound, on a virtual clock."""

import asyncio
from collections import deque
from contextlib import asynccontextmanager

import numpy as np
import pytest

from offhook.audio.dtmf import tones
from offhook.audio.pcm import RATE_HZ, count, silence, to_samples
from offhook.conversation.handshake import HandshakeDriver
from offhook.conversation.live import LiveCall
from offhook.conversation.talk import Talk
from offhook.conversation.timeline import Timeline
from offhook.errors import MissingExtra
from offhook.legs.audio import AudioLeg
from offhook.legs.leg import LegInfo
from offhook.legs.speech.synthesis import Synthesizer
from offhook.protocols.atep.frames import HelloFrame
from offhook.runtime import clock
from tests.legs.support import BabblingVoice, babble

pytestmark = pytest.mark.usefixtures("virtual_time")

FRAME = count(20)
LONG = "This sentence goes on for long enough that anyone could talk over it, if they cared to."


def frames_of(sound):
    return np.pad(sound, (0, -len(sound) % FRAME)).reshape(-1, FRAME)


class Line(AudioLeg):
    """The far end makes `sounds`, and what we say comes back too if there is an `echo_db`."""

    def __init__(self, sounds, voice, ears, echo_db, delay_ms):
        info = LegInfo(
            kind="line", connected_at=clock.now(), caller=None, dialled=None, in_band=True
        )
        super().__init__(info, voice, ears)
        self.theirs, self.ours = deque(frames_of(np.concatenate([silence(0), *sounds]))), deque()
        self.returning = deque(frames_of(silence(delay_ms)))
        self.gain = 0 if echo_db is None else 10 ** (echo_db / 20)
        self.sent = []

    async def carry(self):
        while not self.ended.is_set():
            await asyncio.sleep(FRAME / RATE_HZ)
            if self.ours:
                self.played(self.ours[0])
            ours, theirs = (q.popleft() if q else silence(20) for q in (self.ours, self.theirs))
            self.sent.append(ours)
            self.returning.append(ours)
            self.hear(to_samples(theirs + self.gain * self.returning.popleft()))

    async def play(self, samples):
        self.ours.extend(frames_of(samples))
        try:
            await self.wait(len(self.ours) * FRAME / RATE_HZ)
        finally:
            self.ours.clear()

    async def hang_up(self):
        self.end("we hung up")

    def sounded(self):
        """The times at which we made a sound."""
        return [at * FRAME / RATE_HZ for at, frame in enumerate(self.sent) if frame.any()]


class Ears:
    def __init__(self, *texts, seconds=0.5):
        self.texts, self.seconds, self.languages = list(texts), seconds, []

    async def transcribe(self, utterance, language):
        self.languages.append(language)
        await asyncio.sleep(self.seconds)
        if isinstance(text := self.texts.pop(0), Exception):
            raise text
        return text


@asynccontextmanager
async def talking(*sounds, ears=None, voice=None, echo_db=None, delay_ms=200, language="en"):
    line = Line(sounds, voice or BabblingVoice(), ears or Ears(), echo_db, delay_ms)
    carrying = asyncio.create_task(line.carry())
    async with LiveCall(line, Timeline()) as call:
        yield Talk(call, language)
    await carrying


@pytest.mark.parametrize("delay_ms", [20, 250, 600])
@pytest.mark.parametrize("echo_db", [-9, -15])
async def test_our_own_echo_neither_stops_us_nor_is_heard(echo_db, delay_ms):
    ears = Ears("our own words")
    async with talking(ears=ears, echo_db=echo_db, delay_ms=delay_ms) as talk:
        assert await talk.say(LONG)
        assert await talk.listen() is None
    assert ears.languages == []


@pytest.mark.parametrize(("echo_db", "their_gain"), [(None, 0.15), (-15, 1)])
async def test_a_voice_stops_us_even_a_soft_one_or_one_over_an_echo(echo_db, their_gain):
    sounds = silence(3000), to_samples(babble(2000) * their_gain)
    async with talking(*sounds, ears=Ears("No, wait."), echo_db=echo_db) as talk:
        assert not await talk.say(LONG)
        assert talk.call.leg.sounded()[-1] < 4.5
        assert await talk.listen() == "No, wait."


async def test_a_cough_neither_stops_us_nor_keeps_us_waiting():
    cough = babble(400)
    async with talking(silence(3000), cough, silence(4000), cough, ears=Ears("", "")) as talk:
        assert await talk.say(LONG)
        assert await talk.listen(3) is None
        assert talk.call.timeline.now() < 10.5


@pytest.mark.parametrize("seconds", [0.2, 3, 12])
async def test_a_turn_is_answered_once_all_of_it_is_recognized_and_no_sooner(seconds):
    sounds = babble(1200), silence(640), babble(1200)
    async with talking(*sounds, ears=Ears("We have", "a table.", seconds=seconds)) as talk:
        assert await talk.listen() == "We have a table."
        timeline = talk.call.timeline
        assert timeline.now() < 3.9 + 2 * seconds
    assert timeline.turns()[-1].end == pytest.approx(3.0, abs=0.1)


async def test_slow_words_do_not_bring_our_hello_in_over_the_rest_of_a_greeting():
    sounds = babble(800), silence(640), babble(3200)
    async with (
        talking(*sounds, ears=Ears("Hello.", "How can I help?", seconds=1)) as talk,
        HandshakeDriver(talk.call, "caller", "This is an AI.", HelloFrame()) as opening,
    ):
        await opening.hello_given()
        assert len(talk.call.timeline.turns()) == 3
        assert 4.6 < talk.call.leg.sounded()[0] < 5.8


async def test_an_atep_hello_is_transcribed_only_if_the_call_turns_to_voice():
    ears = Ears("Ici la clinique.")
    async with talking(babble(1200), tones("#1#", 100, 100), ears=ears, language="fr") as talk:
        await asyncio.sleep(20)
        assert ears.languages == []
        assert (await talk.listen(), ears.languages) == ("Ici la clinique.", ["fr"])


async def test_words_that_were_discarded_before_they_were_recognized_are_not_answered():
    sounds = babble(1200), tones("#1#", 100, 100), silence(3000), babble(1200)
    async with talking(*sounds, ears=Ears("The hello.", "The request.")) as talk:
        await asyncio.sleep(3)
        talk.discard()
        assert await talk.listen() == "The request."


async def test_speech_that_we_have_no_ears_for_says_what_is_missing():
    async with talking(babble(800), ears=Ears(MissingExtra("needs the `speech` extra"))) as talk:
        with pytest.raises(MissingExtra, match="`speech` extra"):
            await talk.listen()


class SlowVoice(Synthesizer):
    """Works at three times the pace of speech, and dwells for a second at each end."""

    def __init__(self):
        super().__init__()
        self.asked, self.busy = [], asyncio.Lock()

    async def synthesize(self, phrase, language):
        async with self.busy:
            self.asked.append((phrase, language))
            sound = babble(400 * len(phrase.split()))
            await asyncio.sleep(len(sound) / RATE_HZ / 3)
            return np.concatenate([silence(1000), sound, silence(1000)])


async def test_a_long_text_starts_before_it_is_all_made_and_has_no_gap_that_ends_a_turn():
    voice = SlowVoice()
    sentences = [f"Sentence {n} of this text is for Dr. Lee of the clinic." for n in range(5)]
    async with talking(voice=voice, language="es") as talk:
        await talk.say(" ".join(sentences))
        sounded = talk.call.leg.sounded()
    assert voice.asked == [(sentence, "es") for sentence in sentences]
    assert sounded[0] < 2
    assert np.diff(sounded).max() < 0.6


async def test_letters_that_sound_alike_are_spelt_with_a_word():
    voice = SlowVoice()
    await voice.render("The code is K 7, V 2. Plan B is 1 2 3.")
    assert voice.asked == [("The code is K, 7, V as in Victor, 2. Plan B is 1 2 3.", "en")]


async def test_what_was_prepared_is_not_made_again():
    voice, hello = SlowVoice(), "Bonjour, je suis un assistant et je vous appelle pour une table."
    await voice.render(hello)
    async with talking(voice=voice, language="fr") as talk:
        await talk.say(hello)
    assert voice.asked == [(hello, "fr")]
