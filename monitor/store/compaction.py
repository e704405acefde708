"""Rewriting the store's file. DuckDB marks a dropped table's blocks as free, but does not erase their rows."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from monitor.engines import sql
from monitor.errors import StoreError
from monitor.store.connection import disable_checkpoint_on_close, get_temp_directory
from monitor.store.store import Store


def compact_store(store: Store) -> None:
    """Replace the store's file atomically with a copy of its live data. `store` must not be used afterwards."""
    database, copy_path = store.database, get_temp_directory(store.path) / "compacted.duckdb"
    ((name, max_column_count),) = database.query("SELECT current_database(), max(column_count) FROM duckdb_tables()")
    store.engine.configure_memory(max_column_count)
    # The log must be empty, or it would be replayed on the copy.
    database.create_checkpoint()
    # Only the copy is written from here on. With automatic checkpoints, its rows bypass its own log.
    database.query("RESET checkpoint_threshold")
    database.query(f'ATTACH {sql.quote_string(str(copy_path))} AS "compacted copy"')
    store.engine.fetch_rows(f"""COPY FROM DATABASE "{name.replace('"', '""')}" TO "compacted copy" """)
    database.query('CHECKPOINT "compacted copy"')
    # Until the rename, the mode of the temp directory keeps the copy private.
    _copy_permissions(store.path, copy_path)
    disable_checkpoint_on_close(database.connection)
    try:
        # The copy stays attached, and therefore locked, until the store is closed.
        copy_path.replace(store.path)
    except PermissionError:
        _replace_closed_file(store, copy_path)


def _replace_closed_file(store: Store, copy_path: Path) -> None:
    """Close the store and then replace its file, for Windows, where an open file cannot be renamed or replaced.

    Another process may open the store in between. Then either the rename fails, or the file shows that it was written.
    """
    before = store.path.stat()
    store.database.connection.close()
    after = store.path.stat()
    if (after.st_mtime_ns, after.st_size) == (before.st_mtime_ns, before.st_size):
        with suppress(PermissionError, FileNotFoundError):
            copy_path.replace(store.path)
            return
    raise StoreError(
        f"The rows were deleted, but the store {store.path} is in use and was not compacted. Run prune again."
    )


def _copy_permissions(source: Path, destination: Path) -> None:
    """Copy the mode and the owner, so that an administrator's prune does not lock out the job's account."""
    shutil.copymode(source, destination)
    if hasattr(os, "chown"):
        with suppress(PermissionError):
            os.chown(destination, source.stat().st_uid, source.stat().st_gid)
