"""The search for replicas in one snapshot: candidates from the postings, then a verdict on each."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from replik.core.features.content import Content
from replik.core.results import Comparison, Effort, Match, Ranked, Ranking, Reply
from replik.core.search import voting
from replik.core.search.verification import Pair
from replik.core.search.views import LENSES, Lens, Query
from replik.core.store import entries
from replik.core.store.database import Transaction
from replik.core.store.inverted import InvertedFile
from replik.core.store.records import StoredEntry, number_key

_PATIENCE = 4


@dataclass(frozen=True)
class Scope:
    """Which entries a search may return."""

    collections: Collection[str] | None = None
    excluded: str | None = None  # the id of the entry that the query is

    def holders(self, txn: Transaction, content: int) -> Iterator[StoredEntry]:
        for entry in entries.holders_of(txn, content):
            if entry.id != self.excluded and (
                self.collections is None or entry.collection in self.collections
            ):
                yield entry

    def ranking(self, txn: Transaction, scored: Iterable[tuple[int, float]], limit: int) -> Ranking:
        """The first entries of (content, score) pairs that come best first."""
        places = (
            Ranked(**entry.item_fields(), score=round(score, 6))
            for content, score in scored
            for entry in self.holders(txn, content)
        )
        matches = list(islice(places, limit + 1))
        return Ranking(matches=matches[:limit], truncated=len(matches) > limit)


class ReplicaSearch:
    def __init__(self, txn: Transaction, inverted_file: InvertedFile, query: Query, scope: Scope) -> None:
        live = txn.manifest().live
        self._txn, self._query, self._scope = txn, query, scope
        self._codebook = inverted_file.codebook(txn, live)
        self._segments = inverted_file.segments(txn, live)
        self._pairs: dict[int, Pair] = {}
        self._found: dict[int, Comparison] = {}

    def candidates(self, lens: Lens) -> Iterator[voting.Candidate]:
        view = self._query.view(lens)
        if not view.vectors.size or not self._segments:
            return iter(())
        keypoints, vectors = view.keypoints.reshape(-1, 4), view.vectors.reshape(-1, view.vectors.shape[2])
        return voting.candidates(self._codebook, self._segments, keypoints, vectors, 2, lens.probes)

    def _verify(self, content: int, lenses) -> Comparison | None:
        if content not in self._pairs:
            self._pairs[content] = Pair(self._query, Content.unpack(self._txn.contents[number_key(content)]))
        if comparison := self._pairs[content].compare(lenses):
            self._found[content] = comparison
        return comparison

    def _in_scope(self, content: int) -> bool:
        return next(self._scope.holders(self._txn, content), None) is not None

    def run(self, effort: Effort, limit: int, related: bool) -> Reply:
        lenses = LENSES[effort]
        if (same := self._txn.hashes.get(self._query.sha256)) and self._in_scope(same):
            self._verify(same, lenses)
        for tried, lens in enumerate(lenses, 1):
            misses = 0
            for candidate in self.candidates(lens):
                if self._in_scope(candidate.content):
                    misses += not self._verify(candidate.content, lenses[:tried])
                if misses >= _PATIENCE:
                    break
            if self._found:
                break
        ranked = sorted(self._found.items(), key=lambda item: -item[1].score)
        matches = [
            Match(**e.item_fields(), **vars(c)) for n, c in ranked for e in self._scope.holders(self._txn, n)
        ]
        return Reply(matches=matches[:limit], blank=self._query.blank, truncated=len(matches) > limit)
