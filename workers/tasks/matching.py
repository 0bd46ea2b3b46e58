"""The tasks of the match role: pictures that have been committed, and check-only files."""

from contextlib import suppress

from replik.core.errors import ReplikError
from replik.core.jobs import Job, Outcome
from replik.workers import feed, queues
from replik.workers.app import app, open_index, settings
from replik.workers.connection import BROKER_ERRORS
from replik.workers.errands import Errand, Receipt
from replik.workers.outage import Outage
from replik.workers.schedule import post_unless_waiting
from replik.workers.tasks.ingest import errand_task, examine_batch

_outage = Outage("matching")


def _publish() -> None:
    with suppress(*BROKER_ERRORS):  # the next beat makes up for it
        feed.publish(app.redis, open_index())


@app.task(name=queues.MATCH, ignore_result=True, acks_late=False)
def match() -> None:
    """Takes one bounded step, and asks for the next at once. Check-only files get their turn between."""
    try:
        matched = settings.matching and open_index().arrivals.step()
        _publish()
    except (ReplikError, MemoryError) as error:
        _outage.wait(str(error) or "out of memory")
        return
    _outage.end()
    if matched:
        post_unless_waiting(queues.MATCH)


def _check_file(job: Job, data: bytes) -> Outcome:
    outcome = open_index().arrivals.check_file(job, data)
    _publish()
    return outcome


@errand_task(queues.CHECK)
def _check(errand: Errand) -> None:
    outcomes, returned = examine_batch(errand, _check_file)
    failed = [outcome for outcome in outcomes if outcome.problem]
    if failed:  # not all of them got as far as a search
        open_index().commit(failed)
    errand.finish(Receipt(returned))
