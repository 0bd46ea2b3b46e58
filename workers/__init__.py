"""The Celery app, its tasks, the watcher and the client."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from replik.workers.client import Client
    from replik.workers.queries import QueryOptions, SimilarOptions

__all__ = ["Client", "QueryOptions", "SimilarOptions"]

# The client loads Celery, which commands that only read the settings must not pay for.
_MODULES = {"Client": "client", "QueryOptions": "queries", "SimilarOptions": "queries"}


def __getattr__(name: str) -> object:
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
