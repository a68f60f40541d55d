"""Telling a line's owner who called: one note and one alert for each caller in each window."""

import asyncio
import logging
from typing import Literal
from weakref import WeakValueDictionary

from offhook.errors import StoreError
from offhook.protocols.switchboard.door import MissedCall
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.switchboard.accounts.lines import StoredLine, handle_of
from offhook.switchboard.missed.devices import Devices
from offhook.switchboard.missed.notes import Notes
from offhook.switchboard.recent import Recent
from offhook.switchboard.relay.links import Dialling
from offhook.switchboard.request_fields import rfc3339
from offhook.switchboard.settings import Limits

log = logging.getLogger(__name__)

Told = Literal["now", "earlier", None]


class MissedCalls:
    def __init__(self, runtime: Runtime, notes: Notes, devices: Devices, limits: Limits) -> None:
        self.notes = notes
        self._runtime, self._devices, self._limits = runtime, devices, limits
        self._noted, self._alerted = Recent(), Recent()
        self._turns: WeakValueDictionary[bytes, asyncio.Lock] = WeakValueDictionary()

    async def tell(
        self, line: StoredLine, dial: Dialling, kind: Literal["call", "knock"], *, alert: bool
    ) -> Told:
        """Leave a note of a missed call, and with `alert` also alert the line's devices.

        Returns "now", "earlier" if this caller already has a recent note, or None if none was left.
        """
        allowed = dial.caller in line.door.allow
        limits = self._limits
        window = limits.allowed_window_seconds if allowed else limits.stranger_window_seconds
        # Keyed by the seal, which outlasts a rotation but not a change of owner. Someone whose
        # knock was answered by allowing them starts afresh.
        who = (line.seal, dial.caller, allowed)
        at = rfc3339(clock.timestamp())
        missed = MissedCall(kind, dial.caller, handle_of(dial.caller), dial.intent, at)
        told: Told = "earlier"
        async with self._turns.setdefault(line.seal, asyncio.Lock()):
            if who not in self._noted:
                if not await self._leave(line, missed, allowed):
                    return None
                self._noted.add(who, window)
                told = "now"
        # Nobody has settled a stranger's payment, so it must not buy an alert.
        must_pay = line.door.strangers == "pay" and not allowed
        if alert and not must_pay and who not in self._alerted:
            self._alerted.add(who, window)
            self._runtime.spawn(self._devices.alert(line, missed))
        return told

    async def _leave(self, line: StoredLine, missed: MissedCall, allowed: bool) -> bool:
        try:
            return await self.notes.leave(line, missed, allowed=allowed)
        except StoreError as error:
            log.error("a missed call could not be noted: %s", error)
            return False
