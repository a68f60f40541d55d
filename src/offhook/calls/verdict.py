"""The judge's verdict on a call: who answered, what was agreed, and the label."""

from typing import Literal

from msgspec import Struct

from offhook.calls.transcript import Commitment

Counterpart = Literal["human", "ivr", "agent", "unknown"]
IvrKind = Literal["menu", "voicemail", "screening", "hold"]
Label = Literal[
    "receipted", "human_attested", "system_asserted", "agent_asserted", "refused", "unverified"
]
RecordMatch = Literal["found", "differs", "missing", "ambiguous"]
NOT_DONE: tuple[Label, ...] = ("refused", "unverified")


class Stretch(Struct, frozen=True):
    """One stretch of a call, by the indexes of its first and last turns."""

    first: int
    last: int
    counterpart: Counterpart
    kind: IvrKind | None = None


class AgreedTerms(Struct, frozen=True, kw_only=True):
    """What the two sides agreed. A term that nobody said is None."""

    day: str | None = None
    """`2027-01-08`, or as far as it is known: `--01-08`, `---08`, `Friday` or `tomorrow`."""
    time: str | None = None
    """`19:00`."""
    party: int | None = None
    amount: str | None = None
    """`25.00 USD`, or the figure alone where the currency is not certain."""
    name: str | None = None
    """The name that the caller gave."""


class Verdict(Struct, frozen=True, kw_only=True):
    """The judge's answer for one call: what happened, who said so, and whether it counts."""

    counterpart: Counterpart
    confidence: float
    label: Label
    reasons: tuple[str, ...]
    id: str | None = None
    happened: bool | None = None
    """They said that the goal was met, and that still stood at the end. None in doubt."""
    terms: AgreedTerms | None = None
    record: RecordMatch | None = None
    """What the business's own records show. None where the call was not checked against any."""
    decided_at: float | None = None
    reverify: bool = False
    """The commitment rests on a bot's code or message, which is worth checking."""
    artifact: str | None = None
    rests_on: int | None = None
    """The index of the turn that the label rests on."""
    kind: IvrKind | None = None
    commitment: Commitment | None = None
    """None where nothing says which kind it is. It is then taken as binding."""
    reported_complete: bool | None = None
    evidence: tuple[str, ...] = ()
    """What weighed most in telling who answered."""
    stretches: tuple[Stretch, ...] = ()

    @property
    def done(self) -> bool:
        return self.label not in NOT_DONE
