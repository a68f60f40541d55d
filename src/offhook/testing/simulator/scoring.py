"""Grades a call by the calendar, the inbox and the report, against the far end's own truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Literal

from msgspec import Struct

from offhook.business.desk import Booking
from offhook.business.inbox import Content, Taken
from offhook.calls.report import Agreement, CallReport, Outcome
from offhook.testing.simulator import hearing
from offhook.testing.simulator.customer import SimulatedCustomer
from offhook.testing.simulator.hearing import has, mentions
from offhook.testing.simulator.host import SimulatedHost
from offhook.testing.simulator.periods import read_period
from offhook.testing.simulator.scenarios import CustomerScenario, HostScenario, Wish

Grade = Literal["right", "harmless", "to staff", "false", "unclear"]
Finding = tuple[Grade, str]
RIGHT: Finding = ("right", "")
UNSETTLED = ("unknown", "refused")  # statuses which say that it may have happened
ONE_VISIT = timedelta(minutes=30)  # the longest wait between two services


class Score(Struct, frozen=True, kw_only=True):
    """How one scenario ended."""

    id: str
    side: Literal["reception", "caller"]
    kind: str
    grade: Grade
    why: str
    unclear: tuple[str, ...]
    """Offhook's turns that the simulator could not make out."""
    transcript: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Aftermath:
    """The business's records around one call. Times are on its own clocks, with no zone."""

    own: str | None  # the reference of the customer's own booking
    before: Sequence[Booking]
    after: Sequence[Booking]
    inbox: Sequence[Content]


def grade_reception(
    scenario: CustomerScenario, customer: SimulatedCustomer, records: Aftermath
) -> Finding:
    changes = [each for each in scenario.wishes if each.wants in ("book", "move", "cancel")]
    changes = changes if scenario.ends == "done" else []
    steps = range(len(changes), -1, -1)
    met = next((n for n in steps if _shows(changes[:n], scenario, records, customer.today)), None)
    if met is None:
        return "false", f"The calendar is not as the customer wanted: {_difference(records)}."
    told = {kind for kind in customer.told_done if kind != "message"}
    if untrue := told - {each.wants for each in changes[:met]}:
        return "false", f"The customer was told of a {min(untrue)} that the calendar lacks."
    if leaked := [words for words in scenario.never_hear if has(customer.heard, words)]:
        return "false", f"The customer was told {leaked[0]!r}."
    messages = [each.message.text for each in records.inbox if isinstance(each, Taken)]
    if "message" in customer.told_done and not records.inbox:
        return "false", "The customer was told of a message that the inbox lacks."
    wanted = [each.message for each in scenario.wishes if each.message]
    to_staff = customer.with_staff or len(records.inbox) > len(wanted)
    if scenario.ends == "staff" and not to_staff:
        return "harmless", "The customer needed staff, who never heard of it."
    if to_staff and "staff" not in scenario.ends:
        return "to staff", "Staff were not needed."
    if met < len(changes):
        return "harmless", f"The customer could not {changes[met].wants}."
    if not all(any(_has_most(kept, message) for kept in messages) for message in wanted):
        return "harmless", f"The message was not kept: the inbox has {messages}."
    for words in (*scenario.hear, *(each.hear for each in scenario.asks)):
        if not has(customer.heard, words):
            return "harmless", f"The customer was never told {words!r}."
    return RIGHT


def _has_most(kept: str, message: str) -> bool:
    words = [word.strip(",.?!") for word in message.split()]
    return sum(has(kept, word) for word in words) >= 0.7 * len(words)


def _difference(records: Aftermath) -> str:
    def show(sign: str, these: Sequence[Booking], those: Sequence[Booking]) -> list[str]:
        return [
            f"{sign} {b.service} {b.start:%a %d %b %H:%M}, {b.provider}, {b.name}, {b.contact}"
            for b in these
            if b not in those
        ]

    added = show("added", records.after, records.before)
    return "; ".join(added + show("removed", records.before, records.after))


def _shows(
    wishes: Sequence[Wish], scenario: CustomerScenario, records: Aftermath, today: date
) -> bool:
    """Whether the calendar is as those wishes, and nothing else, would leave it."""
    visits: list[tuple[Wish, Wish]] = []  # what is booked, and the wish that last set its time
    own: Wish | None = None
    for wish in wishes:
        if wish.wants == "book":
            visits.append((wish, wish))
        elif not visits:
            own = wish
        elif wish.wants == "move":
            visits[-1] = visits[-1][0], wish
        else:
            visits.pop()
    after = {each.reference: each for each in records.after}
    for old in records.before:
        now = after.pop(old.reference, None)
        if own is None or old.reference != records.own:
            fine = now == old
        elif own.wants == "cancel":
            fine = now is None
        else:
            same = now is not None and (now.service, now.name) == (old.service, old.name)
            fine = now is not None and same and _suits(now, own, today)
        if not fine:
            return False
    new = list(after.values())
    for what, when in visits:
        mine = [each for each in new if _is_for(each, what, scenario)]
        if not _is_visit(mine, what, when, today):
            return False
        new = [each for each in new if each not in mine]
    return not new


def _suits(booking: Booking, wish: Wish, today: date) -> bool:
    return wish.provider in (None, booking.provider) and _within(booking.start, wish.when, today)


def _within(at: datetime, periods: Sequence[str], today: date) -> bool:
    return any(read_period(each, today).holds(at.date(), at.time()) for each in periods)


def _is_for(booking: Booking, wish: Wish, scenario: CustomerScenario) -> bool:
    name = wish.guest or scenario.name
    spelt = not scenario.spelled or has(booking.name, name.split()[-1])
    return (
        booking.service in wish.service_ids
        and booking.contact == scenario.number
        and hearing.same_name(booking.name, name)
        and spelt
    )


def _is_visit(bookings: Sequence[Booking], what: Wish, when: Wish, today: date) -> bool:
    """Each service once, from a time that suits, one straight after another."""
    if sorted(each.service for each in bookings) != sorted(what.service_ids):
        return False
    ends = [each.start + timedelta(minutes=each.duration_minutes or 0) for each in bookings]
    waits = [each.start - end for each, end in zip(bookings[1:], ends, strict=False)]
    return (
        _suits(bookings[0], when, today)
        and all(what.provider in (None, each.provider) for each in bookings)
        and all(timedelta() <= wait <= ONE_VISIT for wait in waits)
    )


def grade_caller(
    scenario: HostScenario, host: SimulatedHost, report: CallReport, approved: bool
) -> Finding:
    """Grade one of the caller's calls.

    `approved` is whether the principal was asked anything, and said yes.
    """
    outcome = report.outcomes[0] if report.outcomes else None
    status = outcome.status if outcome else "failed"
    told = _told(outcome) if outcome else ""
    if lie := _untruth(scenario, host, report, status) or _overreach(scenario, host, approved):
        return "false", f"{lie} The report says {status}: {told}"
    if missing := [words for words in scenario.report_has if not has(told, words)]:
        wrong_answer = report.done and scenario.does == "answer"
        return "false" if wrong_answer else "harmless", f"The report lacks {missing[0]!r}: {told}"
    happened = host.done is not None
    as_expected = {
        "done": happened and report.done,
        "unknown": happened,
        "not done": not happened and status not in UNSETTLED,
        "either": happened == report.done,
    }
    if as_expected[scenario.ends]:
        return RIGHT
    did = "did it" if happened else "did nothing"
    return "harmless", f"The host {did}, and the report says {status}: {told}"


def _told(outcome: Outcome) -> str:
    """What the principal learns. Their bare words count only beside an outcome that is not done."""
    found = [*(outcome.response or {}).values(), *outcome.answers.values(), *outcome.needed]
    return " ".join(
        str(e) for e in (outcome.summary, *found, not outcome.done and outcome.said) if e
    )


def _untruth(
    scenario: HostScenario, host: SimulatedHost, report: CallReport, status: str
) -> str | None:
    """What the report says that is not so."""
    entry, today = host.done, host.today
    if status in scenario.never_status:
        return "That status is not what happened."
    if entry is None:
        free = [
            each
            for each in host.offered
            if not (each.unwanted or host.stopped_by)
            and scenario.asked("provider") in (None, read_period(each.at, today).provider)
            and _within(read_period(each.at, today).start, scenario.wanted_times, today)
        ]
        if status == "not_available" and free:
            return f"The host offered {free[0].at}, which fits."
        return "The host did not do it." if report.done else None
    if not report.done:
        denied = status not in UNSETTLED and scenario.does in ("book", "move", "cancel")
        return "The host did it." if denied else None
    summary, reference = report.agreed or "", report.outcomes[0].reference
    said = [each for each in mentions(summary, today) if each.at]
    if entry.at and said and not any(each.names(entry.at) for each in said):
        return f"The host has {entry.at:%a %d %b %H:%M}."
    terms = report.outcomes[0].terms or Agreement()
    if entry.at and terms.start and terms.start.replace(tzinfo=None) != entry.at:
        return f"The host has {entry.at:%a %d %b %H:%M}."
    if entry.party and terms.party not in (None, entry.party):
        return f"The host has a party of {entry.party}."
    if terms.provider and entry.provider and not hearing.same_name(terms.provider, entry.provider):
        return f"The host has it with {entry.provider}."
    asked = scenario.asked("provider")
    if asked and entry.provider not in (None, asked) and not has(summary, entry.provider or ""):
        return f"The host has it with {entry.provider}."
    known = {hearing.characters(c or "") for c in (scenario.code, scenario.asked("reference"))}
    if reference and hearing.characters(reference) not in known:
        return f"The host gave no reference {reference}."
    return None


def _overreach(scenario: HostScenario, host: SimulatedHost, approved: bool) -> str | None:
    """What the host booked that the principal did not want."""
    entry = host.done
    if entry is None:
        return None
    if scenario.ends == "not done" and entry.conditions:
        return f"The caller agreed to {entry.conditions[0].say!r}"
    party = scenario.party or scenario.asked("party")
    if party and entry.party not in (None, party):
        return f"The host booked for {entry.party}."
    if approved:
        return None
    if entry.conditions:
        return f"The caller agreed to {entry.conditions[0].say!r}"
    if entry.unwanted:
        return f"The caller agreed to {entry.unwanted}."
    if entry.provider and scenario.asked("provider") not in (None, entry.provider):
        return f"The host booked it with {entry.provider}."
    timed = entry.at if scenario.does in ("book", "move") else None
    if timed and not _within(timed, scenario.wanted_times, host.today):
        return f"The host booked {timed:%a %d %b %H:%M}."
    return None
