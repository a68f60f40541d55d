"""Matches a caller's words to the settings: a service, a provider, one of the owner's answers."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from offhook.business.desk.schedule import ScheduleSettings
from offhook.business.desk.services import ServiceSettings
from offhook.business.settings import AnswerSettings
from offhook.language.names import letter_likeness, likeness
from offhook.language.wishes import content_words, marks
from offhook.language.words import Word, listed, plain_words, scan, split

MIN_TELLING_CHARS = 4
"""A shorter word is matched only exactly, or as the end of a compound."""
MISHEARD = 0.75
"""A word this like one of ours is taken for it."""
NAME_AFTER_WITH = 0.6
LEAST_LIKENESS = 0.72
LINK_WORDS = 4
"""At most, between two services of one list: "a cut and then a color"."""


class Mention(NamedTuple):
    """Words that name one of ours, or that could name any of several."""

    ids: tuple[str, ...]
    start: int
    end: int
    whole: bool = True
    denied: bool = False


def own_names(desk: ScheduleSettings) -> list[str]:
    """The names of the services and the providers."""
    return [each.name for each in desk.offered()] + [each.name for each in desk.providers]


def find_services(text: str, services: Sequence[ServiceSettings]) -> list[Mention]:
    """The services that a turn names.

    In order. Part of a name counts alone, or in a list with a whole one: "cut and color".
    """
    words = _words(text)
    whole = list(_whole_names(words, services))
    parts: list[Mention] = []
    telling = set(content_words(text)) - listed("en", "not_names")
    for word in words:
        if word.plain not in telling or any(m.start <= word.start < m.end for m in whole):
            continue
        ids = tuple(each.id for each in services if _is_part(word.plain, each))
        last = parts[-1] if parts else None
        shared = tuple(each for each in ids if last and each in last.ids)
        if last and shared and not _is_list(text[last.end : word.start]):
            parts[-1] = Mention(shared, last.start, word.end, whole=False)
        elif ids:
            parts.append(Mention(ids, word.start, word.end, whole=False))
    kept = [part for part in parts if not whole or any(are_listed(text, part, m) for m in whole)]
    return _with_denials(text, [*whole, *kept])


def sounding_like(text: str, services: Sequence[ServiceSettings]) -> list[Mention]:
    """The one service that a recognizer may have miswritten, as "blow-up" for "blowout"."""
    words, telling = _words(text), set(content_words(text)) - listed("en", "not_names")
    alike = {
        each.id: Mention((each.id,), run[0].start, run[-1].end)
        for run in (*zip(words), *pairwise(words))
        for each in services
        if run[0].plain in telling
        and likeness("".join(word.plain for word in run), _joined(each.name)) >= LEAST_LIKENESS
    }
    return _with_denials(text, list(alike.values())) if len(alike) == 1 else []


def as_bookings(text: str, services: Sequence[ServiceSettings]) -> str:
    """The text with "booking" for each service, so that "I have a haircut" speaks of one."""
    for each in reversed(find_services(text, services)):
        text = f"{text[: each.start]}booking{text[each.end :]}"
    return text


def are_listed(text: str, one: Mention, other: Mention) -> bool:
    between = text[min(one.end, other.end) : max(one.start, other.start)]
    return len(plain_words(between)) <= LINK_WORDS and _is_list(between)


def is_junior(service: ServiceSettings) -> bool:
    return marks(service.name, "junior")


def for_a_child(service: ServiceSettings, services: Sequence[ServiceSettings]) -> str | None:
    """The children's form of a service, as "Kids cut" is of "Haircut"."""
    for other in filter(is_junior, services):
        if other is service or any(_is_part(word, service) for word in content_words(other.name)):
            return other.id
    return None


def find_providers(text: str, names: Sequence[str], *, asked: bool = False) -> list[Mention]:
    """The providers named, by any word of a name.

    One that sounds near will do after "with" or a title, and when we have `asked` for one.
    """
    found: list[Mention] = []
    titles, words = {"doctor", *listed("en", "titles")}, _words(text)
    for before, word in zip([None, *words], words, strict=False):
        led = before is not None and (before.plain in titles or _has(before.written, "WITH"))
        least = NAME_AFTER_WITH if (led or asked) and content_words(word.written) else 1.0
        scores = {
            name: max((likeness(word.plain, own) for own in _name_words(name, titles)), default=0)
            for name in names
        }
        best = max(scores.values(), default=0)
        is_common = word.plain in listed("en", "not_names") or not content_words(word.written)
        if best < least or (is_common and not (led and best == 1)):
            continue
        ids = tuple(name for name, score in scores.items() if score == best)
        if found and before and found[-1].end == before.end and set(ids) & set(found[-1].ids):
            ids = tuple(each for each in ids if each in found[-1].ids)
            found[-1] = Mention(ids, found[-1].start, word.end)
        else:
            found.append(Mention(ids, word.start, word.end))
    return _with_denials(text, found)


def names_a_stranger(text: str) -> bool:
    """Whether it says "with" and a name, which the caller has found to be none of ours."""
    return " WITH Name " in scan(text).symbols


def find_answer(
    text: str, answers: Sequence[AnswerSettings], ours: Sequence[str]
) -> tuple[int, float] | None:
    """The owner's answer that shares most words with a question, and the share of its question.

    `ours` are names that any question may mention, such as those of services.
    """
    usual = content_words(" ".join(ours))
    asked = set(content_words(text))
    best: tuple[float, int, float] | None = None
    for at, each in enumerate(answers):
        own = set(content_words(each.question))
        shared = {word for word in own if _is_among(word, asked)}
        also = {word for word in asked if _is_among(word, content_words(each.answer))} - shared
        telling = sum(not _is_among(word, usual) for word in shared)
        hints = {word for word in also if not _is_among(word, usual)}
        telling += len(hints) >= min(2, len(asked) or 2) or bool(hints & _names_in(each.answer))
        share = len(shared) / len(own) if own else float(plain_words(text) == _said(each))
        score = len(shared) + len(also) / 2 + share
        if (telling or share == 1) and (best is None or score > best[0]):
            best = score, at, share
    return best and best[1:]


def _names_in(answer: str) -> set[str]:
    """Words such as "PPO" and "Visa", one of which is enough to tell an answer by."""
    capitals = re.findall(r"(?<=[\w,] )[A-Z]\w+", answer)
    return set(plain_words(" ".join(capitals))) - listed("en", "not_names")


def _said(answer: AnswerSettings) -> list[str]:
    return plain_words(answer.question)


def _words(text: str) -> list[Word]:
    return [word for word in split(text) if word.plain.isalnum()]


def _whole_names(words: list[Word], services: Sequence[ServiceSettings]) -> Iterator[Mention]:
    """Longest first, however the words are joined: "hair cut" and "haircuts" are "Haircut"."""
    forms = {_joined(name): each.id for each in services for name in (each.id, each.name)}
    longest = max((len(plain_words(each.name)) for each in services), default=0) + 1
    at = 0
    while at < len(words):
        for length in range(min(longest, len(words) - at), 0, -1):
            said = "".join(word.plain for word in words[at : at + length])
            found = forms.get(said) or forms.get(said.removesuffix("s"))
            if found and (length > 1 or said not in _mere_ids(services)):
                yield Mention((found,), words[at].start, words[at + length - 1].end)
                at += length - 1
                break
        at += 1


def _mere_ids(services: Sequence[ServiceSettings]) -> set[str]:
    """An id such as `new` is a label, and not what a caller calls the service."""
    return {_joined(each.id) for each in services} - {_joined(each.name) for each in services}


def _joined(name: str) -> str:
    return "".join(plain_words(name))


def _is_part(word: str, service: ServiceSettings) -> bool:
    own = {*content_words(service.name.replace("-", "")), _joined(service.name)}
    own |= set() if "-" in service.name else set(content_words(service.id))
    return any(
        _is_same_word(word, each)
        or (each.endswith(word) and len(each) - len(word) >= MIN_TELLING_CHARS)
        or (len(word) >= MIN_TELLING_CHARS and _is_misheard(word, each))
        for each in own
    )


def _is_misheard(word: str, ours: str) -> bool:
    close = abs(len(word) - len(ours)) <= 1 and word[0] == ours[0]
    return close and letter_likeness(word, ours) >= MISHEARD


def _is_same_word(one: str, other: str) -> bool:
    """But for its ending: "park" and "parking", "cleaned" and "cleaning"."""
    stem = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))
    endings = {one[stem:], other[stem:]}
    if stem < MIN_TELLING_CHARS:
        return stem > 2 and endings <= {"", "s"}
    return endings <= {"", "s", "e", "es", "d", "ed", "ing", "er", "y", "ies", "ion", "lation"}


def _is_among(word: str, others: Sequence[str] | set[str]) -> bool:
    return any(_is_same_word(word, other) for other in others)


def _name_words(name: str, titles: set[str]) -> list[str]:
    return [word for word in plain_words(name) if word not in titles]


def _has(text: str, symbol: str) -> bool:
    return f" {symbol} " in scan(text).symbols


def _is_list(between: str) -> bool:
    return between.strip() == "," or _has(between, "AND") or _has(between, "WITH")


def _with_denials(text: str, mentions: list[Mention]) -> list[Mention]:
    """A comma ends the reach of a "no": "no color" is denied, and "no, color" is asked for."""
    return [
        each._replace(
            denied=marks(
                text[: each.start].replace(".", ",").rpartition(",")[2], "denial", at_end=True
            )
        )
        for each in sorted(mentions, key=lambda each: each.start)
    ]
