"""Speech models, fetched by the Hugging Face hub's own client at first need."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from offhook.errors import Unreachable, needs_extra

Progress = Callable[[int, int], None]
"""Told the bytes so far and in all while a model downloads. It is called on a worker thread."""


def cache_folder(kind: str, name: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "offhook" / kind / name


def fetch(repository: str, file: str, folder: Path, progress: Progress | None = None) -> Path:
    """The file, from `folder` if it was put there, or else from the hub's cache or the hub."""
    if (placed := folder / Path(file).name).exists():
        return placed
    with needs_extra("speech", "Downloading a speech model"):
        import huggingface_hub as hub

    # Asked for a file that it has, the client would still go to see whether there is a newer one.
    if isinstance(cached := hub.try_to_load_from_cache(repository, file), str):
        return Path(cached)
    try:
        return Path(hub.hf_hub_download(repository, file, tqdm_class=_bar_for(progress)))
    except Exception as error:  # its own, its HTTP library's and the disk's share no base class
        why = "HF_HUB_OFFLINE is set" if hub.is_offline_mode() else type(error).__name__
        raise Unreachable(
            f"Could not download {placed.name} from {repository} ({why}). "
            f"Try again, or put it in {folder} yourself."
        ) from error


def _bar_for(progress: Progress | None) -> Any:
    """The client reports only to a progress bar, so this is one that draws nothing."""
    from tqdm import tqdm  # type: ignore[import-untyped]

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *, total: int | None = None, initial: int = 0, **_: object) -> None:
            super().__init__(total=total, initial=initial, disable=True)

        def update(self, n: int = 1) -> None:
            self.n += n
            if progress:
                progress(self.n, max(self.n, self.total or 0))

    return Bar
