"""The results of a period's windows, from their pooled measurements."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from monitor.checks.comparisons import compare_metric
from monitor.core.windows import WindowSpan, get_window_span
from monitor.evaluation.redaction import redact_sample
from monitor.schemas.measurement import BaselineProfile, WindowMeasurement
from monitor.schemas.report import TrendPoint
from monitor.schemas.result import OutcomeState, ResultDocument, WindowResult
from monitor.schemas.sample import ConfusionMatrix, MetricEstimate, SampleMetrics


def build_windows(
    result: ResultDocument,
    baseline: BaselineProfile,
    measurements: Mapping[str, WindowMeasurement],
    earlier: Sequence[TrendPoint],
) -> dict[str, WindowResult]:
    """Return each window as of `result`, which includes its horizons. `earlier` are the periods before it."""
    points, windows = [*earlier, TrendPoint.from_result(result)], {}
    for name, measurement in measurements.items():
        span, members = (
            get_window_span(name, result.period),
            [each for each in points if each.period in measurement.periods],
        )
        horizons = {
            horizon: _build_window(
                span,
                measurement.periods,
                measurement.samples.get(horizon),
                [member.horizons[horizon] for member in members if horizon in member.horizons],
                horizon_result,
                baseline.horizons[horizon],
            )
            for horizon, horizon_result in result.horizons.items()
        }
        window = _build_window(span, measurement.periods, measurement.samples.get(""), members, result, baseline)
        windows[name] = replace(window, horizons=horizons)
    return windows


def _build_window(
    span: WindowSpan,
    periods: tuple[str, ...],
    sample: SampleMetrics | None,
    members: Sequence[TrendPoint],
    result: ResultDocument,
    baseline: BaselineProfile,
) -> WindowResult:
    """Compare one outcome's pooled `sample` with the test sample in `result`, which is the last period's."""
    own, outcomes = result.samples["period"], _classify_outcomes(members)
    if sample is None or all(estimate.value is None for estimate in own.metrics.values()):
        unknown = MetricEstimate(None, reason=f"the outcomes of {result.period} are awaited")
        sample = SampleMetrics(sum(member.rows for member in members), 0, None, dict.fromkeys(own.metrics, unknown))
        outcomes = "pending"
    else:
        # The period's own matrix has the cut-off as it may be shown.
        cutoff = own.confusion.cutoff if isinstance(own.confusion, ConfusionMatrix) else None
        sample = redact_sample(sample, replace(baseline.spec, options=replace(baseline.spec.options, cutoff=cutoff)))
        if cutoff is None and isinstance(sample.confusion, ConfusionMatrix):
            sample = replace(sample, confusion=None)
    return WindowResult(
        label=span.label,
        periods=periods,
        is_complete=periods == span.periods,
        outcomes=outcomes,
        sample=sample,
        changes={name: compare_metric(name, result.samples["test"], sample) for name in sample.metrics},
        invalid_periods=tuple(member.period for member in members if member.evidence == "invalid"),
    )


def _classify_outcomes(members: Sequence[TrendPoint]) -> OutcomeState:
    return "complete" if all(member.outcomes == "complete" for member in members) else "partial"
