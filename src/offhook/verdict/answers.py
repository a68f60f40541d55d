"""Whether a call for information got it. "No, we're out" is an answer; "I couldn't say" is not."""

from collections.abc import Callable, Sequence

from offhook.calls.transcript import Speaker
from offhook.verdict.cues import Match
from offhook.verdict.outcome import Standing
from offhook.verdict.passages import STATEMENT_WORDS, Passage
from offhook.verdict.terms import terms_in

_STEM_LETTERS = 4
_PLAYED_FACTS = 3  # figures and words of our question that make a recording an answer
_PLAYED_WORDS = 10  # as do this many, played for the key that we pressed
_OPENING_WORDS = 2
_LAST_WORDS = 6
_TELLING = ("yes", "no", "tells", "record", "hours")
_OPTIONS_AFTER_AN_ANSWER = 2


def find_answer(
    call: Sequence[Passage], goal: Passage, answerer: Speaker, is_recording: Callable[[int], bool]
) -> Standing:
    question = _Question(goal)
    for passage in call:
        if passage.speaker == answerer:
            for start, end in passage.turn_spans():
                hear = question.hear_speech
                if is_recording(passage.turn_at(start)):
                    hear = question.hear_recording
                hear(passage, start, end)
        elif passage.speaker != "unknown":
            question.hear_asker(passage)
    return question.outcome


class _Question:
    def __init__(self, goal: Passage) -> None:
        self.outcome = Standing("open")
        self._goal = _stems(goal.words)
        self._topic = set(self._goal)
        self._wants_hours = goal.has("wants_hours")
        self._our_figures = set(filter(str.isdecimal, goal.words))
        self._asked = False
        self._chose = False  # we pressed a key, on a menu that spoke of what we want
        self._offered = False
        self._moved_on = False  # we had an answer, and now speak of something else
        self._pursued = True  # nothing was declined, or they went on to look it up

    def hear_asker(self, passage: Passage) -> None:
        said = _stems(passage.substance(0, len(passage.words)))
        asks_again = len(self._goal & said) >= min(len(said), 2) or passage.has("read_back")
        if self._repeats_the_question(passage):
            self.outcome = Standing("open")
        # Giving more detail, with no thanks and no new question, is still asking.
        leaves = bool(said) and passage.has("okay", "courtesy", "asks", "question", "moves_on")
        self._moved_on = self.outcome.state == "confirmed" and leaves and not asks_again
        self._wants_hours |= passage.has("wants_hours")
        self._topic |= said
        self._our_figures.update(filter(str.isdecimal, passage.words))
        self._asked, self._chose = True, self._offered and passage.words[0] == "dtmf"

    def _repeats_the_question(self, passage: Passage) -> bool:
        """Asking for the same thing again, in no new words, shows that we did not get it."""
        if self.outcome.state != "confirmed" or passage.has("read_back"):
            return False
        said = _stems(passage.words_outside(0, len(passage.words), "pro_forms", "courtesy", "okay"))
        return passage.has("asks") and bool(said) and said <= self._goal

    def hear_recording(self, passage: Passage, start: int, end: int) -> None:
        """A menu's options are not answers. A record is, and so are facts played for our input."""
        self._pursued = True
        self._offered |= bool(self._goal & _stems(passage.words[start:end]))
        if passage.within(start, end, "hours") and not passage.within(start, end, "record"):
            answers = self._wants_hours  # menus tell every caller their hours
        else:
            said = passage.words_outside(start, end, "keypad")
            facts = _figures(said) + len(self._topic & _stems(said))
            prompts = passage.within(start, end, "question", "no_answer", "checking")
            is_menu = len(passage.within(start, end, "keypad")) > _OPTIONS_AFTER_AN_ANSWER
            chosen = self._chose and len(said) >= _PLAYED_WORDS
            chosen &= not passage.within(
                start, end, "keypad", "keeps_us_waiting", "transfer", "cannot"
            )
            played = self._asked and (chosen or facts >= _PLAYED_FACTS) and not (prompts or is_menu)
            played |= self._chose and self._opens_with_a_fact(passage, start, end)
            answers = played or any(
                not passage.near("menu_option", record.start - 2, record.start + 1)
                for record in passage.within(start, end, "record")
                if self._asked or self._goal & _stems(said)
            )
        if answers:
            self.outcome = Standing("confirmed", passage.turn_at(start))

    def _opens_with_a_fact(self, passage: Passage, start: int, end: int) -> bool:
        """As in "The pass is open. For another route, press star"."""
        options = passage.within(start, end, "keypad")
        end = options[0].start if options else end
        stalls = ("question", "no_answer", "checking", "keeps_us_waiting", "transfer", "cannot")
        return (
            len(options) <= _OPTIONS_AFTER_AN_ANSWER
            and bool(self._goal & _stems(passage.words[start:end]))
            and bool(passage.within(start, end, "states"))
            and not passage.within(start, end, *stalls, "if", "in_case")
        )

    def hear_speech(self, passage: Passage, start: int, end: int) -> None:
        turn = passage.turn_at(start)
        if self.outcome.state == "confirmed" and self._takes_back(passage, start, end):
            self.outcome, self._pursued, self._moved_on = Standing("open"), True, False
            return
        doubts = passage.within(start, end, "no_answer", "hedge")
        if self._hands_over(passage, start, end) and not self._moved_on:
            self.outcome, self._pursued = Standing("open"), True
        elif doubts and not self._answers_despite(passage, start, end, doubts):
            if not self._moved_on or passage.within(start, end, "retraction", "correction"):
                self.outcome = Standing("declined", turn)
                self._pursued = bool(passage.within(start, end, "checking", "question"))
        elif doubts or self._answers(passage, start, end):
            if self._asked and self._pursued and self.outcome.state != "confirmed":
                self.outcome = Standing("confirmed", turn)
        elif passage.near("checking", start, end):
            self._pursued = True

    def _takes_back(self, passage: Passage, start: int, end: int) -> bool:
        """Whether they withdraw an answer, and put no figure, day or yes in its place."""
        marks = passage.within(start, end, "retraction", "outdated")
        if not marks:
            return False
        after = marks[-1].end
        replaced = _figures(passage.words[start:end]) or terms_in(passage, after, end)
        return not (replaced or passage.within(after, end, "yes", "tells"))

    def _hands_over(self, passage: Passage, start: int, end: int) -> bool:
        """A transfer leaves the answer to the next voice, unless it is only offered."""
        transfers = passage.within(start, end, "transfer")
        return bool(transfers) and not passage.within(start, transfers[0].start, "question")

    def _answers_despite(self, passage: Passage, start: int, end: int, doubts: list[Match]) -> bool:
        """As in "we have two, they might go fast" and "I think so, let me look... yes, three"."""
        if checks := passage.within(doubts[-1].end, end, "checking"):
            return self._answers(passage, checks[-1].end, end)
        before = doubts[0].start
        said = passage.substance(start, before)
        has_fact = _figures(said) or passage.within(start, before, *_TELLING)
        qualified = passage.within(start, before, "but", "correction", "second_thought")
        if len(said) < STATEMENT_WORDS or not has_fact or any(m.start for m in qualified):
            return False
        return not passage.near("correction", start, before) and self._answers(
            passage, start, before
        )

    def _answers(self, passage: Passage, start: int, end: int) -> bool:
        """Whether these words tell us something, before any question of their own."""
        questions = passage.within(start, end, "question")
        looks = passage.within(start, end, "checking")
        if looks and not questions and looks[-1].end > end - _LAST_WORDS:
            return self._found_it(passage, looks[-1].end, end)
        end = questions[0].start if questions else end
        said = passage.substance(start, end)
        is_plain = self._has_new_figure(said) or passage.near("yes", start, start + 1)
        if questions and len(said) < (STATEMENT_WORDS if is_plain else _LAST_WORDS):
            return False
        if _evades(passage, start, end):
            return False
        if said and passage.within(start, end, "yes"):
            return len(said) > 1 or not passage.has("checking")
        figure = _figures(said) or terms_in(passage, start, end)
        on_topic = len(said) >= STATEMENT_WORDS and self._topic & _stems(said)
        return bool(said and (figure or on_topic or passage.within(start, end, *_TELLING)))

    def _found_it(self, passage: Passage, start: int, end: int) -> bool:
        """The few words after "let me look": "yes, it's here" or "thirty-eight"."""
        said = passage.substance(start, end)
        says_yes = len(said) > 1 and bool(passage.within(start, end, "yes"))
        return says_yes or self._has_new_figure(said)

    def _has_new_figure(self, said: Sequence[str]) -> bool:
        return any(word.isdecimal() and word not in self._our_figures for word in said)


def _evades(passage: Passage, start: int, end: int) -> bool:
    """As in "Linda does the prices, she left at three", with no yes, no or figure before it."""
    evasions = passage.within(start, end, "vague", "not_theirs", "redirects")
    return bool(evasions) and not (
        passage.within(start, start + _OPENING_WORDS, "yes", "no")
        or _figures(passage.substance(start, evasions[0].start))
        or passage.within(evasions[-1].end, end, "yes", "checking")
    )


def _figures(spoken: Sequence[str]) -> int:
    return sum(word.isdecimal() for word in spoken)


def _stems(spoken: Sequence[str]) -> set[str]:
    return {word[:_STEM_LETTERS] for word in spoken if len(word) >= _STEM_LETTERS}
