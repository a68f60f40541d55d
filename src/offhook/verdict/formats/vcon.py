"""vCon, the IETF's container for a conversation (draft-ietf-vcon-vcon-core), unsigned."""

import base64
import hashlib
import json
import uuid
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from offhook.calls.report import CallReport
from offhook.calls.transcript import Transcript
from offhook.calls.verdict import Verdict
from offhook.errors import InputError
from offhook.verdict.formats import native
from offhook.verdict.formats.fields import (
    Hints,
    Record,
    Seconds,
    as_moment,
    keyword,
    local_start,
    seconds_between,
    text_at,
)

SYNTAX = "0.4.0"
_TRANSCRIPTS = ("transcript", "transcription", "wtf_transcription")
_OUR_ROLES = ("agent", "virtual-agent", "bot", "assistant")


class _Party(Struct):
    tel: str | None = None
    name: str | None = None
    role: str | None = None


class _Part(Struct):
    """A dialog or an analysis."""

    type: str = ""
    body: Any = None
    encoding: str | None = None
    start: str | None = None
    duration: Seconds | None = None
    parties: int | list[Any] | None = None
    originator: int | None = None
    disposition: str | None = None


class _Container(Struct):
    uuid: str | None = None
    parties: list[_Party] = []
    dialog: list[_Part] = []
    analysis: list[_Part] = []


def read(
    record: Record, hints: Hints, read_body: Callable[[object, Hints], list[Transcript]]
) -> list[Transcript]:
    """Read a vCon. A transcript's body is in its vendor's own shape, which `read_body` reads."""
    held = msgspec.convert(record, _Container, strict=False)
    ours = [n for n, party in enumerate(held.parties) if _is_ours(party, hints)]
    names = [name for n in ours for name in (held.parties[n].name, held.parties[n].role) if name]
    began = held.dialog[0].start if held.dialog else None
    transcripts = [part for part in held.analysis if keyword(part.type) in _TRANSCRIPTS]
    texts = [part for part in held.dialog if part.type == "text"]
    missed = next((part.disposition for part in held.dialog if part.type == "incomplete"), None)
    if len(transcripts) > 1:
        raise InputError("this vCon has several transcripts, and a call is judged from one")
    if transcripts:
        call = read_body(_body(transcripts[0]), replace(hints, us=(*hints.us, *names)))[0]
    elif texts or missed:
        turns = [_turn(part, held.parties, as_moment(began)) for part in texts]
        us = tuple(_label(held.parties, n) for n in ours)
        call = native.read({"turns": turns}, replace(hints, us=(*hints.us, *us)))[0]
        call = replace(call, not_reached=None if texts else missed)
    else:
        raise InputError("this vCon has no transcript and no text")
    theirs = [party.tel for n, party in enumerate(held.parties) if ours and n not in ours]
    return [
        replace(
            call,
            id=call.id or held.uuid,
            started_at=call.started_at or local_start(began, hints),
            number=call.number or next(filter(None, theirs), None),
        )
    ]


def _is_ours(party: _Party, hints: Hints) -> bool:
    if not hints.us:
        return keyword(party.role) in _OUR_ROLES
    names = {keyword(name) for name in (party.name, party.role, party.tel) if name}
    return not names.isdisjoint(map(keyword, hints.us))


def _label(parties: Sequence[_Party], number: object) -> str:
    if not isinstance(number, int) or not 0 <= number < len(parties):
        return "unknown"
    return parties[number].name or parties[number].role or parties[number].tel or str(number)


def _turn(part: _Part, parties: Sequence[_Party], began: datetime | None) -> Record:
    """With no `originator`, the first party listed is the one who spoke."""
    listed = part.parties[0] if isinstance(part.parties, list) and part.parties else part.parties
    start = seconds_between(began, as_moment(part.start))
    return {
        "speaker": _label(parties, listed if part.originator is None else part.originator),
        "text": _unpacked(part),
        "start": start,
        "end": None if start is None or not part.duration else round(start + part.duration, 3),
    }


def _unpacked(part: _Part) -> object:
    if part.body is None:
        raise InputError("this vCon's words are at a URL, and Offhook fetches nothing")
    if part.encoding != "base64url":
        return part.body
    try:
        return base64.urlsafe_b64decode(f"{part.body}==").decode()
    except ValueError:
        raise InputError("a body in this vCon is not base64url text") from None


def _body(part: _Part) -> object:
    body = _unpacked(part)
    if isinstance(body, str) and (part.encoding == "json" or body.lstrip().startswith("{")):
        try:
            body = json.loads(body)
        except (ValueError, RecursionError):
            raise InputError("this vCon's transcript is not valid JSON") from None
    if text_at(body, "vcon") or (isinstance(body, dict) and "dialog" in body):
        raise InputError("this vCon's transcript is another vCon")
    return body


def to_vcon(report: CallReport) -> dict[str, Any]:
    """A call that Offhook placed or answered as a vCon, with its verdict and its receipts."""
    call = Transcript(
        turns=report.transcript,
        id=report.id,
        started_at=report.started_at,
        number=report.peer if report.peer.startswith("+") else None,
        direction=report.direction,
    )
    verdict = report.verdict or Verdict(
        counterpart=report.counterpart, confidence=0.0, label=report.label, reasons=report.reasons
    )
    ended = report.started_at + timedelta(seconds=report.seconds_on_line)
    return write(call, replace(verdict, label=report.label), ended, report.bundles)


def write(
    call: Transcript, verdict: Verdict, now: datetime, bundles: Sequence[Record] = ()
) -> dict[str, Any]:
    """A call with its verdict and its receipts' bundles. The same call always has the same id."""
    digest = bytearray(hashlib.sha256(ascii(call).encode()).digest()[:16])
    digest[6], digest[8] = digest[6] & 0x0F | 0x80, digest[8] & 0x3F | 0x80  # a UUID of version 8
    dated = call.started_at if call.started_at and call.started_at.tzinfo else None
    dialog = {
        "type": "recording",
        "start": dated and dated.isoformat(),
        "duration": max((turn.end or 0 for turn in call.turns), default=0) or None,
        "parties": [0, 1],
        "originator": int(call.direction == "inbound"),
    }
    as_json = {"dialog": 0, "mediatype": "application/json", "encoding": "json"}
    analyses = {
        "transcript": msgspec.to_builtins(call),
        "verdict": msgspec.to_builtins(verdict) | {"done": verdict.done},
    }
    return {
        "vcon": SYNTAX,
        "uuid": str(uuid.UUID(bytes=bytes(digest))),
        "created_at": now.isoformat(timespec="seconds"),
        "parties": [
            _given({"role": "agent", "name": call.assistant}),
            _given(
                {
                    "role": "customer" if call.direction == "inbound" else "contact",
                    "tel": call.number,
                }
            ),
        ],
        "dialog": [_given(dialog)],
        "analysis": [
            {
                "type": kind,
                "vendor": "Offhook",
                "schema": f"offhook-{kind}",
                **as_json,
                "body": body,
            }
            for kind, body in analyses.items()
        ],
        "attachments": [
            {"purpose": "atep-receipt", "start": each["receipt"]["issued"], "party": 0}
            | as_json
            | {"body": each}
            for each in bundles
        ],
    }


def _given(fields: Record) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
