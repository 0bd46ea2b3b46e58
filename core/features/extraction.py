"""From a decoded picture to its features, at a working size that does not depend on the file's."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from replik.core.arrays import F32, U8
from replik.core.features import basis, descriptors
from replik.core.features.sift import sift

# The sigma that marks the feature which describes the whole picture. No real keypoint is as large.
WHOLE_SIGMA = 2048.0

_MIN_SIDE, _MAX_SIDE = 16, 4096
_WHOLE_SIDE = 2 * (descriptors.SIDE + 2)
# A picture is blank if it spans fewer grey levels than this, once grain is averaged away.
_BLANK_RANGE = 3.0
_BLANK_SIDE = 96


@dataclass(frozen=True)
class Features:
    """Row 0 describes the whole picture, the rest are SIFT features. A blank picture has no rows."""

    keypoints: F32  # (n, 4): x, y and sigma in working pixels, angle in radians
    vectors: F32  # (n, 64)
    width: int  # of the working plane
    height: int

    @property
    def blank(self) -> bool:
        return not len(self.vectors)


def size_for(area: float, aspect: float) -> tuple[int, int]:
    """Width and height. The width is a multiple of 16, which keeps rows on cache lines."""
    width = min(max(16 * round(math.sqrt(area * aspect) / 16), _MIN_SIDE), _MAX_SIDE)
    return width, min(max(round(width / aspect), _MIN_SIDE), _MAX_SIDE)


def resized(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """OpenCV's area filter is slow at odd ratios, so halve while there is room, then interpolate."""
    while True:
        height, width = pixels.shape[:2]
        halved = (
            width // 2 if width >= 2 * size[0] else width,
            height // 2 if height >= 2 * size[1] else height,
        )
        if halved == (width, height):
            break
        pixels = cv2.resize(pixels, halved, interpolation=cv2.INTER_LINEAR)
    enlarging = size[0] > 1.5 * width or size[1] > 1.5 * height
    return cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC if enlarging else cv2.INTER_LINEAR)


def grey(pixels: U8) -> U8:
    """Luma, unless only colour carries the picture: then the channel that varies most."""
    luma = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)
    if not _is_flat(luma):
        return luma
    return np.ascontiguousarray(pixels[..., int(np.argmax(cv2.meanStdDev(pixels)[1]))])


def _is_flat(plane: U8) -> bool:
    if np.ptp(plane[::16, ::16]) > 64:
        return False
    size = (min(plane.shape[1], _BLANK_SIDE), min(plane.shape[0], _BLANK_SIDE))
    return bool(np.ptp(cv2.resize(plane, size, interpolation=cv2.INTER_AREA)) < _BLANK_RANGE)


def _describe_whole(plane: F32) -> F32:
    """One descriptor over all of the picture. It points down, so that it mirrors as the others do."""
    small = cv2.GaussianBlur(resized(plane, (_WHOLE_SIDE, _WHOLE_SIDE)), (0, 0), 1.5)
    centre = (_WHOLE_SIDE - 1) / 2
    point = np.array([[centre, centre, 2 / descriptors.STEP, 0]], np.float32)
    return descriptors.describe(np.asarray(small, np.float32)[None], point, np.full(1, np.pi / 2, np.float32))


def extract(luma: U8, size: tuple[int, int], count: int) -> Features:
    """At most `count` features of a grey picture, resized to `size`."""
    if _is_flat(luma):
        return Features(np.empty((0, 4), np.float32), np.empty((0, basis.DIMENSIONS), np.float32), *size)
    plane = resized(luma.astype(np.float32), size)
    keypoints, described = sift(plane, count - 1)
    whole = np.array([[(size[0] - 1) / 2, (size[1] - 1) / 2, WHOLE_SIGMA, np.pi / 2]], np.float32)
    vectors = basis.load().project(np.concatenate([_describe_whole(plane), described]))
    return Features(np.concatenate([whole, keypoints]), vectors, *size)
