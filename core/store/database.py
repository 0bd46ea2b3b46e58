"""The LMDB environment: opening it, its format number, and transactions over its tables."""

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, ClassVar

import lmdb

from replik.core.errors import StoreError, UnavailableError
from replik.core.results import Comparison
from replik.core.store.records import CheckedFile, Manifest, Slot, Space, StoredEntry, StoredPair, Trace
from replik.core.store.tables import RecordTable, Table

FORMAT = 1
STORE_FOLDER = "store"
DATA_FILE = "data.mdb"

# Address space only: the file grows with its data. One size everywhere spares readers any remapping.
_MAP_BYTES = 1 << 40
_MAX_READERS = 1024
_MAX_TABLES = 64
_UNWRITTEN_PAGES = 16  # the last few can be free, and never written
_DAMAGE = (lmdb.CorruptedError, lmdb.InvalidError, lmdb.PageNotFoundError, lmdb.VersionMismatchError)


@contextmanager
def locked(store: Path, mode: int) -> Iterator[None]:
    """All who have a store open share this lock. Replacing the store takes it alone."""
    folder = os.open(store, os.O_RDONLY)
    try:
        fcntl.flock(folder, mode)
        yield
    finally:
        os.close(folder)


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
        self.spaces = RecordTable(transaction, databases["spaces"], Space)
        self.describers = Table(transaction, databases["describers"])
        self.vectors = Table(transaction, databases["vectors"])
        self.twins = RecordTable(transaction, databases["twins"], str)
        self.pairs = RecordTable(transaction, databases["pairs"], StoredPair)
        self.pairings = RecordTable(transaction, databases["pairings"], int)
        self.links = RecordTable(transaction, databases["links"], Comparison)
        self.dismissals = RecordTable(transaction, databases["dismissals"], float)
        self.checked = RecordTable(transaction, databases["checked"], CheckedFile)
        self.previews = Table(transaction, databases["previews"])

    NAMES = (
        *("counters", "manifests", "contents", "hashes", "entries", "holders", "versions"),
        *("collections", "slots", "jobs", "failures", "traces", "codebooks", "segments"),
        *("spaces", "describers", "vectors"),
        *("twins", "pairs", "pairings", "links", "dismissals", "checked", "previews"),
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
    _guard: ClassVar[threading.RLock] = threading.RLock()

    @classmethod
    def open(cls, data_folder: Path, unwritten_pages: int = _UNWRITTEN_PAGES) -> "Database":
        path = data_folder.resolve() / STORE_FOLDER
        with cls._guard:
            if path not in cls._open:
                cls._open[path] = cls(path, unwritten_pages)
            cls._open[path]._hold()
            return cls._open[path]

    def __init__(self, path: Path, unwritten_pages: int) -> None:
        self.path = path
        self._users, self._process = 0, os.getpid()
        with self.explained(), ExitStack() as opened:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.mkdir(mode=0o700, exist_ok=True)
            opened.enter_context(locked(path, fcntl.LOCK_SH))
            self.environment = lmdb.open(
                os.fspath(path), map_size=_MAP_BYTES, max_dbs=_MAX_TABLES, max_readers=_MAX_READERS
            )
            opened.callback(self.environment.close)
            if self._lacking_pages() > unwritten_pages:
                raise lmdb.CorruptedError("its file is cut short")
            self._databases = self._open_tables()
            self._opened = opened.pop_all()

    def _lacking_pages(self) -> int:
        """How many pages lie beyond the end of the file. Reading one would kill the process with SIGBUS."""
        pages = self.environment.info()["last_pgno"] + 1  # first: a writer may be growing the file
        return int(pages - self.size() // self.environment.stat()["psize"])

    def _open_tables(self) -> dict[str, Any]:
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

    def _hold(self) -> None:
        if os.getpid() != self._process:  # LMDB would reuse pages that this process is still reading
            raise RuntimeError(f"the store in {self.path} was opened before a fork: open it afterwards")
        with self._guard:
            if self._open.get(self.path) is not self:
                raise ValueError("the index is closed")
            self._users += 1

    def close(self) -> None:
        with self._guard:
            self._users -= 1
            if not self._users:
                del self._open[self.path]
                self._opened.close()

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        """Kernels read the map by address, so it must outlast a `close` in another thread."""
        self._hold()
        try:
            with self.explained():
                yield
        finally:
            self.close()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self._in_use(), self.environment.begin(buffers=True) as transaction:
            yield Transaction(transaction, self._databases)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """All of it is on disk when the block ends, or none of it."""
        with self._in_use():
            # A reader that was killed pins its snapshot, and with it every page freed since.
            self.environment.reader_check()
            with self.environment.begin(write=True, buffers=True) as transaction:
                yield Transaction(transaction, self._databases)

    def copy_to(self, folder: Path) -> None:
        with self._in_use():
            self.environment.copy(os.fspath(folder), compact=True)

    def size(self) -> int:
        return (self.path / DATA_FILE).stat().st_size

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
