"""The switchboard protocol's addresses and frames. Every frame is JSON text, named by its `t`."""

import hmac
import re
from typing import Any, Literal, dataclass_transform, get_args

import msgspec
from msgspec import Struct, field

from offhook.errors import InputError, PeerError

Intent = Literal["talk", "introduce", "schedule", "deal", "support"]
INTENTS: tuple[Intent, ...] = get_args(Intent)

MAX_FRAME_BYTES = 64 * 1024
PING, PONG = b"ping", b"pong"
PONGS = {PING: PONG, b'"ping"': b'"pong"'}  # the protocol can be read as bare text or as JSON
SUBPROTOCOL = "sb.pass."  # then the pass, for clients that cannot set a header
SECRET, DEVICE_TOKEN = "ls_", "dv_"  # then the line's address, a dot, and the random part
WAKE_SIGNATURE = "X-SB-Signature"

_PRIVATE = re.compile(r"[0-9a-f]{64}")
_DOMAIN = re.compile(r"(?:(?!-)[a-z0-9-]{1,63}(?<!-)\.)+(?:[a-z]{2,63}|xn--[a-z0-9-]{1,59})")
_MAX_DOMAIN_CHARS = 253


def parse_address(typed: str) -> str:
    """The one spelling of an address: 64 hex digits, or a lower-case ASCII domain with no `~`."""
    text = typed.strip().removeprefix("~").removesuffix(".").lower()
    if is_private(text):
        return text
    try:
        domain = text[: _MAX_DOMAIN_CHARS + 1].encode("idna").decode()
    except UnicodeError:
        domain = ""
    if max(len(text), len(domain)) > _MAX_DOMAIN_CHARS or not _DOMAIN.fullmatch(domain):
        raise InputError(f"{typed[:80]!r} is not an address: give 64 hex digits or a domain.")
    return domain


def is_private(address: str) -> bool:
    return _PRIVATE.fullmatch(address) is not None


def line_of(credential: str) -> str:
    """The address that a secret or a device's token claims to belong to."""
    return parse_address(credential.partition("_")[2].rpartition(".")[0])


def wake_signature(secret: str, body: bytes) -> str:
    """The value of `X-SB-Signature`. A hook compares it with `hmac.compare_digest`."""
    return "v1=" + hmac.digest(secret.encode(), body, "sha256").hex()


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Frame(Struct, frozen=True, tag_field="t", omit_defaults=True):
    @property
    def t(self) -> str:
        return str(self.__struct_config__.tag)


# Between the two ends of a call.


class Say(Frame, tag="say"):
    text: str


class Moment(Frame, tag="moment"):
    """Says that this end is still thinking."""


class Bye(Frame, tag="bye"):
    """Ends a call.

    Besides an end's own reasons, the switchboard gives `peer_lost`, `too_big`, `too_fast`,
    `time_up`, `bad_frame`, `idle`, `restart` and `no_call`.
    """

    reason: str | None = None
    reply: list[Say] | None = None  # request mode: words not yet collected


# How a call begins, or does not.


class Ringing(Frame, tag="ringing"):
    call: str


class Connected(Frame, tag="connected"):
    """Tells the caller that the call was picked up. The last three fields are request mode's."""

    call: str
    ct: str | None = None
    reply: list[Say] | None = None
    thinking: bool = False


class PickedUp(Frame, tag="connected"):
    """Tells the answerer, on the socket that it opened to pick up, that it has the call."""

    call: str
    caller: str = field(name="from")
    handle: str | None
    intent: Intent


class NoAnswer(Frame, tag="no_answer"):
    pass


class Away(Frame, tag="away"):
    notified: bool = False


class Busy(Frame, tag="busy"):
    notified: bool = False


class Knocked(Frame, tag="knocked"):
    pass


class Refused(Frame, tag="refused"):
    reason: str | None = None


class Pay(Frame, tag="pay"):
    x402: dict[str, Any]


class Fault(Frame):
    """An error frame for a bad request. `detail` is our addition, and explains it to a person."""

    detail: str = ""


class BadPass(Fault, tag="bad_pass"):
    pass


class NoLine(Fault, tag="no_line"):
    pass


class BadRequest(Fault, tag="bad_request"):
    pass


class RateLimited(Fault, tag="rate_limited"):
    pass


class TooBig(Fault, tag="too_big"):
    pass


# On an answerer's socket.


class Hello(Frame, tag="hello"):
    line: str
    capacity: int
    answerers: int
    missed: int


class Ready(Frame, tag="ready"):
    free: int


class Ring(Frame, tag="ring"):
    call: str
    caller: str = field(name="from")
    handle: str | None
    intent: Intent
    paid: dict[str, Any] | None
    connect: str
    token: str
    expires_in: float


class Decline(Frame, tag="decline"):
    call: str


class Knock(Frame, tag="knock"):
    caller: str = field(name="from")
    handle: str | None
    intent: Intent


class Cancel(Frame, tag="cancel"):
    call: str


class Missed(Frame, tag="missed"):
    missed: int


Talk = Say | Moment | Bye
Faults = BadPass | NoLine | BadRequest | RateLimited | TooBig
NotConnected = NoAnswer | Away | Busy | Knocked | Refused | Pay | Faults
ToCaller = Ringing | Connected | NotConnected | Talk
ToTalker = PickedUp | Talk
ToAnswerer = Hello | Ring | Knock | Cancel | Missed | Faults
FromAnswerer = Ready | Decline

# What follows a frame: a socket's close code, or a request's status.
CLOSE_CODES = {
    "knocked": 1000,
    "bad_request": 4400,
    "bad_pass": 4401,
    "pay": 4402,
    "refused": 4403,
    "no_line": 4404,
    "no_answer": 4408,
    "rate_limited": 4429,
    "away": 4480,
    "busy": 4486,
}
STATUSES = {
    "bad_request": 400,
    "listed_only": 400,
    "bad_pass": 401,
    "pay": 402,
    "refused": 403,
    "not_proven": 403,
    "not_invited": 403,
    "no_line": 404,
    "no_answer": 408,
    "gone": 410,
    "too_big": 413,
    "rate_limited": 429,
    "away": 480,
    "busy": 503,
}


class Refusal(PeerError):
    """The switchboard will not do what was asked. `code` is one of `STATUSES`."""

    def __init__(self, code: str, detail: str, retry_after: float = 0) -> None:
        super().__init__(detail)
        self.code, self.detail, self.retry_after = code, detail, retry_after

    @property
    def frame(self) -> bytes:
        return encode({"t": self.code, "error": self.code, "detail": self.detail})


encode = msgspec.json.Encoder().encode


class _Head(Struct):
    t: str


class FrameReader:
    """Reads the frames of one direction, such as `FrameReader(ToCaller)`."""

    def __init__(self, frames: Any) -> None:
        self._decode = msgspec.json.Decoder(frames).decode
        self._known = {kind.__struct_config__.tag for kind in get_args(frames)}

    def read(self, data: bytes | str) -> Frame | None:
        """Read one frame. None for a kind that we do not know, which a later protocol may add."""
        try:
            if msgspec.json.decode(data, type=_Head).t not in self._known:
                return None
            frame: Frame = self._decode(data)
        except (ValueError, RecursionError) as fault:
            raise PeerError("The other side sent something that is not a frame.") from fault
        return frame
