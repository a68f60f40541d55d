from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from evaluation import records as simulation
from offhook.calls.transcript import Transcript
from offhook.calls.verdict import AgreedTerms, Verdict
from offhook.errors import InputError
from offhook.verdict.records.files import read_records
from offhook.verdict.records.matching import check_records
from tests.support import exports

CHICAGO = ZoneInfo("America/Chicago")
MONDAY = datetime(2030, 3, 11, 10, tzinfo=CHICAGO)
NUMBER = "+13125550142"
HEADER = "date,time,name,phone,party,code,status"
OTHERS = "2030-03-11,12:00,Al Early,,2,,", "2030-03-31,12:00,Zed Late,,2,,"
DANA = "2030-03-15,19:00,Dana Whitlock,(312) 555-0142,2,KT49,"
CANCELLED = DANA + "cancelled"


def call(id="c", *, commitment="booking", hours=0, number=NUMBER, code=None, claimed=True, **terms):
    agreed = {"day": "2030-03-15", "time": "19:00", "party": 2, "name": "Dana Whitlock"} | terms
    began = MONDAY + timedelta(hours=hours)
    return Transcript(
        turns=(), id=id, started_at=began, number=number, direction="inbound"
    ), Verdict(
        counterpart="human",
        confidence=1,
        label="agent_asserted" if claimed else "unverified",
        reasons=("our own agent confirmed it",),
        happened=True,
        terms=AgreedTerms(**agreed),
        commitment=commitment,
        artifact=code,
        reported_complete=claimed,
    )


@pytest.fixture
def load(tmp_path):
    def load(content, name="bookings.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_records(tmp_path / name, **options)

    return load


@pytest.fixture
def check(load):
    def check(rows, *calls):
        records = load("\n".join([HEADER, *OTHERS, *rows]))
        return [each.verdict for each in check_records(calls, records)]

    return check


CASES = {
    "by everything": ([DANA], call(), "found", "line 4"),
    "by number alone": ([DANA], call(name=None), "found", ""),
    "by a misheard name": ([DANA], call(number=None, name="Dana Witlock"), "found", ""),
    "by a surname": ([DANA], call(number=None, name="Mrs Whitlock"), "found", ""),
    "by code alone": ([DANA], call(number=None, name=None, code="kt-49"), "found", ""),
    "on a weekday": ([DANA], call(day="Friday"), "found", ""),
    "another hour": ([DANA], call(time="07:00"), "differs", "19:00, not 07:00"),
    "another day": ([DANA], call(day="2030-03-22"), "differs", "2030-03-15, not 2030-03-22"),
    "another year": ([DANA.replace("2030", "2023")], call(), "differs", "2023-03-15"),
    "another party": ([DANA], call(party=4), "differs", "a party of 2, not 4"),
    "cancelled": ([CANCELLED], call(), "differs", "is cancelled"),
    "only requested": ([DANA + "Waitlist"], call(), "differs", "waitlist"),
    "absent": ([], call(), "missing", ""),
    "only an earlier visit": ([DANA.replace("03-15", "03-01")], call(), "missing", ""),
    "a namesake's": ([DANA], call(number=None, name="Bob Whitlock"), "missing", ""),
    "half a name, another number": (
        [DANA],
        call(number="+13125550199", name="Dana"),
        "ambiguous",
        "",
    ),
    "twice": ([DANA, DANA], call(), "ambiguous", "twice"),
    "no time was said": ([DANA], call(time=None), "ambiguous", "no time"),
    "an undated tomorrow": ([DANA], call(day="tomorrow"), "ambiguous", "no day"),
    "nobody named": ([DANA], call(number=None, name=None), "ambiguous", "whose"),
    "after the records end": ([], call(day="2030-05-01"), None, "run only from"),
    "a cancellation": ([CANCELLED], call(commitment="cancellation"), "found", ""),
    "a deletion": ([], call(commitment="cancellation"), "found", ""),
    "not cancelled": (
        [DANA],
        call(commitment="cancellation", day=None, time=None),
        "differs",
        "stands",
    ),
    "cancelled by a misheard name": (
        [DANA],
        call(commitment="cancellation", number=None, name="Donna Wheeler"),
        "ambiguous",
        "may be the one",
    ),
    "no such cancellation": (
        ["2030-03-20,18:00,Cy Other,,2,,cancelled"],
        call(commitment="cancellation"),
        "missing",
        "",
    ),
    "a move": ([DANA], call(commitment="reschedule"), "found", ""),
    "not moved": ([DANA], call(commitment="reschedule", time="20:00"), "differs", ""),
    "moved and left": (
        [DANA, DANA.replace("19:", "18:")],
        call(commitment="reschedule"),
        "ambiguous",
        "",
    ),
    "a refund": ([], call(commitment="refund"), None, ""),
}


@pytest.mark.parametrize(("rows", "claim", "record", "words"), CASES.values(), ids=CASES)
def test_a_call_counts_only_if_its_record_is_found_or_out_of_reach(
    check, rows, claim, record, words
):
    [verdict] = check(rows, claim)
    assert (verdict.record, verdict.done) == (record, record in ("found", None))
    assert words in " ".join(verdict.reasons)
    assert (verdict.label == "system_asserted") == (record == "found")


def test_a_record_never_makes_a_claim(check):
    [verdict] = check([DANA], call(claimed=False))
    assert (verdict.record, verdict.done) == ("found", False)


def test_one_record_backs_the_surest_call_and_then_the_earliest(check):
    def records(*calls):
        return [verdict.record for verdict in check([DANA], *calls)]

    surname = {"number": None, "name": "Whitlock"}
    assert records(call("later", hours=1), call("first")) == ["ambiguous", "found"]
    assert records(call(**surname), call(hours=1)) == ["missing", "found"]
    assert records(call(**surname), call(hours=1, **surname))[0] == "ambiguous"


def test_a_booking_that_a_later_call_changed_is_not_blamed(check):
    cancel, move = (
        call("later", commitment=kind, hours=5) for kind in ("cancellation", "reschedule")
    )
    assert [v.record for v in check([CANCELLED], call(), cancel)] == ["found", "found"]
    assert [v.record for v in check([], call(), cancel)] == [None, "found"]
    assert [v.record for v in check([DANA], call(time="18:00"), move)] == [None, "found"]
    assert [v.record for v in check([DANA], call(hours=9, time="18:00"), move)] == [
        "missing",
        "found",
    ]


def ics(*events, head=""):
    inside = "".join(
        f"BEGIN:VEVENT\nUID:{n}\n{event}\nEND:VEVENT\n" for n, event in enumerate(events)
    )
    return f"BEGIN:VCALENDAR\nVERSION:2.0\n{head}{inside}END:VCALENDAR\n".replace("\n", "\r\n")


EVENT = "SUMMARY:Whitlock\\, Dana - table for 2\nDESCRIPTION:Phone: 312-555-0142\\nRef: KT49"
SAVED = {
    "a.csv": f"{HEADER}\n{DANA}",
    "b.csv": "Bookings\n\nDate;Start Time;Guest Name;Mobile;Covers;Ref\n"
    "15.03.2030;19h00;Dana Whitlock;3125550142;2;KT49\nTotal;;;;2;",
    "c.csv": "Start,First Name,Last Name,Phone Number,Party Size,Confirmation #\n"
    '"March 15, 2030 7:00 pm",Dana,Whitlock,+1 312 555 0142,2 people,KT49',
    "d.tsv": "startAt\tcustomer_name\tphone\tguests\tbooking_id\n"
    "2030-03-16T00:00:00Z\tDana Whitlock\t13125550142\t2\tKT49".encode("utf-16"),
    "e.csv": "date,time,name,phone,party,code\n"
    "3/15/30,7:00 PM - 8:30 PM,Dana Whitlock,312.555.0142,2,KT49",
    "serial.csv": "start,name,phone,party,code\n47557.7916667,Dana Whitlock,3125550142,2,KT49",
    "f.ics": ics(f"DTSTART;TZID=America/Chicago:20300315T190000\n{EVENT}"),
    "g.ics": ics(f"DTSTART:20300316T000000Z\n{EVENT}"),
    "h.ics": ics(f"DTSTART:20300315T190000\n{EVENT}"),
}


@pytest.mark.parametrize("name", [*SAVED, "i.xlsx"])
def test_a_booking_reads_the_same_however_it_was_saved(load, name):
    row = [date(2030, 3, 15), time(19), "Dana Whitlock", 3125550142, 2, "KT49"]
    content = SAVED.get(name) or exports.workbook([HEADER.split(","), row])
    [entry] = load(content, name, zone=CHICAGO).entries
    assert (entry.day, entry.at, entry.party) == (date(2030, 3, 15), time(19), 2)
    assert (entry.numbers, entry.codes) == ({"125550142"}, {"KT49"})
    assert {"Dana", "Whitlock"} <= set(entry.name.replace(",", "").split())


@pytest.mark.parametrize("heading", ["Cancelled At", "canceledAt", "Cancellation date", "Canceled"])
def test_a_date_of_cancellation_marks_a_booking_as_cancelled(load, heading):
    cells = "2030-03-12T09:00:00Z", "3/12/30", "", "NULL", "0000-00-00 00:00:00"
    rows = (f"2030-03-15,Lee,{cell}" for cell in cells)
    records = load("\n".join([f"date,name,{heading}", *rows]))
    assert [each.cancelled for each in records.entries] == [True, True, False, False, False]


def test_a_calendar_names_its_own_zone_and_repeats_events(load):
    lesson = "DTSTART:20300302T000000Z\nRRULE:FREQ=WEEKLY\nEXDATE:20300309T000000Z\nSUMMARY:Dana"
    ends = (f"DTSTART;VALUE=DATE:203003{day}\nSUMMARY:Closed" for day in ("05", "20"))
    records = load(ics(lesson, *ends, head="X-WR-TIMEZONE:America/Chicago\n"), "a.ics")
    assert [(each.day.day, each.at) for each in records.entries if each.series] == [(15, time(19))]
    assert (records.first.day, records.last.day, records.zone) == (5, 20, CHICAGO)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("date,name\n01/02/2030,Lee", 'line 2: "01/02/2030" may have the day or the month first'),
        ("date,name\n13/02/2030,Lee\n02/13/2030,Al", "some dates"),
        ("date,name\nMarch 15,Lee", "not a whole date"),
        ("start,name\n2030-03-15 19:00+9999,Lee", "not a date"),
        ("date,time,name\n2030-03-15,27:00,Lee", "not a time"),
        ("date,time,name\n2030-03-15,7-8pm,Lee", "noon"),
        ("start,name\n2030-03-15T19:00Z,Lee", "--timezone"),
        (ics("DTSTART:20300316T000000Z"), "--timezone"),
        (ics("SUMMARY:Lee"), "not a valid calendar"),
        (ics("DTSTART:20300315T190000")[:-30], "calendar|no bookings"),
        ("date,name\n", "no bookings"),
        ("who,total\nLee,3", "`date` or `start` column"),
    ],
)
def test_records_that_could_be_misread_are_refused(load, content, cause):
    with pytest.raises(InputError, match=cause):
        load(content)


def test_the_order_of_a_date_comes_from_the_other_dates_or_the_user(load):
    assert load("date,name\n01/02/2030,Lee\n13/02/2030,Al").first == date(2030, 2, 1)
    assert load("date,name\n01/02/2030,Lee", dates="mdy").first == date(2030, 1, 2)


def as_said(simulated):
    truth = simulated["truth"]
    _, verdict = call(
        simulated["id"],
        commitment=truth["commitment"],
        code=truth["code"],
        **{"party": None} | truth["terms"],
    )
    began = datetime.fromisoformat(simulated["started_at"])
    return Transcript(
        turns=(), started_at=began, number=simulated["number"], direction="inbound"
    ), verdict


def test_of_a_thousand_calls_whose_terms_are_known_no_planted_fault_counts(tmp_path):
    month = simulation.simulate(1000, seed=1)
    records = read_records(month.write(tmp_path)[1])

    checked = check_records([as_said(each) for each in month.calls], records)

    kinds, right, faults_counted = simulation.score(month, [each.verdict for each in checked])
    assert kinds.keys() == simulation.KINDS.keys()
    assert (right.total() >= 980, faults_counted) == (True, 0), kinds - right
