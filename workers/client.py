"""Calls a running service through its broker. It loads neither numba nor OpenCV."""

import base64
from contextlib import suppress
from typing import Any, Self, TypeVar

import msgspec
from celery import exceptions
from kombu.exceptions import EncodeError

from replik.core.errors import InputError, ReplikError, StoreError, UnavailableError
from replik.core.limits import DEFAULT_LIMIT
from replik.core.results import (
    DEFAULT_COLLECTION,
    Comparison,
    Duplicates,
    Entry,
    Failure,
    Pair,
    Postponed,
    Problem,
    Ranking,
    Rendering,
    Reply,
    StoreStatus,
)
from replik.workers import queues
from replik.workers.connection import BROKER_ERRORS, Broker
from replik.workers.queries import QueryOptions, SimilarOptions
from replik.workers.standin import await_reply

_Result = TypeVar("_Result")

# Celery's result consumer raises RuntimeError when it gives up reconnecting.
_CONNECTION_ERRORS = (*BROKER_ERRORS, RuntimeError)
_ERROR_CLASSES: dict[str, type[ReplikError]] = {
    **dict.fromkeys(("internal_error", "not_ready", "store_unavailable"), UnavailableError),
    **dict.fromkeys(("damaged_store", "newer_format"), StoreError),
}


def error_of(problem: Problem) -> ReplikError:
    """The error that a reply's `error` stands for. Its class says whether to reject, retry or stop."""
    return _ERROR_CLASSES.get(problem.code, InputError)(problem.code, problem.message)


class Client:
    """Raises UnavailableError when no answer comes within `timeout` seconds. Use one per thread.

    `query` and `similar` return a refusal as a reply with the status `error`. All others raise it.
    """

    def __init__(self, url: str, *, timeout: float = 60.0) -> None:
        self._broker = Broker(url)
        self._timeout = timeout

    def close(self) -> None:
        self._broker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def query(self, image: bytes | str, options: QueryOptions | None = None) -> Reply | Ranking:
        """The copies of a picture, given as its file's bytes or as the id of an indexed one."""
        options = options or QueryOptions()
        reply = self._ask(queues.QUERY, image, options)
        return msgspec.convert(reply, Ranking) if options.method == "paper" else msgspec.convert(reply, Reply)

    def similar(self, image: bytes | str, options: SimilarOptions | None = None) -> Ranking:
        """The answer is `Postponed` while the service describes the collection: ask again then."""
        reply = self._ask(queues.SIMILAR, image, options or SimilarOptions())
        return msgspec.convert(reply, Postponed if "described" in reply else Ranking)

    def compare(self, image: bytes, other: bytes) -> Comparison | None:
        """None if the two have nothing in common."""
        found = self._accepted(queues.COMPARE, image=image, other=other)["comparison"]
        return msgspec.convert(found, Comparison) if found else None

    def render(self, image: bytes) -> Rendering:
        """For showing a file that a browser cannot, such as TIFF or HEIC. Nothing is stored."""
        return self._fetch(queues.RENDER, "rendering", Rendering, image=image)

    def add(
        self,
        image: bytes,
        *,
        key: str | None = None,
        collection: str = DEFAULT_COLLECTION,
        metadata: dict[str, Any] | None = None,
        replace: bool = False,
    ) -> Entry:
        """Adds a picture under `key`, by default its SHA-256. It is on disk and searchable on return."""
        details = {"key": key, "collection": collection, "metadata": metadata, "replace": replace}
        return self._fetch(queues.ADD, "entry", Entry, image=image, **details)

    def remove(self, target: str, *, collection: str | None = None) -> list[Entry]:
        """Removes the pictures with this id, key or indexed path, and returns them."""
        return self._fetch(queues.REMOVE, "removed", list[Entry], target=target, collection=collection)

    def status(self) -> StoreStatus:
        return msgspec.convert(self._accepted(queues.STATUS), StoreStatus)

    def get(self, entry_id: str) -> Entry:
        return self._fetch(queues.GET, "entry", Entry, id=entry_id)

    def preview(self, picture_id: str) -> bytes:
        """The stored JPEG of the whole upright picture, by an entry's id or a pair's `preview`."""
        return self._fetch(queues.PREVIEW, "preview", bytes, id=picture_id)

    def entries(
        self, collection: str | None = None, *, after: str = "", limit: int = DEFAULT_LIMIT
    ) -> list[Entry]:
        """A page of pictures in order of arrival, behind the id `after`. A short page is the last."""
        page = {"collection": collection, "after": after, "limit": limit}
        return self._fetch(queues.ENTRIES, "entries", list[Entry], **page)

    def failures(self, *, offset: int = 0, limit: int = DEFAULT_LIMIT) -> list[Failure]:
        """A page of the files that could not be read. `status().failed` counts them all."""
        return self._fetch(queues.FAILURES, "failures", list[Failure], offset=offset, limit=limit)

    def matches(
        self, *, after: int = 0, before: int | None = None, limit: int = DEFAULT_LIMIT, newest: bool = False
    ) -> list[Pair]:
        """The pairs between two sequence numbers, from the oldest on, or from the `newest` backwards."""
        page = {"after": after, "before": before, "limit": limit, "newest": newest}
        return self._fetch(queues.MATCHES, "pairs", list[Pair], **page)

    def dismiss(self, sequence: int) -> None:
        """Says "not a match" of a pair. That holds for these two pictures' bytes, for good."""
        self._accepted(queues.DISMISS, sequence=sequence)

    def duplicates(
        self, collection: str | None = None, *, offset: int = 0, limit: int = DEFAULT_LIMIT
    ) -> Duplicates:
        """A page of the groups of copies, the largest first."""
        page = self._accepted(queues.DUPLICATES, collection=collection, offset=offset, limit=limit)
        return msgspec.convert(page, Duplicates)

    def _ask(self, task: str, image: bytes | str, options: QueryOptions | SimilarOptions) -> Any:
        picture = {"id" if isinstance(image, str) else "image": image}
        return self._call(task, picture | msgspec.structs.asdict(options))

    def _fetch(self, task: str, field: str, kind: type[_Result], /, **arguments: Any) -> _Result:
        return msgspec.convert(self._accepted(task, **arguments)[field], kind)

    def _accepted(self, task: str, /, **arguments: Any) -> Any:
        reply = self._call(task, arguments)
        if reply["error"]:
            raise error_of(Problem(**reply["error"]))
        return reply

    def _call(self, task: str, arguments: dict[str, Any]) -> Any:
        encoded = {name: _encoded(value) for name, value in arguments.items()}
        try:
            self._broker.redis.ping()  # fails at once, where Celery would keep trying
            result = self._broker.send_task(task, kwargs=encoded, expires=self._timeout)
            reply = await_reply(self._broker, result, self._timeout)
        except EncodeError as error:
            raise InputError("bad_request", f"the arguments must be JSON: {error}") from error
        except exceptions.TimeoutError as error:
            raise UnavailableError("timeout", f"no worker answered within {self._timeout:g} s") from error
        except _CONNECTION_ERRORS as error:
            raise UnavailableError("broker_unavailable", f"cannot reach the broker: {error}") from error
        with suppress(*_CONNECTION_ERRORS):
            result.forget()
        if isinstance(reply, BaseException):
            raise UnavailableError("worker_lost", f"the worker died or ran out of time: {reply!r}")
        return reply


def _encoded(value: object) -> object:
    return base64.b64encode(value).decode() if isinstance(value, bytes | bytearray | memoryview) else value
