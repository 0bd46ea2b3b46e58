"""The merge policy as a pure function, and merges that take many transactions."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from replik.core.store import merging, segments
from replik.core.store.inverted import InvertedFile
from replik.core.store.postings import CONTENT, IMAGE
from replik.core.store.records import SegmentInfo
from replik.core.store.segments import MAX_IMAGES
from tests.core.stock import found

sizes = st.one_of(st.integers(1, 20), st.integers(1, MAX_IMAGES))


def alive(run):
    return sum(info.images - info.tombstones for info in run)


def merge_all(infos, limit=MAX_IMAGES):
    """Follows the policy until it is content, and returns how many images that rewrote."""
    written = 0
    for _ in range(2 * len(infos) + 1):
        if not (run := merging.choose(infos, limit)):
            return written
        start = next(i for i, info in enumerate(infos) if info is run[0])
        assert infos[start : start + len(run)] == run
        assert alive(run) <= limit
        infos[start : start + len(run)] = [SegmentInfo(0, 0, 0, alive(run))] if alive(run) else []
        written += alive(run)
    pytest.fail("the policy never comes to rest")


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(sizes, st.floats(0, 1)), max_size=80), st.sampled_from([1024, MAX_IMAGES]))
def test_the_policy_merges_neighbours_that_fit_and_comes_to_rest(shapes, limit):
    infos = [SegmentInfo(n, 0, 0, size, int(size * dead)) for n, (size, dead) in enumerate(shapes)]
    before = alive(infos)
    merge_all(infos, limit)
    assert alive(infos) == before
    assert all(4 * info.tombstones <= info.images for info in infos if info.images <= limit)


@pytest.mark.parametrize("batches", [[1], [128], [1, 500], [1, 7, 128, 3, 60]])
def test_segments_stay_few_and_each_image_is_rewritten_only_log_n_times(batches):
    infos, written = [], 0
    for size in np.random.default_rng(0).choice(batches, 2000).tolist():
        infos.append(SegmentInfo(0, 0, 0, size))
        written += merge_all(infos)
        assert len(infos) <= 30 + alive(infos) / (MAX_IMAGES / 3)
    assert written <= alive(infos) * (math.log(MAX_IMAGES, 4) + 1)


def postings_of(index):
    with index.database.read() as txn:
        live, rows = txn.manifest().live, []
        for segment in InvertedFile().segments(txn, live):
            words, signatures, details = segment.lists(np.arange(live.words, dtype=np.int32))
            contents = segment.images[details[:, IMAGE], CONTENT]
            rows += zip(*(a.tolist() for a in (contents, words, signatures, details[:, 1:])), strict=True)
        return sorted(rows)


def merge_everything(index):
    with index.database.read() as snapshot:
        live = snapshot.manifest().live
        merging.merge(index.database, snapshot, live, live.segments)


@pytest.fixture
def between_transactions(monkeypatch):
    """Cuts merges into five transactions of tiny blocks. What the list gets is run before the third."""
    actions = []

    class Ranges(list):
        def __iter__(self):
            yield from self[:2]
            while actions:
                actions.pop()()
            yield from self[2:]

    monkeypatch.setattr(segments, "_BLOCK_POSTINGS", 100)
    monkeypatch.setattr(
        segments, "word_ranges", lambda words, _: Ranges(np.array_split(np.arange(words, dtype=np.int32), 5))
    )
    return actions


def test_a_long_merge_keeps_every_posting_but_those_of_removed_pictures(stocked, between_transactions):
    before = postings_of(stocked)
    stocked.remove("5")
    merge_everything(stocked)
    assert stocked.status().segments == 1
    assert postings_of(stocked) == [row for row in before if row[0] != 6]
    assert stocked.check() == []


def test_queries_and_removals_go_on_during_a_merge(stocked, between_transactions):
    answers = []
    between_transactions.append(lambda: answers.extend([found(stocked, 2), len(stocked.remove("2"))]))
    merge_everything(stocked)
    assert answers == [{"2"}, 1]
    assert (found(stocked, 2), found(stocked, 9)) == (set(), {"9"})
    assert stocked.check() == []


def test_a_merge_that_a_retrain_overtakes_is_dropped(stocked, between_transactions, monkeypatch):
    with monkeypatch.context() as lease_is_taken:
        lease_is_taken.setattr(merging, "merge_step", lambda *_, **__: None)
        between_transactions.append(stocked.retrain)
        merge_everything(stocked)
    assert [stocked.maintain() for _ in range(5)] == ["freed an old segment"] * 4 + [None]
    assert found(stocked, 9) == {"9"}
    assert stocked.check() == []


def test_merging_away_every_picture_leaves_no_segment(stocked):
    for seed in range(12):
        stocked.remove(str(seed))
    while stocked.maintain():
        pass
    with stocked.database.read() as txn:
        assert (txn.manifest().live.segments, len(txn.segments)) == ([], 0)
