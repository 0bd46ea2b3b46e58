"""Where the time of indexing one picture goes, and the least that each stage could take on this machine."""

import tempfile
import time
import timeit
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import fmean
from typing import Any
from unittest import mock

import numpy as np

from replik.core import Index, batching
from replik.core.codebook.training import INDEX_BEAM
from replik.core.codebook.tree import WORD_DIMENSIONS
from replik.core.features import basis, content, descriptors, extraction, extrema, scale_space
from replik.core.store import inverted
from replik.core.store.header import Header

DECODING, REST = "Decoding", "All else"

_TIMED: dict[str, list[tuple[object, str]]] = {
    DECODING: [(content, "decode")],
    "Grey and resizing": [(extraction, "grey"), (extraction, "resized")],
    "Scale space": [(scale_space, "build")],
    "Extrema": [(extrema, "find")],
    "Orientations": [(descriptors, "orient")],
    "Descriptors": [(descriptors, "describe")],
    "Projection": [(basis.Basis, "project"), (basis.Basis, "encode")],
    "Preview": [(content, "_encode_preview")],
    "Words and postings": [(inverted, "quantize")],
}
_PYRAMID = 4 / 3  # all octaves, in areas of the first
_MEAN_TAPS = 12  # of a blur along one axis


@dataclass(frozen=True)
class Work:
    """What a stage cannot do without, for one picture."""

    operations: float
    bytes: float  # read and written


@dataclass(frozen=True)
class Machine:
    """One core's best, per second."""

    operations: float  # in a product of float32 matrices
    bytes: float  # read and written, in a copy of the size of a scale space

    @classmethod
    def measure(cls) -> "Machine":
        def best(work: Callable[[], object]) -> float:
            return min(timeit.repeat(work, number=1, repeat=30))

        square = np.ones((384, 384), np.float32)
        source, target = np.ones((2, scale_space.LEVELS * content.WORKING_AREA // 2), np.float32)
        product, copy = best(lambda: square @ square), best(lambda: np.copyto(target, source))
        return cls(2 * len(square) ** 3 / product, 2 * source.nbytes / copy)

    def limit(self, work: Work) -> tuple[float, str]:
        return max((work.operations / self.operations, "arithmetic"), (work.bytes / self.bytes, "memory"))


@dataclass(frozen=True)
class Stages:
    seconds: dict[str, float]  # per picture
    work: dict[str, Work]
    machine: Machine


def _work(pixels: float, features: float, words: int) -> dict[str, Work]:
    """Rough counts. A gradient sample costs some 40 operations to interpolate, measure and bin."""
    levels = scale_space.LEVELS * _PYRAMID * pixels
    patch, pooling = (descriptors.SIDE + 2) ** 2, 2 * descriptors.SIDE * descriptors.LENGTH * 5
    centres = (1 + INDEX_BEAM) * words**0.5  # met in a tree of two levels
    return {
        "Grey and resizing": Work(12 * pixels, (3 + 1 + 4 + 4) * pixels),
        "Scale space": Work(2 * 1.5 * _MEAN_TAPS * levels, 2 * 4 * levels),
        "Extrema": Work(11 * levels, 4 * levels),
        "Orientations": Work(40 * 12**2 * features, 16 * 12**2 * features),
        "Descriptors": Work((40 * patch + pooling) * features, 16 * patch * features),
        "Projection": Work(2 * descriptors.LENGTH * basis.DIMENSIONS * features, 4 * 192 * features),
        "Words and postings": Work(3 * WORD_DIMENSIONS * centres * features, 0),
    }


class _Stopwatch:
    """Times the product's own calls in place, so that no copy of the pipeline can drift away from it."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._running = False

    def around(self, stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any) -> Any:
            if self._running:  # the preview's resizing is the preview's
                return function(*arguments)
            self._running, started = True, time.thread_time()
            try:
                return function(*arguments)
            finally:
                self._running = False
                self.seconds[stage] += time.thread_time() - started

        return timed


def measure(files: Sequence[bytes]) -> Stages:
    """Adds the files to a scratch store on one thread, in batches of the usual size."""
    watch = _Stopwatch()
    with (
        tempfile.TemporaryDirectory(prefix="replik-stages-") as scratch,
        Index(scratch, retrain_after=2 + len(files)) as index,
    ):
        index.add(files[0] + b"warm-up")
        with ExitStack() as patches:
            patches.enter_context(mock.patch.object(batching, "in_parallel", map))
            for stage, places in _TIMED.items():
                for owner, name in places:
                    timed = watch.around(stage, getattr(owner, name))
                    patches.enter_context(mock.patch.object(owner, name, timed))
            started = time.thread_time()
            index.add_many((str(number), data) for number, data in enumerate(files))
            watch.seconds[REST] = time.thread_time() - started - sum(watch.seconds.values())
        with index.database.read() as txn:
            headers = [Header.unpack(txn.contents[key]) for key in txn.contents]
        words = index.status().codebook.words
    pixels = fmean(each.working_width * each.working_height for each in headers)
    work = _work(pixels, fmean(each.features for each in headers), words)
    seconds = {stage: watch.seconds[stage] / len(files) for stage in (*_TIMED, REST)}
    return Stages(seconds, work, Machine.measure())
