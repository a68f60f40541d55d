"""The files that commands read and write for the user."""

import sys
from pathlib import Path

from offhook.errors import UsageError
from offhook.protocols.canonical import Json, read_object
from offhook.runtime.files import PRIVATE_FILE

PUBLIC_FILE = 0o644


def read_json(path: Path, max_bytes: int) -> Json:
    """Read an object as strictly as one from the wire, or raise ValueError."""
    with path.open("rb") as file:
        raw = file.read(max_bytes + 1)
    if len(raw) > max_bytes:
        raise ValueError(f"it is larger than {max_bytes // 1024} KiB")
    try:
        return read_object(raw)
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text") from None


def write_new(path: Path, content: bytes, mode: int = PRIVATE_FILE) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.touch(mode, exist_ok=False)
    except FileExistsError:
        raise UsageError(f"{path} exists already, and is left as it is.") from None
    try:
        path.write_bytes(content)
    except BaseException:  # half a file would pass for the whole, and bar another try
        path.unlink()
        raise


def require_new(path: Path) -> None:
    """Check that a new file can be written here, before work that cannot be done twice."""
    write_new(path, b"")
    path.unlink()


def export(content: bytes, out: Path | None, mode: int = PRIVATE_FILE) -> None:
    """Write to a new file, or else to standard output."""
    if out:
        write_new(out, content, mode)
    else:
        sys.stdout.buffer.write(content)
