"""The inverted file: a generation's codebook and segments, read from a snapshot or extended."""

import threading
import zipfile
from itertools import islice

import numpy as np

from replik.core.arrays import U32
from replik.core.codebook import starter
from replik.core.codebook.tree import Codebook
from replik.core.errors import StoreError
from replik.core.features.basis import CODE_BYTES
from replik.core.features.content import KEYPOINT, Content
from replik.core.store.database import Transaction
from replik.core.store.header import Header
from replik.core.store.postings import CONTENT, Postings, quantize
from replik.core.store.records import Generation, SegmentInfo, number_key
from replik.core.store.segments import Segment, SegmentWriter
from replik.core.store.tables import damaged

# Contents quantized in one go: about 100 MB and half a second.
STEP = 512


def readable(packed: memoryview) -> Content:
    """A damaged content counts as one without features, so that it stops no retrain and no repair."""
    try:
        return Content.unpack(packed)
    except StoreError:
        header = Header(0, b"", 0, 0, "", False, True, 0, 0, 0)
        return Content(header, np.empty(0, KEYPOINT), np.empty((0, CODE_BYTES), np.uint8), b"")


def contents_after(txn: Transaction, number: int) -> dict[int, Content]:
    keys = islice(txn.contents.keys(after=number_key(number)), STEP)
    return {int.from_bytes(key, "big"): readable(txn.contents[key]) for key in keys}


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


def _load_codebook(txn: Transaction, generation: Generation) -> Codebook:
    if not generation.words:
        return Codebook.unpack(starter.FILE.read_bytes())
    try:
        return Codebook.unpack(txn.codebooks[number_key(generation.number)])
    except (ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile) as error:
        raise damaged("the codebook cannot be read") from error


class InvertedFile:
    """Keeps open what never changes, for as long as manifests name it. Threads may share one."""

    def __init__(self) -> None:
        self._codebooks: dict[tuple[int, int], Codebook] = {}
        self._segments: dict[int, Segment] = {}
        self._guard = threading.Lock()

    def codebook(self, txn: Transaction, generation: Generation) -> Codebook:
        # Until the first commit a store has no copy of the starter, and another release may make that commit.
        name = generation.number, generation.words
        with self._guard:
            if name not in self._codebooks:
                newest = dict(sorted(self._codebooks.items())[-1:])
                self._codebooks = newest | {name: _load_codebook(txn, generation)}
            return self._codebooks[name]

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
