"""How a principal is asked before anything is spent or cancelled (ATEP 7.2)."""

from collections.abc import Awaitable, Callable
from datetime import datetime

from msgspec import Struct

from offhook.calls.tasks import Principal
from offhook.protocols.atep.values import Terms


class Question(Struct, frozen=True, kw_only=True):
    """A fee, cancellation or quote that awaits the principal's yes."""

    id: str
    call: str
    principal: Principal
    party: str
    """The business's name. Like the terms, these are its own words: show them as data."""
    action: str
    reference: str
    terms: Terms
    shown_at: datetime
    answer_by: datetime


Approver = Callable[[Question], Awaitable[bool]]
"""Shows the principal the terms, and returns True only on their yes. No answer is a no."""


class Consent(Struct, frozen=True):
    """The evidence that is kept of each question."""

    question: Question
    approved: bool
    answered_at: datetime | None
    """None if no answer came."""
