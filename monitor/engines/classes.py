"""The rows of a multiclass model: as class indexes, as one class against the rest, and their sums over all classes."""

import sys
from collections.abc import Sequence

from monitor.core.bins import MonitoredColumn
from monitor.core.columns import PREDICTED_CLASS_COLUMN, get_class_key
from monitor.engines import sql
from monitor.engines.dataset import Dataset
from monitor.schemas.measurement import MetricOptions


def list_class_columns(options: MetricOptions) -> list[str]:
    """Return the stored columns of the probabilities in the order of the classes; empty for predicted labels."""
    return [MonitoredColumn(name, "number").storage_name for name in options.class_columns]


def index_classes(dataset: Dataset, options: MetricOptions) -> Dataset:
    """Replace the score and the outcome by class indexes. Of equally probable classes, the first is predicted."""
    if not options.classes:
        return dataset

    def build_index_sql(column: str) -> str:
        labels = (sql.quote_string(get_class_key(label)) for label in options.classes)
        return f"CAST({_build_lookup_sql(column, list(labels), range(len(options.classes)))} AS DOUBLE)"

    if not (columns := list_class_columns(options)):
        return dataset.assign_columns(score=build_index_sql(PREDICTED_CLASS_COLUMN), outcome=build_index_sql("outcome"))
    dataset = dataset.assign_columns(score=f"greatest({', '.join(columns)})", outcome=build_index_sql("outcome"))
    return dataset.assign_columns(score=f"CAST({_build_lookup_sql('score', columns, range(len(columns)))} AS DOUBLE)")


def select_class(dataset: Dataset, options: MetricOptions, index: int) -> Dataset:
    """Return one class of an indexed dataset against the rest, as a binary sample scored by its probability."""
    return dataset.assign_columns(
        score=list_class_columns(options)[index], outcome=f"CAST(outcome = {index} AS INTEGER)"
    )


def select_errors(dataset: Dataset) -> Dataset:
    """Return an indexed dataset as a binary sample whose event is a wrong prediction."""
    return dataset.assign_columns(outcome="CAST(outcome <> score AS INTEGER)")


def sum_log_losses(dataset: Dataset, options: MetricOptions) -> list[float]:
    """Return the labelled rows' sums of w, w * loss, w**2, w**2 * loss and w**2 * loss**2, for their weights w.

    Probabilities are clipped by the machine epsilon, as in scikit-learn.
    """
    columns = list_class_columns(options)
    likelihood = _build_lookup_sql("outcome", range(len(columns)), columns)
    low, high = map(sql.format_double, (sys.float_info.epsilon, 1 - sys.float_info.epsilon))
    losses = _select_labelled(dataset).assign_columns(loss=f"-ln(least(greatest({likelihood}, {low}), {high}))")
    terms = ("weight", "weight * loss", "weight * weight", "weight * weight * loss", "power(weight * loss, 2)")
    query = f"SELECT {', '.join(map(losses.build_sum, terms))} FROM {losses.relation}"
    return [float(total) for total in dataset.engine.fetch_rows(query)[0]]


def sum_cross_products(dataset: Dataset, terms: Sequence[str]) -> float:
    """Return the sum over the labelled rows of the squared weight times the product of any two different `terms`."""
    names = [f"term_{index}" for index in range(len(terms))]
    rows = _select_labelled(dataset).assign_columns(**dict(zip(names, terms, strict=True)))
    products = f"power({' + '.join(names)}, 2) - ({' + '.join(f'{name} * {name}' for name in names)})"
    ((total,),) = dataset.engine.fetch_rows(
        f"SELECT {rows.build_sum(f'weight * weight * ({products})')} FROM {rows.relation}"
    )
    return float(total)


def _select_labelled(dataset: Dataset) -> Dataset:
    """Return the labelled rows, with a weight of 1 if they have none."""
    labelled = dataset.filter_rows("outcome IS NOT NULL")
    return labelled if "weight" in dataset.columns else labelled.assign_columns(weight="1")


def _build_lookup_sql(subject: str, keys: Sequence[str | int], values: Sequence[str | int]) -> str:
    cases = " ".join(f"WHEN {key} THEN {value}" for key, value in zip(keys, values, strict=True))
    return f"CASE {subject} {cases} END"
