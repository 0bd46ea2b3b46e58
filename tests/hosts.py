"""Hosts made of namespaces, on a switch of their own that leads nowhere else."""

import os
import subprocess
from contextlib import ExitStack, contextmanager

import psutil
import pytest

from replik.ops.bench.service import wait_for

_UNSHARE = ("unshare", "--net", "--uts", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")


def require(*command):
    """Skips the test unless the command works. In CI that is a failure."""
    try:
        subprocess.run(command, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        (pytest.fail if os.getenv("CI") else pytest.skip)(f"this test needs `{' '.join(command)}`: {error}")


class Host(ExitStack):
    """Has its own network, name, mounts and PIDs. All in it dies with the test, however that ends."""

    def __init__(self, name, home):
        super().__init__()
        self.name, self._home, self._programs = name, home, {}
        holder = self.enter_context(
            subprocess.Popen(
                [*_UNSHARE, "sh", "-c", "echo; read _"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
        )
        self._lifeline = holder.stdin
        holder.stdout.readline()
        self.pid = psutil.Process(holder.pid).children()[0].pid
        self.run("hostname", name)
        self.run("ip", "link", "set", "lo", "up")

    def _entering(self, command):
        return ["nsenter", f"--target={self.pid}", "--net", "--uts", "--mount", "--pid", *map(str, command)]

    def run(self, *command, environment=None, status=0):
        done = subprocess.run(self._entering(command), env=environment, capture_output=True, text=True)
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done

    def mount(self, source, target, *options):
        self.run("mount", "--mkdir", "--bind", *options, source, target)

    def start(self, label, *command, environment=None):
        log = self._home / f"{self.name}.{label}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(self._entering(command), env=environment, stdout=output, stderr=output)
        self._programs[log] = self.enter_context(process)
        self.callback(self._lifeline.close)

    def output(self):
        return "".join(log.read_text() for log in self._programs)

    def await_output(self, words):
        """Waits until each of its programs has said this."""

        def has_said_it():
            assert all(process.poll() is None for process in self._programs.values()), self.output()
            return all(words in log.read_text() for log in self._programs)

        wait_for(has_said_it, f"{self.name} to say {words}", 600)

    def processes(self):
        mothers = [psutil.Process(process.pid) for process in self._programs.values()]
        return [process for mother in mothers for process in mother.children(recursive=True)]

    def stop(self):
        """Sends its programs SIGTERM, and returns their exit statuses."""
        for process in self._programs.values():
            psutil.Process(process.pid).children()[0].terminate()
        return [process.wait(60) for process in self._programs.values()]


class Network(dict):
    """The hosts by name. They find each other by those names."""

    def __init__(self, switch):
        super().__init__()
        self._switch = switch
        switch.run("ip", "link", "add", "bridge0", "up", "type", "bridge")

    def plug_in(self, host, address):
        cable = f"eth0 netns {host.pid} type veth peer name to-{host.name} netns {self._switch.pid}"
        subprocess.run(["ip", "link", "add", *cable.split()], check=True)
        host.run("ip", "address", "add", f"{address}/24", "dev", "eth0")
        host.run("ip", "link", "set", "eth0", "up")
        self[host.name] = host
        self.mend(host.name)

    def cut(self, name):
        """Its packets vanish, and neither end is told."""
        self._switch.run("ip", "link", "set", f"to-{name}", "nomaster")

    def mend(self, name):
        self._switch.run("ip", "link", "set", f"to-{name}", "master", "bridge0", "up")


@contextmanager
def network_of(names, home):
    require(*_UNSHARE, "ip", "link", "add", "bridge0", "type", "bridge")
    addresses = {name: f"10.0.0.{number}" for number, name in enumerate(names, 1)}
    known = addresses | {"localhost": "127.0.0.1"}
    (home / "hosts").write_text("".join(f"{address} {name}\n" for name, address in known.items()))
    with ExitStack() as stack:
        network = Network(stack.enter_context(Host("switch", home)))
        for name, address in addresses.items():
            host = stack.enter_context(Host(name, home))
            host.mount(home / "hosts", "/etc/hosts")
            network.plug_in(host, address)
        yield network
