"""A tester's conformance statement (11). The specification gives it no shape, so this is ours."""

from typing import Annotated, Literal

from msgspec import Meta

from offhook.protocols.atep.values import Id, Shape, Text, Time, Url, require_plausible

Level = Annotated[int, Meta(ge=0, le=3)]
Verdict = Literal["pass", "fail", "not testable"]


class Finding(Shape, frozen=True):
    rule: Id
    section: Id
    text: Text
    verdict: Verdict
    required: bool
    """The level is not reached unless this rule was tested."""
    detail: Text | None = None


class Statement(Shape, frozen=True, kw_only=True):
    """A tester's result for one card and level. It travels with a `sig` by the card at `tester`."""

    type: Literal["AtepConformance"]
    tester: Url
    level: Level
    card: Url | None
    """None if the candidate never showed one."""
    party: Id | None
    issued: Time
    passed: bool
    findings: Annotated[tuple[Finding, ...], Meta(max_length=200)]

    def __post_init__(self) -> None:
        require_plausible(self.issued)

    def rules(self, verdict: Verdict) -> tuple[str, ...]:
        return tuple(finding.rule for finding in self.findings if finding.verdict == verdict)
