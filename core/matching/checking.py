"""Checking pairs, links and dismissals against the pictures that they speak of."""

from collections.abc import Iterator
from typing import TypeVar

from replik.core.errors import StoreError
from replik.core.store import pairs
from replik.core.store.database import Database, Transaction
from replik.core.store.records import StoredPair
from replik.core.store.tables import RecordTable

_Record = TypeVar("_Record")
_DISMISSAL_BYTES = 64


def _readable(table: RecordTable[_Record], key: bytes) -> _Record | None:
    try:
        return table.get(key)
    except StoreError:
        return None


def _has_both_pictures(txn: Transaction, pair: StoredPair) -> bool:
    for name, sha256 in zip((pair.arrival.encode(), pair.match.encode()), pair.hashes, strict=True):
        picture = _readable(txn.checked, name) if name in txn.previews else _readable(txn.entries, name)
        if picture is None or picture.sha256 != sha256:
            return False
    return True


def _faults(txn: Transaction) -> Iterator[tuple[str, bytes, int | None]]:
    """Each wrong row: its table, its key, and the value that it should have, or None for no row."""
    pairings: dict[bytes, int] = {}
    for key in txn.pairs:
        if (pair := _readable(txn.pairs, key)) and _has_both_pictures(txn, pair):
            pairings.update(dict.fromkeys(pairs.pairing_keys(pair), int.from_bytes(key, "big")))
        else:
            yield "pairs", key, None
    for key in {*pairings, *txn.pairings}:
        if key not in pairings or _readable(txn.pairings, key) != pairings[key]:
            yield "pairings", key, pairings.get(key)
    paired = {key[: pairs.NAME_LENGTH] for key in pairings}
    for table in ("checked", "previews"):
        yield from ((table, key, None) for key in getattr(txn, table) if key not in paired)
    for key in txn.links:
        ways = key, key[8:] + key[:8]
        if not all(way[:8] in txn.contents and _readable(txn.links, way) for way in ways):
            yield "links", key, None
    yield from (("dismissals", key, None) for key in txn.dismissals if len(key) != _DISMISSAL_BYTES)


def problems(txn: Transaction) -> Iterator[str]:
    for table in sorted({table for table, _, _ in _faults(txn)}):
        yield f"the table '{table}' does not agree with the records"


def repair(database: Database) -> None:
    """If pairs or links are lost, matching starts over, and finds those between indexed pictures again."""
    with database.write() as txn:
        for table, key, value in list(_faults(txn)):
            if value is None:
                getattr(txn, table).delete(key)
            else:
                txn.pairings.put(key, value)
            txn.counters.put(pairs.CURSOR.encode(), 0)
            txn.next(pairs.RETRACTIONS)
