"""Orientations and descriptors (Lowe 2004, sections 5 and 6), taken on small resampled patches."""

import math

import numpy as np
from numpy import float32, int32, uint32, uint64

from replik.core.arrays import F32, I64
from replik.core.jit import kernel

CELLS = 4
BINS = 8
LENGTH = CELLS * CELLS * BINS

SIDE = 16  # gradient samples across a descriptor's patch
STEP = 0.85  # between samples, in keypoint sigmas
_ORIENTATION_SIDE = 10
_ORIENTATION_STEP = 0.85
_ORIENTATION_BINS = 36
_SECOND_PEAK = 0.85
_CLIP = 0.2


def _grid(side: int) -> F32:
    """(2, n): u and v of a patch's samples. The rim of one sample is for the gradients."""
    axis = np.arange(side + 2) - (side + 1) / 2
    return np.array(np.meshgrid(axis, axis), np.float32).reshape(2, -1)


def _pooling() -> F32:
    """(CELLS, SIDE): each sample's share in each cell, under the descriptor's Gaussian window."""
    samples = (np.arange(SIDE) - (SIDE - 1) / 2) * STEP / 3  # a cell is three sigmas wide
    cells = np.arange(CELLS) - (CELLS - 1) / 2
    shares = np.clip(1 - abs(samples - cells[:, None]), 0, None)
    return np.asarray(shares * np.exp(-0.5 * (samples / (CELLS / 2)) ** 2), np.float32)


def _orientation_window() -> F32:
    squared = np.square(_grid(_ORIENTATION_SIDE) * _ORIENTATION_STEP).sum(axis=0)
    inside = squared <= (_ORIENTATION_SIDE / 2 * _ORIENTATION_STEP) ** 2
    return np.asarray(np.exp(-0.5 * squared / 1.7**2) * inside, np.float32)


_GRID = _grid(SIDE)
_ORIENTATION_GRID = _grid(_ORIENTATION_SIDE)
_POOLING = _pooling()
_WINDOW = _orientation_window()


@kernel
def _sample(plane: F32, x: float, y: float, step: float, angle: float, grid: F32, work: F32) -> None:
    """Bilinear samples of a rotated patch into work[0]. Beyond the plane, its edge repeats."""
    height, width = plane.shape
    pixels = plane.reshape(-1)
    along, across = float32(step * math.cos(angle)), float32(step * math.sin(angle))
    last_x, last_y = float32(width - 1.001), float32(height - 1.001)
    corners = work[3].view(np.uint32)
    for i in range(grid.shape[1]):
        at_x = float32(x) + along * grid[0, i] - across * grid[1, i]
        at_y = float32(y) + across * grid[0, i] + along * grid[1, i]
        at_x = at_x if at_x > 0 else float32(0)
        at_y = at_y if at_y > 0 else float32(0)
        at_x = at_x if at_x < last_x else last_x
        at_y = at_y if at_y < last_y else last_y
        column, row = int32(at_x), int32(at_y)
        work[1, i], work[2, i] = at_x - float32(column), at_y - float32(row)
        corners[i] = uint32(row * width + column)
    for i in range(grid.shape[1]):
        top, bottom = uint64(corners[i]), uint64(corners[i]) + uint64(width)
        left = pixels[top] + work[2, i] * (pixels[bottom] - pixels[top])
        right = pixels[top + uint64(1)] + work[2, i] * (pixels[bottom + uint64(1)] - pixels[top + uint64(1)])
        work[0, i] = left + work[1, i] * (right - left)


@kernel
def gradients(work: F32, width: int, height: int) -> None:
    """Magnitudes into work[1] and directions, in turns from 0 to 1, into work[2]. The rim gets junk."""
    stride = width + 2
    for above in range(stride * height):
        i = uint64(above + stride)
        du = work[0, i + uint64(1)] - work[0, i - uint64(1)]
        dv = work[0, i + uint64(stride)] - work[0, above]
        steep = abs(dv) > abs(du)
        ratio = (abs(du) if steep else abs(dv)) / ((abs(dv) if steep else abs(du)) + float32(1e-9))
        # A cubic for atan on [0, 1], within 0.1 degrees.
        turns = ratio * (
            float32(0.125) + (float32(1) - ratio) * (float32(0.03895) + float32(0.01055) * ratio)
        )
        turns = float32(0.25) - turns if steep else turns
        turns = float32(0.5) - turns if du < 0 else turns
        work[1, i] = math.sqrt(du * du + dv * dv)
        work[2, i] = float32(1) - turns if dv < 0 else turns


@kernel
def _orientation_histogram(work: F32, raw: F32, smooth: F32) -> None:
    """smooth gets the bins from index 1, between copies of the last and the first."""
    bins = _ORIENTATION_BINS
    raw[:] = 0
    for i in range(_ORIENTATION_SIDE + 2, (_ORIENTATION_SIDE + 2) * (_ORIENTATION_SIDE + 1)):
        position = work[2, i] * float32(bins)
        low = uint64(int32(position))
        weight = work[1, i] * _WINDOW[i]
        upper = weight * (position - float32(low))
        raw[low + uint64(3)] += weight - upper
        raw[low + uint64(4)] += upper
    raw[3] += raw[bins + 3]
    raw[4] += raw[bins + 4]
    for i in range(3):
        raw[i], raw[bins + 3 + i] = raw[bins + i], raw[3 + i]
    for i in range(bins + 2):
        smooth[i] = raw[i] + raw[i + 4] + float32(3) * (raw[i + 1] + raw[i + 3]) + float32(4) * raw[i + 2]


@kernel
def orient(levels: F32, points: F32) -> tuple[I64, F32]:
    """The main gradient directions at points (n, 4: x, y, sigma, level), as (which point, radians)."""
    owners = np.empty(2 * len(points), np.int64)
    angles = np.empty(2 * len(points), np.float32)
    work = np.zeros((4, _ORIENTATION_GRID.shape[1]), np.float32)
    raw = np.empty(_ORIENTATION_BINS + 6, np.float32)
    smooth = np.empty(_ORIENTATION_BINS + 2, np.float32)
    found = 0
    for point in range(len(points)):
        x, y, sigma, level = points[point]
        _sample(levels[int(level)], x, y, sigma * _ORIENTATION_STEP, 0.0, _ORIENTATION_GRID, work)
        gradients(work, _ORIENTATION_SIDE, _ORIENTATION_SIDE)
        _orientation_histogram(work, raw, smooth)
        best = second = 0
        best_height = second_height = float32(0)
        for i in range(1, _ORIENTATION_BINS + 1):
            if smooth[i] > second_height and smooth[i] > smooth[i - 1] and smooth[i] >= smooth[i + 1]:
                second, second_height = i, smooth[i]
                if second_height > best_height:
                    best, best_height, second, second_height = second, second_height, best, best_height
        for peak in (best, second):
            if peak and smooth[peak] >= _SECOND_PEAK * best_height:
                before, after = smooth[peak - 1], smooth[peak + 1]
                offset = (before - after) / (2 * (before + after - 2 * smooth[peak]))
                owners[found], angles[found] = point, (peak - 1 + offset) * (2 * math.pi / _ORIENTATION_BINS)
                found += 1
    return owners[:found], angles[:found]


@kernel
def _pool(work: F32, binned: F32, rows: F32, descriptor: F32) -> None:
    """Spreads each gradient over two of eight directions, then sums rows and columns into cells."""
    binned[:] = 0
    for v in range(SIDE):
        for u in range(SIDE):
            i = (v + 1) * (SIDE + 2) + u + 1
            position = work[2, i] * float32(BINS)
            low = int32(position)
            upper = work[1, i] * (position - float32(low))
            binned[v, u * BINS + (low & (BINS - 1))] = work[1, i] - upper
            binned[v, u * BINS + ((low + 1) & (BINS - 1))] = upper
    for cell_v in range(CELLS):
        for j in range(rows.shape[0]):
            total = float32(0)
            for v in range(SIDE):
                total += _POOLING[cell_v, v] * binned[v, j]
            rows[j] = total
        for cell_u in range(CELLS):
            for direction in range(BINS):
                total = float32(0)
                for u in range(SIDE):
                    total += _POOLING[cell_u, u] * rows[u * BINS + direction]
                descriptor[(cell_v * CELLS + cell_u) * BINS + direction] = total


@kernel
def _normalize(descriptor: F32) -> None:
    """Clips, then RootSIFT (Arandjelovic and Zisserman 2012): the result has unit length."""
    energy = total = float32(0)
    for i in range(len(descriptor)):
        energy += descriptor[i] * descriptor[i]
    ceiling = float32(_CLIP) * math.sqrt(energy)
    for i in range(len(descriptor)):
        descriptor[i] = descriptor[i] if descriptor[i] < ceiling else ceiling
        total += descriptor[i]
    for i in range(len(descriptor)):
        descriptor[i] = math.sqrt(abs(descriptor[i]) / (total + float32(1e-12)))


@kernel
def normalize_all(descriptors: F32) -> None:
    for row in range(len(descriptors)):
        _normalize(descriptors[row])


@kernel
def describe(levels: F32, points: F32, angles: F32) -> F32:
    """(n, 128), laid out as [cell across the angle][cell along it][direction]. Points as for `orient`."""
    descriptors = np.empty((len(points), LENGTH), np.float32)
    work = np.zeros((4, _GRID.shape[1]), np.float32)
    binned = np.empty((SIDE, SIDE * BINS), np.float32)
    rows = np.empty(SIDE * BINS, np.float32)
    for point in range(len(points)):
        x, y, sigma, level = points[point]
        _sample(levels[int(level)], x, y, sigma * STEP, float(angles[point]), _GRID, work)
        gradients(work, SIDE, SIDE)
        _pool(work, binned, rows, descriptors[point])
        _normalize(descriptors[point])
    return descriptors


def mirror_permutation() -> I64:
    """descriptor[this] describes the same point of the mirror image."""
    order = np.arange(LENGTH).reshape(CELLS, CELLS, BINS)
    return order[::-1, :, -np.arange(BINS)].ravel()


def negative_permutation() -> I64:
    """descriptor[this] describes the same point of the negative, where the angle is half a turn on."""
    return np.arange(LENGTH).reshape(CELLS, CELLS, BINS)[::-1, ::-1].ravel()
