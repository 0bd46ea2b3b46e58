"""The stream against a real server, and the order in which check-only files are let through."""

import pytest
from redis import Redis

from replik.core import Index
from replik.core.catalog import Catalog
from replik.core.files import Sighting, Stamp
from replik.workers import feed
from replik.workers.ledger import ListJobs
from replik.workers.watcher.turns import InTurn
from tests.core.stock import original, outcome_of
from tests.services import LocalLedger, quick_settings


@pytest.fixture
def redis(service):
    """Another database of the shared service's server."""
    with Redis(unix_socket_path=service.url.partition("://")[2], db=7) as client:
        yield client
        client.flushdb()


def numbers(redis):
    return [int(stream_id.split(b"-")[0]) for stream_id, _ in redis.xrange(feed.STREAM)]


def with_pairs(folder, count):
    index = Index(folder)
    index.add_many((str(number), original(1)) for number in range(count + 1))
    index.match()
    return index


def test_the_stream_is_bounded_and_follows_removals_and_a_restore(redis, tmp_path, monkeypatch):
    monkeypatch.setattr(feed, "LENGTH", 3)
    with with_pairs(tmp_path / "now", 5) as index:
        feed.publish(redis, index)
        assert numbers(redis) == [3, 4, 5]
        index.remove("5")
        for _ in range(2):
            feed.publish(redis, index)
            assert numbers(redis) == [3, 4]
    with with_pairs(tmp_path / "backup", 2) as restored:
        feed.publish(redis, restored)
    assert numbers(redis) == [1, 2]


def test_a_check_only_file_waits_for_older_pictures_and_for_no_newer_ones(tmp_path):
    fed, checked = quick_settings(tmp_path, check=[tmp_path / "scans"]).watches
    with Catalog(fed.data) as catalog:
        for watch, name in ((fed, "older"), (checked, "scan"), (fed, "newer")):
            catalog.observe(watch.source, [Sighting(f"{watch.roots[0]}/{name}", Stamp(1, 1, 1))])
        ledger, request = InTurn(LocalLedger(catalog), [fed]), ListJobs(checked.source, checked.roots, 0, 9)
        assert ledger.ask(request) == []
        with Index(fed.data) as index:
            index.commit([outcome_of(catalog.jobs(fed.source, fed.roots)[0], b"older")])
        assert [job.path for job in ledger.ask(request)] == [f"{checked.roots[0]}/scan"]
