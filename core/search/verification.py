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
_WHOLE_WORTH = 3.5  # in inliers
_DESCREEN_INLIERS = 5
_SURE_INLIERS = 12  # so many do not align by chance: the pictures are at least related
_MAX_WHOLE_DISTANCE = 0.55
_MIN_CONTAINMENT = 0.7
_SETTLING_INLIERS = 60
# The pixels correct what few inliers leave uncertain: (area in pixels, below so many inliers, rounds).
_REFINEMENTS = ((64 * 48, 20, 8), (128 * 96, 60, 4))
_JUDGED_AREA = 176 * 132


@dataclass(frozen=True)
class Proposal:
    homography: F64  # between the originals
    inliers: int
    displaced: F64  # (n, 2): in the match, features that the query has too, but somewhere else


@dataclass(frozen=True)
class Finding:
    comparison: Comparison
    inliers: int = 0
    cells: Cells | None = None
    to_cells: F64 | None = None  # from the query's pixels to the cells' grid

    @property
    def is_copy(self) -> bool:
        return self.comparison.verdict != "related"


def _holds(finding: Finding | None) -> bool:
    """Whether the pixels bear an alignment out, whatever the verdict."""
    return finding is not None and finding.comparison.reason != verdict.AGREEMENT.reason


class Pair:
    """A query and a stored picture. Each lens is tried at most once."""

    def __init__(self, query: Query, content: Content) -> None:
        self._query, self._content = query, content
        self._size = content.header.width, content.header.height
        self._findings: dict[Lens, Finding | None] = {}

    @cached_property
    def _features(self) -> Features:
        return self._content.features()

    @cached_property
    def _pixels(self) -> Pixels:
        return Pixels(self._content.pixels(), self._size)

    @cached_property
    def _descreened(self) -> Pixels | None:
        return self._pixels.descreened()

    def compare(self, lenses: Sequence[Lens]) -> Finding | None:
        """The first lens that shows a replica decides, so that trying more never changes its score."""
        if self._query.sha256 == self._content.header.sha256:
            whole = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float64) * self._size
            return Finding(self._described("exact", 1.0, None, np.eye(3), Overlap(whole, whole)))
        misses: list[Finding] = []
        for lens in () if self._query.blank else lenses:
            # With no doubt left about the alignment, another lens would only be another throw of the dice.
            if not lens.descreen and any(miss.inliers >= _SETTLING_INLIERS for miss in misses):
                continue
            if finding := self._through(lens):
                if finding.is_copy:
                    return finding
                misses.append(finding)
        return max(misses, key=lambda miss: miss.comparison.score, default=None)

    def try_lens(self, lenses: Sequence[Lens]) -> Finding | None:
        """As `compare`, but spares the earlier lenses unless the last one finds something."""
        if (
            any(self._findings.values())
            or self._query.blank
            or self._query.sha256 == self._content.header.sha256
        ):
            return self.compare(lenses)
        finding = self._through(lenses[-1])
        return finding and self.compare(lenses)

    def _through(self, lens: Lens) -> Finding | None:
        if lens not in self._findings:
            self._findings[lens] = None if self._content.header.blank else self._best(lens)
        return self._findings[lens]

    def _best(self, lens: Lens) -> Finding | None:
        best = None
        proposals = sorted(self._proposals(lens), key=lambda each: -(each.inliers or _WHOLE_WORTH))
        # A bare minimum of inliers is nearly always chance, so only the best proposal may have that few.
        for proposal in proposals[:1] + [each for each in proposals[1:3] if each.inliers != _MIN_INLIERS]:
            query = self._query.pixels(lens)
            finding = self._judged(query, self._pixels, proposal)
            # It may be the stored picture that has stripes or a screen.
            if proposal.inliers >= _DESCREEN_INLIERS and not _holds(finding) and self._descreened:
                again = self._judged(query, self._descreened, proposal)
                finding = again if again and again.is_copy else finding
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
            points = [outline.mapped(to_original, each.points) for each in found]
            for i, alignment in enumerate(found):
                others = np.concatenate([np.empty((0, 2)), *points[:i], *points[i + 1 :]])
                yield Proposal(
                    to_original @ alignment.homography @ from_original, len(alignment.inliers), others
                )
            if lens.sees_wholes and np.linalg.norm(vectors[0] - stored.vectors[0]) < _MAX_WHOLE_DISTANCE:
                yield Proposal(scaling(view.size, self._size) @ from_original, 0, np.empty((0, 2)))

    def _staged(
        self, query: Pixels, match: Pixels, homography: F64, area: int, *, sure: bool
    ) -> Stage | None:
        overlap = Overlap.of(homography, self._query.size, (0, 0, *self._size))
        if overlap is None or (not sure and max(self._shares(overlap)) < _MIN_CONTAINMENT):
            return None
        return Stage.around(query, match, homography, overlap, area)

    def _judged(self, query: Pixels, match: Pixels, proposal: Proposal) -> Finding | None:
        sure = proposal.inliers >= _SURE_INLIERS
        homography = self._refined(query, match, proposal, sure=sure)
        stage = (
            None if homography is None else self._staged(query, match, homography, _JUDGED_AREA, sure=sure)
        )
        if homography is None or stage is None:
            return None
        evidence = self._evidence(stage, homography, proposal)
        (score, reason), overlap = verdict.judge(evidence, verdict.WHOLE), stage.overlap
        box = evidence.cells.excerpt()
        if box and (part := Overlap.of(homography, self._query.size, stage.in_match(box))):
            best = max(score, verdict.judge(evidence.within(stage.inside(part)), verdict.EXCERPT)[0])
            if best >= verdict.REPLICA_SCORE:
                score, overlap = best, part
        if score >= verdict.REPLICA_SCORE:
            comparison = self._described(
                "replica", verdict.graded(score, evidence), None, homography, overlap
            )
        elif sure:
            comparison = self._described("related", score, reason, homography, overlap)
        else:
            return None
        to_cells = scaling(stage.size, evidence.cells.size) @ stage.from_match @ homography
        return Finding(comparison, proposal.inliers, evidence.cells, to_cells)

    def _evidence(self, stage: Stage, homography: F64, proposal: Proposal) -> Evidence:
        a, b = stage.draw_query(stage.query.colour, homography), stage.draw_match(stage.match.colour)
        displaced = outline.mapped(stage.from_match, proposal.displaced)
        return Evidence(
            a, b, stage.inside(stage.overlap), self._shares(stage.overlap), proposal.inliers, displaced
        )

    def _refined(self, query: Pixels, match: Pixels, proposal: Proposal, *, sure: bool) -> F64 | None:
        """None if the pixels show the alignment to be chance."""
        homography = proposal.homography
        for area, below, rounds in _REFINEMENTS:
            if proposal.inliers < below:
                if not (stage := self._staged(query, match, homography, area, sure=sure)):
                    return None
                if (refined := registration.refine(stage, homography, rounds, sure=sure)) is None:
                    return None
                homography = refined
        return homography

    def _shares(self, overlap: Overlap) -> tuple[float, float]:
        query_area, match_area = self._query.size[0] * self._query.size[1], self._size[0] * self._size[1]
        return min(outline.area(overlap.query) / query_area, 1), min(
            outline.area(overlap.match) / match_area, 1
        )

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
