"""The check of each segment against the same segment at the baseline."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from monitor.checks.base import FAMILY_ALPHA, CheckResult, CheckThresholds, Message
from monitor.checks.context import CheckContext
from monitor.checks.registry import register_check
from monitor.checks.significance import MetricDegradation
from monitor.core.formatting import format_approximate, format_change, format_count
from monitor.metrics import METRICS, Metric
from monitor.schemas.measurement import SegmentMeasurement
from monitor.schemas.result import format_segment_name
from monitor.schemas.sample import SampleMetrics

SEGMENT_CHECK = "segment"

_MIN_EVENTS = 30
_MIN_ROWS = 100
# Where 30 events are expected, a quarter of them or fewer occur about once in a million times.
_MAX_VANISHED_RATIO = 0.25


class Segment(NamedTuple):
    column: str
    value: str
    period: SegmentMeasurement
    baseline: SegmentMeasurement | None

    @property
    def name(self) -> str:
        return format_segment_name(self.column, self.value)


def list_segments(context: CheckContext) -> list[Segment]:
    return [
        Segment(column, value, measurement, context.baseline.test.segments.get(column, {}).get(value))
        for column, measurements in context.period.segments.items()
        for value, measurement in measurements.items()
    ]


def is_small_segment(segment: Segment, context: CheckContext) -> bool:
    """Return whether the segment has too few outcomes to compare, at the baseline or in this period."""
    if segment.baseline is None or _is_small_sample(segment.baseline.sample):
        return True
    return context.outcomes == "complete" and _is_small_sample(segment.period.sample)


def _is_small_sample(sample: SampleMetrics) -> bool:
    if sample.events is None:
        return sample.labelled < _MIN_ROWS
    return min(sample.events, sample.labelled - sample.events) < _MIN_EVENTS


def _format_vanished_events(segment: Segment, expected_count: float, event_phrase: str) -> Message:
    return Message(
        f"in {segment.name}, {format_count(segment.period.sample.events)} {event_phrase} "
        f"where about {format_approximate(expected_count)} should",
        "Check whether these customers' outcomes were all delivered.",
    )


def _format_degradation(segment: Segment, metric: Metric, degradation: MetricDegradation) -> Message:
    return Message(
        f"in {segment.name}, {metric.label} went from {metric.format_value(degradation.baseline)} "
        f"to {metric.format_value(degradation.value)} ({format_change(degradation.sign * degradation.relative)})",
        "See Segments, and ask what changed for these customers.",
    )


@register_check(
    SEGMENT_CHECK,
    "subgroup",
    CheckThresholds(amber=0.20),
    {"vanished_events": _format_vanished_events, "degraded": _format_degradation},
)
def check_segments(context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    segments = list_segments(context)
    for segment in segments:
        if segment.baseline is None or not context.can_assess_performance:
            is_provisional = segment.baseline is not None and context.outcomes == "partial"
            result = CheckResult("provisional" if is_provisional else "unknown", is_conclusive=False)
        elif is_small_segment(segment, context):
            result = _check_vanished_events(segment.period, segment.baseline, context, thresholds)
        else:
            alpha = FAMILY_ALPHA / len(segments)
            result = _check_metrics(segment.period.sample, segment.baseline.sample, alpha, context, thresholds)
        yield replace(result, values={"segment": segment, **result.values}, subject=segment.name)


def _check_vanished_events(
    period: SegmentMeasurement, baseline: SegmentMeasurement, context: CheckContext, thresholds: CheckThresholds
) -> CheckResult:
    """Detect a segment that is small only because its events are missing, while other segments have theirs."""
    if context.task.has_events and not _is_small_sample(baseline.sample) and any(period.score.variance):
        # Each is a ratio of observed to expected events.
        overall_ratio, ratio, baseline_ratio = (
            sum(score.observed) / (sum(score.expected) or 1.0)
            for score in (context.period.score, period.score, baseline.score)
        )
        expected_ratio = overall_ratio * baseline_ratio
        expected_count = (
            sum(period.score.expected) / sum(period.score.labelled) * period.sample.labelled * expected_ratio
        )
        if expected_count >= _MIN_EVENTS and ratio <= _MAX_VANISHED_RATIO * expected_ratio:
            level = thresholds.classify_severity(1 - ratio / expected_ratio)
            values = {"expected_count": expected_count, "event_phrase": context.event_phrase}
            return CheckResult(level or "unknown", "vanished_events", values)
    return CheckResult("unknown", is_conclusive=False)


def _check_metrics(
    period: SampleMetrics, baseline: SampleMetrics, alpha: float, context: CheckContext, thresholds: CheckThresholds
) -> CheckResult:
    """Return the result for the segment's largest significant degradation."""
    degradations = {
        name: degradation
        for name in period.metrics
        if (degradation := MetricDegradation.from_samples(name, baseline, period))
    }
    if not degradations:
        return CheckResult("unknown", is_conclusive=False)
    for name, degradation in sorted(degradations.items(), key=lambda item: -item[1].relative):
        is_significant = degradation.is_significant(alpha / len(degradations))
        if level := thresholds.classify_severity(degradation.relative, is_significant):
            if _is_red_overall(name, degradation, context) and not thresholds.configured_levels:
                level = "red"
            if _is_reported_overall(name, degradation, context, margin=thresholds.amber or 0.0):
                return CheckResult(level)
            return CheckResult(level, "degraded", {"metric": METRICS[name], "degradation": degradation})
    is_material = any(thresholds.classify_severity(degradation.relative) for degradation in degradations.values())
    return CheckResult("noise", is_conclusive=False) if is_material else CheckResult("green")


def _is_red_overall(metric_name: str, degradation: MetricDegradation, context: CheckContext) -> bool:
    """Return whether a metric's alert on the whole period is red, and `degradation` reaches its red threshold too."""
    has_red_alert = any(alert.check.name in METRICS and alert.level == "red" for alert in context.alerts)
    return has_red_alert and context.policy[metric_name].classify_severity(degradation.relative) == "red"


def _is_reported_overall(
    metric_name: str, degradation: MetricDegradation, context: CheckContext, margin: float
) -> bool:
    """Return whether a metric's alert on the whole period already covers `degradation`, to within `margin`."""
    overall = MetricDegradation.from_samples(metric_name, context.baseline.test.sample, context.period.sample)
    has_metric_alert = any(alert.check.name in METRICS for alert in context.alerts)
    return has_metric_alert and overall is not None and degradation.relative < overall.relative + margin
