"""The codebook: visual words as the leaves of a tree of hyperspheres (section 3.2 of the kShifts paper)."""

import io
import math
from itertools import pairwise

import numpy as np
from numpy import float32, uint64

from replik.core.arrays import F32, I32, I64, U64
from replik.core.features.basis import DIMENSIONS
from replik.core.jit import kernel

WORD_DIMENSIONS = 32  # words are told apart on the leading components only

_LANES = 16
_NO_NODE = (0x7F800000 << 32) | 0xFFFFFFFF  # infinitely far, and node -1
_NODE_BITS = 0xFFFFFFFF


@kernel
def _distances(columns: F32, start: int, fan: int, vectors: F32, row: int, squares: F32) -> None:
    """columns[start:] holds one sphere's children, as (WORD_DIMENSIONS, fan)."""
    for child in range(fan):
        total = float32(0)
        for i in range(WORD_DIMENSIONS):
            difference = columns[uint64(start + i * fan + child)] - vectors[row, i]
            total += difference * difference
        squares[child] = total


@kernel
def _keep_nearest(square_bits: I32, first: int, fan: int, kept: I64, level: int, width: int) -> None:
    """Merges nodes into the sorted kept[level, :width], whose items are distance bits << 32 | node.

    Positive floats order like their bits, and a minimum over integers vectorizes.
    """
    previous = np.int64(-1)
    for _ in range(width):
        nearest = np.int64(_NO_NODE)
        for child in range(fan):
            item = np.int64(square_bits[child]) << 32 | (first + child)
            nearest = min(nearest, item if item > previous else np.int64(_NO_NODE))
        at = width - 1
        if nearest >> 32 >= kept[level, at] >> 32:
            return
        while at and kept[level, at - 1] > nearest:
            kept[level, at] = kept[level, at - 1]
            at -= 1
        kept[level, at] = previous = nearest


@kernel
def _search(
    columns: F32, starts: I64, radii: F32, children: I32, depth: int, vectors: F32, count: int, beam: int
) -> I32:
    words = np.empty((len(vectors), count), np.int32)
    squares = np.empty(np.max(starts[1:] - starts[:-1]) // WORD_DIMENSIONS, np.float32)
    square_bits = squares.view(np.int32)
    kept = np.empty((depth + 1, max(beam, count)), np.int64)
    halves = kept.view(np.float32)  # [level, 2 * i + 1] is item i's squared distance
    for row in range(len(vectors)):
        kept[:] = _NO_NODE
        kept[0, 0] = 0
        for level in range(1, depth + 1):
            width = count if level == depth else beam
            for i in range(beam):
                if kept[level - 1, i] == _NO_NODE:
                    break
                node = kept[level - 1, i] & _NODE_BITS
                gap = math.sqrt(halves[level - 1, 2 * i + 1]) - radii[node]
                # The search sphere reaches to the worst word kept. If it does not clip this one, go on.
                if level == depth and gap > math.sqrt(halves[level, 2 * count - 1]):
                    continue
                padded_fan = (starts[node + 1] - starts[node]) // WORD_DIMENSIONS
                _distances(columns, starts[node], padded_fan, vectors, row, squares)
                _keep_nearest(square_bits, children[node], padded_fan, kept, level, width)
        for i in range(count):
            words[row, i] = -1 if kept[depth, i] == _NO_NODE else (kept[depth, i] & _NODE_BITS) - len(radii)
    return words


@kernel
def _signatures(centres: F32, vectors: F32, words: I32) -> U64:
    signatures = np.empty(words.shape, np.uint64)
    for row in range(len(vectors)):
        for probe in range(words.shape[1]):
            centre = centres[words[row, probe]]
            bits = uint64(0)
            for i in range(WORD_DIMENSIONS):
                bits |= uint64(vectors[row, i] > centre[i]) << uint64(i)
            for i in range(WORD_DIMENSIONS, DIMENSIONS):
                bits |= uint64(vectors[row, i] > 0) << uint64(i)
            signatures[row, probe] = bits
    return signatures


class Codebook:
    """Nodes are numbered level by level: the root is 0, then come the spheres, and last the words."""

    def __init__(self, centres: F32, children: I32, depth: int) -> None:
        """centres: (nodes, WORD_DIMENSIONS). Sphere i holds the nodes from children[i] to children[i + 1]."""
        self._centres = centres.astype(np.float16).astype(np.float32)  # as precise as they are stored
        self._children = children
        self._depth = depth
        self.words = self._centres[len(children) - 1 :]
        self._radii = np.array([self._radius(sphere) for sphere in range(len(children) - 1)], np.float32)
        # Children side by side, filled up to whole vector registers with points infinitely far away.
        blocks = [
            np.pad(
                self._centres[first:end], ((0, (first - end) % _LANES), (0, 0)), constant_values=np.inf
            ).T.ravel()
            for first, end in pairwise(children)
        ]
        self._columns = np.concatenate(blocks)
        self._starts = np.cumsum([0, *map(len, blocks)])

    def _radius(self, sphere: int) -> float:
        first, end = sphere, sphere + 1
        while first < len(self._children) - 1:
            first, end = self._children[first], self._children[end]
        # A little slack, lest rounding hide a word that lies on the surface.
        return float(np.linalg.norm(self._centres[first:end] - self._centres[sphere], axis=1).max()) + 1e-5

    def __len__(self) -> int:
        return len(self.words)

    def nearest(self, vectors: F32, count: int, beam: int | None) -> I32:
        """(n, count) words, nearest first, and -1 where there are too few.

        Each level opens the `beam` nearest spheres. Without a beam the result is exact.
        """
        tree = self._columns, self._starts, self._radii, self._children, self._depth
        return _search(*tree, vectors, count, beam or len(self._radii))

    def signatures(self, vectors: F32, words: I32) -> U64:
        """Where in its word's cell a vector lies: one bit a dimension (Jégou, Douze and Schmid 2008)."""
        return _signatures(self.words, vectors, words)

    def pack(self) -> bytes:
        buffer = io.BytesIO()
        np.savez(buffer, centres=self._centres.astype(np.float16), children=self._children, depth=self._depth)
        return buffer.getvalue()

    @classmethod
    def unpack(cls, packed: bytes | memoryview) -> "Codebook":
        with np.load(io.BytesIO(packed)) as arrays:
            return cls(arrays["centres"], arrays["children"], int(arrays["depth"]))
