"""A picture's metadata as users write it, on the command line or in a form."""

from typing import Any

import msgspec

from replik.core.errors import InputError


def parse_metadata(text: str | None) -> dict[str, Any] | None:
    try:
        return None if text is None else msgspec.json.decode(text, type=dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise InputError("bad_metadata", f"metadata must be a JSON object: {error}") from error
