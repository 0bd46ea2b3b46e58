"""Matching on arrival, check-only files and duplicates, in the library."""

import os

import numpy as np
import pytest
from PIL import Image

from replik.core import Index, InputError
from replik.core.files import Sighting, Stamp
from replik.core.jobs import CHECK_ONLY, Source
from replik.core.matching import arrivals
from replik.core.store.records import number_key
from replik.core.store.tables import RecordTable
from tests.core.stock import content, cropped, original
from tests.pictures import jpeg, photo

CHECKED = Source(CHECK_ONLY)


def keys_of(index):
    index.match()
    return [(pair.arrival.key, pair.match.key) for pair in index.matches(limit=10_000)]


def groups_of(index, collection=None):
    index.match()
    groups = index.duplicates(collection).groups
    return sorted((each.original.key, *sorted(copy.entry.key for copy in each.copies)) for each in groups)


def add(index, collection="default", **pictures):
    assert not index.add_many(pictures.items(), collection=collection).failures


def variants(seed, count):
    """Other bytes, the same picture."""
    return {f"v{n}": original(seed) + b"%d" % n for n in range(count)}


def check(index, path):
    index.observe(CHECKED, [Sighting(str(path), Stamp.of(path.stat()))])
    jobs = index.jobs(CHECKED, [str(path.parent)])
    for job in jobs:
        index.arrivals.check_file(job, path.read_bytes())
    return jobs


def test_copies_that_arrive_together_get_one_pair_with_the_later_as_the_arrival(index):
    add(index, whole=original(1), other=original(2), crop=cropped(1))
    assert keys_of(index) == keys_of(index) == [("crop", "whole")]
    (pair,) = index.matches()
    x, y, w = np.array(pair.comparison.transform) @ [0, 0, 1]
    assert (x / w, y / w) == pytest.approx((30, 20), abs=3)
    assert pair.comparison.query_overlap > 0.95 > pair.comparison.match_overlap
    assert index.preview(pair.match.preview) == content(1).preview


def test_the_cursor_outlasts_the_process_and_passes_removed_entries(index):
    add(index, whole=original(1))
    index.match()
    add(index, crop=cropped(1), gone=original(2))
    index.remove("gone")
    with Index(index.folder) as again:
        assert (again.arrivals.step(), again.arrivals.step()) == (1, 0)
    assert (len(index.matches()), index.duplicates().unmatched) == (1, 0)


def test_metadata_given_with_files_comes_back_with_their_pairs(index, folder):
    (folder / "whole.jpg").write_bytes(original(1))
    index.add_files(folder, metadata={"credit": "Agency"})
    index.add(cropped(1))
    index.match()
    assert [(pair.arrival.metadata, pair.match.metadata) for pair in index.matches()] == [
        ({}, {"credit": "Agency"})
    ]


def test_pages_run_both_ways(index):
    add(index, **{f"same{n}": original(1) for n in range(6)})
    index.match()
    numbers = lambda **page: [pair.sequence for pair in index.matches(**page)]  # noqa: E731
    assert numbers(after=1, limit=2) == [2, 3]
    assert numbers(newest=True, limit=2) == [5, 4]
    assert numbers(newest=True, before=4, after=1) == [3, 2]
    assert numbers(after=5) == numbers(newest=True, before=1) == []


@pytest.mark.parametrize(("pictures", "size"), [("identical", 50), ("near", 25)])
def test_a_flood_costs_in_proportion_and_does_not_hide_the_original(tmp_path, monkeypatch, pictures, size):
    reads, costs = [], []
    get = RecordTable.get
    monkeypatch.setattr(RecordTable, "get", lambda table, key: reads.append(key) or get(table, key))
    monkeypatch.setattr(arrivals, "_MAX_CANDIDATES", size + 5)
    for count in (size, 2 * size):
        flood = variants(1, count) if pictures == "near" else {f"v{n}": original(1) for n in range(count)}
        with Index(tmp_path / str(count)) as index:
            add(index, "archive", master=cropped(1))
            add(index, "flood", **flood)
            reads.clear()
            index.match()
            costs.append(len(reads))
            found = keys_of(index)
            assert len(found) <= (2 if pictures == "identical" else arrivals.PAIRS_AT_HOME + 1) * count
            assert len(found) == len({frozenset(each) for each in found})
            if count == size:
                assert {(key, "master") for key in flood} <= set(found)
            assert [group.size for group in index.duplicates("flood").groups] == [count]
    assert costs[1] < 2.4 * costs[0]


def test_removal_takes_pairs_out_of_view_but_a_twin_keeps_its_group(index):
    add(index, whole=original(1), crop=cropped(1))
    index.match()
    add(index, twin=cropped(1))
    index.match()
    index.remove("crop")
    assert keys_of(index) == [("twin", "whole")]
    assert groups_of(index) == [("whole", "twin")]
    index.remove("whole")
    assert (keys_of(index), groups_of(index), index.check()) == ([], [], [])


def test_a_dismissal_holds_through_a_third_copy_and_after_adding_again(index):
    add(index, whole=original(1), crop=cropped(1))
    index.match()
    index.dismiss(1)
    index.dismiss(1)
    assert keys_of(index) == groups_of(index) == []
    index.remove("crop")
    add(index, again=cropped(1), third=original(1) + b" ")
    assert ("again", "whole") not in keys_of(index)
    assert groups_of(index) == [("whole", "third")]
    for unknown in (0, -1, 99, 1 << 80):
        with pytest.raises(InputError, match="no pair"):
            index.dismiss(unknown)


def test_a_collage_joins_each_photos_group_and_chains_none(index):
    sheet = Image.new("RGB", (800, 300))
    for place, seed in enumerate((1, 2)):
        sheet.paste(photo(seed, (640, 480)).resize((400, 300)), (400 * place, 0))
    left, right = (jpeg(photo(seed, (640, 480))) for seed in (1, 2))
    add(index, collage=jpeg(sheet), resaved=jpeg(sheet, 60), left=left, right=right)
    assert groups_of(index) == [("left", "collage", "resaved"), ("right", "collage", "resaved")]


def test_the_suggested_original_is_the_least_cropped_and_then_the_largest(index):
    whole = photo(3, (640, 480))
    enlarged_crop = whole.crop((60, 40, 600, 440)).resize((700, 519))
    add(index, small=jpeg(whole.resize((320, 240))), crop=jpeg(enlarged_crop), whole=jpeg(whole))
    add(index, "elsewhere", abroad=jpeg(whole, 50), lone=original(4))
    assert groups_of(index, "default") == [("whole", "crop", "small")]
    assert groups_of(index, "elsewhere") == []
    page = index.duplicates(limit=1, copies=1)
    assert (page.total, page.groups[0].size, len(page.groups[0].copies)) == (1, 4, 1)
    with pytest.raises(InputError, match="no collection"):
        index.duplicates("misspelt")


def test_a_check_only_file_is_announced_once_and_never_added(index, folder):
    add(index, "archive", whole=original(1))
    (scan := folder / "scan.jpg").write_bytes(cropped(1))
    (job,) = check(index, scan)
    index.arrivals.check_file(job, cropped(1))
    assert not check(index, scan)
    renamed = scan.rename(folder / "done.jpg")
    index.observe(CHECKED, gone=[str(scan)])
    assert index.matches()[0].arrival.missing
    check(index, renamed)
    (pair,) = index.matches()
    assert (pair.arrival.id, pair.arrival.path, pair.arrival.missing) == (None, str(renamed), False)
    assert index.preview(pair.arrival.preview).startswith(b"\xff\xd8")
    assert (index.status().collections, index.status().pending, index.check()) == ({"archive": 1}, 0, [])
    os.link(renamed, twin := folder / "twin.jpg")
    check(index, twin)
    assert [each.arrival.path for each in index.matches()] == [str(renamed), str(twin)]
    index.remove("whole")
    assert index.matches() == index.check() == []
    with pytest.raises(InputError):
        index.preview(pair.arrival.preview)


def test_check_only_copies_each_keep_their_pair_when_touched_and_then_renamed(index, folder):
    def announced():
        return [(pair.sequence, os.path.basename(pair.arrival.path)) for pair in index.matches()]

    add(index, whole=original(1))
    for path in (folder / "a", folder / "b"):
        path.write_bytes(cropped(1))
        check(index, path)
    for seconds, path in enumerate((folder / "b", folder / "a")):
        os.utime(path, (seconds, seconds))
        assert check(index, path)
        index.observe(CHECKED, gone=[str(path)])
        check(index, path.rename(path.with_suffix(".done")))
    assert announced() == [(1, "a.done"), (2, "b.done")]

    index.observe(CHECKED, gone=[str(folder / "a.done")])
    (later := folder / "later").write_bytes(cropped(1))
    check(index, later)
    assert (announced(), index.check()) == ([(1, "a.done"), (2, "b.done"), (3, "later")], [])


def test_a_check_only_file_that_is_no_picture_or_has_just_gone_gets_its_outcome(index, folder):
    add(index, whole=original(1))
    (junk := folder / "junk.jpg").write_bytes(b"junk")
    check(index, junk)
    gone = str(folder / "gone.jpg")
    index.observe(CHECKED, [Sighting(gone, Stamp(1, 1, 1))])
    (job,) = index.jobs(CHECKED, [gone])
    index.observe(CHECKED, gone=[gone])
    index.arrivals.check_file(job, cropped(1))
    assert [(each.path, each.code) for each in index.failures()] == [(str(junk), "not_an_image")]
    assert [(pair.arrival.path, pair.arrival.missing) for pair in index.matches()] == [(gone, True)]


@pytest.mark.parametrize("table", ["pairs", "pairings", "links", "twins"])
def test_check_finds_damage_and_repair_finds_the_pair_again(index, table):
    add(index, whole=original(1), crop=cropped(1))
    index.match()
    with index.database.write() as txn:
        getattr(txn, table).write(next(iter(getattr(txn, table))), b"{")
    assert index.check()
    assert index.check(repair=True) == []
    assert (keys_of(index), groups_of(index)) == ([("crop", "whole")], [("whole", "crop")])


def test_a_damaged_picture_does_not_hold_up_the_next(index):
    add(index, damaged=original(5), whole=original(1), crop=cropped(1))
    with index.database.write() as txn:
        txn.contents.write(number_key(1), bytes(txn.contents[number_key(1)])[:-1])
    assert keys_of(index) == [("crop", "whole")]
