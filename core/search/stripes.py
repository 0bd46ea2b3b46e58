"""Undoing straight, evenly spaced, translucent stripes.

A stripe both tints what lies under it and lowers its contrast, and a filter could mend only the tint.
So the pixels are sorted by their phase within a stripe, and every phase gets the same mean and spread.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy import float32

from replik.core.arrays import F32, F64, U8
from replik.core.features.extraction import grey, resized
from replik.core.jit import kernel

_SIDE = 128  # of the square on which stripes are looked for, whatever the picture's shape
_MARGIN = 10  # around it, and left out: bars and paper have no stripes
_PADDED = 2 * _SIDE
_MIN_CYCLES, _MAX_CYCLES = 2.5, 30  # across the picture
_HARMONICS = 5
_TRIES = 3
_PHASES = 64
_MIN_EXPLAINED = 0.07  # the share of all edges that the stripes must account for


def _harmonics() -> tuple[F64, np.ndarray]:
    """The frequencies (n, 2) that are tried, and where their multiples lie in the padded spectrum."""
    reach = round(_MAX_CYCLES * _PADDED / _SIDE)
    x, y = np.mgrid[: reach + 1, -reach : reach + 1].reshape(2, -1)
    wanted = np.flatnonzero((np.hypot(x, y) >= _MIN_CYCLES * _PADDED / _SIDE) & (np.hypot(x, y) <= reach))
    x, y = (np.arange(1, _HARMONICS + 1)[:, None] * each[wanted] for each in (x, y))
    places = np.where(np.hypot(x, y) < _PADDED / 2, y % _PADDED * _PADDED + x, 0)
    return np.column_stack([x[0], y[0]]) / _PADDED, places


_FREQUENCIES, _PLACES = _harmonics()


@kernel
def _phase(x: int, y: int, along_x: float, along_y: float) -> int:
    return math.floor(_PHASES * (x * along_x + y * along_y)) & _PHASES - 1


@kernel
def _explained(across: F32, down: F32, along_x: float, along_y: float) -> float:
    """The energy of the slopes' means by phase, for so many cycles a pixel along each axis."""
    sums, counts = np.zeros(_PHASES, np.float32), np.full(_PHASES, 4, np.float32)
    length = math.hypot(along_x, along_y)
    for y in range(_SIDE):
        for x in range(_SIDE):
            phase = _phase(x, y, along_x, along_y)
            sums[phase] += float32(along_x / length) * across[y, x] + float32(along_y / length) * down[y, x]
            counts[phase] += 1
    return float((sums * sums / counts).sum())


@kernel
def _climb(
    across: F32, down: F32, hopeless: float, along_x: float, along_y: float
) -> tuple[float, float, float]:
    """The most that is explained near a frequency, and where."""
    best, step = _explained(across, down, along_x, along_y), 0.3 / _PADDED
    for _ in range(4):
        if best < hopeless:
            break
        for dx, dy in ((step, 0.0), (-step, 0.0), (0.0, step), (0.0, -step)):
            x, y = along_x + dx, along_y + dy
            explained = _explained(across, down, x, y)
            if explained > best:
                best, along_x, along_y = explained, x, y
        step /= 2
    return best, along_x, along_y


@kernel
def _evened(colour: U8, along_x: float, along_y: float) -> U8:
    height, width, _ = colour.shape
    sums, squares, counts = np.zeros((_PHASES, 3)), np.zeros(_PHASES), np.full(_PHASES, 1e-6)
    top, left = height * _MARGIN // _SIDE, width * _MARGIN // _SIDE
    for y in range(top, height - top):
        for x in range(left, width - left):
            phase = _phase(x, y, along_x, along_y)
            counts[phase] += 1
            for channel in range(3):
                sums[phase, channel] += colour[y, x, channel]
                squares[phase] += float32(colour[y, x, channel]) ** 2
    means = sums / counts.reshape(-1, 1)
    spreads = np.sqrt(np.maximum(squares / counts - (means * means).sum(axis=1), 0) + 100)
    # The gaps between stripes have more contrast than the stripes, though less than their edges.
    order = np.argsort(spreads)
    clear = order[np.searchsorted(np.cumsum(counts[order]), 0.7 * counts.sum())]
    gains, evened = np.minimum(spreads[clear] / spreads, 3), np.empty_like(colour)
    for y in range(height):
        for x in range(width):
            phase = _phase(x, y, along_x, along_y)
            for channel in range(3):
                level = (colour[y, x, channel] - means[phase, channel]) * gains[phase] + means[clear, channel]
                evened[y, x, channel] = min(max(level + 0.5, 0), 255)
    return evened


def _likely_frequencies(across: F32, down: F32) -> F64:
    """(_TRIES, 2): those that, with their weaker multiples, hold the most of the slopes' power."""
    slopes = cv2.copyMakeBorder(cv2.merge([across, down]), 0, _SIDE, 0, _SIDE, cv2.BORDER_CONSTANT)
    amplitude = cv2.magnitude(*cv2.split(cv2.dft(slopes, nonzeroRows=_SIDE)))
    amplitude[0, 0] = 0
    first, *others = amplitude.ravel()[_PLACES] ** 2
    power, chosen = first + np.minimum(others, first).sum(axis=0), []
    for _ in range(_TRIES):
        chosen.append(_FREQUENCIES[power.argmax()])
        power[np.abs(_FREQUENCIES - chosen[-1]) @ np.ones(2) < 3 / _PADDED] = 0
    return np.array(chosen)


@dataclass(frozen=True)
class Stripes:
    explained: float  # their share of the picture's edges
    cycles: tuple[float, float]  # across its width and down its height

    @classmethod
    def on(cls, colour: U8) -> "Stripes | None":
        whole = _SIDE + 2 * _MARGIN
        middle = grey(resized(colour, (whole, whole)))[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
        across, down = cv2.spatialGradient(middle)
        across, down = across.astype(np.float32), down.astype(np.float32)
        # Levelled, so that faint stripes are not outvoted by the picture's few strong edges.
        strength = cv2.magnitude(across, down) + 40
        across, down = across / strength, down / strength
        total = float(np.vdot(across, across) + np.vdot(down, down) + 100)
        energy, along_x, along_y = max(
            _climb(across, down, total * _MIN_EXPLAINED / 2, *each)
            for each in _likely_frequencies(across, down)
        )
        explained = energy / total
        return cls(explained, (along_x * whole, along_y * whole)) if explained > _MIN_EXPLAINED else None

    def removed_from(self, colour: U8) -> U8:
        return _evened(colour, self.cycles[0] / colour.shape[1], self.cycles[1] / colour.shape[0])
