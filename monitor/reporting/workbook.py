"""Renders tables as an Excel workbook, with one sheet per table."""

import io
import math
from collections.abc import Iterable
from typing import Any

import xlsxwriter

from monitor.core import formatting
from monitor.reporting import export_tables, palette
from monitor.schemas.report import ReportData

_CELL_FORMATS: dict[export_tables.ColumnType, dict[str, Any]] = {
    "text": {"num_format": "@", "text_wrap": True},
    "date": {"num_format": "yyyy-mm-dd"},
    "timestamp": {"num_format": 'yyyy-mm-dd hh:mm "UTC"'},
    "flag": {},
    "integer": {"num_format": "#,##0"},
    "count": {"num_format": "#,##0"},
    "share": {"num_format": "0.0%"},
    "decimal": {"num_format": "#,##0.0000"},
    "amount": {"num_format": "#,##0.00"},
}
_HEADER_FORMAT = {"bold": True, "bg_color": palette.STATUS_BACKGROUNDS["pending"], "bottom": 1}
_MIN_COLUMN_WIDTH, _MAX_COLUMN_WIDTH = 11, 70
_TIMESTAMP_LENGTH = len("yyyy-mm-dd hh:mm UTC")


def render_workbook(report: ReportData) -> bytes:
    result = report.result
    summary, *other_tables = export_tables.build_export_tables([result])
    tables = [summary, export_tables.build_trend_table(report), *other_tables]
    if report.audit_trail:
        tables += export_tables.build_audit_tables({(result.model, result.period): report.audit_trail})
    return render_tables(f"{result.model} {result.period}", [table for table in tables if table.rows])


def render_tables(title: str, tables: Iterable[export_tables.ExportTable]) -> bytes:
    """Return a workbook with a sheet for each of `tables`. One that has rows omits its empty columns."""
    output = io.BytesIO()
    with xlsxwriter.Workbook(output, {"in_memory": True, "remove_timezone": True}) as workbook:
        workbook.set_properties({"title": title})
        for table in tables:
            _add_sheet(workbook, table)
    return output.getvalue()


def _add_sheet(workbook: Any, table: export_tables.ExportTable) -> None:
    sheet = workbook.add_worksheet(formatting.capitalize_first(table.name.replace("_", " ")))
    header_format = workbook.add_format(_HEADER_FORMAT)
    columns = [(*column, [row[index] for row in table.rows]) for index, column in enumerate(table.columns.items())]
    non_empty_columns = [
        column for column in columns if not table.rows or any(value is not None for value in column[2])
    ]
    for column_index, (name, column_type, values) in enumerate(non_empty_columns):
        cell_format = workbook.add_format({**_CELL_FORMATS[column_type], "valign": "top"})
        max_length = max((len(value) for value in values if isinstance(value, str)), default=0)
        max_length = _TIMESTAMP_LENGTH if column_type == "timestamp" else max_length
        # The header shares its cell with the filter's button.
        sheet.set_column(
            column_index, column_index, min(max(_MIN_COLUMN_WIDTH, len(name) + 4, max_length + 2), _MAX_COLUMN_WIDTH)
        )
        sheet.write_string(0, column_index, name, header_format)
        for row_index, value in enumerate(values, 1):
            if isinstance(value, str):
                sheet.write_string(row_index, column_index, _escape_rich_text(value), cell_format)
            elif value is not None and (not isinstance(value, float) or math.isfinite(value)):
                sheet.write(row_index, column_index, value, cell_format)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(table.rows), len(non_empty_columns) - 1)


def _escape_rich_text(text: str) -> str:
    """Append a space to text in <r> tags, which XlsxWriter would otherwise write as unescaped XML."""
    return f"{text} " if text.startswith("<r>") and text.endswith("</r>") else text
