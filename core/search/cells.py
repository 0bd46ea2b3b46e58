"""Two aligned pictures, compared cell by cell on a coarse grid. `a` is the query and `b` the match."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy import float32, uint64

from replik.core.arrays import F32, F64, U8
from replik.core.features.extraction import grey
from replik.core.jit import kernel
from replik.core.search.outline import Box
from replik.core.search.registration import blurred
from replik.core.search.tones import palette, tone_mapping

_CELLS = 300
_MIN_CELL = 5  # pixels
# Means per cell: three products, three gradient tensors (xx, xy, yy), the flow (x, y), and the mask.
_AA, _BB, _AB, _TENSOR_A, _TENSOR_B, _TENSOR_AB, _FLOW, _COUNT = 0, 1, 2, 3, 6, 9, 12, 14


def ramp(value: F64 | float, low: float, high: float) -> F64:
    """0 up to `low`, 1 from `high` on."""
    return np.minimum(np.maximum((value - low) / (high - low), 0), 1)


def mean(values: F64, weights: F64, doubt: float = 0.5) -> float:
    """Weighted, and drawn towards zero where the weights add up to only a few cells."""
    return float(np.vdot(values, weights) / (weights.sum() + doubt + 1e-12))


@kernel
def _means(a: F32, b: F32, inside: U8, rows: int, columns: int) -> F64:
    """(rows, columns, _COUNT), over the pixels of each cell that are inside."""
    height, width = a.shape
    means = np.zeros((rows, columns, _COUNT))
    strip = np.zeros((_COUNT + 1, width), np.float32)
    terms = np.zeros((6, width), np.float32)
    for row in range(rows):
        strip[:] = 0
        for y in range(max(row * height // rows, 1), min((row + 1) * height // rows, height - 1)):
            for left in range(width - 2):
                x, right, mask = uint64(left + 1), uint64(left + 2), float32(inside[y, uint64(left + 1)])
                terms[0, x], terms[1, x] = mask * a[y, x], mask * b[y, x]
                terms[2, x], terms[3, x] = (
                    mask * (a[y, right] - a[y, left]),
                    mask * (a[y + 1, x] - a[y - 1, x]),
                )
                terms[4, x], terms[5, x] = (
                    mask * (b[y, right] - b[y, left]),
                    mask * (b[y + 1, x] - b[y - 1, x]),
                )
                strip[_COUNT, x] += mask
            for total, first, second, factor in _PRODUCTS:
                for i in range(width):
                    strip[total, i] += float32(factor) * terms[first, i] * terms[second, i]
        for column in range(columns):
            left, right = column * width // columns, (column + 1) * width // columns
            count = float32(1e-6)
            for total in range(_COUNT, -1, -1):
                value = float32(0)
                for i in range(left, right):
                    value += strip[total, uint64(i)]
                if total == _COUNT:
                    count += value
                else:
                    means[row, column, total] = value / count
    return means


# Which mean gets which product of a, b, ax, ay, bx and by, and by what factor.
_PRODUCTS = (
    *((_AA, 0, 0, 1.0), (_BB, 1, 1, 1.0), (_AB, 0, 1, 1.0)),
    *((_TENSOR_A, 2, 2, 1.0), (_TENSOR_A + 1, 2, 3, 1.0), (_TENSOR_A + 2, 3, 3, 1.0)),
    *((_TENSOR_B, 4, 4, 1.0), (_TENSOR_B + 1, 4, 5, 1.0), (_TENSOR_B + 2, 5, 5, 1.0)),
    *(
        (_TENSOR_AB, 2, 4, 1.0),
        (_TENSOR_AB + 1, 2, 5, 0.5),
        (_TENSOR_AB + 1, 3, 4, 0.5),
        (_TENSOR_AB + 2, 3, 5, 1.0),
    ),
    *((_FLOW, 4, 0, 1.0), (_FLOW, 2, 1, -1.0), (_FLOW + 1, 5, 0, 1.0), (_FLOW + 1, 3, 1, -1.0)),
)


@kernel
def _along(cell: F64, tensor: int, cosine: float, sine: float) -> float:
    """A tensor's value along an edge, given the cosine and sine of twice the direction across it."""
    xx, xy, yy = cell[tensor], cell[tensor + 1], cell[tensor + 2]
    return float((xx + yy - cosine * (xx - yy)) / 2 - sine * xy)


@kernel
def _measures(means: F64) -> F64:
    """(10, rows, columns): the fields of `Detail`."""
    rows, columns = means.shape[:2]
    measures = np.empty((10, rows, columns))
    # What counts as flat, in squared grey levels. Less in fog, or nothing there would count.
    flat_a = min(2.0, 0.02 + 0.1 * means[:, :, _AA].mean())
    flat_b = min(2.0, 0.02 + 0.1 * means[:, :, _BB].mean())
    for row in range(rows):
        for column in range(columns):
            cell = means[row, column]
            aa, bb = cell[_AA], cell[_BB]
            slope_a, slope_b = (
                cell[_TENSOR_A] + cell[_TENSOR_A + 2] + 1e-3,
                cell[_TENSOR_B] + cell[_TENSOR_B + 2] + 1e-3,
            )
            cosine, sine = cell[_TENSOR_AB] - cell[_TENSOR_AB + 2], 2 * cell[_TENSOR_AB + 1]
            length = math.sqrt(cosine * cosine + sine * sine) + 1e-9
            cosine, sine = cosine / length, sine / length
            # A little of a strong edge leaks into the direction along it.
            along_a = _along(cell, _TENSOR_A, cosine, sine) + 0.02 * slope_a + min(flat_a, flat_b) / 5
            along_b = _along(cell, _TENSOR_B, cosine, sine) + 0.02 * slope_b + min(flat_a, flat_b) / 5
            # One Lucas-Kanade step, with both pictures brought to the same contrast.
            gain, damping = math.sqrt(slope_a / slope_b), 0.05 * math.sqrt(slope_a * slope_b)
            xx = (cell[_TENSOR_A] / gain + cell[_TENSOR_B] * gain) / 2 + damping
            xy = (cell[_TENSOR_A + 1] / gain + cell[_TENSOR_B + 1] * gain) / 2
            yy = (cell[_TENSOR_A + 2] / gain + cell[_TENSOR_B + 2] * gain) / 2 + damping
            dx, dy = yy * cell[_FLOW] - xy * cell[_FLOW + 1], xx * cell[_FLOW + 1] - xy * cell[_FLOW]
            measures[0, row, column], measures[1, row, column] = aa, bb
            measures[2, row, column] = aa / (aa + flat_a) * bb / (bb + flat_b)
            measures[3, row, column] = cell[_AB] / math.sqrt((aa + flat_a / 10) * (bb + flat_b / 10))
            measures[4, row, column] = _along(cell, _TENSOR_AB, cosine, sine) / math.sqrt(along_a * along_b)
            measures[5, row, column] = abs(cell[_TENSOR_B] - cell[_TENSOR_B + 2]) / slope_b
            measures[6, row, column] = dx / (xx * yy - xy * xy)
            measures[7, row, column] = dy / (xx * yy - xy * xy)
            measures[8, row, column], measures[9, row, column] = xx / (xx + yy), xy / (xx + yy)
    return measures


@dataclass(frozen=True)
class Detail:
    """How the two compare in one band of frequencies. All arrays are (rows, columns)."""

    energy_a: F64  # squared grey levels
    energy_b: F64
    textured: F64  # 0 if either is flat, towards 1 if both have clear detail
    correlation: F64
    lengthwise: F64  # the correlation along the cell's main edge, where two unrelated edges have none
    upright: F64  # 1 if all edges are level, or all vertical
    shift_x: F64  # pixels from one's detail to the other's
    shift_y: F64
    firm_x: F64  # the gradients' tensor, with a trace of 1: an edge cannot show a shift along itself
    firm_xy: F64


def _bands(plane: U8) -> tuple[F32, F32]:
    sharp = plane.astype(np.float32)
    middle = blurred(sharp, 1.8)
    return blurred(sharp, 0.7) - middle, middle - blurred(middle, 3.5)


class Cells:
    """All arrays are (rows, columns) and run from 0 to 1, except colours, which are (rows, columns, 3)."""

    def __init__(self, colour_a: U8, colour_b: U8, inside: U8) -> None:
        side = max(np.sqrt(np.count_nonzero(inside) / _CELLS), _MIN_CELL)
        grid = max(round(inside.shape[0] / side), 1), max(round(inside.shape[1] / side), 1)

        def pooled(plane: U8) -> F64:
            return cv2.resize(plane, grid[::-1], interpolation=cv2.INTER_AREA).astype(np.float64)

        grey_a, grey_b = grey(colour_a), grey(colour_b)
        bands = zip(_bands(grey_a), _bands(grey_b), strict=True)
        self.fine, self.coarse = fine, coarse = [
            Detail(*_measures(_means(a, b, inside, *grid))) for a, b in bands
        ]
        self.inside = pooled(inside * 255) / 255
        self.graphic_a, self.graphic_b = (pooled(palette(each, inside)) / 255 for each in (grey_a, grey_b))
        self.photographic = 1 - ramp(np.maximum(self.graphic_a, self.graphic_b), 0.02, 0.2)
        self.colour_a, self.colour_b = pooled(colour_a), pooled(colour_b)

        # Coarse detail agrees by chance more easily, so it must agree better.
        self.agreeing = self.inside * np.maximum(
            fine.textured * ramp(fine.correlation, 0.4, 0.8),
            coarse.textured * ramp(coarse.correlation, 0.6, 0.92),
        )
        # Agreeing in more than one edge.
        self.proven = self.agreeing * np.maximum(
            ramp(fine.lengthwise, 0.3, 0.7), ramp(coarse.lengthwise, 0.5, 0.85)
        )
        self.trust = self.agreeing * (0.2 + self.proven) + 1e-3 * self.inside + 1e-9
        self.tone_error = np.minimum(
            tone_mapping(self.colour_a, self.colour_b, self.trust, curved=True)[1],
            tone_mapping(self.colour_b, self.colour_a, self.trust, curved=True)[1],
        )
        off_tone = ramp(self.tone_error, 6, 16)
        conflict = (
            fine.textured
            * coarse.textured
            * (1 - ramp(np.maximum(fine.correlation, coarse.correlation), 0.3, 0.7))
        )
        # Holding other detail, or another colour with no detail to vouch for it.
        self.differing = self.inside * np.maximum(conflict * (1 + off_tone) / 2, off_tone * (1 - self.proven))

    @property
    def size(self) -> tuple[int, int]:
        return self.inside.shape[1], self.inside.shape[0]

    @cached_property
    def places(self) -> F64:
        """(rows, columns, 2): x and y of each cell's middle, from 0 to 1."""
        return np.asarray((np.indices(self.inside.shape)[::-1].transpose(1, 2, 0) + 0.5) / self.size)

    @cached_property
    def centre(self) -> F64:
        """Weights for the middle of the picture, where its subject tends to be."""
        return np.asarray(np.exp(-np.square(self.places - 0.5).sum(axis=2) / 0.08) * self.inside)

    def richest_box(self) -> Box | None:
        """The upright rectangle with the most agreement and the least that differs, from 0 to 1."""
        if self.differing.sum() < 0.1 * self.inside.sum():
            return None
        top, left, bottom, right = _richest_rectangle(self.proven + 0.2 * self.inside - 1.2 * self.differing)
        if min(bottom - top, right - left) < 4:
            return None
        rows, columns = self.inside.shape
        return left / columns, top / rows, right / columns, bottom / rows

    def differ_around(self, part: U8) -> bool:
        """Whether the pictures have much around these pixels, and share none of it."""
        outside = cv2.resize(part * 255, self.size, interpolation=cv2.INTER_AREA) < 100
        area, proven, differing = (each[outside].sum() for each in (self.inside, self.proven, self.differing))
        return bool(differing > max(0.35 * area, 0.05 * self.inside.sum(), 7 * proven))


@kernel
def _richest_rectangle(values: F64) -> tuple[int, int, int, int]:
    """Top, left, bottom and right of the rectangle with the largest sum, by Kadane's method."""
    rows, columns = values.shape
    best, corners = 0.0, (0, 0, 0, 0)
    sums = np.empty(columns)
    for top in range(rows):
        sums[:] = 0
        for bottom in range(top, rows):
            running, left = 0.0, 0
            for right in range(columns):
                sums[right] += values[bottom, right]
                if running <= 0:
                    running, left = 0.0, right
                running += sums[right]
                if running > best:
                    best, corners = running, (top, left, bottom + 1, right + 1)
    return corners
