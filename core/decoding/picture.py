"""The steps from bytes to a picture, and the one place where library errors become InputError."""

import re
from dataclasses import dataclass

import numpy as np
from PIL import Image

from replik.core.arrays import U8
from replik.core.decoding.alpha import flatten
from replik.core.decoding.colour import to_srgb
from replik.core.decoding.formats import identify
from replik.core.decoding.frame import Frame
from replik.core.decoding.headers import ends_early
from replik.core.decoding.readers import read
from replik.core.decoding.reduction import reduce, reduction_factor, trim_overhang
from replik.core.errors import InputError
from replik.core.limits import MAX_BYTES, MAX_PIXELS

# By EXIF orientation. From 5 on, width and height change places.
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# The libraries tell these causes apart only in their messages.
_SAYS_MEMORY = re.compile(
    r"out of memory|insufficient memory|memory alloc(?!.*limit)|error -9", re.IGNORECASE
)
_SAYS_TRUNCATED = re.compile(r"truncated|not enough image data|reached EOF", re.IGNORECASE)


@dataclass(frozen=True)
class Picture:
    """The first frame of a picture file."""

    pixels: U8  # (h, w, 3) sRGB, C-contiguous, read-only, upright, opaque, maybe reduced
    width: int  # of the upright original
    height: int
    format: str
    multi_frame: bool  # whether the file has further frames or pages


def decode(data: bytes, min_area: int) -> Picture:
    """Decode a whole picture to at least `min_area` pixels, if it has that many.

    Raises InputError and nothing else. Threads may call this at once.
    """
    if not data:
        raise InputError("empty", "the file is empty")
    if len(data) > MAX_BYTES:
        raise InputError(
            "too_many_bytes",
            f"the file has {len(data):,} bytes, over the limit of {MAX_BYTES:,}: compress it",
        )
    name = identify(data)
    try:
        return _develop(read(data, name, min_area), name, min_area)
    except InputError:
        raise
    except Exception as error:  # Decoders raise errors of every class on damaged files.
        raise _explain(error, data, name) from error


def _develop(frame: Frame, name: str, min_area: int) -> Picture:
    width, height = frame.size
    factor = max(1, reduction_factor(width * height, min_area) // frame.scale)
    image = reduce(frame.image, factor)
    if image.mode == "RGBa":
        image = flatten(image)
    image = to_srgb(trim_overhang(image, frame.size, frame.scale * factor), frame.profile)
    if frame.orientation in _TO_UPRIGHT:
        image = image.transpose(_TO_UPRIGHT[frame.orientation])
        if frame.orientation >= 5:
            width, height = height, width
    return Picture(np.asarray(image), width, height, name, frame.multi_frame)


def _explain(error: Exception, data: bytes, name: str) -> InputError:
    detail = " ".join(str(error).split()) or type(error).__name__
    if isinstance(error, Image.DecompressionBombError):
        return InputError(
            "too_many_pixels", f"a part of the picture is over the limit of {MAX_PIXELS:,} pixels"
        )
    if isinstance(error, MemoryError) or _SAYS_MEMORY.search(detail):
        return InputError("out_of_memory", f"there is not enough memory to decode this {name} file")
    if isinstance(error, EOFError) or _SAYS_TRUNCATED.search(detail) or ends_early(data, name):
        return InputError("truncated", f"the {name} file ends before its picture does: copy it again")
    if name == "JXL":  # libjxl gives no cause, and a bare codestream states no length.
        return InputError("corrupt", "the JXL file is damaged or cut short")
    return InputError("corrupt", f"the {name} file is damaged: {detail}")
