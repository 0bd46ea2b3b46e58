"""A real service under one fault at a time."""

import os
import random
import signal

import psutil
import pytest

from replik.core.files import Stamp
from replik.core.jobs import Job
from replik.ops.bench.faults import Faults
from replik.ops.bench.service import wait_for
from replik.workers import queues
from replik.workers.batches import Batch
from replik.workers.connection import Broker
from replik.workers.errands import Courier
from tests.services import encoded, json_lines, replik, write_photos


def write_some(folder, prefix, count=6):
    return write_photos(folder, *(f"{prefix}{number}.jpg" for number in range(count)))


def test_bad_files_and_odd_names_each_get_an_outcome(service, drop):
    odd = [os.fsdecode(b"caf\xe9.jpg"), "\x1b[31m[bold]red.jpg", "/".join(["long" * 50] * 4), "写真 1.JPG"]
    good = write_photos(drop, *odd)
    (drop / "empty.jpg").touch()
    (drop / "notes.jpg").write_text("some words, and no picture")
    service.await_exactly(drop, good)
    expected = {f"{drop}/empty.jpg": "empty", f"{drop}/notes.jpg": "not_an_image"}
    wait_for(lambda: service.failures(drop) == expected, "the failures")


def test_the_watcher_reads_for_an_extractor_that_cannot(service, drop):
    service.await_exactly(drop, write_some(drop, "watcher-only"))


def test_an_unreadable_file_fails_and_is_tried_again_on_request_and_on_change(service, drop):
    [path] = write_photos(drop, ".hidden")
    path.chmod(0o1644)
    path = path.rename(drop / "closed.jpg")
    wait_for(lambda: service.failures(drop) == {str(path): "unreadable"}, "the failure")
    assert str(path) in [each["path"] for each in json_lines(replik(service.settings, "failures", "--json"))]
    assert "0 files tried again" in replik(service.settings, "failures", "--retry").stderr
    wait_for(lambda: service.failures(drop), "the second failure")
    path.chmod(0o644)
    service.await_exactly(drop, [path])


def test_an_extractor_reads_nothing_outside_the_watched_folders(service, drop, tmp_path):
    [path] = write_photos(tmp_path, "private.jpg")
    (drop / "link").symlink_to(tmp_path)
    routes = [str(path), f"{drop}/link/private.jpg", f"{drop}/{os.path.relpath(path, drop)}"]
    jobs = [Job(ticket, "00", route, Stamp.of(path.stat()), ()) for ticket, route in enumerate(routes)]
    courier = Courier(Broker(service.url))
    key = courier.send(queues.EXTRACT, Batch(jobs))
    _, receipt = wait_for(lambda: courier.collect([key], 1), "the batch")
    assert receipt.value == [0, 1, 2]


def test_files_that_crash_or_hang_the_decoder_are_set_aside_and_their_neighbours_are_not(service, drop):
    before = write_some(drop, "a")
    fatal = write_photos(drop, "crashes.jpg", "hangs.jpg")
    after = write_some(drop, "z")
    wait_for(lambda: len(service.failures(drop)) == 2, "both to be set aside", 240)
    assert service.failures(drop) == {str(path): "decoder_crash" for path in fatal}
    service.await_exactly(drop, before + after)
    for path in fatal:
        path.unlink()


def test_every_part_comes_back_after_kill_9(service, drop):
    paths = write_some(drop, "a")
    wait_for(lambda: len(service.parts()) == 10, "all parts")
    victims = service.parts()
    for main, *_ in victims.values():
        main.kill()
    service.await_exactly(drop, paths + write_some(drop, "b"))
    reply = service.call("replik.query", image=encoded(paths[0].read_bytes()))
    assert reply["matches"][0]["path"] == str(paths[0])
    assert service.parts().keys() == victims.keys()
    assert "watcher was killed" in service.output()


def test_waits_without_growth_while_the_stores_workers_are_away(service, drop):
    absent = [service.parts()[name][0] for name in ("index", "maintain")]
    for process in absent:
        process.send_signal(signal.SIGSTOP)
    try:
        paths = write_some(drop, "a")
        service.redis.flushall()
        wait_for(lambda: service.redis.llen(queues.INDEX_QUEUE), "the watcher to ask again")
        with pytest.raises(Exception, match="in vain"):
            wait_for(lambda: service.redis.llen(queues.INDEX_QUEUE) > 4, "growth", 4.5)
        assert service.redis.llen(queues.MAINTAIN_QUEUE) <= 1
    finally:
        for process in absent:
            process.send_signal(signal.SIGCONT)
    service.await_exactly(drop, paths)


def test_malformed_repeated_and_reordered_messages_do_no_harm(service, drop):
    faults, paths = Faults(service, random.Random(0)), write_some(drop, "a", 20)
    wait_for(lambda: faults.repeat_messages(), "a message to repeat")
    faults.reorder_messages()
    for queue in (queues.EXTRACT_QUEUE, queues.INDEX_QUEUE):
        service.redis.lpush(queue, "not JSON", "{}")
    Broker(service.url).post(queues.COMMIT, "no such errand")
    service.await_exactly(drop, paths + write_some(drop, "b"))


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs Linux's prlimit")
def test_waits_out_a_full_disk(service, drop):
    faults, paths = Faults(service, random.Random(0)), write_some(drop, "a", 1)
    service.await_exactly(drop, paths)
    faults.fill_disk()
    try:
        paths += write_some(drop, "b")
        wait_for(lambda: "disk full" in service.output(), "the service to say why it waits")
        assert service.call("replik.query", image=encoded(paths[0].read_bytes()))["matches"]
    finally:
        faults.free_disk()
    service.await_exactly(drop, paths)
    assert not service.failures(drop)
