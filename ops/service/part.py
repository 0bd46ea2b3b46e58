"""One supervised process, which cannot outlive its supervisor."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from replik.workers import logs

# Leads the part's process group, and kills it when the supervisor's end of the pipe closes. That happens
# however the supervisor dies, and it reaches the part's own children too.
_GUARD = ("/bin/sh", "-c", "read _; kill -s KILL 0")
_SHORT_LIFE_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 5


@dataclass(frozen=True)
class Surroundings:
    """What all parts share."""

    environment: Mapping[str, str]
    folder: Path
    locks: Sequence[int]  # guards inherit them, so no new service starts while anything of this one lives
    on_line: Callable[[str, str], None]  # gets the part's name, and a line of its output


class Part:
    def __init__(
        self, name: str, command: Sequence[str], surroundings: Surroundings, sockets: Sequence[int] = ()
    ) -> None:
        self.name, self._command, self._surroundings, self._sockets = name, command, surroundings, sockets
        self._guard: subprocess.Popen[bytes] | None = None
        self._process: subprocess.Popen[str] | None = None
        self._reader: threading.Thread | None = None
        self._started = 0.0
        self.start_at = 0.0
        self.short_lives = 0
        self.ready = False
        self.last_line = ""

    @property
    def is_started(self) -> bool:
        return self._guard is not None

    @property
    def pid(self) -> int | None:
        process = self._process  # another thread may clear it away
        return process.pid if process else None

    def start(self) -> None:
        around = self._surroundings
        self._started, self.ready, self.last_line = time.monotonic(), False, ""
        self._guard = subprocess.Popen(
            _GUARD, stdin=subprocess.PIPE, process_group=0, pass_fds=around.locks, env={}
        )
        self._process = subprocess.Popen(
            self._command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=around.folder,
            env={**around.environment, logs.PART_VARIABLE: self.name},
            process_group=self._guard.pid,
            pass_fds=self._sockets,
            errors="backslashreplace",
        )
        self._reader = threading.Thread(target=self._relay, args=(self._process,), daemon=True)
        self._reader.start()

    def _relay(self, process: subprocess.Popen[str]) -> None:
        assert process.stdout
        with process.stdout:
            for line in map(str.rstrip, process.stdout):
                message = logs.parse(line, self.name).message
                if message == logs.READY:
                    self.ready = True
                elif line:
                    self.last_line = message
                    self._surroundings.on_line(self.name, line)

    def has_ended(self) -> bool:
        """True for a part that lost its guard too, since nothing would end it later."""
        return any(each is None or each.poll() is not None for each in (self._process, self._guard))

    def ask_to_stop(self) -> None:
        # Only the main process: a signal to the whole group would interrupt the running task.
        if self._process:
            self._process.terminate()

    def wait(self, deadline: float) -> None:
        if self._process:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(max(0.0, deadline - time.monotonic()))

    def clear_away(self) -> int:
        """Kills whatever is left of the part, and returns its exit status."""
        guard, process, self._guard, self._process = self._guard, self._process, None, None
        if guard:
            with suppress(ProcessLookupError, PermissionError), guard:
                os.killpg(guard.pid, signal.SIGKILL)
        status = process.wait() if process else 0
        if self._reader:
            self._reader.join(1)
        return status

    def plan_restart(self) -> None:
        """At once the first times, then more and more slowly for a part that keeps dying."""
        now = time.monotonic()
        self.short_lives = self.short_lives + 1 if now - self._started < _SHORT_LIFE_SECONDS else 0
        self.start_at = now + min(max(0, self.short_lives - 1) * 0.5, _LONGEST_PAUSE_SECONDS)


def describe_exit(status: int) -> str:
    return f"was killed ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
