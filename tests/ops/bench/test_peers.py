import pickle
import sys

import pytest
from PIL import Image

from replik.core.errors import InputError
from replik.ops.bench.edits import EDITS, Props, apply_edit, to_jpeg
from replik.ops.bench.peers import Baseline, Pdq, PHash, extract
from tests.ops.bench.pictures import shapes

BLANK = to_jpeg(Image.new("RGB", (64, 64)), 90)
PICTURES = [(str(seed), to_jpeg(shapes(seed), 90)) for seed in range(12)]


@pytest.fixture(scope="module")
def peers():
    finders = {finder.name: finder for finder in (Baseline(lists=16), PHash(), Pdq())}
    for finder in finders.values():
        finder.add(iter([*PICTURES[:8], ("damaged", b"not a picture"), ("blank", BLANK)]))
        finder.add(PICTURES[8:])
    return finders


def accepted(finder, edit, seed):
    hits = finder.query(apply_edit(EDITS[edit], shapes(seed), 0, Props()))
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    return [hit.name for hit in hits if hit.accepted]


@pytest.mark.parametrize(
    ("peer", "edit"),
    [
        *(("baseline", edit) for edit in ("crop_50", "rotate", "mirror")),
        ("pHash", "thumbnail_96"),
        ("PDQ", "jpeg_8"),
        ("PDQ", "mirror"),
    ],
)
def test_a_peer_finds_the_copies_that_it_is_made_for_and_nothing_else(peers, peer, edit):
    assert accepted(peers[peer], edit, 3) == ["3"]
    assert accepted(peers[peer], edit, 10) == ["10"]
    assert accepted(peers[peer], edit, 99) == []


def test_an_empty_peer_and_a_featureless_query_find_nothing(peers):
    assert [finder.query(PICTURES[0][1]) for finder in (Baseline(), PHash(), Pdq())] == [[], [], []]
    assert peers["baseline"].query(BLANK) == []


def test_the_baseline_runs_in_separate_steps():
    described = [(name, pickle.loads(pickle.dumps(extract(data)))) for name, data in PICTURES[:4]]
    baseline = Baseline()
    with pytest.raises(InputError, match="Train"):
        baseline.add_features(described)
    baseline.train([features for _, features in described])
    assert baseline.query(PICTURES[2][1]) == []
    baseline.add_features(described)
    assert baseline.query(PICTURES[2][1])[0].name == "2"
    assert "IVF4096" not in baseline.method  # it owns up to the smaller index that so few pictures allow


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pdqhash", None)
    with pytest.raises(InputError, match=r"replik\[bench\]"):
        Pdq()
