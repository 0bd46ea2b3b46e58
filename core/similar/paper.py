"""The paper's two systems: a global HSV histogram, and tiled bags of dense SIFT and block HSV words."""

from typing import Self

import cv2
import numpy as np
from numpy import uint16, uint32, uint64

from replik.core.arrays import F32, U8
from replik.core.codebook import kshifts
from replik.core.jit import kernel
from replik.core.similar import patches, vocabulary
from replik.core.similar.describer import Describer, Sample
from replik.core.similar.fisher import unit

WORDS = 200
TILES = 2  # each way
BAG_BYTES = 2 * TILES * TILES * WORDS
_HSV_BINS = (36, 32, 16)
_HSV_RANGES = (180, 256, 256)  # OpenCV's
_VOCABULARIES = ("sift", "hsv")
_WHOLE = 65535  # the stored frequencies of one histogram add up to this


@kernel
def intersections(rows: U8, start: int, query: U8) -> F32:
    """Section 2.5: the sum of the smaller frequencies. Each is two bytes, at any alignment."""
    wanted = query.view(np.uint16)
    whole = max(wanted.sum(), 1)
    stored = np.empty(len(query), np.uint8)
    frequencies = stored.view(np.uint16)
    scores = np.empty(len(rows), np.float32)
    for row in range(len(rows)):
        for i in range(len(stored)):
            stored[i] = rows[row, uint64(start + i)]
        shared = uint32(0)
        for i in range(len(wanted)):
            shared = uint32(shared + uint16(min(frequencies[i], wanted[i])))
        scores[row] = shared / whole
    return scores


def _stored(histograms: list[np.ndarray]) -> U8:
    frequencies = np.concatenate([each.ravel() / each.sum() for each in histograms])
    return np.asarray(np.rint(frequencies * _WHOLE).astype(np.uint16).view(np.uint8), np.uint8)


class GlobalColour(Describer):
    """Section 2.2.2. It has nothing to learn."""

    WIDTH = 2 * sum(_HSV_BINS)
    SAMPLE = 0

    @classmethod
    def train(cls, sample: Sample, rng: np.random.Generator) -> Self:
        return cls({})

    def describe(self, preview: U8) -> U8:
        hsv = cv2.cvtColor(preview, cv2.COLOR_RGB2HSV)
        bands = enumerate(zip(_HSV_BINS, _HSV_RANGES, strict=True))
        return _stored([cv2.calcHist([hsv], [band], None, [bins], [0, end]) for band, (bins, end) in bands])

    similarities = staticmethod(intersections)


def local_descriptors(preview: U8) -> dict[str, list[F32]]:
    """Section 2.2.1: for each vocabulary, grids with a patch at every 8 pixels."""
    pixels = patches.at_working_size(preview)
    cells = patches.gradient_cells(np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8))
    rooted = patches.dense_sift(cells, 4), patches.dense_sift(patches.pooled(cells, 2), 2)
    moments = patches.moment_cells(np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV_FULL), np.uint8), 4)
    # Squaring RootSIFT gives Lowe's descriptor back.
    return {"sift": [unit(grid * grid) for grid in rooted], "hsv": [patches.patches_of(moments, 2)]}


def tiled_histogram(grids: list[F32], words: F32) -> np.ndarray:
    """Section 2.5: (TILES * TILES * WORDS,) counts."""
    bins = []
    for grid in grids:
        down, across = (np.arange(length) * TILES // length for length in grid.shape[:2])
        tiles = (down[:, None] * TILES + across).ravel()
        bins.append(tiles * WORDS + kshifts.nearest(patches.listed([grid]), words))
    return np.bincount(np.concatenate(bins), minlength=TILES * TILES * WORDS)


class BagsOfWords(Describer):
    """The bag of SIFT words, and behind it that of HSV words."""

    WIDTH = 2 * BAG_BYTES
    SAMPLE = 500

    @classmethod
    def train(cls, sample: Sample, rng: np.random.Generator) -> Self:
        each = vocabulary.DENSITY_SAMPLE // len(sample)
        drawn: dict[str, list[F32]] = {name: [] for name in _VOCABULARIES}
        for preview in sample:
            for name, grids in local_descriptors(preview()).items():
                listed = patches.listed(grids)
                drawn[name].append(listed[rng.permutation(len(listed))[:each]])
        return cls({name: vocabulary.densest(np.concatenate(drawn[name]), WORDS, rng) for name in drawn})

    def describe(self, preview: U8) -> U8:
        grids = local_descriptors(preview)
        return _stored([tiled_histogram(grids[name], self._learnt[name]) for name in _VOCABULARIES])

    similarities = staticmethod(intersections)
