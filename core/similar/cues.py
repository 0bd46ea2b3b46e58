"""What the default method measures in a picture, before anything is learnt from the collection."""

from dataclasses import dataclass

import cv2
import numpy as np

from replik.core.arrays import F32, U8
from replik.core.features.descriptors import BINS, CELLS
from replik.core.jit import kernel
from replik.core.similar import patches
from replik.core.similar.fisher import Patches

_HSV_BINS = [16, 4, 4]
_LAYOUT_SIDE = 6
_MIRRORED_DIRECTIONS = (BINS // 2 - np.arange(BINS)) % BINS
_PATTERN_MARGIN = 2  # grey levels; smaller differences are JPEG noise
# For the means and deviations of L, a and b. Colours and deviations span less than lightness does.
_MOMENT_WEIGHTS = np.array([1, 2.5, 2.5, 2, 5, 5], np.float32)


@kernel
def binary_patterns(grey: U8) -> F32:
    """How often each of the 256 sets of a pixel's neighbours is brighter than it (Ojala et al. 1996)."""
    height, width = grey.shape
    counts = np.zeros(256, np.int32)
    codes = np.empty(width - 2, np.uint8)
    for y in range(height - 2):
        codes[:] = 0
        centres = grey[y + 1, 1:]
        for bit in range(8):
            place = bit + (bit >= 4)  # in the 3 x 3 square, skipping its centre
            neighbours = grey[y + place // 3, place % 3 :]
            for x in range(width - 2):
                codes[x] |= np.uint8(np.int16(neighbours[x]) - np.int16(centres[x]) > _PATTERN_MARGIN) << bit
        for x in range(width - 2):
            counts[codes[x]] += 1
    return counts.astype(np.float32)


def _rooted(histogram: np.ndarray) -> F32:
    """Products of these are the Hellinger kernel."""
    return np.asarray(np.sqrt(histogram.ravel() / histogram.sum()), np.float32)


def _halves(cells: F32, mirrored: F32) -> list[F32]:
    """The left half, and the right one mirrored: a horse is the same kind whichever way it faces."""
    width = cells.shape[1] // 2 + CELLS // 2  # the last patch is centred on the middle
    return [np.ascontiguousarray(each[:, :width]) for each in (cells, mirrored)]


def _layout(cells: F32) -> F32:
    # At odd ratios OpenCV's area filter takes four channels at most.
    fours = [np.ascontiguousarray(four) for four in np.split(cells, 2, axis=2)]
    size = _LAYOUT_SIDE, _LAYOUT_SIDE
    return _rooted(np.stack([cv2.resize(four, size, interpolation=cv2.INTER_AREA) for four in fours]))


@dataclass(frozen=True)
class Cues:
    shapes: Patches  # dense SIFT, 16, 32 and 64 pixels wide
    colours: Patches  # Lab moments, 16 pixels wide
    palette: F32  # a joint HSV histogram
    texture: F32  # local binary patterns at three scales
    layout: F32  # gradient directions in 6 x 6 regions

    @classmethod
    def of(cls, preview: U8) -> "Cues":
        pixels = patches.at_working_size(preview)
        greys = [np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)]
        for _ in range(2):
            greys.append(np.asarray(cv2.pyrDown(greys[-1]), np.uint8))
        # Cells of four pixels that overlap, as SIFT's do.
        cells = [np.asarray(cv2.pyrDown(patches.gradient_cells(grey)), np.float32) for grey in greys]
        shapes = [
            patches.dense_sift(half, step)
            for each, step in zip(cells, (2, 1, 1), strict=True)
            for half in _halves(each, each[:, ::-1, _MIRRORED_DIRECTIONS])
        ]
        moments = patches.moment_cells(np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2LAB), np.uint8), 4)
        moments[..., 3:] = np.sqrt(moments[..., 3:])
        moments *= _MOMENT_WEIGHTS
        colours = [patches.patches_of(half, 2) for half in _halves(moments, moments[:, ::-1])]
        hsv = cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV_FULL)
        return cls(
            shapes=Patches.of_halves(shapes),
            colours=Patches.of_halves(colours),
            palette=_rooted(cv2.calcHist([hsv], [0, 1, 2], None, _HSV_BINS, [0, 256] * 3)),
            texture=np.concatenate([_rooted(binary_patterns(grey)) for grey in greys]),
            layout=_layout(cells[1]),
        )
