"""The cheap benchmarks still run, at a toy size, and their figures reach the docs."""

import json
import re
import shutil
from importlib import import_module
from xml.etree import ElementTree

import msgspec
import pytest

from benchmarks import report
from benchmarks.__main__ import main
from benchmarks.harness import Result

TOY_SIZES = {
    "registry": {"MANY": 1000, "LOOKUPS": 50},
    "switchboard": {"FEW": 2, "MANY": 20, "PAIRS": 2, "CALLS": 20},
    "tools": {"FEW": 2, "MANY": 20, "USES": 2},
}


@pytest.mark.parametrize("name", TOY_SIZES)
def test_a_benchmark_ends_with_one_line_of_json(name, monkeypatch, capsys):
    for constant, size in TOY_SIZES[name].items():
        monkeypatch.setattr(import_module(f"benchmarks.{name}"), constant, size)

    assert main([name, "--json"]) == 0

    line = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert list(line) == ["name", "ours", "peer", "unit", "ratio"]
    assert (line["name"], line["ratio"]) == (name, pytest.approx(line["peer"] / line["ours"]))


@pytest.fixture
def publish(tmp_path):
    """Publishes results to a copy of the page, and gives its text."""
    for folder in "benchmarks", "docs":
        (tmp_path / folder).mkdir()
    page = shutil.copy(report.ROOT / report.PAGE, tmp_path / report.PAGE)

    def publish(*results):
        for result in results:
            report.publish(result, tmp_path)
        return page.read_text("utf-8")

    return publish


def test_publishing_replaces_one_benchmarks_figures_and_keeps_the_rest(publish):
    page = publish(
        Result("audio", 777, 777, "calls", 1),
        Result("booking", 1234, 3085, "µs", 2.5, {"requests": 9}),
        Result("audio", 10, 5, "calls", 2),
    )

    assert "| µs | 1,230 | 3,080, a2a-sdk echoing nine requests | 2.5x |" in page
    assert "| 9 | requests |" in page
    assert "| calls | 10 | 5, Pipecat passing audio through | 2.0x |" in page
    assert "777" not in page


def test_every_peer_is_shown_and_the_ratio_is_to_the_better(publish):
    page = publish(Result.against_best("relay", 10, {"slow": 30, "fast": 8}, "µs"))

    assert "| µs | 10 | 8, fast<br>30, slow | 0.8x |" in page


def test_only_a_comparison_with_a_peer_has_a_ratio_or_a_bar(publish, tmp_path):
    page = publish(
        Result("booking", 2, 6, "ms", 3),
        Result("shortcut", 5, 555, "ms", 111),
        Result("judge", 222, 888, "calls a second", 0.25),
    )

    assert "| 5 | ms |\n| 555 | the same, over SIP |" in page
    assert "| 222 | calls a second |" in page
    assert "888" not in page
    assert re.findall(r"[\d.]+x \|", page) == ["3.0x |"]
    labels = set(ElementTree.parse(tmp_path / report.CHART).getroot().itertext())
    assert labels & set(report.PUBLISHED) == {"booking"}


def test_the_page_shows_the_kept_figures(publish):
    kept = msgspec.json.decode((report.ROOT / report.RESULTS).read_bytes(), type=report.Figures)
    written = (report.ROOT / report.PAGE).read_text("utf-8")

    page = publish(*kept.results.values())

    assert re.sub("Measured on .*", f"Measured on {kept.hardware}.", page) == written
    assert all(f"\n### {name}\n" in page for name in report.PUBLISHED)
