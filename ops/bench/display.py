"""The tables and plots that benchmarks share."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from replik.core.errors import InputError
from replik.ops.bench.peers.finder import optional

ORANGE, BLUE, GREEN = "#e69f00", "#56b4e9", "#00674b"  # told apart with any colour vision

_FIGURE_SUFFIXES = (".svg", ".png", ".pdf")


def table_of(title: str, headings: Iterable[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(title, box=box.SIMPLE_HEAD)
    for heading in headings:
        table.add_column(heading, justify="right")
    for row in rows:
        table.add_row(*map(Text, row))
    return table


def check_figure(target: Path) -> None:
    """Fails before the run rather than after it."""
    optional("matplotlib")
    if target.suffix.lower() not in _FIGURE_SUFFIXES or not target.parent.is_dir():
        endings = ", ".join(_FIGURE_SUFFIXES)
        raise InputError(
            "bad_request", f"--figure needs an existing folder, and one of the endings {endings}"
        )


def new_figure(width: float, height: float) -> Any:
    """A matplotlib figure of so many inches."""
    return optional("matplotlib.figure").Figure(figsize=(width, height), layout="constrained")


def save_figure(figure: Any, target: Path) -> None:
    """Puts the first plot's legend above all plots. In an SVG, text stays text, which keeps it small."""
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    legend = figure.axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper center", ncols=4, frameon=False)
    with optional("matplotlib").rc_context({"svg.fonttype": "none", "svg.hashsalt": "replik"}):
        figure.savefig(target)
