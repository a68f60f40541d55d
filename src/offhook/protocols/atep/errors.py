"""The error codes (6.5), as a message body and as an exception."""

from typing import Any, Literal

from msgspec import structs

from offhook.errors import PeerError
from offhook.protocols.atep.values import MAX_TEXT_CHARS, Shape, Terms, Text, Time, require

Code = Literal[
    "malformed",
    "unsupported_version",
    "bad_signature",
    "binding_failed",
    "declined",
    "delegation_insufficient",
    "mandate_required",
    "out_of_scope",
    "not_available",
    "needs_human",
    "neither_confirm_nor_deny",
    "rate_limited",
    "do_not_call",
    "expired",
]

_REJECTIONS = ("malformed", "unsupported_version", "bad_signature")
_REQUIRED = {"mandate_required": "terms", "rate_limited": "retry_after", "do_not_call": "until"}


class Detail(Shape, frozen=True):
    text: Text | None = None
    terms: Terms | None = None
    retry_after: Time | None = None
    until: Time | None = None
    unlogged: bool = False
    """Added: the message held something that the answerer must not store."""


class Error(Shape, frozen=True):
    code: Code
    detail: Detail

    def __post_init__(self) -> None:
        if member := _REQUIRED.get(self.code):
            require(getattr(self.detail, member), f"`{self.code}` needs `detail.{member}`")

    @property
    def is_rejection(self) -> bool:
        """Whether the message was rejected. It and this error then stay out of the log."""
        return self.code in _REJECTIONS or self.detail.unlogged


class AtepError(PeerError):
    """A refusal, with the `error` to send or the one that was received."""

    def __init__(self, code: Code, text: str | None = None, **detail: Any) -> None:
        super().__init__(f"{code}: {text}" if text else code)
        self.code = code
        self.body = Error(code, Detail(text and text[:MAX_TEXT_CHARS], **detail))

    @classmethod
    def received(cls, error: Error) -> "AtepError":
        return cls(error.code, **structs.asdict(error.detail))
