"""Merging neighbouring segments in tiers, which is also what drops the postings of removed pictures."""

from collections.abc import Sequence

import numpy as np

from replik.core.store import segments
from replik.core.store.database import Database, Transaction
from replik.core.store.inverted import describe_segment
from replik.core.store.postings import CONTENT, IMAGE, Postings
from replik.core.store.records import Generation, Manifest, SegmentInfo, number_key
from replik.core.store.segments import MAX_IMAGES, Segment, SegmentWriter
from replik.core.store.tables import damaged

_GROWTH = 4  # a merge grows each posting's segment this much, so it is rewritten only log n times
_MAX_RUN = 64
_MAX_TOMBSTONE_SHARE = 0.25


def choose(infos: Sequence[SegmentInfo], max_images: int = MAX_IMAGES) -> list[SegmentInfo]:
    """The longest run worth merging, else a segment worth rewriting for its tombstones, else nothing."""
    best: Sequence[SegmentInfo] = []
    for start in range(len(infos)):
        total = largest = 0
        for end, info in enumerate(infos[start : start + _MAX_RUN], start + 1):
            alive = max(info.images - info.tombstones, 1)
            total, largest = total + alive, max(largest, alive)
            if total > max_images:
                break
            # Near the limit, a merge is a segment's last and may gain less.
            growth = _GROWTH if total <= MAX_IMAGES // 2 else 1.5
            if total >= growth * largest and end - start > len(best):
                best = infos[start:end]
    stale = (i for i in infos if i.tombstones > _MAX_TOMBSTONE_SHARE * i.images and i.images <= max_images)
    return list(best) or list(stale)[:1]


def _generations(manifest: Manifest) -> list[Generation]:
    return [manifest.live, manifest.next] if manifest.next else [manifest.live]


def merge_step(database: Database, max_images: int = MAX_IMAGES, *, newest_only: bool = False) -> str | None:
    """Does one piece of due work and says what it was. The caller holds the merge lock."""
    with database.read() as snapshot:
        generations = _generations(snapshot.manifest())
        for generation in generations[-1:] if newest_only else generations:
            if run := choose(generation.segments, max_images):
                merge(database, snapshot, generation, run)
                return f"merged {len(run)} segments"
        if max_images < MAX_IMAGES:
            return None
        # Left by a retrain's switch-over, or by a merge that was killed.
        named = {info.number for generation in generations for info in generation.segments}
        orphan = next((number for number in segments.stored_numbers(snapshot) if number not in named), None)
    if orphan is None:
        return None
    with database.write() as txn:
        segments.delete(txn, orphan)
    return "freed an old segment"


def merge(database: Database, snapshot: Transaction, generation: Generation, run: list[SegmentInfo]) -> None:
    """Writes a range of words at a time, so that memory is bounded and other writers get their turn."""
    sources = [Segment.open(snapshot, info.number) for info in run]
    images = np.concatenate([source.images for source in sources])
    alive = np.array([number_key(content) in snapshot.contents for content in images[:, CONTENT].tolist()])
    new_rows = np.where(alive, np.cumsum(alive) - 1, -1).astype(np.int32)
    renumberings = np.split(new_rows, np.cumsum([len(source.images) for source in sources])[:-1])
    ranges = segments.word_ranges(generation.words, sum(source.size for source in sources))
    writer = None
    for words in ranges:
        parts = zip(sources, renumberings, strict=True)
        postings = Postings.joined([_renumbered(source.lists(words), rows) for source, rows in parts])
        with database.write() as txn:
            writer = writer or SegmentWriter(txn)
            writer.append(txn, postings)
            if words is ranges[-1]:
                merged = []
                if alive.any():
                    writer.finish(txn, images[alive])
                    merged = [describe_segment(txn, writer.number, images[alive])]
                _replace(txn, run, merged)


def _renumbered(postings: Postings, new_rows: np.ndarray) -> Postings:
    if (postings.details[:, IMAGE] >= len(new_rows)).any():
        raise damaged("a segment's postings name pictures that it does not have")
    rows = new_rows[postings.details[:, IMAGE]]
    postings.details[:, IMAGE] = rows
    return postings.where(rows >= 0)


def _replace(txn: Transaction, run: list[SegmentInfo], merged: list[SegmentInfo]) -> None:
    """If a retrain has dropped the run meanwhile, the merged segment is left as an orphan."""
    manifest = txn.manifest()
    for generation in _generations(manifest):
        numbers = [info.number for info in generation.segments]
        if run[0].number in numbers:
            start = numbers.index(run[0].number)
            generation.segments[start : start + len(run)] = merged
            txn.publish(manifest)
            for info in run:
                segments.delete(txn, info.number)
