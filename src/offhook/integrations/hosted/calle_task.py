"""A goal, compiled into the request that CALL-E's v2 API takes. It needs no SDK."""

import hashlib
import secrets
from typing import Any, get_args

import msgspec
from msgspec import Struct, field

from offhook.calls.verdict import Counterpart
from offhook.errors import UsageError
from offhook.integrations.hosted.prompts import calling_prompt
from offhook.legs.dialling import dialable
from offhook.protocols import dialtone
from offhook.protocols.canonical import canonical

MAX_GOAL_CHARS = 2000
MAX_NAME_CHARS = 100


def _choice(description: str, *choices: str) -> dict[str, Any]:
    return {"type": "string", "enum": list(choices), "description": description}


# v2 takes only a flat, closed object of scalars, and has no claim of success unless asked for one.
_RESULT_FIELDS = {
    "task_completed": {
        "type": "boolean",
        "description": "True only if the other side confirmed what the goal asked, or answered it.",
    },
    "counterpart_type": _choice("Who dealt with the request last.", *get_args(Counterpart)),
    "handshake_acknowledged": _choice("Whether they acknowledged Dialtone.", "yes", "no"),
    "outcome": _choice(
        "How it ended.", "confirmed", "unavailable", "pending", "not_reached", "other"
    ),
    "human_review": _choice(
        "Whether they said that a person will review it.", "yes", "no", "unknown"
    ),
    "confirmation_code": {"type": "string", "description": "The code that they gave, or empty."},
    "details": {"type": "string", "description": "What was agreed or learned, in a sentence."},
}
RESULT_SCHEMA = {
    "type": "object",
    "properties": _RESULT_FIELDS,
    "required": list(_RESULT_FIELDS),
    "additionalProperties": False,
}


class Attempt(Struct, frozen=True):
    """What makes one request differ from the next for the same task. A retry needs the same."""

    nonce: str = field(default_factory=dialtone.new_nonce)
    token: str = field(default_factory=lambda: secrets.token_hex(8))
    """Three digits recur too often to tell a second call from a retry of the first."""
    call_id: str | None = None


class CalleTask(Struct, frozen=True, kw_only=True):
    """A task for CALL-E. Making one refuses a number that Offhook never dials."""

    to: str
    goal: str
    principal: str
    region: str | None = None
    locale: str | None = None
    handshake: bool = True

    def __post_init__(self) -> None:
        limits = ("goal", MAX_GOAL_CHARS), ("principal", MAX_NAME_CHARS)
        for name, limit in limits:
            text = " ".join(getattr(self, name).split())
            if not 0 < len(text) <= limit:
                raise UsageError(f"The {name} must have from 1 to {limit:,} characters.")
            msgspec.structs.force_setattr(self, name, text)
        msgspec.structs.force_setattr(self, "to", dialable(self.to.strip()))

    def request(self, attempt: Attempt) -> dict[str, Any]:
        nonce = attempt.nonce if self.handshake else None
        fields = {
            "task": calling_prompt(self.goal, self.principal, nonce),
            "phone": self.to,
            "region": self.region,
            "locale": self.locale,
            "result_schema": RESULT_SCHEMA,
            # The judge needs the goal without the rules around it.
            "metadata": {"goal": self.goal, "attempt": attempt.token},
        }
        return {name: value for name, value in fields.items() if value is not None}


def fingerprint(value: object) -> str:
    """A request's idempotency key. CALL-E refuses a key that comes with another body."""
    return hashlib.sha256(canonical(msgspec.to_builtins(value))).hexdigest()
