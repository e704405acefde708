"""Detection of columns that contain a model's predicted labels rather than observed data."""

from collections.abc import Iterable
from itertools import product

from monitor.config_inference.inspector import TableInspector
from monitor.config_inference.names import is_derived_name, matches_name
from monitor.sources.predictions import PREDICTION_NAME, ROUNDING_TOLERANCE


def list_named_predictions(inspector: TableInspector, names: Iterable[str]) -> list[str]:
    """Return those of `names` that are named as predicted labels, or after another column that has their labels."""
    return [name for name in names if PREDICTION_NAME.search(name) or find_targets(inspector, name)]


def list_constant_predictions(inspector: TableInspector) -> list[str]:
    """Return the columns of predicted labels that have one value, as they often do where events are rare."""
    labels = {label for name in inspector.two_valued_columns for label in inspector.list_labels(name)}
    constants = [
        name
        for name in inspector.columns
        if inspector.has_at_most_labels(name, 1) and not labels.isdisjoint(inspector.list_labels(name))
    ]
    return list_named_predictions(inspector, constants) or [name for name in constants if matches_name(name, "label")]


def find_targets(inspector: TableInspector, label_column: str) -> list[str]:
    """Return the columns that `label_column` is named after, and whose labels it repeats."""
    return [
        name
        for name in inspector.columns
        if is_derived_name(label_column, name)
        and set(inspector.list_labels(label_column)) <= set(inspector.list_labels(name))
    ]


def find_separated_columns(inspector: TableInspector, score: str) -> list[str]:
    """Return the two-valued columns that are a threshold of `score`."""
    if score not in inspector.numeric_columns:
        return []
    return [
        name
        for name in inspector.two_valued_columns
        if name != score
        and inspector.is_step_function(name, score)
        and (statistics := inspector.compute_label_statistics(score, name, name))
        and statistics.is_separated
    ]


def find_confidence_pairs(inspector: TableInspector, score: str) -> list[tuple[str, str]]:
    """Return each (label, outcome) for which `score` is the confidence that the label equals the outcome.

    A feature that correlates with the outcome can pass for either, so a column that is named as a prediction or a
    label excludes the pairs without it.
    """
    if score not in inspector.numeric_columns or list_constant_predictions(inspector):
        return []
    scores = inspector.sample[score] / (1 if inspector.is_probability(score) else 100)
    names = [name for name in inspector.two_valued_columns if name != score]
    labels = [name for name in names if scores.groupby(inspector.sample[name]).min().mean() >= 0.5 - ROUNDING_TOLERANCE]

    def filter_pairs(pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        return [
            (label, outcome)
            for label, outcome in pairs
            if label != outcome
            and (statistics := inspector.compute_label_statistics(score, label, outcome))
            and statistics.is_confidence
        ]

    if not labels or inspector.find_complements(score):
        return []
    pairs = list(product(labels, names))
    return (
        filter_pairs(product(list_named_predictions(inspector, labels), names))
        or filter_pairs(pair for pair in pairs if any(matches_name(name, "label") for name in pair))
        or filter_pairs(pairs)
    )
