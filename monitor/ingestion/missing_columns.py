"""Alerts for a configured column that earlier deliveries had and the newest lack."""

import difflib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from monitor.config import ModelConfig
from monitor.core import formatting, periods
from monitor.core.bins import MonitoredColumn, normalize_name
from monitor.ingestion.context import ModelContext
from monitor.schemas.result import Alert
from monitor.store.baselines import BaselineVersion
from monitor.store.loads import StoredPartition

# One backfill does not show that a feed always carries its outcomes; deliveries in this many runs do.
_MIN_RUNS_WITH_OUTCOMES = 2
_MAX_NAME_LENGTH = 60


@dataclass(frozen=True)
class _Delivery:
    """One period of one load of scores."""

    period: str
    source: str
    loaded_at: datetime
    is_current: bool
    has_header: bool  # False for a load from store format 1, whose columns are inferred from what was stored
    columns: dict[str, str]  # the names as written, by normalized name


def find_missing_column_alerts(context: ModelContext, labelled_periods: set[str]) -> dict[str, list[Alert]]:
    """Return the alerts of each period since the last one that had the column, oldest first.

    `labelled_periods` are the evaluated periods that have any outcomes.
    """
    model, versions = context.model, context.store.baselines.list_versions(context.name)
    all_partitions = context.store.loads.list_partitions(context.name, superseded=True)
    partitions = [partition for partition in all_partitions if not (partition.load.dropped or partition.load.horizon)]
    late_outcome_periods = {
        partition.period for partition in partitions if partition.load.role == "outcomes" and not partition.superseded
    }
    all_deliveries = _list_deliveries(model, partitions, labelled_periods - late_outcome_periods)
    deliveries = [delivery for delivery in all_deliveries if context.includes_period(delivery.period)]
    known_names = _collect_known_names(model, partitions, versions)

    alerts: dict[str, list[Alert]] = {}
    for name in (model.outcome, *_get_optional_columns(model)):
        for delivery, earlier in _find_incomplete_deliveries(name, deliveries):
            old_names = known_names.union(*(other.columns for other in earlier))
            new_names = [written for normalized, written in delivery.columns.items() if normalized not in old_names]
            if name == model.outcome:
                is_fault = (
                    delivery.period not in late_outcome_periods
                    and delivery.period >= versions[-1].since
                    and _is_outcome_fault(model, delivery, earlier, deliveries, new_names, context.today)
                )
            else:
                is_fault = bool(earlier)
            if is_fault and all(alert.subject != name for alert in alerts.get(delivery.period, ())):
                alerts.setdefault(delivery.period, []).append(_build_alert(name, delivery, new_names))
    return dict(sorted(alerts.items()))


def _get_optional_columns(model: ModelConfig) -> dict[str, str]:
    """Return the storage name of each configured column that a file may lack without being rejected."""
    return {
        **({model.weight: "weight"} if model.weight else {}),
        **{name: MonitoredColumn(name, "category").storage_name for name in model.segments},
        **{name: MonitoredColumn(name, "number").storage_name for name in model.challengers},
        **({model.grade: MonitoredColumn(model.grade, "category").storage_name} if model.grade else {}),
        **({model.probability: MonitoredColumn(model.probability, "number").storage_name} if model.probability else {}),
    }


def _collect_known_names(
    model: ModelConfig, partitions: Sequence[StoredPartition], versions: Sequence[BaselineVersion]
) -> set[str]:
    """Return the normalized names of the columns that the settings or the baseline have."""
    names = [name for name in (*model.role_columns, *model.segments) if name != model.outcome]
    names += [feature.name for version in versions for feature in version.schema.features]
    names += [name for partition in partitions if partition.load.role == "test" for name in partition.load.header or ()]
    return {normalize_name(name) for name in names if name}


def _list_deliveries(
    model: ModelConfig, partitions: Sequence[StoredPartition], inline_outcome_periods: Collection[str]
) -> list[_Delivery]:
    """Return every delivery of scores. `inline_outcome_periods` got their outcomes in the same source."""
    optional_columns = _get_optional_columns(model)
    deliveries, columns_by_header = [], {}
    for partition in partitions:
        load, names = partition.load, partition.load.header
        if load.role != "periods" or load.retained_by is not None:
            continue
        if names is None:
            names = tuple(name for name, storage_name in optional_columns.items() if storage_name in partition.columns)
            names += (model.outcome,) if partition.period in inline_outcome_periods else ()
        if names not in columns_by_header:
            columns_by_header[names] = {normalize_name(name): name for name in names}
        is_current, has_header = not partition.superseded, load.header is not None
        deliveries.append(
            _Delivery(partition.period, load.source, load.loaded_at, is_current, has_header, columns_by_header[names])
        )
    return deliveries


def _find_incomplete_deliveries(
    name: str, deliveries: Sequence[_Delivery]
) -> Iterator[tuple[_Delivery, list[_Delivery]]]:
    """Yield each current delivery that has lacked `name` since it was last present, with earlier ones that had it."""
    normalized = normalize_name(name)
    complete = [delivery for delivery in deliveries if normalized in delivery.columns]
    last_period = max((delivery.period for delivery in complete if delivery.is_current), default="")
    for delivery in deliveries:
        if delivery.is_current and delivery.has_header and delivery.period >= last_period:
            if normalized not in delivery.columns:
                yield delivery, [other for other in complete if other.period <= delivery.period]


def _is_outcome_fault(
    model: ModelConfig,
    delivery: _Delivery,
    earlier: Sequence[_Delivery],
    deliveries: Sequence[_Delivery],
    new_names: Sequence[str],
    today: date,
) -> bool:
    """Return whether `delivery` lacks the outcome column by mistake, and not because its outcomes are unknown yet."""
    outcome = normalize_name(model.outcome)
    if not earlier and model.outcomes is not None:
        return False
    if _find_similar_names(outcome, new_names):
        return True
    if not earlier or model.outcomes is not None:
        return False
    completed_at = {other.period: other.loaded_at for other in earlier}
    is_lagging_feed = any(
        outcome not in other.columns and other.loaded_at < completed_at[other.period]
        for other in deliveries
        if other.period in completed_at
    )
    if is_lagging_feed:
        is_redelivery = any(other.period == delivery.period and not other.is_current for other in deliveries)
        return is_redelivery and bool(new_names)
    if new_names:
        return True
    is_always_present = len({other.loaded_at for other in earlier}) >= _MIN_RUNS_WITH_OUTCOMES
    window = model.outcome_window
    return is_always_present and (window is None or periods.has_elapsed(delivery.period, window, today))


def _find_similar_names(name: str, candidates: Sequence[str]) -> list[str]:
    normalized = normalize_name(name)
    return [candidate for candidate in candidates if difflib.get_close_matches(normalized, [normalize_name(candidate)])]


def _build_alert(name: str, delivery: _Delivery, new_names: Sequence[str]) -> Alert:
    message = f"the column {name!r} is missing from {delivery.source} for {delivery.period}"
    if names := list(dict.fromkeys([*_find_similar_names(name, new_names), *new_names])):
        listing = formatting.format_list([repr(new_name[:_MAX_NAME_LENGTH]) for new_name in names])
        message += f", and {listing} {'is' if len(names) == 1 else 'are'} new"
    advice = (
        f"Export the period again with the column {name!r}. If it was renamed or removed for good, change the setting."
    )
    return Alert("missing_column", "amber", message, advice, name)
