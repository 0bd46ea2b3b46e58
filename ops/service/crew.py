"""The parts of one supervisor: keeping them running, and changing how many extractors there are."""

import time
from collections.abc import Callable
from itertools import count

from replik.ops.service import commands, valkey
from replik.ops.service.part import Part, Surroundings, describe_exit
from replik.workers.settings import Settings

BROKER = "broker"

_GRACE_SECONDS = 5  # for a running task to end. Killing it after that loses nothing.
_RETIRING_SECONDS = 60  # nobody waits for it, so a spare extractor may finish a batch of large pictures


class Crew:
    def __init__(self, settings: Settings, surroundings: Surroundings, warn: Callable[[str], None]) -> None:
        self._settings, self._surroundings, self._warn = settings, surroundings, warn
        self.parts: list[Part] = []
        self._retiring: dict[Part, float] = {}  # with their deadlines

    @property
    def extractors(self) -> list[Part]:
        return [part for part in self.parts if commands.role_of(part.name) == "extract"]

    def add(self, name: str, command: list[str], *sockets: int) -> None:
        self.parts.append(Part(name, command, self._surroundings, sockets))

    def scale(self, extractors: int) -> None:
        taken = {part.name for part in (*self.parts, *self._retiring)}
        free_names = (name for number in count(1) if (name := f"extract-{number}") not in taken)
        while len(self.extractors) < extractors:
            name = next(free_names)
            self.add(name, commands.extractor(name, self._settings))
        for part in self.extractors[extractors:]:
            self.parts.remove(part)
            part.ask_to_stop()
            self._retiring[part] = time.monotonic() + _RETIRING_SECONDS

    def tend(self) -> None:
        """Starts the parts that are due, and clears away those that have ended."""
        for part in self.parts:
            if part.is_started and part.has_ended():
                self._bury(part)
            if not part.is_started and time.monotonic() >= part.start_at:
                try:
                    part.start()
                except OSError as error:  # out of memory or of processes, perhaps not for long
                    part.last_line = str(error)
        for part, deadline in list(self._retiring.items()):
            if part.has_ended() or time.monotonic() > deadline:
                part.clear_away()
                del self._retiring[part]

    def restart_frozen(self, is_frozen: Callable[[int], bool]) -> None:
        for part in self.parts:
            if part.pid and is_frozen(part.pid):
                part.clear_away()
                self._warn(f"{part.name} does not answer. Restarting it.")

    def _bury(self, part: Part) -> None:
        status = part.clear_away()
        part.plan_restart()
        cause = f": {part.last_line}" if status >= 0 and part.last_line else ""
        self._warn(f"{part.name} {describe_exit(status)}{cause}. Restarting it.")
        if part.name == BROKER and status > 0:
            valkey.discard_journal(self._settings)

    def stop(self) -> None:
        """The broker goes last, so that the workers can hand in what they have."""
        for last in (False, True):
            parts = [part for part in (*self.parts, *self._retiring) if (part.name == BROKER) == last]
            for part in parts:
                part.ask_to_stop()
            deadline = time.monotonic() + _GRACE_SECONDS
            for part in parts:
                part.wait(deadline)
                part.clear_away()
