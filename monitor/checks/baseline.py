"""Findings about the baseline itself. They are shown with it, and do not set a period's status."""

import math
import statistics
from collections.abc import Iterator

from monitor.checks.base import FAMILY_ALPHA, MATERIAL_DEGRADATION, SINGLE_PERIOD_ALPHA
from monitor.checks.context import CheckContext
from monitor.checks.significance import MetricDegradation
from monitor.core.formatting import format_decimal, format_list, format_percent, format_quantity, format_ratio
from monitor.metrics import METRICS
from monitor.metrics.drift import compute_information_value
from monitor.metrics.registry import list_checked_metrics
from monitor.metrics.uncertainty import compute_chi_square_tail
from monitor.schemas.measurement import BaselineProfile
from monitor.schemas.report import TREND_PERIODS, TrendPoint
from monitor.schemas.result import BaselineFinding, BaselineReview
from monitor.schemas.sample import SampleMetrics
from monitor.tasks import get_task

_MIN_COLLAPSE = 0.40
# About the information value of a normally distributed feature whose own KS is 0.68.
_MAX_INFORMATION_VALUE = 4.0
_MIN_INFORMATION_VALUE_EVENTS = 20
# The mean gap between predicted and observed rates in the score bins, relative to the rate of the rarer class.
_MAX_CALIBRATION_ERROR = 0.25


def review_baseline(context: CheckContext) -> BaselineReview:
    baseline, test = context.baseline, context.baseline.test
    findings = (
        *find_baseline_findings(baseline),
        *_find_collapse(test.sample, _get_first_period(context)),
        *_find_missing_declined(context),
    )
    return BaselineReview(
        baseline.version,
        findings,
        baseline.folds,
        test.calibration,
        test.flagged,
        baseline.files,
        context.sampling,
        baseline.model_version,
    )


def find_baseline_findings(baseline: BaselineProfile) -> Iterator[BaselineFinding]:
    """Yield the findings that need no period."""
    strength_findings = list(_find_implausible_strength(baseline))
    yield from strength_findings
    yield from _find_overfitting(baseline)
    yield from _find_unstable_folds(baseline)
    yield from _find_leaking_features(baseline)
    # Scores that are inverted, weak or leaky need more than a recalibration.
    if not strength_findings:
        yield from _find_miscalibration(baseline)
    if baseline.shared_ids:
        yield BaselineFinding(
            "shared_ids",
            f"Train and test share {format_quantity(baseline.shared_ids, 'id')}. "
            "The test metrics may be optimistic, since the model was trained on those customers.",
        )


def _find_missing_declined(context: CheckContext) -> Iterator[BaselineFinding]:
    if context.period.approval_rate and not context.baseline.spec.has_ineligible_rows:
        yield BaselineFinding(
            "eligible_only",
            "The test sample has only eligible rows, so drift is measured on each period's eligible rows, and the "
            "approval rate is compared with recent periods. Add the declined applicants to monitor all of them.",
        )


def _find_implausible_strength(baseline: BaselineProfile) -> Iterator[BaselineFinding]:
    task, test = get_task(baseline.spec.options.task), baseline.test.sample
    limits = task.baseline_limits
    if (value := test.get_value(limits.strength_metric)) is None:
        return
    label = METRICS[limits.strength_metric].label
    summary = f"{label} on the test sample is {format_decimal(value)}"
    if task.has_events and (test.metrics["auc"].high or 1.0) < 0.5:
        message = "The baseline ranks worse than chance. Check the settings higher_is and event."
        yield BaselineFinding("inverted", message)
    elif value < limits.min_strength:
        yield BaselineFinding("weak", f"The baseline is weak: {summary}, and under {limits.min_strength} is poor.")
        train_value = baseline.train.get_value(limits.strength_metric) if baseline.train else None
        if train_value is not None and train_value < limits.min_strength:
            yield BaselineFinding(
                "underfit",
                f"The model is underfit: {label} is poor on the training sample too ({format_decimal(train_value)}). "
                "It needs better features or a more flexible model.",
            )
    elif value > limits.max_strength:
        message = f"The baseline looks too good to be true: {summary}. Over {limits.max_strength}, suspect leakage."
        yield BaselineFinding("leakage", message)


def _find_leaking_features(baseline: BaselineProfile) -> Iterator[BaselineFinding]:
    if baseline.test.sample.effective_events < _MIN_INFORMATION_VALUE_EVENTS:
        return
    for name, histogram in baseline.test.features.items():
        if (information_value := compute_information_value(histogram) or 0.0) > _MAX_INFORMATION_VALUE:
            yield BaselineFinding(
                "leakage",
                f"{name} nearly determines the outcome (information value {format_ratio(information_value)}). "
                "Check that it is known at the time of scoring.",
            )


def _find_miscalibration(baseline: BaselineProfile) -> Iterator[BaselineFinding]:
    """Test whether the probabilities are materially and significantly off the test sample's own event rates."""
    table = baseline.test.calibration
    if table is None or len(table.bands) < 3 or table.hosmer_lemeshow_p is None:
        return
    weights = [band.rows for band in table.bands]
    predicted, observed = [band.predicted for band in table.bands], [band.events / band.rows for band in table.bands]
    mean_predicted, event_rate = statistics.fmean(predicted, weights), statistics.fmean(observed, weights)
    gaps = [abs(first - second) for first, second in zip(predicted, observed, strict=True)]
    mean_gap = statistics.fmean(gaps, weights)
    if table.hosmer_lemeshow_p >= FAMILY_ALPHA or mean_gap < _MAX_CALIBRATION_ERROR * min(event_rate, 1 - event_rate):
        return
    if abs(mean_predicted - event_rate) > mean_gap / 2:
        evidence = f"they average {format_percent(mean_predicted)}, but the event rate is {format_percent(event_rate)}"
    else:
        index = gaps.index(max(gaps))
        rates = f"{format_percent(predicted[index])}, but the event rate is {format_percent(observed[index])}"
        evidence = f"at scores {table.bands[index].label} they average {rates}"
    hint = " If the test sample was undersampled, set weight." if mean_predicted < event_rate else ""
    yield BaselineFinding(
        "miscalibrated",
        f"The scores are far from the test sample's own event rates: {evidence}. The ranking is unaffected, but "
        f"recalibrate them before using them as probabilities.{hint}",
    )


def _describe_degradations(reference: SampleMetrics, sample: SampleMetrics | TrendPoint, min_change: float) -> str:
    """List the metrics that are significantly worse in `sample`, by at least `min_change`; empty if none is."""
    descriptions = [
        f"{METRICS[name].label} goes from {METRICS[name].format_value(degradation.baseline)} "
        f"to {METRICS[name].format_value(degradation.value)}"
        for name in list_checked_metrics()
        if (degradation := MetricDegradation.from_samples(name, reference, sample))
        and degradation.relative >= min_change
        and degradation.is_significant(SINGLE_PERIOD_ALPHA)
    ]
    return format_list(descriptions)


def _find_overfitting(baseline: BaselineProfile) -> Iterator[BaselineFinding]:
    train, validation, test = baseline.train, baseline.validation, baseline.test.sample
    if train and (degradations := _describe_degradations(train, test, MATERIAL_DEGRADATION)):
        yield BaselineFinding("overfit", f"The model is overfit: from train to test, {degradations}.")
    elif train and train.get_value("rmse") == 0 and test.get_value("rmse"):
        # The relative change from zero is undefined.
        message = "The model is overfit: it has no error on the training sample, but has on the test."
        yield BaselineFinding("overfit", message)
    if validation and (degradations := _describe_degradations(validation, test, MATERIAL_DEGRADATION)):
        message = f"The model may be tuned to the validation sample: from there to test, {degradations}."
        yield BaselineFinding("overtuned", message)


def _find_collapse(test: SampleMetrics, first_period: SampleMetrics | TrendPoint | None) -> Iterator[BaselineFinding]:
    if first_period and (degradations := _describe_degradations(test, first_period, _MIN_COLLAPSE)):
        yield BaselineFinding(
            "leakage",
            f"Performance collapses in the first period out of time: {degradations}. That is too "
            "soon for decay: suspect leakage at development, or a test sample unlike today's customers.",
        )


def _get_first_period(context: CheckContext) -> SampleMetrics | TrendPoint | None:
    """Return this baseline's first period, if its performance was assessed and it is still in the trend."""
    points = context.comparable_points
    if not points:
        return context.period.sample if context.can_assess_performance else None
    is_trend_full = len(points) >= TREND_PERIODS - 1
    return points[0] if context.assessed_points[:1] == points[:1] and not is_trend_full else None


def _find_unstable_folds(baseline: BaselineProfile) -> Iterator[BaselineFinding]:
    """Test whether the variance between folds is material, and significantly above their sampling variance."""
    metric = METRICS[get_task(baseline.spec.options.task).baseline_limits.fold_metric]
    estimates = [fold[metric.name] for fold in baseline.folds.values() if metric.name in fold]
    values = [estimate.value for estimate in estimates if estimate.value is not None]
    if len(values) < 2:
        return
    sampling_variance = statistics.fmean(estimate.error**2 for estimate in estimates if estimate.value is not None)
    variance, degrees_of_freedom = statistics.variance(values), len(values) - 1
    p_value = compute_chi_square_tail(
        variance * degrees_of_freedom / max(sampling_variance, 1e-300), degrees_of_freedom
    )
    if p_value < FAMILY_ALPHA and math.sqrt(variance) > MATERIAL_DEGRADATION * abs(statistics.fmean(values)):
        low, high = metric.format_value(min(values)), metric.format_value(max(values))
        yield BaselineFinding("unstable_folds", f"The folds are unstable: {metric.label} ranges from {low} to {high}.")
