"""A salon's customers and hosts: what they say, where they pause, and how they sound."""

import random
import re
import subprocess
import tomllib
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from offhook.legs.speech.downloads import cache_folder
from offhook.legs.speech.piper import fetch_voice

RATE = 8000
PIPER, FLITE = ("en_GB-cori-high",), ("rms", "slt", "awb")
FESTIVAL = ("cmu_us_slt_arctic_hts", "ked_diphone")
VOICES = PIPER + FLITE + FESTIVAL
SPEEDS = (0.93, 1.07)
"""Each person's sound is played this much faster, which also moves its pitch."""
SPEECH_RMS = 2000
NOISE_RMS = SPEECH_RMS / 10 ** (25 / 20)
PAUSES_S = (0.4, 1.1)
"""At each `|` in a sentence."""

SENTENCES = tomllib.loads(Path(__file__).with_name("sentences.toml").read_text("utf-8"))
FIRST_NAMES, LAST_NAMES = SENTENCES["first_names"], SENTENCES["last_names"]
SERVICES = ("haircut", "manicure", "blowout")
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")
TIMES = {
    "nine thirty": "930",
    "ten thirty": "1030",
    "eleven o'clock": "11",
    "one thirty": "130",
    "two o'clock": "2",
    "three thirty": "330",
    "four o'clock": "4",
}
AREAS = ("312", "617", "206", "303", "646", "919")
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_ASKS = {
    "yes": r"(right|correct|work|book it|book that|go ahead|okay)\?",
    "closing": r"anything else",
    "number": r"number",
    "name": r"name",
    "service": r"which service|what service",
    "when": r"\b(day|time|when)\b",
}


class Line(NamedTuple):
    text: str
    sound: np.ndarray
    """From its first sound to its last."""
    values: dict[str, str]
    """What a transcript must hold, by kind."""


class Speaker:
    def __init__(self, seed: int) -> None:
        self.chance, self._voice = random.Random(seed), VOICES[seed % len(VOICES)]
        self._speed = self.chance.uniform(*SPEEDS)

    def line(self, text: str, values: dict[str, str] | None = None) -> Line:
        parts = []
        for fragment in text.split(" | "):
            pause = np.zeros(int(self.chance.uniform(*PAUSES_S) * RATE))
            parts += [pause, _spoken(fragment, self._voice, self._speed)]
        return Line(text, np.concatenate(parts[1:]), values or {})


class Host(Speaker):
    """Takes a booking by a script, whatever is answered."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.script = [self.line(self.chance.choice(each)) for each in SENTENCES["host"].values()]


class Customer(Speaker):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        pick = self.chance.choice
        service, day, time = pick(SERVICES), pick(DAYS), pick(list(TIMES))
        name = f"{pick(FIRST_NAMES)} {pick(LAST_NAMES)}"
        groups = pick(AREAS), "555", f"01{self.chance.randrange(100):02}"
        spoken = [" ".join(_DIGITS[int(digit)] for digit in group) for group in groups]
        values = {
            "when": {"days": day, "times": TIMES[time]},
            "name": {"names": name},
            "number": {"phone numbers": "".join(groups)},
        }
        slots = {"service": service, "day": day, "time": time, "name": name}
        self.lines = {
            kind: self.line(pick(texts).format(*spoken, **slots), values.get(kind))
            for kind, texts in SENTENCES["customer"].items()
        }

    def answer(self, said: str) -> Line:
        """To the last question in what the salon said."""
        question = (re.findall(r"[^.?!]*\?", said.lower()) or [said.lower()])[-1]
        if "would that work" in question or not re.search("which|what", question):
            kinds = list(_ASKS)
        else:
            kinds = [kind for kind in _ASKS if kind != "yes"]
        return self.lines[next((k for k in kinds if re.search(_ASKS[k], question)), "request")]


def holds(heard: str, value: str) -> bool:
    """Whether a transcript has the value, however it is punctuated."""
    heard = heard.lower().replace(":00", "")
    for number, word in enumerate((*_DIGITS, "ten", "eleven")):
        heard = re.sub(rf"\b{word}\b", str(number), heard)
    if value.isdigit():
        return re.sub(r"\D", "", heard.replace("thirty", "30")) == value
    return value.lower() in heard


def _spoken(text: str, voice: str, speed: float = 1) -> np.ndarray:
    folder = cache_folder("benchmarks", voice)
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"{sha256(text.encode()).hexdigest()[:16]}.wav"
    if not file.exists():
        _synthesize(text, voice, file)
    sound, rate = soundfile.read(file)
    sound = soxr.resample(sound, rate * speed, RATE)
    loud = np.flatnonzero(abs(sound) > abs(sound).max() / 30)
    sound = sound[loud[0] : loud[-1]]
    return sound * SPEECH_RMS / sound.std()


def _synthesize(text: str, voice: str, file: Path) -> None:
    if voice in PIPER:
        parts = list(_piper(voice).synthesize(text))
        sound = np.concatenate([each.audio_float_array for each in parts])
        soundfile.write(file, sound, parts[0].sample_rate)
    elif voice in FLITE:
        subprocess.run(["flite", "-voice", voice, "-t", text, "-o", file], check=True)
    else:
        command = ["text2wave", "-eval", f"(voice_{voice})", "-o", file]
        subprocess.run(command, input=text.encode(), check=True)


@cache
def _piper(voice: str):
    import piper

    settings, model = fetch_voice(voice)
    return piper.PiperVoice.load(model, settings)
