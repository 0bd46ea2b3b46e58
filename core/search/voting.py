"""Candidates from the postings alone: matching signatures, then votes that agree in geometry."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy import float32, uint64

from replik.core.arrays import F32, F64, I32, I64, U32, U64
from replik.core.codebook.tree import Codebook
from replik.core.features.content import ANGLE_STEPS, SCALE_STEPS, WHOLE_SCALE
from replik.core.jit import kernel, popcount
from replik.core.store.postings import CONTENT, IMAGE, POSE, POSITION, WORKING_HEIGHT, WORKING_WIDTH
from replik.core.store.segments import DOCUMENTS, WORD, Segment, list_at

_MAX_DISTANCE = 20  # bits of 64
_DISTANCE_WEIGHTS = np.exp(-np.square(np.arange(_MAX_DISTANCE + 1) / 16)).astype(np.float32)
_DAMP = 0.25
_WHOLE_PROBES = 3  # times as many words for the one feature of the whole picture
_WHOLE_VOTES = 3.0  # its worth, in local features
_HYPOTHESES = 8
_CHUNK = 64

# The columns of a hit.
_PROBE, _CONTENT, _DISTANCE, _POSITION, _POSE, _SIZE = range(6)
# The columns of a pair of matched features.
_QUERY_X, _QUERY_Y, _X, _Y, _TURN, _ZOOM, _WEIGHT = range(7)


@dataclass(frozen=True)
class Candidate:
    content: int
    score: float
    votes: int  # features in distinct places that agree on one pose
    whole: bool  # the two pictures look alike as wholes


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
def _scan(
    images: U32, directory: U32, block_starts: U32, addresses: U64, vocabulary: int,
    words: I32, signatures: U64, documents: I64, hits: U32, found: int,
) -> int:  # fmt: skip
    """Appends one segment's hits for probes sorted by word, and adds to each word's `documents`.

    Returns the new number of hits, counting also those for which `hits` had no room.
    """
    near = np.zeros(_CHUNK, np.uint8)
    near_words = near.view(np.uint64)
    row = block = 0
    for probe in range(len(words)):
        row = _find_row(directory, row, words[probe], vocabulary)
        if directory[row, WORD] != words[probe]:
            continue
        documents[probe] += directory[row, DOCUMENTS]
        block, stored, details = list_at(directory, block_starts, addresses, row, block)
        signature = signatures[probe]
        for start in range(0, len(stored), _CHUNK):
            count = min(_CHUNK, len(stored) - start)
            for i in range(count):
                near[i] = popcount(stored[uint64(start + i)] ^ signature) <= _MAX_DISTANCE
            for eighth in range((count + 7) // 8):
                flags = near_words[eighth]
                while flags:
                    i = 8 * eighth + popcount((flags - uint64(1)) & ~flags) // 8
                    flags &= flags - uint64(1)
                    if i < count and found < len(hits):
                        at, image = start + i, details[start + i, IMAGE]
                        hits[found, _PROBE], hits[found, _CONTENT] = probe, images[image, CONTENT]
                        hits[found, _DISTANCE] = popcount(stored[at] ^ signature)
                        hits[found, _POSITION], hits[found, _POSE] = details[at, POSITION], details[at, POSE]
                        hits[found, _SIZE] = (
                            images[image, WORKING_WIDTH] << 16 | images[image, WORKING_HEIGHT]
                        )
                    found += i < count
    return found


@kernel
def _support(pairs: F32, count: int, anchor: int, places: I64, marks: I64, mark: int) -> tuple[float, int]:
    """The weight and number of pairs that fit the anchor's similarity, loosely enough for some stretch.

    places: (n, 2), each pair's cell in either picture. Each cell counts once: `marks` notes which have.
    """
    zoom = float32(2) ** pairs[anchor, _ZOOM]
    cosine, sine = zoom * math.cos(pairs[anchor, _TURN]), zoom * math.sin(pairs[anchor, _TURN])
    weight, votes = 0.0, 0
    for other in range(count):
        turn = abs(pairs[other, _TURN] - pairs[anchor, _TURN])
        if min(turn, 2 * math.pi - turn) > 0.5 or abs(pairs[other, _ZOOM] - pairs[anchor, _ZOOM]) > 0.45:
            continue
        u, v = (
            pairs[other, _QUERY_X] - pairs[anchor, _QUERY_X],
            pairs[other, _QUERY_Y] - pairs[anchor, _QUERY_Y],
        )
        x, y = cosine * u - sine * v, sine * u + cosine * v
        miss = (pairs[anchor, _X] + x - pairs[other, _X]) ** 2 + (
            pairs[anchor, _Y] + y - pairs[other, _Y]
        ) ** 2
        if miss < 25 + 0.1 * (x * x + y * y) and marks[places[other, 0]] != mark != marks[places[other, 1]]:
            marks[places[other, 0]] = marks[places[other, 1]] = mark
            weight += pairs[other, _WEIGHT]
            votes += 1
    return weight, votes


@kernel
def _vote(hits: U32, order: I64, rows: I64, weights: F32, keypoints: F32, cells: I64) -> F64:
    """(groups, 4): first place in `order`, score, votes, and whether the wholes match.

    order: group << 32 | hit, sorted. rows and weights are per hit; keypoints and cells per query row.
    """
    results = np.empty((len(order), 4))
    pairs, places = np.empty((len(order), 7), np.float32), np.empty((len(order), 2), np.int64)
    marks = np.zeros(64 * 64 + cells.max() + 1, np.int64)
    found = end = mark = 0
    while end < len(order):
        start, count, whole = end, 0, 0.0
        while end < len(order) and order[end] >> 32 == order[start] >> 32:
            end += 1
        for at in range(start, end):
            hit = order[at] & 0xFFFFFFFF
            row, position, pose, size = rows[hit], hits[hit, _POSITION], hits[hit, _POSE], hits[hit, _SIZE]
            is_whole, wants_whole = (
                pose >> 8 == WHOLE_SCALE,
                keypoints[row, 2] * SCALE_STEPS > WHOLE_SCALE - 1,
            )
            if is_whole and wants_whole:
                whole = _WHOLE_VOTES * weights[hit]
            if is_whole or wants_whole or end - start == 1:
                continue
            pairs[count, _QUERY_X], pairs[count, _QUERY_Y] = keypoints[row, 0], keypoints[row, 1]
            pairs[count, _X] = ((position & 255) + 0.5) * (size >> 16) / 256
            pairs[count, _Y] = ((position >> 8) + 0.5) * (size & 0xFFFF) / 256
            turns = (pose & 255) / ANGLE_STEPS - keypoints[row, 3] / (2 * math.pi)
            pairs[count, _TURN] = 2 * math.pi * (turns - math.floor(turns))
            pairs[count, _ZOOM] = (pose >> 8) / SCALE_STEPS - keypoints[row, 2]
            pairs[count, _WEIGHT] = weights[hit]
            places[count, 0], places[count, 1] = (
                (position & 255) >> 2 | position >> 10 << 6,
                64 * 64 + cells[row],
            )
            count += 1
        score, votes = 0.0, 0
        # Anchors are the heaviest pair of each stretch of the group, or every pair of a small one.
        stretch = count // (2 * _HYPOTHESES) + 1
        for first in range(0, count, stretch):
            anchor = first
            for other in range(first + 1, min(first + stretch, count)):
                anchor = other if pairs[other, _WEIGHT] > pairs[anchor, _WEIGHT] else anchor
            mark += 1
            weight, agreeing = _support(pairs, count, anchor, places, marks, mark)
            if agreeing > 1 and weight > score:
                score, votes = weight, agreeing
        if score or whole:
            results[found, 0], results[found, 1] = start, score + whole
            results[found, 2], results[found, 3] = votes, whole > 0
            found += 1
    return results[:found]


def _probes(codebook: Codebook, vectors: F32, variants: int, count: int) -> tuple[I64, I32, U64]:
    """Rows of `vectors`, words and signatures, sorted by word."""
    wholes = np.arange(variants) * (len(vectors) // variants)
    parts = []
    for rows, probes in (np.delete(np.arange(len(vectors)), wholes), count), (wholes, _WHOLE_PROBES * count):
        words = codebook.nearest(vectors[rows], probes, beam=(probes + 3) // 2)
        parts.append(
            (np.repeat(rows, probes), words.ravel(), codebook.signatures(vectors[rows], words).ravel())
        )
    rows, words, signatures = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(words)[np.count_nonzero(words < 0) :]
    return rows[order], words[order], signatures[order]


def _hits(segments: Sequence[Segment], vocabulary: int, words: I32, signatures: U64) -> tuple[U32, I64]:
    documents = np.zeros(len(words), np.int64)
    hits, found = np.empty((1 << 18, 6), np.uint32), 0
    for segment in segments:
        layout = segment.images, segment.directory, segment.block_starts, segment.addresses, vocabulary
        before, found = found, _scan(*layout, words, signatures, documents, hits, found)
        if found > len(hits):
            hits = np.concatenate([hits[:before], np.empty((2 * found - before, 6), np.uint32)])
            _scan(*layout, words, signatures, np.zeros_like(documents), hits, before)
    return hits[:found], documents


def candidates(
    codebook: Codebook, segments: Sequence[Segment], keypoints: F32, vectors: F32, variants: int, probes: int
) -> Iterator[Candidate]:
    """Best first, for `variants` equally long sets of features, one after the other, of one picture."""
    rows, words, signatures = _probes(codebook, vectors, variants, probes)
    hits, documents = _hits(segments, len(codebook), words, signatures)
    # The weight of a word is its idf, as a share of the weight of a word of usual frequency.
    images = sum(len(segment.images) for segment in segments)
    idf = np.log1p((images + 1) / (documents + 1))
    hit_rows = rows[hits[:, _PROBE]]
    # A feature that matches everywhere says little about any one picture.
    crowd = np.bincount(hit_rows, minlength=len(vectors)) / (1 + len(hits) / len(vectors))
    weights = (idf / idf.mean())[hits[:, _PROBE]] * _DISTANCE_WEIGHTS[hits[:, _DISTANCE]]
    weights *= (np.maximum(crowd, 1) ** -_DAMP)[hit_rows]
    groups = hits[:, _CONTENT].astype(np.int64) * variants + hit_rows // (len(vectors) // variants)
    order = np.sort(groups << 32 | np.arange(len(hits)))
    cells = (keypoints[:, :2] // 8).astype(np.int64).clip(0)
    poses = np.column_stack([keypoints[:, :2], np.log2(keypoints[:, 2]), keypoints[:, 3]])
    votes = _vote(
        hits,
        order,
        hit_rows,
        weights.astype(np.float32),
        poses,
        cells[:, 0] + cells[:, 1] * (cells[:, 0].max() + 1),
    )
    for row in np.argsort(-votes[:, 1]):
        start, score, count, whole = votes[row].tolist()
        yield Candidate(int(order[int(start)] >> 32) // variants, score, int(count), bool(whole))
