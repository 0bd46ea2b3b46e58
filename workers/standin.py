"""Answering queries with an error while the store's host is away, so that no caller waits in vain."""

import time
from contextlib import suppress
from typing import Any

import msgspec
from celery import states

from replik.core.errors import UnavailableError
from replik.workers import queues, roster
from replik.workers.connection import Broker
from replik.workers.queries import refusal

# A broker that was wiped or restarted has an empty roster until the next heartbeats.
_GRACE_SECONDS = 3 * roster.HEARTBEAT_SECONDS


def store_away() -> UnavailableError:
    return UnavailableError(
        "store_unavailable", "no worker beside the store can be reached: its host is down, cut off or stopped"
    )


class Absence:
    """Tells from repeated looks at the roster that nobody is there to answer a query."""

    def __init__(self) -> None:
        self._since: float | None = None

    def forget(self) -> None:
        self._since = None

    def is_certain(self, members: list[roster.Member]) -> bool:
        if any("query" in each.roles for each in members):
            self.forget()
            return False
        self._since = self._since or time.monotonic()
        return time.monotonic() - self._since >= _GRACE_SECONDS


def refuse_queries(broker: Broker) -> None:
    """Empties the query queue. Adds and removals in their own queue wait for the store, as files do."""
    if not broker.redis.llen(queues.QUERY_QUEUE):
        return
    with broker.connection_for_read() as connection:
        channel: Any = connection.ensure_connection(max_retries=1).default_channel
        with suppress(ValueError, KeyError, TypeError):  # a malformed message is dropped
            while message := channel.basic_get(queues.QUERY_QUEUE, no_ack=True):
                reply = msgspec.to_builtins(refusal(store_away(), _name_in(message)))
                broker.backend.store_result(message.headers["id"], reply, states.SUCCESS)


def _name_in(message: Any) -> str | None:
    match message.decode():
        case [_, {"name": str(name)}, _]:
            return name
    return None
