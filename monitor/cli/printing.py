"""The text output of the commands. Lines are never wrapped, so that logs can be searched."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from monitor.cli.app import format_error
from monitor.core.formatting import format_count, format_list, format_number, format_quantity
from monitor.schemas.result import SEVERITY

if TYPE_CHECKING:
    from monitor.api.evaluation import Evaluation
    from monitor.api.loads import LoadEntry
    from monitor.api.setup_check import ProbeResult
    from monitor.schemas.alerts import AlertRecord
    from monitor.schemas.commands import BaselineEntry, PruneSummary, RunSummary
    from monitor.schemas.status import ModelStatus, PeriodStatus

_STATUS_COLOURS = {"green": "green", "pending": "blue", "amber": "yellow", "red": "red"}
_MAX_PERIODS, _MAX_STATUS_PERIODS = 24, 6
_ALERT_INDENT = " " * 27


def print_line(text: str = "", status: str | None = None, to_stderr: bool = False) -> None:
    """Print `text`, with the word for `status` in colour. Control characters, as from a file, become spaces."""
    text = "".join(character if character.isprintable() else " " for character in text)
    if status:
        text = text.replace(status.title(), typer.style(status.title(), fg=_STATUS_COLOURS[status], bold=True), 1)
    typer.echo(text, err=to_stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], text_column_count: int = 1) -> None:
    """Print a table whose first `text_column_count` columns are left-aligned, and the others right-aligned."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (
            cell.ljust(widths[index]) if index < text_column_count else cell.rjust(widths[index])
            for index, cell in enumerate(line)
        )
        print_line("  ".join(cells).rstrip())


def print_run_summary(summary: "RunSummary") -> None:
    for model, model_status in summary.models.items():
        result = summary.work[model]
        loaded = format_quantity(len(result.loaded), "source")
        evaluated = format_quantity(len(result.evaluated), "period")
        activity = f"{loaded} loaded, {evaluated} evaluated" if result.loaded or result.evaluated else "nothing new"
        _print_state(model_status)
        print_line(f"  This run: {activity}")
        _print_periods([status for status in model_status.periods if status.period in result.evaluated])
        if result.is_look_back:
            print_line(
                "  --as-of is before an earlier run's date, so no alert was changed and no notification was sent. "
                "The next run brings the reports up to date."
            )
    if summary.sent:
        print_line(f"Sent {format_quantity(summary.sent, 'notification')}.")
    print_line(f"Reports: {summary.index}")


def print_run_errors(summary: "RunSummary") -> None:
    for model, model_status in summary.models.items():
        for error in summary.work[model].errors:
            print_line(f"Error: {model}: {format_error(error)}", to_stderr=True)
        for description in model_status.undelivered:
            print_line(f"Undelivered: {model}: {description}. The next run that sends will try it.", to_stderr=True)
        for description in model_status.rejected_recipients:
            hint = "Correct or remove this recipient."
            print_line(f"Warning: {model}: no longer retried: {description}. {hint}", to_stderr=True)


def print_demo_summary(summary: "RunSummary", directory: Path, description: str) -> None:
    print_line(description)
    for model_status in summary.models.values():
        _print_state(model_status)
        if len(summary.models) == 1:
            _print_periods(model_status.periods)
    print_run_errors(summary)
    print_line()
    worst = max(summary.models.values(), key=lambda model_status: SEVERITY[model_status.status])
    if worst.headline_period:
        print_line(f"Open this first: {summary.index.parent / worst.model / worst.headline_period / 'report.html'}")
    print_line(f"All models:      {summary.index}")
    print_line(f"The mail:        {directory.absolute() / 'mail'}")
    print_line(f"The config:      {directory.absolute() / 'config' / 'monitor.toml'}")


def print_status(model_statuses: Iterable["ModelStatus"]) -> None:
    for model_status in model_statuses:
        _print_state(model_status)
        _print_periods(model_status.periods, _MAX_STATUS_PERIODS)
        for description in model_status.undelivered:
            print_line(f"  Undelivered: {description}")
        for description in model_status.rejected_recipients:
            print_line(f"  No longer retried: {description}")


def print_alerts(records: Sequence["AlertRecord"], with_history: bool) -> None:
    for record in records:
        alert, scope = record.alert, " ".join(filter(None, [record.model, record.period]))
        line = f"{record.id:>4}  {alert.level.title():<5}  {record.state:<12}  {scope}: {alert.message}"
        print_line(line, alert.level)
        if record.period is None and record.state != "resolved":
            print_line(f"{_ALERT_INDENT}{alert.advice}")
        for event in record.history:
            if with_history or event.actor:
                actor = f" by {event.actor}" if event.actor else ""
                print_line(f"{_ALERT_INDENT}{event.happened_at:%Y-%m-%d %H:%M} UTC {event.event}{actor}: {event.note}")
    if not records:
        print_line("There are no alerts." if with_history else "There are no open alerts.")


def print_baselines(entries: Sequence["BaselineEntry"], was_adopted: bool) -> None:
    if not entries:
        print_line("There is no baseline yet. `monitor run` loads the first.")
        return
    rows = (
        (
            entry.model,
            str(entry.version),
            entry.since or "the start",
            f"{entry.adopted_at:%Y-%m-%d}",
            ", ".join(f"{file.name} ({file.rows:,} rows, {file.sha256[:8]})" for file in entry.files),
        )
        for entry in entries
    )
    print_table(("Model", "Version", "From", "Adopted", "Files"), rows, text_column_count=5)
    if was_adopted:
        print_line("The next `monitor run` evaluates the periods from then on against the newest version.")


def print_loads(entries: Sequence["LoadEntry"]) -> None:
    if not entries:
        print_line("Nothing is loaded yet. `monitor run` loads the files.")
        return
    rows = (
        (
            str(entry.id),
            entry.model,
            f"{entry.role} ({entry.horizon})" if entry.horizon else entry.role,
            entry.source,
            _format_periods(entry.periods) if entry.role in ("periods", "outcomes") else f"version {entry.periods[0]}",
            f"{entry.loaded_at:%Y-%m-%d %H:%M}",
            entry.state,
            format_count(entry.rows),
        )
        for entry in entries
    )
    print_table(("ID", "Model", "Role", "Source", "For", "Loaded (UTC)", "State", "Rows"), rows, text_column_count=7)


def print_prune_summary(summary: "PruneSummary") -> None:
    for model, result in summary.models.items():
        print_line(f"{model}: dropped {format_quantity(result.rows, 'row')}")
        if result.periods:
            print_line(f"  Pruned {_format_periods(result.periods)}")
        for period, reason in result.kept.items():
            print_line(f"  Kept {period}: {reason}")
    print_line(f"The store went from {summary.bytes_before / 1e6:,.1f} MB to {summary.bytes_after / 1e6:,.1f} MB.")


def print_paths(paths: Iterable[Path]) -> None:
    for path in paths:
        print_line(str(path))


def print_probes(probes: Iterable["ProbeResult"]) -> None:
    rows = (
        (probe.status, " ".join(filter(None, [probe.model, probe.subject])), format_error(probe.detail))
        for probe in probes
    )
    print_table(("Result", "Part", "Detail"), rows, text_column_count=3)


def print_evaluation(evaluation: "Evaluation") -> None:
    from monitor.reporting import text_tables

    sample = evaluation.sample
    events = "" if sample.events is None else f", {format_quantity(sample.events, 'event')}"
    print_line(f"{format_quantity(sample.rows, 'row')}, {sample.labelled:,} with an outcome{events}")
    for reason, row_count in evaluation.account.set_aside.items():
        print_line(f"Excluded: {format_quantity(row_count, 'row')} ({reason})")
    for note in evaluation.notes:
        print_line(f"Note: {note.message}")
    if sample.ks_cutoff is not None:
        print_line(f"KS peaks at a score of {format_number(sample.ks_cutoff)}")
    for header, *rows in text_tables.build_sample_tables(sample):
        print_line()
        print_table(header, rows)


def _print_periods(statuses: Sequence["PeriodStatus"], max_count: int = _MAX_PERIODS) -> None:
    if len(statuses) > max_count:
        print_line(f"  ({format_quantity(len(statuses) - max_count, 'earlier period')} not shown)")
    for status in statuses[-max_count:]:
        print_line(f"  {status.period}  {status.headline}", status.status)


def _print_state(model_status: "ModelStatus") -> None:
    print_line(f"{model_status.model}: {model_status.summary}", model_status.status)
    suffix = f" ({format_quantity(len(model_status.alerts), 'open alert')})" if model_status.alerts else ""
    print_line(f"  Now: {model_status.headline}{suffix}", model_status.status)


def _format_periods(periods: Sequence[str]) -> str:
    if len(periods) <= 2:
        return format_list(periods)
    return f"{format_quantity(len(periods), 'period')} from {periods[0]} to {periods[-1]}"
