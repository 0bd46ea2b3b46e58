"""The tasks that a watcher's errands pass through."""

import json
import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from replik.core.errors import InputError, StoreError, UnavailableError
from replik.core.files import is_within
from replik.core.jobs import Job, Outcome, pack_outcomes, unpack_outcomes
from replik.workers import ledger, queues, roster
from replik.workers.app import app, open_index, settings
from replik.workers.batches import OUTCOMES, READING, RETURNED, Batch, read_version
from replik.workers.errands import Errand, Receipt
from replik.workers.origin import sees_files_of
from replik.workers.schedule import wake_matching

_Examine = Callable[[Job, bytes], Outcome]

_log = logging.getLogger(__name__)
_roots = settings.roots


def errand_task(name: str) -> Callable[[Callable[[Errand], None]], None]:
    def register(work: Callable[[Errand], None]) -> None:
        @app.task(name=name, ignore_result=True)
        def run(key: str) -> None:
            errand = Errand(app, key)
            if errand.claim(name):
                with errand.held():
                    work(errand)

    return register


@errand_task(queues.LEDGER)
def _consult_ledger(errand: Errand) -> None:
    errand.finish(Receipt(errand.request(ledger.AnyRequest).run(open_index())))


def examine_batch(errand: Errand, examine: _Examine) -> tuple[list[Outcome], list[int]]:
    """The outcomes, and the tickets of the files that go back to the watcher."""
    batch = errand.request(Batch)
    outcomes, returned = [], []
    for job in batch.jobs:
        if batch.traced:
            errand.attach({READING: b"%d" % job.ticket})
        if problem := batch.problems.get(str(job.ticket)):
            outcomes.append(Outcome.failed(job, problem.code, problem.message))
            continue
        with _deadline(settings.file_timeout):
            data = errand.attachment(str(job.ticket)) if batch.shipped else _read(job, batch.origin)
            if data is None:
                returned.append(job.ticket)
            else:
                outcomes.append(_guarded(examine, job, data))
    return outcomes, returned


@errand_task(queues.EXTRACT)
def _extract(errand: Errand) -> None:
    from replik.core.ingest import examine  # native code is loaded only after the fork

    outcomes, returned = examine_batch(errand, examine)
    if not outcomes:
        errand.finish(Receipt(returned))
        return
    results = {OUTCOMES: pack_outcomes(outcomes), RETURNED: json.dumps(returned).encode()}
    errand.attach(results, detach=[READING, *(str(outcome.ticket) for outcome in outcomes)])
    errand.pass_on(queues.COMMIT)


@errand_task(queues.COMMIT)
def _commit(errand: Errand) -> None:
    packed, returned = errand.attachment(OUTCOMES), errand.attachment(RETURNED)
    if packed and returned:
        outcomes = unpack_outcomes(packed)
        open_index().commit(outcomes)
        roster.note_commit(app.redis, len(outcomes))
        errand.finish(Receipt(json.loads(returned)))
        wake_matching()


def _read(job: Job, origin: str) -> bytes | None:
    """None hands the job back to the watcher. A message cannot make a worker read outside its folders."""
    if any(is_within(job.path, root) for root in _roots) and sees_files_of(settings, origin):
        with suppress(InputError, OSError, MemoryError):
            return read_version(job)
    return None


def _guarded(examine: _Examine, job: Job, data: bytes) -> Outcome:
    try:
        return examine(job, data)
    except (StoreError, UnavailableError):  # no fault of the file's: the watcher sends it again
        raise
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
