"""Who is at work on a broker, on any host, and how fast the store takes files in.

All times are the Redis server's, so the hosts' clocks need not agree.
"""

import os
import socket
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, cast

import msgspec
from redis import Redis

from replik.workers.connection import BROKER_ERRORS

HEARTBEAT_SECONDS = 2

_MEMBERS = "replik:roster"
_COMMITS = "replik:commits"
_SILENCE_SECONDS = 4 * HEARTBEAT_SECONDS
_RATE_SECONDS = 30
_KEPT_COMMITS = 500

# A pool's child that is forked amid a report inherits OpenSSL's and the resolver's locks held, and then
# hangs at its own first connection. So a fork waits for the report to end.
_reporting = threading.Lock()
os.register_at_fork(
    before=_reporting.acquire, after_in_parent=_reporting.release, after_in_child=_reporting.release
)


@dataclass(frozen=True, kw_only=True)
class Member:
    name: str
    kind: Literal["worker", "watcher", "supervisor"]
    roles: list[str] = field(default_factory=list)
    host: str = field(default_factory=socket.gethostname)
    pid: int = field(default_factory=os.getpid)
    slots: int = 1  # the tasks that a worker runs at once, or the extractors that a supervisor keeps
    ready: bool = True
    busy: bool = False
    store: str = ""  # a supervisor's, if its parts open one: the name that their data folder keeps
    parts: dict[str, int] = field(default_factory=dict)  # a supervisor's: the members it expects, with PIDs


def own_name(part: str) -> str:
    return f"{part}.{os.getpid()}@{socket.gethostname()}"


def _now(redis: Redis) -> float:
    seconds, microseconds = redis.time()
    return seconds + microseconds / 1e6


def members(redis: Redis) -> list[Member]:
    """Those who were heard from lately, by name."""
    rows, now = cast("dict[bytes, bytes]", redis.hgetall(_MEMBERS)), _now(redis)
    heard = [msgspec.json.decode(row, type=tuple[float, Member]) for _, row in sorted(rows.items())]
    if silent := [member.name for at, member in heard if now - at > _SILENCE_SECONDS]:
        with suppress(*BROKER_ERRORS):  # a server with a full disk still answers reads
            redis.hdel(_MEMBERS, *silent)
    return [member for _, member in heard if member.name not in silent]


def slots(present: Iterable[Member], role: str) -> int:
    """How many tasks of this role can run at once."""
    return sum(each.slots for each in present if each.kind == "worker" and each.ready and role in each.roles)


class Attendance:
    """Keeps this process on the roster, from a thread, so that a long task is no absence."""

    def __init__(self, redis: Redis, describe: Callable[[], Member]) -> None:
        self._redis, self._describe = redis, describe
        self._left = threading.Event()
        threading.Thread(target=self._attend, name="attendance", daemon=True).start()

    def _attend(self) -> None:
        self.report()
        while not self._left.wait(HEARTBEAT_SECONDS):
            self.report()

    def report(self) -> None:
        with _reporting, suppress(*BROKER_ERRORS):
            now, member = _now(self._redis), self._describe()
            self._redis.hset(_MEMBERS, member.name, cast("Any", msgspec.json.encode((now, member))))

    def leave(self) -> None:
        self._left.set()
        with suppress(*BROKER_ERRORS):
            self._redis.hdel(_MEMBERS, self._describe().name)


def note_commit(redis: Redis, files: int) -> None:
    redis.xadd(_COMMITS, {"files": files}, maxlen=_KEPT_COMMITS)


def rate(redis: Redis) -> float:
    """Files a second, from the earliest commit of the last half minute until now."""
    now = _now(redis)
    since = str(round(1000 * (now - _RATE_SECONDS)))
    commits = cast("list[tuple[bytes, dict[bytes, bytes]]]", redis.xrange(_COMMITS, since))
    if not commits:
        return 0.0
    first = int(commits[0][0].partition(b"-")[0]) / 1000
    # The first commit's files were read before that span began.
    return sum(int(fields[b"files"]) for _, fields in commits[1:]) / max(now - first, 1.0)
