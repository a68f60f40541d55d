"""The docs stay true to the code. test_docs_code.py runs what they show."""

import re
import subprocess
import sys
import tomllib

import pytest
from msgspec.structs import fields

from offhook.business.settings import BusinessSettings
from offhook.caller.settings import CallerSettings
from offhook.cli import COMMANDS
from offhook.protocols.atep.session import PROGRESS
from offhook.server.config import Config
from tests.support.commands import PAGES, ROOT, code_blocks

README = "../README.md"


def text(page):
    return (ROOT / "docs" / page).read_text("utf-8")


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def state_rows():
    for state, moves in PROGRESS.items():
        leading = {}
        for (sender, message), following in moves.items():
            if following is not state:
                leading.setdefault(following, []).append(f"{sender}'s `{message}`")
        for following, messages in leading.items():
            yield f"| `{state}` | {', '.join(messages)} | `{following}` |\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_to_every_page():
    assert [p.name for p in ROOT.glob("docs/*.md") if f"docs/{p.name}" not in text(README)] == []


def test_the_readme_s_examples_are_those_of_the_guides():
    assert code_blocks(README, "sh")[1:4] == code_blocks("calling.md", "sh")[:3]
    assert code_blocks(README, "python")[0] in text("pipecat.md")
    caldav, switchboard = code_blocks(README, "toml")
    assert code_blocks(README, "console")[0] in text("judge.md")
    assert caldav in text("desks.md")
    assert switchboard in text("switchboard.md")


def test_the_readme_s_verdict_is_what_the_command_prints():
    command, shown = code_blocks(README, "console")[0].split("\n", 1)
    arguments = command.removeprefix("$ offhook ").split()

    printed = subprocess.run(
        [sys.executable, "-m", "offhook", *arguments], cwd=ROOT, capture_output=True, text=True
    )

    assert " ".join(shown.split()) in " ".join(printed.stdout.split())


def test_every_command_is_listed():
    assert [name for name in COMMANDS if f"`{name}`" not in text("commands.md")] == []


def test_every_setting_and_extra_is_listed():
    extras = tomllib.loads(text("../pyproject.toml"))["project"]["optional-dependencies"]
    tables = (Config, CallerSettings, BusinessSettings)
    names = [*extras, *(field.name for table in tables for field in fields(table))]

    assert [n for n in names if not re.search(rf"`\[?{n}\]?`", text("settings.md"))] == []


def test_the_documented_states_are_the_state_table():
    assert text("architecture.md").endswith("|---|---|---|\n" + "".join(state_rows()))


def test_the_architecture_names_every_package_and_only_paths_that_exist():
    source = ROOT / "src" / "offhook"
    named = set(re.findall(r"`([\w/]+(?:/|\.py))`", text("architecture.md")))

    assert [path for path in named if not (source / path).exists()] == []
    assert {f"{each.parent.name}/" for each in source.glob("*/__init__.py")} <= named
