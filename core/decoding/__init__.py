"""Turn the bytes of a picture file into upright, opaque RGB pixels."""

from replik.core.decoding.picture import Picture, decode
from replik.core.decoding.settings import configure_pillow, keep_heap_warm

__all__ = ["Picture", "decode"]

configure_pillow()
keep_heap_warm()
