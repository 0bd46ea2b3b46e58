"""Segments: immutable runs of postings, sorted by word, as a directory and a series of blocks."""

import mmap
from dataclasses import dataclass

import numba
import numpy as np

from replik.core.arrays import I32, I64, U16, U32, U64
from replik.core.jit import kernel, pointer
from replik.core.store.database import Transaction
from replik.core.store.postings import IMAGE, Postings
from replik.core.store.records import number_key
from replik.core.store.tables import damaged

MAX_IMAGES = (1 << 16) - 1
# The columns of a directory. DOCUMENTS counts the images that have the word.
WORD, START, DOCUMENTS = range(3)

# Small enough that LMDB finds room for a block among freed pages.
_BLOCK_POSTINGS = 8192
_POSTING_BYTES = 14
_NO_WORD = 0xFFFFFFFF


def _key(segment: int, part: int) -> bytes:
    """Part 0 is the directory, and the blocks follow."""
    return number_key(segment) + part.to_bytes(4, "big")


def _write(txn: Transaction, key: bytes, *arrays: np.ndarray) -> None:
    # LMDB gives a value of a page or more its own pages, aligned, where it stays until it is deleted.
    txn.segments.write(key, b"".join(array.tobytes() for array in arrays).ljust(mmap.PAGESIZE, b"\0"))


def directory_of(postings: Postings) -> I64:
    """(words, 3), for postings that are sorted by word and then by image."""
    new_word = np.diff(postings.words, prepend=-1) != 0
    new_document = new_word | (np.diff(postings.details[:, IMAGE], prepend=0) != 0)
    starts = np.flatnonzero(new_word)
    return np.stack(
        [postings.words[starts], starts, np.add.reduceat(new_document, starts, dtype=np.int64)], 1
    )


class SegmentWriter:
    """Takes postings in order of their words. Readers see none of it until a manifest names it."""

    def __init__(self, txn: Transaction) -> None:
        self.number = txn.next("segment")
        self._directory: list[U32] = []
        self._block_starts = [0]

    def append(self, txn: Transaction, postings: Postings) -> None:
        """No word may be split between two calls."""
        if not len(postings.words):
            return
        directory, written = directory_of(postings), self._block_starts[-1]
        starts = directory[:, START]
        self._directory.append((directory + np.array([0, written, 0])).astype(np.uint32))
        cuts = starts[np.diff(starts // _BLOCK_POSTINGS, prepend=-1) != 0].tolist()
        for start, end in zip(cuts, [*cuts[1:], len(postings.words)], strict=True):
            key = _key(self.number, len(self._block_starts))
            _write(txn, key, postings.signatures[start:end], postings.details[start:end])
            self._block_starts.append(written + end)

    def finish(self, txn: Transaction, images: U32) -> None:
        past_the_end = np.array([[_NO_WORD, self._block_starts[-1], 0]], np.uint32)
        directory = np.concatenate([*self._directory, past_the_end])
        block_starts = np.array(self._block_starts, np.uint32)
        lengths = np.array([images.size, directory.size, block_starts.size], np.uint32)
        _write(txn, _key(self.number, 0), lengths, images, directory, block_starts)


@dataclass(frozen=True)
class Segment:
    """Points straight into LMDB's map, so use it only inside a snapshot whose manifest names it."""

    images: U32  # (images, 3)
    directory: U32  # (words + 1, 3); the last row closes the last list
    block_starts: U32  # (blocks + 1,), counted in postings
    addresses: U64  # of the blocks: each holds n signatures, then (n, 3) details

    @classmethod
    def open(cls, txn: Transaction, number: int) -> "Segment":
        """Raises StoreError unless every list lies within its block: the kernels check no bounds."""
        stored = txn.segments[_key(number, 0)]
        head = np.frombuffer(stored, np.uint32, len(stored) // 4)
        lengths = head[:3].astype(np.int64)
        if len(lengths) < 3 or not lengths.all() or lengths.sum() > len(head) - 3 or (lengths[:2] % 3).any():
            raise damaged(f"segment {number} has a damaged head")
        images, directory, block_starts, _ = np.split(head[3:], np.cumsum(lengths))
        blocks = [txn.segments[_key(number, part)] for part in range(1, len(block_starts))]
        addresses = np.array([np.frombuffer(block, np.uint8).ctypes.data for block in blocks], np.uint64)
        segment = cls(images.reshape(-1, 3), directory.reshape(-1, 3), block_starts, addresses)
        if not segment._fits(np.array([len(block) for block in blocks], np.int64)):
            raise damaged(f"segment {number} has a damaged directory")
        return segment

    def _fits(self, block_bytes: I64) -> bool:
        words, starts, cuts = self.directory[:, WORD], self.directory[:, START], self.block_starts
        return bool(
            all((values[1:] > values[:-1]).all() for values in (words, starts, cuts))
            and (words[-1], starts[0], starts[-1]) == (_NO_WORD, 0, cuts[-1])
            and cuts[0] == 0
            and (starts[np.searchsorted(starts, cuts)] == cuts).all()
            and (block_bytes >= _POSTING_BYTES * np.diff(cuts).astype(np.int64)).all()
        )

    @property
    def size(self) -> int:
        return int(self.block_starts[-1])

    def lists(self, words: I32) -> Postings:
        """A copy of the postings of these words, given in rising order."""
        rows = np.searchsorted(self.directory[:, WORD], words.astype(np.uint32))
        return Postings(
            *_copy_lists(
                self.directory, self.block_starts, self.addresses, rows[self.directory[rows, WORD] == words]
            )
        )


@kernel
def _copy_lists(directory: U32, block_starts: U32, addresses: U64, rows: I64) -> tuple[I32, U64, U16]:
    total = 0
    for row in rows:
        total += directory[row + 1, START] - directory[row, START]
    words, signatures, details = (
        np.empty(total, np.int32),
        np.empty(total, np.uint64),
        np.empty((total, 3), np.uint16),
    )
    done = block = 0
    for row in rows:
        block, length, signatures_at, details_at = list_at(directory, block_starts, addresses, row, block)
        stored_signatures = numba.carray(pointer(signatures_at), length, np.uint64)
        stored_details = numba.carray(pointer(details_at), (length, 3), np.uint16)
        for i in range(len(stored_signatures)):
            words[done], signatures[done] = directory[row, WORD], stored_signatures[i]
            for column in range(3):
                details[done, column] = stored_details[i, column]
            done += 1
    return words, signatures, details


@kernel
def list_at(
    directory: U32, block_starts: U32, addresses: U64, row: int, block: int
) -> tuple[int, int, int, int]:
    """A row's block (from `block` on), its list's length, and the addresses of its two parts."""
    start = np.int64(directory[row, START])
    while block_starts[block + 1] <= start:
        block += 1
    size, skipped = np.int64(block_starts[block + 1]) - block_starts[block], start - block_starts[block]
    address = np.int64(addresses[block])
    return block, directory[row + 1, START] - start, address + 8 * skipped, address + 8 * size + 6 * skipped


def word_ranges(words: int, postings: int) -> list[I32]:
    """Cuts a vocabulary so that each range holds about a million postings, which bounds memory."""
    return np.array_split(np.arange(words, dtype=np.int32), postings // 1_000_000 + 1)


def delete(txn: Transaction, number: int) -> None:
    for key in list(txn.segments.keys(number_key(number))):
        txn.segments.delete(key)


def stored_numbers(txn: Transaction) -> list[int]:
    """Of all segments, whole or not, and whether or not a manifest names them."""
    numbers = [0]
    while key := next(txn.segments.keys(after=_key(numbers[-1], 0xFFFFFFFF)), None):
        numbers.append(int.from_bytes(key[:8], "big"))
    return numbers[1:]
