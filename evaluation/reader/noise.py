"""Varies a lesson as phone lines, recognizers and users' exports do."""

import random
import re
from itertools import pairwise

from msgspec.structs import replace

from evaluation.reader.lessons import EVERY_ACT, Lesson, Line
from evaluation.reader.mishearing import hesitant, in_full, misheard

NO_GOAL_CHANCE = 0.12
UNPUNCTUATED_CHANCE = 0.35
GARBLED_CHANCE = 0.35
LOST_WORD_CHANCE = 0.05
CUT_CHANCE = 0.15
SHORTEST_CUT_WORDS = 8
SMALL_TALK_CHANCE = 0.3
OTHER_GOAL_CHANCE = 0.1
SWAPPED_CHANCE = 0.3
SHORTENED_CHANCE = 0.3
JOINED_CHANCE = 0.25
ASKED_TWICE_CHANCE = 0.3
FORMAL_CHANCE = 0.12
HESITANT_CHANCE = 0.3
MISHEARD_CHANCE = 0.3

_PUNCTUATION = re.compile(r"[,;!?¿¡…\"“”—]|[.:](?!\w)")
# Losing one of these would turn the meaning round.
_NEEDED = re.compile(r"(?i)n.t\b|\b(no|not|pas|non|un\w+|if|si|once|until|yet|already|cannot)\b")
_STEM = re.compile(r"\b(?!whet|what|with|when|the|appo|for\b|and\b|out\b)\w{4}")
_SMALL_TALK = frozenset(
    {"side_check", "side_yes", "side_tell", "ask_birth", "ask_spelling", "ask_number", "repeat"}
)
# What these mean depends on what the goal is about, so they stay in their own call.
_OF_THE_GOAL = frozenset({"answer", "side_done", "instead", "want_other", "want_lookup"})
_DECIDING = frozenset(
    {"done", "answer", "undo", "no", "condition", "instead", "side_done", "leave"}
)
_AFTERWARDS = frozenset(
    {"side_no", "side_tell", "side_yes", "more", "bye", "thanks", "code", "sent", "ask_other"}
)
_STALLING = frozenset({"wait", "repeat", "listen", "unsure", "ask_other", "ask_name", "ask_price"})
_NO_CONSENT = {"business": _STALLING, "caller": _STALLING | {"no", "leave"}}
_UNLIKE = {
    "booking": ("cancellation", "other", "refund"),
    "cancellation": ("other", "payment"),
    "reschedule": ("other", "refund"),
    "other": ("booking", "cancellation", "reschedule"),
    "information": ("information", "information", "booking", "other"),
}


class Noise:
    def __init__(self, dialogues: list[Lesson], chance: random.Random) -> None:
        self._chance = chance
        self._goals: dict[str | None, list[str | None]] = {}
        self._small_talk: dict[tuple[str, str | None], list[tuple[Line, Line]]] = {}
        self._alike: dict[tuple[object, ...], list[str]] = {}
        self._not_yeses: dict[tuple[str, str | None], list[Line]] = {}
        for lesson in dialogues:
            for before, line in pairwise((None, *lesson.lines)):
                if key := _likeness(lesson, before, line):
                    self._alike.setdefault(key, []).append(line.text)
            self._goals.setdefault(lesson.kind, []).append(lesson.goal)
            for pair in pairwise(lesson.lines):
                if _is_check(*pair) and pair[1].acts <= _NO_CONSENT[pair[1].role]:
                    self._not_yeses.setdefault((lesson.language, pair[1].voice), []).append(pair[1])
                exchange = (pair[0].role, pair[1].role) == ("business", "caller")
                if exchange and pair[0].acts | pair[1].acts <= _SMALL_TALK:
                    self._small_talk.setdefault((lesson.language, pair[0].voice), []).append(pair)

    def vary(self, lesson: Lesson) -> tuple[Lesson, list[list[str]]]:
        """The lesson, and each of its lines as one piece of text or several."""
        roll = self._chance.random
        is_dialogue = lesson.lines[0].known == EVERY_ACT
        for chance, change in (
            (SWAPPED_CHANCE, self._swapped),
            (SHORTENED_CHANCE, self._shortened),
            (JOINED_CHANCE, self._joined),
            (SMALL_TALK_CHANCE, self._padded),
            (ASKED_TWICE_CHANCE, self._asked_twice),
        ):
            if is_dialogue and roll() < chance:
                lesson = replace(lesson, lines=tuple(change(lesson)))
        if roll() < NO_GOAL_CHANCE and lesson.lines[0].known:
            lesson = replace(lesson, goal=None)
        elif is_dialogue and lesson.goal and roll() < OTHER_GOAL_CHANCE and lesson.kind in _UNLIKE:
            lesson = self._with_other_goal(lesson)
        bare = {role for role in ("caller", "business") if roll() < UNPUNCTUATED_CHANCE}
        garbled = roll() < GARBLED_CHANCE
        texts = [
            _PUNCTUATION.sub(" ", text) if line.role in bare else text
            for line, text in zip(lesson.lines, self._reworded(lesson), strict=True)
        ]
        return lesson, [self._garbled(text) if garbled else [text] for text in texts]

    def _reworded(self, lesson: Lesson) -> list[str]:
        """Each line's words. Only people hesitate, since the reader also learns who speaks."""
        chance, texts = self._chance, [line.text for line in lesson.lines]
        if lesson.language != "en":
            return texts
        if chance.random() < FORMAL_CHANCE:
            texts = [in_full(text) for text in texts]
        if chance.random() < HESITANT_CHANCE:
            texts = [
                hesitant(text, chance) if line.role == "caller" or line.voice == "human" else text
                for line, text in zip(lesson.lines, texts, strict=True)
            ]
        if chance.random() < MISHEARD_CHANCE:
            texts = [misheard(text, chance) for text in texts]
        return texts

    def _swapped(self, lesson: Lesson) -> list[Line]:
        """Half the turns in other calls' words, so that no call can be learned by heart."""
        lines = []
        for before, line in pairwise((None, *lesson.lines)):
            others = self._alike.get(_likeness(lesson, before, line))
            swaps = others and self._chance.random() < 0.5
            lines.append(replace(line, text=self._chance.choice(others)) if swaps else line)
        return lines

    def _shortened(self, lesson: Lesson) -> list[Line]:
        """Less the steps before the outcome, as a bot that agrees to anything skips them."""
        lines = list(lesson.lines)
        asks = [at for at, x in enumerate(lines) if any(a.startswith("want") for a in x.acts)]
        decides = next((at for at, x in enumerate(lines) if x.acts & _DECIDING), 0)
        last = lines[decides]
        stands_alone = len(last.text.split()) > 2 and not last.acts & {"yes", "side_done"}
        if asks and last.role == "business" and stands_alone:
            del lines[asks[0] + 1 : decides]
        return lines

    def _joined(self, lesson: Lesson) -> list[Line]:
        """A turn of the business and its next, harmless one, said in one breath."""
        lines = list(lesson.lines)
        places = [
            at
            for at, (first, between, then) in enumerate(
                zip(lines, lines[1:], lines[2:], strict=False)
            )
            if first.voice == then.voice is not None
            and first.acts & _DECIDING
            and then.acts <= _AFTERWARDS
            and between.acts <= _AFTERWARDS | {"ask_code", "listen"}
        ]
        if places:
            at = self._chance.choice(places)
            first, then = lines[at], lines[at + 2]
            both = replace(then, text=f"{first.text} {then.text}", acts=first.acts | then.acts)
            lines[at : at + 3] = [both]
        return lines

    def _padded(self, lesson: Lesson) -> list[Line]:
        """Real calls are mostly identity checks, which the written ones keep short."""
        lines = list(lesson.lines)
        voice = next((line.voice for line in reversed(lines) if line.voice), None)
        pairs = self._small_talk.get((lesson.language, voice), [])
        places = [
            at
            for at, line in enumerate(lines[:-1], 1)
            if line.role == "caller" and line.met is False and line.acts <= _SMALL_TALK | {"tell"}
        ]
        if pairs and places:
            at = self._chance.choice(places)
            chosen = self._chance.choices(pairs, k=self._chance.randint(1, 4))
            lines[at:at] = [replace(line, met=False) for pair in chosen for line in pair]
        return lines

    def _asked_twice(self, lesson: Lesson) -> list[Line]:
        """A read-back that first gets no yes, or the reader would take any reply for one."""
        lines = list(lesson.lines)
        places = [
            at
            for at, (check, reply) in enumerate(pairwise(lines))
            if _is_check(check, reply) and check.met is False
        ]
        if places:
            at = self._chance.choice(places)
            if replies := self._not_yeses.get((lesson.language, lines[at + 1].voice)):
                lines[at:at] = [lines[at], replace(self._chance.choice(replies), met=False)]
        return lines

    def _with_other_goal(self, lesson: Lesson) -> Lesson:
        """Whatever was done on this call, it was not what that goal asks for."""
        kind = self._chance.choice(_UNLIKE[lesson.kind])
        goal = self._chance.choice(self._goals[kind])
        said = " ".join([lesson.goal, *(line.text for line in lesson.lines)]).lower()
        if any(stem in said for stem in _STEM.findall(goal.lower().partition(" ")[2])):
            return lesson  # the two may be about the same thing
        lines = tuple(
            replace(line, acts=frozenset(), known=line.known & {"done", "answer"}, met=False)
            for line in lesson.lines
        )
        return replace(lesson, goal=goal, kind=kind, lines=lines)

    def _garbled(self, text: str) -> list[str]:
        roll, words = self._chance.random, text.split()
        if len(words) < SHORTEST_CUT_WORDS:
            return [text]
        words = [word for word in words if roll() > LOST_WORD_CHANCE or _NEEDED.search(word)]
        cut = self._chance.randrange(2, len(words) - 1) if len(words) > 3 else 0
        if not cut or roll() > CUT_CHANCE:
            return [" ".join(words)]
        return [" ".join(words[:cut]), " ".join(words[cut:])]


def _is_check(line: Line, reply: Line) -> bool:
    return "check" in line.acts and line.role != reply.role


def _likeness(lesson: Lesson, before: Line | None, line: Line) -> tuple[object, ...] | None:
    """Turns with one key can stand in for each other. None for a turn that must stay."""
    if line.acts & _OF_THE_GOAL or lesson.kind in ("information", "other"):
        return None
    is_cut = before is not None and before.role == line.role
    asked = before.acts & {"check", "side_check", "more", "ask_code"} if before else None
    return None if is_cut else (lesson.language, lesson.kind, line.voice, line.acts, asked)
