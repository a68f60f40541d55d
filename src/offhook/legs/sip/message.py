"""A SIP message, read only as far as passing it on requires (RFC 3261, section 7)."""

import re
from dataclasses import dataclass

_START = re.compile(r"SIP/2\.0 (?P<status>[1-6]\d\d)( .*)?|(?P<method>[A-Z]+) \S+ SIP/2\.0")
_LONG_NAMES = {
    "c": "Content-Type",
    "f": "From",
    "i": "Call-ID",
    "l": "Content-Length",
    "m": "Contact",
    "t": "To",
    "v": "Via",
}
_COPIED_TO_A_REPLY = ("via", "from", "to", "call-id", "cseq")
_BYTE_FOR_BYTE = "latin-1"


@dataclass
class SipMessage:
    start: str
    headers: list[tuple[str, str]]
    body: str = ""

    @classmethod
    def parse(cls, data: bytes) -> "SipMessage":
        """Read a SIP message. Raises ValueError for anything else, such as a keep-alive."""
        head, _, body = data.decode(_BYTE_FOR_BYTE).lstrip("\r\n").partition("\r\n\r\n")
        start, *lines = re.sub(r"\r\n[ \t]+", " ", head).split("\r\n")
        if not _START.fullmatch(start) or re.search(r"[\r\n]", "".join([start, *lines])):
            raise ValueError("not a SIP message")
        fields = [(name.strip(), value) for name, value in (line.split(":", 1) for line in lines)]
        headers = [(_LONG_NAMES.get(name.lower(), name), value.strip()) for name, value in fields]
        return cls(start, headers, body)

    @property
    def status(self) -> int | None:
        """A response's status code. None for a request."""
        return int(self.start[8:11]) if self.start.startswith("SIP/") else None

    @property
    def method(self) -> str:
        """A request's method, or that of the request which a response answers."""
        return self.first("CSeq").rpartition(" ")[2] if self.status else self.start.split()[0]

    def values(self, name: str) -> list[str]:
        return [value for each, value in self.headers if each.lower() == name.lower()]

    def first(self, name: str) -> str:
        return next(iter(self.values(name)), "")

    def set(self, name: str, values: list[str]) -> None:
        """Replace every header of this name, in the place of the first."""
        names = [each.lower() for each, _ in self.headers]
        at = names.index(name.lower()) if name.lower() in names else len(names)
        later = [header for header in self.headers[at:] if header[0].lower() != name.lower()]
        self.headers[at:] = [*((name, value) for value in values), *later]

    def reply(self, status: int, reason: str) -> "SipMessage":
        copied = [header for header in self.headers if header[0].lower() in _COPIED_TO_A_REPLY]
        return SipMessage(f"SIP/2.0 {status} {reason}", copied)

    def __bytes__(self) -> bytes:
        lines = [f"{k}: {v}" for k, v in self.headers if k.lower() != "content-length"]
        lines = [self.start, *lines, f"Content-Length: {len(self.body)}", "", self.body]
        return "\r\n".join(lines).encode(_BYTE_FOR_BYTE)
