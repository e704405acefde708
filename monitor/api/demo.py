"""The demo: a scenario's synthetic files and config in a directory, and the runs on them."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args

from monitor.api.monitor import Monitor
from monitor.core.files import write_atomically
from monitor.core.progress import ProgressCallback
from monitor.errors import UsageError
from monitor.reporting.templating import render_template
from monitor.scenarios import Scenario
from monitor.schemas.commands import RunSummary

_OUTPUT_NAMES = ("data", "reports", "mail", "monitor.duckdb")


def demo(
    folder: str | Path = "monitor-demo",
    *,
    scenario: Scenario = "churn",
    progress: ProgressCallback = lambda message: None,
) -> RunSummary:
    """Generate synthetic data, write a config and run the monitor.

    Parameters
    ----------
    folder : str or Path, default "monitor-demo"
        The directory for the data, config, store and reports. Mail is saved there as .eml files, not sent.
    scenario : {"churn", "lending", "crm"}, default "churn"
        One churn model; three scorecards with grades and horizons; or a retrained churn model and an offer model.
    progress : callable, optional
        Called with a description of each step.

    Returns
    -------
    RunSummary
        The summary of the last run.

    Raises
    ------
    MonitorError
        If the demo would overwrite files that it did not create.

    Examples
    --------
    >>> import monitor
    >>> monitor.demo("monitor-demo").failed  # doctest: +SKIP
    False
    """
    if scenario not in get_args(Scenario):
        raise UsageError(f"scenario must be one of {', '.join(get_args(Scenario))}; got {scenario!r}.")
    directory = Path(folder)
    config_path, config_text = directory / "config" / "monitor.toml", render_template(f"demo/{scenario}.toml")
    if _has_unrelated_files(directory, config_path, config_text):
        raise UsageError(f"{directory} contains files that the demo would overwrite. Name a new or empty directory.")
    write_atomically(config_path, config_text)
    monitor = Monitor(config_path, progress=progress)
    # The months of a scenario depend on the day, so a later call keeps the files of the first.
    if not any(status.periods for status in monitor.status().values()):
        progress("generating the data")
        module = importlib.import_module(f"monitor.scenarios.{scenario}")
        for name, rows in module.generate_files(datetime.now(UTC).date()):
            progress(f"writing {name}")
            write_atomically(directory / "data" / name, rows.to_csv(index=False))
        if scenario == "churn":
            _run_churn_year(monitor, directory / "data")
    return monitor.run()


def _run_churn_year(monitor: Monitor, data_directory: Path) -> None:
    """Simulate scheduled runs during the year, so that there is mail for each phase."""
    from monitor.scenarios.churn import CONCEPT_DRIFT_MONTH, POPULATION_SHIFT_MONTH, YEAR

    def run_month(month: int) -> None:
        monitor.run(as_of=f"{YEAR}-{month:02}-28")

    # While the month of the population shift has no outcomes, drift is the only warning.
    with _withhold_outcomes(data_directory / "periods" / f"{YEAR}-{POPULATION_SHIFT_MONTH:02}.csv"):
        run_month(POPULATION_SHIFT_MONTH - 1)
        run_month(POPULATION_SHIFT_MONTH)
    run_month(CONCEPT_DRIFT_MONTH - 1)
    run_month(CONCEPT_DRIFT_MONTH + 1)


@contextmanager
def _withhold_outcomes(path: Path) -> Iterator[None]:
    import pandas as pd

    content = path.read_text(encoding="utf-8")
    write_atomically(path, pd.read_csv(path).drop(columns="churn").to_csv(index=False))
    try:
        yield
    finally:
        write_atomically(path, content)


def _has_unrelated_files(directory: Path, config_path: Path, config_text: str) -> bool:
    """Return whether an output path is in use. The config's first line identifies an earlier demo."""
    if config_path.is_file():
        return not config_path.read_bytes().startswith(config_text.splitlines()[0].encode())
    if not directory.is_dir():
        return directory.exists()
    return any((directory / name).exists() for name in _OUTPUT_NAMES)
