"""Edits that move pixels. Their strength is an argument, so that a figure can sweep it."""

import math

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from replik.ops.bench.edits.chance import Colour, position
from replik.ops.bench.edits.pictures import scaled


def crop(picture: Image.Image, share: float, rng: Generator) -> Image.Image:
    """Keep `share` of the area, at a random place and in roughly the same shape."""
    width_share = min(1.0, max(share, math.sqrt(share) * rng.uniform(0.85, 1.18)))
    width = max(1, round(picture.width * width_share))
    height = max(1, round(picture.height * share / width_share))
    left, top = position(rng, (width, height), picture.size)
    return picture.crop((left, top, left + width, top + height))


def rotate_and_crop(picture: Image.Image, degrees: float) -> Image.Image:
    """Rotate anticlockwise, and keep the largest centred rectangle of the same shape with no empty corner."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    elongation = max(picture.size) / min(picture.size)
    width, height = scaled(picture.size, 1 / (abs(cos) + elongation * abs(sin)))
    x = (picture.width - cos * width + sin * height) / 2
    y = (picture.height - sin * width - cos * height) / 2
    return picture.transform(
        (width, height), Image.Transform.AFFINE, (cos, -sin, x, sin, cos, y), Image.Resampling.BICUBIC
    )


def resize(picture: Image.Image, factor: float) -> Image.Image:
    return picture.resize(scaled(picture.size, factor), Image.Resampling.BICUBIC)


def shrink(picture: Image.Image, size: int) -> Image.Image:
    """Bring the long side down to `size` pixels. A smaller picture stays as it is."""
    return resize(picture, min(1.0, size / max(picture.size)))


def stretch(picture: Image.Image, factor: float, horizontal: bool) -> Image.Image:
    width, height = scaled(picture.size, factor)
    size = (width, picture.height) if horizontal else (picture.width, height)
    return picture.resize(size, Image.Resampling.BICUBIC)


def shear(picture: Image.Image, slope: float, horizontal: bool, fill: Colour) -> Image.Image:
    offsets = np.zeros((4, 2))
    if horizontal:
        offsets[2:, 0] = slope * picture.height
    else:
        offsets[1:3, 1] = slope * picture.width
    return move_corners(picture, offsets / picture.size, fill)


def move_corners(picture: Image.Image, offsets: np.ndarray, fill: Colour) -> Image.Image:
    """Warp by moving the corners, clockwise from the top left, by (4, 2) shares of the size."""
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * picture.size
    moved = corners + offsets * picture.size
    moved -= moved.min(axis=0)
    width, height = np.ceil(moved.max(axis=0)).astype(int).tolist()
    homography = cv2.getPerspectiveTransform(corners.astype(np.float32), moved.astype(np.float32))
    return Image.fromarray(
        cv2.warpPerspective(np.asarray(picture), homography, (width, height), borderValue=fill)
    )


def pad(picture: Image.Image, sides: int, top: int, bottom: int, fill: Colour) -> Image.Image:
    canvas = Image.new("RGB", (picture.width + 2 * sides, picture.height + top + bottom), fill)
    canvas.paste(picture, (sides, top))
    return canvas


def fit_share(picture: Image.Image, share: float, size: tuple[int, int]) -> Image.Image:
    """Resize to `share` of the area of `size`, or to less where the shape would not fit."""
    factor = math.sqrt(share * size[0] * size[1] / (picture.width * picture.height))
    return resize(picture, min(factor, size[0] / picture.width, size[1] / picture.height))


def paste_into(picture: Image.Image, host: Image.Image, share: float, rng: Generator) -> Image.Image:
    """Cover `share` of the host with the picture, at a random place. Transparent parts count as covering."""
    inset = fit_share(picture, share, host.size)
    result = host.copy()
    result.paste(inset, position(rng, inset.size, host.size), inset if inset.mode == "RGBA" else None)
    return result
