"""Changes an English turn's words, and not its meaning, as speakers and recognizers do."""

import random
import re

FILLER_CHANCE = 0.2
STUTTER_CHANCE = 0.1
SOUND_ALIKE_CHANCE = 0.2
LOST_SMALL_WORD_CHANCE = 0.12

_FILLERS = ("um", "uh", "er", "erm", "ah", "oh", "so", "well", "uh so", "um well")
_HESITATIONS = ("um", "uh", "er", "you know", "like")
_SMALL_WORDS = frozenset({"a", "an", "the", "to", "of", "for", "at", "on", "and", "just"})
# None of these turns a yes into a no, or the reverse.
_SOUND_ALIKE = (
    "to two too", "for four", "you're your", "there their they're", "it's its", "we're were",
    "we'll will", "right write", "eight ate", "one won", "week weak", "our are", "hear here",
    "by bye buy", "wait weight", "then than", "and an", "in and", "okay ok", "yeah ya yea",
    "check cheque", "whole hole", "new knew", "sent cent", "fine find", "billed build",
    "that's thats", "i'm im", "i've ive", "can't cant", "don't dont", "cancelled canceled",
)  # fmt: skip
_HEARD_AS = {word: group.split() for group in _SOUND_ALIKE for word in group.split()}
_IN_FULL = {
    r"\bcan't\b": "cannot",
    r"\bwon't\b": "will not",
    r"(?<!\bai)n't\b": " not",
    r"'re\b": " are",
    r"'ve\b": " have",
    r"'ll\b": " will",
    r"'m\b": " am",
    r"'d(?= like\b)": " would",
    r"\b(that|it|there|what)'s(?! been| gone| got)": r"\1 is",
}


def in_full(text: str) -> str:
    """Without contractions, as a formal speaker would say it."""
    for short, full in _IN_FULL.items():
        text = re.sub(short, full, text, flags=re.IGNORECASE)
    return text


def hesitant(text: str, chance: random.Random) -> str:
    """Perhaps with a filler, or with a word said twice."""
    words = text.split()
    if len(words) > 2 and chance.random() < STUTTER_CHANCE:
        at = chance.randrange(len(words) - 1)
        words.insert(at, words[at])
    if words and chance.random() < FILLER_CHANCE:
        at = chance.choice((0, chance.randrange(len(words))))
        words.insert(at, chance.choice(_HESITATIONS if at else _FILLERS))
    return " ".join(words)


def misheard(text: str, chance: random.Random) -> str:
    """With some small words lost, and some words written as others that sound the same."""
    words = text.split()
    if len(words) < 3:
        return text
    heard = []
    for word in words:
        plain, roll = word.lower(), chance.random()
        if plain in _HEARD_AS and roll < SOUND_ALIKE_CHANCE:
            heard.append(chance.choice(_HEARD_AS[plain]))
        elif plain not in _SMALL_WORDS or roll < 1 - LOST_SMALL_WORD_CHANCE:
            heard.append(word)
    return " ".join(heard)
