"""Creating the store's file, connecting to it, and translating DuckDB's errors into `StoreError`."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from monitor.config import Config
from monitor.core.progress import WaitMessage
from monitor.engines.duckdb import connect_duckdb
from monitor.errors import StoreError
from monitor.store.wal import PRIVATE_FILE_MODE, get_wal_path

PRIVATE_DIRECTORY_MODE = 0o700
_RETRY_INTERVAL_SECONDS = 0.2

# DuckDB's errors have no codes, so these conditions can be identified only by their messages.
# Windows translates its own part of a message. DuckDB appends "File is already open in" and the process to it.
_LOCK_ERROR = re.compile("set lock|File is already open in|used by another process|different configuration")
_FILE_TYPE_ERROR = re.compile("not a valid DuckDB database|sqlite_scanner|in-memory database")
_CORRUPTION_ERROR = re.compile("Corrupt database file|Could not read enough bytes|replaying WAL")
_VERSION_ERROR = re.compile("with version number|newer version of DuckDB")


def get_temp_directory(store_path: Path) -> Path:
    # DuckDB cannot create the log of a database below a directory with "?" in its name. See `get_wal_path`.
    return store_path.with_name(f"{store_path.name.replace('?', '%3F')}.tmp")


def connect_with_retry(
    path: Path, temp_directory: Path, config: Config, on_wait: Callable[[str], None], read_only: bool
) -> duckdb.DuckDBPyConnection:
    """Connect to the existing file `path`, waiting up to `config.lock_wait` seconds for its lock."""
    deadline, is_first_attempt = time.monotonic() + config.lock_wait, True
    while True:
        try:
            return _connect_to_current_file(path, temp_directory, config.memory_limit, read_only)
        except (duckdb.IOException, duckdb.ConnectionException) as error:
            if not _LOCK_ERROR.search(str(error)):
                raise
            process_id = re.search(r"PID \d+", str(error))
            lock_owner = f"another run or a SQL client{f' ({process_id[0]})' if process_id else ''}"
            if time.monotonic() >= deadline:
                raise StoreError(
                    f"The store {path} is locked by {lock_owner}, still after {config.lock_wait:g} seconds. Nothing "
                    "was changed. Close the client or let the run finish, then run again; or raise lock_wait."
                ) from error
            if is_first_attempt:
                on_wait(WaitMessage(f"Waiting for the store, which is in use by {lock_owner}"))
                is_first_attempt = False
            time.sleep(_RETRY_INTERVAL_SECONDS)


def create_database(path: Path) -> None:
    """Create an empty private database atomically. DuckDB cannot open a file whose header a kill has truncated."""
    temp_directory, wal_path = get_temp_directory(path), get_wal_path(path)
    if wal_path.exists() and not path.exists():
        raise StoreError(
            f"The store {path} is missing, but its log {wal_path.name} exists. "
            "Restore the store, or remove the log to start a new history."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        temp_directory.mkdir(mode=PRIVATE_DIRECTORY_MODE, exist_ok=True)
        with TemporaryDirectory(dir=temp_directory) as directory_name:
            staged_path = Path(directory_name) / path.name
            connect_duckdb(staged_path, temp_directory).close()
            staged_path.chmod(PRIVATE_FILE_MODE)
            # Unlike a rename, a link never replaces a store that a concurrent run has just created.
            try:
                path.hardlink_to(staged_path)
            except OSError:
                # Either the store now exists, or the file system does not support hard links.
                if not path.exists():
                    staged_path.rename(path)
    except (OSError, duckdb.Error):
        # A concurrent run that created the store first has cleared the temp directory.
        if not path.exists():
            raise


def disable_checkpoint_on_close(connection: duckdb.DuckDBPyConnection) -> None:
    """Prevent `connection.close()` from writing the file and deleting the log, which may belong to another file."""
    with suppress(duckdb.Error):
        connection.execute("PRAGMA disable_checkpoint_on_shutdown")


@contextmanager
def translate_store_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, OSError) as error:
        if message := _format_store_error(path, error):
            raise StoreError(message) from error
        raise


def _connect_to_current_file(
    path: Path, temp_directory: Path, memory_limit: str | None, read_only: bool
) -> duckdb.DuckDBPyConnection:
    while True:
        inode = path.stat().st_ino
        connection = connect_duckdb(path, temp_directory, memory_limit, read_only)
        if path.stat().st_ino == inode:
            return connection
        # A concurrent prune has replaced the file, so the lock may be on the old one.
        disable_checkpoint_on_close(connection)
        connection.close()


def _format_store_error(path: Path, error: duckdb.Error | OSError) -> str | None:
    cause = (error.strerror if isinstance(error, OSError) else None) or str(error).splitlines()[0].rstrip(".")
    if isinstance(error, duckdb.OutOfMemoryException):
        return (
            "The work did not fit in memory, or in the free space beside the store. Nothing was lost: "
            "raise memory_limit if the config sets it, or list fewer features, or free some space, and run again."
        )
    if _FILE_TYPE_ERROR.search(cause):
        return f"{path} is not a DuckDB file, and was left as it is. Set store to another path."
    if _VERSION_ERROR.search(cause):
        return f"{path} is from a newer DuckDB. Upgrade stability-monitor and duckdb. The store was not changed."
    if _CORRUPTION_ERROR.search(cause) and "write" not in cause:
        return (
            f"The store {path} is damaged ({cause}). Restore it from a backup, "
            "or move it and the reports away and run again to rebuild it from the source files."
        )
    if isinstance(error, duckdb.IOException | duckdb.TransactionException | duckdb.FatalException | OSError):
        return (
            f"Cannot use the store {path}: {cause}. What was saved before is intact. "
            "Check the path, the free space and the permissions, then run again."
        )
    return None
