"""Real files and odd pictures through the library's front door."""

import os
import signal
import subprocess
import sys

import pytest
from PIL import Image

from replik.core import Index, InputError, batching
from replik.core.files import Sighting, Stamp
from replik.core.jobs import Source
from replik.core.store import ledger, readings
from tests.core.stock import cropped, found, original
from tests.pictures import jpeg, photo

# The process dies on one file, while another thread is in the middle of a sound one.
FATAL_ADD = """
import os, signal, sys, threading
from replik.core import Index, batching, ingest

examine, bystander = ingest.examine, threading.Event()

def fatal(job, data):
    is_alone = threading.current_thread() is threading.main_thread()
    if data == b"fatal":
        is_alone or bystander.wait(30)
        os.kill(os.getpid(), signal.SIGKILL)
    if not is_alone:
        bystander.set()
        threading.Event().wait(30)
    return examine(job, data)

ingest.examine, batching.cores = fatal, lambda: 2
Index(sys.argv[1]).add_files(sys.argv[2:])
"""


def paths_found(index, seed):
    return [match.path for match in index.query(cropped(seed), effort="fast").matches]


def test_an_empty_index_answers_everything(tmp_path):
    with Index(tmp_path, retrain_after=0) as index:
        assert index.query(original(0)).matches == index.rank(original(0)).matches == []
        assert (index.maintain(), index.retrain().kept, index.remove("nothing")) == (None, False, [])
        assert index.check() == index.check(repair=True) == []
        assert index.add_files([]).indexed == index.add_many([]).indexed == len(index) == 0
        index.add(original(0), key="0")
        assert found(index, 0) == {"0"}


def test_blank_pictures_match_only_their_own_bytes_through_merges_and_retrains(index):
    blanks = [jpeg(Image.new("L", (64, 48), 10 * shade)) for shade in range(12)]
    for shade, blank in enumerate(blanks):
        index.add(blank, key=f"blank {shade}")
    assert not index.retrain().kept
    assert index.rank(original(0)).matches == []
    index.add(original(0), key="0")
    assert index.check() == index.check(repair=True) == []
    reply = index.query(blanks[3])
    assert (reply.blank, [match.key for match in reply.matches]) == (True, ["blank 3"])
    assert index.rank(blanks[3]).blank
    assert found(index, 0) == {"0"}


def test_long_and_odd_names_are_indexed_listed_and_removed(index, folder):
    deep = folder.joinpath(*["d" * 200] * 4)
    deep.mkdir(parents=True)
    names = ["two words.JPG", "\u732b.jpg", os.fsdecode(b"caf\xe9.jpg"), "\x1b[31m\n", "-", "n" * 255]
    paths = [str(deep / name) for name in names]
    for seed, name in enumerate(names):
        (deep / name).write_bytes(original(seed))
    assert index.add_files([folder]).indexed == len(names)
    first = index.files(Source(), str(deep), limit=2)
    rest = index.files(Source(), str(deep), after=first[-1].path)
    assert sorted(each.path for each in first + rest) == sorted(paths)
    for seed, path in enumerate(paths):
        assert paths_found(index, seed) == [path]
        assert [entry.path for entry in index.remove(path)] == [path]


def test_bad_files_are_reported_and_stop_no_other(index, folder):
    files = {"good": original(0), "empty": b"", "text": b"dear diary" * 9, "cut": original(1)[:2000]}
    for name, data in files.items():
        (folder / name).write_bytes(data)
    os.mkfifo(folder / "pipe")
    (folder / "loop").symlink_to("loop")
    report = index.add_files(
        [folder, *(folder / name for name in ("good", "absent", "pipe", "loop", "nul\0"))]
    )
    codes = {os.path.basename(failure.path): failure.code for failure in report.failures}
    assert report.indexed == 1
    assert codes.keys() == {"empty", "text", "cut", "absent", "pipe", "loop", "nul\0"}
    assert (codes["absent"], codes["pipe"], codes["loop"]) == ("not_found", "not_an_image", "unreadable")
    (folder / "cut").write_bytes(original(1))
    assert index.add_files([folder]).indexed == 2
    assert {os.path.basename(failure.path) for failure in index.failures()} == {"empty", "text", "pipe"}


def test_hidden_files_links_and_the_data_folder_are_skipped(folder, tmp_path):
    for name in ("a.jpg", ".b.jpg", "c.jpg.part", "@eaDir/d.jpg", "../outside.jpg"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(original(0))
    (folder / "link.jpg").symlink_to(tmp_path / "outside.jpg")
    with Index(folder / "data") as index:
        report = index.add_files([folder])
    assert (report.indexed, report.failures) == (1, [])


def test_a_lone_path_is_one_path(index, folder, monkeypatch):
    (folder / "ab").write_bytes(original(0))
    monkeypatch.chdir(folder)
    assert index.add_files("ab").indexed == 1
    assert [failure.code for failure in index.add_files([""]).failures] == ["not_found"]


def test_unchanged_files_are_not_read_again(index, folder, monkeypatch):
    (folder / "a.jpg").write_bytes(original(0))
    index.add_files([folder])
    monkeypatch.setattr("replik.core.files.read", lambda path: pytest.fail(f"read {path}"))
    progress = []
    assert index.add_files([folder], progress=lambda *steps: progress.append(steps)).indexed == 1
    assert progress == [(1, 1)]


@pytest.mark.parametrize("name", ["a.jpg", "b.jpg"])
def test_adding_on_purpose_brings_a_removed_file_back_also_under_a_new_name(index, folder, name):
    (folder / "a.jpg").write_bytes(original(0))
    index.add_files([folder])
    index.remove(folder)
    (folder / "a.jpg").rename(folder / name)
    index.observe(Source(), gone=[] if name == "a.jpg" else [str(folder / "a.jpg")])
    assert index.add_files([folder]).indexed == 0
    assert index.add_files([folder / name]).indexed == 1
    assert paths_found(index, 0) == [str(folder / name)]


def test_add_many_reports_each_bad_pair(index):
    report = index.add_many([("0", original(0)), ("x", b"text" * 9), ("", original(1)), ("0", original(2))])
    assert report.indexed == 1
    assert [failure.code for failure in report.failures] == ["not_an_image", "bad_key", "key_exists"]


def test_collections_are_searched_apart_and_an_unknown_one_is_an_error(index):
    index.add(original(0), key="ours", collection="a")
    index.add(original(0), key="theirs", collection="b")
    assert [match.key for match in index.query(cropped(0), collections=["b"]).matches] == ["theirs"]
    with pytest.raises(InputError, match="no collection named"):
        index.query(cropped(0), collections=["c"])


def test_a_removal_outlasts_adding_its_folder_but_not_naming_its_file(tmp_path):
    (tmp_path / "in").mkdir()
    private = tmp_path / "in" / "private.jpg"
    private.write_bytes(jpeg(photo(1)))
    with Index(tmp_path / "data") as index:
        index.add_files([private.parent])
        with pytest.raises(InputError, match="collection name"):
            index.remove(private, collection="")
        assert index.remove(private, origin="another-host") == []
        index.remove(private)
        assert index.add_files([private.parent]).indexed == len(index) == 0
        assert index.add_files([private]).indexed == len(index) == 1


def test_an_interrupted_add_lists_what_it_did_not_read(tmp_path, monkeypatch):
    def interrupt(done, total):
        raise KeyboardInterrupt

    batches = batching.batches
    monkeypatch.setattr(batching, "batches", lambda items, size=2: batches(items, size))
    paths = [tmp_path / f"{seed}.jpg" for seed in range(5)]
    for seed, path in enumerate(paths):
        path.write_bytes(jpeg(photo(seed)))
    with Index(tmp_path / "data") as index:
        with pytest.raises(KeyboardInterrupt):
            index.add_files(paths, progress=interrupt)
        assert (index.status().pending, [each.code for each in index.failures()]) == (0, ["interrupted"] * 3)
        assert index.add_files(paths).indexed == 5


def test_a_file_that_kills_the_process_is_set_aside_and_takes_no_other_with_it(index, folder):
    (fatal := folder / "fatal.jpg").write_bytes(b"fatal")
    (sound := folder / "sound.jpg").write_bytes(original(0))
    command = [sys.executable, "-c", FATAL_ADD, index.folder, fatal, sound]
    ends = [subprocess.run(command, check=False).returncode for _ in range(ledger.MAX_ATTEMPTS + 2)]
    assert ends == [-signal.SIGKILL] * ledger.MAX_ATTEMPTS + [0, 0]
    report = index.add_files(folder)
    assert (report.indexed, [each.code for each in report.failures]) == (1, ["decoder_crash"])
    index.retry_failures()
    assert [each.code for each in index.add_files(folder).failures] == ["not_an_image"]


def test_a_file_that_another_add_is_still_reading_is_not_blamed(index):
    index.observe(Source(), [Sighting("/slow.jpg", Stamp(1, 1, 1))])
    (job,) = index.jobs(Source(), ["/"])
    for _ in range(ledger.MAX_ATTEMPTS):
        with readings.noted(index.database, job):
            readings.blame_abandoned(index.database)
    assert index.jobs(Source(), ["/"]) == [job]
