"""Builds the charts of a report from its result and trend."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

from monitor.checks.policy import Policy
from monitor.config import CheckConfig
from monitor.core import formatting
from monitor.metrics import METRICS
from monitor.reporting import sections
from monitor.reporting.chart_layout import Chart, LineStyle, Series, Sparkline
from monitor.schemas.report import TrendPoint
from monitor.schemas.result import MetricComparison, ProfitCurve, ResultDocument
from monitor.schemas.sample import (
    CalibrationTable,
    ChallengerComparison,
    Curves,
    Decile,
    MetricEstimate,
    RegressionDecile,
    SampleMetrics,
)

# The legend label, the line style and the curves of each sample in a chart.
_LabelledCurves = Sequence[tuple[str, LineStyle, Curves | None]]
_CurveSelector = Callable[[Curves], Sequence[float]]

_NO_ESTIMATE = MetricEstimate(None)
_NO_COMPARISON = MetricComparison(None, None, None)
_DIAGONAL = Series("Random", "guide", [0, 1], [0, 1])
_DEPTH_LABEL = "Share of customers, highest risk first"
# Lift and precision are too noisy to plot at the first two depths.
_STABLE_DEPTHS = slice(2, None)
_SPARKLINE_PERIODS = 12


def build_period_chart(
    title: str, series: Sequence[Series], points: Sequence[TrendPoint], as_percent: bool = False
) -> Chart:
    """Return a chart whose x values are indices into `points`, with a mark at each change of model version."""
    marks = [
        (index + 0.5, later.model_version)
        for index, (earlier, later) in enumerate(itertools.pairwise(points))
        if later.model_version and later.model_version != earlier.model_version
    ]
    periods = [point.period for point in points]
    return Chart(title, series, periods=periods, as_percent=(False, as_percent), marks=marks)


def build_trend_charts(points: Sequence[TrendPoint], with_estimates: bool) -> list[Chart]:
    """Return a chart for each metric that is checked in the newest period."""
    return [_build_trend_chart(name, points, with_estimates) for name in sections.list_trend_metrics(points[-1])]


def build_population_charts(points: Sequence[TrendPoint], result: ResultDocument) -> list[Chart]:
    """Return the charts of the event rate, if the task has one, the score's PSI and the number of customers."""
    rows = Series(
        "Customers", "period", range(len(points)), [point.rows for point in points], markers=["green"] * len(points)
    )
    charts = [
        build_score_drift_chart(points, result),
        Chart("Customers scored", [rows], periods=[point.period for point in points], from_zero=True),
    ]
    if sections.EVENT_RATE not in points[-1].metrics:
        return charts
    title = sections.get_event_labels(result).rate
    event_rate = _build_trend_chart(sections.EVENT_RATE, points, with_estimates=False)
    return [replace(event_rate, title=title, as_percent=(False, True), from_zero=True), *charts]


def build_sparkline(metric: str, points: Sequence[TrendPoint]) -> Sparkline | None:
    """Return the metric's line over the latest periods with a verdict; None if fewer than two have a value."""
    comparisons = [point.changes.get(metric, _NO_COMPARISON) for point in points if point.has_verdict]
    values = [comparison.value for comparison in comparisons if comparison.value is not None][-_SPARKLINE_PERIODS:]
    if len(values) < 2 or comparisons[-1].baseline is None:
        return None
    return Sparkline(values, comparisons[-1].baseline)


def build_score_drift_chart(points: Sequence[TrendPoint], result: ResultDocument) -> Chart:
    check_settings = result.settings.get("checks", {}).get("score_psi", {})
    thresholds = Policy({"score_psi": CheckConfig.model_validate(check_settings)})["score_psi"]
    markers = [point.score_reading for point in points]
    series = [
        build_step_series("Amber threshold", "amber", [thresholds.amber] * len(points)),
        build_step_series("Red threshold", "red", [thresholds.red] * len(points)),
        Series("PSI", "period", range(len(points)), [point.score_psi for point in points], markers=markers),
    ]
    return replace(build_period_chart("Score PSI over time", series, points), from_zero=True)


def build_flagged_chart(points: Sequence[TrendPoint], baseline_share: float | None) -> Chart:
    shares = [point.flagged for point in points]
    series = [
        build_step_series("Baseline", "baseline", [baseline_share] * len(points)),
        Series("Flagged", "period", range(len(points)), shares, markers=["green"] * len(points)),
    ]
    return replace(build_period_chart("Share of customers flagged", series, points, as_percent=True), from_zero=True)


def build_curve_charts(period: SampleMetrics, baseline: SampleMetrics, label: str = "This period") -> list[Chart]:
    samples: _LabelledCurves = [("Baseline", "baseline", baseline.curves), (label, "period", period.curves)]
    return [
        _build_gains_chart(samples),
        _build_lift_chart(samples),
        _build_ks_chart(samples),
        _build_event_rate_chart(period, baseline),
        _build_roc_chart(samples),
        _build_precision_recall_chart(samples),
    ]


def build_challenger_charts(challenger: ChallengerComparison) -> list[Chart]:
    samples: _LabelledCurves = [
        ("Current model", "period", challenger.champion.curves),
        ("Challenger", "challenger", challenger.sample.curves),
    ]
    return [_build_roc_chart(samples), _build_precision_recall_chart(samples), _build_lift_chart(samples)]


def build_reliability_chart(period: CalibrationTable, baseline: CalibrationTable | None) -> Chart:
    baseline_bands = baseline.bands if baseline else ()
    baseline_predicted = [band.predicted for band in baseline_bands]
    predicted, observed = [band.predicted for band in period.bands], [band.observed for band in period.bands]
    axis_max = max(baseline_predicted + predicted)
    series = [
        Series("Perfect", "guide", [0, axis_max], [0, axis_max]),
        Series("Baseline", "baseline", baseline_predicted, [band.observed.value for band in baseline_bands]),
        _build_interval_series("This period", "period", predicted, observed, ["green"] * len(observed)),
    ]
    return Chart("Observed event rate", series, "Predicted", as_percent=(True, True), from_zero=True)


def build_actual_vs_predicted_chart(period: SampleMetrics, baseline: SampleMetrics) -> Chart:
    def build_series(label: str, style: LineStyle, sample: SampleMetrics) -> Series:
        deciles = [decile for decile in sample.deciles if isinstance(decile, RegressionDecile)]
        return _build_decile_series(label, style, [(decile.predicted, decile.actual) for decile in deciles])

    lines = [build_series("Baseline", "baseline", baseline), build_series("This period", "period", period)]
    predicted = [x for line in lines for x in line.x]
    bounds = [min(predicted), max(predicted)]
    return Chart("Mean actual by decile", [Series("Perfect", "guide", bounds, bounds), *lines], "Mean predicted")


def build_profit_chart(curve: ProfitCurve) -> Chart:
    # The large losses at greater depths would flatten the relevant part of the curve.
    max_depth = min(1.0, max(0.3, 2 * curve.depth, 2 * curve.best_depth))
    visible = slice(sum(depth <= max_depth for depth in curve.depths))
    series = [
        Series("Baseline's ranking", "baseline", curve.depths[visible], curve.baseline_profits[visible]),
        Series("This period", "period", curve.depths[visible], curve.profits[visible]),
    ]
    return Chart("Campaign profit", series, "Share of customers targeted", as_percent=(True, False))


def _build_trend_chart(metric: str, points: Sequence[TrendPoint], with_estimates: bool) -> Chart:
    x = range(len(points))
    comparisons = [point.changes.get(metric, _NO_COMPARISON) for point in points]
    series = [
        build_step_series("Baseline", "baseline", [comparison.baseline for comparison in comparisons]),
        build_step_series("Amber threshold", "amber", [comparison.amber_line for comparison in comparisons]),
        build_step_series("Red threshold", "red", [comparison.red_line for comparison in comparisons]),
    ]
    if with_estimates:
        estimates = [point.estimates.get(metric, _NO_ESTIMATE) for point in points]
        # An estimate's interval is shown only until the period's outcomes are complete.
        pending_estimates = [
            _NO_ESTIMATE if point.outcomes == "complete" else estimate
            for estimate, point in zip(estimates, points, strict=True)
        ]
        series += [
            Series("Estimate", "estimate", x, [estimate.value for estimate in estimates]),
            _build_interval_series("Estimate", "estimate", x, pending_estimates, ["estimate"] * len(points)),
        ]
    measured = [point.metrics.get(metric, _NO_ESTIMATE) for point in points]
    markers = [comparison.reading or "green" for comparison in comparisons]
    series.append(_build_interval_series("Measured", "period", x, measured, markers))
    return build_period_chart(formatting.capitalize_first(METRICS[metric].label), series, points)


def _build_event_rate_chart(period: SampleMetrics, baseline: SampleMetrics) -> Chart:
    def build_series(label: str, style: LineStyle, sample: SampleMetrics) -> Series:
        deciles = [decile for decile in sample.deciles if isinstance(decile, Decile)]
        return _build_decile_series(label, style, [(decile.decile, decile.event_rate) for decile in deciles])

    lines = [build_series("Baseline", "baseline", baseline), build_series("This period", "period", period)]
    return Chart("Event rate by decile", lines, "Decile, highest risk first", as_percent=(False, True), from_zero=True)


def _build_gains_chart(samples: _LabelledCurves) -> Chart:
    lines = _build_curve_series(samples, lambda curves: curves.depth, lambda curves: curves.events)
    return Chart("Gains: share of events captured", [_DIAGONAL, *lines], _DEPTH_LABEL, as_percent=(True, True))


def _build_lift_chart(samples: _LabelledCurves) -> Chart:
    lines = _build_curve_series(samples, lambda curves: curves.depth, lambda curves: curves.lift, from_origin=False)
    guide = Series("Random", "guide", [0, 1], [1, 1])
    return Chart("Cumulative lift", [guide, *lines], _DEPTH_LABEL, as_percent=(True, False), from_zero=True)


def _build_ks_chart(samples: _LabelledCurves) -> Chart:
    lines = _build_curve_series(samples, lambda curves: curves.depth, lambda curves: curves.ks)
    return Chart("KS: separation of events and non-events", lines, _DEPTH_LABEL, as_percent=(True, False))


def _build_roc_chart(samples: _LabelledCurves) -> Chart:
    lines = _build_curve_series(samples, lambda curves: curves.non_events, lambda curves: curves.events)
    return Chart("ROC: true-positive rate", [_DIAGONAL, *lines], "False-positive rate", as_percent=(True, True))


def _build_precision_recall_chart(samples: _LabelledCurves) -> Chart:
    lines = _build_curve_series(
        samples, lambda curves: curves.events, lambda curves: curves.precision, from_origin=False
    )
    return Chart("Precision", lines, "Recall", as_percent=(True, True), from_zero=True)


def _build_curve_series(
    samples: _LabelledCurves, select_x: _CurveSelector, select_y: _CurveSelector, from_origin: bool = True
) -> list[Series]:
    """Return a series for each sample that has curves. It starts at (0, 0), or else at the first stable depth."""

    def adjust_start(values: Sequence[float]) -> Sequence[float]:
        return [0.0, *values] if from_origin else values[_STABLE_DEPTHS]

    return [
        Series(label, style, adjust_start(select_x(curves)), adjust_start(select_y(curves)))
        for label, style, curves in samples
        if curves
    ]


def _build_decile_series(label: str, style: LineStyle, points: Sequence[tuple[float, float]]) -> Series:
    markers = ["green"] * len(points) if style == "period" else []
    return Series(label, style, [x for x, _ in points], [y for _, y in points], markers=markers)


def build_step_series(label: str, style: LineStyle, values: Sequence[float | None]) -> Series:
    """Return a horizontal segment for each period, so that the line steps where the baseline changes."""
    x = [index + offset for index in range(len(values)) for offset in (-0.5, 0.5)]
    return Series(label, style, x, [value for value in values for _ in range(2)])


def _build_interval_series(
    label: str, style: LineStyle, x: Sequence[float], estimates: Sequence[MetricEstimate], markers: Sequence[str]
) -> Series:
    low, high = [estimate.low for estimate in estimates], [estimate.high for estimate in estimates]
    return Series(label, style, x, [estimate.value for estimate in estimates], low, high, markers)
