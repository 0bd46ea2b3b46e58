"""Edits that change the values of pixels and leave the layout alone."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageEnhance, ImageFilter

from replik.ops.bench.edits.pictures import scaled


def gaussian_blur(picture: Image.Image, sigma: float) -> Image.Image:
    """`sigma` is a share of the long side, so that it means the same at any resolution."""
    return picture.filter(ImageFilter.GaussianBlur(sigma * max(picture.size)))


def add_noise(picture: Image.Image, sigma: float, rng: Generator) -> Image.Image:
    """Add Gaussian noise of `sigma` grey levels, to each channel independently."""
    pixels = np.asarray(picture)
    noisy = rng.standard_normal(pixels.shape, dtype=np.float32)
    noisy *= sigma
    noisy += pixels
    return Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8))


def grade(picture: Image.Image, gamma: float, contrast: float, saturation: float) -> Image.Image:
    curve = [round(255 * (level / 255) ** gamma) for level in range(256)]
    picture = ImageEnhance.Contrast(picture.point(curve * 3)).enhance(contrast)
    return ImageEnhance.Color(picture).enhance(saturation)


def pixelate(picture: Image.Image, block: float) -> Image.Image:
    coarse = picture.resize(scaled(picture.size, 1 / block), Image.Resampling.BOX)
    return coarse.resize(picture.size, Image.Resampling.NEAREST)


def shuffle_pixels(picture: Image.Image, share: float, rng: Generator) -> Image.Image:
    """Let `share` of the pixels swap places across the whole picture."""
    pixels = np.array(picture).reshape(-1, 3)
    chosen = np.flatnonzero(rng.random(len(pixels)) < share)
    pixels[chosen] = pixels[rng.permutation(chosen)]
    return Image.fromarray(pixels.reshape(picture.height, picture.width, 3))
