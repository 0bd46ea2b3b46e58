"""Calls a running service through its broker. It loads neither numba nor OpenCV."""

import base64
from contextlib import suppress
from typing import Any, Self

import msgspec
from celery import exceptions

from replik.core.errors import UnavailableError
from replik.core.results import Postponed, Ranking, Reply
from replik.workers import queues
from replik.workers.connection import BROKER_ERRORS, Broker
from replik.workers.queries import QueryOptions, SimilarOptions

# Celery's result consumer raises RuntimeError when it gives up reconnecting.
_CONNECTION_ERRORS = (*BROKER_ERRORS, RuntimeError)


class Client:
    """Raises UnavailableError when no answer comes within `timeout` seconds. Use one per thread."""

    def __init__(self, url: str, *, timeout: float = 60.0) -> None:
        self._broker = Broker(url)
        self._timeout = timeout

    def close(self) -> None:
        self._broker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def query(self, image: bytes, options: QueryOptions | None = None) -> Reply | Ranking:
        options = options or QueryOptions()
        reply = self._ask(queues.QUERY, image, options)
        return msgspec.convert(reply, Ranking) if options.method == "paper" else msgspec.convert(reply, Reply)

    def similar(self, image: bytes, options: SimilarOptions | None = None) -> Ranking:
        """The answer is `Postponed` while the service describes the collection: ask again then."""
        reply = self._ask(queues.SIMILAR, image, options or SimilarOptions())
        return msgspec.convert(reply, Postponed if "described" in reply else Ranking)

    def _ask(self, task: str, image: bytes, options: QueryOptions | SimilarOptions) -> Any:
        return self._call(
            task, {"image": base64.b64encode(image).decode(), **msgspec.structs.asdict(options)}
        )

    def _call(self, task: str, arguments: dict[str, Any]) -> Any:
        try:
            self._broker.redis.ping()  # fails at once, where Celery would keep trying
            result = self._broker.send_task(task, kwargs=arguments, expires=self._timeout)
            reply = result.get(timeout=self._timeout, propagate=False)
        except exceptions.TimeoutError as error:
            raise UnavailableError("timeout", f"no worker answered within {self._timeout:g} s") from error
        except _CONNECTION_ERRORS as error:
            raise UnavailableError("broker_unavailable", f"cannot reach the broker: {error}") from error
        with suppress(*_CONNECTION_ERRORS):
            result.forget()
        if isinstance(reply, BaseException):
            raise UnavailableError("worker_lost", f"the worker died or ran out of time: {reply!r}")
        return reply
