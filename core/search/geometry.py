"""Alignments of two pictures, from their features alone.

Each good match proposes a similarity; the best are grown into homographies by reweighted least squares.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy import float32, uint64

from replik.core.arrays import F32, F64, I64, U64, Bool
from replik.core.features import basis
from replik.core.jit import NEAR_LANES, kernel, near, popcount

_MAX_SIGN_FLIPS = 21  # of 64: a cheap sieve before true distances
_MAX_DISTANCE = 0.5  # between unit descriptors
_ANCHORS = 40
_GROWN = 4
_ALIGNMENTS = 2
_MAX_TURN, _MAX_ZOOM = 0.6, 0.6  # radians and octaves by which a match may differ from its anchor
# Per round, the error allowed per pixel of distance from the anchor.
_SLACK = (0.3, 0.15, 0.07, 0.03, 0.01, 0.0, 0.0)
_MIN_FOR_PERSPECTIVE = 10

# The columns of a match. TOLERANCE is the error that its position may have, in the stored picture's pixels.
QUERY_X, QUERY_Y, X, Y, _TURN, _ZOOM, _TOLERANCE, _DOUBT = range(8)


@dataclass(frozen=True)
class Alignment:
    homography: F64  # from the query's working plane to the stored one
    inliers: F32  # (n, 8) matches, in distinct places

    @property
    def points(self) -> F64:
        """(n, 2): the inliers in the stored picture."""
        return self.inliers[:, X : Y + 1].astype(np.float64)


@kernel
def _match(query_points: F32, query_vectors: F32, query_signs: U64, points: F32, vectors: F32) -> F32:
    """(n, 8): each stored feature with its nearest in the query, if near. Row 0 of both is skipped."""
    matches = np.empty((len(points), 8), np.float32)
    signs = basis.signs(vectors)
    found = 0
    for row in range(1, len(points)):
        best, best_square, second_square = 0, float32(_MAX_DISTANCE**2), float32(0.4)
        for start in range(1, len(query_vectors), NEAR_LANES):
            flags = near(query_signs.ctypes.data + uint64(8 * start), signs[row], _MAX_SIGN_FLIPS)
            flags &= (1 << min(len(query_vectors) - start, NEAR_LANES)) - 1
            while flags:
                other = start + popcount((flags - 1) & ~flags)
                flags &= flags - 1
                square = float32(0)
                for i in range(vectors.shape[1]):
                    square += (query_vectors[uint64(other), i] - vectors[row, i]) ** 2
                if square < best_square:
                    second_square = best_square if best else second_square
                    best, best_square = other, square
                else:
                    second_square = min(second_square, square)
        if best:
            matches[found, QUERY_X], matches[found, QUERY_Y] = query_points[best, 0], query_points[best, 1]
            matches[found, X], matches[found, Y] = points[row, 0], points[row, 1]
            matches[found, _TURN] = (points[row, 3] - query_points[best, 3]) % (2 * math.pi)
            matches[found, _ZOOM] = math.log2(points[row, 2] / query_points[best, 2])
            matches[found, _TOLERANCE] = 1.5 + 0.5 * points[row, 2]
            matches[found, _DOUBT] = best_square * best_square / (second_square + 1e-6)
            found += 1
    return matches[:found]


@kernel
def _around(matches: F32, anchor: int, taken: Bool, local: F64) -> int:
    """Fills `local` with the free matches of the anchor's pose, and returns how many there are.

    Its rows are u, v, x, y, tolerance and row number. (u, v) is the query's point after the anchor's
    similarity and (x, y) the stored one, both from the anchor: for a perfect match they are equal.
    """
    zoom = 2.0 ** matches[anchor, _ZOOM]
    cosine, sine = zoom * math.cos(matches[anchor, _TURN]), zoom * math.sin(matches[anchor, _TURN])
    count = 0
    for row in range(len(matches)):
        turn, zooms = (
            abs(matches[row, _TURN] - matches[anchor, _TURN]),
            matches[row, _ZOOM] - matches[anchor, _ZOOM],
        )
        if taken[row] or min(turn, 2 * math.pi - turn) > _MAX_TURN or abs(zooms) > _MAX_ZOOM:
            continue
        u, v = (
            matches[row, QUERY_X] - matches[anchor, QUERY_X],
            matches[row, QUERY_Y] - matches[anchor, QUERY_Y],
        )
        local[count, 0], local[count, 1] = cosine * u - sine * v, sine * u + cosine * v
        local[count, 2], local[count, 3] = (
            matches[row, X] - matches[anchor, X],
            matches[row, Y] - matches[anchor, Y],
        )
        local[count, 4], local[count, 5] = matches[row, _TOLERANCE], row
        count += 1
    return count


@kernel
def _fit_of(local: F64, row: int, model: F64, slack: float) -> float:
    """Tukey's weight: 1 for a match that the model predicts exactly, 0 beyond its tolerance."""
    u, v = local[row, 0], local[row, 1]
    depth = model[6] * u + model[7] * v + 1
    dx = (model[0] * u + model[1] * v + model[2]) / depth - local[row, 2]
    dy = (model[3] * u + model[4] * v + model[5]) / depth - local[row, 3]
    miss = (dx * dx + dy * dy) / (local[row, 4] + slack * math.sqrt(u * u + v * v)) ** 2
    return float((1 - miss) ** 2) if miss < 1 and depth > 0 else 0.0


@kernel
def _solve(system: F64, solution: F64) -> None:
    """system: (n, n + 1), a positive definite matrix beside its right-hand side. It is destroyed."""
    size = len(solution)
    for pivot in range(size):
        for row in range(size):
            factor = system[row, pivot] / system[pivot, pivot] if row != pivot else 0.0
            for column in range(pivot, size + 1):
                system[row, column] -= factor * system[pivot, column]
    for row in range(size):
        solution[row] = system[row, size] / system[row, row]


@kernel
def _grow(local: F64, count: int, model: F64) -> None:
    """Refits `model`, the first eight entries of a homography, while the tolerance tightens."""
    system, equation = np.empty((8, 9)), np.empty(9)
    for slack in _SLACK:
        system[:] = 0
        used = 0
        for row in range(count):
            weight = _fit_of(local, row, model, slack) / local[row, 4] ** 2
            used += weight > 0
            for axis in range(2 if weight else 0):
                u, v, target = local[row, 0], local[row, 1], local[row, 2 + axis]
                equation[:] = 0
                equation[3 * axis], equation[3 * axis + 1], equation[3 * axis + 2] = u, v, 1
                equation[6], equation[7], equation[8] = -u * target, -v * target, target
                for i in range(8):
                    for j in range(9):
                        system[i, j] += weight * equation[i] * equation[j]
        # Priors, so that two or three matches still give the similarity that their keypoints suggest.
        free = used >= _MIN_FOR_PERSPECTIVE and slack < 0.1
        for i, stiffness in enumerate((4.0, 4.0, 1e-6, 4.0, 4.0, 1e-6)):
            system[i, i] += stiffness
        system[0, 8] += 4.0
        system[4, 8] += 4.0
        system[6, 6] += 1e6 if free else 1e14
        system[7, 7] += 1e6 if free else 1e14
        _solve(system, model)


@kernel
def _best_model(matches: F32, anchors: I64, taken: Bool) -> tuple[int, F64, Bool]:
    """The anchor, the model around it and the inliers that explain the most matches not yet taken."""
    local, identity = np.empty((len(matches), 6)), np.array([1.0, 0, 0, 0, 1, 0, 0, 0])
    promise = np.zeros(len(anchors))
    for i, anchor in enumerate(anchors):
        for row in range(0 if taken[anchor] else _around(matches, anchor, taken, local)):
            promise[i] += math.sqrt(_fit_of(local, row, identity, _SLACK[0]))
    best, best_model, best_fit = -1, identity, 0.0
    inliers = np.zeros(len(matches), np.bool_)
    for _ in range(_GROWN):
        i = int(np.argmax(promise))
        if promise[i] < 1.2:
            break
        promise[i] = 0
        model, count = identity.copy(), _around(matches, anchors[i], taken, local)
        _grow(local, count, model)
        fits = np.zeros(len(matches))
        for row in range(count):
            fits[int(local[row, 5])] = _fit_of(local, row, model, 0.0)
        if fits.sum() > best_fit:
            best, best_model, best_fit, inliers = anchors[i], model, fits.sum(), fits > 0
        for other in range(len(anchors)):
            promise[other] *= 0.5 if fits[anchors[other]] else 1.0
    return best, best_model, inliers


def _homography(anchor: list[float], model: F64) -> F64:
    zoom = 2 ** anchor[_ZOOM]
    cosine, sine = zoom * math.cos(anchor[_TURN]), zoom * math.sin(anchor[_TURN])
    u, v = anchor[QUERY_X], anchor[QUERY_Y]
    to_local = np.array(
        [[cosine, -sine, sine * v - cosine * u], [sine, cosine, -sine * u - cosine * v], [0, 0, 1]]
    )
    from_local = np.array([[1, 0, anchor[X]], [0, 1, anchor[Y]], [0, 0, 1]])
    return np.asarray(from_local @ np.append(model, 1).reshape(3, 3) @ to_local)


@kernel
def _distinct(matches: F32) -> F32:
    """Keypoints come in twins with two angles, and one query feature can match many."""
    keep = np.ones(len(matches), np.bool_)
    for row in range(len(matches)):
        for earlier in range(row):
            in_query = abs(matches[row, QUERY_X] - matches[earlier, QUERY_X]) + abs(
                matches[row, QUERY_Y] - matches[earlier, QUERY_Y]
            )
            keep[row] &= in_query > 3
    return matches[keep]


def alignments(
    query_points: F32, query_vectors: F32, points: F32, vectors: F32, min_inliers: int
) -> list[Alignment]:
    """The best supported first. No two share a match."""
    matches = _match(query_points, query_vectors, basis.signs(query_vectors), points, vectors)
    taken = np.zeros(len(matches), np.bool_)
    by_doubt = np.argsort(matches[:, _DOUBT])
    found: list[Alignment] = []
    while len(found) < _ALIGNMENTS and len(anchors := by_doubt[~taken[by_doubt]][:_ANCHORS]):
        anchor, model, inliers = _best_model(matches, anchors, taken)
        taken |= inliers
        support = _distinct(matches[inliers])
        if len(support) < min_inliers:
            break
        found.append(Alignment(_homography(matches[anchor].tolist(), model), support))
    return found
