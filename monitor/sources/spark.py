"""Sources that Spark reads: tables, Parquet paths and its own DataFrames.

pyspark is imported, and a session is started, only when a source needs the engine. Listing a local path does not.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import unquote

from monitor.core.urls import get_scheme
from monitor.engines.protocol import Engine, UnreadableError
from monitor.engines.spark import filesystem
from monitor.engines.spark.errors import SparkError, translate_spark_errors
from monitor.errors import InputError
from monitor.sources.delta import LOG_DIRECTORY
from monitor.sources.table import FLOAT32_EXACT_LIMIT, SIGNATURE_VERSION_SEPARATOR, Column, ColumnType, ReadHints, Table

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, types

    from monitor.engines.spark.engine import SparkEngine

EngineFactory = Callable[[], "SparkEngine"]

# Delta's and Iceberg's rows can change while their data files do not.
_PLAIN_FORMATS = {"parquet", "orc"}
# By Spark's type name.
_COLUMN_TYPES: dict[str, ColumnType] = {
    **dict.fromkeys(("byte", "short", "integer", "long"), "integer"),
    **dict.fromkeys(("float", "double"), "float"),
    **dict.fromkeys(("date", "timestamp", "timestamp_ntz"), "time"),
    "boolean": "boolean",
}


@contextmanager
def open_file_system(path: str, get_engine: EngineFactory) -> Iterator[filesystem.FileSystem]:
    """Yield the file system that lists `path`, as it is written in the config. A failure raises InputError."""
    problem, hint = "Spark cannot list it", "Check the path, its permissions and Spark's connector for it."
    engine = get_engine() if get_scheme(path) else None
    try:
        with translate_spark_errors() if engine else nullcontext():
            yield engine.files if engine else filesystem.LocalFileSystem()
    except SparkError as error:
        raise InputError(path, problem, hint, details=f"Spark said: {error.cause}") from error
    except OSError as error:
        raise InputError(path, f"it cannot be listed ({error.strerror})", "Check its permissions.") from error


@dataclass(frozen=True)
class _SparkSource(ABC):
    name: str
    get_engine: EngineFactory
    period_names: tuple[str, ...]

    @abstractmethod
    def _read_dataframe(self) -> "DataFrame": ...

    def compute_sha256(self) -> str:
        """Hash the rows rather than the files, so that rewriting the same rows does not change the result."""
        return self._content_hash

    @contextmanager
    def open(self, engine: Engine, hints: ReadHints) -> Iterator[Table]:
        with self._translate_errors():
            fields = self._dataframe.schema.fields
            numbered = self._dataframe.toDF(*(f"c{index}" for index in range(len(fields))))
        columns = [_build_column(field, f"c{index}") for index, field in enumerate(fields)]
        with self.get_engine().register_dataframe(numbered) as relation:
            yield Table(self.name, relation, columns)

    @cached_property
    def _dataframe(self) -> "DataFrame":
        return self._read_dataframe()

    @cached_property
    def _content_hash(self) -> str:
        with self._translate_errors():
            from monitor.engines.spark.engine import compute_dataframe_fingerprint

            return _hash_values(self._dataframe.dtypes, compute_dataframe_fingerprint(self._dataframe))

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        # A session that cannot start is no fault of this source.
        self.get_engine()
        try:
            with translate_spark_errors():
                yield
        except UnreadableError as error:
            hint = 'With engine = "spark", files must be whole Parquet files whose columns agree.'
            raise InputError(self.name, "Spark cannot read it", hint, details=f"Spark said: {error}") from error
        except SparkError as error:
            hint = "Check its name, its permissions and the cluster."
            raise InputError(self.name, "Spark cannot read it", hint, details=f"Spark said: {error.cause}") from error


@dataclass(frozen=True)
class ParquetSource(_SparkSource):
    """A Parquet file, or a directory of part files."""

    location: str

    def get_signature(self) -> str:
        with open_file_system(self.name, self.get_engine) as file_system:
            files = file_system.list_files(self.location)
            has_log = file_system.exists(f"{self.location}/{LOG_DIRECTORY}")
        if has_log or any(f"/{LOG_DIRECTORY}/" in file.location for file in files):
            problem = "it is a Delta table, whose files also hold deleted rows"
            raise InputError(self.name, problem, "Give its name in the catalog, and not its path.")
        return _compute_listing_signature(files)

    def _read_dataframe(self) -> "DataFrame":
        return self.get_engine().session.read.parquet(filesystem.escape_glob(self.location), mergeSchema=True)


@dataclass(frozen=True)
class TableSource(_SparkSource):
    """A table or view in a catalog, or a temporary view of the user's session."""

    def get_signature(self) -> str:
        """Hash the file listing of a Parquet or ORC table, and the rows of any other table or view."""
        with self._translate_errors():
            dataframe, session = self._dataframe, self.get_engine().users_session
            properties = {row[0]: row[1] for row in session.sql(f"DESCRIBE TABLE EXTENDED {self.name}").collect()}
            if (
                properties.get("Type") in ("MANAGED", "EXTERNAL")
                and properties.get("Provider", "").lower() in _PLAIN_FORMATS
            ):
                locations = [unquote(uri) for uri in dataframe.inputFiles()]
                return _compute_listing_signature(dataframe.dtypes, self.get_engine().files.get_entries(locations))
        return self._content_hash

    def _read_dataframe(self) -> "DataFrame":
        session = self.get_engine().users_session
        # A session caches a table's file listing, and would miss files that another session has written.
        session.catalog.refreshTable(self.name)
        return session.table(self.name)


@dataclass(frozen=True)
class SparkFrameSource(_SparkSource):
    frame: object

    def get_signature(self) -> None:
        return None

    def compute_sha256(self) -> str:
        return _hash_values(self.name)

    def _read_dataframe(self) -> "DataFrame":
        from pyspark.sql import DataFrame

        if not isinstance(self.frame, DataFrame):
            problem = 'it is not a Spark DataFrame, but the model has engine = "spark"'
            raise InputError(self.name, problem, "Convert it with spark.createDataFrame.")
        return self.frame


def _build_column(field: "types.StructField", alias: str) -> Column:
    type_name = field.dataType.typeName()
    if column_type := _COLUMN_TYPES.get(type_name):
        column = Column(field.name.strip(), alias, column_type)
        return replace(column, exact_below=FLOAT32_EXACT_LIMIT) if type_name == "float" else column
    # Decimals are cast to text, which preserves every digit of an id.
    is_decimal = type_name == "decimal"
    return Column(field.name.strip(), f"CAST({alias} AS VARCHAR)", "text", decimal="." if is_decimal else None)


def _compute_listing_signature(*values: object) -> str:
    """Increment the version whenever the same files give another digest, as after any change to `FileEntry`."""
    return f"2{SIGNATURE_VERSION_SEPARATOR}{_hash_values(*values)}"


def _hash_values(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()
