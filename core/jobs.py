"""Numbered work on files, and what became of it. These records travel between processes."""

from dataclasses import dataclass

import msgspec

from replik.core.files import Stamp
from replik.core.results import DEFAULT_COLLECTION, Problem

CHECK_ONLY = ""  # in the place of a collection: the files are searched for, and added to none


@dataclass(frozen=True)
class Source:
    """Where files come from and go to. The same path on two hosts names two files."""

    collection: str = DEFAULT_COLLECTION
    origin: str = ""


@dataclass(frozen=True)
class Job:
    """One version of one file that waits to be read. A newer ticket for the file voids this one."""

    ticket: int
    slot: str  # the file's key in the store, as hex
    path: str
    stamp: Stamp
    known: tuple[str, ...]  # SHA-256s that the store holds already and this file may have


@dataclass(frozen=True)
class Outcome:
    """Either a problem, or a SHA-256 with its packed content. A known content is left out."""

    ticket: int
    slot: str
    stamp: Stamp
    sha256: str | None = None
    content: bytes | None = None
    problem: Problem | None = None

    @classmethod
    def failed(cls, job: Job, code: str, message: str) -> "Outcome":
        return cls(job.ticket, job.slot, job.stamp, problem=Problem(code, message))


def pack_outcomes(outcomes: list[Outcome]) -> bytes:
    return msgspec.msgpack.encode(outcomes)


def unpack_outcomes(packed: bytes) -> list[Outcome]:
    return msgspec.msgpack.decode(packed, type=list[Outcome])
