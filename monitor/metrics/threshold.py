"""Metrics of the confusion matrix. A row is flagged if its score is at or beyond the cut-off."""

from functools import partial

import numpy as np

from monitor.core import formatting
from monitor.core.summary import FloatArray
from monitor.metrics.ranking import BINARY_METRICS, Ranking
from monitor.metrics.registry import NO_OUTCOMES, ZERO_TO_ONE, UndefinedMetricError
from monitor.metrics.uncertainty import build_wilson_interval, compute_effective_size
from monitor.schemas.sample import ConfusionMatrix, MetricEstimate, to_count

# Unit vectors for the entries of the flattened confusion matrix. `TP + FN`, for example, selects the events.
TP, FN, FP, TN = np.eye(4)

_register_rate = partial(
    BINARY_METRICS.register, bounds=ZERO_TO_ONE, format_value=formatting.format_percent, required_option="cutoff"
)
_register_f_score = partial(BINARY_METRICS.register, better="higher", bounds=ZERO_TO_ONE)


def compute_confusion_matrix(ranking: Ranking) -> ConfusionMatrix | None:
    """Return the weighted confusion matrix; None without a cut-off or without labelled rows."""
    if ranking.options.cutoff is None or not ranking.total_weight:
        return None
    tp, fn, fp, tn = map(to_count, _sum_confusion_weights(ranking)[0])
    return ConfusionMatrix(ranking.options.cutoff, tp, fp, fn, tn)


def _sum_confusion_weights(ranking: Ranking) -> tuple[FloatArray, FloatArray]:
    """Return the sums of weights and of squared weights, each in the order TP, FN, FP, TN."""
    weights, squared_weights = [], []
    for distribution in (ranking.events, ranking.non_events):
        index = distribution.find_index(ranking.options.signed_threshold, "left")
        flagged_weight = float(distribution.sum_weights_from(index))
        flagged_square = float(distribution.sum_squared_weights_from(index))
        weights += [flagged_weight, distribution.total_weight - flagged_weight]
        squared_weights += [flagged_square, distribution.total_squared_weight - flagged_square]
    return np.array(weights), np.array(squared_weights)


def _estimate_ratio(
    ranking: Ranking, numerator: FloatArray, denominator: FloatArray, undefined_reason: str = NO_OUTCOMES
) -> MetricEstimate:
    """Estimate a ratio of two linear combinations of the confusion matrix.

    Parameters
    ----------
    ranking : Ranking
    numerator, denominator : ndarray of shape (4,)
        The coefficients of TP, FN, FP and TN.
    undefined_reason : str
        The message of the `UndefinedMetricError` that is raised if the denominator is 0.

    Returns
    -------
    MetricEstimate
        A Wilson interval, with the variance from the delta method.
    """
    ranking.require_outcomes()
    weights, squared_weights = _sum_confusion_weights(ranking)
    denominator_weight = float(denominator @ weights)
    if not denominator_weight:
        raise UndefinedMetricError(undefined_reason)
    ratio = float(numerator @ weights) / denominator_weight
    variance = float(squared_weights @ (numerator - ratio * denominator) ** 2) / denominator_weight**2
    sample_size = compute_effective_size(denominator_weight, float(squared_weights @ denominator**2))
    return build_wilson_interval(ratio, variance, sample_size)


def _estimate_f_score(ranking: Ranking, beta: float) -> MetricEstimate:
    numerator = (1 + beta**2) * TP
    denominator = numerator + beta**2 * FN + FP
    return _estimate_ratio(ranking, numerator, denominator, "there are no events and nobody is flagged")


@_register_rate("accuracy", label="accuracy", description="The share of customers classed rightly.", better="higher")
def compute_accuracy(ranking: Ranking) -> MetricEstimate:
    return _estimate_ratio(ranking, TP + TN, TP + TN + FP + FN)


@_register_rate("error_rate", label="error rate", description="The share of customers classed wrongly.", better="lower")
def compute_error_rate(ranking: Ranking) -> MetricEstimate:
    return _estimate_ratio(ranking, FP + FN, TP + TN + FP + FN)


@_register_rate(
    "balanced_accuracy",
    label="balanced accuracy",
    description="The mean, over the classes, of the share that is classed rightly.",
    better="higher",
)
def compute_balanced_accuracy(ranking: Ranking) -> MetricEstimate:
    recall, specificity = compute_recall(ranking), compute_specificity(ranking)
    assert recall.value is not None
    assert specificity.value is not None
    variance = (recall.error**2 + specificity.error**2) / 4
    sample_size = min(ranking.events.effective_size, ranking.non_events.effective_size)
    return build_wilson_interval((recall.value + specificity.value) / 2, variance, sample_size)


@_register_rate(
    "precision", label="precision", description="The share of flagged customers who are events.", better="higher"
)
def compute_precision(ranking: Ranking) -> MetricEstimate:
    return _estimate_ratio(ranking, TP, TP + FP, "nobody is flagged")


@_register_rate("recall", label="recall", description="The share of events that are flagged.", better="higher")
def compute_recall(ranking: Ranking) -> MetricEstimate:
    return _estimate_ratio(ranking, TP, TP + FN, "there are no events")


@_register_rate(
    "specificity", label="specificity", description="The share of non-events that are not flagged.", better="higher"
)
def compute_specificity(ranking: Ranking) -> MetricEstimate:
    return _estimate_ratio(ranking, TN, TN + FP, "there are no non-events")


@_register_rate(
    "npv",
    label="NPV",
    description="Negative predictive value: the share of unflagged customers who are non-events.",
    better="higher",
)
def compute_npv(ranking: Ranking) -> MetricEstimate:
    return _estimate_ratio(ranking, TN, TN + FN, "everybody is flagged")


@_register_rate(
    "false_positive_rate",
    label="false-positive rate",
    description="The share of non-events that are flagged.",
    better="lower",
)
def compute_false_positive_rate(ranking: Ranking) -> MetricEstimate:
    return _estimate_ratio(ranking, FP, TN + FP, "there are no non-events")


@_register_rate("miss_rate", label="miss rate", description="The share of events that are not flagged.", better="lower")
def compute_miss_rate(ranking: Ranking) -> MetricEstimate:
    return _estimate_ratio(ranking, FN, TP + FN, "there are no events")


@_register_f_score("f1", label="F1", description="The harmonic mean of precision and recall.", required_option="cutoff")
def compute_f1(ranking: Ranking) -> MetricEstimate:
    return _estimate_f_score(ranking, beta=1)


@_register_f_score(
    "f2", label="F2", description="Like F1, with recall twice as important as precision.", required_option="cutoff"
)
def compute_f2(ranking: Ranking) -> MetricEstimate:
    return _estimate_f_score(ranking, beta=2)


@_register_f_score(
    "f_beta",
    label="F-beta",
    description="Like F1, with recall `beta` times as important as precision.",
    required_option="beta",
)
def compute_f_beta(ranking: Ranking) -> MetricEstimate:
    assert ranking.options.beta is not None
    if ranking.options.cutoff is None:
        raise UndefinedMetricError("no cut-off is set")
    return _estimate_f_score(ranking, ranking.options.beta)
