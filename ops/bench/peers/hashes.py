"""Perceptual hashes, searched exhaustively by Hamming distance."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np

from replik.core.arrays import U64
from replik.ops.bench.edits import load_picture
from replik.ops.bench.peers.finder import Hit, describe_all, optional

_SIDE = 512  # both hashes shrink the picture much further, so decoding more would only slow them
_RESULTS = 10


class _HashFinder(ABC):
    bits: int
    threshold: int  # the largest distance that counts as a copy

    def __init__(self) -> None:
        self._names: list[str] = []
        self._hashes: U64 = np.empty((0, self.bits // 64), np.uint64)

    @abstractmethod
    def _variants(self, data: bytes) -> np.ndarray:
        """Rows of bits: the picture's hash, then any others that a query should also try."""

    def _packed(self, data: bytes) -> U64:
        return np.packbits(self._variants(data).astype(bool), axis=1).view(np.uint64)

    def add(self, pictures: Iterable[tuple[str, bytes]]) -> None:
        described = list(describe_all(pictures, self._packed))
        self._names += [name for name, _ in described]
        self._hashes = np.vstack([self._hashes, *(variants[0] for _, variants in described)])

    def query(self, data: bytes) -> list[Hit]:
        differences = self._packed(data)[:, None] ^ self._hashes
        distances = np.bitwise_count(differences).sum(axis=2, dtype=np.uint16).min(axis=0)
        return [
            Hit(self._names[i], 1 - int(distances[i]) / self.bits, bool(distances[i] <= self.threshold))
            for i in np.argsort(distances, kind="stable")[:_RESULTS]
        ]


class PHash(_HashFinder):
    name = "pHash"
    bits = 64
    threshold = 10
    method = f"imagehash.phash; accepts a distance of up to {threshold} of {bits} bits"

    def __init__(self) -> None:
        super().__init__()
        self._phash = optional("imagehash").phash

    def _variants(self, data: bytes) -> np.ndarray:
        return np.reshape(self._phash(load_picture(data, _SIDE, "L")).hash, (1, self.bits))


class Pdq(_HashFinder):
    name = "PDQ"
    bits = 256
    threshold = 31
    method = (
        f"pdqhash, with the query's eight turns and flips; accepts a distance of up to {threshold} "
        f"of {bits} bits"
    )

    def __init__(self) -> None:
        super().__init__()
        self._dihedral = optional("pdqhash").compute_dihedral

    def _variants(self, data: bytes) -> np.ndarray:
        hashes, _quality = self._dihedral(np.array(load_picture(data, _SIDE)))
        return np.array(hashes)
