"""Contents that stand in for pictures in a large store: real features, but no real picture's."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from replik.core.arrays import U8
from replik.core.features.content import POSITION_STEPS, Content

# The noise's share of each component's variance.
JITTER = 0.1

_LEVELS = 16


def _jitter_table(spread: float) -> U8:
    """[code byte << 8 | random byte] is the byte with both its levels moved. `spread` is their deviation.

    A level also shrinks towards the mean, so that the noise leaves each component's variance as it was.
    """
    middle = (_LEVELS - 1) / 2
    noise = np.array([NormalDist().inv_cdf((draw + 0.5) / _LEVELS) for draw in range(_LEVELS)]) * spread
    moved = middle + np.sqrt(1 - JITTER) * (np.arange(_LEVELS)[:, None] - middle) + np.sqrt(JITTER) * noise
    levels = np.clip(np.rint(moved), 0, _LEVELS - 1).astype(np.uint8)
    return np.asarray(levels[:, None, :, None] << 4 | levels[None, :, None, :], np.uint8).ravel()


class Filler:
    """Each content takes its shape and preview from one donor, and its features from all of them."""

    def __init__(self, donors: Sequence[Content], seed: int) -> None:
        self._donors, self._seed = donors, seed
        # Row 0 describes a whole picture, and must stay in its place.
        self._codes = np.concatenate([each.codes[1:] for each in donors])
        self._keypoints = np.concatenate([each.keypoints[1:] for each in donors])
        self._table = _jitter_table(float((self._codes[:100_000] % _LEVELS).std()))
        self._rng = np.random.default_rng(seed)

    def make(self, number: int) -> Content:
        donor = self._donors[number % len(self._donors)]
        rows = self._rng.integers(len(self._codes), size=len(donor.codes) - 1)
        keypoints = np.concatenate([donor.keypoints[:1], self._keypoints.take(rows)])
        keypoints["x"][1:], keypoints["y"][1:] = self._rng.integers(POSITION_STEPS, size=(2, len(rows)))
        # The donor's own signature would lead a search straight to the donor's pixels in this preview.
        whole = self._donors[(number + 1) % len(self._donors)].codes[:1]
        codes = np.concatenate([whole, self._codes.take(rows, axis=0)])
        draws = self._rng.bit_generator.random_raw(codes.size // 8).view(np.uint8).reshape(codes.shape)
        header = replace(donor.header, sha256=hashlib.sha256(b"%d %d" % (self._seed, number)).digest())
        return Content(
            header, keypoints, self._table.take(codes.astype(np.uint16) << 8 | draws), donor.preview
        )
