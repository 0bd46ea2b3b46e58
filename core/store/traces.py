"""Files that left their path: they stay searchable, and a rename picks them up again."""

import struct
import time
from itertools import islice

from replik.core.files import Stamp, is_within
from replik.core.jobs import Source
from replik.core.store import entries
from replik.core.store.database import Transaction
from replik.core.store.records import Slot, StoredEntry, Trace, file_scope, slot_hash

_UNREAD = bytes(32)
# Files of one size and one mtime that a job is told about. Any beyond are only extracted again.
_MAX_HINTS = 16


def _prefix(source: Source, stamp: Stamp) -> bytes:
    return (
        file_scope(source) + struct.pack(">Q", stamp.size) + stamp.mtime_ns.to_bytes(12, "big", signed=True)
    )


def leave(txn: Transaction, key: bytes, slot: Slot) -> None:
    """Notes that the version last seen in `slot` is not there any more."""
    if slot.trace:
        return
    entry = entries.entry_at(txn, key, slot.sha256)
    if entry and entry.missing:
        entry = None
    sha256 = slot.sha256 if entry or slot.removed else None
    trace_key = _prefix(slot.source, slot.stamp) + (bytes.fromhex(sha256) if sha256 else _UNREAD)
    trace_key += slot_hash(key)
    txn.traces.put(
        trace_key, Trace(key.hex(), slot.name, sha256, entry.id if entry else None, slot.removed, time.time())
    )
    slot.trace = trace_key.hex()
    if entry:
        entries.update(txn, entry, missing=True, trace=slot.trace)


def hints(txn: Transaction, source: Source, stamp: Stamp) -> list[str]:
    """The hashes of departed files that a file with this stamp may be."""
    traces = islice(txn.traces.items(_prefix(source, stamp)), _MAX_HINTS)
    return [trace.sha256 for _, trace in traces if trace.sha256]


def claim(txn: Transaction, slot: Slot, sha256: str | None) -> Trace | None:
    """Takes the trace of the file that was renamed to `slot`, if there is one."""
    prefix = _prefix(slot.source, slot.stamp) + (bytes.fromhex(sha256) if sha256 else _UNREAD)
    for trace_key, trace in txn.traces.items(prefix):
        forget(txn, trace_key, trace)
        return trace
    return None


def forget(txn: Transaction, trace_key: bytes, trace: Trace) -> None:
    """Deletes a trace, and its slot if that has nothing else to tell."""
    txn.traces.delete(trace_key)
    key = bytes.fromhex(trace.slot)
    slot = txn.slots.get(key)
    if slot is None or not slot.gone or slot.trace != trace_key.hex():
        return
    txn.failures.delete(key)
    if all(entry.id == trace.entry for entry in entries.versions_at(txn, key)):
        txn.slots.delete(key)
    else:
        slot.problem = None
        txn.slots.put(key, slot)


def revive(txn: Transaction, entry: StoredEntry, path: str) -> None:
    if entry.trace:
        txn.traces.delete(bytes.fromhex(entry.trace))
    entries.update(txn, entry, path=path, missing=False, trace=None)


def _below(txn: Transaction, source: Source, root: str) -> list[tuple[bytes, Trace]]:
    traces = txn.traces.items(file_scope(source))
    return [(key, trace) for key, trace in traces if not trace.spared and is_within(trace.path, root)]


def spare(txn: Transaction, source: Source, root: str) -> None:
    for key, trace in _below(txn, source, root):
        trace.spared = True
        txn.traces.put(key, trace)


def prune(txn: Transaction, source: Source, root: str, before: float) -> int:
    """Deletes the entries that went missing before that time, unless a waiting job may be their rename."""
    due = [(key, trace) for key, trace in _below(txn, source, root) if trace.since < before]
    if not due:
        return 0
    waiting = (txn.slots[bytes.fromhex(key)] for _, key in txn.jobs.items(file_scope(source)))
    awaited = {sha256 for slot in waiting for sha256 in slot.known}
    deleted = 0
    for key, trace in due:
        if trace.sha256 not in awaited:
            forget(txn, key, trace)
            if trace.entry:
                entries.delete(txn, txn.entries[trace.entry.encode()])
                deleted += 1
    return deleted
