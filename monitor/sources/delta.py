"""Delta tables. The deltalake library applies the transaction log, and DuckDB receives the current rows."""

import glob
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from monitor.engines import sql
from monitor.engines.duckdb import DuckDBEngine, connect_duckdb
from monitor.engines.protocol import Engine
from monitor.errors import InputError, import_extra
from monitor.sources import spooling
from monitor.sources.formats import FileFormat, parquet
from monitor.sources.table import ReadHints, Table

LOG_DIRECTORY = "_delta_log"


def is_delta_table(path: Path) -> bool:
    # Unlike Path.is_dir, this does not raise for a directory that cannot be searched.
    return os.path.isdir(path / LOG_DIRECTORY)  # noqa: PTH112


def copy_table(location: str, name: str, destination: Path) -> None:
    """Write the current rows of the table at `location`, a path or a URL, to the Parquet file `destination`."""
    with _scan_table(location, name) as engine:
        engine.connection.table("current_rows").to_parquet(str(destination))


def compute_table_sha256(location: str, name: str) -> str:
    """Hash the current rows, so that compacting or vacuuming the table does not change the result."""
    with _scan_table(location, name) as engine:
        return _hash_rows(engine, "current_rows")


def compute_copy_sha256(engine: Engine, path: Path) -> str:
    """Return the same as `compute_table_sha256`, from the file that `copy_table` wrote."""
    return _hash_rows(engine, f"read_parquet({sql.quote_string(glob.escape(str(path)))}, hive_partitioning = false)")


def _hash_rows(engine: Engine, relation: str) -> str:
    names = [name for name, *_ in engine.fetch_rows(f"DESCRIBE FROM {relation}")]
    aliases = [f"c{index}" for index in range(len(names))]
    fingerprint = engine.compute_fingerprint(f"{relation} AS t({', '.join(aliases)})", aliases)
    return hashlib.sha256(ascii((names, fingerprint)).encode()).hexdigest()


@contextmanager
def _scan_table(location: str, name: str) -> Iterator[DuckDBEngine]:
    """Yield an engine with the view `current_rows`, which can be scanned once."""
    deltalake = import_extra("deltalake", "delta", name)
    with TemporaryDirectory() as directory, connect_duckdb(":memory:", Path(directory)) as connection:
        try:
            connection.register("current_rows", deltalake.DeltaTable(location).scan())
            yield DuckDBEngine(connection, Path(directory))
        except Exception as error:
            # The library raises plain exceptions too. Neither quoted nor chained: a request's URL may be signed.
            problem = f"the Delta table cannot be read ({type(error).__name__})"
            hint = "Check the credentials, and that the table's log and data files are complete."
            raise InputError(name, problem, hint) from None


@contextmanager
def _open_table(path: Path, name: str, engine: Engine, hints: ReadHints) -> Iterator[Table]:
    with spooling.create_spool_directory(engine) as directory:
        copy_table(str(path), name, copy_path := directory / "rows.parquet")
        with parquet.FORMAT.open(copy_path, name, engine, hints) as table:
            yield table


FORMAT = FileFormat({}, _open_table)
