"""Parquet files, and directories of Parquet part files."""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from monitor.engines import sql
from monitor.engines.protocol import Engine, UnreadableError
from monitor.errors import InputError
from monitor.sources.file_names import is_ignored_name
from monitor.sources.formats import FileFormat
from monitor.sources.table import ReadHints, Table
from monitor.sources.typed_tables import build_typed_table, restore_column_names


@contextmanager
def open_parquet(path: Path, name: str, engine: Engine, hints: ReadHints) -> Iterator[Table]:
    paths_sql = ", ".join(sql.quote_string(glob.escape(str(file))) for file in list_files(path, name))
    try:
        fields = engine.fetch_rows(f"SELECT DISTINCT name, type FROM parquet_schema([{paths_sql}])")
        binary_names = {field_name for field_name, field_type in fields if field_type == "FIXED_LEN_BYTE_ARRAY"}
        relation = f"read_parquet([{paths_sql}], hive_partitioning = false, union_by_name = true)"
        table = build_typed_table(engine, name, relation, binary_names)
    except UnreadableError as error:
        raise InputError(name, "it is cut off, or is not a Parquet file", "Export it again, whole.") from error
    field_names = {field_name.strip() for field_name, _ in fields}
    names = [
        column.name if column.name in field_names else re.sub(r"_\d+$", "", column.name) for column in table.columns
    ]
    yield restore_column_names(table, names)


def list_files(path: Path, name: str) -> list[Path]:
    """Return the sorted part files under `path` if it is a directory, and otherwise `path` itself."""
    if not path.is_dir():
        return [path]
    if any(path.rglob("_delta_log")):
        problem = "it contains a Delta table, whose files also hold the rows of earlier versions"
        raise InputError(name, problem, "Name the table's own directory.")
    # Hive and Athena write part files without an extension.
    files = (file for file in path.rglob("*") if file.suffix.lower() in (*FORMAT.extensions, "") and file.is_file())
    part_files = sorted(file for file in files if not any(map(is_ignored_name, file.relative_to(path).parts)))
    if not part_files:
        raise InputError(name, "it is a directory without Parquet files", "Name the files, as in data/*.csv.")
    return part_files


FORMAT = FileFormat({".parquet": 10, ".pq": 11, ".parq": 12}, open_parquet)
