"""One service on five hosts that share no folder, behind TLS and a password."""

import json
import os
import shutil
import subprocess
from dataclasses import replace

import pytest
from PIL import Image

from replik.core.errors import UnavailableError
from replik.ops.bench.service import REPLIK, environment_for, wait_for
from replik.ops.service.supervisor import READY
from replik.workers import queues, roster, standin
from replik.workers.batches import READING
from replik.workers.client import Client
from replik.workers.errands import KEY_PREFIX
from tests.hosts import network_of, require
from tests.services import Rig, edited, encoded, free_port, new_photo, quick_settings, started, write_photos

PASSWORD = "open-sesame"
SHIP_BYTES = 400_000  # a dozen of these pictures


class Site:
    """Each host has a disk of its own at the same path. The test looks on through the broker's socket."""

    def __init__(self, network, home):
        self.network, self.home = network, home
        url = f"rediss://:{PASSWORD}@broker:6379/0?ssl_ca_certs={home}/certificate"
        self.settings = quick_settings(
            home / "disk", broker=url, workers=1, log_format="json", ship_bytes=SHIP_BYTES
        )
        self.onlooker = Rig(replace(self.settings, broker=f"redis+socket://:{PASSWORD}@{home}/socket"))
        self.client = Client(self.onlooker.url)
        for name, host in network.items():
            (home / name / "in").mkdir(parents=True)
            host.mount(home / name, home / "disk")

    def start_broker(self, server):
        home = self.home
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=ours"
        files = ["-keyout", home / "key", "-out", home / "certificate"]
        subprocess.run(
            ["openssl", *request.split(), "-addext", "subjectAltName=DNS:broker", *files], check=True
        )
        (home / "conf").write_text(
            f"port 0\ntls-port 6379\ntls-cert-file {home}/certificate\ntls-key-file {home}/key\n"
            f"tls-auth-clients no\nrequirepass {PASSWORD}\nunixsocket {home}/socket\ndir {home}\nsave ''\n"
        )
        self.network["broker"].start("server", server, home / "conf")

    def start(self, host, *arguments):
        self.network[host].start(
            arguments[0], *REPLIK, *arguments, environment=environment_for(self.settings)
        )

    def run(self, host, *arguments, status=0, **changes):
        environment = environment_for(replace(self.settings, **changes))
        return self.network[host].run(*REPLIK, *arguments, environment=environment, status=status)

    def deliver(self, folder):
        """Moves a copy of the folder into the scanner's watched one."""
        shutil.copytree(folder, self.home / "scanner" / folder.name)
        os.rename(self.home / "scanner" / folder.name, self.home / "scanner" / "in" / folder.name)

    def cut_during_extraction(self, host, images_after):
        """On a machine so crowded that the test misses that moment, the cut comes right after it."""
        redis = self.onlooker.redis

        def is_extracting():
            errands = list(redis.scan_iter(f"{KEY_PREFIX}*", 1000, "hash"))
            fields = [(key, field) for key in errands for field in redis.hkeys(key)]
            shipped = sum(redis.hstrlen(key, field) for key, field in fields if field.isdigit())
            assert shipped <= SHIP_BYTES
            return shipped and any(field == READING.encode() for _, field in fields)

        wait_for(
            lambda: is_extracting() or self.client.status().images >= images_after,
            "an extractor to work on shipped bytes",
        )
        self.network.cut(host)

    def await_images(self, count):
        wait_for(lambda: self.client.status().images >= count, f"{count} pictures")

    def has_role(self, role):
        return roster.slots(roster.members(self.onlooker.redis), role)

    def hosts_present(self):
        return {each.host for each in roster.members(self.onlooker.redis)}


@pytest.fixture(scope="module")
def site(tmp_path_factory, valkey_server):
    require("openssl", "version")
    home = tmp_path_factory.mktemp("site")
    with network_of(["broker", "store", "scanner", "one", "two"], home) as network:
        site = Site(network, home)
        site.start_broker(valkey_server)
        network["broker"].await_output("Ready to accept")
        site.start("store", "worker", *(f"--role={role}" for role in queues.ROLES if role != "extract"))
        for host in ("store", "scanner"):
            site.start(host, "watch")
        for host in ("one", "two"):
            site.start(host, "worker", "--role", "extract")
        for host in ("store", "scanner", "one", "two"):
            network[host].await_output(READY)
        yield site


def answers(rig, copies, folder):
    replies = [rig.call("replik.query", image=encoded(copy)) for copy in copies]
    assert all(reply["status"] == "ok" for reply in replies)
    return [[(os.path.relpath(m["path"], folder), m["verdict"]) for m in each["matches"]] for each in replies]


def test_cutting_off_an_extractor_and_then_the_store_loses_nothing(site, service, drop):
    paths = [path for wave in "abc" for path in write_photos(drop / wave, *(f"{n}.jpg" for n in range(30)))]
    before = site.client.status().images
    site.deliver(drop / "a")
    site.cut_during_extraction("one", before + 30)
    site.await_images(before + 30)

    site.deliver(drop / "b")
    site.cut_during_extraction("store", before + 60)
    site.deliver(drop / "c")
    wait_for(lambda: site.hosts_present() == {"scanner", "two"}, "both to be missed")
    refusal = site.onlooker.call("replik.query", image=encoded(paths[0].read_bytes()), name="q")
    assert (refusal["query"], refusal["status"], refusal["error"]["code"]) == (
        "q",
        "error",
        "store_unavailable",
    )
    site.network.mend("one")
    assert "store_unavailable" in site.run("two", "query", paths[0], "--json", status=1).stdout
    assert "No worker has the role index" in site.run("two", "health", status=1).stdout

    site.network.mend("store")
    wait_for(lambda: len(site.hosts_present()) == 4 and site.has_role("query"), "both to be back")
    site.await_images(before + len(paths))
    status = site.client.status()
    assert (status.images, status.pending, status.failed) == (before + len(paths), 0, 0)
    service.await_exactly(drop, paths)
    copies = [edited(picture) for picture in (*map(Image.open, paths[::9]), new_photo())]
    expected = [[(os.path.relpath(path, drop), "replica")] for path in paths[::9]] + [[]]
    assert (
        answers(site.onlooker, copies, site.settings.folders[0]) == answers(service, copies, drop) == expected
    )


def test_one_path_on_two_hosts_is_two_files_even_with_the_same_size_and_time(site):
    before = site.client.status().images
    hosts = ("one", "two", "store", "scanner")  # only the last two are watched
    paths = {host: write_photos(site.home / host, "scan.jpg")[0] for host in hosts}
    size = max(path.stat().st_size for path in paths.values())
    pictures = {host: path.read_bytes().ljust(size, b"\0") for host, path in paths.items()}
    for host, path in paths.items():
        path.write_bytes(pictures[host])
        os.utime(path, ns=(0, 0))
        path.rename(path.parent / "in" / path.name)
    site.await_images(before + 2)
    [here], [there] = (site.client.query(pictures[host]).matches for host in ("store", "scanner"))
    assert here.path == there.path == str(site.settings.folders[0] / "scan.jpg")
    assert (here.origin, there.origin) == ("", (site.home / "scanner/data/origin").read_text().strip())
    assert not here.missing
    assert not there.missing


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("/0?ssl_ca_certs=", "/0?ssl_ca_path=", "certificate verify failed"),
        ("@broker:", "@10.0.0.1:", "mismatch"),
        (f"{PASSWORD}@", f"{PASSWORD}-not@", "password"),
    ],
)
def test_a_wrong_certificate_name_or_password_is_refused(site, right, wrong, words):
    refusal = site.run("two", "health", status=1, broker=site.settings.broker.replace(right, wrong)).stderr
    assert words in refusal
    assert PASSWORD not in refusal


def test_logs_are_json_and_neither_they_nor_the_arguments_hold_the_password(site):
    hosts = [host for name, host in site.network.items() if name != "broker"]
    arguments = [word for host in hosts for process in host.processes() for word in process.cmdline()]
    assert "replik.workers.app" in arguments
    output = "".join(host.output() for host in hosts)
    assert PASSWORD not in output + "".join(arguments)
    lines = [json.loads(line) for line in output.splitlines()]
    assert all(line.keys() == {"time", "level", "part", "message"} for line in lines)
    assert {"supervisor", "watcher"} <= {line["part"] for line in lines}


def test_a_client_gives_up_early_on_a_broker_that_nobody_attends(valkey_server, tmp_path, monkeypatch):
    monkeypatch.setattr(standin, "_GRACE_SECONDS", 0)
    port, log = free_port(), tmp_path / "log"
    with started([valkey_server, "--bind", "127.0.0.1", "--port", str(port), "--save", ""], None, log):
        wait_for(lambda: "Ready to accept" in log.read_text(), "the server")
        with (
            Client(f"redis://127.0.0.1:{port}", timeout=60) as client,
            pytest.raises(UnavailableError) as error,
        ):
            client.query(b"any picture")
    assert error.value.code == "store_unavailable"
