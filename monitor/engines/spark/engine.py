"""The Spark implementation of `Engine`. Its tables are Parquet directories outside the store's file."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from monitor.config import Config
from monitor.core.urls import get_scheme
from monitor.engines.protocol import UnreadableError
from monitor.engines.spark import connect, filesystem
from monitor.engines.spark.dialect import transpile_to_spark
from monitor.engines.spark.errors import SparkError, translate_spark_errors
from monitor.engines.spark.session import create_isolated_session, is_local, open_session
from monitor.errors import ConfigError, MonitorError


@contextmanager
def open_spark_engine(config: Config, user_session: object) -> Iterator["SparkEngine"]:
    """Yield an engine on `user_session` or, if that is None, on the session that `open_session` provides."""
    store_path = config.resolve_path(config.store).resolve()
    private_directory = store_path.with_name(f"{store_path.name}.rows")
    private_directory.mkdir(mode=0o700, exist_ok=True)
    if user_session is None and config.spark.master and not connect.find_connection_string(config.spark):
        _require_shared_rows(config, config.spark.master)
    with open_session(user_session, config.spark, private_directory / "work") as session:
        with translate_spark_errors(
            "Spark cannot use the directory for rows. Check rows in [spark], and its permissions."
        ):
            if config.spark.rows is None:
                _require_shared_rows(config, str(session.conf.get("spark.master")))
            engine = SparkEngine(session, config, private_directory)
        yield engine


def _require_shared_rows(config: Config, master: str) -> None:
    if config.spark.rows is None and not is_local(master):
        raise ConfigError(
            "A cluster cannot write beside the store. Under [spark], set rows to a directory that every executor "
            'can reach, such as "hdfs:///monitor/rows".'
        )


class SparkEngine:
    """Runs queries in an isolated session, and stores each table as Parquet files under `config.spark.rows`.

    `private_directory` is local, and is the default for those rows. Its subdirectory `written` has an empty file for
    each table that this store has written. Only those are listed as its tables, so cleanup deletes nothing else.
    """

    def __init__(self, session: SparkSession, config: Config, private_directory: Path) -> None:
        self.users_session = session
        self.session = create_isolated_session(session, config.timezone)
        is_connect, rows = connect.is_connect_session(session), config.spark.rows or str(private_directory)
        self.files = connect.ConnectFileSystem(session) if is_connect else filesystem.HadoopFileSystem(self.session)
        self._rows_location = filesystem.resolve_location(config, rows)
        self._row_files: filesystem.FileSystem = self.files if get_scheme(rows) else filesystem.LocalFileSystem()
        self._registry_directory = private_directory / "written"
        self._views: set[str] = set()
        self._row_files.create_private_directory(self._rows_location)
        self._registry_directory.mkdir(exist_ok=True)
        if is_connect and not get_scheme(rows):
            self._require_shared_directory(config.resolve_path(rows))

    def fetch_rows(self, query: str) -> list[tuple[Any, ...]]:
        with translate_spark_errors():
            return [tuple(row) for row in self._build_dataframe(query).collect()]

    def fetch_arrays(self, query: str) -> list[Any]:
        with translate_spark_errors():
            dataframe = self._build_dataframe(query)
            names = [f"c{index}" for index in range(len(dataframe.columns))]
            table = dataframe.toDF(*names).selectExpr(*(f"CAST({name} AS DOUBLE)" for name in names)).toArrow()
        return [column.to_numpy() for column in table.columns]

    def create_table(self, table: str, query: str) -> None:
        # Registered first, so that cleanup finds the files of a killed run.
        (self._registry_directory / table).touch()
        with translate_spark_errors():
            dataframe = self._build_dataframe(query)
            dataframe.write.parquet(self._get_location(table))
            self._register_view(table, self.session.read.schema(dataframe.schema))

    def get_relation(self, table: str) -> str:
        if table not in self._views:
            hint = "Stored rows cannot be read. If their directory has moved, set rows in [spark] to its new path."
            try:
                with translate_spark_errors(hint):
                    self._register_view(table, self.session.read)
            except UnreadableError as error:
                raise SparkError(hint, str(error)) from error
        return table

    def list_tables(self) -> list[str]:
        return sorted(entry.name for entry in self._registry_directory.iterdir())

    def drop_table(self, table: str) -> None:
        with translate_spark_errors():
            if not self._row_files.delete(self._get_location(table)):
                raise MonitorError(f"Cannot delete {self._get_location(table)}. Check its permissions.")
        self._views.discard(table)
        (self._registry_directory / table).unlink(missing_ok=True)

    @contextmanager
    def create_temp_table(self, query: str) -> Iterator[str]:
        table = f"scratch_{uuid.uuid4().hex[:16]}"
        try:
            self.create_table(table, query)
            yield table
        finally:
            # If Spark has stopped, that error is the one to report, and the next cleanup drops the table.
            with suppress(MonitorError):
                self.drop_table(table)

    def configure_memory(self, column_count: int) -> bool:
        return False

    def release_memory(self) -> None:
        """Do nothing: Spark caches no rows in this process."""

    def compute_fingerprint(self, relation: str, columns: Sequence[str]) -> str:
        with translate_spark_errors():
            return compute_dataframe_fingerprint(self._build_dataframe(f"SELECT {', '.join(columns)} FROM {relation}"))

    @contextmanager
    def register_dataframe(self, dataframe: DataFrame) -> Iterator[str]:
        """Yield a relation for `dataframe`, which may belong to any session on the cluster."""
        name, catalog = f"monitor_{uuid.uuid4().hex}", self.session.catalog
        is_global = dataframe.sparkSession is not self.session
        with translate_spark_errors():
            # Dropping a view uncaches every DataFrame with the same plan. One more column spares the user's.
            view = dataframe.selectExpr("*", f"0 AS {name}")
            (view.createGlobalTempView if is_global else view.createTempView)(name)
        try:
            yield f"{self.session.conf.get('spark.sql.globalTempDatabase')}.{name}" if is_global else name
        finally:
            with suppress(MonitorError), translate_spark_errors():
                (catalog.dropGlobalTempView if is_global else catalog.dropTempView)(name)

    def _require_shared_directory(self, directory: Path) -> None:
        """Raise unless the server sees the local `directory`. Otherwise its rows could never be deleted."""
        with TemporaryDirectory(dir=directory) as probe:
            if not self.files.exists(self._get_location(Path(probe).name)):
                raise ConfigError(
                    f"The Spark Connect server cannot see {directory}. Under [spark], set rows to a directory that "
                    'it can reach, such as "s3a://lake/monitor-rows".'
                )

    def _build_dataframe(self, query: str) -> DataFrame:
        return self.session.sql(transpile_to_spark(query))

    def _register_view(self, table: str, reader: Any) -> None:
        reader.parquet(filesystem.escape_glob(self._get_location(table))).createOrReplaceTempView(table)
        self._views.add(table)

    def _get_location(self, table: str) -> str:
        return f"{self._rows_location}/{table}"


def compute_dataframe_fingerprint(dataframe: DataFrame) -> str:
    """Return a digest of the rows that does not depend on their order."""
    names = [f"c{index}" for index in range(len(dataframe.columns))]
    # Spark cannot hash maps, and skips NULL values, so each value's nullness is hashed too.
    values = (
        f"CAST({name} AS STRING)" if "map<" in sql_type else name
        for name, (_, sql_type) in zip(names, dataframe.dtypes, strict=True)
    )
    row_hash = f"xxhash64({', '.join(f'{value}, {value} IS NULL' for value in values)})"
    return str(
        tuple(dataframe.toDF(*names).selectExpr("count(*)", f"sum(CAST({row_hash} AS DECIMAL(38)))").collect()[0])
    )
