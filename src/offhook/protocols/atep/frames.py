"""Keypad frames (5.2, 5.3)."""

import re
import secrets
from dataclasses import dataclass

_HELLO = re.compile(r"1(?:0(?P<platform>[0-9]{2,6})|(?P<number>[1-9][0-9]{1,14}))?")
_BINDING = re.compile(r"0(?P<challenge>[0-9]{4})")
_MAX_DIGITS = 24


@dataclass(frozen=True, slots=True)
class HelloFrame:
    """The keypad hello. An answerer's may point to its number, or its platform's registry code."""

    number: str | None = None
    platform: str | None = None

    def __str__(self) -> str:
        pointer = f"0{self.platform}" if self.platform else (self.number or "").removeprefix("+")
        return f"#1{pointer}#"


@dataclass(frozen=True, slots=True)
class BindingFrame:
    challenge: str

    def __str__(self) -> str:
        return f"#0{self.challenge}#"


Frame = HelloFrame | BindingFrame


def new_challenge() -> str:
    return f"{secrets.randbelow(10_000):04}"


class FrameParser:
    """Finds frames in keys, however they are split or batched. It never guesses at a near miss."""

    def __init__(self) -> None:
        self._digits: str | None = None

    def feed(self, keys: str) -> list[Frame]:
        frames = []
        for key in keys:
            if key == "#":
                if self._digits and (frame := _read(self._digits)):
                    frames.append(frame)
                self._digits = ""
            elif self._digits is not None:
                self._digits = self._digits + key if len(self._digits) < _MAX_DIGITS else None
        return frames


def _read(digits: str) -> Frame | None:
    if hello := _HELLO.fullmatch(digits):
        return HelloFrame(hello["number"] and f"+{hello['number']}", hello["platform"])
    if binding := _BINDING.fullmatch(digits):
        return BindingFrame(binding["challenge"])
    return None
