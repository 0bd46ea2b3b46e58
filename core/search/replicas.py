"""The search for replicas in one snapshot: candidates from the postings, then a verdict on each."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from replik.core.features.content import Content
from replik.core.results import Comparison, Effort, Match, Ranked, Ranking, Reply
from replik.core.search import scanning, voting
from replik.core.search.templates import Template
from replik.core.search.verification import Finding, Pair
from replik.core.search.views import LENSES, MAGNIFIER, Lens, Query
from replik.core.store import entries
from replik.core.store.database import Transaction
from replik.core.store.inverted import InvertedFile
from replik.core.store.records import StoredEntry, number_key

_MAX_CROWD = 1024  # hits per feature, which bounds time and memory among countless look-alikes
_STRONG_VOTES = 4
_STRONG = 2.0  # a candidate's score that unrelated pictures seldom reach
_PATIENCE = 9  # misses in a row
_WEAK_COST = 3  # a weak candidate's miss counts so many times
_MIN_COPIES = 20  # verified before a short limit cuts the list
_COVER_SIDE = 128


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
        self._template: Template | None = None
        self._pairs: dict[int, Pair] = {}
        self._findings: dict[int, Finding] = {}

    def candidates(self, lens: Lens, limit: int) -> Iterator[voting.Candidate]:
        view = self._query.view(lens)
        if not view.vectors.size or not self._segments:
            return iter(())
        rows = slice(None) if self._template is None else self._template.features_in_slot(view)
        # A crowd of copies outside the scope must not keep out the few within it.
        crowd = None if self._scope.collections else max(_MAX_CROWD, 2 * limit)
        hits = scanning.find_hits(self._codebook, self._segments, view.vectors[:, rows], lens.probes, crowd)
        return voting.candidates(hits, view.keypoints[:, rows])

    def run(self, effort: Effort, limit: int, related: bool) -> Reply:
        lenses = LENSES[effort]
        if (same := self._txn.hashes.get(self._query.sha256)) and self._in_scope(same):
            self._verify(same, lenses)
        for tried, lens in enumerate(lenses, 1):
            if not self._copies() or (lens is MAGNIFIER and self._has_room_for_more()):
                self._look_through(lenses[:tried], limit)
        findings = sorted(self._judged().items(), key=lambda item: (-item[1].comparison.score, item[0]))
        matches = (
            Match(**entry.item_fields(), **vars(finding.comparison))
            for content, finding in findings
            if related or finding.is_copy
            for entry in self._scope.holders(self._txn, content)
        )
        listed = list(islice(matches, limit + 1))
        return Reply(matches=listed[:limit], blank=self._query.blank, truncated=len(listed) > limit)

    def _look_through(self, lenses: Sequence[Lens], limit: int) -> None:
        """Verifies the last lens's candidates for as long as copies keep coming."""
        patience, copies = _PATIENCE, len(self._copies())
        for candidate in self.candidates(lenses[-1], limit):
            weak = candidate.score < _STRONG or candidate.votes < _STRONG_VOTES
            # A short list should hold the best copies, and not only the first.
            if (
                patience <= 0
                or copies > max(limit, _MIN_COPIES)
                or (copies and candidate.score < _STRONG / 2)
            ):
                return
            known = self._findings.get(candidate.content)
            if (
                (known and known.is_copy)
                or (copies and weak and not candidate.whole)
                or not self._in_scope(candidate.content)
            ):
                continue
            finding = self._verify(candidate.content, lenses)
            if finding and finding.is_copy:
                patience, copies = _PATIENCE, copies + 1
                continue
            patience -= _WEAK_COST if weak else 1
            if (
                finding
                and not self._template
                and (template := Template.among(self._findings, self._query.size))
            ):
                # Its users would crowd out the picture inside it, so ask again with that part alone.
                self._template = template
                self._look_through(lenses, limit)
                copies = len(self._copies())

    def _verify(self, content: int, lenses: Sequence[Lens]) -> Finding | None:
        if content not in self._pairs:
            self._pairs[content] = Pair(self._query, Content.unpack(self._txn.contents[number_key(content)]))
        if finding := self._pairs[content].try_lens(lenses):
            self._findings[content] = finding
        return finding

    def _in_scope(self, content: int) -> bool:
        return next(self._scope.holders(self._txn, content), None) is not None

    def _judged(self) -> dict[int, Finding]:
        return self._findings | (self._template.demoted(self._findings) if self._template else {})

    def _copies(self) -> list[Comparison]:
        """Other than the query's own bytes, which say nothing of what else there is."""
        return [each.comparison for each in self._judged().values() if each.comparison.verdict == "replica"]

    def _has_room_for_more(self) -> bool:
        """Whether the query may be a collage with another part of at least half the smallest one's size."""
        copies, covered = self._copies(), np.zeros((_COVER_SIDE, _COVER_SIDE), np.uint8)
        for copy in copies:
            corners = np.divide(copy.query_outline, self._query.size) * _COVER_SIDE
            cv2.fillConvexPoly(covered, corners.astype(np.int32), 1)
        return bool(1 - covered.mean() > min(copy.query_overlap for copy in copies) / 2)
