"""Generated pictures, and ways to save them."""

import io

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
