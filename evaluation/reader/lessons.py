"""One shape for all that the reader learns from, and the model-written sources in that shape."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from evaluation.data import WRITTEN, Call, LabelledTurn, is_held_out, read_lines
from offhook.language.acts import ACTS

DIALOGUES = Path(__file__).parents[1] / "dialogues"
EVERY_ACT = frozenset(ACTS)
VOICES = {"H": "human", "M": "ivr", "A": "agent"}


class Line(Struct, frozen=True):
    """A turn, with as much as its source says about it."""

    role: str
    text: str
    acts: frozenset[str] = frozenset()
    known: frozenset[str] = frozenset()
    """The acts of which the source says whether they are there."""
    met: bool | None = None
    voice: str | None = None
    thorough: bool = False
    """The source labels most of what a turn does, so any other act is probably absent."""


class Lesson(Struct, frozen=True, kw_only=True):
    """A call, or a scrap of one."""

    id: str
    lines: tuple[Line, ...]
    goal: str | None = None
    kind: str | None = None
    language: str = "en"

    @property
    def held_out(self) -> bool:
        return is_held_out(self.id)


def read_dialogues() -> list[Lesson]:
    """The calls in evaluation/dialogues, whose README gives the format."""
    lessons = []
    for path in sorted(DIALOGUES.glob("*.txt")):
        blocks = ("\n" + "\n".join(read_lines(path))).split("\n= ")[1:]
        lessons += [_dialogue(f"{path.stem}-{at}", block) for at, block in enumerate(blocks, 1)]
    return lessons


def dialogue_calls() -> list[Call]:
    """The same dialogues as whole calls, for the detector and for scoring."""
    return [_as_call(lesson) for lesson in read_dialogues()]


def _as_call(lesson: Lesson) -> Call:
    voices = [line.voice for line in lesson.lines if line.voice]
    live = [voice for voice in voices if voice != "ivr"]
    return Call(
        id=lesson.id,
        source=f"{WRITTEN}-{lesson.id.partition('-')[0]}",
        language=lesson.language,
        counterpart=(live or voices or ["unknown"])[-1],
        goal=lesson.goal,
        happened=lesson.lines[-1].met,
        turns=tuple(
            LabelledTurn("them" if line.voice else "us", line.text, voice=line.voice)
            for line in lesson.lines
        ),
    )


def _dialogue(name: str, block: str) -> Lesson:
    header, goal, *turns = block.split("\n")
    language, kind, happened, *_ = header.split()
    parts = [turn.partition(" | ") for turn in turns]
    acts = [frozenset(map(_act, labels.split()[1:])) for labels, _, _ in parts]
    lines = tuple(
        Line(
            "caller" if labels[0] == "C" else "business",
            text,
            does,
            EVERY_ACT,
            met,
            VOICES.get(labels[0]),
        )
        for (labels, _, text), does, met in zip(
            parts, acts, _standing(acts, happened == "yes"), strict=True
        )
    )
    return Lesson(id=name, lines=lines, goal=goal[2:], kind=kind, language=language)


def _act(label: str) -> str:
    name = "condition" if label == "if" else label.replace(":", "_")
    return f"side_{name[:-1]}" if name.endswith("~") else name


def _standing(acts: list[frozenset[str]], happened: bool) -> Iterator[bool | None]:
    """Whether the goal is met after each turn, where the acts and the outcome show it."""
    yeses = [at for at, does in enumerate(acts) if does & {"done", "answer"}]
    setbacks = [at for at, does in enumerate(acts) if does & {"undo", "no", "condition"}]
    final_yes = next((at for at in yeses if at >= max(setbacks, default=0)), len(acts))
    for at in range(len(acts) - 1):
        if at < min(yeses, default=0 if happened else len(acts)):
            yield False
        elif happened:
            yield True if at >= final_yes else None
        else:
            yield False if at >= max(setbacks, default=len(acts)) > yeses[-1] else None
    yield happened
