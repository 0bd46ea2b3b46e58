"""The fixed start of a stored content. It can be read without numpy."""

import struct
from dataclasses import dataclass
from typing import ClassVar

_LAYOUT = struct.Struct("<H32sII8s??HHH")


@dataclass(frozen=True)
class Header:
    extractor: int  # the version of the extractor that made the features
    sha256: bytes
    width: int  # of the upright original
    height: int
    format: str
    first_frame_only: bool
    blank: bool
    working_width: int  # of the plane that the keypoints were found on
    working_height: int
    features: int

    SIZE: ClassVar[int] = _LAYOUT.size

    def pack(self) -> bytes:
        return _LAYOUT.pack(*(vars(self) | {"format": self.format.encode()}).values())

    @classmethod
    def unpack(cls, packed: bytes | memoryview) -> "Header":
        values = list(_LAYOUT.unpack_from(packed))
        values[4] = values[4].rstrip(b"\0").decode()
        return cls(*values)
