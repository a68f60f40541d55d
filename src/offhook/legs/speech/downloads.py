"""Speech models, fetched from the Hugging Face hub into the user's cache at first need.

Not by the hub's own client: here a user can put a file in place by hand, and a download can be
given up part of the way through.
"""

import os
import tempfile
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from offhook.errors import Unreachable

HUB_URL = "https://huggingface.co"
STALL_SECONDS = 60
BLOCK_BYTES = 1 << 18

Progress = Callable[[int, int], None]
"""Told the bytes so far and in all while a model downloads. It is called on a worker thread."""


def cache_folder(kind: str, name: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "offhook" / kind / name


def fetch(repository: str, file: str, folder: Path, progress: Progress | None = None) -> Path:
    """The file in `folder`, after downloading it if it is not there."""
    path = folder / Path(file).name
    hub = os.environ.get("HF_ENDPOINT", HUB_URL).rstrip("/")
    try:
        if not path.exists():
            _download(f"{hub}/{repository}/resolve/main/{file}", path, progress)
    except (OSError, HTTPException) as error:
        raise Unreachable(
            f"Could not download {path.name} from {repository} ({error}). "
            f"Try again, or put it in {folder} yourself."
        ) from error
    return path


def _download(url: str, path: Path, progress: Progress | None) -> None:
    """Only a whole file ever has the final name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        urlopen(url, timeout=STALL_SECONDS) as reply,
        tempfile.TemporaryDirectory(dir=path.parent) as folder,
    ):
        total, done = int(reply.headers.get("Content-Length", 0)), 0
        partial = Path(folder, path.name)
        with partial.open("wb") as file:
            while block := reply.read(BLOCK_BYTES):
                done += file.write(block)
                if progress:
                    progress(done, max(done, total))
        if done < total:
            raise OSError(f"it stopped after {done} of {total} bytes")
        partial.replace(path)
