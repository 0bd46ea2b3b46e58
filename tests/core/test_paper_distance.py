"""The distances taken from the postings, against their formulas on dense vectors."""

import numpy as np
from PIL import Image

from replik.core.codebook import training
from replik.core.search.views import AS_INDEXED, Query
from replik.core.store.inverted import InvertedFile
from tests.core.stock import content, cropped, fill
from tests.pictures import jpeg


def assert_formulas_hold(index, seeds, blanks=0):
    with index.database.read() as txn:
        codebook = InvertedFile().codebook(txn, txn.manifest().live)

    def bag(vectors):
        words = codebook.nearest(vectors[1:], 1, training.INDEX_BEAM)[:, 0]
        return np.bincount(words, minlength=len(codebook)) / len(words)

    bags = np.array([bag(content(seed).features().vectors) for seed in seeds])
    q = bag(Query.of(cropped(3)).view(AS_INDEXED).vectors[0])
    w = np.log((len(bags) + blanks) / np.maximum((bags > 0).sum(axis=0), 1))
    paper = [1 - q @ b + 10 * (b * w)[q == 0].sum() + 100 * (q * w)[b == 0].sum() for b in bags]
    cosine = [1 - (q * w) @ (b * w) / np.linalg.norm(q * w) / np.linalg.norm(b * w) for b in bags]
    for tf_idf, expected in ((False, paper), (True, cosine)):
        ranking = index.rank(cropped(3), tf_idf=tf_idf).matches
        assert [match.key for match in ranking] == [str(seeds[i]) for i in np.argsort(expected)]
        np.testing.assert_allclose([-match.score for match in ranking], sorted(expected), atol=1e-5)


def test_both_distances_equal_their_formulas_through_a_stores_life(stocked):
    seeds = list(range(12))
    assert_formulas_hold(stocked, seeds)
    assert stocked.rank(cropped(3)).matches[0].key == "3"

    for seed in (0, 1, 7):
        stocked.remove(str(seed))
        seeds.remove(seed)
    assert_formulas_hold(stocked, seeds)

    assert stocked.maintain().startswith("merged")
    assert_formulas_hold(stocked, seeds)

    fill(stocked, range(12, 16))
    seeds += range(12, 16)
    assert stocked.retrain().kept
    assert_formulas_hold(stocked, seeds)

    stocked.add(jpeg(Image.new("RGB", (64, 64), "grey")))
    assert_formulas_hold(stocked, seeds, blanks=1)
