"""The inverted file: a generation's codebook and segments, read from a snapshot or extended."""

import threading
from itertools import islice

from replik.core.arrays import U32
from replik.core.codebook import starter
from replik.core.codebook.tree import Codebook
from replik.core.features.content import Content
from replik.core.store.database import Transaction
from replik.core.store.postings import CONTENT, Postings, quantize
from replik.core.store.records import Generation, SegmentInfo, number_key
from replik.core.store.segments import Segment, SegmentWriter

# Contents quantized in one go: about 100 MB and half a second.
STEP = 512


def contents_after(txn: Transaction, number: int, limit: int = STEP) -> dict[int, Content]:
    keys = islice(txn.contents.keys(after=number_key(number)), limit)
    return {int.from_bytes(key, "big"): Content.unpack(txn.contents[key]) for key in keys}


def describe_segment(txn: Transaction, number: int, images: U32) -> SegmentInfo:
    contents = images[:, CONTENT].tolist()
    tombstones = sum(number_key(content) not in txn.contents for content in contents)
    return SegmentInfo(number, contents[0], contents[-1], len(contents), tombstones)


def append_segment(txn: Transaction, generation: Generation, images: U32, postings: Postings) -> None:
    writer = SegmentWriter(txn)
    writer.append(txn, postings)
    writer.finish(txn, images)
    generation.segments.append(describe_segment(txn, writer.number, images))
    generation.covered = generation.segments[-1].last


class InvertedFile:
    """Keeps open what never changes, for as long as manifests name it. Threads may share one."""

    def __init__(self) -> None:
        self._codebooks: dict[int, Codebook] = {}
        self._segments: dict[int, Segment] = {}
        self._guard = threading.Lock()

    def codebook(self, txn: Transaction, generation: Generation) -> Codebook:
        with self._guard:
            if generation.number not in self._codebooks:
                # Until the first commit, a store has no copy of the starter.
                packed = (
                    txn.codebooks[number_key(generation.number)]
                    if generation.words
                    else starter.FILE.read_bytes()
                )
                newest = dict(sorted(self._codebooks.items())[-1:])
                self._codebooks = newest | {generation.number: Codebook.unpack(packed)}
            return self._codebooks[generation.number]

    def segments(self, snapshot: Transaction, generation: Generation) -> list[Segment]:
        """Never pass a write transaction: the addresses of what it wrote do not last."""
        with self._guard:
            self._segments = {
                info.number: self._segments.get(info.number) or Segment.open(snapshot, info.number)
                for info in generation.segments
            }
            return list(self._segments.values())

    def catch_up(self, txn: Transaction, generation: Generation) -> None:
        """Writes the postings of all contents that lack them. The caller publishes the manifest."""
        codebook = self.codebook(txn, generation)
        if not generation.words:
            txn.codebooks.write(number_key(generation.number), codebook.pack())
            generation.words = len(codebook)
        while contents := contents_after(txn, generation.covered):
            append_segment(txn, generation, *quantize(codebook, contents))
