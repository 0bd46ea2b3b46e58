"""Generated pictures, and ways to save them."""

import io

import numpy as np
from PIL import Image

from replik.core import synthetic

# Far from the seeds that the starter codebook was trained on.
_FIRST_SEED = 1_000_000


def photo(seed, size=(480, 360)):
    return Image.fromarray(synthetic.picture(_FIRST_SEED + seed, *size))


def saved(image, file_format, **options):
    buffer = io.BytesIO()
    image.save(buffer, file_format, **options)
    return buffer.getvalue()


def jpeg(image, quality=88):
    return saved(image, "JPEG", quality=quality)


# Each kind has a colour, and a grain of so many cells across and down.
KINDS = {
    "grass": ((60, 150, 50), (60, 4)),
    "sea": ((40, 90, 190), (4, 40)),
    "bricks": ((180, 80, 60), (14, 10)),
}


def of_kind(kind, seed):
    """Pictures of one kind look alike, and none is a copy of another."""
    colour, (across, down) = KINDS[kind]
    rng = np.random.default_rng(seed)
    grain = np.clip(rng.normal(colour, 6) + rng.normal(0, 25, (down, across, 1)), 0, 255)
    return Image.fromarray(grain.astype(np.uint8)).resize((128, 96), Image.Resampling.BICUBIC)
