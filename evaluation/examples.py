"""Turns a call into training examples that leave a model little to learn but who is speaking."""

import random
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from msgspec import Struct
from msgspec.structs import replace

from evaluation.data import Call
from offhook.calls.transcript import Turn
from offhook.calls.verdict import Counterpart
from offhook.language.words import digit_words
from offhook.verdict.cues import load_cues
from offhook.verdict.detector.features import DISCLOSURES, JudgedTurn, VoiceFeatures, read_turn

MAX_TURNS = 14  # of one voice; what follows in a long call adds only its topic
PREFIXES_WEIGHT = 0.5  # all of a voice's openings together, beside 1 for the whole
TAILS_WEIGHT = 0.5
LOST_WORD_CHANCE = 0.08
CUT_CHANCE = 0.3
SHORTEST_CUT_WORDS = 7
STARTS_ONLY_CHANCE = 0.2  # some platforms export only starts, in whole seconds


class Example(Struct, frozen=True):
    counterpart: Counterpart
    weight: float
    features: dict[str, float]
    grams: frozenset[str]
    gram_value: float


def examples_of(call: Call, seed: int) -> list[Example]:
    """Each voice whole, its openings and its endings; as recorded, in disguise and garbled."""
    chance = random.Random(f"{seed} {call.id}")
    turns = call.plain_turns()
    if call.source == "ivr_asterisk":  # its times are a recording's length, not a call's
        turns = [Turn(turn.speaker, turn.text) for turn in turns]
    elif chance.random() < STARTS_ONLY_CHANCE:
        turns = [Turn(t.speaker, t.text, t.start and round(t.start)) for t in turns]
    recorded = [
        (turn, labelled.voice or call.counterpart)
        for turn, labelled in zip(turns, call.turns, strict=True)
    ]
    disguised = [(_disguise(turn, voice), voice) for turn, voice in recorded]
    garbled = [(piece, voice) for turn, voice in recorded for piece in _garble(turn, chance)]
    versions = (recorded, disguised, garbled)
    return [
        replace(example, weight=example.weight / (2 * len(versions)))
        for version in versions
        for (before, _), (counterpart, utterances) in pairwise([(None, None), *_voices(version)])
        for example in _views(counterpart, utterances[:MAX_TURNS], before == "agent", chance)
    ]


def _garble(turn: Turn, chance: random.Random) -> list[Turn]:
    """As a poor line gives it: words lost, and the turn cut in two by a word of ours."""
    if turn.speaker != "them":
        return [Turn(turn.speaker, turn.text)]
    kept = [word for word in turn.text.split() if chance.random() > LOST_WORD_CHANCE]
    if len(kept) < SHORTEST_CUT_WORDS or chance.random() > CUT_CHANCE:
        return [Turn("them", " ".join(kept))]
    cut = chance.randrange(1, len(kept))
    return [
        Turn("them", " ".join(kept[:cut])),
        Turn("us", "yes"),
        Turn("them", " ".join(kept[cut:])),
    ]


def _disguise(turn: Turn, voice: Counterpart) -> Turn:
    """No times; a person's fillers dropped, as recognizers do; an agent hiding what it is."""
    if turn.speaker != "them":
        return Turn(turn.speaker, turn.text)
    spoken = digit_words(turn.text)
    hidden = {"human": ("filler",), "agent": DISCLOSURES}.get(voice, ())
    matches = [match for match in load_cues("detector").find(spoken) if match.name in hidden]
    dropped = {at for match in matches for at in range(match.start, match.end)}
    return Turn(turn.speaker, " ".join(w for at, w in enumerate(spoken) if at not in dropped))


def _voices(
    version: Sequence[tuple[Turn, Counterpart]],
) -> Iterator[tuple[Counterpart, list[JudgedTurn]]]:
    heard = [
        (voice, utterance)
        for (before, _), (turn, voice) in pairwise([(None, None), *version])
        if turn.speaker == "them" and (utterance := read_turn(turn, before))
    ]
    for voice, run in groupby(heard, key=lambda pair: pair[0]):
        yield voice, [utterance for _, utterance in run]


def _views(
    counterpart: Counterpart, utterances: list[JudgedTurn], called_in: bool, chance: random.Random
) -> Iterator[Example]:
    count = len(utterances)
    yield _example(counterpart, utterances, 1.0 if count > 1 else 2.0, called_in)
    if count == 1:
        return
    cuts = sorted({1, chance.randrange(1, count)})
    for cut in cuts:
        yield _example(counterpart, utterances[:cut], PREFIXES_WEIGHT / len(cuts), called_in)
    # The detector also judges turns apart from what came before, to find a change of voice.
    start = chance.randrange(1, count)
    yield _example(counterpart, utterances[start:], TAILS_WEIGHT / 2)
    yield _example(counterpart, [chance.choice(utterances[1:])], TAILS_WEIGHT / 2)


def _example(
    counterpart: Counterpart, utterances: list[JudgedTurn], weight: float, called_in: bool = False
) -> Example:
    voice = VoiceFeatures(called_in=called_in)
    for utterance in utterances:
        voice.add(utterance)
    return Example(counterpart, weight, voice.features(), frozenset(voice.grams), voice.gram_value)
