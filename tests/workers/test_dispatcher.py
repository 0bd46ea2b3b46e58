"""The dispatcher against a real server, with the test in the workers' place."""

import os
import subprocess
from contextlib import suppress

import pytest
import redis

from replik.core.catalog import Catalog
from replik.core.files import Sighting, Stamp
from replik.core.jobs import Source
from replik.core.results import Problem
from replik.ops.bench.service import wait_for
from replik.ops.service.valkey import server_command
from replik.workers import errands, queues
from replik.workers.address import broker_url
from replik.workers.batches import READING, Batch
from replik.workers.connection import Broker
from replik.workers.errands import KEY_PREFIX, Courier, Errand, Receipt
from replik.workers.watcher.backlog import BATCH_FILES
from replik.workers.watcher.dispatcher import Dispatcher
from replik.workers.watcher.events import Hints
from tests.services import LocalLedger, quick_settings

WINDOW = 8  # for two extractors


class Desk:
    def __init__(self, settings, catalog):
        self.root, self.catalog = settings.folders[0], catalog
        self.broker, self.hints = Broker(broker_url(settings)), Hints(settings)
        self.dispatcher = Dispatcher(settings, Courier(self.broker), LocalLedger(catalog), self.hints)

    def answers(self):
        with suppress(redis.ConnectionError):
            return self.broker.redis.ping()

    def announce(self, count, size=100):
        """Gives the store jobs for files that need not exist."""
        seen = [Sighting(f"{self.root}/{number}.jpg", Stamp(size, number, 0)) for number in range(count)]
        self.catalog.observe(Source(), seen)

    def waiting(self):
        return self.broker.redis.llen(queues.EXTRACT_QUEUE)

    def take(self):
        """Steps the dispatcher until a batch waits, and takes it as an extractor would."""
        wait_for(lambda: self.waiting() or self.dispatcher.step(), "a batch", 30)
        message = self.broker.redis.rpop(queues.EXTRACT_QUEUE).decode()
        errand = Errand(self.broker, message[message.index(KEY_PREFIX) :][: len(KEY_PREFIX) + 32])
        assert errand.claim(queues.EXTRACT)
        return errand, errand.request(Batch)


@pytest.fixture
def desk(tmp_path, valkey_server, monkeypatch):
    monkeypatch.setattr(errands, "_UNSEEN_SECONDS", 0.2)
    settings = quick_settings(tmp_path, ship_bytes=10_000)
    command = server_command(valkey_server, settings)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server, Catalog(settings.data) as catalog:
        try:
            desk = Desk(settings, catalog)
            wait_for(desk.answers, "the server")
            yield desk
        finally:
            server.kill()


def test_redis_stays_small_under_a_backlog_while_no_worker_runs(desk):
    desk.announce(10_000)
    for _ in range(25):
        desk.dispatcher.step()
    assert desk.waiting() == len(desk.broker.redis.keys(f"{KEY_PREFIX}*")) == WINDOW
    assert len(desk.take()[1].jobs) == BATCH_FILES


def test_little_work_is_shared_between_extractors(desk):
    desk.announce(2)
    assert [len(desk.take()[1].jobs) for _ in range(2)] == [1, 1]


def test_large_files_make_small_batches(desk):
    desk.announce(100, size=10 << 20)
    assert len(desk.take()[1].jobs) == 3


def test_sends_again_after_a_wipe(desk):
    desk.announce(1)
    _, before = desk.take()
    desk.broker.redis.flushall()
    after = desk.take()[1]
    assert (after.jobs, before.traced, after.traced) == (before.jobs, False, True)


def test_a_lost_errand_is_void_and_a_repeated_one_is_refused(desk):
    desk.announce(1)
    first, _ = desk.take()
    assert not Errand(desk.broker, first.key).claim(queues.EXTRACT)
    second, _ = desk.take()
    assert second.key != first.key
    assert not Errand(desk.broker, first.key).claim(queues.COMMIT)
    assert not desk.broker.redis.exists(first.key)


def test_a_heartbeat_keeps_slow_work_from_being_sent_again(desk):
    desk.announce(1)
    errand, _ = desk.take()
    with errand.held():
        wait_for(lambda: desk.broker.redis.exists(f"{errand.key}:held"), "a heartbeat")
        for _ in range(30):
            desk.dispatcher.step()
        assert not desk.waiting()


def test_only_the_file_being_read_is_blamed(desk):
    desk.announce(8)
    culprit = f"{desk.root}/1.jpg"
    while not list(desk.catalog.failures()):
        errand, batch = desk.take()
        if tickets := [job.ticket for job in batch.jobs if job.path == culprit and batch.traced]:
            errand.attach({READING: b"%d" % tickets[0]})  # and dies
    assert [(each.path, each.code) for each in desk.catalog.failures()] == [(culprit, "decoder_crash")]
    assert desk.catalog.status().pending == 7


def test_a_refused_commit_is_tried_again_one_batch_at_a_time(desk):
    desk.announce(1000)
    for errand, _ in [desk.take() for _ in range(WINDOW)][:2]:
        errand.finish(Receipt(problem=Problem("store_unavailable", "the disk is full")))
    desk.dispatcher.step()
    desk.dispatcher.step()
    assert not desk.waiting()
    desk.take()
    desk.dispatcher.step()
    assert not desk.waiting()


def test_ships_handed_back_files_within_the_budget_and_looks_again_at_changed_ones(desk):
    paths = [desk.root / f"{number}.jpg" for number in range(6)]
    for path in paths:
        path.write_bytes(os.urandom(4000))
    desk.catalog.observe(Source(), [Sighting(str(path), Stamp.of(path.stat())) for path in paths])
    paths[0].write_bytes(b"changed")
    desk.dispatcher.step()
    for errand, batch in [desk.take() for _ in range(desk.waiting())]:
        errand.finish(Receipt([job.ticket for job in batch.jobs]))
    for _ in range(10):
        desk.dispatcher.step()
    assert desk.waiting() == 2
    errand, batch = desk.take()
    assert (batch.shipped, errand.attachment(str(batch.jobs[0].ticket))) == (True, paths[1].read_bytes())
    assert list(desk.hints.take().paths) == [str(paths[0])]
