"""The periodic task that merges segments and retrains the codebook."""

import logging

from replik.core.errors import ReplikError
from replik.workers import queues
from replik.workers.app import app, open_index
from replik.workers.outage import Outage
from replik.workers.schedule import post_unless_waiting

_log = logging.getLogger(__name__)
_ROUTINE_STEPS = ("merged", "retraining")
_outage = Outage("maintenance")


@app.task(name=queues.MAINTAIN, ignore_result=True, acks_late=False)
def maintain() -> None:
    """Takes one bounded step, and asks for the next at once. So a worker can stop between any two."""
    try:
        step = open_index().maintain()
    except (ReplikError, MemoryError) as error:
        _outage.wait(str(error) or "out of memory")
        return
    _outage.end()
    if step:
        _log.log(logging.DEBUG if step.startswith(_ROUTINE_STEPS) else logging.INFO, "%s", step)
        post_unless_waiting(queues.MAINTAIN)
