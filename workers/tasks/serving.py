"""What all tasks for other services share: checked arguments, and errors as replies."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from celery import Task

from replik.core.errors import InputError, ReplikError, UnavailableError
from replik.workers import parcels, queues
from replik.workers.app import app
from replik.workers.connection import VISIBILITY_SECONDS
from replik.workers.queries import refusal

_Request = TypeVar("_Request")
_log = logging.getLogger(__name__)
_TASK_OPTIONS: dict[str, Any] = {
    "time_limit": VISIBILITY_SECONDS - 20,
    # One more try after a worker's death, and no more: the picture may be what killed it.
    "reject_on_worker_lost": True,
    "retry_on_worker_lost": True,
    "max_retries": 1,
    "default_retry_delay": 0,
}


class Arguments(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A task's keyword arguments."""


def public_task(name: str, kind: type[_Request]) -> Callable[[Callable[[_Request, str], object]], None]:
    """Registers a task that checks its arguments, and turns every error into a reply."""

    def register(work: Callable[[_Request, str], object]) -> None:
        @app.task(name=name, bind=True, **_TASK_OPTIONS)
        def run(task: "Task[Any, Any]", /, *positional: object, **given: object) -> dict[str, Any]:
            try:
                reply = work(_parse(kind, positional, given), str(task.request.id))
            except ReplikError as error:
                return _refused(name, error, given)
            except Exception as error:  # an uncaught MemoryError would end the whole worker
                _log.exception("%s failed: %r", name, error)
                return _refused(name, UnavailableError("internal_error", repr(error)), given)
            return {"status": "ok", "error": None, **msgspec.to_builtins(reply)}

    return register


def _parse(kind: type[_Request], positional: tuple[object, ...], given: dict[str, object]) -> _Request:
    if positional:
        raise InputError("bad_request", "pass the arguments by name, in kwargs")
    try:
        return msgspec.convert(parcels.unpack(app.redis, given), kind)
    except ValueError as error:
        raise InputError("bad_request", f"the arguments are wrong: {error}") from error


def _refused(task: str, error: ReplikError, given: dict[str, object]) -> dict[str, Any]:
    name = given.get("name")
    reply: dict[str, Any] = msgspec.to_builtins(refusal(error, name if isinstance(name, str) else None))
    return (
        reply
        if task in (queues.QUERY, queues.SIMILAR)
        else {"status": reply["status"], "error": reply["error"]}
    )
