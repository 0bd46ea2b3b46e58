"""File events, which are only hints of where to look."""

import logging
import os
import threading
from dataclasses import dataclass, field

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from replik.core.files import is_skipped, is_within
from replik.workers.settings import Settings

# Beyond this many paths, hints are dropped and a scan finds the files. It bounds the watcher's memory.
MAX_PATHS = 50_000

_log = logging.getLogger(__name__)
# Without a filter, every read by an extractor would raise two more events.
_WANTED: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileAttribEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
    events.EventsLostEvent,
]


@dataclass
class Changes:
    paths: dict[str, bool] = field(default_factory=dict)  # true where a file was renamed away
    vacated: set[str] = field(default_factory=set)  # folders that were deleted or moved
    incomplete: bool = False


class Hints(events.FileSystemEventHandler):
    """Gathers changes from any thread, until one thread takes them."""

    def __init__(self, settings: Settings) -> None:
        self._roots, self._excluded = settings.roots, settings.own_folders
        self._lock = threading.Lock()
        self._changes = Changes()

    def take(self) -> Changes:
        with self._lock:
            changes, self._changes = self._changes, Changes()
        return changes

    def suggest(self, path: str) -> None:
        with self._lock:
            self._note_file(path)

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        source, target = os.fsdecode(event.src_path), os.fsdecode(event.dest_path)
        with self._lock:  # both halves of a rename are taken together
            if isinstance(event, events.EventsLostEvent):
                self._changes.incomplete = True
            elif not event.is_directory:
                self._note_file(source, renamed=bool(target))
                self._note_file(target)
            elif not event.is_synthetic and self._admits(source):
                self._changes.vacated.add(source)

    def _note_file(self, path: str, *, renamed: bool = False) -> None:
        if self._admits(path):
            self._changes.paths[path] = renamed or self._changes.paths.get(path, False)

    def _admits(self, path: str) -> bool:
        root = next((root for root in self._roots if is_within(path, root)), None)
        if root is None or any(is_within(path, folder) for folder in self._excluded):
            return False
        if any(map(is_skipped, path[len(root) :].split(os.sep))):
            return False
        if len(self._changes.paths) + len(self._changes.vacated) >= MAX_PATHS:
            self._changes.incomplete = True
            return False
        return True


class Watch:
    """Keeps events coming from a root that may be deleted, recreated or mounted over."""

    def __init__(self, root: str, hints: Hints) -> None:
        self._root, self._hints = root, hints
        self._identity: tuple[int, int] | None = (0, 0)
        self._observer: BaseObserver | None = None

    def renew(self) -> bool:
        """Starts over if the root is another folder than before, and says whether it did."""
        identity = self._identify()
        # A new folder may get its predecessor's inode, but the deletion has ended the emitter.
        ended = self._observer and not all(each.is_alive() for each in self._observer.emitters)
        if identity == self._identity and not ended:
            return False
        self.close()
        self._identity = identity
        if identity:
            self._start()
        else:
            _log.warning("%s is gone. Its pictures stay searchable, and it is awaited.", self._root)
        return True

    def close(self) -> None:
        observer, self._observer = self._observer, None
        if observer:
            observer.stop()

    def _identify(self) -> tuple[int, int] | None:
        try:
            status = os.stat(self._root)
        except OSError:
            return None
        return (status.st_dev, status.st_ino) if is_real_folder(self._root) else None

    def _start(self) -> None:
        try:
            observer = Observer()
            observer.schedule(self._hints, self._root, recursive=True, event_filter=_WANTED)
            observer.start()
        except OSError as error:
            _log.warning("no events from %s (%s), so only scans find its changes", self._root, error)
        else:
            self._observer = observer


def is_real_folder(path: str) -> bool:
    return os.path.isdir(path) and os.path.realpath(path) == path
