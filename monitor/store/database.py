"""The connection that the store's repositories share."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb

from monitor.engines.locking import QueryLock
from monitor.store.wal import WriteAheadLog


class Database:
    """Parameterized statements and transactions. Timestamps are stored as naive UTC and returned as aware UTC."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection
        self.lock = QueryLock()
        self._wal: WriteAheadLog | None = None
        self._row_cache: dict[tuple[object, ...], list[tuple[Any, ...]]] = {}

    @contextmanager
    def open_wal(self, store_path: Path) -> Iterator[None]:
        """Manage the write-ahead log of `store_path`. Every write to that file must happen inside the block."""
        self._wal = WriteAheadLog(self.connection, store_path, self.lock)
        try:
            yield
        finally:
            self._wal.close()

    def create_checkpoint(self) -> None:
        if self._wal:
            self._wal.create_checkpoint()

    def create_checkpoint_if_due(self) -> None:
        if self._wal:
            self._wal.create_checkpoint_if_due()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.query("BEGIN")
        try:
            yield
            with self.lock.hold_shared():
                self.connection.commit()
        except BaseException:
            # A failed commit has already rolled back.
            with suppress(duckdb.Error):
                self.query("ROLLBACK")
            raise
        self.create_checkpoint_if_due()

    def query(self, statement: str, *parameters: object) -> list[tuple[Any, ...]]:
        if not statement.startswith(("SELECT", "BEGIN")):
            self._row_cache.clear()
        with self.lock.hold_shared():
            rows = self.connection.execute(statement, [_encode_value(value) for value in parameters]).fetchall()
        return [tuple(map(_decode_value, row)) for row in rows]

    def query_cached(self, statement: str, *parameters: Hashable) -> Sequence[tuple[Any, ...]]:
        """Run a SELECT, or return its earlier rows if nothing was written since.

        It is only for tables that are written through `query`. No other process can write while the store is open.
        """
        if (key := (statement, *parameters)) not in self._row_cache:
            self._row_cache[key] = self.query(statement, *parameters)
        return self._row_cache[key]

    def insert(self, table: str, **values: object) -> None:
        placeholders = ", ".join("?" * len(values))
        self.query(f"INSERT INTO {table} ({', '.join(values)}) VALUES ({placeholders})", *values.values())

    def upsert(self, table: str, identity: Mapping[str, object], **values: object) -> None:
        """Insert a row, replacing any row whose columns equal `identity`."""
        condition = " AND ".join(f"{column} = ?" for column in identity)
        self.query(f"DELETE FROM {table} WHERE {condition}", *identity.values())
        self.insert(table, **identity, **values)

    def get_next_id(self, table: str) -> int:
        return int(self.query(f"SELECT coalesce(max(id), 0) + 1 FROM {table}")[0][0])


def _encode_value(value: object) -> object:
    return value.astimezone(UTC).replace(tzinfo=None) if isinstance(value, datetime) else value


def _decode_value(value: object) -> object:
    return value.replace(tzinfo=UTC) if isinstance(value, datetime) else value
