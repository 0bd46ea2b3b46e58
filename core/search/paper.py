"""The asymmetric distance between bags of words (Pönitz et al., section 3.3), from the postings.

    d = 1 - q . b + F_LOST * sum(b_i w_i where q_i = 0) + F_NEW * sum(q_i w_i where b_i = 0)

The paper defines neither the normalization nor the weights. Here a bag's frequencies sum to 1, and
w_i = ln(N / n_i), where n_i of the N searchable pictures have word i. A word that none has counts as n_i = 1.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from replik.core.arrays import F64, I32, I64, Bool
from replik.core.features.content import WHOLE_SCALE
from replik.core.jit import kernel
from replik.core.store import segments as layout
from replik.core.store.database import Transaction
from replik.core.store.postings import CONTENT, IMAGE, POSE, Postings
from replik.core.store.records import number_key
from replik.core.store.segments import Segment

F_LOST = 10.0
F_NEW = 100.0


@kernel
def _runs(words: I32, images: I64) -> tuple[I32, I64, I64]:
    """Each (word, image) once, with how often it occurs. Equal pairs are neighbours."""
    counts = np.zeros(len(words), np.int64)
    first = 0
    for i in range(len(words)):
        first = first if words[i] == words[first] and images[i] == images[first] else i
        counts[first] += 1
    return words[counts > 0], images[counts > 0], counts[counts > 0]


@dataclass(frozen=True)
class Bags:
    """The bags of all searchable pictures in one snapshot. Building it reads every posting twice."""

    segments: Sequence[Segment]
    contents: I64  # (images,), over all segments
    alive: Bool  # (images,)
    weights: F64  # (words,)
    lengths: F64  # (images,): features
    weighted_sums: F64  # (images,): sum(b_i w_i)
    norms: F64  # (images,): the Euclidean length of (b_i w_i)

    @classmethod
    def of(cls, txn: Transaction, segments: Sequence[Segment], vocabulary: int) -> "Bags":
        contents = np.concatenate([np.empty(0, np.int64), *(each.images[:, CONTENT] for each in segments)])
        alive = np.array([number_key(content) in txn.contents for content in contents.tolist()], np.bool_)
        documents, lengths = np.zeros(vocabulary), np.zeros(len(contents))
        for words, images, counts in _occurrences(segments, vocabulary):
            np.add.at(documents, words[alive[images]], 1.0)
            np.add.at(lengths, images, counts.astype(np.float64))
        weights = np.log(max(alive.sum(), 1) / np.maximum(documents, 1))
        sums, squares = np.zeros((2, len(contents)))
        for words, images, counts in _occurrences(segments, vocabulary):
            weighted = counts / lengths[images] * weights[words]
            np.add.at(sums, images, weighted)
            np.add.at(squares, images, weighted**2)
        return cls(segments, contents, alive & (lengths > 0), weights, lengths, sums, np.sqrt(squares))

    def _shared(self, query_words: I32) -> Iterator[tuple[I64, F64, F64, F64]]:
        """For the words that a stored bag shares with the query: its image, q_i, b_i and w_i."""
        query = np.bincount(query_words, minlength=len(self.weights)) / len(query_words)
        first_image = 0
        for segment in self.segments:
            words, images, counts = _counted(segment.lists(np.unique(query_words)), first_image)
            yield images, query[words], counts / self.lengths[images], self.weights[words]
            first_image += len(segment.images)

    def distances(self, query_words: I32) -> F64:
        """Starts from the distance of bags with no word in common, less what each shared one saves."""
        distances = 1 + F_LOST * self.weighted_sums + F_NEW * self.weights[query_words].mean()
        for images, q, b, w in self._shared(query_words):
            np.subtract.at(distances, images, q * b + F_LOST * b * w + F_NEW * q * w)
        return np.where(self.alive, distances, np.inf)

    def cosine_distances(self, query_words: I32) -> F64:
        """Plain tf-idf, which the paper sets out to beat."""
        products = np.zeros(len(self.contents))
        for images, q, b, w in self._shared(query_words):
            np.add.at(products, images, q * b * w * w)
        words, counts = np.unique(query_words, return_counts=True)
        norm = np.linalg.norm(counts / len(query_words) * self.weights[words])
        return np.where(self.alive, 1 - products / np.maximum(norm * self.norms, 1e-30), np.inf)


def _counted(postings: Postings, first_image: int) -> tuple[I32, I64, I64]:
    local = postings.where(postings.details[:, POSE] >> 8 != WHOLE_SCALE)
    return _runs(local.words, local.details[:, IMAGE].astype(np.int64) + first_image)


def _occurrences(segments: Sequence[Segment], vocabulary: int) -> Iterator[tuple[I32, I64, I64]]:
    first_image = 0
    for segment in segments:
        for words in layout.word_ranges(vocabulary, segment.size):
            yield _counted(segment.lists(words), first_image)
        first_image += len(segment.images)
