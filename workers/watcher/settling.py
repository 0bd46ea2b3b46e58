"""Telling a finished file from one that is still being written."""

import time

from replik.core.files import Sighting, Stamp
from replik.workers.watcher.events import MAX_PATHS

# A file last touched this many settling times ago needs no second look.
LONG_PAST = 5


class Settling:
    """Files that wait to show the same stamp twice, `interval` seconds apart."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._waiting: dict[str, tuple[Stamp, float]] = {}  # in order of their deadlines
        self.overflowed = False

    def is_old(self, stamp: Stamp) -> bool:
        # Copying tools set mtime back, but cannot set ctime.
        return time.time() - stamp.ctime_ns / 1e9 > LONG_PAST * self._interval

    def hold(self, sighting: Sighting) -> None:
        """Starts the wait, or starts it again if the file has changed."""
        earlier = self._waiting.get(sighting.path)
        if earlier and earlier[0] == sighting.stamp:
            return
        self.forget(sighting.path)
        if len(self._waiting) < MAX_PATHS:
            self._waiting[sighting.path] = sighting.stamp, time.monotonic() + self._interval
        else:
            self.overflowed = True

    def forget(self, path: str) -> None:
        self._waiting.pop(path, None)

    def take_due(self) -> list[Sighting]:
        """The files whose wait is over, each with the stamp that it should still have."""
        now, due = time.monotonic(), []
        for path, (stamp, deadline) in self._waiting.items():
            if deadline > now:
                break
            due.append(Sighting(path, stamp))
        for sighting in due:
            self.forget(sighting.path)
        return due
