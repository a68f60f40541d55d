"""The same calls, saved in every format, give the same transcripts and the same verdicts."""

import json
from typing import NamedTuple

import pytest
from msgspec.structs import replace

import offhook
from tests.support import exports
from tests.support.exports import lines, script

SLOT = {"start": "2027-01-05T19:00:00", "party_size": 2}
ASKED = (
    "us: Thanks for calling Bella Vista. How can I help?",
    "them: Uh, hi, can I get a table for two tomorrow at 7 PM? It's for Dana Whitlock.",
)
TOLD = "us: You're booked for two, tomorrow at 7 PM.", "them: Great, thanks."
WITH_TOOLS = [
    script("booked", *ASKED, ("book_table", SLOT, "Booked. No errors."), *TOLD, inbound=True),
    script(
        "taken",
        *ASKED,
        ("book_table", SLOT, "That slot is taken."),
        *TOLD,
        ("save_call_summary", {}, '{"success": true}'),
        inbound=True,
    ),
]
SPOKEN = [
    script(
        "yes-bot",
        "them: Thank you for calling Bella Vista! I'm Ava, a virtual assistant. How may I help?",
        "us: I'd like to book a table for two on Friday at 7 PM.",
        "them: Absolutely! Your table for two is booked for Friday at 7 PM.",
    ),
    script(
        "code",
        "them: Hi, I'm Nova, the virtual assistant at Elm Dental. How can I help?",
        "us: Please book a cleaning tomorrow at 3:30 PM for Jordan Lee.",
        "them: That's booked for tomorrow at 3:30 PM. Your confirmation code is K T 4 9.",
    ),
    script(
        "full",
        "them: Luigi's, hello?",
        "us: Hi, could I book a table for four on Saturday at 8 PM?",
        "them: Oh, um, no, sorry love, we're full Saturday.",
        "us: Okay, thanks anyway.",
    ),
]


class Format(NamedTuple):
    write: object
    holds: str
    """What it can hold besides the words."""
    us: str = "Robin"
    suffix: str = ".json"


ALL = "start end date tools id number claim direction"
BY_AN_SDK = {
    "vapi": Format(exports.vapi, ALL),
    "retell": Format(exports.retell, ALL),
    "retell scrubbed": Format(exports.retell_scrubbed, ALL),
    "elevenlabs": Format(exports.elevenlabs, ALL.replace(" end", "")),
    "livekit": Format(exports.livekit, "start end date tools id"),
    "openai": Format(exports.openai, "tools"),
    "pipecat": Format(exports.pipecat, "tools"),
    "twilio": Format(exports.twilio, "start end", "1"),
    "deepgram": Format(exports.deepgram, "start end id", "1"),
    "deepgram words": Format(exports.deepgram_words, "start end", "1"),
    "assemblyai": Format(exports.assemblyai, "start end id", "A"),
    "vcon transcribed": Format(exports.vcon_transcribed, "start end date id", "1"),
    "n8n": Format(
        lambda call: [{"headers": {}, "body": exports.elevenlabs(call)}], ALL.replace(" end", "")
    ),
    "wrapped": Format(lambda call: {"success": True, "data": [exports.retell(call)]}, ALL),
}
WRITTEN = {
    "bland": Format(exports.bland, "start date id number direction"),
    "vcon text": Format(exports.vcon_text, "start end date id number", ""),
    "srt": Format(exports.srt, "start end", suffix=".srt"),
    "vtt": Format(exports.vtt, "start end", suffix=".vtt"),
    "csv of calls": Format(
        lambda call: exports.table(exports.call_rows(call), delimiter=";"),
        "date id number claim direction",
        "",
        ".csv",
    ),
    "csv of turns": Format(
        lambda c: exports.table(exports.turn_rows(c)), "start end id", suffix=".txt"
    ),
    "xlsx": Format(
        lambda call: exports.workbook(exports.call_rows(call)),
        "date id number claim direction",
        "",
        ".xlsx",
    ),
    **{
        name: Format(write, holds, suffix=".txt")
        for name, write, holds in [
            ("plain", lines("{name}: {text}"), ""),
            ("bullets", lines("- **{name}:** {text}"), ""),
            ("html", lines("<p><b>{name}:</b> {text}</p>", ""), ""),
            ("colours", lines("\x1b[32m{name}\x1b[0m: {text}"), ""),
            ("ranges", lines("[{start} - {end}] {name}: {text}"), "start end"),
            ("range after", lines("{name} ({start} --> {end}): {text}"), "start end"),
            ("iso", lines("{at:%Y-%m-%dT%H:%M:%SZ} {name}: {text}"), "start date"),
            ("iso offset", lines("[{at:%Y-%m-%d %H:%M:%S.%f+00:00}] {name}: {text}"), "start date"),
            ("clock", lines("[{at:%I:%M:%S} PM] {name}: {text}"), "start"),
            ("minutes", lines("{at:%I:%M} PM - {name}: {text}"), ""),
            ("name above", lines("{name}\n{text}", "\n\n"), ""),
            ("name and colon above", lines("{name}:\n{text}"), ""),
            ("name and time above", lines("{name}  {start}\n{text}", "\n\n"), "start"),
            ("time above", lines("{start}\n{name}: {text}", "\n\n"), "start"),
            ("time below", lines("{name}\n{start}\n{text}", "\n\n"), "start"),
        ]
    },
}
FORMATS = [
    *(pytest.param(each, id=name, marks=pytest.mark.peers) for name, each in BY_AN_SDK.items()),
    *(pytest.param(each, id=name) for name, each in WRITTEN.items()),
]


def judged(path, content, **options):
    if not isinstance(content, str | bytes):
        content = json.dumps(content, indent=1)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    [result] = offhook.judge_files(path, timezone="America/Chicago", **options)
    assert isinstance(result, offhook.JudgedCall), result
    return result


def cut_down(call, holds):
    """The call in our own format, without what the other format has no place for."""
    record = exports.offhook(call)
    for held, key in {"date": "started_at", "id": "id", "number": "number"}.items():
        record[key] = record[key] if held in holds else None
    for turn in record["turns"]:
        turn |= {edge: None for edge in ("start", "end") if edge not in holds}
    return record


@pytest.mark.parametrize("format", FORMATS)
async def test_a_call_reads_and_is_judged_the_same_in_any_format(format, tmp_path):
    holds = format.holds.split()
    for call in [*SPOKEN, *(WITH_TOOLS if "tools" in holds else ())]:
        expected = judged(tmp_path / "ours.json", cut_down(call, holds))

        found = judged(
            tmp_path / f"theirs{format.suffix}",
            format.write(call),
            us=[format.us] if format.us else [],
            inbound=call.inbound and "direction" not in holds,
            assume_complete="claim" not in holds,
        )

        tools = found.transcript.tool_calls or None
        assert replace(found.transcript, assistant=None, tool_calls=tools) == expected.transcript
        assert found.verdict == expected.verdict


def test_the_calls_that_are_compared_have_different_verdicts(tmp_path):
    calls = [*SPOKEN, *WITH_TOOLS]
    labels = [judged(tmp_path / "call.json", exports.offhook(call)).verdict.label for call in calls]
    assert labels == ["refused", "agent_asserted", "unverified", "agent_asserted", "refused"]
