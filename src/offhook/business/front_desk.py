"""What staff do to bookings by hand, with all that follows: the quota, the news, the customer."""

from offhook.business.bookings import changes
from offhook.business.business import Business
from offhook.business.calendar import Calendar
from offhook.business.desk import Booking
from offhook.business.desk.by_hand import span_of
from offhook.errors import UsageError
from offhook.protocols.atep.errors import AtepError
from offhook.runtime import clock
from offhook.runtime.store import Transaction


class FrontDesk:
    """Makes, changes and cancels bookings for staff.

    Each method takes the booking as staff `saw` it, and raises `BookingChanged` if it is stale.

    Doing the same thing twice does it once.
    """

    def __init__(self, business: Business) -> None:
        if not isinstance(business.desk, Calendar):
            raise UsageError("Your bookings are kept in your own system. Change them there.")
        self._business, self.calendar = business, business.desk

    async def save(
        self, wanted: Booking, saw: Booking | None, *, tell: bool = True, insist: bool = False
    ) -> Booking:
        """Book, or with `saw` move or edit. `insist` overrules a doubt in `DoesNotFit`."""

        async def follow(tx: Transaction, booking: Booking) -> None:
            await self._require_settled(tx, booking)
            if saw is None:
                await self._announce(tx, "booked", booking, tell and booking.start > clock.now())
            elif self._is_move(saw, booking):
                await self._announce(tx, "rescheduled", booking, tell)
            elif (saw.name, saw.contact) != (booking.name, booking.contact):
                resend = tell and booking.start > clock.now()
                await self._business.customers.readdress(tx, booking, resend=resend)

        return await self.calendar.put_by_hand(wanted, saw, follow, insist=insist)

    async def cancel(self, saw: Booking, *, tell: bool = True) -> None:
        async def follow(tx: Transaction, booking: Booking) -> None:
            await self._require_settled(tx, booking)
            await self._announce(tx, "cancelled", booking, tell)

        await self.calendar.cancel_by_hand(saw, follow)

    def _is_move(self, before: Booking, after: Booking) -> bool:
        """Whether the customer would care. Which table they get is the house's own affair."""
        by_name = not self._business.settings.desk.tables
        return (
            before.start != after.start
            or before.service != after.service
            or (by_name and before.provider != after.provider)
        )

    async def _require_settled(self, tx: Transaction, booking: Booking) -> None:
        claims = self._business.claims
        try:
            await claims.begin_change(tx, booking.reference)
        except AtepError:
            raise UsageError("A caller is changing this booking. Try again in a moment.") from None
        await claims.end_change(tx, booking.reference)

    async def _announce(
        self, tx: Transaction, outcome: changes.Change, booking: Booking, tell: bool
    ) -> None:
        """A customer who has just been booked by staff needs no call, though a text is handy."""
        business = self._business
        change = changes.propose(business, business.settings.language, outcome, booking, None)
        await changes.account(tx, business, change, done=True)
        if tell and span_of(booking)[1] > clock.timestamp():
            await business.customers.tell(tx, outcome, booking, or_ring=outcome != "booked")
