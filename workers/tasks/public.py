"""The tasks for other services, as docs/tasks.md describes them. None of them takes a path to read."""

from typing import Any

from replik import core
from replik.core.errors import InputError
from replik.core.results import DEFAULT_COLLECTION, Entry
from replik.workers import queues
from replik.workers.app import app, open_index
from replik.workers.connection import VISIBILITY_SECONDS
from replik.workers.queries import QueryOptions, SimilarOptions, answer, answer_similar
from replik.workers.schedule import wake_matching
from replik.workers.tasks.serving import Arguments, public_task

_TICKET_SECONDS = 30 * VISIBILITY_SECONDS
_DESCRIBED_BY_A_QUERY = 128  # pictures, or a third of a second. More are left to the maintenance worker.


class _Query(QueryOptions, frozen=True, kw_only=True):
    image: bytes | None = None
    id: str | None = None


class _Similar(SimilarOptions, frozen=True, kw_only=True):
    image: bytes | None = None
    id: str | None = None


class _Render(Arguments, frozen=True, kw_only=True):
    image: bytes


class _Compare(Arguments, frozen=True, kw_only=True):
    image: bytes
    other: bytes


class _Add(Arguments, frozen=True, kw_only=True):
    image: bytes
    key: str | None = None
    collection: str = DEFAULT_COLLECTION
    metadata: dict[str, Any] | None = None
    replace: bool = False
    ticket: int | None = None


class _Remove(Arguments, frozen=True, kw_only=True):
    target: str
    collection: str | None = None
    ticket: int | None = None


def _ticket_of(task_id: str) -> int:
    """The ticket drawn at a message's first delivery, so that a repeat of it undoes nothing newer."""
    key, both = f"replik:ticket:{task_id}", app.redis.pipeline()
    both.set(key, open_index().ticket(), nx=True, ex=_TICKET_SECONDS)  # NX with GET needs Redis 7
    both.get(key)
    return int(both.execute()[1])


def _picture(request: _Query | _Similar) -> bytes | Entry:
    if request.image is not None and request.id is None:
        return request.image
    if request.id is not None and request.image is None:
        return open_index().get(request.id)
    raise InputError("bad_request", "pass either `image`, or the `id` of an indexed picture")


@public_task(queues.QUERY, _Query)
def _query(request: _Query, _: str) -> object:
    return answer(open_index(), _picture(request), request)


@public_task(queues.SIMILAR, _Similar)
def _similar(request: _Similar, _: str) -> object:
    return answer_similar(open_index(), _picture(request), request, describe_at_most=_DESCRIBED_BY_A_QUERY)


@public_task(queues.COMPARE, _Compare)
def _compare(request: _Compare, _: str) -> object:
    return {"comparison": core.compare(request.image, request.other)}


@public_task(queues.RENDER, _Render)
def _render(request: _Render, _: str) -> object:
    return {"rendering": core.render(request.image)}


@public_task(queues.STATUS, Arguments)
def _status(_: Arguments, __: str) -> object:
    return open_index().status()


@public_task(queues.TICKET, Arguments)
def _ticket(_: Arguments, __: str) -> object:
    return {"ticket": open_index().ticket()}


@public_task(queues.ADD, _Add)
def _add(request: _Add, task_id: str) -> object:
    entry = open_index().add(
        request.image,
        key=request.key,
        collection=request.collection,
        metadata=request.metadata,
        replace=request.replace,
        ticket=request.ticket or _ticket_of(task_id),
    )
    wake_matching()
    return {"entry": entry}


@public_task(queues.REMOVE, _Remove)
def _remove(request: _Remove, task_id: str) -> object:
    ticket = request.ticket or _ticket_of(task_id)
    return {"removed": open_index().remove(request.target, collection=request.collection, ticket=ticket)}
