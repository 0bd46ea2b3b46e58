"""The stored vectors for similar pictures: rows of one width, in blocks that a query scans in place.

A row is a content's number, the mark of its collections, a CRC-32 and the vector. This needs no numpy.
"""

import hashlib
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from replik.core.store.database import Transaction
from replik.core.store.records import VectorSet, number_key

ROW_HEADER = struct.Struct("<QQI")
_BLOCK_CONTENTS = 128


def mark_of(collections: Iterable[str]) -> int:
    """A Bloom filter with four of 64 bits for each name, so that a scan can skip other collections."""
    digests = (hashlib.blake2b(name.encode(), digest_size=4).digest() for name in collections)
    return sum({1 << byte % 64 for digest in digests for byte in digest})


def _block_key(vector_set: VectorSet, content: int) -> bytes:
    return number_key(vector_set.number) + number_key(content // _BLOCK_CONTENTS)


def blocks(txn: Transaction, vector_set: VectorSet) -> Iterator[memoryview]:
    return (txn.vectors[key] for key in txn.vectors.keys(number_key(vector_set.number)))


def append(txn: Transaction, vector_set: VectorSet, rows: Iterable[tuple[int, int, bytes]]) -> None:
    """Takes (content, mark, vector) in rising order. The caller stores the changed `vector_set`."""
    for key, group in groupby(rows, lambda row: _block_key(vector_set, row[0])):
        packed = [
            ROW_HEADER.pack(content, mark, zlib.crc32(vector)) + vector for content, mark, vector in group
        ]
        txn.vectors.write(key, b"".join([txn.vectors.view(key) or b"", *packed]))
        vector_set.rows += len(packed)


def discard(txn: Transaction, vector_set: VectorSet | None) -> None:
    if vector_set:
        txn.describers.delete(number_key(vector_set.number))
        for key in list(txn.vectors.keys(number_key(vector_set.number))):
            txn.vectors.delete(key)


def forget(txn: Transaction, content: int) -> None:
    _rewrite(txn, content, lambda row: b"")


def add_mark(txn: Transaction, content: int, collection: str) -> None:
    """Marks are never taken back: one too many costs a look-up, and changes no answer's members."""

    def marked(row: bytes) -> bytes:
        _, mark, crc = ROW_HEADER.unpack_from(row)
        return ROW_HEADER.pack(content, mark | mark_of([collection]), crc) + row[ROW_HEADER.size :]

    _rewrite(txn, content, marked)


def _rewrite(txn: Transaction, content: int, change: Callable[[bytes], bytes]) -> None:
    for name, space in list(txn.spaces.items()):
        described = [each for each in (space.live, space.next) if each and content <= each.covered]
        for vector_set in described:
            _rewrite_row(txn, vector_set, content, change)
        if described:
            txn.spaces.put(name, space)


def _rewrite_row(
    txn: Transaction, vector_set: VectorSet, content: int, change: Callable[[bytes], bytes]
) -> None:
    key, size = _block_key(vector_set, content), ROW_HEADER.size + vector_set.width
    block = bytes(txn.vectors.view(key) or b"")
    for start in range(0, len(block) - size + 1, size):
        if ROW_HEADER.unpack_from(block, start)[0] == content:
            row = change(block[start : start + size])
            vector_set.rows -= not row
            if changed := block[:start] + row + block[start + size :]:
                txn.vectors.write(key, changed)
            else:
                txn.vectors.delete(key)
            return
