"""Each parser that we wrote, as a function of bytes that raises only if it finds a fault."""

import json
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import rfc8785

import offhook
from offhook.calls.verdict import AgreedTerms, Verdict
from offhook.errors import InputError, PeerError, VerificationError
from offhook.language import codes, money, names, party, times
from offhook.protocols import dialtone, signing, switchboard
from offhook.protocols.atep.card import read_card
from offhook.protocols.atep.delegation import verify_delegation
from offhook.protocols.atep.envelope import read_envelope
from offhook.protocols.atep.frames import FrameParser
from offhook.protocols.atep.session import State, advance
from offhook.protocols.canonical import canonical, read_object
from offhook.protocols.switchboard.passes import Pass
from offhook.verdict.files import FiledCall, list_files, read_calls
from offhook.verdict.formats import vcon
from offhook.verdict.formats.fields import Hints
from offhook.verdict.records.files import read_records
from offhook.verdict.tools import check_tools, tool_succeeded
from tests.support import exports

HERE = Path(__file__).parent
BUNDLE = json.loads((HERE / "bundle.json").read_text())
NOW = datetime.fromisoformat(BUNDLE["receipt"]["issued"]).astimezone(UTC)
PLATFORM = read_card("https://caller.example", BUNDLE["cards"]["caller"], NOW)
DELEGATION = next(message["body"] for message in BUNDLE["log"] if message["type"] == "delegation")
KEY = signing.SigningKey(bytes(32))
SIGNED = KEY.sign(b"{}")
PASS = Pass("a" * 64, 2**31, "caller", None, 1).sign(KEY)
HINTS = Hints(us=("first",))
NO_VERDICT = Verdict(counterpart="unknown", confidence=0, label="unverified", reasons=())
CALL = exports.script(
    "c", "us: Hello?", "them: A table at 7?", ("book", {"at": "2030-03-15T19:00Z"}, "Booked")
)
READERS = [
    switchboard.FrameReader(frames)
    for frames in (switchboard.ToCaller, switchboard.ToAnswerer, switchboard.FromAnswerer)
]


def frames(data):
    keys = data.decode(errors="replace")
    found, parser = FrameParser().feed(keys), FrameParser()
    assert found == [frame for key in keys for frame in parser.feed(key)]
    assert all(str(frame) in keys for frame in found)


def tokens(data):
    """Whatever is read out of speech."""
    text = data.decode(errors="replace")
    for heard in (dialtone.hear_offer(text), dialtone.hear_acknowledgement(text)):
        assert (
            not heard or heard.nonce is None or (len(heard.nonce) == 3 and heard.nonce.isdecimal())
        )
    dialtone.hear_review(text)
    dialtone.hear_fields(text)
    for when in times.read_times(text, asked="time"):
        assert not when.day or when.day.written(NOW.date())
    party.read_party(text, asked=True)
    money.read_amounts(text, asked=True)
    codes.read_codes(text, asked=True)
    names.read_name(text, asked=True)


def envelopes(data):
    with suppress(PeerError, VerificationError):
        envelope = read_envelope(data)
        assert envelope.form == rfc8785.dumps(json.loads(data))
        canonical(envelope.body.to_wire())
        for state in State:
            with suppress(PeerError):
                advance(state, "caller", envelope.body)
        envelope.verify(PLATFORM.card, NOW)
        assert envelope.wire in BUNDLE["log"]


def jws(data):
    text = data.decode(errors="replace")
    with suppress(VerificationError):
        signing.verify(text, b"{}", [KEY.jwk], NOW)
        assert text in (SIGNED, KEY.sign(b"{}", attached=True))
    with suppress(VerificationError):
        Pass.verify(text, [KEY.jwk], NOW)
        assert text == PASS
    with suppress(VerificationError):
        verify_delegation({**DELEGATION, "credential": text}, PLATFORM, NOW)
    try:
        document = read_object(data)
    except ValueError:
        return
    with suppress(VerificationError):
        read_card("https://clinic.example", document, NOW)
        assert document in BUNDLE["cards"].values()
    with suppress(VerificationError):
        assert offhook.verify(document).receipt.summary == BUNDLE["receipt"]["summary"]


def transcripts(data):
    for found in _saved(data, lambda path: list(read_calls(list_files([path]), HINTS))):
        if isinstance(found, FiledCall):
            call = found.transcript
            json.dumps(vcon.write(call, NO_VERDICT, NOW), default=str)
            check_tools(call, None, AgreedTerms(day="2030-03-15", time="19:00", party=2))
            with suppress(InputError):
                verdict = offhook.judge(call)
                assert 0 <= verdict.confidence <= 1
                assert call.reported_complete or not verdict.done


def bookings(data):
    with suppress(InputError):
        records = _saved(data, lambda path: read_records(path, UTC))
        assert records.entries and records.first <= records.last


def tool_results(data):
    text = data.decode(errors="replace")
    tool_succeeded(text, text[:40])
    assert not tool_succeeded({"success": False, "data": text}, "book")


def _saved(data, read):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "input")).write_bytes(data)
        return read(path)


def socket_frames(data):
    for reader in READERS:
        with suppress(PeerError):
            if frame := reader.read(data):
                assert reader.read(switchboard.encode(frame)) == frame
    with suppress(InputError):
        address = switchboard.parse_address(data.decode(errors="replace"))
        assert switchboard.parse_address(address) == address


def _json(*documents):
    return [json.dumps(document).encode() for document in documents]


SEEDS = {
    frames: [b"#1##04831#", b"#114635550100#", b"#1042#", b"#9#"],
    tokens: [
        b"Dialtone one, code four seven two.",
        b"dial tone 1 acknowledged code for seventy-two. Human review: no.",
        b"Status: confirmed. Code: K as in kilo 7 double 4. Party: 2. Time: Friday 7:30 PM.",
        b"yes, the 31st of February at half past noon, for six people, $12.50",
        "mardi 3 août à 19h45, vingt euros; mañana a las siete y media".encode(),
    ],
    envelopes: _json(*BUNDLE["log"]),
    jws: [
        *(token.encode() for token in (SIGNED, PASS, DELEGATION["credential"])),
        *_json(*BUNDLE["cards"].values(), {**BUNDLE, "log": None}, BUNDLE),
    ],
    transcripts: [
        *(path.read_bytes() for path in sorted((HERE.parents[1] / "examples/calls").iterdir())),
        b"Us: A table for two on Friday?\nThem: Yep, see you then.\n",
        b"Date: 2030-03-14\n- [2030-03-14T10:00:01Z - 10:00:04] **Sam:** Hi\nAl  0:03\nYes\n",
        *(write(CALL).encode() for write in (exports.srt, exports.vtt)),
        *(exports.table(rows(CALL)).encode() for rows in (exports.call_rows, exports.turn_rows)),
        *_json(
            *(write(CALL) for write in (exports.offhook, exports.bland, exports.vcon_text)),
            [{"role": "user", "content": [{"text": "Hi"}]}, {"role": "tool", "content": "ok"}],
            {"items": [{"type": "function_call", "name": "dtmf", "arguments": '{"keys": "1"}'}]},
            {"conversation_id": "c", "transcript": [{"role": "user", "time_in_call_secs": 1}]},
            {"results": {"utterances": [{"speaker": 0, "start": 1, "transcript": "Hi"}]}},
            {"body": {"sentences": [{"media_channel": 1, "start_time": "1", "transcript": "Hi"}]}},
        ),
    ],
    bookings: [
        b"date;time;name;phone;status\n15/03/2030;7:30 pm;Lee;463 555 0100;cancelled\n",
        b"start,guest,covers\n2030-03-15T19:00:00Z,Lee,2\nMarch 16 2030 19h30,Al,\n",
        b"BEGIN:VCALENDAR\nX-WR-TIMEZONE:Europe/Paris\nBEGIN:VEVENT\nSUMMARY:Lee, party of 2\n"
        b"DTSTART:20300315T190000Z\nATTENDEE;CN=Al:mailto:a@b.example\nEND:VEVENT\nBEGIN:VEVENT\n"
        b"UID:1\nDTSTART;VALUE=DATE:20300301\nRRULE:FREQ=WEEKLY;COUNT=5\nEND:VEVENT\nEND:VCALENDAR",
    ],
    tool_results: [
        b"Booked. No errors, but the SMS was not sent.",
        b"{'ok': True, 'data': [{'status': 201, 'body': '{\"id\": 4}'}]}",
    ],
    socket_frames: [
        b"~Example.com",
        *_json(
            {"t": "say", "text": "hi"},
            {"t": "bye", "reason": "done"},
            {"t": "ready", "free": 2},
            {"t": "pay", "x402": {"accepts": [{"amount": "1"}]}},
            {"t": "connected", "call": "c", "ct": "t", "reply": [{"t": "say", "text": ""}]},
            {"t": "knock", "from": "a", "handle": None, "intent": "talk"},
        ),
    ],
}
