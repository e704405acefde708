"""In-memory sources: pandas and Polars DataFrames, and Arrow tables."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import duckdb

from monitor.engines.protocol import Engine
from monitor.errors import InputError
from monitor.sources import spooling
from monitor.sources.table import ReadHints, Table
from monitor.sources.typed_tables import build_typed_table, restore_column_names

_VIEW_NAME = "users_frame"


@dataclass(frozen=True)
class FrameSource:
    """A pandas DataFrame, a Polars DataFrame or LazyFrame, or any object with the Arrow stream interface."""

    name: str
    frame: Any
    period_names: tuple[str, ...] = ()

    def get_signature(self) -> None:
        return None

    def compute_sha256(self) -> str:
        """Return an empty string: the hash is of the rows, and is computed when they are staged."""
        return ""

    @contextmanager
    def open(self, engine: Engine, hints: ReadHints) -> Iterator[Table]:
        data, names = self._scannable_frame
        with _register_view(engine, self.name, data) as relation:
            table = build_typed_table(engine, self.name, relation)
            yield restore_column_names(table, [str(name).strip() for name in names]) if names else table

    @cached_property
    def _scannable_frame(self) -> tuple[Any, list[Any]]:
        """The frame in a form that DuckDB can scan repeatedly, and its own column names where they are known."""
        import pandas as pd

        data = self.frame
        if isinstance(data, pd.DataFrame):
            data = data.reset_index([name for name in data.index.names if name is not None and name not in data])
            columns = {f"c{index}": _convert_series(series) for index, (_, series) in enumerate(data.items())}
            return pd.DataFrame(columns, copy=False), list(data.columns)
        if (polars := sys.modules.get("polars")) and isinstance(data, polars.DataFrame | polars.LazyFrame):
            data = _collect_polars_frame(self.name, data)
            # DuckDB needs pyarrow to scan an object that it recognizes as Polars, but not to scan its Arrow stream.
            return SimpleNamespace(__arrow_c_stream__=data.__arrow_c_stream__), data.columns
        if hasattr(data, "read_all"):  # an Arrow RecordBatchReader, which can be read only once
            data = data.read_all()
        if not hasattr(data, "__arrow_c_stream__"):
            hint = "Pass a pandas or Polars DataFrame, or an Arrow table."
            raise InputError(self.name, f"it is a {type(data).__name__}", hint)
        return data, getattr(data, "column_names", [])


@contextmanager
def _register_view(engine: Engine, name: str, data: Any) -> Iterator[str]:
    connection = spooling.require_duckdb_engine(engine).connection
    try:
        connection.register(_VIEW_NAME, data)
    except (duckdb.InvalidInputException, duckdb.NotImplementedException) as error:
        raise InputError(name, f"it cannot be read ({error})", "Pass only the columns in use.") from error
    try:
        yield _VIEW_NAME
    finally:
        connection.unregister(_VIEW_NAME)


def _collect_polars_frame(name: str, frame: Any) -> Any:
    import polars as pl

    try:
        # DuckDB rejects the Arrow array that Polars exports for a column of only nulls, such as awaited outcomes.
        return frame.lazy().cast({pl.Null: pl.String}).collect()
    except pl.exceptions.PolarsError as error:
        raise InputError(name, "its query failed", "Correct the query.", details=f"({error})") from error


def _convert_series(series: Any) -> Any:
    """Return `series` with a default index, and with a dtype that DuckDB scans correctly."""
    import pandas as pd

    series = series.reset_index(drop=True)
    if series.dtype.kind == "O" or isinstance(series.dtype, pd.SparseDtype):
        # DuckDB would infer a mixed column's type from a sample, and has no type for periods or intervals.
        return series.astype("string")
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        # Timestamps that are all at midnight are dates, which a time zone conversion must not move to another period.
        local_times = series.dt.tz_localize(None)
        return local_times if local_times.equals(local_times.dt.normalize()) else series
    return series
