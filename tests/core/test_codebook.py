"""kShifts against the paper's Algorithm 1, and the tree against brute force."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from replik.core.codebook import kshifts, starter, training
from replik.core.codebook.tree import WORD_DIMENSIONS, Codebook
from replik.core.features import basis
from tests.core.stock import content


def codes_of(seeds):
    return np.concatenate([content(seed).codes for seed in seeds])


def squared_distances(vectors, centres):
    vectors, centres = vectors[:, : centres.shape[1]].astype(float), centres.astype(float)
    return (vectors**2).sum(axis=1)[:, None] - 2 * vectors @ centres.T + (centres**2).sum(axis=1)


def blobs(count, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.normal(0, 3, (20, 8))[rng.integers(20, size=count)] + rng.normal(size=(count, 8))).astype(
        "f4"
    )


def random_tree(fans, depth, rng):
    """Its spheres overlap heavily, so that the nearest sphere is seldom the right one."""
    levels, sizes = [np.zeros((1, WORD_DIMENSIONS))], [1]
    for _ in range(depth):
        children = rng.choice(fans, len(levels[-1]))
        parents = np.repeat(levels[-1], children, axis=0)
        levels.append(parents + rng.normal(size=parents.shape) * 0.8 ** np.arange(WORD_DIMENSIONS))
        sizes += children.tolist()
    return Codebook(np.concatenate(levels).astype("f4"), np.cumsum(sizes, dtype=np.int32), depth)


def assert_exact(codebook, vectors, count):
    distances = squared_distances(vectors, codebook.words)
    words = codebook.nearest(vectors, count, beam=None)
    assert all(len(set(row)) == count for row in words.tolist())
    np.testing.assert_allclose(
        np.take_along_axis(distances, words, 1), np.sort(distances)[:, :count], rtol=1e-4, atol=1e-6
    )


@pytest.mark.parametrize("depth", [2, 3])
@pytest.mark.parametrize("fans", [(3, 5, 7), (15, 16, 17), (9, 1, 33, 11)])
@pytest.mark.parametrize("count", [1, 4, 9])
def test_exact_search_equals_brute_force(depth, fans, count):
    rng = np.random.default_rng(1)
    codebook = random_tree(fans, depth, rng)
    vectors = np.zeros((150, basis.DIMENSIONS), "f4")
    vectors[:, :WORD_DIMENSIONS] = rng.choice(codebook.words, 150)
    vectors[50:] += rng.normal(0, 0.4, (100, basis.DIMENSIONS))
    assert_exact(codebook, vectors, count)


@pytest.mark.parametrize("depth", [2, 3])
def test_a_trained_tree_has_about_the_words_asked_for_and_is_exact_after_packing(depth):
    codebook = training.train(codes_of(range(10)), 200, depth=depth)
    vectors = basis.load().decode(codes_of([11]))
    unpacked = Codebook.unpack(codebook.pack())
    assert 160 <= len(codebook) <= 240
    assert_exact(unpacked, vectors, 3)
    assert np.array_equal(unpacked.nearest(vectors, 2, 2), codebook.nearest(vectors, 2, 2))


def test_a_codebook_of_too_few_words_pads_its_answer():
    codebook = training.train(np.repeat(codes_of([0])[:1], 100, axis=0), 4)
    assert codebook.nearest(basis.load().decode(codes_of([1])[:1]), 3, 2).tolist() == [[0, -1, -1]]


@pytest.mark.parametrize(("beam", "floor"), [(training.INDEX_BEAM, 0.6), (8, 0.9)])
def test_the_beam_mostly_finds_the_nearest_word(beam, floor):
    codebook = Codebook.unpack(starter.FILE.read_bytes())
    vectors = basis.load().decode(codes_of(range(3)))
    nearest = squared_distances(vectors, codebook.words).argmin(axis=1)
    assert np.mean(codebook.nearest(vectors, 1, beam)[:, 0] == nearest) >= floor


def test_a_signature_is_the_signs_of_the_residual():
    codebook = Codebook.unpack(starter.FILE.read_bytes())
    vectors = basis.load().decode(codes_of([0]))
    words = codebook.nearest(vectors, 1, 2)
    centres = np.pad(codebook.words[words[:, 0]], ((0, 0), (0, basis.DIMENSIONS - WORD_DIMENSIONS)))
    expected = np.packbits(vectors > centres, axis=1, bitorder="little").view("<u8")
    assert np.array_equal(codebook.signatures(vectors, words), expected)


def test_blocks_of_one_are_algorithm_1():
    samples, rng = blobs(300), np.random.default_rng(2)
    order = np.concatenate([rng.permutation(300), rng.permutation(300)])
    centres, expected = samples[:13].copy(), samples[:13].astype(float)
    for i, p in enumerate(samples[order], 1):
        c = ((expected - p) ** 2).sum(axis=1).argmin()
        f = 1 + 42 * i / len(order)
        expected[c] = 1 / f * p + (f - 1) / f * expected[c]
    kshifts.shift(centres, samples, order, block=1)
    np.testing.assert_allclose(centres, expected, atol=1e-4)


def test_assignment_equals_brute_force():
    samples, centres = blobs(700), blobs(37, seed=1)
    assert np.array_equal(
        kshifts.nearest(samples, centres), squared_distances(samples, centres).argmin(axis=1)
    )


def test_the_pool_changes_nothing():
    samples = blobs(3000)
    with ThreadPoolExecutor(3) as pool:
        parallel = kshifts.kshifts(samples, 300, 2, np.random.default_rng(3), pool)
    assert np.array_equal(parallel, kshifts.kshifts(samples, 300, 2, np.random.default_rng(3)))


@pytest.mark.parametrize(("passes", "visits"), [(0.6, {0, 1}), (1, {1}), (2.5, {2, 3})])
def test_under_and_over_sampling_visit_the_samples_evenly(monkeypatch, passes, visits):
    orders = []
    monkeypatch.setattr(kshifts, "shift", lambda centres, samples, order, *_: orders.append(order))
    kshifts.kshifts(blobs(100), 5, passes, np.random.default_rng(4))
    assert len(orders[0]) == 100 * passes
    assert set(np.bincount(orders[0], minlength=100)) == visits


def test_more_passes_fit_better():
    samples = basis.load().decode(codes_of(range(10)))
    fits = [kshifts.kshifts(samples, 100, passes, np.random.default_rng(5)) for passes in (0.01, 0.6, 10)]
    errors = [squared_distances(samples, centres).min(axis=1).sum() for centres in fits]
    assert errors[0] > errors[1] > errors[2]
