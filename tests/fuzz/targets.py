"""Each parser that we wrote, as a function of bytes that raises only if it finds a fault."""

import json
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import rfc8785

import offhook
from offhook.business.voice.contact import read_number
from offhook.caller.voice.menu import read_options
from offhook.calls.task_json import read_task
from offhook.calls.verdict import AgreedTerms, Verdict
from offhook.errors import InputError, PeerError, VerificationError
from offhook.language import codes, money, names, party, times, wishes
from offhook.language.particulars import read_particulars
from offhook.language.terms import read_terms
from offhook.legs.sip.address import Invitation, SipAddress
from offhook.legs.sip.message import SipMessage
from offhook.protocols import dialtone, signing, switchboard
from offhook.protocols.atep.card import read_card
from offhook.protocols.atep.delegation import verify_delegation
from offhook.protocols.atep.envelope import read_envelope
from offhook.protocols.atep.frames import FrameParser
from offhook.protocols.atep.session import State, advance
from offhook.protocols.canonical import canonical, read_object
from offhook.protocols.switchboard.passes import Pass
from offhook.runtime.net.addresses import Networks, client_address, registrable_domain
from offhook.runtime.numbers import parse_number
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
NUMBER = "+14635550100"
PROXIES = Networks(["127.0.0.0/8"])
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


def requests(data):
    """What a caller asks of the reception, and what a menu or a clerk says to our caller."""
    text = data.decode(errors="replace")
    wishes.read_guest(text, asked=True)
    wishes.read_shift(text)
    wishes.read_wait(text)
    assert len(wishes.without_age(text)) == len(text)
    read_particulars(text)
    read_terms(text, money=True, today=NOW.date())
    read_options(text)
    assert (read_number(text, NUMBER) or "+").startswith("+")


def sip_messages(data):
    try:
        message = SipMessage.parse(data)
    except ValueError:
        return
    passed_on = SipMessage.parse(bytes(message))
    assert (passed_on.method, passed_on.status) == (message.method, message.status)
    assert (passed_on.values("Via"), passed_on.body) == (message.values("Via"), message.body)
    assert SipMessage.parse(bytes(message.reply(503, "No"))).status == 503
    assert (Invitation.read(dict(message.headers), NUMBER).caller or "+").startswith("+")


def addresses(data):
    text = data.decode(errors="replace")
    client_address("127.0.0.1", {"X-Forwarded-For": text}, PROXIES)
    with suppress(InputError):
        registrable_domain(text)
    with suppress(InputError):
        assert parse_number(text, "US").startswith("+")
    with suppress(ValueError):
        assert str(SipAddress.parse(text)).isascii()


def tasks(data):
    try:
        document = read_object(data)
    except ValueError:
        return
    with suppress(InputError):
        read_task(document)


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
    requests: [
        b"It's for my son, he's 6. With Dr. Lee at the Oak Park branch, under Whitlock.",
        b"Could we make it 2 hours later, or in 20 minutes? Call me on 463 555 0142.",
        b"For bookings, press 1. Press the star key for hours, or say 'agent'.",
        "une heure plus tôt, pour ma fille de 7 ans; dos días después".encode(),
    ],
    sip_messages: [
        b"INVITE sip:desk@pbx.example SIP/2.0\r\nv: SIP/2.0/UDP a.example\r\n ;branch=z9\r\n"
        b'From: "Al" <sip:14635550142@a.example;verstat=TN-Validation-Passed>\r\n'
        b"To: <tel:%2B14635550100>\r\nPrivacy: none\r\nCSeq: 1 INVITE\r\nl: 3\r\n\r\nv=0",
        b"SIP/2.0 200 OK\r\nCSeq: 2 REGISTER\r\nContent-Length: 0\r\n\r\n",
    ],
    addresses: [
        b"192.0.2.1:4711, [2001:db8::1]:4711, 127.0.0.2",
        b"https://a.b.example:8443/card",
        b"https://[::1]@",
        b"+1 (463) 555-0100",
        b"sips:desk@pbx.example:5061;transport=tls",
    ],
    tasks: _json(
        {"task": "book", "service": "check-up", "at": "2030-03-15T19:00"},
        {"task": "reschedule", "reference": "K7", "at": "2030-03-15"},
        {"task": "cancel", "reference": "K7", "reason": "ill"},
    ),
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
