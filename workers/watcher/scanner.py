"""Scans, which make the store agree with the folders whatever events were missed."""

import logging
import time
from collections.abc import Generator, Iterator

from replik.core.batching import batches
from replik.core.files import walk
from replik.workers.ledger import Prune, Spare
from replik.workers.settings import Settings
from replik.workers.watcher.events import is_real_folder
from replik.workers.watcher.pace import Pace
from replik.workers.watcher.remote import Ledger
from replik.workers.watcher.reports import CHUNK, Reports

_log = logging.getLogger(__name__)
_MAX_WARNINGS = 100


class Scanner:
    """A scan advances in short steps, and remembers nothing about single files."""

    def __init__(self, settings: Settings, ledger: Ledger, reports: Reports) -> None:
        self._settings, self._ledger, self._reports = settings, ledger, reports
        self._source, self._roots = settings.source, settings.roots
        self._pace = Pace()
        self._steps: Iterator[bool] | None = None
        self._requested = False
        self._complete = True
        self._warned_of: set[str] = set()
        self.catching_up = False  # departures went unseen, and must be reported before any arrival

    def request(self) -> None:
        """Asks for a scan as soon as the current one, which may have passed the change, has ended."""
        self._requested, self._complete = True, False

    def restart(self) -> None:
        self._steps = None
        self.request()

    def step(self) -> bool:
        """Advances or starts a scan, and says whether one is under way."""
        if self._steps is None:
            if not (self._requested or self._pace.is_due):
                return False
            self.catching_up, self._requested, self._complete = self._requested, False, True
            self._steps = self._scan()
        with self._pace.step():
            more = next(self._steps, False)
        if not more:
            self._steps = None
            self._pace.rest(self._settings.rescan)
        return more

    def _scan(self) -> Iterator[bool]:
        started, intact = time.monotonic(), []
        for root in self._roots:  # all of them before any walk: a file may have moved between two
            if (yield from self._sweep(root)):
                intact.append(root)
        self.catching_up = False
        for root in filter(is_real_folder, self._roots):
            sightings = walk(root, excluded=self._settings.own_folders, on_error=self._unlisted)
            for chunk in batches(sightings, CHUNK):
                self._reports.found(chunk)
                yield True
        if self._settings.mirror and self._complete and not self._reports.settling.overflowed:
            for root in intact:
                self._prune(root, started)

    def _sweep(self, root: str) -> Generator[bool, None, bool]:
        """Returns whether any known file is still there. If none is, the root was emptied or swapped."""
        survivors = 0
        for count in self._reports.sweep(root):
            survivors += count
            yield True
        if not survivors:
            self._ledger.ask(Spare(self._source, root))
        return survivors > 0

    def _prune(self, root: str, started: float) -> None:
        age = time.monotonic() - started + self._settings.mirror_grace
        if count := self._ledger.ask(Prune(self._source, root, age)):
            _log.info("removed %d pictures whose files were deleted from %s", count, root)

    def _unlisted(self, folder: str, error: OSError) -> None:
        if isinstance(error, FileNotFoundError | NotADirectoryError):
            self._complete = False  # it was moved during the scan, perhaps to a place already passed
            return
        # A folder that is closed to us stays so, and must not put off mirroring for ever.
        self._complete &= isinstance(error, PermissionError)
        if folder not in self._warned_of and len(self._warned_of) < _MAX_WARNINGS:
            self._warned_of.add(folder)
            _log.warning("cannot list %s: %s", folder, error.strerror)
