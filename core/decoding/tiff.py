"""Read TIFF: with Pillow, or with OpenCV for the deep samples that Pillow has no mode for."""

import io

import numpy as np
from PIL import ExifTags, Image, ImageChops
from PIL import TiffImagePlugin as Tiff

from replik.core.decoding.depth import from_samples, load_8_bit, raw_mode, with_raw_mode
from replik.core.decoding.formats import DEVELOP_RAW, unsupported
from replik.core.decoding.frame import Frame
from replik.core.decoding.headers import check_size

_Tags = Tiff.ImageFileDirectory_v2
_BIG_TIFF = 43
_WHITE_IS_ZERO = 0
_SENSOR_DATA = (32803, 34892)  # photometric interpretations: colour filter array, linear raw


class _TiffFile(Tiff.TiffImageFile):
    def _open(self) -> None:
        super()._open()
        # Pillow reads uncompressed planes as if they had 8 bits, whatever they have.
        if self.tag_v2.get(Tiff.BITSPERSAMPLE, (1,))[0] == 16:
            depth = ";16B" if self.tag_v2.prefix == Tiff.MM else ";16L"
            self.tile = [
                with_raw_mode(tile, raw_mode(tile) + depth) if len(raw_mode(tile)) == 1 else tile
                for tile in self.tile
            ]

    def getexif(self) -> Image.Exif:
        """Loading turns the picture upright. Give it the orientation alone, as the rest may be broken."""
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = self.tag_v2.get(ExifTags.Base.Orientation, 1)
        return exif


def read_tiff(data: bytes) -> Frame:
    """Decode the first page, upright."""
    tags, complete = _first_directory(data)
    if _is_raw(tags):
        raise unsupported("camera raw", DEVELOP_RAW)
    try:
        check_size(tags[Tiff.IMAGEWIDTH], tags[Tiff.IMAGELENGTH])
        if _data_end(tags) > len(data):
            raise EOFError
        image = _decode(data, tags)
    except (KeyError, OSError, SyntaxError, TypeError, ValueError) as error:
        if not complete:  # Most writers put the directory last.
            raise EOFError from error
        raise
    return Frame(image, image.size, complete and tags.next != 0, tags.get(Tiff.ICCPROFILE))


def _first_directory(data: bytes) -> tuple[_Tags, bool]:
    """The tags, and whether all of them lie inside the file."""
    tags = _Tags(data[: 16 if data[2] == _BIG_TIFF else 8])
    start = tags.next
    stream = io.BytesIO(data)
    stream.seek(start)
    tags.load(stream)
    return tags, tags.next != start


def _is_raw(tags: _Tags) -> bool:
    """Raw files hold sensor data, or a thumbnail with the sensor data in a subdirectory."""
    is_thumbnail = tags.get(ExifTags.Base.NewSubfileType) == 1
    return tags.get(Tiff.PHOTOMETRIC_INTERPRETATION) in _SENSOR_DATA or (is_thumbnail and Tiff.SUBIFD in tags)


def _data_end(tags: _Tags) -> int:
    offsets = tags.get(Tiff.STRIPOFFSETS) or tags.get(Tiff.TILEOFFSETS, ())
    lengths = tags.get(Tiff.STRIPBYTECOUNTS) or tags.get(Tiff.TILEBYTECOUNTS, ())
    return max(map(sum, zip(offsets, lengths, strict=False)), default=0)


def _decode(data: bytes, tags: _Tags) -> Image.Image:
    bits = tags.get(Tiff.BITSPERSAMPLE, (1,))[0]
    if (compression := tags.get(Tiff.COMPRESSION, 1)) not in Tiff.COMPRESSION_INFO:
        raise unsupported(f"TIFF with compression {compression}", "save it with LZW or ZIP compression")
    file = _open(data) if bits <= 16 else None  # Pillow takes unsigned 32-bit samples for signed.
    planes = tags.get(Tiff.PLANAR_CONFIGURATION) == 2 and tags.get(Tiff.SAMPLESPERPIXEL, 1) > 1
    if file is None:
        image = None if planes else _decode_with_opencv(data)  # OpenCV garbles separate deep planes.
        if image is None:
            raise unsupported(f"this kind of {bits}-bit TIFF", "save it as 8-bit or 16-bit RGB")
        return image
    image = load_8_bit(file, data)
    if bits > 8 and tags.get(Tiff.PHOTOMETRIC_INTERPRETATION) == _WHITE_IS_ZERO:
        return ImageChops.invert(image)  # Pillow inverts only up to 8 bits.
    return image


def _open(data: bytes) -> _TiffFile | None:
    try:
        return _TiffFile(io.BytesIO(data))
    except SyntaxError as error:
        if "unknown pixel mode" in str(error):
            return None
        raise


def _decode_with_opencv(data: bytes) -> Image.Image | None:
    import cv2

    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        return None
    image = from_samples(samples)
    bands = image.split()
    return Image.merge(image.mode, bands[2::-1] + bands[3:])  # OpenCV puts blue first.
