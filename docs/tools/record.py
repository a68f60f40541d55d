"""Remakes the README's recording from real output.  python docs/tools/record.py"""

import os
import subprocess
import sys
from html import escape
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

ROOT = Path(__file__).parents[2]
COMMANDS = {  # each with the seconds between two lines of its output
    "offhook simulate evaluation/scenarios/practice-reception.toml --only c7 --show all": 0.6,
    "offhook judge examples/calls/calle.json": 0.3,
}
COLUMNS, COLUMN_PX, ROW_PX, MARGIN_PX = 100, 8.5, 19, 16
COMMAND_SECONDS = 1.2
TERMINAL = {"FORCE_COLOR": "1", "TTY_INTERACTIVE": "0", "TERM": "xterm", "COLUMNS": str(COLUMNS)}
STYLE = """
text { font: 14px ui-monospace, Menlo, Consolas, monospace; fill: #e6edf3; white-space: pre }
@media (prefers-reduced-motion: no-preference) { text { animation: show 0.1s backwards } }
@keyframes show { from { opacity: 0 } }
"""
console = Console()


def rows():
    """Each row of the screen, with the seconds until the next."""
    environment = os.environ | TERMINAL
    for command, pause in COMMANDS.items():
        yield Text(f"$ {command}", "bold cyan"), COMMAND_SECONDS
        printed = subprocess.check_output(
            [sys.executable, "-m", *command.split()], cwd=ROOT, env=environment, text=True
        )
        for row in Text.from_ansi(printed).wrap(console, COLUMNS):
            if row.plain:
                yield row, pause
        yield Text(), COMMAND_SECONDS


def span(segment):
    style, looks = segment.style, ""
    if style and style.color:
        looks += f' fill="{style.color.get_truecolor(MONOKAI).hex}"'
    if style and style.bold:
        looks += ' font-weight="bold"'
    return f"<tspan{looks}>{escape(segment.text)}</tspan>"


def main():
    lines, at = [], 0
    for number, (row, pause) in enumerate(rows(), 1):
        spans = "".join(map(span, Text().append_text(row).render(console)))
        place = f'x="{MARGIN_PX}" y="{MARGIN_PX / 2 + number * ROW_PX}"'
        lines.append(f'<text {place} style="animation-delay: {at:.1f}s">{spans}</text>')
        at += pause
    width, height = COLUMNS * COLUMN_PX + 2 * MARGIN_PX, len(lines) * ROW_PX + MARGIN_PX / 2
    svg = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"',
        f' viewBox="0 0 {width} {height}" xml:space="preserve"><style>{STYLE}</style>',
        '<rect width="100%" height="100%" rx="8" fill="#14181d"/>',
        *lines,
        "</svg>\n",
    ]
    (ROOT / "docs" / "terminal.svg").write_text("\n".join(svg), "utf-8")


if __name__ == "__main__":
    main()
