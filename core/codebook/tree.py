"""The codebook: visual words as the leaves of a tree of hyperspheres (section 3.2 of the kShifts paper)."""

import io
import math
from itertools import pairwise

import numpy as np
from numpy import float32, uint64

from replik.core.arrays import F32, I32, I64, U64
from replik.core.features import basis
from replik.core.jit import ABOVE_LANES, above, kernel

WORD_DIMENSIONS = ABOVE_LANES  # words are told apart on the leading components only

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
def _keep_nearest(square_bits: I32, first: int, fan: int, kept: I64, row: int) -> None:
    """Merges nodes into the sorted kept[row], whose items are distance bits << 32 | node.

    Positive floats order like their bits, and a minimum over integers vectorizes.
    """
    width = kept.shape[1]
    for _ in range(width):
        least = np.int32(_NO_NODE >> 32)
        for child in range(fan):
            least = min(least, square_bits[child])
        at = width - 1
        if least >= kept[row, at] >> 32:
            return
        nearest = np.int32(fan)
        for child in range(fan):
            nearest = min(nearest, np.int32(child if square_bits[child] == least else fan))
        square_bits[nearest] = _NO_NODE >> 32
        while at and kept[row, at - 1] >> 32 > least:
            kept[row, at] = kept[row, at - 1]
            at -= 1
        kept[row, at] = np.int64(least) << 32 | (first + nearest)


@kernel
def _by_sphere(opened: I64, spheres: int) -> I64:
    """The flat places of the items, grouped by their node. A counting sort."""
    items, ends = opened.ravel(), np.zeros(spheres + 1, np.int64)
    for item in items:
        if item != _NO_NODE:
            ends[(item & _NODE_BITS) + 1] += 1
    ends = np.cumsum(ends)
    places = np.empty(ends[-1], np.int64)
    for place, item in enumerate(items):
        if item != _NO_NODE:
            places[ends[item & _NODE_BITS]] = place
            ends[item & _NODE_BITS] += 1
    return places


@kernel
def _descend(
    columns: F32, starts: I64, radii: F32, children: I32, vectors: F32, opened: I64, kept: I64, last: bool
) -> None:
    """Fills kept (n, width) with the nearest children of each vector's opened (n, beam) spheres.

    It goes sphere by sphere, so that each one's children are fetched into the cache only once.
    """
    squares = np.empty(np.max(starts[1:] - starts[:-1]) // WORD_DIMENSIONS, np.float32)
    square_bits = squares.view(np.int32)
    # [row, 2 * i + 1] is item i's squared distance.
    opened_halves, kept_halves = opened.view(np.float32), kept.view(np.float32)
    for place in _by_sphere(opened, len(radii)):
        row, i = divmod(place, opened.shape[1])
        node = opened[row, i] & _NODE_BITS
        # The search sphere reaches to the worst word kept. If it does not clip this one, go on.
        if last and math.sqrt(opened_halves[row, 2 * i + 1]) - radii[node] > math.sqrt(kept_halves[row, -1]):
            continue
        padded_fan = (starts[node + 1] - starts[node]) // WORD_DIMENSIONS
        _distances(columns, starts[node], padded_fan, vectors, row, squares)
        _keep_nearest(square_bits, children[node], padded_fan, kept, row)


@kernel
def _signatures(centres: F32, vectors: F32, words: I32) -> U64:
    signatures, signs = np.empty(words.shape, np.uint64), basis.signs(vectors)
    for row in range(len(vectors)):
        trailing = signs[row] >> uint64(WORD_DIMENSIONS) << uint64(WORD_DIMENSIONS)
        vector = vectors.ctypes.data + uint64(row * vectors.strides[0])
        for probe in range(words.shape[1]):
            centre = centres.ctypes.data + uint64(max(words[row, probe], 0) * centres.strides[0])
            signatures[row, probe] = uint64(above(vector, centre)) | trailing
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
        tree = self._columns, self._starts, self._radii, self._children
        kept = np.zeros((len(vectors), 1), np.int64)  # the root
        for levels_left in range(self._depth, 0, -1):
            width = count if levels_left == 1 else beam or len(self._radii)
            opened, kept = kept, np.full((len(vectors), width), _NO_NODE)
            _descend(*tree, vectors, opened, kept, levels_left == 1)
        return np.where(kept == _NO_NODE, -1, (kept & _NODE_BITS) - len(self._radii)).astype(np.int32)

    def signatures(self, vectors: F32, words: I32) -> U64:
        """Where in its word's cell a vector lies: one bit a dimension (Jégou, Douze and Schmid 2008)."""
        return _signatures(self.words, np.ascontiguousarray(vectors, np.float32), words)

    def pack(self) -> bytes:
        buffer = io.BytesIO()
        np.savez(buffer, centres=self._centres.astype(np.float16), children=self._children, depth=self._depth)
        return buffer.getvalue()

    @classmethod
    def unpack(cls, packed: bytes | memoryview) -> "Codebook":
        with np.load(io.BytesIO(packed)) as arrays:
            return cls(arrays["centres"], arrays["children"], int(arrays["depth"]))
