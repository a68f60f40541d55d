"""The sound of a call, kept only where our hello announced a recording (ATEP 5.1)."""

import os
import wave
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from offhook.conversation.live import LiveCall
from offhook.conversation.records.archive import hello_was_given
from offhook.runtime import clock
from offhook.runtime.files import PRIVATE_FILE, PRIVATE_FOLDER

if TYPE_CHECKING:
    from offhook.audio.pcm import Samples

FOLDER = "recordings"


class Recorder:
    """One party's recordings: a stereo WAV for each leg, with them on the left."""

    def __init__(self, data: Path, owner: str, *, records: bool) -> None:
        self._folder, self._records = data / FOLDER / owner, records
        self._under_way: set[Path] = set()

    @contextmanager
    def record(self, call: LiveCall) -> Iterator[None]:
        """Record a leg.

        A call that ends before our hello does has announced nothing, so it leaves nothing.
        """
        if not (self._records and hasattr(call.leg, "tap")):
            yield
            return
        for folder in (self._folder.parent, self._folder):
            folder.mkdir(PRIVATE_FOLDER, exist_ok=True)
        call_id, first_event = call.timeline.id, len(call.timeline.events)
        path = self._folder / f"{call_id}-{len(self.of(call_id)) + 1}.wav"
        path.touch(PRIVATE_FILE)
        tape = _Tape(path)
        call.leg.tap(tape.add)
        self._under_way.add(path)
        try:
            yield
        finally:
            self._under_way.remove(path)
            tape.close()
            if not hello_was_given(call.timeline.events[first_event:]):
                path.unlink(missing_ok=True)
            elif path.exists():
                os.utime(path, (clock.timestamp(),) * 2)

    def of(self, call_id: str) -> list[Path]:
        return sorted(path for path in self._all() if path.name.startswith(f"{call_id}-"))

    def discard(self, call_id: str) -> None:
        """Delete a call's recording. If the call is going on, the rest is not kept either."""
        for path in self.of(call_id):
            path.unlink(missing_ok=True)

    def forget(self, before: datetime) -> None:
        """Delete old recordings. Each is dated by our clock once it has ended."""
        for path in set(self._all()) - self._under_way:
            if path.stat().st_mtime < before.timestamp():
                path.unlink(missing_ok=True)

    def _all(self) -> Iterator[Path]:
        return self._folder.glob("*.wav")


class _Tape:
    """Their audio never pauses, so it sets the pace, and ours is laid beside it."""

    def __init__(self, path: Path) -> None:
        from offhook.audio.pcm import RATE_HZ

        self._ours = bytearray()
        self._file: wave.Wave_write | None = wave.open(str(path), "wb")  # noqa: SIM115
        self._file.setparams((2, 2, RATE_HZ, 0, "NONE", ""))

    def add(self, speaker: str, samples: "Samples") -> None:
        import numpy as np

        if self._file is None:
            return
        if speaker == "us":
            self._ours += samples.tobytes()
            return
        ours = np.frombuffer(self._ours[: samples.nbytes].ljust(samples.nbytes, b"\0"), np.int16)
        del self._ours[: samples.nbytes]
        self._file.writeframesraw(np.column_stack((samples, ours)).tobytes())

    def close(self) -> None:
        import numpy as np

        self.add("them", np.zeros(len(self._ours) // 2, np.int16))
        if self._file:
            self._file.close()
        self._file = None
