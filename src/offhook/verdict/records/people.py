"""How sure it is that a call and a recorded booking are about the same person."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

from offhook.verdict.formats.fields import words_of

FAINT, LIKELY, SURE = 1, 2, 4
"""Half a name is likely, and a whole name, a number or a code is sure. Signs add up."""
_ALIKE = 0.8  # of two spellings, since a name is taken down by ear
_SHORTEST_MISSPELT = 4
_TITLES = frozenset({"mr", "mrs", "ms", "miss", "dr", "m", "mme", "sr", "sra", "the", "and"})

T = TypeVar("T")


class PersonDetails(NamedTuple):
    names: tuple[str, ...]
    numbers: frozenset[str]
    codes: frozenset[str]

    @property
    def keys(self) -> Iterator[str]:
        yield from (name for name in self.names if len(name) > 1)
        yield from self.numbers | self.codes

    def can_be_compared_with(self, other: "PersonDetails") -> bool:
        return any(mine and theirs for mine, theirs in zip(self, other, strict=True))


def names_in(written: str | None) -> tuple[str, ...]:
    return tuple(word for word in words_of(written or "") if word.isalpha() and word not in _TITLES)


def likeness(caller: PersonDetails, booked: PersonDetails, *, own_number: bool) -> int:
    """A score for how sure it is that two people are the same, or 0 if nothing matches.

    `own_number` says that the call's number is the customer's.
    """
    by_name = _name_likeness(caller.names, booked.names)
    by_number = bool(caller.numbers & booked.numbers)
    if own_number and caller.numbers and booked.numbers and not by_number:
        by_name //= 2  # people have two phones, and they have namesakes too
    return by_name + SURE * by_number + 2 * SURE * bool(caller.codes & booked.codes)


def _name_likeness(said: tuple[str, ...], written: tuple[str, ...]) -> int:
    """Either may be part of the other. Ann Lee is not Bob Lee, but either may be "Lee"."""
    shorter, longer = sorted((said, written), key=len)
    whole = sum(any(_sound_alike(word, other) for other in longer) for word in shorter if word[1:])
    initials = sum(
        any(word[0] == other[0] and 1 in (len(word), len(other)) for other in longer)
        for word in shorter
    )
    return SURE if whole > 1 else LIKELY if whole and whole + initials >= len(shorter) else 0


@lru_cache(maxsize=2**16)
def _sound_alike(word: str, other: str) -> bool:
    if word == other or max(len(word), len(other)) < _SHORTEST_MISSPELT:
        return word == other
    return SequenceMatcher(None, word, other).ratio() >= _ALIKE


class PersonIndex(Generic[T]):
    """Finds the things that share a name, a number or a code with a person."""

    def __init__(self, things: Iterable[tuple[PersonDetails, T]]) -> None:
        self._by_key: defaultdict[str, list[T]] = defaultdict(list)
        for person, thing in things:
            for key in set(person.keys):
                self._by_key[key].append(thing)

    def near(self, person: PersonDetails) -> Iterator[T]:
        return (thing for key in person.keys for thing in self._by_key.get(key, ()))
