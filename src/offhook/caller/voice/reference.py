"""The reference that they gave, and whether we can be sure that we heard it rightly."""

from offhook.language.codes import read_codes
from offhook.language.words import bare_words, scan

_ALSO_WORDS = ("a", "i", "one", "y")
_SOUND_ALIKE = ("BCDEGPTVZ3", "MN", "FSX", "AHJK8", "IRY459", "QUW2", "LO0")


class HeardReference:
    """`ours` are codes that we said first, which prove nothing when they are said back."""

    def __init__(self, *ours: str | None) -> None:
        self.value: str | None = None
        self.is_sure = False
        self.is_unchecked = False
        """It has not been read back as it is now."""
        self._ours, self._denied = ours, set[str]()

    def hear(self, text: str, *, asked: bool, is_named: bool) -> None:
        """Figures that were not asked for, nor `is_named` a code, may be a time or a party."""
        for code in read_codes(text, asked=asked):
            # Digits, and letters that come with a word, are heard well. Bare letters are not.
            said = bare_words(text[code.start : code.end])
            examples = {word[0].upper() for word in said if word.isalpha() and len(word) > 2}
            examples |= {"X"} if "ray" in said else set()
            is_clear = all(each.isdigit() or each in examples for each in code.value)
            is_first = self.value is None
            self._take(code.value)
            self.is_sure |= is_first and is_clear and is_named and self.value is not None

    def hear_reply(self, text: str, *, agrees: bool, denies: bool) -> None:
        """Their reply to our read-back of it, or to our request to spell it."""
        agrees &= self.is_unchecked  # a yes to "could you spell it?" confirms nothing
        heard, self.is_unchecked = self.value or "", False
        if denies:
            self._denied.add(heard)
        whole = [code.value for code in read_codes(text, asked=True)]
        self._take(whole[-1] if whole else _corrected(heard, text) if denies else heard)
        if self.value == heard and not denies:
            self.is_sure = agrees or (bool(whole) and heard not in self._denied)

    def _take(self, value: str) -> None:
        if value not in (self.value, *self._ours):
            self.value, self.is_sure, self.is_unchecked = value, False, True


def _corrected(code: str, text: str) -> str:
    """The code after a correction of one character, such as "B, not D" or "it's a nine"."""
    words = [each for each in scan(text).words if each.written.lower() not in _ALSO_WORDS]
    said = {each.plain.upper() for each in words if len(each.plain) == 1 and each.plain.isalnum()}
    if len(new := said - set(code)) != 1:
        return code
    right = new.pop()
    alike = said | set(next((group for group in _SOUND_ALIKE if right in group), ""))
    wrong = [each for each in code if each in said] or [each for each in code if each in alike]
    return code.replace(wrong[0], right) if len(wrong) == 1 else code
