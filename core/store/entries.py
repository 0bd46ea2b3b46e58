"""Entries, which users see, and the contents that they share."""

import secrets
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from replik.core.store import pairs, vectors
from replik.core.store.database import Transaction
from replik.core.store.header import Header
from replik.core.store.records import Slot, StoredEntry, digest, number_key, slot_hash


@dataclass(frozen=True)
class Name:
    """What an entry is called: a path on some host, or a caller's key."""

    collection: str
    origin: str = ""
    path: str | None = None
    key: str | None = None

    @classmethod
    def of_file(cls, slot: Slot) -> "Name":
        return cls(slot.source.collection, slot.source.origin, path=slot.name)


def keep_content(txn: Transaction, sha256: str, packed: bytes | None) -> int | None:
    """The number of the content with this hash, storing `packed` if it is new. None if it is lacking.

    The caller writes the postings of new contents before the transaction ends.
    """
    number = txn.hashes.get(bytes.fromhex(sha256))
    if number is None and packed is not None:
        number = txn.next("content")
        txn.contents.write(number_key(number), packed)
        txn.hashes.put(bytes.fromhex(sha256), number)
    return number


def holders_of(txn: Transaction, content: int) -> Iterator[StoredEntry]:
    return (txn.entries[entry_id.encode()] for _, entry_id in txn.holders.items(number_key(content)))


def _twins_prefix(content: int, collection: str | None) -> bytes:
    return number_key(content) + (digest(collection, 8) if collection else b"")


def twin_key(entry: StoredEntry) -> bytes:
    """Orders the holders of a content by collection, and then by age."""
    return _twins_prefix(entry.content, entry.collection) + entry.id.encode()


def twins_of(txn: Transaction, content: int, collection: str | None) -> Iterator[StoredEntry]:
    return (txn.entries[each.encode()] for _, each in txn.twins.items(_twins_prefix(content, collection)))


def eldest_holders(txn: Transaction, content: int, excluded: str | None) -> Iterator[StoredEntry]:
    """The first holder in each collection. It leaps over the others, which may be thousands."""
    after = b""
    while row := next(txn.twins.items(number_key(content), after), None):
        after, entry_id = row
        if entry_id != excluded:
            yield txn.entries[entry_id.encode()]
            after = after[: -len(entry_id)] + b"\xff"


def held_contents(txn: Transaction, collection: str | None) -> Iterator[int]:
    """The content of each entry, without reading any."""
    wanted = _twins_prefix(0, collection)[8:]
    return (int.from_bytes(key[:8], "big") for key in txn.twins if key.startswith(wanted, 8))


def id_prefix(number: int) -> str:
    return f"{number:08x}"


def number_of(entry_id: str) -> int:
    return int(entry_id[:8], 16)


def versions_at(txn: Transaction, slot: bytes) -> list[StoredEntry]:
    """Every entry that bears this slot's name, oldest first."""
    return [txn.entries[entry_id.encode()] for _, entry_id in txn.versions.items(slot_hash(slot))]


def entry_at(txn: Transaction, slot: bytes, sha256: str | None) -> StoredEntry | None:
    """The entry that has both this name and these bytes. There is at most one."""
    content = sha256 and txn.hashes.get(bytes.fromhex(sha256))
    entry_id = content and txn.holders.get(number_key(content) + slot_hash(slot))
    return txn.entries[entry_id.encode()] if entry_id else None


def create(txn: Transaction, name: Name, content: int, metadata: dict[str, Any]) -> StoredEntry:
    header = Header.unpack(txn.contents[number_key(content)])
    entry = StoredEntry(
        # Ids sort by arrival. The random half keeps those given out after a restore from repeating.
        id=id_prefix(txn.next("entry")) + secrets.token_hex(4),
        **vars(name),
        metadata=metadata,
        missing=False,
        width=header.width,
        height=header.height,
        sha256=header.sha256.hex(),
        format=header.format,
        first_frame_only=header.first_frame_only,
        added=round(time.time(), 3),
        content=content,
    )
    _link(txn, entry)
    _count(txn, entry.collection, +1)
    vectors.add_mark(txn, content, entry.collection)
    return entry


def update(txn: Transaction, entry: StoredEntry, **changes: Any) -> StoredEntry:
    _unlink(txn, entry)
    entry = replace(entry, **changes)
    _link(txn, entry)
    return entry


def annotate(txn: Transaction, slots: Iterable[bytes], metadata: dict[str, Any]) -> None:
    """Sets the metadata of the pictures that are in these slots now."""
    for key in slots:
        if (slot := txn.slots.get(key)) and (entry := entry_at(txn, key, slot.sha256)):
            update(txn, entry, metadata=metadata)


def delete(txn: Transaction, entry: StoredEntry) -> None:
    """Its content goes with the last holder; the postings stay as tombstones until a merge."""
    _unlink(txn, entry)
    _count(txn, entry.collection, -1)
    pairs.forget(txn, entry.id)
    if next(txn.holders.keys(number_key(entry.content)), None):
        return
    txn.contents.delete(number_key(entry.content))
    txn.hashes.delete(bytes.fromhex(entry.sha256))
    vectors.forget(txn, entry.content)
    pairs.unlink(txn, entry.content)
    manifest = txn.manifest()
    for generation in filter(None, (manifest.live, manifest.next)):
        for segment in generation.segments:
            segment.tombstones += segment.first <= entry.content <= segment.last
    txn.publish(manifest)


def open_collection(txn: Transaction, collection: str) -> None:
    """Makes it known, so that searching it while it is empty is no error."""
    _count(txn, collection, 0)


def _link(txn: Transaction, entry: StoredEntry) -> None:
    name = slot_hash(entry.slot)
    txn.entries.put(entry.id.encode(), entry)
    txn.holders.put(number_key(entry.content) + name, entry.id)
    txn.versions.put(name + entry.id.encode(), entry.id)
    txn.twins.put(twin_key(entry), entry.id)


def _unlink(txn: Transaction, entry: StoredEntry) -> None:
    name = slot_hash(entry.slot)
    txn.entries.delete(entry.id.encode())
    txn.holders.delete(number_key(entry.content) + name)
    txn.versions.delete(name + entry.id.encode())
    txn.twins.delete(twin_key(entry))


def _count(txn: Transaction, collection: str, change: int) -> None:
    txn.collections.put(collection.encode(), (txn.collections.get(collection.encode()) or 0) + change)
