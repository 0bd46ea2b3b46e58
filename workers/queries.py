"""A query's options and its answer, the same in a worker and in a process of the caller's own."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec

from replik.core.errors import InputError, ReplikError
from replik.core.results import Effort, Problem, Ranking, Reply

if TYPE_CHECKING:
    from replik.core import Index

# The library's own limits. Its module loads numba, which a client must not.
DEFAULT_LIMIT = 100
MAX_LIMIT = 10_000

Method = Literal["verified", "paper"]


class QueryOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str | None = None  # only echoed, as the reply's `query`
    limit: Annotated[int, msgspec.Meta(ge=1, le=MAX_LIMIT)] = DEFAULT_LIMIT
    effort: Effort | None = None  # thorough, where effort applies
    method: Method = "verified"
    related: bool = False
    collections: Annotated[list[str], msgspec.Meta(min_length=1)] | None = None

    def check(self) -> None:
        if self.method == "paper" and (self.effort or self.related):
            raise InputError("bad_request", "effort and related have no effect on the paper's ranking")


def refusal(error: ReplikError, name: str | None = None) -> Reply:
    """The reply that says "could not check", which no caller can take for "no copy"."""
    return Reply(query=name, status="error", error=Problem(error.code, error.message))


def answer(index: "Index", image: bytes, options: QueryOptions) -> Reply | Ranking:
    found: Reply | Ranking
    try:
        options.check()
        if options.method == "paper":
            found = index.rank(image, limit=options.limit, collections=options.collections)
        else:
            found = index.query(
                image,
                limit=options.limit,
                effort=options.effort or "thorough",
                related=options.related,
                collections=options.collections,
            )
    except ReplikError as error:
        return refusal(error, options.name)
    return replace(found, query=options.name)
