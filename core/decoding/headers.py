"""What a file declares about itself, where the decoding libraries tell it too late or not at all."""

import re
import struct
from collections.abc import Iterator

from replik.core.errors import InputError
from replik.core.limits import MAX_PIXELS

_JXL_CODESTREAM = b"\xff\x0a"
_JXL_ASPECTS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))


def check_size(width: int, height: int) -> None:
    """Refuse a picture past the limit."""
    if width * height > MAX_PIXELS:
        raise InputError(
            "too_many_pixels",
            f"the picture has {width} x {height} pixels, over the limit of {MAX_PIXELS:,}: scale it down",
        )


def declared_size(data: bytes, name: str) -> tuple[int, int]:
    """The size for formats whose readers allocate, decode or give up on opening, else (0, 0)."""
    if name == "PNG" and data[12:16] == b"IHDR":
        return struct.unpack_from(">II", data, 16)
    if name == "GIF":
        return struct.unpack_from("<HH", data, 6)
    if name == "WEBP" and data[12:16] == b"VP8X":
        return int.from_bytes(data[24:27], "little") + 1, int.from_bytes(data[27:30], "little") + 1
    if name in ("AVIF", "HEIF"):
        return max(_item_sizes(data), key=lambda size: size[0] * size[1], default=(0, 0))
    if name == "JXL":
        return _jxl_size(data)
    return 0, 0


def ends_early(data: bytes, name: str) -> bool:
    """Whether a file that failed to decode stops before the end that its container promises."""
    if name == "PNG":
        return data.rfind(b"IEND") < 0
    if name == "GIF":
        return not data.endswith(b"\0;")
    if name == "WEBP":
        return len(data) < 8 + int.from_bytes(data[4:8], "little")
    if name == "BMP":
        return len(data) < int.from_bytes(data[2:6], "little")
    if name in ("AVIF", "HEIF", "JXL") and not data.startswith(_JXL_CODESTREAM):
        ends = {kind: end for kind, _, end in _boxes(data)}
        return max(ends.values(), default=0) > len(data) or ends.keys().isdisjoint(
            (b"mdat", b"jxlc", b"jxlp")
        )
    return False


def _boxes(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Type, start of content and end of each top-level box (ISO/IEC 14496-12)."""
    position = 0
    while position + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, position)
        start = position + 8
        if length == 1:
            length, start = int.from_bytes(data[start : start + 8], "big"), start + 8
        position = position + length if length >= 8 else len(data)
        yield kind, start, position


def _item_sizes(data: bytes) -> Iterator[tuple[int, int]]:
    for kind, start, end in _boxes(data):
        if kind == b"meta":
            for extents in re.findall(rb"(?s)\0\0\0\x14ispe\0{4}(.{8})", data[start:end]):
                yield struct.unpack(">II", extents)
            return


def _jxl_size(data: bytes) -> tuple[int, int]:
    """Read the bit-packed SizeHeader that follows the signature (ISO/IEC 18181-1)."""
    start = 0
    if not data.startswith(_JXL_CODESTREAM):
        skips = {b"jxlc": 0, b"jxlp": 4}
        start = next((at + skips[kind] for kind, at, _ in _boxes(data) if kind in skips), len(data))
    bits = int.from_bytes(data[start + 2 : start + 12], "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    def side() -> int:
        return 8 * (take(5) + 1) if small else take((9, 13, 18, 30)[take(2)]) + 1

    small = take(1)
    height = side()
    if aspect := take(3):
        across, down = _JXL_ASPECTS[aspect - 1]
        return height * across // down, height
    return side(), height
