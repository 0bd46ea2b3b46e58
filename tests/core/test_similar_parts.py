"""The descriptors, vocabularies and measures for similar pictures, each against a slow referee."""

import numpy as np
import pytest

from replik.core import synthetic
from replik.core.codebook import kshifts
from replik.core.similar import cues, diffusion, fisher, fused, paper, patches, vocabulary


@pytest.fixture
def rng():
    return np.random.default_rng(6)


def test_gradient_cells_agree_with_arctangents(rng):
    grey = rng.integers(256, size=(12, 20), dtype=np.uint8)
    padded = np.pad(grey.astype(float), 1, mode="edge")
    across, down = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
    position = np.arctan2(down, across)[..., None] * 4 / np.pi
    shares = np.clip(1 - abs((position - np.arange(8) + 4) % 8 - 4), 0, None)
    expected = (shares * np.hypot(across, down)[..., None]).reshape(6, 2, 10, 2, 8).mean(axis=(1, 3))
    assert patches.gradient_cells(grey) == pytest.approx(expected, abs=0.6)


def test_a_block_holds_the_means_and_variances_of_its_sixteen_cells(rng):
    colours = rng.integers(256, size=(32, 48, 3), dtype=np.uint8)
    blocks = patches.patches_of(patches.moment_cells(colours, 4), 2)
    assert blocks.shape == (3, 5, 96)
    for row, column in np.ndindex(3, 5):
        cells = colours[8 * row :, 8 * column :][:16, :16].reshape(4, 4, 4, 4, 3) / 255
        expected = np.concatenate([cells.mean(axis=(1, 3)), cells.var(axis=(1, 3))], axis=2)
        assert blocks[row, column] == pytest.approx(expected.ravel(), abs=1e-5)


def test_binary_patterns_agree_with_numpy(rng):
    grey = rng.integers(12, size=(9, 70), dtype=np.uint8)
    squares = np.lib.stride_tricks.sliding_window_view(grey.astype(int), (3, 3)).reshape(-1, 9)
    codes = (np.delete(squares, 4, axis=1) > squares[:, 4:5] + 2) @ (1 << np.arange(8))
    assert cues.binary_patterns(grey).tolist() == np.bincount(codes, minlength=256).tolist()


def test_densities_follow_the_papers_loops(rng):
    samples = rng.standard_normal((600, 5), np.float32)
    expected = np.zeros(600, int)
    for i, sample in enumerate(samples):
        distances = np.square(samples - sample).sum(axis=1)
        distances[i] = np.inf
        expected[distances.argmin()] += 1
    assert vocabulary.densities(samples).tolist() == expected.tolist()


def test_the_densest_sample_is_the_first_word_and_no_word_repeats(rng):
    hub = np.zeros((1, 6), np.float32)
    samples = np.concatenate([np.full((50, 6), 9), np.eye(6), hub], dtype=np.float32)
    words = vocabulary.densest(samples, 20, rng)
    assert words[0].tolist() == hub[0].tolist()
    assert len(words) == len(np.unique(words, axis=0)) == 8


def test_kshifts_improves_on_the_density_seeds(rng):
    # A centre of a round cluster is half as far from its members, squared, as a typical member is.
    samples = (np.tile(30 * np.eye(8, 64), (100, 1)) + rng.standard_normal((800, 64))).astype(np.float32)

    def distortion(words):
        return np.square(samples - words[kshifts.nearest(samples, words)]).sum(axis=1).mean()

    seeds = vocabulary.densest(samples, 40, rng)
    assert distortion(vocabulary.refined(samples, 40, rng)) < 0.75 * distortion(seeds)


def test_residual_sums_agree_with_numpy(rng):
    points, words = rng.standard_normal((50, 7), np.float32), rng.standard_normal((4, 7), np.float32)
    spreads, assigned = rng.random((4, 7), np.float32) + 1, rng.integers(3, size=50)
    z, members = (points - words[assigned]) / spreads[assigned], np.eye(4)[assigned].T
    expected = np.stack([members @ z, members @ (z * z - 1) / np.sqrt(2)], axis=1)
    assert fisher.residual_sums(points, assigned, words, spreads) == pytest.approx(expected, abs=1e-4)


def test_principal_axes_agree_with_the_singular_vectors_and_end_at_the_rank(rng):
    centred = rng.standard_normal((6, 40), np.float32)
    centred -= centred.mean(axis=0)
    _, lengths, directions = np.linalg.svd(centred, full_matrices=False)
    axes = fused.principal_axes(centred, 8)
    assert abs(axes[:, :5]) == pytest.approx(abs(directions[:5].T) * lengths[:5] ** (-1 / 3), abs=1e-4)
    assert not axes[:, 5:].any()


def test_cosines_agree_with_numpy(rng):
    rows = rng.integers(256, size=(9, 99), dtype=np.uint8)
    rows[4] = 0
    vectors = fisher.unit(rows[:, 3:].view(np.int8).astype(np.float32))
    assert fused.cosines(rows, 3, rows[0, 3:]) == pytest.approx(vectors @ vectors[0], abs=1e-5)


def test_intersections_agree_with_numpy_at_an_odd_offset(rng):
    rows = rng.integers(256, size=(9, 205), dtype=np.uint8)
    frequencies = rows[:, 3:203].copy().view(np.uint16)
    expected = np.minimum(frequencies, frequencies[0]).sum(axis=1) / frequencies[0].sum()
    assert paper.intersections(rows, 3, frequencies[0].view(np.uint8)) == pytest.approx(expected)


def test_the_global_histogram_has_the_papers_bins():
    half_blue = np.zeros((4, 4, 3), np.uint8)
    half_blue[:2, :, 2] = 255
    frequencies = paper.GlobalColour({}).describe(half_blue).view(np.uint16)
    assert len(frequencies) == 84
    assert np.flatnonzero(frequencies).tolist() == [0, 24, 36, 36 + 31, 68, 68 + 15]


def test_each_tile_counts_its_own_words():
    grid = np.zeros((4, 6, 1), np.float32)
    grid[2:, :3] = 1
    counts = paper.tiled_histogram([grid], np.array([[0], [1]], np.float32)).reshape(4, paper.WORDS)
    assert counts[:, :2].tolist() == [[6, 0], [6, 0], [0, 6], [6, 0]]


def test_the_halves_of_a_symmetric_picture_are_described_alike():
    left = synthetic.picture(3, 144, 224)
    found = cues.Cues.of(np.hstack([left, left[:, ::-1]]))
    colours = found.colours.values.reshape(2, -1)
    assert colours[0] == pytest.approx(colours[1], abs=1e-2)
    finest = found.shapes.values[: len(found.colours.values)].reshape(2, -1)
    assert np.corrcoef(finest)[0, 1] > 0.7  # the pyramid's cells are one pixel off centre


def test_diffusion_agrees_with_the_closed_form(rng):
    vectors, seeds = fisher.unit(rng.standard_normal((60, 5), np.float32)), np.eye(60, dtype=np.float32)[0]
    similarities = vectors @ vectors.T - 9 * np.eye(60)
    linked = similarities >= np.sort(similarities, axis=1)[:, -6, None]
    weights = np.where(linked & linked.T, 1, diffusion.ONE_SIDED * (linked | linked.T)) * similarities**3
    degrees = weights.sum(axis=1)
    system = np.eye(60) - diffusion.ONWARD * weights / np.sqrt(np.outer(degrees, degrees))
    assert diffusion.diffuse(vectors, seeds, 6) == pytest.approx(np.linalg.solve(system, seeds), abs=0.01)


def test_the_far_end_of_a_chain_overtakes_a_nearer_cluster(rng):
    angles = np.linspace(0, 1.6, 40)
    chain = np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=1)
    cluster = rng.normal([0.2, 0, 1], 0.01, (40, 3))
    vectors = fisher.unit(np.concatenate([chain, cluster, [[0, 0, -1]]]))
    order = np.argsort(-vectors[:, 0])
    scores = diffusion.rescored(vectors[order], vectors[order, 0])
    assert order[:40].max() >= 40
    assert sorted(order[np.argsort(-scores)[:40]]) == list(range(40))
    assert scores.argmax() == 0
    assert (scores >= vectors[order, 0]).all()
