"""Read JPEG at reduced scale, and tell a missing end marker from missing picture data."""

import io
import re
import zlib
from contextlib import suppress

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from replik.core.decoding.formats import unsupported
from replik.core.decoding.frame import Frame, exif_orientation
from replik.core.decoding.headers import check_size
from replik.core.decoding.reduction import reduction_factor

_END = b"\xff\xd9"
# libjpeg reads 64 bits ahead. One bits are no Huffman code, so they cannot stand in for lost blocks.
_LOOKAHEAD = b"\xff\x00" * 8
_UNWRITTEN = bytes(512)
_SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)


class _JpegFile(JpegImageFile):
    def __init__(self, data: bytes) -> None:
        stream = io.BytesIO(data)
        super().__init__(stream)
        self.scan_start = stream.tell()
        # Arithmetic decoding cannot pause for more input.
        self.decodermaxblock = len(data)

    def getexif(self) -> Image.Exif:
        """Pillow parses EXIF on opening, for the resolution. That is slow and can fail."""
        return Image.Exif()


def read_jpeg(data: bytes, min_area: int) -> Frame:
    """Decode the first picture. Whatever follows it (previews, gain maps, a video) is ignored."""
    image = _open(data)
    check_size(*image.size)
    if data.rfind(_END, image.scan_start) >= 0:
        return _load(image, min_area)
    if data.endswith(_UNWRITTEN):  # A download that stopped inside its preallocated file.
        data = data.rstrip(b"\0")
    try:
        if not image.info.get("progressive"):
            return _load(_JpegFile(data + _LOOKAHEAD), min_area)
        data = data.removesuffix(b"\xff")
        if _has_all_scans(data, image.layers) and _last_scan_is_whole(data):
            return _load(_JpegFile(data + _END), min_area)
    except OSError as error:
        raise EOFError from error
    raise EOFError


def _open(data: bytes) -> _JpegFile:
    try:
        return _JpegFile(data)
    except (SyntaxError, OSError) as error:
        if "12-bit" in str(error):
            raise unsupported("12-bit JPEG", "convert it to PNG or TIFF") from error
        if not data.endswith(_END):
            raise EOFError from error
        raise


def _load(image: _JpegFile, min_area: int) -> Frame:
    width, height = image.size
    factor = min(reduction_factor(width * height, min_area), width, height)
    # Lossless JPEG has no quantisation tables, and libjpeg cannot scale it.
    draft = image.draft(None, (width // factor, height // factor)) if image.quantization else None
    try:
        image.load()
    except OSError:
        if image.info.get("progressive"):
            # libjpeg holds all coefficients, and reports lack of room as damage. This raises MemoryError.
            np.empty((image.layers, height, width), np.int16)
        raise
    scale = round(width / draft[1][2]) if draft else 1
    profile = image.info.get("icc_profile")
    return Frame(image, (width, height), _has_other_views(image), profile, exif_orientation(image), scale)


def _has_other_views(image: _JpegFile) -> bool:
    """Whether this is a stereo or multi-angle MPO. The previews that cameras add do not count."""
    with suppress(Exception):
        if index := image._getmp():
            return any(entry["Attribute"]["MPType"].startswith("Multi-Frame") for entry in index[0xB002])
    return False


def _has_all_scans(data: bytes, components: int) -> bool:
    """Whether progressive scans bring all 64 coefficients of each component to full precision."""
    finished: set[tuple[int, int]] = set()
    position = 0
    while segment := _SEGMENT.search(data, position):
        position = segment.start(2) + int.from_bytes(segment[2], "big")
        body = data[segment.end() : position]
        if segment[1] == b"\xda" and position < len(data) and len(body) >= 6:
            first, last, precision = body[-3:]
            if precision & 0x0F == 0:
                finished.update((part, k) for part in body[1:-3:2] for k in range(first, last + 1))
    return len(finished) == 64 * components


def _last_scan_is_whole(data: bytes) -> bool:
    """libjpeg fills a short scan silently, but only then does the filling change the pixels."""
    fillings = (b"", _LOOKAHEAD, bytes(range(1, 255)))
    return len({zlib.crc32(_JpegFile(data + filling + _END).tobytes()) for filling in fillings}) == 1
