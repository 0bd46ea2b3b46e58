"""What kind of thing it is that differs between two aligned pictures: an overlay, a subject, a filling."""

from dataclasses import dataclass

import cv2
import numpy as np

from replik.core.arrays import F32, U8
from replik.core.search.cells import Cells
from replik.core.search.tones import strongest_channel, tone_mapping

_DIFFERENT = 28  # levels in any channel


def _morphed(mask: U8, *steps: tuple[int, int]) -> U8:
    for operation, side in steps:
        mask = np.asarray(cv2.morphologyEx(mask, operation, np.ones((side, side), np.uint8)), np.uint8)
    return mask


def _colours(picture: U8, mask: U8, bins: int) -> F32:
    counts = np.asarray(
        cv2.calcHist([picture], [0, 1, 2], mask, [bins] * 3, [0, 256] * 3), np.float32
    ).ravel()
    return np.asarray(counts / (counts.sum() + 1), np.float32)


def _rim_in_both(pictures: tuple[U8, U8], apart: U8, inside: U8) -> float:
    blobs = _morphed(apart, (cv2.MORPH_OPEN, 5), (cv2.MORPH_CLOSE, 11))
    rim = _morphed(blobs, (cv2.MORPH_GRADIENT, 3)) & _morphed(inside, (cv2.MORPH_ERODE, 5))
    edges = (strongest_channel(_morphed(each, (cv2.MORPH_GRADIENT, 3))) for each in pictures)
    weaker, stronger = sorted(cv2.mean(each, rim)[0] * cv2.countNonZero(rim) for each in edges)
    return weaker / (stronger + 500) * min(1, 20 * cv2.countNonZero(blobs) / cv2.countNonZero(inside))


@dataclass(frozen=True)
class Difference:
    """Each measure runs from 0 to 1, and is 0 where nothing differs."""

    # An overlay's rim is an edge in one picture only. Two different things each bring their own.
    rim_in_both: float = 0
    # How much less one picture's differing part has the shared part's colours: then it is an overlay.
    covered: float = 0
    solid: float = 0  # whether there is a differing region thicker than a line of text
    swapped: float = 0  # how far thick regions hold the same colours in both, as when something has moved

    @classmethod
    def of(cls, a: U8, b: U8, inside: U8, cells: Cells) -> "Difference":
        mapping = tone_mapping(cells.colour_b, cells.colour_a, cells.trust, curved=False)[0].T
        b = np.asarray(cv2.transform(b, mapping * (1, 1, 1, 255) + np.eye(3, 4)), np.uint8)
        distance = cv2.blur(strongest_channel(np.asarray(cv2.absdiff(a, b), np.uint8)), (3, 3))
        apart = (distance > _DIFFERENT) & inside
        own = _morphed(apart, (cv2.MORPH_OPEN, 2), (cv2.MORPH_CLOSE, 7))
        shared = _colours(b, inside & (1 - _morphed(own, (cv2.MORPH_DILATE, 3))), 6)
        # The Bhattacharyya coefficient.
        foreign, kindred = sorted(float(np.sqrt(_colours(each, own, 6) * shared).sum()) for each in (a, b))
        solid = _morphed(apart, (cv2.MORPH_OPEN, 7), (cv2.MORPH_CLOSE, 3))
        return cls(
            rim_in_both=_rim_in_both((a, b), apart, inside),
            covered=kindred - foreign,
            solid=min(
                1, 20 * cv2.countNonZero(_morphed(solid, (cv2.MORPH_OPEN, 17))) / cv2.countNonZero(inside)
            ),
            swapped=float(np.minimum(_colours(a, solid, 8), _colours(b, solid, 8)).sum()),
        )
