"""Re-ranking by diffusion over a shortlist's neighbour graph (Zhou et al. 2003; Iscen et al. 2017).

Pictures of one kind form a chain of near neighbours even where its two ends look little alike.
"""

import numpy as np

from replik.core.arrays import F32, I64
from replik.core.jit import kernel

SHORTLIST = 1000
NEIGHBOURS = 15
ONE_SIDED = 0.1  # the weight of a link that is not returned; hubs attract many of those
ONWARD = 0.9  # the share of its mass that a picture passes on
_SEEDS = 10
_ROUNDS = 40  # ONWARD to this power is what the sum leaves out
_CEILING = 0.95  # of what the graph can give, so that near copies stay first


@kernel
def nearest_others(similarities: F32, count: int) -> I64:
    """(n, count): the columns of each row's largest values off the diagonal, largest first."""
    nearest = np.zeros((len(similarities), count), np.int64)
    best = np.empty(count, np.float32)
    for row in range(len(similarities)):
        best[:] = -np.inf
        for column in range(len(similarities)):
            value, at = similarities[row, column], count - 1
            if value > best[at] and column != row:
                while at and best[at - 1] < value:
                    best[at], nearest[row, at] = best[at - 1], nearest[row, at - 1]
                    at -= 1
                best[at], nearest[row, at] = value, column
    return nearest


@kernel
def _spread(nearest: I64, weights: F32, seeds: F32) -> F32:
    """Iterates f = seeds + ONWARD * W f, where each link counts in both directions."""
    mass = seeds.copy()
    for _ in range(_ROUNDS):
        arriving = np.zeros_like(mass)
        for row in range(len(nearest)):
            for link in range(nearest.shape[1]):
                other = nearest[row, link]
                arriving[row] += weights[row, link] * mass[other]
                arriving[other] += weights[row, link] * mass[row]
        mass = seeds + np.float32(ONWARD) * arriving
    return mass


def _affinity(similarities: F32) -> F32:
    return np.asarray(np.maximum(similarities, 0) ** 3, np.float32)


def diffuse(vectors: F32, seeds: F32, neighbours: int) -> F32:
    """The mass that reaches each of (n, d) unit vectors."""
    similarities = vectors @ vectors.T
    nearest = nearest_others(similarities, neighbours)
    rows = np.arange(len(vectors))[:, None]
    returned = (nearest[nearest] == rows[..., None]).any(axis=2)
    # A returned link is listed at both of its ends.
    weights = _affinity(similarities[rows, nearest]) * np.where(returned, 0.5, ONE_SIDED)
    degrees = weights.sum(axis=1) + np.bincount(nearest.ravel(), weights.ravel(), len(vectors)) + 1e-12
    return _spread(nearest, (weights / np.sqrt(degrees[rows] * degrees[nearest])).astype(np.float32), seeds)


def rescored(vectors: F32, similarities: F32) -> F32:
    """New scores for a shortlist that comes best first. None falls, so the list stays above the rest."""
    # In a small collection, the usual number of links would join everything with everything.
    neighbours = min(NEIGHBOURS, len(vectors) // 4)
    if not neighbours:
        return similarities
    seeds = _affinity(similarities)
    seeds[min(_SEEDS, neighbours) :] = 0
    mass = diffuse(vectors, seeds, neighbours)
    # Mass falls off by orders of magnitude. Its fourth root spans about the range that similarities do.
    support, floor = (mass / (mass.max() + 1e-12)) ** 0.25, max(similarities[-1], 0)
    return np.asarray(np.maximum(similarities, floor + (_CEILING - floor) * support), np.float32)
