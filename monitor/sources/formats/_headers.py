"""Classification of the rows of a CSV file or worksheet as titles, headers and data."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from monitor.core import limits
from monitor.core.bins import MISSING_VALUE_TOKENS, normalize_name
from monitor.errors import InputError

Row = Sequence[str]
NumberedRow = tuple[int, Row]
CellKind = Literal["missing", "number", "code", "text"]

# The rows to read for `find_header` and `verify_header`: titles, the header and some data below it.
HEAD_ROW_COUNT = 2 * limits.MAX_TITLE_ROWS

_NUMBER = re.compile(r"[-+−($€£ ]*[.,]?\d[\d.,'’ \u00a0\u202f]*([eE][-+]?\d+)?[-%)$€£ ]*")
_DIGIT = re.compile(r"\d")
_SINGLE_TABLE_HINT = "Export one table per file, with one header above all of its rows."


def classify_cell(cell: str) -> CellKind:
    """Return the kind of a cell. A code, such as an id or a date, is one word that contains a digit."""
    text = cell.strip()
    if text.lower() in MISSING_VALUE_TOKENS:
        return "missing"
    if _NUMBER.fullmatch(text):
        return "number"
    return "code" if " " not in text and _DIGIT.search(text) else "text"


def mask_digits(cell: str) -> str:
    return _DIGIT.sub("0", cell.strip())


def find_header(head: Sequence[Row], names: Iterable[str]) -> tuple[int, int]:
    """Return the index of the header in `head`, and how many of `names` it contains.

    If no row contains any, the header is the first row that has at least the most common number of cells.
    """
    expected, head = set(map(normalize_name, names)), head[: limits.MAX_TITLE_ROWS + 1]
    widths = [_count_filled_cells(row) for row in head]
    if not any(widths):
        return 0, 0
    usual_width = Counter(filter(None, widths)).most_common(1)[0][0]
    is_full = [width + _has_unnamed_index(row) >= usual_width for row, width in zip(head, widths, strict=True)]
    match_counts = [len(expected.intersection(map(normalize_name, row))) for row in head]
    header_index = max(range(len(head)), key=lambda index: (match_counts[index], is_full[index]))
    return header_index, match_counts[header_index]


def verify_header(source: str, unit: str, head: Sequence[NumberedRow], index: int, names: Iterable[str]) -> bool:
    """Return whether `head[index]` is demonstrably a header. Raise InputError if skipping to it would drop data.

    `unit` is "line" or "row", for the location in the error.
    """
    header_number, header = head[index]
    body = [row for _, row in head[index + 1 :] if _count_filled_cells(row)]
    columns = [[row[offset] for row in body if offset < len(row)] for offset in range(len(header))]
    column_kinds = [set(map(classify_cell, column)) - {"missing"} for column in columns]
    title_kinds = [tuple(map(classify_cell, row)) for _, row in head[:index]]
    header_names = _normalize_names(header)
    for position, (number, row) in enumerate(head[:index]):
        kinds = title_kinds[position]
        is_above_data = any("number" in below or "code" in below for below in title_kinds[position + 1 :])
        if is_above_data and _repeats_header(row, header_names):
            raise _make_second_header_error(source, f"{unit} {header_number:,}")
        if _is_data(kinds, column_kinds, is_repeated=title_kinds.count(kinds) > 1):
            problem = f"it holds data, but is above the header in {unit} {header_number:,}"
            raise InputError(source, problem, _SINGLE_TABLE_HINT, location=f"{unit} {number:,}")

    match_count = len(header_names.intersection(map(normalize_name, names)))
    if match_count >= 2:
        return True
    if any(map(_is_value, header, columns)):
        return False
    # A word above numbers or codes is evidence of a header, and so is an expected name. Either alone may be chance.
    label_count = sum(
        bool(kinds) and "text" not in kinds and classify_cell(cell) not in {"missing", *kinds}
        for cell, kinds in zip(header, column_kinds, strict=True)
    )
    return match_count + label_count >= 2


def reject_repeated_header(source: str, unit: str, header: Row, rows: Iterable[NumberedRow]) -> Iterator[NumberedRow]:
    """Yield `rows`, and raise InputError at one that repeats `header`, in any order and with any further columns."""
    names = _normalize_names(header)
    for number, row in rows:
        # Normalizing every cell would be slow, so only rows with a name among their first two cells are examined.
        if any(cell.strip("\ufeff ").casefold() in names for cell in row[:2]) and _repeats_header(row, names):
            raise _make_second_header_error(source, f"{unit} {number:,}")
        yield number, row


def _make_second_header_error(source: str, location: str) -> InputError:
    return InputError(
        source, "it is a second header, as if two tables were joined", _SINGLE_TABLE_HINT, location=location
    )


def _count_filled_cells(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _has_unnamed_index(row: Row) -> bool:
    """Return whether `row` could be a header whose first column has no name, as pandas and R write it.

    pandas names the columns of an array 0, 1 and so on.
    """
    numbers = [cell.strip() for cell in row if classify_cell(cell) == "number"]
    return _count_filled_cells(row) > 1 and not row[0].strip() and numbers == list(map(str, range(len(numbers))))


def _normalize_names(row: Row) -> set[str]:
    return {normalize_name(cell.lstrip("\ufeff")) for cell in row} - {""}


def _repeats_header(row: Row, names: set[str]) -> bool:
    shared = [name for name in names & _normalize_names(row) if classify_cell(name) != "number"]
    return 2 * len(shared) > len(names) and not any(
        classify_cell(cell) == "number" for cell in _normalize_names(row) - names
    )


def _is_value(cell: str, column: Row) -> bool:
    """Return whether `cell` looks like a value of `column` rather than its name."""
    return classify_cell(cell) == "number" or (bool(cell.strip()) and mask_digits(cell) in map(mask_digits, column))


def _is_data(kinds: Sequence[CellKind], column_kinds: Sequence[set[CellKind]], is_repeated: bool) -> bool:
    """Return whether a row above the header, with cells of these `kinds`, is data rather than a title."""
    filled = [kind for kind in kinds if kind != "missing"]
    number_count = filled.count("number")
    if number_count >= 2 and (is_repeated or 2 * number_count > len(filled)):
        return True  # even if its columns are not those of the header
    fits_columns = all(
        kind == "missing" or not expected or kind in expected
        for kind, expected in zip(kinds, column_kinds, strict=False)
    )
    is_wide = len(filled) >= min(2, len(column_kinds))
    return fits_columns and is_wide and ("number" in filled or "code" in filled)
