"""Turn-taking on a line that carries sound, on a virtual clock."""

import asyncio
from collections import deque
from contextlib import asynccontextmanager
from importlib.resources import files

import numpy as np
import pytest

from offhook.audio.dtmf import tones
from offhook.audio.pcm import RATE_HZ, count, silence, to_samples
from offhook.business.call import answer
from offhook.conversation.handshake import HandshakeDriver
from offhook.conversation.live import LiveCall
from offhook.conversation.talk import Talk
from offhook.conversation.timeline import Timeline
from offhook.errors import MissingExtra
from offhook.legs.audio import AudioLeg
from offhook.legs.leg import LegInfo
from offhook.legs.speech.recordings import read_recording
from offhook.legs.speech.redrafting import ClipEars
from offhook.legs.speech.synthesis import Synthesizer
from offhook.protocols.atep.frames import HelloFrame
from offhook.runtime import clock
from tests.legs.support import BabblingVoice, babble
from tests.support import needs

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


@asynccontextmanager
async def with_the_reception(world, *sounds, ears):
    """The sounds begin at 12 s, once it has asked how it can help."""
    line = Line([silence(12_000), *sounds], BabblingVoice(), ears, None, 20)
    async with asyncio.TaskGroup() as group:
        group.create_task(line.carry())
        group.create_task(answer(await world.business(), line))
        yield line
        await line.hang_up()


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
            yield np.concatenate([silence(1000), sound, silence(1000)])


async def test_a_long_text_starts_before_it_is_all_made_and_has_no_gap_that_ends_a_turn():
    voice = SlowVoice()
    sentences = [f"Sentence {n} of this text is for Dr. Lee of the clinic." for n in range(5)]
    async with talking(voice=voice, language="es") as talk:
        await talk.say(" ".join(sentences))
        sounded = talk.call.leg.sounded()
    assert voice.asked == [(sentence, "es") for sentence in sentences]
    assert sounded[0] < 2
    assert np.diff(sounded).max() < 0.6


async def test_the_letters_of_a_code_are_spelt_with_a_word():
    voice = SlowVoice()
    await voice.render("The code is K 7, V 2. Plan B is 1 2 3.")
    assert voice.asked == [
        ("The code is K as in Kilo, 7, V as in Victor, 2.", "en"),
        ("Plan B is 1 2 3.", "en"),
    ]


async def test_what_was_prepared_is_not_made_again():
    voice, hello = SlowVoice(), "Bonjour, je suis un assistant et je vous appelle pour une table."
    await voice.render(hello)
    async with talking(voice=voice, language="fr") as talk:
        await talk.say(hello)
    assert voice.asked == [(hello, "fr")]


async def test_a_prepared_sentence_or_opening_starts_at_once():
    voice = SlowVoice()
    async with talking(voice=voice) as talk:
        talk.prepare("That would be {what} for {name}. Is that right?", "{days}, we are open.")
        await asyncio.sleep(5)
        assert [phrase for phrase, _ in voice.asked] == ["That would be,", "Is that right?"]
        began = talk.call.timeline.now()
        await talk.say("That would be a haircut for Sam. Is that right?")
        assert talk.call.leg.sounded()[0] - began < 0.1
    assert [phrase for phrase, _ in voice.asked[2:]] == ["a haircut for Sam."]


class DraftingEars(ClipEars):
    """Reads each clip as the next of `texts`, in a tenth of a second."""

    def __init__(self, *texts, max_calls=None):
        super().__init__(max_calls)
        self.texts, self.clips, self.contexts = list(texts), [], []

    async def transcribe(self, utterance, language, context=None):
        self.clips.append(len(utterance) / RATE_HZ)
        self.contexts.append(context)
        text = self.texts.pop(0)
        await asyncio.sleep(0.1)
        return text


@pytest.mark.parametrize(
    ("expected", "text", "least", "most"),
    [
        ("yes_no", "Yes, that's fine.", 0.2, 0.4),
        (None, "What time would you like?", 0.2, 0.4),
        (None, "Who is it for?", 0.2, 0.4),
        ("when", "Tuesday at 4.", 0.2, 0.4),
        ("number", "It's 202-555-0147.", 0.2, 0.4),
        ("name", "Dana White.", 0.3, 0.5),
        ("day", "Tuesday.", 0.3, 0.5),
        (None, "We have you down for Friday.", 0.6, 0.8),
        ("yes_no", "No.", 0.6, 0.8),
        ("request", "Hi, this is Dana.", 0.9, 1.1),
        ("name", "White, W-H-I.", 1.1, 1.3),
        ("when", "Tuesday.", 0.9, 1.1),
        ("number", "202-55-0147.", 0.9, 1.1),
        ("when", "Monday, around too.", 0.3, 0.5),
        ("request", "Can I get a table?", 0.2, 0.4),
        ("request", "I was hoping to come in for us.", 1.7, 2),
        (None, "Okay, great.", 1.1, 1.3),
        (None, "Let me take a look.", 1.7, 2),
        (None, "So, just to confirm.", 1.7, 2),
        ("when", "Hold on.", 1.7, 2),
        ("name", "Sure.", 1.7, 2),
        ("number", "202-555.", 1.7, 2),
        ("when", "Friday at, um.", 1.7, 2),
        ("when", "Friday at us.", 1.7, 2),
        ("request", "Could I get?", 1.7, 2),
        ("code", "K 7 4.", 1.7, 2),
    ],
)
async def test_their_words_decide_which_pause_ends_their_turn(expected, text, least, most):
    ears = DraftingEars(text)
    async with talking(babble(1200), ears=ears) as talk:
        if expected:
            talk.expect(expected)
        assert await talk.listen() == text
        assert least < talk.call.timeline.now() - 1.15 < most
    assert len(ears.clips) == 1


async def test_a_draft_is_dropped_when_they_go_on_and_all_is_read_again():
    ears = DraftingEars("Friday at", "Friday at 2.")
    async with talking(babble(800), silence(400), babble(800), ears=ears) as talk:
        talk.expect("when")
        assert await talk.listen() == "Friday at 2."
    assert ears.clips[1] > 2


async def test_a_long_turn_is_recognized_while_it_goes_on():
    ears = DraftingEars("We open at nine.", "Shall I book it?")
    async with talking(babble(4000), silence(300), babble(1200), ears=ears) as talk:
        assert await talk.listen() == "We open at nine. Shall I book it?"
    assert ears.clips[1] < 2


@pytest.mark.parametrize(
    ("more", "is_said"), [("Oh wait, no, not Friday.", False), ("Please.", True), ("", True)]
)
async def test_we_stop_at_once_if_they_had_only_paused(more, is_said):
    sounds = babble(400), silence(900), babble(800)
    async with talking(*sounds, ears=DraftingEars("Yep.", more)) as talk:
        talk.expect("yes_no")
        assert await talk.listen() == "Yep."
        assert await talk.say(LONG) is is_said
        assert not [at for at in talk.call.leg.sounded() if 1.55 < at < 2.1]
        assert await talk.listen(1) == (None if is_said else more)


@pytest.mark.parametrize(
    "preamble", ["My sister speaks very highly of this place.", "Hang on while I find my glasses."]
)
@pytest.mark.parametrize("goes_on", [True, False])
async def test_the_reception_waits_out_a_preamble(world, preamble, goes_on):
    rest = [silence(1100), babble(1200)] if goes_on else []
    ears = DraftingEars(preamble, "Can I book a check-up?")
    async with with_the_reception(world, babble(1200), *rest, ears=ears) as line:
        await asyncio.sleep(19)
    first = min(at for at in line.sounded() if at > 12)
    assert (15.5 < first < 16.6) if goes_on else (14.3 < first < 15.1)


@pytest.mark.parametrize("heard", ["Bye.", "Bye there. I was hoping.", "Bye, how are you?"])
async def test_the_reception_stays_on_when_a_first_hi_is_heard_as_bye(world, heard):
    async with with_the_reception(world, babble(800), ears=DraftingEars(heard)) as line:
        await asyncio.sleep(20)
        assert not line.ended.is_set()


async def test_the_recognizer_is_not_given_our_names_while_they_dictate_a_number():
    ears = DraftingEars("202-555-0147.", "Yes.")
    async with talking(babble(400), silence(3000), babble(400), ears=ears) as talk:
        talk.prime("Haircut")
        for expected in "number", "yes_no":
            talk.expect(expected)
            await talk.listen()
    assert [context.prompt for context in ears.contexts] == ["", "Haircut"]


async def test_the_recognizer_is_given_our_names_and_our_question_but_no_values():
    ears = DraftingEars("Two.", "Yes.")
    async with talking(silence(2400), babble(400), silence(4000), babble(400), ears=ears) as talk:
        talk.prime("Luigi's", "Terrace")
        for question, expected in ("Good. How many people?", "count"), ("Is it 2?", "yes_no"):
            talk.expect(expected)
            await talk.say(question)
            await talk.listen()
    prompts = [context.prompt for context in ears.contexts]
    assert prompts == ["Luigi's, Terrace. How many people?", "Luigi's, Terrace"]


async def test_the_recognizer_is_given_the_weekdays_when_we_ask_for_a_day_and_not_for_a_name():
    ears = DraftingEars("Mardi.", "Sandy.")
    sounds = babble(400), silence(3000), babble(400)
    async with talking(*sounds, ears=ears, language="fr") as talk:
        for expected in "day", "name":
            talk.expect(expected)
            await talk.listen()
    assert ["mardi" in context.prompt for context in ears.contexts] == [True, False]


async def test_a_call_past_the_limit_is_not_admitted_until_another_ends():
    ears = DraftingEars(max_calls=1)
    async with talking(ears=ears) as second:
        async with talking(ears=ears) as first:
            assert (first.admit(), second.admit(), first.admit()) == (True, False, True)
        assert second.admit()


def beep():
    return to_samples(5000 * np.sin(np.arange(count(400)) * 2 * np.pi * 1000 / RATE_HZ))


@pytest.mark.parametrize(("after", "kind"), [([beep()], "voicemail"), ([], None)])
async def test_a_beep_shows_that_a_greeting_was_a_mailboxs(after, kind):
    async with talking(babble(1200), *after, ears=Ears("Hey, um, it's Jo.")) as talk:
        await talk.listen()
        assert talk.detection.kind == kind


async def on_the_mailbox(talk):
    while await talk.listen_for_beep():
        pass
    return await talk.leave_message("Please call us back today.")


async def test_a_message_starts_after_the_beep_and_not_in_the_pause_before_the_carriers_prompt():
    sounds = babble(4000), silence(3500), babble(2000), silence(500), beep()
    async with talking(*sounds, ears=Ears("I am away.", "Record after the tone.")) as talk:
        assert await on_the_mailbox(talk) == "left"
        assert 10.4 < talk.call.leg.sounded()[0] < 11.5


@pytest.mark.parametrize(
    ("after", "result"),
    [
        ([], "unsure"),
        ([beep(), silence(1200), babble(1200)], "not_left"),
        ([beep(), silence(1500), beep()], "not_left"),
        ([silence(6000), beep()], "left"),
    ],
    ids=["no beep", "talked over", "stopped by a second beep", "said again after a late beep"],
)
async def test_a_message_is_left_only_if_the_mailbox_could_take_it(after, result):
    async with talking(babble(2000), *after, ears=Ears("I am away.", "It is full.")) as talk:
        assert await on_the_mailbox(talk) == result


async def test_a_mailbox_that_hangs_up_has_taken_no_message():
    async with talking(babble(2000), beep(), ears=Ears("I am away.")) as talk:
        asyncio.get_running_loop().call_later(4, talk.call.leg.end, "hung up")
        assert await on_the_mailbox(talk) == "not_left"


class RecordedVoice:
    async def render(self, text):
        return read_recording(files("offhook.testing") / "recordings" / f"{text}.wav")


@pytest.mark.parametrize("start_ms", [100, 500, 1200])
async def test_a_soft_request_during_our_hello_is_heard_whole_on_a_line_with_no_echo(start_ms):
    needs.module("soundfile")
    request = to_samples((await RecordedVoice().render("caller"))[count(2000) : count(4800)] / 4)
    ears = DraftingEars(*["A request."] * 9)
    async with talking(silence(start_ms), request, ears=ears, voice=RecordedVoice()) as talk:
        await talk.say("answerer", whole=True)
        assert await talk.listen(1) == "A request."
    assert ears.clips[-1] >= 2.8


@pytest.mark.parametrize("delay_ms", [20, 250, 600])
async def test_the_echo_of_a_real_voice_is_not_heard(delay_ms):
    needs.module("soundfile")
    ears = Ears("our own words")
    async with talking(ears=ears, voice=RecordedVoice(), echo_db=-12, delay_ms=delay_ms) as talk:
        assert await talk.say("caller")
        assert await talk.listen(1) is None
    assert ears.languages == []
