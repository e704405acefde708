"""Temporary CSV files that pass rows from Python to DuckDB, so that all sources are parsed by the same SQL."""

import csv
import glob
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from monitor.core import limits
from monitor.engines import sql
from monitor.engines.duckdb import DuckDBEngine
from monitor.engines.protocol import Engine
from monitor.errors import MonitorError
from monitor.sources.table import FLOAT64_EXACT_LIMIT, Column

NumberedRows = Iterable[tuple[int, Sequence[str]]]

# An eighth of DuckDB's default, at the same speed.
_BUFFER_BYTES = 2 * limits.MAX_LINE_BYTES


def require_duckdb_engine(engine: Engine) -> DuckDBEngine:
    if not isinstance(engine, DuckDBEngine):
        raise MonitorError('With engine = "spark", sources are Spark tables, Parquet paths or Spark DataFrames.')
    return engine


def build_text_columns(header: Sequence[str]) -> list[Column]:
    return [Column(name.strip(), f"c{index}", "text") for index, name in enumerate(header)]


def format_cell(cell: object) -> str:
    """Return a typed value as text that parses to the same value under either decimal mark."""
    if not isinstance(cell, float):
        return "" if cell is None else str(cell)
    if cell.is_integer() and abs(cell) < FLOAT64_EXACT_LIMIT:
        return str(int(cell))
    # A fourth decimal distinguishes the fraction 1.234 from 1234 with a thousands separator.
    text = repr(cell)
    return f"{text}0" if text[-4:-3] == "." and 1 <= abs(cell) < 1000 else text


def build_csv_relation(
    path: Path, width: int, delimiter: str = ",", has_header: bool = True, suspect_sql: str = ""
) -> str:
    """Return a relation of text columns in an explicit dialect. DuckDB's sniffer silently drops and misreads rows.

    A row for which the SQL condition `suspect_sql` is true makes the query raise `UnreadableError`.
    """
    guard = f"WHEN {suspect_sql} THEN error('a row needs validation') " if suspect_sql else ""
    names = [f"c{index}" for index in range(width)]
    types = ", ".join(f"{name}: 'VARCHAR'" for name in names)
    # Blank rows are excluded. For nearly all rows, the first field alone shows that they are not blank.
    return (
        f"(SELECT * FROM read_csv({sql.quote_string(glob.escape(str(path)))}, auto_detect = false, "
        f"header = {has_header}, delim = {sql.quote_string(delimiter)}, quote = '\"', escape = '\"', comment = '', "
        "strict_mode = true, hive_partitioning = false, compression = "
        f"'none', max_line_size = {limits.MAX_LINE_BYTES}, "
        f"buffer_size = {_BUFFER_BYTES}, columns = {{{types}}}) "
        f"WHERE CASE {guard}WHEN c0 > ' ~' THEN TRUE ELSE trim(concat({', '.join(names)})) <> '' END)"
    )


@contextmanager
def create_spool_directory(engine: Engine) -> Iterator[Path]:
    with TemporaryDirectory(dir=require_duckdb_engine(engine).temp_directory) as directory:
        yield Path(directory)


def spool_rows(path: Path, rows: Iterable[Sequence[object]], width: int) -> str:
    with path.open("w", encoding="utf-8", newline="") as file:
        # DuckDB infers the line terminator from the first line break, even within a value, so a header comes first.
        csv.writer(file).writerows(itertools.chain([range(width)], rows))
    return build_csv_relation(path, width)


def find_value_location(rows: NumberedRows, unit: str, column: Column, value: str) -> str:
    index = int(re.findall(r"\bc(\d+)", column.sql)[0])
    return next((f"{unit} {number:,}" for number, row in rows if row[index].strip() == value.strip()), "")
