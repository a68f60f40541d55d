"""Keeps the latest figures in results.json, and draws the tables and the chart in the docs."""

import math
import os
import platform
import re
from pathlib import Path
from typing import NamedTuple

import msgspec
import psutil

from benchmarks.harness import Result

ROOT = Path(__file__).parent.parent
RESULTS, PAGE, CHART = "benchmarks/results.json", "docs/performance.md", "docs/performance.svg"
_FIGURES = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)

WIDTH, LEFT, RIGHT, TOP, ROW = 720, 110, 30, 34, 28  # of the chart, in pixels
TICKS = (0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)


class Aim(NamedTuple):
    """What a benchmark is set against, and any goals: a ratio, or a bound on our figure."""

    against: str
    ratio: float | None = None
    at_most: float | None = None
    at_least: float | None = None

    def judge(self, result: Result) -> str:
        goals = []
        if self.ratio:
            goals.append((f"{self.ratio:g}x", result.ratio / self.ratio))
        if self.at_most:
            goals.append((f"{self.at_most:g} or less", self.at_most / result.ours))
        if self.at_least:
            goals.append((f"{self.at_least:g} or more", result.ours / self.at_least))
        return "; ".join(
            f"{goal}: {'met' if share >= 1 else f'**missed** ({math.floor(100 * share)}% of it)'}"
            for goal, share in goals
        )


PUBLISHED = {
    "reply": Aim("Pipecat with the same recognizer and voice", ratio=2, at_most=650),
    "voice_booking": Aim("our goal", at_least=19),
    "booking": Aim("a2a-sdk echoing nine requests, with its SQLite task store", ratio=3.5),
    "relay": Aim("a bare relay on Node's `ws`", ratio=1.4),
    "idle": Aim("nats-server's WebSocket listener", ratio=2),
    "binding": Aim("the same code at 380 ms a digit", ratio=3.2),
    "shortcut": Aim("the same booking over SIP", ratio=100, at_most=100),
    "audio": Aim("Pipecat passing audio through", ratio=2),
    "judge": Aim("the same judge on an 18-feature detector", at_least=500),
    "start": Aim("an empty cyclopts program", at_most=150),
    "verify": Aim("a tenth as many bundles"),
    "switchboard": Aim("a tenth as many lines"),
    "tools": Aim("a tenth as many receipts"),
    "availability": Aim("an empty calendar"),
    "registry": Aim("a hundred numbers"),
    "lists": Aim("a budget", at_most=200),
    "nodes": Aim("one node"),
}


class Figures(msgspec.Struct):
    hardware: str
    results: dict[str, Result] = {}


def publish(result: Result, root: Path = ROOT) -> None:
    """Figures from other hardware are dropped, so that the page describes one machine."""
    figures, saved = Figures(_hardware()), root / RESULTS
    if saved.exists():
        earlier = msgspec.json.decode(saved.read_bytes(), type=Figures)
        figures = earlier if earlier.hardware == figures.hardware else figures
    known = figures.results | {result.name: result}
    figures.results = {name: known[name] for name in PUBLISHED if name in known}
    saved.write_bytes(msgspec.json.format(msgspec.json.encode(figures)) + b"\n")
    page = root / PAGE
    page.write_text(_FIGURES.sub(lambda _: _tables(figures), page.read_text("utf-8")), "utf-8")
    (root / CHART).write_text(_chart(figures), "utf-8")


def rounded(figure: float) -> str:
    return f"{float(f'{figure:.3g}'):,.10g}"


def _hardware() -> str:
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"model name\s*: (.*)", info.read_text("utf-8"))
    return (
        f"{named[1] if named else platform.machine()} ({os.cpu_count()} cores in use), "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}"
    )


def _tables(figures: Figures) -> str:
    results = figures.results.items()
    headline = (
        (
            *(f"[`{name}`](#{name})", rounded(each.ours), rounded(each.peer), each.unit),
            *(PUBLISHED[name].against, f"{rounded(each.ratio)}x", PUBLISHED[name].judge(each)),
        )
        for name, each in results
    )
    details = (
        (f"`{name}`", rounded(figure), what)
        for name, each in results
        for what, figure in each.details.items()
    )
    rows = [
        ("Benchmark", "Ours", "Theirs", "Unit", "Theirs is", "Ratio", "Goal"),
        ("---", "--:", "--:", "---", "---", "--:", "---"),
        *headline,
        (),
        ("Benchmark", "Figure", "Of what"),
        ("---", "--:", "---"),
        *details,
    ]
    lines = "".join(f"| {' | '.join(row)} |\n" if row else "\n" for row in rows)
    return f"Measured on {figures.hardware}.\n\n{lines}"


def _chart(figures: Figures) -> str:
    """A bar from 1x to each ratio that has a goal, and a mark at the goal."""
    bars = [(n, r.ratio, goal) for n, r in figures.results.items() if (goal := PUBLISHED[n].ratio)]
    bottom = TOP + ROW * len(bars)

    def x(ratio: float) -> int:
        share = math.log(ratio / TICKS[0], TICKS[-1] / TICKS[0])
        return round(LEFT + (WIDTH - LEFT - RIGHT) * min(max(share, 0), 1))

    shapes = [
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT}" y="20">Times ahead, on a log scale. A black mark is the goal.</text>',
    ]
    for tick in TICKS:
        shapes += [
            f'<path d="M{x(tick)} {TOP}V{bottom}" stroke="#ddd"/>',
            f'<text x="{x(tick)}" y="{bottom + 16}" text-anchor="middle">{tick:g}x</text>',
        ]
    for row, (name, ratio, goal) in enumerate(bars):
        y, colour = TOP + ROW * row + ROW // 2, "#2a7ab0" if ratio >= goal else "#e08a1e"
        shapes += [
            f'<text x="{LEFT - 10}" y="{y + 4}" text-anchor="end">{name}</text>',
            f'<path d="M{x(1)} {y}H{x(ratio)}" stroke="{colour}" stroke-width="14"/>',
            f'<path d="M{x(goal)} {y - 11}v22" stroke="black" stroke-width="2"/>',
        ]
    size = f'width="{WIDTH}" height="{bottom + ROW}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes, "</svg>\n"])
