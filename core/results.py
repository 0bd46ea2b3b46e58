"""What callers get back. The library, the tasks and `--json` all hand out these same records."""

from dataclasses import dataclass, field
from typing import Any, Literal

DEFAULT_COLLECTION = "default"

Effort = Literal["fast", "thorough"]
SimilarMethod = Literal["fused", "paper", "paper-sift", "paper-hsv", "color"]
Verdict = Literal["exact", "replica", "related"]
Points = list[list[float]]


@dataclass(frozen=True)
class Problem:
    """Why something could not be done: a stable code, and a message for people."""

    code: str
    message: str


@dataclass(frozen=True, kw_only=True)
class Item:
    """Names one indexed picture. It has a `path` if it came from a file, and a `key` otherwise."""

    id: str
    path: str | None
    key: str | None
    collection: str
    origin: str  # the host whose watcher saw the file; empty for the store's own host
    metadata: dict[str, Any]
    missing: bool  # the file has gone or holds other bytes now
    width: int
    height: int


@dataclass(frozen=True, kw_only=True)
class Entry(Item):
    """An indexed picture in full."""

    sha256: str
    format: str
    first_frame_only: bool  # the file is an animation or has several pages
    added: float  # seconds since 1970


@dataclass(frozen=True, kw_only=True)
class Ranked(Item):
    """A place in a ranking, which has no verdict. Higher scores come first."""

    score: float


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """How two pictures relate. Coordinates are pixels of the upright originals."""

    verdict: Verdict
    score: float
    reason: str | None  # why the verdict is only `related`
    mirrored: bool
    query_overlap: float
    match_overlap: float
    query_outline: Points
    match_outline: Points
    transform: Points  # 3 x 3, maps the query onto the match

    @staticmethod
    def exact(width: int, height: int) -> "Comparison":
        whole = [[float(x * width), float(y * height)] for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))]
        return Comparison(
            verdict="exact",
            score=1.0,
            reason=None,
            mirrored=False,
            query_overlap=1.0,
            match_overlap=1.0,
            query_outline=whole,
            match_outline=whole,
            transform=[[float(row == column) for column in range(3)] for row in range(3)],
        )


@dataclass(frozen=True, kw_only=True)
class Match(Comparison, Item):
    """An indexed picture, and how the query relates to it."""


@dataclass(frozen=True, kw_only=True)
class Answer:
    """What every reply to a query says, whatever it lists."""

    query: str | None = None
    status: Literal["ok", "error"] = "ok"
    error: Problem | None = None
    blank: bool = False
    truncated: bool = False


@dataclass(frozen=True, kw_only=True)
class Reply(Answer):
    """The replicas of one picture, best first. With status `ok`, an empty list means "no copy"."""

    matches: list[Match] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Ranking(Answer):
    """The nearest pictures by some measure, however far away they are."""

    matches: list[Ranked] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Postponed(Ranking):
    """The error `not_ready`, with its progress in pictures."""

    described: int
    total: int


@dataclass(frozen=True, kw_only=True)
class Pictured:
    """One side of a pair: an indexed picture, or a check-only file, which has no id and no collection."""

    id: str | None
    preview: str  # what to ask `preview` for. It is the id, where there is one
    path: str | None
    key: str | None
    collection: str | None
    origin: str
    metadata: dict[str, Any]
    missing: bool
    width: int
    height: int


@dataclass(frozen=True, kw_only=True)
class Pair:
    """A picture that arrived, and an earlier one that it is a copy of."""

    sequence: int  # rises, and is never given out twice
    time: float  # when it was found, in seconds since 1970
    arrival: Pictured
    match: Pictured
    comparison: Comparison  # its query is the arrival


@dataclass(frozen=True, kw_only=True)
class Copy:
    """A member of a group of duplicates."""

    entry: Entry
    # Its query is the copy and its match the original. None if they are linked only through other copies.
    comparison: Comparison | None


@dataclass(frozen=True, kw_only=True)
class Group:
    """Copies of one picture. A collage is in the group of each of its parts."""

    original: Entry  # a suggestion: the least cropped and largest
    copies: list[Copy]
    size: int  # all members with the original, also where a page lists fewer


@dataclass(frozen=True, kw_only=True)
class Duplicates:
    """A page of groups."""

    groups: list[Group]
    total: int  # groups on all pages
    unmatched: int  # at most so many pictures have not been searched for yet


@dataclass(frozen=True)
class Rendering:
    """An upright JPEG of screen size, and the size of its upright original."""

    jpeg: bytes
    width: int
    height: int


@dataclass(frozen=True)
class Failure:
    """A file that could not be indexed."""

    path: str
    collection: str
    origin: str
    code: str
    message: str
    missing: bool


@dataclass(frozen=True)
class CodebookStatus:
    generation: int  # 0 is the starter codebook
    words: int
    trained_at: float | None  # seconds since 1970
    imbalance: float | None  # as last measured; 1 means lists of equal length
    retraining: float | None  # the share done of a retrain under way


@dataclass(frozen=True)
class StoreStatus:
    images: int
    pending: int
    failed: int
    collections: dict[str, int]
    segments: int
    bytes: int
    codebook: CodebookStatus
