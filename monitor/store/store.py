"""Opening the store, and the `Store` object that gives access to its repositories."""

import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from monitor.config import Config
from monitor.engines.duckdb import DuckDBEngine, connect_duckdb
from monitor.errors import StoreError
from monitor.store.alerts import AlertRepository
from monitor.store.arrivals import ArrivalRepository
from monitor.store.baselines import BaselineRepository
from monitor.store.connection import (
    PRIVATE_DIRECTORY_MODE,
    connect_with_retry,
    create_database,
    get_temp_directory,
    translate_store_errors,
)
from monitor.store.database import Database
from monitor.store.loads import LoadRepository
from monitor.store.migration import apply_migrations, list_pending_migrations
from monitor.store.outbox import Outbox
from monitor.store.packs import PackRepository
from monitor.store.pooled import PooledRepository
from monitor.store.results import ResultRepository
from monitor.store.runs import RunRepository
from monitor.store.signoffs import SignoffRepository
from monitor.store.wal import get_wal_path

# DuckDB's file lock excludes other processes, but not other threads.
_THREAD_LOCKS: dict[Path, threading.Lock] = {}


class Store:
    """An open store. `engine` may be used from any thread, the repositories only from the one that opened it."""

    def __init__(self, database: Database, path: Path, temp_directory: Path, config: Config) -> None:
        self.database = database
        self.path = path
        self.resources = ExitStack()  # closed together with the store
        self.engine = DuckDBEngine(
            database.connection, temp_directory, config.memory_limit, database.lock, database.create_checkpoint_if_due
        )
        self.transaction = database.transaction
        self.loads = LoadRepository(database, config.models)
        self.baselines = BaselineRepository(database)
        self.signoffs = SignoffRepository(database)
        self.results = ResultRepository(database, self.signoffs)
        self.packs = PackRepository(database)
        self.pooled = PooledRepository(database)
        self.arrivals = ArrivalRepository(database)
        self.alerts = AlertRepository(database)
        self.outbox = Outbox(database)
        self.runs = RunRepository(database)


@contextmanager
def open_store(
    config: Config, on_wait: Callable[[str], None] = lambda message: None, read_only: bool = False
) -> Iterator[Store]:
    """Open the store, creating it if it is absent and migrating it if its format is old.

    Parameters
    ----------
    config
        Gives the store's path, `lock_wait` and `memory_limit`.
    on_wait
        Receives a message if another process holds the lock.
    read_only
        Share the file with readers in other processes, and treat an absent store as empty.
        Other threads of this process wait in either mode.
    """
    path = config.resolve_path(config.store).resolve()
    reject_lost_store(config)
    open_file = _open_for_reading if read_only else _open_for_writing
    with (
        _THREAD_LOCKS.setdefault(path, threading.Lock()),
        translate_store_errors(path),
        open_file(path, config, on_wait) as store,
        store.resources,
    ):
        yield store


def reject_lost_store(config: Config) -> None:
    """Raise if the store is absent although it wrote reports. A new store would overwrite them and resend them."""
    path, reports = config.resolve_path(config.store), config.resolve_path(config.reports)
    if not path.exists() and any(any((reports / model).glob("*/result.json")) for model in config.models):
        raise StoreError(
            f"The store {path} is missing, but {reports} holds its reports. Nothing was changed. Restore the store "
            "from a backup, or correct the setting store. To start a new history, move the reports elsewhere first."
        )


@contextmanager
def _open_for_writing(path: Path, config: Config, on_wait: Callable[[str], None]) -> Iterator[Store]:
    if not path.exists():
        create_database(path)
    temp_directory = get_temp_directory(path)
    if get_wal_path(path).exists():
        # Replaying the log can spill, and DuckDB would create the directory with the default mode.
        temp_directory.mkdir(mode=PRIVATE_DIRECTORY_MODE, exist_ok=True)
    with closing(connect_with_retry(path, temp_directory, config, on_wait, read_only=False)) as connection:
        database = Database(connection)
        try:
            pending = list_pending_migrations(database, path)
            with database.open_wal(path):
                # This process holds the file lock, so any files here were left by a killed run.
                shutil.rmtree(temp_directory, ignore_errors=True)
                temp_directory.mkdir(mode=PRIVATE_DIRECTORY_MODE, exist_ok=True)
                apply_migrations(database, pending, path)
                yield Store(database, path, temp_directory, config)
        finally:
            shutil.rmtree(temp_directory, ignore_errors=True)


@contextmanager
def _open_for_reading(path: Path, config: Config, on_wait: Callable[[str], None]) -> Iterator[Store]:
    # Readers run concurrently and may lack write permission beside the store, so each has its own temp directory.
    with TemporaryDirectory() as directory_name:
        temp_directory = Path(directory_name)
        if not path.exists():
            with closing(connect_duckdb(":memory:", temp_directory, config.memory_limit)) as connection:
                database = Database(connection)
                apply_migrations(database, list_pending_migrations(database, path), path)
                yield Store(database, path, temp_directory, config)
            return
        with closing(connect_with_retry(path, temp_directory, config, on_wait, read_only=True)) as connection:
            database = Database(connection)
            if not list_pending_migrations(database, path):
                yield Store(database, path, temp_directory, config)
                return
    with _open_for_writing(path, config, on_wait) as migrated_store:
        yield migrated_store
