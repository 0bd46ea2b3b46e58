"""Training a codebook level by level with kShifts, and judging one."""

from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from replik.core.arrays import F32, I64, U8
from replik.core.codebook import kshifts
from replik.core.codebook.tree import WORD_DIMENSIONS, Codebook
from replik.core.features import basis
from replik.core.limits import cores

SAMPLES_PER_WORD = 24
INDEX_BEAM = 2

_USUAL_WORDS, _MAX_WORDS = 1 << 14, 1 << 18
_TWO_LEVEL_WORDS = 1 << 15
_PASSES = 4
_SAMPLES_PER_CENTRE = 256  # more would not move a sphere's few centres further
_CHUNK = 1 << 16


def words_for(pictures: int, features: int) -> int:
    """The number of words grows with the collection, which keeps the posting lists short."""
    wanted = min(max(pictures // 2, _USUAL_WORDS), _MAX_WORDS)
    return max(min(wanted, features // SAMPLES_PER_WORD), 1)


def _leading(codes: U8) -> F32:
    return np.ascontiguousarray(basis.load().decode(codes)[:, :WORD_DIMENSIONS])


def _split(
    codes: U8, words_per_sample: float, levels_left: int, pool: Executor | None, members: I64, seed: int
) -> tuple[F32, list[I64]]:
    """One sphere's children and their members. Fuller spheres get more, which evens out the lists."""
    rng = np.random.default_rng(seed)
    count = min(max(round((len(members) * words_per_sample) ** (1 / levels_left)), 1), len(members))
    samples = _leading(codes[rng.permutation(members)[: count * _SAMPLES_PER_CENTRE]])
    centres = kshifts.kshifts(samples, count, _PASSES, rng, pool)
    chunks = np.split(members, range(_CHUNK, len(members), _CHUNK))
    assigned = np.concatenate([kshifts.nearest(_leading(codes[chunk]), centres, pool) for chunk in chunks])
    used, sizes = np.unique(assigned, return_counts=True)
    return centres[used], np.split(members[np.argsort(assigned)], np.cumsum(sizes)[:-1])


def train(codes: U8, words: int, seed: int = 0, depth: int | None = None) -> Codebook:
    """A codebook of about `words` words for (n, 32) compressed descriptors."""
    depth = depth or (2 if words <= _TWO_LEVEL_WORDS else 3)
    rng = np.random.default_rng(seed)
    centres, fans = [np.zeros((1, WORD_DIMENSIONS), np.float32)], [1]
    spheres = [np.arange(len(codes))]
    with ThreadPoolExecutor(cores()) as pool:
        for levels_left in range(depth, 0, -1):
            # The root spreads its assignments over the pool. Below it, whole spheres are spread.
            alone = len(spheres) == 1
            split = partial(_split, codes, words / len(codes), levels_left, pool if alone else None)
            parts = list(
                (map if alone else pool.map)(split, spheres, rng.integers(1 << 32, size=len(spheres)))
            )
            centres += [children for children, _ in parts]
            fans += [len(children) for children, _ in parts]
            spheres = [members for _, groups in parts for members in groups]
    return Codebook(np.concatenate(centres), np.cumsum(fans, dtype=np.int32), depth)


@dataclass(frozen=True)
class Fit:
    imbalance: float  # how many times longer than the average list the one is that a query meets
    distortion: float  # the mean squared distance to the word

    def is_worse_than(self, other: "Fit") -> bool:
        return self.imbalance > other.imbalance and self.distortion > other.distortion


def measure(codebook: Codebook, codes: U8) -> Fit:
    vectors = _leading(codes)
    words = codebook.nearest(vectors, 1, INDEX_BEAM)[:, 0]
    sizes = np.bincount(words)
    # The chance that two different samples share a word, which is unbiased however few there are.
    collisions = (sizes * (sizes - 1)).sum() / max(len(words) * (len(words) - 1), 1)
    distortion = np.square(vectors - codebook.words[words]).sum(axis=1).mean()
    return Fit(round(float(len(codebook) * collisions), 3), float(distortion))
