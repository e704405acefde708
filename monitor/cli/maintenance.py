"""The commands that export from the store or remove from it: report, export, prune and loads."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from monitor.cli import printing
from monitor.cli.app import ConfigOption, JsonOption, ModelOption, app, open_monitor, print_json
from monitor.core.files import DEFAULT_CONFIG


@app.command("report")
def write_report(
    config: ConfigOption = DEFAULT_CONFIG,
    model: ModelOption = None,
    period: Annotated[str | None, typer.Option("--period", metavar="PERIOD", help="Default: the newest.")] = None,
    output_directory: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="Default: the period's report directory.")
    ] = None,
    pdf: Annotated[bool, typer.Option("--pdf", help="Also write a PDF.")] = False,
    revision: Annotated[int | None, typer.Option(metavar="N", help="A revision from `monitor history`.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a period's report, result.json and Excel workbook from the store."""
    with open_monitor(config) as monitor:
        paths = monitor.report(model, period, out=output_directory, pdf=pdf, revision=revision)
    (print_json if as_json else printing.print_paths)(paths)


@app.command("export")
def export_results(
    config: ConfigOption = DEFAULT_CONFIG,
    model: ModelOption = None,
    output_directory: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="Default: export, in the reports directory.")
    ] = None,
    file_format: Annotated[Literal["csv", "parquet"], typer.Option("--format", help="The files' format.")] = "csv",
    as_json: JsonOption = False,
) -> None:
    """Write every period's results as tidy tables for BI tools."""
    with open_monitor(config) as monitor:
        paths = monitor.export(model, out=output_directory, format=file_format)
    (print_json if as_json else printing.print_paths)(paths)


@app.command("prune")
def prune_store(
    config: ConfigOption = DEFAULT_CONFIG,
    model: ModelOption = None,
    before: Annotated[str | None, typer.Option(metavar="PERIOD", help="Keep the rows from this period on.")] = None,
    keep: Annotated[int | None, typer.Option(metavar="N", help="Keep the rows of the newest N periods.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Drop old customer rows and superseded loads, and keep the results."""
    with open_monitor(config) as monitor:
        summary = monitor.prune(model, before=before, keep=keep)
    (print_json if as_json else printing.print_prune_summary)(summary)


@app.command("loads")
def manage_loads(
    config: ConfigOption = DEFAULT_CONFIG,
    model: ModelOption = None,
    restore: Annotated[list[int] | None, typer.Option(metavar="ID", help="Make this load current again.")] = None,
    drop: Annotated[list[int] | None, typer.Option(metavar="ID", help="Withdraw this load.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List what was loaded, withdraw a load, or restore one."""

    with open_monitor(config) as monitor:
        for load_id in drop or ():
            monitor.drop(load_id)
        for load_id in restore or ():
            monitor.restore(load_id)
        entries = monitor.loads(model)
    (print_json if as_json else printing.print_loads)(entries)
    if (restore or drop) and not as_json:
        printing.print_line("Done. The next `monitor run` evaluates the periods that this changes.")
