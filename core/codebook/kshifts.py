"""kShifts (Pönitz, Stöttinger, Donner and Hanbury, Algorithm 1), run in blocks."""

import math
from concurrent.futures import Executor
from functools import partial

import numpy as np

from replik.core.arrays import F32, I64
from replik.core.jit import kernel

A = 42.0  # how far the weight moves from the sample to the centre over a run
BLOCK = 1024
_ROWS = 256  # samples per matrix product: their scores stay in the cache


@kernel
def _best_columns(products: F32, half_norms: F32) -> I64:
    best = np.empty(len(products), np.int64)
    # Only an integer minimum vectorizes. Floats order like their bits, once negative ones are flipped.
    bits = products.view(np.int32)
    for row in range(len(products)):
        lowest = np.int64(0x7FFFFFFF) << 32
        for column in range(products.shape[1]):
            products[row, column] = half_norms[column] - products[row, column]
        for column in range(products.shape[1]):
            value = np.int64(bits[row, column])
            lowest = min(lowest, (value ^ ((value >> 31) & 0x7FFFFFFF)) << 32 | column)
        best[row] = lowest & 0xFFFFFFFF
    return best


def _nearest_rows(centres: F32, half_norms: F32, samples: F32) -> I64:
    return _best_columns(samples @ centres.T, half_norms)


def nearest(samples: F32, centres: F32, pool: Executor | None = None) -> I64:
    """Each sample's nearest centre. With a pool, in parallel."""
    assign = partial(_nearest_rows, centres, np.einsum("ij,ij->i", centres, centres) / 2)
    parts = [samples[start : start + _ROWS] for start in range(0, len(samples), _ROWS)]
    return np.concatenate(list((pool.map if pool else map)(assign, parts)))


@kernel
def _shift(centres: F32, samples: F32, assigned: I64, done: int, total: int) -> None:
    for row in range(len(samples)):
        weight = np.float32(1 / (1 + A * (done + row + 1) / total))
        centre = centres[assigned[row]]
        for i in range(len(centre)):
            centre[i] += weight * (samples[row, i] - centre[i])


def shift(centres: F32, samples: F32, order: I64, block: int = BLOCK, pool: Executor | None = None) -> None:
    """Moves `centres` in place through samples[order]. A block of one is the paper's algorithm."""
    for start in range(0, len(order), block):
        taken = samples[order[start : start + block]]
        _shift(centres, taken, nearest(taken, centres, pool), start, len(order))


def refine(
    centres: F32, samples: F32, passes: float, rng: np.random.Generator, pool: Executor | None = None
) -> None:
    """Moves `centres` in place through the shuffled samples."""
    order = np.concatenate([rng.permutation(len(samples)) for _ in range(math.ceil(passes))])
    # Within a block the centres stand still, so it should hold only a few samples for each.
    shift(centres, samples, order[: round(passes * len(samples))], min(BLOCK, 4 * len(centres)), pool)


def kshifts(
    samples: F32, count: int, passes: float, rng: np.random.Generator, pool: Executor | None = None
) -> F32:
    """`count` centres for (n, d) samples. Under one pass is under-sampling, above is over-sampling."""
    centres = samples[rng.choice(len(samples), count, replace=False)]
    refine(centres, samples, passes, rng, pool)
    return centres
