"""Growing a store as a service does: this process commits, and another merges and retrains."""

import multiprocessing
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self
from unittest import mock

import psutil

from replik.core import Index, batching, ingest
from replik.core.codebook.training import Fit
from replik.core.files import Sighting, Stamp
from replik.core.jobs import Job, Outcome, Source
from replik.ops.bench.filler import Filler
from replik.ops.bench.memory import private_bytes, sampling

SOURCE = Source()
BATCH = 512

_FILLER_FOLDER = "/filler"  # never touched: it only names the entries


@dataclass(frozen=True)
class Retrain:
    seconds: float
    peak_bytes: int


@cache
def _opened(folder: Path) -> Index:
    return Index(folder)


def _maintain(folder: Path) -> Counter[str]:
    """Does all that is due, and returns the milliseconds spent on merging and on retraining."""
    index, spent = _opened(folder), Counter[str]()
    while True:
        started = time.perf_counter()
        if (step := index.maintain()) is None:
            return spent
        merging = step.startswith("merged") and index.status().codebook.retraining is None
        spent["merging" if merging else "retraining"] += round(1000 * (time.perf_counter() - started))


def _retrain(folder: Path) -> Retrain:
    process, sizes, started = psutil.Process(), list[int](), time.perf_counter()
    # A codebook that is no better would be dropped, and the larger part of the cost with it.
    always_switch = mock.patch.object(Fit, "is_worse_than", return_value=False)
    with always_switch, sampling(lambda: sizes.append(private_bytes(process)), 0.05):
        _opened(folder).retrain()
        _maintain(folder)  # frees the old generation
    return Retrain(time.perf_counter() - started, max(sizes))


class Grower:
    """Everything goes the way of a watched file: it is seen, gets a job, and its outcome is committed."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self.upkeep_ms = Counter[str]()
        self._maintainer = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._running: Future[Counter[str]] = self._maintainer.submit(_maintain, index.folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._maintainer.shutdown(cancel_futures=True)

    def add_real(self, paths: Sequence[Path]) -> None:
        sightings = [Sighting(os.fspath(path), Stamp.of(path.stat())) for path in paths]
        self._commit(sightings, lambda jobs: batching.in_parallel(ingest.examine_file, jobs))

    def add_filler(self, filler: Filler, numbers: range) -> None:
        def outcome(job: Job) -> Outcome:
            content = filler.make(job.stamp.size)
            return Outcome(job.ticket, job.slot, job.stamp, content.header.sha256.hex(), content.pack())

        # Files with equal stamps would be taken for one that was renamed.
        sightings = [Sighting(f"{_FILLER_FOLDER}/{n // 1000}/{n}.jpg", Stamp(n, n, n)) for n in numbers]
        self._commit(sightings, lambda jobs: map(outcome, jobs))

    def _commit(self, sightings: list[Sighting], examine: Callable[[list[Job]], Iterable[Outcome]]) -> None:
        self.index.observe(SOURCE, sightings)
        self.index.commit(examine(self.index.jobs(SOURCE, [os.sep], limit=len(sightings))))
        # The filler comes several times as fast as any real pictures, and would outrun a retrain.
        if self._running.done() or self.index.status().codebook.retraining is not None:
            self._maintain_again()

    def _maintain_again(self) -> None:
        self.upkeep_ms += self._running.result()
        self._running = self._maintainer.submit(_maintain, self.index.folder)

    def settle(self) -> None:
        """Waits until no merge or retrain is due."""
        for _ in range(2):  # the round under way may have missed the last commit
            self._maintain_again()
        self._running.result()

    def retrain(self) -> Retrain:
        return self._maintainer.submit(_retrain, self.index.folder).result()
