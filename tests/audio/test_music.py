import numpy as np
import pytest

from offhook.audio.music import MusicDetector
from offhook.audio.pcm import silence, to_samples
from tests.legs.support import babble, music

PHASE = 2 * np.pi * np.arange(48_000) / 8000
NOT_MUSIC = {
    "speech": babble(6000),
    "noise": to_samples(np.random.default_rng(1).normal(0, 800, len(PHASE))),
    "hum": to_samples(sum(900 / n * np.sin(50 * n * PHASE + n * n) for n in range(1, 30))),
    "a dial tone": to_samples(2000 * (np.sin(350 * PHASE) + np.sin(440 * PHASE))),
    "a radio far away": to_samples(music(6000) / 40),
    "a jingle": music(3000),
    "music that has stopped": np.concatenate([music(9000), silence(2000)]),
}


def is_music(sound):
    detector = MusicDetector()
    for piece in np.array_split(sound, 300):
        detector.feed(piece)
    return detector.is_playing()


def test_music_is_heard_whatever_came_before_it():
    assert is_music(np.concatenate([babble(9000), music(5000)]))


@pytest.mark.parametrize("name", NOT_MUSIC)
def test_no_music_is_heard_in(name):
    assert not is_music(NOT_MUSIC[name])
