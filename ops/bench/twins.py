"""Sources that are plainly one picture saved twice. Public sets hold many, and each would count as false.

The test is the correlation of whole thumbnails, which owes nothing to the finders being measured. It
misses duplicates that are cropped or mirrored, so look at the false matches that remain.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from replik.core.arrays import F32, Bool
from replik.core.decoding import decode

_SIDE = 20
_SAME = 0.95
_ROWS = 1024


def thumbnail(data: bytes) -> F32:
    """Of unit length, and without the slow shading that any two landscapes have in common."""
    grey = cv2.cvtColor(decode(data, (4 * _SIDE) ** 2).pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    small = cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    detail = (small - cv2.GaussianBlur(small, (0, 0), 2)).ravel()
    return np.asarray(detail / (np.linalg.norm(detail) + 1e-6), np.float32)


def repeated(thumbnails: Sequence[F32]) -> Bool:
    """For each, whether an earlier one shows the same picture."""
    stacked, repeats = np.array(thumbnails), np.zeros(len(thumbnails), np.bool_)
    for start in range(0, len(stacked), _ROWS):
        alike = stacked[start : start + _ROWS] @ stacked[: start + _ROWS].T > _SAME
        repeats[start : start + _ROWS] = np.tril(alike, start - 1).any(axis=1)
    return repeats
