"""Retraining from the stored descriptors, in steps that each end in a commit and so survive a restart.

A new generation is built beside the live one, and replaces it in one transaction.
"""

import time
from dataclasses import dataclass

import numpy as np

from replik.core.arrays import U8
from replik.core.codebook import training
from replik.core.codebook.tree import Codebook
from replik.core.features.content import FEATURES
from replik.core.store import inverted
from replik.core.store.database import Database, Transaction
from replik.core.store.inverted import InvertedFile
from replik.core.store.postings import quantize
from replik.core.store.records import Generation, Manifest, number_key

FIRST_AT = 1000  # pictures

# Retraining after each fourfold growth keeps its total cost linear in the collection.
_GROWTH = 4
# In between, the newest pictures are checked for having drifted away from the codebook.
_DRIFT_CHECK_GROWTH = 1.5
_MAX_IMBALANCE = 2.0
_HELD_OUT_PICTURES = 100
_MIN_PICTURES = 10


@dataclass(frozen=True)
class RetrainReport:
    kept: bool  # False if the old codebook stays, because the new one is worse or there is too little data
    words: int
    imbalance_before: float | None
    imbalance_after: float | None


def _sample(database: Database, numbers: list[int], features: int, rng: np.random.Generator) -> U8:
    """About so many descriptors, evenly from these contents. No snapshot is held for long."""
    each = -(-features // max(len(numbers), 1))
    parts = [np.empty((0, 32), np.uint8)]
    for start in range(0, len(numbers), inverted.STEP):
        with database.read() as txn:
            views = (txn.contents.view(number_key(n)) for n in numbers[start : start + inverted.STEP])
            codes = (inverted.readable(view).codes for view in views if view is not None)
            parts.append(np.concatenate([parts[0], *(c[rng.permutation(len(c))[:each]] for c in codes)]))
    return np.concatenate(parts)


def content_numbers(txn: Transaction, after: int = 0) -> np.ndarray:
    return np.fromiter(
        (int.from_bytes(key, "big") for key in txn.contents.keys(after=number_key(after))), np.int64
    )


def is_due(database: Database, inverted_file: InvertedFile, first_at: int) -> bool:
    with database.read() as txn:
        manifest, newest = txn.manifest(), txn.last("content")
        if len(txn.contents) < first_at or newest == manifest.tried_at:
            return False
        # Contents that arrived since the last try, against those that it could draw on.
        if newest - manifest.tried_at >= (_GROWTH - 1) * manifest.tried_on:
            return True
        if newest - manifest.measured_at < (_DRIFT_CHECK_GROWTH - 1) * len(txn.contents):
            return False
        recent = content_numbers(txn, manifest.measured_at)
        codebook = inverted_file.codebook(txn, manifest.live)
    rng = np.random.default_rng(newest)
    codes = _sample(
        database, rng.permutation(recent)[: inverted.STEP].tolist(), _HELD_OUT_PICTURES * FEATURES, rng
    )
    imbalance = training.measure(codebook, codes).imbalance if len(codes) else manifest.imbalance
    with database.write() as txn:
        manifest = txn.manifest()
        manifest.imbalance, manifest.measured_at = imbalance, newest
        txn.publish(manifest)
    return imbalance is not None and imbalance > _MAX_IMBALANCE


def begin(database: Database, inverted_file: InvertedFile) -> RetrainReport:
    """Trains a codebook, and starts a generation on it unless it fits unseen pictures worse."""
    with database.read() as txn:
        newest, old = txn.last("content"), inverted_file.codebook(txn, txn.manifest().live)
        rng = np.random.default_rng(newest)
        numbers = rng.permutation(content_numbers(txn))
    unseen = min(len(numbers) // _MIN_PICTURES, _HELD_OUT_PICTURES)
    held_out = _sample(database, numbers[:unseen].tolist(), unseen * FEATURES, rng)
    wanted = training.words_for(len(numbers), len(numbers) * FEATURES) * training.SAMPLES_PER_WORD
    # Thirty descriptors from each of many pictures teach as much as a few from every one.
    codes = _sample(database, np.sort(numbers[unseen : unseen + wanted // 30]).tolist(), wanted, rng)
    new, report = None, RetrainReport(False, len(old), None, None)
    if len(held_out) and len(codes):
        new = training.train(codes, training.words_for(len(numbers), len(codes)), seed=newest)
        before, after = training.measure(old, held_out), training.measure(new, held_out)
        kept = not after.is_worse_than(before)
        report = RetrainReport(kept, len(new if kept else old), before.imbalance, after.imbalance)
    with database.write() as txn:
        manifest = txn.manifest()
        manifest.tried_at = manifest.measured_at = newest
        manifest.tried_on = len(numbers)
        manifest.imbalance = report.imbalance_after if report.kept else report.imbalance_before
        if new and report.kept:
            start_generation(txn, manifest, new, time.time())
        txn.publish(manifest)
    return report


def start_generation(
    txn: Transaction, manifest: Manifest, codebook: Codebook, trained_at: float | None
) -> None:
    manifest.next = Generation(txn.next("generation"), len(codebook), trained_at)
    txn.codebooks.write(number_key(manifest.next.number), codebook.pack())


def advance(database: Database, inverted_file: InvertedFile) -> float:
    """Quantizes the next contents for the new generation, and returns the share done. At 1 it is live."""
    with database.read() as txn:
        generation = txn.manifest().next
        assert generation
        codebook = inverted_file.codebook(txn, generation)
        contents = inverted.contents_after(txn, generation.covered)
    quantized = quantize(codebook, contents) if contents else None
    with database.write() as txn:
        manifest = txn.manifest()
        assert manifest.next
        if quantized:
            inverted.append_segment(txn, manifest.next, *quantized)
        if len(contents) == inverted.STEP:
            txn.publish(manifest)
            return manifest.next.covered / (txn.last("content") + 1)
        inverted_file.catch_up(txn, manifest.next)  # what arrived during this step
        for key in list(txn.codebooks):
            if key != number_key(manifest.next.number):
                txn.codebooks.delete(key)
        manifest.live, manifest.next = manifest.next, None
        txn.publish(manifest)
    return 1.0
