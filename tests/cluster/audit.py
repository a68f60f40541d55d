"""What must be true of a business's store and its caller's, whatever was done to them."""

import json
from collections import Counter, defaultdict
from datetime import datetime
from itertools import pairwise


async def unfinished(business, caller):
    """How many things either side has yet to settle."""
    queries = [
        (caller, "SELECT 1 FROM caller_pending WHERE record IS NOT NULL"),
        (caller, "SELECT 1 FROM jobs WHERE kind IN ('settle', 'countersign', 'close call')"),
        (business, "SELECT 1 FROM jobs WHERE kind LIKE 'resume%'"),
        (business, "SELECT 1 FROM business_settling"),
    ]
    return sum([len(await store.all(query)) for store, query in queries])


async def audit(business, caller, now):
    """Returns the number of receipts for each outcome, and of changes that were made by voice."""
    theirs, ours = await _receipts(business), await _receipts(caller)
    entries = await business.all(
        "SELECT state, reference, starts, ends, busy_until FROM calendar_entries"
    )
    booked = {entry[1]: entry[2:4] for entry in entries if entry[0] == "booked"}
    cancelled = {entry[1] for entry in entries if entry[0] == "cancelled"}
    spoken = await business.all(
        "SELECT reference FROM reception_agreements WHERE standing = 'done'"
    )
    by_voice = {reference for (reference,) in spoken}

    times = sorted(booked.values())
    assert all(first[1] <= second[0] for first, second in pairwise(times)), "a time given twice"
    assert not [entry for entry in entries if entry[0] == "held" and entry[4] > now], "a stuck hold"

    signed = {id_: each for id_, each in theirs.items() if each["outcome_channel"] == "atep"}
    heard = {id_: each for id_, each in ours.items() if each["outcome_channel"] == "atep"}
    assert signed == heard, "an outcome that only one side knows, or that only one signed"
    spoken_of = {each["reference"] for id_, each in ours.items() if id_ not in heard}
    assert spoken_of <= by_voice | set(booked) | cancelled, "a voice receipt with no booking"

    last = {each["reference"]: each for each in signed.values()}
    for reference in (last.keys() | booked.keys() | cancelled) - by_voice:
        assert reference in last, f"{reference} has no receipt"
        if last[reference]["outcome"] == "cancelled":
            assert reference in cancelled and reference not in booked
        else:
            start = datetime.fromisoformat(last[reference]["details"]["start"])
            assert booked[reference][0] == start.timestamp()
    return Counter(each["outcome"] for each in signed.values()) + Counter(by_voice=len(spoken))


async def audit_telling(business, caller, told):
    """Nobody booked twice, and each was told what was done for them. Counts the kinds of answer."""
    done = defaultdict(list)
    for receipt in (await _receipts(business)).values():
        done[receipt["principal"]["name"]].append(receipt)
    assert done.keys() <= told.keys()
    for name, answers in told.items():
        kinds, words = [kind for kind, _ in answers], " ".join(words for _, words in answers)
        booked = {each["reference"] for each in done[name] if each["outcome"] == "booked"}
        assert answers, f"{name} was told nothing"
        assert len(booked) <= 1, f"{name} booked twice"
        assert booked or not {"done", "earlier"} & set(kinds), f"{name} was told of no true booking"
        for receipt in () if "check" in kinds else done[name]:
            by_atep = receipt["outcome_channel"] == "atep"
            assert receipt["summary" if by_atep else "reference"] in words, f"{name} was not told"
    for (report,) in await caller.all("SELECT report FROM calls"):
        report = json.loads(report)
        unknown = any(outcome["status"] == "unknown" for outcome in report["outcomes"])
        assert not (unknown and report.get("mode") == "atep"), "a report that was never settled"
    return Counter(answers[0][0] for answers in told.values())


async def _receipts(store):
    rows = await store.all("SELECT id, receipt FROM receipts ORDER BY stored_at")
    return {id_: json.loads(receipt) for id_, receipt in rows}
