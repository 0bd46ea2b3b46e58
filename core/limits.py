"""Limits on a picture file, on a reply, and on the cores to use."""

import os

from replik.core.errors import InputError

# These two lie above what cameras, phones and scanners write.
# An uncompressed 100-megapixel scan with four 16-bit channels takes 800 MB.
MAX_BYTES = 1 << 30

# The largest phone photos have 200 megapixels. Decoders hold up to 4 bytes a pixel.
MAX_PIXELS = 300_000_000

# How many matches, entries, pairs or groups one reply holds.
DEFAULT_LIMIT = 100
MAX_LIMIT = 10_000


def check_limit(limit: int) -> None:
    if not 1 <= limit <= MAX_LIMIT:
        raise InputError("bad_request", f"the limit is from 1 to {MAX_LIMIT}, not {limit}")


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
