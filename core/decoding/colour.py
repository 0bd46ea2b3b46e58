"""Convert to sRGB, so that a print master or a wide-gamut photo looks like its copy on the web."""

import io
from functools import lru_cache
from itertools import product

import numpy as np
from PIL import Image, ImageCms

_MODES = {b"RGB ": "RGB", b"GRAY": "L", b"CMYK": "CMYK"}  # by the colour space in the profile's header
_UNNOTICED = 3  # levels of 255


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Convert an opaque image to RGB. A profile that is broken or does not fit it is ignored."""
    mode = _MODES.get(profile[16:20]) if isinstance(profile, bytes) else None
    # Grey pictures arrive as RGB when they have a palette or had alpha.
    fits = mode == image.mode or (mode == "L" and image.mode == "RGB" and _is_grey(image))
    if fits and (transform := _transform(profile, mode)):
        return transform.apply(image.convert(mode))
    return image if image.mode == "RGB" else image.convert("RGB")


def _is_grey(image: Image.Image) -> bool:
    return not np.ptp(np.asarray(image), axis=2).any()


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if the profile is unusable, or is one of the many spellings of sRGB."""
    try:
        transform = ImageCms.buildTransform(
            io.BytesIO(profile),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            ImageCms.Intent.RELATIVE_COLORIMETRIC,
            ImageCms.Flags.BLACKPOINTCOMPENSATION,
        )
    except ImageCms.PyCMSError:
        return None
    colours = np.array([list(product(range(0, 256, 51), repeat=3))], np.uint8)
    probe = Image.fromarray(colours).convert(mode)
    change = np.asarray(transform.apply(probe), np.int16) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > _UNNOTICED else None
