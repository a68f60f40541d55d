import csv
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from subprocess import PIPE
from urllib.parse import urlsplit

import pytest

from offhook.cli import run

EXAMPLES = Path(__file__).parents[2] / "examples" / "calls"
CALL = {"turns": [{"speaker": "them", "text": "Hello?"}]}


@pytest.fixture
def judge(capsys):
    def judge(*arguments):
        code = run(["judge", *map(str, arguments)])
        return code, *capsys.readouterr()

    return judge


@pytest.fixture
def file(tmp_path):
    def file(*calls):
        lines = (call if isinstance(call, str) else json.dumps(call) for call in calls)
        (tmp_path / "calls").write_text("\r\n".join(lines), "utf-8-sig")
        return tmp_path / "calls"

    return file


def test_a_folder_gives_a_line_of_json_for_each_call_and_exits_0_whatever_the_verdicts(judge):
    code, out, err = judge(EXAMPLES, "--json")
    rows = [json.loads(line) for line in out.splitlines()]
    assert (code, err) == (0, "")
    assert [(row["id"], row["label"], row["done"]) for row in rows] == [
        ("yes-bot", "refused", False),
        ("a-person", "human_attested", True),
        ("another-day", "unverified", False),
        ("a-menu", "system_asserted", True),
        ("our-own-bot", "refused", False),
        ("bot-with-a-code", "agent_asserted", True),
    ]
    public = "id counterpart confidence decided_at label done reverify artifact reasons"
    assert list(rows[-1])[:9] == public.split()
    assert (rows[-1]["artifact"], rows[-1]["reverify"]) == ("KT49", True)


def test_many_calls_end_with_a_summary(judge):
    assert "6 of 6 calls were reported complete; 3 of those count." in judge(EXAMPLES)[1]


def test_a_bad_call_or_file_is_reported_and_the_rest_go_on(judge, file):
    path = file(CALL, {"turns": 3}, CALL)
    code, out, err = judge(path.with_name("absent"), path, "--json")
    assert (code, len(out.splitlines())) == (2, 2)
    assert f"{path}:2: not a valid Offhook call" in err
    assert "absent: No such file" in err


def test_a_batch_with_no_claim_says_so(judge, file):
    assert "--assume-complete" in judge(file(CALL))[2]
    assert "has the field ok" in judge(file(CALL), "--claim", "ok")[2]
    assert judge(file(CALL), "--assume-complete")[2] == ""
    assert "1 of 2 calls do not say" in judge(file(CALL, CALL | {"reported_complete": True}))[2]


def test_a_field_of_the_users_own_result_is_offered_as_the_claim(judge, file):
    turns = [{"speaker": "user", "text": "Hello?"}]
    path = file({"object": "call", "result": {"booked": True, "day": "Fri"}, "transcript": turns})
    for flags in (), ("--claim", "booked"):
        assert "with --claim result.booked, or" in " ".join(judge(path, *flags)[2].split())
    assert judge(path, "--claim", "result.booked")[2] == ""


def test_named_speakers_take_a_flag(judge, file):
    path = file("Sam: Hello?", "Agent: Hi.")
    assert "--us" in judge(path)[2]
    assert judge(path, "--us", "Agent")[0] == 0


def test_others_words_stay_text_in_a_spreadsheet_and_a_terminal(judge, file):
    path = file(CALL | {"id": ' =HYPERLINK("x")\n\x1b[2J[bold]'})
    [row] = csv.DictReader(judge(path, "--csv")[1].splitlines())
    assert row["id"] == '\'=HYPERLINK("x") \ufffd[2J[bold]'
    assert "\ufffd[2J[bold]" in judge(path)[1]


def test_a_folder_names_the_files_that_it_skips(judge, tmp_path):
    (tmp_path / "call.json").write_text(json.dumps(CALL))
    (tmp_path / "more.csv").write_text("id,label")
    code, out, err = judge(tmp_path, "--json")
    assert (code, len(out.splitlines())) == (0, 1)
    assert "note: skipped" in err
    assert "more.csv" in err.replace("\n", "")


def test_a_call_that_was_exported_twice_is_counted_once(judge, file):
    first, later = CALL | {"id": "a"}, CALL | {"id": "a", "reported_complete": True}
    _, out, err = judge(file(first, first, later, CALL | {"id": "b"}, CALL, CALL), "--json")
    assert [json.loads(line)["id"] for line in out.splitlines()] == ["a", "a", "b", None, None]
    assert "left out 1 " in err


def test_fields_of_the_export_become_columns(judge, file):
    call = {"orgId": "o", "customer": {"number": "+14635550100"}, "metadata": {"seats": [2, 4]}}
    path = file({"message": {"call": call}}, CALL)
    columns = ["--column", "customer.number", "--column", "metadata.seats", "--column", "metadata"]

    rows = list(csv.reader(judge(path, "--csv", *columns)[1].splitlines()))

    assert [row[-3:] for row in rows] == [
        ["export.customer.number", "export.metadata.seats", "export.metadata"],
        ["'+14635550100", "2 | 4", '{"seats": [2, 4]}'],
        ["", "", ""],
    ]
    assert '"export.customer.number":"+14635550100"' in judge(path, "--json", *columns)[1]
    assert "needs --csv or --json" in judge(path, *columns)[2]


RESTAURANT = EXAMPLES.with_name("restaurant")
CHECKED = RESTAURANT, "--records", RESTAURANT / "bookings.csv"


def test_records_decide_and_each_output_shows_what_was_agreed(judge):
    code, out, err = judge(*CHECKED, "--json")
    rows = [json.loads(line) for line in out.splitlines()]
    assert (code, err) == (0, "")
    assert [(row["id"], row["record"], row["done"]) for row in rows] == [
        ("booked", "found", True),
        ("never-written", "missing", False),
        ("an-hour-off", "differs", False),
        ("cancelled", "found", True),
        ("not-claimed", "found", False),
    ]
    assert (rows[0]["happened"], rows[0]["terms"]["day"]) == (True, "2030-03-15")
    first = next(csv.DictReader(judge(*CHECKED, "--csv")[1].splitlines()))
    assert [first[name] for name in ("happened", "terms.time", "record")] == [
        "true",
        "19:00",
        "found",
    ]
    shown = judge(*CHECKED)[1]
    assert "said to be done: 2030-03-15, 19:00, party of 2" in shown
    assert "Records: 3 found, 1 differs, 1 missing." in shown


@pytest.mark.parametrize(("share", "code"), [("50%", 0), ("51", 1), ("0.51", 1), ("most", 2)])
def test_too_small_a_share_of_claims_that_hold_fails(judge, share, code):
    assert judge(EXAMPLES, "--fail-under", share)[0] == code


def test_a_check_with_no_claims_does_not_pass(judge, file):
    assert judge(file(CALL), "--fail-under", "0")[0] == 1


def test_the_review_file_loads_nothing_and_overwrites_nothing(judge, tmp_path):
    out = tmp_path / "review.html"
    assert judge(EXAMPLES, "--html", out, "--doubtful")[0] == 0
    text = out.read_text("utf-8")
    assert ("yes-bot" in text, "a-person" in text) == (True, False)
    assert not re.search(r'(src|href)="(?!#|data:)', text)
    assert (judge(EXAMPLES, "--html", out)[0], out.read_text("utf-8")) == (2, text)


def test_vcons_that_it_prints_are_judged_the_same(judge, file):
    def verdicts(path):
        return [json.loads(line) | {"source": ""} for line in judge(path, "--json")[1].splitlines()]

    assert verdicts(file(*judge(EXAMPLES, "--vcon")[1].splitlines())) == verdicts(EXAMPLES)


def test_open_serves_the_page_until_ctrl_c(tmp_path):
    command = [sys.executable, "-m", "offhook", "judge", EXAMPLES, "--open"]
    no_browser = os.environ | {"BROWSER": "true"}
    with subprocess.Popen(command, cwd=tmp_path, env=no_browser, stderr=PIPE, text=True) as served:
        try:
            url = urlsplit(served.stderr.readline().split()[-1])
            with closing(HTTPConnection(url.netloc)) as browser:
                browser.request("GET", url.path)
                assert b"yes-bot" in browser.getresponse().read()
        finally:
            served.send_signal(signal.SIGINT)
        assert served.wait() == 0


def test_forced_colour_puts_no_progress_bar_in_a_pipe(judge, file, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")

    _, out, err = judge(file(CALL))

    assert "Judging" not in out + err
