"""Short runs of the benchmarks that drive a service. Their times are not judged here."""

import pytest

from replik.ops.bench import chaos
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


def test_speed_reports_ratios_and_leaves_the_users_index_alone(photos, tmp_path):
    settings = quick_settings(tmp_path)
    report = replik(settings, "bench", "speed", photos, "--queries", "5").stdout
    assert all(words in report for words in ("Indexing, per picture", "thorough", "100.0%", "Hardware"))
    assert not settings.data.exists()
