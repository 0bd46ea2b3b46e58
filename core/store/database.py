"""The LMDB environment: opening it, its format number, and transactions over its tables."""

import mmap
import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import lmdb

from replik.core.errors import StoreError, UnavailableError
from replik.core.store.records import Manifest, Slot, StoredEntry, Trace
from replik.core.store.tables import RecordTable, Table

FORMAT = 1
STORE_FOLDER = "store"

# Address space only: the file grows with its data. One size everywhere spares readers any remapping.
_MAP_BYTES = 1 << 40
_MAX_READERS = 1024
_MAX_TABLES = 64
_UNWRITTEN_PAGES = 16
_DAMAGE = (lmdb.CorruptedError, lmdb.InvalidError, lmdb.PageNotFoundError, lmdb.VersionMismatchError)


class Transaction:
    """One snapshot, or one atomic change. docs/architecture.md describes each table."""

    def __init__(self, transaction: "lmdb.Transaction[Any]", databases: dict[str, Any]) -> None:
        self.id: int = transaction.id()
        self.counters = RecordTable(transaction, databases["counters"], int)
        self.manifests = RecordTable(transaction, databases["manifests"], Manifest)
        self.contents = Table(transaction, databases["contents"])
        self.hashes = RecordTable(transaction, databases["hashes"], int)
        self.entries = RecordTable(transaction, databases["entries"], StoredEntry)
        self.holders = RecordTable(transaction, databases["holders"], str)
        self.versions = RecordTable(transaction, databases["versions"], str)
        self.collections = RecordTable(transaction, databases["collections"], int)
        self.slots = RecordTable(transaction, databases["slots"], Slot)
        self.jobs = RecordTable(transaction, databases["jobs"], str)
        self.failures = RecordTable(transaction, databases["failures"], bool)
        self.traces = RecordTable(transaction, databases["traces"], Trace)
        self.codebooks = Table(transaction, databases["codebooks"])
        self.segments = Table(transaction, databases["segments"])

    NAMES = (
        *("counters", "manifests", "contents", "hashes", "entries", "holders", "versions"),
        *("collections", "slots", "jobs", "failures", "traces", "codebooks", "segments"),
    )

    def last(self, counter: str) -> int:
        return self.counters.get(counter.encode()) or 0

    def next(self, counter: str) -> int:
        """A number that this store has never given out for `counter`."""
        number = self.last(counter) + 1
        self.counters.put(counter.encode(), number)
        return number

    def manifest(self) -> Manifest:
        return self.manifests.get(b"replicas") or Manifest()

    def publish(self, manifest: Manifest) -> None:
        self.manifests.put(b"replicas", manifest)


class Database:
    """A process's one handle on a store. LMDB allows no second, so `open` shares and counts."""

    _open: ClassVar[dict[Path, "Database"]] = {}
    _users: ClassVar[Counter[Path]] = Counter()
    _guard: ClassVar[threading.Lock] = threading.Lock()

    @classmethod
    def open(cls, data_folder: Path) -> "Database":
        path = data_folder.resolve() / STORE_FOLDER
        with cls._guard:
            if path not in cls._open:
                cls._open[path] = cls(path)
            cls._users[path] += 1
            return cls._open[path]

    def __init__(self, path: Path) -> None:
        self.path = path
        with self.explained():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.mkdir(mode=0o700, exist_ok=True)
            self.environment = lmdb.open(
                os.fspath(path), map_size=_MAP_BYTES, max_dbs=_MAX_TABLES, max_readers=_MAX_READERS
            )
            try:
                self._databases = self._open_tables()
            except BaseException:
                self.environment.close()
                raise

    def _open_tables(self) -> dict[str, Any]:
        # Reading a page beyond the end of a cut file would kill the process with SIGBUS. The last few
        # pages can be free and never written, though.
        if self.size() < (self.environment.info()["last_pgno"] - _UNWRITTEN_PAGES) * mmap.PAGESIZE:
            raise lmdb.CorruptedError("its file is cut short")
        with self.environment.begin() as reader:
            found = int(reader.get(b"format") or FORMAT)
            present = {bytes(key) for key in reader.cursor().iternext(values=False)}
        if found != FORMAT:
            raise StoreError(
                "newer_format",
                f"the store in {self.path} has format {found}, and this release reads format {FORMAT}: "
                "upgrade replik, or restore a backup that this release made",
            )
        if b"format" not in present:
            with self.environment.begin(write=True) as writer:
                writer.put(b"format", str(FORMAT).encode())
        return {name: self.environment.open_db(name.encode()) for name in Transaction.NAMES}

    def close(self) -> None:
        with self._guard:
            self._users[self.path] -= 1
            if not self._users[self.path]:
                self._open.pop(self.path).environment.close()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self.explained(), self.environment.begin(buffers=True) as transaction:
            yield Transaction(transaction, self._databases)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """All of it is on disk when the block ends, or none of it."""
        with self.explained():
            # A reader that was killed pins its snapshot, and with it every page freed since.
            self.environment.reader_check()
            with self.environment.begin(write=True, buffers=True) as transaction:
                yield Transaction(transaction, self._databases)

    def copy_to(self, folder: Path) -> None:
        with self.explained():
            self.environment.copy(os.fspath(folder), compact=True)

    def size(self) -> int:
        return (self.path / "data.mdb").stat().st_size

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            raise StoreError(
                "damaged_store", f"the store in {self.path} is damaged ({error}): restore a backup"
            ) from error
        except (lmdb.Error, OSError) as error:
            raise UnavailableError(
                "store_unavailable", f"cannot use the store in {self.path} (is its disk full?): {error}"
            ) from error
