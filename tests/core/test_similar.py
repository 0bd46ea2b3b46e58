"""`Index.similar`: what it finds, and how its vectors follow the collection."""

import pickle
from functools import cache

import numpy as np
import pytest
from PIL import Image

from replik.core import Index, InputError, NotReadyError, StoreError
from replik.core.similar import describing, diffusion
from replik.core.similar.search import METHODS
from replik.core.store import inverted
from replik.core.store.maintenance import Maintenance
from tests.pictures import KINDS, jpeg, of_kind, saved


@cache
def picture(key):
    kind, number = key.split()
    return jpeg(of_kind(kind, int(number)))


def fill(index, numbers, collection="default"):
    keys = [f"{kind} {number}" for number in numbers for kind in KINDS]
    index.add_many(((key, picture(key)) for key in keys), collection=collection)
    return keys


def keys_of(ranking):
    return [match.key for match in ranking.matches]


def space(index, name="fused"):
    with index.database.read() as txn:
        return txn.spaces.get(name.encode())


def maintain(index):
    return list(iter(index.maintain, None))


QUERY = picture("grass 99")


@pytest.fixture(autouse=True)
def _small_samples(monkeypatch):
    monkeypatch.setattr("replik.core.similar.fused._VOCABULARY_PATCHES", 3000)
    monkeypatch.setattr("replik.core.similar.vocabulary.DENSITY_SAMPLE", 2000)


@pytest.fixture
def index(tmp_path):
    with Index(tmp_path / "data") as index:
        fill(index, range(6))
        yield index


@pytest.mark.parametrize("method", METHODS)
def test_a_new_picture_finds_its_kind(index, method):
    for kind in KINDS:
        ranking = index.similar(picture(f"{kind} 99"), method=method, limit=6)
        assert [key.split()[0] for key in keys_of(ranking)] == [kind] * 6
        assert ranking.truncated
    itself = index.similar(picture("sea 2"), method=method).matches
    assert (itself[0].key, itself[0].score) == ("sea 2", pytest.approx(1))
    assert [each.score for each in itself] == sorted((each.score for each in itself), reverse=True)


def test_nothing_is_stored_before_first_use_or_for_other_methods(index):
    maintain(index)
    with index.database.read() as txn:
        assert len(txn.spaces) == len(txn.vectors) == len(txn.describers) == 0
    index.similar(QUERY)
    maintain(index)
    assert space(index).live.rows == 18
    assert space(index, "paper") is space(index, "color") is None


def test_originals_are_not_needed_and_an_entry_can_ask(index, tmp_path):
    file = tmp_path / "grass.jpg"
    file.write_bytes(QUERY)
    index.add_files([file])
    file.unlink()
    entry = list(index.entries())[-1]
    by_bytes, by_entry = index.similar(QUERY).matches, index.similar(entry).matches
    assert by_bytes[0].id == entry.id
    assert by_entry == by_bytes[1:]


def test_a_query_catches_up_on_arrivals_with_progress(index, monkeypatch):
    index.similar(QUERY)
    monkeypatch.setattr(inverted, "STEP", 4)
    arrivals, reports = fill(index, [6, 7]), []
    assert space(index).live.rows == 18, "adding describes nothing"
    assert set(arrivals) < set(keys_of(index.similar(QUERY, progress=lambda *done: reports.append(done))))
    assert reports == [(18, 24), (22, 24)]


def test_a_large_backlog_is_left_to_maintenance_which_survives_restarts(index, monkeypatch):
    monkeypatch.setattr(inverted, "STEP", 8)
    reports = []
    for _ in range(4):
        with pytest.raises(NotReadyError, match="of 18 pictures") as raised:
            index.similar(QUERY, describe_at_most=1)
        reports.append(raised.value.described)
        with Index(index.folder) as restarted:
            assert restarted.maintain()
    assert reports == [0, 0, 8, 16]
    assert len(index.similar(QUERY, describe_at_most=0).matches) == 18
    assert index.maintain() is None
    assert pickle.loads(pickle.dumps(raised.value)).total == 18  # as process pools pass errors on


def test_a_bounded_query_does_not_wait_for_anothers_training(index):
    with Maintenance(index.database, None, 0).leased("similar"), pytest.raises(NotReadyError):
        index.similar(QUERY, describe_at_most=100)


def test_the_old_vectors_serve_until_the_retrained_ones_are_complete(index, monkeypatch):
    monkeypatch.setattr(describing, "_REPRESENTATIVE", 10)
    index.similar(QUERY)
    first = space(index).live.number
    fill(index, range(6, 12))
    monkeypatch.setattr(inverted, "STEP", 20)
    while not (space(index).next and space(index).next.rows):
        assert index.maintain()
    index.remove("grass 0")
    assert len(index.similar(QUERY, describe_at_most=0).matches) == 35
    assert space(index).live.number == first
    maintain(index)
    assert (space(index).live.trained_on, space(index).live.rows, space(index).next) == (36, 35, None)
    with index.database.read() as txn:
        assert len(txn.describers) == len(txn.vectors) == 1
    assert index.check() == []


def test_a_query_retrains_what_was_learnt_from_a_few_pictures_or_by_another_release(tmp_path, monkeypatch):
    with Index(tmp_path) as index:
        assert index.similar(QUERY).matches == []
        index.add(picture("sea 0"), key="sea 0")
        assert keys_of(index.similar(QUERY)) == ["sea 0"]
        fill(index, range(2))
        assert sorted(keys_of(index.similar(QUERY, limit=2))) == ["grass 0", "grass 1"]
        assert space(index).live.trained_on == 6
        monkeypatch.setattr(describing, "RECIPE", 99)
        index.similar(QUERY)
        assert space(index).live.recipe == 99


def test_removed_pictures_vanish_at_once(index):
    best, *rest = keys_of(index.similar(QUERY))
    index.remove(best)
    assert sorted(keys_of(index.similar(QUERY, describe_at_most=0))) == sorted(rest)
    assert index.check() == []
    for key in rest:
        index.remove(key)
    assert index.similar(QUERY).matches == []
    with index.database.read() as txn:
        assert len(txn.vectors) == 0


def test_what_others_do_during_a_step_is_respected(index, monkeypatch):
    index.similar(QUERY, method="color")
    fill(index, [6])
    in_parallel = describing.batching.in_parallel

    def meddle(*arguments):
        monkeypatch.setattr(describing.batching, "in_parallel", in_parallel)
        index.similar(QUERY, method="color")
        index.remove("sea 6")
        return in_parallel(*arguments)

    monkeypatch.setattr(describing.batching, "in_parallel", meddle)
    assert index.maintain()
    assert space(index, "color").live.rows == 20
    assert index.check() == []


def test_collections_are_filtered_before_the_shortlist(index, monkeypatch):
    monkeypatch.setattr(diffusion, "SHORTLIST", 4)
    index.add(picture("sea 7"), key="new", collection="few")
    index.similar(QUERY)
    index.add(picture("bricks 0"), key="described before", collection="few")
    assert sorted(keys_of(index.similar(QUERY, collections=["few"]))) == ["described before", "new"]
    scores = [match.score for match in index.similar(QUERY, collections=["few", "default"]).matches]
    assert (len(scores), scores) == (20, sorted(scores, reverse=True))
    index.remove("described before", collection="few")
    assert keys_of(index.similar(QUERY, collections=["few"])) == ["new"]


@pytest.mark.parametrize(
    ("image", "options", "code"),
    [
        (b"no picture", {}, "not_an_image"),
        (QUERY, {"method": "magic"}, "bad_request"),
        (QUERY, {"limit": 0}, "bad_request"),
        (QUERY, {"collections": ["nowhere"]}, "unknown_collection"),
    ],
    ids=["image", "method", "limit", "collection"],
)
def test_a_bad_request_starts_no_work(index, image, options, code):
    with pytest.raises(InputError) as raised:
        index.similar(image, **options)
    assert (raised.value.code, space(index)) == (code, None)


@pytest.mark.parametrize("method", ["fused", "paper", "color"])
def test_a_collection_of_blank_pictures_and_strips_has_finite_scores(tmp_path, method):
    sizes = [(16, 16), (3000, 16), (16, 3000), *((20 + extra, 20) for extra in range(14))]
    blanks = [saved(Image.new("RGB", size, "white"), "PNG") for size in sizes]
    with Index(tmp_path) as index:
        index.add_many((str(number), each) for number, each in enumerate(blanks))
        for query, blank in ((blanks[1], True), (QUERY, False)):
            ranking = index.similar(query, method=method)
            assert (ranking.blank, len(ranking.matches)) == (blank, 17)
            assert np.isfinite([match.score for match in ranking.matches]).all()


@pytest.mark.parametrize(
    ("table", "spoil", "stops_queries"),
    [
        ("vectors", lambda value: value[:-1] + bytes([value[-1] ^ 1]), False),
        ("vectors", lambda value: value[:-5], True),
        ("describers", lambda value: value[:10], True),
        ("spaces", lambda value: b"{", True),
    ],
)
def test_damage_is_found_and_repaired(index, table, spoil, stops_queries):
    before = index.similar(QUERY, method="color")
    with index.database.write() as txn:
        rows = getattr(txn, table)
        key = next(rows.keys())
        rows.write(key, spoil(bytes(rows.view(key))))
    assert index.check() == ["the vectors for similar pictures (color) do not agree with the records"]
    if stops_queries:
        with Index(index.folder) as restarted, pytest.raises(StoreError, match="check --repair"):
            restarted.similar(QUERY, method="color")
    assert index.check(repair=True) == []
    assert index.similar(QUERY, method="color") == before


def test_one_damaged_picture_does_not_stop_the_others(index):
    with index.database.write() as txn:
        key = next(txn.contents.keys())
        txn.contents.write(key, bytes(txn.contents[key])[:-9])
    assert len(index.similar(QUERY).matches) == 18
