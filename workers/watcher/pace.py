"""Keeping recurring work to a small share of the time, however large the collection grows."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_REST_PER_WORK = 10
# A step that takes longer than this was waiting for the store, which is no reason to rest.
_LONGEST_STEP_SECONDS = 2.0


class Pace:
    def __init__(self) -> None:
        self._worked = 0.0
        self._next = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next

    @contextmanager
    def step(self) -> Iterator[None]:
        started = time.monotonic()
        yield
        self._worked += min(time.monotonic() - started, _LONGEST_STEP_SECONDS)

    def rest(self, at_least: float = 0.0) -> None:
        """Ends a round of steps, and sets the time of the next."""
        self._next = time.monotonic() + max(at_least, _REST_PER_WORK * self._worked)
        self._worked = 0.0
