"""What a watcher asks of the store, which it never opens. Each request runs beside the store."""

import os
from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from replik.core.catalog import Catalog
from replik.core.files import Sighting
from replik.core.jobs import Job, Source
from replik.workers.origin import host_name

Result = TypeVar("Result")


class Request(msgspec.Struct, Generic[Result], frozen=True, tag=True):
    returns: ClassVar[Any] = None
    source: Source

    def run(self, catalog: Catalog) -> Result:
        raise NotImplementedError


class Observe(Request[None], frozen=True):
    seen: list[Sighting]
    gone: list[str]

    def run(self, catalog: Catalog) -> None:
        catalog.observe(self.source, self.seen, self.gone)


class ListFiles(Request[list[Sighting]], frozen=True):
    returns = list[Sighting]
    folder: str
    after: str

    def run(self, catalog: Catalog) -> list[Sighting]:
        return catalog.files(self.source, self.folder, after=self.after)


class ListJobs(Request[list[Job]], frozen=True):
    returns = list[Job]
    roots: list[str]
    after: int
    limit: int

    def run(self, catalog: Catalog) -> list[Job]:
        return catalog.jobs(self.source, self.roots, after=self.after, limit=self.limit)


class Blame(Request[bool], frozen=True):
    """Answers whether the job deserves another try."""

    returns = bool
    job: Job

    def run(self, catalog: Catalog) -> bool:
        catalog.blame(self.job)
        waiting = catalog.jobs(self.source, [os.sep], after=self.job.ticket - 1, limit=1)
        return any(job.ticket == self.job.ticket for job in waiting)


class Spare(Request[None], frozen=True):
    root: str
    only_if_empty: bool = False

    def run(self, catalog: Catalog) -> None:
        if not (self.only_if_empty and catalog.files(self.source, self.root, limit=1)):
            catalog.spare(self.source, self.root)


class Prune(Request[int], frozen=True):
    returns = int
    root: str
    older_than: float

    def run(self, catalog: Catalog) -> int:
        return catalog.prune(self.source, self.root, older_than=self.older_than)


class NameHost(Request[str], frozen=True):
    """Answers with the name of the store's host."""

    returns = str

    def run(self, catalog: Catalog) -> str:
        return host_name(catalog.folder)


AnyRequest: Any = NameHost | Observe | ListFiles | ListJobs | Blame | Spare | Prune
