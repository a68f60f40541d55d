"""Checks calls against a business's records. A record backs at most one call, and none in doubt."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, timedelta
from types import MappingProxyType
from typing import NamedTuple

from msgspec.structs import replace

from offhook.calls.transcript import Transcript
from offhook.calls.verdict import AgreedTerms, RecordMatch, Verdict
from offhook.verdict.agreed import differences, full_date, is_day
from offhook.verdict.records.entries import Entry, Records, code_key, number_key
from offhook.verdict.records.people import (
    FAINT,
    LIKELY,
    SURE,
    PersonDetails,
    PersonIndex,
    likeness,
    names_in,
)

_CHECKED = ("booking", "reschedule", "cancellation", None)
_DAYS_IN_A_YEAR = 366


class Checked(NamedTuple):
    verdict: Verdict
    entry: Entry | None = None
    """The record that backs the call."""


@dataclass(eq=False)
class _Booking:
    entry: Entry
    person: PersonDetails
    backs: str | None = None
    """The call that made it."""
    ends: str | None = None
    """The call that cancelled it."""


@dataclass(eq=False)
class _Claim:
    """What one call says that the records should hold."""

    call: Transcript
    verdict: Verdict
    name: str
    order: tuple[float, int]
    terms: AgreedTerms
    person: PersonDetails
    likely: dict[_Booking, int] = field(default_factory=dict)
    """The bookings that may be this person's, and how sure that is."""
    match: RecordMatch | None = None
    reason: str | None = None
    booking: _Booking | None = None

    @property
    def called_on(self) -> date | None:
        return self.call.started_at and self.call.started_at.date()

    def settle(self, match: RecordMatch | None, why: str, booking: _Booking | None = None) -> None:
        self.match, self.reason, self.booking = match, why, booking

    def differences(self, entry: Entry) -> list[str]:
        times = [] if entry.at is None else [entry.at]
        return differences(self.terms, [entry.day], times, entry.party, self.called_on)

    def unsaid(self, entry: Entry) -> str | None:
        """The term, "day" or "time", that the call does not give and so cannot be checked."""
        if is_day(self.terms.day, entry.day) is None:
            return "day"
        return "time" if entry.at is not None and self.terms.time is None else None

    def is_upcoming(self, entry: Entry) -> bool:
        return self.called_on is None or entry.day >= self.called_on


def check_records(
    judged: Sequence[tuple[Transcript, Verdict]],
    records: Records,
    taken: Mapping[Entry, str] = MappingProxyType({}),
) -> list[Checked]:
    """Each verdict with its `record`, in order. `taken` has the records that back other calls."""
    claims = {n: _claim(n, *each) for n, each in enumerate(judged) if is_checked(each[1])}
    _Matcher(records, taken).settle(sorted(claims.values(), key=lambda claim: claim.order))
    return [_checked(claims[n]) if n in claims else Checked(v) for n, (_, v) in enumerate(judged)]


def is_checked(verdict: Verdict) -> bool:
    """Whether the call says that a booking was made, moved or cancelled."""
    said = verdict.happened or verdict.done or (verdict.happened is None and verdict.terms)
    return bool(said) and verdict.commitment in _CHECKED and verdict.label != "receipted"


def _claim(place: int, call: Transcript, verdict: Verdict) -> _Claim:
    terms, began = verdict.terms or AgreedTerms(), call.started_at
    code = None if verdict.artifact == "message sent" else code_key(verdict.artifact)
    person = PersonDetails(
        names_in(terms.name),
        frozenset(filter(None, [number_key(call.number)])),
        frozenset(filter(None, [code])),
    )
    second = began.replace(tzinfo=began.tzinfo or UTC).timestamp() if began else 0.0
    return _Claim(call, verdict, call.id or f"number {place + 1}", (second, place), terms, person)


def _checked(claim: _Claim) -> Checked:
    verdict, reason = replace(claim.verdict, record=claim.match), claim.reason or ""
    if claim.match is None or not verdict.reported_complete:  # the judge never makes a claim
        verdict = replace(verdict, reasons=(*verdict.reasons, reason))
    else:
        label = "system_asserted" if claim.match == "found" else "unverified"
        verdict = replace(
            verdict,
            label="refused" if claim.match in ("differs", "missing") else label,
            reverify=False,
            reasons=(
                reason,
                *(
                    verdict.reasons[1:]
                    if verdict.done or claim.match == "found"
                    else verdict.reasons
                ),
            ),
        )
    return Checked(verdict, claim.booking.entry if claim.booking else None)


class _Matcher:
    def __init__(self, records: Records, taken: Mapping[Entry, str]) -> None:
        self._records = records
        self._bookings = [
            _Booking(entry, PersonDetails(names_in(entry.name), entry.numbers, entry.codes))
            for entry in records.entries
        ]
        self._by_day: defaultdict[date, list[_Booking]] = defaultdict(list)
        for booking in self._bookings:
            self._by_day[booking.entry.day].append(booking)
            if booking.entry.cancelled:
                booking.ends = taken.get(booking.entry)
            else:
                booking.backs = taken.get(booking.entry)
        self._by_person = PersonIndex((each.person, each) for each in self._bookings)
        self._made_by: dict[_Booking, _Claim] = {}

    def settle(self, claims: Sequence[_Claim]) -> None:
        for claim in claims:
            near = dict.fromkeys([*self._by_person.near(claim.person), *self._at_its_time(claim)])
            scores = {booking: _likeness(claim, booking.person) for booking in near}
            claim.likely = {booking: score for booking, score in scores.items() if score}
        cancels = [claim for claim in claims if claim.verdict.commitment == "cancellation"]
        makes = [claim for claim in claims if claim.verdict.commitment != "cancellation"]
        self._pair(makes)
        for claim in cancels:
            self._settle_cancellation(claim)
        changes = PersonIndex(
            (claim.person, claim)
            for claim in claims
            if claim.verdict.commitment in ("reschedule", "cancellation")
            and (claim.booking or claim.match == "found")
        )
        for claim in (claim for claim in makes if claim.reason is None):
            if claim.booking:
                self._settle_paired(claim, claim.booking)
            elif not _settle_changed(claim, changes.near(claim.person)):
                self._settle_unpaired(claim)

    def _at_its_time(self, claim: _Claim) -> Iterator[_Booking]:
        """The bookings, whoever's they are, that have the day and the time of the call's."""
        day, at = full_date(claim.terms.day), claim.terms.time
        for each in [day] if day else [d for d in self._by_day if is_day(claim.terms.day, d)]:
            for booking in self._by_day.get(each, ()):
                if at is None or booking.entry.at is None or booking.entry.at.isoformat()[:5] == at:
                    yield booking

    def _pair(self, claims: Sequence[_Claim]) -> None:
        """The surest pairs go first, and then the earliest calls."""
        pairs = [(claim, booking) for claim in claims for booking in _exact(claim)]
        for claim, booking in sorted(pairs, key=lambda pair: -pair[0].likely[pair[1]]):
            rival, score = self._made_by.get(booking), claim.likely[booking]
            if claim.booking is None and booking.backs is None:
                claim.booking, booking.backs, self._made_by[booking] = booking, claim.name, claim
            elif claim.booking is None and rival and rival.likely[booking] == score < SURE:
                rival.settle("ambiguous", f"{booking.entry} may be another call's")

    def _settle_paired(self, claim: _Claim, booking: _Booking) -> None:
        score = claim.likely[booking]
        twins = [b for b in _exact(claim) if not b.backs and claim.likely[b] >= min(score, SURE)]
        if twins:
            claim.settle("ambiguous", f"it is recorded twice: {booking.entry} and {twins[0].entry}")
        elif score == FAINT:
            claim.settle("ambiguous", f"{booking.entry} has another phone number")
        elif claim.verdict.commitment == "reschedule" and (old := self._left_standing(claim)):
            claim.settle("ambiguous", f"the new time is recorded, but so is {old.entry}")
        else:
            claim.settle("found", f"the records have it: {booking.entry}", booking)

    def _left_standing(self, move: _Claim) -> _Booking | None:
        """Another booking of the same person, which may be the one that should have moved."""
        for booking, score in move.likely.items():
            entry, maker = booking.entry, self._made_by.get(booking)
            stands = not (entry.cancelled or entry.series) and move.is_upcoming(entry)
            if stands and score >= SURE and (maker is None or maker.order < move.order):
                return booking
        return None

    def _settle_unpaired(self, claim: _Claim) -> None:
        spent = [b for b in _exact(claim) if claim.likely[b] >= SURE or b not in self._made_by]
        if spent:
            entry, other = spent[0].entry, spent[0].backs
            return claim.settle("ambiguous", f"{entry} already backs call {other}")
        own = [b for b in claim.likely if not (b.backs or b.ends) and _may_be_meant(claim, b)]
        for booking in sorted(own, key=lambda booking: _distance(claim, booking)):
            entry, wrong = booking.entry, claim.differences(booking.entry)
            if not wrong and (entry.cancelled or entry.unsettled):
                state = "cancelled" if entry.cancelled else entry.unsettled
                return claim.settle("differs", f"{entry} is {state}")
            if not wrong:
                unsaid = f"the call gives no {claim.unsaid(entry)} to check"
                return claim.settle("ambiguous", f"{unsaid} against {entry}")
            if not entry.cancelled and self._covers(claim, or_near=entry):
                return claim.settle("differs", f"{entry} has {' and '.join(wrong)}")
        if not self._covers(claim):
            return claim.settle(None, self._outside)
        if nameless := self._unknown_at_its_time(claim):
            return claim.settle("ambiguous", f"nothing shows whose {nameless.entry} is")
        if not (any(claim.person) or claim.terms.day):
            return claim.settle("ambiguous", "the call gives nothing to look for in the records")
        return claim.settle("missing", "no such booking is in the records")

    def _settle_cancellation(self, claim: _Claim) -> None:
        meant = [
            booking
            for booking, score in claim.likely.items()
            if not claim.differences(booking.entry)
            and claim.is_upcoming(booking.entry)
            and (score >= SURE or not (claim.unsaid(booking.entry) or booking.backs))
            and not ((maker := self._made_by.get(booking)) and maker.order > claim.order)
        ]
        surest = max((claim.likely[each] for each in meant), default=0)
        meant = [each for each in meant if claim.likely[each] >= min(surest, SURE)]
        standing = next((each for each in meant if not each.entry.cancelled), None)
        ended = sorted((each for each in meant if each.entry.cancelled), key=lambda b: bool(b.ends))
        if standing:
            is_it = not (ended and claim.unsaid(standing.entry))
            claim.settle("differs" if is_it else "ambiguous", f"{standing.entry} stands")
        elif ended and (ended[0].ends or claim.likely[ended[0]] == FAINT):
            claim.settle("ambiguous", f"{ended[0].entry} may be another call's")
        elif ended:
            ended[0].ends = claim.name
            claim.settle("found", f"{ended[0].entry} is cancelled", ended[0])
        elif not self._covers(claim):
            claim.settle(None, self._outside)
        elif self._records.keeps_cancelled:
            claim.settle("missing", "no such cancellation is in the records")
        else:
            self._settle_deletion(claim)

    def _settle_deletion(self, claim: _Claim) -> None:
        """A booking that is gone shows nothing, unless we would have known it had it been there."""
        slot = self._at_its_time(claim) if claim.terms.time else ()
        other = next((each for each in slot if not (each.backs or each.entry.cancelled)), None)
        own = (each for each, score in claim.likely.items() if score >= SURE and not each.backs)
        near = next((each for each in own if claim.is_upcoming(each.entry)), None)
        knowable = any(claim.person.can_be_compared_with(each.person) for each in self._bookings)
        if doubt := self._unknown_at_its_time(claim) or near or (not claim.call.number and other):
            claim.settle("ambiguous", f"{doubt.entry} stands, and may be the one")
        elif not (knowable and claim.terms.day):
            claim.settle("ambiguous", "the call does not say enough to show that it is gone")
        else:
            claim.settle("found", "no such booking stands in the records")

    def _unknown_at_its_time(self, claim: _Claim) -> _Booking | None:
        free = (b for b in self._at_its_time(claim) if not (b.backs or b.entry.cancelled))
        return next((b for b in free if not claim.person.can_be_compared_with(b.person)), None)

    def _covers(self, claim: _Claim, or_near: Entry | None = None) -> bool:
        """Whether the booking would be in these records, or else is in them a few days off."""
        first, last, said = self._records.first, self._records.last, claim.terms.day
        if day := full_date(said):
            return first <= day <= last or bool(or_near and abs(or_near.day - day).days <= 7)
        if is_day(said, first) is None:
            return claim.called_on is None or first <= claim.called_on <= last
        days = range(min((last - first).days + 1, _DAYS_IN_A_YEAR))
        return any(is_day(said, first + timedelta(n)) for n in days)

    @property
    def _outside(self) -> str:
        return (
            f"not checked: the records run only from {self._records.first} to {self._records.last}"
        )


def _likeness(claim: _Claim, other: PersonDetails) -> int:
    return likeness(claim.person, other, own_number=claim.call.direction == "inbound")


def _exact(claim: _Claim) -> Iterator[_Booking]:
    for booking in claim.likely:
        entry = booking.entry
        if not (
            entry.cancelled or entry.unsettled or claim.differences(entry) or claim.unsaid(entry)
        ):
            yield booking


def _may_be_meant(claim: _Claim, booking: _Booking) -> bool:
    """The less sure it is whose booking this is, the less it may differ. A past visit is not it."""
    entry, score, day = booking.entry, claim.likely[booking], full_date(claim.terms.day)
    wrong = len(claim.differences(entry))
    if score < SURE:
        return score == LIKELY and wrong <= 1 and bool(is_day(claim.terms.day, entry.day))
    if claim.person.codes & entry.codes:
        return True
    wrong_year = day is not None and (day.month, day.day) == (entry.day.month, entry.day.day)
    by_number = bool(claim.person.numbers & entry.numbers)
    return (claim.is_upcoming(entry) or wrong_year) and (by_number or wrong <= 2)


def _distance(claim: _Claim, booking: _Booking) -> tuple[int, int, int]:
    day = full_date(claim.terms.day) or booking.entry.day
    wrong = len(claim.differences(booking.entry))
    return wrong, -claim.likely[booking], abs(booking.entry.day - day).days


def _settle_changed(claim: _Claim, changes: Iterable[_Claim]) -> bool:
    """The records show how things stand now, and a later call may have changed them."""
    day = full_date(claim.terms.day)
    for later in changes:
        too_late = day and later.called_on and later.called_on > day
        if later.order < claim.order or too_late or _likeness(claim, later.person) < SURE:
            continue
        is_move = later.verdict.commitment == "reschedule"
        if later.booking and not is_move:
            entry = later.booking.entry
            if not (claim.differences(entry) or claim.unsaid(entry) or later.booking.backs):
                later.booking.backs = claim.name
                claim.settle("found", f"it was in the records until call {later.name}: {entry}")
        elif is_move or later.terms.day == claim.terms.day:
            change = f"{'moved' if is_move else 'cancelled'} it later"
            if claim.person.numbers & later.person.numbers:
                claim.settle(None, f"not checked: call {later.name} {change}")
            else:  # it may be a namesake's
                claim.settle("ambiguous", f"call {later.name} may have {change}")
        if claim.reason:
            return True
    return False
