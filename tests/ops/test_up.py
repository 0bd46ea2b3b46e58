"""`replik up` from start to end, on services of these tests' own."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace

import psutil
import pytest
import skimage.data
from PIL import Image

from replik.ops.bench.service import environment_for, wait_for
from replik.ops.service.account import LOG_FILE
from tests.pictures import jpeg
from tests.services import (
    Rig,
    edited,
    encoded,
    free_port,
    json_lines,
    new_photo,
    quick_settings,
    replik,
    write_photos,
)
from tests.shared import IMAGES, needs_shared

ONLY_CELERY = """
import base64, json, sys
from celery import Celery

app = Celery(broker=sys.argv[1], backend=sys.argv[1])
image = base64.b64encode(sys.stdin.buffer.read()).decode()
print(json.dumps(app.send_task("replik.query", kwargs={"image": image}, queue="replik.query").get(120)))
"""


def ask_from_outside(url, image):
    program = [sys.executable, "-c", ONLY_CELERY, url]
    return json.loads(subprocess.run(program, input=image, capture_output=True, check=True).stdout)


def write_textures(folder, numbers):
    """Pictures unlike those that the starter codebook was trained on, so that a new one fits better."""
    brick = Image.fromarray(skimage.data.brick())
    paths = [folder / f"brick{number}.jpg" for number in numbers]
    for number, path in zip(numbers, paths, strict=True):
        path.write_bytes(jpeg(brick.rotate(7 * number, Image.Resampling.BICUBIC).crop((80, 80, 430, 430))))
    return paths


def assert_all_end(processes):
    def is_alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait_for(lambda: not any(map(is_alive, processes)), "every process to end", 30)


@needs_shared
def test_real_photos_become_searchable_for_a_program_that_knows_only_celery(tmp_path):
    settings = quick_settings(tmp_path, rescan=15)
    with Rig(settings) as rig, rig.catalog as catalog:
        for name in ("scenes", "photos"):
            shutil.copytree(IMAGES / name, settings.folders[0] / name)
        wait_for(lambda: len(catalog) == 1900, "all photos", 600)
        wait_for(lambda: catalog.status().codebook.generation, "the first retrain", 600)
        url = replik(settings, "url").stdout.strip()
        source = sorted((settings.folders[0] / "scenes").iterdir())[123]
        best = ask_from_outside(url, edited(Image.open(source)))["matches"][0]
        assert (best["path"], best["verdict"]) == (str(source), "replica")
        assert len(best["query_outline"]) >= 4
        assert len(best["transform"]) == 3
        stranger = ask_from_outside(url, min((IMAGES / "corel1000").glob("**/*.jpg")).read_bytes())
        assert (stranger["status"], stranger["matches"]) == ("ok", [])
        [status] = json_lines(replik(settings, "status", "--json"))
        assert [status[name] for name in ("images", "pending", "failed", "running")] == [1900, 0, 0, True]


def test_retrains_by_itself_without_the_originals_while_queries_stay_right(service, tmp_path):
    """It runs beside the shared service, from a path too long for a socket, and is killed in the end."""
    settings = quick_settings(tmp_path, data=tmp_path / ("long name " * 20), retrain_after=40, niceness=3)
    root = settings.folders[0]
    with Rig(settings) as rig, rig.catalog as catalog:
        early = write_photos(root, "a.jpg", "b.jpg", "c.jpg") + write_textures(root, range(27))
        rig.await_exactly(root, early)
        copies = {str(path): encoded(edited(Image.open(path))) for path in early[:3]}
        for path in early:
            path.unlink()
        write_textures(root, range(27, 42))

        def all_right():
            replies = {path: rig.call("replik.query", image=copy) for path, copy in copies.items()}
            assert all(reply["matches"][0]["path"] == path for path, reply in replies.items())
            return True

        wait_for(lambda: all_right() and catalog.status().codebook.generation, "a retrain")
        assert all_right()
        assert service.call("replik.query", image=copies[str(early[0])])["matches"] == []
        assert rig.parts()["extract-1"][0].nice() > rig.parts()["query"][0].nice()
        processes = rig.descendants()
        rig.stop(kill=True)
        assert_all_end(processes)
    assert replik(settings, "url").stdout.strip() == rig.url
    assert not json_lines(replik(settings, "status", "--json"))[0]["running"]


def test_a_second_service_on_one_data_folder_is_refused(service):
    refusal = replik(service.settings, "up", status=1).stderr
    assert "already runs" in refusal
    assert str(service.process.pid) in refusal
    assert service.call("replik.status")["status"] == "ok"


@pytest.fixture
def outside_broker(valkey_server, tmp_path):
    port = free_port()
    (tmp_path / "conf").write_text(f"bind 127.0.0.1\nport {port}\nrequirepass open-sesame\nsave ''\n")
    with subprocess.Popen([valkey_server, tmp_path / "conf"], stdout=subprocess.DEVNULL) as server:
        yield f"redis://:open-sesame@127.0.0.1:{port}/0"
        server.kill()


def test_uses_an_outside_broker_keeps_its_password_and_stops_on_ctrl_c(outside_broker, tmp_path):
    settings = quick_settings(tmp_path, broker=outside_broker, workers=1)
    unaware = replace(settings, broker=None)
    with Rig(settings) as rig, rig.catalog:
        rig.await_exactly(settings.folders[0], write_photos(settings.folders[0], "a.jpg"))
        assert "broker" not in rig.parts()
        assert replik(unaware, "url").stdout.strip() == outside_broker
        processes = rig.descendants()
        shown = [" ".join(process.cmdline()) for process in processes]
        shown += [replik(settings, "status", *flags).stdout for flags in ([], ["--json"])]
        rig.process.send_signal(signal.SIGINT)
        assert rig.process.wait(60) == 0
        assert_all_end(processes)
        assert "open-sesame" not in "".join([*shown, rig.output(), (settings.data / LOG_FILE).read_text()])
        assert rig.output().rstrip().endswith("Stopped.")


def test_a_plain_celery_worker_serves_all_roles_without_seeing_the_files(outside_broker, tmp_path):
    settings = quick_settings(tmp_path, broker=outside_broker)
    paths, rig = write_photos(settings.folders[0], "a.jpg", "b.jpg"), Rig(settings)
    programs = {
        "celery -A replik.workers.app worker --concurrency 1": replace(settings, folders=()),
        "replik.workers.watcher": settings,
    }
    with ExitStack() as stack, rig.catalog:
        for program, own in programs.items():
            process = subprocess.Popen([sys.executable, "-m", *program.split()], env=environment_for(own))
            stack.enter_context(process)
            stack.callback(process.terminate)
        rig.await_exactly(settings.folders[0], paths)
        reply = rig.call("replik.query", image=encoded(paths[0].read_bytes()))
        assert reply["matches"][0]["path"] == str(paths[0])


def test_a_query_from_the_command_line_goes_through_the_service(service, drop, tmp_path):
    picture = new_photo()
    (drop / "source.jpg").write_bytes(jpeg(picture))
    service.await_exactly(drop, [drop / "source.jpg"])
    (tmp_path / "copy.jpg").write_bytes(edited(picture))
    command = [sys.executable, "-X", "importtime", "-m", "replik.ops.cli", "query", tmp_path / "copy.jpg"]
    done = subprocess.run(command, env=service.environment, capture_output=True, text=True, check=True)
    assert os.fspath(drop / "source.jpg") in done.stdout
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert loaded & {"click", "celery", "numpy", "pydantic", "redis", "rich"} == {"click"}


def test_the_service_gives_the_command_line_names_that_are_not_utf_8_unchanged(service, drop):
    [path] = write_photos(drop, os.fsdecode(b"caf\xe9.jpg"))
    service.await_exactly(drop, [path])
    done = replik(service.settings, "query", path, "--json")
    [reply] = json_lines(done)
    assert (reply["query"], reply["matches"][0]["path"], done.stderr) == (str(path), str(path), "")


@pytest.mark.parametrize("words", ["query", "query --json", "query --collection misspelt --json"])
def test_a_query_prints_the_same_with_and_without_the_service(service, drop, tmp_path, words):
    [source] = write_photos(drop, "source.jpg")
    service.await_exactly(drop, [source])
    [entry], alone = service.entries(drop), replace(service.settings, data=tmp_path / "backup")
    replik(service.settings, "backup", alone.data)
    (asked := tmp_path / "asked").mkdir()
    contents = {"copy": edited(Image.open(source)), "cut": source.read_bytes()[:2000], "text": b"no picture"}
    for name, data in {**contents, "empty": b""}.items():
        (asked / name).write_bytes(data)
    ids = ["--id", entry.id, "--id", os.fsdecode(b"caf\xe9"), "--id", ""]
    command = [*words.split(), asked, asked / "text", tmp_path / "absent", *ids]
    served, direct = (replik(each, *command, status=1) for each in (service.settings, alone))
    assert (served.stdout, served.stderr) == (direct.stdout, direct.stderr)


def test_a_query_opens_the_index_itself_when_the_web_server_refuses_it(service, drop):
    [path] = write_photos(drop, "source.jpg")
    service.await_exactly(drop, [path])
    lock = service.settings.data / "service.lock"
    record = lock.read_text()
    lock.write_text(json.dumps(json.loads(record) | {"token": "wrong"}))
    try:
        done = replik(service.settings, "query", path)
    finally:
        lock.write_text(record)
    assert "without the service" in done.stderr
    assert str(path) in done.stdout.splitlines()[1]


def test_add_and_backup_work_beside_the_service(service, tmp_path):
    [path] = write_photos(tmp_path, "beside.jpg")
    replik(service.settings, "add", path)
    assert service.call("replik.query", image=encoded(path.read_bytes()))["matches"][0]["path"] == str(path)
    replik(service.settings, "backup", tmp_path / "backup")
    assert "stop the service" in replik(service.settings, "restore", tmp_path / "backup", status=1).stderr
    restored = quick_settings(tmp_path / "restored")
    replik(restored, "restore", tmp_path / "backup")
    assert json_lines(replik(restored, "query", path, "--json"))[0]["matches"][0]["path"] == str(path)
    replik(restored, "check")
