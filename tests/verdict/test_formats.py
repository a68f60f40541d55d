import io
import json
from pathlib import Path

import pytest

from offhook.calls.transcript import ToolCall, Turn
from offhook.errors import InputError
from offhook.verdict.formats import stream
from offhook.verdict.formats.fields import Hints
from offhook.verdict.formats.record import read_record

EXAMPLES = Path(__file__).parents[2] / "examples" / "calls"
OURS = {"id": 7, "turns": [{"speaker": "them", "text": "Hello?"}]}


def example(name):
    return json.loads((EXAMPLES / f"{name}.json").read_text())


def read(record, **hints):
    [call] = read_record(record, Hints(**hints))
    return call


def records(text):
    return list(stream.join_events(stream.read_stream(io.StringIO(text), "f")))


def event(second, message="", **fields):
    at = f"2027-01-01T10:00:{second:06.3f}Z"
    common = {"id": f"e{second}", "call_id": "c", "type": "call.updated", "created_at": at}
    return common | {"message": message} | fields


def test_our_format_needs_only_turns_and_keeps_null_apart_from_zero():
    turns = [
        {"speaker": None, "text": "hm", "start": None},
        {"speaker": "Them ", "text": "hi", "start": 0, "extra": 1},
    ]
    call = read({"turns": turns, "commitment": "Booking", "reported_complete": "TRUE"})
    assert call.turns == (Turn("unknown", "hm"), Turn("them", "hi", 0.0))
    assert (call.commitment, call.reported_complete) == ("booking", True)


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"turns": [{"speaker": "us"}]}, "`text`"),
        ({"turns": [{"speaker": "us", "text": "", "start": float("nan")}]}, "start"),
        ({"turns": [], "commitment": "wedding"}, "wedding"),
        ({"turns": [{"speaker": "agent", "text": "hi"}]}, "--us"),
        ({"hello": 1}, "no `turns`"),
        ([OURS], "JSON object"),
    ],
)
def test_a_bad_call_names_the_cause(record, cause):
    with pytest.raises(InputError, match=cause):
        read(record)


def test_hints_fill_gaps_and_never_overturn_a_reported_failure():
    assert read(OURS, assume_complete=True, goal="Pay").goal == "Pay"
    assert read(OURS, assume_complete=True).reported_complete is True
    assert not read(OURS | {"reported_complete": False}, assume_complete=True).reported_complete
    assert read(OURS | {"crm": [{"won": "yes"}]}, claim="crm.0.won").reported_complete is True


def test_a_plain_transcript_is_read_once_we_know_our_side():
    text = "Goal: Book it\n\n[00:01] Sam: Hello?\nAgent (1:02): A table,\nat 7:30 please.\n"
    call = read(text, us=("AGENT",))
    assert call.goal == "Book it"
    assert call.turns == (Turn("them", "Hello?", 1), Turn("us", "A table, at 7:30 please.", 62))
    for us in ((), ("agnet",)):
        with pytest.raises(InputError, match='among "sam", "agent"'):
            read(text, us=us)


def test_calle_v1_gives_a_call_for_each_recipient():
    task = example("calle")
    call = read({"id": "evt", "type": "call.completed", "data": task})
    assert (call.id, call.goal, call.reported_complete) == ("yes-bot", task["task"], True)
    assert [(turn.speaker, turn.start) for turn in call.turns[:2]] == [("them", 0), ("us", 5)]
    task["recipients"].append({"id": "r2", "attempts": [{"failure_code": "busy"}]})
    calls = read_record(task, Hints())
    assert [(c.id, c.not_reached) for c in calls] == [("yes-bot/r1", None), ("yes-bot/r2", "busy")]


def test_calle_v2_claims_nothing_by_being_completed():
    v2 = {"object": "call", "status": "completed", "call_outcome": "no_answer", "result": {}}
    assert (read(v2).reported_complete, read(v2).not_reached) == (None, "no_answer")
    claimed = read(v2 | {"result": {"outcome": "confirmed", "counterpart_type": "agent"}})
    assert (claimed.reported_complete, claimed.known_machine) == (True, "agent")


def test_growing_partials_become_one_turn_and_an_interruption_is_kept():
    events = [
        event(0, "Call is ringing"),
        event(1, "Call connected"),
        event(1.3, "Bot is speaking: Hi,"),
        event(1.6, "Callee said: You for calling Lou"),
        event(3.2, "Callee interrupted: Hi, I'm an... [interrupted]"),
        event(3.5, "Callee said: Thank you for calling Luigi's Trattoria."),
        event(5, "Bot is speaking: A table,"),
        event(6, "Bot is speaking: please."),
        event(9, "Callee said: Thank you."),
    ]
    assert read({"object": "list", "data": events + events[-1:]}).turns == (
        Turn("us", "Hi,", 0.3, interrupted=True),
        Turn("them", "Thank you for calling Luigi's Trattoria.", 0.6),
        Turn("us", "A table, please.", 4.0),
        Turn("them", "Thank you.", 8.0),
    )


def test_v2_events_are_ordered_by_when_they_happened():
    late = {"text": "Hello?", "turn": 1, "occurred_at": "2027-01-01T10:00:01Z"}
    events = [
        event(0, type="call.connected"),
        event(2, type="call.dtmf", details={"digits": "1"}),
        event(3, type="call.asr", details=late),
    ]
    call = read({"object": "call", "events": events})
    assert call.turns == (Turn("them", "Hello?", 1.0), Turn("us", "[DTMF 1]", 2.0))


def test_a_first_page_of_events_does_not_replace_the_whole_transcript():
    task = example("calle")
    page = [event(1, "Callee said: Thank you for calling Bella Vista!")]
    assert read(task | {"events": page}).turns == read(task).turns


def test_events_join_the_call_that_they_stand_beside():
    page = {"object": "list", "data": [event(1, "Callee said: Hi"), event(2, "Call ended")]}
    lines = [page, {"object": "call", "id": "c", "task": "Pay"}, OURS]
    joined, other = records("\n".join(map(json.dumps, lines)))
    assert (read(joined.record).goal, read(joined.record).turns[0].text) == ("Pay", "Hi")
    assert other.record == OURS


def test_vapi_is_read_from_the_api_or_from_its_report():
    export = example("vapi")
    call = read(export)
    assert (call.turns[0].start, call.turns[0].end, call.reported_complete) == (0.6, 4.4, True)
    assert call.goal == "Cancel Jordan Lee's cleaning on Tuesday"
    report = {key: export.pop(key) for key in ("artifact", "analysis", "endedReason")}
    assert read({"message": {"type": "end-of-call-report", "call": export, **report}}) == call


@pytest.mark.parametrize(
    ("evaluation", "claim"),
    [(True, True), ("false", False), ("8", True), ("8%", False), ("Poor", False), (None, None)],
)
def test_each_of_vapis_rubrics_is_a_claim(evaluation, claim):
    export = example("vapi") | {"analysis": {"successEvaluation": evaluation}}
    assert read(export).reported_complete is claim


def test_vapis_prompt_and_tools_are_not_speech():
    asked = [{"id": name, "function": {"name": name}} for name in ("book", "text")]
    messages = [
        {"role": "system", "message": "Take bookings."},
        {"role": "tool_calls", "toolCalls": asked},
        {"role": "tool_call_result", "toolCallId": "book", "name": "book", "result": "Booked"},
    ]
    call = read({"type": "inboundPhoneCall", "artifact": {"messages": messages}})
    assert (call.turns, call.goal, call.direction) == ((), None, "inbound")
    assert call.tool_calls == (
        ToolCall("book", True, None, "Booked", 0),
        ToolCall("text", False, after=0),
    )


def test_retell_gives_times_by_word_and_a_transfer_target_attests_nothing():
    call = read({"event": "call_analyzed", "call": example("retell")})
    [tool] = call.tool_calls
    assert (call.direction, tool.name, tool.succeeded) == ("inbound", "book_appointment", False)
    said = [
        {"role": "user", "content": "Hi there", "words": [{"start": 1}, {"end": 2}]},
        {"role": "transfer_target", "content": "Booked.", "words": []},
    ]
    call = read({"transcript_object": said, "disconnection_reason": "voicemail_reached"})
    assert call.turns == (Turn("them", "Hi there", 1, 2), Turn("unknown", "Booked."))
    assert (call.tool_calls, call.not_reached) == (None, "voicemail_reached")


@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_a_page_and_one_call_after_another_are_the_same(indent):
    calls = [OURS | {"id": number, "note": "x" * 9000} for number in range(9)]
    texts = [json.dumps(whole, indent=indent) for whole in (calls, {"items": calls})]
    texts.append("\n\n".join(json.dumps(call, indent=indent) for call in calls))
    for text in texts:
        assert [found.record for found in records(text)] == calls


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"turns": [', "not valid JSON"),
        ("oops", "not a JSON object"),
        ('{"a": "caf\udce9"}', "UTF-8"),
        ('{"a":' + "[" * 70 + "]" * 70 + "}", "nested"),
        ('{"a":' + "[" * 5000 + "]" * 5000 + "}", "nested"),
        ('{"a": "' + "x" * 2**18 + '"}', "larger"),
    ],
    ids=range(6),
)
def test_a_bad_line_is_reported_by_number_and_the_rest_are_read(bad, cause, monkeypatch):
    monkeypatch.setattr(stream, "MAX_RECORD_CHARS", 2**18)
    good = json.dumps(OURS)
    first, spoiled, last = records(f"{good}\n{bad}\n{good}\n")
    assert (first.record, last.record, spoiled.line, last.line) == (OURS, OURS, 2, 3)
    assert cause in str(spoiled.record)


def test_a_log_of_vapi_webhooks_gives_only_its_reports():
    kinds = ("status-update", "speech-update", "end-of-call-report")
    bodies = [{"message": {"type": kind, "call": {"id": "c"}}} for kind in kinds]
    found = records("\n".join(map(json.dumps, bodies)))
    assert [(each.line, each.record) for each in found] == [(3, bodies[2])]


def test_a_long_array_is_read_as_it_is_needed():
    source = io.StringIO(json.dumps([OURS] * 50_000))
    next(stream.read_stream(source, "f"))
    assert source.tell() < 100_000
