"""The tasks that a watcher's errands pass through."""

import json
import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from replik.core.errors import InputError
from replik.core.files import is_within
from replik.core.jobs import Job, Outcome, pack_outcomes, unpack_outcomes
from replik.workers import ledger, queues
from replik.workers.app import app, open_index, settings
from replik.workers.batches import OUTCOMES, READING, RETURNED, Batch, read_version
from replik.workers.errands import Errand, Receipt

_log = logging.getLogger(__name__)
_roots = settings.roots


def _errand_task(name: str) -> Callable[[Callable[[Errand], None]], None]:
    def register(work: Callable[[Errand], None]) -> None:
        @app.task(name=name, ignore_result=True)
        def run(key: str) -> None:
            errand = Errand(app, key)
            if errand.claim(name):
                with errand.held():
                    work(errand)

    return register


@_errand_task(queues.LEDGER)
def _consult_ledger(errand: Errand) -> None:
    errand.finish(Receipt(errand.request(ledger.AnyRequest).run(open_index())))


@_errand_task(queues.EXTRACT)
def _extract(errand: Errand) -> None:
    batch = errand.request(Batch)
    outcomes, returned = [], []
    for job in batch.jobs:
        errand.attach({READING: b"%d" % job.ticket})
        if problem := batch.problems.get(str(job.ticket)):
            outcomes.append(Outcome.failed(job, problem.code, problem.message))
            continue
        with _deadline(settings.file_timeout):
            data = errand.attachment(str(job.ticket)) if batch.shipped else _read(job)
            if data is None:
                returned.append(job.ticket)
            else:
                outcomes.append(_examine(job, data))
    if not outcomes:
        errand.finish(Receipt(returned))
        return
    results = {OUTCOMES: pack_outcomes(outcomes), RETURNED: json.dumps(returned).encode()}
    errand.attach(results, detach=[READING, *(str(job.ticket) for job in batch.jobs)])
    errand.pass_on(queues.COMMIT)


@_errand_task(queues.COMMIT)
def _commit(errand: Errand) -> None:
    packed, returned = errand.attachment(OUTCOMES), errand.attachment(RETURNED)
    if packed and returned:
        open_index().commit(unpack_outcomes(packed))
        errand.finish(Receipt(json.loads(returned)))


def _read(job: Job) -> bytes | None:
    """None hands the job back to the watcher. A message cannot make a worker read outside its folders."""
    if any(is_within(job.path, root) for root in _roots):
        with suppress(InputError, OSError, MemoryError):
            return read_version(job)
    return None


def _examine(job: Job, data: bytes) -> Outcome:
    from replik.core.ingest import examine  # native code is loaded only after the fork

    try:
        return examine(job, data)
    except Exception as error:  # one file must not stop the batch around it
        _log.exception("cannot examine %s: %r", job.path, error)
        return Outcome.failed(job, "internal_error", f"examining it failed: {error!r}")


@contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    """Ends this process when the time is up. An unhandled SIGALRM does that even inside native code."""
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
