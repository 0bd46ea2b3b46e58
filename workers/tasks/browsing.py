"""The public tasks that list what is in the store, and dismiss pairs."""

from itertools import islice
from typing import Annotated

import msgspec

from replik.core.limits import DEFAULT_LIMIT
from replik.workers import queues
from replik.workers.app import open_index
from replik.workers.queries import Limit
from replik.workers.schedule import post_unless_waiting
from replik.workers.tasks.serving import Arguments, public_task

_Position = Annotated[int, msgspec.Meta(ge=0, le=1 << 53)]
_COPIES_LISTED = 100  # of one group, so that a flood of thousands does not swell a page


class _Named(Arguments, frozen=True, kw_only=True):
    id: str


class _Entries(Arguments, frozen=True, kw_only=True):
    collection: str | None = None
    after: Annotated[str, msgspec.Meta(pattern=r"^([0-9a-f]{16})?\Z")] = ""
    limit: Limit = DEFAULT_LIMIT


class _Page(Arguments, frozen=True, kw_only=True):
    offset: _Position = 0
    limit: Limit = DEFAULT_LIMIT


class _Duplicates(_Page, frozen=True, kw_only=True):
    collection: str | None = None


class _Matches(Arguments, frozen=True, kw_only=True):
    after: _Position = 0
    before: _Position | None = None
    limit: Limit = DEFAULT_LIMIT
    newest: bool = False


class _Dismiss(Arguments, frozen=True, kw_only=True):
    sequence: int


@public_task(queues.GET, _Named)
def _get(request: _Named, _: str) -> object:
    return {"entry": open_index().get(request.id)}


@public_task(queues.PREVIEW, _Named)
def _preview(request: _Named, _: str) -> object:
    return {"preview": open_index().preview(request.id)}


@public_task(queues.ENTRIES, _Entries)
def _entries(request: _Entries, _: str) -> object:
    entries = open_index().entries(request.collection, after=request.after)
    return {"entries": list(islice(entries, request.limit))}


@public_task(queues.FAILURES, _Page)
def _failures(request: _Page, _: str) -> object:
    return {"failures": list(islice(open_index().failures(), request.offset, request.offset + request.limit))}


@public_task(queues.MATCHES, _Matches)
def _matches(request: _Matches, _: str) -> object:
    return {"pairs": open_index().matches(**msgspec.structs.asdict(request))}


@public_task(queues.DISMISS, _Dismiss)
def _dismiss(request: _Dismiss, _: str) -> object:
    open_index().dismiss(request.sequence)
    post_unless_waiting(queues.MATCH)  # takes it out of the stream
    return {}


@public_task(queues.DUPLICATES, _Duplicates)
def _duplicates(request: _Duplicates, _: str) -> object:
    return open_index().duplicates(**msgspec.structs.asdict(request), copies=_COPIES_LISTED)
