"""How pictures travel in a task's arguments: as base64 text, or in an expiring Redis key if they are large.

A message is encoded, decoded and copied many times on its way. A key's bytes are not.
"""

import base64
import math
import uuid
from typing import Any

from redis import Redis

from replik.core.errors import UnavailableError

KEY_PREFIX = "replik:parcel:"
MOST_INLINE_BYTES = 24 << 10  # from here on, the encoding costs more than a key's three exchanges

_PICTURES = ("image", "other")


def pack(redis: Redis, arguments: dict[str, Any], seconds: float) -> tuple[dict[str, Any], list[str]]:
    """The arguments as a message can hold them, and the keys that they name."""
    packed, keys = dict(arguments), []
    for name, value in arguments.items():
        if not isinstance(value, bytes | bytearray | memoryview):
            continue
        if len(value) <= MOST_INLINE_BYTES:
            packed[name] = base64.b64encode(value).decode()
        else:
            keys.append(KEY_PREFIX + uuid.uuid4().hex)
            redis.set(keys[-1], value, ex=math.ceil(seconds))
            packed[name] = {"parcel": keys[-1]}
    return packed, keys


def unpack(redis: Redis, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments with each picture as bytes or as one line of base64."""
    unpacked = dict(arguments)
    for name in _PICTURES:
        match arguments.get(name):
            case str(text):  # many base64 encoders wrap their lines
                unpacked[name] = "".join(text.split())
            case {"parcel": str(key)} if key.startswith(KEY_PREFIX):
                unpacked[name] = redis.get(key)
                if unpacked[name] is None:
                    raise UnavailableError("picture_lost", "the picture has gone from the broker: ask again")
    return unpacked
