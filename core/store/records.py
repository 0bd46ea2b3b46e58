"""The records kept as JSON in LMDB, and the keys that they are filed under."""

import hashlib
from dataclasses import dataclass, field, fields
from typing import Any

from replik.core.files import Stamp
from replik.core.jobs import Source
from replik.core.results import Comparison, Entry, Failure, Item, Problem

# LMDB keys hold 511 bytes. A name's start keeps a folder's files together; its hash tells them apart.
_NAME_BYTES = 200
_HASH_BYTES = 12


@dataclass(frozen=True, kw_only=True)
class StoredEntry(Entry):
    content: int
    trace: str | None = None  # the key of its Trace while it is missing, as hex

    def public(self) -> Entry:
        return Entry(**{each.name: getattr(self, each.name) for each in fields(Entry)})

    def item_fields(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(Item)}

    @property
    def slot(self) -> bytes:
        if self.path is None:
            return slot_key(key_scope(self.collection), self.key or "")
        return slot_key(file_scope(Source(self.collection, self.origin)), self.path)


@dataclass
class Slot:
    """The latest word on one path or key. It outlives its entries, as the marker of their removal."""

    source: Source
    name: str
    ticket: int = 0
    stamp: Stamp = Stamp(0, 0, 0)  # noqa: RUF009 (immutable)
    sha256: str | None = None  # of the bytes that are here, if they have been read
    pending: bool = False
    attempts: int = 0
    problem: Problem | None = None
    # These two are tickets, or 0. The later one wins.
    removed: int = 0  # when what is here was removed
    insisted: int = 0  # when a user asked for the waiting job
    gone: bool = False
    left: str | None = None  # until the next is read: the key of the last read version's Trace, as hex

    def failure(self) -> Failure:
        assert self.problem
        return Failure(self.name, **vars(self.source), **vars(self.problem), missing=self.gone)


@dataclass
class Trace:
    """A version of a file that is no longer at its path, and may turn up at another.

    It stands for a missing entry, for a removal, or else for a failure.
    """

    slot: str
    path: str
    sha256: str | None
    entry: str | None
    removed: int  # as in Slot
    since: float
    spared: bool = False  # it went together with its whole root, so mirroring keeps it


@dataclass(frozen=True)
class StoredPair:
    time: float
    arrival: str  # an entry's id, or the name of a CheckedFile
    match: str
    hashes: tuple[str, str]  # their SHA-256s
    comparison: Comparison


@dataclass(frozen=True)
class CheckedFile:
    """A check-only file that has pairs."""

    slot: str
    path: str
    origin: str
    sha256: str
    width: int
    height: int
    mtime_ns: int = 0


@dataclass
class SegmentInfo:
    """One immutable run of postings, for the contents numbered `first` to `last`."""

    number: int
    first: int
    last: int
    images: int
    tombstones: int = 0


@dataclass
class Generation:
    """A codebook and the postings that were quantized against it."""

    number: int = 0
    words: int = 0
    trained_at: float | None = None
    segments: list[SegmentInfo] = field(default_factory=list)
    covered: int = 0  # every content up to this number has its postings


@dataclass
class Manifest:
    """What is searchable. Replacing this one record publishes a batch, a merge or a retrain."""

    live: Generation = field(default_factory=Generation)
    next: Generation | None = None
    imbalance: float | None = None
    measured_at: int = 0  # the last content number when the imbalance was measured
    tried_at: int = 0  # the same for the last training, whether it was kept or not
    tried_on: int = 0  # how many contents there were then


@dataclass
class VectorSet:
    """One trained describer of similar pictures, and the vectors that it has made."""

    number: int
    recipe: int
    width: int  # bytes of a vector
    trained_at: int  # the last content number at that time
    trained_on: int  # how many contents there were then
    covered: int = 0  # every content up to this number has its row
    rows: int = 0


@dataclass
class Space:
    """The vectors of one way to describe pictures. The record exists once a query has asked for them."""

    live: VectorSet | None = None
    next: VectorSet | None = None

    def numbered(self, number: int) -> VectorSet | None:
        return next((each for each in (self.live, self.next) if each and each.number == number), None)


def number_key(number: int) -> bytes:
    return number.to_bytes(8, "big")


def _encoded(text: str) -> bytes:
    """The same in every locale, and defined for names that are not UTF-8."""
    return text.encode(errors="surrogatepass")


def digest(text: str, size: int) -> bytes:
    return hashlib.blake2b(_encoded(text), digest_size=size).digest()


def file_scope(source: Source) -> bytes:
    return digest(f"files\0{source.collection}\0{source.origin}", 8)


def key_scope(collection: str) -> bytes:
    return digest(f"keys\0{collection}", 8)


def slot_prefix(scope: bytes, name: str) -> bytes:
    return scope + _encoded(name)[:_NAME_BYTES]


def slot_key(scope: bytes, name: str) -> bytes:
    return slot_prefix(scope, name) + digest(scope.hex() + name, _HASH_BYTES)


def slot_hash(key: bytes) -> bytes:
    """A short stand-in for a slot's key, for use inside other keys."""
    return key[-_HASH_BYTES:]
