import numpy as np
import pytest

from offhook.audio.activity import Beep, Onset, Utterance, VoiceActivity
from offhook.audio.dtmf import KEYS, tones
from offhook.audio.g711 import MU_LAW
from offhook.audio.pcm import count, silence, to_samples
from tests.legs.support import babble


def steady(*pitches_hz, milliseconds=2000):
    seconds = np.arange(count(milliseconds)) / 8000
    return to_samples(sum(4000 * np.sin(2 * np.pi * hz * seconds) for hz in pitches_hz))


def changes(*parts, noise=0, chunk=160):
    sound = np.concatenate([silence(500), *parts, silence(1000)])
    sound = to_samples(sound + np.random.default_rng(0).normal(0, noise, len(sound)))
    sound = MU_LAW.decode(MU_LAW.encode(sound))
    activity = VoiceActivity()
    return [c for at in range(0, len(sound), chunk) for c in activity.feed(sound[at : at + chunk])]


@pytest.mark.parametrize("chunk", [37, 160, 50_000])
@pytest.mark.parametrize("noise", [0, 150])
def test_half_a_second_of_pause_stays_inside_one_utterance(noise, chunk):
    onset, utterance = changes(babble(1200), silence(500), babble(800), noise=noise, chunk=chunk)
    assert onset == Onset()
    assert (utterance.start, utterance.end) == pytest.approx((0.5, 3.0), abs=0.12)
    assert len(utterance.samples) >= count(2500)


def test_a_longer_pause_divides_utterances():
    found = changes(babble(800), silence(1000), babble(800))
    assert [type(change) for change in found] == [Onset, Utterance] * 2


NOT_SPEECH = {
    "keys at 40 ms": tones(KEYS, 40, 40),
    "keys at 50 ms": tones(KEYS, 50, 50),
    "keys at 100 ms": tones(KEYS, 100, 100),
    "keys at 300 ms": tones(KEYS, 300, 200),
    "a long tone": steady(1000, milliseconds=3000),
    "a ringing tone": steady(440, 480),
    "a busy tone": steady(480, 620),
    "a click": babble(400)[count(180) : count(210)],
    "nothing": silence(5000),
}


@pytest.mark.parametrize("noise", [0, 300])
@pytest.mark.parametrize("case", NOT_SPEECH)
def test_tones_clicks_and_line_noise_are_not_speech(case, noise):
    for offset_ms in range(0, 20, 3):
        assert changes(silence(offset_ms), NOT_SPEECH[case], noise=noise) == []


@pytest.mark.parametrize("noise", [0, 300])
@pytest.mark.parametrize(
    ("hz", "milliseconds"), [(440, 500), (850, 180), (1000, 330), (1425, 1000)]
)
def test_a_beep_is_a_beep_and_no_speech(hz, milliseconds, noise):
    for offset_ms in range(0, 20, 3):
        beep = steady(hz, milliseconds=milliseconds)
        assert changes(silence(offset_ms), beep, noise=noise) == [Beep()]


def test_sound_that_never_pauses_is_cut_into_utterances_of_bounded_size():
    lengths = [len(c.samples) for c in changes(babble(70_000)) if isinstance(c, Utterance)]
    assert len(lengths) == 3
    assert max(lengths) <= count(31_000)
