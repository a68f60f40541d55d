"""Their answers to our questions, in their own words."""

from offhook.caller.voice.offers import sentences
from offhook.caller.voice.request import SpokenRequest
from offhook.caller.voice.turns import has_figure
from offhook.language.acts import HINTED, LIKELY, SURE, Reading
from offhook.language.money import read_amounts
from offhook.language.reader import FAINTEST

SLIGHT = 0.1
_COURTESIES = {"bye", "thanks", "more", "listen", "hello", "repeat", "side_yes", "yes", "will"}


class Answers:
    """An answer may come in pieces, and a later piece may correct it, so all of them are kept."""

    def __init__(self, wish: SpokenRequest) -> None:
        self._wish = wish
        self.is_given = False
        self.fields: dict[str, str | None] = {}
        """For the task's `bring_back`."""
        self._pieces: list[str] = []

    @property
    def main(self) -> str | None:
        """To the question that is the task."""
        return " ".join(self._pieces) if self.is_given else None

    @property
    def open_question(self) -> str | None:
        """The name of the next thing to bring back."""
        return next((name for name in self._wish.task.bring_back if name not in self.fields), None)

    def take(self, words: str) -> None:
        self._pieces, self.is_given = [words], True

    def hear(self, text: str, reading: Reading) -> None:
        kind, has = self._wish.kind, reading.has
        gives = has("answer", at_least=HINTED if has_figure(text) else LIKELY)
        gives |= kind == "availability" and has("offer")
        gives &= has("answer", at_least=SURE) or not has("wait", at_least=HINTED)
        gives |= kind == "quote" and bool(read_amounts(text)) and not has("unsure")
        told = _told(text)
        # A pause may follow "let me go and check", which must not pass for the answer.
        may_pause = has("wait", at_least=SLIGHT) or has("listen", at_least=HINTED)
        gives &= not may_pause or has_figure(told) or told in self._pieces
        if self.is_given:
            is_courtesy = reading.likely and reading.likely <= {*_COURTESIES, "wait"}
            adds = has("answer", at_least=HINTED) or not (is_courtesy or told.endswith("?"))
        else:
            adds = has("answer", at_least=FAINTEST) and not has("wait", "repeat")
        if (gives or adds or has_figure(told)) and told not in self._pieces:
            self._pieces.append(told)
        self.is_given = gives or (self.is_given and not has("undo"))

    def hear_field(self, text: str, reading: Reading, *, is_secret: bool) -> None:
        name = self.open_question
        if name and not (reading.has("repeat") or reading.likely == {"listen"}):
            is_unknown = reading.has("unsure") and not reading.has(
                "answer", "side_tell", at_least=SLIGHT
            )
            self.fields[name] = None if is_unknown or is_secret else _told(text)


def _told(text: str) -> str:
    """A turn less its questions, but for one such as "Forty, I think?"."""
    kept = (each for each in sentences(text) if not each.endswith("?") or has_figure(each))
    return " ".join(kept) or text
