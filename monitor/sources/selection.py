"""The query that converts a source's columns to the stored ones."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from monitor.config import ModelConfig
from monitor.core import formatting
from monitor.core.bins import MonitoredColumn, normalize_category
from monitor.core.columns import ELIGIBLE_COLUMN, MODEL_VERSION_COLUMN, get_horizon_column
from monitor.core.limits import MAX_FINITE_VALUE
from monitor.engines.protocol import Engine, InvalidValueError, UnreadableError
from monitor.errors import InputError
from monitor.schemas.measurement import ColumnSchema
from monitor.sources import vectors
from monitor.sources.classes import build_class_sql, build_prediction_items
from monitor.sources.notation import detect_notations
from monitor.sources.table import FLOAT64_EXACT_LIMIT, Column, ReadHints, Source, Table
from monitor.sources.values import FALSE_LABELS, TRUE_LABELS, TextIdsError, ValueParser
from monitor.tasks import get_task

Role = Literal["test", "train", "validation", "periods", "outcomes"]

T = TypeVar("T")
_TypedSql = tuple[str, str]  # an expression and its SQL type

ELIGIBLE_LABELS = (*TRUE_LABELS, "approved", "accepted")
INELIGIBLE_LABELS = (*FALSE_LABELS, "declined", "rejected")


@dataclass(frozen=True)
class Selection:
    query: str
    columns: dict[str, str]  # SQL types by name, without period_text
    period_column: Column | None  # if set, the query also selects period_text
    is_applicable: bool = True  # False for a source of outcomes that has only the model's other outcomes


def build_read_hints(model: ModelConfig) -> ReadHints:
    names = (model.score_column, model.outcome, model.id, model.period_column)
    return ReadHints(tuple(filter(None, names)), model.sheet, model.encoding)


def read_source(source: Source, engine: Engine, model: ModelConfig, process_table: Callable[[Table], T]) -> T:
    """Return `process_table` of the source's table. If the engine's reader fails, retry with the fallback reader."""
    with source.open(engine, build_read_hints(model)) as table:
        try:
            try:
                return _retry_with_text_ids(process_table, _select_event_element(engine, table, model))
            except UnreadableError:
                if table.read_fallback is None:
                    raise
                return process_table(_select_event_element(engine, table.read_fallback(), model))
        except UnreadableError as error:
            problem = "it is damaged or cut off"
            raise InputError(source.name, problem, "Export it again, whole.", details=f"({error})") from error


def _select_event_element(engine: Engine, table: Table, model: ModelConfig) -> Table:
    """If the score column holds every class's probability, return `table` with the event's in its place."""
    score = table.find_column(model.score_column)
    if score is None or score.type != "text" or not get_task(model.task).has_events:
        return table
    query = f"SELECT {score.text} FROM {table.relation} WHERE regexp_matches({score.text}, '[0-9]') LIMIT 1"
    if not any(len(vectors.parse_elements(text)) > 1 for (text,) in engine.fetch_rows(query)):
        return table
    element = score.select_element(score.name, get_outcome_labels(model)[0])
    return replace(table, columns=[element if column == score else column for column in table.columns])


def _retry_with_text_ids(process_table: Callable[[Table], T], table: Table) -> T:
    try:
        return process_table(table)
    except TextIdsError:
        return process_table(replace(table, assumes_integer_ids=False))


@contextmanager
def open_value_parser(
    engine: Engine, table: Table, model: ModelConfig, numeric_columns: list[Column]
) -> Iterator[ValueParser]:
    """Yield a `ValueParser` for `table`. Within the block, a value that it rejects raises InputError."""
    parser = ValueParser(table, detect_notations(engine, table, numeric_columns, model.decimal))
    try:
        yield parser
    except InvalidValueError as error:
        raise parser.translate_error(error) from error


def list_stored_columns(model: ModelConfig, schema: ColumnSchema, role: Role) -> list[MonitoredColumn]:
    """Return the features, segments, challengers, grade, probability and fold that are stored for `role`."""
    if role not in ("test", "periods"):
        return []
    columns = [
        *schema.features,
        *(MonitoredColumn(name, "category") for name in model.segments),
        *(MonitoredColumn(name, "number") for name in model.challengers),
        *([MonitoredColumn(model.grade, "category")] if model.grade else []),
        *([MonitoredColumn(model.probability, "number")] if model.probability else []),
        *([MonitoredColumn(model.fold, "category")] if model.fold and role == "test" else []),
    ]
    return list({column.storage_name: column for column in columns}.values())


def list_numeric_columns(table: Table, model: ModelConfig, schema: ColumnSchema, role: Role) -> list[Column]:
    names = [*model.score_columns, *model.outcome_columns, model.weight, model.count]
    names += [stored.name for stored in list_stored_columns(model, schema, role) if stored.kind == "number"]
    return [column for name in names if (column := table.find_column(name))]


def build_selection(parser: ValueParser, model: ModelConfig, schema: ColumnSchema, role: Role) -> Selection:
    """Return the query that parses and validates the columns that are stored for `role`."""
    table, is_baseline = parser.table, role not in ("periods", "outcomes")
    items: dict[str, _TypedSql] = {}
    if column := _resolve_column(table, model.id, is_optional=is_baseline):
        items["id"] = parser.build_id_sql(column)
    if role != "outcomes":
        items |= _build_score_items(parser, model, schema)
    items["outcome"] = _build_outcome_sql(parser, model, schema, role)
    if role != "outcomes":
        items |= _build_optional_items(parser, model, schema, is_baseline)
    if role in ("test", "periods"):
        for horizon in map(model.select_horizon, model.horizons):
            items[get_horizon_column(horizon.outcome, horizon.event)] = _build_outcome_sql(
                parser, horizon, schema, role
            )
    for stored in list_stored_columns(model, schema, role):
        if column := table.find_column(stored.name):
            build_number = parser.build_probability_sql if stored.name == model.probability else parser.build_number_sql
            is_number = stored.kind == "number"
            items[stored.storage_name] = (build_number(column), "DOUBLE") if is_number else (column.text, "VARCHAR")

    period_column = None
    if role == "periods":
        period_column = _resolve_column(table, model.period_column, is_optional=False)
    elif role == "outcomes":
        period_column = table.find_column(model.period_column) or table.find_column("period")
    expressions = [f"{expression} AS {name}" for name, (expression, _) in items.items()]
    expressions += [f"{parser.build_period_text_sql(period_column)} AS period_text"] if period_column else []
    query = f"SELECT {', '.join(expressions)} FROM {table.relation}"
    is_applicable = role != "outcomes" or not _has_only_other_outcomes(table, model, schema)
    return Selection(query, {name: sql_type for name, (_, sql_type) in items.items()}, period_column, is_applicable)


def get_outcome_labels(model: ModelConfig) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the normalized labels of an event and of a non-event, according to `model`."""
    event = normalize_category(model.event or "1") or ""
    configured_non_events = tuple(normalize_category(label) or "" for label in model.non_event)
    for events, non_events in ((TRUE_LABELS, FALSE_LABELS), (FALSE_LABELS, TRUE_LABELS)):
        if event in events:
            return events, non_events + configured_non_events
    return (event,), configured_non_events


def _resolve_column(table: Table, name: str | None, is_optional: bool) -> Column | None:
    """Return the column `name`. Raise InputError if it is configured and absent, unless `is_optional`."""
    return table.find_column(name) if is_optional or not name else table.require_column(name)


def _build_optional_items(
    parser: ValueParser, model: ModelConfig, schema: ColumnSchema, is_baseline: bool
) -> dict[str, _TypedSql]:
    """Return SQL for those of the weight, customer count, flags and model version that are configured."""
    items = {}
    # An undersampled baseline has weights that a full period lacks. If neither has them, the name is wrong.
    if column := _resolve_column(parser.table, model.weight, is_optional=is_baseline or schema.is_weighted):
        condition, problem = f"{{}} BETWEEN 0 AND {MAX_FINITE_VALUE}", "a weight is negative or infinite"
        items["weight"] = parser.build_validated_number_sql(column, condition, problem), "DOUBLE"
    if column := _resolve_column(parser.table, model.count, is_optional=False):
        condition = f"{{}} BETWEEN 0 AND {FLOAT64_EXACT_LIMIT} AND {{}} = floor({{}})"
        problem = "a count is not a whole number of at least 0"
        items["customer_count"] = parser.build_validated_number_sql(column, condition, problem), "DOUBLE"
    if column := _resolve_column(parser.table, model.treated, is_optional=is_baseline):
        problem, hint = "a treatment flag is neither yes nor no", "Use 1/0, true/false or yes/no."
        flag = parser.build_flag_sql(column, TRUE_LABELS, FALSE_LABELS, problem, hint)
        items["treated"] = f"coalesce({flag} = 1, FALSE)", "BOOLEAN"
    if column := _resolve_column(parser.table, model.eligible, is_optional=is_baseline):
        problem, hint = "an eligibility flag is neither yes nor no", "Use 1/0, true/false, yes/no or approved/declined."
        flag = parser.build_flag_sql(column, ELIGIBLE_LABELS, INELIGIBLE_LABELS, problem, hint)
        items[ELIGIBLE_COLUMN] = f"coalesce({flag} = 1, FALSE)", "BOOLEAN"
    if column := _resolve_column(parser.table, model.version_column, is_optional=False):
        problem, hint = "a row has no model version", "Give every row the version of the model that scored it."
        items[MODEL_VERSION_COLUMN] = parser.build_required_text_sql(column, problem, hint), "VARCHAR"
    return items


def _build_score_items(parser: ValueParser, model: ModelConfig, schema: ColumnSchema) -> dict[str, _TypedSql]:
    if model.has_classes:
        return build_prediction_items(parser, model, schema.classes)
    return {"score": (_build_score_sql(parser, model, schema), "DOUBLE")}


def _has_only_other_outcomes(table: Table, model: ModelConfig, schema: ColumnSchema) -> bool:
    """Return whether `table` lacks this outcome but has another of the model's, since horizons can share files."""
    return not table.find_column(model.outcome) and any(map(table.find_column, schema.non_events_by_outcome))


def _build_score_sql(parser: ValueParser, model: ModelConfig, schema: ColumnSchema) -> str:
    """Return SQL for the score. With `predicted_label`, the confidence in that label becomes P(event)."""
    column = parser.table.require_column(model.score_column)
    if model.predicted_label is None:
        return parser.build_strict_number_sql(column)
    confidence = parser.build_validated_number_sql(column, "{} BETWEEN 0 AND 1", "a confidence is not between 0 and 1")
    events, non_events = get_outcome_labels(model)
    is_event = parser.build_flag_sql(
        parser.table.require_column(model.predicted_label),
        events,
        non_events + schema.non_events,
        "a predicted label is neither an event nor a non-event",
        "Write predicted labels like the outcomes, or correct the setting predicted_label.",
    )
    return f"CASE {is_event} WHEN 1 THEN {confidence} WHEN 0 THEN 1 - {confidence} END"


def _build_outcome_sql(parser: ValueParser, model: ModelConfig, schema: ColumnSchema, role: Role) -> _TypedSql:
    has_events = get_task(model.task).has_events
    sql_type = "VARCHAR" if model.has_classes else "TINYINT" if has_events else "DOUBLE"
    is_event_list = role == "outcomes" and model.outcomes_list == "events"
    is_shared = role == "outcomes" and _has_only_other_outcomes(parser.table, model, schema)
    is_optional = role == "periods" or is_event_list or is_shared
    column = parser.table.find_column(model.outcome) if is_optional else parser.table.require_column(model.outcome)
    if column is None:
        return f"CAST({1 if is_event_list else 'NULL'} AS {sql_type})", sql_type
    if model.has_classes:
        return build_class_sql(parser, column, schema.classes, "an outcome"), sql_type
    if not has_events:
        condition = f"abs({{}}) < {MAX_FINITE_VALUE}"
        return parser.build_validated_number_sql(column, condition, "an outcome is infinite"), sql_type
    events, non_events = get_outcome_labels(model)
    non_events += schema.get_non_events(model.outcome)
    hint = (
        f"Events are written {formatting.format_list(events, 3)}, and "
        f"non-events {formatting.format_list(non_events, 3)}. "
        "Correct the value, or set event and non_event."
        if model.event
        else 'Use 1/0, true/false or yes/no; or set event to the label of an event, or task = "regression".'
    )
    flag = parser.build_flag_sql(column, events, non_events, "an outcome is neither an event nor a non-event", hint)
    return f"CAST(coalesce({flag}, 1) AS TINYINT)" if is_event_list else flag, sql_type
