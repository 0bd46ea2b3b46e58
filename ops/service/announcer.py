"""Tells the terminal of each new pair, and sums up a flood."""

import time
from collections.abc import Callable
from contextlib import suppress

from replik.core.catalog import Catalog
from replik.core.errors import ReplikError
from replik.ops.reports.wording import announcement

_LINES_AT_ONCE = 20
_PAUSE_AFTER_FLOOD_SECONDS = 5


class Announcer:
    """It starts behind the pairs that are in the store when it is made."""

    def __init__(self, catalog: Catalog, say: Callable[[str], None]) -> None:
        self._catalog, self._say = catalog, say
        self._announced, self._quiet_until = self._last(), 0.0

    def _last(self) -> int:
        with self._catalog.database.read() as txn:
            return txn.last("pair")

    def step(self) -> None:
        if time.monotonic() < self._quiet_until:
            return
        with suppress(ReplikError):  # the workers say what is wrong with the store
            last = self._last()
            pairs = self._catalog.matches(after=self._announced, before=last + 1, limit=_LINES_AT_ONCE + 1)
            self._announced = last
            for pair in pairs[:_LINES_AT_ONCE]:
                self._say(announcement(pair))
            if len(pairs) > _LINES_AT_ONCE:
                self._say(f"More matches, up to {last}: see `replik matches --after {pairs[-2].sequence}`.")
                self._quiet_until = time.monotonic() + _PAUSE_AFTER_FLOOD_SECONDS
