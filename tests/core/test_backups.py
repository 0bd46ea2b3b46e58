"""Backups, restores, and stores that must be refused."""

import os
import threading

import pytest

from replik.core import Index, InputError, StoreError, UnavailableError
from replik.core.store.backups import backup, restore
from replik.core.store.database import FORMAT
from tests.core.stock import fill, found


@pytest.fixture
def saved(stocked, tmp_path):
    backup(stocked, tmp_path / "saved")
    return tmp_path / "saved"


def data_file(folder):
    return folder / "store" / "data.mdb"


def mark_as_newer(folder):
    with Index(folder) as index, index.database.environment.begin(write=True) as txn:
        txn.put(b"format", str(FORMAT + 1).encode())


def cut_in_half(folder):
    os.truncate(data_file(folder), data_file(folder).stat().st_size // 2)


def test_each_backup_taken_during_writes_restores_to_one_moment(stocked, tmp_path):
    done = threading.Event()

    def churn():
        while not done.is_set():
            fill(stocked, [12, 13])
            stocked.remove("13")
            stocked.remove("12")

    writer = threading.Thread(target=churn)
    writer.start()
    try:
        for number in range(5):
            backup(stocked, tmp_path / f"saved{number}")
    finally:
        done.set()
        writer.join()
    for number in range(5):
        restore(tmp_path / f"saved{number}", tmp_path / f"restored{number}")
        with Index(tmp_path / f"restored{number}") as index:
            keys = [entry.key for entry in index.entries()]
            assert keys == [str(seed) for seed in range(max(len(keys), 12))]
            assert (index.check(), found(index, 7)) == ([], {"7"})


@pytest.mark.parametrize(
    "kept", [lambda n: n - 1, lambda n: n - 8192, lambda n: n // 2, lambda n: 99, lambda n: 0]
)
def test_a_cut_backup_is_refused_and_leaves_nothing_behind(saved, tmp_path, kept):
    os.truncate(data_file(saved), kept(data_file(saved).stat().st_size))
    with pytest.raises((StoreError, InputError), match=str(saved)):
        restore(saved, tmp_path / "restored")
    assert list(tmp_path.glob("restored/*")) == []


def test_neither_backup_nor_restore_overwrites_pictures(stocked, saved):
    stocked.remove("0")
    with pytest.raises(InputError, match="holds a store"):
        backup(stocked, saved)
    with pytest.raises(InputError, match="holds pictures"):
        restore(saved, stocked.folder)
    with Index(saved) as copy:
        assert (len(stocked), len(copy)) == (11, 12)


def test_restore_deletes_none_of_the_users_files(saved, folder):
    (folder / "store").mkdir()
    (folder / "store" / "prices.txt").write_text("mine")
    restore(saved, folder)
    assert (folder / "store" / "prices.txt").read_text() == "mine"


def test_restore_waits_until_an_empty_store_is_closed(saved, folder):
    with Index(folder), pytest.raises(UnavailableError, match="close all"):
        restore(saved, folder)
    restore(saved, folder)
    with Index(folder) as index:
        assert found(index, 7) == {"7"}


@pytest.mark.parametrize(("spoil", "remedy"), [(mark_as_newer, "upgrade replik"), (cut_in_half, "restore a")])
def test_a_refused_store_names_a_remedy_and_restoring_sets_it_aside(saved, folder, spoil, remedy):
    restore(saved, folder)
    spoil(folder)
    spoilt = data_file(folder).read_bytes()
    with pytest.raises(StoreError, match=remedy):
        Index(folder)
    restore(saved, folder)
    assert [file.read_bytes() for file in folder.glob("store/replaced-*")] == [spoilt]
    with Index(folder) as index:
        assert (len(index), index.check()) == (12, [])


def test_a_backup_of_a_newer_format_is_refused(saved, folder):
    mark_as_newer(saved)
    with pytest.raises(StoreError, match="upgrade replik"):
        restore(saved, folder)
