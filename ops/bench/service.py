"""A real `replik up` in the background, for benchmarks and tests to drive."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self, TypeVar

import psutil

from replik.core.errors import UnavailableError
from replik.ops.service.supervisor import READY
from replik.workers.address import broker_url
from replik.workers.logs import PART_VARIABLE
from replik.workers.settings import Settings

REPLIK = (sys.executable, "-P", "-m", "replik.ops.cli")

_Value = TypeVar("_Value")
_START_SECONDS = 600  # a first start installs Valkey and compiles the kernels


def wait_for(condition: Callable[[], _Value | None], what: str, seconds: float = 120) -> _Value:
    """The first true value that `condition` returns."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise UnavailableError("timeout", f"waited {seconds:g} s in vain for {what}")
        time.sleep(0.02)
    return value


def environment_for(settings: Settings) -> dict[str, str]:
    """This process's environment, with none of the user's own settings, least of all a real broker."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("REPLIK_")}
    return inherited | settings.environment()


class Service:
    """What it prints goes to a file beside the data folder."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.url = broker_url(settings)
        self.environment = environment_for(settings)
        self._output = settings.data.with_name(f"{settings.data.name}.out")
        self.process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        try:
            self.start()
            self.wait_until_ready()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        with self._output.open("wb") as output:
            self.process = subprocess.Popen(
                [*REPLIK, "up"], env=self.environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

    def output(self) -> str:
        return self._output.read_text(errors="replace")

    def wait_until_ready(self) -> None:
        def is_ready() -> bool:
            if self.process is None or self.process.poll() is not None:
                raise UnavailableError("no_service", f"the service ended: {self.output()[-2000:]}")
            return READY in self.output()

        wait_for(is_ready, "the service to start", _START_SECONDS)

    def stop(self, *, kill: bool = False) -> int | None:
        process, self.process = self.process, None
        if process is None:
            return None
        (process.kill if kill else process.terminate)()
        return process.wait()

    def descendants(self) -> list[psutil.Process]:
        return psutil.Process(self.process.pid).children(recursive=True) if self.process else []

    def parts(self) -> dict[str, list[psutil.Process]]:
        """Each running part's processes, the main one first."""
        parts: dict[str, list[psutil.Process]] = {}
        for process in self.descendants():
            with suppress(psutil.Error):
                if name := process.environ().get(PART_VARIABLE):
                    parts.setdefault(name, []).append(process)
        return parts

    def cpu_seconds(self) -> dict[str, float]:
        """The processor time used so far by each part, and by the supervisor."""
        assert self.process
        parts = self.parts() | {"supervisor": [psutil.Process(self.process.pid)]}
        return {name: sum(sum(each.cpu_times()[:2]) for each in group) for name, group in parts.items()}
