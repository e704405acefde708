"""The check of each class of a multiclass model, against the same class at the baseline."""

import math
from collections.abc import Iterator
from dataclasses import replace

from monitor.checks.base import FAMILY_ALPHA, MATERIAL_DEGRADATION, CheckResult, CheckThresholds, Message
from monitor.checks.context import CheckContext
from monitor.checks.performance import SECONDARY_CUSUM, describe_degradation
from monitor.checks.registry import register_check
from monitor.checks.sequential import SustainedChange
from monitor.checks.significance import MetricDegradation
from monitor.core.formatting import format_percent
from monitor.metrics import METRICS, Metric
from monitor.schemas.report import CLASS_METRICS
from monitor.schemas.sample import SampleMetrics
from monitor.tasks.settings import TASKS_WITH_CLASSES

CLASS_CHECK = "class"

_MIN_CLASS_ROWS = 10


def _format_degradation(
    label: str, metric: Metric, degradation: MetricDegradation, sustained: SustainedChange | None = None
) -> Message:
    return Message(
        f"for the class {label}, {describe_degradation(metric, degradation, sustained)}",
        "See its row of the confusion matrix and its decile table, and ask what changed about this class.",
    )


def _format_absence(label: str, baseline_share: float) -> Message:
    return Message(
        f"no outcome is the class {label}, which had {format_percent(baseline_share)} of the rows at the baseline",
        "Check that the outcomes include this class. If it was withdrawn, retrain without it.",
    )


@register_check(
    CLASS_CHECK,
    "performance",
    CheckThresholds(MATERIAL_DEGRADATION, 2 * MATERIAL_DEGRADATION),
    {"degraded": _format_degradation, "absent": _format_absence},
    tasks=TASKS_WITH_CLASSES,
    priority=1,
)
def check_classes(context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    """Yield each class's result, the largest fall first, since the first alert becomes the headline."""
    yield from sorted(_assess_classes(context, thresholds), key=_get_relative_fall, reverse=True)


def _get_relative_fall(result: CheckResult) -> float:
    if result.code == "absent":
        return math.inf
    return float(result.values["degradation"].relative) if result.code else 0.0


def _assess_classes(context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    classes = context.period.sample.classes
    for label, sample in classes.items():
        baseline = context.baseline.test.sample.classes.get(label)
        alpha = FAMILY_ALPHA / len(classes)
        if not context.can_assess_performance:
            result = CheckResult("provisional", is_conclusive=False)
        elif baseline and _is_class_absent(baseline, sample, alpha):
            share = (baseline.events or 0) / baseline.labelled
            result = CheckResult(thresholds.classify_effect(1.0), "absent", {"baseline_share": share})
        elif baseline is None or min(baseline.events or 0, sample.events or 0) < _MIN_CLASS_ROWS:
            result = CheckResult("unknown", is_conclusive=False)
        else:
            results = (_assess_metric(name, label, baseline, alpha, context, thresholds) for name in CLASS_METRICS)
            result = max(results, key=lambda each: ["unknown", "green", "noise", "amber", "red"].index(each.status))
        yield replace(result, values={"label": label, **result.values}, subject=label)


def _is_class_absent(baseline: SampleMetrics, sample: SampleMetrics, alpha: float) -> bool:
    """Return whether `sample` has no row of the class, and chance is unlikely to put all of its rows in `baseline`."""
    if sample.events or not baseline.events or baseline.events < _MIN_CLASS_ROWS:
        return False
    return (baseline.labelled / (baseline.labelled + sample.labelled)) ** baseline.events < alpha


def _assess_metric(
    name: str, label: str, baseline: SampleMetrics, alpha: float, context: CheckContext, thresholds: CheckThresholds
) -> CheckResult:
    current = MetricDegradation.from_samples(name, baseline, context.period.sample.classes[label])
    # A relative change means nothing where the baseline's value cannot be told from 0, as for a class never predicted.
    if current is None or current.baseline**2 < 9 * current.baseline_variance:
        return CheckResult("unknown", is_conclusive=False)
    values = {"metric": METRICS[name], "degradation": current}
    status = thresholds.classify_effect(current.relative, current.is_significant(alpha))
    if status in ("amber", "red"):
        return CheckResult(status, "degraded", values)
    if (allowance := thresholds.get_sequential_threshold()) is not None and context.evidence == "usable":
        earlier = {
            point.period: degradation
            for point in context.assessed_points
            if label in point.classes
            and (degradation := MetricDegradation.from_samples(name, baseline, point.classes[label]))
        }
        # Each class and metric has a test, so each needs as much evidence as a secondary metric of the whole period.
        change = SECONDARY_CUSUM.detect_change(
            earlier | {context.period_name: current}, allowance, context.design_effects
        )
        if change and (level := thresholds.classify_severity(change.degradation.relative)):
            return CheckResult(level, "degraded", values | {"degradation": change.degradation, "sustained": change})
    return CheckResult(status, is_conclusive=status == "green")
