"""A query's options and its answer, the same in a worker and in a process of the caller's own."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec

from replik.core.errors import InputError, NotReadyError, ReplikError
from replik.core.limits import DEFAULT_LIMIT, MAX_LIMIT
from replik.core.results import Effort, Entry, Postponed, Problem, Ranking, Reply, SimilarMethod

if TYPE_CHECKING:
    from replik.core import Index

Method = Literal["verified", "paper"]
Limit = Annotated[int, msgspec.Meta(ge=1, le=MAX_LIMIT)]


class _Options(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str | None = None  # only echoed, as the reply's `query`
    limit: Limit = DEFAULT_LIMIT
    collections: Annotated[list[str], msgspec.Meta(min_length=1)] | None = None


class SimilarOptions(_Options, frozen=True, kw_only=True):
    method: SimilarMethod = "fused"


class QueryOptions(_Options, frozen=True, kw_only=True):
    effort: Effort | None = None  # thorough, where effort applies
    method: Method = "verified"
    related: bool = False

    def check(self) -> None:
        if self.method == "paper" and (self.effort or self.related):
            raise InputError("bad_request", "effort and related have no effect on the paper's ranking")


def refusal(error: ReplikError, name: str | None = None) -> Reply:
    """The reply that says "could not check", which no caller can take for "no copy"."""
    return Reply(query=name, status="error", error=Problem(error.code, error.message))


def answer(index: "Index", image: bytes | Entry, options: QueryOptions) -> Reply | Ranking:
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


def answer_similar(
    index: "Index",
    image: bytes | Entry,
    options: SimilarOptions,
    *,
    progress: Callable[[int, int], None] | None = None,
    describe_at_most: int | None = None,
) -> Ranking:
    try:
        found = index.similar(
            image,
            limit=options.limit,
            method=options.method,
            collections=options.collections,
            progress=progress,
            describe_at_most=describe_at_most,
        )
    except NotReadyError as error:
        problem = Problem(error.code, error.message)
        found = Postponed(status="error", error=problem, described=error.described, total=error.total)
    return replace(found, query=options.name)
