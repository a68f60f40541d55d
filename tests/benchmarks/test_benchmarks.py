"""The cheap benchmarks still run, at a toy size, and their figures reach the docs."""

import json
import shutil
from importlib import import_module
from xml.etree import ElementTree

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


def test_publishing_replaces_one_benchmarks_figures_and_keeps_the_rest(tmp_path):
    for folder in "benchmarks", "docs":
        (tmp_path / folder).mkdir()
    shutil.copy(report.ROOT / report.PAGE, tmp_path / report.PAGE)

    report.publish(Result("relay", 777, 777, "µs", 1), tmp_path)
    report.publish(Result("booking", 1234, 3085, "µs", 2.5, {"requests": 9}), tmp_path)
    report.publish(Result("relay", 5, 10, "µs", 2), tmp_path)

    page = (tmp_path / report.PAGE).read_text("utf-8")
    assert "| 1,230 |" in page
    assert "| 2.5x | 3.5x: **missed** (71% of it) |" in page
    assert "| 2x | 1.4x: met |" in page
    assert "| `booking` | 9 | requests |" in page
    assert "777" not in page
    assert all(f"\n### {name}\n" in page for name in report.PUBLISHED)
    assert {"booking", "relay"} <= set(
        ElementTree.parse(tmp_path / report.CHART).getroot().itertext()
    )
