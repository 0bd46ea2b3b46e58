"""What the benchmarks ask of a replica finder."""

import importlib
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import NamedTuple, Protocol, TypeVar

from replik.core.errors import InputError

T = TypeVar("T")


class Hit(NamedTuple):
    name: str
    score: float  # higher is better, and comparable between the queries of one finder
    accepted: bool  # whether the finder calls it a copy under its customary threshold


class Finder(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def method(self) -> str:
        """How it works and what it accepts, in a sentence for the report."""

    def add(self, pictures: Iterable[tuple[str, bytes]]) -> None:
        """Index (name, file content) pairs. They are searchable on return."""

    def query(self, data: bytes) -> list[Hit]:
        """Candidates, best first. Several threads may call this at once."""


def optional(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        message = f"This needs {module}. Install it with: pip install 'replik[bench]'"
        raise InputError("missing_extra", message) from error


def describe_all(
    pictures: Iterable[tuple[str, bytes]], describe: Callable[[bytes], T]
) -> Iterator[tuple[str, T]]:
    """Describe each picture. Real folders hold a few damaged files, which are left out."""
    for name, data in pictures:
        try:
            yield name, describe(data)
        except OSError:
            continue
