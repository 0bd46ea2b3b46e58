"""The pipeline an engineer assembles from stock parts: OpenCV RootSIFT, faiss, votes and MAGSAC."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import cv2
import numpy as np

from replik.core.arrays import F32, I64, U8
from replik.core.errors import InputError
from replik.ops.bench.edits import load_picture
from replik.ops.bench.peers.finder import Hit, describe_all, optional

LONGEST_SIDE = 800
INDEX_FEATURES = 500
QUERY_FEATURES = 1000
LISTS = 4096
PROBES = 8
NEIGHBOURS = 5
VERIFIED = 10
MIN_INLIERS = 15  # OpenCV's tutorial asks for 10 matches, COLMAP for 15 inliers

_TRAINING_PICTURES = 400  # enough for the 39 descriptors a list that faiss asks for
_MIN_TRAINING = 16  # descriptors: each 4-bit sub-quantizer has that many centres
_VOTE_WIDTH = 0.1  # in squared RootSIFT distance, about that of a true match
_TOLERANCE = 5.0  # pixels


class Features(NamedTuple):
    points: F32  # (n, 2)
    descriptors: F32  # (n, 128)


def _decode(data: bytes) -> U8:
    return np.asarray(load_picture(data, LONGEST_SIDE, "L"))


def _root_sift(grey: U8, count: int) -> Features:
    # Only when needed: in a forked child of a threaded OpenCV, the call can hang.
    if cv2.getNumThreads() > 1:
        cv2.setNumThreads(1)
    keypoints, found = cv2.SIFT.create(count).detectAndCompute(grey, None)
    if not keypoints:
        return Features(np.empty((0, 2), np.float32), np.empty((0, 128), np.float32))
    descriptors = np.asarray(found, np.float32)
    descriptors /= np.maximum(descriptors.sum(axis=1, keepdims=True), 1)
    return Features(np.asarray(cv2.KeyPoint.convert(keypoints), np.float32), np.sqrt(descriptors))


def extract(data: bytes) -> Features:
    """A picture's features for the index. Needs no `Baseline`, so any process can run it."""
    return _root_sift(_decode(data), INDEX_FEATURES)


class Baseline:
    """Use `add` alone, or `extract`, `train` and `add_features` to time the steps apart. One thread each."""

    name = "baseline"

    def __init__(self, lists: int = LISTS) -> None:
        self._faiss = optional("faiss")
        self._lists = lists
        self._index: Any = None
        self._names: list[str] = []
        self._points: list[F32] = []

    @property
    def layout(self) -> str:
        return f"IVF{self._lists}_HNSW32,PQ32x4fsr"

    @property
    def method(self) -> str:
        return (
            f"OpenCV RootSIFT at {LONGEST_SIDE} px ({INDEX_FEATURES} features to index, {QUERY_FEATURES} to "
            f"query), faiss {self.layout} with {PROBES} probes and {NEIGHBOURS} neighbours, votes, MAGSAC on "
            f"the best {VERIFIED}, and again mirrored; accepts {MIN_INLIERS} inliers or more"
        )

    def train(self, samples: Sequence[Features]) -> None:
        """Start an empty index. A sample too small for the lists asked for gets fewer: see `layout`."""
        samples = samples[:_TRAINING_PICTURES]
        count = sum(len(sample.descriptors) for sample in samples)
        if count < _MIN_TRAINING:
            raise InputError("too_few_pictures", f"The baseline cannot train on {count} descriptors.")
        self._faiss.omp_set_num_threads(1)
        self._lists = min(self._lists, count // 8)
        self._index = self._faiss.index_factory(128, self.layout)
        self._index.cp.min_points_per_centroid = self._index.pq.cp.min_points_per_centroid = 1
        self._index.train(np.vstack([sample.descriptors for sample in samples]))
        self._index.nprobe = PROBES
        self._names, self._points = [], []

    def add_features(self, pictures: Sequence[tuple[str, Features]]) -> None:
        if self._index is None:
            raise InputError("not_trained", "Train the baseline before adding features to it.")
        if not pictures:
            return
        self._faiss.omp_set_num_threads(1)
        # An id is the picture's number in its high half and the feature's in its low half.
        ids = [
            np.arange(len(features.points)) + (number << 32)
            for number, (_, features) in enumerate(pictures, len(self._names))
        ]
        descriptors = np.vstack([features.descriptors for _, features in pictures])
        self._index.add_with_ids(descriptors, np.concatenate(ids))
        self._names += [name for name, _ in pictures]
        self._points += [features.points for _, features in pictures]

    def add(self, pictures: Iterable[tuple[str, bytes]]) -> None:
        """Extract and index. An untrained baseline first trains on the leading pictures."""
        described = describe_all(pictures, extract)
        while batch := list(islice(described, _TRAINING_PICTURES)):
            if self._index is None:
                self.train([features for _, features in batch])
            self.add_features(batch)

    def query(self, data: bytes) -> list[Hit]:
        if self._index is None:
            return []
        grey = _decode(data)
        verified = chain(self._search(grey), self._search(np.ascontiguousarray(grey[:, ::-1])))
        best: dict[int, float] = {}
        for score, number in sorted(verified, reverse=True):
            best.setdefault(number, score)
        return [Hit(self._names[number], score, score >= MIN_INLIERS) for number, score in best.items()]

    def _search(self, grey: U8) -> list[tuple[float, int]]:
        """(score, picture) for the best-voted pictures. A score counts inliers, and votes break ties."""
        points, descriptors = _root_sift(grey, QUERY_FEATURES)
        if not len(points):
            return []
        self._faiss.omp_set_num_threads(1)  # OpenMP keeps this setting for each thread
        distances, ids = self._index.search(descriptors, NEIGHBOURS)
        order = np.argsort(distances, axis=None)
        order = order[ids.ravel()[order] >= 0]
        asked, ids, distances = order // NEIGHBOURS, ids.ravel()[order], distances.ravel()[order]
        pictures, slots = np.unique(ids >> 32, return_inverse=True)
        votes = np.bincount(slots, np.exp(-distances / _VOTE_WIDTH))
        scored = []
        for slot in np.argsort(-votes)[:VERIFIED]:
            number, mine = int(pictures[slot]), slots == slot
            here, there = _one_to_one(asked[mine], ids[mine] & 0xFFFFFFFF)
            inliers = _inliers(points[here], self._points[number][there])
            scored.append((inliers + float(votes[slot] / (1 + votes[slot])), number))
        return scored


def _one_to_one(here: I64, there: I64) -> tuple[I64, I64]:
    """Keep each feature's first, closest match. Many matches to one point fit a collapsed homography."""
    keep = np.intersect1d(np.unique(here, return_index=True)[1], np.unique(there, return_index=True)[1])
    return here[keep], there[keep]


def _inliers(here: F32, there: F32) -> int:
    if len(here) < 4:
        return 0
    homography, mask = cv2.findHomography(here, there, cv2.USAC_MAGSAC, _TOLERANCE)
    return 0 if homography is None else int(np.count_nonzero(mask))
