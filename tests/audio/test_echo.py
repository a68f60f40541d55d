"""Soft speech under our own voice, on a line with no echo. Other tests hold whole turns."""

from importlib.resources import files

import numpy as np
import pytest

from offhook.audio.activity import Utterance, VoiceActivity
from offhook.audio.echo import EchoGuard
from offhook.audio.pcm import count, silence, to_samples
from offhook.legs.speech.recordings import read_recording
from tests.legs.support import babble
from tests.support import needs

needs.module("soundfile")

SHORT_WORD = babble(400) / 6


@pytest.mark.parametrize(
    "theirs",
    [[SHORT_WORD], [babble(800) / 3, silence(600), SHORT_WORD]],
    ids=["one short word", "a last word after a pause"],
)
def test_soft_speech_under_our_hello_is_heard_to_its_end(theirs):
    ours = read_recording(files("offhook.testing") / "recordings" / "caller.wav")
    line = to_samples(np.concatenate([silence(400), *theirs, silence(1500)]))
    guard, activity, changes, step = EchoGuard(), VoiceActivity(), [], count(20)
    for at in range(0, len(line), step):
        guard.played(ours[at : at + step])
        echo = guard.heard(piece := line[at : at + step])
        changes += activity.feed(piece, echo, unmasked=guard.is_ruled_out)
    ends = [change.end for change in changes if isinstance(change, Utterance)]
    assert ends and ends[-1] > len(line) / 8000 - 1.7
