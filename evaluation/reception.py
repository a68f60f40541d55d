"""Books from other people's own sentences: `python -m evaluation.reception CORPORA`.

Each call is played to a real reception. It is right if the calendar ends with the wanted day, time
and party, and the reception asked for nothing that had been said, and heard the first yes. The
customer never corrects a read-back. The reader was trained on no line that is scored here. With
`--tuning`, the other lines are played in their place, and every mistake is listed.

SGD: the customer's sentences that give the day, time and party, in order, and then their own yes.
Restaurants-8k has single sentences and no values. Each answers the question that it fits.
Its labelled words are valued by `dateutil` and a few rules that share nothing with Offhook's
grammars, and a time with no AM or PM is right in either half of the day. A sentence that the rules
cannot value, or that is about a booking already made, is left out and counted.

Plain sentences give whatever the customer's own do not, and open a call whose first sentence does
not speak of booking.
"""

import argparse
import asyncio
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import NamedTuple

import msgspec
from dateutil import parser

from offhook.business.business import Business
from offhook.business.call import answer
from offhook.legs.leg import HungUp, Leg, SpeechStarted, WordsHeard
from offhook.legs.memory import MemoryNetwork
from offhook.server.config import Config
from offhook.testing.sandbox import BUSINESS_NUMBER, open_sandbox

TODAY = {"sgd": date(2019, 3, 1), "restaurants8k": date(2018, 4, 2)}
LARGEST_PARTY = 20
MAX_TURNS = 12

_KINDS = {"date": "day", "time": "time", "party_size": "party", "number_of_seats": "party"}
_KINDS |= {"appointment_date": "day", "appointment_time": "time", "people": "party"}
_QUESTIONS = {
    "yes": r"Is that right\?",
    "name": r"What name",
    "number": r"What phone number|number you're calling",
    "party": r"How many people",
    "when": r"What day and time",
    "day": r"Which day would",
    "time": r"What time would|Would that work",
}
_CHANGES = "cancel|change|resched|update|revis|amend|modif|switch|instead|alter"
_CHANGES += r"|\bmove|\bbooked|my (booking|reserv)"
_CHANGES += r"|(?<!can )(?<!could )(?<!may )\b(i|we) (have|had|made) (a|the) (booking|reserv)"
_NEAR_DAY = "today|tonight|tomorrow|this (morning|afternoon|evening)"
_BOOKS = "book|reserv|appointment|table"
_NUMBERS = [
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
]
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]


class Case(NamedTuple):
    sentences: list[tuple[str, set[str]]]
    """What the customer says about the booking, in order, and the items that each gives."""
    day: date
    times: tuple[time, ...]
    party: int | None
    yes: str = "Yes."


def is_held_out(key: str) -> bool:
    return zlib.crc32(key.encode()) % 10 == 0


def sgd(dialogue: dict) -> Case | None:
    """Up to the first read-back that they said yes to. None if they never said a day or a time."""
    values: dict[str, str] = {}
    sentences, read_back = [], False
    for turn in dialogue["turns"]:
        acts = {act["act"] for act in turn["acts"]}
        if turn["speaker"] == "them":
            read_back = "CONFIRM" in acts
            continue
        given = {
            _KINDS[act["slot"]]: act["values"][0]
            for act in turn["acts"]
            if act["act"] == "INFORM" and act["slot"] in _KINDS
        }
        if given:
            sentences.append((turn["text"], set(given)))
            values |= given
        elif read_back and "AFFIRM" in acts:
            if "time" not in values or "dontcare" in values.values():
                return None
            is_table = "restaurant" in dialogue["goal"]
            day = date.fromisoformat(values.get("day", dialogue["today"]))
            party = int(values.get("party", 2)) if is_table else None
            # A yes with a question in it is rightly asked again, so a bare one stands in for it.
            yes = turn["text"] if acts == {"AFFIRM"} else "Yes."
            return Case(sentences, day, (time.fromisoformat(values["time"]),), party, yes)
    return None


def restaurants8k(turn: dict) -> Case | None:
    """None if a labelled value cannot be worked out, or there are two of a kind."""
    if re.search(_CHANGES, turn["text"], re.IGNORECASE):
        return None
    values: dict[str, object] = {}
    for span in turn["spans"]:
        if kind := _KINDS.get(span["slot"]):
            words = turn["text"][span["start"] : span["end"]].lower().strip(" .")
            value = {"day": _day, "time": _time, "party": _party}[kind](words)
            if value is None or kind in values:
                return None
            values[kind] = value
    if "day" not in values and re.search(_NEAR_DAY, turn["text"], re.IGNORECASE):
        return None  # it names a day that was not labelled
    asked = {_KINDS.get(slot) for slot in turn["asked"]}
    if not asked and not re.search(_BOOKS, turn["text"], re.IGNORECASE):
        asked = set(values)
    usual = {"day": TODAY["restaurants8k"] + timedelta(40), "time": (time(19),), "party": 2}
    case = Case([], *(usual | values).values())  # type: ignore[arg-type]
    # Plain sentences lead the reception to ask what this sentence answered.
    before = {"time": ["party", "day"], "day": ["party"], "party": []}
    lead = next((before[kind] for kind in before if kind in asked), None)
    if lead is not None:
        lead = [kind for kind in lead if kind not in values]
        opening = " ".join(["I'd like to book a table.", *(_plain(case, kind) for kind in lead)])
        case.sentences.append((opening, set(lead)))
    case.sentences.append((turn["text"], set(values)))
    return case


def _in_digits(words: str) -> str:
    return re.sub(rf"\b({'|'.join(_NUMBERS)})\b", lambda m: str(_NUMBERS.index(m[0]) + 1), words)


def _party(words: str) -> int | None:
    """A number, or the sum of a list. "My wife and son" does not say if the speaker is coming."""
    members = [each.strip() for each in re.split(r",|\band\b", _in_digits(words)) if each.strip()]
    size, speaker = 0, any(each in ("me", "myself", "i") for each in members)
    for member in members:
        if found := re.fullmatch(r"(?:the |my |our |an? )?(\d+)(?: of my| of)?(?: (\w+))?", member):
            size += int(found[1]) * (2 if (found[2] or "").startswith("couple") else 1)
        elif re.fullmatch(r"me|myself|i|(?:my|our|a) (?!couple)\w*[^\Ws]", member):
            size += 1
        else:
            return None
    is_clear = speaker or "my" not in words.split()
    return size if is_clear and "chair" not in words and 0 < size <= LARGEST_PARTY else None


def _time(words: str) -> tuple[time, ...] | None:
    """Both halves of the day, where the words name neither."""
    words = re.sub(r"(?<=\d)\.(?=\d)", ":", _in_digits(words))
    words = re.sub(r" ?(?:in the (?:evening|afternoon)|tonight|at night)$", " pm", words)
    words = re.sub(r" ?in the morning$", " am", words)
    found = re.fullmatch(
        r"(?:(half|quarter)(?: (past|after|to))? )?(\d\d?)(?::([0-5]\d))?"
        r" ?(?:ish|hr|o'?clock)? ?(?:([ap])\.?m)?",
        words,
    )
    if not found or int(found[3]) > 23:
        return None
    hour = int(found[3])
    minutes = int(found[4] or 0) + {"half": 30, "quarter": 15, None: 0}[found[1]] * (
        -1 if found[2] == "to" else 1
    )
    halves = {"a": [0], "p": [12], None: [12, 0]}[found[5]]
    hours = [hour] if hour > 12 else [hour % 12 + half for half in halves]
    return tuple(time(*divmod((each * 60 + minutes) % (24 * 60), 60)) for each in hours)


def _day(words: str) -> date | None:
    today, words = TODAY["restaurants8k"], _in_digits(words)
    near = {"today": 0, "tonight": 0, "this evening": 0, "tomorrow": 1, "in a week": 7}
    near |= {"day after tomorrow": 2, "the day after tomorrow": 2}
    if words in near:
        return today + timedelta(near[words])
    if found := re.fullmatch(r"in (\d+) days?|(\d+) days? from (?:now|today)", words):
        return today + timedelta(int(found[1] or found[2]))
    if words in _WEEKDAYS:
        ahead = (_WEEKDAYS.index(words) - today.weekday()) % 7
        return today + timedelta(ahead) if ahead else None
    if not re.search(r"\d(?:st|nd|rd|th)|[a-z]{3} \d|\d [a-z]{3}|\d{4}", words):
        return None
    with suppress(ValueError, OverflowError):
        day = parser.parse(words, default=datetime.combine(today, time())).date()
        if day < today and not re.search(r"\d{4}", words):
            has_month = re.search("jan|feb|mar", words)
            day = day.replace(year=day.year + 1) if has_month else day.replace(month=day.month + 1)
        named = [at for at, name in enumerate(_WEEKDAYS) if name[:3] in words]
        if named in ([], [day.weekday()]) and 0 <= (day - today).days < 365:
            return day
    return None


def _plain(case: Case, kind: str) -> str:
    day, clock = (
        f"On {case.day:%B} {case.day.day}.",
        f"At {case.times[0]:%I:%M %p}.".replace(" 0", " "),
    )
    return {"day": day, "time": clock, "party": f"For {case.party} people."}[kind]


def settings(*, tables: bool, sgd_hours: bool) -> Config:
    """Open at every time that the corpus asks for, with a start every five minutes."""
    desk: dict = {"timezone": "UTC", "step_minutes": 5, "notice_minutes": 0}
    desk["hours"] = {"daily": "00:00-24:00"}
    if sgd_hours:
        desk["hours"] = {"daily": "10:30-23:30" if tables else "08:00-20:00"}
    if tables:
        desk["tables"] = [{"name": "Long", "seats": LARGEST_PARTY}]
    else:
        desk["services"] = [{"id": "visit", "name": "Consultation", "minutes": 30}]
    business = {"name": "Example", "email": "desk@shop.example", "numbers": [BUSINESS_NUMBER]}
    business |= {"desk": desk, "voice_bookings": 10**6, "voice_per_number": 10**6}
    return msgspec.convert({"business": business}, Config, dec_hook=lambda kind, value: kind(value))


async def play(case: Case, business: Business, network: MemoryNetwork) -> tuple[str, list[str]]:
    """`right`, `asked again`, `not booked` or `wrong slot`, and the call."""
    leg, far = network.connect("+14635550142", BUSINESS_NUMBER)
    answering = asyncio.create_task(answer(business, far))
    log, heard = [], await _listen(leg, 3)
    left, given, asked, again = list(case.sentences), set(), Counter(), False
    if not re.search(_BOOKS, left[0][0], re.IGNORECASE):
        left.insert(
            0, (f"I'd like to book {'a table' if case.party else 'an appointment'}.", set())
        )
    fixed = {"name": "Alex Example", "number": "463 555 0142", "yes": case.yes}
    while heard is not None and len(log) < 2 * MAX_TURNS and "You're booked" not in heard:
        question = next((name for name, form in _QUESTIONS.items() if re.search(form, heard)), None)
        wanted = {"day", "time"} if question == "when" else {question}
        if question in ("name", "number") or (question == "yes" and not left):
            words = fixed[question]
            asked[question] += 1
            again |= asked[question] > 1
        elif left:  # what they had yet to say, whatever we asked
            again |= wanted <= given or "didn't catch" in heard
            words, items = left.pop(0)
            given |= items
        elif question and not wanted <= given:
            words = " ".join(_plain(case, kind) for kind in sorted(wanted - given))
            given |= wanted
        else:
            again = True
            break
        await leg.say(words)
        heard = await _listen(leg, 1)
        log += [f"  > {words}", f"    {heard}"]
    await leg.hang_up()
    report = await answering
    made = [await business.desk.lookup(each.reference or "") for each in report.outcomes]
    slots = [(b.start.date(), b.start.time(), b.service) for b in made if b]
    service = f"table-{case.party}" if case.party else "visit"
    if slots and slots not in ([(case.day, each, service)] for each in case.times):
        return "wrong slot", log
    return "asked again" if again else "right" if slots else "not booked", log


async def _listen(leg: Leg, pause: float) -> str | None:
    said, wait = [], 8.0
    with suppress(TimeoutError):
        while not isinstance(event := await asyncio.wait_for(leg.next_event(), wait), HungUp):
            said += [event.text] if isinstance(event, WordsHeard) else []
            wait = 120 if isinstance(event, SpeechStarted) else pause
        return None
    return " ".join(said)


async def score(case: Case, corpus: str) -> tuple[str, list[str]]:
    network, now = MemoryNetwork(), datetime.combine(TODAY[corpus], time(0, 0, 1), UTC)
    config = settings(tables=case.party is not None, sgd_hours=corpus == "sgd")
    async with open_sandbox(config, now, network.phone(BUSINESS_NUMBER)) as node:
        return await play(case, node.business, network)


def cases(corpora: Path, corpus: str, *, tuning: bool) -> Iterator[Case | None]:
    """None for a line that is about a booking, and cannot be played."""
    name = "bookings_sgd.jsonl" if corpus == "sgd" else "turns_restaurants8k.jsonl"
    for line in map(json.loads, (corpora / name).read_text("utf-8").splitlines()):
        if is_held_out(line["id" if corpus == "sgd" else "text"]) == tuning:
            continue
        if corpus == "sgd" and line["happened"]:
            yield sgd(line)
        elif corpus != "sgd" and any(span["slot"] in _KINDS for span in line["spans"]):
            yield restaurants8k(line)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("corpora", type=Path)
    options.add_argument("--tuning", action="store_true")
    options.add_argument("--every", type=int, default=1, help="play only each Nth line")
    options.add_argument("--skip", type=int, default=0, help="begin at this line")
    arguments = options.parse_args()
    for corpus in TODAY:
        found = list(cases(arguments.corpora, corpus, tuning=arguments.tuning))
        found = found[arguments.skip :: arguments.every]
        counts: Counter[str] = Counter()
        for case in filter(None, found):
            grade, log = asyncio.run(score(case, corpus))
            counts[grade] += 1
            if arguments.tuning and grade != "right":
                print(f"{grade}: {case.day} {case.times[0]} {case.party}", *log, sep="\n")
        share = counts["right"] / counts.total()
        print(f"{corpus}: {share:.1%} of {counts.total()} right, {dict(counts)}")
        print(f"  {found.count(None)} more could not be played")


if __name__ == "__main__":
    main()
