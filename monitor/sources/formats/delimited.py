"""CSV and TSV files, plain or gzipped."""

import codecs
import csv
import gzip
import itertools
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

from monitor.core import formatting, limits
from monitor.engines import sql
from monitor.engines.protocol import Engine
from monitor.errors import InputError
from monitor.sources import spooling
from monitor.sources.formats import FileFormat, _damage, _encoding, _headers
from monitor.sources.table import ReadHints, Table, validate_column_count

_DELIMITERS = ",;\t|"
_BLOCK_BYTES = 2**20
_EXPORT_HINT = "Export the file again, whole."
_ENCODING_HINT = 'Save it as UTF-8 CSV, or set encoding to the one it has, such as "cp1251".'


@contextmanager
def open_delimited(path: Path, name: str, engine: Engine, hints: ReadHints) -> Iterator[Table]:
    with _translate_read_errors(name), spooling.create_spool_directory(engine) as spool_directory:
        file = _inspect_file(path, name, hints)
        width = len(file.header)
        utf8_path = path if file.is_plain else spool_directory / "utf8.csv"
        if not file.is_plain:
            with file.open_body() as body, utf8_path.open("w", encoding="utf-8", newline="") as utf8_file:
                shutil.copyfileobj(body, utf8_file)
        summary = _damage.summarize_bytes(utf8_path)
        if summary.has_nul:
            with file.open_body() as body:
                lines = iter(partial(body.readline, _BLOCK_BYTES), "")
                _reject_nul(name, enumerate(lines, file.header_line_number + 1))
        if not _is_gzipped(path):  # gzip has its own check for truncation
            _reject_truncated(file, utf8_path)
        relation = spooling.build_csv_relation(
            utf8_path, width, file.delimiter, has_header=file.is_plain, suspect_sql=file.build_suspect_sql(summary)
        )
        table = Table(
            name,
            relation,
            spooling.build_text_columns(file.header),
            locate_value=lambda column, value: spooling.find_value_location(file.read_rows(), "line", column, value),
            assumes_integer_ids=True,
            has_semicolons=file.delimiter == ";",
            has_header=file.has_header,
        )

        def read_with_python() -> Table:
            rows = (row for _, row in file.read_rows())
            validated_relation = spooling.spool_rows(spool_directory / "validated.csv", rows, width)
            return replace(table, relation=validated_relation, assumes_integer_ids=False)

        yield replace(table, read_fallback=read_with_python)


@dataclass(frozen=True)
class _DelimitedFile:
    path: Path
    name: str
    encoding: str
    delimiter: str
    header: list[str]
    header_line_number: int  # of the header's last line
    has_header: bool  # whether `header` is demonstrably one
    first_line: str

    @cached_property
    def is_plain(self) -> bool:
        """Whether DuckDB can read the file without conversion."""
        is_utf8 = codecs.lookup(self.encoding).name in ("ascii", "utf-8", "utf-8-sig")
        # When it skips a header with misplaced quotes, DuckDB can skip rows too.
        has_plain_header = self.header_line_number == 1 and _has_valid_quotes(self.first_line, self.delimiter)
        has_plain_header &= self.first_line.count(self.delimiter) >= len(self.header) - 1
        return is_utf8 and has_plain_header and not _is_gzipped(self.path)

    @cached_property
    def min_width(self) -> int:
        """The number of fields that a row must have: the header's, less its trailing unnamed ones."""
        unnamed = itertools.takewhile(lambda name: not name.strip(), reversed(self.header))
        return len(self.header) - len(list(unnamed))

    def build_suspect_sql(self, summary: _damage.ByteSummary) -> str:
        """Return a cheap SQL condition for rows that DuckDB accepts but `read_rows` may reject.

        Those are a repeated header, and a multi-line record with enough delimiters in its values for a second row.
        """
        index, name = next(((index, name) for index, name in enumerate(self.header) if name.strip()), (0, ""))
        conditions = [f"c{index} = {sql.quote_string(bom + name)}" for bom in ("", "\ufeff")]
        if summary.has_unbalanced_quotes:
            values = f"concat({', '.join(f'c{index}' for index in range(len(self.header)))})"
            line_break = ord("\n" if summary.has_line_feed else "\r")
            has_row = f"len(string_split({values}, {sql.quote_string(self.delimiter)})) >= {self.min_width}"
            conditions.append(f"CASE WHEN contains({values}, chr({line_break})) THEN {has_row} END")
        return " OR ".join(conditions)

    def reject_merged_rows(self, record: list[str], first_line: int, last_line: int) -> None:
        is_data = first_line > self.header_line_number
        if last_line > first_line and _damage.contains_merged_rows(record, self.delimiter, self.min_width, is_data):
            problem = f"a stray quotation mark merges the rows up to line {last_line:,} into one value"
            hint = "Export the file again, with quotes around values that contain one, and those within doubled."
            raise InputError(self.name, problem, hint, location=f"line {first_line:,}")

    @contextmanager
    def open_body(self) -> Iterator[IO[str]]:
        """Open the file as text, positioned after the header."""
        with _get_opener(self.path)(self.path, "rt", encoding=self.encoding) as file:
            for _ in range(self.header_line_number):
                file.readline()
            yield file

    def read_rows(self) -> Iterator[_headers.NumberedRow]:
        """Yield the data rows with their line numbers. Raise InputError at the first malformed one."""
        return _headers.reject_repeated_header(self.name, "line", self.header, self._parse_rows())

    def _parse_rows(self) -> Iterator[_headers.NumberedRow]:
        width, last_line = len(self.header), self.header_line_number
        with self.open_body() as body:
            reader = _create_reader(body, self.delimiter, strict=True)
            try:
                for row in reader:
                    first_line, last_line = last_line + 1, self.header_line_number + reader.line_num
                    self.reject_merged_rows(row, first_line, last_line)
                    if not "".join(row).strip(" \t\x1a"):
                        continue
                    if len(row) < self.min_width or "".join(row[width:]).strip():
                        problem = f"it has {formatting.format_quantity(len(row), 'field')} where the header has {width}"
                        hint = "The file is ragged or cut off, or a value holds the separator without quotes."
                        raise InputError(self.name, problem, f"{hint} {_EXPORT_HINT}", location=f"line {last_line:,}")
                    yield last_line, (row + [""] * (width - self.min_width))[:width]
            except csv.Error as error:
                location = f"line {self.header_line_number + reader.line_num:,}"
                problem = f"a quotation mark is out of place, or the file is cut off ({error})"
                raise InputError(self.name, problem, _EXPORT_HINT, location=location) from error


def _inspect_file(path: Path, name: str, hints: ReadHints) -> _DelimitedFile:
    """Determine the file's encoding, delimiter and header from its first lines."""
    encoding = hints.encoding or _require_encoding(path, name)
    lines = _read_first_lines(path, name, encoding)
    candidates = []
    for delimiter in _DELIMITERS:
        reader = _create_reader(lines, delimiter, strict=False)
        head = [(reader.line_num, row) for row in reader]
        if _omits_row_name_header(lines, [row for _, row in head]):
            head[0][1].insert(0, "")
        index, match_count = _headers.find_header([row for _, row in head], hints.names)
        candidates.append(((match_count, len(head[index][1])), delimiter, head, index))
    _, delimiter, head, index = max(candidates, key=lambda candidate: candidate[0])
    header_line_number, header = head[index]
    validate_column_count(name, len(header))
    has_header = _headers.verify_header(name, "line", head, index, hints.names)
    file = _DelimitedFile(path, name, encoding, delimiter, header, header_line_number, has_header, lines[0])
    first_line = 1
    for last_line, row in head[: index + 1]:
        file.reject_merged_rows(row, first_line, last_line)
        first_line = last_line + 1
    return file


def _omits_row_name_header(lines: Sequence[str], rows: Sequence[list[str]]) -> bool:
    """Return whether each row starts with a quoted row number that has no field in the header, as in R's tables."""
    body = list(filter(None, rows[1:]))
    return (
        all(line.startswith('"') for line in lines if line.strip())
        and {len(row) for row in body} == {len(rows[0]) + 1}
        and len({row[0] for row in body}) == len(body)
        # Otherwise the extra field may come from a separator at the end of each row.
        and any(row[-1] for row in body)
        # R quotes no other number. If all are quoted, the field without a name may be any.
        and all(row[0].isdigit() for row in body)
        and lines[1].count('"') < 2 * len(body[0])
    )


def _require_encoding(path: Path, name: str) -> str:
    with _get_opener(path)(path, "rb") as file:
        sample = _encoding.read_sample(file)
    encoding = _encoding.detect_encoding(sample)
    if encoding is None or (codecs.lookup(encoding).name == "cp1252" and _damage.is_mojibake(sample.decode(encoding))):
        raise InputError(name, "it is not text in UTF-8, UTF-16 or Windows-1252", _ENCODING_HINT)
    return encoding


def _read_first_lines(path: Path, name: str, encoding: str) -> list[str]:
    with _get_opener(path)(path, "rt", encoding=encoding) as file:
        lines = [file.readline(limits.MAX_LINE_BYTES) for _ in range(_headers.HEAD_ROW_COUNT)]
    lines[0] = lines[0].removeprefix("\ufeff")
    if any(len(line) >= limits.MAX_LINE_BYTES for line in lines):
        raise InputError(name, f"a line is longer than {limits.MAX_LINE_BYTES:,} characters", "Is it a CSV file?")
    if not any(map(str.strip, lines)):
        raise InputError(name, "it is empty, without even a header", _EXPORT_HINT)
    _reject_nul(name, enumerate(lines, 1))
    return lines


def _create_reader(lines: Iterable[str], delimiter: str, strict: bool) -> Any:
    # The csv module has only a process-wide limit, so it is raised and never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _has_valid_quotes(line: str, delimiter: str) -> bool:
    try:
        list(_create_reader([line], delimiter, strict=True))
    except csv.Error:
        return False
    return True


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _get_opener(path: Path) -> Callable[..., Any]:
    return gzip.open if _is_gzipped(path) else open


def _reject_nul(name: str, lines: Iterable[tuple[int, str]]) -> None:
    if line_number := next((line_number for line_number, line in lines if "\0" in line), None):
        problem = "it contains NUL bytes, so the file is only partly written or is not text"
        raise InputError(name, problem, _EXPORT_HINT, location=f"line {line_number:,}")


def _reject_truncated(file: _DelimitedFile, utf8_path: Path) -> None:
    """Raise InputError if the file ends, without a line break, in a field that the rows before show to be partial."""
    with utf8_path.open("rb") as binary_file:
        binary_file.seek(max(0, utf8_path.stat().st_size - _BLOCK_BYTES))
        tail = binary_file.read()
    if tail.endswith((b"\n", b"\r", b'"')):
        return
    # The first line is the header, or is partial. Latin-1 maps each byte to a character, so prefixes compare alike.
    lines = [line.decode("latin-1") for line in tail.splitlines()[1:]]
    rows, width = list(_create_reader(lines, file.delimiter, strict=False)), len(file.header)
    if rows and len(rows[-1]) == width and "".join(rows[-1]).strip():
        if _damage.is_truncated(rows[-1][-1], [row[-1] for row in rows[:-1] if len(row) == width]):
            problem = "it is cut off: its last line has no line break, and ends with only the start of a value"
            raise InputError(file.name, problem, f"{_EXPORT_HINT} If it is complete, end it with a line break.")


@contextmanager
def _translate_read_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(name, "the gzip archive is damaged or cut off", _EXPORT_HINT) from error
    except UnicodeError as error:
        problem = "it is cut off, mixes encodings, or has another encoding than expected"
        raise InputError(name, problem, _ENCODING_HINT) from error


# A .txt file is often not data, so it has the lowest preference of all.
FORMAT = FileFormat({".csv": 20, ".tsv": 21, ".csv.gz": 22, ".tsv.gz": 23, ".txt": 100}, open_delimited)
