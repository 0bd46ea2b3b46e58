"""The account of every file seen: waiting, indexed, failed or removed.

Work gets its ticket here before it is enqueued, and its outcome counts only while that ticket is the
slot's latest. So a message may be lost, repeated or late without harm.
"""

from collections.abc import Iterator

from replik.core.files import Sighting, is_within
from replik.core.jobs import Job, Outcome, Source
from replik.core.results import Problem
from replik.core.store import entries, traces
from replik.core.store.database import Transaction
from replik.core.store.records import Slot, StoredEntry, file_scope, number_key, slot_key, slot_prefix

MAX_ATTEMPTS = 3
_VANISHED = Problem("vanished", "the file went away before it could be read")
_FATAL = Problem("decoder_crash", f"reading it crashed or hung a worker {MAX_ATTEMPTS} times")


def slots_below(
    txn: Transaction, source: Source, path: str, after: bytes = b""
) -> Iterator[tuple[bytes, Slot]]:
    """The slots of a file, or of all files below a folder."""
    slots = txn.slots.items(slot_prefix(file_scope(source), path), after)
    return ((key, slot) for key, slot in slots if is_within(slot.name, path))


def job_of(key: bytes, slot: Slot) -> Job:
    return Job(slot.ticket, key.hex(), slot.name, slot.stamp, slot.known)


def waiting(txn: Transaction, source: Source, after: int) -> Iterator[Job]:
    scope = file_scope(source)
    for _, key in txn.jobs.items(scope, scope + number_key(after)):
        yield job_of(bytes.fromhex(key), txn.slots[bytes.fromhex(key)])


def is_news(slot: Slot | None, sighting: Sighting) -> bool:
    return slot is None or slot.gone or slot.stamp != sighting.stamp


def see(txn: Transaction, source: Source, sighting: Sighting, *, insist: bool = False) -> Job | None:
    """The job for a file, unless this version is dealt with. `insist` overrides a removal or a failure."""
    key = slot_key(file_scope(source), sighting.path)
    known = txn.slots.get(key)
    slot = known or Slot(source, sighting.path, stamp=sighting.stamp)
    if not is_news(known, sighting) and not (insist and (slot.removed or slot.problem)):
        return job_of(key, slot) if slot.pending else None
    unchanged = slot.stamp.version == sighting.stamp.version
    if not unchanged and entries.entry_at(txn, key, slot.sha256):
        traces.leave(txn, key, slot)
    _drop_own_trace(txn, slot)
    slot.stamp, slot.gone = sighting.stamp, False
    if insist:
        slot.removed = False
    elif not known and (unread := traces.claim(txn, slot, None)):
        slot.removed = unread.removed
    if slot.removed and unchanged:
        txn.slots.put(key, slot)
        return None
    slot.known = tuple(filter(None, [slot.sha256, *traces.hints(txn, source, slot.stamp)]))
    slot.insisted = insist
    return issue(txn, key, slot)


def _drop_own_trace(txn: Transaction, slot: Slot) -> None:
    """The path is in use again. Only a trace that stands for a picture is still of use."""
    trace = slot.trace and txn.traces.get(bytes.fromhex(slot.trace))
    if slot.trace and trace and not trace.entry:
        txn.traces.delete(bytes.fromhex(slot.trace))
    slot.trace = None


def issue(txn: Transaction, key: bytes, slot: Slot) -> Job:
    """Gives the slot a new ticket, which voids any work under way on it."""
    _close(txn, key, slot, None)
    slot.ticket, slot.pending, slot.attempts = txn.next("ticket"), True, 0
    txn.jobs.put(file_scope(slot.source) + number_key(slot.ticket), key.hex())
    txn.slots.put(key, slot)
    return job_of(key, slot)


def _close(txn: Transaction, key: bytes, slot: Slot, problem: Problem | None) -> None:
    if slot.pending:
        txn.jobs.delete(file_scope(slot.source) + number_key(slot.ticket))
    if problem:
        txn.failures.put(key, True)
    elif slot.problem:
        txn.failures.delete(key)
    slot.pending, slot.problem = False, problem


def lose(txn: Transaction, source: Source, path: str) -> None:
    """Notes that a file is gone."""
    key = slot_key(file_scope(source), path)
    slot = txn.slots.get(key)
    if slot is None or slot.gone:
        return
    traces.leave(txn, key, slot)
    if slot.pending:
        was_read = slot.removed or txn.traces[bytes.fromhex(slot.trace or "")].entry
        _close(txn, key, slot, None if was_read else _VANISHED)
    slot.gone = True
    txn.slots.put(key, slot)


def blame(txn: Transaction, job: Job) -> None:
    """Counts a worker's death while it read this file, and sets the file aside after a few."""
    key = bytes.fromhex(job.slot)
    slot = txn.slots.get(key)
    if slot and slot.pending and slot.ticket == job.ticket:
        slot.attempts += 1
        if slot.attempts >= MAX_ATTEMPTS:
            _close(txn, key, slot, _FATAL)
        txn.slots.put(key, slot)


def settle(txn: Transaction, outcome: Outcome) -> None:
    """Records a job's outcome, unless it comes too late."""
    key = bytes.fromhex(outcome.slot)
    slot = txn.slots.get(key)
    if slot is None or (slot.ticket, slot.stamp) != (outcome.ticket, outcome.stamp):
        return
    if not slot.pending and slot.problem != _VANISHED:
        return
    if outcome.sha256 and not _file_picture(txn, key, slot, outcome.sha256, outcome.content):
        if slot.pending:  # the content that the job was told of has been removed since
            slot.known = ()
            issue(txn, key, slot)
        return
    _close(txn, key, slot, outcome.problem)
    slot.known = ()
    if slot.gone and outcome.sha256:
        _drop_own_trace(txn, slot)
        traces.leave(txn, key, slot)
    txn.slots.put(key, slot)


def _file_picture(txn: Transaction, key: bytes, slot: Slot, sha256: str, packed: bytes | None) -> bool:
    """Gives these bytes their one entry at this path. False if their content is lacking."""
    if slot.removed and slot.sha256 == sha256:
        return True
    if slot.sha256 != sha256 and (earlier := entries.entry_at(txn, key, slot.sha256)) and not earlier.missing:
        traces.leave(txn, key, slot)  # other bytes, of the same size and mtime
        slot.trace = None
    slot.removed = False
    if entry := entries.entry_at(txn, key, sha256):
        traces.revive(txn, entry, slot.name)
    elif (trace := traces.claim(txn, slot, sha256)) and trace.entry:
        traces.revive(txn, txn.entries[trace.entry.encode()], slot.name)
    elif trace and not slot.insisted:
        slot.removed = True
    elif content := entries.keep_content(txn, sha256, packed):
        entries.create(txn, entries.Name.of_file(slot), content, {})
    else:
        return False
    slot.sha256 = sha256
    return True


def withdraw(txn: Transaction, key: bytes, slot: Slot) -> list[StoredEntry]:
    """Removes all that bears a slot's name, waiting work included, and leaves the marker."""
    removed = entries.versions_at(txn, key)
    for entry in removed:
        entries.delete(txn, entry)
    _close(txn, key, slot, None)
    slot.ticket = txn.next("ticket")
    _mark_removed(txn, key, slot)
    return removed


def withdraw_entry(txn: Transaction, entry: StoredEntry) -> None:
    """Removes one entry. Other versions of its file stay, and so does work on a newer one."""
    entries.delete(txn, entry)
    slot = txn.slots[entry.slot]
    if slot.sha256 == entry.sha256:
        if not slot.pending:
            slot.ticket = txn.next("ticket")
        _mark_removed(txn, entry.slot, slot)


def _mark_removed(txn: Transaction, key: bytes, slot: Slot) -> None:
    slot.removed = True
    if slot.gone:
        _drop_own_trace(txn, slot)
        traces.leave(txn, key, slot)
    txn.slots.put(key, slot)


def dismiss(txn: Transaction, key: bytes, slot: Slot) -> None:
    """Takes a failure off the list."""
    _close(txn, key, slot, None)
    txn.slots.put(key, slot)
