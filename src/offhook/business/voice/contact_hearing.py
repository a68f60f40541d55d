"""Enters a turn's name and number in the record, and notices when they keep being misheard."""

from collections.abc import Mapping

from offhook.business.voice import contact
from offhook.business.voice.contact import HeardName
from offhook.business.voice.reading import chance_of_no, chance_of_yes
from offhook.business.voice.record import ReceptionRecord
from offhook.language.acts import LIKELY, SURE, Reading
from offhook.language.codes import read_digits
from offhook.language.times import read_times
from offhook.language.wishes import marks


class ContactHearing:
    def __init__(
        self, record: ReceptionRecord, text: str, reading: Reading, fields: Mapping[str, str]
    ) -> None:
        self._record, self._text, self._reading, self._fields = record, text, reading, fields
        self._asked = record.asked
        self._says_yes = chance_of_yes(reading) >= LIKELY
        self._says_no = chance_of_no(reading) >= LIKELY
        self.rest = text
        """The turn less what was taken from it, so that "April May" is no date."""

    def enter(self, *, has_reference: bool) -> bool:
        """True if the turn changed a name or the number."""
        record = self._record
        before = record.name, record.request.guest_name, record.number
        self._hear_number()
        if not has_reference or contact.volunteered_name(self.rest):
            self._hear_name()
        return before != (record.name, record.request.guest_name, record.number)

    def _hear_name(self) -> None:
        record, request, text = self._record, self._record.request, self.rest
        old, new = record.booked_for, None
        said = contact.volunteered_name(text)
        if field := self._fields.get("Name"):
            said = contact.asked_name(field)
            record.name = contact.as_heard(said, field) if said else record.name
            return
        is_asked = self._asked in ("name", "spelling")
        if old and request.was_read_back and not (self._asked == "name" and said):
            new = contact.corrected_name(old, text if is_asked or said else _without_dates(text))
        is_aside = self._reading.has(
            "wait", "repeat", "leave", "listen", "want_person", at_least=SURE
        ) or (self._reading.has("ask_other", at_least=SURE) and "?" in text)
        if is_asked and not (is_aside and not new) and not (new and self._asked == "spelling"):
            said = said if new and new.spelled else contact.asked_name(text)
            request.not_found &= not said or bool(old and old.text == said.text)
        if said:
            self.rest = contact.without(text, said.start, said.end)
            new = new if new and new.spelled else contact.as_heard(said, text)
        if is_asked and new:
            request.in_doubt = None
        if old and request.was_read_back:
            new = new and contact.keeping_spelled(new, old)
            self._doubt_the_name(old, new)
        if new and request.guest and (is_asked or request.was_read_back):
            request.guest_name = new
        elif new:
            record.name = new

    def _doubt_the_name(self, old: HeardName, new: HeardName | None) -> None:
        """A name that was misheard twice would be misheard again, so we ask for its spelling."""
        request = self._record.request
        if self._asked not in ("consent", "correction") or request.errand != "book":
            return
        again = contact.asked_name(self._text)
        if again and again.spelled:
            return
        if new and new.text != old.text:
            is_hinted = bool(set(new.spelled) - set(old.spelled))
            if "name" in request.corrected and not is_hinted:
                request.in_doubt = "spelling"
            request.corrected.add("name")
        elif self._says_no and again and (new or again.text in (old.text, *old.text.split())):
            request.in_doubt = "spelling"

    def _hear_number(self) -> None:
        record, request, text = self._record, self._record.request, self.rest
        own, digits = record.business.settings.numbers[0], read_digits(text)
        number = contact.read_number(text, own)
        is_dictated = len(digits) >= contact.MIN_GROUP_DIGITS and not read_times(text)
        if self._asked in ("number", "own_number") and not (number or is_dictated):
            self._hear_own_number()
        elif self._asked == "own_number":
            record.takes_own_number = False if number or self._says_no else None
        is_about_it = marks(text, "number") or marks(text, "last_digits")
        # Only a new booking's read-back has the number. After any other, digits may be its fee.
        was_told = request.was_read_back and request.errand == "book"
        if digits and record.number and was_told and self._asked != "own_number":
            if not number and (is_about_it or is_dictated):
                number, self.rest = contact.corrected_number(record.number, text, own), ""
                request.in_doubt = "number"
            if number and self._asked in ("consent", "correction"):
                if "number" in request.corrected or (self._says_no and number == record.number):
                    request.in_doubt, number = "number", None  # it can be keyed this time
                request.corrected ^= {"number"}
        if number:
            record.number = number
            if request.was_read_back or self._asked == "number":
                record.takes_own_number = False
            request.in_doubt = None if request.in_doubt == "number" else request.in_doubt

    def _hear_own_number(self) -> None:
        """A reply with no digits, to our asking for a number or offering the calling one."""
        record, text, is_offered = self._record, self.rest, self._asked == "own_number"
        is_yes = self._says_yes or marks(text, "assent") or self._reading.has("listen")
        agrees = is_offered and is_yes and not ("?" in text or marks(text, "dissent"))
        if (agrees or marks(text, "this_number")) and not marks(text, "denial"):
            if record.calling_number:
                record.number, record.takes_own_number = record.calling_number, True
                record.request.in_doubt = None
                self.rest = text if read_times(text) else ""
        elif is_offered and (self._says_no or marks(text, "denial")):
            record.takes_own_number = False


def _without_dates(text: str) -> str:
    """The text less its dates, so that "no, January 15th" does not correct the name Dana."""
    for when in read_times(text):
        if when.day and when.day.day:
            text = contact.without(text, when.start, when.end)
    return text
