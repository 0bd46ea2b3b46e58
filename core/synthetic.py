"""Generated pictures with roughly the statistics of photographs: overlapping shapes of all sizes."""

import cv2
import numpy as np

from replik.core.arrays import F32, U8


def _clouds(rng: np.random.Generator, width: int, height: int) -> F32:
    """(height, width, 1) noise of unit variance, with a random mix of scales."""
    clouds = np.zeros((height, width), np.float32)
    slope = rng.uniform(0.0, 0.8)
    for cell in (2, 4, 8, 16, 32, 64):
        coarse = rng.standard_normal((height // cell + 2, width // cell + 2), np.float32)
        clouds += cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC) * cell**slope
    return np.asarray(clouds / clouds.std(), np.float32)[..., None]


def _draw_shape(canvas: U8, rng: np.random.Generator, upright: float) -> None:
    height, width = canvas.shape[:2]
    x, y = rng.uniform(0, width), rng.uniform(0, height)
    size = min(0.015 / rng.uniform(1e-6, 1) ** 0.6, 0.4) * max(width, height)
    colour = np.clip(rng.uniform(10, 245) + rng.normal(0, 30, 3), 0, 255).tolist()
    degrees = 0.0 if rng.random() < upright else rng.uniform(0, 180)
    box = ((x, y), (2 * size, 2 * size * rng.uniform(0.05, 1)), degrees)
    kind = rng.random()
    if kind < 0.35:
        cv2.ellipse(canvas, box, colour, -1, cv2.LINE_AA)
    elif kind < 0.65:
        cv2.fillConvexPoly(canvas, cv2.boxPoints(box).astype(np.int32), colour, cv2.LINE_AA)
    else:
        corners = rng.normal((x, y), size * 0.7, (rng.integers(3, 8), 2)).astype(np.int32)
        if kind < 0.9:
            cv2.fillPoly(canvas, [corners], colour, cv2.LINE_AA)
        else:
            cv2.polylines(canvas, [corners], False, colour, int(rng.integers(1, 5)), cv2.LINE_AA)


def picture(seed: int, width: int = 512, height: int = 384) -> U8:
    """(height, width, 3) RGB."""
    rng = np.random.default_rng(seed)
    canvas = np.full((height, width, 3), rng.uniform(40, 215, 3), np.uint8)
    upright = rng.uniform(0, 0.8)
    for _ in range(rng.integers(150, 700)):
        _draw_shape(canvas, rng, upright)
    shaded = canvas * (1 + rng.uniform(0.03, 0.25) * _clouds(rng, width, height))
    return np.clip(cv2.GaussianBlur(shaded, (0, 0), rng.uniform(0.4, 1.4)), 0, 255).astype(np.uint8)
