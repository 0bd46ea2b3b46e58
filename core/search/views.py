"""A query picture, and the ways of looking at it that a search goes through."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from replik.core.arrays import F32, F64
from replik.core.decoding import decode
from replik.core.features import basis, extraction
from replik.core.features.content import DECODED_SHARE, FEATURES, WORKING_AREA, Content
from replik.core.features.extraction import Features
from replik.core.results import Effort
from replik.core.search import insets
from replik.core.search.outline import scaling
from replik.core.search.pixels import Pixels, without_stripes

Subject = Literal["whole", "inset", "unstriped"]


@dataclass(frozen=True)
class Lens:
    """How to take features from a query."""

    area: int  # of the working plane
    features: int
    probes: int  # words per feature
    long_shots: int = 0  # weak candidates that are verified
    subject: Subject = "whole"
    stretch: float = 1.0  # of the width against the height
    negative: bool = False

    @property
    def sees_wholes(self) -> bool:
        """Whether its description of the whole picture is one that no earlier lens has given."""
        return self in (PLAIN, AS_INDEXED) or self.subject != "whole"


# With fewer features or a smaller plane, the query's small crops in the index would be missed.
PLAIN = Lens(WORKING_AREA, 600, probes=2, long_shots=3)
MAGNIFIER = Lens(960 * 720, 1600, probes=2, long_shots=2)  # for a copy that is a small part of the query
AS_INDEXED = Lens(WORKING_AREA, FEATURES, probes=1)
# In the order in which a thorough search tries them, until one finds a copy.
LENSES: dict[Effort, tuple[Lens, ...]] = {
    "fast": (PLAIN,),
    "thorough": (
        PLAIN,
        Lens(384 * 288, 400, probes=4, long_shots=2, subject="inset"),
        # Few queries have stripes, so this lens can afford more.
        Lens(384 * 288, 400, probes=10, long_shots=8, subject="unstriped"),
        # Only the coarse structure survives noise, blocks and screens.
        Lens(256 * 192, 250, probes=10, long_shots=3),
        Lens(PLAIN.area, 200, probes=2, negative=True),
        MAGNIFIER,
        Lens(384 * 288, 250, probes=2, long_shots=1, stretch=2.0),
        Lens(384 * 288, 250, probes=2, long_shots=1, stretch=0.5),
    ),
}


@dataclass(frozen=True)
class View:
    """The features of a picture at [0], and those of its mirror image at [1]."""

    pixels: Pixels
    keypoints: F32  # (2, n, 4)
    vectors: F32  # (2, n, 64)
    size: tuple[int, int]

    @classmethod
    def of(cls, pixels: Pixels, features: Features) -> "View":
        keypoints, vectors = np.stack([features.keypoints] * 2), np.stack([features.vectors] * 2)
        keypoints[1, :, 0] = features.width - 1 - keypoints[1, :, 0]
        keypoints[1, :, 3] = np.pi - keypoints[1, :, 3]
        vectors[1] *= basis.load().mirror
        return cls(pixels, keypoints, vectors, (features.width, features.height))

    def negative(self, count: int) -> "View":
        """Of its strongest features."""
        keypoints, vectors = self.keypoints[:, :count].copy(), self.vectors[:, :count].copy()
        keypoints[:, 1:, 3] += np.pi
        vectors[:, 1:] *= basis.load().negative
        return View(replace(self.pixels, colour=255 - self.pixels.colour), keypoints, vectors, self.size)

    def from_original(self, mirrored: bool) -> F64:
        left, top, right, bottom = self.pixels.window
        shift = np.array([[1, 0, -left], [0, 1, -top], [0, 0, 1]])
        flip = np.array([[-1, 0, self.size[0] - 1], [0, 1, 0], [0, 0, 1]]) if mirrored else np.eye(3)
        return np.asarray(flip @ scaling((right - left, bottom - top), self.size) @ shift, np.float64)


class Query:
    """Decodes and extracts only as far as the search goes."""

    def __init__(self, sha256: bytes, load: Callable[[int], Pixels]) -> None:
        """`load` gives the picture with at least so many pixels, if it has them."""
        self.sha256 = sha256
        self._load = load
        self.pixels = load(round(PLAIN.area * DECODED_SHARE))
        self.size = self.pixels.original
        self._views: dict[Lens, View | None] = {}

    @classmethod
    def of(cls, data: bytes) -> "Query":
        def load(min_area: int) -> Pixels:
            picture = decode(data, min_area)
            return Pixels(picture.pixels, (picture.width, picture.height))

        return cls(hashlib.sha256(data).digest(), load)

    @classmethod
    def of_stored(cls, content: Content) -> "Query":
        """The stored features stand in for the plain view, and the preview for the pixels."""
        pixels = Pixels.of_stored(content)
        query = cls(content.header.sha256, lambda _: pixels)
        query._views[PLAIN] = query._views[AS_INDEXED] = (
            None if content.header.blank else View.of(pixels, content.features())
        )
        return query

    @property
    def blank(self) -> bool:
        return self.view(PLAIN) is None

    def view(self, lens: Lens) -> View | None:
        """None if the lens shows nothing: the picture is blank, or has no inset, or no stripes."""
        if lens not in self._views:
            self._views[lens] = self._through(lens)
        return self._views[lens]

    def _through(self, lens: Lens) -> View | None:
        if lens.negative:
            return (plain := self.view(PLAIN)) and plain.negative(lens.features)
        if (pixels := self._subject(lens)) is None:
            return None
        left, top, right, bottom = pixels.window
        size = extraction.size_for(lens.area, lens.stretch * (right - left) / (bottom - top))
        features = extraction.extract(pixels.grey[pixels.rows_and_columns], size, lens.features)
        return None if features.blank else View.of(pixels, features)

    def _subject(self, lens: Lens) -> Pixels | None:
        if lens.subject == "inset":
            return self._inset
        if lens.subject == "unstriped":
            return without_stripes(self.pixels, self._inset)
        return self._sharper if lens.area > PLAIN.area else self.pixels

    @cached_property
    def _sharper(self) -> Pixels:
        return (
            self.pixels
            if self.pixels.size == self.size
            else self._load(round(MAGNIFIER.area * DECODED_SHARE))
        )

    @cached_property
    def _inset(self) -> Pixels | None:
        return (part := insets.find(self.pixels.colour)) and replace(self._sharper, part=part)
