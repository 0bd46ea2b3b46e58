"""Any readable picture in a form that every browser shows."""

import io

from PIL import Image

from replik.core.decoding import decode
from replik.core.results import Rendering

_AREA = 1200 * 900
_LONGEST_SIDE = 1600
_QUALITY = 88


def render(data: bytes) -> Rendering:
    picture, file = decode(data, _AREA), io.BytesIO()
    shown = Image.fromarray(picture.pixels)
    shown.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    shown.save(file, "JPEG", quality=_QUALITY)
    return Rendering(file.getvalue(), picture.width, picture.height)
