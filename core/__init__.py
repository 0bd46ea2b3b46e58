"""The replica finder as a library: `Index` opens, adds, queries and removes with no server."""

from importlib import import_module
from typing import TYPE_CHECKING

from replik.core.errors import InputError, NotReadyError, ReplikError, StoreError, UnavailableError

if TYPE_CHECKING:
    from replik.core.comparing import compare, side_by_side
    from replik.core.index import Index
    from replik.core.rendering import render

__all__ = [
    "Index",
    "InputError",
    "NotReadyError",
    "ReplikError",
    "StoreError",
    "UnavailableError",
    "compare",
    "render",
    "side_by_side",
]

# These load numba and OpenCV, which clients and quick commands must not pay for.
_HEAVY = {"Index": "index", "compare": "comparing", "render": "rendering", "side_by_side": "comparing"}


def __getattr__(name: str) -> object:
    if name in _HEAVY:
        return getattr(import_module(f"replik.core.{_HEAVY[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
