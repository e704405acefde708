"""The commands that write a config and test the set-up: init and check."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from monitor.cli import documents
from monitor.cli.app import ConfigOption, JsonOption, ModelOption, app, open_monitor, print_json, show_progress
from monitor.cli.printing import print_line, print_probes, print_table
from monitor.cli.score_option import SCORE_HELP, parse_score_option
from monitor.core.files import DEFAULT_CONFIG
from monitor.core.periods import DateOrder
from monitor.errors import MonitorError
from monitor.tasks.settings import TaskName


@app.command("init")
def init_config(
    directory: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where your files are.")] = Path(),
    config: ConfigOption = DEFAULT_CONFIG,
    model: Annotated[str | None, typer.Option("--model", "-m", metavar="NAME", help="The model's name.")] = None,
    test: Annotated[str | None, typer.Option(metavar="FILE", help="The test sample: the baseline.")] = None,
    train: Annotated[str | None, typer.Option(metavar="FILE", help="The training sample.")] = None,
    validation: Annotated[str | None, typer.Option(metavar="FILE", help="The validation sample.")] = None,
    periods: Annotated[str | None, typer.Option(metavar="PATTERN", help="Each period's scored customers.")] = None,
    outcomes: Annotated[str | None, typer.Option(metavar="PATTERN", help="Outcomes that come later.")] = None,
    score: Annotated[str | None, typer.Option(metavar="COLUMN", help=SCORE_HELP)] = None,
    outcome: Annotated[str | None, typer.Option(metavar="COLUMN", help="The observed outcome.")] = None,
    id_column: Annotated[str | None, typer.Option("--id", metavar="COLUMN", help="The customer's id.")] = None,
    period_column: Annotated[str | None, typer.Option(metavar="COLUMN", help="Each row's period.")] = None,
    event: Annotated[str | None, typer.Option(metavar="LABEL", help="The outcome that is the event.")] = None,
    task: Annotated[TaskName | None, typer.Option(help="The kind of outcome.")] = None,
    higher_is: Annotated[Literal["event", "non-event"] | None, typer.Option(help="What a high score means.")] = None,
    outcomes_list: Annotated[Literal["all", "events"] | None, typer.Option(help="Whom the outcomes list.")] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="For 01/02/2026.")] = None,
    decimal: Annotated[str | None, typer.Option(metavar="MARK", help='"." or ",", for 1,234.')] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The workbooks' sheet.")] = None,
    count: Annotated[str | None, typer.Option(metavar="COLUMN", help="Customers per row, in a grouped table.")] = None,
    predicted_label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The predicted label, if the score is the confidence in it.")
    ] = None,
    probability: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The probability, if the score is in points.")
    ] = None,
    grade: Annotated[str | None, typer.Option(metavar="COLUMN", help="The rating grade.")] = None,
    eligible: Annotated[str | None, typer.Option(metavar="COLUMN", help="Who can have an outcome.")] = None,
    version_column: Annotated[str | None, typer.Option(metavar="COLUMN", help="Each row's model version.")] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Of text files, such as cp1251.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the config if it exists.")] = False,
) -> None:
    """Infer a commented config from your files. The options override the inferred settings."""
    from monitor.config.writing import format_toml_value
    from monitor.config_inference.init import init

    with show_progress() as progress:
        inferred = init(
            directory,
            config=config,
            model=model,
            force=force,
            progress=progress,
            test=test,
            train=train,
            validation=validation,
            periods=periods,
            outcomes=outcomes,
            score=parse_score_option(score),
            outcome=outcome,
            id=id_column,
            period_column=period_column,
            event=event,
            task=task,
            higher_is=higher_is,
            outcomes_list=outcomes_list,
            date_order=date_order,
            decimal=decimal,
            sheet=sheet,
            count=count,
            predicted_label=predicted_label,
            probability=probability,
            grade=grade,
            eligible=eligible,
            version_column=version_column,
            encoding=encoding,
        )
    print_line(f"Wrote {inferred.path} for the model {inferred.model}.")
    print_line()
    rows = (
        (key, format_toml_value(value), inferred.reasons.get(key, "as you said"))
        for key, value in inferred.settings.items()
    )
    print_table(("Setting", "Value", "Why"), rows, text_column_count=3)
    print_line()
    option = "" if config == DEFAULT_CONFIG else f" --config {shlex.quote(str(config))}"
    print_line(f"Correct any wrong guess in that file, then run: monitor run{option}")


@app.command("check")
def check_setup(config: ConfigOption = DEFAULT_CONFIG, model: ModelOption = None, as_json: JsonOption = False) -> None:
    """Test the config, sources, store and mail login, and print the next run times. Loads and sends nothing."""

    with open_monitor(config) as monitor:
        probes = monitor.check(model)
    if as_json:
        print_json(documents.redact_probes(probes))
    else:
        print_probes(probes)
    if any(probe.status == "failed" for probe in probes):
        raise typer.Exit(MonitorError.exit_code)
