"""Shrink a loaded image by whole factors, ahead of every costly conversion."""

import math

from PIL import Image

# Conversions of a full-size picture run in bands of this size, so that they make no second copy of it.
BAND_PIXELS = 1 << 20


def reduction_factor(area: int, min_area: int) -> int:
    """The largest whole factor on both sides that leaves at least `min_area` pixels."""
    return max(1, math.isqrt(area // max(1, min_area)))


def reduce(image: Image.Image, factor: int) -> Image.Image:
    """Average blocks of `factor` pixels a side. Transparent images come back premultiplied, as RGBa."""
    if image.mode in ("RGB", "L", "CMYK", "LAB") and not image.has_transparency_data:
        return image.reduce(factor) if factor > 1 else image
    mode = "RGBa" if image.has_transparency_data else "L" if image.mode == "1" else "RGB"
    width, height = image.size
    reduced = Image.new(mode, (math.ceil(width / factor), math.ceil(height / factor)))
    rows = factor * max(1, BAND_PIXELS // (width * factor))
    for top in range(0, height, rows):
        band = image.crop((0, top, width, min(top + rows, height)))
        if mode == "RGBa" and band.mode not in ("RGBA", "RGBa"):
            band = band.convert("RGBA")
        reduced.paste(band.convert(mode).reduce(factor), (0, top // factor))
    return reduced


def trim_overhang(image: Image.Image, size: tuple[int, int], scale: int) -> Image.Image:
    """Make `image`, reduced by `scale`, span exactly `size`: its last blocks may reach past the edge."""
    width, height = size[0] / scale, size[1] / scale
    if (width, height) == image.size:
        return image
    return image.resize(image.size, Image.Resampling.BICUBIC, (0, 0, width, height))
