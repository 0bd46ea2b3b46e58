"""Starts the parts of the service, restarts those that die, and stops them in order."""

import os
import signal
import time
from contextlib import suppress

from rich.console import Console

from replik.core.catalog import Catalog
from replik.core.errors import ReplikError, UnavailableError
from replik.ops.service import commands, presence, valkey
from replik.ops.service.account import LOG_FILE, Account
from replik.ops.service.part import Part, Surroundings, describe_exit
from replik.workers.address import broker_url
from replik.workers.connection import BROKER_ERRORS, Broker
from replik.workers.settings import Settings

READY = "Ready."
BROKER = "broker"

_TICK_SECONDS = 0.1
_COUNT_SECONDS = 1
_GRACE_SECONDS = 5  # for a running task to end. Killing it after that loses nothing.
_BROKER_SECONDS = 30


def run(settings: Settings, console: Console) -> None:
    """Runs the service until SIGINT, SIGTERM or SIGHUP."""
    url = broker_url(settings)
    broker = Broker(url)
    with (
        Catalog(settings.data) as catalog,
        presence.claim(settings.data, presence.Presence(os.getpid(), settings.roots, url)) as lock,
        Account(settings, console) as account,
    ):
        surroundings = Surroundings(commands.environment(settings), settings.data, lock, account.relay)
        _Supervisor(settings, surroundings, account).run(broker, catalog)


class _Supervisor:
    def __init__(self, settings: Settings, surroundings: Surroundings, account: Account) -> None:
        self._settings, self._surroundings, self._account = settings, surroundings, account
        self._parts: list[Part] = []
        self._stopping = False

    def run(self, broker: Broker, catalog: Catalog) -> None:
        self._account.say(f"Starting, with the index in {self._settings.data}")
        server = (
            None if self._settings.broker else valkey.find_server(self._settings.cache, self._account.say)
        )
        signal.signal(signal.SIGINT, self._note_signal)
        signal.signal(signal.SIGTERM, self._note_signal)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(signal.SIGHUP, self._note_signal)
        try:
            if server:
                self._add(BROKER, valkey.server_command(server, self._settings))
            self._await_broker(broker)
            self._compile()
            for name, command in commands.parts(self._settings).items():
                self._add(name, command)
            self._serve(catalog)
        finally:
            self._stop()

    def _note_signal(self, *_: object) -> None:
        self._stopping = True

    def _add(self, name: str, command: list[str]) -> None:
        self._parts.append(Part(name, command, self._surroundings))

    def _tick(self) -> bool:
        """Keeps every part running for a moment. False once it is time to stop."""
        for part in self._parts:
            if self._stopping:
                break
            if part.is_started and part.has_ended():
                self._bury(part)
            if not part.is_started and time.monotonic() >= part.start_at:
                try:
                    part.start()
                except OSError as error:  # out of memory or of processes, perhaps not for long
                    part.last_line = str(error)
        time.sleep(_TICK_SECONDS)
        return not self._stopping

    def _bury(self, part: Part) -> None:
        status = part.clear_away()
        part.plan_restart()
        cause = f": {part.last_line}" if status >= 0 and part.last_line else ""
        self._account.say(f"{part.name} {describe_exit(status)}{cause}. Restarting it.")
        if part.name == BROKER and status > 0:
            valkey.discard_journal(self._settings)

    def _await_broker(self, broker: Broker) -> None:
        # An outside broker that refuses is most likely misnamed. Our own may have a journal to load.
        deadline = time.monotonic() + (_BROKER_SECONDS if self._parts else _GRACE_SECONDS)
        while self._tick():
            try:
                broker.redis.exists(BROKER)  # unlike a ping, it works while the disk is full
            except BROKER_ERRORS as error:
                if time.monotonic() > deadline:
                    raise UnavailableError("no_broker", f"cannot reach the broker: {error}") from error
            else:
                return

    def _compile(self) -> None:
        """Fills numba's cache in one process, or every worker would compile the same kernels."""
        compiler = Part("kernels", commands.COMPILE, self._surroundings)
        try:
            compiler.start()
            while not compiler.has_ended() and self._tick():
                pass
        finally:
            status = compiler.clear_away()
        if status and not self._stopping:
            self._account.say(
                f"Preparing the kernels {describe_exit(status)}, so each worker tries by itself. "
                f"{self._settings.data / LOG_FILE} has the details."
            )

    def _serve(self, catalog: Catalog) -> None:
        announced, next_count = False, 0.0
        while self._tick():
            if not announced and all(part.ready or part.name in (BROKER, "beat") for part in self._parts):
                announced = True
                folders = ", ".join(self._settings.roots) or "no folder"
                self._account.say(f"{READY} Watching {folders}. Try `replik query PICTURE`; Ctrl-C stops.")
            if announced and time.monotonic() >= next_count:
                next_count = time.monotonic() + _COUNT_SECONDS
                with suppress(ReplikError):  # the workers say what is wrong with the store
                    self._account.count(catalog.status())

    def _stop(self) -> None:
        """The broker goes last, so that the workers can hand in what they have."""
        self._account.say("Stopping.")
        for last in (False, True):
            parts = [part for part in self._parts if (part.name == BROKER) == last]
            for part in parts:
                part.ask_to_stop()
            deadline = time.monotonic() + _GRACE_SECONDS
            for part in parts:
                part.wait(deadline)
                part.clear_away()
        self._account.say("Stopped.")
