"""A process's private memory. Its resident size would also count the store's mapped pages."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil


def private_bytes(process: psutil.Process) -> int:
    info = process.memory_info()
    return int(info.rss - getattr(info, "shared", 0))  # only Linux tells the two apart


@contextmanager
def sampling(sample: Callable[[], object], period: float) -> Iterator[None]:
    """Calls `sample` on entry, and from a thread every `period` seconds after that."""
    finished = threading.Event()

    def repeat() -> None:
        while not finished.wait(period):
            sample()

    sample()
    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
