"""Verification that the guessed score and outcome are consistent with the test sample."""

import math
from collections.abc import Sequence

from monitor.api.file_evaluation import PARSE_SETTINGS, evaluate_table
from monitor.config_inference import names
from monitor.config_inference.guesses import Guesses, build_ambiguity_error
from monitor.config_inference.inspector import TableInspector
from monitor.config_inference.names import matches_name
from monitor.config_inference.outcome_column import are_equivalent
from monitor.config_inference.predictions import (
    find_separated_columns,
    list_constant_predictions,
    list_named_predictions,
)
from monitor.config_inference.score_column import is_classifier_output, select_class_probability
from monitor.core import formatting
from monitor.errors import UsageError
from monitor.sources.inference import infer_non_events, inspect_predictions
from monitor.sources.predictions import validate_outcome
from monitor.sources.selection import get_outcome_labels


def verify_correlation(guesses: Guesses, test: TableInspector) -> None:
    """Reject a guessed score that is not correlated with a numeric outcome, or that another column outranks."""
    score, outcome = guesses.settings["score"], guesses.settings["outcome"]
    if guesses.is_guessed("score") and not test.is_correlated(score, outcome):
        cause = f"{score!r} is not significantly correlated with {outcome!r}."
        raise build_ambiguity_error("score", test.numeric_columns, cause)
    if _is_inexact_guess(guesses):
        _reject_outranked_score(score, _find_better_predictions(test, score, test.resolve_name(outcome)))


def _find_better_predictions(test: TableInspector, score: str, outcome: str) -> list[str]:
    """Return the columns on the scale of `outcome` whose rank correlation with it clearly exceeds that of `score`.

    There are none if `score` is on that scale too, since a better column may then be a component of the outcome.
    """
    if test.is_predicted_by(outcome, score):
        return []
    candidates = [name for name in _list_rival_scores(test, score, test.numeric_columns) if name != outcome]
    correlations = test.sample[candidates].rank().corrwith(test.sample[outcome].rank()).sort_values(ascending=False)
    # A correlation's standard error is at most 1 / sqrt(row_count).
    min_correlation = correlations.get(score, 0.0) + 1.96 / math.sqrt(len(test.sample))
    better_columns = map(str, correlations.index[correlations > min_correlation])
    return [name for name in better_columns if test.is_predicted_by(outcome, name)]


def _list_rival_scores(test: TableInspector, score: str, columns: Sequence[str]) -> list[str]:
    """Return those of `columns` that could be the score instead of `score`."""
    return [
        name
        for name in columns
        if not test.has_at_most_labels(name, 2)
        and not matches_name(name, names.ID, names.ROW_NUMBER, names.WEIGHT, names.PERIOD)
        and test.sample[name].count() >= test.sample[score].count()
    ]


def _reject_outranked_score(score: str, better_columns: Sequence[str]) -> None:
    if better_columns:
        cause = f"{better_columns[0]!r} ranks the outcome better than {score!r}, which may be a feature."
        raise build_ambiguity_error("score", [score, *better_columns], cause)


def verify_predictions(guesses: Guesses, test: TableInspector) -> None:
    """Reject a score or outcome that the file's predicted labels contradict."""
    _verify_guessed_score(guesses, test)
    model = guesses.build_config(PARSE_SETTINGS)
    predictions = inspect_predictions(test.engine, test.table, model, infer_non_events(test.engine, test.table, model))
    validate_outcome(test.table, model, predictions)


def _is_inexact_guess(guesses: Guesses) -> bool:
    """Return whether the score was guessed without an exact name, and is not the confidence in a predicted label."""
    return (
        guesses.is_guessed("score")
        and not matches_name(guesses.settings["score"], names.EXACT_SCORE)
        and "predicted_label" not in guesses.settings
    )


def _verify_guessed_score(guesses: Guesses, test: TableInspector) -> None:
    """Reject a guessed score with an inexact name if the file has predicted labels that are not a threshold of it."""
    score = guesses.settings["score"]
    if not _is_inexact_guess(guesses):
        return
    outcome = test.resolve_name(guesses.settings["outcome"])
    candidates = [name for name in test.two_valued_columns if not are_equivalent(test, [name, outcome])]
    label_columns = list_named_predictions(test, candidates)
    label_columns += [name for name in candidates if matches_name(name, names.EXACT_SCORE, "label")]
    if label_columns and set(label_columns).isdisjoint(find_separated_columns(test, score)):
        cause = f"The predicted labels in {label_columns[0]!r} do not follow from {score!r}, which may be a feature."
        raise build_ambiguity_error("score", test.numeric_columns, cause)


def verify_ranking(guesses: Guesses, test: TableInspector) -> None:
    """Require that a guessed score ranks the outcome. If it is inverted, select its complement or set `higher_is`."""
    score = guesses.settings["score"]
    auc = evaluate_table(test.engine, test.table, guesses.build_config(PARSE_SETTINGS)).metrics["auc"]
    auc_text = formatting.format_ratio(auc.value)
    if auc.low is None or auc.high is None or auc.low <= 0.5 <= auc.high:
        _verify_uninformative_score(guesses, auc_text, is_probability=test.is_probability(score))
        return
    direction = "event" if auc.low > 0.5 else "non-event"
    if direction != guesses.settings.get("higher_is", "event"):
        _correct_inverted_score(guesses, test, auc_text)
    _reject_outranked_score(score, _find_better_columns(guesses, test, min_auc_gain=(auc.high - auc.low) / 2))


def _find_better_columns(guesses: Guesses, test: TableInspector, min_auc_gain: float) -> list[str]:
    """Return the columns whose AUC exceeds that of a weakly identified score by more than `min_auc_gain`.

    A model ranks at least as well as its inputs, so such a score may be an input, like a bureau's credit_score.
    """
    score = guesses.settings["score"]
    # The sample is unweighted, so its AUC does not describe rows that have a count.
    if not _is_inexact_guess(guesses) or "count" in guesses.settings:
        return []
    if score in test.probability_columns and is_classifier_output(test, score):
        return []
    # Beside a probability that is named as one, a better column on another scale is more likely an outcome's amount.
    is_named_probability = test.is_probability(score) and matches_name(score, names.CONTAINS_SCORE)
    candidates = _list_rival_scores(
        test, score, test.probability_columns if is_named_probability else test.numeric_columns
    )
    events, _ = get_outcome_labels(guesses.build_config(["event"]))
    outcome = test.resolve_name(guesses.settings["outcome"])
    min_auc = test.compute_undirected_auc(score, outcome, events) + min_auc_gain
    aucs = {name: test.compute_undirected_auc(name, outcome, events) for name in candidates}
    return sorted((name for name in aucs if aucs[name] > min_auc), key=aucs.__getitem__, reverse=True)


def _correct_inverted_score(guesses: Guesses, test: TableInspector, auc_text: str) -> None:
    score = test.resolve_name(guesses.settings["score"])
    if guesses.is_guessed("score") and (complements := test.find_complements(score)):
        complement = select_class_probability(test, complements)
        guesses.set_value("score", complement, f"it sums to 1 with {score!r}, and ranks the outcome")
    elif "higher_is" not in guesses.settings and (label_columns := _find_constant_predictions(guesses, test, score)):
        guesses.set_default("predicted_label", label_columns[0], "the score is the confidence in this label")
    else:
        guesses.set_default("higher_is", "non-event", f"events have the lower scores (AUC {auc_text} otherwise)")


def _find_constant_predictions(guesses: Guesses, test: TableInspector, score: str) -> list[str]:
    """Return the columns that predict a non-event in every row, if `score` can be the confidence in that.

    With rare events this is common, and only a later period would show that the score is not a class's probability.
    """
    labels = test.list_labels(guesses.settings["outcome"])
    events, _ = get_outcome_labels(guesses.build_config(["event"]))
    if not test.is_probability(score) or test.sample[score].min() < 0.5 or names.find_named_labels(score, labels):
        return []
    return [name for name in list_constant_predictions(test) if test.list_labels(name)[0] in set(labels) - set(events)]


def _verify_uninformative_score(guesses: Guesses, auc_text: str, *, is_probability: bool) -> None:
    """Require the user to specify what an AUC that is not significantly different from 0.5 leaves unverified."""
    score, outcome = guesses.settings["score"], guesses.settings["outcome"]
    cause = f"{score!r} does not rank {outcome!r} better than chance (AUC {auc_text})."
    has_direction = "higher_is" in guesses.settings
    needs_direction = not has_direction and not is_probability
    if guesses.is_guessed("score") and not (has_direction and matches_name(score, names.EXACT_SCORE)):
        options = "--score, --outcome and --higher-is" if needs_direction else "--score and --outcome"
        raise UsageError(f"{cause} Which columns are the score and the outcome? Specify them with {options}.")
    if needs_direction:
        raise UsageError(f"{cause} Does a higher score mean an event or a non-event? Specify it with --higher-is.")
