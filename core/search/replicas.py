"""The search for replicas in one snapshot: candidates from the postings, then a verdict on each."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice

import cv2
import numpy as np

from replik.core.features.content import Content
from replik.core.limits import cores
from replik.core.results import Effort, Match, Ranked, Ranking, Reply
from replik.core.search import scanning, voting
from replik.core.search.judging import Finding
from replik.core.search.patience import Patience
from replik.core.search.templates import Template
from replik.core.search.verification import Pair
from replik.core.search.views import LENSES, MAGNIFIER, Lens, Query
from replik.core.store import entries
from replik.core.store.database import Transaction
from replik.core.store.inverted import InvertedFile
from replik.core.store.records import StoredEntry, number_key

_MAX_CROWD = 1024  # hits per feature, which bounds time and memory among countless look-alikes
_COVER_SIDE = 128
_ODD_PART = 0.025  # of the query


@cache
def _scanners(process: int) -> ThreadPoolExecutor:
    """Kept, because a new thread pays for SIFT's memory again. By process, since a fork has no threads."""
    return ThreadPoolExecutor(cores(), "scanner")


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
        self._ahead: dict[Lens, Future[scanning.Hits | None]] = {}
        self._pairs: dict[int, Pair] = {}
        self._findings: dict[int, Finding] = {}

    def _scan(self, lens: Lens, limit: int) -> scanning.Hits | None:
        if (view := self._query.view(lens)) is None or not self._segments:
            return None
        # A crowd of copies outside the scope must not keep out the few within it.
        crowd = None if self._scope.collections else max(_MAX_CROWD, 2 * limit)
        return scanning.find_hits(self._codebook, self._segments, view.vectors, lens.probes, crowd)

    def candidates(self, lens: Lens, limit: int) -> Iterator[voting.Candidate]:
        hits = self._ahead[lens].result() if lens in self._ahead else self._scan(lens, limit)
        if hits is None or (view := self._query.view(lens)) is None:
            return iter(())
        if self._template:
            hits = hits.of(np.tile(self._template.in_slot(view), 2))
        return voting.candidates(hits, view.keypoints)

    @contextmanager
    def _scanning_ahead(self, lenses: Sequence[Lens], limit: int) -> Iterator[None]:
        """On other cores, while this thread verifies. The scans must end before the snapshot does."""
        try:
            for lens in sorted(lenses, key=lambda lens: lens is not MAGNIFIER):  # the slowest first
                self._ahead[lens] = _scanners(os.getpid()).submit(self._scan, lens, limit)
            yield
        finally:
            wait([scan for scan in self._ahead.values() if not scan.cancel()])

    def run(self, effort: Effort, limit: int, related: bool) -> Reply:
        lenses = LENSES[effort]
        if (same := self._txn.hashes.get(self._query.sha256)) and self._in_scope(same):
            self._verify(same, lenses)
        self._look_through(lenses[:1], limit)
        with self._scanning_ahead(() if self._copies() else lenses[1:], limit):
            for tried, lens in enumerate(lenses[1:], 2):
                if not self._copies() or self._may_show_more(lens):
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
        patience = Patience(lenses[-1].long_shots, limit, len(self._copies()))
        for candidate in self.candidates(lenses[-1], limit):
            if patience.ends_at(candidate):
                return
            if patience.passes_over(candidate) or not self._is_open(candidate.content):
                continue
            finding = self._verify(candidate.content, lenses)
            if finding and finding.is_copy:
                patience.note_copy()
                continue
            patience.note_miss(candidate)
            if finding and not self._template:
                self._template = Template.among(self._findings, self._query.size)
                if self._template:  # its users would crowd out the picture inside it, so ask for that alone
                    self._look_through(lenses, limit)
                    patience.copies = len(self._copies())

    def _is_open(self, content: int) -> bool:
        known = self._findings.get(content)
        return not (known and known.is_copy) and self._in_scope(content)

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

    def _copies(self) -> list[Finding]:
        """Other than the query's own bytes, which say nothing of what else there is."""
        return [each for each in self._judged().values() if each.comparison.verdict == "replica"]

    def _may_show_more(self, lens: Lens) -> bool:
        """Whether the copies so far leave a part of the query whose source this lens might find."""
        if lens.subject == "whole" and lens is not MAGNIFIER:
            return False
        copies, covered = self._copies(), np.zeros((_COVER_SIDE, _COVER_SIDE), np.uint8)
        for copy in copies:
            corners = np.divide(copy.comparison.query_outline, self._query.size) * _COVER_SIDE
            cv2.fillConvexPoly(covered, corners.astype(np.int32), 1)
        left_over = 1 - cv2.countNonZero(covered) / covered.size
        if lens is MAGNIFIER:  # a collage's next part would be at least half the size of its smallest
            return left_over > min(copy.comparison.query_overlap for copy in copies) / 2
        # Something may have been pasted onto a picture that is itself a copy.
        return left_over + min(copy.differing for copy in copies) > _ODD_PART
