"""Working through many items with bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from replik.core.limits import cores

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

BATCH = 128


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
