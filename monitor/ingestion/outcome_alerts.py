"""Alerts about outcome sources that no period's report would show."""

import itertools
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from monitor.config import QueryConfig
from monitor.config.model import NO_DEADLINE
from monitor.core import formatting, limits, periods
from monitor.core.urls import get_scheme
from monitor.engines.matching import count_outcomes
from monitor.ingestion.context import ModelContext
from monitor.ingestion.discovery import find_sources
from monitor.schemas.result import Alert
from monitor.sources.objects import is_missing_directory

# In a new set-up, the first export of outcomes may create their directory.
_DIRECTORY_GRACE_PERIOD = "31 days"


def find_orphan_outcomes(context: ModelContext, complete_periods: Collection[str]) -> list[Alert]:
    """Return an alert if outcomes are stored for periods without scores.

    Outcomes from before the first scored period are only a longer history, and removing their file resolves the alert.
    """
    partitions = context.store.loads.list_partitions(context.name)
    scored_periods = {partition.period for partition in partitions if partition.load.role == "periods"}
    orphans = [
        partition
        for partition in partitions
        if (partition.load.role, partition.load.horizon) == ("outcomes", context.horizon)
        and partition.row_count
        and partition.period not in scored_periods
        and partition.period > min(scored_periods, default=partition.period)
        and context.includes_period(partition.period)
    ]
    if not orphans:
        return []
    source_names = {source.name for source in find_sources(context, "outcomes", complete_periods)}
    row_counts: Counter[str] = Counter()
    for partition in orphans:
        if partition.load.source in source_names:
            row_counts[partition.period] += partition.row_count
    if not row_counts:
        return []
    quantity = formatting.format_quantity(row_counts.total(), "outcome")
    message = f"{quantity} came for {formatting.format_list(sorted(row_counts))}, without any scores"
    advice = (
        "Send the scores. An outcome belongs to the period in which the customer was scored, not the one it fell in."
    )
    return [Alert("stray_outcomes", "amber", message, advice)]


def find_missing_outcome_directories(context: ModelContext) -> list[Alert]:
    """Return an alert for each `outcomes` pattern whose directory does not exist and has never supplied a file.

    A mistyped path would otherwise look like outcomes that are not due yet, for up to a year.
    """
    model, base_directory = context.model, context.config.directory
    # Spark's sources are table names and URIs.
    if isinstance(model.outcomes, QueryConfig) or model.engine != "duckdb":
        return []
    directories = {pattern: base_directory / _get_literal_directory(pattern) for pattern in model.outcomes or ()}
    missing = {
        pattern: directory
        for pattern, directory in directories.items()
        if (is_missing_directory(pattern) if get_scheme(pattern) else not directory.exists())
    }
    if not missing or model.outcomes_overdue_after == NO_DEADLINE or not _is_awaiting_outcomes(context):
        return []
    loaded_names = context.store.loads.get_latest(context.name, "outcomes", context.horizon)
    loaded_paths = [base_directory / name for name in loaded_names]
    advice = (
        "Correct the setting outcomes. Relative paths start at the config's directory. "
        "If the path is right and the outcomes are still to come, create the directory."
    )
    return [
        Alert(
            "missing_directory",
            "amber",
            f"no outcomes can arrive: the directory of {pattern} does not exist",
            advice,
            pattern,
        )
        for pattern, directory in missing.items()
        if not any(path.is_relative_to(directory) for path in loaded_paths)
    ]


def _get_literal_directory(pattern: str) -> Path:
    """Return the directory that `pattern` names before its first wildcard or its file name."""
    path = Path(pattern).expanduser()
    literal_path = Path(*itertools.takewhile(lambda component: not {"*", "?"} & set(component), path.parts))
    return path.parent if literal_path == path and path.suffix else literal_path


def _is_awaiting_outcomes(context: ModelContext) -> bool:
    """Return whether any scores that came without complete outcomes are older than the grace period."""
    return any(
        count_outcomes(context.engine, partition) < limits.COMPLETE_COVERAGE * partition.row_count
        for partition in context.store.loads.list_partitions(context.name, role="periods")
        if not partition.pruned
        and partition.engine == context.model.engine
        and periods.has_elapsed(partition.period, _DIRECTORY_GRACE_PERIOD, context.today)
    )
