"""The costs that they name in one spoken task, and those that the principal has approved."""

import re
from collections.abc import Callable, Sequence

from msgspec import Struct

from offhook.caller.voice.offers import sentences
from offhook.caller.voice.request import VOCABULARY, SpokenRequest
from offhook.caller.voice.turns import TurnReader
from offhook.language.acts import LIKELY, SURE, Act, Reading
from offhook.language.money import Amount, Cost, read_amounts, speaks_of_price, total_cost
from offhook.language.reader import FAINTEST
from offhook.language.times import read_times


class Charge(Struct, frozen=True):
    """A cost in their words. It has no `cost` if those do not come to one sum."""

    words: str
    cost: Cost | None
    may_be_optional: bool = False
    """It may be the price of an extra, without which the task can go on."""


class Charges:
    """Hears costs by the money grammar as well as by the reader, since either may miss one."""

    def __init__(
        self, wish: SpokenRequest, turns: TurnReader, currencies: Callable[[], Sequence[str]]
    ) -> None:
        self._wish, self._turns, self._currencies = wish, turns, currencies
        self.open: Charge | None = None
        self.paid: list[Cost] = []
        self._aside: Charge | None = None
        self._figures: set[object] = set()  # of the charges that were approved

    def hear(self, text: str, reading: Reading, *, wants_consent: bool = False) -> bool:
        """Whether a turn names a cost that is not approved."""
        amounts = read_amounts(text) or read_amounts(text, asked=reading.has("cost", at_least=SURE))
        new = [each for each in amounts if each.value and each.value not in self._figures]
        has_word = speaks_of_price(text) and not amounts
        is_term = wants_consent and (has_word or "binds" in VOCABULARY.hears(text))
        if not (new or (not self.paid and (is_term or self._is_hinted(text, reading, has_word)))):
            return False
        # A figure with no currency may be the hour or the party, so we ask before we believe it.
        is_clear = all(each.currencies for each in new)
        cost = self._total(text, new) if is_clear else None
        is_extra = reading.has("extra", at_least=FAINTEST) or "adds" in VOCABULARY.hears(text)
        self._open(text, cost, is_extra and "binds" not in VOCABULARY.hears(text))
        return True

    def hear_reply(self, text: str, reading: Reading, *, is_repeated: bool) -> None:
        """Their reply to our question about the cost. Only a plain no means that there is none."""
        amounts, cues = read_amounts(text, asked=True), VOCABULARY.hears(text)
        new = [each for each in amounts if each.value and each.value not in self._figures]
        denies = reading.has("no", "side_no") or cues & {"starts_no", "is_no_refusal"} == {
            "starts_no"
        }
        denies = (denies and not reading.has("cost")) or "costs_nothing" in cues
        denies |= bool(amounts) and not any(each.value for each in amounts)
        denies &= not (is_repeated or "unless" in cues)
        if denies or reading.has("unsure"):  # a bare figure is then something else
            amounts, new = ([e for e in found if e.currencies] for found in (amounts, new))
        if new or not (denies or any(each.value for each in amounts)):
            cost = self._total(text, new)
            self._open(text, cost, bool(self.open and self.open.may_be_optional))
        else:
            self.open = None

    def set_aside(self, *, may_return: bool) -> None:
        """The open charge is for something else than we asked for, unless we misread that."""
        self._aside, self.open = (self.open or self._aside) if may_return else None, None

    def bring_back(self) -> bool:
        """They have our time after all, so a charge that was set aside has to be asked about."""
        aside, self._aside = self._aside, None
        if aside and not self.open:
            self.open = Charge(aside.words, None)
        return bool(aside)

    def approve(self, charge: Charge) -> None:
        assert charge.cost
        self.paid.append(charge.cost)
        self._figures |= {charge.cost.total, *(a.value for a in read_amounts(charge.words))}
        self.open = None

    def _total(self, text: str, amounts: Sequence[Amount]) -> Cost | None:
        """There is none in "thirty dollars a tire" or "fifty dollars plus parts"."""
        tails = (re.split(r"[.,;?!]", text[each.end :])[0] for each in amounts if not each.per)
        if any("per_unit" in VOCABULARY.hears(each) for each in tails):
            return None
        return total_cost(amounts, self._wish.party or 1, self._currencies())

    def _open(self, text: str, cost: Cost | None, may_be_optional: bool) -> None:
        words = f"{self.open.words} {text}" if self.open else text
        self.open = Charge(words, cost, may_be_optional)

    def _is_hinted(self, text: str, reading: Reading, has_word: bool) -> bool:
        """A term among other things is easily missed, so each sentence is also read alone."""
        if reading.has("cost", at_least=FAINTEST if has_word else LIKELY):
            return True
        parts = sentences(text)
        # A string attached to an offer, such as a card to hold it, may well be a cost.
        is_offer = reading.has("offer", "check")
        acts: tuple[Act, ...] = ("cost", "condition") if is_offer else ("cost",)
        rest = (each for each in parts if is_offer or not read_times(each))
        return len(parts) > 1 and any(self._turns.alone(each).has(*acts) for each in rest)
