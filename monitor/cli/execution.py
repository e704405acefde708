"""The commands that evaluate data: demo, evaluate, run and schedule."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from monitor.cli import documents, printing
from monitor.cli.app import ConfigOption, JsonOption, ModelOption, app, open_monitor, print_json, show_progress
from monitor.cli.score_option import SCORE_HELP, parse_score_option
from monitor.core.files import DEFAULT_CONFIG
from monitor.scenarios import DESCRIPTIONS, Scenario
from monitor.tasks.settings import TaskName

_EXIT_FAILED, _EXIT_STATUS_REACHED = 1, 3


@app.command("demo")
def run_demo(
    directory: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("monitor-demo"),
    scenario: Annotated[Scenario, typer.Option(help="The models and their data.")] = "churn",
) -> None:
    """Generate data for a churn model, a lending book or a CRM programme, and monitor it."""
    from monitor.api.demo import demo

    with show_progress() as progress:
        summary = demo(directory, scenario=scenario, progress=progress)
    printing.print_demo_summary(summary, directory, DESCRIPTIONS[scenario])
    raise typer.Exit(_EXIT_FAILED if summary.failed else 0)


@app.command("evaluate")
def evaluate_sample(
    file: Path,
    score: Annotated[str | None, typer.Option(metavar="COLUMN", help=SCORE_HELP)] = None,
    outcome: Annotated[str | None, typer.Option(metavar="COLUMN", help="The observed outcome.")] = None,
    event: Annotated[str | None, typer.Option(metavar="LABEL", help="The outcome that is the event.")] = None,
    weight: Annotated[str | None, typer.Option(metavar="COLUMN", help="Sample weights.")] = None,
    higher_is: Annotated[Literal["event", "non-event"] | None, typer.Option(help="What a high score means.")] = None,
    task: Annotated[TaskName | None, typer.Option(help="The kind of outcome.")] = None,
    cutoff: Annotated[str | None, typer.Option(help='A score, "top 20%", "event rate", "ks" or "f1".')] = None,
    depth: Annotated[str | None, typer.Option(help="Also give lift at this depth, such as 20%.")] = None,
    decimal: Annotated[str | None, typer.Option(help='"." or ",", where the numbers are ambiguous.')] = None,
    sheet: Annotated[str | None, typer.Option(help="The workbook's sheet.")] = None,
    count: Annotated[str | None, typer.Option(metavar="COLUMN", help="Customers per row, in a grouped table.")] = None,
    predicted_label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The predicted label, if the score is the confidence in it.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Of text files, such as cp1251.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Print one file's metrics and decile KS table, with no config or store. Columns are inferred as by init."""
    from monitor.config_inference.file_evaluation import evaluate_guesses, infer_file_settings

    settings: dict[str, object] = {"score": parse_score_option(score), "outcome": outcome}
    settings |= {"event": event, "weight": weight, "sheet": sheet}
    settings |= {"higher_is": higher_is, "task": task, "cutoff": cutoff, "depth": depth, "decimal": decimal}
    settings |= {"count": count, "predicted_label": predicted_label, "encoding": encoding}
    with show_progress() as progress:
        progress(f"reading {file}")
        guesses = infer_file_settings(file, settings)
        evaluation = evaluate_guesses(file, guesses)
    for key, reason in guesses.reasons.items():
        printing.print_line(f"Inferred {key} = {guesses.settings[key]!r}: {reason}.", to_stderr=True)
    if as_json:
        print_json(documents.build_evaluation_document(evaluation))
    else:
        printing.print_evaluation(evaluation)


@app.command("run")
def run_models(
    config: ConfigOption = DEFAULT_CONFIG,
    model: ModelOption = None,
    as_of: Annotated[str | None, typer.Option(metavar="DATE", help="Act as if this were today.")] = None,
    no_send: Annotated[bool, typer.Option("--no-send", help="Leave the notifications for a later run.")] = False,
    fail_on: Annotated[Literal["amber", "red"] | None, typer.Option(help="Exit with 3 at this status.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Load what is new, evaluate it, write reports and send notifications."""

    with open_monitor(config) as monitor:
        summary = monitor.run(model, as_of=as_of, send=not no_send)
    if as_json:
        print_json(documents.redact_run_summary(summary))
    else:
        printing.print_run_summary(summary)
    printing.print_run_errors(summary)
    if summary.failed:
        raise typer.Exit(_EXIT_FAILED)
    if fail_on and summary.status in (fail_on, "red"):
        raise typer.Exit(_EXIT_STATUS_REACHED)


@app.command("schedule")
def serve_schedule(config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Keep running, and do `run` on each model's schedule."""
    import logging

    from monitor.scheduler import Schedule

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%S%z")
    logging.getLogger("monitor").setLevel(logging.INFO)
    Schedule(config).serve()
