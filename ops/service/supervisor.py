"""Starts the parts of the service, restarts those that die or freeze, and stops them in order."""

import os
import signal
import socket
import time
from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from redis import AuthenticationError
from rich.console import Console

from replik.core.catalog import Catalog
from replik.core.errors import ReplikError, UnavailableError
from replik.ops.service import commands, presence, valkey
from replik.ops.service.account import LOG_FILE, Account
from replik.ops.service.announcer import Announcer
from replik.ops.service.crew import BROKER, Crew
from replik.ops.service.monitor import Monitor
from replik.ops.service.part import Part, Surroundings, describe_exit
from replik.ops.web import access
from replik.workers import roster
from replik.workers.address import broker_url
from replik.workers.connection import BROKER_ERRORS, Broker
from replik.workers.origin import host_name
from replik.workers.queues import ROLES
from replik.workers.settings import STORE_ORIGIN, Settings

READY = "Ready."

_TICK_SECONDS = 0.1
_COUNT_SECONDS = 1
_OWN_BROKER_SECONDS = 30  # it may have a journal to load
_OUTSIDE_BROKER_SECONDS = 5  # one that refuses for longer is most likely misnamed


def run(settings: Settings, console: Console) -> None:
    """Runs the whole service until SIGINT, SIGTERM or SIGHUP."""
    settings, url = replace(settings, origin=STORE_ORIGIN), broker_url(settings)
    about = presence.Presence(os.getpid(), settings.roots, url, access.token_of(settings))
    with (
        Catalog(settings.data) as catalog,
        presence.claim(settings.data, about) as lock,
        access.listen(settings) as listener,
        Account(settings, console) as account,
    ):
        presence.publish(lock, replace(about, address=access.address_of(listener)))
        surroundings = Surroundings(commands.environment(settings), settings.data, [lock], account.relay)
        _Supervisor(settings, surroundings, account).run_service(catalog, listener, about.token)


def run_roles(settings: Settings, roles: Collection[str], console: Console) -> None:
    """Runs only some parts, for a broker that is someone else's. Any number of these may share a host."""
    with Account(settings, console, with_file=False) as account:
        surroundings = Surroundings(commands.environment(settings), Path.cwd(), [], account.relay)
        _Supervisor(settings, surroundings, account, roles).run_roles()


class _Supervisor:
    def __init__(
        self, settings: Settings, surroundings: Surroundings, account: Account, roles: Collection[str] = ROLES
    ) -> None:
        self._settings, self._surroundings, self._account = settings, surroundings, account
        self._roles, self._broker = sorted(roles), Broker(broker_url(settings))
        self._crew = Crew(settings, surroundings, account.warn)
        self._store = host_name(settings.data) if set(roles) - {"extract", commands.WATCH} else ""
        self._stopping = False

    def run_service(self, catalog: Catalog, listener: socket.socket, token: str) -> None:
        settings = self._settings
        self._account.say(f"Starting, with the index in {settings.data}")
        server = None if settings.broker else valkey.find_server(settings.cache, self._account.say)
        self._heed_signals()
        try:
            if server:
                self._crew.add(BROKER, valkey.server_command(server, settings))
            self._await_broker(_OWN_BROKER_SECONDS if server else _OUTSIDE_BROKER_SECONDS)
            self._compile(f"{settings.data / LOG_FILE} has the details.")
            self._refuse_second_store()
            for name, command in commands.parts(settings).items():
                self._crew.add(name, command)
            self._crew.add("web", commands.web(listener.fileno()), listener.fileno())
            self._crew.scale(settings.workers if settings.roots else 0)
            self._account.invite(access.address_of(listener), token)
            folders = ", ".join(settings.roots) or "no folder"
            self._serve(f"Watching {folders}. Try `replik query PICTURE`; Ctrl-C stops.", catalog)
        finally:
            self._stop()

    def run_roles(self) -> None:
        self._heed_signals()
        try:
            self._await_broker(None)
            if self._roles != [commands.WATCH]:
                self._compile("The details are above.")
            self._refuse_second_store()
            for name, command in commands.parts(self._settings).items():
                if commands.role_of(name) in self._roles:
                    self._crew.add(name, command)
            self._crew.scale(self._settings.workers if "extract" in self._roles else 0)
            self._serve(f"Running {', '.join(part.name for part in self._crew.parts)}; Ctrl-C stops.")
        finally:
            self._stop()

    def _heed_signals(self) -> None:
        signal.signal(signal.SIGINT, self._note_signal)
        signal.signal(signal.SIGTERM, self._note_signal)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(signal.SIGHUP, self._note_signal)

    def _note_signal(self, *_: object) -> None:
        self._stopping = True

    def _tick(self) -> bool:
        """Keeps every part running for a moment. False once it is time to stop."""
        if not self._stopping:
            self._crew.tend()
        time.sleep(_TICK_SECONDS)
        return not self._stopping

    def _await_broker(self, seconds: float | None) -> None:
        """With no limit it waits for a host that is away. A wrong password ends the wait at once."""
        started, warned = time.monotonic(), False
        while self._tick():
            try:
                self._broker.redis.exists(BROKER)  # unlike a ping, it works while the disk is full
            except BROKER_ERRORS as error:
                overdue = seconds and time.monotonic() > started + seconds
                if overdue or isinstance(error, AuthenticationError):
                    raise UnavailableError("no_broker", f"cannot reach the broker: {error}") from error
                if not (seconds or warned):
                    warned = True
                    self._account.warn(f"Waiting for the broker: {error}")
            else:
                return

    def _compile(self, hint: str) -> None:
        """Fills numba's cache in one process, or every worker would compile the same kernels."""
        compiler = Part("kernels", commands.COMPILE, self._surroundings)
        try:
            compiler.start()
            while not compiler.has_ended() and self._tick():
                pass
        finally:
            status = compiler.clear_away()
        if status and not self._stopping:
            self._account.warn(
                f"Preparing the kernels {describe_exit(status)}, so each worker tries by itself. {hint}"
            )

    def _refuse_second_store(self) -> None:
        """Two stores on one broker would each take some of the files, and answer some of the queries."""
        with suppress(*BROKER_ERRORS):
            for other in roster.members(self._broker.redis) if self._store else ():
                if other.store not in ("", self._store):
                    raise UnavailableError(
                        "second_store",
                        f"this broker serves another data folder's store ({other.name}). "
                        "Only extractors and watchers can run apart from it",
                    )

    def _describe(self) -> roster.Member:
        parts = list(self._crew.parts)
        return roster.Member(
            name=roster.own_name("supervisor"),
            kind="supervisor",
            roles=self._roles,
            store=self._store,
            slots=len(self._crew.extractors),
            ready=all(part.ready or part.name in (BROKER, "beat") for part in parts),
            parts={
                part.name: pid
                for part in parts
                if part.ready and commands.is_on_roster(part.name) and (pid := part.pid)
            },
        )

    def _serve(self, greeting: str, catalog: Catalog | None = None) -> None:
        announced, next_count = False, 0.0
        announcer = None if catalog is None else Announcer(catalog, self._account.say)
        owns_broker = any(part.name == BROKER for part in self._crew.parts)
        monitor = Monitor(self._broker, self._describe, self._settings.frozen_after, owns_broker=owns_broker)
        with closing(monitor):
            while self._tick():
                self._crew.restart_frozen(monitor.is_frozen)
                if monitor.ordered not in (None, len(self._crew.extractors)):
                    self._crew.scale(monitor.ordered or 0)
                    self._account.say(f"Extractors here: {len(self._crew.extractors)}.")
                if not announced and self._describe().ready:
                    announced = True
                    self._account.say(f"{READY} {greeting}")
                if announcer and announced:
                    announcer.step()
                if catalog is not None and announced and time.monotonic() >= next_count:
                    next_count = time.monotonic() + _COUNT_SECONDS
                    with suppress(ReplikError):  # the workers say what is wrong with the store
                        self._account.count(catalog.status())

    def _stop(self) -> None:
        self._account.say("Stopping.")
        self._crew.stop()
        self._account.say("Stopped.")
