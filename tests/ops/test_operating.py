"""Scaling, joining and observing the shared service."""

import json
import math
import signal
import socket
import subprocess
import sys
import urllib.request
from contextlib import contextmanager, suppress
from dataclasses import replace

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from replik.ops.bench.service import REPLIK, environment_for, wait_for
from replik.ops.metrics import exposition
from replik.ops.overview import Activity, observe
from replik.ops.service import checkup
from replik.workers import roster
from replik.workers.connection import Broker
from tests.services import free_port, json_lines, quick_settings, replik, started, write_photos


def extractors(service):
    return sorted(name for name in service.parts() if name.startswith("extract"))


def samples(text):
    families = text_string_to_metric_families(text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_scaling_down_to_none_and_up_again_loses_no_file(service, drop):
    paths = write_photos(drop, *(f"a{number}.jpg" for number in range(30)))
    try:
        assert "0 extractors" in replik(service.settings, "scale", "0").stdout
        wait_for(lambda: not extractors(service), "the extractors to leave")
        paths += write_photos(drop, "b.jpg")
        wait_for(lambda: service.catalog.status().pending, "a file to wait")
        assert "no extractor runs" in replik(service.settings, "status").stdout
    finally:
        replik(service.settings, "scale", "2")
    assert extractors(service) == ["extract-1", "extract-2"]
    service.await_exactly(drop, paths)
    assert not service.failures(drop)


def test_status_and_metrics_tell_the_same(service, drop):
    for name in ("a.jpg", "b.jpg"):  # a rate takes two commits
        write_photos(drop, name)
        service.await_exactly(drop, list(drop.iterdir()))
    wait_for(lambda: observe(service.settings).activity.workers["extract"] == 2, "a full roster")
    command = [*REPLIK, "status", "--watch", "--json"]
    with subprocess.Popen(command, env=service.environment, stdout=subprocess.PIPE) as watching:
        status, again = (json.loads(watching.stdout.readline()) for _ in range(2))
        watching.send_signal(signal.SIGINT)
    assert watching.returncode == 0
    assert status["images"] == again["images"] == len(service.catalog)
    assert status["workers"].items() >= {"extract": 2, "index": 1, "query": 1, "watch": 1}.items()
    assert status["rate"] > 0
    metrics = samples(replik(service.settings, "metrics").stdout)
    assert metrics["replik_images",] == status["images"]
    assert metrics["replik_failed_files",] == status["failed"]
    assert {role: metrics["replik_workers", role] for role in status["workers"]} == status["workers"]


def test_metrics_of_a_store_at_rest_claim_nothing_unknown(tmp_path):
    settings = quick_settings(tmp_path)
    metrics = samples(exposition(settings).decode())
    assert metrics["replik_running",] == metrics["replik_broker_up",] == 0
    assert math.isnan(metrics["replik_codebook_age_seconds",])
    idle = observe(settings)
    backlog = replace(idle, store=replace(idle.store, pending=90))
    assert (idle.seconds_left, backlog.seconds_left) == (0, None)
    assert replace(backlog, activity=Activity(rate=4.5)).seconds_left == 20


@contextmanager
def flower_on(settings):
    port = free_port()
    program = f"-m celery -A replik.workers.app flower --address=127.0.0.1 --port={port}"
    environment = environment_for(settings) | {"FLOWER_UNAUTHENTICATED_API": "true"}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def workers_online():
        with suppress(OSError), opener.open(f"http://127.0.0.1:{port}/api/workers?status=1") as reply:
            return [name for name, online in json.load(reply).items() if online]

    with subprocess.Popen([sys.executable, *program.split()], env=environment) as flower:
        try:
            yield workers_online
        finally:
            flower.kill()


def test_a_worker_that_joins_shows_in_flower_and_is_restarted_when_it_freezes(service, tmp_path):
    settings = quick_settings(tmp_path, broker=service.url, frozen_after=4, events=True)
    command, log = [*REPLIK, "worker", "--role", "extract", "--workers", "1"], tmp_path / "log"
    with started(command, environment_for(settings), log) as joined, flower_on(settings) as workers_online:
        name, broker = f"extract-1.{joined.pid}@{socket.gethostname()}", Broker(service.url)
        wait_for(lambda: name in (workers_online() or []), "Flower to see it")
        assert f"supervisor.{joined.pid}@" in replik(settings, "scale", "1", status=2).stderr
        [member] = [each for each in roster.members(broker.redis) if each.name == name]
        assert member.pid in [child.pid for child in psutil.Process(joined.pid).children()]
        psutil.Process(member.pid).suspend()
        assert any(line.startswith("extract-1") for line in checkup.problems(broker, None, 1))
        wait_for(lambda: "extract-1 does not answer" in log.read_text(), "the restart")
        wait_for(lambda: not checkup.problems(broker, None, 5), "health")
        assert not psutil.pid_exists(member.pid)
    assert joined.returncode == 0
    assert name not in [each.name for each in roster.members(broker.redis)]


def test_another_data_folder_asks_the_brokers_store_and_never_its_own(service, drop, tmp_path):
    [path] = write_photos(drop, "a.jpg")
    service.await_exactly(drop, [path])
    elsewhere = quick_settings(tmp_path, broker=service.url)
    assert json_lines(replik(elsewhere, "query", path, "--json"))[0]["matches"][0]["path"] == str(path)
    assert observe(elsewhere).store.images == len(service.catalog)
    cut_off = replace(elsewhere, broker=f"redis+socket://{tmp_path}/nobody")
    [reply] = json_lines(replik(cut_off, "query", path, "--json", status=1))
    assert reply["error"]["code"] == "broker_unavailable"
    assert not elsewhere.data.exists()
    assert "another data folder's store" in replik(elsewhere, "worker", "--role", "index", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("scale 2", 1, "no service runs"),
        ("health", 1, "no service runs"),
        ("watch", 2, "set REPLIK_BROKER"),
        ("watch --origin a/b", 2, "origin"),
        ("worker --role painter", 2, "is not one of 'extract'"),
        ("worker --role index --workers 2", 2, "only for the role extract"),
    ],
)
def test_what_cannot_work_is_refused_with_a_reason(tmp_path, arguments, status, words):
    assert words in replik(quick_settings(tmp_path), *arguments.split(), status=status).stderr
