"""The client, and the feed of pairs, against the shared service."""

import json
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from replik.core import InputError, UnavailableError
from replik.ops.bench.service import REPLIK, environment_for, wait_for
from replik.workers import Client, QueryOptions, feed, parcels, queues
from replik.workers.connection import Broker
from tests.pictures import jpeg
from tests.services import edited, free_port, new_photo, quick_settings, started


@pytest.fixture
def client(service):
    with Client(service.url, timeout=120) as connected:
        yield connected


def streamed(service):
    return {each.decode(): json.loads(fields[b"pair"]) for each, fields in service.redis.xrange(feed.STREAM)}


def test_the_client_loads_neither_numba_nor_opencv():
    code = (
        "import sys; from replik.workers import Client; sys.exit(bool({'numba', 'cv2'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_broker_that_is_away_is_an_error_to_retry(tmp_path):
    with Client(f"redis+socket://{tmp_path}/none") as client, pytest.raises(UnavailableError) as raised:
        client.status()
    assert raised.value.code == "broker_unavailable"


def test_a_pair_goes_from_the_add_to_the_stream_and_out_of_it_again(service, client):
    picture = new_photo()
    first = client.add(jpeg(picture), key="first", collection="client", metadata={"credit": "<b>"})
    second = client.add(edited(picture), key="second", collection="client")
    assert client.get(first.id) == first
    assert client.entries("client", limit=1) == [first]
    assert client.entries("client", after=first.id) == [second]
    assert client.status().collections["client"] == 2
    assert [each.id for each in client.query(first.id, QueryOptions(collections=["client"])).matches] == [
        second.id
    ]
    assert client.compare(edited(picture), jpeg(picture)).verdict == "replica"
    assert client.preview(first.id).startswith(b"\xff\xd8")
    assert client.failures(offset=1 << 30) == []

    (pair,) = wait_for(
        lambda: [each for each in client.matches(newest=True) if each.match.id == first.id], "a pair"
    )
    assert (pair.arrival.id, pair.match.metadata) == (second.id, {"credit": "<b>"})
    (group,) = client.duplicates("client").groups
    assert (group.original, [copy.entry for copy in group.copies]) == (first, [second])

    stream_id = f"{pair.sequence}-0"
    for _ in ("published", "filled again"):
        assert wait_for(lambda: streamed(service).get(stream_id), "the stream")["arrival"]["key"] == "second"
        service.redis.delete(feed.STREAM)
    wait_for(lambda: stream_id in streamed(service), "the stream")
    client.dismiss(pair.sequence)
    wait_for(lambda: stream_id not in streamed(service), "the pair to leave the stream")
    assert client.matches(after=pair.sequence - 1, before=pair.sequence + 1) == []
    assert client.duplicates("client").groups == []
    assert client.remove("first", collection="client") == [first]


def test_a_check_only_folder_of_another_host_is_searched_for_and_not_added(service, client, tmp_path):
    far, picture = quick_settings(tmp_path, folders=[], broker=service.url), new_photo()
    known = client.add(jpeg(picture), collection="far")
    (scan := tmp_path.resolve() / "in/scan.jpg").write_bytes(edited(picture))
    command = [*REPLIK, "watch", "--check", scan.parent, "--origin", "far"]
    with subprocess.Popen(command, env=environment_for(far), stdout=subprocess.DEVNULL) as watcher:
        try:
            wait_for(lambda: any(each.match.id == known.id for each in client.matches(newest=True)), "a pair")
        finally:
            watcher.terminate()
    (pair,) = [each for each in client.matches(newest=True) if each.match.id == known.id]
    assert (pair.arrival.id, pair.arrival.origin, pair.arrival.path) == (None, "far", str(scan))
    assert client.preview(pair.arrival.preview).startswith(b"\xff\xd8")
    assert not service.entries(scan.parent)


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (lambda client: client.add(b"junk"), "not_an_image"),
        (lambda client: client.add(b"", metadata={"set": {1}}), "bad_request"),
        (lambda client: client.get("0" * 16), "unknown_id"),
        (lambda client: client.preview(""), "unknown_id"),
        (lambda client: client.entries("misspelt"), "unknown_collection"),
        (lambda client: client.matches(limit=0), "bad_request"),
        (lambda client: client.dismiss(1 << 40), "unknown_pair"),
    ],
)
def test_a_refusal_is_raised_with_its_code(client, call, code):
    with pytest.raises(InputError) as raised:
        call(client)
    assert raised.value.code == code


def test_a_query_needs_one_picture_and_says_so_in_its_reply(service, client):
    assert client.query("0" * 16).error.code == "unknown_id"
    assert service.call("replik.query")["error"]["code"] == "bad_request"


def test_a_large_picture_travels_in_a_key_that_goes_with_the_reply(service, client, monkeypatch):
    monkeypatch.setattr(parcels, "MOST_INLINE_BYTES", 0)
    picture = new_photo()
    assert client.compare(edited(picture), jpeg(picture)).verdict == "replica"
    assert service.redis.keys(f"{parcels.KEY_PREFIX}*") == []


@pytest.mark.parametrize(
    ("key", "code"), [(f"{parcels.KEY_PREFIX}gone", "picture_lost"), ("another:key", "bad_request")]
)
def test_a_task_reads_only_a_parcel_that_is_there(service, key, code):
    service.redis.set("another:key", jpeg(new_photo()), ex=60)
    assert service.call("replik.query", image={"parcel": key})["error"]["code"] == code


def test_a_client_leaves_no_reply_in_the_broker(service):
    before = set(service.redis.keys("celery-task-meta-*"))
    with Client(service.url) as client:
        for _ in range(3):
            client.status()
        assert len(set(service.redis.keys("celery-task-meta-*")) - before) == 1
    assert set(service.redis.keys("celery-task-meta-*")) <= before


class Desk:
    """A broker without workers, whose tasks a test answers by hand."""

    def __init__(self, url):
        self.url, self.broker = url, Broker(url)

    def take(self):
        return json.loads(self.broker.redis.brpop([queues.QUERY_QUEUE], 20)[1])["headers"]["id"]

    def answer(self, task_id, result, state="SUCCESS"):
        self.broker.backend.store_result(task_id, result, state)


@pytest.fixture
def desk(valkey_server, tmp_path):
    port, log = free_port(), tmp_path / "log"
    with started([valkey_server, "--bind", "127.0.0.1", "--port", str(port), "--save", ""], None, log):
        wait_for(lambda: "Ready to accept" in log.read_text(), "the server")
        yield Desk(f"redis://127.0.0.1:{port}")


def test_neither_a_late_reply_nor_a_retry_is_taken_for_the_answer(desk):
    with Client(desk.url, timeout=2) as client, ThreadPoolExecutor() as pool:
        with pytest.raises(UnavailableError, match="no worker answered"):
            client.call(queues.STATUS, {})
        late, reply = desk.take(), pool.submit(client.call, queues.STATUS, {})
        awaited = desk.take()
        desk.answer(late, "late")
        desk.answer(awaited, OSError("once more"), "RETRY")
        desk.answer(awaited, "right")
        assert reply.result() == "right"


def test_a_dropped_connection_costs_no_reply(desk):
    with Client(desk.url) as client, ThreadPoolExecutor() as pool:
        for turn in range(2):
            reply = pool.submit(client.call, queues.STATUS, {})
            task_id = desk.take()
            assert desk.broker.redis.client_kill_filter(_type="pubsub") == 1
            desk.answer(task_id, turn)
            assert reply.result() == turn
            desk.broker.redis.client_kill_filter(_type="pubsub")


def test_a_failed_task_is_a_lost_worker(desk):
    with Client(desk.url) as client, ThreadPoolExecutor() as pool:
        reply = pool.submit(client.status)
        desk.answer(desk.take(), OSError("signal 9"), "FAILURE")
        assert (reply.exception().code, "signal 9" in reply.exception().message) == ("worker_lost", True)


def test_a_failure_does_not_replace_a_success(desk):
    task_id = str(uuid.uuid4())
    desk.answer(task_id, "done")
    desk.answer(task_id, OSError("a repeat died"), "FAILURE")
    assert desk.broker.AsyncResult(task_id).get(5) == "done"
