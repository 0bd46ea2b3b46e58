"""Real services and commands for tests to drive."""

import base64
import json
import socket
import subprocess
from contextlib import contextmanager
from functools import cached_property
from itertools import count

from celery import Celery

from replik.core.catalog import Catalog
from replik.ops.bench.service import REPLIK, Service, environment_for, wait_for
from replik.workers.connection import Broker
from replik.workers.settings import Settings
from tests.pictures import jpeg, photo

_seeds = count(50_000)


def quick_settings(home, **changes):
    """Settings with short waits, for an index and a watched folder below `home`."""
    home = home.resolve()
    (home / "in").mkdir(parents=True, exist_ok=True)
    quick = {"workers": 2, "query_workers": 1, "niceness": 0, "settle": 0.2, "rescan": 1, "mirror_grace": 0.2}
    return Settings.load(**{"data": home / "data", "folders": [home / "in"]} | quick | changes)


def new_photo():
    """A picture that no other test has put into a shared service."""
    return photo(next(_seeds))


def write_photos(folder, *names):
    paths = [folder / name for name in names]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(jpeg(new_photo()))
    return paths


def edited(picture):
    """A cropped, rotated and recompressed copy."""
    width, height = picture.size
    return jpeg(picture.rotate(12).crop((width // 8, height // 8, width * 7 // 8, height * 7 // 8)), 60)


def encoded(data):
    return base64.b64encode(data).decode()


def replik(settings, *arguments, status=0):
    """Runs a command, and checks its exit status and that it shows no traceback."""
    done = subprocess.run(
        [*REPLIK, *arguments], env=environment_for(settings), capture_output=True, text=True, timeout=600
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def started(command, environment, log):
    """A process in the background, with its output in the file `log`. SIGTERM ends it."""
    with (
        log.open("wb") as output,
        subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


class LocalLedger:
    """Carries out a watcher's requests in this process."""

    def __init__(self, catalog):
        self._catalog = catalog

    def ask(self, request):
        return request.run(self._catalog)


class Rig(Service):
    @cached_property
    def catalog(self):
        return Catalog(self.settings.data)

    @cached_property
    def redis(self):
        return Broker(self.url).redis

    def call(self, task, *arguments, task_id=None, **keywords):
        """Calls a task as a service that knows only Celery and the URL would."""
        with Celery(broker=self.url, backend=self.url, set_as_current=False) as app:
            return app.send_task(task, arguments, keywords, queue="replik.query", task_id=task_id).get(120)

    def entries(self, folder):
        return [entry for entry in self.catalog.entries() if (entry.path or "").startswith(f"{folder}/")]

    def failures(self, folder):
        return {
            each.path: each.code for each in self.catalog.failures() if each.path.startswith(f"{folder}/")
        }

    def await_exactly(self, folder, paths):
        """Waits until these files are searchable, and checks that nothing else below `folder` is."""
        wanted = sorted(map(str, paths))
        present = lambda: {entry.path for entry in self.entries(folder) if not entry.missing}  # noqa: E731
        wait_for(lambda: present() >= set(wanted), f"{len(wanted)} files to be indexed")
        assert sorted(entry.path for entry in self.entries(folder)) == wanted
