"""Scanning posting lists for the stored features whose signatures are near a query's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np

from replik.core.arrays import F32, I32, I64, U32, U64, Bool
from replik.core.codebook.tree import Codebook
from replik.core.jit import NEAR_LANES, kernel, near, pointer, popcount, prefetch
from replik.core.store.postings import CONTENT, IMAGE, POSE, POSITION, WORKING_HEIGHT, WORKING_WIDTH
from replik.core.store.segments import DOCUMENTS, WORD, Segment, list_at

# The columns of a hit. Position and pose are a posting's; the size is width << 16 | height.
HIT_PROBE, HIT_DISTANCE, HIT_CONTENT, HIT_POSITION, HIT_POSE, HIT_SIZE = range(6)

_MAX_DISTANCE = 20  # bits of 64
# Each bit less halves the chance hits and costs 3% of the true ones: give up one per fourfold list length.
_SHORT_LIST, _MIN_DISTANCE = 100, 17
_DISTANCE_WEIGHTS = np.exp(-np.square(np.arange(_MAX_DISTANCE + 1) / 16)).astype(np.float32)
_CROWD_DAMPING = 0.35
_WHOLE_PROBES = 12  # words for the one feature of the whole picture
_AHEAD = 6  # lists whose start is being fetched while one is scanned


@dataclass(frozen=True)
class Hits:
    columns: U32  # (n, 6)
    rows: I64  # (n,): the query's feature, counted through its variants
    weights: F32  # (n,): about 1 for an exact match in a word of usual frequency

    def of(self, wanted: Bool) -> "Hits":
        """Those of the wanted rows."""
        kept = wanted[self.rows]
        return Hits(self.columns[kept], self.rows[kept], self.weights[kept])


@kernel
def _find_row(directory: U32, row: int, word: int, vocabulary: int) -> int:
    """The first row from `row` on whose word is not below `word`. Full directories need no search."""
    high = min(word, len(directory) - 1)
    row = max(row, word - (vocabulary - len(directory) + 1))
    step = 1
    while row + step < high and directory[row + step, WORD] < word:
        row, step = row + step, 2 * step
    high = min(high, row + step)
    while row < high:
        middle = (row + high) // 2
        row, high = (middle + 1, high) if directory[middle, WORD] < word else (row, middle)
    return row


@kernel
def _locate(
    directory: U32, block_starts: U32, addresses: U64, vocabulary: int, words: I32, documents: I64
) -> I64:
    """(n, 4): probe, length and the two addresses of each list that exists. Adds to `documents`."""
    lists = np.empty((len(words), 4), np.int64)
    found = row = block = 0
    for probe in range(len(words)):
        row = _find_row(directory, row, words[probe], vocabulary)
        if directory[row, WORD] == words[probe]:
            documents[probe] += directory[row, DOCUMENTS]
            block, length, signatures, details = list_at(directory, block_starts, addresses, row, block)
            lists[found, 0], lists[found, 1], lists[found, 2], lists[found, 3] = (
                probe,
                length,
                signatures,
                details,
            )
            found += 1
    return lists[:found]


@kernel
def _scan(lists: I64, signatures: U64, max_distance: int, room: I64, found: I64) -> tuple[int, int]:
    """Fills rows of `found` with probe, distance and the address of the details, while the probe has `room`.

    Returns how many lists it scanned before `found` might have overflowed, and the rows filled.
    Reading past a list's end stays within its block, where details or padding follow.
    """
    count = 0
    for i in range(len(lists)):
        probe, length, address = lists[i, 0], lists[i, 1], lists[i, 2]
        if count + min(length, room[probe]) > len(found):
            return i, count
        if i + _AHEAD < len(lists):
            for offset in range(0, min(8 * lists[i + _AHEAD, 1], 512) + 56, 64):
                prefetch(lists[i + _AHEAD, 2] + offset)
        stored, signature = numba.carray(pointer(address), length, np.uint64), signatures[probe]
        for start in range(0, length, NEAR_LANES):
            flags = (
                near(address + 8 * start, signature, max_distance)
                & (1 << min(length - start, NEAR_LANES)) - 1
            )
            while flags and room[probe]:
                at = start + popcount((flags - 1) & ~flags)
                flags &= flags - 1
                found[count, 0], found[count, 1], found[count, 2] = (
                    probe,
                    popcount(stored[at] ^ signature),
                    lists[i, 3] + 6 * at,
                )
                prefetch(found[count, 2])
                room[probe] -= 1
                count += 1
    return len(lists), count


@kernel
def _detailed(found: I64, images: U32) -> U32:
    hits = np.empty((len(found), 6), np.uint32)
    for i in range(len(found)):
        details = numba.carray(pointer(found[i, 2]), 3, np.uint16)
        image = min(details[IMAGE], len(images) - 1)  # a damaged block must not lead astray
        hits[i, HIT_PROBE], hits[i, HIT_DISTANCE], hits[i, HIT_CONTENT] = (
            found[i, 0],
            found[i, 1],
            images[image, CONTENT],
        )
        hits[i, HIT_POSITION], hits[i, HIT_POSE] = details[POSITION], details[POSE]
        hits[i, HIT_SIZE] = images[image, WORKING_WIDTH] << 16 | images[image, WORKING_HEIGHT]
    return hits


def _probes(codebook: Codebook, vectors: F32, count: int) -> tuple[I64, I32, U64]:
    """Features, words and signatures, sorted by word."""
    features = np.arange(vectors.shape[0] * vectors.shape[1]).reshape(vectors.shape[:2])
    parts = []
    for rows, probes in (slice(1, None), count), (slice(1), _WHOLE_PROBES):
        chosen = np.array(vectors[:, rows]).reshape(-1, vectors.shape[2])
        words = codebook.nearest(chosen, probes, beam=(probes + 3) // 2)
        parts.append(
            (np.repeat(features[:, rows], probes), words.ravel(), codebook.signatures(chosen, words).ravel())
        )
    owners, words, signatures = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(words)[np.count_nonzero(words < 0) :]
    return owners[order], words[order], signatures[order]


def find_hits(
    codebook: Codebook, segments: Sequence[Segment], vectors: F32, probes: int, crowd: int | None
) -> Hits:
    """For vectors (variants, n, 64), in `probes` words each. A word gives a feature at most `crowd` hits."""
    owners, words, signatures = _probes(codebook, vectors, probes)
    postings = sum(segment.size for segment in segments)
    fourfolds = round(np.log2(max(postings / len(codebook) / _SHORT_LIST, 1)) / 2)
    max_distance = max(_MAX_DISTANCE - fourfolds, _MIN_DISTANCE)
    documents, room = np.zeros(len(words), np.int64), np.full(len(words), crowd or postings)
    parts, found = [np.empty((0, 6), np.uint32)], np.empty((4096, 3), np.int64)
    for segment in segments:
        lists = _locate(
            segment.directory, segment.block_starts, segment.addresses, len(codebook), words, documents
        )
        while len(lists):
            scanned, count = _scan(lists, signatures, max_distance, room, found)
            parts.append(_detailed(found[:count], segment.images))
            lists, found = lists[scanned:], found if scanned else np.empty((2 * len(found), 3), np.int64)
    columns = np.concatenate(parts)
    rows = owners[columns[:, HIT_PROBE]]
    idf = np.log1p((sum(len(segment.images) for segment in segments) + 1) / (documents + 1))
    # A feature that matches everywhere says little about any one picture.
    matches = np.bincount(rows, minlength=owners.max() + 1)
    worth = idf / idf.mean() * (np.maximum(matches / (1 + matches.mean()), 1) ** -_CROWD_DAMPING)[owners]
    return Hits(
        columns,
        rows,
        worth.astype(np.float32)[columns[:, HIT_PROBE]] * _DISTANCE_WEIGHTS[columns[:, HIT_DISTANCE]],
    )
