"""The bodies of successful responses, other than the answers to searches. OpenAPI is derived from them."""

from dataclasses import dataclass
from typing import Literal

from replik.core.results import Comparison, Duplicates, Entry, Failure, Pair


@dataclass(frozen=True, kw_only=True)
class Done:
    status: Literal["ok"] = "ok"
    error: None = None


@dataclass(frozen=True)
class Compared(Done):
    comparison: Comparison | None


@dataclass(frozen=True)
class OneEntry(Done):
    entry: Entry


@dataclass(frozen=True)
class Entries(Done):
    entries: list[Entry]


@dataclass(frozen=True)
class Removed(Done):
    removed: list[Entry]


@dataclass(frozen=True)
class Failures(Done):
    failures: list[Failure]


@dataclass(frozen=True)
class Pairs(Done):
    pairs: list[Pair]


@dataclass(frozen=True, kw_only=True)
class Groups(Duplicates, Done):
    pass
