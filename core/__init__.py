"""The replica finder as a library: `Index` opens, adds, queries and removes with no server."""

from importlib import import_module
from typing import TYPE_CHECKING

from replik.core.errors import InputError, ReplikError, StoreError, UnavailableError

if TYPE_CHECKING:
    from replik.core.index import Index

__all__ = ["Index", "InputError", "ReplikError", "StoreError", "UnavailableError"]


def __getattr__(name: str) -> object:
    # Index loads numba and OpenCV, which clients and quick commands must not pay for.
    if name == "Index":
        return import_module("replik.core.index").Index
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
