"""Follow a request through a call, to where it stood when the call ended.

People confirm with three strengths, and the weaker the words, the less may stand against them:

    done    "you're booked", "that's gone through"    overrides an earlier refusal or deferral
    noted   "got you down", "see you then", a code    needs nothing left open
    yes     "yep"                                     also needs our read-back just before it

A later refusal, deferral, retraction or change of terms undoes any of them, as does our objection.
A reply with none of these, and nothing against the request, only "went along" with it.
"""

from collections.abc import Sequence

from offhook.calls.transcript import Commitment, Speaker
from offhook.verdict.artifacts import Artifact
from offhook.verdict.cues import Match
from offhook.verdict.effects import SETBACKS, Context, effect_of, phrase_lists
from offhook.verdict.outcome import UNDECIDED, Standing
from offhook.verdict.passages import Passage
from offhook.verdict.terms import Terms, Wanted, terms_in

_FAINT = ("cannot", "correction", "unsettled")
_RESERVATIONS = ("negation", "but", "hedge", "if")
_REOPENED_BY_NEW_TERMS = ("declined", "retracted", "disputed")
_FINDING_WORDS = 5  # after "let me look", this many say what was found


def follow(
    call: Sequence[Passage],
    goal: Passage,
    commitment: Commitment | None,
    confirmer: Speaker,
    artifacts: Sequence[Artifact],
) -> Standing:
    request = _Request(goal, commitment, artifacts)
    for passage in call:
        if passage.speaker == confirmer:
            request.hear_reply(passage)
        elif passage.speaker == "unknown":
            request.overhear(passage)
        else:
            request.hear_requester(passage)
    return request.outcome


def is_side_question(passage: Passage, *, reads_back: bool) -> bool:
    """Whether our words ask about something other than the request, such as a reference."""
    return passage.has("aside", "code", "asks") and not reads_back


class _Request:
    def __init__(
        self, goal: Passage, commitment: Commitment | None, artifacts: Sequence[Artifact]
    ) -> None:
        self.outcome = Standing("open")
        self._lists = phrase_lists(commitment)
        self._done, self._noted, self._refusals = self._lists
        self._artifact_words = {artifact.turn: artifact.word for artifact in artifacts}
        self._wanted = Wanted(commitment)
        self._wanted.add(terms_in(goal))
        # What our last words were.
        self._asked = self._read_back = self._side_question = self._thanked = False
        self._took_offer = self._changed_request = False
        # What theirs were.
        self._offer: Terms = {}
        self._unaccepted: str | None = None
        self._reserved = False  # they said "not", "but" or "if", and we have not dealt with it

    def hear_requester(self, passage: Passage) -> None:
        terms = terms_in(passage)
        declines = [] if passage.has("accepts") else passage.all("declines")
        self._read_back = self._reads_back(passage, terms, declines=bool(declines))
        self._side_question = is_side_question(passage, reads_back=self._read_back)
        self._reserved &= not passage.has("asks_if_done")
        self._asked, self._thanked = True, passage.has("courtesy")
        self._took_offer = self._changed_request = bool(self._offer) and passage.has("accepts")
        if self.outcome.state != "confirmed" and (leaving := _walks_away(passage)):
            self.outcome = Standing("deferred", passage.turn_at(leaving.start))
        elif not declines:
            has_new_terms = self._wanted.add(terms)
            self._changed_request |= has_new_terms
            self._accept(passage, has_new_terms=has_new_terms)
        elif declines[0].start == 0:  # "no, make it Saturday"
            self._wanted.add(terms_in(passage, declines[-1].end))
        elif questions := passage.within(declines[-1].end, len(passage.words), "asks"):
            asked = terms_in(passage, questions[0].start)  # "that won't work, is there a 7:30?"
            self._wanted.add({kind: asked[kind] - self._offer.get(kind, set()) for kind in asked})
        objects = passage.has("objects") and not passage.has("aside", "code")
        if objects and self.outcome.state == "confirmed":
            self.outcome = Standing("disputed", self.outcome.turn)
        self._offer = {}

    def _reads_back(self, passage: Passage, terms: Terms, *, declines: bool) -> bool:
        """Saying their offer back, or stating the result, is a read-back in other words."""
        names_result = passage.has(*self._done)
        if passage.has("asks_if_done") or (passage.has("read_back") and (terms or names_result)):
            return True
        states = not (declines or passage.has("unreal", "asks", "question", "negation"))
        echoes = any(
            not values.isdisjoint(self._offer.get(kind, ())) for kind, values in terms.items()
        )
        return self._asked and states and (echoes or names_result)

    def _accept(self, passage: Passage, *, has_new_terms: bool) -> None:
        """A "great, thanks" takes up an offer, but does not show that we noticed a change."""
        state = self.outcome.state
        named = has_new_terms and self._wanted.difference(self._offer) is None
        assents = bool(self._offer) and state != "changed" and passage.has("yes", "okay")
        if not (named or assents or passage.has("accepts")):
            if has_new_terms and state in _REOPENED_BY_NEW_TERMS:
                self.outcome = Standing("open")
            return
        self._wanted.add(self._offer)
        self._reserved = False
        if self._offer or named:
            self._unaccepted = None
        if state == "changed" and self._offer:
            self.outcome = Standing("confirmed", self.outcome.turn)
        elif state in _REOPENED_BY_NEW_TERMS:
            self.outcome = Standing("open")

    def overhear(self, passage: Passage) -> None:
        """A speaker whom the record does not name confirms nothing, but can still undo it."""
        setbacks = passage.all(*self._refusals, "retraction", "deferral")
        if setbacks and self.outcome.state == "confirmed":
            self.outcome = Standing("retracted", passage.turn_at(setbacks[0].start))

    def hear_reply(self, passage: Passage) -> None:
        if not self._asked and not passage.has(*self._done):
            return  # a greeting, or a recording
        before = self.outcome
        terms = terms_in(passage, self._weigh_phrases(passage))
        if self.outcome.state in UNDECIDED:
            self._weigh_assent(passage, terms)
        self._compare(passage, terms, is_new=self.outcome is not before)
        self._offer = terms
        self._reserved = passage.has(*_RESERVATIONS)

    def _weigh_phrases(self, passage: Passage) -> int:
        """Take the phrases in order. Returns where their last refusal ends."""
        refusal_end, deferred_in = 0, None
        phrases = passage.all(*self._done, *self._noted, *self._refusals, *SETBACKS)
        for match in sorted([*phrases, *self._artifacts(passage)], key=lambda match: match.end):
            turn, was = passage.turn_at(match.start), self.outcome
            context = Context(
                was, self._lists, self._read_back, self._side_question, bool(self._artifact_words)
            )
            state = effect_of(match, passage, context)
            if state == "deferred":
                deferred_in = turn
            elif state == "declined":
                refusal_end = match.end
                if was.state not in ("declined", *UNDECIDED):
                    state = None if was.state == "deferred" else "retracted"
            elif state == "confirmed" and turn == deferred_in:
                state = None
            if state is not None:
                is_faint = match.name in _FAINT or passage.near("hedge", match.start, match.end)
                undoes = state != "confirmed" and (was.state == "confirmed" or was.faintly)
                self.outcome = Standing(state, turn, faintly=is_faint and undoes)
        return refusal_end

    def _artifacts(self, passage: Passage) -> list[Match]:
        turns = range(passage.turn_at(0), passage.last_turn + 1)
        places = (self._artifact_words[turn] for turn in turns if turn in self._artifact_words)
        return [Match("artifact", at, at + 1, "") for at in places]

    def _weigh_assent(self, passage: Passage, terms: Terms) -> None:
        """Agreement with no word for it: a yes to our read-back, or their own read-back."""
        looks = passage.all("checking")
        still_looking = looks and len(passage.words) - looks[-1].end < _FINDING_WORDS
        if still_looking or passage.has("question"):
            self.outcome = Standing("open")
            return
        assent = passage.all("yes", "willing", "okay")
        repeated = self._wanted.repeated_in(terms)
        answers = self._read_back and passage.has("yes", "willing") and not self._reserved
        # Their offer, our acceptance and their "right, Friday then" are an agreement.
        sealed = bool(repeated) + self._took_offer + passage.has("willing") >= 2
        plain = not passage.has(*_RESERVATIONS, "no", "offer", "trouble", "checking")
        if assent and plain and (answers or sealed or repeated >= 2):
            self.outcome = Standing("confirmed", passage.turn_at(assent[0].start))
        elif self._goes_along(passage, agrees=bool(assent or repeated)):
            self.outcome = Standing("went along", passage.turn_at(0))

    def _goes_along(self, passage: Passage, *, agrees: bool) -> bool:
        """Whether this reply, and not an earlier one, is their last word on the request."""
        is_first = self.outcome.state == "open" or self._changed_request
        if is_first and (agrees or passage.says_something() or not passage.has("courtesy")):
            return True
        says_more = passage.says_something() and not self._thanked
        return not self._side_question and (says_more or passage.has("did", "expects", "grants"))

    def _compare(self, passage: Passage, terms: Terms, *, is_new: bool) -> None:
        """A yes is to the terms said with it, or else to their last offer."""
        difference = self._wanted.difference(terms)
        # "It's cancelled" is no yes to their earlier offer of a pause.
        names_remedy = self._unaccepted == "remedy" and passage.has("done_cancellation")
        if difference is None and (names_remedy or self._wanted.repeated_in(terms)):
            self._unaccepted = None
        if self.outcome.state == "confirmed":
            restated = self._read_back or passage.has("second_thought", "offer", *self._noted)
            if is_new and (term := difference or self._unaccepted):
                self.outcome = Standing("changed", self.outcome.turn, term)
            elif difference and restated and not passage.has("aside"):
                self.outcome = Standing("changed", passage.turn_at(0), difference)
            elif not is_new and self._goes_back_on(passage, terms):
                self.outcome = Standing("retracted", passage.turn_at(0), faintly=True)
        elif self.outcome.state == "went along" and difference == "remedy":
            self.outcome = Standing("declined", passage.turn_at(0))
        elif self.outcome.state == "went along" and is_new:
            self.outcome = self.outcome._replace(term=difference or self._unaccepted)
        if difference and (passage.has("offer") or self.outcome.state in ("changed", "declined")):
            self._unaccepted = difference

    def _goes_back_on(self, passage: Passage, terms: Terms) -> bool:
        """A no to our read-back, or our own day or time in one breath with "not" or "closed"."""
        if passage.has(*self._done, *self._noted, "in_case", "aside") or self._side_question:
            return False
        troubled = passage.has("negation", "trouble") and self._wanted.repeated_in(terms)
        return bool(troubled) or (self._read_back and passage.near("no", 0, 1))


def _walks_away(passage: Passage) -> Match | None:
    """Our "never mind" or "I'll call back", unless it leads into a request."""
    phrases = passage.all("walks_away")
    if not phrases or passage.within(phrases[-1].end, len(passage.words), "requests"):
        return None
    return phrases[0]
