"""Inference of a multiclass model: the column of each class's probability, or one column of predicted labels."""

import math
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from monitor.config_inference import names
from monitor.config_inference.guesses import BY_NAME, Guesses, build_ambiguity_error
from monitor.config_inference.inspector import TableInspector
from monitor.config_inference.names import matches_name
from monitor.config_inference.outcome_column import merge_copies
from monitor.config_inference.predictions import find_targets, list_named_predictions
from monitor.core import formatting, limits
from monitor.core.bins import normalize_category
from monitor.errors import UsageError
from monitor.sources.predictions import ROUNDING_TOLERANCE
from monitor.tasks.settings import TASKS_WITH_CLASSES

_MIN_CLASSES = 3
_MIN_Z_SCORE = 3
_MAX_SUM_ERROR = 0.1
# Ties between rounded probabilities leave a predicted label short of always being the most probable.
_MIN_PREDICTION_AGREEMENT = 0.99


def guess_multiclass(guesses: Guesses, test: TableInspector, period_columns: set[str]) -> bool:
    """Guess `task`, `score` and `outcome` of a multiclass model. Return False, with no guess, for any other model."""
    is_declared = guesses.settings.get("task") in TASKS_WITH_CLASSES
    if not is_declared and guesses.settings.keys() & {"task", "event", "higher_is", "predicted_label"}:
        return False
    categorical = [
        name
        for name, profile in test.columns.items()
        if not profile.has_fractions and _MIN_CLASSES <= test.sample[name].nunique() <= limits.MAX_CLASSES
    ]
    predictions = [name for name in categorical if list_named_predictions(test, [name]) or name == "Label"]
    outcomes = [name for name in categorical if name not in predictions]
    if "outcome" in guesses.settings:
        outcomes = [
            name for name in [test.resolve_name(guesses.settings["outcome"])] if is_declared or name in categorical
        ]
    scores = dict(_list_scores(guesses, test, outcomes, predictions, is_declared))
    if not scores:
        # One class's probability must not pass for the score of a binary model.
        is_unmatched = "score" not in guesses.settings and any(
            all(matches_name(name, names.CONTAINS_SCORE) for name in group) and not _has_rival(test, group)
            for group in _find_unit_sums(test)
        )
        if is_declared or is_unmatched:
            raise _build_score_error(categorical)
        return False

    observed = merge_copies(test, [name for name in scores if not _is_most_probable(test, name, scores[name])])
    targets = {target for name in predictions for target in find_targets(test, name)}
    guesses.select_column(
        "outcome",
        ("the model's outputs are named after it", lambda: [name for name in scores if name in targets]),
        (BY_NAME, lambda: [name for name in observed if matches_name(name, names.OUTCOME, names.OBSERVED, "obs")]),
        ("the newest period lacks it", lambda: names.filter_absent(observed, period_columns)),
        ("it has the labels of the model's classes", lambda: observed),
    )
    if "outcome" not in guesses.settings:
        raise build_ambiguity_error("outcome", categorical, f"{next(iter(scores))!r} seems to be a prediction.")
    score = scores[test.resolve_name(guesses.settings["outcome"])]
    reason = "they sum to 1, and are named after the classes" if isinstance(score, dict) else "the predicted class"
    guesses.set_default("score", score, reason)
    guesses.set_default("task", TASKS_WITH_CLASSES[0], "the outcome has more than two classes")
    return True


def _list_scores(
    guesses: Guesses, test: TableInspector, outcomes: Sequence[str], predictions: Sequence[str], is_declared: bool
) -> Iterator[tuple[str, str | dict[str, str]]]:
    """Yield each of `outcomes` for which the file has a multiclass score, with that score."""
    if isinstance(score := guesses.settings.get("score"), dict):
        labels = set(map(normalize_category, score))
        yield from (
            (name, score) for name in outcomes if "outcome" in guesses.settings or _get_labels(test, name) <= labels
        )
        return
    groups = [] if score else [group for group in _find_unit_sums(test) if is_declared or not _has_rival(test, group)]
    class_columns = [
        (name, columns) for group in groups for name in outcomes if (columns := _match_classes(test, name, group))
    ]
    if len(class_columns) > len(dict(class_columns)):
        raise _build_score_error([name for group in groups for name in group])
    if class_columns:
        yield from class_columns
        return
    label_columns = [test.resolve_name(score)] if score else predictions
    if not is_declared:
        # Whole numbers may be amounts, unless the name says otherwise.
        label_columns = [
            name
            for name in label_columns
            if (name not in test.numeric_columns or matches_name(name, names.CLASS_LABEL))
            and (score or not _has_rival(test, [name]))
        ]
    for outcome in outcomes:
        is_named = is_declared and score and "outcome" in guesses.settings
        matches = [
            name for name in label_columns if name != outcome and (is_named or _shares_labels(test, name, outcome))
        ]
        if len(matches := merge_copies(test, matches)) > 1:
            raise build_ambiguity_error("score", matches)
        yield from ((outcome, name) for name in matches)


def _find_unit_sums(test: TableInspector) -> Iterator[list[str]]:
    """Yield the runs of at least three adjacent columns of probabilities that sum to 1 in every row."""
    columns = [name for name in test.numeric_columns if test.is_probability(name) and test.columns[name].has_fractions]
    means, start = test.sample[columns].mean().to_numpy(), 0
    while start + _MIN_CLASSES <= len(columns):
        # Rounding errors cancel in the means, so the run whose total is closest to 1 includes even a rare class.
        length = 1 + int(abs(means[start : start + limits.MAX_CLASSES].cumsum() - 1).argmin())
        group = columns[start : start + length]
        error = (test.sample[group].sum(axis=1, skipna=False) - 1).abs().max()
        if length >= _MIN_CLASSES and error <= min(_MAX_SUM_ERROR, ROUNDING_TOLERANCE * length):
            yield group
            start += length
        else:
            start += 1


def _has_rival(test: TableInspector, outputs: Sequence[str]) -> bool:
    """Return whether the file seems to have another model's score, so that `outputs` may be that model's features."""
    has_other_score = any(
        matches_name(name, names.CONTAINS_SCORE if name in test.probability_columns else names.EXACT_SCORE)
        for name in test.numeric_columns
        if name not in outputs and not test.has_at_most_labels(name, 2)
    )
    # With the names of a model's outputs and no binary outcome, the other score is their confidence.
    is_named = all(matches_name(name, names.CONTAINS_SCORE, names.CLASS_LABEL) for name in outputs)
    has_binary_outcome = any(matches_name(name, names.OUTCOME, names.EVENT_FLAG) for name in test.two_valued_columns)
    return (has_other_score and not is_named) or (has_binary_outcome and (has_other_score or not is_named))


def _match_classes(test: TableInspector, outcome: str, group: Sequence[str]) -> dict[str, str]:
    """Return the column of `group` for each class, if their names differ by the labels of `outcome`; else nothing."""
    labels = _get_labels(test, outcome)
    common_words = set.intersection(*(set(names.split_words(name)) for name in group))

    def get_label(name: str) -> str:
        """Return the label in `name`. For a class that the sample lacks, that is what the other names do not have."""
        own_words = " ".join(word for word in names.split_words(name) if word not in common_words)
        named = names.find_named_labels(own_words, labels) or names.find_named_labels(name, labels)
        return named[0] if len(named) == 1 else own_words

    columns = {get_label(name): name for name in group}
    is_complete = all(columns) and len(columns) == len(group) and labels <= columns.keys()
    return columns if is_complete and _is_predicted(test, outcome, columns) else {}


def _is_predicted(test: TableInspector, outcome: str, columns: Mapping[str, str]) -> bool:
    """Return whether the classes' probabilities correlate significantly with the classes."""
    labels = test.get_sample_labels(outcome)
    probabilities = test.sample[list(columns.values())]
    indicators = pd.DataFrame({name: labels == label for label, name in columns.items()})
    return _is_significant(((probabilities - probabilities.mean()) * indicators).sum(axis=1))


def _is_most_probable(test: TableInspector, name: str, score: str | Mapping[str, str]) -> bool:
    if isinstance(score, str):
        return False
    probabilities = test.sample[list(map(test.resolve_name, score.values()))].dropna()
    probabilities = probabilities.set_axis([normalize_category(label) for label in score], axis=1)
    agreement = probabilities.idxmax(axis=1) == test.get_sample_labels(name)[probabilities.index]
    return bool(agreement.mean() >= _MIN_PREDICTION_AGREEMENT)


def _get_labels(test: TableInspector, name: str) -> set[str]:
    return set(test.get_sample_labels(name).dropna())


def _shares_labels(test: TableInspector, prediction: str, outcome: str) -> bool:
    """Return whether `outcome` has every predicted label, and agrees with them more often than by chance."""
    predicted, observed = test.get_sample_labels(prediction), test.get_sample_labels(outcome)
    if not _get_labels(test, prediction) <= _get_labels(test, outcome):
        return False
    chance = observed.map(predicted.value_counts(normalize=True)).fillna(0)
    return _is_significant((predicted == observed) - chance)


def _is_significant(gains: "pd.Series[float]") -> bool:
    """Return whether the mean of `gains` is significantly above 0."""
    return bool(gains.mean() * math.sqrt(len(gains)) > _MIN_Z_SCORE * gains.std())


def _build_score_error(candidates: Sequence[str]) -> UsageError:
    columns = formatting.format_list([repr(name) for name in candidates], 30)
    return UsageError(
        f"Which columns are the multiclass model's score and outcome: {columns or 'none has three classes'}? Specify "
        "them with --outcome and --score, which is a column of predicted labels or 'LABEL=COLUMN,...' for "
        "probabilities."
    )
