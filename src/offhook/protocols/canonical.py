"""JSON that can be signed: strict reading, and the canonical form of RFC 8785 (JCS)."""

import hashlib
import json
import re
from typing import Any

import msgspec
import rfc8785

Json = dict[str, Any]

MAX_DEPTH = 32
_MAX_EXACT_INTEGER = 2**53 - 1
_NUL = re.compile(r"(?<!\\)(?:\\\\)*\\u0000")

_encode_sorted = msgspec.json.Encoder(order="sorted").encode


def canonical(value: object) -> bytes:
    """The JCS form of `value`, or ValueError if it has none."""
    if _sorts_canonically(value, MAX_DEPTH):
        return _encode_sorted(value)
    return rfc8785.dumps(value)  # type: ignore[arg-type]


def _sorts_canonically(value: Any, depth: int) -> bool:
    # Sorted msgspec output, at a tenth of the cost, differs from JCS only in floats, huge
    # integers and the order of non-ASCII keys.
    kind = type(value)
    if kind is dict:
        plain, members = "".join(value).isascii(), value.values()
    elif kind is list:
        plain, members = True, value
    else:
        return kind is str or value is None or (kind in (int, bool) and _is_exact(value))
    if not depth:
        raise ValueError(f"JSON is nested more than {MAX_DEPTH} deep")
    for member in members:
        if type(member) is not str and not _sorts_canonically(member, depth - 1):
            plain = False
    return plain


def _is_exact(integer: int) -> bool:
    return -_MAX_EXACT_INTEGER <= integer <= _MAX_EXACT_INTEGER


def digest(form: bytes) -> str:
    """The digest of a canonical form, as ATEP 3 writes it."""
    return "sha256:" + hashlib.sha256(form).hexdigest()


def without(document: Json, *members: str) -> Json:
    return {name: value for name, value in document.items() if name not in members}


def read_object(raw: bytes) -> Json:
    """Read a JSON object that every other reader would read the same way, or raise ValueError."""
    return read_with_form(raw)[0]


def read_with_form(raw: bytes) -> tuple[Json, bytes]:
    """Read an object as `read_object` does, and return its canonical form too."""
    text = raw.decode("utf-8-sig")
    if "\\u0000" in text and _NUL.search(text):
        raise ValueError("JSON holds a NUL character")
    try:
        document = _decode(text)
    except RecursionError:
        raise ValueError(f"JSON is nested more than {MAX_DEPTH} deep") from None
    if not isinstance(document, dict):
        raise ValueError("JSON is not an object")
    return document, canonical(document)


def _unique_keys(pairs: list[tuple[str, Any]]) -> Json:
    document = dict(pairs)
    if len(document) < len(pairs):
        raise ValueError("JSON has a duplicate key")
    return document


_decode = json.JSONDecoder(object_pairs_hook=_unique_keys).decode
