"""Matches what a person types into a search box, whatever its case, accents or punctuation."""

import re
import unicodedata

MAX_QUERY_WORDS = 8

_UNDECOMPOSED = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "æ": "ae", "œ": "oe", "\u0131": "i"}
    | {"\u2019": "'"}
)
_ACCENTS = re.compile("[\u0300-\u036f]")
_NUMBER = re.compile(r"(?:tel:)?[+0-9 ()./\u2010-\u2015-]+")
_DIALLING_PREFIX = re.compile(r"^(?:011|0+)(?=[0-9]{6})")


def folded(*parts: str | None) -> str:
    """The parts as one line in lower case with no accents, which is what a search looks in."""
    text = " ".join(filter(None, parts)).casefold()
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).translate(_UNDECOMPOSED)
    if not text.isprintable():
        text = "".join(char if char.isprintable() else " " for char in text)
    return " ".join(text.split())


class SearchQuery:
    """What was typed into a search box.

    Every word must be found, in any order. A phone number is one word, however it is spaced.
    """

    def __init__(self, typed: str) -> None:
        text = folded(typed)
        digits = re.sub("[^0-9]", "", text.replace("(0)", ""))
        if digits and _NUMBER.fullmatch(text):
            self._words = [{text, _DIALLING_PREFIX.sub("", digits)}]
        else:  # what an earlier release stored still has its accents
            words = "".join(c if c.isprintable() else " " for c in typed.casefold()).split()
            self._words = [{word, folded(word)} for word in words[:MAX_QUERY_WORDS]]

    def __bool__(self) -> bool:
        return bool(self._words)

    def matches(self, *parts: str | None) -> bool:
        text = folded(*parts)
        return all(any(form in text for form in forms) for forms in self._words)

    def sql(self, column: str) -> tuple[str, list[str]]:
        """A condition on a column that holds `folded` text, and its arguments."""
        like = f"{column} LIKE ? ESCAPE '!'"
        each_word = (f"({' OR '.join([like] * len(forms))})" for forms in self._words)
        escaped = (re.sub("[!%_]", r"!\g<0>", form) for forms in self._words for form in forms)
        return " AND ".join(each_word) or "1 = 1", [f"%{form}%" for form in escaped]
