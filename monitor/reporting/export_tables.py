"""Results as tidy tables, for the workbook and the export. The table and column names are a public format."""

import importlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from monitor.schemas.audit import AuditTrail
from monitor.schemas.report import ReportData
from monitor.schemas.result import ResultDocument

# A count may be a sum of weights, a share is a fraction, and an amount has any scale.
ColumnType = Literal["text", "date", "timestamp", "flag", "integer", "count", "share", "decimal", "amount"]
Columns = dict[str, ColumnType]
Row = dict[str, Any]
RowBuilder = Callable[[ResultDocument], Iterator[Row]]

_KEY_COLUMNS: Columns = {"model": "text", "period": "text"}
ESTIMATE_COLUMNS: Columns = {"value": "decimal", "low": "decimal", "high": "decimal"}
# These are the names of the fields of `Decile` and `RegressionDecile`.
DECILE_COLUMNS: Columns = {
    "decile": "integer", "min_score": "decimal", "max_score": "decimal", "rows": "count", "events": "count",
    "non_events": "count", "event_rate": "share", "cumulative_rows": "share", "cumulative_events": "share",
    "cumulative_non_events": "share", "lift": "decimal", "cumulative_lift": "decimal", "ks": "decimal",
    "predicted": "decimal", "actual": "decimal",
}  # fmt: skip
_SIGNOFF_COLUMNS: Columns = {
    **_KEY_COLUMNS, "revision": "integer", "is_current": "flag", "status": "text", "by": "text",
    "signed_at": "timestamp", "decision": "text",
}  # fmt: skip
_REVISION_COLUMNS: Columns = {
    **_KEY_COLUMNS, "revision": "integer", "is_current": "flag", "status": "text", "issued_at": "timestamp",
    "cause": "text", "reason": "text", "supersedes": "integer", "headline": "text",
}  # fmt: skip
_TABLES: dict[str, tuple[Columns, RowBuilder]] = {}


@dataclass(frozen=True)
class ExportTable:
    name: str
    columns: Columns
    rows: list[tuple[Any, ...]]  # None where a value is unknown or does not apply

    @classmethod
    def from_rows(cls, name: str, columns: Columns, rows: Iterable[Mapping[str, Any]]) -> Self:
        """Create a table from rows keyed by column name. A column that a row omits is None."""
        return cls(name, columns, [tuple(map(row.get, columns)) for row in rows])


def list_table_names() -> list[str]:
    return list(_load_tables())


def build_export_table(name: str, results: Sequence[ResultDocument]) -> ExportTable:
    """Return the table `name`. Its columns do not depend on `results`; if it applies to none, it has no rows."""
    columns, build_rows = _load_tables()[name]
    rows = ({"model": result.model, "period": result.period, **row} for result in results for row in build_rows(result))
    return ExportTable.from_rows(name, _KEY_COLUMNS | columns, rows)


def build_export_tables(results: Sequence[ResultDocument]) -> list[ExportTable]:
    return [build_export_table(name, results) for name in _load_tables()]


def build_trend_table(report: ReportData) -> ExportTable:
    """Return one row per period of the report's trend, with a column for each metric."""
    columns: Columns = {
        **_KEY_COLUMNS,
        "status": "text",
        "outcomes": "text",
        "baseline_version": "integer",
        "rows": "integer",
        "score_psi": "decimal",
        **{metric: "decimal" for point in report.trend for metric in point.metrics},
    }
    rows = (
        {
            "model": report.result.model,
            "period": point.period,
            "status": point.status,
            "outcomes": point.outcomes,
            "baseline_version": point.baseline_version,
            "rows": point.rows,
            "score_psi": point.score_psi,
            **{metric: estimate.value for metric, estimate in point.metrics.items()},
        }
        for point in report.trend
    )
    return ExportTable.from_rows("trend", columns, rows)


def build_audit_tables(trails: Mapping[tuple[str, str], AuditTrail]) -> list[ExportTable]:
    """Return the tables `signoffs` and `revisions` of `trails`, which are keyed by model and period."""
    revisions = [
        ({"model": model, "period": period, **vars(revision), "is_current": revision is trail.current}, revision)
        for (model, period), trail in trails.items()
        for revision in trail.revisions
    ]
    signoff_rows = (row | vars(signoff) for row, revision in revisions for signoff in revision.signoffs)
    return [
        ExportTable.from_rows("signoffs", _SIGNOFF_COLUMNS, signoff_rows),
        ExportTable.from_rows("revisions", _REVISION_COLUMNS, (row for row, _ in revisions)),
    ]


def register_table(name: str, /, **columns: ColumnType) -> Callable[[RowBuilder], RowBuilder]:
    """Register a function that yields one result's rows. `model` and `period` are prepended to `columns`."""

    def register_builder(build_rows: RowBuilder) -> RowBuilder:
        _TABLES[name] = (columns, build_rows)
        return build_rows

    return register_builder


def _load_tables() -> dict[str, tuple[Columns, RowBuilder]]:
    for module in ("result_tables", "part_tables"):
        importlib.import_module(f"monitor.reporting.{module}")
    return _TABLES
