"""Turn the bytes of a picture file into upright, opaque RGB pixels."""

from replik.core.decoding.picture import Picture, decode

__all__ = ["Picture", "decode"]
