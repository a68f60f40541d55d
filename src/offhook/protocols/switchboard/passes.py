"""Passes and call tokens: short-lived JWTs, told apart by their `typ`."""

from collections.abc import Iterable
from datetime import datetime
from typing import ClassVar, Literal, Self

import msgspec
from msgspec import Struct

from offhook.errors import VerificationError
from offhook.protocols.canonical import read_object
from offhook.protocols.signing import Jwk, SigningKey, attached_payload, from_b64url, verify

Role = Literal["caller", "answerer", "owner"]


class _Token(Struct, frozen=True):
    typ: ClassVar[str]

    sub: str  # a line's address
    exp: int

    def sign(self, key: SigningKey) -> str:
        return key.sign(msgspec.json.encode(self), attached=True, typ=self.typ)

    @classmethod
    def verify(cls, token: str, keys: Iterable[Jwk], at: datetime) -> Self:
        payload = attached_payload(token)
        verify(token, payload, keys, at)
        if read_object(from_b64url(token.partition(".")[0])).get("typ") != cls.typ:
            raise VerificationError("That token is of another kind.")
        claims = msgspec.json.decode(payload, type=cls)
        if claims.exp <= at.timestamp():
            raise VerificationError("That token has expired.")
        return claims


class Pass(_Token, frozen=True):
    typ: ClassVar[str] = "sbp"

    role: Role
    h: str | None  # the line's proven domain
    gen: int  # a pass dies with the secret that it was issued for


class CallToken(_Token, frozen=True):
    """The `ct` of request mode. `sub` is the line that was called."""

    typ: ClassVar[str] = "sbc"

    call: str
    node: str  # the node that holds the call
