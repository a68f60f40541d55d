"""One search over bookings, the inbox, receipts and calls."""

from dataclasses import dataclass, field

from starlette.responses import Response

from offhook.business.business import Business
from offhook.business.desk import Booking
from offhook.business.desk.scheduled import ScheduledDesk
from offhook.business.inbox import InboxItem
from offhook.conversation.records.archive import ArchiveSearch
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.canonical import Json
from offhook.runtime.searching import SearchQuery
from offhook.server.dashboard.call_list import newest_calls
from offhook.server.dashboard.site import Visit

MOST_FOUND = 20
"""Of each kind."""


@dataclass
class SearchResults:
    """What a search found, apart from calls."""

    bookings: list[tuple[Business, Booking]] = field(default_factory=list)
    items: list[tuple[Business, InboxItem]] = field(default_factory=list)
    receipts: list[tuple[str, Json]] = field(default_factory=list)
    unreadable: list[Business] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.bookings or self.items or self.receipts or self.unreadable)


async def page(visit: Visit) -> Response:
    typed = visit.query.get("q", "").strip()
    owners = [visit.business.key] if "desk" in visit.query and visit.business else [*visit.owners]
    owners = owners if SearchQuery(typed) else []
    calls = await newest_calls(visit, owners, ArchiveSearch(typed), MOST_FOUND)
    found = await find(visit, owners, typed)
    return visit.show("search.html", typed=typed, found=found, calls=calls, most=MOST_FOUND)


async def find(visit: Visit, owners: list[str], typed: str) -> SearchResults:
    found, query = SearchResults(), SearchQuery(typed)
    for owner in owners if query else ():
        receipts = await visit.archive(owner).find_receipts(typed, MOST_FOUND - len(found.receipts))
        found.receipts += ((owner, receipt) for receipt in receipts)
        if business := visit.businesses.get(owner):
            items = await business.inbox.find(query, MOST_FOUND - len(found.items))
            found.items += ((business, item) for item in items)
            await _find_bookings(business, query, found)
    return found


async def _find_bookings(business: Business, query: SearchQuery, found: SearchResults) -> None:
    if isinstance(desk := business.desk, ScheduledDesk):
        try:
            bookings = await business.ask_desk(desk.find(query, MOST_FOUND - len(found.bookings)))
            found.bookings += ((business, booking) for booking in bookings)
        except AtepError:
            found.unreadable.append(business)
