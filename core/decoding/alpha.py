"""Put a transparent picture on a ground on which it shows."""

import numpy as np
from PIL import Image, ImageChops

# A drawing counts as vanishing if white leaves it less than this share of the contrast it has on black.
_VANISHING = 0.25


def flatten(image: Image.Image) -> Image.Image:
    """Turn premultiplied RGBa into RGB: on white, or on black for a light drawing."""
    *colours, alpha = image.split()
    on_black = Image.merge("RGB", colours)
    if alpha.getextrema() == (255, 255):
        return on_black
    on_white = ImageChops.add(on_black, ImageChops.invert(alpha).convert("RGB"))
    return on_black if _contrast(on_white) < _VANISHING * _contrast(on_black) else on_white


def _contrast(image: Image.Image) -> int:
    """The sum of all edges. Unlike mean brightness, it lets a white shape with dark lines stay on white."""
    grey = np.asarray(image.convert("L"), np.int16)
    return sum(int(np.abs(np.diff(grey, axis=axis)).sum()) for axis in (0, 1))
