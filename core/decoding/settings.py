"""Process-wide settings. They are made once, since changing them per call is not thread-safe."""

import ctypes
import logging
import warnings
from contextlib import suppress

from PIL import Image, _imaging

from replik.core.limits import MAX_PIXELS


def configure_pillow() -> None:
    """Let large pictures through, and keep remarks on odd files off stderr: errors carry the cause."""
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    for category in (UserWarning, RuntimeWarning):
        warnings.filterwarnings("ignore", category=category, module=r"PIL\.")
    logging.getLogger("PIL").addHandler(logging.NullHandler())
    # libtiff prints its errors itself and Pillow has no switch for that. Static builds hide the symbol.
    with suppress(OSError, AttributeError):
        ctypes.CDLL(_imaging.__file__).TIFFSetErrorHandler(None)


def keep_heap_warm() -> None:
    """Spare each decode 260 page faults, a third of its time.

    glibc hands freed memory back to the system until it has seen one larger block freed (mallopt(3),
    "dynamic mmap threshold").
    """
    bytes(4 << 20)
