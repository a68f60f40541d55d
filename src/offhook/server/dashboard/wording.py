"""The dashboard's templates, and the words in which they give labels and times."""

import re
from datetime import UTC, datetime
from functools import partial
from urllib.parse import urlsplit

from offhook.calls.report import CallReport
from offhook.protocols.atep.receipt import receipt_id
from offhook.runtime.numbers import written_number
from offhook.runtime.web.pages import Pages
from offhook.server.dashboard.desk import times

LABELS = {
    "receipted": "Receipted",
    "human_attested": "Human attested",
    "system_asserted": "System asserted",
    "agent_asserted": "Agent asserted",
    "refused": "Refused",
    "unverified": "Unverified",
}
COUNTERPARTS = {"human": "Person", "ivr": "Phone system", "agent": "AI agent", "unknown": "Unknown"}
RESULTS = {"counts": "Counts as done", "overclaimed": "Claimed, and does not count"}
REFUSALS = {
    "malformed": "A message could not be understood",
    "unsupported_version": "The two sides speak different versions of ATEP",
    "bad_signature": "A signature failed its check",
    "binding_failed": "The call could not be tied to a session",
    "declined": "Declined",
    "delegation_insufficient": "The caller was not authorized to do that",
    "mandate_required": "It needed the principal's approval",
    "out_of_scope": "That is not offered",
    "not_available": "That is not available",
    "needs_human": "A person has to take this",
    "neither_confirm_nor_deny": "The business will not say whether there is such a booking",
    "rate_limited": "Too many requests",
    "do_not_call": "The business has asked not to be called",
    "expired": "Time ran out",
}

_CODE = re.compile(rf"(?:^|(?<=[.:] ))({'|'.join(REFUSALS)})(?:: |$)")
_PATTERN = re.compile(r"Expected `\w+` matching regex '.*'(?: - at `[^`]*`)?")


def _duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}:{rest:02}"


def _sentence(text: str) -> str:
    """A reason as it was stored, with a protocol's codes and patterns put into plain words."""
    text = _CODE.sub(lambda code: f"{REFUSALS[code[1]]}. ", text).strip()
    text = _PATTERN.sub("A value is not in the right form", text)
    return text[:1].upper() + text[1:]


def _tone(report: CallReport) -> str:
    """Green if its result counts, and red if it was claimed and does not."""
    if report.done:
        return "good"
    if report.partly_done:
        return "warn"
    return "bad" if report.verdict and report.verdict.reported_complete else "plain"


def _platform(platform: str | None) -> str:
    """Through whom a booking was made. A caller by voice has a word in place of a card's URL."""
    return (urlsplit(platform).hostname or "Phone call") if platform else "Front desk"


def _other_side(report: CallReport) -> str:
    """A caller's number says less than the name of the person for whom it called."""
    principal = report.receipt["principal"]["name"] if report.receipt else None
    name = (principal if report.direction == "inbound" else None) or report.party
    return str(name or written_number(report.peer) or report.id)


def _gist(report: CallReport) -> str:
    signed = report.receipt["summary"] if report.receipt else None
    if report.partly_done:
        undone = next((each.summary for each in report.outcomes if not each.done), "")
        return _sentence(f"{report.agreed} Then not done: {undone}")
    agreed = report.agreed or signed if report.done else None
    return _sentence(agreed or next(iter(report.reasons), ""))


PAGES = Pages(
    __package__,
    "dashboard.js",
    "live.js",
    "calendar.js",
    "microphone.js",
    stylesheet="desk.css",
    results=RESULTS,
    tone=_tone,
    platform_name=_platform,
    written_number=written_number,
    receipt_id=receipt_id,
    day_and_time=times.day_and_time,
    short_day=times.short_day,
    length=times.length,
    from_timestamp=partial(datetime.fromtimestamp, tz=UTC),
    labels=LABELS,
    counterparts=COUNTERPARTS,
    duration=_duration,
    other_side=_other_side,
    gist=_gist,
    sentence=_sentence,
)
