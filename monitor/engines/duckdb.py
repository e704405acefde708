"""The DuckDB implementation of `Engine`."""

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from monitor.engines import sql
from monitor.engines.locking import QueryLock
from monitor.engines.memory import MemoryManager
from monitor.engines.protocol import ERROR_MARKER, InvalidValueError, UnreadableError

T = TypeVar("T")

_LARGE_RESULT_ROWS = 2_000_000
_DISABLE_PROGRESS_BAR = "SET enable_progress_bar = false"


def connect_duckdb(
    database: Path | str, temp_directory: Path, memory_limit: str | None = None, read_only: bool = False
) -> duckdb.DuckDBPyConnection:
    """Connect to `database`, a path or ":memory:". Queries spill to `temp_directory`, which should be private."""
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
        # DuckDB 1.x clients cannot open the newer file format.
        "storage_compatibility_version": "v1.4.0",
        "preserve_insertion_order": False,
        # Each file is read once, so caching its bytes would only use memory.
        "enable_external_file_cache": False,
        # Prefetching reads a whole row group, however large.
        "disable_parquet_prefetching": True,
        # Each row group is compressed and written as soon as it is full, so that a load buffers few rows.
        "write_buffer_row_group_count": 1,
        # Disables automatic checkpoints. See `monitor.store.wal`.
        "checkpoint_threshold": "1000TB",
        "temp_directory": str(temp_directory),
        **({"memory_limit": memory_limit} if memory_limit else {}),
    }
    return duckdb.connect(database, read_only=read_only, config=settings).execute(_DISABLE_PROGRESS_BAR)


class DuckDBEngine:
    """Runs queries from any thread. Stored tables are in the schema `customer_rows`.

    Parameters
    ----------
    connection
        Used by the calling thread. Each other thread gets a cursor of its own.
    temp_directory
        A private directory for intermediate files.
    memory_limit
        The configured limit, such as "4GB".
    lock
        The lock that every other user of `connection` holds.
    after_write
        Called after a stored table is created.
    """

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        temp_directory: Path,
        memory_limit: str | None = None,
        lock: QueryLock | None = None,
        after_write: Callable[[], None] = lambda: None,
    ) -> None:
        self.temp_directory = temp_directory
        self._root_connection, self._thread_state = connection, threading.local()
        self._thread_state.connection = connection
        self._temp_table_ids = itertools.count()
        self._lock, self._after_write = lock or QueryLock(), after_write
        self._memory = MemoryManager(connection, self._lock, memory_limit)

    @property
    def connection(self) -> duckdb.DuckDBPyConnection:
        """The calling thread's connection. A connection runs one query at a time."""
        if not hasattr(self._thread_state, "connection"):
            self._thread_state.connection = self._root_connection.cursor().execute(_DISABLE_PROGRESS_BAR)
        connection: duckdb.DuckDBPyConnection = self._thread_state.connection
        return connection

    def set_timezone(self, timezone: str) -> None:
        self.fetch_rows(f"SET GLOBAL TimeZone = {sql.quote_string(timezone)}")

    def fetch_rows(self, query: str) -> list[tuple[Any, ...]]:
        return self._execute_with_retry(lambda: self.connection.execute(query).fetchall())

    def fetch_arrays(self, query: str) -> list[Any]:
        import numpy as np

        columns = self._execute_with_retry(lambda: self.connection.execute(query).fetchnumpy())
        if any(len(column) > _LARGE_RESULT_ROWS for column in columns.values()):
            self.release_memory()
        float_columns = (np.asanyarray(column).astype(float, copy=False) for column in columns.values())
        return [np.ma.filled(column, np.nan) for column in float_columns]

    def create_table(self, table: str, query: str) -> None:
        self.fetch_rows(f"CREATE TABLE {self.get_relation(table)} AS {query}")
        self._after_write()

    def get_relation(self, table: str) -> str:
        return f"customer_rows.{table}"

    def list_tables(self) -> list[str]:
        rows = self.fetch_rows("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'customer_rows'")
        return [name for (name,) in rows]

    def drop_table(self, table: str) -> None:
        self.fetch_rows(f"DROP TABLE IF EXISTS {self.get_relation(table)}")

    @contextmanager
    def create_temp_table(self, query: str) -> Iterator[str]:
        name = f"scratch_{next(self._temp_table_ids)}"
        self.fetch_rows(f"CREATE OR REPLACE TEMPORARY TABLE {name} AS {query}")
        try:
            yield name
        finally:
            # After a fatal error every statement fails, and the fatal error is the one to report.
            with suppress(duckdb.Error), self._lock.hold_shared():
                self.connection.execute(f"DROP TABLE {name}")

    def compute_fingerprint(self, relation: str, columns: Sequence[str]) -> str:
        # The hash of several columns is nearly linear in their hashes, so it is hashed again before it is summed.
        return str(self.fetch_rows(f"SELECT count(*), sum(hash(hash({', '.join(columns)}))) FROM {relation}"))

    def configure_memory(self, column_count: int) -> bool:
        return self._memory.configure_memory(column_count)

    def release_memory(self) -> None:
        self._memory.release_memory()

    def _execute_with_retry(self, execute: Callable[[], T]) -> T:
        """Call `execute`, with a higher memory limit each time that it runs out of memory."""
        while True:
            try:
                with self._lock.hold_shared(), _translate_errors():
                    limit = self._memory.limit
                    return execute()
            except duckdb.OutOfMemoryException:
                if not self._memory.raise_limit(limit):
                    raise


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Translate errors that the input causes. Resource errors propagate to `translate_store_errors`."""
    try:
        yield
    except duckdb.Error as error:
        message = str(error)
        if message.count(ERROR_MARKER) >= 2:
            raise InvalidValueError(message) from error
        is_read_error = isinstance(error, duckdb.IOException) and "write" not in message.lower()
        is_value_error = isinstance(error, duckdb.InvalidInputException | duckdb.ConversionException)
        # Some Parquet errors have no specific class.
        if is_read_error or is_value_error or type(error) is duckdb.Error:
            raise UnreadableError(message.splitlines()[0]) from error
        raise


@contextmanager
def open_memory_engine() -> Iterator[DuckDBEngine]:
    """Yield an engine that never spills to disk, and may therefore use DuckDB's default share of the memory."""
    with connect_duckdb(":memory:", Path()) as connection:
        connection.execute("SET temp_directory = ''; CREATE SCHEMA customer_rows")
        ((memory_limit,),) = connection.execute("SELECT current_setting('memory_limit')").fetchall()
        engine = DuckDBEngine(connection, Path(), memory_limit)
        engine.set_timezone("UTC")
        yield engine
