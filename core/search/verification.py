"""The verdict on one pair of pictures. It depends on the two alone, never on the index."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from replik.core.arrays import F64
from replik.core.features.content import Content
from replik.core.features.extraction import Features
from replik.core.results import Comparison, Verdict
from replik.core.search import agreement, geometry, outline, registration
from replik.core.search.outline import Overlap
from replik.core.search.registration import Stage
from replik.core.search.views import Lens, Pixels, Query, scaling

REPLICA_SCORE = 0.5

_MIN_INLIERS = 3
_MAX_WHOLE_DISTANCE = 0.5
_COARSE_AREA, _FINE_AREA = 64 * 48, 176 * 132
_MIN_LIKENESS = 0.15


@dataclass(frozen=True)
class Proposal:
    homography: F64  # between the originals
    inliers: int


class Pair:
    """A query and a stored picture. Each lens is tried at most once."""

    def __init__(self, query: Query, content: Content) -> None:
        self._query, self._content = query, content
        self._size = content.header.width, content.header.height
        self._judged: dict[Lens, Comparison | None] = {}

    @cached_property
    def _features(self) -> Features:
        return self._content.features()

    @cached_property
    def _pixels(self) -> Pixels:
        return Pixels(self._content.pixels(), self._size)

    def compare(self, lenses: Sequence[Lens]) -> Comparison | None:
        """The first lens that shows a replica decides, so that trying more never changes a score."""
        if self._query.sha256 == self._content.header.sha256:
            return self._described("exact", 1.0, None, np.eye(3), self._overlap(np.eye(3)))
        if self._query.blank or self._content.header.blank:
            return None
        misses = []
        for lens in lenses:
            if lens not in self._judged:
                self._judged[lens] = self._judge(lens)
            if (comparison := self._judged[lens]) and comparison.verdict == "replica":
                return comparison
            misses += [comparison] if comparison else []
        return max(misses, key=lambda miss: miss.score, default=None)

    def proposals(self, lens: Lens) -> list[Proposal]:
        view, stored = self._query.view(lens), self._features
        if not view.vectors.size:
            return []
        to_original = scaling((stored.width, stored.height), self._size)
        proposals = []
        for mirrored in (0, 1):
            from_original = view.from_original(self._query.size, bool(mirrored))
            found = geometry.alignments(
                view.keypoints[mirrored], view.vectors[mirrored], stored.keypoints, stored.vectors, 2
            )
            proposals += [
                Proposal(to_original @ each.homography @ from_original, len(each.inliers))
                for each in found
                if len(each.inliers) >= _MIN_INLIERS
            ]
            if (
                not lens.negative
                and lens.stretch == 1
                and np.linalg.norm(view.vectors[mirrored, 0] - stored.vectors[0]) < _MAX_WHOLE_DISTANCE
            ):
                proposals.append(Proposal(scaling(view.size, self._size) @ from_original, 0))
        return sorted(proposals, key=lambda proposal: -proposal.inliers)

    def _overlap(self, homography: F64) -> Overlap | None:
        return Overlap.of(homography, (0, 0, *self._query.size), self._size)

    def staged(self, lens, proposal):
        pixels, homography = self._query.pixels(lens), proposal.homography
        if lens.negative:
            pixels = Pixels(255 - pixels.colour, pixels.original)
        for area, rounds in (
            (_COARSE_AREA, 0 if proposal.inliers >= 20 else 8),
            (4 * _COARSE_AREA, 0 if proposal.inliers >= 60 else 4),
            (_FINE_AREA, 0),
        ):
            overlap = self._overlap(homography)
            stage = overlap and Stage.around(pixels, self._pixels, homography, overlap, area)
            if not overlap or not stage:
                return None
            if rounds:
                homography, likeness = registration.refine(stage, homography, overlap, rounds)
                if likeness < _MIN_LIKENESS and proposal.inliers < 8:
                    return None
        return stage, homography, overlap

    def _judge(self, lens: Lens) -> Comparison | None:
        for proposal in self.proposals(lens)[:3]:
            if staged := self.staged(lens, proposal):
                score, reason = agreement.judge(*staged, proposal.inliers)
                if score >= REPLICA_SCORE:
                    return self._described("replica", score, None, *staged[1:])
        return None

    def _described(
        self, verdict: Verdict, score: float, reason: str | None, homography: F64, overlap: Overlap | None
    ) -> Comparison:
        assert overlap
        transform, tidy = outline.edge_based(homography), overlap.tidied()
        return Comparison(
            verdict=verdict,
            score=round(score, 4),
            reason=reason,
            mirrored=bool(np.linalg.det(outline.jacobian(transform, overlap.query.mean(axis=0))) < 0),
            query_overlap=round(outline.area(overlap.query) / (self._query.size[0] * self._query.size[1]), 3),
            match_overlap=round(outline.area(overlap.match) / (self._size[0] * self._size[1]), 3),
            query_outline=(tidy.query.round(1) + 0.0).tolist(),
            match_outline=(tidy.match.round(1) + 0.0).tolist(),
            transform=((transform / transform[2, 2]).round(9) + 0.0).tolist(),
        )
