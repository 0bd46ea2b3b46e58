"""Work that a watcher hands to workers and keeps an eye on.

An errand is an expiring Redis hash with a request and raw attachments. The Celery message only names it.
It is alive while that message waits in a queue or a worker's heartbeat says that it holds it. Otherwise
the sender drops it and sends a new one, long before Celery's visibility timeout would.
"""

import json
import logging
import threading
import time
import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import msgspec

from replik.core.errors import ReplikError
from replik.core.results import Problem
from replik.workers.connection import BROKER_ERRORS, Broker
from replik.workers.queues import CHECK_QUEUE, EXTRACT_QUEUE, INDEX_QUEUE

KEY_PREFIX = "replik:errand:"

_Value = TypeVar("_Value")
_log = logging.getLogger(__name__)
_REQUEST = "request"
_KEEP_SECONDS = 600  # the sender renews this for as long as it waits
_HEARTBEAT_SECONDS = 0.5
_HELD_SECONDS = 4
_UNSEEN_SECONDS = 2  # covers the moment between leaving a queue and the first heartbeat


@dataclass(frozen=True)
class Receipt:
    """How an errand ended."""

    value: Any = None
    problem: Problem | None = None


def _encode(value: object) -> bytes:
    # The standard library's JSON keeps the surrogates of file names that are not UTF-8.
    return json.dumps(msgspec.to_builtins(value)).encode()


def _held_key(key: str) -> str:
    return f"{key}:held"


def _receipt_key(key: str) -> str:
    return f"{key}:receipt"


class Courier:
    """The sender's side. It is for one thread, and raises BROKER_ERRORS while Redis is away."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._redis = broker.redis
        self._unseen_since: dict[str, float] = {}

    def send(self, task: str, request: object, attachments: Mapping[str, bytes] | None = None) -> str:
        """Returns the new errand's key."""
        key = KEY_PREFIX + uuid.uuid4().hex
        Errand(self._broker, key).attach({_REQUEST: _encode(request), **(attachments or {})})
        self._broker.post(task, key)
        return key

    def collect(self, keys: Collection[str], timeout: float) -> tuple[str, Receipt] | None:
        """Waits for one of these errands to end."""
        by_receipt = {_receipt_key(key).encode(): key for key in keys}
        popped = cast("tuple[bytes, bytes] | None", self._redis.blpop(list(by_receipt), timeout))
        if popped is None:
            return None
        return by_receipt[popped[0]], msgspec.convert(json.loads(popped[1]), Receipt)

    def lost(self, keys: Collection[str]) -> list[str]:
        """Those of the sender's open errands that will never end. The others are kept from expiring."""
        snapshot = self._redis.pipeline()
        snapshot.lrange(EXTRACT_QUEUE, 0, -1)
        snapshot.lrange(INDEX_QUEUE, 0, -1)
        snapshot.lrange(CHECK_QUEUE, 0, -1)
        for key in keys:
            snapshot.expire(key, _KEEP_SECONDS)
            snapshot.exists(_held_key(key), _receipt_key(key))
        extracts, commits, checks, *states = snapshot.execute()
        # A message's headers show its arguments as plain text, so there is no need to decode it.
        queued, now = b"".join(extracts + commits + checks), time.monotonic()
        self._unseen_since = {
            key: self._unseen_since.get(key, now) if kept else now - _UNSEEN_SECONDS
            for key, kept, active in zip(keys, states[::2], states[1::2], strict=True)
            if not active and not (kept and key.encode() in queued)
        }
        return [key for key, since in self._unseen_since.items() if now >= since + _UNSEEN_SECONDS]

    def drop(self, key: str, note: str = "") -> bytes | None:
        """Voids an errand, and returns the attachment `note` if its holder left one."""
        value = self._redis.hget(key, note)
        self._redis.delete(key)
        return cast("bytes | None", value)


class Errand:
    """The worker's side."""

    def __init__(self, broker: Broker, key: str) -> None:
        self._broker = broker
        self._redis = broker.redis
        self.key = key
        self._request = b""

    def claim(self, task: str) -> bool:
        """False if the errand is void or `task` has had it before: the message is a repeat."""
        if not self.key.startswith(KEY_PREFIX) or not self._redis.hexists(self.key, _REQUEST):
            return False
        claim = self._redis.pipeline()
        claim.hsetnx(self.key, task, "")
        claim.hget(self.key, _REQUEST)
        claim.expire(self.key, _KEEP_SECONDS)
        first, self._request, _ = claim.execute()
        return bool(first and self._request)

    def request(self, kind: type[_Value]) -> _Value:
        return msgspec.convert(json.loads(self._request), kind)

    def attachment(self, name: str) -> bytes | None:
        return cast("bytes | None", self._redis.hget(self.key, name))

    def attach(self, attachments: Mapping[str, bytes], *, detach: Collection[str] = ()) -> None:
        change = self._redis.pipeline()
        change.hset(self.key, mapping=cast("Any", attachments))
        if detach:
            change.hdel(self.key, *detach)
        change.expire(self.key, _KEEP_SECONDS)
        change.execute()

    def pass_on(self, task: str) -> None:
        self._broker.post(task, self.key)

    def finish(self, receipt: Receipt) -> None:
        end = self._redis.pipeline()
        end.delete(self.key, _held_key(self.key))
        end.rpush(_receipt_key(self.key), _encode(receipt))
        end.expire(_receipt_key(self.key), _KEEP_SECONDS)
        end.execute()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keeps the heartbeat going, and ends the errand with the problem if the work raises."""
        done = threading.Event()
        threading.Thread(target=self._beat, args=(done,), daemon=True).start()
        try:
            yield
        except ReplikError as error:
            self.finish(Receipt(problem=Problem(error.code, error.message)))
        except BROKER_ERRORS as error:
            _log.debug("gave up an errand, which its sender will notice: %s", error)
        except Exception as error:  # an uncaught MemoryError would end the whole worker
            _log.exception("an errand failed: %r", error)
            self.finish(Receipt(problem=Problem("internal_error", repr(error))))
        finally:
            done.set()

    def _beat(self, done: threading.Event) -> None:
        # Most errands end before the first beat is due, and the sender allows for that long a silence.
        while not done.wait(_HEARTBEAT_SECONDS):
            with suppress(*BROKER_ERRORS):
                self._redis.set(_held_key(self.key), "", ex=_HELD_SECONDS)
