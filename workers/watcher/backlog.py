"""The few waiting jobs that a watcher holds in memory. The rest stay in the store."""

import math
import threading
import time
from collections import deque

from replik.core.jobs import Job
from replik.workers.ledger import ListJobs
from replik.workers.settings import Settings
from replik.workers.watcher.remote import Ledger

BATCH_FILES = 64  # enough to make a batch's messages and its commit cheap beside its extraction
_BATCH_BYTES = 32 << 20
_PAGE = 512
_POLL_SECONDS = 2.0


def take_batch(jobs: deque[Job], *, files: int = BATCH_FILES, size: int = _BATCH_BYTES) -> list[Job]:
    """The first job, and those after it that fit within both limits."""
    batch = [jobs.popleft()]
    size -= batch[0].stamp.size
    while jobs and len(batch) < files and jobs[0].stamp.size <= size:
        size -= jobs[0].stamp.size
        batch.append(jobs.popleft())
    return batch


class Backlog:
    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._ledger, self._source, self._roots = ledger, settings.source, settings.roots
        self.extractors = settings.workers  # until the roster tells how many there are on all hosts
        self._jobs: deque[Job] = deque()
        self._cursor = 0
        self._next_poll = 0.0
        self.news = threading.Event()  # the store may have jobs beyond the cursor

    def __len__(self) -> int:
        return len(self._jobs)

    def refill(self, *, idle: bool) -> None:
        """Pulls more jobs if few are left. With nothing in flight it looks for leftovers too."""
        poll = time.monotonic() >= self._next_poll
        if len(self._jobs) >= BATCH_FILES * self.extractors or not (poll or self.news.is_set()):
            return
        if poll:
            self._next_poll = time.monotonic() + _POLL_SECONDS
            if idle and not self._jobs:
                self._cursor = 0
        self.news.clear()
        page = self._ledger.ask(ListJobs(self._source, self._roots, self._cursor, _PAGE))
        self._jobs.extend(page)
        if page:
            self._cursor = page[-1].ticket
        if len(page) == _PAGE:
            self.news.set()

    def take(self) -> list[Job]:
        """Little work is split between all extractors, so that it is done sooner."""
        share = math.ceil(len(self._jobs) / self.extractors)
        return take_batch(self._jobs, files=min(BATCH_FILES, share))

    def put_back(self, jobs: list[Job]) -> None:
        self._jobs.extend(jobs)
