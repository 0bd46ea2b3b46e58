"""A query picture, and the ways of looking at it that a search goes through."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from replik.core.arrays import F32, F64, U8
from replik.core.decoding import decode
from replik.core.features import basis, extraction
from replik.core.features.content import DECODED_SHARE, FEATURES, WORKING_AREA, Content
from replik.core.features.extraction import Features
from replik.core.results import Effort
from replik.core.search.descreening import descreened


@dataclass(frozen=True)
class Lens:
    """How to take features from a query."""

    area: int  # of the working plane
    features: int
    probes: int  # words per feature
    stretch: float = 1.0  # of the width against the height
    negative: bool = False
    descreen: bool = False

    @property
    def sees_wholes(self) -> bool:
        """Whether its description of the whole picture is one that no earlier lens has given."""
        return self in (PLAIN, AS_INDEXED) or self.descreen


PLAIN = Lens(640 * 480, 800, probes=3)
MAGNIFIER = Lens(1024 * 768, 2500, probes=3)  # for a copy that is a small part of the query
AS_INDEXED = Lens(WORKING_AREA, FEATURES, probes=1)
# In the order in which a thorough search tries them, until one finds a copy.
LENSES: dict[Effort, tuple[Lens, ...]] = {
    "fast": (PLAIN,),
    "thorough": (
        PLAIN,
        replace(PLAIN, negative=True),
        Lens(256 * 192, 250, probes=10),  # only the coarse structure survives noise, blocks and screens
        MAGNIFIER,
        Lens(384 * 288, 500, probes=5, descreen=True),
        Lens(512 * 384, 500, probes=3, stretch=2.0),
        Lens(512 * 384, 500, probes=3, stretch=0.5),
    ),
}


def scaling(source: tuple[int, int], target: tuple[int, int]) -> F64:
    """Maps pixel centres of a picture of one size onto the same picture at another."""
    x, y = target[0] / source[0], target[1] / source[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


@dataclass(frozen=True)
class View:
    """The features of a picture at [0], and those of its mirror image at [1]."""

    lens: Lens
    keypoints: F32  # (2, n, 4)
    vectors: F32  # (2, n, 64)
    size: tuple[int, int]

    @classmethod
    def of(cls, features: Features, lens: Lens) -> "View":
        keypoints, vectors = np.stack([features.keypoints] * 2), np.stack([features.vectors] * 2)
        keypoints[1, :, 0] = features.width - 1 - keypoints[1, :, 0]
        keypoints[1, :, 3] = np.pi - keypoints[1, :, 3]
        vectors[1] *= basis.load().mirror
        if lens.negative:
            keypoints[:, 1:, 3] += np.pi
            vectors[:, 1:] *= basis.load().negative
        return cls(lens, keypoints, vectors, (features.width, features.height))

    def from_original(self, size: tuple[int, int], mirrored: bool) -> F64:
        flip = np.array([[-1, 0, self.size[0] - 1], [0, 1, 0], [0, 0, 1]]) if mirrored else np.eye(3)
        return np.asarray(flip @ scaling(size, self.size), np.float64)


@dataclass(frozen=True)
class Pixels:
    """A whole upright picture, perhaps smaller than its original."""

    colour: U8  # (height, width, 3)
    original: tuple[int, int]

    @cached_property
    def grey(self) -> U8:
        return extraction.grey(self.colour)

    @property
    def size(self) -> tuple[int, int]:
        return self.colour.shape[1], self.colour.shape[0]

    def descreened(self) -> "Pixels | None":
        cleaned = descreened(self.colour)
        return None if cleaned is None else Pixels(cleaned, self.original)


class Query:
    """Decodes and extracts only as far as the search goes."""

    def __init__(self, sha256: bytes, load: Callable[[int], Pixels]) -> None:
        """`load` gives the picture with at least so many pixels, if it has them."""
        self.sha256 = sha256
        self._load = load
        self._pixels = {PLAIN: load(_decoded_area(PLAIN))}
        self._features: dict[Lens, Features] = {}
        self._views: dict[Lens, View] = {}
        self.size = self._pixels[PLAIN].original

    @classmethod
    def of(cls, data: bytes) -> "Query":
        def load(min_area: int) -> Pixels:
            picture = decode(data, min_area)
            return Pixels(picture.pixels, (picture.width, picture.height))

        return cls(hashlib.sha256(data).digest(), load)

    @classmethod
    def of_stored(cls, content: Content) -> "Query":
        """The stored features stand in for the plain view, and the preview for the pixels."""
        pixels = Pixels(content.pixels(), (content.header.width, content.header.height))
        query = cls(content.header.sha256, lambda _: pixels)
        query._features[PLAIN] = query._features[AS_INDEXED] = content.features()
        return query

    @property
    def blank(self) -> bool:
        return self.features(PLAIN).blank

    def pixels(self, lens: Lens) -> Pixels:
        if lens not in self._pixels:
            self._pixels[lens] = self._through(lens, self._pixels[PLAIN])
        return self._pixels[lens]

    def _through(self, lens: Lens, plain: Pixels) -> Pixels:
        if lens.negative:
            return Pixels(255 - plain.colour, self.size)
        if lens.descreen:
            # With no pattern to take off, this lens would show nothing new: a blank has no features.
            return plain.descreened() or Pixels(np.zeros((1, 1, 3), np.uint8), self.size)
        sharper = lens.area > PLAIN.area and plain.size != self.size
        return self._load(_decoded_area(lens)) if sharper else plain

    def features(self, lens: Lens) -> Features:
        lens = replace(lens, negative=False)
        if lens not in self._features:
            size = extraction.size_for(lens.area, lens.stretch * self.size[0] / self.size[1])
            self._features[lens] = extraction.extract(self.pixels(lens).grey, size, lens.features)
        return self._features[lens]

    def view(self, lens: Lens) -> View:
        if lens not in self._views:
            self._views[lens] = View.of(self.features(lens), lens)
        return self._views[lens]


def _decoded_area(lens: Lens) -> int:
    return round(lens.area * DECODED_SHARE)
