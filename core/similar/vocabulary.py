"""Choosing visual words by nearest-neighbour density (section 2.3 of the paper), and refining them."""

import numpy as np

from replik.core.arrays import F32, I64
from replik.core.codebook import kshifts

# Every pair is compared, so the cost grows with the square of this.
DENSITY_SAMPLE = 10_000
_ROWS = 512
_PASSES = 3


def densities(samples: F32) -> I64:
    """For each of (n, d) samples, how many others have it as their nearest neighbour."""
    half_norms = np.einsum("ij,ij->i", samples, samples) / 2
    nearest = []
    for start in range(0, len(samples), _ROWS):
        distances = half_norms - samples[start : start + _ROWS] @ samples.T
        np.fill_diagonal(distances[:, start:], np.inf)
        nearest.append(distances.argmin(axis=1))
    return np.bincount(np.concatenate(nearest), minlength=len(samples))


def densest(samples: F32, count: int, rng: np.random.Generator, bound: int = DENSITY_SAMPLE) -> F32:
    """The paper's codebook: the `count` densest of at most `bound` samples."""
    # Plain backgrounds give equal samples, which would elect each other and become equal words.
    distinct = np.unique(samples[rng.permutation(len(samples))[:bound]], axis=0)
    distinct = rng.permutation(distinct)  # or ties would go to the lowest values
    return distinct[np.argsort(-densities(distinct), kind="stable")[:count]]


def refined(samples: F32, count: int, rng: np.random.Generator) -> F32:
    """The densest samples as seeds, moved by kShifts."""
    words = densest(samples, count, rng, bound=64 * count)
    kshifts.refine(words, samples, _PASSES, rng)
    return words
