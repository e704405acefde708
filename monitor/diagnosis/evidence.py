"""Descriptions of a change in calibration, with values that a reader can verify in the data."""

import math

import numpy as np

from monitor.core import formatting, limits
from monitor.core.bins import MISSING_BIN, Bins, NumericBins
from monitor.core.summary import FloatArray
from monitor.metrics.calibration_curve import CalibrationChange, CalibrationCurve
from monitor.tasks.base import Task
from monitor.tasks.settings import TASKS_WITH_CLASSES

# A feature that explains less of the ranking than this is treated as unused by the model.
_MIN_IMPORTANCE = 0.02
# A change is described by its slope where the slope accounts for this share of its chi-square.
_MIN_SLOPE_SHARE = 0.5
# A bin is quoted as an example only with this many outcomes in both samples.
_MIN_EXAMPLE_ROWS = 20
# The slope is about 1 at the baseline. Below these changes, the scores are uninformative, and reversed.
_UNINFORMATIVE_SLOPE_CHANGE, _REVERSED_SLOPE_CHANGE = -0.7, -1.5

BinIndexes = list[int] | slice


def is_reversed(change: CalibrationChange) -> bool:
    return change.slope_change < _REVERSED_SLOPE_CHANGE


def describe_feature_change(task: Task, bins: Bins, change: CalibrationChange) -> str:
    is_used = change.baseline.histogram.importance >= _MIN_IMPORTANCE
    # The slope of an error rate says nothing about the feature's link to the classes.
    if not (is_used and _is_slope_change(change)) or task.name in TASKS_WITH_CLASSES:
        summary = "relates to the outcome differently" if is_used else "now matters in a way that the scores miss"
        index = _select_example_bin(change)
        example = _describe_residual(task, change.period, [index])
        return f"{bins.name} {summary}. Where it is {_describe_bin(bins, index)}, {example}"
    expected_means = _compute_example_means(change)
    high, low = int(np.nanargmax(expected_means)), int(np.nanargmin(expected_means))
    examples = _describe_two_groups(
        task,
        change,
        ([high], f"where {bins.name} is {_describe_bin(bins, high)}"),
        ([low], f"where it is {_describe_bin(bins, low)}"),
    )
    return f"{bins.name} {_describe_remaining_effect(change)}. {examples}"


def describe_segment_change(task: Task, name: str, share: float, change: CalibrationChange, sign: int) -> str:
    location = f"in {name}, which holds {formatting.format_percent(share, 0)} of customers,"
    if not _is_slope_change(change):
        residual = _describe_residual(task, change.period, slice(None))
        return f"{location} outcomes have moved away from the scores: {residual}"
    if change.slope_change < _UNINFORMATIVE_SLOPE_CHANGE:
        summary = "no longer rank"
    else:
        summary = "rank less well" if change.slope_change < 0 else "rank better"
    return f"{location} the scores {summary}. {_describe_score_extremes(task, change, sign)}"


def describe_overall_change(task: Task, change: CalibrationChange, sign: int) -> str:
    if is_reversed(change):
        summary = "the scores now point the opposite way"
    else:
        summary = "the scores have weakened (concept drift), and no one feature or segment accounts for it"
    return f"{summary}. {_describe_score_extremes(task, change, sign)}"


def _describe_remaining_effect(change: CalibrationChange) -> str:
    fit = change.period.fit
    if fit.slope < min(-0.15, -2 * fit.slope_variance**0.5):
        return "now points the opposite way"
    if fit.slope < 0.2:
        return "has lost its link to the outcome"
    if change.slope_change > 0:
        return "matters more than the scores allow"
    return f"has lost {'most' if fit.slope < 0.45 else 'part'} of its link to the outcome"


def _is_slope_change(change: CalibrationChange) -> bool:
    has_examples = np.isfinite(_compute_example_means(change)).sum() > 1
    return bool(has_examples) and change.slope_chi_square >= _MIN_SLOPE_SHARE * change.strength


def _select_example_bin(change: CalibrationChange) -> int:
    """Return a bin that has both changed since the baseline and a large residual, since the text shows the latter."""
    histogram = change.period.histogram
    residuals = np.subtract(histogram.observed, histogram.expected) / np.sqrt(np.maximum(histogram.variance, 1e-300))
    is_eligible = (change.bins.z != 0) & (np.array(histogram.count_labelled_rows()) >= limits.MIN_DISCLOSED_ROWS)
    return int(np.where(is_eligible, change.bins.z * residuals, -np.inf).argmax())


def _compute_example_means(change: CalibrationChange) -> FloatArray:
    """Return each bin's expected mean outcome at the baseline; NaN for bins that are too small to quote."""
    period, baseline = change.period.histogram, change.baseline.histogram
    is_labelled = np.minimum(period.labelled, baseline.labelled) > 0
    is_large = is_labelled & (
        np.minimum(period.count_labelled_rows(), baseline.count_labelled_rows()) >= _MIN_EXAMPLE_ROWS
    )
    return np.asarray(np.divide(baseline.expected, np.where(is_large, baseline.labelled, np.nan)))


def _describe_score_extremes(task: Task, change: CalibrationChange, sign: int) -> str:
    """Compare the top and the bottom third of the score's bins, since one bin of a segment is too noisy."""
    indexes = np.flatnonzero(~np.isnan(_compute_example_means(change))).tolist()
    bin_count = max(1, len(indexes) // 3)
    groups = [(indexes[-bin_count:], "among high scores"), (indexes[:bin_count], "among low scores")]
    return _describe_two_groups(task, change, *groups[::sign])


def _describe_two_groups(
    task: Task, change: CalibrationChange, first: tuple[BinIndexes, str], second: tuple[BinIndexes, str]
) -> str:
    """Give the mean outcome of two labelled groups of bins, at the baseline and in the period."""
    baseline_means, means = (
        [_format_mean(task, curve, curve.histogram.observed, indexes) for indexes, _ in (first, second)]
        for curve in (change.baseline, change.period)
    )
    return (
        f"At the baseline {task.wording.mean_outcome} was {baseline_means[0]} {first[1]} "
        f"and {baseline_means[1]} {second[1]}; now the two are {means[0]} and {means[1]}"
    )


def _describe_residual(task: Task, curve: CalibrationCurve, indexes: BinIndexes) -> str:
    observed = _format_mean(task, curve, curve.histogram.observed, indexes)
    expected = _format_mean(task, curve, curve.histogram.expected, indexes)
    return (
        f"{task.wording.mean_outcome} is {observed}, though the scores and this period's overall level imply {expected}"
    )


def _format_mean(task: Task, curve: CalibrationCurve, totals: tuple[float, ...], indexes: BinIndexes) -> str:
    if np.array(curve.histogram.count_labelled_rows())[indexes].sum() < limits.MIN_DISCLOSED_ROWS:
        return formatting.UNKNOWN
    mean = float(np.array(totals)[indexes].sum() / np.array(curve.histogram.labelled)[indexes].sum())
    return task.format_mean_outcome(mean)


def _describe_bin(bins: Bins, index: int) -> str:
    """Return the values of the bin `index` in words, to follow "where it is"."""
    if not isinstance(bins, NumericBins):
        return bins.labels[index]
    if index >= len(bins.keys):
        return "missing" if index - len(bins.labels) == MISSING_BIN else "not a number"
    (low, is_interval), text = bins.keys[index], bins.format_boundaries()
    if not is_interval:
        return text[low]
    high = next((edge for edge in bins.edges if edge > low), None)
    if low == -math.inf:
        return "any number" if high is None else f"under {text[high]}"
    if low in bins.points:
        return f"over {text[low]}" if high is None else f"over {text[low]} to under {text[high]}"
    return f"{text[low]} or more" if high is None else f"{text[low]} to under {text[high]}"
