"""Figure 4 of Pönitz et al.: the rank of a picture under growing distortion, for three ways of ranking."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image
from rich import console
from rich.text import Text

from replik.core import Index, batching
from replik.core.arrays import I64
from replik.core.errors import InputError
from replik.core.results import Ranking, Reply
from replik.ops.bench import clustering, display, edits
from replik.ops.bench.accuracy import Progress, Replik, hardware
from replik.ops.bench.cases import find_sources
from replik.ops.bench.edits.chance import several
from replik.ops.bench.edits.geometry import resize
from replik.ops.bench.peers.finder import optional

LIMIT = 100  # the paper calls a picture found within the first hundred
MISSED = LIMIT + 1
RANKS_FIGURE, CLUSTERING_FIGURE = "paper-ranks.svg", "paper-kshifts.svg"

_QUALITY = 90
_METHODS: dict[str, Callable[[Index, bytes], Ranking | Reply]] = {
    "paper's distance": partial(Index.rank, limit=LIMIT),
    "tf-idf": partial(Index.rank, limit=LIMIT, tf_idf=True),
    "default search": partial(Index.query, limit=LIMIT),
}


@dataclass(frozen=True)
class Sweep:
    unit: str
    levels: tuple[float, ...]
    distort: Callable[[Image.Image, float, Generator], Image.Image]


SWEEPS = {
    "Crop": Sweep(
        "% of the area kept", (75, 50, 25, 10), lambda p, kept, rng: edits.crop(p, kept / 100, rng)
    ),
    "Rotate and crop": Sweep("degrees", (5, 15, 30, 45), lambda p, turn, _: edits.rotate_and_crop(p, turn)),
    "Shrink": Sweep("% of the side kept", (75, 50, 25, 12), lambda p, kept, _: resize(p, kept / 100)),
    "Noise": Sweep("sigma, grey levels", (10, 20, 40, 60), edits.add_noise),
    "Blur": Sweep(
        "sigma, % of the side", (0.1, 0.3, 0.6, 1.2), lambda p, sigma, _: edits.gaussian_blur(p, sigma / 100)
    ),
}


@dataclass(frozen=True)
class Plan:
    pictures: int = 5000
    queries: int = 100
    descriptors: int = 100_000
    seed: int = 0


@dataclass(frozen=True)
class Result:
    indexed: int
    words: int
    ranks: dict[str, I64]  # by sweep: (queries, levels, methods)
    curves: clustering.Curves


def run(folders: Sequence[Path], plan: Plan, progress: Progress) -> Result:
    optional("faiss")  # so that a missing extra shows at once
    progress("Reading the pictures", 0, 0)
    per_folder = 2 * plan.pictures // len(folders) + 1  # room for duplicates, and for folders that are small
    sources = several(np.random.default_rng(plan.seed), find_sources(folders, per_folder), plan.pictures)
    asked = [source.path for source in sources if source.half == "report"][: plan.queries]
    if not asked:
        raise InputError("too_few_pictures", "the benchmark needs more pictures")
    with tempfile.TemporaryDirectory(prefix="replik-paper-") as scratch, Index(scratch) as index:
        progress("Indexing", 0, 0)
        Replik(index).add((str(source.path), source.path.read_bytes()) for source in sources)
        answers = []
        for answer in batching.in_parallel(partial(_ranks, index, plan.seed), enumerate(asked)):
            answers.append(answer)
            progress("Querying", len(answers), len(asked))
        status = index.status()
    ranks = {name: np.array([answer[name] for answer in answers]) for name in SWEEPS}
    task = clustering.Task.of((source.path for source in sources), plan.descriptors, plan.seed)
    return Result(status.images, status.codebook.words, ranks, clustering.curves(task, progress))


def _ranks(index: Index, seed: int, numbered: tuple[int, Path]) -> dict[str, list[list[int]]]:
    number, path = numbered
    picture, rng = edits.load_picture(path), np.random.default_rng([seed, number])

    def by_method(distorted: Image.Image) -> list[int]:
        data = edits.to_jpeg(distorted, _QUALITY)
        lists = ([match.key for match in ask(index, data).matches] for ask in _METHODS.values())
        return [keys.index(str(path)) + 1 if str(path) in keys else MISSED for keys in lists]

    return {
        name: [by_method(sweep.distort(picture, level, rng)) for level in sweep.levels]
        for name, sweep in SWEEPS.items()
    }


def render(result: Result) -> console.Group:
    def cell(ranks: I64) -> str:
        return f"{(ranks == 1).mean():.0%} {ranks.mean():5.1f} {ranks.max():3}"

    rows = (
        [f"{name} {level:g}", *map(cell, result.ranks[name][:, step].T)]
        for name, sweep in SWEEPS.items()
        for step, level in enumerate(sweep.levels)
    )
    notes = (
        f"Each cell: the share at rank 1, the mean rank and the worst. Not within the first {LIMIT}, or "
        f"not returned, counts as {MISSED}.",
        "; ".join(f"{name}: {sweep.unit}" for name, sweep in SWEEPS.items()) + ".",
        f"{len(result.ranks['Crop'])} pictures of the report half, among {result.indexed:,} indexed with "
        f"{result.words:,} words.",
    )
    return console.Group(
        display.table_of("Distortion", _METHODS, rows),
        Text("\n".join(notes)),
        clustering.render_curves(result.curves),
        Text(f"Hardware: {hardware()}."),
    )


def draw(result: Result, folder: Path) -> None:
    figure = display.new_figure(10, 4.6)
    grid = figure.subplots(2, len(SWEEPS), sharex="col", sharey=True)
    styles = ((display.ORANGE, "s-"), (display.BLUE, "^-"), (display.GREEN, "o--"))
    for (name, sweep), column in zip(SWEEPS.items(), grid.T, strict=True):
        ranks = result.ranks[name]
        for axes, lines in zip(column, (ranks.mean(axis=0).T, ranks.max(axis=0).T), strict=True):
            for method, line, (colour, style) in zip(_METHODS, lines, styles, strict=True):
                axes.plot(line, style, color=colour, label=method, markersize=4)
            axes.set(yscale="log", ylim=(0.85, 125))
            axes.set_yticks([1, 3, 10, 30, MISSED], ["1", "3", "10", "30", "missed"])
            axes.minorticks_off()
        column[0].set_title(name)
        column[1].set_xticks(range(len(sweep.levels)), [f"{level:g}" for level in sweep.levels])
        column[1].set_xlabel(sweep.unit)
    grid[0, 0].set_ylabel("Mean rank")
    grid[1, 0].set_ylabel("Worst rank")
    display.save_figure(figure, folder / RANKS_FIGURE)
    clustering.draw_curves(result.curves, folder / CLUSTERING_FIGURE)
