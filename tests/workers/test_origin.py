from replik.core.catalog import Catalog
from replik.workers.origin import host_name, sees_files_of
from replik.workers.settings import Settings


def test_a_hosts_name_outlasts_its_renaming_and_differs_from_its_twins(tmp_path, monkeypatch):
    name = host_name(tmp_path / "one")
    assert name != host_name(tmp_path / "two")
    monkeypatch.setattr("socket.gethostname", lambda: "renamed")
    assert host_name(tmp_path / "one") == name


def test_an_extractor_trusts_paths_only_of_its_own_host_or_of_a_named_one(tmp_path):
    beside, away = (Settings.load(data=tmp_path / name) for name in ("store", "away"))
    Catalog(beside.data).close()
    origins = ["", host_name(away.data), "nas"]

    def seen(settings):
        return [origin for origin in origins if sees_files_of(settings, origin)]

    assert seen(beside) == seen(Settings.load(data=away.data, origin="store")) == [""]
    assert seen(away) == [host_name(away.data)]
    assert seen(Settings.load(data=beside.data, origin="nas")) == ["nas"]
