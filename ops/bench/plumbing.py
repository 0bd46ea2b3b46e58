"""How much of a service's processor time goes to Celery, Redis and LMDB, found by sampling its workers."""

import mmap
import os
import signal
import time
from array import array
from collections import Counter
from pathlib import Path
from types import FrameType

from replik.workers.logs import PART_VARIABLE

KINDS = CELERY, LMDB, REDIS = "Celery", "LMDB", "Redis"
METHOD = (
    "Redis is the server. Workers' stacks are sampled: LMDB is the store's tables and transactions, and "
    "Celery is all outside the core library, with the whole watcher and beat"
)

_SAMPLED_ROLES = ("extract", "index", "maintain", "match")
_WHOLLY = {"broker": REDIS, "watcher": CELERY, "beat": CELERY, "query": CELERY}
_LMDB_CALLERS = ("replik.core.store.database", "replik.core.store.tables")
_SAMPLE_SECONDS = 0.005


def kind_of(frame: FrameType | None) -> str | None:
    """By the innermost frame of the core library. None is the work on pictures."""
    while frame:
        if (module := frame.f_globals.get("__name__", "")).startswith("replik.core."):
            return LMDB if module in _LMDB_CALLERS else None
        frame = frame.f_back
    return CELERY


def sample(folder: str) -> None:
    """From now on, keeps this process's seconds of each kind in a file that is named after its part."""
    part = os.getenv(PART_VARIABLE, "")
    if part.partition("-")[0] not in _SAMPLED_ROLES:
        return
    with open(os.path.join(folder, f"{part}.seconds"), "w+b", buffering=0) as file:
        file.write(array("d", [0] * len(KINDS)))
        seconds = memoryview(mmap.mmap(file.fileno(), 0)).cast("d")
    last = time.process_time()

    def note(_: int, frame: FrameType | None) -> None:
        nonlocal last
        before, last = last, time.process_time()  # not a count: signals merge during a native call
        if kind := kind_of(frame):
            seconds[KINDS.index(kind)] += last - before

    signal.signal(signal.SIGPROF, note)
    signal.siginterrupt(signal.SIGPROF, False)
    signal.setitimer(signal.ITIMER_PROF, _SAMPLE_SECONDS, _SAMPLE_SECONDS)


class Meter:
    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        """Changes `environment`, so that the workers which start with it sample themselves."""
        self._folder = folder
        folder.mkdir()
        (folder / "sitecustomize.py").write_text(
            f"from {__name__} import sample\nsample({os.fspath(folder)!a})\n"
        )
        paths = os.fspath(folder), environment.get("PYTHONPATH")
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))

    def split(self, by_part: dict[str, float]) -> dict[str, float]:
        """The parts' processor seconds, with those of each kind moved under its name."""
        split: Counter[str] = Counter()
        for part, total in by_part.items():
            record = self._folder / f"{part}.seconds"
            sampled = array("d", record.read_bytes() if record.exists() else b"")
            split.update(dict(zip(KINDS, sampled, strict=False)))
            split.update({_WHOLLY.get(part, part): total - sum(sampled)})
        return dict(split)
