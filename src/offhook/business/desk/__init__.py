"""A desk is a business's calendar, prices and messages. Subclass it to bring your own.

A desk sees no protocol and no stranger: by the time it is asked, the caller's authority and its
right to the booking have been checked. Any exception, or taking too long, means "I don't know".
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal, TypeVar

from msgspec import Struct, structs

from offhook.errors import UsageError
from offhook.protocols.atep.intents import (
    EXTENSION,
    PURCHASE,
    AvailabilityRequest,
    Description,
    MessageRequest,
    Preferences,
)
from offhook.protocols.atep.values import CancellationTerms, Money, Terms, Window
from offhook.runtime import clock

Method = TypeVar("Method", bound=Callable[..., Awaitable[dict[str, Any]]])


class Opening(Struct, frozen=True):
    """A free time. Its start has a time zone."""

    start: datetime
    duration_minutes: int | None = None
    provider: str | None = None


class Booking(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One appointment or table, as a desk keeps it."""

    reference: str
    service: str
    start: datetime
    name: str
    contact: str | None = None
    provider: str | None = None
    duration_minutes: int | None = None
    reason: str | None = None
    note: str | None = None
    instructions: str | None = None
    cancellation_terms: CancellationTerms | None = None


class Offer(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The answer to a request for a quote."""

    price: Money
    valid_until: datetime
    includes: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()
    terms: str | None = None


class Quoted(Struct, frozen=True):
    description: Description
    offer: Offer


class AcceptedQuote(Quoted, frozen=True, kw_only=True):
    reference: str
    at: datetime
    name: str
    contact: str


class Desk(ABC):
    """A business's calendar, prices and messages.

    Only `availability` and `commit` are needed to take bookings.
    """

    @abstractmethod
    async def availability(self, request: AvailabilityRequest) -> Sequence[Opening]:
        """Up to `request.count` free times that start in the window, earliest first."""

    async def hold(self, booking: Booking, until: datetime) -> Booking | None:
        """Keep the time from others, and fill in its provider and terms. None if it is not free.

        For a reference that is already booked this is a move: the old time stays until `commit`.
        By default nothing is kept, which leaves `commit` to refuse a time that has gone.
        """
        window = Window(booking.start, booking.start)
        request = AvailabilityRequest(
            booking.service, window, Preferences(provider=booking.provider)
        )
        for opening in await self.availability(request):
            if opening.start == booking.start:
                return structs.replace(
                    booking, provider=opening.provider, duration_minutes=opening.duration_minutes
                )
        return None

    @abstractmethod
    async def commit(self, booking: Booking) -> bool:
        """Make a held booking or move final, or return False if the time has gone.

        After a crash this is called again with the same booking, and must not book twice.
        """

    async def release(self, reference: str) -> None:  # noqa: B027
        """Let go of a hold. A committed booking stays as it is."""

    async def lookup(self, reference: str) -> Booking | None:
        """The booking as it stands now, or None if there is none or it was cancelled.

        A desk without this sends every move and cancellation to a person.
        """
        raise NotImplementedError

    async def cancel(self, reference: str) -> None:
        """Cancel a booking. Cancelling it again does nothing. Without this, a person is needed."""
        raise NotImplementedError

    async def terms(
        self, booking: Booking, action: Literal["cancel", "reschedule"]
    ) -> Terms | None:
        """What it would cost to do that now. By default, a late cancellation costs its fee."""
        late = booking.cancellation_terms
        if action == "reschedule" or not late or not late.fee:
            return None
        notice = booking.start - clock.now()
        if late.cutoff_hours is not None and notice >= timedelta(hours=late.cutoff_hours):
            return None
        return Terms(late.text, late.fee)

    async def quote(self, description: Description) -> Offer | None:
        """A price, or None to leave it to a person."""
        return None

    async def accept_quote(self, accepted: AcceptedQuote) -> None:  # noqa: B027
        """Be told of a quote that was accepted. As with `take_message`, it may come twice."""

    async def take_message(  # noqa: B027
        self, reference: str, name: str, message: MessageRequest
    ) -> None:
        """Be told of a stored message. This is called until it returns, so maybe twice."""

    async def forget(self, before: datetime) -> int:
        """Delete what had ended by then, which the retention period sets, and count it."""
        return 0

    def extensions(self) -> dict[str, Callable[..., Awaitable[dict[str, Any]]]]:
        """The methods marked with `extension`, by intent."""
        marked = {getattr(getattr(type(self), n), "intent", ""): n for n in dir(type(self))}
        return {intent: getattr(self, name) for intent, name in marked.items() if intent}


def extension(
    intent: str, *, terms: Callable[..., Awaitable[Terms | None]] | None = None
) -> Callable[[Method], Method]:
    """Serve an intent of your own (ATEP 8.8) with `async def method(self, request, principal)`.

    Where `async def terms(self, request)` returns any, the method waits for a mandate (7.2).
    """
    if not EXTENSION.fullmatch(intent) or intent == PURCHASE:
        raise UsageError(f"An extension is named x-<vendor>-<name> in lower case, not {intent!r}.")

    def mark(method: Method) -> Method:
        method.intent, method.terms = intent, terms  # type: ignore[attr-defined]
        return method

    return mark
