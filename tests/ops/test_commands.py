"""The commands, with no service running."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import lmdb
import pytest
from PIL import Image

from replik.ops.bench.service import environment_for
from replik.ops.cli import app
from replik.workers.settings import Settings
from tests.services import edited, json_lines, quick_settings, replik, write_photos

DOCS = Path(__file__).resolve().parents[2] / "docs"
ODD_NAME = os.fsdecode(b"\x1b[2J[bold]caf\xe9\n.jpg")


@pytest.fixture
def settings(tmp_path):
    return quick_settings(tmp_path)


def leaf_commands():
    yield from ((f"replik {name}", command) for name, command in app.commands.items() if name != "bench")
    benchmarks = app.commands["bench"].commands
    yield from ((f"replik bench {name}", command) for name, command in benchmarks.items())


def test_every_command_option_and_setting_is_documented():
    manual = (DOCS / "commands.md").read_text()
    for name, command in leaf_commands():
        assert re.search(f"Example: .*{name}", command.help)
        assert f"`{name}" in manual
        assert [
            flag for each in command.params for flag in each.opts if flag[0] == "-" and flag not in manual
        ] == []
    manual += (DOCS / "http.md").read_text()
    assert [name for name in Settings(broker="x").environment() if f"`{name}`" not in manual] == []


@pytest.mark.parametrize("command", ["--help", "status", "list", "url"])
def test_quick_commands_load_no_heavy_library(settings, command):
    program = [sys.executable, "-X", "importtime", "-m", "replik.ops.cli", command]
    done = subprocess.run(program, env=environment_for(settings), capture_output=True, text=True, check=True)
    assert not re.search(r"\| +(numba|cv2|celery)$", done.stderr, re.MULTILINE)


def test_add_query_list_and_remove(settings, tmp_path):
    root = settings.folders[0]
    source, odd = write_photos(root, "source.jpg", ODD_NAME)
    assert "2 pictures indexed" in replik(settings, "add", root).stdout
    [stranger] = write_photos(tmp_path, "asked/stranger.jpg")
    (stranger.parent / "copy.jpg").write_bytes(edited(Image.open(source)))

    replies = json_lines(replik(settings, "query", stranger.parent, odd, "absent", "--json", status=1))
    assert [[match["path"] for match in each["matches"]] for each in replies] == [
        [str(source)],
        [],
        [str(odd)],
        [],
    ]
    assert [each["status"] for each in replies] == ["ok", "ok", "ok", "error"]
    assert (replies[1]["query"], replies[3]["error"]["code"]) == (str(stranger), "not_found")

    for shown in (
        replik(settings, "list").stdout,
        replik(settings, "query", odd, "--method", "paper").stdout,
    ):
        assert r"\x1b[2J[bold]caf\udce9\n.jpg" in shown
    replik(settings, "remove", os.path.relpath(odd))
    assert "nothing is indexed" in replik(settings, "remove", odd, status=1).stderr
    assert [entry["path"] for entry in json_lines(replik(settings, "list", "--json"))] == [str(source)]
    assert odd.exists()


def test_failures_are_listed_and_tried_again(settings):
    root = settings.folders[0]
    write_photos(root, "good.jpg")
    (root / "bad.jpg").write_text("some words, and no picture")
    assert "bad.jpg" in replik(settings, "add", root, status=1).stderr
    assert "[not_an_image]" in replik(settings, "failures").stdout
    write_photos(root, "bad.jpg")
    assert replik(settings, "failures", "--retry").stdout == ""
    [status] = json_lines(replik(settings, "status", "--json"))
    assert [status[name] for name in ("images", "pending", "failed", "running")] == [2, 0, 0, False]


def test_no_command_works_on_a_local_store_in_place_of_the_brokers(settings):
    [path] = write_photos(settings.folders[0], "banned.jpg")
    elsewhere = replace(settings, broker=f"redis+socket://{settings.data}/other.sock")
    for command in (["add", path], ["list"], ["check"], ["backup", settings.data / "copy"]):
        assert "another store" in replik(elsewhere, *command, status=2).stderr


def test_a_folder_of_queries_may_hold_links_and_other_files(settings, tmp_path):
    [source] = write_photos(settings.folders[0], "source.jpg")
    replik(settings, "add", source)
    (tmp_path / "asked").mkdir()
    (tmp_path / "asked" / "labels.txt").write_text("some words, and no picture")
    (tmp_path / "asked" / "linked").symlink_to(source.parent)
    (tmp_path / "asked" / "loop").symlink_to(".")
    [reply] = json_lines(replik(settings, "query", tmp_path / "asked", "--json"))
    assert reply["matches"][0]["path"] == str(source)
    leaks = replik(settings, "duplicates", source.parent, "--against", tmp_path / "asked", status=1)
    assert "Copies of 1 of 1 test picture" in leaks.stderr


def test_a_failed_file_can_be_removed_from_the_list(settings):
    bad = settings.folders[0] / "bad.jpg"
    bad.write_text("some words, and no picture")
    replik(settings, "add", bad, status=1)
    replik(settings, "remove", bad)
    assert replik(settings, "failures").stdout == ""


def test_compare_draws_the_pair_and_names_a_bad_file(settings, tmp_path):
    [source] = write_photos(tmp_path, "source.jpg")
    copy, pair = tmp_path / "copy.jpg", tmp_path / "pair.png"
    copy.write_bytes(edited(Image.open(source)))
    [reply] = json_lines(replik(settings, "compare", copy, source, "--json", "--output", pair))
    assert reply["comparison"]["verdict"] == "replica"
    assert Image.open(pair).format == "PNG"
    copy.write_text("some words, and no picture")
    assert "copy.jpg" in replik(settings, "compare", source, copy, status=1).stderr


def test_check_finds_and_repairs_lost_postings(settings):
    paths = write_photos(settings.folders[0], *(f"{number}.jpg" for number in range(12)))
    replik(settings, "add", *paths)
    assert "imbalance" in replik(settings, "retrain").stdout
    with lmdb.open(str(settings.data / "store"), max_dbs=64) as store, store.begin(write=True) as txn:
        txn.drop(store.open_db(b"segments", txn), delete=False)
    assert "--repair" in replik(settings, "check", status=1).stdout
    assert "Repaired" in replik(settings, "check", "--repair").stdout
    assert str(paths[3]) in replik(settings, "query", paths[3], "--method", "paper", "--limit", "1").stdout


@pytest.mark.parametrize("command", ["status", "up"])
def test_a_store_of_a_newer_format_is_refused_with_the_remedy(settings, command):
    replik(settings, "status")
    with lmdb.open(str(settings.data / "store"), max_dbs=64) as store, store.begin(write=True) as txn:
        txn.put(b"format", b"999")
    assert "upgrade replik" in replik(settings, command, status=1).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["up", "no such folder"],
        ["up", "--collection", "a/b"],
        ["query"],
        ["add", "a.jpg", "--metadata", "[1]"],
        ["worker", "--role", "idler"],
        ["bench", "speed"],
        ["query", "a.jpg", "--method", "paper", "--effort", "fast"],
        ["compare", "a.jpg", "b.jpg", "--output", "a.jpg"],
    ],
)
def test_wrong_usage_exits_with_2(settings, arguments):
    replik(settings, *arguments, status=2)
