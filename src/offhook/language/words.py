"""Splits a turn into words, and writes them as symbols that are alike in every language.

"Vendredi à sept heures" becomes `WEEKDAY4 AT_OR_TO 7 H`. The grammars are patterns over such
symbols, and `data/<language>/symbols.toml` says which words stand for each. A number is its digits,
an ordinal is `9TH`, and any other word is `word`, or `Name` if it has a capital.
"""

import re
import tomllib
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.resources import files
from itertools import accumulate
from typing import Any, NamedTuple

from msgspec import Struct
from text_to_num import find_numbers  # type: ignore[import-untyped]

LANGUAGES = ("en", "fr", "es")
MAX_DIGITS = 15
"""A longer number is only ever a string of digits."""

_SILENT = re.compile("['`\u2018\u2019\u02bc\u0300-\u036f]")  # apostrophes and accents
_LETTERS = r"(?:[^\W\d_][\u0300-\u036f]*)+"
_WORD = re.compile(
    r"[0-9]{4}-[01][0-9]-[0-3][0-9](?![0-9])|[0-9]{1,2}-[0-9]{1,2}-(?:19|20)[0-9]{2}\b"
    r"|[0-9]{1,3}(?:[\u00a0\u202f][0-9]{3}(?![0-9]))+(?:[.,][0-9]+)?"
    rf"|[0-9]+(?:[.,:/][0-9]+)*|{_LETTERS}(?:['`\u2018\u2019\u02bc]{_LETTERS})*"
    r"|[-\u2013\u2014,.;:!?$€£¥₹%+#&@/]"
)
_BARE_WORD = re.compile(r"[^\W_]+")
_ELISION = re.compile(r"(?:[ldjcmnst]|qu|jusqu)['\u2019](?=.)", re.IGNORECASE)
_ORDINAL_ENDINGS = frozenset({"st", "nd", "rd", "th", "er", "ere", "e", "eme", "o", "ro"})
_MARKS = {",": ",", ":": ",", ".": ".", ";": ".", "!": ".", "?": "."}
_DASHES = "-\u2013\u2014"


class Word(NamedTuple):
    """A word, a number or a mark. `plain` is folded; `start` and `end` are places in the text."""

    plain: str
    written: str
    start: int
    end: int


class Scan(Struct, frozen=True):
    """A turn as words and as symbols."""

    text: str
    language: str
    words: tuple[Word, ...]
    """Without hesitations. A number that was said in several words is one, in digits."""
    symbols: str
    """Each symbol has a space on both sides."""
    _places: tuple[int, ...]
    _sources: tuple[Word, ...]

    def span(self, start: int, end: int) -> tuple[int, int]:
        """Where `symbols[start:end]` is in the text."""
        return self.source(start).start, self.source(end - 1).end

    def source(self, at: int) -> Word:
        """The words behind the symbol at a place."""
        return self._sources[max(bisect_right(self._places, at) - 1, 0)]

    def place_after(self, offset: int) -> int:
        """Where the symbols start for the text from an offset on."""
        at = bisect_left(self._sources, offset, key=lambda word: word.start)
        return self._places[at] if at < len(self._places) else len(self.symbols)

    def with_symbols(self, changes: dict[int, str]) -> "Scan":
        """A copy with other symbols for the words that start at some places in the text."""
        if not changes:
            return self
        ends = (*self._places[1:], len(self.symbols))
        found = [
            (changes.get(word.start) or self.symbols[start : end - 1], word)
            for start, end, word in zip(self._places, ends, self._sources, strict=True)
        ]
        return _assembled(self.text, self.language, self.words, found)


class Grammar:
    """A pattern over symbols that is compiled when first used. It starts where a symbol does."""

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern

    def find(self, symbols: str) -> Iterator[re.Match[str]]:
        return compiled(f"(?<= )(?:{self._pattern})").finditer(symbols)

    def follows(self, symbols: str, at: int) -> re.Match[str] | None:
        """The match that starts at a place."""
        return compiled(self._pattern).match(symbols, at)

    def precedes(self, symbols: str, at: int) -> re.Match[str] | None:
        """The match that ends at a place, and starts within a dozen symbols or so."""
        return compiled(f"(?<= )(?:{self._pattern})$").search(symbols, max(at - 80, 0), at)

    def fills(self, symbols: str, start: int, end: int) -> bool:
        return bool(compiled(self._pattern).fullmatch(symbols, start, end))


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)


def blanked(symbols: str, spans: list[tuple[int, int]], mark: str = "~") -> str:
    """The symbols with each span as one run of `mark`, so that all places stay true."""
    pieces, at = [], 0
    for start, end in spans:
        pieces += [symbols[at:start], mark * (end - start - 1), " "]
        at = end
    return "".join([*pieces, symbols[at:]])


def fold(text: str) -> str:
    """The text in lower case, with no accents or apostrophes."""
    if text.isascii() and text.isalnum():
        return text.lower()
    return _SILENT.sub("", unicodedata.normalize("NFKD", text).casefold())


@cache
def vocabulary(language: str, name: str) -> dict[str, Any]:
    """The contents of `data/<language>/<name>.toml`."""
    path = files("offhook.language") / "data" / language / f"{name}.toml"
    return tomllib.loads(path.read_text("utf-8"))


@cache
def listed(language: str, name: str) -> frozenset[str]:
    """One of the lists in a language's `words.toml`, folded."""
    return frozenset(fold(vocabulary(language, "words")[name]).split())


def split(text: str) -> list[Word]:
    """Every word, number and mark of a text, as written."""
    return [Word(fold(found[0]), found[0], *found.span()) for found in _WORD.finditer(text)]


def plain_words(text: str) -> list[str]:
    """The folded words and numbers of a text, with no marks."""
    return [word.plain for word in split(text) if word.plain.isalnum()]


def bare_words(text: str) -> list[str]:
    """Each folded run of letters and digits: "C'est noté, 7:45pm" is `cest note 7 45pm`."""
    return _BARE_WORD.findall(fold(text))


def digit_words(text: str, language: str | None = None) -> list[str]:
    """`bare_words` with numbers in digits: "seven forty-five" and "7:45" are both `7 45`."""
    written = _BARE_WORD.findall(_SILENT.sub("", unicodedata.normalize("NFKC", text)))
    words = [Word(fold(each), each, 0, 0) for each in written]
    words = _with_digits(words, language or _likeliest(words, ""))
    return [fold(word.written) if word.plain.endswith("TH") else word.plain for word in words]


def language_of(text: str, hint: str | None = None) -> str:
    """The language that a text is most likely in. The hint, or else English, settles a tie."""
    return scan(text, hint).language


@lru_cache(maxsize=32)
def scan(text: str, language: str | None = None) -> Scan:
    """Reads a turn once for all the grammars. `language` is a hint, such as `fr` or `fr-CA`."""
    words = split(text)
    language = _likeliest(words, (language or "")[:2].lower())
    if language == "fr":
        words = list(_without_elisions(words))
    words = _with_digits(_without_hesitations(words, language), language)
    found = list(_symbols(words, language, cased=not text.isupper()))
    return _assembled(text, language, tuple(words), found)


def _assembled(
    text: str, language: str, words: tuple[Word, ...], found: list[tuple[str, Word]]
) -> Scan:
    symbols = [symbol for symbol, _ in found]
    places = tuple(accumulate((len(symbol) + 1 for symbol in symbols), initial=1))[:-1]
    sources = tuple(word for _, word in found)
    return Scan(text, language, words, f" {' '.join(symbols)} ", places, sources)


def _likeliest(words: list[Word], hint: str) -> str:
    """A weekday's name counts for more, as DIALTONE puts one among field names that are English."""
    said = {word.plain for word in words}

    def evidence(language: str) -> int:
        weekdays = (vocabulary(language, "symbols")[f"WEEKDAY{n}"].split(",")[0] for n in range(7))
        return len(said & _known(language)) + 2 * len(said & set(map(fold, weekdays)))

    return max(LANGUAGES, key=lambda each: (evidence(each), each == hint))


@cache
def _known(language: str) -> frozenset[str]:
    """The words that speak for a language. A lone letter could be part of a spelling."""
    phrases = [phrase for group in _phrases(language).values() for phrase, _ in group]
    known = {phrase[0] for phrase in phrases if len(phrase) == 1} | listed(language, "common")
    return frozenset(word for word in known if len(word) > 1)


@cache
def _phrases(language: str) -> dict[str, list[tuple[list[str], str]]]:
    """Each phrase with its symbol, by first word, longest first."""
    phrases: dict[str, list[tuple[list[str], str]]] = {}
    for symbol, entries in vocabulary(language, "symbols").items():
        for entry in fold(entries).split(","):
            phrases.setdefault(entry.split()[0], []).append((entry.split(), symbol))
    return {first: sorted(group, key=lambda p: -len(p[0])) for first, group in phrases.items()}


def _without_elisions(words: list[Word]) -> Iterator[Word]:
    """French "l'après-midi" is `l après midi`."""
    for word in words:
        if found := _ELISION.match(word.written):
            cut = found.end()
            yield Word(fold(found[0]), found[0], word.start, word.start + cut)
            yield Word(fold(word.written[cut:]), word.written[cut:], word.start + cut, word.end)
        else:
            yield word


def _without_hesitations(words: list[Word], language: str) -> list[Word]:
    """Also drops the commas round them, the stops of "p.m." and the hyphens within words."""
    hesitations, shortened = listed(language, "hesitations"), listed(language, "shortened")
    kept: list[Word] = []
    for at, word in enumerate(words):
        before = words[at - 1] if at else word
        after = words[at + 1] if at + 1 < len(words) else word
        if word.plain in hesitations and not (word.written.isupper() or _joined(before, word)):
            continue
        if word.plain in (",", ".") and (before.plain in hesitations or after.plain in hesitations):
            continue
        in_am_or_pm = before.plain in ("a", "p") and after.plain == "m"
        if word.plain == "." and (in_am_or_pm or before.plain in shortened):
            continue
        hyphen = word.plain in _DASHES and after.plain.isalpha() and before.end == word.start
        if hyphen and not (before.plain.endswith("day") and after.plain.endswith("day")):
            continue
        kept.append(word)
    return kept


def _joined(first: Word, second: Word) -> bool:
    """Whether letters and digits touch, as in "7pm"."""
    meeting = first.written[-1] + second.written[0]
    return first.end == second.start and meeting.isalnum() and not meeting.isalpha()


class _Token:
    """A word as text2num takes it."""

    __slots__ = ("_text",)

    def __init__(self, text: str) -> None:
        self._text = text

    def text(self) -> str:
        return self._text

    def nt_separated(self, previous: object) -> bool:
        return False

    def not_a_number_part(self) -> bool:
        return False


def _without_is(word: str) -> str:
    """The number of "eight thirty's fine"."""
    return re.sub(r"['\u2019]s$", "", word.lower())


def _with_digits(words: list[Word], language: str) -> list[Word]:
    """Numbers in words become digits, but for those that are also other words, such as "une"."""
    spellings = vocabulary(language, "words")["number_spellings"]
    tokens: list[Any] = [_Token(spellings.get(w.plain) or _without_is(w.written)) for w in words]
    merged: list[Word] = []
    at = 0
    for number in find_numbers(tokens, language, 0):
        first, last = words[number.start], words[number.end - 1]
        if first is last and first.plain in listed(language, "not_only_numbers"):
            continue
        digits = f"{number.value:.0f}TH" if number.is_ordinal else number.text
        written = " ".join(word.written for word in words[number.start : number.end])
        merged += [*words[at : number.start], Word(digits, written, first.start, last.end)]
        at = number.end
    return merged + words[at:]


def _symbols(words: list[Word], language: str, *, cased: bool) -> Iterator[tuple[str, Word]]:
    plain, phrases = [word.plain for word in words], _phrases(language)
    at, last = 0, "."
    while at < len(words):
        word, length = words[at], 1
        if at + 1 < len(words) and word.end == words[at + 1].start:
            symbol, length = _compound(words, at, language)
        else:
            symbol = ""
        if not symbol:
            length = 1
            for phrase, meaning in phrases.get(word.plain, ()):
                if plain[at : at + len(phrase)] == phrase:
                    symbol, length = meaning, len(phrase)
                    break
            else:
                symbol = _other(word, last, cased=cased)
        at += length
        if last == "AS_IN":
            symbol = "LETTER"  # the "November" of "N as in November"
        if symbol:
            yield symbol, word if length == 1 else word._replace(end=words[at - 1].end)
            last = symbol


def _compound(words: list[Word], at: int, language: str) -> tuple[str, int]:
    """The symbol for pieces with no space between: "9th", "19h30", "555-0142" or "K7AM2H"."""
    end = at + 1
    while end < len(words) and (
        _joined(words[end - 1], words[end]) or _is_hyphenated_number(words, end)
    ):
        end += 1
    parts = [word.plain for word in words[at:end]]
    if len(parts) == 1:
        return "", 1
    if parts[0].isdecimal() and parts[1] in _ORDINAL_ENDINGS and len(parts) == 2:
        return f"{parts[0][:MAX_DIGITS]}TH", 2
    if re.fullmatch(r"\d\d?h\d\d", "".join(parts)):
        return f"{parts[0]}:{parts[2]}", 3
    if len(parts) == 2 and parts[0].isdecimal() and parts[1] == "h" and language == "en":
        return f"{parts[0][:MAX_DIGITS]} H", 2
    letters = [part for part in parts if part.isalpha()]
    if len(parts) == 2 and letters:
        known = letters[0] in _phrases(language) and len(letters[0]) > 1
        if known or parts[1] == "h" or (parts[0][0].isdecimal() and len(parts[1]) == 3):
            return "", 1  # "7pm", "19h" and "25EUR" are two words each
    if (
        len(parts) == 2
        and parts[1] in ("a", "p")
        and [w.plain for w in words[end : end + 1]] == ["m"]
    ):
        return "", 1
    return "DIGITS", len(parts)


def _is_hyphenated_number(words: list[Word], at: int) -> bool:
    """Whether a word is the hyphen of "555-0142" or what follows it. "2-4" is a range."""
    at -= words[at].plain != "-"
    if not (0 < at < len(words) - 1 and words[at].plain == "-"):
        return False
    before, after = words[at - 1], words[at + 1]
    numbers = before.written.isdecimal() and after.written.isdecimal()
    return numbers and after.start - before.end == 1 and len(before.plain + after.plain) > 5


def _other(word: Word, last: str, *, cased: bool) -> str:
    """The symbol for what is in no vocabulary. A comma matters only after a number or a "no"."""
    if word.plain[:1].isdecimal():
        number = word.plain.replace("-", "/").replace(" ", "")
        return number if len(number) <= MAX_DIGITS else "DIGITS"
    if mark := _MARKS.get(word.plain):
        return mark if mark == "." or last[-1].isdecimal() or last in ("NOT", "INSTEAD") else ""
    if word.plain in _DASHES:
        return "DASH"
    if len(word.plain) == 1:
        return "LETTER" if word.plain.isalpha() else "word"
    return "Name" if cased and word.written[0].isupper() and last != "." else "word"
