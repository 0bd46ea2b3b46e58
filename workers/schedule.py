"""Periodic tasks that never pile up, however long their worker is busy or away."""

from contextlib import suppress
from typing import Any

from celery import beat

from replik.workers.app import app, settings
from replik.workers.connection import BROKER_ERRORS
from replik.workers.queues import MATCH, QUEUE_OF


def post_unless_waiting(task: str) -> None:
    """Sends a task that has a queue of its own. A miss is harmless: the next beat makes up for it."""
    with suppress(*BROKER_ERRORS):
        if not app.redis.llen(QUEUE_OF[task]):
            app.post(task)


def wake_matching() -> None:
    """For after a commit, so that a copy is announced without waiting for the next beat."""
    if settings.matching:
        post_unless_waiting(MATCH)


class Scheduler(beat.Scheduler):
    """Unlike Celery's default scheduler it keeps no state file, which a crash could damage."""

    # Or beat would hold a connection of its own, and block while Redis is away.
    producer: Any = None

    def apply_entry(self, entry: beat.ScheduleEntry, producer: Any = None) -> None:
        post_unless_waiting(str(entry.task))
