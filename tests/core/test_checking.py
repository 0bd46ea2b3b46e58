"""Each kind of damage is found, crashes nothing, and is mended if it can be."""

import numpy as np
import pytest

from replik.core import Index, StoreError
from replik.core.codebook.tree import Codebook
from replik.core.store import segments
from replik.core.store.records import number_key
from tests.core.stock import fill, found, original

HEAD, BLOCK = segments._key(1, 0), segments._key(1, 1)
FIRST_ROW = 4 * (3 + 4 * 3)  # of the directory: behind three lengths and four images


def overwrite(table, key, at, data):
    stored = bytes(table[key])
    table.write(key, stored[:at] + data + stored[at + len(data) :])


def change_manifest(txn, change):
    manifest = txn.manifest()
    change(manifest.live.segments)
    txn.publish(manifest)


DAMAGE = {
    "a signature": lambda txn: overwrite(txn.segments, BLOCK, 8, b"damaged!"),
    "image numbers": lambda txn: txn.segments.write(BLOCK, b"\xff" * len(txn.segments[BLOCK])),
    "a cut block": lambda txn: txn.segments.write(BLOCK, b"short"),
    "a lost block": lambda txn: txn.segments.delete(BLOCK),
    "a cut head": lambda txn: txn.segments.write(HEAD, b"short"),
    "a head's lengths": lambda txn: overwrite(txn.segments, HEAD, 4, b"\xff" * 4),
    "a list's start": lambda txn: overwrite(txn.segments, HEAD, FIRST_ROW + 16, b"\xff\xff\xff\x7f"),
    "a word's weight": lambda txn: overwrite(txn.segments, HEAD, FIRST_ROW + 8, b"\x63"),
    "an unlisted segment": lambda txn: change_manifest(txn, list.pop),
    "a segment listed twice": lambda txn: change_manifest(txn, lambda infos: infos.append(infos[-1])),
    "the manifest": lambda txn: txn.manifests.write(b"replicas", b"{"),
    "the codebook": lambda txn: overwrite(txn.codebooks, number_key(0), 9000, b"damaged!"),
    "a lost codebook": lambda txn: txn.codebooks.clear(),
    "hashes": lambda txn: txn.hashes.clear(),
    "holders": lambda txn: txn.holders.delete(next(iter(txn.holders))),
    "versions": lambda txn: txn.versions.write(next(iter(txn.versions)), b"\xff"),
    "jobs": lambda txn: txn.jobs.put(b"stray", "00"),
    "failures": lambda txn: txn.failures.put(b"stray", True),
    "collections": lambda txn: txn.collections.put(b"default", 3),
    "a content of nobody's": lambda txn: txn.contents.write(
        number_key(99), bytes(txn.contents[number_key(1)])
    ),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_check_finds_it_and_repair_mends_it(stocked, kind):
    before = list(stocked.entries())
    with stocked.database.write() as txn:
        DAMAGE[kind](txn)
    with Index(stocked.folder) as index:
        assert index.check()
        assert index.check(repair=True) == []
        assert list(index.entries()) == before
        assert (found(index, 0), found(index, 11)) == ({"0"}, {"11"})


@pytest.mark.parametrize("near", [True, False])
def test_a_near_word_is_no_damage_since_processors_round_differently(index, monkeypatch, near):
    nearest = Codebook.nearest

    def with_another_word(codebook, vectors, count, beam):
        words = nearest(codebook, vectors, count, beam)
        words[5] = nearest(codebook, vectors[5:6], 2, 2)[0, 1] if near else len(codebook) - 1
        return words

    with monkeypatch.context() as patched:
        patched.setattr(Codebook, "nearest", with_another_word)
        fill(index, range(3))
    assert bool(index.check()) != near


def test_no_change_to_a_segments_head_crashes_check_or_escapes_it(index):
    fill(index, [0])
    with index.database.read() as txn:
        head = np.frombuffer(txn.segments[HEAD], np.uint32).copy()
    rng, used = np.random.default_rng(0), 3 + int(head[:3].sum())
    for at in [*range(12), *range(used - 8, used - 3), used - 2, used - 1]:
        for value in (head[at] ^ 1, head[at] ^ 1 << 31, rng.integers(1 << 32)):
            with index.database.write() as txn:
                txn.segments.write(
                    HEAD, np.where(np.arange(len(head)) == at, value, head).astype("u4").tobytes()
                )
            assert index.check(), (at, value)


@pytest.mark.parametrize("kind", ["a cut block", "a list's start", "image numbers"])
def test_a_damaged_segment_names_the_remedy_and_stops_no_add(stocked, kind):
    with stocked.database.write() as txn:
        DAMAGE[kind](txn)
    fill(stocked, range(12, 16))
    assert len(stocked) == 16
    with pytest.raises(StoreError, match="check --repair"):
        stocked.maintain()


def test_a_damaged_picture_is_named_and_stops_neither_repair_nor_retraining(stocked):
    with stocked.database.write() as txn:
        overwrite(txn.contents, number_key(3), 200, b"damaged!")
    (problem,) = stocked.check(repair=True)
    assert "(2) are damaged: remove it and add it again" in problem
    assert stocked.retrain().kept
    assert found(stocked, 3) == {"3"}
    stocked.remove("2")
    stocked.add(original(2), key="2")
    assert (stocked.check(), found(stocked, 2)) == ([], {"2"})
