"""The library's front door."""

import dataclasses
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from replik.core import adding, batching, files
from replik.core.adding import AddReport
from replik.core.catalog import Catalog, check_collection_name, check_collections_exist, find_entry
from replik.core.codebook.training import INDEX_BEAM
from replik.core.errors import InputError, StoreError
from replik.core.features.content import Content
from replik.core.jobs import Outcome, Source
from replik.core.limits import DEFAULT_LIMIT, check_limit
from replik.core.matching import checking as pair_checking
from replik.core.matching.arrivals import Arrivals
from replik.core.results import (
    DEFAULT_COLLECTION,
    Effort,
    Entry,
    Failure,
    Problem,
    Ranking,
    Reply,
    SimilarMethod,
)
from replik.core.search.paper import Bags
from replik.core.search.replicas import ReplicaSearch, Scope
from replik.core.search.views import AS_INDEXED, LENSES, Query
from replik.core.similar import checking as similar_checking
from replik.core.similar import search as similar_search
from replik.core.similar.describing import Describing
from replik.core.store import checking, entries, keyed, ledger, retraining
from replik.core.store.database import Transaction
from replik.core.store.inverted import InvertedFile
from replik.core.store.maintenance import Maintenance
from replik.core.store.records import number_key
from replik.core.store.retraining import RetrainReport

Image = bytes | str | os.PathLike[str]  # a file's bytes, or its path
Progress = Callable[[int, int], None]  # called with the steps done and the steps in all


def bytes_of(image: Image) -> bytes:
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    return files.read(os.fspath(image))[0]


def _checked(outcome: Outcome) -> Outcome:
    """An outcome that was garbled on its way fails its own file, and not the batch around it."""
    with suppress(StoreError):
        packed = outcome.content
        named = outcome.sha256 if packed is None else Content.unpack(packed).header.sha256.hex()
        if named == outcome.sha256 and bool(named) != bool(outcome.problem):
            return outcome
    problem = Problem("garbled_outcome", "its features were damaged on their way to the store: try it again")
    return Outcome(outcome.ticket, outcome.slot, outcome.stamp, problem=problem)


def _ignore(done: int, total: int) -> None:
    pass


def _scope_of(
    txn: Transaction, image: Image | Entry, limit: int, collections: Collection[str] | None
) -> Scope:
    check_limit(limit)
    collections = [collections] if isinstance(collections, str) else collections or None
    check_collections_exist(txn, collections or ())
    return Scope(collections, image.id if isinstance(image, Entry) else None)


def _stored(txn: Transaction, entry: Entry) -> Content:
    return Content.unpack(txn.contents[number_key(find_entry(txn, entry.id).content)])


class Index(Catalog):
    """A data folder's pictures. It needs no server, and works beside one. Threads may share it."""

    def __init__(self, folder: str | os.PathLike[str], *, retrain_after: int = retraining.FIRST_AT) -> None:
        super().__init__(folder)
        self._inverted = InvertedFile()
        self._maintenance = Maintenance(self.database, self._inverted, retrain_after)
        self._describing = Describing(self.database, self._maintenance)
        self.arrivals = Arrivals(self.database, self._inverted, self._maintenance)
        self._bags: tuple[int, Bags] | None = None  # with the commit that they are of

    def add(
        self,
        image: Image,
        *,
        key: str | None = None,
        collection: str = DEFAULT_COLLECTION,
        metadata: dict[str, Any] | None = None,
        replace: bool = False,
        ticket: int | None = None,
    ) -> Entry:
        """Adds one picture under `key`, by default its SHA-256. It is on disk and searchable on return."""
        check_collection_name(collection)
        keyed.check(key, metadata)
        content = Content.of(bytes_of(image))
        name = entries.Name(collection, key=key or content.header.sha256.hex())
        with self._committing() as txn:
            return keyed.put(
                txn, name, content.pack(), metadata=metadata, replace=replace, ticket=ticket
            ).public()

    def add_many(
        self, pictures: Iterable[tuple[str, bytes]], *, collection: str = DEFAULT_COLLECTION
    ) -> AddReport:
        """Adds (key, bytes) pairs on all cores. A failure's `path` is the key."""
        check_collection_name(collection)

        def extracted(picture: tuple[str, bytes]) -> tuple[str, bytes | InputError]:
            try:
                keyed.check(picture[0], None)
                return picture[0], Content.of(picture[1]).pack()
            except InputError as error:
                return picture[0], error

        indexed, failures = 0, []
        for batch in batching.batches(batching.in_parallel(extracted, pictures)):
            with self._committing() as txn:
                for key, packed in batch:
                    try:
                        if isinstance(packed, InputError):
                            raise packed
                        keyed.put(txn, entries.Name(collection, key=key), packed)
                        indexed += 1
                    except InputError as error:
                        failures.append(Failure(key, collection, "", error.code, error.message, False))
        self._catch_up_on_maintenance()
        return AddReport(indexed, failures)

    def add_files(
        self,
        paths: adding.Paths,
        *,
        collection: str = DEFAULT_COLLECTION,
        metadata: dict[str, Any] | None = None,
        progress: Progress | None = None,
    ) -> AddReport:
        """Adds files and folders on all cores. Files that are indexed and unchanged are not read."""
        check_collection_name(collection)
        keyed.check(None, metadata)
        source, failures = Source(collection), []

        def note(path: str, error: InputError) -> None:
            failures.append(Failure(path, collection, "", error.code, error.message, False))

        # Taken letter by letter, a lone path would start with the root of all files.
        given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        sightings = adding.find_files(given, os.fspath(self.folder), note)
        named = {os.path.realpath(each) for each in given if os.path.isfile(each)}
        done = indexed = 0

        def advance(count: int) -> None:
            (progress or _ignore)(done + count, len(sightings))

        for part in batching.batches(sightings, 8 * batching.BATCH):
            keys = adding.enter(self.database, source, part, named)
            adding.work_off(self.database, keys, self.commit, advance)
            self._annotate(keys, metadata)
            advance(len(part))
            done += len(part)
            with self.database.read() as txn:
                slots = [slot for key in keys if (slot := txn.slots.get(key))]
            failures += [slot.failure() for slot in slots if slot.problem]
            indexed += sum(1 for slot in slots if slot.sha256 and not (slot.problem or slot.removed))
        self._catch_up_on_maintenance()
        return AddReport(indexed, failures)

    def _annotate(self, keys: Iterable[bytes], metadata: dict[str, Any] | None) -> None:
        if metadata is not None:
            with self.database.write() as txn:
                entries.annotate(txn, keys, metadata)

    def commit(self, outcomes: Iterable[Outcome]) -> None:
        """Records extractors' outcomes with their postings, all or none. Repeating it is harmless."""
        checked = [_checked(outcome) for outcome in outcomes]
        with self._committing() as txn:
            for outcome in checked:
                ledger.settle(txn, outcome)

    @contextmanager
    def _committing(self) -> Iterator[Transaction]:
        with self.database.write() as txn:
            yield txn
            manifest = txn.manifest()
            self._inverted.catch_up(txn, manifest.live)
            txn.publish(manifest)
        self._maintenance.after_commit(manifest)

    def query(
        self,
        image: Image | Entry,
        *,
        limit: int = DEFAULT_LIMIT,
        effort: Effort = "thorough",
        related: bool = False,
        collections: Collection[str] | None = None,
    ) -> Reply:
        """The copies of a picture, or the other copies of an indexed one, best first."""
        if effort not in LENSES:
            raise InputError("bad_request", f"the effort is 'fast' or 'thorough', not {effort!r}")
        with self._asking(image, limit, collections) as (txn, query, scope):
            return ReplicaSearch(txn, self._inverted, query, scope).run(effort, limit, related)

    def rank(
        self,
        image: Image | Entry,
        *,
        limit: int = DEFAULT_LIMIT,
        collections: Collection[str] | None = None,
        tf_idf: bool = False,
    ) -> Ranking:
        """Pictures by the kShifts paper's distance, or by plain tf-idf. The score is minus the distance."""
        with self._asking(image, limit, collections) as (txn, query, scope):
            live = txn.manifest().live
            codebook, cached = self._inverted.codebook(txn, live), self._bags
            view = query.view(AS_INDEXED)
            if view is None or not len(vectors := view.vectors[0, 1:]):
                return Ranking(blank=view is None)
            if cached is None or cached[0] != txn.id:
                cached = self._bags = txn.id, Bags.of(txn, self._inverted.segments(txn, live), len(codebook))
            bags, words = cached[1], codebook.nearest(vectors, 1, INDEX_BEAM)[:, 0]
            distances = bags.cosine_distances(words) if tf_idf else bags.distances(words)
            nearest = (i for i in np.argsort(distances, kind="stable") if np.isfinite(distances[i]))
            return scope.ranking(txn, ((int(bags.contents[i]), -float(distances[i])) for i in nearest), limit)

    def similar(
        self,
        image: Image | Entry,
        *,
        limit: int = DEFAULT_LIMIT,
        method: SimilarMethod = "fused",
        collections: Collection[str] | None = None,
        progress: Progress | None = None,
        describe_at_most: int | None = None,
    ) -> Ranking:
        """Pictures of the same kind, best first. It first describes the pictures that are new to the method.

        If those are more than `describe_at_most`, it leaves them to `maintain` and raises NotReadyError.
        """
        if method not in similar_search.METHODS:
            raise InputError(
                "bad_request", f"the method is one of {list(similar_search.METHODS)}, not {method!r}"
            )
        how = similar_search.METHODS[method]
        with self.database.read() as txn:
            scope = _scope_of(txn, image, limit, collections)
            content = _stored(txn, image) if isinstance(image, Entry) else Content.of(bytes_of(image))
        with self._describing.complete(how.space, progress or _ignore, describe_at_most) as (txn, live):
            if not live:
                return Ranking(blank=content.header.blank)
            query = self._describing.describer(txn, how.space, live).describe(content.pixels())
            scored = similar_search.scored(
                similar_search.Rows(txn, how.space, live), how, query, scope.collections
            )
            return dataclasses.replace(scope.ranking(txn, scored, limit), blank=content.header.blank)

    @contextmanager
    def _asking(
        self, image: Image | Entry, limit: int, collections: Collection[str] | None
    ) -> Iterator[tuple[Transaction, Query, Scope]]:
        with self.database.read() as txn:
            scope = _scope_of(txn, image, limit, collections)
            if isinstance(image, Entry):
                yield txn, Query.of_stored(_stored(txn, image)), scope
            else:
                yield txn, Query.of(bytes_of(image)), scope

    def match(self, progress: Progress | None = None) -> None:
        """Searches for the pictures that have not been matched yet, for `matches` and `duplicates`."""
        self.arrivals.catch_up(progress or _ignore)

    def maintain(self) -> str | None:
        """Does one bounded step of merging, retraining or describing, and says which. None if none is due."""
        return self._maintenance.step() or self._describing.step()

    def _catch_up_on_maintenance(self) -> None:
        while self._maintenance.step():  # describing can wait: adding must keep its speed
            pass

    def retrain(self, progress: Progress | None = None) -> RetrainReport:
        """Trains a codebook on the stored descriptors and switches to it, unless it is worse."""
        report = self._maintenance.retrain(progress or _ignore)
        while self._describing.step():
            pass
        return report

    def check(self, *, repair: bool = False, progress: Progress | None = None) -> list[str]:
        """What is wrong with the store. With `repair`, what is still wrong after rebuilding all it can."""
        if repair:
            self._maintenance.repair(progress or _ignore)
            similar_checking.repair(self.database)
            pair_checking.repair(self.database)
        with self.database.read() as txn:
            derived = *similar_checking.problems(txn), *pair_checking.problems(txn)
            return [*checking.problems(txn, progress or _ignore), *derived]
