"""Candidates from the postings alone: a picture scores by the hits that agree on one pose."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy import float32

from replik.core.arrays import F32, F64, I64, U32
from replik.core.features.content import ANGLE_STEPS, SCALE_STEPS, WHOLE_SCALE
from replik.core.jit import kernel
from replik.core.search.scanning import HIT_CONTENT, HIT_DISTANCE, HIT_POSE, HIT_POSITION, HIT_SIZE, Hits

_WHOLE_VOTES = 5.0  # what a match of whole pictures is worth, in local features
_SAME_WHOLE = 12  # bits
_ANCHORS = 16
_MAX_TURN, _MAX_ZOOM = 0.08, 0.45  # turns and octaves by which a pair may differ from its anchor
_CELL = 8  # pixels of the query
_STORED_CELLS = 64 * 64
_TURNS = 8  # slots of the tally per group
_HASH = 0x9E3779B1
_KEPT_HITS = 2500  # beside those that are always kept, which a crowd of copies makes many
_ALWAYS_KEPT, _GRADES = 2.0, 64  # a weight, and the steps in which lesser ones are told apart

# The columns of a pair of matched features.
_QUERY_X, _QUERY_Y, _X, _Y, _TURN, _ZOOM, _WEIGHT, _QUERY_CELL, _STORED_CELL = range(9)


@dataclass(frozen=True)
class Candidate:
    content: int
    score: float
    votes: int  # features in distinct places that agree on one pose
    whole: bool  # the two pictures look much alike as wholes


@kernel
def _agree(pairs: F32, anchor: int, other: int) -> bool:
    turn = abs(pairs[other, _TURN] - pairs[anchor, _TURN])
    return bool(
        (min(turn, 1 - turn) < _MAX_TURN) & (abs(pairs[other, _ZOOM] - pairs[anchor, _ZOOM]) < _MAX_ZOOM)
    )


@kernel
def _support(pairs: F32, count: int, anchor: int, marks: I64, mark: int) -> tuple[float, int]:
    """The weight and number of pairs that fit the anchor's similarity, loosely enough for some stretch.

    Each cell of either picture counts once: `marks` notes which have.
    """
    zoom, angle = float32(2) ** pairs[anchor, _ZOOM], float32(2 * math.pi) * pairs[anchor, _TURN]
    cosine, sine = zoom * math.cos(angle), zoom * math.sin(angle)
    weight, votes = 0.0, 0
    for other in range(count):
        if not _agree(pairs, anchor, other):
            continue
        u = pairs[other, _QUERY_X] - pairs[anchor, _QUERY_X]
        v = pairs[other, _QUERY_Y] - pairs[anchor, _QUERY_Y]
        x, y = cosine * u - sine * v, sine * u + cosine * v
        dx, dy = pairs[anchor, _X] + x - pairs[other, _X], pairs[anchor, _Y] + y - pairs[other, _Y]
        here, there = int(pairs[other, _QUERY_CELL]), int(pairs[other, _STORED_CELL])
        if dx * dx + dy * dy < 25 + 0.1 * (x * x + y * y) and marks[here] != mark != marks[there]:
            marks[here] = marks[there] = mark
            weight += pairs[other, _WEIGHT]
            votes += 1
    return weight, votes


@kernel
def _best_pose(pairs: F32, count: int, marks: I64, first_mark: int) -> tuple[float, int]:
    """Anchors are every pair of a small group, or the heaviest of each stretch of a large one."""
    score, votes = 0.0, 0
    stretch = count // _ANCHORS + 1
    for first in range(0, count, stretch):
        anchor, agreeing = first, 0
        for other in range(first + 1, min(first + stretch, count)):
            anchor = other if pairs[other, _WEIGHT] > pairs[anchor, _WEIGHT] else anchor
        for other in range(count):
            agreeing += _agree(pairs, anchor, other)
        if agreeing > 1:  # most chance groups end here, before any trigonometry
            weight, agreeing = _support(pairs, count, anchor, marks, first_mark + first)
            if agreeing > 1 and weight > score:
                score, votes = weight, agreeing
    return score, votes


@kernel
def _turn(pose: int, query_turns: float) -> float:
    """From a query feature's angle to a posting's, from 0 to 1."""
    turns = float32((pose & 255) / ANGLE_STEPS) - query_turns
    return float(turns - np.floor(turns))


@kernel
def _vote(hits: U32, order: I64, rows: I64, weights: F32, poses: F32, features: int) -> F64:
    """(n, 4): group, score, votes, and whether the wholes are much alike.

    order: group << 32 | hit, sorted. poses: per query row x, y, log2 sigma, turns and cell.
    """
    results = np.empty((len(order), 4))
    pairs = np.empty((len(order), 9), np.float32)
    marks = np.full(_STORED_CELLS + int(poses[:, 4].max()) + 1, -1)
    found = end = 0
    while end < len(order):
        start, count, whole, alike = end, 0, 0.0, False
        while end < len(order) and order[end] >> 32 == order[start] >> 32:
            hit = order[end] & 0xFFFFFFFF
            end += 1
            row, position, pose, size = (
                rows[hit],
                hits[hit, HIT_POSITION],
                hits[hit, HIT_POSE],
                hits[hit, HIT_SIZE],
            )
            is_whole, wants_whole = pose >> 8 == WHOLE_SCALE, row == 0 or row == features
            if is_whole and wants_whole:
                whole, alike = _WHOLE_VOTES * weights[hit], hits[hit, HIT_DISTANCE] <= _SAME_WHOLE
            if is_whole or wants_whole:
                continue
            x, y = position & 255, position >> 8
            pairs[count, _QUERY_X], pairs[count, _QUERY_Y] = poses[row, 0], poses[row, 1]
            pairs[count, _X], pairs[count, _Y] = (
                (x + 0.5) * (size >> 16) / 256,
                (y + 0.5) * (size & 0xFFFF) / 256,
            )
            pairs[count, _TURN] = _turn(pose, poses[row, 3])
            pairs[count, _ZOOM] = (pose >> 8) / SCALE_STEPS - poses[row, 2]
            pairs[count, _QUERY_CELL], pairs[count, _STORED_CELL] = (
                _STORED_CELLS + poses[row, 4],
                x >> 2 | y >> 2 << 6,
            )
            pairs[count, _WEIGHT] = weights[hit]
            count += 1
        score, votes = _best_pose(pairs, count, marks, start) if count > 1 else (0.0, 0)
        if score or whole:
            results[found, 0], results[found, 1] = order[start] >> 32, score + whole
            results[found, 2], results[found, 3] = votes, alike
            found += 1
    return results[:found]


@kernel
def _slot(group: int, turn: int, slots: int) -> int:
    """`slots` is a power of two."""
    return ((group * _HASH >> 16) * _TURNS + turn % _TURNS) & (slots - 1)


@kernel
def _promising(hits: U32, rows: I64, weights: F32, poses: F32, features: int) -> I64:
    """group << 32 | hit, for the hits with the most weight beside them in their group and at their turn.

    Nearly all hits are chance, and stand alone. A hashed tally drops them before any is sorted.
    """
    slots = _TURNS << int(math.log2(len(hits) + 2) - 0.5)
    tally, places = np.zeros(slots, np.float32), np.empty((len(hits), 2), np.uint32)
    keys = np.empty(len(hits), np.int64)
    for hit in range(len(hits)):
        group = np.int64(hits[hit, HIT_CONTENT]) << 1 | (rows[hit] >= features)
        turn = int(_turn(hits[hit, HIT_POSE], poses[rows[hit], 3]) * _TURNS)
        weight = weights[hit] * (_WHOLE_VOTES if hits[hit, HIT_POSE] >> 8 == WHOLE_SCALE else 1)
        for side in range(2):  # two slots each, so that no boundary parts hits of much the same turn
            places[hit, side] = _slot(group, turn + side, slots)
            tally[places[hit, side]] += weight
        keys[hit] = group << 32 | hit
    grades, counts = np.empty(len(hits), np.uint8), np.zeros(_GRADES + 1, np.int64)
    for hit in range(len(hits)):
        beside = max(tally[places[hit, 0]], tally[places[hit, 1]])
        grades[hit] = min(int(beside * (_GRADES / _ALWAYS_KEPT)), _GRADES)
        counts[grades[hit]] += 1
    lowest, kept = _GRADES, 0
    while lowest and kept + counts[lowest - 1] <= _KEPT_HITS + len(hits) // 32:
        lowest, kept = lowest - 1, kept + counts[lowest - 1]
    return keys[grades >= lowest]


def candidates(hits: Hits, keypoints: F32) -> Iterator[Candidate]:
    """Best first. keypoints: (2, n, 4), of the query and of its mirror image, which vote apart."""
    features = keypoints.shape[1]
    x, y, sigma, angle = keypoints.reshape(-1, 4).T
    column, row = np.maximum(x // _CELL, 0), np.maximum(y // _CELL, 0)
    poses = np.column_stack([x, y, np.log2(sigma), angle / (2 * np.pi), column + row * (column.max() + 1)])
    order = np.sort(_promising(hits.columns, hits.rows, hits.weights, poses, features))
    votes = _vote(hits.columns, order, hits.rows, hits.weights, poses, features)
    for best in np.argsort(-votes[:, 1]):
        group, score, count, whole = votes[best].tolist()
        yield Candidate(int(group) >> 1, score, int(count), bool(whole))
