"""What a voice shows of itself: its cues, its wording, the shape and the timing of its replies.

Nothing here depends on case, punctuation, the number of turns or who spoke first. Timing counts
where it was measured and is zero, which says nothing, where it is missing. With start times alone,
a gap is estimated, and counts for one weak feature that says so.
"""

from collections import Counter
from itertools import pairwise
from math import log, sqrt

from msgspec import Struct

from offhook.calls.transcript import Turn
from offhook.language.words import bare_words, digit_words
from offhook.verdict.cues import Match, load_cues
from offhook.verdict.robot_question import asks_if_robot

MAX_CUE_COUNT = 6
MAX_REPLY_WORDS = 60
TYPICAL_REPLY_WORDS = 12
SHORT_REPLY_WORDS = 3
SHORTEST_REPEAT_WORDS = 4
REPEAT_WORDS = 8
CONTENT_LETTERS = 4
WORDING_PRIOR_WORDS = 40  # keeps the few words of a greeting from weighing much
GAP_RANGE_SECONDS = (-2.0, 6.0)
OVERLAP_SECONDS = -0.25
QUICK_SECONDS = 0.45
BRISK_SECONDS = 1.0  # measured voice agents seldom reply sooner, and people mostly do
LONG_PAUSE_SECONDS = 2.5
STEADY_SECONDS = 0.3
TYPICAL_GAP_SECONDS = 1.0
SPEECH_LEAD_SECONDS = 0.2
SPEECH_WORDS_PER_SECOND = 2.7

DISCLOSURES = ("self_disclosure", "automated_line")
_QUOTABLE = ("menu_option", "keypad_prompt", "speech_prompt", "voicemail")
_EXCEPTIONS = {
    "not_about_itself": DISCLOSURES,
    "offers_a_language": ("menu_option",),
    "offers_voicemail": ("voicemail",),
    "tool_filler": ("speaks_aside", "casual_word"),
}


class JudgedTurn(Struct, frozen=True):
    """One turn of the judged side, with what it answered."""

    words: list[str]
    cues: list[tuple[str, str]]
    """The name of each list that it has a phrase from, with that phrase."""
    names: frozenset[str]
    grams: list[str]
    continues: bool
    """The other side has not spoken since this side's last turn."""
    echo: float
    after_key: bool
    cuts_in: bool
    gap: float | None
    gap_is_estimated: bool
    opening_delay: float | None
    manner: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The encoder's log odds for a person, a phone system and an agent."""
    vouches: bool = False
    """Asked whether it is a person or a machine, it says that it is a person."""


def is_key_press(turn: Turn) -> bool:
    return bare_words(turn.text)[:1] == ["dtmf"]


def end_of(turn: Turn) -> float | None:
    """When a turn ended: as measured, or else estimated from its start and its length."""
    if turn.end is not None or turn.start is None:
        return turn.end
    spoken = len(digit_words(turn.text)) / SPEECH_WORDS_PER_SECOND
    return round(turn.start + SPEECH_LEAD_SECONDS + spoken, 2)


def gap_between(prompt: Turn, reply: Turn) -> float | None:
    ended = end_of(prompt)
    if ended is None or reply.start is None:
        return None
    return min(max(reply.start - ended, GAP_RANGE_SECONDS[0]), GAP_RANGE_SECONDS[1])


def read_turn(turn: Turn, before: Turn | None) -> JudgedTurn | None:
    """What a turn shows, given the turn before it; None when it holds no speech."""
    spoken = digit_words(turn.text)
    prompt = before if before and before.speaker != turn.speaker else None
    found = load_cues("detector").find(spoken)
    matches = _distinct(_in_context(found, prompt, opens=before is None))
    names = frozenset(match.name for match in matches)
    if not spoken or "no_speech" in names or is_key_press(turn):
        return None
    after_key = prompt is not None and is_key_press(prompt)
    return JudgedTurn(
        words=spoken,
        cues=[(match.name, " ".join(spoken[match.start : match.end])) for match in matches],
        names=names,
        grams=_grams(spoken, matches),
        continues=before is not None and prompt is None,
        echo=_echo(digit_words(prompt.text), spoken) if prompt else 0.0,
        after_key=after_key,
        cuts_in=prompt is not None and prompt.interrupted,
        gap=gap_between(prompt, turn) if prompt and not after_key else None,
        gap_is_estimated=prompt is not None and prompt.end is None,
        opening_delay=turn.start if before is None else None,
    )


def vouches(answer: JudgedTurn, question: str) -> bool:
    """Whether a turn answers "are you a person?" by saying that it is one."""
    says_so = "claims_to_be_human" in answer.names or "answers_person" in answer.names
    return says_so and "answers_no_person" not in answer.names and asks_if_robot(question)


def _in_context(matches: list[Match], prompt: Turn | None, *, opens: bool) -> list[Match]:
    """A greeting that names an AI discloses one, and a menu that someone quotes is no menu."""
    quoting = next((match.start for match in matches if match.name == "quotes_a_menu"), None)
    kept = []
    for match in matches:
        if match.name == "names_an_ai":
            kept += [match._replace(name="self_disclosure")] if opens else []
        elif match.name == "talks_on":
            kept += [match] if prompt and _was_cut_off(prompt) else []
        elif quoting is None or match.start < quoting or match.name not in _QUOTABLE:
            kept.append(match)
    return kept


def _was_cut_off(turn: Turn) -> bool:
    return turn.interrupted or "cut_off" in load_cues("detector").names(digit_words(turn.text))


def _distinct(matches: list[Match]) -> list[Match]:
    """One match for each place that a list is heard in, less those that end in an exception."""
    excepted = {
        (name, at)
        for match in matches
        for name in _EXCEPTIONS.get(match.name, ())
        for at in range(match.start, match.end)
    }
    heard_until: dict[str, int] = {}
    kept = []
    for match in matches:
        if match.start < heard_until.get(match.name, 0) or (match.name, match.end - 1) in excepted:
            continue
        heard_until[match.name] = match.end
        kept.append(match)
    return kept


def _grams(spoken: list[str], matches: list[Match]) -> list[str]:
    """Words and pairs of words. Fillers are left out, so that wording cannot be faked by them."""
    fillers = {match.end - 1 for match in matches if match.name == "filler"}
    kept = ["#" if word.isdigit() else word for at, word in enumerate(spoken) if at not in fillers]
    return kept + [f"{first} {second}" for first, second in pairwise(["^", *kept, "$"])]


def _echo(asked: list[str], answer: list[str]) -> float:
    content = {word for word in asked if len(word) >= CONTENT_LETTERS or word.isdigit()}
    return len(content.intersection(answer)) / (len(content) + 2)


def _restarts(spoken: list[str]) -> int:
    """False starts: "I I can", "we have we have"."""
    count = 0
    for at in range(1, len(spoken)):
        word = spoken[at]
        if word == spoken[at - 1]:
            count += not word.isdigit() and (len(word) > 1 or word == "i")
        elif at > 2 and word == spoken[at - 2] and spoken[at - 1] == spoken[at - 3]:
            count += not word.isdigit()
    return count


def _edges(spoken: list[str]) -> tuple[tuple[str, ...], ...]:
    if len(spoken) < SHORTEST_REPEAT_WORDS:
        return ()
    return tuple(spoken[:REPEAT_WORDS]), tuple(spoken[-REPEAT_WORDS:])


class _Series:
    """The running mean and spread of some numbers."""

    __slots__ = ("count", "squares", "total")

    def __init__(self) -> None:
        self.count, self.total, self.squares = 0, 0.0, 0.0

    def add(self, value: float, times: int = 1) -> None:
        self.count += times
        self.total += value * times
        self.squares += value * value * times

    def spread(self) -> float:
        return sqrt(max(self.squares / self.count - (self.total / self.count) ** 2, 0.0))


class VoiceFeatures:
    """Everything heard from one voice so far. Adding a turn costs the same however long the call.

    A reply is all that it says before the other side speaks again, since speech recognizers
    cut turns in different places.
    """

    def __init__(self, *, called_in: bool = False) -> None:
        """`called_in`: an agent handed the call to this voice, which is seldom another agent."""
        self.counts: Counter[str] = Counter(["called_in"] * called_in)
        self.quotes: dict[str, str] = {}
        self.grams: set[str] = set()
        self._words = 0
        self._said: set[tuple[str, ...]] = set()
        self._lengths = _Series()
        self._reply_words = 0
        self._opening = 0.0
        self._opening_delay = 0.0
        self._short_replies = 0
        self._pace = 0.0
        self._echo = 0.0
        self._gaps = _Series()
        self._estimated_gaps = _Series()
        self._timings: Counter[str] = Counter()

    def add(self, utterance: JudgedTurn) -> None:
        counts = self.counts
        for name, phrase in utterance.cues:
            counts[name] += 1
            self.quotes.setdefault(name, phrase)
        self.grams.update(utterance.grams)
        self._words += len(utterance.words)
        self._echo += utterance.echo
        if restarts := _restarts(utterance.words):
            counts["false_start"] += restarts
        if utterance.after_key and self._lengths.count:  # it asked for the key
            counts["answers_key_presses"] += 1
        if self.has_said(utterance):
            counts["repeats_itself"] += 1
        self._said.update(_edges(utterance.words))
        self._add_length(utterance)
        self._add_timing(utterance)

    def has_said(self, utterance: JudgedTurn) -> bool:
        """Whether a turn starts or ends word for word as an earlier one did."""
        return not self._said.isdisjoint(_edges(utterance.words))

    def features(self) -> dict[str, float]:
        """Every signal but wording, by name. Few replies make a rate count for less."""
        found = {name: sqrt(min(count, MAX_CUE_COUNT)) for name, count in self.counts.items()}
        lengths, gaps = self._lengths, self._gaps
        found["opening_length"] = self._opening
        found["reply_length"] = lengths.total / (lengths.count + 1)
        found["short_replies"] = self._short_replies / (lengths.count + 1)
        found["echoes_our_words"] = 4 * self._echo / (lengths.count + 1)
        if lengths.count > 2:
            found["varied_reply_length"] = 2 * lengths.spread() - 1
        if self._opening_delay:
            found["opening_delay"] = self._opening_delay
        for name, count in self._timings.items():
            found[name] = 2 * count / (max(gaps.count, count) + 1)
        if gaps.count:
            found["brisk_pace"] = self._pace / (gaps.count + 1)
            found["reply_delay"] = gaps.total / (gaps.count + 1)
        if (guessed := self._estimated_gaps).count:
            found["estimated_reply_delay"] = guessed.total / (guessed.count + 1)
        if gaps.count > 2:
            found["steady_delay"] = 2 / (1 + (gaps.spread() / STEADY_SECONDS) ** 2) - 1
            found["varied_delay"] = min(gaps.spread(), 1.5) - STEADY_SECONDS
        return found

    @property
    def gram_value(self) -> float:
        """What each of `grams` counts for: less as more is said."""
        return 1 / sqrt(self._words + WORDING_PRIOR_WORDS)

    def _add_length(self, utterance: JudgedTurn) -> None:
        if utterance.continues and self._reply_words:
            self._count_reply(-1)
        else:
            self._reply_words = 0
        self._reply_words += len(utterance.words)
        self._count_reply(1)
        if self._lengths.count == 1:
            self._opening = self._lengths.total

    def _count_reply(self, times: int) -> None:
        length = log(min(self._reply_words, MAX_REPLY_WORDS) / TYPICAL_REPLY_WORDS)
        self._lengths.add(length, times)
        self._short_replies += times * (self._reply_words <= SHORT_REPLY_WORDS)

    def _add_timing(self, utterance: JudgedTurn) -> None:
        gap = utterance.gap
        if utterance.opening_delay is not None:
            self._opening_delay = min(utterance.opening_delay, 2.0) - TYPICAL_GAP_SECONDS
        if gap is not None:
            series = self._estimated_gaps if utterance.gap_is_estimated else self._gaps
            series.add(min(gap, LONG_PAUSE_SECONDS) - TYPICAL_GAP_SECONDS)
        if utterance.gap_is_estimated:
            gap = None
        if gap is not None and gap > 0:  # some exports start each turn where the last one ended
            self._pace += 1 if gap < BRISK_SECONDS else -0.5  # people are often slow too
        if utterance.cuts_in or (gap is not None and gap < OVERLAP_SECONDS):
            self._timings["cuts_in"] += 1
        elif gap is not None and gap < QUICK_SECONDS:
            self._timings["quick_replies"] += 1
        elif gap is not None and gap > LONG_PAUSE_SECONDS:
            self._timings["long_pauses"] += 1
