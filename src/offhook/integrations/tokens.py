"""Tokens that the owner writes in the settings."""

import hashlib
import hmac
import re
from collections.abc import Iterable

MIN_TOKEN_CHARS = 32


def check_token(token: str, setting: str) -> None:
    """Raise ValueError unless a token is long enough, and fits a URL and a header."""
    if len(token) < MIN_TOKEN_CHARS or not re.fullmatch(r"[\w.~-]+", token, re.ASCII):
        raise ValueError(
            f"`{setting}` needs at least {MIN_TOKEN_CHARS} random letters and digits. "
            "Make them with: openssl rand -hex 32"
        )


def is_among(given: str, tokens: Iterable[str]) -> bool:
    """Whether a token is one of these, in constant time.

    The time taken tells nothing of a token, not even its length or its place.
    """
    digest = _digest(given)
    return sum(hmac.compare_digest(digest, _digest(token)) for token in tokens) > 0


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
