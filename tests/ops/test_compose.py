"""docker-compose.yml with no Docker engine: Compose reads it, and namespaces play the containers."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from replik.ops.bench.service import wait_for
from replik.ops.service.supervisor import READY
from replik.workers.settings import Settings
from tests.hosts import network_of, require
from tests.services import write_photos

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "ops" / "Dockerfile").read_text()
SECRETS = {"REPLIK_PASSWORD": "0pensesame", "REPLIK_TOKEN": "t0kent0ken"}
ASK_OVER_HTTP = """
import sys, httpx
headers, files = {"Authorization": f"Bearer {sys.argv[1]}"}, {"image": open(sys.argv[2], "rb")}
print(httpx.post("http://store:8470/v1/query", headers=headers, files=files, timeout=120).text)
"""


def compose_config(variables):
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    require(*compose, "version")
    command = [*compose, "--env-file", os.devnull, "config", "--format", "json"]
    environment = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ} | variables
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def services_for(pictures):
    done = compose_config(SECRETS | {"REPLIK_PICTURES": str(pictures)})
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout.replace("$$", "$"))["services"]


@pytest.mark.parametrize("secret", SECRETS)
def test_no_secret_has_a_default(secret):
    done = compose_config(SECRETS | {"REPLIK_PICTURES": "/pictures", secret: ""})
    assert done.returncode
    assert f"set {secret}" in done.stderr


def test_only_http_is_published_and_only_one_container_has_the_store():
    services = services_for("/pictures")
    published = [(name, port["host_ip"]) for name, each in services.items() for port in each.get("ports", [])]
    assert published == [("store", "127.0.0.1")]
    volumes = [(name, volume) for name, each in services.items() for volume in each["volumes"]]
    assert [name for name, volume in volumes if volume["source"] == "data"] == ["store"]
    assert all(volume["read_only"] for _, volume in volumes if volume["type"] == "bind")
    assert "container_name" not in services["extractor"]  # it would forbid scaling


class Container:
    """Runs a service's own command with its own environment and volumes, as the image's user."""

    def __init__(self, host, service, volumes, programs):
        self.host, self._service = host, service
        user, group = re.search(r"^USER (\d+):(\d+)$", DOCKERFILE, re.MULTILINE).groups()
        assert int(user)
        # The right to read anything stands in for the image, because the checkout may be root's alone.
        reading = ("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search")
        self._user = ("setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups", *reading)
        self._environment = {"PATH": os.pathsep.join([*programs, os.environ["PATH"]])}
        if "build" in service:
            self._environment |= dict(re.findall(r"^ENV (REPLIK_\w+)=(.*)$", DOCKERFILE, re.MULTILINE))
        self._environment |= service["environment"]
        self._folder = "/"
        for parent in ("/var/lib", "/var/cache"):
            host.run("mount", "-t", "tmpfs", "-o", "mode=755", "none", parent)
        for volume in service["volumes"]:
            source = volumes / volume["source"]
            if volume["type"] == "bind":
                host.mount(source, volume["target"], "--read-only")
                continue
            source.mkdir(exist_ok=True)
            subprocess.run(["chown", "-R", f"{user}:{group}", source], check=True)
            if "build" in service:
                host.mount(source, volume["target"])
            else:  # the broker's image works in its volume
                self._folder = source

    def _inside(self, command):
        return (*self._user, "env", f"--chdir={self._folder}", *command)

    def start(self):
        command = (self._service.get("entrypoint") or []) + (self._service.get("command") or [])
        self.host.start("main", *self._inside(command), environment=self._environment)

    def run(self, *command, status=0):
        return self.host.run(*self._inside(command), environment=self._environment, status=status)

    def is_healthy(self):
        kind, *command = self._service["healthcheck"]["test"]
        assert kind == "CMD"
        return self.run(*command, status=None).returncode == 0


def test_the_services_work_together_in_separate_pid_namespaces(tmp_path, valkey_server):
    pictures, volumes = tmp_path / "pictures", tmp_path / "volumes"
    paths, services = write_photos(pictures, *(f"{n}.jpg" for n in range(8))), services_for(pictures)
    if (kernels := Settings.load().cache / "numba").exists():  # spares the test a minute of compiling
        shutil.copytree(kernels, volumes / "cache" / "numba")
    volumes.mkdir(exist_ok=True)
    kinds = {name: name for name in services} | {"extractor2": "extractor"}
    programs = [os.path.dirname(program) for program in (sys.executable, valkey_server)]
    with network_of(kinds, tmp_path) as network:
        containers = {
            name: Container(network[name], services[kinds[name]], volumes, programs) for name in kinds
        }
        broker, store = containers.pop("broker"), containers["store"]
        assert not broker.is_healthy()
        broker.start()
        wait_for(broker.is_healthy, "the broker")
        assert not store.is_healthy()
        for container in containers.values():
            container.start()
        for container in containers.values():
            container.host.await_output(READY)
            wait_for(container.is_healthy, f"{container.host.name} to be healthy")

        def status():
            return json.loads(store.run("replik", "status", "--json").stdout)

        wait_for(lambda: status()["images"] == len(paths), "the pictures")
        assert status()["workers"]["extract"] == 2
        ask = (sys.executable, "-c", ASK_OVER_HTTP)
        reply = json.loads(containers["watcher"].run(*ask, SECRETS["REPLIK_TOKEN"], paths[0]).stdout)
        assert [(match["path"], match["origin"]) for match in reply["matches"]] == [(str(paths[0]), "")]
        assert str(pictures) not in containers["watcher"].run(*ask, "wrong", paths[0]).stdout
        assert "NOAUTH" in broker.run("env", "-u", "REDISCLI_AUTH", "valkey-cli", "ping", status=None).stdout
        shown = [" ".join(process.cmdline()) for host in network.values() for process in host.processes()]
        shown += [host.output() for host in network.values()]
        assert not any(secret in text for secret in SECRETS.values() for text in shown)
        assert network["extractor2"].stop() == [0]
