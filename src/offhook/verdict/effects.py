"""What one phrase of theirs does to a request, given the words around it. None is no effect."""

from functools import cache
from typing import NamedTuple, get_args

from offhook.calls.transcript import Commitment
from offhook.verdict.cues import Match
from offhook.verdict.outcome import UNDECIDED, Standing, State
from offhook.verdict.passages import Passage
from offhook.verdict.terms import terms_in

# How many words away a word still governs a phrase.
_NEGATION_REACH = 2
_IF_BEFORE, _IF_AFTER = 18, 8
_APOLOGY_REACH = 4
_TOPIC_REACH = 7
_SECOND_THOUGHT_REACH = 14

SETBACKS = (
    "cannot",
    "deferral",
    "retraction",
    "relents",
    "second_thought",
    "correction",
    "unsettled",
    "transfer",
    "wants_input",
)


class PhraseLists(NamedTuple):
    """The names of the lists whose phrases depend on the kind of commitment."""

    done: tuple[str, ...]
    noted: tuple[str, ...]
    refusal: tuple[str, ...]


@cache
def phrase_lists(commitment: Commitment | None) -> PhraseLists:
    """Each general list with its form for this commitment, or with every form if it is unknown."""
    kinds = (commitment,) if commitment else get_args(Commitment)
    return PhraseLists(
        *((name, *(f"{name}_{kind}" for kind in kinds)) for name in PhraseLists._fields)
    )


class Context(NamedTuple):
    """How things stood when the phrase was said."""

    outcome: Standing
    lists: PhraseLists
    read_back: bool
    """We had just read the request back, or asked whether it is done."""
    side_question: bool
    """We had just asked about something else, such as a reference or parking."""
    has_artifact: bool


def effect_of(match: Match, passage: Passage, context: Context) -> State | None:
    if match.name in SETBACKS or match.name in context.lists.refusal:
        return _setback(match, passage, context)
    return _claim(match, passage, context)


def _setback(match: Match, passage: Passage, context: Context) -> State | None:
    """A phrase against the request does nothing to it if it is about a side matter."""
    start, end, state = match.start, match.end, context.outcome.state
    confirmed = state == "confirmed"
    later = confirmed and passage.turn_at(start) != context.outcome.turn
    aside = (
        passage.near("aside", start - _NEGATION_REACH, end + _TOPIC_REACH)
        or (
            confirmed and passage.near("in_case", start - _SECOND_THOUGHT_REACH, end + _TOPIC_REACH)
        )
        or (later and context.side_question and match.name not in context.lists.refusal)
    )
    effect: State = "declined"
    match match.name:
        case "transfer":  # whoever takes the call over has the last word
            effect, applies = "open", state != "open" and not (confirmed and context.side_question)
        case "wants_input":
            effect, applies = "open", confirmed and not (aside or context.has_artifact)
        case "relents":  # "we're full. No, wait"
            effect, applies = "open", state == "declined"
        case "retraction":
            applies = True
        case "second_thought":
            reach = end + _SECOND_THOUGHT_REACH
            troubled = bool(passage.within(end, reach, "negation", "trouble", "no"))
            excused = passage.near("aside", end, reach) or (aside and later)
            applies = confirmed and troubled and not excused
        case "correction":  # whatever follows "oh wait", we cannot vouch for
            confirms = (*context.lists.done, *context.lists.noted)
            applies = later and not (
                aside or passage.has("question", "in_case", "aside", *confirms)
            )
        case "unsettled":
            applies = later and not aside
        case "deferral":
            stands = aside and confirmed and not passage.near("not_final", start, end)
            passes_on = passage.near("transfer", start - _TOPIC_REACH, end)
            effect, applies = "deferred", not (stands or passes_on)
        case _:
            applies = not (aside and (confirmed or match.name == "cannot"))
    return effect if applies else None


def _claim(match: Match, passage: Passage, context: Context) -> State | None:
    """A phrase for the request confirms it, unless the words around it say otherwise."""
    if match.name == "artifact":
        return "confirmed" if _may_confirm(match, passage, context) else None
    start, end, state = match.start, match.end, context.outcome.state
    first, last = passage.turn_around(start)
    lead = max(start - _NEGATION_REACH, first)
    # A recognizer may cut "not" off into the turn before.
    if passage.near("negation", lead - (lead == first), start):
        return "declined"
    if passage.near("unreal", lead, end) or passage.near("hedge", lead, end + 1):
        waits = passage.near("if", end, min(end + _NEGATION_REACH, last))
        return "deferred" if waits and state != "confirmed" else None
    if _is_about_something_else(match, passage, context):
        return None
    if passage.near("if", max(start - _IF_BEFORE, first), min(end + _IF_AFTER, last)):
        stands = state == "confirmed" and passage.turn_at(start) != context.outcome.turn
        return None if stands else "deferred"
    if match.name in context.lists.done:
        if _runs_into_doubt(passage, end, last):
            return "deferred"
        return None if state == "deferred" and context.read_back else "confirmed"
    unfinished = passage.within(end, end + _SECOND_THOUGHT_REACH, "question", "checking")
    qualified = passage.near("but", end, end + _IF_AFTER) and not passage.has("aside")
    if unfinished or qualified or not _may_confirm(match, passage, context):
        return None
    return "confirmed"


def _is_about_something_else(match: Match, passage: Passage, context: Context) -> bool:
    """As in "we refunded a lady last week", "that table is reserved, sorry" and "fully booked"."""
    start, end = match.start, match.end
    first, last = passage.turn_around(start)
    lead = max(start - _NEGATION_REACH, first)
    regrets = (
        match.name == "done_booking"
        and bool(passage.within(end, min(end + _APOLOGY_REACH, last), "apology"))
        and not passage.near("yes", first, start)
    )
    return (
        regrets
        or passage.near("another_case", lead, min(end + _TOPIC_REACH, last))
        or any(passage.near(name, start, end) for name in (*context.lists.refusal, "deferral"))
    )


def _may_confirm(match: Match, passage: Passage, context: Context) -> bool:
    """Weak words mend no refusal, but for "seven's taken, but I'll put you down for eight"."""
    if context.outcome.state != "declined":
        return context.outcome.state in UNDECIDED
    first, _ = passage.turn_around(match.start)
    offered = terms_in(passage, match.start, match.start + _TOPIC_REACH)
    return bool(offered) and passage.near("but", first, match.start)


def _runs_into_doubt(passage: Passage, end: int, last: int) -> bool:
    """Whether a confirmation runs on into "but I can't...", of something that is no side matter."""
    for but in passage.within(end, min(end + _IF_AFTER, last), "but"):
        reach = min(but.end + _IF_AFTER, last)
        doubts = passage.within(but.end, reach, "negation", "hedge", "trouble")
        if doubts and not passage.within(but.end, reach + _TOPIC_REACH, "aside", "in_case"):
            return True
    return False
