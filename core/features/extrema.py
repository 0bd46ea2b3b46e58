"""Keypoints: the extrema of the difference of Gaussians (Lowe 2004, sections 3.1 and 4)."""

import numpy as np
from numpy import float32, uint64

from replik.core.arrays import F32, U8
from replik.core.jit import kernel

# In grey levels of 255. Low, because keypoints are chosen by rank and fog must have some too.
_CONTRAST_FLOOR = 0.25
_EDGE_RATIO = 10.0
_BORDER = 3
_MAX_MOVES = 3


@kernel
def _mark(recent: F32, level: int, y: int, marks: U8) -> None:
    """Marks the pixels of row y that beat ten of their 26 neighbours, without a branch.

    recent: (levels, 4, width), the differences of Gaussians of row y at [y % 4].
    """
    up, row, down = uint64((y - 1) & 3), uint64(y & 3), uint64((y + 1) & 3)
    finer, this, coarser = uint64(level - 1), uint64(level), uint64(level + 1)
    for left in range(recent.shape[2] - 2):
        x, right = uint64(left + 1), uint64(left + 2)
        value = recent[this, row, x]
        sign = float32(1) if value > 0 else float32(-1)
        peak = sign * value
        wins = peak > float32(_CONTRAST_FLOOR)
        wins &= (peak > sign * recent[this, row, left]) & (peak >= sign * recent[this, row, right])
        wins &= (peak > sign * recent[this, up, x]) & (peak >= sign * recent[this, down, x])
        wins &= (peak > sign * recent[this, up, left]) & (peak >= sign * recent[this, down, right])
        wins &= (peak > sign * recent[this, up, right]) & (peak >= sign * recent[this, down, left])
        wins &= (peak > sign * recent[finer, row, x]) & (peak >= sign * recent[coarser, row, x])
        marks[x] = wins


@kernel
def _is_extremum(recent: F32, level: int, y: int, x: int) -> bool:
    value = recent[level, y & 3, x]
    beaten = False
    for other in (level - 1, level + 1):
        for dy in range(-1, 2):
            for dx in range(-1, 2):
                beaten |= value * (recent[uint64(other), uint64((y + dy) & 3), uint64(x + dx)] - value) > 0
    return not beaten


@kernel
def _refine(levels: F32, level: int, y: int, x: int, cube: F32, point: F32) -> bool:
    """Fits a quadric around an extremum and writes (x, y, level, contrast). False on an edge."""
    count, height, width = levels.shape
    for _ in range(_MAX_MOVES):
        for s in range(3):
            for dy in range(3):
                for dx in range(3):
                    row, column = uint64(y + dy - 1), uint64(x + dx - 1)
                    finer = levels[uint64(level + s - 1), row, column]
                    cube[s, dy, dx] = levels[uint64(level + s), row, column] - finer
        centre = cube[1, 1, 1]
        gx, xx = (cube[1, 1, 2] - cube[1, 1, 0]) / 2, cube[1, 1, 2] + cube[1, 1, 0] - 2 * centre
        gy, yy = (cube[1, 2, 1] - cube[1, 0, 1]) / 2, cube[1, 2, 1] + cube[1, 0, 1] - 2 * centre
        gs, ss = (cube[2, 1, 1] - cube[0, 1, 1]) / 2, cube[2, 1, 1] + cube[0, 1, 1] - 2 * centre
        xy = (cube[1, 2, 2] - cube[1, 2, 0] - cube[1, 0, 2] + cube[1, 0, 0]) / 4
        xs = (cube[2, 1, 2] - cube[2, 1, 0] - cube[0, 1, 2] + cube[0, 1, 0]) / 4
        ys = (cube[2, 2, 1] - cube[2, 0, 1] - cube[0, 2, 1] + cube[0, 0, 1]) / 4
        spatial = xx * yy - xy * xy
        if (xx + yy) ** 2 * _EDGE_RATIO >= (_EDGE_RATIO + 1) ** 2 * spatial:
            return False
        # The Hessian is symmetric, so six cofactors invert it.
        cxx, cxy, cxs = yy * ss - ys * ys, xs * ys - xy * ss, xy * ys - xs * yy
        cyy, cys = xx * ss - xs * xs, xy * xs - xx * ys
        determinant = xx * cxx + xy * cxy + xs * cxs
        ox = -(cxx * gx + cxy * gy + cxs * gs) / determinant
        oy = -(cxy * gx + cyy * gy + cys * gs) / determinant
        os = -(cxs * gx + cys * gy + spatial * gs) / determinant
        if abs(ox) < 0.7 and abs(oy) < 0.7 and abs(os) < 0.7:
            point[0], point[1], point[2] = x + ox, y + oy, level + os
            point[3] = abs(centre + (gx * ox + gy * oy + gs * os) / 2)
            return True
        if not abs(ox) + abs(oy) + abs(os) < 6:
            return False
        x, y, level = x + round(ox), y + round(oy), level + round(os)
        if not (1 <= level < count - 2 and 1 <= y < height - 1 and 1 <= x < width - 1):
            return False
    return False


@kernel
def find(levels: F32) -> F32:
    """(n, 4) rows of x, y, level and contrast, for one octave (levels, height, width)."""
    count, height, width = levels.shape
    points = np.empty((height * width // 16, 4), np.float32)
    recent = np.empty((count - 1, 4, width), np.float32)
    cube = np.empty((3, 3, 3), np.float32)
    mark_words = np.zeros(width // 8 + 1, np.uint64)
    marks = mark_words.view(np.uint8)
    found = 0
    for newest in range(height):
        for level in range(count - 1):
            for x in range(width):
                recent[level, newest & 3, x] = levels[level + 1, newest, x] - levels[level, newest, x]
        y = newest - 1
        if not _BORDER <= y < height - _BORDER:
            continue
        for level in range(1, count - 2):
            _mark(recent, level, y, marks)
            for word in range(len(mark_words)):
                if not mark_words[word]:
                    continue
                for x in range(max(8 * word, _BORDER), min(8 * word + 8, width - _BORDER)):
                    if marks[x] and found < len(points) and _is_extremum(recent, level, y, x):
                        found += _refine(levels, level, y, x, cube, points[found])
    return points[:found]
