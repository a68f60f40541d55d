"""The dashboard's templates, and the words in which they give labels and times."""

from offhook.calls.report import CallReport
from offhook.runtime.web.pages import Pages

LABELS = {
    "receipted": "Receipted",
    "human_attested": "Human attested",
    "system_asserted": "System asserted",
    "agent_asserted": "Agent asserted",
    "refused": "Refused",
    "unverified": "Unverified",
}
COUNTERPARTS = {"human": "Person", "ivr": "Phone system", "agent": "AI agent", "unknown": "Unknown"}


def _duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}:{rest:02}"


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def _other_side(report: CallReport) -> str:
    """A caller's number says less than the name of the person for whom it called."""
    principal = report.receipt["principal"]["name"] if report.receipt else None
    name = principal if report.direction == "inbound" else report.party
    return str(name or report.peer or report.id)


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
    labels=LABELS,
    counterparts=COUNTERPARTS,
    duration=_duration,
    other_side=_other_side,
    gist=_gist,
    sentence=_sentence,
)
