"""Notes of the files that are being read with no watcher looking on, so that a crash counts against them.

A note is a locked file beside the store: a commit for each would cost more than the reading.
"""

import fcntl
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from replik.core.jobs import Job
from replik.core.store import ledger
from replik.core.store.database import Database

_SUFFIX = ".reading"


@contextmanager
def noted(database: Database, job: Job) -> Iterator[None]:
    """Leaves a note behind unless the block ends well. The kernel unlocks it when its writer dies."""
    path = database.path / f"{uuid.uuid4().hex}{_SUFFIX}"
    with database.explained():
        note = path.open("xb", buffering=0)
    with note:
        with database.explained():
            fcntl.flock(note, fcntl.LOCK_EX)
            note.write(f"{job.ticket} {job.slot}".encode())
        yield
        path.unlink(missing_ok=True)


def blame_abandoned(database: Database) -> None:
    """Counts a try against each file whose reader never came back."""
    for path in database.path.glob(f"*{_SUFFIX}"):
        # Its writer may still be at work, or be just done. A power cut may have emptied it.
        with suppress(BlockingIOError, FileNotFoundError, ValueError), path.open("rb") as note:
            fcntl.flock(note, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()
            ticket, slot = note.read().decode().split()
            with database.write() as txn:
                ledger.blame(txn, bytes.fromhex(slot), int(ticket))
