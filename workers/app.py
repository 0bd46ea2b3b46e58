"""The Celery app: `celery -A replik.workers.app worker -Q QUEUES`, and `beat` likewise."""

import logging
import os
from functools import cache
from typing import TYPE_CHECKING, Any

from celery import signals
from kombu import Queue

from replik import core
from replik.workers import kernels, logs, queues
from replik.workers.address import broker_url
from replik.workers.connection import Broker
from replik.workers.settings import Settings

if TYPE_CHECKING:
    from replik.core import Index

_MAINTENANCE_SECONDS = 2
_TASK_MODULES = ("attendance", "browsing", "ingest", "matching", "public", "upkeep")

settings = Settings.load()
kernels.configure(settings)

app = Broker(broker_url(settings))
app.conf.update(
    beat_schedule={
        task: {"task": task, "schedule": _MAINTENANCE_SECONDS} for task in (queues.MAINTAIN, queues.MATCH)
    },
    beat_scheduler="replik.workers.schedule:Scheduler",
    include=[f"replik.workers.tasks.{module}" for module in _TASK_MODULES],
    # A worker that is given no -Q serves every role.
    task_queues=[Queue(name, routing_key=name) for name in sorted(set(queues.QUEUE_OF.values()))],
    task_default_queue=queues.QUERY_QUEUE,
    # With late acknowledgement a worker takes no message that it cannot start at once. Errands count on it.
    task_acks_late=True,
    worker_prefetch_multiplier=1,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_lost_wait=1,
    worker_proc_alive_timeout=300,  # a new child may have to compile the kernels
    worker_redirect_stdouts=False,
    worker_send_task_events=settings.events,
)


@cache
def open_index() -> "Index":
    """This process's handle on the store. LMDB must not be opened before a fork, so only tasks call this."""
    return core.Index(settings.data, retrain_after=settings.retrain_after)


@signals.after_setup_logger.connect
@signals.after_setup_task_logger.connect
def _format_celerys_logs(logger: logging.Logger, **_: Any) -> None:
    for handler in logger.handlers:
        handler.setFormatter(logs.Formatter(settings))


@signals.worker_init.connect
def _yield_to_queries(**_: Any) -> None:
    logs.log_to_stderr()
    roles = queues.roles_of(app.amqp.queues.consume_from)
    if "query" not in roles:
        # Matching gives way to ingest in turn: by default that is the lowest priority there is.
        os.nice(settings.niceness * (2 if roles == ["match"] else 1))


@signals.worker_process_init.connect
def _load_kernels(**_: Any) -> None:
    try:
        kernels.warm_up()
    finally:  # a worker that could not warm up still works, after a slow first task
        logging.getLogger(__name__).info(logs.READY)
