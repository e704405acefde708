"""The commands that list and amend the store's records: status, alerts and baseline."""

import getpass
from typing import Annotated

import typer

from monitor.cli import printing
from monitor.cli.app import ConfigOption, JsonOption, ModelOption, app, open_monitor, print_json
from monitor.core.files import DEFAULT_CONFIG
from monitor.errors import UsageError


@app.command("status")
def show_status(config: ConfigOption = DEFAULT_CONFIG, model: ModelOption = None, as_json: JsonOption = False) -> None:
    """Show each model's status, and any undelivered notification."""

    with open_monitor(config) as monitor:
        models = monitor.status(model)
    if as_json:
        print_json(models)
    else:
        printing.print_status(models.values())


@app.command("alerts")
def manage_alerts(
    config: ConfigOption = DEFAULT_CONFIG,
    model: ModelOption = None,
    show_all: Annotated[bool, typer.Option("--all", help="Include resolved alerts, and all history.")] = False,
    alert_id: Annotated[int | None, typer.Option("--ack", metavar="ID", help="Acknowledge this alert.")] = None,
    by: Annotated[str | None, typer.Option(metavar="NAME", help="Who acknowledges. Default: your login.")] = None,
    why: Annotated[str, typer.Option(metavar="TEXT", help="Why, or what will be done.")] = "",
    as_json: JsonOption = False,
) -> None:
    """List the open alerts, or acknowledge one."""

    with open_monitor(config) as monitor:
        if alert_id is not None:
            monitor.acknowledge(alert_id, by=by or getpass.getuser(), why=why)
        records = monitor.alerts(model, resolved=show_all)
    if as_json:
        print_json(records)
    else:
        printing.print_alerts(records, show_all)


@app.command("baseline")
def manage_baselines(
    config: ConfigOption = DEFAULT_CONFIG,
    model: ModelOption = None,
    adopt: Annotated[bool, typer.Option("--adopt", help="Make the baseline files a new version.")] = False,
    since: Annotated[str | None, typer.Option("--from", metavar="PERIOD", help="Its first period.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the baseline's versions, or adopt a new one from a period on."""

    if adopt != (since is not None):
        raise UsageError("--adopt and --from go together, as in: monitor baseline --adopt --from 2026-07")
    with open_monitor(config) as monitor:
        if since is not None:
            monitor.adopt_baseline(model, since=since)
        versions = monitor.baselines(model)
    if as_json:
        print_json(versions)
    else:
        printing.print_baselines(versions, adopt)
