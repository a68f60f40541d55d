"""DIALTONE v1: the spoken handshake, and the `Field: value.` speech that follows it.

    caller:   Dialtone one, code four seven two.
    answerer: Dialtone one acknowledged, code four seven two. Automated agent. Human review: no.

The words cross a speech synthesizer, a phone codec and a recognizer. So we speak exactly this,
and hear whatever it turns into: "dial tone 1 acknowledge code for seventy-two".
"""

import re
import secrets
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

Review = Literal["yes", "no", "pending"]

NONCE_DIGITS = 3
REQUEST_FIELDS = ("Request", "Party", "Time", "Name", "Flexibility")
REPLY_FIELDS = ("Status", "Code", "Party", "Time", "Human review")

_SPOKEN = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_FRENCH = "zéro un deux trois quatre cinq six sept huit neuf"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SOUNDS_LIKE = {"oh": 0, "o": 0, "won": 1, "to": 2, "too": 2, "for": 4, "fore": 4, "ate": 8, "a": 8}
_HEARD = {
    **{word: value for value, word in enumerate([*_SPOKEN, *_TEENS.split()])},
    **{word: value for value, word in enumerate(_FRENCH.split())},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
    **_SOUNDS_LIKE,
}
_REPEATS = {"double": 2, "triple": 3}

_NAME = r"\b(?:din?al(?:ed)?|file|style) ?to(?:nes?|me?)?"
# "When" is a common mishearing of "one", but people say it too, so it needs what follows a token.
_VERSION = r"(?:one|won|1|(?:when|on)(?= (?:code|acknowledged)\b))"
_TOKEN = _NAME + rf" ?(?:version |v ?)?{_VERSION}(?:\b|(?=\d{{3}}\b))"
_ACKNOWLEDGED = r" (?:[ae]c[kh]now?l[eo]d?ge(?:d|s|ment)?|ack|confirmed|received|accepted)\b"
_OFFER = re.compile(f"{_TOKEN}(?!{_ACKNOWLEDGED})")
_ACKNOWLEDGEMENT = re.compile(_TOKEN + _ACKNOWLEDGED)
_CODE = re.compile(r"\b(?:codes?|coat|cold|quote)(?: is)? ?((?:\w+ ?){1,5})")
_BARE_CODE = re.compile(r" ?(\d ?\d ?\d)\b(?! \d)")
_REVIEW = re.compile(r"\bhuman review (yes|no|know|pending)\b")
_FIELD_NAMES = "|".join(dict.fromkeys(REQUEST_FIELDS + REPLY_FIELDS))
_WRITTEN_FIELD = re.compile(rf"\b({_FIELD_NAMES}) ?:", re.IGNORECASE)
_HEARD_FIELD = re.compile(rf"\b({_FIELD_NAMES})\b", re.IGNORECASE)


class Heard(Struct, frozen=True):
    """An offer or an acknowledgement. `nonce` is None if no three digits came through."""

    nonce: str | None


def new_nonce() -> str:
    """Three random digits.

    No digit follows itself, since recognizers miscount: "five zero zero" becomes 5000.
    """
    while True:
        nonce = f"{secrets.randbelow(10**NONCE_DIGITS):0{NONCE_DIGITS}}"
        if not re.search(r"(.)\1", nonce):
            return nonce


def say_offer(nonce: str) -> str:
    return f"Dialtone one, code {_spell(nonce)}."


def say_acknowledgement(nonce: str, review: Review) -> str:
    return (
        f"Dialtone one acknowledged, code {_spell(nonce)}. Automated agent. Human review: {review}."
    )


def say_fields(fields: Mapping[str, str]) -> str:
    """Write fields as speech.

    `Request: table booking. Party: 2.` A value loses its colons, so it cannot add a field.
    """
    values = {name: re.sub(r":(?!\d)", ",", value).strip(" .") for name, value in fields.items()}
    return " ".join(f"{name}: {value}." for name, value in values.items() if value)


def hear_offer(text: str) -> Heard | None:
    return _hear(_OFFER, text)


def hear_acknowledgement(text: str) -> Heard | None:
    """Read an acknowledgement from a turn. A bare repeat of the token is not one.

    Whoever calls this must still compare its nonce with the one offered.
    """
    return _hear(_ACKNOWLEDGEMENT, text)


def hear_review(text: str) -> Review | None:
    """Whether they say that a person will review the commitment. Their last word stands."""
    reviews: dict[str, Review] = {"yes": "yes", "no": "no", "know": "no", "pending": "pending"}
    heard = _REVIEW.findall(_plain(text))
    return reviews[heard[-1]] if heard else None


def hear_fields(text: str) -> dict[str, str]:
    """The fields of a turn, under their names in `REQUEST_FIELDS` and `REPLY_FIELDS`.

    A recognizer drops colons. Without any, a turn must open with a field's name, which keeps
    "what time is your party" from being read as fields.
    """
    pieces = _WRITTEN_FIELD.split(text)
    if len(pieces) == 1:
        pieces = _HEARD_FIELD.split(text)
        if pieces[0].strip():
            return {}
    pairs = zip(pieces[1::2], pieces[2::2], strict=True)
    return {name.capitalize(): value for name, raw in pairs if (value := raw.strip(" .,;\n"))}


def _spell(nonce: str) -> str:
    return " ".join(_SPOKEN[int(digit)] for digit in nonce)


def _plain(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))


def _hear(token: re.Pattern[str], text: str) -> Heard | None:
    plain = _plain(text)
    found = token.search(plain)
    if found is None:
        return None
    code = _CODE.search(plain, found.end()) or _BARE_CODE.match(plain, found.end())
    return Heard(_nonce(re.findall(r"\d+|[^\d ]+", code[1])) if code else None)


def _nonce(words: list[str]) -> str | None:
    """Three digits, however grouped: "472", "for seventy two", "four hundred and two"."""
    digits, repeat = "", 1
    open_places = 0  # trailing zeros that the next word may fill: "seventy" has one
    for word in words:
        if len(digits) >= NONCE_DIGITS and not open_places:
            break
        if word in _REPEATS:
            repeat = _REPEATS[word]
        elif word == "hundred":
            digits, open_places = digits + "00", 2
        elif word in _HEARD or (word.isascii() and word.isdigit()):
            group = str(_HEARD.get(word, word))
            fills = len(group) <= open_places and group != "0"
            digits = (digits[: -len(group)] if fills else digits) + group * repeat
            open_places, repeat = int(word in _TENS.split()), 1
        elif word != "and":
            break
    return digits if len(digits) == NONCE_DIGITS else None
