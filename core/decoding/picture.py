"""The steps from bytes to a picture."""

import io
import math
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from replik.core.arrays import U8
from replik.core.errors import InputError


@dataclass(frozen=True)
class Picture:
    """Upright, opaque RGB `pixels`, maybe reduced, and the size of the upright original."""

    pixels: U8
    width: int
    height: int
    format: str
    multi_frame: bool


def decode(data: bytes, min_area: int) -> Picture:
    """Decode the first frame to at least `min_area` pixels, or raise InputError."""
    if not data:
        raise InputError("empty", "the file is empty")
    try:
        image = Image.open(io.BytesIO(data))
        upright = ImageOps.exif_transpose(image).convert("RGB")
    except Exception as error:
        raise InputError("corrupt", str(error)) from error
    factor = max(1, math.isqrt(upright.width * upright.height // min_area))
    return Picture(np.asarray(upright.reduce(factor)), *upright.size, image.format or "", False)
