"""Pictures and checks that the decoding tests share, and a test of the real sample files."""

import io
import struct
import zlib
from functools import cache

import numpy as np
import pillow_heif
import pillow_jxl  # noqa: F401 (registers the encoder)
import pytest
import skimage.data
import tifffile
from PIL import Image

from replik.core.decoding import decode
from replik.core.errors import InputError
from tests.shared import IMAGES, needs_shared

pillow_heif.register_heif_opener()

WHOLE = 10**9  # a min_area that prevents any reduction
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "PPM", "AVIF", "HEIF", "JXL")


@cache
def photo(size=(96, 64)):
    return Image.fromarray(skimage.data.chelsea()).resize(size)


def save(image, name, **options):
    stream = io.BytesIO()
    image.copy().save(stream, name, **options)
    return stream.getvalue()


def tiff(samples, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, samples, **options)
    return stream.getvalue()


def png(size, depth, colour_type, rows, **chunks):
    """A PNG of a kind that Pillow cannot write."""
    parts = {
        "IHDR": struct.pack(">IIBBBBB", *size, depth, colour_type, 0, 0, 0),
        **chunks,
        "IDAT": zlib.compress(b"".join(b"\0" + bytes(row) for row in rows), 1),
        "IEND": b"",
    }
    bodies = [kind.encode() + content for kind, content in parts.items()]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body)) for body in bodies
    )


def distance(pixels, expected):
    """The mean difference in levels of 255."""
    if isinstance(expected, Image.Image):
        expected = np.asarray(expected.convert("RGB"))
    assert pixels.shape == expected.shape
    return np.abs(pixels.astype(int) - expected).mean()


def refusal(data):
    with pytest.raises(InputError) as caught:
        decode(data, 1000)
    return caught.value


@needs_shared
def test_every_sample_file_gives_a_picture():
    paths = sorted((IMAGES / "formats").glob("*/*"))
    assert paths
    for path in paths:
        picture = decode(path.read_bytes(), 10_000)
        height, width, _ = picture.pixels.shape
        assert width * height >= min(10_000, picture.width * picture.height), path.name
        assert np.ptp(picture.pixels) > 50, path.name


@needs_shared
@pytest.mark.parametrize("pattern", ["orientation/*", "avif/kimono*", "tiff/shapes*", "heif-16bit/RGB_1*"])
def test_sample_files_of_one_picture_agree(pattern):
    first, *others = (decode(path.read_bytes(), 10_000) for path in (IMAGES / "formats").glob(pattern))
    assert others
    for other in others:
        assert (other.width, other.height) == (first.width, first.height)
        assert distance(other.pixels, first.pixels) < 6
