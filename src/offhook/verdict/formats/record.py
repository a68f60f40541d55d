"""Recognizes a record's format, and reads it into transcripts."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from offhook.calls.transcript import Transcript
from offhook.errors import InputError
from offhook.verdict.formats import (
    bland,
    calle,
    dashboards,
    elevenlabs,
    messages,
    native,
    recognizers,
    retell,
    subtitles,
    text,
    vapi,
    vcon,
)
from offhook.verdict.formats.fields import Hints, Record, as_claim, at_path

_Reader = Callable[[Record, Hints], list[Transcript]]


def _read_vcon(record: Record, hints: Hints) -> list[Transcript]:
    return vcon.read(record, hints, _read_part)


# A format is known by fields that only it has. The first that fits is taken.
_FORMATS: tuple[tuple[str, _Reader, str], ...] = (
    ("Offhook", native.read, "turns"),
    ("vCon", _read_vcon, "vcon dialog.0.type"),
    ("LiveKit", messages.read, "chat_history.items"),
    ("ElevenLabs", elevenlabs.read, "transcript.0.time_in_call_secs metadata.start_time_unix_secs"),
    ("Bland", bland.read, "concatenated_transcript transcripts.0.user"),
    ("CALL-E", calle.read, "recipients result_status call_outcome"),
    ("Retell", retell.read, "transcript_object transcript_with_tool_calls call_status"),
    ("Retell", retell.read, "scrubbed_transcript_with_tool_calls"),
    ("Vapi", vapi.read, "artifact endedReason assistantId orgId messages.0.secondsFromStart"),
    ("Deepgram", recognizers.read_deepgram, "results.channels results.utterances"),
    ("AssemblyAI", recognizers.read_assemblyai, "utterances.0.text words.0.text"),
    ("Twilio", recognizers.read_twilio, "sentences.0.media_channel"),
    ("Whisper", recognizers.read_segments, "segments.0.text"),
    ("LiveKit", messages.read, "items.0.type items.0.role"),
    ("OpenAI", messages.read, "messages.0.role"),
)
_LIST_KEYS = ("calls", "data", "items", "results", "conversations", "body")
_WRAPPER_KEYS = ("json", "body", "message", "call", "data")
_MAX_WRAPPERS = 6
# Vapi's report is newer than the snapshot of the call inside it.
_REPORTED = ("artifact", "analysis", "endedReason", "messages", "startedAt")
_OWN_RESULTS = (
    *("result", "structured_result", "analysis", "analysis.structuredData"),
    *("call_analysis.custom_analysis_data", "analysis.data_collection_results"),
)
_KEYS_SHOWN = 6


def read_record(record: object, hints: Hints) -> list[Transcript]:
    """The calls in a record: one, unless it is a CALL-E task with several recipients."""
    if isinstance(record, Transcript):
        turned = replace(record, direction="inbound") if hints.inbound else record
        return [_with_hints(turned, hints, None)]
    return [_with_hints(call, hints, record) for call in _read_part(record, hints)]


def _read_part(record: object, hints: Hints) -> list[Transcript]:
    if isinstance(record, str):
        record = subtitles.parse(record) if subtitles.is_subtitles(record) else text.parse(record)
    elif isinstance(record, list) and record and all(map(is_entry, record)):
        record = _around(record)
    if not isinstance(record, Mapping):
        raise InputError(f"a call is a JSON object, and this is {type(record).__name__}")
    if isinstance(record, dashboards.ExportedRow):
        return [dashboards.read(record, hints, _read_part)]
    call = unwrap(record)
    if events := calle.events_in(call):
        call = {"id": events[0]["call_id"], "events": events}
    name, read = _format(call)
    try:
        return read(call, hints)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"not a valid {name} call: {error}") from None


def is_entry(record: object) -> bool:
    """Whether it is one message, sentence or turn of a call that is saved as a bare list."""
    if not isinstance(record, Mapping) or "turns" in record:
        return False
    is_turn = "speaker" in record and "text" in record
    return is_turn or "role" in record or "media_channel" in record or _is_item(record)


def _is_item(record: Record) -> bool:
    return record.get("type") in messages.ITEM_TYPES


def _around(entries: list[Record]) -> Record:
    """The record that a bare list is part of."""
    keys = {key for entry in entries for key in entry}
    call_id = entries[0].get("conversation_id") or entries[0].get("session_id")
    call_id = call_id or (None if _is_item(entries[0]) else entries[0].get("call_id"))
    if "media_channel" in keys:
        return {"sentences": entries}
    if "secondsFromStart" in keys:
        return {"artifact": {"messages": entries}}
    if "time_in_call_secs" in keys:
        return {"conversation_id": "", "transcript": entries}
    if "speaker" in keys:
        return {"id": call_id, "turns": entries}
    if "words" in keys and "content" in keys:
        has_tools = "tool_call_id" in keys
        return {"transcript_with_tool_calls" if has_tools else "transcript_object": entries}
    return {"id": call_id, "items" if "type" in entries[0] else "messages": entries}


def field_of(record: object, path: str) -> object:
    """The value at a dotted path, in a column, or in one of the user's own results by its name."""
    if not isinstance(record, Mapping):
        return None
    call = unwrap(record)
    found = (
        call.get(path),
        at_path(call, path),
        at_path(record, path),
        _own_results(call).get(path),
    )
    return next((value for value in found if value is not None), None)


def claim_fields(record: object) -> list[str]:
    """The true-or-false fields that the user's own result schema added to a call."""
    results = _own_results(unwrap(record)) if isinstance(record, Mapping) else {}
    return [path for path, value in results.items() if isinstance(value, bool)]


def _own_results(call: Record) -> dict[str, object]:
    def leaves(path: str, result: object) -> Iterator[tuple[str, object]]:
        yield path, result
        for key, value in result.items() if isinstance(result, Mapping) else ():
            is_boxed = isinstance(value, Mapping) and "value" in value  # as ElevenLabs has them
            yield (f"{path}.{key}.value", value["value"]) if is_boxed else (f"{path}.{key}", value)

    results = {path: at_path(call, path) for path in _OWN_RESULTS} | vapi.structured_outputs(call)
    return {path: value for name, result in results.items() for path, value in leaves(name, result)}


def page_of(record: object) -> list[object] | None:
    """The records in a page of an API's listing. None if it is not one."""
    if not isinstance(record, Mapping):
        return None
    page = unwrap(record)
    if "turns" in page or is_entry(at_path(page, "items.0")):
        return None
    return next((page[key] for key in _LIST_KEYS if isinstance(page.get(key), list)), None)


def unwrap(record: Record) -> Record:
    """The call inside a webhook's body, an API's `{success, data}` or n8n's `{headers, body}`."""
    for _ in range(_MAX_WRAPPERS):
        if "turns" in record or isinstance(record, dashboards.ExportedRow):
            break
        if isinstance(record.get("body"), str) and "headers" in record:
            with suppress(ValueError, RecursionError):
                record = {**record, "body": json.loads(record["body"])}
        key = next((key for key in _WRAPPER_KEYS if isinstance(record.get(key), Mapping)), None)
        if key is None:
            break
        outer = {name: value for name, value in record.items() if name != key}
        record = {**outer, **record[key]} | {n: outer[n] for n in _REPORTED if outer.get(n)}
    return record


def _format(call: Record) -> tuple[str, _Reader]:
    is_calle = call.get("object") in ("call", "call_task") or calle.events_in(call.get("events"))
    if is_calle and "turns" not in call:
        return "CALL-E", calle.read
    for name, read, paths in _FORMATS:
        if any(path in call or at_path(call, path) is not None for path in paths.split()):
            return name, read
    if "call_id" in call and isinstance(call.get("transcript"), str):
        return "Retell", retell.read
    if "audio_url" in call and call.get("status") in ("queued", "processing", "error"):
        return "AssemblyAI", recognizers.read_assemblyai
    if "payload" in call and "signatures" in call:
        raise InputError("a signed vCon is not read: give its payload")
    keys = ", ".join(f"{key!s:.30}" for key in list(call)[:_KEYS_SHOWN]) or "none"
    raise InputError(f"not a call: it has no `turns`, and is in no known format. Its keys: {keys}")


def _with_hints(transcript: Transcript, hints: Hints, record: object) -> Transcript:
    claim = as_claim(field_of(record, hints.claim)) if hints.claim and record else None
    if not (hints.claim and record):
        claim = transcript.reported_complete
    if claim is None and hints.assume_complete:
        claim = True
    return replace(transcript, reported_complete=claim, goal=transcript.goal or hints.goal)
