"""Copies of a store. Making one does not disturb a running service."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from replik.core.catalog import Catalog
from replik.core.errors import InputError, UnavailableError
from replik.core.store.database import STORE_FOLDER


@contextmanager
def _new_store(data_folder: Path) -> Iterator[Path]:
    """A scratch data folder. Its store moves into `data_folder` only if the block succeeds."""
    try:
        data_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=data_folder) as scratch:
            store = Path(scratch, STORE_FOLDER)
            store.mkdir(mode=0o700)
            yield Path(scratch)
            with (store / "data.mdb").open("rb") as copy:
                os.fsync(copy.fileno())
            (store / "lock.mdb").unlink(missing_ok=True)
            if (data_folder / STORE_FOLDER).exists():
                shutil.rmtree(data_folder / STORE_FOLDER)
            store.rename(data_folder / STORE_FOLDER)
    except OSError as error:
        raise UnavailableError("cannot_write", f"cannot write to {data_folder}: {error.strerror}") from error


def backup(catalog: Catalog, target: str | os.PathLike[str]) -> None:
    """Writes one snapshot, without its free pages, to a folder that is itself a data folder."""
    if Path(target, STORE_FOLDER).exists():
        raise InputError("target_exists", f"{target} holds a store already: choose a new folder")
    with _new_store(Path(target)) as scratch:
        catalog.database.copy_to(scratch / STORE_FOLDER)


def restore(source: str | os.PathLike[str], data_folder: str | os.PathLike[str]) -> None:
    """Copies a backup into a data folder that holds no pictures. No service may run on that folder."""
    saved = Path(source, STORE_FOLDER, "data.mdb")
    if not saved.is_file():
        raise InputError("not_a_backup", f"{source} is not a backup: it has no {STORE_FOLDER}/data.mdb")
    if Path(data_folder, STORE_FOLDER).exists():
        with Catalog(data_folder) as present:
            if len(present):
                raise InputError(
                    "target_exists", f"{data_folder} holds pictures: move it away, or choose another"
                )
    with _new_store(Path(data_folder)) as scratch:
        shutil.copyfile(saved, scratch / STORE_FOLDER / saved.name)
        with Catalog(scratch) as copy:  # refuses a newer format, and a file that was cut short
            copy.status()
