"""Finding the picture within a picture: in a screenshot, between bars, pasted onto another."""

import math

import cv2
import numpy as np
from numpy import float32

from replik.core.arrays import F32, I64, U8
from replik.core.features.extraction import grey, resized, size_for
from replik.core.jit import kernel
from replik.core.search.outline import Box
from replik.core.search.tones import palette, strongest_channel

_AREA = 384 * 288
_LINES = 12  # tried in each direction, beside the borders
_FAINT_STEP = 6  # levels
_MIN_EDGE = 0.17  # the mean of `_steps` along a rectangle's sides
_MIN_SHARE, _MAX_SHARE = 0.02, 0.9  # of the area
_MAX_ASPECT = 3.5
_SIDE, _LEEWAY = 64, 12  # of a part as it is straightened out, and how far off its edges may be


@kernel
def _steps(change: U8) -> F32:
    """Running sums along each row of how clearly a level edge lies there: 1 a pixel at most, 0 by chance."""
    height, width = change.shape
    sums = np.zeros((height, width + 1), np.float32)
    for y in range(2, height - 2):
        for x in range(width):
            here, beside = float32(change[y, x]), (float32(change[y - 2, x]) + float32(change[y + 2, x])) / 2
            sums[y, x + 1] = (here - beside) / (here + beside + float32(_FAINT_STEP))
        for x in range(width):
            sums[y, x + 1] += sums[y, x]
    return sums


@kernel
def _lines(sums: F32) -> I64:
    """The first and last rows, and those that hold the longest clear edges, in order."""
    height, width = sums.shape
    longest = np.zeros(height, np.float32)
    for y in range(height):
        lowest = float32(0)
        for x in range(width):
            surplus = sums[y, x] - float32(_MIN_EDGE) * float32(x)
            lowest, longest[y] = min(lowest, surplus), max(longest[y], surplus - lowest)
    chosen = np.zeros(height, np.bool_)
    chosen[0] = chosen[-1] = True
    for _ in range(_LINES):
        y = int(np.argmax(longest))
        chosen[y] = True
        longest[max(y - 2, 0) : y + 3] = 0
    return np.flatnonzero(chosen)


@kernel
def _best_rectangle(level: F32, upright: F32, photo_sums: I64) -> tuple[int, int, int, int]:
    """Left, top, right and bottom of the largest, clearest and least graphic one. All 0 if there is none."""
    height, width = len(level), len(upright)
    rows, columns = _lines(level), _lines(upright)
    best, corners = 0.0, (0, 0, 0, 0)
    for top in rows:
        for bottom in rows[rows > top]:
            for left in columns:
                for right in columns:
                    across, down = right - left, bottom - top
                    share = across * down / (width * height)
                    if not _MIN_SHARE < share < _MAX_SHARE or max(across / down, down / across) > _MAX_ASPECT:
                        continue
                    total, weakest, sides = 0.0, 1.0, 0
                    for sums, line, start, end in (
                        (level, top, left, right),
                        (level, bottom, left, right),
                        (upright, left, top, bottom),
                        (upright, right, top, bottom),
                    ):
                        if 0 < line < len(sums) - 1:  # the picture's own border proves nothing
                            edge = (sums[line, end] - sums[line, start]) / (end - start)
                            total, weakest, sides = total + edge, min(weakest, edge), sides + 1
                    clarity = (total + 2 * weakest) / (sides + 2) * math.sqrt(sides / 4)
                    photo = photo_sums[bottom, right] - photo_sums[bottom, left]
                    photo = (photo - photo_sums[top, right] + photo_sums[top, left]) / (across * down)
                    score = clarity * photo * share**0.25
                    if clarity > _MIN_EDGE and score > best:
                        best, corners = score, (left, top, right, bottom)
    return corners


def _edges(colour: U8) -> tuple[F32, F32]:
    """`_steps` along the rows, and along the columns."""
    level, upright = (
        strongest_channel(cv2.morphologyEx(colour, cv2.MORPH_GRADIENT, np.ones(shape, np.uint8)))
        for shape in ((3, 1), (1, 3))
    )
    return _steps(level), _steps(np.ascontiguousarray(upright.T))


def find(colour: U8) -> Box | None:
    """The likeliest upright rectangle with edges all round it, from 0 to 1 across the picture."""
    small = resized(colour, size_for(_AREA, colour.shape[1] / colour.shape[0]))
    level, upright = _edges(small)
    photo_sums = cv2.integral((palette(grey(small), None) == 0).view(np.uint8)).astype(np.int64)
    left, top, right, bottom = _best_rectangle(level, upright, photo_sums)
    height, width = small.shape[:2]
    return ((left + 1) / width, (top + 1) / height, right / width, bottom / height) if right else None


def framing(pictures: tuple[U8, U8], part: U8, inside: U8) -> list[float]:
    """For each picture, how clearly straight edges run round a part: about 0.5 if it was pasted in.

    Sides count only where they lie inside.
    """
    corners = cv2.boxPoints(cv2.minAreaRect(cv2.findNonZero(part)))
    near, far = _LEEWAY, _LEEWAY + _SIDE
    warp = cv2.getAffineTransform(corners[:3], np.array([[near, far], [near, near], [far, near]], np.float32))
    size = (far + _LEEWAY,) * 2
    room = cv2.warpAffine(inside, warp, size, flags=cv2.INTER_NEAREST)
    bands = slice(2 * _LEEWAY), slice(-2 * _LEEWAY, None)
    counted = np.array([each[row, near:far].mean() for each in (room, room.T) for row in (near - 5, far + 5)])
    clarities = []
    for picture in pictures:
        edges = _edges(
            np.asarray(cv2.warpAffine(picture, warp, size, borderMode=cv2.BORDER_REPLICATE), np.uint8)
        )
        sides = [(sums[band, far] - sums[band, near]).max() / _SIDE for sums in edges for band in bands]
        clarities.append(float(counted @ sides / (counted.sum() + 0.1)))
    return clarities
