"""Calls a running service through its broker. It loads neither numba nor OpenCV."""

from typing import Any, Self, TypeVar

import msgspec

from replik.core.errors import InputError, ReplikError, StoreError, UnavailableError
from replik.core.limits import DEFAULT_LIMIT
from replik.core.results import (
    DEFAULT_COLLECTION,
    Comparison,
    Duplicates,
    Entry,
    Failure,
    Pair,
    Problem,
    Rendering,
    StoreStatus,
)
from replik.workers import queues
from replik.workers.calls import Caller
from replik.workers.searches import Searches

_Result = TypeVar("_Result")

_ERROR_CLASSES: dict[str, type[ReplikError]] = {
    **dict.fromkeys(("internal_error", "not_ready", "picture_lost", "store_unavailable"), UnavailableError),
    **dict.fromkeys(("damaged_store", "newer_format"), StoreError),
}


def error_of(problem: Problem) -> ReplikError:
    """The error that a reply's `error` stands for. Its class says whether to reject, retry or stop."""
    return _ERROR_CLASSES.get(problem.code, InputError)(problem.code, problem.message)


class Client(Searches):
    """Raises UnavailableError when no answer comes within `timeout` seconds. Use one per thread.

    `query` and `similar` return a refusal as a reply with the status `error`. All others raise it.
    """

    def __init__(self, url: str, *, timeout: float = 60.0) -> None:
        self._caller = Caller(url, timeout)

    def close(self) -> None:
        self._caller.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, task: str, arguments: dict[str, Any]) -> Any:
        return self._caller.call(task, arguments)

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

    def _fetch(self, task: str, field: str, kind: type[_Result], /, **arguments: Any) -> _Result:
        return msgspec.convert(self._accepted(task, **arguments)[field], kind)

    def _accepted(self, task: str, /, **arguments: Any) -> Any:
        reply = self.call(task, arguments)
        if reply["error"]:
            raise error_of(Problem(**reply["error"]))
        return reply
