"""The verdict on each rule of a level. One failure outweighs any number of passes."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files

from msgspec import structs

from offhook.errors import CallEnded, PeerError, Unreachable
from offhook.protocols.atep.statement import Finding, Verdict
from offhook.protocols.atep.values import MAX_TEXT_CHARS

GROUPS = {
    0: ("card",),
    1: ("card", "call", "caller"),
    2: ("card", "call", "answerer"),
    3: ("card", "call", "answerer", "healthcare"),
}
_NOT_REACHED = "No scenario got that far."


class Stopped(Exception):
    """The scenario cannot go on, and a failure that says why has been recorded."""


class Untestable(Exception):
    """The candidate has broken no rule, but gives the scenario nothing to work with."""


class Findings:
    def __init__(self, level: int) -> None:
        table = tomllib.loads((files(__package__) / "rules.toml").read_text("utf-8"))
        self._by_rule = {
            name: Finding(
                name,
                rule["section"],
                rule["text"],
                "not testable",
                required="untested" not in rule,
                detail=rule.get("untested", _NOT_REACHED),
            )
            for group in GROUPS[level]
            for name, rule in table[group].items()
        }

    def __contains__(self, rule: str) -> bool:
        return rule in self._by_rule

    def all(self) -> tuple[Finding, ...]:
        """The findings so far, in the order of the specification."""
        return tuple(
            sorted(self._by_rule.values(), key=lambda f: [int(n) for n in f.section.split(".")])
        )

    @property
    def passed(self) -> bool:
        return all(
            f.verdict == "pass" or (f.verdict == "not testable" and not f.required)
            for f in self._by_rule.values()
        )

    def verdict(self, rule: str) -> Verdict:
        return self._by_rule[rule].verdict

    def check(self, rule: str, holds: object, problem: str = "") -> bool:
        if self.verdict(rule) != "fail":
            self._set(rule, "pass" if holds else "fail", None if holds else problem)
        return bool(holds)

    def require(self, rule: str, holds: object, problem: str) -> None:
        if not self.check(rule, holds, problem):
            raise Stopped

    def stop(self, rule: str, problem: str) -> Stopped:
        """Records a failure, and returns what to raise."""
        self.check(rule, False, problem)
        return Stopped()

    def cannot(self, rule: str, why: str) -> None:
        if self.verdict(rule) == "not testable":
            self._set(rule, "not testable", why)

    @contextmanager
    def scenario(self, *rules: str) -> Iterator[None]:
        """Wrap a scenario, so that a lost call or an allowed refusal leaves `rules` untested."""
        try:
            yield
        except Stopped:
            pass
        except (Untestable, Unreachable, CallEnded, PeerError) as obstacle:
            for rule in rules:
                self.cannot(rule, str(obstacle))

    def _set(self, rule: str, verdict: Verdict, detail: str | None) -> None:
        self._by_rule[rule] = structs.replace(
            self._by_rule[rule], verdict=verdict, detail=detail and detail[:MAX_TEXT_CHARS]
        )
