"""Checking what is derived against the records that it derives from, and rebuilding it."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from replik.core.arrays import U64
from replik.core.codebook import starter
from replik.core.codebook.tree import Codebook
from replik.core.errors import StoreError
from replik.core.features.content import Content
from replik.core.store import entries, inverted, retraining, segments
from replik.core.store.database import Database, Transaction
from replik.core.store.postings import CONTENT, IMAGE, Postings, quantize
from replik.core.store.records import Generation, Manifest, file_scope, number_key, slot_hash
from replik.core.store.segments import DOCUMENTS, Segment
from replik.core.store.tables import RecordTable

_UNREADABLE = (StoreError, ValueError, IndexError)
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_NEAR_WORDS = 16
_MAX_TIES = 1000  # pictures of a segment; rounding affects about one in 10,000
_LOOKUPS = ("hashes", "holders", "versions", "twins", "jobs", "failures")


def _lookup_rows(txn: Transaction) -> Iterator[tuple[str, bytes, Any]]:
    """Every row that the lookup tables should have: table, key and value."""
    for _, entry in txn.entries.items():
        yield "hashes", bytes.fromhex(entry.sha256), entry.content
        yield "holders", number_key(entry.content) + slot_hash(entry.slot), entry.id
        yield "versions", slot_hash(entry.slot) + entry.id.encode(), entry.id
        yield "twins", entries.twin_key(entry), entry.id
    for key, slot in txn.slots.items():
        if slot.pending:
            yield "jobs", file_scope(slot.source) + number_key(slot.ticket), key.hex()
        if slot.problem:
            yield "failures", key, True


def _record_problems(txn: Transaction) -> Iterator[str]:
    rows: Counter[str] = Counter()
    wrong = set()
    for name, key, value in _lookup_rows(txn):
        rows[name] += 1
        if getattr(txn, name).get(key) != value:
            wrong.add(name)
    rows["hashes"] = len(txn.contents)
    wrong.update(name for name in _LOOKUPS if rows[name] != len(getattr(txn, name)))
    sizes: Counter[bytes] = Counter()
    for _, entry in txn.entries.items():
        sizes[entry.collection.encode()] += 1
        packed = txn.contents.view(number_key(entry.content))
        if packed is None or inverted.readable(packed).header.sha256.hex() != entry.sha256:
            called = entry.path or entry.key
            yield f"the features of {entry.id} ({called}) are damaged: remove it and add it again"
    if sizes != Counter(dict(txn.collections.items())):
        wrong.add("collections")
    yield from (f"the table '{name}' does not agree with the records" for name in sorted(wrong))


def _fingerprints(postings: Postings) -> U64:
    """For each posting, a number that depends on all of it but its image."""
    details = postings.details.astype(np.uint64)
    mixed = (postings.words.astype(np.uint64) << 32 | details[:, 1] << 16 | details[:, 2]) * _MIXER
    return np.asarray((mixed ^ mixed >> 29) + postings.signatures, np.uint64)


def _differ_only_in_ties(codebook: Codebook, segment: Segment, contents: dict[int, Content]) -> bool:
    """Whether the postings of these rows are right for some near word of each feature.

    Between two words that are all but equally near, rounding decides, and that varies with the processor.
    """
    parts = map(segment.lists, segments.word_ranges(len(codebook), segment.size))
    stored = Postings.joined([part.where(np.isin(part.details[:, IMAGE], list(contents))) for part in parts])
    for row, content in contents.items():
        own = _fingerprints(stored.where(stored.details[:, IMAGE] == row))
        allowed = _fingerprints(quantize(codebook, {row: content}, _NEAR_WORDS)[1])
        if len(own) != len(content.codes) or not np.isin(own, allowed).all():
            return False
    return True


def _segment_is_right(
    txn: Transaction, codebook: Codebook, segment: Segment, advance: Callable[[int], None]
) -> bool:
    stored, documents = np.zeros(len(segment.images), np.uint64), [np.empty(0, np.int64)]
    for words in segments.word_ranges(len(codebook), segment.size):
        postings = segment.lists(words)
        np.add.at(stored, postings.details[:, IMAGE], _fingerprints(postings))
        documents.append(segments.directory_of(postings)[:, DOCUMENTS])
    right = np.array_equal(np.concatenate(documents), segment.directory[:-1, DOCUMENTS])
    doubtful: dict[int, Content] = {}
    for start in range(0, len(stored), inverted.STEP):
        numbers = dict(enumerate(segment.images[start : start + inverted.STEP, CONTENT].tolist(), start))
        views = ((row, txn.contents.view(number_key(number))) for row, number in numbers.items())
        contents = {row: inverted.readable(view) for row, view in views if view}
        if contents:
            images, postings = quantize(codebook, {numbers[row]: each for row, each in contents.items()})
            rows, expected = np.array(list(contents)), np.zeros(len(contents), np.uint64)
            np.add.at(expected, postings.details[:, IMAGE], _fingerprints(postings))
            right &= np.array_equal(images, segment.images[rows]) and len(doubtful) <= _MAX_TIES
            doubtful |= {row: contents[row] for row in rows[expected != stored[rows]].tolist() if right}
        advance(len(contents))
    return right and (not doubtful or _differ_only_in_ties(codebook, segment, doubtful))


def _posting_problems(
    txn: Transaction, live: Generation, progress: Callable[[int, int], None]
) -> Iterator[str]:
    covered = 0

    def advance(count: int) -> None:
        nonlocal covered
        covered += count
        progress(covered, len(txn.contents))

    codebook = inverted.InvertedFile().codebook(txn, live)
    for info in live.segments:
        try:
            segment = Segment.open(txn, info.number)
            right = info == inverted.describe_segment(txn, info.number, segment.images)
            right &= _segment_is_right(txn, codebook, segment, advance)
        except _UNREADABLE:
            right = False
        if not right:
            yield f"the postings or word weights of segment {info.number} do not agree with the records"
    if covered != len(txn.contents):
        yield f"there are postings for {covered:,} of {len(txn.contents):,} pictures"


def problems(txn: Transaction, progress: Callable[[int, int], None]) -> Iterator[str]:
    try:
        yield from _record_problems(txn)
        yield from _posting_problems(txn, txn.manifest().live, progress)
    except _UNREADABLE as error:
        yield f"a record cannot be read ({error})"


def start_over(database: Database) -> None:
    """Rebuilds the lookup tables, and starts a generation that will have new postings for everything."""
    with database.write() as txn:
        for name in _LOOKUPS:
            getattr(txn, name).clear()
        for name, key, value in _lookup_rows(txn):
            table: RecordTable[Any] = getattr(txn, name)
            table.put(key, value)
        sizes = Counter(entry.collection.encode() for _, entry in txn.entries.items())
        for collection in {*txn.collections, *sizes}:
            txn.collections.put(collection, sizes[collection])
        for key in [key for key in txn.contents if not next(txn.holders.keys(key), None)]:
            txn.contents.delete(key)
        try:
            manifest = txn.manifest()
        except StoreError:
            manifest = Manifest()
        try:
            codebook = inverted.InvertedFile().codebook(txn, manifest.live)
        except StoreError:
            codebook = Codebook.unpack(starter.FILE.read_bytes())
            manifest.live.trained_at, manifest.tried_at, manifest.tried_on = None, 0, 0
        retraining.start_generation(txn, manifest, codebook, manifest.live.trained_at)
        txn.publish(manifest)
