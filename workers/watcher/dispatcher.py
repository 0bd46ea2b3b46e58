"""The half of the watcher that keeps the extractors busy, and sends again what gets lost."""

import logging
import time
from collections import deque
from dataclasses import dataclass, replace

from replik.core.errors import InputError
from replik.core.jobs import CHECK_ONLY, Job
from replik.core.results import Problem
from replik.workers import queues
from replik.workers.batches import READING, Batch, read_version
from replik.workers.connection import BROKER_ERRORS
from replik.workers.errands import Courier, Receipt
from replik.workers.ledger import Blame
from replik.workers.outage import Outage
from replik.workers.settings import Settings
from replik.workers.watcher.backlog import Backlog, take_batch
from replik.workers.watcher.events import Hints
from replik.workers.watcher.remote import Ledger

_log = logging.getLogger(__name__)
_BATCHES_PER_WORKER = 4  # one being read, one next in line, and two at the store
_MAX_SHIPPED_FILE = 500 << 20  # Redis refuses a larger value
_WAIT_SECONDS = 0.05
_IDLE_SECONDS = 0.5
_CHECK_SECONDS = 0.5


@dataclass
class _Flight:
    batch: Batch
    excused: bool = False  # Redis was away meanwhile, so no file is to blame for a loss

    @property
    def shipped_bytes(self) -> int:
        return sum(job.stamp.size for job in self.batch.jobs) if self.batch.shipped else 0


class Dispatcher:
    """Keeps a bounded window of batches in flight, so Redis stays small under any backlog.

    A job that it forgets is not lost: the store lists it until its outcome is committed.
    """

    def __init__(self, settings: Settings, courier: Courier, ledger: Ledger, hints: Hints) -> None:
        self._settings, self._courier, self._ledger, self._hints = settings, courier, ledger, hints
        self._task = queues.CHECK if settings.collection == CHECK_ONLY else queues.EXTRACT
        self._backlog = Backlog(settings, ledger)
        self._suspects: deque[Job] = deque()  # go alone, so that a second crash costs no other work
        self._to_ship: deque[Job] = deque()  # handed back by an extractor
        self._flights: dict[str, _Flight] = {}
        self._last_lost = 0  # the highest ticket in any batch that was lost
        self._next_check = 0.0
        self._broker_outage, self._store_outage = Outage("dispatching"), Outage("indexing")

    def wake(self) -> None:
        """Tells it, from any thread, that the store has new jobs."""
        self._backlog.news.set()

    def feed(self, extractors: int) -> None:
        """Tells it, from any thread, how many extractors it has to keep busy."""
        self._backlog.extractors = extractors

    def run(self) -> None:
        while True:
            self.step()

    def step(self) -> None:
        """Sends what there is room for, and waits a moment for news."""
        try:
            self._fill_window()
            self._await_receipts()
            self._recover_losses()
        except BROKER_ERRORS as error:
            for flight in self._flights.values():
                flight.excused = True
            self._broker_outage.wait(error)
        else:
            self._broker_outage.end()

    def _fill_window(self) -> None:
        # While the store refuses commits, one batch is enough to find out when it recovers.
        window = 1 if self._store_outage else _BATCHES_PER_WORKER * self._backlog.extractors
        while len(self._flights) < window:
            if self._suspects:
                self._send(Batch([self._suspects.popleft()]))
            elif self._to_ship:
                if not self._ship():
                    return
            else:
                self._backlog.refill(idle=not self._flights)
                if not self._backlog:
                    return
                self._send(Batch(self._backlog.take()))

    def _send(self, batch: Batch, attachments: dict[str, bytes] | None = None) -> None:
        # Losses are rare, so only the batches after one pay for finding the file that may have caused it.
        traced = batch.shipped or any(job.ticket <= self._last_lost for job in batch.jobs)
        sent = replace(batch, traced=traced, origin=self._settings.source.origin)
        try:
            key = self._courier.send(self._task, sent, attachments)
        except BROKER_ERRORS:
            self._backlog.put_back(batch.jobs)
            raise
        self._flights[key] = _Flight(batch)

    def _ship(self) -> bool:
        """Reads files on an extractor's behalf. False if the byte budget has no room yet."""
        in_flight = sum(flight.shipped_bytes for flight in self._flights.values())
        room = self._settings.ship_bytes - in_flight
        if in_flight and self._to_ship[0].stamp.size > room:
            return False
        jobs, contents, problems = [], {}, {}
        for job in take_batch(self._to_ship, size=min(room, self._settings.ship_bytes // 4)):
            match self._read(job):
                case bytes(data):
                    contents[str(job.ticket)] = data
                case Problem() as problem:
                    problems[str(job.ticket)] = problem
                case None:
                    self._hints.suggest(job.path)
                    continue
            jobs.append(job)
        if jobs:
            self._send(Batch(jobs, shipped=True, problems=problems), contents)
        return True

    @staticmethod
    def _read(job: Job) -> bytes | Problem | None:
        """None if the file has changed or gone, or its mount does not answer."""
        try:
            data = read_version(job)
        except InputError as error:
            return None if error.code == "not_found" else Problem(error.code, error.message)
        except MemoryError:
            return Problem("out_of_memory", "there is not enough memory to read it")
        except OSError:
            return None
        if data and len(data) > _MAX_SHIPPED_FILE:
            return Problem("too_many_bytes", "no extractor can open it, and it is too large to send to one")
        return data

    def _await_receipts(self) -> None:
        if not self._flights:
            self._backlog.news.wait(_IDLE_SECONDS)
        elif ended := self._courier.collect(self._flights, _WAIT_SECONDS):
            key, receipt = ended
            self._land(self._flights.pop(key).batch, receipt)

    def _land(self, batch: Batch, receipt: Receipt) -> None:
        if receipt.problem:
            self._backlog.put_back(batch.jobs)
            self._store_outage.wait(receipt.problem.message)
            return
        self._store_outage.end()
        self._to_ship.extend(job for job in batch.jobs if job.ticket in receipt.value)

    def _recover_losses(self) -> None:
        if not self._flights or time.monotonic() < self._next_check:
            return
        self._next_check = time.monotonic() + _CHECK_SECONDS
        for key in self._courier.lost(self._flights):
            reading = int(self._courier.drop(key, READING) or 0)
            flight = self._flights.pop(key)
            for job in flight.batch.jobs:
                self._last_lost = max(self._last_lost, job.ticket)
                if job.ticket == reading and not flight.excused:
                    self._suspect(job)
                else:
                    self._backlog.put_back([job])

    def _suspect(self, job: Job) -> None:
        _log.warning("an extractor died or hung while it read %s", job.path)
        if self._ledger.ask(Blame(self._settings.source, job)):
            self._suspects.append(job)
