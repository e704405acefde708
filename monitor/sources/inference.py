"""Inference of the column schema from the baseline's test sample: the features, their kinds and non-event labels."""

from collections.abc import Sequence

from monitor.config import ModelConfig
from monitor.core import formatting, limits
from monitor.core.bins import MonitoredColumn, normalize_category, normalize_name
from monitor.engines.protocol import Engine
from monitor.errors import InputError
from monitor.schemas.measurement import ColumnSchema
from monitor.sources.classes import infer_classes
from monitor.sources.identifiers import find_identifiers
from monitor.sources.model_outputs import find_model_outputs
from monitor.sources.notation import fetch_first_values
from monitor.sources.predictions import LabelStatistics, find_predictions, validate_outcome, validate_score_meaning
from monitor.sources.profiling import compute_profiles
from monitor.sources.selection import get_outcome_labels, open_value_parser
from monitor.sources.table import Column, Table
from monitor.sources.values import build_label_sql
from monitor.tasks import get_task

# Two labels, and one missing-value token.
MAX_DISTINCT_LABELS = 3


def infer_schema(engine: Engine, table: Table, model: ModelConfig) -> ColumnSchema:
    """Return the schema of the test sample `table`. Raise InputError if it contradicts `model`."""
    optional_names = filter(None, [model.fold, model.grade, model.probability])
    for name in (
        *model.score_columns,
        *model.outcome_columns,
        *optional_names,
        *(model.features or ()),
        *model.segments,
    ):
        table.require_column(name)
    validate_weights(engine, table, model)
    candidates = _list_candidate_features(table, model) if model.features is None else []
    non_event_labels = infer_non_events(engine, table, model)
    predictions = inspect_predictions(engine, table, model, non_event_labels)
    validate_outcome(table, model, predictions)
    if model.features is None:
        features = _select_default_features(engine, table, model, candidates, predictions)
    else:
        column_profiles = compute_profiles(
            engine, table, model, [table.require_column(name) for name in model.features]
        )
        features = [
            MonitoredColumn(name, profile.kind) for name, profile in zip(model.features, column_profiles, strict=True)
        ]
    _validate_bins(table, model, features)
    horizons = map(model.select_horizon, model.horizons)
    non_events_by_outcome = {horizon.outcome: infer_non_events(engine, table, horizon) for horizon in horizons}
    return ColumnSchema(
        tuple(features),
        non_event_labels,
        is_weighted=table.find_column(model.weight) is not None,
        classes=infer_classes(engine, table, model),
        non_events_by_outcome=non_events_by_outcome and {model.outcome: non_event_labels} | non_events_by_outcome,
    )


def validate_weights(engine: Engine, table: Table, model: ModelConfig) -> None:
    """Raise InputError if every row would be excluded for its `weight`, or for its `count`."""
    for key in ("weight", "count"):
        if column := table.find_column(getattr(model, key)):
            with open_value_parser(engine, table, model, [column]) as parser:
                condition = f"{parser.build_number_sql(column)} <> 0"
                has_weight = engine.fetch_rows(f"SELECT 1 FROM {table.relation} WHERE {condition} LIMIT 1")
            if not has_weight and engine.fetch_rows(f"SELECT 1 FROM {table.relation} LIMIT 1"):
                hint = f"Correct the column, or remove the setting {key}."
                raise InputError(
                    table.name, f"every {key} is zero or missing", hint, location=f"column {column.name!r}"
                )


def _select_default_features(
    engine: Engine,
    table: Table,
    model: ModelConfig,
    candidates: Sequence[Column],
    predictions: Sequence[LabelStatistics],
) -> list[MonitoredColumn]:
    """Return the `candidates` that are neither dates, identifiers nor outputs of the model."""
    score_profile, *column_profiles = compute_profiles(
        engine, table, model, [table.require_column(model.score_column), *candidates]
    )
    excluded_names = find_identifiers(engine, table, model, column_profiles)
    excluded_names |= {statistics.name for statistics in predictions if statistics.is_prediction}
    excluded_names |= find_model_outputs(engine, table, model, score_profile, column_profiles)
    # A column with configured bins is explicitly a feature.
    binned_names = set(map(normalize_name, model.bins))
    excluded_names = {name for name in excluded_names if normalize_name(name) not in binned_names}
    return [
        MonitoredColumn(profile.column.name, profile.kind)
        for profile in column_profiles
        if not profile.is_date and profile.column.name not in excluded_names
    ]


def _validate_bins(table: Table, model: ModelConfig, features: Sequence[MonitoredColumn]) -> None:
    numeric_names = [model.score_column, *(feature.name for feature in features if feature.kind == "number")]
    for name in model.bins:
        if normalize_name(name) not in map(normalize_name, numeric_names):
            problem = f"bins.{name} names neither the score nor a numeric feature"
            raise InputError(table.name, problem, "Correct the name, or remove those bins.")


def _list_candidate_features(table: Table, model: ModelConfig) -> list[Column]:
    reserved_names = {"", *map(normalize_name, model.role_columns)}
    names = [column.name for column in table.columns if normalize_name(column.name) not in reserved_names]
    candidates = [table.require_column(name) for name in names]
    if len(candidates) > limits.MAX_FEATURES:
        problem = f"it has {len(candidates):,} columns that could be features, and the limit is {limits.MAX_FEATURES:,}"
        raise InputError(table.name, problem, "List the ones to watch in features.")
    return candidates


def inspect_predictions(
    engine: Engine, table: Table, model: ModelConfig, non_event_labels: Sequence[str]
) -> list[LabelStatistics]:
    """Return statistics of possible predicted labels. Raise InputError if they contradict `model.predicted_label`."""
    if not get_task(model.task).has_events:
        return []
    model = model.model_copy(update={"non_event": (*model.non_event, *non_event_labels)})
    known_labels = {label for group in get_outcome_labels(model) for label in group}
    columns = [column for column in table.columns if column.name and column != table.require_column(model.score_column)]
    columns = [column for column in columns if column.type != "time"]
    first_values = fetch_first_values(engine, table, columns)
    candidates = [column for column, texts in first_values.items() if _may_hold_labels(texts, known_labels)]
    predictions = find_predictions(engine, table, model, candidates)
    validate_score_meaning(table, model, predictions)
    return predictions


def _may_hold_labels(texts: Sequence[str], known_labels: set[str]) -> bool:
    distinct_labels = set()
    for label in filter(None, map(normalize_category, set(texts))):
        distinct_labels.add(label)
        if len(distinct_labels) > MAX_DISTINCT_LABELS:
            return False
    return not distinct_labels or not distinct_labels.isdisjoint(known_labels)


def count_labels(engine: Engine, table: Table, column: Column, max_count: int = 12) -> dict[str, int]:
    """Return the row counts of the column's most frequent non-missing labels."""
    query = (
        f"SELECT {build_label_sql(column)}, count(*) FROM "
        f"{table.relation} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {max_count}"
    )
    return {label: row_count for label, row_count in engine.fetch_rows(query) if normalize_category(label) is not None}


def filter_common_labels(row_counts: dict[str, int]) -> list[str]:
    """Return the labels that enough rows share for a message to list them."""
    return [label for label, row_count in row_counts.items() if row_count >= limits.MIN_DISCLOSED_ROWS]


def infer_non_events(engine: Engine, table: Table, model: ModelConfig) -> tuple[str, ...]:
    """Return the outcome's only other label if `model` sets `event` without `non_event`; otherwise nothing."""
    if not get_task(model.task).has_events or model.event is None or model.non_event:
        return ()
    column = table.require_column(model.outcome)
    row_counts, (events, known_non_events) = count_labels(engine, table, column), get_outcome_labels(model)
    other_labels = [label for label in row_counts if label not in events]
    if any(label in known_non_events for label in other_labels):
        return ()
    if len(other_labels) > 1:
        has_event = len(other_labels) < len(row_counts)
        common_labels = [repr(label[:30]) for label in filter_common_labels(row_counts)]
        raise InputError(
            table.name,
            "the outcome has more than two values" if has_event else f"no outcome is {model.event!r}",
            "List those that are not events in non_event." if has_event else "Correct the setting event.",
            location=f"column {column.name!r}",
            details=f"Its values include {formatting.format_list(common_labels, 12)}." if common_labels else "",
        )
    return tuple(other_labels)
