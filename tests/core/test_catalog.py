"""Keys, tickets, removals and the watcher's reports, case by case."""

import os
from dataclasses import replace

import pytest

from replik.core import InputError
from replik.core.files import Sighting, Stamp
from replik.core.jobs import Source
from replik.core.store import keyed, tables
from tests.core.stock import original, outcome_of

SOURCE = Source()


def sighting(path, mtime=1, ctime=1):
    return Sighting(path, Stamp(100, mtime, ctime))


def read(index, data=b"one"):
    """The outcomes of all waiting jobs."""
    return [outcome_of(job, data) for job in index.jobs(SOURCE, ["/"], limit=10**6)]


def take(index, *seen, gone=(), data=b"one"):
    index.observe(SOURCE, seen, gone)
    index.commit(read(index, data))


def listed(index):
    return [(entry.path or entry.key, entry.missing) for entry in index.entries()]


def refusal(action, *arguments, **options):
    with pytest.raises(InputError) as caught:
        action(*arguments, **options)
    return caught.value.code


def test_new_bytes_at_a_known_path_keep_the_old_entry_as_missing(index):
    take(index, sighting("/r/scan.jpg"))
    take(index, sighting("/r/scan.jpg", 2), data=b"two")
    take(index, sighting("/r/scan.jpg", 2, ctime=2), data=b"three")
    assert listed(index) == [("/r/scan.jpg", True), ("/r/scan.jpg", True), ("/r/scan.jpg", False)]


def test_a_file_read_just_before_its_root_went_away_is_spared(index):
    index.observe(SOURCE, [sighting("/r/a")])
    late = read(index)
    index.observe(SOURCE, gone=["/r/a"])
    assert [failure.code for failure in index.failures()] == ["vanished"]
    index.spare(SOURCE, "/r")
    index.commit(late)
    assert index.prune(SOURCE, "/r", older_than=-1) == 0
    assert (listed(index), index.status().failed) == ([("/r/a", True)], 0)


def test_a_path_that_is_vacated_and_seen_in_one_report_stays(index):
    take(index, sighting("/r/a"))
    take(index, sighting("/r/a"), gone=["/r/a"])
    assert listed(index) == [("/r/a", False)]


def test_identical_files_keep_their_own_ids_and_removals_when_their_folder_moves(index):
    take(index, *(sighting(f"/r/old/{name}") for name in "abcdefgh"))
    index.remove("/r/old/c")
    before = list(index.entries())
    take(index, *(sighting(f"/r/new/{n}") for n in "abcdefgh"), gone=[f"/r/old/{n}" for n in "abcdefgh"])
    assert list(index.entries()) == [replace(e, path=e.path.replace("old", "new")) for e in before]


def test_a_removal_is_spent_once_its_file_has_taken_over_another_entry(index):
    take(index, sighting("/r/a", 1), sighting("/r/b", 2))
    index.remove("/r/a")
    take(index, sighting("/r/b", 1), gone=["/r/a"])
    take(index, sighting("/r/a", 1), gone=["/r/b"])
    assert listed(index) == [("/r/a", False)]


def test_a_garbled_outcome_fails_only_its_own_file(index):
    index.observe(SOURCE, [sighting("/r/a"), sighting("/r/b")])
    first, second = read(index)
    index.commit([replace(first, content=first.content[:-9]), second])
    assert listed(index) == [("/r/b", False)]
    assert [failure.code for failure in index.failures()] == ["garbled_outcome"]


def test_work_on_identical_files_grows_with_their_number_and_no_faster(index, monkeypatch):
    steps, keys, view = [0], tables._Keys.keys, tables._Keys.view

    def counted(value):
        steps[-1] += 1
        return value

    monkeypatch.setattr(tables._Keys, "keys", lambda *a, **k: map(counted, keys(*a, **k)))
    monkeypatch.setattr(tables._Keys, "view", lambda *a: counted(view(*a)))
    for count in (100, 1000):
        steps.append(0)
        old, new = ([f"/{count}/{folder}/{n}" for n in range(count)] for folder in ("old", "new"))
        take(index, *map(sighting, old))
        take(index, *map(sighting, new), gone=old)
        index.observe(SOURCE, gone=new[::2])
        assert index.prune(SOURCE, "/", older_than=-1) == count // 2
        assert len(index.remove(f"/{count}")) == count // 2
    assert steps[2] < 11 * steps[1]


@pytest.mark.parametrize("data", [None, b"junk"], ids=["waiting", "failed"])
def test_a_file_that_is_removed_unread_stays_out_until_it_changes(index, data):
    index.observe(SOURCE, [sighting("/r/a")])
    late = read(index)
    index.commit(read(index, data) if data else [])
    assert index.remove("/r/a") == []
    index.commit(late)
    take(index, sighting("/r/b"), gone=["/r/a"])
    assert (len(index), index.status().pending, index.status().failed) == (0, 0, 0)
    take(index, sighting("/r/b", 2))
    assert listed(index) == [("/r/b", False)]


def test_removing_a_folder_takes_only_what_is_below_it(index):
    take(index, *map(sighting, ["/r/a/1", "/r/a/deep/2", "/r/ab/3", "/r/a.jpg"]))
    assert index.remove("r/a") == index.remove(".") == []
    assert sorted(entry.path for entry in index.remove("/r/a/")) == ["/r/a/1", "/r/a/deep/2"]
    assert listed(index) == [("/r/ab/3", False), ("/r/a.jpg", False)]


@pytest.mark.parametrize("target", ["", "/", "//", "/.", "/r/.."])
def test_removing_everything_by_accident_is_refused(index, target):
    take(index, sighting("/r/a"))
    assert refusal(index.remove, target) == "bad_request"
    assert len(index) == 1


def test_a_key_hides_a_folder_of_its_name_only_while_it_exists(index):
    take(index, sighting("/r/a"))
    index.add(original(0), key="/r")
    ticket = index.ticket()
    assert [entry.key for entry in index.remove("/r", ticket=ticket)] == ["/r"]
    assert index.remove("/r", ticket=ticket) == []
    assert [entry.path for entry in index.remove("/r")] == ["/r/a"]


@pytest.mark.parametrize(
    "order", ["012", "021", "102", "120", "201", "210", "0120", "2101", "01", "10", "010"]
)
def test_ticketed_requests_end_as_if_they_had_come_in_order(index, order):
    tickets = [index.ticket() for _ in range(3)]
    requests = [
        lambda: index.add(original(0), key="k", replace=True, ticket=tickets[0], metadata={"n": 0}),
        lambda: index.remove("k", ticket=tickets[1]),
        lambda: index.add(original(1), key="k", replace=True, ticket=tickets[2], metadata={"n": 2}),
    ]
    for at, number in enumerate(order):
        if number == "0" and at:
            assert refusal(requests[0]) == "superseded"
        else:
            requests[int(number)]()
    assert [entry.metadata for entry in index.entries()] == ([{"n": 2}] if "2" in order else [])


@pytest.mark.parametrize("ticket", [-1, 0, 10**30])
def test_a_ticket_that_was_never_drawn_is_refused(index, ticket):
    assert refusal(index.add, original(0), key="k", ticket=ticket) == "bad_ticket"
    assert refusal(index.remove, "k", ticket=ticket) == "bad_ticket"


@pytest.mark.parametrize("key", ["", "k" * 1025, os.fsdecode(b"\xff"), 7], ids=range(4))
def test_bad_keys_are_refused(index, key):
    assert refusal(index.add, original(0), key=key) == "bad_key"


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    "metadata",
    [[1], {"a": float("nan")}, {"a": b""}, {1: 2}, {"a": "x" * keyed.MAX_METADATA_BYTES}, nested(33)],
    ids=range(6),
)
def test_bad_metadata_is_refused(index, metadata):
    assert refusal(index.add, original(0), metadata=metadata) == "bad_metadata"


def test_keys_and_metadata_at_their_limits_come_back_whole(index):
    metadata = {"deep": nested(31), "long": "x" * 60_000, "odd": ["\0\u732b", None, 2**70, 0.1]}
    keys = ["\U0001f408" * 1023 + end for end in "ab"] + ["\0"]
    for key in keys:
        index.add(original(0), key=key, metadata=metadata, collection="\u732b" * 64)
    assert [(entry.key, entry.metadata) for entry in index.entries()] == [(key, metadata) for key in keys]
    assert [len(index.remove(key)) for key in [*keys, "\ud800"]] == [1, 1, 1, 0]
