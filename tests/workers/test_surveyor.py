"""What the watcher makes of real folders and real events. The store runs in this process."""

import errno
import os
import shutil
import time
from contextlib import ExitStack
from dataclasses import replace

import pytest
from watchdog.events import EventsLostEvent

from replik.core import Index
from replik.core.ingest import examine_file
from replik.core.jobs import Source
from replik.ops.bench.service import wait_for
from replik.workers.ledger import Prune
from replik.workers.watcher import events, settling
from replik.workers.watcher.events import Hints
from replik.workers.watcher.surveyor import Surveyor
from tests.pictures import jpeg
from tests.services import LocalLedger, new_photo, quick_settings, write_photos

NEVER = 3600


class Bench:
    """A surveyor, and an extractor that notes what it had to extract."""

    def __init__(self, home, stack):
        self.settings = quick_settings(home, settle=0.05, rescan=NEVER, mirror_grace=0.05)
        self.root = self.settings.folders[0]
        self.index = stack.enter_context(Index(self.settings.data))
        self._surveyor = None
        stack.callback(self.stop)
        self.extracted, self.requests = [], []

    def start(self, **changes):
        self.stop()
        self.settings = replace(self.settings, **changes)
        self.hints = Hints(self.settings)
        self._surveyor = Surveyor(self.settings, self, self.hints, on_news=lambda: None)
        while self._surveyor.step():
            pass

    def stop(self):
        for watch in self._surveyor._watches if self._surveyor else ():
            watch.close()

    def ask(self, request):
        self.requests.append(request)
        return LocalLedger(self.index).ask(request)

    def step(self):
        self._surveyor.step()
        outcomes = [examine_file(job) for job in self.index.jobs(Source(), self.settings.roots)]
        self.extracted += [outcome.sha256 for outcome in outcomes if outcome.content]
        if outcomes:
            self.index.commit(outcomes)

    def until(self, condition):
        wait_for(lambda: self.step() or condition(), "the watcher", 30)

    def state(self):
        """Each entry's path below the root, with a question mark if it is missing."""
        entries = self.index.entries()
        return sorted(os.path.relpath(each.path, self.root) + "?" * each.missing for each in entries)

    def expect(self, *state):
        self.until(lambda: self.state() == sorted(state))

    def ids(self):
        return sorted(entry.id for entry in self.index.entries())

    def await_prunes(self):
        """Lets the grace pass, and then a whole scan that ends in pruning."""
        time.sleep(2 * self.settings.mirror_grace)
        self.requests.clear()
        self.until(lambda: sum(isinstance(each, Prune) for each in self.requests) >= 2)


@pytest.fixture
def bench(tmp_path):
    with ExitStack() as stack:
        yield Bench(tmp_path, stack)


@pytest.fixture
def no_events(monkeypatch):
    monkeypatch.setattr(Hints, "on_any_event", lambda *_: None)


def test_takes_what_was_there_and_what_arrives_in_new_folders(bench):
    write_photos(bench.root, "old.jpg", "a/b/old.jpg")
    bench.start()
    write_photos(bench.root, "c/d/e/new.jpg", "no extension")
    bench.expect("old.jpg", "a/b/old.jpg", "c/d/e/new.jpg", "no extension")


def test_waits_for_a_writer_that_closes_and_reopens(bench):
    bench.start(settle=NEVER)
    data = jpeg(new_photo())
    for half in (data[:2000], data[2000:]):
        with (bench.root / "slow.jpg").open("ab") as file:
            file.write(half)
        for _ in range(10):
            time.sleep(0.01)
            bench.step()
    assert (bench.state(), list(bench.index.failures())) == ([], [])
    bench.start(settle=0.05)
    bench.expect("slow.jpg")


def test_a_file_taken_too_early_is_taken_again(bench):
    bench.start()
    data = jpeg(new_photo())
    (bench.root / "slow.jpg").write_bytes(data[:2000])
    bench.until(lambda: list(bench.index.failures()))
    (bench.root / "slow.jpg").write_bytes(data)
    bench.expect("slow.jpg")
    assert not list(bench.index.failures())


def test_new_bytes_at_a_known_path_keep_the_earlier_picture(bench):
    bench.start()
    write_photos(bench.root, "scan001.jpg")
    bench.expect("scan001.jpg")
    write_photos(bench.root, "scan001.jpg")
    bench.expect("scan001.jpg", "scan001.jpg?")


@pytest.mark.parametrize("how", ["events", "scans", "while down"])
def test_follows_renames_and_moved_folders_without_extracting(bench, how, request):
    write_photos(bench.root, "a.jpg", "old/b.jpg", "old/deep/c.jpg")
    if how == "scans":
        request.getfixturevalue("no_events")
    bench.start(rescan=0.05 if how == "scans" else NEVER)
    bench.expect("a.jpg", "old/b.jpg", "old/deep/c.jpg")
    ids = bench.ids()
    (bench.root / "a.jpg").rename(bench.root / "z.jpg")
    (bench.root / "old").rename(bench.root / "new")
    if how == "while down":
        bench.start()
    bench.expect("z.jpg", "new/b.jpg", "new/deep/c.jpg")
    assert (bench.ids(), len(bench.extracted)) == (ids, 3)


def test_follows_a_rename_whose_old_name_is_taken_at_once(bench):
    write_photos(bench.root, "latest.jpg")
    bench.start()
    bench.expect("latest.jpg")
    (bench.root / "latest.jpg").rename(bench.root / "earlier.jpg")
    write_photos(bench.root, "latest.jpg")
    bench.expect("latest.jpg", "earlier.jpg")
    assert len(bench.extracted) == 2


def test_follows_a_folder_from_one_root_to_another(bench):
    write_photos(bench.root, "one/trip/a.jpg", "two/b.jpg")
    bench.start(folders=(bench.root / "one", bench.root / "two"), settle=1.0)
    bench.expect("one/trip/a.jpg", "two/b.jpg")
    (bench.root / "one/trip").rename(bench.root / "two/trip")
    bench.expect("two/trip/a.jpg", "two/b.jpg")


def test_a_folder_moved_away_goes_missing(bench, tmp_path):
    write_photos(bench.root, "trip/a.jpg", "tripod.jpg")
    bench.start()
    bench.expect("trip/a.jpg", "tripod.jpg")
    (bench.root / "trip").rename(tmp_path / "elsewhere")
    bench.expect("trip/a.jpg?", "tripod.jpg")


def test_scans_after_lost_events(bench):
    bench.start()
    bench.stop()  # no event reaches it now
    write_photos(bench.root, "unseen.jpg")
    bench.hints.dispatch(EventsLostEvent(str(bench.root)))
    bench.expect("unseen.jpg")


def test_scans_find_what_does_not_fit_in_memory(bench, monkeypatch):
    monkeypatch.setattr(events, "MAX_PATHS", 2)
    monkeypatch.setattr(settling, "MAX_PATHS", 2)
    bench.start()
    names = [f"{number}.jpg" for number in range(7)]
    write_photos(bench.root, *names)
    bench.expect(*names)


def test_works_when_watches_run_out(bench, monkeypatch, caplog):
    def refuse(_):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    monkeypatch.setattr(events.Observer, "start", refuse)
    bench.start(rescan=0.05)
    write_photos(bench.root, "a.jpg")
    bench.expect("a.jpg")
    assert "watch limit" in caplog.text


def test_watches_a_root_that_is_deleted_and_recreated(bench):
    write_photos(bench.root, "a.jpg")
    bench.start()
    bench.expect("a.jpg")
    shutil.rmtree(bench.root)
    write_photos(bench.root, "b.jpg")
    bench.expect("a.jpg?", "b.jpg")
    write_photos(bench.root, "c.jpg")
    bench.expect("a.jpg?", "b.jpg", "c.jpg")


@pytest.mark.parametrize("seen_by", ["scan", "events"])
def test_skips_hidden_files_its_own_folders_and_symlinks(bench, tmp_path, seen_by):
    settings = {"cache": bench.root / "cache", "data": bench.root / "index"}
    if seen_by == "events":
        bench.start(**settings)
    hidden = [".a.jpg", "._a.jpg", "a.jpg.part", "@eaDir/a.jpg", ".@__thumb/a.jpg", "x/.stversions/a.jpg"]
    write_photos(bench.root, *hidden, "cache/a.jpg", "index/a.jpg")
    [outside] = write_photos(tmp_path, "outside/secret.jpg")
    (bench.root / "link.jpg").symlink_to(outside)
    (bench.root / "linked").symlink_to(outside.parent)
    os.mkfifo(bench.root / "pipe.jpg")
    write_photos(bench.root, "last.jpg")
    if seen_by == "scan":
        bench.start(**settings)
    bench.expect("last.jpg")
    assert [each.path for each in bench.index.files(Source(), str(bench.root))] == [f"{bench.root}/last.jpg"]


def test_a_folder_replaced_by_a_symlink_counts_as_gone(bench, tmp_path):
    write_photos(bench.root, "trip/a.jpg")
    bench.start()
    bench.expect("trip/a.jpg")
    (bench.root / "trip").rename(tmp_path / "elsewhere")
    (bench.root / "trip").symlink_to(tmp_path / "elsewhere")
    bench.start()
    bench.expect("trip/a.jpg?")


def test_a_file_that_cannot_be_looked_at_is_not_gone(bench, monkeypatch):
    [path] = write_photos(bench.root, "a.jpg")
    bench.start()
    bench.expect("a.jpg")
    lstat = os.lstat

    def stale(name):
        if name == str(path):
            raise OSError(errno.ESTALE, "Stale file handle")
        return lstat(name)

    monkeypatch.setattr(os, "lstat", stale)
    bench.start(mirror=True)
    assert bench.state() == ["a.jpg"]


def test_only_mirroring_removes_deleted_files(bench):
    doomed, _ = write_photos(bench.root, "a.jpg", "b.jpg")
    bench.start(rescan=0.05)
    bench.expect("a.jpg", "b.jpg")
    doomed.unlink()
    bench.expect("a.jpg?", "b.jpg")
    time.sleep(0.1)
    bench.start()
    assert bench.state() == ["a.jpg?", "b.jpg"]
    bench.start(mirror=True)
    bench.expect("b.jpg")


@pytest.mark.parametrize("mirror_meanwhile", [True, False])
@pytest.mark.parametrize("how", ["emptied", "deleted", "swapped", "swapped while down"])
def test_mirroring_spares_a_root_that_lost_everything(bench, tmp_path, how, mirror_meanwhile):
    paths = write_photos(bench.root, "a.jpg", "sub/b.jpg")
    bench.start(mirror=mirror_meanwhile)
    bench.expect("a.jpg", "sub/b.jpg")
    if how == "emptied":
        for path in paths:
            path.unlink()
    elif how == "deleted":
        shutil.rmtree(bench.root)
    else:
        bench.root.rename(tmp_path / "unmounted")
    write_photos(bench.root, "new.jpg")
    if how == "swapped while down":
        bench.start()
    bench.expect("a.jpg?", "sub/b.jpg?", "new.jpg")
    bench.start(mirror=True, rescan=0.05)
    bench.await_prunes()
    assert bench.state() == ["a.jpg?", "new.jpg", "sub/b.jpg?"]


def test_a_rescan_does_not_bring_a_removed_file_back_until_it_changes(bench):
    path, _ = write_photos(bench.root, "a.jpg", "b.jpg")
    bench.start()
    bench.expect("a.jpg", "b.jpg")
    bench.index.remove(path)
    bench.start()
    write_photos(bench.root, "c.jpg")
    bench.expect("b.jpg", "c.jpg")
    write_photos(bench.root, "a.jpg")
    bench.expect("a.jpg", "b.jpg", "c.jpg")


def test_leaves_the_users_files_as_they_are(bench):
    paths = [*write_photos(bench.root, "a.jpg", "sub/b.jpg"), bench.root, bench.root / "sub"]
    before = [path.stat().st_ctime_ns for path in paths]
    bench.start(mirror=True)
    bench.expect("a.jpg", "sub/b.jpg")
    assert [path.stat().st_ctime_ns for path in paths] == before
