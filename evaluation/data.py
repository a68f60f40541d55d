"""The labelled calls: public corpora, model-written training calls and blind test sets."""

import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from offhook.calls.transcript import Commitment, Speaker, Turn
from offhook.calls.verdict import AgreedTerms, Counterpart, IvrKind, Label
from offhook.errors import InputError

ROOT = Path(__file__).parents[1]
CALLS = ROOT / "evaluation" / "calls"
CORPORA = ROOT.parent / "shared" / "corpora"
# How many calls each corpus counts as: each is one class on one topic, so size is not worth.
CORPUS_WORTH = {
    "agent_clinic": 30,
    "agent_openbenchmarks": 120,
    "agent_eva_runs": 15,
    "agent_eva_written": 20,
    "human_dstc10": 50,
    "human_harper_valley": 32,
    "human_primock57": 15,
    "ivr_asterisk": 45,
    "ivr_ftc_robocalls": 25,
}
WRITTEN = "written"
# These dialogues have only agents, and would otherwise make an agent the likeliest answer.
ONE_SIDED = {f"{WRITTEN}-{name}": 60 for name in ("callers", "clinic", "practice", "receptionist")}
HELD_OUT_ONE_IN = 10


def is_held_out(name: str) -> bool:
    """A tenth of every source is never trained on."""
    return zlib.crc32(name.encode()) % HELD_OUT_ONE_IN == 0


class LabelledTurn(Struct, frozen=True, omit_defaults=True):
    speaker: Speaker
    text: str
    start: float | None = None
    end: float | None = None
    interrupted: bool = False
    voice: Counterpart | None = None
    """Who spoke it, in a call with a transfer."""

    def plain(self) -> Turn:
        return Turn(self.speaker, self.text, self.start, self.end, self.interrupted)


class Call(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    counterpart: Counterpart = "unknown"
    turns: tuple[LabelledTurn, ...]
    source: str = ""
    language: str = "en"
    hard: bool = False
    kind: IvrKind | None = None
    goal: str | None = None
    commitment: Commitment | None = None
    reported_complete: bool | None = None
    label: Label | None = None
    started_at: str | None = None
    happened: bool | None = None
    terms: AgreedTerms | None = None

    @property
    def written(self) -> bool:
        return self.source.startswith(WRITTEN)

    @property
    def group(self) -> str:
        """Recordings of one robocall script share the number in their id."""
        return self.id.rpartition("-")[0] if self.source == "ivr_ftc_robocalls" else self.id

    @property
    def held_out(self) -> bool:
        return is_held_out(self.group)

    def plain_turns(self) -> list[Turn]:
        return [turn.plain() for turn in self.turns]


def read_lines(path: Path) -> list[str]:
    try:
        return [line for line in path.read_text("utf-8-sig").split("\n") if line.strip()]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def read_calls(path: Path, source: str) -> list[Call]:
    calls = (msgspec.json.decode(line, type=Call) for line in read_lines(path))
    return [msgspec.structs.replace(call, source=source) for call in calls]


def written_calls() -> list[Call]:
    """`train-a1` and `train-a2` are batches by one author, and so one source: `written-a`."""
    paths = sorted(CALLS.glob("train-*.jsonl"))
    return [
        call
        for path in paths
        for call in read_calls(path, f"{WRITTEN}-{path.stem.partition('-')[2][0]}")
    ]


def public_calls(corpora: Path) -> list[Call]:
    """The corpora that show who was speaking."""
    return [call for name in CORPUS_WORTH for call in read_calls(corpora / f"{name}.jsonl", name)]


def worth_of(calls: Sequence[Call]) -> list[float]:
    """Each call's weight in training: 1, or its share of what its corpus is worth."""
    sizes = Counter(call.source for call in calls)
    return [
        (CORPUS_WORTH | ONE_SIDED).get(call.source, sizes[call.source]) / sizes[call.source]
        for call in calls
    ]
