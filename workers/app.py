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

settings = Settings.load()
kernels.configure(settings)

app = Broker(broker_url(settings))
app.conf.update(
    beat_schedule={"maintain": {"task": queues.MAINTAIN, "schedule": _MAINTENANCE_SECONDS}},
    beat_scheduler="replik.workers.schedule:Scheduler",
    include=[f"replik.workers.tasks.{module}" for module in ("ingest", "public", "upkeep")],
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
)


@cache
def open_index() -> "Index":
    """This process's handle on the store. LMDB must not be opened before a fork, so only tasks call this."""
    return core.Index(settings.data, retrain_after=settings.retrain_after)


@signals.worker_init.connect
def _yield_to_queries(**_: Any) -> None:
    logs.log_to_stderr()
    if queues.QUERY_QUEUE not in app.amqp.queues.consume_from:
        os.nice(settings.niceness)


@signals.worker_process_init.connect
def _load_kernels(**_: Any) -> None:
    try:
        kernels.warm_up()
    finally:  # a worker that could not warm up still works, after a slow first task
        logging.getLogger(__name__).info(logs.READY)
