"""Requests' fields, read into types. Whatever cannot be read is a `bad_request` that says why."""

from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec

from offhook.errors import InputError
from offhook.protocols.switchboard import Refusal, parse_address

T = TypeVar("T")

_MAX_DETAIL_CHARS = 300  # msgspec quotes what it could not read


def read_as(kind: type[T], fields: Any, *, strict: bool = False) -> T:
    """Convert a request's fields to a type.

    Unless `strict`, text may stand for a number or a boolean, as it must in a query.
    """
    try:
        return msgspec.convert(fields, kind, strict=strict)
    except msgspec.ValidationError as error:
        raise Refusal("bad_request", f"{error}.".replace("$.", "")[:_MAX_DETAIL_CHARS]) from None


def read_address(typed: str, code: str = "bad_request") -> str:
    try:
        return parse_address(typed)
    except InputError as error:
        raise Refusal(code, str(error)) from None


def rfc3339(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
