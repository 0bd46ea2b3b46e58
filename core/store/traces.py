"""Files that left their path: they stay searchable, and a rename picks them up again.

A rename keeps a file's size, mtime and bytes, so those are the start of a trace's key. Its end is the
file's name and slot, which tell identical files apart.
"""

import os
import time
from collections.abc import Iterator
from itertools import islice

from replik.core.files import is_within
from replik.core.jobs import Source
from replik.core.store import entries
from replik.core.store.database import Transaction
from replik.core.store.records import Slot, StoredEntry, Trace, digest, file_scope, slot_hash

_VERSION_BYTES = 28
_UNREAD = bytes(32)
# Different files of one size and one mtime that a job is told about. Any beyond are only extracted again.
_MAX_HINTS = 16


def _version(slot: Slot) -> bytes:
    size, mtime_ns = slot.stamp.version
    return file_scope(slot.source) + size.to_bytes(8, "big") + mtime_ns.to_bytes(12, "big", signed=True)


def _likenesses(key: bytes, slot: Slot, sha256: str | None) -> tuple[bytes, bytes, bytes]:
    """The key of this slot's own trace; its start for a file of this name; its start for any."""
    same_bytes = _version(slot) + (bytes.fromhex(sha256) if sha256 else _UNREAD)
    same_name = same_bytes + digest(os.path.basename(slot.name), 8)
    return same_name + slot_hash(key), same_name, same_bytes


def unread_key(key: bytes, slot: Slot) -> bytes:
    """Where the trace is of a slot that is both gone and listed as failed."""
    return _likenesses(key, slot, None)[0]


def leave(txn: Transaction, key: bytes, slot: Slot, *, spared: bool = False) -> None:
    """Empties `slot`: the version last seen in it is not there any more. The caller saves the slot."""
    entry = entries.entry_at(txn, key, slot.sha256)
    if entry or slot.removed or (slot.gone and slot.problem):
        trace_key = _likenesses(key, slot, slot.sha256)[0]
        entry_id = entry.id if entry else None
        txn.traces.put(
            trace_key, Trace(key.hex(), slot.name, slot.sha256, entry_id, slot.removed, time.time(), spared)
        )
        if entry:
            entries.update(txn, entry, missing=True, trace=trace_key.hex())
        if slot.sha256:
            slot.left = trace_key.hex()
    slot.sha256, slot.removed = None, 0


def _left_by(txn: Transaction, slot: Slot) -> Trace | None:
    return txn.traces.get(bytes.fromhex(slot.left)) if slot.left else None


def _hashes_of_version(txn: Transaction, slot: Slot) -> Iterator[str]:
    prefix, sha256 = _version(slot), _UNREAD
    while key := next(txn.traces.keys(prefix, after=prefix + sha256 + b"\xff" * 32), None):
        sha256 = key[_VERSION_BYTES:][: len(_UNREAD)]
        yield sha256.hex()


def hints(txn: Transaction, slot: Slot) -> tuple[str, ...]:
    """The hashes for which the slot's file would need no extraction: it was only touched or renamed."""
    left = _left_by(txn, slot)
    hashes = [slot.sha256, left.sha256 if left else None, *islice(_hashes_of_version(txn, slot), _MAX_HINTS)]
    return tuple(dict.fromkeys(filter(None, hashes)))


def claim(txn: Transaction, key: bytes, slot: Slot, sha256: str | None) -> Trace | None:
    """Takes the trace of the file that has turned up in `slot`. An entry's stays until `revive`."""
    prefixes = list(_likenesses(key, slot, sha256))
    if slot.left and (left := _left_by(txn, slot)) and left.sha256 == sha256:
        prefixes.append(bytes.fromhex(slot.left))  # it was only touched
    for prefix in prefixes:
        for trace_key, trace in txn.traces.items(prefix):
            if not trace.entry:
                txn.traces.delete(trace_key)
            return trace
    return None


def revive(txn: Transaction, entry: StoredEntry, path: str) -> None:
    if entry.trace:
        txn.traces.delete(bytes.fromhex(entry.trace))
    entries.update(txn, entry, path=path, missing=False, trace=None)


def mark_removed(txn: Transaction, trace_key: bytes, ticket: int) -> None:
    """The removal then follows the file to wherever it turns up."""
    trace = txn.traces[trace_key]
    trace.entry, trace.removed = None, ticket
    txn.traces.put(trace_key, trace)


def _below(txn: Transaction, source: Source, root: str) -> list[tuple[bytes, Trace]]:
    traces = txn.traces.items(file_scope(source))
    return [(key, trace) for key, trace in traces if not trace.spared and is_within(trace.path, root)]


def spare(txn: Transaction, source: Source, root: str) -> None:
    for key, trace in _below(txn, source, root):
        trace.spared = True
        txn.traces.put(key, trace)


def expired(txn: Transaction, source: Source, root: str, before: float) -> list[tuple[bytes, Trace]]:
    """The traces left before that time, except those that a waiting job may yet claim."""
    due = [(key, trace) for key, trace in _below(txn, source, root) if trace.since < before]
    if not due:
        return []
    awaited = set()
    for _, key in txn.jobs.items(file_scope(source)):
        slot = txn.slots[bytes.fromhex(key)]
        awaited |= {_version(slot), bytes.fromhex(slot.left or "")}
    return [(key, trace) for key, trace in due if awaited.isdisjoint((key, key[:_VERSION_BYTES]))]
