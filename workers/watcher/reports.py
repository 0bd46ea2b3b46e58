"""Telling the store which files are there and which have gone."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache

from replik.core.batching import batches
from replik.core.files import Sighting, Stamp, is_within
from replik.workers.batches import look
from replik.workers.ledger import ListFiles, Observe, Spare
from replik.workers.settings import Settings
from replik.workers.watcher.pace import Pace
from replik.workers.watcher.remote import Ledger
from replik.workers.watcher.settling import Settling

CHUNK = 500  # files to a request: a few milliseconds of the store's writer


def look_at(paths: Iterable[str]) -> dict[str, Stamp | None]:
    """Each path's stamp, or None if its file is gone. Where there is no telling, the path is left out."""
    resolve, stamps = cache(os.path.realpath), {}
    for path in paths:
        with suppress(OSError):
            stamps[path] = look(path, resolve)
    return stamps


class Reports:
    """Callers report departures before arrivals, so that the store can pair the halves of a rename."""

    def __init__(self, settings: Settings, ledger: Ledger, on_news: Callable[[], None]) -> None:
        self._ledger, self._on_news = ledger, on_news
        self._source, self._roots, self._mirror = settings.source, settings.roots, settings.mirror
        self.settling = Settling(settings.settle)
        self._maybe_emptied: set[str] = set()
        self._emptiness_pace = Pace()

    def gone(self, paths: list[str]) -> None:
        for chunk in batches(paths, CHUNK):
            self._ledger.ask(Observe(self._source, [], chunk))
        for path in paths:
            self.settling.forget(path)
        self._maybe_emptied.update(root for root in self._roots if any(is_within(p, root) for p in paths))

    def settled(self, sightings: list[Sighting]) -> None:
        self.spare_emptied_roots()  # before newcomers hide that a root was empty
        for chunk in batches(sightings, CHUNK):
            self._ledger.ask(Observe(self._source, chunk, []))
            self._on_news()

    def found(self, sightings: Iterable[Sighting]) -> None:
        """Reports the old files at once, and lets the others settle first."""
        old = []
        for sighting in sightings:
            if self.settling.is_old(sighting.stamp):
                old.append(sighting)
            else:
                self.settling.hold(sighting)
        self.settled(old)

    def sweep(self, folder: str) -> Iterator[int]:
        """Checks the known files below `folder`, and yields for each page how many are still the same."""
        after = ""
        while known := self._ledger.ask(ListFiles(self._source, folder, after)):
            stamps = look_at(each.path for each in known)
            self.gone([path for path, stamp in stamps.items() if stamp is None])
            present = [(each, stamp) for each in known if (stamp := stamps.get(each.path))]
            changed = [Sighting(old.path, new) for old, new in present if new.version != old.stamp.version]
            self.found(changed)
            yield len(present) - len(changed)
            after = known[-1].path

    def spare_emptied_roots(self) -> None:
        # The check reads through a drop folder's whole history. Only mirroring cannot wait for its turn.
        if self._maybe_emptied and (self._mirror or self._emptiness_pace.is_due):
            with self._emptiness_pace.step():
                while self._maybe_emptied:
                    self._ledger.ask(Spare(self._source, self._maybe_emptied.pop(), only_if_empty=True))
            self._emptiness_pace.rest()
