"""What a reader hands on."""

from contextlib import suppress
from dataclasses import dataclass

from PIL import ExifTags, Image


@dataclass(frozen=True)
class Frame:
    """The loaded first frame, with 8-bit samples."""

    image: Image.Image
    size: tuple[int, int]  # of the original, before `orientation` is applied
    multi_frame: bool
    profile: bytes | None  # ICC
    orientation: int = 1  # the EXIF value that is still to be applied
    scale: int = 1  # the reduction that the reader has already made


def exif_orientation(image: Image.Image) -> int:
    """The EXIF orientation, or 1 if there is none or the EXIF block is broken."""
    if block := image.info.get("exif"):
        with suppress(Exception):
            exif = Image.Exif()
            exif.load(block)
            return int(exif.get(ExifTags.Base.Orientation, 1))
    return 1
