"""Compiling every kernel, or loading it from numba's cache, before the first real picture."""

import tempfile

import cv2
import numpy as np

from replik.core import synthetic
from replik.core.arrays import U8
from replik.core.index import Index


def _jpeg(pixels: U8) -> bytes:
    return cv2.imencode(".jpg", pixels)[1].tobytes()


def warm_up() -> None:
    """Goes through a small store's whole life. A test makes sure that this reaches every kernel."""
    pictures = [synthetic.picture(seed, 160, 120) for seed in range(10)]
    half_covered = pictures[0].copy()
    half_covered[:, 70:] = pictures[1][::-1, 70:]
    striped = pictures[0].copy()
    striped[np.arange(120) % 16 < 8] //= 2
    with tempfile.TemporaryDirectory(prefix="replik-") as folder, Index(folder) as index:
        index.add_many((str(number), _jpeg(picture)) for number, picture in enumerate(pictures))
        index.retrain()
        index.query(_jpeg(half_covered), effort="fast")
        index.query(
            _jpeg(cv2.blur(pictures[0], (15, 15)).astype("u1"))
        )  # too few inliers to spare the pixels
        index.query(_jpeg(255 - striped))  # a negative takes a search through most lenses
        index.rank(_jpeg(pictures[0]))
        index.similar(_jpeg(pictures[0]))
        index.similar(_jpeg(pictures[0]), method="color")
