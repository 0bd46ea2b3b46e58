"""The account of every file seen: waiting, indexed, failed or removed.

Work gets its ticket here before it is enqueued, and its outcome counts only while that ticket is the
slot's latest. So a message may be lost, repeated or late without harm.

A slot speaks only of what is at its path now. All that was there before is in `traces`.
"""

from collections.abc import Iterable, Iterator

from replik.core.files import Sighting, is_within
from replik.core.jobs import CHECK_ONLY, Job, Outcome, Source
from replik.core.results import Problem
from replik.core.store import entries, traces
from replik.core.store.database import Transaction
from replik.core.store.records import (
    Slot,
    StoredEntry,
    Trace,
    file_scope,
    number_key,
    slot_hash,
    slot_key,
    slot_prefix,
)

MAX_ATTEMPTS = 3
CRASH = "decoder_crash"
_VANISHED = Problem("vanished", "the file went away before it could be read")
_FATAL = Problem(CRASH, f"reading it crashed or hung a process {MAX_ATTEMPTS} times")
# These say nothing of a file's bytes, which may well be the ones that are indexed.
_ACCESS_PROBLEMS = frozenset({"not_found", "unreadable", "still_changing", "garbled_outcome"})


def slots_below(
    txn: Transaction, source: Source, path: str, after: bytes = b""
) -> Iterator[tuple[bytes, Slot]]:
    """The slots of a file, or of all files below a folder."""
    slots = txn.slots.items(slot_prefix(file_scope(source), path), after)
    return ((key, slot) for key, slot in slots if is_within(slot.name, path))


def job_of(txn: Transaction, key: bytes, slot: Slot) -> Job:
    return Job(slot.ticket, key.hex(), slot.name, slot.stamp, traces.hints(txn, slot))


def waiting(txn: Transaction, source: Source, after: int) -> Iterator[tuple[bytes, Slot]]:
    scope = file_scope(source)
    for _, key in txn.jobs.items(scope, scope + number_key(after)):
        yield bytes.fromhex(key), txn.slots[bytes.fromhex(key)]


def is_news(slot: Slot | None, sighting: Sighting) -> bool:
    return slot is None or slot.gone or slot.stamp != sighting.stamp


def see(txn: Transaction, source: Source, sightings: Iterable[Sighting], *, insist: bool = False) -> None:
    """Gives each file a job, unless this version is dealt with. `insist` overrides a removal or a failure."""
    scope = file_scope(source)
    latest = {slot_key(scope, sighting.path): sighting for sighting in sightings}
    # All departures come first, so that files which swapped places find each other's traces.
    arrived = {key for key, sighting in latest.items() if _make_room(txn, key, source, sighting)}
    for key, sighting in latest.items():
        slot = txn.slots[key]
        changed, slot.stamp = key in arrived or slot.stamp != sighting.stamp, sighting.stamp
        if key in arrived and (unread := traces.claim(txn, key, slot, None)):
            slot.removed = unread.removed
            _release(txn, unread)
        if insist and (slot.removed or slot.problem or not slot.sha256):
            slot.insisted = txn.next("ticket")
            if slot.removed:
                slot.sha256, slot.removed = None, 0
            changed |= not slot.pending
        # Of a file that was removed unread, there is no hash that could show other bytes.
        if changed and (slot.sha256 or not slot.removed):
            issue(txn, key, slot)
        else:
            txn.slots.put(key, slot)


def _make_room(txn: Transaction, key: bytes, source: Source, sighting: Sighting) -> bool:
    """If the sighting is of another version than the slot's, empties the slot for it."""
    slot = txn.slots.get(key)
    if slot is None:
        slot = Slot(source, sighting.path)
    elif slot.gone:
        _drop_failure_trace(txn, key, slot)
    elif slot.stamp.version != sighting.stamp.version:
        traces.leave(txn, key, slot)
    else:
        return False
    _close(txn, key, slot, None)
    slot.stamp, slot.gone, slot.insisted = sighting.stamp, False, 0
    txn.slots.put(key, slot)
    return True


def issue(txn: Transaction, key: bytes, slot: Slot) -> None:
    """Gives the slot a new ticket, which voids any work under way on it."""
    _close(txn, key, slot, None)
    slot.ticket, slot.pending, slot.attempts = txn.next("ticket"), True, 0
    txn.jobs.put(file_scope(slot.source) + number_key(slot.ticket), key.hex())
    txn.slots.put(key, slot)


def _close(txn: Transaction, key: bytes, slot: Slot, problem: Problem | None) -> None:
    if slot.pending:
        txn.jobs.delete(file_scope(slot.source) + number_key(slot.ticket))
    problem = None if slot.removed else problem
    if problem:
        txn.failures.put(key, True)
    elif slot.problem:
        txn.failures.delete(key)
    slot.pending, slot.problem = False, problem


def _save(txn: Transaction, key: bytes, slot: Slot) -> None:
    """A path that has no file, no entry and no failure is forgotten."""
    if slot.gone and not slot.problem and not next(txn.versions.keys(slot_hash(key)), None):
        txn.slots.delete(key)
    else:
        txn.slots.put(key, slot)


def _drop_failure_trace(txn: Transaction, key: bytes, slot: Slot) -> None:
    if slot.gone and slot.problem:
        txn.traces.delete(traces.unread_key(key, slot))


def _release(txn: Transaction, trace: Trace) -> None:
    """Tidies the slot that a trace came from, once the trace has been claimed or has expired."""
    key = bytes.fromhex(trace.slot)
    if (slot := txn.slots.get(key)) and slot.gone:
        if traces.unread_key(key, slot) not in txn.traces:
            _close(txn, key, slot, None)
        _save(txn, key, slot)


def lose(txn: Transaction, source: Source, path: str) -> None:
    """Notes that a file is gone."""
    key = slot_key(file_scope(source), path)
    slot = txn.slots.get(key)
    if slot is None or slot.gone:
        return
    _close(txn, key, slot, None if slot.sha256 else slot.problem or _VANISHED)
    slot.gone = True
    traces.leave(txn, key, slot)
    _save(txn, key, slot)


def blame(txn: Transaction, key: bytes, ticket: int) -> None:
    """Counts a process's death while it read this file, and sets the file aside after a few."""
    slot = txn.slots.get(key)
    if slot and slot.pending and slot.ticket == ticket:
        slot.attempts += 1
        if slot.attempts >= MAX_ATTEMPTS:
            _fail(txn, key, slot, _FATAL)
        txn.slots.put(key, slot)


def _fail(txn: Transaction, key: bytes, slot: Slot, problem: Problem) -> None:
    if problem.code not in _ACCESS_PROBLEMS:
        traces.leave(txn, key, slot)  # bytes that were read before would not have been decoded again
    _close(txn, key, slot, problem)


def is_awaited(txn: Transaction, outcome: Outcome) -> bool:
    """False for an outcome that is repeated, or comes too late."""
    slot = txn.slots.get(bytes.fromhex(outcome.slot))
    if slot is None or (slot.ticket, slot.stamp) != (outcome.ticket, outcome.stamp):
        return False
    return slot.problem == _VANISHED if slot.gone else slot.pending


def settle(txn: Transaction, outcome: Outcome) -> None:
    """Records a job's outcome, if it is awaited."""
    if not is_awaited(txn, outcome):
        return
    key = bytes.fromhex(outcome.slot)
    slot = txn.slots[key]
    if slot.gone:
        _settle_vanished(txn, key, slot, outcome)
    elif outcome.problem:
        _fail(txn, key, slot, outcome.problem)
    elif _file_picture(txn, key, slot, outcome):
        _close(txn, key, slot, None)
    else:  # the content that the job was told of has been removed since
        issue(txn, key, slot)
    _save(txn, key, slot)


def _settle_vanished(txn: Transaction, key: bytes, slot: Slot, outcome: Outcome) -> None:
    """A file that was read just before it went, as in a drop folder, is indexed as missing."""
    if outcome.sha256 and _file_picture(txn, key, slot, outcome):
        spared = txn.traces[traces.unread_key(key, slot)].spared
        _drop_failure_trace(txn, key, slot)
        _close(txn, key, slot, None)
        traces.leave(txn, key, slot, spared=spared)


def _file_picture(txn: Transaction, key: bytes, slot: Slot, outcome: Outcome) -> bool:
    """Gives these bytes their one entry at this path. False if their content is lacking."""
    sha256 = outcome.sha256
    assert sha256
    if slot.sha256 == sha256 or slot.source.collection == CHECK_ONLY:
        slot.sha256 = sha256
        return True
    if slot.sha256:  # other bytes, of the same size and mtime
        traces.leave(txn, key, slot)
    trace = traces.claim(txn, key, slot, sha256)
    if entry := entries.entry_at(txn, key, sha256):
        traces.revive(txn, entry, slot.name)
    elif trace and trace.entry:
        traces.revive(txn, txn.entries[trace.entry.encode()], slot.name)
        _release(txn, trace)
    elif trace and trace.removed > slot.insisted:
        slot.removed = trace.removed
    elif content := entries.keep_content(txn, sha256, outcome.content):
        entries.create(txn, entries.Name.of_file(slot), content, {})
    else:
        return False
    slot.sha256, slot.left = sha256, None
    return True


def withdraw(txn: Transaction, key: bytes, slot: Slot, ticket: int) -> list[StoredEntry]:
    """Removes all that bears a slot's name, waiting work included, and leaves the markers."""
    removed = entries.versions_at(txn, key)
    for entry in removed:
        _remove(txn, slot, entry, ticket)
    if not slot.gone:
        slot.removed = max(slot.removed, ticket)
    elif slot.problem:
        traces.mark_removed(txn, traces.unread_key(key, slot), ticket)
    _close(txn, key, slot, None)
    _save(txn, key, slot)
    return removed


def withdraw_entry(txn: Transaction, entry: StoredEntry, ticket: int) -> None:
    """Removes one entry. Other versions of its file stay, and so does work on a newer one."""
    slot = txn.slots[entry.slot]
    _remove(txn, slot, entry, ticket)
    if slot.removed and slot.problem:
        _close(txn, entry.slot, slot, None)
    _save(txn, entry.slot, slot)


def _remove(txn: Transaction, slot: Slot, entry: StoredEntry, ticket: int) -> None:
    entries.delete(txn, entry)
    if entry.trace:
        traces.mark_removed(txn, bytes.fromhex(entry.trace), ticket)
    else:
        slot.removed = ticket


def retry(txn: Transaction, key: bytes, slot: Slot) -> None:
    """Makes a failed file wait again, or forgets it if it is gone."""
    if slot.gone:
        _drop_failure_trace(txn, key, slot)
        _close(txn, key, slot, None)
        _save(txn, key, slot)
    else:
        issue(txn, key, slot)


def prune(txn: Transaction, source: Source, root: str, before: float) -> int:
    """Forgets what went missing before that time, and returns how many entries that were."""
    expired = traces.expired(txn, source, root, before)
    for trace_key, trace in expired:
        txn.traces.delete(trace_key)
        if trace.entry:
            entries.delete(txn, txn.entries[trace.entry.encode()])
        _release(txn, trace)
    return sum(1 for _, trace in expired if trace.entry)
