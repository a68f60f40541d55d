"""Keeps the latest figures in results.json, and draws the tables and the chart in the docs."""

import os
import platform
import re
from pathlib import Path

import msgspec
import psutil

from benchmarks.harness import Result

ROOT = Path(__file__).parent.parent
RESULTS, PAGE, CHART = "benchmarks/results.json", "docs/performance.md", "docs/performance.svg"
_TABLE = re.compile(r"(<!-- figures: (\w+) -->\n).*?(?=<!-- end -->)", re.DOTALL)

WIDTH, LEFT, RIGHT, TOP, ROW = 720, 110, 30, 34, 28  # of the chart, in pixels

AGAINST_PEERS = {
    "reply": "Pipecat with the same recognizer and voice",
    "audio": "Pipecat passing audio through",
    "booking": "a2a-sdk echoing nine requests",
    "relay": None,  # these two name their several peers in the result
    "idle": None,
}
AGAINST_OURSELVES = {
    "binding": "at the specification's 380 ms a digit",
    "shortcut": "over SIP",
    "verify": "with a tenth as many bundles",
    "switchboard": "with a tenth as many lines",
    "tools": "with a tenth as many receipts",
    "availability": "on an empty calendar",
    "registry": "among a hundred numbers",
    "nodes": "with one node",
}
UNCOMPARED = ("voice_booking", "judge", "start", "lists")
PUBLISHED = (*AGAINST_PEERS, *UNCOMPARED, *AGAINST_OURSELVES)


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
    text = _TABLE.sub(lambda mark: mark[1] + _block(mark[2], figures), page.read_text("utf-8"))
    page.write_text(text, "utf-8")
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


def _block(name: str, figures: Figures) -> str:
    """What stands under the page's mark of this name: the peers' table, or one benchmark's."""
    if name == "peers":
        return f"{_peers_table(figures)}\nMeasured on {figures.hardware}.\n"
    if not (result := figures.results.get(name)):
        return "It has not been measured on this machine.\n"
    shown = {} if name in AGAINST_PEERS else {result.unit: result.ours}
    if name in AGAINST_OURSELVES:
        shown[f"the same, {AGAINST_OURSELVES[name]}"] = result.peer
    rows = [(rounded(figure), what) for what, figure in (shown | result.details).items()]
    return _table(("Figure", "Of what"), ("--:", "---"), *rows)


def _peers_table(figures: Figures) -> str:
    rows = []
    for result in _against_peers(figures):
        peers = result.peers or {AGAINST_PEERS[result.name]: result.peer}
        theirs = (f"{rounded(peers[peer])}, {peer}" for peer in sorted(peers, key=peers.get))
        link, ratio = f"[`{result.name}`](#{result.name})", f"{result.ratio:.1f}x"
        rows.append((link, result.unit, rounded(result.ours), "<br>".join(theirs), ratio))
    heads = ("Benchmark", "Unit", "Offhook", "Peers", "Ratio")
    return _table(heads, ("---", "---", "--:", "---", "--:"), *rows)


def _against_peers(figures: Figures) -> list[Result]:
    return [result for name, result in figures.results.items() if name in AGAINST_PEERS]


def _table(*rows: tuple[str, ...]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _chart(figures: Figures) -> str:
    """A bar for each ratio to a peer, with a black line where the two would be level."""
    results = _against_peers(figures)
    bottom = TOP + ROW * len(results)
    most = int(max([1, *(result.ratio for result in results)])) + 1

    def x(ratio: float) -> int:
        return round(LEFT + (WIDTH - LEFT - RIGHT) * ratio / most)

    shapes = [
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT}" y="20">Ratio to the better peer. Past the black line, we lead.</text>',
    ]
    for row, result in enumerate(results):
        y, colour = TOP + ROW * row + ROW // 2, "#2a7ab0" if result.ratio >= 1 else "#e08a1e"
        shapes += [
            f'<text x="{LEFT - 10}" y="{y + 4}" text-anchor="end">{result.name}</text>',
            f'<path d="M{LEFT} {y}H{x(result.ratio)}" stroke="{colour}" stroke-width="14"/>',
        ]
    for tick in range(most + 1):
        shapes += [
            f'<path d="M{x(tick)} {TOP}V{bottom}" stroke="{"black" if tick == 1 else "#ddd"}"/>',
            f'<text x="{x(tick)}" y="{bottom + 16}" text-anchor="middle">{tick}x</text>',
        ]
    size = f'width="{WIDTH}" height="{bottom + ROW}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes, "</svg>\n"])
