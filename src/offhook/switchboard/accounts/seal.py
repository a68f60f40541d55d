"""A line's secret and its seal. Nothing that is stored can stand in for the secret or open a note.

The seal is an X25519 key pair. Anyone with the store can seal a note to its public half; the
private half is kept only wrapped under a key derived from the secret. Secrets hold 256 random
bits, so a plain hash protects them and there is no password to stretch.
"""

import hashlib
import secrets

from nacl.public import PrivateKey, PublicKey, SealedBox
from nacl.secret import SecretBox

_RANDOM_BYTES = 32
_NOTE_BYTES = 768  # every note is padded to this, or its length would hint at the caller


def new_credential(prefix: str, address: str) -> str:
    return f"{prefix}{address}.{secrets.token_urlsafe(_RANDOM_BYTES)}"


def fingerprint(credential: str) -> bytes:
    return hashlib.sha256(credential.encode()).digest()


def new_seal(secret: str) -> tuple[bytes, bytes]:
    """Make the key pair that seals a line's notes: the public key, and the wrapped private key."""
    key = PrivateKey.generate()
    return bytes(key.public_key), bytes(_wrapper(secret).encrypt(bytes(key)))


def rewrap(wrapped: bytes, old_secret: str, new_secret: str) -> bytes:
    return bytes(_wrapper(new_secret).encrypt(_wrapper(old_secret).decrypt(wrapped)))


def seal(public: bytes, note: bytes) -> bytes:
    return SealedBox(PublicKey(public)).encrypt(note.ljust(_NOTE_BYTES))


def unseal(wrapped: bytes, secret: str, notes: list[bytes]) -> list[bytes]:
    box = SealedBox(PrivateKey(_wrapper(secret).decrypt(wrapped)))
    return [box.decrypt(note) for note in notes]


def _wrapper(secret: str) -> SecretBox:
    key = hashlib.blake2b(secret.encode(), digest_size=SecretBox.KEY_SIZE, person=b"offhook seal")
    return SecretBox(key.digest())
