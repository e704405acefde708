"""SAS data sets."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path

from monitor.engines.protocol import Engine
from monitor.errors import InputError, import_extra
from monitor.sources import spooling
from monitor.sources.formats import FileFormat
from monitor.sources.table import ReadHints, Table, validate_column_count

_CHUNK_CELL_COUNT = 2_000_000
# pyreadstat scans the rows before each chunk, at under 1% of the cost of converting them. With a bounded number of
# chunks, the total time is linear in the size of the file.
_MAX_CHUNK_COUNT = 100
_EPOCH = datetime(1960, 1, 1)  # noqa: DTZ001 - SAS stores no time zone
# A SAS date is a number of days or seconds that only its format identifies. pyreadstat recognizes few of the formats,
# takes DTDATE for days, and fails the whole file for one value out of range. The first matching pattern applies.
_CONVERTERS: dict[str, Callable[[float], object]] = {
    r"DT(DATE|MONYY|WKDATX|YEAR|YYQC)|DATETIME|(DATE|MDY)AMPM|NLDATM[A-Z]*|(E|B|IS)8601D[NTXZ]": (
        lambda seconds: _EPOCH + timedelta(seconds=seconds)
    ),
    r"(MONYY|YYMON|YYMM|MMYY|YYQ|DDMMYY|MMDDYY|WORDDAT|WEEKDAT|YYWEEK|NLDATE)[A-Z]*|DATE|(E|B|IS)8601DA": (
        lambda days: (_EPOCH + timedelta(days=days)).date()
    ),
    r"TIME(AMPM)?|HHMM|TOD|(E|B|IS)8601TM": lambda seconds: (_EPOCH + timedelta(seconds=seconds)).time(),
}


@contextmanager
def open_sas(path: Path, name: str, engine: Engine, hints: ReadHints) -> Iterator[Table]:
    pyreadstat = import_extra("pyreadstat", "sas", name)

    def read_rows() -> Iterator[tuple[str, ...]]:
        chunk_row_count = max(_CHUNK_CELL_COUNT // len(header), metadata.number_rows // _MAX_CHUNK_COUNT + 1)
        for offset in range(0, metadata.number_rows, chunk_row_count):
            chunk, _ = pyreadstat.read_sas7bdat(
                str(path),
                row_offset=offset,
                row_limit=chunk_row_count,
                disable_datetime_conversion=True,
                output_format="dict",
            )
            columns = (_format_cells(cells, metadata.original_variable_types[key]) for key, cells in chunk.items())
            yield from zip(*columns, strict=True)

    with spooling.create_spool_directory(engine) as spool_directory:
        try:
            _, metadata = pyreadstat.read_sas7bdat(str(path), metadataonly=True, output_format="dict")
            header = metadata.column_names
            validate_column_count(name, len(header))
            relation = spooling.spool_rows(spool_directory / "sas.csv", read_rows(), len(header))
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
            problem = "it is damaged, cut off, or not a SAS data set"
            raise InputError(name, problem, "Export it again, whole.", details=f"({error})") from error
        yield Table(
            name,
            relation,
            spooling.build_text_columns(header),
            locate_value=lambda column, value: spooling.find_value_location(
                enumerate(read_rows(), 1), "row", column, value
            ),
        )


def _format_cells(cells: Iterable[object], sas_format: str | None) -> Iterator[str]:
    """Return a column's values as text. A number that is out of the range of its date format stays a number."""
    patterns = (pattern for pattern in _CONVERTERS if re.fullmatch(rf"({pattern})[\d.]*", (sas_format or "").upper()))
    if (pattern := next(patterns, None)) is None:
        return map(spooling.format_cell, cells)

    def format_date(cell: object) -> str:
        with suppress(OverflowError, ValueError):
            cell = _CONVERTERS[pattern](cell) if isinstance(cell, float) else cell
        return spooling.format_cell(cell)

    return map(format_date, cells)


FORMAT = FileFormat({".sas7bdat": 30}, open_sas)
