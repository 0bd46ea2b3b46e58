"""Ranking the stored vectors against a query's. They are read in place, so no commit spoils a cache."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from replik.core.arrays import F32, U8, Bool, Records
from replik.core.results import SimilarMethod
from replik.core.similar import diffusion
from replik.core.similar.describing import DESCRIBERS
from replik.core.similar.fisher import unit
from replik.core.similar.paper import BAG_BYTES
from replik.core.store import vectors
from replik.core.store.database import Transaction
from replik.core.store.records import VectorSet
from replik.core.store.tables import damaged

_HEADER = np.dtype([("content", "<u8"), ("mark", "<u8"), ("crc", "<u4")])  # as vectors.ROW_HEADER


@dataclass(frozen=True)
class Method:
    space: str
    start: int = 0  # the bytes of the vector that count
    end: int | None = None
    diffused: bool = False


METHODS: dict[SimilarMethod, Method] = {
    "fused": Method("fused", diffused=True),
    "paper": Method("paper"),
    "paper-sift": Method("paper", end=BAG_BYTES),
    "paper-hsv": Method("paper", start=BAG_BYTES),
    "color": Method("color"),
}


class Rows:
    """A set's rows in one snapshot. They are views into the map, and hold only while it does."""

    def __init__(self, txn: Transaction, space: str, vector_set: VectorSet) -> None:
        size = _HEADER.itemsize + vector_set.width
        views = list(vectors.blocks(txn, vector_set))
        if any(len(view) % size for view in views) or sum(map(len, views)) != size * vector_set.rows:
            raise damaged(f"the vectors for similar pictures ({space}) are incomplete")
        blocks = (np.frombuffer(view, np.uint8) for view in views or [memoryview(b"")])
        self.blocks: list[U8] = [block.reshape(-1, size) for block in blocks]
        headers = np.concatenate([block[:, : _HEADER.itemsize] for block in self.blocks])
        self.headers: Records = headers.view(_HEADER)[:, 0]

    def vectors(self) -> Iterator[U8]:
        return (block[:, _HEADER.itemsize :] for block in self.blocks)

    def similarities(self, method: Method, query: U8) -> F32:
        measure, start = DESCRIBERS[method.space].similarities, _HEADER.itemsize + method.start
        return np.concatenate(
            [measure(each, start, query[method.start : method.end]) for each in self.blocks]
        )

    def marked(self, collections: Collection[str] | None) -> Bool:
        """True for the rows in these collections, and for very few others."""
        marks = [np.uint64(vectors.mark_of([name])) for name in collections or ()] or [np.uint64(0)]
        return np.asarray(np.any([self.headers["mark"] & mark == mark for mark in marks], axis=0), np.bool_)


def scored(
    rows: Rows, method: Method, query: U8, collections: Collection[str] | None
) -> Iterator[tuple[int, float]]:
    """(content, score), best first."""
    scores = rows.similarities(method, query)
    candidates = np.flatnonzero(rows.marked(collections))
    order = candidates[np.argsort(-scores[candidates], kind="stable")]
    if method.diffused:
        shortlist = order[: diffusion.SHORTLIST]
        signed = np.concatenate(list(rows.vectors()))[shortlist].view(np.int8)
        scores[shortlist] = diffusion.rescored(unit(signed.astype(np.float32)), scores[shortlist])
        order[: len(shortlist)] = shortlist[np.argsort(-scores[shortlist], kind="stable")]
    return ((int(rows.headers["content"][row]), float(scores[row])) for row in order)
