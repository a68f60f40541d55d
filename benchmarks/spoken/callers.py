"""People who ring a salon: what they say, where they pause, and how it sounds on a noisy line.

The sentences are model-written. Neither they nor the voices were used to tune Offhook.
"""

import random
import re
import subprocess
from functools import cache
from hashlib import sha256
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from offhook.legs.speech.downloads import cache_folder
from offhook.legs.speech.piper import fetch_voice

RATE = 8000
VOICES = ("en_GB-cori-high", "rms", "slt", "awb")
"""One of Piper's, and three of Flite's."""
SPEECH_RMS = 2000
NOISE_RMS = SPEECH_RMS / 10 ** (25 / 20)
PAUSES_S = (0.4, 1.1)
"""At each `|` in a sentence."""

REQUESTS = (
    "Good morning, could I get an appointment for a {service}?",
    "Hi there, I was hoping to book, | a {service}, please.",
    "Hello, I need to schedule a {service}.",
    "Yeah, hi, um, | can you fit me in for a {service}?",
    "I'm calling to make an appointment for, uh, | a {service}.",
)
WHENS = (
    "How about {day} at {time}?",
    "{day} at, um, | {time}.",
    "Could we do {day} at {time}?",
    "Let me see, | {day} at {time} would be good.",
    "{day} at {time}, if you have it.",
)
NAMINGS = ("My name is {name}.", "{name}.", "Put it under, | {name}.", "It's for {name}.")
NUMBERINGS = ("{0}, | {1}, | {2}.", "It's {0}, {1}, {2}.", "Sure, it's {0}, | {1}, {2}.")
YESES = ("Yes, that's right.", "Correct.", "Yep, sounds good.", "That's perfect, thank you.")
CLOSINGS = ("No, that's everything.", "Nothing else, thank you.", "No thanks, goodbye.")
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
FIRST_NAMES = ("Laura", "Peter", "Nina", "Robert", "Grace", "Victor", "Helen", "Oscar")
LAST_NAMES = ("Bennett", "Walker", "Patel", "Murphy", "Sanchez", "Foster", "Kim")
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


class Person:
    def __init__(self, seed: int) -> None:
        chance, voice = random.Random(seed), VOICES[seed % len(VOICES)]
        pick = chance.choice
        service, day, time = pick(SERVICES), pick(DAYS), pick(list(TIMES))
        name = f"{pick(FIRST_NAMES)} {pick(LAST_NAMES)}"
        groups = pick(AREAS), "555", f"01{chance.randrange(100):02}"
        spoken = (" ".join(_DIGITS[int(digit)] for digit in group) for group in groups)
        texts = {
            "request": (pick(REQUESTS).format(service=service), {}),
            "service": (f"A {service}, please.", {}),
            "when": (pick(WHENS).format(day=day, time=time), {"days": day, "times": TIMES[time]}),
            "name": (pick(NAMINGS).format(name=name), {"names": name}),
            "number": (pick(NUMBERINGS).format(*spoken), {"phone numbers": "".join(groups)}),
            "yes": (pick(YESES), {}),
            "closing": (pick(CLOSINGS), {}),
        }
        self.lines = {
            kind: Line(text, _with_pauses(text, voice, chance), values)
            for kind, (text, values) in texts.items()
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


def _with_pauses(text: str, voice: str, chance: random.Random) -> np.ndarray:
    parts = []
    for fragment in text.split(" | "):
        parts += [np.zeros(int(chance.uniform(*PAUSES_S) * RATE)), _spoken(fragment, voice)]
    return np.concatenate(parts[1:])


def _spoken(text: str, voice: str) -> np.ndarray:
    folder = cache_folder("benchmarks", voice)
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"{sha256(text.encode()).hexdigest()[:16]}.wav"
    if not file.exists() and "-" in voice:
        (part, *_) = parts = list(_piper(voice).synthesize(text))
        sound = np.concatenate([each.audio_float_array for each in parts])
        soundfile.write(file, sound, part.sample_rate)
    elif not file.exists():
        subprocess.run(["flite", "-voice", voice, "-t", text, "-o", file], check=True)
    sound = soxr.resample(*soundfile.read(file), RATE)
    loud = np.flatnonzero(abs(sound) > abs(sound).max() / 30)
    sound = sound[loud[0] : loud[-1]]
    return sound * SPEECH_RMS / sound.std()


@cache
def _piper(voice: str):
    import piper

    settings, model = fetch_voice(voice)
    return piper.PiperVoice.load(model, settings)
