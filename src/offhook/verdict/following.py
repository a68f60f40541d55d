"""Reads a transcript turn by turn into the record of its request, and collects any codes."""

from typing import NamedTuple

from offhook.calls.transcript import Commitment, Speaker, Transcript, Turn
from offhook.language.acts import HINTED, SURE, Act, Reader, Reading, Role, Sign
from offhook.language.codes import read_codes
from offhook.language.reader import LearnedReader
from offhook.language.request import RequestRecord
from offhook.language.words import plain_words
from offhook.protocols import dialtone

MESSAGE = "message sent"
SHORT_REPLY_WORDS = 4
NEAR_TURNS = 3
ECHO_WORDS = 4  # fewer words than this are repeated by chance
_REQUESTS: tuple[Act, ...] = ("want_book", "want_cancel", "want_move", "want_refund", "want_pay")


class Artifact(NamedTuple):
    """What can be checked after the call: a code that they gave, or `MESSAGE`."""

    value: str
    turn: int


class Followed(NamedTuple):
    commitment: Commitment | None
    record: RequestRecord
    artifacts: list[Artifact]
    done: dict[int, float]
    """For each of the business's turns, the chance that it says that the request is done."""


def follow(call: Transcript, reader: Reader) -> Followed:
    """Read every turn that is someone's own speech, in order."""
    business: Speaker = "us" if call.direction == "inbound" else "them"
    heard: list[tuple[int, Turn, Role]] = []
    ours: Turn | None = None
    for at, turn in enumerate(call.turns):
        role: Role = "business" if turn.speaker in (business, "unknown") else "caller"
        is_echo = turn.speaker == business == "them" and ours is not None and _echoes(turn, ours)
        if turn.text.strip() and not is_echo:
            heard.append((at, turn, role))
        ours = turn if turn.speaker == "us" else ours
    said = [(role, turn.text) for _, turn, role in heard]
    call_reader = reader(call.goal or _request_in(said))
    readings = _without_early_yeses(heard, call_reader.read_all(said))
    read = [(*each, reading) for each, reading in zip(heard, readings, strict=True)]
    commitment = call.commitment or call_reader.commitment
    record = RequestRecord(call.goal, commitment, call.started_at and call.started_at.date())
    for at, turn, role, reading in read:
        if turn.speaker == "unknown":
            record.overhear(at, reading)
        else:
            record.hear(at, role, _terms_of(turn.text), reading)
    done = {at: each.confidence("done") for at, _, role, each in read if role == "business"}
    return Followed(commitment, record, _artifacts(call.goal, read), done)


def _request_in(said: list[tuple[Role, str]]) -> str | None:
    """The caller's first turn that asks for something to be done, to stand in for a goal."""
    scout = LearnedReader(None)
    for role, text in said:
        if scout.read(role, text).has(*_REQUESTS) and role == "caller":
            return text
    return None


def _terms_of(text: str) -> str:
    """DIALTONE's field names are English whatever the call's language, so only values are read."""
    fields = dialtone.hear_fields(text) if "Time:" in text else {}
    if "Status" not in fields or "Time" not in fields:
        return text
    return fields["Time"] + (f", {fields['Party']} people" if "Party" in fields else "")


def _echoes(turn: Turn, ours: Turn) -> bool:
    """Whether a turn is our own words coming back. An echo starts while we are speaking."""
    said, heard = plain_words(turn.text), plain_words(ours.text)
    if len(said) < ECHO_WORDS or f" {' '.join(said)} " not in f" {' '.join(heard)} ":
        return False
    if turn.start is None or ours.end is None:
        return heard[-1] == said[-1] or 2 * len(said) >= len(heard)
    return turn.start < ours.end


def _without_early_yeses(
    heard: list[tuple[int, Turn, Role]], readings: list[Reading]
) -> list[Reading]:
    """A short yes that is over while the caller is still asking is only a listening noise."""
    kept = []
    for at, ((_, turn, role), reading) in enumerate(zip(heard, readings, strict=True)):
        is_short = role == "business" and len(turn.text.split()) <= SHORT_REPLY_WORDS
        if is_short and turn.end is not None and reading.has("yes", "listen", at_least=HINTED):
            near = range(max(at - NEAR_TURNS, 0), min(at + 2, len(heard)))
            questions = (
                heard[i][1]
                for i in near
                if heard[i][2] == "caller" and (i < at or readings[i].has("check"))
            )
            if any((asked.start or 0) < turn.end < (asked.end or 0) for asked in questions):
                reading = Reading({"listen": Sign(turn.text, 1.0)}, reading.met)
        kept.append(reading)
    return kept


def _artifacts(goal: str | None, read: list[tuple[int, Turn, Role, Reading]]) -> list[Artifact]:
    """A code that the caller said first is no artifact, and nor is one for another matter."""
    found: list[Artifact] = []
    callers, asked = _codes_in(goal or ""), False
    for at, turn, role, reading in read:
        if role == "caller":
            callers |= _codes_in(turn.text) - {artifact.value for artifact in found[-1:]}
            asked = reading.has("ask_code")
        elif turn.speaker != "unknown":
            if reading.has("sent", at_least=SURE) and not reading.has("condition"):
                found.append(Artifact(MESSAGE, at))
            if reading.has("code") or not reading.has("side_done", "condition"):
                codes = read_codes(
                    turn.text, asked=reading.has("code", at_least=HINTED if asked else 0.95)
                )
                if token := dialtone.hear_acknowledgement(turn.text):
                    codes = [code for code in codes if code.value != token.nonce]
                found += [Artifact(code.value, at) for code in codes if code.value not in callers]
    return found


def _codes_in(text: str) -> set[str]:
    """Each also without its last letter, which a repeat may lose: an "A" is taken for a word."""
    codes = [code.value for code in read_codes(text, asked=True)]
    return {*codes, *(code[:-1] for code in codes if code[-1].isalpha())}
