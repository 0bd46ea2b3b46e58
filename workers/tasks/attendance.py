"""What every worker does whatever its role: it stays on the roster, and answers health checks."""

from typing import Any

from celery import Task, signals
from celery.worker import state

from replik.workers import health, queues
from replik.workers.app import app
from replik.workers.roster import Attendance, Member


@app.task(name=queues.PING, bind=True, ignore_result=True, acks_late=False)
def ping(task: "Task[Any, Any]", key: str) -> None:
    if key.startswith(health.ANSWER_PREFIX):
        app.redis.rpush(key, str(task.request.hostname))
        app.redis.expire(key, health.KEEP_SECONDS)


class _Enrolment:
    """Follows the life of a worker's main process."""

    def __init__(self, worker: Any) -> None:
        self._worker, self._ready = worker, False
        self._roles = queues.roles_of(app.amqp.queues.consume_from)
        self._attendance = Attendance(app.redis, self._describe)
        signals.worker_ready.connect(self._begin, weak=False)
        signals.worker_shutdown.connect(self._end, weak=False)

    def _describe(self) -> Member:
        return Member(
            name=self._worker.hostname,
            kind="worker",
            roles=self._roles,
            slots=self._worker.pool.num_processes if self._ready else 0,
            ready=self._ready,
            busy=bool(state.active_requests),
        )

    def _begin(self, **_: Any) -> None:
        self._ready = True
        self._attendance.report()

    def _end(self, **_: Any) -> None:
        self._attendance.leave()


@signals.celeryd_after_setup.connect
def _enrol(instance: Any, **_: Any) -> None:
    _Enrolment(instance)
    app.amqp.queues.select_add(health.own_queue(instance.hostname))
