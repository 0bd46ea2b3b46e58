"""The measurements on two aligned pictures that a verdict rests on."""

import math
from functools import cached_property

import cv2
import numpy as np

from replik.core.arrays import F64, U8
from replik.core.features.extraction import grey
from replik.core.search.cells import Cells, ramp
from replik.core.search.difference import Difference
from replik.core.search.registration import band, local_mean

_PERIOD_SIDE = 48
_EXCERPT_CONTAINMENT = 0.9


def _mean(values: F64, weights: F64, doubt: float = 0.5) -> float:
    """Weighted, and drawn towards zero where the weights add up to only a few cells."""
    return float(np.vdot(values, weights) / (weights.sum() + doubt + 1e-12))


class Evidence:
    """Each measure is worked out when a test first asks for it. Most run from 0 to 1."""

    def __init__(
        self, a: U8, b: U8, inside: U8, shares: tuple[float, float], inliers: int, displaced: F64
    ) -> None:
        """shares: of each picture, how much lies within the other. displaced: see `Proposal`."""
        self._a, self._b, self._inside = a, b, inside
        self.cells = cells = Cells(a, b, inside)
        self._textured = cells.inside * cells.fine.textured
        self._corresponding = self._textured * ramp(cells.coarse.correlation, 0.4, 0.8) + 1e-6
        self._inliers, self._displaced = inliers, displaced
        self.whole: Evidence | None = None  # of which this is a part
        self.log_uncontained = math.log(1.05 - max(shares))
        self.same_frame = float(ramp(min(shares), 0.9, 0.97))
        self.log_inliers = math.log(inliers + 3)
        self.log_pixels = math.log1p(cv2.countNonZero(inside))
        self.differing = float(cells.differing.sum() / (cells.inside.sum() + 1e-9))
        self.log_differing = math.log(self.differing + 0.01)

    def within(self, part: U8) -> "Evidence":
        """The evidence on one part alone, as if the query had been cut to it."""
        excerpt = Evidence(self._a, self._b, part, (_EXCERPT_CONTAINMENT, 0), self._inliers, self._displaced)
        excerpt.whole = self
        return excerpt

    @cached_property
    def log_proven(self) -> float:
        """Of the number of cells that agree in more than one edge."""
        return math.log1p(self.cells.proven.sum())

    @cached_property
    def bare_lines(self) -> float:
        """How far the agreement is only that of a graphic's level lines, as between two different texts."""
        only_edges = 1 - _mean(ramp(self.cells.fine.lengthwise, 0.2, 0.7), self.cells.agreeing)
        return only_edges * self.upright * (1 - self.perfect) * (1 - self.photographic)

    @cached_property
    def same_layout(self) -> float:
        """How well the larger shapes agree. Lettering is too fine to show in them."""
        inside = self.cells.inside.astype(np.float32)[..., None]
        a, b = (
            band(each.astype(np.float32), 0.7, 2.5) * inside
            for each in (self.cells.colour_a, self.cells.colour_b)
        )
        aa, bb, ab = (local_mean((x * y).sum(axis=2), 5) for x, y in ((a, a), (b, b), (a, b)))
        return _mean(
            ramp(ab / np.sqrt((aa + 3) * (bb + 3)), 0.2, 0.9), self.cells.inside * (aa + bb) / (aa + bb + 30)
        )

    @cached_property
    def other_hues(self) -> float:
        """How far the colours point in different directions. Grey against colour counts for little."""
        a, b = (
            each - each.mean(axis=2, keepdims=True) for each in (self.cells.colour_a, self.cells.colour_b)
        )
        aa, bb, ab = (
            _mean((x * y).sum(axis=2), self.cells.trust, 0) + 10 for x, y in ((a, a), (b, b), (a, b))
        )
        return 1 - ab / math.sqrt(aa * bb) - (1 - math.sqrt(10 / max(aa, bb))) * 10 / min(aa, bb)

    @cached_property
    def perfect(self) -> float:
        coarse = self.cells.coarse
        return _mean(ramp(coarse.correlation, 0.85, 0.97), self.cells.inside * coarse.textured)

    @cached_property
    def log_recoloured(self) -> float:
        """Of the mean difference in colour, in levels, where the detail agrees."""
        difference = np.abs(self.cells.colour_a - self.cells.colour_b).sum(axis=2) / 3
        return math.log1p(_mean(difference, self.cells.trust, 0))

    @cached_property
    def log_veiled(self) -> float:
        """The same once tones are mapped. What is left is a blend or a translucent overlay."""
        return math.log1p(_mean(self.cells.tone_error, self.cells.trust, 0))

    @cached_property
    def recoloured_pattern(self) -> float:
        """Any two chequerboards align, so for a repeating pattern only its colours tell."""
        size = (_PERIOD_SIDE, _PERIOD_SIDE)
        small = cv2.resize(grey(self._b), size, interpolation=cv2.INTER_AREA).astype(np.float32)
        detail = band(small, 0.6, 2.0) * cv2.resize(self._inside, size)
        padded = cv2.copyMakeBorder(
            detail / np.sqrt(local_mean(detail * detail, 7) + 4), 0, 16, 0, 16, cv2.BORDER_CONSTANT
        )
        spectrum = cv2.dft(padded)
        likeness = cv2.idft(cv2.mulSpectrums(spectrum, spectrum, 0, conjB=True))
        unshifted = float(likeness[0, 0]) + 1e-6
        likeness[:4, :4] = likeness[:4, -3:] = 0
        return (
            float(ramp(float(likeness[: len(likeness) // 2].max()) / unshifted, 0.4, 0.8))
            * self.log_recoloured
        )

    @cached_property
    def log_parallax(self) -> float:
        """Of the pixels by which corresponding detail is out of place, which no homography could mend."""
        return math.log(_mean(np.minimum(self.cells.fine.shift, 1.5), self._corresponding, 0) + 0.05)

    @cached_property
    def faded(self) -> float:
        """How much contrast one has lost or gained. That explains a poor correlation; a new shot keeps it."""
        coarse = self.cells.coarse
        return abs(_mean(np.log((coarse.energy_a + 0.05) / (coarse.energy_b + 0.05)), self._corresponding, 0))

    @cached_property
    def softened(self) -> float:
        """How much fine detail one has lost or gained against its coarse detail: blur, noise, blocks."""
        fine, coarse = self.cells.fine, self.cells.coarse
        ratio = (
            (fine.energy_a + 0.05)
            / (coarse.energy_a + 0.05)
            * (coarse.energy_b + 0.05)
            / (fine.energy_b + 0.05)
        )
        return abs(_mean(np.log(ratio), self._corresponding, 0))

    @cached_property
    def crisp(self) -> float:
        """The share of the textured area where even the finest detail is the same."""
        return _mean(ramp(self.cells.fine.correlation, 0.85, 0.97), self._textured)

    @cached_property
    def photographic(self) -> float:
        """The share of the proven area that is no graphic."""
        return _mean(self.cells.photographic, self.cells.proven)

    @cached_property
    def log_faint(self) -> float:
        """Of the share of the area where faint detail agrees. Photos have it, lettering and frames do not."""
        fine = self.cells.fine
        faint = (1 - ramp(np.maximum(fine.energy_a, fine.energy_b), 15, 60)) * ramp(fine.lengthwise, 0.3, 0.7)
        return math.log(_mean(faint * fine.textured * self.cells.photographic, self.cells.inside, 0) + 0.005)

    @cached_property
    def upright(self) -> float:
        """How much of the agreeing detail is level or vertical, as an interface's is."""
        return _mean(self.cells.fine.upright, self.cells.agreeing)

    @cached_property
    def graphic_overlay(self) -> float:
        """How graphic the differing part is, in the picture where it is more so."""
        return max(
            _mean(each, self.cells.differing, 1) for each in (self.cells.graphic_a, self.cells.graphic_b)
        )

    @cached_property
    def difference(self) -> Difference:
        return (
            Difference.of(self._a, self._b, self._inside, self.cells)
            if self.differing > 0.005
            else Difference()
        )

    @property
    def log_displaced(self) -> float:
        """Of the features in the differing part that the other picture has too, somewhere else."""
        differing = self.cells.differing
        places = (self._displaced[:, ::-1] * np.divide(differing.shape, self._inside.shape)).astype(np.int64)
        places = places[((places >= 0) & (places < differing.shape)).all(axis=1)]
        return math.log1p(differing[places[:, 0], places[:, 1]].sum())

    @cached_property
    def log_lettering(self) -> float:
        """Of the contrast of the differing part's fine detail, which text has more of than any subject."""
        fine = self.cells.fine
        return math.log1p(_mean(np.maximum(fine.energy_a, fine.energy_b), self.cells.differing))
