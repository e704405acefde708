"""The entry points that bring a model's baseline, scores and outcomes into the store."""

from dataclasses import dataclass
from typing import Any

from monitor.core import periods
from monitor.errors import InputError, MonitorError
from monitor.ingestion import outcome_alerts
from monitor.ingestion.baselines import refresh_baseline
from monitor.ingestion.context import EvaluationHistory, ModelContext
from monitor.ingestion.discovery import create_dataframe_source, list_period_roles
from monitor.ingestion.horizon_names import apply_horizon_renames
from monitor.ingestion.loader import Loader, RejectedSource
from monitor.ingestion.missing_columns import find_missing_column_alerts
from monitor.ingestion.shortfalls import find_shortfall_alerts
from monitor.schemas.result import Alert
from monitor.sources.selection import Role
from monitor.store.loads import LoadRepository


@dataclass(frozen=True)
class IngestionResult:
    loaded: list[str]  # the names of the sources that added rows
    rejected: list[RejectedSource]
    alerts: list[Alert]  # every alert about the model's sources
    alerts_by_period: dict[str, list[Alert]]  # those that also belong in a period's result


def ingest_sources(context: ModelContext, history: EvaluationHistory) -> IngestionResult:
    """Refresh the baseline, and load the new and changed sources that the model's settings name."""
    apply_horizon_renames(context)
    alerts = refresh_baseline(context, history.has_measurements)
    _validate_frequency(context.store.loads, context.name, context.model.frequency)
    loaded, rejections = [], []
    for role, horizon in list_period_roles(context.model):
        try:
            loader = Loader(context.select_horizon(horizon), role, history.select_horizon(horizon))
        except InputError as error:
            rejections.append(RejectedSource(error.source, error))
            continue
        loader.load_changed_sources()
        loaded += loader.loaded
        rejections += loader.rejected
    # Horizons that share a file each read it.
    loaded = list(dict.fromkeys(loaded))
    rejected = list({rejection.source: rejection for rejection in reversed(rejections)}.values())[::-1]

    alerts += find_shortfall_alerts(context.store.loads, context.name, context.includes_period)
    alerts_by_period = find_missing_column_alerts(context, history.labelled_periods)
    # For each column, the newest period's alert represents the model.
    alerts += {alert.key: alert for period_alerts in alerts_by_period.values() for alert in period_alerts}.values()
    for rejection in rejected:
        name = rejection.source
        alerts.append(Alert("refused_file", "red", f"{name} was refused", rejection.error.redacted_message, name))
        if rejection.period:
            alerts_by_period.setdefault(rejection.period, []).append(alerts[-1])
    outcome_problems = {
        alert.key: alert
        for outcome_context in map(context.select_horizon, (*context.model.horizons, ""))
        for alert in (
            *outcome_alerts.find_orphan_outcomes(outcome_context, history.complete_periods),
            *outcome_alerts.find_missing_outcome_directories(outcome_context),
        )
    }
    alerts += outcome_problems.values()
    return IngestionResult(loaded, rejected, alerts, alerts_by_period)


def ingest_dataframe(
    context: ModelContext, history: EvaluationHistory, dataframe: Any, *, name: str, role: Role, period: str | None
) -> None:
    """Refresh the baseline, and load `dataframe` as the source `name`. Raise InputError if it is rejected."""
    apply_horizon_renames(context)
    refresh_baseline(context, history.has_measurements)
    _validate_frequency(context.store.loads, context.name, context.model.frequency)
    source = create_dataframe_source(context, name, dataframe, (period,) if period else ())
    for horizon in ("", *context.model.horizons) if role == "outcomes" else ("",):
        Loader(context.select_horizon(horizon), role, history.select_horizon(horizon)).load_source(source)


def _validate_frequency(loads: LoadRepository, model_name: str, frequency: periods.Frequency) -> None:
    scores = loads.list_partitions(model_name, role="periods")
    if scores and (stored_frequency := periods.get_frequency(scores[0].period)) != frequency:
        raise MonitorError(
            f"Its history is kept by {stored_frequency}, but frequency is now {frequency}. "
            "Set it back, or give the model a new name to start a new history."
        )
