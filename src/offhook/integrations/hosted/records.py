"""Checks each of an account's calls against the business's records, as the call arrives."""

import asyncio
import hashlib
from datetime import timedelta, tzinfo
from pathlib import Path

from msgspec.structs import replace

from offhook.calls.transcript import Transcript
from offhook.calls.verdict import Verdict
from offhook.errors import InputError, Unreachable
from offhook.integrations.calendar_records import CalendarAddress, days_to_fetch, fetch_records
from offhook.integrations.hosted.notes import Checkpoints
from offhook.integrations.hosted.settings import RecordsSettings
from offhook.runtime import clock
from offhook.runtime.net.fetch import Fetcher
from offhook.verdict.records.entries import Entry, Records
from offhook.verdict.records.files import read_records
from offhook.verdict.records.matching import check_records, is_checked

SETTLED_SECONDS = 3600  # after a call, by when a calendar that we fetched holds its booking
REUSED_SECONDS = 300
EARLIER = timedelta(days=30)  # fetched too, since a fetch of old calls goes back in time


class RecordChecker:
    def __init__(
        self, settings: RecordsSettings, zone: tzinfo | None, fetcher: Fetcher, notes: Checkpoints
    ) -> None:
        self._settings, self._zone, self._fetcher, self._notes = settings, zone, fetcher, notes
        self._held: Records | None = None
        self._held_at = 0.0
        """When the file was written, or the calendar fetched."""

    async def check(self, call: Transcript, verdict: Verdict) -> Verdict:
        """Check a call against the records.

        Records that cannot be read raise `Unreachable`, so that the call is tried again.
        """
        if not is_checked(verdict):
            return verdict
        began = call.started_at.timestamp() if call.started_at else clock.timestamp()
        try:
            if file := self._settings.file:
                records = await self._from_file(file)
            else:
                records = await self._from_calendar(call, verdict, began)
        except (InputError, OSError) as error:
            raise Unreachable(f"The records cannot be read: {error}.") from None
        if file and self._held_at < began:
            stale = "not checked: the file of records is older than the call"
            return replace(verdict, reasons=(*verdict.reasons, stale))
        taken: dict[Entry, str] = {}
        while True:
            [(checked, entry)] = await asyncio.to_thread(
                check_records, [(call, verdict)], records, taken
            )
            if entry is None:
                is_early = file and self._held_at < began + _seconds_long(call)
                return _saved_mid_call(verdict, checked) if is_early else checked
            owner = await self._notes.save_once(_note_for(entry), call.id or "")
            if owner == call.id:
                return checked
            taken[entry] = owner

    async def _from_file(self, file: Path) -> Records:
        written = file.stat().st_mtime
        if self._held is None or written != self._held_at:
            read = await asyncio.to_thread(read_records, file, self._zone, self._settings.dates)
            self._held, self._held_at = read, written
        return self._held

    async def _from_calendar(self, call: Transcript, verdict: Verdict, began: float) -> Records:
        (first, last), now, ours = (
            days_to_fetch([(call, verdict)]),
            clock.timestamp(),
            self._settings,
        )
        is_fresh = began + SETTLED_SECONDS < self._held_at > now - REUSED_SECONDS
        if self._held and is_fresh and self._held.first <= first and last <= self._held.last:
            return self._held
        address = CalendarAddress(ours.url or "", ours.username, ours.password, ours.calendar)
        fetched = await fetch_records(self._fetcher, address, (first - EARLIER, last), self._zone)
        self._held, self._held_at = fetched, now
        return fetched


def _seconds_long(call: Transcript) -> float:
    """How long a call lasted. Where its turns are not timed, a generous second a word."""
    timed = max((turn.end or turn.start or 0 for turn in call.turns), default=0)
    return timed or sum(len(turn.text.split()) for turn in call.turns)


def _saved_mid_call(unchecked: Verdict, checked: Verdict) -> Verdict:
    """The verdict where the file may have been saved before the call made its change."""
    why = "the file of records was saved before the call ended"
    if checked.record == "missing":
        return replace(unchecked, reasons=(*unchecked.reasons, f"not checked: {why}"))
    if checked.record == "differs":
        reasons = (*checked.reasons, why)
        return replace(checked, record="ambiguous", label="unverified", reasons=reasons)
    return checked


def _note_for(entry: Entry) -> str:
    """A booking's key. It leaves out the line, which changes each time the file is written."""
    facts = entry.day, entry.at, entry.name, sorted(entry.numbers), entry.cancelled
    return f"record {hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]}"
