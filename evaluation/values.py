"""Scores the value grammars on other people's data: `python -m evaluation.values CORPORA`.

The grammars were tuned on the even-numbered lines of each file. The odd-numbered ones are scored
unless `--tuning` is given, which also lists every mistake.
"""

import argparse
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from offhook.language.names import read_name
from offhook.language.party import read_party
from offhook.language.times import read_times

Outcome = tuple[str, str, str]
"""What was scored, `right`, `missed` or `false`, and the turn with what was expected and read."""

_KINDS = {"date": "day", "time": "time", "party_size": "party", "number_of_seats": "party"}
_KINDS |= {"appointment_date": "day", "appointment_time": "time", "people": "party"}


def _question(kinds: set[str | None]) -> str | None:
    return "time" if "time" in kinds else "day" if "day" in kinds else None


def sgd(dialogue: dict) -> Iterator[Outcome]:
    """A value is right if it is read; a time with no AM or PM, if it is one of two candidates.

    A reading is false if the turn's acts lack it and no earlier turn gave it.
    """
    today, asked, known = date.fromisoformat(dialogue["today"]), set(), defaultdict(set)
    for turn in dialogue["turns"]:
        text, wanted = turn["text"], defaultdict(set)
        for act in turn["acts"]:
            if kind := _KINDS.get(act["slot"]):
                wanted[kind].update(act["values"])
                known[kind].update(act["values"])
        whens = read_times(text, asked=_question(asked))
        party = read_party(text, asked="party" in asked)
        read = {
            "day": [{when.day.written(today)} for when in whens if when.day],
            "time": [{f"{t:%H:%M}" for t in when.clock.candidates} for when in whens if when.clock],
            "party": [{str(party.size)}] if party else [],
        }
        for kind, readings in read.items():
            shown = f"{text} {wanted[kind]} {readings}"
            for value in wanted[kind]:
                yield kind, "right" if any(value in r for r in readings) else "missed", shown
            yield from ((kind, "false", shown) for r in readings if r.isdisjoint(known[kind]))
        asked = {_KINDS.get(act["slot"]) for act in turn["acts"] if act["act"] == "REQUEST"}


def restaurants8k(turn: dict) -> Iterator[Outcome]:
    """There are no values here, so a reading is right if it overlaps the labelled words."""
    text, asked = turn["text"], {_KINDS.get(slot) for slot in turn["asked"]}
    whens = read_times(text, asked=_question(asked))
    party = read_party(text, asked="party" in asked)
    read = {
        "day": [when for when in whens if when.day or when.first_day or when.last_day],
        "time": [when for when in whens if when.clock or when.earliest or when.latest],
        "party": [party] if party else [],
    }
    for kind, readings in read.items():
        spans = [span for span in turn["spans"] if _KINDS.get(span["slot"]) == kind]
        for span in spans:
            found = any(r.start < span["end"] and span["start"] < r.end for r in readings)
            yield kind, "right" if found else "missed", f"{text} {asked}"
        if readings and not spans:
            yield kind, "false", f"{text} {asked}"


def evi(turn: dict) -> Iterator[Outcome]:
    """Against the record that the speaker read from, so the recognizer's mistakes count too."""
    text = turn["text"]
    if turn["asked"] == "birth_date":
        days = [when.day for when in read_times(text, asked="day") if when.day and when.day.year]
        read = days[-1].written() if days else None
    else:
        name = read_name(text, asked=True)
        read = name and name.text
    same = read and read.lower().replace(" ", "") == turn["value"].lower().replace(" ", "")
    outcome = "right" if same else "false" if read else "missed"
    yield turn["asked"], outcome, f"{text} [{turn['value']}] {read}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--tuning", action="store_true")
    options = parser.parse_args()
    scorers = {"bookings_sgd": sgd, "turns_restaurants8k": restaurants8k, "turns_evi": evi}
    for name, score in scorers.items():
        lines = (options.corpora / f"{name}.jsonl").read_text("utf-8").splitlines()
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for line in lines[options.tuning :: 2]:
            for kind, outcome, shown in score(json.loads(line)):
                counts[kind][outcome] += 1
                if options.tuning and outcome != "right":
                    print(f"  {name} {kind} {outcome}: {shown}")
        for kind, n in sorted(counts.items()):
            print(f"{name} {kind}: {n['right']} right, {n['missed']} missed, {n['false']} false")


if __name__ == "__main__":
    main()
