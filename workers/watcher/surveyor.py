"""The half of the watcher that looks at folders: events for speed, and scans for certainty."""

import time
from collections.abc import Callable

from replik.core.files import Sighting, is_within
from replik.workers.settings import Settings
from replik.workers.watcher.events import Changes, Hints, Watch
from replik.workers.watcher.remote import Ledger
from replik.workers.watcher.reports import Reports, look_at
from replik.workers.watcher.scanner import Scanner

_ROOT_CHECK_SECONDS = 0.5


class Surveyor:
    """All reports come from its one thread, so an older look never overtakes a newer one."""

    def __init__(
        self, settings: Settings, ledger: Ledger, hints: Hints, *, on_news: Callable[[], None]
    ) -> None:
        self._hints = hints
        self._watches = [Watch(root, hints) for root in settings.roots]
        self._reports = Reports(settings, ledger, on_news)
        self._scanner = Scanner(settings, ledger, self._reports)
        self._next_root_check = 0.0

    def step(self) -> bool:
        """Does a little of what is due, and says whether more is due at once."""
        self._check_roots()
        scanning = self._scanner.step()
        if not self._scanner.catching_up:
            self._follow(self._hints.take())
            self._take_settled()
        return scanning

    def _check_roots(self) -> None:
        if time.monotonic() >= self._next_root_check:
            renewed = [watch.renew() for watch in self._watches]
            if any(renewed):
                self._scanner.restart()
            self._next_root_check = time.monotonic() + _ROOT_CHECK_SECONDS

    def _follow(self, changes: Changes) -> None:
        if changes.incomplete:
            self._scanner.request()
        swept = ""
        for folder in sorted(changes.vacated):
            if not (swept and is_within(folder, swept)):
                swept = folder
                sum(self._reports.sweep(folder))
        stamps = look_at(changes.paths)
        # A renamed file has left its path even if another has taken it since.
        self._reports.gone([path for path, stamp in stamps.items() if stamp is None or changes.paths[path]])
        present = [Sighting(path, stamp) for path, stamp in stamps.items() if stamp]
        if len(self._watches) == 1:
            self._reports.found(present)
            return
        # Of a move between two roots, watchdog tells the departure half a second after the arrival.
        for sighting in present:
            self._reports.settling.hold(sighting)

    def _take_settled(self) -> None:
        settling = self._reports.settling
        due = settling.take_due()
        stamps = look_at(each.path for each in due)
        self._reports.settled([each for each in due if stamps.get(each.path) == each.stamp])
        for each in due:
            if stamps.get(each.path, each.stamp) != each.stamp:
                self._hints.suggest(each.path)
        if settling.overflowed:
            settling.overflowed = False
            self._scanner.request()
