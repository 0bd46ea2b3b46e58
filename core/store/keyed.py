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


def check(key: str | None, metadata: dict[str, Any] | None) -> None:
    if key is not None and not (
        0 < len(key) <= MAX_KEY_LENGTH and key.encode(errors="replace").decode() == key
    ):
        raise InputError("bad_key", f"a key is Unicode text of 1 to {MAX_KEY_LENGTH} characters")
    try:
        size = len(json.dumps({**(metadata or {})}, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError("bad_metadata", f"metadata must be a JSON object: {error}") from error
    if size > MAX_METADATA_BYTES:
        raise InputError(
            "bad_metadata", f"the metadata has {size:,} bytes, and the limit is {MAX_METADATA_BYTES:,}"
        )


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
    key = slot_key(key_scope(name.collection), name.key)
    slot = txn.slots.get(key) or Slot(Source(name.collection), name.key)
    current = entries.entry_at(txn, key, slot.sha256)
    if ticket is not None and ticket <= slot.ticket:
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
    slot.ticket, slot.sha256, slot.removed = ticket or txn.next("ticket"), sha256, False
    txn.slots.put(key, slot)
    return entry
