"""Writes the files of `Monitor.report`, `Monitor.pack` and `Monitor.export`."""

import logging
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from monitor.api.period_lookup import PeriodLookup, parse_span
from monitor.config import Config, ModelConfig
from monitor.core.files import write_atomically
from monitor.core.periods import get_frequency
from monitor.core.spans import is_shorter
from monitor.errors import MonitorError, UsageError, format_redacted
from monitor.pipeline import planner, publishing
from monitor.pipeline.executor import execute_steps
from monitor.pipeline.overview import read_report, read_report_contexts
from monitor.pipeline.pages import publish_pages
from monitor.schemas.pack import Pack
from monitor.schemas.report import ReportContext, ReportData
from monitor.schemas.result import ResultDocument
from monitor.store import Store
from monitor.store.lease import StoreLease

log = logging.getLogger("monitor")


class ReportRequest(NamedTuple):
    """A report to write."""

    report: ReportData
    directory: Path
    context: ReportContext | None = None  # set only in the period's own directory, where links resolve


def read_reports(
    store: Store, config: Config, models: Sequence[str], period: str | None, out: str | Path | None
) -> list[ReportRequest]:
    """Return the current reports of `models` for `period`. Log a warning for each model that has none."""
    requests, errors = [], []
    for name in models:
        lookup = PeriodLookup(store.results, name, config.models[name])
        try:
            labels = lookup.find_current_periods(period)
        except UsageError as error:
            errors.append(str(error))
            continue
        contexts = read_report_contexts(store, lookup.model_name)
        for label in labels:
            report = read_report(store, lookup.model_name, label, contexts[label])
            if out is None:
                directory = publishing.get_report_directory(config, lookup.model_name, label)
                requests.append(ReportRequest(report, directory, contexts[label]))
            else:
                is_span = _selects_several_periods(period, config.models[name])
                directory = Path(out, lookup.model_name if len(models) > 1 else "", label if is_span else "")
                requests.append(ReportRequest(report, directory))
    if not requests:
        raise UsageError(" ".join(dict.fromkeys(errors)))
    for message in dict.fromkeys(errors):
        log.warning("%s", message)
    return requests


def read_revision(
    store: Store, config: Config, model: str, period: str | None, revision: int, out: str | Path | None
) -> ReportRequest:
    """Return one revision's report. Its default directory is its own, so that the current files stay."""
    lookup = PeriodLookup(store.results, model, config.models[model])
    label = lookup.find_issued_period(period, revision)
    default_directory = publishing.get_report_directory(config, lookup.model_name, label) / f"revision-{revision}"
    report = store.results.get_report_data(lookup.model_name, label, revision)
    return ReportRequest(report, default_directory if out is None else Path(out))


def write_reports(requests: Sequence[ReportRequest], with_pdf: bool, progress: Callable[[str], None]) -> list[Path]:
    """Write each report's HTML, result.json, workbook and optionally a PDF. Return their paths."""
    from monitor.reporting.html import render_report
    from monitor.reporting.pdf import render_pdf
    from monitor.reporting.workbook import render_workbook

    paths = []
    for report, directory, context in requests:
        progress(f"{report.result.model}: writing the report for {report.result.period}")
        contents = publishing.render_report_files(report, context) | {publishing.WORKBOOK_FILE: render_workbook(report)}
        if with_pdf:
            contents[publishing.PDF_FILE] = render_pdf(render_report(report))
        paths += _write_files(directory, contents)
    return paths


def refresh_pages(config: Config, model: str, progress: Callable[[str], None]) -> None:
    """Show a new record of `model` in the reports directory. A failure is only logged, since the record is saved."""
    try:
        with StoreLease(config, progress) as lease:
            steps = planner.plan_reports(config, lease, [model], progress)
            execute_steps(steps, lambda: nullcontext(lease.acquire()))
            errors = list(publish_pages(config, lease).values())
    except MonitorError as error:
        errors = [error]
    for failure in errors:
        log.warning("The record is saved, but only the next run can update the pages. %s", format_redacted(failure))


def write_pack(pack: Pack, output_directory: Path, with_pdf: bool) -> list[Path]:
    """Write the pack as HTML, as a workbook and optionally as a PDF. Return the paths."""
    from monitor.reporting.pack import render_pack_html, render_pack_workbook
    from monitor.reporting.pdf import render_pdf

    html = render_pack_html(pack)
    contents = {"pack.html": html.encode(), "pack.xlsx": render_pack_workbook(pack)}
    if with_pdf:
        contents["pack.pdf"] = render_pdf(html)
    return _write_files(output_directory, contents)


def read_results(store: Store, models: Sequence[str]) -> list[ResultDocument]:
    """Return the current result of every period of `models`. Raise `UsageError` if there is none."""
    results = [
        store.results.get_result(model, period) for model in models for period in store.results.get_result_states(model)
    ]
    if not results:
        raise UsageError("There are no results yet. `monitor run` creates them.")
    return results


def write_export(results: Sequence[ResultDocument], output_directory: Path, file_format: str) -> list[Path]:
    """Write one file per export table, as "csv" or "parquet". Return their paths."""
    from monitor.reporting import export, export_tables

    if file_format not in export.RENDERERS:
        raise UsageError(f'format must be "csv" or "parquet"; got {file_format!r}.')
    render_table = export.RENDERERS[file_format]
    return _write_files(
        output_directory,
        {f"{table.name}.{file_format}": render_table(table) for table in export_tables.build_export_tables(results)},
    )


def _selects_several_periods(period: str | None, model: ModelConfig) -> bool:
    return period is not None and is_shorter(model.frequency, get_frequency(parse_span(period, model.date_order)))


def _write_files(output_directory: Path, contents: dict[str, bytes]) -> list[Path]:
    for name, content in contents.items():
        write_atomically(output_directory / name, content)
    return [output_directory / name for name in contents]
