"""The native code alone: SIFT against OpenCV's, each stage of indexing, and kShifts against faiss."""

import time
import timeit
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from rich import console
from rich.text import Text

from replik.core.arrays import F32, U8
from replik.core.errors import InputError
from replik.core.features.content import FEATURES
from replik.core.features.sift import sift
from replik.ops.bench import clustering, display, stages
from replik.ops.bench.accuracy import Progress, hardware
from replik.ops.bench.cases import find_sources
from replik.ops.bench.edits.chance import several
from replik.ops.bench.peers.finder import optional

OURS = "replik"

_REPEATS = 3
# OpenCV's usual threshold, and one low enough to fill the budget from a picture of half the size.
_USUAL_CONTRAST, _LOW_CONTRAST = 0.04, 0.01


@dataclass(frozen=True)
class Extraction:
    """Means over the pictures."""

    seconds: float
    features: float


@dataclass(frozen=True)
class Result:
    pictures: int
    sift: dict[str, Extraction]
    stages: stages.Stages
    race: clustering.Race


def _opencv(contrast: float, grey: U8) -> int:
    return len(cv2.SIFT.create(FEATURES, contrastThreshold=contrast).detectAndCompute(grey, None)[0])


def _rivals(plane: F32) -> dict[str, Callable[[], int]]:
    """OpenCV doubles what it is given, so from half the size it works on the same plane as replik."""
    same = plane.clip(0, 255).astype(np.uint8)
    half = np.asarray(cv2.resize(same, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)
    return {
        OURS: lambda: len(sift(plane, FEATURES)[0]),
        "OpenCV, fed half the size": partial(_opencv, _USUAL_CONTRAST, half),
        f"The same, contrast threshold {_LOW_CONTRAST}": partial(_opencv, _LOW_CONTRAST, half),
        "OpenCV, fed the same size": partial(_opencv, _USUAL_CONTRAST, same),
    }


def _compare_sift(paths: Sequence[Path], progress: Progress) -> dict[str, Extraction]:
    cv2.setNumThreads(1)
    runs: dict[str, list[tuple[float, int]]] = {}
    for done, path in enumerate(paths):
        progress("SIFT", done, len(paths))
        # In turns on each picture, so that a noisy moment strikes all alike.
        for name, extract in _rivals(clustering.working_plane(path)).items():
            best = min(timeit.repeat(extract, timer=time.thread_time, number=1, repeat=_REPEATS))
            runs.setdefault(name, []).append((best, extract()))
    return {name: Extraction(*np.mean(each, axis=0).tolist()) for name, each in runs.items()}


def run(folders: Sequence[Path], *, pictures: int, descriptors: int, seed: int, progress: Progress) -> Result:
    optional("faiss")  # so that a missing extra shows at once
    progress("Reading the pictures", 0, 0)
    found = [source.path for source in find_sources(folders, pictures)]
    if not found:
        raise InputError("too_few_pictures", "the folders hold no pictures")
    paths = several(np.random.default_rng(seed), found, pictures)
    extractions = _compare_sift(paths, progress)
    progress("Timing the stages", 0, 0)
    timed = stages.measure([path.read_bytes() for path in paths])
    race = clustering.race(clustering.Task.of(paths, descriptors, seed), progress)
    return Result(len(paths), extractions, timed, race)


def _stage_row(result: stages.Stages, stage: str, seconds: float) -> list[str]:
    row = [stage, f"{1e3 * seconds:.2f}", f"{seconds / result.seconds[stages.DECODING]:.2f}x"]
    if stage not in result.work:
        return row
    limit, bound = result.machine.limit(result.work[stage])
    return [*row, f"{1e3 * limit:.3f}", bound, f"{seconds / limit:.1f}x"]


def render(result: Result) -> console.Group:
    ours, timed = result.sift[OURS].seconds, result.stages
    sift_rows = (
        [name, f"{1e3 * each.seconds:.2f}", f"{each.features:.0f}", f"{each.seconds / ours:.1f}x"]
        for name, each in result.sift.items()
    )
    seconds = timed.seconds | {"In all": sum(timed.seconds.values())}
    stage_rows = (_stage_row(timed, *each) for each in seconds.items())
    sift_note = (
        f"Processor time: means over {result.pictures} grey pictures at the working size, asked for "
        f"{FEATURES} features, each the best of {_REPEATS} runs on one thread. "
        f"OpenCV {cv2.__version__} doubles what it is fed."
    )
    stage_note = (
        "Processor time per picture. All else is hashing, choosing keypoints, packing and the commit. "
        "A limit is a rough count of the stage's operations or bytes, at this core's measured "
        f"{timed.machine.operations / 1e9:.0f} GFLOP/s in a matrix product or "
        f"{timed.machine.bytes / 1e9:.0f} GB/s in a copy, whichever takes longer. Scattered reads reach "
        "neither."
    )
    return console.Group(
        display.table_of("SIFT", ("ms", "Features", "Of replik's time"), sift_rows),
        Text(sift_note),
        display.table_of("Stage", ("ms", "Of decoding", "Limit, ms", "Set by", "Of limit"), stage_rows),
        Text(stage_note),
        clustering.render_race(result.race),
        Text(f"Hardware: {hardware()}."),
    )
