"""One store grown to a million pictures, real and synthesized, and measured at each tenfold size."""

import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from replik.core import Index, batching
from replik.core.codebook import training
from replik.core.errors import InputError, StoreError
from replik.core.features.content import Content
from replik.core.results import Effort
from replik.core.store import backups
from replik.core.store.inverted import InvertedFile
from replik.core.store.records import number_key
from replik.ops.bench import cases
from replik.ops.bench.accuracy import Progress
from replik.ops.bench.filler import Filler
from replik.ops.bench.growth import BATCH, SOURCE, Grower, Retrain

_CHORES_UP_TO = 100_000
_DISK_PER_PICTURE = 50_000  # bytes: the store, with two generations of postings during a retrain
_DONORS = 5000
_SKEW_PICTURES = 300
_INGESTED = 1000  # real files that are timed at each checkpoint
_NO_COPY_PER_EDIT = 5


@dataclass(frozen=True)
class Plan:
    size: int = 1_000_000
    first: int = 10_000  # checkpoint
    per_edit: int = 20
    per_folder: int | None = None
    scratch: Path | None = None
    seed: int = 0

    def checkpoints(self) -> list[int]:
        tenfold = (self.first * 10**power for power in range(len(str(self.size))))
        return [*(size for size in tenfold if size < self.size), self.size]


@dataclass(frozen=True)
class Answers:
    seconds: float  # the median
    rank_1: float


@dataclass
class Checkpoint:
    pictures: int
    real: int
    words: int
    fast: Answers
    no_copy: Answers  # also fast
    default: Answers
    ingest_seconds: float  # these three are per picture
    merging_seconds: float
    retraining_seconds: float
    bytes: int
    imbalance: tuple[float, float] | None  # of real and of synthesized features
    chores: dict[str, float]  # seconds
    retrain: Retrain | None = None
    fast_after_retrain: Answers | None = None
    bytes_after_retrain: int = 0


_Query = tuple[bytes, frozenset[str]]  # with the paths that are right


class _Run:
    """Real pictures come first, and those that are asked for before all others."""

    def __init__(self, suite: cases.Suite, plan: Plan, grower: Grower, progress: Progress) -> None:
        self._plan, self._grower, self._index, self._progress = plan, grower, grower.index, progress
        self._copies: list[_Query] = []
        self._strangers: list[_Query] = []
        for done, case in enumerate(suite.cases):
            progress("Editing pictures", done, len(suite.cases))
            (self._copies if case.right else self._strangers).append((case.recipe.render(), case.right))
        self._asked = {name for _, right in self._copies for name in right}
        others = [Path(name) for name in suite.indexed if name not in self._asked]
        stops, first = len(plan.checkpoints()), min(plan.first, plan.size)
        self._ingested = min(_INGESTED, first // 10, len(others) // (2 * stops))
        if not self._ingested or len(self._asked) + 2 * self._ingested > first:
            raise InputError(
                "too_few_pictures", "give more pictures, a larger size, or fewer queries an edit"
            )
        self._reserved = batching.batches(others[: stops * self._ingested], self._ingested)
        self._real = iter([*map(Path, sorted(self._asked)), *others[stops * self._ingested :]])
        self._filler: Filler | None = None
        self._synthesized = 0

    def grow_to(self, size: int) -> None:
        while (count := min(BATCH, size - self._ingested - len(self._index))) > 0:
            self._progress("Filling", len(self._index), size)
            if paths := list(islice(self._real, count)):
                self._grower.add_real(paths)
                continue
            self._filler = self._filler or Filler(self._real_contents(_DONORS), self._plan.seed)
            self._grower.add_filler(self._filler, range(self._synthesized, self._synthesized + count))
            self._synthesized += count
        self._progress("Waiting for merges and retraining", 0, 0)
        self._grower.settle()

    def _real_contents(self, count: int) -> list[Content]:
        """Of pictures that no query asks for, so that the filler owes nothing to a right answer."""
        with self._index.database.read() as txn:
            numbers = (each.content for _, each in txn.entries.items() if each.path not in self._asked)
            contents = (Content.unpack(txn.contents[number_key(number)]) for number in numbers)
            return list(islice((each for each in contents if len(each.codes) > 1), count))

    def measure(self) -> Checkpoint:
        self._progress("Adding real files", 0, 0)
        ingest = _timed(lambda: self._index.add_files(next(self._reserved))) / self._ingested
        self._grower.settle()
        status, upkeep = self._index.status(), self._grower.upkeep_ms
        return Checkpoint(
            pictures=status.images,
            real=status.images - self._synthesized,
            words=status.codebook.words,
            default=self._ask(self._copies, "thorough"),
            fast=self._ask(self._copies, "fast"),
            no_copy=self._ask(self._strangers, "fast"),
            ingest_seconds=ingest,
            merging_seconds=upkeep["merging"] / 1000 / status.images,
            retraining_seconds=upkeep["retraining"] / 1000 / status.images,
            bytes=status.bytes,
            imbalance=self._imbalance(),
            chores=_chores(self._index, self._progress) if status.images <= _CHORES_UP_TO else {},
        )

    def retrain(self, checkpoint: Checkpoint) -> None:
        self._progress("Retraining", 0, 0)
        checkpoint.retrain = self._grower.retrain()
        checkpoint.bytes_after_retrain = self._index.status().bytes
        checkpoint.fast_after_retrain = self._ask(self._copies, "fast")

    def _ask(self, queries: Sequence[_Query], effort: Effort) -> Answers:
        seconds, right = [], 0
        for done, (image, paths) in enumerate(queries):
            self._progress(f"Querying, {effort}", done, len(queries))
            started = time.perf_counter()
            matches = self._index.query(image, effort=effort).matches
            seconds.append(time.perf_counter() - started)
            right += bool(matches) and matches[0].path in paths
        return Answers(statistics.median(seconds), right / len(queries))

    def _imbalance(self) -> tuple[float, float] | None:
        if self._filler is None:
            return None
        with self._index.database.read() as txn:
            codebook = InvertedFile().codebook(txn, txn.manifest().live)
        samples = self._real_contents(_SKEW_PICTURES), map(self._filler.make, range(_SKEW_PICTURES))
        real, made = (training.measure(codebook, np.concatenate([c.codes for c in each])) for each in samples)
        return real.imbalance, made.imbalance


def _timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _chores(index: Index, progress: Progress) -> dict[str, float]:
    def check() -> None:
        if problems := index.check():
            raise StoreError("damaged_store", f"the benchmark's store is damaged: {problems[0]}")

    def rescan() -> None:
        after = ""
        while page := index.files(SOURCE, os.sep, after=after):
            index.observe(SOURCE, page)
            after = page[-1].path

    progress("Listing, checking and backing up", 0, 0)
    with tempfile.TemporaryDirectory(dir=index.folder.parent) as target:
        chores: dict[str, Callable[[], object]] = {
            "list": lambda: sum(1 for _ in index.entries()),
            "rescan, the store's side": rescan,
            "duplicates, grouping only": index.duplicates,
            "check": check,
            "backup": lambda: backups.backup(index, target),
        }
        return {name: _timed(chore) for name, chore in chores.items()}


def _check_disk(folder: Path, size: int) -> None:
    needed, free = _DISK_PER_PICTURE * max(size, 2 * min(size, _CHORES_UP_TO)), shutil.disk_usage(folder).free
    if free < needed:
        raise InputError(
            "disk_too_small",
            f"this needs {needed / 1e9:,.0f} GB, and {folder} has {free / 1e9:,.0f} GB free: "
            "choose another --scratch folder, or a smaller --size",
        )


def run(folders: Sequence[Path], plan: Plan, progress: Progress) -> Generator[list[Checkpoint]]:
    """Yields the checkpoints so far, before and after each one's retrain. The store is deleted at the end."""
    with tempfile.TemporaryDirectory(prefix="replik-million-", dir=plan.scratch) as scratch:
        _check_disk(Path(scratch).parent, plan.size)
        progress("Reading the pictures", 0, 0)
        sources = cases.find_sources([folder.resolve() for folder in folders], plan.per_folder)
        no_copy = _NO_COPY_PER_EDIT * plan.per_edit
        counts = cases.Plan("report", plan.seed, plan.per_edit, 0, no_copy, 0)
        suite = cases.build_suite(sources, counts)
        suite.cases[:] = [case for case in suite.cases if case.group != cases.Group.SEVERE]
        with Index(Path(scratch, "data")) as index, Grower(index) as grower:
            store, checkpoints = _Run(suite, plan, grower, progress), []
            for size in plan.checkpoints():
                store.grow_to(size)
                checkpoints.append(store.measure())
                yield checkpoints
                store.retrain(checkpoints[-1])
                yield checkpoints
