"""Short runs of the benchmarks that drive a service. Their times are not judged here."""

import re

import pytest
from rich.console import Console

from replik.ops.bench import chaos, scaling
from replik.workers.client import Client
from tests.services import quick_settings, replik, write_photos


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    write_photos(folder, *(f"{number}.jpg" for number in range(24)))
    return folder


def test_chaos_loses_nothing(photos, tmp_path):
    result = chaos.run([photos], quick_settings(tmp_path), faults=12, seed=1, progress=lambda *_: None)
    assert (result.problems, result.faults.total()) == ([], 12)
    assert "No file was lost or doubled" in chaos.render(result).plain


def test_scaling_feeds_the_real_writer_and_reports_ratios(service, tmp_path):
    paths = write_photos(tmp_path.resolve(), "a.jpg", "b.jpg")
    assert scaling.saturate_writer(service, service.catalog, paths) > 0
    service.await_exactly(tmp_path.resolve(), paths)
    with Client(service.url) as client:
        assert len(scaling.time_queries(client, [paths[0].read_bytes()], lambda asked: asked < 3)) == 3
    ingests = [scaling.Ingest(n, rate, 50 * n, {"extract": 0.02}, {}) for n, rate in ((1, 40), (2, 70))]
    result = scaling.Result(10, ingests, 400, {"Idle": [0.04], "In a retrain": [0.1]}, 30_000, 6_000)
    console = Console(width=200, record=True)
    console.print(scaling.render(result))
    report = console.export_text()
    assert all(words in report for words in ("70.0 (1.75x)", "100.0 (2.00x)", "10.0 extractors", "2.50x"))


def test_speed_reports_ratios_and_leaves_the_users_index_alone(photos, tmp_path):
    settings = quick_settings(tmp_path)
    report = replik(settings, "bench", "speed", photos, "--queries", "3").stdout
    assert all(words in report for words in ("Indexing, per picture", "thorough", "100.0%", "Hardware"))
    assert all(words in report for words in ("Indexing and matching", "A dropped copy", "median", "slowest"))
    assert 0 < float(re.search(r"LMDB\s+together:\s+([\d.]+)%", report)[1]) < 100
    assert not settings.data.exists()
