"""The cells in which two aligned pictures disagree: how they lie, and what each picture has there."""

import math
from functools import cached_property

import cv2
import numpy as np

from replik.core.arrays import F64
from replik.core.search.cells import Cells, mean, ramp

_SAMPLES = 8  # independent ones, in a cell's fine detail


class Conflict:
    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self.share = float(cells.differing.sum() / (cells.inside.sum() + 1e-9))
        self.log_share = math.log(self.share + 0.01)

    def _lacking(self, energy: F64, other_energy: F64) -> float:
        """The share of the other's detail that is clearly absent, and not just overlaid or noisy."""
        cells, correlation = self._cells, self._cells.fine.correlation
        gain = correlation * np.sqrt((energy + 0.05) / (other_energy + 0.05))
        usual = math.exp(mean(np.log(np.maximum(gain, 0.05)), cells.trust, 0))
        noise = energy * (1 - correlation**2) + 0.3 + 0.1 * usual**2 * other_energy
        # The log of how much likelier the usual gain is than none.
        odds = (gain - usual / 2) * usual * other_energy * _SAMPLES / noise
        absent, present = (float(np.vdot(ramp(each, 0.5, 3), cells.inside)) for each in (-odds, odds))
        return absent / (absent + present + 1)

    @cached_property
    def match_lost(self) -> float:
        return self._lacking(self._cells.fine.energy_a, self._cells.fine.energy_b)

    @cached_property
    def _query_lost(self) -> float:
        return self._lacking(self._cells.fine.energy_b, self._cells.fine.energy_a)

    @property
    def one_sided(self) -> float:
        """A blend or a translucent overlay adds detail, and leaves one picture's all there."""
        return abs(self.match_lost - self._query_lost)

    @cached_property
    def central(self) -> float:
        """How much more of the middle differs than of the whole."""
        return mean(self._cells.differing, self._cells.centre) - self.share

    @cached_property
    def log_rivals(self) -> float:
        """Of the share of the middle where each has other detail of equal strength: two subjects."""
        cells, fine = self._cells, self._cells.fine
        weaker, stronger = np.minimum(fine.energy_a, fine.energy_b), np.maximum(fine.energy_a, fine.energy_b)
        unlike = fine.textured * (1 - ramp(np.maximum(fine.correlation, cells.coarse.correlation), 0.4, 0.8))
        rivals = cells.inside * unlike * weaker / (stronger + 1e-6) * ramp(weaker, 2, 10)
        return math.log(mean(rivals, cells.centre) + 0.003)

    def _oddness(self, colours: F64) -> float:
        """How far one picture's colours there lie from those that it has in the shared part."""
        trust = self._cells.trust.ravel() / self._cells.trust.sum()
        offsets = colours.reshape(-1, 3) - trust @ colours.reshape(-1, 3)
        spread = (offsets.T * trust) @ offsets + 30 * np.eye(3)
        mahalanobis = (offsets @ np.linalg.inv(spread) * offsets).sum(axis=1)
        return mean(np.log1p(mahalanobis), self._cells.differing.ravel(), 1)

    @cached_property
    def odd_in_match(self) -> float:
        return self._oddness(self._cells.colour_b)

    @cached_property
    def odd_in_both(self) -> float:
        """An overlay stands out in one picture only. Two fillings of one frame both do."""
        return min(self._oddness(self._cells.colour_a), self.odd_in_match)

    @cached_property
    def ragged(self) -> float:
        """How far the largest region is from convex, which stickers and captions are."""
        count, labels, facts, _ = cv2.connectedComponentsWithStats(
            (self._cells.differing > 0.4).view(np.uint8)
        )
        if count == 1:
            return 0
        largest = (labels == 1 + facts[1:, cv2.CC_STAT_AREA].argmax()).view(np.uint8)
        hull = cv2.fillConvexPoly(np.zeros_like(largest), cv2.convexHull(cv2.findNonZero(largest)), 1)
        size = cv2.countNonZero(largest)
        return (1 - size / cv2.countNonZero(hull)) * min(1, size / 15)

    @cached_property
    def log_foreign(self) -> float:
        """Of the levels by which the colours differ there."""
        return math.log1p(mean(self._cells.tone_error, self._cells.differing, 1)) * min(1, 10 * self.share)

    @cached_property
    def graphic(self) -> float:
        """How graphic it is, in the picture where it is more so."""
        cells = self._cells
        return max(mean(each, cells.differing, 1) for each in (cells.graphic_a, cells.graphic_b))

    @cached_property
    def log_lettering(self) -> float:
        """Of the contrast of its fine detail, which text has more of than any subject."""
        fine = self._cells.fine
        return math.log1p(mean(np.maximum(fine.energy_a, fine.energy_b), self._cells.differing))
