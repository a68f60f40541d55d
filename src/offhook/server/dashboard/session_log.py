"""The signed messages of a call that a business answered, placed on the call's clock."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec import ValidationError, structs

from offhook.business.business import Business
from offhook.calls.events import Ended, Event, Exchanged, Reached
from offhook.calls.report import CallReport
from offhook.calls.transcript import Speaker
from offhook.protocols.atep.delegation import Delegation
from offhook.protocols.atep.envelope import Envelope, read_envelope
from offhook.protocols.atep.errors import Error
from offhook.protocols.atep.intents import (
    REQUESTS,
    AvailabilityRequest,
    BookRequest,
    CancelRequest,
    RescheduleRequest,
)
from offhook.protocols.atep.messages import Intent, Result
from offhook.server.dashboard.desk.times import day_and_time
from offhook.server.dashboard.wording import REFUSALS

_REACHED_BY = {"bound": "bound", "released": "release_ack"}
_ASKS = {
    "quote": "asked for a price",
    "message": "left a message",
    "handoff": "asked for a person",
}


async def with_session(business: Business, report: CallReport) -> CallReport:
    """The report of an answered call, with its session's messages, who called and what they asked.

    Messages cross on any node, so the call's own events lack them.
    """
    stored = await business.sessions.log(report.session) if report.session else []
    log = [read_envelope(each) for each in stored]
    signed = list(_placed(business, report, log))
    names = (each.body.principal.name for each in log if isinstance(each.body, Delegation))
    asked = [
        f"{'They' if each.speaker == 'them' else 'Our answer:'} {each.about}."
        for each in signed
        if each.about
    ]
    unexplained = asked and not (report.done or report.outcomes)
    return structs.replace(
        report,
        events=tuple(_merged(report.events, signed)),
        party=next(names, report.party),
        reasons=(" ".join(asked),) if unexplained else report.reasons,
    )


def _placed(business: Business, report: CallReport, log: Sequence[Envelope]) -> Iterator[Exchanged]:
    """Each of the caller's messages is placed at our reply to it, as their clock is not ours."""
    ours = [each.wire["from"] == business.identity.party.id for each in log]
    at = 0.0
    for place, envelope in enumerate(log):
        reply = next((each for each, us in zip(log[place:], ours[place:], strict=True) if us), None)
        at = max(at, (reply.ts - report.started_at).total_seconds() if reply else 0.0)
        speaker: Speaker = "us" if ours[place] else "them"
        yield Exchanged(at, speaker, envelope.type, _about(business, envelope))


def _merged(events: Sequence[Event], signed: Sequence[Exchanged]) -> Iterator[Event]:
    """The leg hears of a milestone late, so each is moved to the message that reached it."""
    late = {e.milestone: e for e in events if isinstance(e, Reached) and e.milestone in _REACHED_BY}
    endings = [event for event in events if isinstance(event, Ended)]
    yield from (event for event in events if event not in (*late.values(), *endings))
    for message in signed:
        yield message
        for milestone in [name for name in late if _REACHED_BY[name] == message.type]:
            yield structs.replace(late.pop(milestone), at=message.at)
    yield from late.values()
    yield from endings


def _about(business: Business, envelope: Envelope) -> str | None:
    match envelope.body:
        case Intent(intent=name, request=request):
            with suppress(KeyError, ValidationError):
                return _asked(business, name, REQUESTS[name].from_wire(request))
            return f"asked for {name}"
        case Result(response={"slots": list(slots)}):
            return f"{len(slots) or 'no'} free time{'' if len(slots) == 1 else 's'}"
        case Result(response={"outcome": str(outcome)}) if outcome in (
            "booked",
            "rescheduled",
            "cancelled",
        ):
            return "it could be done, once they confirmed"
        case Result(response={"outcome": str(outcome)}):
            return outcome.replace("_", " ")
        case Error(code=code):
            return REFUSALS[code][0].lower() + REFUSALS[code][1:]
    return None


def _asked(business: Business, name: str, request: object) -> str:
    schedule = business.schedule
    match request:
        case AvailabilityRequest(service=service, window=window):
            since = day_and_time(schedule, window.start)
            return f"asked for free times for {schedule.service_name(service)}, from {since}"
        case BookRequest(service=service, start=start):
            when = f" on {day_and_time(schedule, start)}" if start else ""
            return f"asked to book {schedule.service_name(service)}{when}"
        case RescheduleRequest(reference=reference):
            return f"asked to move booking {reference}"
        case CancelRequest(reference=reference):
            return f"asked to cancel booking {reference}"
    return _ASKS[name]
