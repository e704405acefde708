"""Renders a committee pack as HTML and as a workbook. The sheet and column names are a public format."""

from collections.abc import Iterator
from dataclasses import replace

from monitor.core.periods import format_period
from monitor.reporting import export_tables, pack_content
from monitor.reporting.export_tables import Columns, ExportTable, Row
from monitor.reporting.html import render_page
from monitor.reporting.overview import format_reason_sentence, list_summary_metrics, select_newest_evidence
from monitor.reporting.workbook import render_tables
from monitor.schemas.pack import Pack, PackChapter
from monitor.version import VERSION

# fmt: off
_PACK_COLUMNS: Columns = {"period": "text", "issued_at": "timestamp", "models": "integer", "version": "text"}
_SUMMARY_COLUMNS: Columns = {
    "model": "text", "owner": "text", "status": "text", "previous_status": "text", "since": "text", "reason": "text",
    "latest_outcomes": "text", "metrics_period": "text", "metrics_horizon": "text",
}
_SUMMARY_END_COLUMNS: Columns = {
    "score_psi": "decimal", "open_alerts": "integer", "frequency": "text", "periods": "integer",
    "missing_periods": "integer", "unsigned_periods": "integer", "description": "text",
}
_CHANGE_COLUMNS: Columns = {"model": "text", "kind": "text", "description": "text", "compared_with": "text"}
_ACTION_COLUMNS: Columns = {"model": "text", "owner": "text", "level": "text", "finding": "text", "action": "text"}
_ALERT_COLUMNS: Columns = {
    "model": "text", "level": "text", "check": "text", "subject": "text", "message": "text",
    "acknowledged_by": "text", "acknowledged_at": "timestamp", "acknowledgement": "text",
}
# fmt: on
# The export tables of the reviewed periods. The others have several rows for each feature or curve point.
_RESULT_TABLES = ("metrics", "windows", "horizons", "grades", "classes", "deciles", "files", "settings")


def render_pack_html(pack: Pack) -> str:
    return render_page("pack.html", pack=pack, content=pack_content, version=VERSION)


def render_pack_workbook(pack: Pack) -> bytes:
    chapters = pack.chapters
    results = [result for chapter in chapters for result in chapter.results]
    trails = {(chapter.model, period): trail for chapter in chapters for period, trail in chapter.trails.items()}
    about = {"period": pack.period, "issued_at": pack.issued_at, "models": len(chapters), "version": VERSION}
    names = (name for name in export_tables.list_table_names() if name in _RESULT_TABLES)
    result_tables = (export_tables.build_export_table(name, results) for name in names)
    tables = [
        _build_summary_table(pack),
        ExportTable.from_rows("changes", _CHANGE_COLUMNS, _build_change_rows(pack)),
        ExportTable.from_rows("actions", _ACTION_COLUMNS, _build_action_rows(pack)),
        ExportTable.from_rows("open_alerts", _ALERT_COLUMNS, _build_alert_rows(pack)),
        *export_tables.build_audit_tables(trails),
        replace(export_tables.build_export_table("summary", results), name="periods"),
        *(table for table in result_tables if table.rows),
        ExportTable.from_rows("pack", _PACK_COLUMNS, [about]),
    ]
    return render_tables(f"Committee pack for {format_period(pack.period)}", tables)


def _build_summary_table(pack: Pack) -> ExportTable:
    """Return a row for each model, with three columns for each summary metric of any model's task."""
    metric_columns: Columns = {}
    for chapter in pack.chapters:
        for name in list_summary_metrics(chapter.overview.task):
            metric_columns |= {name: "decimal", f"{name}_baseline": "decimal", f"{name}_change": "share"}
    columns = _SUMMARY_COLUMNS | metric_columns | _SUMMARY_END_COLUMNS
    return ExportTable.from_rows("summary", columns, map(_build_summary_row, pack.chapters))


def _build_summary_row(chapter: PackChapter) -> Row:
    overview, status = chapter.overview, chapter.overview.status
    row: Row = {
        "model": chapter.model,
        "owner": overview.owner,
        "status": chapter.record.status or pack_content.NO_DATA,
        "previous_status": chapter.previous and (chapter.previous.status or pack_content.NO_DATA),
        "open_alerts": len(status.alerts),
        "frequency": chapter.frequency,
        "periods": len(chapter.periods),
        "missing_periods": len(chapter.missing_periods),
        "unsigned_periods": len(pack_content.list_unsigned_periods(chapter)),
        "description": overview.description,
    }
    if not chapter.periods:
        return row | {"reason": pack_content.describe_absence(chapter)}
    evidence = select_newest_evidence(overview)
    comparisons = evidence.latest.changes if evidence.latest else {}
    for name in comparisons.keys() & list_summary_metrics(overview.task):
        comparison = comparisons[name]
        row |= {name: comparison.value, f"{name}_baseline": comparison.baseline, f"{name}_change": comparison.change}
    return row | {
        "since": status.since,
        "reason": format_reason_sentence(status),
        "latest_outcomes": status.latest_outcomes,
        "metrics_period": evidence.latest and evidence.latest.period,
        "metrics_horizon": evidence.horizon,
        "score_psi": overview.points[-1].score_psi,
    }


def _build_change_rows(pack: Pack) -> Iterator[Row]:
    for chapter in pack.chapters:
        compared_with = chapter.previous and pack_content.describe_comparison(chapter.previous)
        for change in pack_content.list_changes(chapter):
            yield {"model": chapter.model, **change._asdict(), "compared_with": compared_with}
    for record in pack.removed:
        compared_with = pack_content.describe_comparison(record)
        yield {"model": record.model, **pack_content.REMOVAL._asdict(), "compared_with": compared_with}


def _build_action_rows(pack: Pack) -> Iterator[Row]:
    for chapter in pack.chapters:
        for action in pack_content.list_actions(chapter):
            yield {"model": chapter.model, "owner": chapter.overview.owner, **action._asdict()}


def _build_alert_rows(pack: Pack) -> Iterator[Row]:
    for chapter in pack.chapters:
        for alert in chapter.overview.status.alerts:
            row = {"model": chapter.model, **vars(alert)}
            if event := chapter.overview.acknowledgements.get(alert.key):
                row |= {
                    "acknowledged_by": event.actor,
                    "acknowledged_at": event.happened_at,
                    "acknowledgement": event.note,
                }
            yield row
