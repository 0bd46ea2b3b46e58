"""The verdict on one pair of pictures. It depends on the two alone, never on the index."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from replik.core.arrays import F64
from replik.core.features.content import Content
from replik.core.features.extraction import Features
from replik.core.results import Comparison, Verdict
from replik.core.search import geometry, outline, registration, verdict
from replik.core.search.cells import Cells
from replik.core.search.evidence import Evidence
from replik.core.search.outline import Overlap
from replik.core.search.registration import Stage
from replik.core.search.views import Lens, Pixels, Query, scaling

_MIN_INLIERS = 3
_SURE_INLIERS = 12  # so many do not align by chance: the pictures are at least related
_MAX_WHOLE_DISTANCE = 0.55
_MIN_CONTAINMENT = 0.7
_MIN_LIKENESS = 0.3
_SETTLING_INLIERS = 60
_BELOW_EXACT = 0.9999
# The pixels correct what few inliers leave uncertain: (area in pixels, below so many inliers, rounds).
_REFINEMENTS = ((64 * 48, 20, 8), (128 * 96, 60, 4))
_JUDGED_AREA = 176 * 132
_EXCERPT_CONTAINMENT = 0.9


@dataclass(frozen=True)
class Proposal:
    homography: F64  # between the originals
    inliers: int
    displaced: F64  # (n, 2): in the match, features that the query has too, but somewhere else


@dataclass(frozen=True)
class Finding:
    comparison: Comparison
    cells: Cells | None = None
    to_cells: F64 | None = None  # from the query's pixels to the cells' grid

    @property
    def is_copy(self) -> bool:
        return self.comparison.verdict != "related"


class Pair:
    """A query and a stored picture. Each lens is tried at most once."""

    def __init__(self, query: Query, content: Content) -> None:
        self._query, self._content = query, content
        self._size = content.header.width, content.header.height
        self._findings: dict[Lens, Finding | None] = {}
        self._settled = False

    @cached_property
    def _features(self) -> Features:
        return self._content.features()

    @cached_property
    def _pixels(self) -> Pixels:
        return Pixels(self._content.pixels(), self._size)

    def compare(self, lenses: Sequence[Lens]) -> Finding | None:
        """The first lens that shows a replica decides, so that trying more never changes its score."""
        if self._query.sha256 == self._content.header.sha256:
            whole = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float64) * self._size
            return Finding(self._described("exact", 1.0, None, np.eye(3), Overlap(whole, whole)))
        if self._query.blank or self._content.header.blank:
            return None
        for lens in lenses:
            # Clear of doubt about the alignment, another lens would only be another throw of the dice.
            if lens not in self._findings and (lens.descreen or not self._settled):
                self._findings[lens] = self._best(lens)
            if (finding := self._findings.get(lens)) and finding.is_copy:
                return finding
        return max(
            filter(None, self._findings.values()), key=lambda miss: miss.comparison.score, default=None
        )

    def _best(self, lens: Lens) -> Finding | None:
        best = None
        for proposal in sorted(self._proposals(lens), key=lambda each: -each.inliers)[:3]:
            finding = self._judged(lens, proposal)
            if finding and (not best or finding.comparison.score > best.comparison.score):
                best = finding
            # In another shot, a lesser alignment is the subject that moved.
            if best and (best.is_copy or best.comparison.reason == "another_shot"):
                break
        return best

    def _proposals(self, lens: Lens) -> Iterator[Proposal]:
        view, stored = self._query.view(lens), self._features
        if not view.vectors.size:
            return
        to_original = scaling((stored.width, stored.height), self._size)
        for mirrored, (keypoints, vectors) in enumerate(zip(view.keypoints, view.vectors, strict=True)):
            from_original = view.from_original(self._query.size, bool(mirrored))
            found = geometry.alignments(keypoints, vectors, stored.keypoints, stored.vectors, _MIN_INLIERS)
            points = [
                outline.mapped(to_original, each.inliers[:, geometry.X : geometry.Y + 1]) for each in found
            ]
            for i, alignment in enumerate(found):
                others = np.concatenate([np.empty((0, 2)), *points[:i], *points[i + 1 :]])
                yield Proposal(
                    to_original @ alignment.homography @ from_original, len(alignment.inliers), others
                )
            if lens.sees_wholes and np.linalg.norm(vectors[0] - stored.vectors[0]) < _MAX_WHOLE_DISTANCE:
                yield Proposal(scaling(view.size, self._size) @ from_original, 0, np.empty((0, 2)))

    def _staged(self, lens: Lens, homography: F64, area: int, *, sure: bool) -> Stage | None:
        overlap = Overlap.of(homography, self._query.size, (0, 0, *self._size))
        if overlap is None or (not sure and self._containment(overlap) < _MIN_CONTAINMENT):
            return None
        return Stage.around(self._query.pixels(lens), self._pixels, homography, overlap, area)

    def _judged(self, lens: Lens, proposal: Proposal) -> Finding | None:
        sure = proposal.inliers >= _SURE_INLIERS
        homography = self._refined(lens, proposal, sure=sure)
        stage = None if homography is None else self._staged(lens, homography, _JUDGED_AREA, sure=sure)
        if homography is None or stage is None:
            return None
        a, b = stage.draw_query(stage.query.colour, homography), stage.draw_match(stage.match.colour)
        displaced = outline.mapped(stage.from_match, proposal.displaced)
        overlap, inside = stage.overlap, stage.inside(stage.overlap)
        evidence = Evidence(a, b, inside, self._containment(overlap), displaced)
        score, reason = verdict.judge(evidence, verdict.WHOLE)
        box = evidence.cells.excerpt()
        if box and (part := Overlap.of(homography, self._query.size, stage.in_match(box))):
            excerpt = Evidence(a, b, stage.inside(part), _EXCERPT_CONTAINMENT, displaced)
            if (best := max(score, verdict.judge(excerpt, verdict.EXCERPT)[0])) >= verdict.REPLICA_SCORE:
                score, overlap = best, part
        if score >= verdict.REPLICA_SCORE:
            comparison = self._described("replica", min(score, _BELOW_EXACT), None, homography, overlap)
        elif sure:
            self._settled |= proposal.inliers >= _SETTLING_INLIERS
            comparison = self._described("related", score, reason, homography, overlap)
        else:
            return None
        to_cells = scaling(stage.size, evidence.cells.size) @ stage.from_match @ homography
        return Finding(comparison, evidence.cells, to_cells)

    def _refined(self, lens: Lens, proposal: Proposal, *, sure: bool) -> F64 | None:
        """None if the pixels show the alignment to be chance."""
        homography = proposal.homography
        for area, below, rounds in _REFINEMENTS:
            if proposal.inliers < below:
                if not (stage := self._staged(lens, homography, area, sure=sure)):
                    return None
                homography, likeness = registration.refine(stage, homography, rounds)
                if likeness < _MIN_LIKENESS and not sure:
                    return None
        return homography

    def _shares(self, overlap: Overlap) -> tuple[float, float]:
        query_area, match_area = self._query.size[0] * self._query.size[1], self._size[0] * self._size[1]
        return min(outline.area(overlap.query) / query_area, 1), min(
            outline.area(overlap.match) / match_area, 1
        )

    def _containment(self, overlap: Overlap) -> float:
        return max(self._shares(overlap))

    def _described(
        self, name: Verdict, score: float, reason: str | None, homography: F64, overlap: Overlap
    ) -> Comparison:
        transform, tidy = outline.edge_based(homography), overlap.tidied()
        query_share, match_share = self._shares(overlap)
        return Comparison(
            verdict=name,
            score=round(score, 4),
            reason=reason,
            mirrored=bool(np.linalg.det(outline.jacobian(transform, overlap.query.mean(axis=0))) < 0),
            query_overlap=round(query_share, 3),
            match_overlap=round(match_share, 3),
            # Adding zero turns -0.0 into 0.0.
            query_outline=(tidy.query.round(1) + 0.0).tolist(),
            match_outline=(tidy.match.round(1) + 0.0).tolist(),
            transform=((transform / transform[2, 2]).round(9) + 0.0).tolist(),
        )
