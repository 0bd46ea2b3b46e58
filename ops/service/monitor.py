"""A supervisor's dealings with the broker. They run in threads, because a broker may be slow to fail."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import cast

from redis import Redis

from replik.workers import health, roster, standin
from replik.workers.connection import BROKER_ERRORS, Broker

_ORDER_SECONDS = 30  # after which an order that no supervisor took is void
_CHECKS_BEFORE_FROZEN = 4


def _order_key(supervisor: str) -> str:
    return f"replik:scale:{supervisor}"


def order_extractors(redis: Redis, supervisor: roster.Member, count: int) -> None:
    key = _order_key(supervisor.name)
    redis.rpush(key, count)
    redis.expire(key, _ORDER_SECONDS)


def members_of(supervisor: roster.Member, present: list[roster.Member]) -> dict[str, roster.Member | None]:
    """Each part that the supervisor expects on the roster, or None in place of one that is not there."""
    by_pid = {each.pid: each for each in present if each.host == supervisor.host}
    return {name: by_pid.get(pid) for name, pid in supervisor.parts.items()}


class Monitor:
    """Takes orders to scale, finds frozen parts, and stands in for a store that is away."""

    def __init__(
        self, broker: Broker, describe: Callable[[], roster.Member], frozen_after: float, *, owns_broker: bool
    ) -> None:
        self._broker, self._describe = broker, describe
        self._check_seconds = frozen_after / _CHECKS_BEFORE_FROZEN
        self._absence = standin.Absence()
        # Checks are counted, and not timed, so that a machine that slept finds no part frozen.
        self._failed_checks: Counter[int] = Counter()
        self._closed = threading.Event()
        self.ordered: int | None = None
        self._attendance = roster.Attendance(broker.redis, describe)
        for duty in (self._listen, self._check, *([self._forget] if owns_broker else [])):
            threading.Thread(target=self._repeat, args=(duty,), daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._attendance.leave()

    def is_frozen(self, pid: int) -> bool:
        return self._failed_checks[pid] >= _CHECKS_BEFORE_FROZEN

    def _repeat(self, duty: Callable[[], None]) -> None:
        while not self._closed.is_set():
            try:
                duty()
            except BROKER_ERRORS:  # silence then says nothing about the others
                self._failed_checks = Counter()
                self._absence.forget()
                time.sleep(1)

    def _listen(self) -> None:
        own, redis = self._describe(), self._broker.redis
        if order := cast("tuple[bytes, bytes] | None", redis.blpop([_order_key(own.name)], 1)):
            self.ordered = int(order[1]) if order[1].isdigit() else self.ordered
        if "query" not in own.roles and self._absence.is_certain(roster.members(redis)):
            standin.refuse_queries(self._broker)

    def _forget(self) -> None:
        """The append-only file holds every picture that was sent, until it is rewritten."""
        if not self._closed.wait(self._check_seconds):
            self._broker.redis.bgrewriteaof()

    def _check(self) -> None:
        if self._closed.wait(self._check_seconds):
            return
        self._broker.redis.delete("replik:writable")  # a server that refuses writes empties the roster
        own = self._describe()
        parts = members_of(own, roster.members(self._broker.redis))
        silent = health.unresponsive(self._broker, filter(None, parts.values()), self._check_seconds)
        failed = [own.parts[name] for name, member in parts.items() if not member or member.name in silent]
        self._failed_checks = Counter({pid: self._failed_checks[pid] + 1 for pid in failed})
