"""Whether a service runs on a data folder, and where to reach it."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from replik.core.errors import UnavailableError
from replik.workers.address import broker_url
from replik.workers.settings import Settings

_LOCK_FILE = "service.lock"
_PATIENCE_SECONDS = 2  # for the parts of a service that was just killed to go


@dataclass(frozen=True)
class Presence:
    pid: int
    folders: list[str]
    broker: str = field(repr=False)
    token: str = field(default="", repr=False)
    address: str = ""  # of the page, once it has a port


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def claim(data: Path, presence: Presence) -> Iterator[int]:
    """Holds the data folder's lock. The kernel frees it when the last holder of the descriptor dies."""
    descriptor = os.open(data / _LOCK_FILE, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not _try_lock(descriptor, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                holder = f" (process {other.pid})" if (other := find(data)) else ""
                raise UnavailableError(
                    "already_running",
                    f"a service already runs on {data}{holder}: stop it, or choose another REPLIK_DATA",
                )
            time.sleep(0.05)
        publish(descriptor, presence)
        yield descriptor
    finally:
        os.close(descriptor)


def publish(lock: int, presence: Presence) -> None:
    # Written over the old record, so that a restart needs no free disk space.
    os.ftruncate(lock, os.pwrite(lock, json.dumps(asdict(presence)).encode(), 0))


def is_elsewhere(settings: Settings) -> bool:
    """Whether REPLIK_BROKER leads to a store that is not known to be the data folder's.

    The data folder must not answer for that store: it would say "no match" to everything.
    """
    if not settings.broker:
        return False
    try:
        last_service = Presence(**json.loads((settings.data / _LOCK_FILE).read_bytes()))
    except (FileNotFoundError, ValueError):
        return True
    return last_service.broker != broker_url(settings)


def broker_of(settings: Settings) -> str:
    """The broker that commands talk to: REPLIK_BROKER, else the running service's, else the private one."""
    service = None if settings.broker else find(settings.data)
    return service.broker if service else broker_url(settings)


def find(data: Path) -> Presence | None:
    """The running service, if there is one."""
    try:
        with (data / _LOCK_FILE).open("rb") as file:
            return None if _try_lock(file.fileno(), fcntl.LOCK_SH) else Presence(**json.load(file))
    except (FileNotFoundError, ValueError):  # or caught in the moment between locking and writing
        return None
