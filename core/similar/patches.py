"""Local descriptors on a regular grid: dense SIFT and colour moments. A patch is 4 x 4 cells of either."""

import math

import cv2
import numpy as np
from numpy import float32, int32, uint64

from replik.core.arrays import F32, U8
from replik.core.features import descriptors, extraction
from replik.core.features.descriptors import BINS, CELLS
from replik.core.jit import kernel

_AREA = 288 * 216
_MAX_ASPECT = 4.0
_SIDE_STEP = 16  # so that cells of every size tile the picture
# Added to each bin of a cell, in grey levels a pixel. Without it a clear sky is described by its JPEG noise.
_GRADIENT_FLOOR = 0.05


def at_working_size(pixels: U8) -> U8:
    """The same area for every picture. Strips are squeezed until patches fit across them."""
    aspect = min(max(pixels.shape[1] / pixels.shape[0], 1 / _MAX_ASPECT), _MAX_ASPECT)
    width, height = (_SIDE_STEP * round(math.sqrt(_AREA * a) / _SIDE_STEP) for a in (aspect, 1 / aspect))
    return extraction.resized(pixels, (width, height))


def pooled(cells: F32, factor: int) -> F32:
    """The means of squares of `factor` cells, a power of two. Halving is OpenCV's fast case."""
    for _ in range(factor.bit_length() - 1):
        size = cells.shape[1] // 2, cells.shape[0] // 2
        cells = np.asarray(cv2.resize(cells, size, interpolation=cv2.INTER_AREA), np.float32)
    return cells


@kernel
def _bin_gradients(work: F32, width: int, height: int) -> F32:
    cells = np.full((height // 2, width // 2, BINS), _GRADIENT_FLOOR, np.float32)
    for y in range(height):
        row = cells[y // 2].reshape(-1)
        for x in range(width):
            i = uint64((y + 1) * (width + 2) + x + 1)
            position, share = work[2, i] * float32(BINS), work[1, i] * float32(0.25)
            low = int32(position)
            upper = share * (position - float32(low))
            row[uint64((x >> 1) * BINS + (low & (BINS - 1)))] += share - upper
            row[uint64((x >> 1) * BINS + ((low + 1) & (BINS - 1)))] += upper
    return cells


def gradient_cells(grey: U8) -> F32:
    """(height / 2, width / 2, 8): the mean gradient of each 2 x 2 pixels, by direction."""
    height, width = grey.shape
    work = np.empty((3, (height + 2) * (width + 2)), np.float32)
    work[0] = cv2.copyMakeBorder(grey, 1, 1, 1, 1, cv2.BORDER_REPLICATE).ravel()
    descriptors.gradients(work, width, height)
    return _bin_gradients(work, width, height)


def moment_cells(colours: U8, side: int) -> F32:
    """(height / side, width / side, 6): three means, then three variances, of bands scaled to 0..1."""
    bands = colours * np.float32(1 / 255)
    means = pooled(bands, side)
    return np.concatenate([means, np.maximum(pooled(bands * bands, side) - means * means, 0)], axis=2)


@kernel
def patches_of(cells: F32, step: int) -> F32:
    """(rows, columns, 16 * values of a cell): a patch at every `step` cells."""
    height, width, depth = cells.shape
    rows, columns, run = (height - CELLS) // step + 1, (width - CELLS) // step + 1, CELLS * depth
    patches = np.empty((rows, columns, CELLS * run), np.float32)
    source, target = cells.reshape(-1), patches.reshape(-1)
    for row in range(rows):
        for column in range(columns):
            for line in range(CELLS):
                start = uint64(((row * step + line) * width + column * step) * depth)
                end = uint64(((row * columns + column) * CELLS + line) * run)
                for i in range(run):
                    target[end + uint64(i)] = source[start + uint64(i)]
    return patches


def dense_sift(cells: F32, step: int) -> F32:
    """(rows, columns, 128) upright RootSIFT, from gradient cells."""
    patches = patches_of(cells, step)
    descriptors.normalize_all(patches.reshape(-1, descriptors.LENGTH))
    return patches


def listed(grids: list[F32]) -> F32:
    """(n, d): the patches of all grids, row by row."""
    return np.concatenate([grid.reshape(-1, grid.shape[2]) for grid in grids])
