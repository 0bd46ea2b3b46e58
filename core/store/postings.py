"""Postings: what a search needs to know of each stored feature."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from replik.core.arrays import I32, I64, U16, U32, U64, Bool
from replik.core.codebook.training import INDEX_BEAM
from replik.core.codebook.tree import Codebook
from replik.core.features import basis
from replik.core.features.content import Content

# The columns of `details`. A position is x | y << 8 in 256ths of the picture, a pose angle | scale << 8.
IMAGE, POSITION, POSE = range(3)
# The columns of a table of images.
CONTENT, WORKING_WIDTH, WORKING_HEIGHT = range(3)


class Postings(NamedTuple):
    words: I32  # (n,)
    signatures: U64  # (n,)
    details: U16  # (n, 3); IMAGE is a row of the segment's table of images

    @classmethod
    def joined(cls, parts: Sequence["Postings"]) -> "Postings":
        """Sorted by word. Within a word, the order of the parts is kept."""
        postings = cls(*map(np.concatenate, zip(*parts, strict=True)))
        places = postings.words.astype(np.int64) << 32 | np.arange(len(postings.words))
        return postings.take(np.sort(places) & 0xFFFFFFFF)

    def take(self, rows: I64) -> "Postings":
        return Postings(self.words[rows], self.signatures[rows], self.details.take(rows, axis=0))

    def where(self, wanted: Bool) -> "Postings":
        return self if wanted.all() else self.take(np.flatnonzero(wanted))


def quantize(codebook: Codebook, contents: dict[int, Content], choices: int = 1) -> tuple[U32, Postings]:
    """The table of images (n, 3) and the postings for some contents, given by rising number.

    Each feature gets postings under its `choices` nearest words.
    """
    images = [(n, each.header.working_width, each.header.working_height) for n, each in contents.items()]
    vectors = basis.load().decode(np.concatenate([each.codes for each in contents.values()]))
    keypoints = np.concatenate([each.keypoints.view(np.uint16) for each in contents.values()]).reshape(-1, 3)
    words = codebook.nearest(vectors, choices, INDEX_BEAM + choices // 4)
    details = np.empty((len(vectors), 3), np.uint16)
    details[:, IMAGE] = np.repeat(np.arange(len(images)), [len(each.codes) for each in contents.values()])
    details[:, POSITION] = keypoints[:, 0] >> 8 | keypoints[:, 1] & 0xFF00
    details[:, POSE] = keypoints[:, 2]
    postings = Postings(
        words.ravel(), codebook.signatures(vectors, words).ravel(), details.repeat(choices, axis=0)
    )
    return np.array(images, np.uint32), Postings.joined([postings])
