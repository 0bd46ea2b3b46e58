"""Copies of a store. Making one does not disturb a running service."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from replik.core.catalog import Catalog
from replik.core.errors import InputError, StoreError, UnavailableError
from replik.core.store.database import DATA_FILE, STORE_FOLDER, Database, locked


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _new_store(data_folder: Path) -> Iterator[Path]:
    """A scratch data folder. Its store moves into `data_folder` only if the block succeeds."""
    try:
        data_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=data_folder) as scratch:
            Path(scratch, STORE_FOLDER).mkdir(mode=0o700)
            yield Path(scratch)
            _move_in(Path(scratch, STORE_FOLDER, DATA_FILE), data_folder / STORE_FOLDER)
    except BlockingIOError as error:
        raise UnavailableError("store_in_use", f"close all that use the store in {data_folder}") from error
    except OSError as error:
        raise UnavailableError("cannot_write", f"cannot write to {data_folder}: {error.strerror}") from error


def _move_in(copy: Path, store: Path) -> None:
    """An earlier data file is set aside, never deleted: even a damaged one may hold what the copy lacks."""
    _sync(copy)
    store.mkdir(mode=0o700, exist_ok=True)
    with locked(store, fcntl.LOCK_EX | fcntl.LOCK_NB):
        if (store / DATA_FILE).exists():
            (store / DATA_FILE).rename(store / f"replaced-{time.time_ns()}.mdb")
        copy.rename(store / DATA_FILE)
    _sync(store)
    _sync(store.parent)


def backup(catalog: Catalog, target: str | os.PathLike[str]) -> None:
    """Writes one snapshot, without its free pages, to a folder that is itself a data folder."""
    if Path(target, STORE_FOLDER).exists():
        raise InputError("target_exists", f"{target} holds a store already: choose a new folder")
    with _new_store(Path(target)) as scratch:
        catalog.database.copy_to(scratch / STORE_FOLDER)


def _holds_pictures(data_folder: str | os.PathLike[str]) -> bool:
    if not Path(data_folder, STORE_FOLDER, DATA_FILE).exists():
        return False
    try:
        with Catalog(data_folder) as present:
            return len(present) > 0
    except StoreError:  # damaged, or of a newer format: restoring is the remedy
        return False


def restore(source: str | os.PathLike[str], data_folder: str | os.PathLike[str]) -> None:
    """Copies a backup into a data folder that is not in use, and whose store is empty or cannot be opened."""
    saved = Path(source, STORE_FOLDER, DATA_FILE)
    if not saved.is_file() or not saved.stat().st_size:  # LMDB would take an empty file for a new store
        raise InputError("not_a_backup", f"{source} is not a backup: it has no {STORE_FOLDER}/{DATA_FILE}")
    if _holds_pictures(data_folder):
        raise InputError("target_exists", f"{data_folder} holds pictures: move it away, or choose another")
    with _new_store(Path(data_folder)) as scratch:
        shutil.copyfile(saved, scratch / STORE_FOLDER / DATA_FILE)
        try:
            Database.open(scratch, unwritten_pages=0).close()  # a backup has no free pages
        except StoreError as error:
            message = error.message.replace(os.fspath(scratch.resolve()), os.fspath(source))
            raise StoreError(error.code, message) from error
