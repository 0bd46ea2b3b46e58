"""Descriptors in 32 bytes: 64 principal components at 4 bits. The basis is part of the store's format."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from replik.core.arrays import F32, U8, U64
from replik.core.features.descriptors import LENGTH, mirror_permutation, negative_permutation
from replik.core.jit import ABOVE_LANES, NEAR_LANES, above, kernel

DIMENSIONS = 64
CODE_BYTES = DIMENSIONS // 2
FILE = Path(__file__).with_name("basis.npz")

# The best step of a uniform 16-level quantizer for a Gaussian, in standard deviations (Max 1960).
_STEP = 0.335


@dataclass(frozen=True)
class Basis:
    mean: F32  # (128,)
    axes: F32  # (128, 64), by falling variance
    steps: F32  # (64,)
    mirror: F32  # (64,) of +1 and -1: multiplying by it gives the mirror image's vector
    negative: F32  # (64,), the same for the negative

    def project(self, descriptors: F32) -> F32:
        return (descriptors - self.mean) @ self.axes

    def encode(self, vectors: F32) -> U8:
        levels = np.clip(vectors / self.steps + 8, 0, 15).astype(np.uint8)
        return np.asarray(levels[:, :CODE_BYTES] | levels[:, CODE_BYTES:] << 4, np.uint8)

    def decode(self, codes: U8) -> F32:
        return _decode(np.require(codes, requirements=["C", "W"]), self.steps)


@kernel
def _decode(codes: U8, steps: F32) -> F32:
    vectors = np.empty((len(codes), DIMENSIONS), np.float32)
    for row in range(len(codes)):
        for i in range(CODE_BYTES):
            low, high = np.int32(codes[row, i] & 15), np.int32(codes[row, i] >> 4)
            vectors[row, i] = (np.float32(low) - np.float32(7.5)) * steps[i]
            vectors[row, i + CODE_BYTES] = (np.float32(high) - np.float32(7.5)) * steps[i + CODE_BYTES]
    return vectors


@cache
def load() -> Basis:
    with np.load(FILE) as arrays:
        return Basis(**arrays)


def fit(descriptors: F32) -> Basis:
    """PCA within each of the four symmetry classes, so that both symmetries are exact sign flips."""
    identity = np.eye(LENGTH)
    mirror, negative = identity[mirror_permutation()], identity[negative_permutation()]
    mean = (identity + mirror) @ (identity + negative) @ descriptors.mean(axis=0) / 4
    centred = descriptors - mean
    covariance = centred.T @ centred / len(centred)
    components = []
    for mirror_sign in (1, -1):
        for negative_sign in (1, -1):
            within = (identity + mirror_sign * mirror) @ (identity + negative_sign * negative) / 4
            variances, axes = np.linalg.eigh(within @ covariance @ within)
            components += [(v, a, mirror_sign, negative_sign) for v, a in zip(variances, axes.T, strict=True)]
    components.sort(key=lambda component: -component[0])
    kept = [np.array(column, np.float32) for column in zip(*components[:DIMENSIONS], strict=True)]
    return Basis(
        mean.astype(np.float32), kept[1].T.copy(), np.float32(_STEP) * np.sqrt(kept[0]), kept[2], kept[3]
    )


@kernel
def signs(vectors: F32) -> U64:
    """A bit for each positive component of contiguous vectors, then zeros for `near` to read into."""
    bits, zeros = np.zeros(len(vectors) + NEAR_LANES, np.uint64), np.zeros(ABOVE_LANES, np.float32)
    for row in range(len(vectors)):
        for start in range(0, DIMENSIONS, ABOVE_LANES):
            address = vectors.ctypes.data + np.uint64(4 * (row * DIMENSIONS + start))
            bits[row] |= above(address, zeros.ctypes.data) << np.uint64(start)
    return bits
