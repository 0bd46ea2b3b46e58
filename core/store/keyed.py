"""Pictures that callers hand in as bytes, under keys of their own."""

import json
from typing import Any

from replik.core.errors import InputError
from replik.core.jobs import Source
from replik.core.store import entries
from replik.core.store.database import Transaction
from replik.core.store.header import Header
from replik.core.store.records import Slot, StoredEntry, key_scope, slot_key

MAX_KEY_LENGTH = 1024
MAX_METADATA_BYTES = 64 * 1024
# Whatever is stored must be readable again, also by a caller that is deep in its stack.
MAX_METADATA_DEPTH = 32


def _is_json(value: object, levels: int) -> bool:
    """`json.dumps` also takes names that are not text, and subclasses that the store refuses."""
    if isinstance(value, dict):
        return all(isinstance(name, str) for name in value) and _is_json(list(value.values()), levels)
    if isinstance(value, list | tuple):
        return levels > 0 and all(_is_json(item, levels - 1) for item in value)
    return value is None or type(value) in (str, int, float, bool)


def is_key(key: object) -> bool:
    return (
        isinstance(key, str)
        and 0 < len(key) <= MAX_KEY_LENGTH
        and key.encode(errors="replace").decode() == key
    )


def check(key: str | None, metadata: dict[str, Any] | None) -> None:
    if key is not None and not is_key(key):
        raise InputError("bad_key", f"a key is Unicode text of 1 to {MAX_KEY_LENGTH} characters")
    if metadata is None:
        return
    try:
        size = len(json.dumps(metadata, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError("bad_metadata", f"metadata must be a JSON object: {error}") from error
    if not (isinstance(metadata, dict) and _is_json(metadata, MAX_METADATA_DEPTH)):
        raise InputError("bad_metadata", f"metadata must be a JSON object, at most {MAX_METADATA_DEPTH} deep")
    if size > MAX_METADATA_BYTES:
        raise InputError(
            "bad_metadata", f"the metadata has {size:,} bytes, and the limit is {MAX_METADATA_BYTES:,}"
        )


def checked_ticket(txn: Transaction, ticket: int | None) -> int:
    """The caller's ticket, or a new one. One from the future would outrank all later requests."""
    if ticket is not None and not 0 < ticket <= txn.last("ticket"):
        raise InputError("bad_ticket", f"this store has not given out the ticket {ticket}")
    return ticket or txn.next("ticket")


def slot_of(txn: Transaction, collection: str, key: str) -> tuple[bytes, Slot]:
    """A new slot if the key has none."""
    filed_under = slot_key(key_scope(collection), key)
    return filed_under, txn.slots.get(filed_under) or Slot(Source(collection), key)


def put(
    txn: Transaction,
    name: entries.Name,
    packed: bytes,
    *,
    metadata: dict[str, Any] | None = None,
    replace: bool = False,
    ticket: int | None = None,
) -> StoredEntry:
    """Files a picture under a key. The same bytes again change at most the metadata."""
    assert name.key is not None
    sha256 = Header.unpack(packed).sha256.hex()
    key, slot = slot_of(txn, name.collection, name.key)
    ticket = checked_ticket(txn, ticket)
    current = entries.entry_at(txn, key, slot.sha256)
    if ticket <= max(slot.ticket, slot.removed):
        if current and current.sha256 == sha256:
            return current
        raise InputError("superseded", f"the key {name.key!r} was replaced or removed by a later request")
    if current and current.sha256 == sha256:
        entry = current if metadata is None else entries.update(txn, current, metadata=metadata)
    else:
        if current and not replace:
            raise InputError("key_exists", f"the key {name.key!r} names another picture: ask to replace it")
        if current:
            entries.delete(txn, current)
        content = entries.keep_content(txn, sha256, packed)
        assert content is not None
        entry = entries.create(txn, name, content, metadata or {})
    slot.ticket, slot.sha256, slot.removed = ticket, sha256, 0
    txn.slots.put(key, slot)
    return entry
