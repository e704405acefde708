"""Checks for a significant degradation of each metric, and for a ranking that is worse than chance."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from monitor.checks.base import (
    MATERIAL_DEGRADATION,
    SINGLE_PERIOD_ALPHA,
    Check,
    CheckResult,
    CheckThresholds,
    Formatter,
    Message,
)
from monitor.checks.context import CheckContext
from monitor.checks.registry import register_check, register_check_factory
from monitor.checks.sequential import CusumTest, SustainedChange
from monitor.checks.significance import MetricDegradation
from monitor.core.formatting import format_change, format_decimal
from monitor.metrics import METRICS, Metric
from monitor.metrics.uncertainty import compute_critical_z
from monitor.schemas.report import TREND_PERIODS
from monitor.tasks.base import Task

# A period whose minimum detectable change is larger than this is no evidence that the model is healthy.
_MAX_CONCLUSIVE_DETECTABLE_CHANGE = 0.5
INVERTED_RANKING = "inverted_ranking"
# In the `values` of a metric's result without an alert: whether it rules out a large degradation.
_IS_PRECISE = "is_precise"

_SEVERE_DEGRADATION = 0.20
# The most periods that are pooled to confirm the health of a portfolio whose single periods are too small.
_MAX_POOLED_PERIODS = 12
# benchmarks/lasting_changes.py measures the error rates that these give. The other metrics are noisier than the
# primary one and recover more slowly, so they need more evidence and keep no surplus.
_PRIMARY_CUSUM = CusumTest(threshold=3.7, cap=5.6)
SECONDARY_CUSUM = CusumTest(threshold=8.0, cap=8.0)


def can_confirm_health(context: CheckContext) -> bool:
    """Return whether some checked metric is precise enough to rule out a large degradation, or none is checked."""
    checked = [
        finding
        for finding in context.findings
        if finding.check.name in METRICS and context.policy[finding.check.name].enabled
    ]
    return not checked or any(finding.values.get(_IS_PRECISE) for finding in checked)


def select_alpha(degradation: MetricDegradation, thresholds: CheckThresholds) -> float:
    """Return the significance level for a single period.

    A period that is too small to show a severe degradation leaves a metric's extra alpha to the sequential test.
    """
    is_small = degradation.get_min_detectable_change(thresholds.alpha) > _SEVERE_DEGRADATION
    return min(thresholds.alpha, SINGLE_PERIOD_ALPHA) if is_small and thresholds.sustained else thresholds.alpha


def _format_worse_than_chance(auc: float) -> Message:
    return Message(
        f"the ranking is worse than chance (AUC {format_decimal(auc)})",
        "Check whether the score's direction or the outcome's coding was reversed. Until then, do not "
        "select customers by this score.",
    )


@register_check(
    "worse_than_chance",
    "performance",
    CheckThresholds(red=0),
    {INVERTED_RANKING: _format_worse_than_chance},
    tasks=["binary"],
    priority=1,
)
def check_worse_than_chance(context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    if not context.can_assess_ranking:
        return
    sample = context.period.sample
    auc = sample.metrics["auc"]
    assert auc.value is not None
    # With few events, DeLong's standard error can be far below that of a random ranking.
    standard_error = max(auc.error, (1 / (12 * sample.effective_events)) ** 0.5)
    shortfall = 0.5 - auc.value
    is_significant = shortfall > compute_critical_z(SINGLE_PERIOD_ALPHA) * standard_error
    status = thresholds.classify_effect(shortfall if shortfall > 0 else None, is_significant)
    yield CheckResult(status, INVERTED_RANKING, {"auc": auc.value})


def describe_degradation(metric: Metric, degradation: MetricDegradation, sustained: SustainedChange | None) -> str:
    baseline, value = metric.format_value(degradation.baseline), metric.format_value(degradation.value)
    if sustained:
        value = f"an average of {value} over the last {sustained.period_count} periods, since {sustained.first_period}"
    verb, change = "rose" if degradation.sign > 0 else "fell", format_change(degradation.sign * degradation.relative)
    return f"{metric.label} {verb} from {baseline} to {value} ({change})"


def _format_degradation(
    metric: Metric, task: Task, degradation: MetricDegradation, sustained: SustainedChange | None = None
) -> Message:
    return Message(describe_degradation(metric, degradation, sustained), task.wording.degradation_advice)


def _format_limit(relation: str, metric: Metric, task: Task, value: float, limit: float) -> Message:
    text = f"{metric.label} is {metric.format_value(value)}, {relation} of {metric.format_value(limit)}"
    return Message(text, task.wording.degradation_advice)


@register_check_factory
def build_metric_checks() -> Iterator[Check]:
    """Yield a check for each registered metric, under the metric's name."""
    formatters: dict[str, Formatter] = {
        "degraded": _format_degradation,
        "below_floor": partial(_format_limit, "under its floor"),
        "above_ceiling": partial(_format_limit, "over its ceiling"),
    }
    for metric in METRICS.values():
        alpha = metric.alpha or SINGLE_PERIOD_ALPHA
        thresholds = CheckThresholds(
            MATERIAL_DEGRADATION, _SEVERE_DEGRADATION, enabled=metric.checked_by_default, alpha=alpha
        )
        yield Check(metric.name, "performance", thresholds, formatters, partial(_check_metric, metric))


def _check_metric(metric: Metric, context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    if metric.name not in context.period.sample.metrics:
        return
    value = context.period.sample.get_value(metric.name)
    if not thresholds.enabled:
        # Conclusive, or an alert would stay open for ever once its check was disabled.
        yield CheckResult("unknown", is_conclusive=context.can_assess_performance)
    elif value is None or not context.can_assess_performance:
        yield CheckResult("unknown" if value is None else "provisional", is_conclusive=False)
    else:
        yield _assess_metric(metric, value, context, thresholds)


def _assess_metric(metric: Metric, value: float, context: CheckContext, thresholds: CheckThresholds) -> CheckResult:
    degradation = MetricDegradation.from_samples(metric.name, context.baseline.test.sample, context.period.sample)
    breaches = [
        *(_find_degradations(metric, degradation, context, thresholds) if degradation else ()),
        *_find_limit_breaches(value, thresholds),
    ]
    if breaches:
        worst = max(breaches, key=lambda breach: breach.level == "red")
        return replace(worst, values={"metric": metric, "task": context.task, **worst.values})
    if degradation is None:
        has_limit = thresholds.floor is not None or thresholds.ceiling is not None
        return CheckResult(
            "green" if has_limit else "unknown", values={_IS_PRECISE: has_limit}, is_conclusive=has_limit
        )
    is_precise = _is_precise(metric.name, degradation, context, thresholds)
    if thresholds.classify_severity(degradation.relative):
        return CheckResult("noise", values={_IS_PRECISE: is_precise}, is_conclusive=False)
    return CheckResult("green", values={_IS_PRECISE: is_precise}, is_conclusive=is_precise)


def _is_precise(
    metric_name: str, current: MetricDegradation, context: CheckContext, thresholds: CheckThresholds
) -> bool:
    """Return whether the period can rule out a large degradation, alone or with the equally small ones before it."""

    def is_imprecise(degradation: MetricDegradation) -> bool:
        return degradation.get_min_detectable_change(thresholds.alpha) > _MAX_CONCLUSIVE_DETECTABLE_CHANGE

    if not thresholds.noise_test or not is_imprecise(current):
        return True
    if not thresholds.sustained:
        return False
    recent = reversed(list(_get_history(metric_name, current, context).values())[-_MAX_POOLED_PERIODS:])
    pooled = MetricDegradation.pool_periods(list(itertools.takewhile(is_imprecise, recent)))
    pooled = replace(pooled, variance=min(current.variance, pooled.variance * context.design_effects.periods))
    return not is_imprecise(pooled) and not thresholds.classify_severity(pooled.relative)


def _find_limit_breaches(value: float, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    floor, ceiling = thresholds.floor, thresholds.ceiling
    # `isclose` keeps floating-point error from deciding a value that equals its limit.
    if floor is not None and value < floor and not math.isclose(value, floor):
        yield CheckResult("red", "below_floor", {"value": value, "limit": floor})
    if ceiling is not None and value > ceiling and not math.isclose(value, ceiling):
        yield CheckResult("red", "above_ceiling", {"value": value, "limit": ceiling})


def _find_degradations(
    metric: Metric, current: MetricDegradation, context: CheckContext, thresholds: CheckThresholds
) -> Iterator[CheckResult]:
    """Yield the period's own degradation if it is significant; otherwise a sustained one."""
    if level := thresholds.classify_severity(
        current.relative, current.is_significant(select_alpha(current, thresholds))
    ):
        yield CheckResult(level, "degraded", {"degradation": current})
        return
    allowance = thresholds.get_sequential_threshold()
    if allowance is None or context.evidence != "usable":
        return
    if not (metric.primary or thresholds.classify_severity(current.relative)):
        return
    test = _PRIMARY_CUSUM if metric.primary else SECONDARY_CUSUM
    change = test.detect_change(_get_history(metric.name, current, context), allowance, context.design_effects)
    if change and (level := thresholds.classify_severity(change.degradation.relative)):
        yield CheckResult(level, "degraded", {"degradation": change.degradation, "sustained": change})


def _get_history(metric_name: str, current: MetricDegradation, context: CheckContext) -> dict[str, MetricDegradation]:
    """Return the degradation of each period that was assessed against this baseline, ending with `current`."""
    baseline, history = context.baseline.test.sample, {}
    for point in context.assessed_points[-TREND_PERIODS:]:
        if degradation := MetricDegradation.from_samples(metric_name, baseline, point, current.sign):
            history[point.period] = degradation
    return history | {context.period_name: current}
