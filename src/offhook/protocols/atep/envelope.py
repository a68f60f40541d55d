"""The signed envelope around every message (6.1)."""

import re
from datetime import datetime
from typing import TypeVar

from msgspec import Struct

from offhook.errors import VerificationError
from offhook.protocols import signing
from offhook.protocols.atep.card import Card
from offhook.protocols.atep.errors import AtepError, Error
from offhook.protocols.atep.messages import BODIES, TYPES
from offhook.protocols.atep.values import CLOCK_SKEW, VERSION, Id, Shape, Time, new_id, require
from offhook.protocols.canonical import Json, canonical, read_with_form

MAX_ENVELOPE_BYTES = 64 * 1024
NEXT_HEADER = "ATEP-Next"
"""Added: asked for in a request, it brings the answerer's next envelope, and so saves a poll."""
MAX_NEXT_BYTES = 2048  # which fits a proxy's buffer for headers

_VERSION = re.compile(r"([0-9]{1,6})\.[0-9]+")

Body = TypeVar("Body", bound=Shape)


class _Fields(Shape, frozen=True, rename={"sender": "from"}):
    id: Id
    ts: Time
    sender: Id
    type: str
    human_audible: bool
    body: Json
    sig: str
    session: Id | None = None


class Envelope(Struct, frozen=True):
    id: str
    ts: datetime
    session: str | None
    human_audible: bool
    body: Shape
    wire: Json
    """As it was sent, with any members that we do not know: what is signed and hashed."""
    form: bytes
    """The canonical form of `wire`."""

    def expect(self, kind: type[Body]) -> Body:
        """The body, if it is of that kind. If it is an `error`, that is raised."""
        if isinstance(self.body, kind):
            return self.body
        if isinstance(self.body, Error):
            raise AtepError.received(self.body)
        raise AtepError("malformed", f"Expected `{TYPES[kind]}`, and got `{self.type}`.")

    @property
    def type(self) -> str:
        return TYPES[type(self.body)]

    def verify(self, card: Card, now: datetime) -> None:
        """Check the signature, then the sender and the time. `UnknownKey` asks for a fresh card."""
        signing.verify_signed(self.wire, card.keys, now)
        if self.wire["from"] != card.party.id:
            raise VerificationError("`from` is not the party whose card signed the message.")
        if abs(self.ts - now) > CLOCK_SKEW:
            raise AtepError("malformed", "`ts` is more than 5 minutes from our clock.")


def seal(
    body: Shape,
    *,
    key: signing.SigningKey,
    sender: str,
    session: str | None,
    now: datetime,
    human_audible: bool = False,
    wire_body: Json | None = None,
) -> Envelope:
    """Sign a message into an envelope.

    `wire_body` stands in for a body that is signed itself, and so must travel unchanged.
    """
    wire: Json = {
        "atep": VERSION,
        "id": (message_id := new_id("m")),
        "ts": now.isoformat(timespec="milliseconds"),
        "from": sender,
        "type": TYPES[type(body)],
        "human_audible": human_audible,
        "body": wire_body or body.to_wire(),
    }
    if session:
        wire["session"] = session
    unsigned = canonical(wire)
    wire["sig"] = key.sign(unsigned)
    # In the canonical order, only `ts` and `type` follow `sig`.
    head, ts, tail = unsigned.rpartition(b'"ts":')
    form = b'%s"sig":"%s",%s%s' % (head, wire["sig"].encode(), ts, tail)
    return Envelope(message_id, now, session, human_audible, body, wire, form)


def read_envelope(raw: bytes) -> Envelope:
    """Check an envelope's shape, but not yet its signature."""
    try:
        require(len(raw) <= MAX_ENVELOPE_BYTES, "a message is 64 KiB at most")
        return envelope_from_wire(*read_with_form(raw))
    except ValueError as problem:
        raise AtepError("malformed", str(problem)) from None


def envelope_from_wire(wire: Json, form: bytes | None = None) -> Envelope:
    """Read an envelope from its JSON object. Raises ValueError for a wrong shape."""
    version = _VERSION.fullmatch(wire["atep"]) if isinstance(wire.get("atep"), str) else None
    if version is None:
        raise ValueError("`atep` is not a version")
    if version[1] != "1":
        raise AtepError("unsupported_version", f"We speak ATEP {VERSION}.")
    fields = _Fields.from_wire(wire)
    require(fields.type in BODIES, "`type` is not a message")
    require((fields.session is None) == (fields.type == "hello"), "only `hello` has no `session`")
    require(fields.body.get("session", fields.session) == fields.session, "two different sessions")
    body = BODIES[fields.type].from_wire(fields.body)
    form = form or canonical(wire)
    return Envelope(fields.id, fields.ts, fields.session, fields.human_audible, body, wire, form)
