"""Other threads, other processes, sudden death and a full disk."""

import resource
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from replik.core import Index, UnavailableError
from replik.core.store.inverted import InvertedFile
from tests.core.stock import fill, found, original, start_python

# Dies inside its nth write transaction, once all of that is written and before it is committed.
DYING = """
import os, sys
from contextlib import contextmanager
import numpy as np
from replik.core import Index
from replik.core.store import inverted, segments
from tests.core.stock import fill

index, left = Index(sys.argv[1]), int(sys.argv[2])
write = index.database.write

@contextmanager
def fatal_write():
    global left
    with write() as txn:
        yield txn
        left -= 1
        if not left:
            os.kill(os.getpid(), 9)

index.database.write, inverted.STEP = fatal_write, 5
segments.word_ranges = lambda words, _: np.array_split(np.arange(words, dtype=np.int32), 3)
exec(sys.argv[3])
"""

CHURNING = """
import sys
from replik.core import Index
from tests.core.stock import fill

with Index(sys.argv[1]) as index:
    for _ in range(3):
        for seed in range(12, 20):
            fill(index, [seed])
        index.retrain()
        for seed in range(12, 20):
            index.remove(str(seed))
            index.maintain()
        index.check(repair=True)
"""

FORKING = """
import os, sys
from replik.core.catalog import Catalog

catalog = Catalog(sys.argv[1])
if os.fork():
    os.wait()
else:
    len(catalog)
"""


@pytest.mark.parametrize(
    ("work", "fatal", "pictures"),
    [
        pytest.param("fill(index, range(12, 16))", 1, 12, id="commit"),
        pytest.param("fill(index, range(12, 16))", 3, 16, id="merge"),
        pytest.param("index.retrain()", 3, 12, id="retrain"),
        pytest.param("index.retrain()", 4, 12, id="switch-over"),
        pytest.param("index.check(repair=True)", 3, 12, id="repair"),
    ],
)
def test_a_killed_writer_leaves_a_whole_store_whose_work_others_finish(stocked, work, fatal, pictures):
    assert start_python(DYING, stocked.folder, fatal, work).wait() == -signal.SIGKILL
    assert (len(stocked), stocked.check(), found(stocked, 3)) == (pictures, [], {"3"})
    steps = list(iter(stocked.maintain, None))
    assert ("switched to the new codebook" in steps) == ("fill" not in work)
    assert ("freed an old segment" in steps) == (fatal > 1)
    fill(stocked, [20])
    assert (stocked.check(), found(stocked, 3), found(stocked, 20)) == ([], {"3"}, {"20"})


def test_queries_stay_right_while_another_process_writes_merges_and_retrains(stocked):
    with start_python(CHURNING, stocked.folder) as writer:
        generations, seed = set(), 0
        while writer.poll() is None:
            seed = (seed + 1) % 12
            assert found(stocked, seed) == {str(seed)}
            assert stocked.rank(original(seed)).matches[0].key == str(seed)
            generations.add(stocked.status().codebook.generation)
    assert writer.returncode == 0
    assert len(generations) > 1
    assert stocked.check() == []


def test_a_snapshots_addresses_outlast_another_process_freeing_its_segments(stocked):
    with stocked.database.read() as snapshot:
        live = snapshot.manifest().live
        segment, words = InvertedFile().segments(snapshot, live)[0], np.arange(live.words, dtype=np.int32)
        before = segment.lists(words)
        assert start_python(CHURNING, stocked.folder).wait() == 0
        assert all(map(np.array_equal, segment.lists(words), before))


def test_a_segments_addresses_hold_in_later_snapshots(index):
    """Even the smallest must lie outside the tree's leaves, which every write copies."""
    inverted_file, places = InvertedFile(), []
    for seed in range(3):
        fill(index, [seed])
        with index.database.read() as txn:
            kept, fresh = (
                each.segments(txn, txn.manifest().live) for each in (inverted_file, InvertedFile())
            )
            places += [[(*each[0].addresses, each[0].directory.ctypes.data) for each in (kept, fresh)]]
    assert len({place for pair in places for place in pair}) == 1


def test_threads_share_an_index(stocked):
    def add_and_remove(seed):
        for _ in range(4):
            stocked.add(original(seed), key="new" + str(seed))
            assert found(stocked, seed) == {"new" + str(seed)}
            stocked.remove("new" + str(seed))
            stocked.maintain()

    def ask(seed):
        for _ in range(12):
            assert found(stocked, seed) == {str(seed)}
            assert stocked.rank(original(seed)).matches[0].key == str(seed)

    with ThreadPoolExecutor(8) as pool:
        running = [pool.submit(stocked.retrain), pool.submit(stocked.check, repair=True)]
        running += [pool.submit(add_and_remove, seed) for seed in (12, 13, 14)]
        running += [pool.submit(ask, seed) for seed in (0, 5)]
    for each in running:
        each.result()
    assert (len(stocked), stocked.check()) == (12, [])


def test_closing_leaves_the_map_to_a_query_under_way(stocked):
    with stocked.database.read() as txn:
        segment = InvertedFile().segments(txn, txn.manifest().live)[0]
        stocked.close()
        assert len(txn.entries) == 12
        assert len(segment.lists(np.arange(9000, dtype=np.int32)).words) == segment.size
    with pytest.raises(ValueError, match="closed"):
        stocked.maintain()
    with Index(stocked.folder) as reopened:
        assert len(reopened) == 12


def test_a_handle_from_before_a_fork_is_refused(tmp_path):
    _, errors = start_python(FORKING, tmp_path, stderr=subprocess.PIPE).communicate()
    assert "opened before a fork" in errors


def test_a_full_disk_fails_only_what_it_could_not_write(stocked):
    found(stocked, 0)  # whatever numba must cache is written by now
    added, limits = [], resource.getrlimit(resource.RLIMIT_FSIZE)

    def add_until_full():
        for seed in range(12, 40):
            added.append(stocked.add(original(seed), key=str(seed)).key)

    resource.setrlimit(resource.RLIMIT_FSIZE, (stocked.status().bytes + 100_000, limits[1]))
    try:
        with pytest.raises(UnavailableError, match="disk full"):
            add_until_full()
        assert found(stocked, 3) == {"3"}
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [entry.key for entry in stocked.entries()][12:] == added
    stocked.add(original(40), key="40")
    assert (stocked.check(), found(stocked, 40)) == ([], {"40"})
