"""kShifts against faiss's k-means: by iteration, as in the first paper's Figure 3d, and by the clock."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rich import console
from rich.text import Text

from replik.core.arrays import F32
from replik.core.codebook import kshifts
from replik.core.errors import InputError
from replik.core.features import extraction
from replik.core.features.content import WORKING_AREA
from replik.core.features.sift import sift
from replik.core.limits import cores
from replik.ops.bench import display
from replik.ops.bench.accuracy import Progress
from replik.ops.bench.edits import load_picture
from replik.ops.bench.peers.finder import optional

UNDER, NORMAL, OVER = 0.6, 1, 30  # the paper's three ways of sampling, in passes
RACE_ITERATIONS = 10

_PASSES = (UNDER, NORMAL, 2, 3, 5, 10, OVER)
_RACE_PASSES = (1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 8, 10, 15, 20, 30)
_PER_PICTURE = 800  # the paper took 100,000 descriptors from 125 pictures
_SAMPLES_PER_CENTRE = 100  # the paper does not give its number of centres
_REPEATS = 3


def working_plane(path: Path) -> F32:
    """A picture in grey, at the size at which replik indexes it."""
    grey = load_picture(path, mode="L")
    size = extraction.size_for(WORKING_AREA, grey.width / grey.height)
    return extraction.resized(np.asarray(grey, np.float32), size)


@dataclass(frozen=True)
class Task:
    """Descriptors to cluster. Both algorithms start from the same centres."""

    samples: F32  # (n, 128)
    start: F32
    seed: int

    @classmethod
    def of(cls, pictures: Iterable[Path], descriptors: int, seed: int) -> "Task":
        parts: list[F32] = []
        for path in pictures:
            parts.append(sift(working_plane(path), _PER_PICTURE)[1])
            if sum(map(len, parts)) >= descriptors:
                break
        if sum(map(len, parts)) < _SAMPLES_PER_CENTRE:
            raise InputError("too_few_pictures", "the pictures have too few features to cluster")
        samples = np.random.default_rng(seed).permutation(np.concatenate(parts)[:descriptors])
        return cls(samples, samples[: len(samples) // _SAMPLES_PER_CENTRE], seed)

    def __str__(self) -> str:
        return f"{len(self.samples):,} RootSIFT descriptors into {len(self.start):,} clusters, from one start"

    def sum_of_squares(self, centres: F32) -> float:
        residuals = self.samples - centres[kshifts.nearest(self.samples, centres)]
        return float(np.square(residuals).sum(dtype=np.float64))

    def kshifts(self, passes: float, threads: int) -> F32:
        centres, rng = self.start.copy(), np.random.default_rng(self.seed)
        with ThreadPoolExecutor(threads) as pool:
            kshifts.refine(centres, self.samples, passes, rng, pool if threads > 1 else None)
        return centres

    def kmeans(self, iterations: int, threads: int) -> Any:
        faiss = optional("faiss")
        before = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(threads)
        means = faiss.Kmeans(self.samples.shape[1], len(self.start), niter=iterations)
        try:
            means.train(self.samples, init_centroids=self.start)
        finally:
            faiss.omp_set_num_threads(before)
        return means


@dataclass(frozen=True)
class Curves:
    """Within-cluster sums of squares, by passes over the samples."""

    task: str
    kshifts: dict[float, float]  # each a run of its own, since the weights depend on its length
    kmeans: dict[float, float]


def curves(task: Task, progress: Progress) -> Curves:
    shifted = {}
    for done, passes in enumerate(_PASSES):
        progress("kShifts", done, len(_PASSES))
        shifted[passes] = task.sum_of_squares(task.kshifts(passes, cores()))
    progress("k-means", 0, 0)
    # faiss notes the sum before each iteration moves the centres, and stops once they stand still.
    sums = task.kmeans(OVER + 1, cores()).obj
    return Curves(str(task), shifted, {n: float(sums[min(n, len(sums) - 1)]) for n in range(1, OVER + 1)})


def render_curves(result: Curves) -> console.Group:
    def row(passes: float, ours: float) -> list[str]:
        theirs = result.kmeans.get(passes)
        needed = next((f"{done:g}" for done, each in result.kmeans.items() if each <= ours), f"over {OVER}")
        return [f"{passes:g}", f"{ours:,.0f}", f"{theirs:,.0f}" if theirs else "", needed]

    headings = "kShifts", "k-means", "k-means iterations to match kShifts"
    table = display.table_of("Passes", headings, (row(*each) for each in result.kshifts.items()))
    return console.Group(table, Text(f"Within-cluster sums of squares: {result.task}."))


def draw_curves(result: Curves, target: Path) -> None:
    figure = display.new_figure(7, 3.4)
    axes = figure.subplots()
    axes.plot(*zip(*result.kmeans.items(), strict=True), color=display.ORANGE, label="k-means (faiss)")
    axes.plot(*zip(*result.kshifts.items(), strict=True), "o-", color=display.GREEN, label="kShifts")
    for passes, name in {UNDER: "under-sampled", NORMAL: "normal", OVER: "over-sampled"}.items():
        place = {"textcoords": "offset points", "xytext": (-4, -13), "ha": "right"}
        axes.annotate(name, (passes, result.kshifts[passes]), color=display.GREEN, **place)
    axes.set(xscale="log", xlim=(0.22, 36), xlabel="Passes over the descriptors")
    axes.set_ylabel("Within-cluster sum of squares")
    axes.set_xticks(_PASSES, [f"{each:g}" for each in _PASSES])
    axes.minorticks_off()
    axes.margins(y=0.12)
    display.save_figure(figure, target)


@dataclass(frozen=True)
class Lap:
    seconds: float
    busy_cores: float
    sum_of_squares: float


@dataclass(frozen=True)
class Race:
    task: str
    passes: float  # the fewest at which kShifts is as good as k-means, or the most that were tried
    kshifts: dict[int, Lap]  # by threads
    kmeans: dict[int, Lap]


def _best_lap(task: Task, cluster: Callable[[], F32]) -> Lap:
    def laps() -> Iterator[Lap]:
        for _ in range(_REPEATS):
            started, used = time.perf_counter(), time.process_time()
            centres = cluster()
            seconds = time.perf_counter() - started
            yield Lap(seconds, (time.process_time() - used) / seconds, task.sum_of_squares(centres))

    return min(laps(), key=lambda lap: lap.seconds)


def race(task: Task, progress: Progress) -> Race:
    def kmeans(threads: int) -> F32:
        return np.asarray(task.kmeans(RACE_ITERATIONS, threads).centroids, np.float32)

    progress("Timing k-means", 0, 0)
    theirs = {threads: _best_lap(task, partial(kmeans, threads)) for threads in sorted({1, cores()})}
    progress("Timing kShifts", 0, 0)
    goal = theirs[1].sum_of_squares
    enough = (each for each in _RACE_PASSES if task.sum_of_squares(task.kshifts(each, cores())) <= goal)
    passes = next(enough, _RACE_PASSES[-1])
    ours = {threads: _best_lap(task, partial(task.kshifts, passes, threads)) for threads in theirs}
    return Race(str(task), passes, ours, theirs)


def render_race(result: Race) -> console.Group:
    runners = {"k-means": result.kmeans, "kShifts": result.kshifts}
    rows = (
        [
            name,
            str(threads),
            f"{lap.sum_of_squares:,.0f}",
            f"{lap.seconds:.2f}",
            f"{lap.seconds / result.kmeans[threads].seconds:.0%}",
            f"{laps[1].seconds / lap.seconds:.2f}x",
            f"{lap.busy_cores:.1f}",
        ]
        for name, laps in runners.items()
        for threads, lap in laps.items()
    )
    headings = "Threads", "Sum of squares", "Seconds", "Of faiss's", "Speed-up", "Busy cores"
    note = (
        f"{result.task}; the best of {_REPEATS} runs. faiss's k-means made {RACE_ITERATIONS} iterations, "
        f"and kShifts {result.passes:g} passes: the fewest that do as well, found beforehand."
    )
    return console.Group(display.table_of("", headings, rows), Text(note))
