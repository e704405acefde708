"""Inference of the score column."""

from collections.abc import Sequence

from monitor.config_inference import names
from monitor.config_inference.guesses import BY_NAME, Guesses, build_ambiguity_error
from monitor.config_inference.inspector import TableInspector
from monitor.config_inference.names import is_derived_name, matches_name
from monitor.config_inference.predictions import (
    find_confidence_pairs,
    find_separated_columns,
    list_constant_predictions,
    list_named_predictions,
)
from monitor.core.bins import normalize_name
from monitor.sources.predictions import PREDICTION_NAME, ROUNDING_TOLERANCE
from monitor.sources.vectors import ELEMENT_NAME


def guess_score(guesses: Guesses, test: TableInspector) -> None:
    """Guess `score`. Of two probabilities that sum to 1, one is selected until `verify_ranking` tests it."""
    if "score" in guesses.settings:
        test.table.require_column(guesses.settings["score"])
        return
    assigned = {normalize_name(name) for name in guesses.get_settings(["outcome", "count", "weight"]).values()}
    numeric = [
        name
        for name in test.numeric_columns
        if normalize_name(name) not in assigned and not test.has_at_most_labels(name, 2)
    ]
    probabilities = [name for name in numeric if name in test.probability_columns]
    outputs = [name for name in probabilities if is_classifier_output(test, name)]

    def filter_by_name(candidates: Sequence[str], pattern: str) -> list[str]:
        return _merge_copies(test, [name for name in candidates if matches_name(name, pattern)])

    def list_exactly_named() -> list[str]:
        named = filter_by_name(numeric, names.EXACT_SCORE)
        points = [name for name in named if name not in probabilities]
        if len(points) == 1 and all(
            test.get_monotone_direction(points[0], name) for name in named if name not in points
        ):
            named = points
        # Points beside a classifier's output are either its scaled score, or a feature such as loyalty points.
        if outputs and len(named) == 1 and named[0] not in probabilities:
            is_scaled = test.get_monotone_direction(named[0], outputs[0]) != 0
            return named if is_scaled else [*named, *_merge_copies(test, outputs)]
        return named

    def list_named_after_target() -> list[str]:
        return [
            name
            for name in numeric
            if any(is_derived_name(name, target) and test.is_predicted_by(target, name) for target in numeric)
        ]

    guesses.select_column(
        "score",
        (BY_NAME, list_exactly_named),
        ("a probability that the other outputs of the model agree with", lambda: _merge_copies(test, outputs)),
        ("it is named after the column that it predicts", list_named_after_target),
        (f"{BY_NAME}, and it lies between 0 and 1", lambda: filter_by_name(probabilities, names.CONTAINS_SCORE)),
        (BY_NAME, lambda: filter_by_name(numeric, names.CONTAINS_SCORE)),
        ("the only column between 0 and 1", lambda: _merge_copies(test, probabilities)),
    )
    if "score" not in guesses.settings:
        raise build_ambiguity_error("score", test.numeric_columns or test.columns)


def select_class_probability(test: TableInspector, copies: Sequence[str]) -> str:
    """Return the one of `copies` that is most surely one class's probability, and not the confidence in a label."""

    def compute_rank(name: str) -> tuple[bool, ...]:
        may_be_confidence = test.sample[name].min() >= 0.5 - ROUNDING_TOLERANCE
        has_label = any(names.find_named_labels(name, test.list_labels(other)) for other in test.two_valued_columns)
        return may_be_confidence and not has_label, not matches_name(name, names.EXACT_SCORE), not has_label

    return min(copies, key=compute_rank)


def _merge_copies(test: TableInspector, candidates: Sequence[str]) -> list[str]:
    """Return one column if all `candidates` express the same probability, and otherwise all of them."""
    if candidates and candidates[0] in test.probability_columns:
        copies = [candidates[0], *test.find_score_copies(candidates[0])]
        if set(candidates) <= set(copies):
            return [select_class_probability(test, copies)]
    return list(candidates)


def is_classifier_output(test: TableInspector, name: str) -> bool:
    """Return whether a predicted label or the other class's probability shows that `name` is not a feature."""
    if ELEMENT_NAME.fullmatch(name) and matches_name(name, names.CONTAINS_SCORE):
        return True
    label_columns = find_separated_columns(test, name)
    if test.sample[name].min() >= 0.5 - ROUNDING_TOLERANCE:
        label_columns += [label for label, _ in find_confidence_pairs(test, name)]
        # A constant label cannot confirm it, so its own name must.
        label_columns += list_constant_predictions(test) if PREDICTION_NAME.search(name) else []
    if list_named_predictions(test, label_columns):
        return True
    means = test.sample[test.probability_columns].mean()
    if not ((means.drop(name) + means[name] - 1).abs() < ROUNDING_TOLERANCE).any():
        return False
    # Two shares of a total are features, unless they are named after the two labels of a column.
    return any(
        {(first,), (second,)} == {tuple(names.find_named_labels(column, [first, second])) for column in (name, other)}
        for other in test.find_complements(name)
        for first, second in map(test.list_labels, test.two_valued_columns)
    )
