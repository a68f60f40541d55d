"""A desk for any booking system that can answer five signed requests (see docs/desks.md)."""

from typing import TypeVar

import msgspec
from msgspec import Struct

from offhook.business.desk import Booking
from offhook.business.desk.hours import local
from offhook.business.desk.ledger import Ledger, open_ledger
from offhook.business.desk.schedule import Busy, Occupied, Schedule, ScheduleSettings
from offhook.errors import PeerError
from offhook.integrations.desk_settings import WebhookDeskSettings
from offhook.integrations.outside_desk import MAX_REPLY_BYTES, OutsideDesk
from offhook.integrations.webhooks import signed_headers, signing_key
from offhook.protocols.atep.values import Window, new_id
from offhook.runtime.context import Runtime
from offhook.runtime.net.fetch import Fetcher

T = TypeVar("T")


class _Taken(Window, frozen=True):
    provider: str | None = None
    reference: str | None = None
    title: str | None = None  # for staff to see

    def busy(self) -> Busy:
        return self.provider, int(self.start.timestamp()), int(self.end.timestamp())


class _BusyReply(Struct):
    busy: list[_Taken]


class _Standing(Struct):
    """Both members are required, so that an empty 200 means neither yes nor no."""

    reference: str
    booking: _Taken | None


class WebhookDesk(OutsideDesk):
    def __init__(
        self, schedule: Schedule, ledger: Ledger, fetcher: Fetcher, settings: WebhookDeskSettings
    ) -> None:
        super().__init__(schedule, ledger)
        self._fetcher = fetcher
        self._settings = settings
        self._key = signing_key(settings.secret)

    async def _list(self, start: int, end: int) -> list[Occupied]:
        window = Window(local(start, self.schedule.zone), local(end, self.schedule.zone))
        reply = await self._post("busy", window, _BusyReply)
        return [
            Occupied("elsewhere", *each.busy(), each.reference or "", each.title)
            for each in reply.busy
        ]

    async def _find(self, reference: str) -> Busy | None:
        return await self._standing("lookup", reference)

    async def _write(self, booking: Booking, *, moving: bool) -> bool:
        found = await self._standing("move" if moving else "book", booking.reference, booking)
        return found is not None and self._landed(booking, found, moving=moving)

    async def _erase(self, reference: str) -> None:
        if await self._standing("cancel", reference):
            raise PeerError(f"The booking system did not cancel {reference}.")

    async def _standing(
        self, kind: str, reference: str, booking: Booking | None = None
    ) -> Busy | None:
        reply = await self._post(kind, booking or {"reference": reference}, _Standing)
        if reply.reference != reference:
            raise PeerError(f"The booking system answered `{kind}` with another reference.")
        return reply.booking.busy() if reply.booking else None

    async def _post(self, kind: str, data: object, answer: type[T]) -> T:
        body = msgspec.json.encode({"type": kind, "business": self._ledger.business, "data": data})
        reply = await self._fetcher.request(
            "POST",
            self._settings.url,
            body,
            signed_headers(self._key, new_id("msg"), body),
            self._settings.timeout_seconds,
            MAX_REPLY_BYTES,
        )
        if reply.status not in (200, 201):
            raise PeerError(f"The booking system answered `{kind}` with HTTP {reply.status}.")
        try:
            return msgspec.json.decode(reply.body, type=answer)
        except (ValueError, RecursionError) as problem:
            raise PeerError(
                f"The booking system's answer to `{kind}` is wrong: {problem}"
            ) from None


async def open_webhook_desk(
    runtime: Runtime, business_key: str, schedule: ScheduleSettings, settings: WebhookDeskSettings
) -> WebhookDesk:
    ledger = await open_ledger(runtime.store, business_key)
    return WebhookDesk(Schedule(schedule), ledger, runtime.fetcher.own, settings)
