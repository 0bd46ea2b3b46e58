"""Adding many pictures in one process: threads extract, and the caller's thread commits."""

import os
import stat
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from replik.core import batching, files, ingest
from replik.core.errors import InputError
from replik.core.files import Sighting, Stamp
from replik.core.jobs import Job, Outcome, Source
from replik.core.results import Failure
from replik.core.store import entries, ledger, readings
from replik.core.store.database import Database
from replik.core.store.records import file_scope, slot_key

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass(frozen=True)
class AddReport:
    indexed: int  # searchable now, whether or not they were before
    failures: list[Failure]


def find_files(
    paths: Iterable[str | os.PathLike[str]], excluded: str, on_error: Callable[[str, InputError], None]
) -> list[Sighting]:
    """A file that is named is taken whatever its name. A folder means its files, as a watcher sees them."""

    def note(path: str, error: OSError | ValueError) -> None:
        on_error(path, files.unreadable(error))

    found: dict[str, Stamp] = {}
    for given in paths:
        try:
            status, path = os.stat(given), os.path.realpath(given)
        except (OSError, ValueError) as error:
            note(os.fspath(given), error)
            continue
        if stat.S_ISDIR(status.st_mode):
            found.update(files.walk(path, excluded={excluded}, on_error=note))
        else:
            found[path] = Stamp.of(status)
    return [Sighting(*each) for each in found.items()]


def enter(database: Database, source: Source, sightings: list[Sighting], named: set[str]) -> list[bytes]:
    """Gives the files their jobs, and returns their slots. A removal yields only to a file's own name."""
    keys = [slot_key(file_scope(source), each.path) for each in sightings]
    with database.write() as txn:
        entries.open_collection(txn, source.collection)
        failed = {slot.name: slot.problem for key in keys if (slot := txn.slots.get(key)) and slot.problem}
        fatal = {path for path, problem in failed.items() if problem.code == ledger.CRASH}
        insisted = (named | failed.keys()) - fatal
        ledger.see(txn, source, [each for each in sightings if each.path not in insisted])
        ledger.see(txn, source, [each for each in sightings if each.path in insisted], insist=True)
    return keys


def work_off(
    database: Database,
    keys: list[bytes],
    commit: Callable[[list[Outcome]], None],
    progress: Callable[[int], None],
) -> None:
    """Reads the files of those slots that wait. `progress` hears how many no longer do."""

    def waiting(attempts: int = 0) -> list[Job]:
        with database.read() as txn:
            slots = ((key, txn.slots.get(key)) for key in keys)
            due = ((key, slot) for key, slot in slots if slot and slot.pending and slot.attempts >= attempts)
            return [ledger.job_of(txn, key, slot) for key, slot in due]

    def examine(job: Job) -> Outcome:
        with readings.noted(database, job):
            return ingest.examine_file(job)

    readings.blame_abandoned(database)
    try:
        for suspect in waiting(attempts=1):  # alone, so that a further crash counts against no other file
            commit([examine(suspect)])
        # A job is issued again if a watcher beside us sees its file change, or its content is removed.
        while jobs := waiting():
            done = len(keys) - len(jobs)
            for outcomes in batching.batches(batching.in_parallel(examine, jobs)):
                commit(outcomes)
                done += len(outcomes)
                progress(done)
    except KeyboardInterrupt:  # no watcher may ever come for the rest
        commit([Outcome.failed(job, "interrupted", "adding it was interrupted") for job in waiting()])
        raise
