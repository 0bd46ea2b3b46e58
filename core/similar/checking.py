"""Checking the vectors against the records, and dropping those that are wrong."""

import zlib
from collections.abc import Iterator

from replik.core.errors import StoreError
from replik.core.similar.describing import DESCRIBERS, RECIPE, load_describer, mark_for
from replik.core.similar.search import Rows
from replik.core.store import retraining
from replik.core.store.database import Database, Transaction
from replik.core.store.records import Space, VectorSet


def _is_right(txn: Transaction, name: str, vector_set: VectorSet) -> bool:
    load_describer(txn, name, vector_set)
    rows, numbers = Rows(txn, name, vector_set), retraining.content_numbers(txn)
    sums = [zlib.crc32(vector.tobytes()) for block in rows.vectors() for vector in block]
    return (
        rows.headers["content"].tolist() == numbers[numbers <= vector_set.covered].tolist()
        and rows.headers["crc"].tolist() == sums
        and not any(mark_for(txn, content) & ~mark for content, mark, _ in rows.headers.tolist())
    )


def _is_damaged(txn: Transaction, name: str) -> bool:
    try:
        space = txn.spaces.get(name.encode()) or Space()
        current = (each for each in (space.live, space.next) if each and each.recipe == RECIPE)
        return not all(_is_right(txn, name, each) for each in current)
    except StoreError:
        return True


def problems(txn: Transaction) -> Iterator[str]:
    for name in DESCRIBERS:
        if _is_damaged(txn, name):
            yield f"the vectors for similar pictures ({name}) do not agree with the records"


def repair(database: Database) -> None:
    """If any space is damaged, all start over. Maintenance or the next query describes the pictures again."""
    with database.read() as txn:
        if not any(problems(txn)):
            return
    with database.write() as txn:
        txn.vectors.clear()
        txn.describers.clear()
        for name in list(txn.spaces.keys()):
            txn.spaces.put(name, Space())
