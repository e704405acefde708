"""Inference of the outcome column, and of the column of predicted labels that the score is the confidence in."""

import math
from collections.abc import Iterable, Sequence

import pandas as pd

from monitor.config_inference import names
from monitor.config_inference.guesses import BY_NAME, Guesses, build_ambiguity_error
from monitor.config_inference.inspector import TableInspector
from monitor.config_inference.names import is_derived_name, matches_name
from monitor.config_inference.predictions import (
    find_confidence_pairs,
    find_separated_columns,
    find_targets,
    list_constant_predictions,
    list_named_predictions,
)
from monitor.core import limits, periods
from monitor.core.bins import normalize_name
from monitor.sources.predictions import PREDICTION_NAME
from monitor.sources.values import FALSE_LABELS, TRUE_LABELS

MAX_OUTCOME_LABELS = 5
_MIN_Z_SCORE = 3
_MIN_RIVAL_RATIO = 1.5  # of two columns' correlations with the score
# How far the event rate may be from the mean probability, relative to it, beyond sampling error.
_CALIBRATION_TOLERANCE = 0.1


def guess_outcome(guesses: Guesses, test: TableInspector, period_columns: set[str]) -> None:
    """Guess `outcome` and `predicted_label`. `period_columns` has the newest period's normalised names, if any."""
    score = test.resolve_name(guesses.settings["score"])
    other_columns = [name for name in test.columns if name != score]
    separated_columns, confidence_pairs = find_separated_columns(test, score), find_confidence_pairs(test, score)
    if "outcome" not in guesses.settings:
        predictions = {*separated_columns, *list_constant_predictions(test)}
        if label_column := test.table.find_column(guesses.settings.get("predicted_label")):
            predictions.add(label_column.name)
        else:
            predictions.update(filter(PREDICTION_NAME.search, test.columns))
            for pair in confidence_pairs:
                predictions.update(_select_predicted_labels(test, score, pair, period_columns))
        candidates = [name for name in other_columns if name not in predictions]
        _select_outcome(guesses, test, score, candidates, period_columns)
    if "outcome" not in guesses.settings:
        cause = ""
        if separated_columns:
            cause = f"{separated_columns[0]!r} is a threshold of {score!r}, so it may be a prediction."
        raise build_ambiguity_error("outcome", other_columns, cause)
    outcome = test.resolve_name(guesses.settings["outcome"])
    labels = [label for label, paired_outcome in confidence_pairs if paired_outcome == outcome]
    if confidence_pairs and not labels and guesses.is_guessed("outcome"):
        cause = f"{score!r} seems to be the confidence in a predicted label, but not in one of {outcome!r}."
        raise build_ambiguity_error("outcome", test.two_valued_columns, cause)
    guesses.select_column("predicted_label", ("the score is the confidence in this label", lambda: labels))


def are_equivalent(test: TableInspector, columns: Sequence[str]) -> bool:
    """Return whether `columns` split the sample's rows into the same classes, whatever their labels."""
    classes = test.sample[list(columns)].drop_duplicates()
    return len(classes) <= limits.MAX_CLASSES and bool((classes.nunique(dropna=False) == len(classes)).all())


def merge_copies(test: TableInspector, columns: Sequence[str]) -> list[str]:
    """Return `columns` without those that recode another, as a tool's "label" or F_churn does."""
    originals: list[str] = []
    for name in sorted(columns, key=lambda name: (matches_name(name, "label"), len(name))):
        if not any(are_equivalent(test, [name, original]) for original in originals):
            originals.append(name)
    return [name for name in columns if name in originals]


def _select_longest_window(columns: list[str]) -> list[str]:
    """Return the main outcome of `columns` that all have a window in their names; otherwise all of them."""
    lengths = {name: periods.count_periods(window, "day") for name in columns if (window := names.parse_window(name))}
    return (
        [name for name in lengths if lengths[name] == max(lengths.values())]
        if len(lengths) == len(columns)
        else columns
    )


def _select_predicted_labels(
    test: TableInspector, score: str, pair: tuple[str, str], period_columns: set[str]
) -> list[str]:
    """Return which of two columns, whose agreement the score predicts, is the prediction; both if undecidable."""

    def compute_outcome_rank(name: str, other: str) -> tuple[bool, ...]:
        return (
            not list_named_predictions(test, [name]),
            matches_name(name, names.OUTCOME, names.OBSERVED, names.EVENT),
            normalize_name(name) in normalize_name(other),
            normalize_name(name) not in period_columns,
            [name, score] != list(test.columns)[-2:] or (name, score) != ("Label", "Score"),  # as PyCaret 2 appends
        )

    first, second = pair
    ranks = {first: compute_outcome_rank(first, second), second: compute_outcome_rank(second, first)}
    return [name for name, rank in ranks.items() if rank == min(ranks.values())]


def _select_outcome(
    guesses: Guesses, test: TableInspector, score: str, candidates: Sequence[str], period_columns: set[str]
) -> None:
    categorical = [name for name in candidates if test.has_at_most_labels(name, MAX_OUTCOME_LABELS)]
    two_valued = [name for name in categorical if name in test.two_valued_columns]
    numeric = [
        name for name in candidates if name in test.numeric_columns and not matches_name(name, names.CONTAINS_SCORE)
    ]
    predictions = [name for name in test.columns if name not in candidates and test.has_at_most_labels(name, 2)]

    def list_targets() -> list[str]:
        targets = {target for name in predictions for target in find_targets(test, name)}
        for name in two_valued:
            labels = test.list_labels(name)
            if names.find_named_labels(score, labels) and is_derived_name(score, name, labels):
                targets.add(name)
        return [name for name in categorical if name in targets]

    def list_flags() -> list[str]:
        # Libraries use "label" for both the outcome and the prediction, so it does not outrank an event's name.
        flags = [
            name
            for name in candidates
            if matches_name(name, "label") or (name in categorical and matches_name(name, names.EVENT_FLAG))
        ]
        flags = merge_copies(test, [name for name in flags if len(test.list_labels(name)) > 1] or flags)
        if len(flags) == 1:
            return flags + _find_rivals(test, score, flags[0], two_valued)
        flags = _select_longest_window(names.filter_absent(flags, period_columns) or flags)
        return [name for name in flags if not _find_rivals(test, score, name, set(flags) & set(two_valued))]

    def list_sharing_labels() -> list[str]:
        # Any flag has the labels 0 and 1, or yes and no, so those show nothing.
        label_sets = [set(test.list_labels(name)) for name in predictions]
        label_sets = [labels for labels in label_sets if not labels <= {*TRUE_LABELS, *FALSE_LABELS}]
        return merge_copies(
            test, [name for name in two_valued if any(map(set(test.list_labels(name)).issuperset, label_sets))]
        )

    def list_absent_from_period() -> list[str]:
        return _select_longest_window(merge_copies(test, names.filter_absent(two_valued, period_columns)))

    def list_windowed() -> list[str]:
        return _select_longest_window(
            [
                name
                for name in two_valued
                if names.parse_window(name) and matches_name(names.remove_window(name), names.OUTCOME, names.ARREARS)
            ]
        )

    def list_explained() -> list[str]:
        if not test.is_probability(score):
            return []
        threshold = _MIN_Z_SCORE / math.sqrt(len(test.sample))
        related = merge_copies(
            test, [name for name in two_valued if _compute_correlation(test, score, name) > threshold]
        )
        return related if len(related) == 1 and _is_calibrated(test, score, related[0]) else []

    def list_predicted_amounts() -> list[str]:
        predicted = [name for name in numeric if test.is_predicted_by(name, score)]
        return [name for name in predicted if is_derived_name(score, name)] or predicted

    guesses.select_column(
        "outcome",
        ("the model's outputs are named after it", list_targets),
        (BY_NAME, lambda: merge_copies(test, [name for name in candidates if matches_name(name, names.OUTCOME)])),
        (BY_NAME, lambda: [name for name in categorical if matches_name(name, names.OBSERVED, "obs")]),
        ("it has the same labels as the prediction", list_sharing_labels),
        (BY_NAME, list_flags),
        ("it has two values, and the newest period lacks it", list_absent_from_period),
        (BY_NAME, list_windowed),
        ("the only column with two values that the score predicts", list_explained),
        (
            "the only column with two values",
            lambda: merge_copies(test, two_valued) if test.is_probability(score) else [],
        ),
        ("the column that the score predicts", list_predicted_amounts),
    )


def _find_rivals(test: TableInspector, score: str, flag: str, others: Iterable[str]) -> list[str]:
    """Return the columns that the score fits far better than `flag`, which may be a feature with an event's name."""
    if flag not in test.two_valued_columns or not test.is_probability(score) or _is_calibrated(test, score, flag):
        return []
    threshold = max(
        _MIN_RIVAL_RATIO * _compute_correlation(test, score, flag), _MIN_Z_SCORE / math.sqrt(len(test.sample))
    )
    return [
        name
        for name in others
        if _compute_correlation(test, score, name) > threshold and _is_calibrated(test, score, name)
    ]


def _get_indicator(test: TableInspector, name: str) -> "pd.Series[float]":
    """Return 0 or 1 for each sampled row in which the two-valued column `name` is not missing."""
    values = test.sample[name].dropna()
    return values.eq(values.max()).astype(float)


def _compute_correlation(test: TableInspector, score: str, name: str) -> float:
    """Return the magnitude of the correlation, or 0 if the sample has only one label."""
    indicator = _get_indicator(test, name)
    return abs(indicator.corr(test.sample[score])) if indicator.nunique() == 2 else 0.0


def _is_calibrated(test: TableInspector, score: str, name: str) -> bool:
    """Return whether the mean of `score` is the rate of that label of `name` which has the higher scores."""
    indicator = _get_indicator(test, name)
    scores = test.sample[score][indicator.index]
    rate = indicator.mean() if indicator.cov(scores) > 0 else 1 - indicator.mean()
    variance = scores.mean() * (1 - scores.mean())
    tolerance = _MIN_Z_SCORE * math.sqrt(variance / len(scores)) + _CALIBRATION_TOLERANCE * variance
    return bool(abs(rate - scores.mean()) <= tolerance)
