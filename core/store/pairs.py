"""What matching has found: pairs for the feed, links for grouping, and people's dismissals.

A pair joins two names, and goes with either. A link joins two contents, so it lasts while any file has
those bytes. A dismissal joins two SHA-256s, and outlasts both pictures.
"""

import time
from collections.abc import Iterator
from itertools import chain

from replik.core.errors import InputError
from replik.core.results import Comparison, Pair, Pictured
from replik.core.store.database import Transaction
from replik.core.store.records import CheckedFile, StoredPair, digest, number_key

CURSOR = "matched"  # the counter that holds the number of the last entry searched for
RETRACTIONS = "retraction"  # the counter that rises whenever pairs go out of view
CHECKED_MARK = "c-"  # starts what stands in for a check-only file's id
NAME_LENGTH = 16

_LAST_SEQUENCE = (1 << 64) - 1


def dismissal_key(*hashes: str) -> bytes:
    return bytes.fromhex("".join(sorted(hashes)))


def pairing_keys(pair: StoredPair) -> tuple[bytes, bytes]:
    return (pair.arrival + pair.match).encode(), (pair.match + pair.arrival).encode()


def record(txn: Transaction, arrival: str, match: str, hashes: tuple[str, str], found: Comparison) -> None:
    """Gives two pictures their one pair, unless it has been dismissed."""
    pair = StoredPair(round(time.time(), 3), arrival, match, hashes, found)
    keys = pairing_keys(pair)
    if keys[0] not in txn.pairings and dismissal_key(*hashes) not in txn.dismissals:
        sequence = txn.next("pair")
        txn.pairs.put(number_key(sequence), pair)
        for key in keys:
            txn.pairings.put(key, sequence)


def is_paired(txn: Transaction, name: str) -> bool:
    return next(txn.pairings.keys(name.encode()), None) is not None


def forget(txn: Transaction, name: str) -> None:
    """Deletes a picture's pairs, and what was kept of check-only files for their sake alone."""
    for key, sequence in list(txn.pairings.items(name.encode())):
        other = key[NAME_LENGTH:]
        txn.pairs.delete(number_key(sequence))
        txn.pairings.delete(key)
        txn.pairings.delete(other + name.encode())
        txn.next(RETRACTIONS)
        if other in txn.checked and not is_paired(txn, other.decode()):
            txn.checked.delete(other)
            txn.previews.delete(other)


def unlink(txn: Transaction, content: int) -> None:
    for key in list(txn.links.keys(number_key(content))):
        txn.links.delete(key)
        txn.links.delete(key[8:] + key[:8])


def dismiss(txn: Transaction, sequence: int) -> None:
    pair = txn.pairs.get(number_key(sequence)) if 0 < sequence <= txn.last("pair") else None
    if pair is None:
        raise InputError("unknown_pair", f"there is no pair with the number {sequence}")
    txn.dismissals.put(dismissal_key(*pair.hashes), round(time.time(), 3))
    txn.next(RETRACTIONS)


def is_in_view(txn: Transaction, sequence: int) -> bool:
    pair = txn.pairs.get(number_key(sequence))
    return pair is not None and dismissal_key(*pair.hashes) not in txn.dismissals


def between(txn: Transaction, after: int, before: int | None, *, newest: bool) -> Iterator[Pair]:
    """The pairs in view, with their pictures' names as they are now."""
    bounds = after, _LAST_SEQUENCE if before is None else before
    low, high = (number_key(min(max(bound, 0), _LAST_SEQUENCE)) for bound in bounds)
    for key in txn.pairs.keys_before(high) if newest else txn.pairs.keys(after=low):
        if not low < key < high:
            return
        pair = txn.pairs[key]
        if dismissal_key(*pair.hashes) not in txn.dismissals:
            yield Pair(
                sequence=int.from_bytes(key, "big"),
                time=pair.time,
                arrival=_pictured(txn, pair.arrival),
                match=_pictured(txn, pair.match),
                comparison=pair.comparison,
            )


def is_missing(txn: Transaction, file: CheckedFile) -> bool:
    slot = txn.slots.get(bytes.fromhex(file.slot))
    return slot is None or slot.sha256 != file.sha256


def name_for(txn: Transaction, file: CheckedFile) -> str:
    """A touched or renamed file keeps its name, and so its pairs. Any other copy gets the next one."""
    stem = CHECKED_MARK + digest(f"{file.origin}\0{file.sha256}", 4).hex()
    named = {name.decode(): known for name, known in txn.checked.items(stem.encode())}
    alike = [row for row in named.items() if (row[1].origin, row[1].sha256) == (file.origin, file.sha256)]
    touched = (name for name, known in alike if known.slot == file.slot)
    renamed = (name for name, known in alike if known.mtime_ns == file.mtime_ns and is_missing(txn, known))
    number = int(max(named).removeprefix(stem), 16) + 1 if named else 0
    return next(chain(touched, renamed), f"{stem}{number:0{NAME_LENGTH - len(stem)}x}")


def _pictured(txn: Transaction, name: str) -> Pictured:
    if not name.startswith(CHECKED_MARK):
        return Pictured(preview=name, **txn.entries[name.encode()].item_fields())
    file = txn.checked[name.encode()]
    return Pictured(
        id=None,
        preview=name,
        path=file.path,
        key=None,
        collection=None,
        origin=file.origin,
        metadata={},
        missing=is_missing(txn, file),
        width=file.width,
        height=file.height,
    )


def unmatched(txn: Transaction) -> int:
    """An upper bound, since some of those that arrived behind the cursor may have been removed."""
    return min(txn.last("entry") - txn.last(CURSOR), len(txn.entries))
