"""Fisher vectors (Perronnin, Sánchez and Mensink 2010), with each patch assigned to one kShifts word."""

from dataclasses import dataclass

import numpy as np
from numpy import float32

from replik.core.arrays import F32, I64
from replik.core.codebook import kshifts
from replik.core.jit import kernel
from replik.core.similar import vocabulary
from replik.core.similar.patches import listed

WORDS = 32
_PLACE_WEIGHT = 1.2  # against the deviation along the leading components
_VARIANCE_FLOOR = 0.02  # of the variance over all words, lest a word of equal patches divide by zero


def unit(vectors: F32) -> F32:
    """Scaled to length 1 along the last axis. Zero stays zero."""
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12), np.float32)


@dataclass(frozen=True)
class Patches:
    values: F32  # (n, d)
    places: F32  # (n, 2): from top (-1) to bottom (1), and from either side (0) to the middle (1)

    @classmethod
    def of_halves(cls, grids: list[F32]) -> "Patches":
        """From grids that each reach from a side of the picture to its middle."""
        places = []
        for grid in grids:
            place = np.empty((*grid.shape[:2], 2), np.float32)
            place[..., 0] = (np.arange(grid.shape[0])[:, None] + 0.5) * (2 / grid.shape[0]) - 1
            place[..., 1] = (np.arange(grid.shape[1]) + 0.5) / grid.shape[1]
            places.append(place)
        return cls(listed(grids), listed(places))

    @classmethod
    def joined(cls, parts: list["Patches"]) -> "Patches":
        return cls(np.concatenate([p.values for p in parts]), np.concatenate([p.places for p in parts]))

    def sample(self, count: int, rng: np.random.Generator) -> "Patches":
        chosen = rng.permutation(len(self.values))[:count]
        return Patches(self.values[chosen], self.places[chosen])


@kernel
def residual_sums(points: F32, assigned: I64, words: F32, spreads: F32) -> F32:
    """(words, 2, d): the sums of z and of (z * z - 1) / sqrt(2), where z is a standardized residual."""
    sums = np.zeros((len(words), 2, words.shape[1]), np.float32)
    for row in range(len(points)):
        word = np.uint64(assigned[row])
        for i in range(points.shape[1]):
            z = (points[row, i] - words[word, i]) / spreads[word, i]
            sums[word, 0, i] += z
            sums[word, 1, i] += (z * z - float32(1)) * float32(0.70710678)
    return sums


def _points(patches: Patches, axes: F32, place_axes: F32) -> F32:
    return patches.values @ axes + patches.places @ place_axes


@dataclass(frozen=True)
class Encoder:
    """A patch's place is two of its dimensions, which keeps the layout without a histogram per tile."""

    axes: F32  # (patch length, d): principal axes, and two columns of zeros
    place_axes: F32  # (2, d): fills those two columns
    words: F32  # (WORDS, d)
    spreads: F32  # (WORDS, d): standard deviations

    @classmethod
    def train(cls, sample: Patches, dimensions: int, rng: np.random.Generator) -> "Encoder":
        variances, directions = np.linalg.eigh(np.cov(sample.values.T, dtype=np.float32))
        axes = np.pad(directions[:, ::-1][:, : dimensions - 2], ((0, 0), (0, 2))).astype(np.float32)
        reach = _PLACE_WEIGHT * float(np.sqrt(abs(variances[-3:].mean())))
        place_axes = np.eye(2, dimensions, dimensions - 2, np.float32) * np.float32(reach)
        points = _points(sample, axes, place_axes)
        words = vocabulary.refined(points, WORDS, rng)
        assigned = kshifts.nearest(points, words)
        squares = np.zeros_like(words)
        np.add.at(squares, assigned, np.square(points - words[assigned]))
        sizes = np.maximum(np.bincount(assigned, minlength=len(words)), 1)[:, None]
        spreads = np.sqrt(squares / sizes + _VARIANCE_FLOOR * points.var(axis=0) + 1e-12)
        return cls(axes, place_axes, words, spreads.astype(np.float32))

    def encode(self, patches: Patches) -> F32:
        """Square roots, and one length for every word, keep a large even texture from drowning the rest."""
        points = _points(patches, self.axes, self.place_axes)
        sums = residual_sums(points, kshifts.nearest(points, self.words), self.words, self.spreads)
        return unit(unit(np.sign(sums) * np.sqrt(abs(sums))).ravel())
