import gzip
import json
import tracemalloc
import zipfile
from datetime import UTC, date
from pathlib import Path

import pytest

import offhook
from offhook.calls.transcript import Turn
from offhook.errors import InputError
from offhook.verdict import batch
from offhook.verdict.files import list_files, read_calls
from offhook.verdict.formats import vcon
from offhook.verdict.formats.fields import Hints
from offhook.verdict.formats.record import claim_fields, read_record
from tests.support import exports

EXAMPLES = Path(__file__).parents[2] / "examples" / "calls"
CALL = {"id": "é", "turns": [{"speaker": "them", "text": "Allô?"}]}
CHAT = [{"role": "assistant", "content": "Hello"}, {"role": "user", "content": "Hi"}]


def read(record, **hints):
    [call] = read_record(record, Hints(**hints))
    return call


@pytest.fixture
def results(tmp_path):
    def results(name, content, **hints):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_calls(list_files([tmp_path / name]), Hints(**hints)))

    return results


def test_utf16_gzip_and_zip_hold_the_same_call(results, tmp_path):
    text = json.dumps(CALL, ensure_ascii=False, indent=2).replace("\n", "\r\n")
    with zipfile.ZipFile(tmp_path / "made.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("calls/a.json.gz", gzip.compress(text.encode("utf-16")))
        archive.writestr("__MACOSX/calls/._a.json", b"\0\5")
    saved = {
        "le.json": text.encode("utf-16"),
        "be.json": f"\ufeff{text}".encode("utf-16-be"),
        "a.json.gz": gzip.compress(text.encode()),
        "a.zip": (tmp_path / "made.zip").read_bytes(),
    }
    for name, content in saved.items():
        assert [each.transcript for each in results(name, content)] == [read(CALL)], name


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", '{"conversation": {"lines": []}, "at": 1}', "Its keys: conversation, at"),
        ("a.txt", "%PDF-1.7\nTitle: calls", "a PDF"),
        ("a.ics", "BEGIN:VCALENDAR\nVERSION:2.0", "--records"),
        ("a.csv", "name,date\nUs: Lee,2027-01-08", "`transcript` column"),
        ("a.csv", 'id,transcript\n1,"Us: hi\nThem: yo', "not valid CSV from line 2"),
        ("a.csv", "speaker,text\nus,Well, yes", "line 2 has more cells"),
        ("a.csv", b"id,transcript\n1,Us: caf\xe9", "UTF-8"),
        ("a.csv", 'id,messages\n1,"[{""role"": ""user"", ""cont"', "cut short"),
        ("a.csv", "speaker,text\nus,Hi\ntool,Slot taken\nus,Booked", "`tool` rows"),
        ("a.xlsx", "id,transcript", "not a valid XLSX"),
        ("a.zip", "PK", "damaged"),
        ("a.json.gz", gzip.compress(b'{"turns": []}', mtime=0)[:-9], "damaged"),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\nYour code is\n", "do not name their speakers"),
        ("a.json", '{"results": {"utterances": [{"transcript": "Hi"}]}}', "diarize"),
        ("a.json", '{"audio_url": "x", "status": "processing"}', "not complete"),
        (
            "a.json",
            '{"sentences": [{"media_channel": 1}], "meta": {"next_page_url": "x"}}',
            "one page",
        ),
        ("a.json", '{"vcon": "0.4.0", "dialog": [{"type": "recording"}]}', "no transcript"),
        ("a.json", '{"payload": "e30", "signatures": []}', "signed vCon"),
        ("a.json", '[{"role": "agent", "text": "Hi"}, {"role": "caller", "text": "Hi"}]', "--us"),
        ("a.json", '[{"role": "user", "utterance": "Hi"}]', "no words"),
        ("a.json", '{"audio_url": "x", "answered_by": "human", "said": "Hi"}', "no known format"),
        (
            "a.json",
            '{"call_status": "ended", "data_storage_setting": "basic_attributes_only"}',
            "kept no",
        ),
        ("a.json", '{"turns": [], "started_at": "Friday"}', "started_at"),
    ],
)
def test_what_cannot_be_read_whole_is_refused_by_name(results, name, content, cause):
    [refused] = results(name, content)
    assert (refused.why, cause in refused.problem) == ("error", True), refused


def test_lists_of_messages_are_a_call_each_and_a_bad_message_spoils_only_its_own(results):
    whole, by_line = json.dumps(CHAT), [json.dumps(message) for message in CHAT]
    spoiled = f"[{by_line[0]},\n{by_line[1][:-3]}\n{by_line[1]}]"
    found = results("a.jsonl", "\n".join([whole, whole, spoiled, whole]))
    assert [
        len(each.transcript.turns) if hasattr(each, "transcript") else each.why for each in found
    ] == [2, 2, "error", 2]
    log = [json.dumps(message | {"session_id": name}) for name in "ab" for message in CHAT]
    assert [each.transcript.id for each in results("a.jsonl", "\n".join(log))] == ["a", "b"]


def test_a_table_has_a_call_in_each_row_or_in_each_run_of_turns(results):
    calls = [["id", "Booked?", "transcript"], *([n, "yes", f"Us: Hi\nThem: {n}"] for n in "ab")]
    found = results("a.csv", exports.table(calls), claim="Booked?")
    assert [(c.id, c.turns[1].text, c.reported_complete) for _, c, _ in found] == [
        ("a", "a", True),
        ("b", "b", True),
    ]
    assert [each.source[-2:] for each in found] == [":2", ":4"]
    for heading, ids, sizes in ("call", "aba", [2, 1]), ("id", "aab", [2, 1]), ("id", "123", [3]):
        turns = [[heading, "speaker", "text"], *([n, "us", "Hi"] for n in ids)]
        assert [
            len(c.turns) for _, c, _ in results("a.tsv", exports.table(turns, delimiter="\t"))
        ] == sizes


def test_a_cell_whose_lines_were_run_together_keeps_its_turns(results):
    for cell in "AI: Hi. User: Hello", "AI: Hi.\\nUser: Hello":
        [(_, call, _)] = results("a.csv", f"Ended Reason,Messages,Transcript\nhangup,2,{cell}")
        assert call.turns == (Turn("us", "Hi."), Turn("them", "Hello"))


@pytest.mark.parametrize(
    "line", ["a:b\n", "Us: " + "word " * 20 + "\n", "\n", "1\n00:01.000 --> 00:02.000\nA: b\n\n"]
)
@pytest.mark.parametrize("wrap", [str, lambda text: json.dumps({"orgId": "o", "transcript": text})])
def test_a_huge_transcript_is_refused_before_it_takes_memory(results, line, wrap):
    content = wrap("Us: Hi\n" + line * (15_000_000 // len(json.dumps(line)))).encode()
    tracemalloc.start()
    try:
        [refused] = results("a.txt", content)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "limit" in refused.problem
    assert peak < 8 * len(content)


def test_an_endless_list_or_table_of_turns_is_refused_at_the_limit(results):
    never_read = '"\udcff'.encode(errors="surrogateescape")
    for name, head, line in (
        ("a.json", "[", '{"role":"user"},'),
        ("a.csv", "speaker,text\n", "us,a\n"),
    ):
        [refused] = results(name, (head + line * 30_001).encode() + never_read)
        assert "10,000 turns" in refused.problem


def test_another_kind_of_file_plugs_in_by_its_suffix(tmp_path):
    (tmp_path / "a.mp3").touch()
    readers = {".mp3": lambda path: {"turns": [{"speaker": n, "text": path.name} for n in (7, 3)]}}
    [found] = read_calls(list_files([tmp_path], readers), Hints(us=("second",)), readers)
    assert found.transcript.turns == (Turn("them", "a.mp3"), Turn("us", "a.mp3"))


def test_several_cores_give_the_same_results_in_the_same_order(tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "CALLS_BEFORE_WORKERS", 3)
    monkeypatch.setattr(batch, "CALLS_A_JOB", 1)
    files = list_files(
        [EXAMPLES / "vapi.json", tmp_path / "absent", EXAMPLES / "offhook.jsonl", EXAMPLES]
    )
    alone, shared = (list(batch.judge_all(read_calls(files, Hints()), cores=n)) for n in (1, 2))
    assert alone == shared
    assert sum(isinstance(each, offhook.JudgedCall) for each in alone) == 6


def test_an_evening_call_keeps_its_own_date():
    call = {"call_status": "ended", "start_timestamp": exports.ms(0), "to_number": "+13125550100"}
    assert read(call).started_at.date() == date(2027, 1, 4)
    assert read(call, zone=UTC).started_at.date() == date(2027, 1, 5)
    assert read(CALL | {"started_at": "2027-01-04T23:00+09:00"}, zone=UTC).started_at.hour == 23


def test_keys_that_a_tool_pressed_make_a_turn():
    asked = [{"id": "t", "function": {"name": "dtmf", "arguments": '{"keys": "w1#"}'}}]
    pressed = {
        "role": "tool_call_invocation",
        "name": "press_digit",
        "arguments": '{"digit_to_press": "1#"}',
    }
    for record in (
        {"artifact": {"messages": [{"role": "tool_calls", "toolCalls": asked}]}},
        {"transcript_with_tool_calls": [pressed]},
    ):
        assert read(record).turns == (Turn("us", "[DTMF 1#]"),)


def test_times_go_on_after_a_squad_hands_over():
    messages = [
        {"role": "bot", "message": "Hi", "secondsFromStart": own, "time": exports.ms(at)}
        for own, at in [(1, 1), (20, 20), (0.5, 31)]
    ]
    assert [turn.start for turn in read({"artifact": {"messages": messages}}).turns] == [1, 20, 31]


def test_vapis_structured_outputs_are_read_and_offered_by_name():
    outputs = {
        "9a": {"name": "Appointment Booked", "result": True},
        "9b": {"name": "details", "result": {"paid": False, "day": "Fri"}},
    }
    call = {"analysis": {}, "artifact": {"structuredOutputs": outputs}}
    assert read(call).reported_complete is None
    assert claim_fields(call) == ["Appointment Booked", "details.paid"]
    assert [read(call, claim=name).reported_complete for name in claim_fields(call)] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("words", "claim"),
    [
        ("Score: 9/10", True),
        ("3/5", False),
        ("Pass. The agent booked it.", True),
        ("Fail: no", False),
    ],
)
def test_an_evaluation_in_words_is_a_claim(words, claim):
    assert read({"orgId": "o", "analysis": {"successEvaluation": words}}).reported_complete is claim


def test_a_vcon_that_we_write_holds_the_verdict_and_reads_back_whole():
    for _, call, verdict, _ in offhook.judge_files(EXAMPLES):
        held = json.loads(json.dumps(vcon.write(call, verdict, exports.BEGAN)))
        assert read(held) == call
        assert held["analysis"][1]["body"]["label"] == verdict.label


def test_the_vcon_of_our_own_call_holds_its_receipt():
    bundle = json.loads((EXAMPLES.parents[1] / "tests/fuzz/bundle.json").read_text())
    about = {"id": "c", "direction": "outbound", "peer": exports.THEIRS, "counterpart": "agent"}
    report = offhook.CallReport(
        **about, started_at=exports.BEGAN, label="receipted", reasons=(), bundles=(bundle,)
    )

    held = json.loads(json.dumps(offhook.to_vcon(report)))

    assert offhook.verify(held["attachments"][0]["body"]).receipt.summary
    assert held["analysis"][1]["body"]["done"]
    assert not offhook.judge(held).done  # a verdict or receipt in a file is never taken on trust


def test_python_takes_a_list_of_messages():
    assert offhook.judge(CHAT).label == "unverified"
    with pytest.raises(InputError, match="time zone"):
        offhook.judge_files(EXAMPLES, timezone="../Mars")
