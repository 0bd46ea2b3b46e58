import os
import stat

import pytest

from replik.core.errors import InputError
from replik.workers.address import broker_url, socket_path, without_password
from replik.workers.connection import Broker
from replik.workers.settings import Settings


def test_settings_reach_another_process_unchanged(tmp_path, monkeypatch):
    odd = tmp_path / os.fsdecode(b"a:b \xff")
    settings = Settings.load(data=odd / "data", folders=[odd], mirror=True, settle=0.5, collection="2027")
    for name, value in settings.environment().items():
        monkeypatch.setenv(name, value)
    assert Settings.load() == settings


def test_flags_win_over_variables(monkeypatch):
    monkeypatch.setenv("REPLIK_WORKERS", "7")
    assert (Settings.load(workers=None).workers, Settings.load(workers=3).workers) == (7, 3)


@pytest.mark.parametrize(("name", "value"), [("WORKERS", "0"), ("MIRROR", "perhaps"), ("FOLDERS", "[1]")])
def test_a_wrong_variable_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"REPLIK_{name}", value)
    with pytest.raises(InputError, match=name.lower()):
        Settings.load()


def test_a_folder_inside_another_is_watched_once(monkeypatch):
    monkeypatch.setenv("REPLIK_FOLDERS", "/a/b:/a:/ab:/a")
    assert Settings.load().roots == ["/a", "/ab"]


@pytest.mark.parametrize("name", ["x" * 200, "with space", "what?"])
def test_any_data_folder_gets_a_private_socket_of_its_own(tmp_path, name):
    one, two = (Settings.load(data=tmp_path / name / each) for each in "12")
    assert broker_url(one) == broker_url(one) != broker_url(two)
    assert len(os.fsencode(socket_path(one))) <= 100
    assert stat.S_IMODE(socket_path(one).parent.stat().st_mode) == 0o700


def test_the_password_stays_out_of_sight():
    url = "redis://:s%40cret@127.0.0.1/0"
    assert "cret" not in without_password(f"cannot reach {url} with s@cret", url)
    assert "cret" not in repr(Settings.load(broker=url))


def test_the_callers_own_celery_broker_is_not_used(monkeypatch, tmp_path):
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    monkeypatch.setenv("CELERY_RESULT_BACKEND", "cache+memory://")
    broker = Broker(f"redis+socket://{tmp_path}/socket")
    assert broker.connection_for_write().hostname == broker.backend.url == f"socket://{tmp_path}/socket"
