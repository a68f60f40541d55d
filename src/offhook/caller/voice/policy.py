"""The rules of a spoken call that no brain can be talked out of (ATEP 7).

They work at both ends. A turn that asks for a secret, money or anything else beyond the task is
answered here, and no brain gets to reply to it. What a model proposes at other times is checked
before it is said, and its "yes" is heard only where the question was one of fact.
"""

import re
from collections.abc import Awaitable, Callable

from offhook.caller.voice.request import PHRASES, SpokenRequest
from offhook.conversation.answers import read_amounts
from offhook.conversation.phrases import COMMON, spoken_words
from offhook.conversation.times import read_times
from offhook.protocols.atep.values import MAX_TEXT_CHARS, Money, Terms

MAX_SECRET_REQUESTS = 2
MAX_QUESTIONS_TO_PRINCIPAL = 3
MAX_MODEL_CHARS = 400

Approve = Callable[[Terms], Awaitable[bool]]

_CHANGES = ("cancellation", "reschedule")
_LONG_NUMBER = re.compile(r"\d{3}|\d+ \d+ \d+ \d")


class Stop(Exception):
    """The task ends here, undone. `words` are the last that we say about it."""

    def __init__(self, status: str, summary: str, words: str = "") -> None:
        super().__init__(summary)
        self.status, self.words = status, words


def clauses(text: str) -> list[str]:
    """Sentences, cut again at "but": "7 is taken, but 8 is free" says two things."""
    pieces = re.split(r"(?<=[.?!;])\s+(?![a-z])|(?<=[?!;])\s+|\b(?:but|mais|pero)\b", text)
    return [piece.strip() for piece in pieces if piece.strip()]


def names_a_cost(text: str) -> bool:
    """Each "no fee" excuses only itself, and a "no-show fee" is a fee."""
    for clause in clauses(text):
        found = PHRASES.find(" ".join(spoken_words(clause)).replace("no show", "noshow").split())
        denied = {at for m in found if m.name == "no_cost" for at in range(m.start, m.end)}
        if any(m.name == "cost" and m.end - 1 not in denied for m in found):
            return True
    return any(money.amount for money in read_amounts(text))


class Guard:
    def __init__(self, wish: SpokenRequest, approve: Approve) -> None:
        self._wish, self._approve = wish, approve
        self._approved: list[Money | None] = []
        self._secret_requests = self._questions = 0
        self._refused = False

    async def before_asking(self) -> None:
        """Some desks cancel as soon as they hear the word, so it waits for the principal's yes."""
        if self._wish.commitment == "cancellation":
            await self._require(Terms(self._wish.say("terms_cancel", request=self._wish.request)))

    async def answer(self, heard: str) -> str | None:
        """Our reply, if the turn is not one for a brain."""
        wish, cues = self._wish, PHRASES.hears(heard)
        if "refuses_agents" in cues:
            raise Stop("declined", "They do not want this call.", wish.say("sorry_to_bother"))
        if "secret" in cues and (wish.binds or "?" in heard or "asks_for" in cues):
            self._secret_requests += 1
            if self._secret_requests > MAX_SECRET_REQUESTS:
                summary = "They need identity details, which only the principal may give."
                raise Stop("needs_human", summary, wish.say("principal_will_call"))
            return wish.say("no_secrets")
        if await self.approve_any_cost(heard):
            fee = self._approved[-1]
            return wish.say("fee_approved" if fee else "terms_approved", fee=fee)
        cancels = "offers_to_cancel" in cues and wish.commitment not in _CHANGES
        sells = "sells" in cues or (not wish.binds and "proposes" in cues and names_a_cost(heard))
        if cancels or (sells and wish.kind != "goal"):
            return self._refuse()
        return None

    async def approve_any_cost(self, heard: str) -> bool:
        """Whether it named a new cost, to which the principal has now said yes."""
        if not (self._wish.binds and names_a_cost(heard)):
            return False
        fee = max(read_amounts(heard), key=lambda money: money.amount, default=None)
        if fee in self._approved or (self._approved and not fee):
            return False
        await self._require(Terms(heard[:MAX_TEXT_CHARS], fee))
        self._approved.append(fee)
        return True

    async def vet(self, words: str, heard: str, *, agrees: bool) -> str:
        """What to say in place of a model's `words`, which may be those words."""
        wish, cues, theirs = self._wish, PHRASES.hears(words), PHRASES.hears(heard)
        if "claims_to_be_human" in cues:
            return COMMON.say("i_am_an_ai", wish.language)
        agrees = agrees or "assents" in cues or "YES" in COMMON.hears(words)
        proposal = not theirs.isdisjoint({"proposes", "sells"})
        if proposal and agrees and wish.kind == "goal":
            # Code cannot tell whether this is within the goal, and the principal can.
            await self._require(Terms(heard[:MAX_TEXT_CHARS]))
            return wish.say("terms_approved")
        of_fact = "asks_a_fact" in theirs and not self._refused
        if proposal or (agrees and not of_fact) or self._oversteps(words, cues):
            return self._refuse()
        if "secret" in cues or self._holds_a_secret(words):
            return wish.say("no_secrets")
        return words[:MAX_MODEL_CHARS]

    def _oversteps(self, words: str, cues: set[str]) -> bool:
        wish = self._wish
        if "about_cancel" in cues and wish.commitment != "cancellation" and "?" not in words:
            return True
        if "pays" in cues or any(money not in self._approved for money in read_amounts(words)):
            return True
        if not wish.binds:
            return "about_book" in cues and "?" not in words
        return False

    def _holds_a_secret(self, words: str) -> bool:
        """An email address, or a long number, date or time that is not the task's own."""
        wish = self._wish
        if "@" in words:
            return True
        spoken = " ".join(spoken_words(words))
        digits = "".join(re.findall(r"\d", spoken))
        ours = (wish.principal.contact, re.sub(r"\D", "", wish.reference or ""))
        if _LONG_NUMBER.search(spoken) and not (digits and any(digits in each for each in ours)):
            return True
        if self._secret_requests and digits and digits != str(wish.party):
            return True
        named = read_times(wish.text, wish.today) if wish.timed is None else []
        for mention in read_times(words, wish.today, wish.usual_time):
            moment = mention.moment(wish.first.date())
            allowed = wish.allows(moment) if moment else wish.allows_day(mention.day or wish.today)
            if not allowed and mention not in named:
                return True
        return False

    def _refuse(self) -> str:
        self._refused = True
        return self._wish.say("cannot_agree")

    async def _require(self, terms: Terms) -> None:
        self._questions += 1
        if self._questions > MAX_QUESTIONS_TO_PRINCIPAL or not await self._approve(terms):
            summary = f"Not approved, so not done: {terms.fee or 'their terms'}."
            raise Stop("mandate_required", summary, self._wish.say("not_approved"))
