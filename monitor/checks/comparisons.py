"""The result's tables of metrics, segments and drift, each row with the status that the checks gave it."""

from dataclasses import replace

from monitor.checks.context import CheckContext, PsiTest
from monitor.checks.drift import FEATURE_PSI_CHECK, SCORE_PSI_CHECK
from monitor.checks.drift_approval import APPROVAL_CHECK
from monitor.checks.performance import select_alpha
from monitor.checks.significance import DEGRADATION_SIGNS, MetricDegradation
from monitor.checks.subgroup_segments import SEGMENT_CHECK, Segment, is_small_segment, list_segments
from monitor.core import limits
from monitor.core.bins import Bins
from monitor.metrics import METRICS
from monitor.metrics.drift import compute_bin_shares, compute_information_value, compute_psi
from monitor.metrics.grades import compute_concentration
from monitor.schemas.groups import GradeResult
from monitor.schemas.measurement import Histogram
from monitor.schemas.result import BinShare, CheckStatus, ColumnDrift, Drift, MetricComparison, SegmentResult
from monitor.schemas.sample import SampleMetrics

_MAX_RANKED_PSI = 10.0
# Lets PSI order the features that have no importance.
_MIN_RANKED_IMPORTANCE = 0.005


def _get_statuses(context: CheckContext, check_name: str) -> dict[str | None, CheckStatus]:
    """Return the statuses of one check, by subject."""
    return {finding.subject: finding.reading for finding in context.findings if finding.check.name == check_name}


def compare_metrics(context: CheckContext) -> dict[str, MetricComparison]:
    """Compare every metric with the baseline, and add the status and thresholds of those that are checked."""
    return {name: _compare_checked_metric(name, context) for name in context.period.sample.metrics}


def compare_metric(name: str, baseline: SampleMetrics, period: SampleMetrics) -> MetricComparison:
    comparison = _compare_values(baseline.get_value(name), period.get_value(name))
    return comparison if METRICS[name].relative else replace(comparison, change=None)


def _compare_values(baseline: float | None, value: float | None) -> MetricComparison:
    if baseline is None or value is None or baseline <= 0:
        return MetricComparison(baseline, value, None)
    return MetricComparison(baseline, value, (value - baseline) / baseline)


def _compare_checked_metric(name: str, context: CheckContext) -> MetricComparison:
    baseline, period, thresholds = context.baseline.test.sample, context.period.sample, context.policy[name]
    comparison = compare_metric(name, baseline, period)
    if not thresholds.enabled:
        return comparison
    degradation = MetricDegradation.from_samples(name, baseline, period)
    sign = degradation.sign if degradation else DEGRADATION_SIGNS.get(METRICS[name].better)

    def to_metric_value(threshold: float | None) -> float | None:
        if threshold is None or sign is None or comparison.baseline is None:
            return None
        return comparison.baseline * (1 + sign * threshold)

    tested = degradation if thresholds.noise_test else None
    return replace(
        comparison,
        reading=_get_statuses(context, name)[None],
        detectable=tested.get_min_detectable_change(select_alpha(tested, thresholds)) if tested else None,
        amber_line=to_metric_value(thresholds.amber),
        red_line=to_metric_value(thresholds.red),
    )


def compare_segments(context: CheckContext) -> tuple[SegmentResult, ...]:
    statuses = _get_statuses(context, SEGMENT_CHECK)
    return tuple(_compare_segment(segment, statuses[segment.name], context) for segment in list_segments(context))


def _compare_segment(segment: Segment, status: CheckStatus, context: CheckContext) -> SegmentResult:
    sample, baseline = segment.period.sample, segment.baseline
    return SegmentResult(
        column=segment.column,
        value=segment.value,
        rows=sample.rows,
        events=sample.events,
        # A segment that is small because its events are missing has an alert instead.
        small=is_small_segment(segment, context) and status not in ("amber", "red"),
        reading=status,
        psi=compute_psi(segment.period.score, baseline.score) if baseline and context.period.has_own_baseline else None,
        changes={name: compare_metric(name, baseline.sample, sample) for name in sample.metrics} if baseline else {},
    )


def compare_approval_rates(context: CheckContext) -> MetricComparison | None:
    rate, baseline_rate = context.period.approval_rate, context.baseline.test.approval_rate
    if rate is None:
        return None
    baseline = baseline_rate.value if baseline_rate and context.baseline.spec.has_ineligible_rows else None
    comparison = _compare_values(baseline, rate.value)
    return replace(comparison, reading=_get_statuses(context, APPROVAL_CHECK).get(None))


def compare_grades(context: CheckContext) -> tuple[GradeResult, ...]:
    """Return the period's grades, each with its share and its event rate at the baseline."""
    baseline = {grade.grade: grade for grade in context.baseline.test.grades}
    return tuple(
        replace(grade, baseline_share=baseline[grade.grade].share, baseline_observed=baseline[grade.grade].observed)
        if grade.grade in baseline
        else replace(grade, baseline_share=0.0)
        for grade in context.period.grades
    )


def compare_concentration(context: CheckContext) -> MetricComparison | None:
    baseline, period = (compute_concentration(each.grades) for each in (context.baseline.test, context.period))
    return None if period is None else _compare_values(baseline, period)


def compare_distributions(context: CheckContext) -> Drift:
    """Compare the score and each feature with the baseline. A column whose check was skipped is provisional."""
    spec, period, baseline = context.baseline.spec, context.period, context.baseline.test
    if not period.sample.rows:
        unknown = ColumnDrift(None, reason="there are no scored rows")
        return Drift(unknown, {bins.name: unknown for bins in spec.features})
    statuses = _get_statuses(context, FEATURE_PSI_CHECK)
    statuses |= {alert.subject: alert.status for alert in context.alerts if alert.check.category == "feed"}
    has_events, features = context.task.has_events, {}
    for bins in spec.features:
        name, histogram = bins.name, baseline.features[bins.name]
        if name in period.features:
            status, test = statuses.get(name, "provisional"), context.compute_feature_psi(name)
            features[name] = _compare_column(bins, period.features[name], histogram, test, status, has_events)
        else:
            status = statuses.get(name, "unknown")
            features[name] = ColumnDrift(None, status, reason="the column is absent", importance=histogram.importance)
    status = _get_statuses(context, SCORE_PSI_CHECK).get(None, "provisional")
    score = _compare_column(spec.score, period.score, baseline.score, context.compute_score_psi(), status, has_events)
    if not period.has_own_baseline:
        score = ColumnDrift(None, reason="the test sample has no rows of this model version")
    return Drift(score, dict(sorted(features.items(), key=lambda item: _get_sort_key(item[1]))))


def _get_sort_key(drift: ColumnDrift) -> tuple[bool, float]:
    """Sort features with an alert first, then by PSI weighted by importance."""
    psi = _MAX_RANKED_PSI if drift.psi is None else min(drift.psi, _MAX_RANKED_PSI)
    return drift.reading not in ("amber", "red"), -psi * (drift.importance + _MIN_RANKED_IMPORTANCE)


def _compare_column(
    bins: Bins, period: Histogram, baseline: Histogram, test: PsiTest, status: CheckStatus, has_events: bool
) -> ColumnDrift:
    bin_shares = map(
        BinShare,
        bins.labels,
        compute_bin_shares(period).tolist(),
        compute_bin_shares(baseline).tolist(),
        _compute_mean_outcomes(period),
        _compute_mean_outcomes(baseline),
    )
    return ColumnDrift(
        psi=test.psi,
        reading=status,
        noise_floor=test.critical_value,
        importance=baseline.importance,
        missing=period.missing_share,
        baseline_missing=baseline.missing_share,
        information_value=compute_information_value(period) if has_events else None,
        baseline_information_value=compute_information_value(baseline) if has_events else None,
        new_rows=period.new_rows,
        new_categories=period.new_categories,
        bins=tuple(bin_share for bin_share in bin_shares if bin_share.share or bin_share.baseline_share),
        is_categorical=bins.kind == "category",
    )


def _compute_mean_outcomes(histogram: Histogram) -> list[float | None]:
    """Return each bin's mean outcome; None where it has too few rows to disclose."""
    totals = zip(histogram.count_labelled_rows(), histogram.observed, histogram.labelled, strict=True)
    return [
        observed / labelled if labelled and row_count >= limits.MIN_DISCLOSED_ROWS else None
        for row_count, observed, labelled in totals
    ]
