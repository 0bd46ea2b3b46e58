"""The Gaussian pyramid of SIFT (Lowe 2004, section 3), without the doubling of the first octave."""

import threading

import numpy as np
from numpy import uint64

from replik.core.arrays import F32
from replik.core.jit import kernel

SCALES = 3  # per octave
LEVELS = SCALES + 3
BASE_SIGMA = 1.6
_INPUT_SIGMA = 0.7  # the blur that resizing leaves, in working pixels
_MIN_SIDE = 12

_per_thread = threading.local()


def _half_kernel(sigma: float, radius: int) -> F32:
    """Weights from the centre outwards."""
    offsets = np.arange(radius + 1)
    weights = np.exp(-0.5 * (offsets / sigma) ** 2)
    return np.asarray(weights / (2 * weights.sum() - 1), np.float32)


def _steps() -> list[tuple[np.float32, ...]]:
    """The blur that leads to each level from the one before. As tuples, so that loops over them unroll."""
    sigmas = [_INPUT_SIGMA, *(BASE_SIGMA * 2 ** (level / SCALES) for level in range(LEVELS))]
    steps = np.sqrt(np.diff(np.square(sigmas)))
    return [tuple(_half_kernel(step, radius)) for step, radius in zip(steps, (4, 4, 4, 6, 6, 8), strict=True)]


_STEPS = _steps()


@kernel
def _blur(source: F32, target: F32, taps: tuple[np.float32, ...]) -> None:
    """Separable and symmetric, with mirrored borders. Each side must be longer than the radius."""
    height, width = source.shape
    radius = len(taps) - 1
    padded = np.empty(width + 2 * radius, np.float32)
    for y in range(height):
        for x in range(width):
            total = taps[0] * source[y, x]
            for offset in range(1, len(taps)):
                above = uint64(abs(y - offset))
                below = uint64(height - 1 - abs(height - 1 - y - offset))
                total += taps[offset] * (source[above, x] + source[below, x])
            padded[uint64(x + radius)] = total
        for offset in range(1, radius + 1):
            padded[radius - offset] = padded[radius + offset]
            padded[radius + width - 1 + offset] = padded[radius + width - 1 - offset]
        for x in range(width):
            total = taps[0] * padded[uint64(x + radius)]
            for offset in range(1, len(taps)):
                pair = padded[uint64(x + radius - offset)] + padded[uint64(x + radius + offset)]
                total += taps[offset] * pair
            target[y, x] = total


def _workspace(size: int) -> F32:
    """Fresh memory for each picture would cost more in page faults than the blurring does."""
    if len(getattr(_per_thread, "memory", ())) < size:
        _per_thread.memory = np.empty(size + size // 8 + 16, np.float32)
    memory: F32 = _per_thread.memory
    return memory[-memory.ctypes.data % 64 // 4 :]  # starts on a cache line


def build(plane: F32) -> list[F32]:
    """One (LEVELS, height, width) array per octave. They hold until this thread's next call."""
    memory = _workspace(2 * LEVELS * plane.size)
    octaves: list[F32] = []
    while min(plane.shape) >= _MIN_SIDE:
        levels = memory[: LEVELS * plane.size].reshape(LEVELS, *plane.shape)
        memory = memory[levels.size :]
        if octaves:
            levels[0] = plane
        else:
            _blur(plane, levels[0], _STEPS[0])
        for level in range(1, LEVELS):
            _blur(levels[level - 1], levels[level], _STEPS[level])
        octaves.append(levels)
        plane = levels[SCALES, ::2, ::2]
    return octaves
