"""The bookkeeping half of an index. It loads neither numba nor OpenCV, so it starts quickly."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Self, TypeVar

from replik.core.errors import InputError
from replik.core.files import Sighting, is_within
from replik.core.jobs import CHECK_ONLY, Job, Source
from replik.core.limits import DEFAULT_LIMIT, check_limit
from replik.core.matching.duplicates import Survey
from replik.core.results import (
    DEFAULT_COLLECTION,
    CodebookStatus,
    Duplicates,
    Entry,
    Failure,
    Pair,
    StoreStatus,
)
from replik.core.store import entries, keyed, ledger, pairs, traces
from replik.core.store.database import Database, Transaction
from replik.core.store.records import Slot, StoredEntry, file_scope, number_key, slot_key

_Row = TypeVar("_Row")
_PAGE = 1000
_ID = re.compile(r"[0-9a-f]{16}")
_CHECKED_NAME = re.compile(pairs.CHECKED_MARK + r"[0-9a-f]{14}")
_COLLECTION = re.compile(r"\w[\w .-]{0,63}")


def check_collection_name(collection: str) -> None:
    if not _COLLECTION.fullmatch(collection):
        raise InputError(
            "bad_collection",
            f"{collection!r} is no collection name: use up to 64 letters, digits, spaces, dots and dashes",
        )


def check_collections_exist(txn: Transaction, collections: Iterable[str]) -> None:
    for collection in collections:
        check_collection_name(collection)
        if collection != DEFAULT_COLLECTION and collection.encode() not in txn.collections:
            raise InputError("unknown_collection", f"there is no collection named {collection!r}")


def find_entry(txn: Transaction, entry_id: str) -> StoredEntry:
    entry = txn.entries.get(entry_id.encode()) if _ID.fullmatch(entry_id) else None
    if entry is None:
        raise InputError("unknown_id", f"no picture has the id {entry_id!r}")
    return entry


class Catalog:
    """What is indexed, waiting and failed in a data folder. Threads and processes may share it."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).resolve()
        self._database: Database | None = Database.open(self.folder)

    @property
    def database(self) -> Database:
        if self._database is None:
            raise ValueError("the index is closed")
        return self._database

    def close(self) -> None:
        database, self._database = self._database, None
        if database:
            database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        with self.database.read() as txn:
            return len(txn.entries)

    def status(self) -> StoreStatus:
        with self.database.read() as txn:
            manifest = txn.manifest()
            live = manifest.live
            retraining = round(manifest.next.covered / max(live.covered, 1), 3) if manifest.next else None
            return StoreStatus(
                images=len(txn.entries),
                pending=len(txn.jobs),
                failed=len(txn.failures),
                collections={name.decode(): count for name, count in txn.collections.items()},
                segments=len(live.segments),
                bytes=self.database.size(),
                codebook=CodebookStatus(
                    live.number, live.words, live.trained_at, manifest.imbalance, retraining
                ),
            )

    def get(self, entry_id: str) -> Entry:
        with self.database.read() as txn:
            return find_entry(txn, entry_id).public()

    def entries(self, collection: str | None = None, *, after: str = "") -> Iterator[Entry]:
        """The indexed pictures in order of arrival, starting behind the id `after`."""
        with self.database.read() as txn:
            check_collections_exist(txn, [] if collection is None else [collection])
        rows = self._paged(lambda txn, key: txn.entries.items(after=key), os.fsencode(after)[:16])
        return (entry.public() for entry in rows if collection in (None, entry.collection))

    def failures(self) -> Iterator[Failure]:
        slots = self._paged(
            lambda txn, after: ((key, txn.slots[key]) for key in txn.failures.keys(after=after))
        )
        return (slot.failure() for slot in slots)

    def preview(self, picture_id: str) -> bytes:
        """The stored JPEG of the whole upright picture, by an entry's id or a pair's `preview`."""
        from replik.core.features.content import Content  # loads numba, which the rest does without

        with self.database.read() as txn:
            if _CHECKED_NAME.fullmatch(picture_id) and (kept := txn.previews.view(picture_id.encode())):
                return bytes(kept)
            return Content.unpack(txn.contents[number_key(find_entry(txn, picture_id).content)]).preview

    def matches(
        self, *, after: int = 0, before: int | None = None, limit: int = DEFAULT_LIMIT, newest: bool = False
    ) -> list[Pair]:
        """The pairs between two sequence numbers, from the oldest on, or from the `newest` backwards."""
        check_limit(limit)
        with self.database.read() as txn:
            return list(islice(pairs.between(txn, after, before, newest=newest), limit))

    def dismiss(self, sequence: int) -> None:
        """Says "not a match" of a pair. That holds for these two pictures' bytes, for good."""
        with self.database.write() as txn:
            pairs.dismiss(txn, sequence)

    def duplicates(
        self,
        collection: str | None = None,
        *,
        offset: int = 0,
        limit: int | None = None,
        copies: int | None = None,
    ) -> Duplicates:
        """The groups among the pictures matched so far, the largest first, each with so many `copies`."""
        with self.database.read() as txn:
            check_collections_exist(txn, [] if collection is None else [collection])
            return Survey(txn, collection).page(offset, limit, copies)

    def retry_failures(self) -> int:
        """Makes failed files wait for a worker again, and forgets those that are gone."""
        with self.database.write() as txn:
            for key in list(txn.failures):
                ledger.retry(txn, key, txn.slots[key])
            return len(txn.jobs)

    def remove(
        self,
        target: str | os.PathLike[str],
        *,
        collection: str | None = None,
        origin: str = "",
        ticket: int | None = None,
    ) -> list[Entry]:
        """Removes the pictures with this id, key or path, or below this folder, and returns them.

        A watched file stays out until it changes or is added on purpose. With a `ticket`, whatever
        was added after that ticket was drawn is left alone. A path is one on the host that `origin` names.
        """
        target = os.fspath(target)
        if not target:
            raise InputError("bad_request", "name an id, a key or a path to remove")
        with self.database.write() as txn:
            check_collections_exist(txn, [] if collection is None else [collection])
            number = keyed.checked_ticket(txn, ticket)
            entry = txn.entries.get(target.encode()) if _ID.fullmatch(target) else None
            if entry and collection in (None, entry.collection):
                ledger.withdraw_entry(txn, entry, number)
                return [entry.public()]
            everywhere = {DEFAULT_COLLECTION, *(name.decode() for name in txn.collections)}
            collections = [collection] if collection else sorted(everywhere)
            slots = _slots_named(txn, collections, origin, target, ticket)
            due = [(key, slot) for key, slot in slots if slot.ticket < number]
            return [entry.public() for key, slot in due for entry in ledger.withdraw(txn, key, slot, number)]

    def ticket(self) -> int:
        """Numbers a request before it is sent, so that a late repeat of it undoes nothing newer."""
        with self.database.write() as txn:
            return txn.next("ticket")

    def observe(self, source: Source, seen: Sequence[Sighting] = (), gone: Sequence[str] = ()) -> None:
        """Takes a watcher's report. Each new or changed file gets a job."""
        feeds = source.collection != CHECK_ONLY
        if feeds:
            check_collection_name(source.collection)
        scope = file_scope(source)
        with self.database.read() as txn:
            news = (each for each in seen if ledger.is_news(txn.slots.get(slot_key(scope, each.path)), each))
            seen = seen if gone else list(news)
            if not seen and not gone and (not feeds or source.collection.encode() in txn.collections):
                return
        with self.database.write() as txn:
            if feeds:
                entries.open_collection(txn, source.collection)
            for path in gone:  # first, so that the other half of a rename finds its trace
                ledger.lose(txn, source, path)
            ledger.see(txn, source, seen)

    def files(self, source: Source, folder: str, *, after: str = "", limit: int = _PAGE) -> list[Sighting]:
        """A page of the files at or below `folder` that are believed to exist, behind the path `after`."""
        start = slot_key(file_scope(source), after) if after else b""
        with self.database.read() as txn:
            slots = (slot for _, slot in ledger.slots_below(txn, source, folder, start) if not slot.gone)
            return [Sighting(slot.name, slot.stamp) for slot in islice(slots, limit)]

    def jobs(self, source: Source, roots: Sequence[str], *, after: int = 0, limit: int = _PAGE) -> list[Job]:
        """The waiting jobs below `roots` with tickets above `after`, oldest first."""
        with self.database.read() as txn:
            waiting = ledger.waiting(txn, source, after)
            wanted = (row for row in waiting if any(is_within(row[1].name, root) for root in roots))
            return [ledger.job_of(txn, key, slot) for key, slot in islice(wanted, limit)]

    def blame(self, job: Job) -> None:
        """Notes that a worker died or hung while it read this job's file."""
        with self.database.write() as txn:
            ledger.blame(txn, bytes.fromhex(job.slot), job.ticket)

    def spare(self, source: Source, root: str) -> None:
        """Shields what is missing below `root` from `prune` for good: the root itself went away."""
        with self.database.write() as txn:
            traces.spare(txn, source, root)

    def prune(self, source: Source, root: str, *, older_than: float) -> int:
        """Deletes the pictures below `root` that have been missing for so many seconds."""
        with self.database.write() as txn:
            return ledger.prune(txn, source, root, time.time() - older_than)

    def _paged(
        self, rows: Callable[[Transaction, bytes], Iterator[tuple[bytes, _Row]]], after: bytes = b""
    ) -> Iterator[_Row]:
        # A snapshot held for a slow consumer would keep the store from reusing pages.
        while True:
            with self.database.read() as txn:
                page = list(islice(rows(txn, after), _PAGE))
            if not page:
                return
            yield from (row for _, row in page)
            after = page[-1][0]


def _slots_named(
    txn: Transaction, collections: list[str], origin: str, target: str, ticket: int | None
) -> list[tuple[bytes, Slot]]:
    """A key wins over a path, and only an absolute path names files."""
    keys = [keyed.slot_of(txn, collection, target) for collection in collections if keyed.is_key(target)]
    # The repeat of a request that removed a key must not go on to a folder of that name.
    is_repeat = any(slot.removed == ticket for _, slot in keys)
    files = []
    if os.path.isabs(target) and not is_repeat and all(slot.removed or not slot.sha256 for _, slot in keys):
        path = os.path.normpath(target)
        if not path.strip(os.sep):  # what "$FOLDER/" becomes when the variable is not set
            raise InputError("bad_request", f"{target!r} would remove every file: name the folders to remove")
        files = [
            row
            for collection in collections
            for row in ledger.slots_below(txn, Source(collection, origin), path)
        ]
    # A ticketed removal marks even an unused key, because the add that it follows may still be on its way.
    return files or [(key, slot) for key, slot in keys if ticket or slot.sha256]
