"""What a check found."""

from typing import Literal

from msgspec import Struct


class Diagnosis(Struct, frozen=True):
    check: str
    result: Literal["ok", "failed", "skipped"]
    detail: str
    fix: str | None = None


class FailedCheck(Exception):
    """Raised by a check, with what is wrong and how to fix it."""

    def __init__(self, detail: str, fix: str) -> None:
        super().__init__(detail)
        self.fix = fix


class Skipped(Exception):
    """Raised by a check that cannot tell, with the reason."""
