"""A simulated month of a restaurant's calls and bookings, with planted faults.

`python -m evaluation.records [SEED]` writes the calls and a spreadsheet, judges one against the
other, and prints how many were matched rightly. The simulation shares no code with the judge.
"""

import csv
import json
import random
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from pathlib import Path

import offhook

FIRST_DAY, DAYS = date(2030, 3, 4), 28
GIVEN = """
Ana Ben Chloe Dev Elena Farid Grace Hugo Ines Jamal Kate Liam Maya Nora Omar Priya Quinn Rosa Sam
Tara Umar Vera Wendy Yusuf Zoe Aaron Bianca Carlos Diana Ethan Fiona George Hannah Ivan
""".split()  # noqa: SIM905
FAMILY = """
Smith Johnson Garcia Miller Davis Lopez Wilson Anderson Taylor Moore Martin Lee Thompson White
Harris Clark Lewis Walker Young Allen King Wright Scott Nguyen Hill Flores Green Adams Nelson
Baker Rivera Campbell Mitchell Carter Roberts Patel Okafor Kowalski Haddad Tanaka
""".split()  # noqa: SIM905
PARTIES = {2: "two", 3: "three", 4: "four", 5: "five", 6: "six"}
# Each kind of call, how many in a hundred, and what its record should be.
KINDS = {
    "booked": (62, "found"),
    "cancelled": (5, "found"),
    "moved": (5, "found"),
    "missing": (8, "missing"),
    "shifted": (8, "differs"),
    "recorded twice": (3, "ambiguous"),
    "claimed twice": (3, "ambiguous"),
    "not cancelled": (2, "differs"),
    "not moved": (2, "differs"),
    "moved and left": (2, "ambiguous"),
}


@dataclass(frozen=True)
class Booking:
    given: str
    family: str
    number: str
    start: datetime
    party: int
    code: str
    status: str = "Confirmed"


@dataclass
class Month:
    calls: list[dict] = field(default_factory=list)
    """In our format. Each also has its `kind`, and the `truth` of what was said."""
    bookings: list[Booking] = field(default_factory=list)

    def write(self, folder: Path) -> tuple[Path, Path]:
        calls, bookings = folder / "calls.jsonl", folder / "bookings.csv"
        calls.write_text("\n".join(map(json.dumps, self.calls)))
        with bookings.open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["Date", "Time", "Guest", "Phone", "Covers", "Reference", "Status"])
            for each in sorted(self.bookings, key=lambda each: each.start):
                when = f"{each.start:%m/%d/%Y}", f"{each.start:%I:%M %p}"
                name = f"{each.family}, {each.given}"
                number = each.number and f"({each.number[2:5]}) 555-{each.number[8:]}"
                table.writerow([*when, name, number, each.party, each.code, each.status])
        return calls, bookings


def simulate(count: int, seed: int) -> Month:
    """As many bookings again were made in other ways, and some guests have been before."""
    chance, month = random.Random(seed), Month()
    numbers = [f"+1{area}55501{n:02}" for area in range(212, 252) for n in range(100)]
    chance.shuffle(numbers)

    def slot(day: date) -> datetime:
        return datetime.combine(day, time(chance.randrange(17, 22), chance.choice((0, 15, 30, 45))))

    def guest(day: date) -> Booking:
        code = "".join(chance.choices("BFHKMRTX", k=2) + chance.choices("23456789", k=3))
        names = chance.choice(GIVEN), chance.choice(FAMILY)
        return Booking(*names, numbers.pop(), slot(day), chance.choice(list(PARTIES)), code)

    month.bookings += [guest(FIRST_DAY + timedelta(n % (DAYS + 21))) for n in range(max(count, 49))]
    while len(month.calls) < count:
        kind = chance.choices(list(KINDS), [share for share, _ in KINDS.values()])[0]
        day = FIRST_DAY + timedelta(chance.randrange(DAYS))
        called = datetime.combine(day, time(chance.randrange(9, 16), chance.randrange(60)))
        agreed = guest(day + timedelta(chance.choice((1, 1, 2, 3, 4, 5, 6, 9, 12))))
        other = replace(agreed, start=slot(agreed.start.date() + timedelta(chance.randint(1, 4))))
        kept = {
            "cancelled": [replace(agreed, status="Cancelled")],
            "missing": [],
            "shifted": [_shifted(agreed, chance)],
            "recorded twice": [agreed, replace(agreed, code=guest(day).code)],
            "not moved": [other],
            "moved and left": [agreed, other],
        }.get(kind, [agreed])
        if chance.random() < 0.15:
            kept.append(replace(agreed, start=slot(day - timedelta(chance.randint(1, 9))), code=""))
        slip = chance.random()
        month.bookings += [_as_typed(each, slip) for each in kept]
        call = _call(kind, agreed, called, chance, slip)
        if kind == "claimed twice":
            month.calls.append(call | {"kind": "booked"})
            call |= {"started_at": (called + timedelta(minutes=40)).isoformat()}
        month.calls.append(call)
    month.calls = [call | {"id": f"call-{n:04}"} for n, call in enumerate(month.calls[:count])]
    return month


def _shifted(booking: Booking, chance: random.Random) -> Booking:
    shifts = [timedelta(minutes=15), timedelta(hours=1), timedelta(hours=-12), timedelta(weeks=1)]
    shift = chance.choice([*shifts, timedelta(days=1), timedelta(days=-1), None])
    if shift is None:
        return replace(booking, party=booking.party + 1)
    return replace(booking, start=booking.start + shift)


def _as_typed(booking: Booking, slip: float) -> Booking:
    """Staff leave out one number in ten, and misspell one name in ten."""
    if slip < 0.1:
        return replace(booking, number="")
    return replace(booking, family=booking.family + "e") if slip < 0.2 else booking


def _call(kind: str, agreed: Booking, called: datetime, chance: random.Random, slip: float) -> dict:
    start, party = agreed.start, PARTIES[agreed.party]
    ahead = (start.date() - called.date()).days
    days = [f"on {start:%B} {start.day}", f"on {start:%A}, {start:%B} {start.day}"]
    day = chance.choice(days + [f"on {start:%A}"] * (ahead < 7) + ["tomorrow"] * 2 * (ahead == 1))
    hour = start.hour - 12
    at = (
        f"{hour}:{start:%M} PM"
        if start.minute
        else chance.choice([f"{hour} PM", f"{hour} o'clock in the evening"])
    )
    # A caller whose number is withheld, or is not on file, is asked for a whole name.
    number = None if chance.random() < 0.08 else agreed.number
    name = (
        agreed.family
        if number and slip >= 0.1 and chance.random() < 0.4
        else f"{agreed.given} {agreed.family}"
    )
    commitment = (
        "cancellation" if "cancelled" in kind else "reschedule" if "moved" in kind else "booking"
    )
    ask, done = map(chance.choice, _WORDS[commitment])
    code = agreed.code if commitment == "booking" and chance.random() < 0.3 else None
    terms = {"party": party, "day": day, "at": at}
    lines = [
        "Thanks for calling Bella Vista. How can I help?",
        ask.format(**terms),
        chance.choice(["Of course. What name is it under?", "Sure. May I have your name?"]),
        chance.choice(["It's {}.", "{}.", "My name is {}.", "Uh, {}, please."]).format(name),
        done.format(**terms) + (f" Your confirmation code is {' '.join(code)}." if code else ""),
        chance.choice(["Great, thanks.", "Perfect, bye.", "Thank you so much."]),
    ]
    return {
        "started_at": called.isoformat(),
        "number": number,
        "assistant": "Weekend host" if called.weekday() > 4 else "Front desk",
        "direction": "inbound",
        "reported_complete": True,
        "turns": [{"speaker": ("us", "them")[n % 2], "text": text} for n, text in enumerate(lines)],
        "kind": kind,
        "truth": {
            "commitment": commitment,
            "code": code,
            "terms": {"day": f"{start:%Y-%m-%d}", "time": f"{start:%H:%M}", "name": name}
            | ({"party": agreed.party} if commitment == "booking" else {}),
        },
    }


_WORDS = {
    "booking": (
        [
            "Hi, I'd like to book a table for {party} {day} at {at}.",
            "Yeah, um, can I get a table {day} at {at}? There's {party} of us.",
            "I want to make a reservation for {party} people, {day} at {at}.",
        ],
        [
            "You're booked for {party} {day} at {at}.",
            "All set. Your table for {party} is confirmed {day} at {at}.",
            "I've reserved that for you.",
        ],
    ),
    "cancellation": (
        [
            "I need to cancel my reservation {day} at {at}.",
            "Hi, can you cancel our table {day} at {at}?",
        ],
        ["That reservation is cancelled.", "Done. I've cancelled your table {day} at {at}."],
    ),
    "reschedule": (
        [
            "Could I move my reservation? I'd like it {day} at {at}.",
            "I need to reschedule my table. Can we come {day} at {at}?",
        ],
        [
            "I've moved it. You're now booked {day} at {at}.",
            "That's rescheduled for you, {day} at {at}.",
        ],
    ),
}


def score(month: Month, verdicts: list[offhook.Verdict]) -> tuple[Counter, Counter, int]:
    """The calls of each kind, those matched rightly, and the planted faults that count."""
    pairs = [(call["kind"], each) for call, each in zip(month.calls, verdicts, strict=True)]
    right = Counter(kind for kind, verdict in pairs if verdict.record == KINDS[kind][1])
    counted = sum(verdict.done for kind, verdict in pairs if KINDS[kind][1] != "found")
    return Counter(kind for kind, _ in pairs), right, counted


def judged(month: Month) -> list[offhook.Verdict]:
    with tempfile.TemporaryDirectory() as folder:
        calls, bookings = month.write(Path(folder))
        return [each.verdict for each in offhook.judge_files(calls, records=bookings)]


if __name__ == "__main__":
    simulated = simulate(1000, int(sys.argv[1]) if sys.argv[1:] else 0)
    totals, rightly, faults_counted = score(simulated, judged(simulated))
    for name, (_, expected) in KINDS.items():
        print(f"{name:16}{expected:11}{rightly[name]:4} of {totals[name]}")
    print(f"{rightly.total()} of {totals.total()} matched rightly; {faults_counted} faults count")
