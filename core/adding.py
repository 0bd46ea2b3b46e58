"""Adding many pictures in one process: threads extract, and the caller's thread commits."""

import os
import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from replik.core import files
from replik.core.errors import InputError
from replik.core.files import Sighting, Stamp
from replik.core.limits import cores
from replik.core.results import Failure

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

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
    threads = cores()
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[_Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > 8 * threads:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def find_files(paths: Paths, excluded: str, on_error: Callable[[str, InputError], None]) -> list[Sighting]:
    """A file that is named is taken whatever its name. A folder means its files, as a watcher sees them."""

    def note(path: str, error: OSError | ValueError) -> None:
        on_error(path, files.unreadable(error))

    found: dict[str, Stamp] = {}
    # Taken letter by letter, a lone path would start with the root of all files.
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        try:
            status, path = os.stat(given), os.path.realpath(given)
        except (OSError, ValueError) as error:
            note(os.fspath(given), error)
            continue
        if stat.S_ISDIR(status.st_mode):
            found.update(files.walk(path, excluded={excluded}, on_error=note))
        else:
            found[path] = Stamp.of(status)
    return [Sighting(*each) for each in found.items()]
