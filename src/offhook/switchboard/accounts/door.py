"""Changing a line's settings, and showing them to its owner."""

import re
import unicodedata
from typing import Any

import msgspec

from offhook.protocols.switchboard import Refusal, encode, is_private
from offhook.protocols.switchboard.door import Door, Listing
from offhook.switchboard.accounts.lines import StoredLine, handle_of
from offhook.switchboard.missed.push import require_https
from offhook.switchboard.request_fields import read_address, read_as, rfc3339
from offhook.switchboard.settings import KIB, SwitchboardSettings

_MAX_PRICE_BYTES = KIB
# What `GET /line` shows beside the settings, so that its answer can be edited and sent back.
_SHOWN_ONLY = {"line", "kind", "handle", "gen", "created", "proven"}
_SHOWN_ONLY |= {"answerers", "calls", "missed", "devices"}
_LINK_OR_ADDRESS = re.compile(
    r"://"
    r"|(?<![0-9a-f])[0-9a-f]{64}(?![0-9a-f])"  # a private line
    r"|[\w-][.\u3002][a-z]{2}"  # a domain, with either full stop that browsers take
    r"|\d+\.\d+\.\d+\.\d"
)


def changed(
    door: Door, changes: dict[str, Any], address: str, settings: SwitchboardSettings
) -> Door:
    """`door` with these changes, or a `Refusal` and none of them."""
    limits = settings.limits
    fields = msgspec.to_builtins(door) | {k: v for k, v in changes.items() if k not in _SHOWN_ONLY}
    if door.wake and fields["wake"] == {"url": door.wake.url}:
        fields["wake"] = msgspec.to_builtins(door.wake)
    if changes.get("directory") is not None and is_private(address):
        raise Refusal("listed_only", "Only a line with a proven domain can join the directory.")
    door = read_as(Door, fields, strict=True)
    if "capacity" in changes and door.capacity > limits.capacity:
        raise Refusal("bad_request", f"`capacity` is from 1 to {limits.capacity}.")
    if door.strangers == "pay" and door.price is None:
        raise Refusal(
            "bad_request", "Strangers can be asked to `pay` only once there is a `price`."
        )
    if len(encode(door.price)) > _MAX_PRICE_BYTES:
        raise Refusal("bad_request", f"`price` may take {_MAX_PRICE_BYTES} bytes at most.")
    if door.wake:
        require_https(door.wake.url, "wake.url")
    if door.directory and "directory" in changes:
        _check_listing(door.directory, address, settings)
    lists = {
        name: _addresses(name, getattr(door, name), limits.list_entries)
        for name in ("allow", "block")
        if name in changes
    }
    return msgspec.structs.replace(door, **lists)


def _addresses(name: str, typed: tuple[str, ...], most: int) -> tuple[str, ...]:
    if len(typed) > most:
        raise Refusal("bad_request", f"`{name}` holds {most} addresses at most.")
    return tuple(dict.fromkeys(map(read_address, typed)))


def _check_listing(listing: Listing, address: str, settings: SwitchboardSettings) -> None:
    limits = settings.limits
    own_address = re.compile(rf"(?<![\w.@/-]){re.escape(address)}(?![\w/?#:@-]|\.\w)")
    may_name_operator = address in map(read_address, settings.own_lines)
    for field, text, most in (
        ("name", listing.name, limits.listing_name_chars),
        ("about", listing.about, limits.listing_about_chars),
    ):
        if not text.strip() or len(text) > most:
            raise Refusal("bad_request", f"A listing's `{field}` has from 1 to {most} characters.")
        if any(_is_unseen(character) for character in text):
            raise Refusal("bad_request", f"A listing's `{field}` is one line of visible text.")
        if _LINK_OR_ADDRESS.search(own_address.sub("", _folded(text))):
            raise Refusal(
                "bad_request",
                f"A listing's `{field}` may hold no link or other address, nor what looks like "
                "one: put a space after each full stop.",
            )
        if not may_name_operator and _letters(settings.operator) in _letters(text):
            raise Refusal("bad_request", f"Only {settings.operator}'s own lines may use its name.")


def _is_unseen(character: str) -> bool:
    joiners = "\u200c\u200d"  # which several scripts, and emoji, need
    return unicodedata.category(character) in ("Cc", "Cf", "Zl", "Zp") and character not in joiners


def _folded(text: str) -> str:
    """As a reader would take it, whatever its case, width or accents."""
    spelled = unicodedata.normalize("NFKD", text).casefold()
    return "".join(each for each in spelled if unicodedata.category(each) not in ("Mn", "Cf"))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, _folded(text)))


def for_owner(line: StoredLine) -> dict[str, Any]:
    door = line.door
    return {
        "line": line.address,
        "kind": line.kind,
        "handle": handle_of(line.address),
        "gen": line.gen,
        "created": rfc3339(line.created),
        "proven": rfc3339(line.proven) if line.proven else None,
        **msgspec.to_builtins(door),
        "wake": {"url": door.wake.url} if door.wake else None,
    }
