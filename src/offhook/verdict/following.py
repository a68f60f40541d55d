"""Plays a transcript to a reader and the record of its request, and gathers what can be checked."""

from typing import NamedTuple

from offhook.calls.transcript import Commitment, Speaker, Transcript, Turn
from offhook.language.acts import Act, Reader, Reading, Role
from offhook.language.codes import read_codes
from offhook.language.reader import LearnedReader
from offhook.language.request import HINTED, SURE, RequestRecord
from offhook.language.words import fold, plain_words
from offhook.protocols import dialtone

MESSAGE = "message sent"
SHORT_REPLY_WORDS = 4
ECHO_WORDS = 4  # fewer words than this are repeated by chance
ECHO_SECONDS = 0.3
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
    other: dict[Speaker, Turn] = {}
    for at, turn in enumerate(call.turns):
        if turn.text.strip() and not _is_no_reply(turn, other.get(turn.speaker)):
            heard.append(
                (at, turn, "business" if turn.speaker in (business, "unknown") else "caller")
            )
            other["them" if turn.speaker == "us" else "us"] = turn
    said = [(role, turn.text) for _, turn, role in heard]
    call_reader = reader(call.goal or _request_in(said))
    readings = call_reader.read_all(said)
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


def _is_no_reply(turn: Turn, before: Turn | None) -> bool:
    """Our own words coming back, or a short noise that ended before the other side did."""
    if before is None:
        return False
    said, heard = plain_words(turn.text), plain_words(before.text)
    if len(said) <= SHORT_REPLY_WORDS and turn.end and before.end and turn.end < before.end:
        return True
    if turn.speaker != "them" or len(said) < ECHO_WORDS:
        return False
    if f" {' '.join(said)} " not in f" {' '.join(heard)} ":
        return False
    if turn.start is None or before.end is None:
        return heard[-1] == said[-1] or 2 * len(said) >= len(heard)
    return turn.start < before.end + ECHO_SECONDS


def _artifacts(goal: str | None, read: list[tuple[int, Turn, Role, Reading]]) -> list[Artifact]:
    """A code that the caller said first is no artifact, and nor is one for another matter."""
    found: list[Artifact] = []
    callers, asked = [goal or ""], False
    for at, turn, role, reading in read:
        if role == "caller":
            callers.append(turn.text)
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
                known = {artifact.value for artifact in found}
                new = (c.value for c in codes if c.value in known or not _is_in(c.value, callers))
                found += [Artifact(value, at) for value in new]
    return found


def _is_in(code: str, texts: list[str]) -> bool:
    """A repeated code may lose its last letter, as an "A" that was taken for a word."""
    said = (each.value for text in texts for each in read_codes(text, asked=True))
    return any(fold(code) in (fold(each), fold(each[:-1])) for each in said)
