"""What a caller's words may not do: wait in an emergency, or be kept in healthcare (ATEP 9)."""

import re
from typing import Literal

from offhook.business.voice.catalogue import own_names
from offhook.business.voice.record import ReceptionRecord
from offhook.conversation.screening import is_about_scheduling, is_clinical, is_emergency
from offhook.language.words import LANGUAGES, listed


class Screening:
    def __init__(self, record: ReceptionRecord) -> None:
        self._record, self._business = record, record.business

    def alarm(self, text: str) -> Literal["emergency", "clinical"] | None:
        """Check a caller's words for alarming ones.

        Our own names for things raise none, so that a "Blood test" can be booked.
        """
        for name in own_names(self._business.settings.desk):
            text = re.sub(rf"\b{re.escape(name)}\b", " ", text, flags=re.IGNORECASE)
        if is_emergency(text):
            return "emergency"
        return "clinical" if self._business.settings.healthcare and is_clinical(text) else None

    def may_keep(self, text: str) -> bool:
        """Whether a turn may be stored, or shown to a brain.

        In healthcare, only what is plainly about scheduling is stored or shown to a brain.
        """
        if not self._business.settings.healthcare:
            return True
        name = self._record.name
        small_talk = (
            listed(each, kind) for each in LANGUAGES for kind in ("not_names", "hesitations")
        )
        words = [word for words in small_talk for word in words]
        return is_about_scheduling(
            text, [*own_names(self._business.settings.desk), name.text if name else "", *words]
        )
