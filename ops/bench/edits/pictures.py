"""Reading and writing pictures. It shares no code with the decoder that the benchmarks judge."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pillow_heif
from numpy.random import Generator
from PIL import Image, ImageOps

from replik.core.errors import InputError
from replik.ops.bench.edits.chance import pick

pillow_heif.register_heif_opener()

# Copies circulate at web sizes, and editing a camera's full frame would take seconds.
LONGEST_SIDE = 1600


def load_picture(source: Path | bytes, longest: int = LONGEST_SIDE, mode: str = "RGB") -> Image.Image:
    """Decode a picture as a viewer shows it: upright, on white, and at most `longest` pixels long."""
    with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as file:
        file.draft(mode, scaled(file.size, min(1.0, longest / max(file.size))))
        picture = ImageOps.exif_transpose(file)
    if picture.mode.startswith("I;16"):  # Pillow would clip these to 255, not scale them
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    picture = picture.convert(mode)
    picture.thumbnail((longest, longest), Image.Resampling.BILINEAR)
    return picture


def to_jpeg(picture: Image.Image, quality: int) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def scaled(size: tuple[int, int], factor: float) -> tuple[int, int]:
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


@dataclass(frozen=True)
class Props:
    """Other photos for edits to use, as hosts, patches and blend partners. None may be indexed."""

    paths: tuple[Path, ...] = ()

    def photo(self, rng: Generator) -> Image.Image:
        if not self.paths:
            raise InputError("no_props", "This edit needs another photo, and none was supplied.")
        return load_picture(pick(rng, self.paths))
