"""Our signing keys, in one private file. Every card that this node publishes carries them."""

import uuid
from datetime import datetime, timedelta
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from offhook.errors import InputError
from offhook.protocols.signing import Jwk, SigningKey, b64url, from_b64url
from offhook.runtime import clock
from offhook.runtime.files import write_private

KEYS_FILE = "keys.json"
ROTATION_GRACE = timedelta(hours=1)
"""A retired key still verifies for this long, for the sessions that were under way."""


class _File(Struct, frozen=True):
    format: int
    id: uuid.UUID
    seed: str
    retired: tuple[Jwk, ...] = ()
    """Public halves only. They stay in the card, so that old receipts can be traced to us."""


class Keyring:
    """Our keys, reloaded when their file changes, so that a running server uses a new one."""

    def __init__(self, data: Path) -> None:
        self._path = data / KEYS_FILE
        self._version: tuple[int, int] | None = None
        if not self._path.exists():
            self._write(_File(1, uuid.uuid4(), b64url(SigningKey.generate().seed)))
        self._follow()

    @property
    def key(self) -> SigningKey:
        self._follow()
        return self._key

    @property
    def public_keys(self) -> tuple[Jwk, ...]:
        return (self.key.jwk, *self._file.retired)

    def id_for(self, kind: str, name: str) -> str:
        """A lasting, opaque id for a party or principal of ours. Rotation does not change it."""
        return f"urn:atep:{kind}:{uuid.uuid5(self._file.id, f'{kind}:{name}')}"

    def rotate(self, retire_at: datetime | None = None) -> SigningKey:
        """Sign with a new key from now on. Date `retire_at` back if the old one has leaked."""
        old = structs.replace(self.key.jwk, expires=retire_at or clock.now() + ROTATION_GRACE)
        seed = b64url(SigningKey.generate().seed)
        self._write(structs.replace(self._file, seed=seed, retired=(old, *self._file.retired)))
        return self.key

    def _write(self, file: _File) -> None:
        write_private(self._path, msgspec.json.format(msgspec.json.encode(file)))

    def _follow(self) -> None:
        try:
            status = self._path.stat()
            if (status.st_ino, status.st_mtime_ns) != self._version:
                self._file = msgspec.json.decode(self._path.read_text("utf-8-sig"), type=_File)
                self._key = SigningKey(from_b64url(self._file.seed))
                self._version = status.st_ino, status.st_mtime_ns
        except (OSError, ValueError) as problem:
            raise InputError(
                f"{self._path} cannot be read as our keys ({problem}). Restore it from a backup."
            ) from None
