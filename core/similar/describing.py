"""Keeping a space's vectors current, in steps that each end in a commit and so survive a restart.

A space is what one describer stores. It exists from the first query that needs it. As with the codebook,
a retrained set of vectors is built beside the live one, and replaces it in one transaction.
"""

import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from replik.core import batching, synthetic
from replik.core.errors import NotReadyError
from replik.core.features.content import Content
from replik.core.similar.describer import Describer, Sample
from replik.core.similar.fused import Fused
from replik.core.similar.paper import BagsOfWords, GlobalColour
from replik.core.store import entries, inverted, retraining, vectors
from replik.core.store.database import Database, Transaction
from replik.core.store.maintenance import Maintenance
from replik.core.store.records import Space, VectorSet, number_key
from replik.core.store.tables import damaged

DESCRIBERS: dict[str, type[Describer]] = {"fused": Fused, "paper": BagsOfWords, "color": GlobalColour}
RECIPE = 1  # raise it with any change to what a describer computes: stored vectors are then made anew

_LEASE = "similar"
_LEASE_POLL_SECONDS = 0.1
_LEAST_SAMPLE = 16  # generated pictures make up what a smaller collection lacks
_REPRESENTATIVE = 500  # what was learnt from so many pictures serves while its successor is built


def _space(txn: Transaction, name: str) -> Space:
    return txn.spaces.get(name.encode()) or Space()


def _is_due(txn: Transaction, name: str, vector_set: VectorSet) -> bool:
    """Retrains at each doubling until the sample is full, and at each fourfold growth from then on."""
    sample = DESCRIBERS[name].SAMPLE
    growth = 2 if vector_set.trained_on < sample else 4
    return sample > 0 and txn.last("content") - vector_set.trained_at >= (growth - 1) * vector_set.trained_on


def _usable(txn: Transaction, name: str, vector_set: VectorSet | None) -> VectorSet | None:
    if not vector_set or vector_set.recipe != RECIPE:
        return None
    outgrown = vector_set.trained_on < _REPRESENTATIVE and _is_due(txn, name, vector_set)
    return None if outgrown else vector_set


class Describing:
    """Threads may share one. Training takes a lease; describing new arrivals is harmless to repeat."""

    def __init__(self, database: Database, maintenance: Maintenance) -> None:
        self._database = database
        self._leased = partial(maintenance.leased, _LEASE)
        self._describers: dict[int, Describer] = {}

    def describer(self, txn: Transaction, name: str, vector_set: VectorSet) -> Describer:
        found = self._describers.get(vector_set.number)
        if not found:
            found = load_describer(txn, name, vector_set)
            newest = sorted(self._describers.items())[-2 * len(DESCRIBERS) :]
            self._describers = {**dict(newest), vector_set.number: found}
        return found

    @contextmanager
    def complete(
        self, name: str, progress: Callable[[int, int], None], at_most: int | None
    ) -> Iterator[tuple[Transaction, VectorSet | None]]:
        """A snapshot, and vectors for every picture that was there at the call. None if there is none."""
        newest = None
        while True:
            with self._database.read() as txn:
                newest = newest or txn.last("content")
                space, total = _space(txn, name), len(txn.contents)
                live = _usable(txn, name, space.live)
                if not total or (live and live.covered >= newest):
                    yield txn, live
                    return
                growing = live or _usable(txn, name, space.next)
            done = growing.rows if growing else 0
            progress(done, total)
            if at_most is not None and total - done > at_most:
                raise self._left_to_maintenance(name, done, total)
            if live:
                self._extend(name, live)
            elif not self._renew(name):
                if at_most is not None:
                    raise self._left_to_maintenance(name, done, total)
                time.sleep(_LEASE_POLL_SECONDS)

    def _left_to_maintenance(self, name: str, done: int, total: int) -> NotReadyError:
        with self._database.read() as txn:
            known = name.encode() in txn.spaces
        if not known:
            with self._database.write() as txn:
                txn.spaces.put(name.encode(), _space(txn, name))
        return NotReadyError(done, total)

    def step(self) -> str | None:
        """One bounded piece of work for a space in use. New arrivals go first: queries wait for them."""
        with self._database.read() as txn:
            names = [name for name in DESCRIBERS if name.encode() in txn.spaces and len(txn.contents)]
            live = {name: _usable(txn, name, _space(txn, name).live) for name in names}
            newest = txn.last("content")
            due = [name for name, each in live.items() if not each or _is_due(txn, name, each)]
        for name, vector_set in live.items():
            if vector_set and vector_set.covered < newest:
                return self._extend(name, vector_set)
        return next(filter(None, map(self._renew, due)), None)

    def _renew(self, name: str) -> str | None:
        """One step towards a retrained set. None if another process is at it, or has just finished."""
        with self._leased() as held:
            if not held:
                return None
            with self._database.read() as txn:
                space = _space(txn, name)
                live, successor = _usable(txn, name, space.live), _usable(txn, name, space.next)
                if live and not _is_due(txn, name, live):
                    return None
            return self._extend(name, successor) if successor else self._train(name)

    def _train(self, name: str) -> str:
        kind = DESCRIBERS[name]
        with self._database.read() as txn:
            newest, numbers = txn.last("content"), retraining.content_numbers(txn)
            rng = np.random.default_rng(newest)
            chosen = rng.permutation(numbers)[: kind.SAMPLE].tolist()
            contents = [inverted.readable(txn.contents[number_key(number)]) for number in chosen]
        previews = [content.pixels for content in contents if content.preview]
        packed = kind.train(_filled_up(previews), rng).pack()
        with self._database.write() as txn:
            space = _space(txn, name)
            vectors.discard(txn, space.next)
            space.next = VectorSet(txn.next("vectors"), RECIPE, kind.WIDTH, newest, max(len(numbers), 1))
            txn.describers.write(number_key(space.next.number), packed)
            txn.spaces.put(name.encode(), space)
        return f"similar pictures ({name}): trained on {len(chosen):,} pictures"

    def _extend(self, name: str, vector_set: VectorSet) -> str:
        """Describes the next pictures. A successor that has reached the last one goes live."""
        with self._database.read() as txn:
            if not _space(txn, name).numbered(vector_set.number):
                return f"similar pictures ({name}): replaced meanwhile"
            describer = self.describer(txn, name, vector_set)
            contents = inverted.contents_after(txn, vector_set.covered)
            finished = len(contents) < inverted.STEP
            covered = txn.last("content") if finished else max(contents)
        described = batching.in_parallel(partial(_vector_of, describer), contents.values())
        rows = dict(zip(contents, described, strict=True))
        with self._database.write() as txn:
            space = _space(txn, name)
            if current := space.numbered(vector_set.number):
                _commit(txn, current, rows, covered)
            if finished and current and current is space.next:
                vectors.discard(txn, space.live)
                space.live, space.next = space.next, None
            txn.spaces.put(name.encode(), space)
        return f"similar pictures ({name}): described {len(rows):,} more"


def _vector_of(describer: Describer, content: Content) -> bytes:
    """A damaged content has no preview. It is like nothing, stops nothing, and `check` names it."""
    return describer.describe(content.pixels()).tobytes() if content.preview else bytes(describer.WIDTH)


def _commit(txn: Transaction, vector_set: VectorSet, rows: dict[int, bytes], covered: int) -> None:
    """Leaves out what was removed, or described by another process, since the rows were computed."""
    marks = {number: mark_for(txn, number) for number in rows if number > vector_set.covered}
    vectors.append(txn, vector_set, [(number, mark, rows[number]) for number, mark in marks.items() if mark])
    vector_set.covered = max(vector_set.covered, covered)


def mark_for(txn: Transaction, content: int) -> int:
    return vectors.mark_of({entry.collection for entry in entries.holders_of(txn, content)})


def _filled_up(previews: Sample) -> Sample:
    lacking = range(_LEAST_SAMPLE - len(previews))
    return [*previews, *(partial(synthetic.picture, seed, 144, 112) for seed in lacking)]


def load_describer(txn: Transaction, name: str, vector_set: VectorSet) -> Describer:
    try:
        return DESCRIBERS[name].unpack(txn.describers[number_key(vector_set.number)])
    except (ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile) as error:
        raise damaged(f"the describer of similar pictures ({name}) cannot be read") from error
