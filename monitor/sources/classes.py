"""The columns of a multiclass model: its classes, and the SQL that parses its labels and probabilities."""

from collections.abc import Sequence

from monitor.config import ModelConfig
from monitor.core import formatting, limits
from monitor.core.bins import MonitoredColumn
from monitor.core.columns import PREDICTED_CLASS_COLUMN, get_class_key
from monitor.core.model_versions import get_version_order
from monitor.engines.protocol import Engine
from monitor.errors import InputError
from monitor.sources.table import Column, Table
from monitor.sources.values import ValueParser, build_is_missing_sql, build_label_sql

# A probability that was rounded to two decimals is off by up to this much.
_ROUNDING_ERROR = 0.005
_MAX_SUM_ERROR = 0.1
_MAX_LISTED_CLASSES = 12
# A word for a missing number, but a common name for a class.
_NONE_LABEL = "none"


def infer_classes(engine: Engine, table: Table, model: ModelConfig) -> tuple[str, ...]:
    """Return the keys of `model.score`, or else the labels that the outcome and the prediction have in `table`."""
    if model.class_columns or not model.has_classes:
        return tuple(model.class_columns)
    labels: dict[str, str] = {}
    for name in (model.outcome, model.score_column):
        column = table.require_column(name)
        label = build_label_sql(column)
        query = (
            f"SELECT {label}, min(trim({column.text})) FROM {table.relation} "
            f"WHERE NOT {build_is_missing_sql(column)} OR {label} = '{_NONE_LABEL}' "
            f"GROUP BY 1 LIMIT {limits.MAX_CLASSES + 1}"
        )
        for normalized, written in engine.fetch_rows(query):
            labels.setdefault(normalized, written if written.lower() == normalized else normalized)
        if len(labels) > limits.MAX_CLASSES:
            problem = f"it has more than the limit of {limits.MAX_CLASSES} classes"
            hint = "Group the classes. If it holds probabilities, give each class's column: score = { a = 'p_a', ... }."
            raise InputError(table.name, problem, hint, location=f"column {column.name!r}")
    if len(labels) < 2:
        raise InputError(table.name, "it has fewer than two classes", "Check the settings score and outcome.")
    return tuple(sorted(labels.values(), key=get_version_order))


def build_class_sql(parser: ValueParser, column: Column, classes: Sequence[str], subject: str) -> str:
    """Return SQL for the normalized label of one of `classes`. `subject` names the column's content in an error."""
    hint = (
        f"The classes are {formatting.format_list([repr(label) for label in classes], _MAX_LISTED_CLASSES)}. "
        "Correct the value, or adopt a baseline that has this class."
    )
    labels = list(map(get_class_key, classes))
    return parser.build_choice_sql(column, labels, f"{subject} is not one of the model's classes", hint)


def build_prediction_items(
    parser: ValueParser, model: ModelConfig, classes: Sequence[str]
) -> dict[str, tuple[str, str]]:
    """Return the SQL and the type of each stored column of the prediction. `score` is 1, or NULL without one."""
    table = parser.table
    if not model.class_columns:
        label = build_class_sql(parser, table.require_column(model.score_column), classes, "a predicted label")
        score = f"CAST(CASE WHEN {label} IS NOT NULL THEN 1 END AS DOUBLE)"
        return {"score": (score, "DOUBLE"), PREDICTED_CLASS_COLUMN: (label, "VARCHAR")}
    columns = [table.require_column(name) for name in model.score_columns]
    items = {
        MonitoredColumn(name, "number").storage_name: (parser.build_probability_sql(column), "DOUBLE")
        for name, column in zip(model.score_columns, columns, strict=True)
    }
    tolerance = min(_MAX_SUM_ERROR, _ROUNDING_ERROR * len(columns)) + 1e-9
    problem = (
        f"the probabilities in {formatting.format_list([repr(column.name) for column in columns])} do not sum to 1"
    )
    hint = "Give score one column for every class, and export probabilities and not raw scores."
    return items | {"score": (parser.build_unit_sum_sql(columns, tolerance, problem, hint), "DOUBLE")}
