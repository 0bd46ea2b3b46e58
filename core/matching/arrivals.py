"""Searching for each picture that arrives, and recording its pairs."""

import hashlib
import logging
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, fields, replace
from itertools import islice

import numpy as np

from replik.core import batching
from replik.core.errors import InputError, ReplikError, StoreError
from replik.core.features.content import Content
from replik.core.jobs import Job, Outcome
from replik.core.results import Comparison, Effort, Match, Reply
from replik.core.search import voting
from replik.core.search.replicas import ReplicaSearch, Scope
from replik.core.search.views import Lens, Query
from replik.core.store import entries, ledger, pairs
from replik.core.store.database import Database, Transaction
from replik.core.store.inverted import InvertedFile
from replik.core.store.maintenance import Maintenance
from replik.core.store.records import CheckedFile, StoredEntry, number_key

# These bound the work and the pairs of one arrival, however many copies of it there are.
PAIRS_AT_HOME = 10
PAIRS_ABROAD = 20
_MAX_CANDIDATES = 1000

_STEP = 32  # entries to a commit
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Eldest(Scope):
    """Of byte-identical pictures, the first in each collection stands for all."""

    def holders(self, txn: Transaction, content: int) -> Iterator[StoredEntry]:
        eldest = entries.eldest_holders(txn, content, self.excluded)
        return (entry for entry in eldest if self.collections is None or entry.collection in self.collections)


class _BoundedSearch(ReplicaSearch):
    def candidates(self, lens: Lens, limit: int) -> Iterator[voting.Candidate]:
        return islice(super().candidates(lens, limit), _MAX_CANDIDATES)


def comparison_of(match: Match) -> Comparison:
    return Comparison(**{each.name: getattr(match, each.name) for each in fields(Comparison)})


def turned_round(found: Comparison) -> Comparison:
    """The same finding, with the match as the query."""
    inverse = np.linalg.pinv(found.transform)
    return replace(
        found,
        query_overlap=found.match_overlap,
        match_overlap=found.query_overlap,
        query_outline=found.match_outline,
        match_outline=found.query_outline,
        transform=((inverse / (inverse[2, 2] or 1)).round(9) + 0.0).tolist(),
    )


class Arrivals:
    def __init__(self, database: Database, inverted_file: InvertedFile, maintenance: Maintenance) -> None:
        self._database, self._inverted, self._maintenance = database, inverted_file, maintenance

    def step(self) -> int:
        """Matches the next few entries behind the cursor, and says how many those were."""
        with self._maintenance.leased("match", wait=True):
            with self._database.read() as txn:
                cursor, last = txn.last(pairs.CURSOR), txn.last("entry")
                waiting = txn.entries.items(after=entries.id_prefix(cursor + 1).encode())
                due = [entry for _, entry in islice(waiting, _STEP)]
            if cursor == last:
                return 0
            found = list(batching.in_parallel(self._copies_of, due))
            with self._database.write() as txn:
                for entry, matches in zip(due, found, strict=True):
                    for match in matches:
                        _join(txn, entry.id, match)
                reached = entries.number_of(due[-1].id) if len(due) == _STEP else last
                txn.counters.put(pairs.CURSOR.encode(), reached)
        return len(due)

    def catch_up(self, progress: Callable[[int, int], None]) -> None:
        """Matches the entries that are there now, however many more arrive meanwhile."""
        with self._database.read() as txn:
            start, last = txn.last(pairs.CURSOR), txn.last("entry")
        reached = start
        while reached < last:
            progress(reached - start, last - start)
            self.step()
            with self._database.read() as txn:
                reached = txn.last(pairs.CURSOR)

    def _copies_of(self, entry: StoredEntry) -> list[Match]:
        with self._database.read() as txn:
            try:
                query = Query.of_stored(Content.unpack(txn.contents[number_key(entry.content)]))
            except StoreError:  # removed meanwhile, or damaged, which `check` reports
                return []
            try:
                return self._at_home_and_abroad(txn, entry, query)
            except (ReplikError, MemoryError):
                raise
            except Exception as error:  # one odd picture must not hold up all that come after it
                _log.exception("cannot match %s: %r", entry.path or entry.key, error)
                return []

    def _at_home_and_abroad(self, txn: Transaction, entry: StoredEntry, query: Query) -> list[Match]:
        reply = self._search(txn, query, "fast", excluded=entry.id)
        home = [match for match in reply.matches if match.collection == entry.collection]
        others = {name.decode() for name in txn.collections} - {entry.collection}
        if reply.truncated and home and others:  # a crowd at home must not hide the original elsewhere
            reply = self._search(txn, query, "fast", others)
        return [match for match in reply.matches if match.collection in others] + home[:PAIRS_AT_HOME]

    def _search(
        self,
        txn: Transaction,
        query: Query,
        effort: Effort,
        collections: Collection[str] | None = None,
        excluded: str | None = None,
    ) -> Reply:
        search = _BoundedSearch(txn, self._inverted, query, _Eldest(collections, excluded))
        return search.run(effort, PAIRS_ABROAD, False)

    def check_file(self, job: Job, data: bytes) -> Outcome:
        """Searches for a check-only file, and commits its outcome together with its pairs."""
        matches: list[Match] = []
        try:
            with self._database.read() as txn:
                matches = self._search(txn, Query.of(data), "thorough").matches
            content = Content.of(data) if matches else None
            outcome = Outcome(job.ticket, job.slot, job.stamp, hashlib.sha256(data).hexdigest())
        except InputError as error:
            content, outcome = None, Outcome.failed(job, error.code, error.message)
        with self._database.write() as txn:
            if content and ledger.is_awaited(txn, outcome):
                _report(txn, job, content, matches)
            ledger.settle(txn, outcome)
        return outcome


def _join(txn: Transaction, entry_id: str, match: Match) -> None:
    later, earlier = txn.entries.get(entry_id.encode()), txn.entries.get(match.id.encode())
    if later is None or earlier is None:  # removed during the search
        return
    found = comparison_of(match)
    if later.id < earlier.id:
        later, earlier, found = earlier, later, turned_round(found)
    pairs.record(txn, later.id, earlier.id, (later.sha256, earlier.sha256), found)
    there, back = number_key(later.content), number_key(earlier.content)
    if there != back and there + back not in txn.links:
        txn.links.put(there + back, found)
        txn.links.put(back + there, turned_round(found))


def _report(txn: Transaction, job: Job, content: Content, matches: list[Match]) -> None:
    header, origin = content.header, txn.slots[bytes.fromhex(job.slot)].source.origin
    file = CheckedFile(
        job.slot, job.path, origin, header.sha256.hex(), header.width, header.height, job.stamp.mtime_ns
    )
    name = pairs.name_for(txn, file)
    for match in matches:
        if entry := txn.entries.get(match.id.encode()):
            pairs.record(txn, name, entry.id, (file.sha256, entry.sha256), comparison_of(match))
    if pairs.is_paired(txn, name):
        txn.checked.put(name.encode(), file)
        txn.previews.write(name.encode(), content.preview)
