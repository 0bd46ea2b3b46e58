"""A content: all that is kept of one picture, so that nothing ever needs the original again."""

import hashlib
import zlib
from dataclasses import dataclass

import cv2
import numpy as np

from replik.core.arrays import F32, U8, Records
from replik.core.decoding import decode
from replik.core.errors import StoreError
from replik.core.features import basis, extraction
from replik.core.features.extraction import WHOLE_SIGMA, Features
from replik.core.store.header import Header

EXTRACTOR = 1
WORKING_AREA = 512 * 384
FEATURES = 400
# The first level of SIFT is blurred, so decoding at this share of the working area loses no feature.
DECODED_SHARE = 0.55

_PREVIEW_AREA = 288 * 216
_PREVIEW_QUALITY = 65
_CRC_OF_WHOLE = 0x2144DF1C  # of any bytes followed by their own CRC-32

KEYPOINT = np.dtype([("x", "<u2"), ("y", "<u2"), ("angle", "u1"), ("scale", "u1")])
POSITION_STEPS = 1 << 16  # across the picture
ANGLE_STEPS = 256  # per turn
SCALE_STEPS = 23  # per octave, from a sigma of 1
WHOLE_SCALE = round(SCALE_STEPS * np.log2(WHOLE_SIGMA))


def pack_keypoints(features: Features) -> Records:
    x, y, sigma, angle = features.keypoints.T
    packed = np.empty(len(x), KEYPOINT)
    packed["x"] = np.clip((x + 0.5) * (POSITION_STEPS / features.width), 0, POSITION_STEPS - 1)
    packed["y"] = np.clip((y + 0.5) * (POSITION_STEPS / features.height), 0, POSITION_STEPS - 1)
    packed["angle"] = np.rint(angle * (ANGLE_STEPS / (2 * np.pi))).astype(np.int32) % ANGLE_STEPS
    packed["scale"] = np.rint(SCALE_STEPS * np.log2(sigma))
    return packed


def _unpack_keypoints(packed: Records, width: int, height: int) -> F32:
    keypoints = np.empty((len(packed), 4), np.float32)
    keypoints[:, 0] = packed["x"] * (width / POSITION_STEPS) - 0.5
    keypoints[:, 1] = packed["y"] * (height / POSITION_STEPS) - 0.5
    keypoints[:, 2] = np.exp2(packed["scale"] / SCALE_STEPS)
    keypoints[:, 3] = packed["angle"] * (2 * np.pi / ANGLE_STEPS)
    return keypoints


def _encode_preview(pixels: U8) -> bytes:
    height, width = pixels.shape[:2]
    shrink = np.sqrt(_PREVIEW_AREA / (width * height))
    if shrink < 1:
        pixels = extraction.resized(pixels, (max(round(width * shrink), 1), max(round(height * shrink), 1)))
    # Small pictures can afford more, and each of their pixels counts.
    quality = _PREVIEW_QUALITY if shrink < 1.5 else 92
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)[1].tobytes()


@dataclass(frozen=True)
class Content:
    header: Header
    keypoints: Records  # (n,) of KEYPOINT
    codes: U8  # (n, 32)
    preview: bytes  # a JPEG of the whole upright picture

    @classmethod
    def of(cls, data: bytes, sha256: bytes | None = None) -> "Content":
        picture = decode(data, round(WORKING_AREA * DECODED_SHARE))
        size = extraction.size_for(WORKING_AREA, picture.width / picture.height)
        features = extraction.extract(extraction.grey(picture.pixels), size, FEATURES)
        header = Header(
            extractor=EXTRACTOR,
            sha256=sha256 or hashlib.sha256(data).digest(),
            width=picture.width,
            height=picture.height,
            format=picture.format,
            first_frame_only=picture.multi_frame,
            blank=features.blank,
            working_width=features.width,
            working_height=features.height,
            features=len(features.vectors),
        )
        codes = basis.load().encode(features.vectors)
        return cls(header, pack_keypoints(features), codes, _encode_preview(picture.pixels))

    def pack(self) -> bytes:
        packed = b"".join((self.header.pack(), self.keypoints.tobytes(), self.codes.tobytes(), self.preview))
        return packed + zlib.crc32(packed).to_bytes(4, "little")

    @classmethod
    def unpack(cls, packed: bytes | memoryview) -> "Content":
        packed = bytes(packed)  # a view into LMDB would change once its transaction ends
        if zlib.crc32(packed) != _CRC_OF_WHOLE:
            raise StoreError("damaged_store", "a stored picture is damaged: run `replik check`")
        header = Header.unpack(packed)
        codes_at = Header.SIZE + header.features * KEYPOINT.itemsize
        preview_at = codes_at + header.features * basis.CODE_BYTES
        keypoints = np.frombuffer(packed, KEYPOINT, header.features, Header.SIZE)
        codes = np.frombuffer(packed, np.uint8, preview_at - codes_at, codes_at)
        return cls(header, keypoints, codes.reshape(-1, basis.CODE_BYTES), packed[preview_at:-4])

    def features(self) -> Features:
        size = self.header.working_width, self.header.working_height
        return Features(_unpack_keypoints(self.keypoints, *size), basis.load().decode(self.codes), *size)

    def pixels(self) -> U8:
        """The preview, (height, width, 3) RGB."""
        pixels = cv2.imdecode(np.frombuffer(self.preview, np.uint8), cv2.IMREAD_COLOR_RGB)
        return np.asarray(pixels, np.uint8)
