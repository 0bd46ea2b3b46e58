"""Typed views of LMDB's named databases, inside one transaction."""

import json
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

import lmdb
import msgspec

from replik.core.errors import StoreError

Record = TypeVar("Record")


def damaged(how: str) -> StoreError:
    return StoreError("damaged_store", f"{how}: run `replik check --repair`")


def _lacking(key: bytes) -> StoreError:
    return damaged(f"the store lacks record {key.hex()}")


class _Keys:
    """What every table can do, whatever its values are."""

    def __init__(self, transaction: "lmdb.Transaction[Any]", database: Any) -> None:
        self._transaction = transaction
        self._database = database

    def __len__(self) -> int:
        return int(self._transaction.stat(self._database)["entries"])

    def __iter__(self) -> Iterator[bytes]:
        return self.keys()

    def __contains__(self, key: bytes) -> bool:
        return bool(self._transaction.cursor(self._database).set_key(key))

    def view(self, key: bytes) -> memoryview | None:
        value: memoryview | None = self._transaction.get(key, db=self._database)
        return value

    def write(self, key: bytes, value: bytes | memoryview = b"") -> None:
        self._transaction.put(key, value, db=self._database)

    def delete(self, key: bytes) -> None:
        self._transaction.delete(key, db=self._database)

    def clear(self) -> None:
        self._transaction.drop(self._database, delete=False)

    def keys(self, prefix: bytes = b"", after: bytes = b"") -> Iterator[bytes]:
        """In order. Collect them before you write to this table."""
        cursor = self._transaction.cursor(self._database)
        if not cursor.set_range(max(prefix, after)):
            return
        for view in cursor.iternext(values=False):
            key = bytes(view)
            if not key.startswith(prefix):
                return
            if key != after:
                yield key

    def keys_before(self, before: bytes) -> Iterator[bytes]:
        """In falling order."""
        cursor = self._transaction.cursor(self._database)
        if cursor.prev() if cursor.set_range(before) else cursor.last():
            yield from map(bytes, cursor.iterprev(values=False))


class Table(_Keys):
    """Raw values. They are views into the map, and hold only until the transaction ends or writes."""

    def __getitem__(self, key: bytes) -> memoryview:
        value = self.view(key)
        if value is None:
            raise _lacking(key)
        return value


class RecordTable(_Keys, Generic[Record]):
    """Values of one type, kept as JSON, which unlike msgpack keeps file names that are not UTF-8."""

    def __init__(self, transaction: "lmdb.Transaction[Any]", database: Any, kind: type[Record]) -> None:
        super().__init__(transaction, database)
        self._kind = kind

    def get(self, key: bytes) -> Record | None:
        value = self.view(key)
        try:
            return None if value is None else msgspec.convert(json.loads(str(value, "ascii")), self._kind)
        except (ValueError, msgspec.ValidationError) as error:
            raise damaged(f"record {key.hex()} cannot be read") from error

    def __getitem__(self, key: bytes) -> Record:
        record = self.get(key)
        if record is None:
            raise _lacking(key)
        return record

    def put(self, key: bytes, record: Record) -> None:
        self.write(key, json.dumps(msgspec.to_builtins(record), separators=(",", ":")).encode())

    def items(self, prefix: bytes = b"", after: bytes = b"") -> Iterator[tuple[bytes, Record]]:
        return ((key, self[key]) for key in self.keys(prefix, after))
