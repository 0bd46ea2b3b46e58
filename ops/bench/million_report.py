"""The table and the plot of `replik bench million`."""

from collections.abc import Sequence
from pathlib import Path

from rich import console
from rich.text import Text

from replik.ops.bench import display
from replik.ops.bench.accuracy import hardware
from replik.ops.bench.filler import JITTER
from replik.ops.bench.million import Checkpoint

_METHOD = (
    "A synthesized picture has a real one's shape and preview, and features drawn from up to 5,000 real "
    f"pictures that no query asks for, at random places and with {JITTER:.0%} of their variance as noise. It "
    "is committed, merged and retrained like any other. Imbalance shows whether the lists keep their skew.",
    "Queries: medians through the library, one at a time, with every everyday edit. In brackets: the ratio "
    "to the first column.",
    "Ingest: real files added at that size on all cores, plus the time per picture of all merges so far, "
    "as if nothing else ran during them. Merges that fall within a retrain count as retraining.",
    "Retrain: asked for after each checkpoint, and made to switch even if its codebook is no better.",
    "No picture is matched on arrival, which would add a query for each.",
)


def _cells(at: Checkpoint, first: Checkpoint) -> dict[str, str]:
    def milliseconds(seconds: float, before: float) -> str:
        return f"{1e3 * seconds:.1f} ({seconds / before:.1f}x)"

    rate, first_rate = (1 / (each.ingest_seconds + each.merging_seconds) for each in (at, first))
    cells = {
        "Real pictures": f"{at.real:,}",
        "Words": f"{at.words:,}",
        "Imbalance: real, synthesized": "{:.2f}, {:.2f}".format(*at.imbalance) if at.imbalance else "",
        "Fast query, ms": milliseconds(at.fast.seconds, first.fast.seconds),
        "Fast query with no copy, ms": milliseconds(at.no_copy.seconds, first.no_copy.seconds),
        "Default query, ms": milliseconds(at.default.seconds, first.default.seconds),
        "Everyday rank 1: default, fast": f"{at.default.rank_1:.1%}, {at.fast.rank_1:.1%}",
        "Ingest, pictures a second": f"{rate:.0f} ({rate / first_rate:.0%})",
        "Merges, ms a picture": f"{1e3 * at.merging_seconds:.2f}",
        "Automatic retrains, ms a picture": f"{1e3 * at.retraining_seconds:.2f}",
        "Disk, kB a picture": f"{at.bytes / at.pictures / 1e3:.1f}",
    }
    if at.retrain and at.fast_after_retrain:
        after = at.fast_after_retrain
        cells |= {
            "Retrain, s": f"{at.retrain.seconds:.1f}",
            "Retrain, peak private MB": f"{at.retrain.peak_bytes / 1e6:,.0f}",
            "After it: disk, kB a picture": f"{at.bytes_after_retrain / at.pictures / 1e3:.1f}",
            "After it: fast query ms, rank 1": f"{1e3 * after.seconds:.1f}, {after.rank_1:.1%}",
        }
    return cells | {f"{name}, s": f"{seconds:.2f}" for name, seconds in at.chores.items()}


def render(checkpoints: Sequence[Checkpoint]) -> console.RenderableType:
    columns = [_cells(each, checkpoints[0]) for each in checkpoints]
    rows = ([label, *(column.get(label, "") for column in columns)] for label in columns[0])
    return display.table_of("Pictures", (f"{each.pictures:,}" for each in checkpoints), rows)


def method() -> Text:
    return Text("\n".join([*_METHOD, f"Hardware: {hardware()}."]))


def draw(checkpoints: Sequence[Checkpoint], target: Path) -> None:
    figure = display.new_figure(7, 3.4)
    axes, sizes = figure.subplots(), [each.pictures for each in checkpoints]
    for label, colour, answers in (
        ("fast", display.GREEN, [each.fast for each in checkpoints]),
        ("fast, no copy", display.BLUE, [each.no_copy for each in checkpoints]),
        ("default", display.ORANGE, [each.default for each in checkpoints]),
    ):
        axes.plot(sizes, [1e3 * each.seconds for each in answers], "o-", color=colour, label=label)
    axes.set(xscale="log", xlabel="Pictures", ylabel="Median query, ms")
    axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    axes.set_xticks(sizes, [f"{each.pictures:,}\n{each.real:,} real" for each in checkpoints])
    axes.minorticks_off()
    display.save_figure(figure, target)
