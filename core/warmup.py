"""Compiling every kernel, or loading it from numba's cache, before the first real picture."""

import tempfile

import cv2

from replik.core import synthetic
from replik.core.index import Index


def _jpeg(seed: int, crop: int = 0) -> bytes:
    return cv2.imencode(".jpg", synthetic.picture(seed, 160, 120)[crop:, crop:])[1].tobytes()


def warm_up() -> None:
    """Goes through a small store's whole life, so that no kernel is forgotten."""
    with tempfile.TemporaryDirectory(prefix="replik-") as folder, Index(folder) as index:
        index.add_many((str(seed), _jpeg(seed)) for seed in range(10))
        index.retrain()
        index.query(_jpeg(0, crop=60))
        index.rank(_jpeg(0))
        index.similar(_jpeg(0))
        index.similar(_jpeg(0), method="color")
