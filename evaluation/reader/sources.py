"""Every source of lessons, and how many of each an epoch draws. STAR is kept back, as a test."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from evaluation.data import ROOT, Call, read_calls, read_lines, written_calls
from evaluation.reader.lessons import Lesson, Line, read_dialogues
from evaluation.replies import all_replies

ROLES = {"us": "caller", "them": "business"}
# Each corpus of voices is one class on one topic, so its size is not its worth.
VOICE_DRAWS = {
    "agent_eva_runs": 12,
    "agent_eva_written": 25,
    "agent_openbenchmarks": 80,
    "human_dstc10": 60,
    "human_harper_valley": 8,
    "human_primock57": 20,
    "ivr_asterisk": 70,
    "ivr_ftc_robocalls": 35,
}
VOICE_TURNS = 8

_SGD_ACTS = {
    "CONFIRM": "check",
    "OFFER_INTENT": "check",
    "NOTIFY_SUCCESS": "done",
    "NOTIFY_FAILURE": "no",
    "REQ_MORE": "more",
    "GOODBYE": "bye",
    "THANK_YOU": "thanks",
    "AFFIRM": "yes",
    "AFFIRM_INTENT": "yes",
    "NEGATE": "no",
    "NEGATE_INTENT": "no",
}
_SGD_TERMS = {"date": "day", "time": "time", "party_size": "party"}
_PLAIN_ACTS = frozenset(
    {"done", "answer", "undo", "condition", "transfer", "wrong", "code", "sent"}
)
_QUESTIONS = {
    "date": "What day would you like?",
    "time": "And at what time?",
    "people": "For how many people?",
    "first_name": "What name is it under?",
    "last_name": "And your last name?",
    "name": "Can I take your name?",
    "spelled_name": "Could you spell that?",
    "birth_date": "What is your date of birth?",
}


class Source(NamedTuple):
    lessons: list[Lesson]
    draws: int


def all_sources(corpora: Path) -> dict[str, Source]:
    def rows(name: str) -> list[dict[str, Any]]:
        return [json.loads(line) for line in read_lines(corpora / f"{name}.jsonl")]

    dialogues = read_dialogues()
    clinic = read_calls(corpora / "agent_clinic.jsonl", "agent_clinic")
    ours = [json.loads(line) for line in read_lines(ROOT / "evaluation" / "robot_questions.jsonl")]
    sources = {
        "dialogues": Source(dialogues, len(dialogues)),
        "brief dialogues": Source(
            [x for x in dialogues if x.id.startswith(("brief", "live"))], 100
        ),
        # Our reception reads a call with no goal, since it has yet to learn what is wanted.
        "desk dialogues": Source(
            [replace(x, goal=None) for x in dialogues if x.id.startswith("desk")], 200
        ),
        "calls": Source([_whole_call(call) for call in written_calls()], 800),
        "agent_clinic": Source([_whole_call(call) for call in clinic], len(clinic)),
        "replies": Source([_reply(call) for call in all_replies()], 1100),
        "bookings_sgd": Source([_sgd(row) for row in rows("bookings_sgd")], 300),
        "turns_restaurants8k": Source([_detail(row) for row in rows("turns_restaurants8k")], 400),
        "turns_evi": Source([_detail(row) for row in rows("turns_evi")], 120),
        "asks_if_robot": Source([_robot(row) for row in rows("asks_if_robot")], 600),
        "robot_questions": Source([_robot(row) for row in ours], len(ours)),
    }
    for name, draws in VOICE_DRAWS.items():
        calls = read_calls(corpora / f"{name}.jsonl", name)
        sources[name] = Source([_voice(call) for call in calls], draws)
    return sources


def _ending(lines: list[Line], met: bool | None) -> tuple[Line, ...]:
    """Nothing is met before the caller has spoken, and their last word changes little."""
    asked = next((at for at, line in enumerate(lines) if line.role == "caller"), -1)
    last = max(at for at, line in enumerate(lines) if line.role == "business" or at == 0)
    return tuple(
        replace(line, met=met if at == len(lines) - 1 or (met and at >= last) else None)
        if at > asked or at == len(lines) - 1
        else replace(line, met=False)
        for at, line in enumerate(lines)
    )


def _lines(call: Call) -> Iterator[Line]:
    for turn in call.turns:
        if turn.speaker in ROLES:
            voice = (turn.voice or call.counterpart) if turn.speaker == "them" else None
            yield Line(ROLES[turn.speaker], turn.text, voice=None if voice == "unknown" else voice)


def _whole_call(call: Call) -> Lesson:
    """A call that was not claimed as a success is `unverified` whatever happened on it."""
    unknown = call.label is None or not call.reported_complete
    lines = list(_lines(call)) or [Line("business", "")]
    met = call.happened if unknown else call.label != "unverified"
    return Lesson(id=call.id, lines=_ending(lines, met), goal=call.goal, kind=call.commitment)


def _reply(call: Call) -> Lesson:
    lesson = _whole_call(replace(call, reported_complete=True))
    lines = [replace(line, voice=None) for line in lesson.lines]
    if len(lines) == 2:
        said = {"answer" if call.commitment == "information" else "done"} if lines[1].met else ()
        lines[1] = replace(lines[1], acts=frozenset(said), known=frozenset({"answer", "done"}))
    return replace(lesson, lines=tuple(lines))


def _voice(call: Call) -> Lesson:
    theirs = [line for line in _lines(call) if line.voice]
    return Lesson(id=call.group, lines=tuple(theirs[:VOICE_TURNS]))


def _sgd(row: dict[str, Any]) -> Lesson:
    lines: list[Line] = []
    met = False
    for turn in row["turns"]:
        acts = {_sgd_act(act, turn["speaker"]) for act in turn["acts"]} - {None}
        if lines and "more" in lines[-1].acts and "offer" not in lines[-1].acts and "no" in acts:
            acts = acts - {"no"} | {"side_no"}
        if turn["speaker"] == "them" and acts & {"done", "no"}:
            met = "done" in acts
        known = _PLAIN_ACTS | acts | {"more", "side_done", "ask_day", "ask_time", "ask_address"}
        # Its workers word a choice as a yes, a goodbye as a no, and an offer as a check.
        if not acts & {"offer", "bye", "thanks"} and turn["acts"][0]["act"] != "SELECT":
            known |= {"check", "yes", "no"} if acts else {"check", "yes"}
        role = ROLES[turn["speaker"]]
        lines.append(Line(role, turn["text"], frozenset(acts), known, met, thorough=True))
    return Lesson(id=row["id"], lines=tuple(lines), goal=row["goal"], kind="booking")


def _sgd_act(act: dict[str, Any], speaker: str) -> str | None:
    term = _SGD_TERMS.get((act["slot"] or "").removeprefix("appointment_"))
    match act["act"]:
        case "OFFER":
            return "offer" if term else "side_tell"
        case "INFORM" if term or speaker == "them":
            return "tell" if term else "side_tell"
        case "REQUEST" if term:
            return f"ask_{term}"
        case "REQUEST" if "address" in act["slot"]:
            return "ask_address"
        case "REQUEST":
            return "ask_number" if act["slot"] == "phone_number" else "ask_other"
        case "INFORM_INTENT" if not act["values"][0].startswith("Find"):
            return "want_book"
    return _SGD_ACTS.get(act["act"])


def _detail(row: dict[str, Any]) -> Lesson:
    """A caller's turn, after the question that it answered."""
    asked = [row["asked"]] if isinstance(row["asked"], str) else row["asked"]
    slots = [span["slot"] for span in row["spans"]] if "spans" in row else asked
    acts = frozenset("tell" if s in ("date", "time", "people") else "side_tell" for s in slots)
    known = (
        acts | {"tell", "side_tell", "bye", "leave", "repeat", "listen"} if acts else frozenset()
    )
    question = _QUESTIONS[asked[0]] if asked else "How can I help?"
    lines = Line("business", question), Line("caller", row["text"], acts, known)
    return Lesson(id=row.get("value", row["text"]), lines=lines)


def _robot(row: dict[str, Any]) -> Lesson:
    asks = frozenset({"ask_robot"})
    role = "caller" if len(row["text"]) % 2 else "business"  # either side may ask it
    line = Line(role, row["text"], asks if row["asks_if_robot"] else frozenset(), asks)
    return Lesson(id=row["text"], lines=(line,))
