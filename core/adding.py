"""Adding many pictures in one process: threads extract, and the caller's thread commits."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import psutil

from replik.core import files
from replik.core.files import Sighting, Stamp
from replik.core.results import Failure

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

BATCH = 128


@dataclass(frozen=True)
class AddReport:
    indexed: int  # searchable now, whether or not they were before
    failures: list[Failure]


def batches(items: Iterable[_Item], size: int = BATCH) -> Iterator[list[_Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def in_parallel(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """In order. Unlike `Executor.map`, it reads ahead only a little, so memory stays bounded."""
    threads = len(os.sched_getaffinity(0)) if psutil.LINUX else os.cpu_count() or 1
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[_Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > 8 * threads:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def find_files(
    paths: Iterable[str | os.PathLike[str]], excluded: str, on_error: Callable[[str, OSError], None]
) -> Iterator[Sighting]:
    """A file that is named is taken whatever its name. A folder means its files, as a watcher sees them."""
    for path in map(os.path.realpath, paths):
        if os.path.isdir(path):
            yield from files.walk(path, excluded={excluded}, on_error=on_error)
            continue
        try:
            yield Sighting(path, Stamp.of(os.stat(path)))
        except OSError as error:
            on_error(path, error)
