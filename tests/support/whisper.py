"""The folder of a Whisper model, for `model_folder` under [speech]."""

from offhook.legs.speech.whisper_files import fetch_whisper
from tests.support import needs


def whisper_folder(size="base"):
    needs.module("faster_whisper")
    return fetch_whisper(size)
