"""Whose files a path names. The same path on two hosts is two files."""

import os
import secrets
import socket
from pathlib import Path

from filelock import FileLock

from replik.core.store.database import STORE_FOLDER
from replik.workers.settings import STORE_ORIGIN, Settings

_NAME_FILE = "origin"


def host_name(data: Path) -> str:
    """A name for this host, kept in its data folder: host names change, and are not unique."""
    if name := _kept_name(data):
        return name
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(data / f"{_NAME_FILE}.lock"):
        if not _kept_name(data):
            with (data / _NAME_FILE).open("w") as file:
                print(
                    f"{socket.gethostname().partition('.')[0]}-{secrets.token_hex(3)}", file=file, flush=True
                )
                os.fsync(file.fileno())
        return _kept_name(data)


def _kept_name(data: Path) -> str:
    try:
        return (data / _NAME_FILE).read_text().strip()
    except FileNotFoundError:
        return ""


def sees_files_of(settings: Settings, origin: str) -> bool:
    """Whether this process's folders hold the files that a watcher of this origin reports."""
    if settings.origin:
        return settings.origin == (origin or STORE_ORIGIN)
    return origin == _kept_name(settings.data) if origin else (settings.data / STORE_FOLDER).is_dir()
