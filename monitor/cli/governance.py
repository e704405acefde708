"""The commands of model governance: history, signoff and pack."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli import printing
from monitor.cli.app import ConfigOption, JsonOption, ModelOption, app, open_monitor, print_json
from monitor.core.files import DEFAULT_CONFIG
from monitor.core.formatting import UNKNOWN, format_count

if TYPE_CHECKING:
    from monitor.schemas.audit import Revision


@app.command("history")
def show_history(
    config: ConfigOption = DEFAULT_CONFIG,
    model: ModelOption = None,
    period: Annotated[str | None, typer.Option("--period", metavar="PERIOD", help="Default: the newest.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List every result that was issued for a period, with its cause and its sign-offs."""
    with open_monitor(config) as monitor:
        revisions = monitor.history(model, period)
    (print_json if as_json else _print_revisions)(revisions)


@app.command("signoff")
def sign_off_period(
    period: Annotated[str, typer.Option("--period", metavar="PERIOD", help="The period that was reviewed.")],
    by: Annotated[str, typer.Option(metavar="NAME", help="Who reviewed it.")],
    decision: Annotated[str, typer.Option(metavar="TEXT", help="What was decided.")],
    revision: Annotated[int | None, typer.Option(metavar="N", help="Sign only if this revision is current.")] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    model: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Record a review of a period's current revision."""
    with open_monitor(config) as monitor:
        signed = monitor.signoff(model, period, by=by, decision=decision, revision=revision)
    if as_json:
        print_json(signed)
    else:
        _print_revisions([signed])


@app.command("pack")
def write_pack(
    period: Annotated[str, typer.Option("--period", metavar="PERIOD", help="Such as 2026-Q3 or 2026-09.")],
    output_directory: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="Default: pack-PERIOD, in the reports directory.")
    ] = None,
    pdf: Annotated[bool, typer.Option("--pdf", help="Also write a PDF.")] = False,
    config: ConfigOption = DEFAULT_CONFIG,
    model: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write one document on all models for a committee, as HTML and an Excel workbook."""
    with open_monitor(config) as monitor:
        paths = monitor.pack(period, model=model, out=output_directory, pdf=pdf)
    (print_json if as_json else printing.print_paths)(paths)


def _print_revisions(revisions: Sequence["Revision"]) -> None:
    rows = (
        (
            revision.period,
            str(revision.revision),
            f"{revision.issued_at:%Y-%m-%d %H:%M}" if revision.issued_at else UNKNOWN,
            revision.cause,
            format_count(revision.rows),
            revision.headline,
        )
        for revision in revisions
    )
    printing.print_table(("Period", "Revision", "Issued (UTC)", "Cause", "Rows", "Result"), rows, text_column_count=6)
    for revision in revisions:
        subject = f"Revision {revision.revision}"
        if revision.reason:
            event = f"supersedes the signed revision {revision.supersedes}" if revision.supersedes else "was issued"
            printing.print_line(f"{subject} {event}: {revision.reason}.")
        for signoff in revision.signoffs:
            signed_at = f"{signoff.signed_at:%Y-%m-%d %H:%M} UTC"
            printing.print_line(f"{subject} was signed off by {signoff.by} on {signed_at}: {signoff.decision}")
