"""The running account of a service: a few lines on the terminal, and everything in a log file."""

import logging
import time
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from typing import Self

import msgspec
from rich.console import Console
from rich.progress import TaskID
from rich.text import Text

from replik.core.results import StoreStatus
from replik.ops.terminal import counted, plain, progress_display
from replik.ops.web import access
from replik.workers import logs
from replik.workers.address import without_password
from replik.workers.settings import Settings

LOG_FILE = "service.log"

_SUPERVISOR = "supervisor"
_LOG_BYTES = 5 << 20
_BUSY_LINE_SECONDS = 10


class _LogFile(RotatingFileHandler):
    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        """A full disk costs log lines, and nothing else."""


class Account:
    """Without a file, or as JSON, the console gets everything."""

    def __init__(self, settings: Settings, console: Console, *, with_file: bool = True) -> None:
        self._broker, self._console, self._json = settings.broker, console, settings.log_format == "json"
        self._file: logging.Handler = logging.NullHandler()
        if with_file:
            self._file = _LogFile(settings.data / LOG_FILE, "a", _LOG_BYTES, 1, "utf-8", delay=True)
        self._file.setFormatter(logging.Formatter("%(message)s" if self._json else "%(asctime)s %(message)s"))
        self._shows_all = self._json or not with_file
        self._progress = progress_display(console, shown=not self._json)
        self._bar: TaskID | None = None
        self._counts: tuple[int, int, int] | None = None
        self._counted_at = 0.0
        self._done_before = 0

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self._progress.stop()
            self._file.close()

    def say(self, text: str) -> None:
        self._write(logs.Line(level="info", part=_SUPERVISOR, message=text))

    def warn(self, text: str) -> None:
        self._write(logs.Line(level="warning", part=_SUPERVISOR, message=text))

    def relay(self, part: str, line: str) -> None:
        """Takes a line of a part's output. Only what the part marked as meant for people is shown."""
        self._write(logs.parse(line, part))

    def _write(self, line: logs.Line) -> None:
        message = without_password(line.message, self._broker)
        if self._json:
            text = str(msgspec.structs.replace(line, message=message))
        else:
            text = logs.printable(message if line.part == _SUPERVISOR else f"{line.part}: {message}")
        self._file.handle(logging.makeLogRecord({"msg": text}))
        if self._shows_all or line.level != "debug":
            self._show(text)

    def _show(self, text: str) -> None:
        clock = "" if self._json else time.strftime("%H:%M:%S ")
        # A terminal or pipe that has closed must not take the service with it. On a pipe, rich exits.
        with suppress(OSError, SystemExit):
            self._console.print(Text.assemble(plain(clock, "dim"), plain(text)), soft_wrap=True)

    def invite(self, address: str, token: str) -> None:
        """The link that signs in goes to a person's terminal, and into no log."""
        # FORCE_COLOR makes rich take a file for a terminal.
        if self._console.file.isatty() and not self._json:
            self._show(f"Open {access.login_link(address, token)}")
        else:
            self.say(f"The page and the HTTP API are at {address} (`replik token --link` signs you in).")

    def count(self, status: StoreStatus) -> None:
        """Shows a bar while files wait, and a line when the numbers come to rest."""
        self._show_bar(status.images + status.failed, status.pending)
        counts, now = (status.images, status.pending, status.failed), time.monotonic()
        quiet = status.pending and (self._console.is_terminal or now < self._counted_at + _BUSY_LINE_SECONDS)
        if counts != self._counts and not quiet:
            self._counts, self._counted_at = counts, now
            waiting = f", {status.pending:,} waiting" if status.pending else ""
            failed = f", {status.failed:,} failed (see `replik failures`)" if status.failed else ""
            self.say(f"{counted(status.images, 'picture')} searchable{waiting}{failed}")

    def _show_bar(self, done: int, pending: int) -> None:
        if pending:
            if self._bar is None:
                self._bar = self._progress.add_task("Indexing")
            since = max(0, done - self._done_before)
            self._progress.update(self._bar, completed=since, total=since + pending)
            return
        self._done_before = done
        if self._bar is not None:
            self._progress.remove_task(self._bar)
            self._progress.refresh()
            self._bar = None
