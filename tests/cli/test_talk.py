"""`offhook talk`, with its lines piped in."""

import subprocess

import pytest

from tests.support.commands import shell_environment

BUSINESS = """
[business]
name = "Juniper Hair"
email = "desk@juniper.example"
numbers = ["+14635550100"]
answers = [{ question = "Is there parking?", answer = "Park behind the shop." }]
[business.desk]
timezone = "America/Chicago"
hours = { daily = "9am-6pm" }
services = [{ id = "haircut", name = "Haircut", minutes = 45 }]
"""
CALLER = """
[caller]
name = "Example Assistant"
email = "it@caller.example"
principal = { name = "Alex Example", contact = "+14635550142" }
"""


@pytest.fixture
def talk(tmp_path):
    def run(settings, lines, *arguments):
        (tmp_path / "offhook.toml").write_text(settings)
        return subprocess.run(
            ["offhook", "talk", *arguments],
            input="".join(f"{line}\n" for line in lines),
            cwd=tmp_path,
            env=shell_environment(),
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )

    return run


def test_a_booking_is_typed_and_nothing_is_kept(talk, tmp_path):
    lines = [
        "Is there parking?",
        "",
        "Book a haircut tomorrow at ten",
        "Kim Lee",
        "this one",
        "yes",
    ]
    done = talk(BUSINESS + CALLER, lines)
    assert done.returncode == 0, done.stderr
    for shown in ("Park behind the shop.", "Are you still there?", "booked: Booked: Haircut"):
        assert shown in done.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["offhook.toml"]


@pytest.mark.parametrize(
    ("reply", "code"),
    [("Yes, we close at nine tonight.", 0), (None, 1)],
)
def test_with_a_task_you_answer_your_own_caller(talk, reply, code):
    lines = ["Hi, this is Dana at Luigi's, how can I help?", *[reply] * 3 * bool(reply)]
    done = talk(CALLER, lines, "--goal", "Ask what time they close")
    assert "Alex Example" in done.stdout
    assert done.returncode == code, done.stdout + done.stderr


def test_settings_with_no_business_say_how_to_talk_to_the_caller(talk):
    done = talk(CALLER, [])
    assert (done.returncode, "--goal" in done.stderr) == (2, True)
