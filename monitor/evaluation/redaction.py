"""Removal of single rows' values from measurements, before any check, message or view reads them.

Stored measurements keep exact values, which counting needs. Only the copies that a `Result` is built from are redacted.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import TypeVar

from monitor.config import ModelConfig
from monitor.core import formatting, limits
from monitor.core.bins import Bins, NumericBins
from monitor.metrics.rounding import QuantileGrid
from monitor.schemas.measurement import BaselineProfile, BaselineSpec, Histogram, Measurement
from monitor.schemas.sample import (
    CalibrationTable,
    ClassConfusion,
    ConfusionMatrix,
    Count,
    Decile,
    MetricEstimate,
    RegressionDecile,
    SampleMetrics,
    to_count,
)

_TOO_FEW_OUTCOMES = f"fewer than {limits.MIN_DISCLOSED_ROWS} outcomes are known"
TOO_FEW_OUTCOMES_PER_BAND = f"{_TOO_FEW_OUTCOMES} in each score band"
# A ratio of variances, from which no score or outcome can be recovered.
_SCALE_FREE_METRICS = ("r2",)

# The significant digits of a weighted count that may be the weight of a single row.
_WEIGHT_DIGITS = 3

_DecileT = TypeVar("_DecileT", Decile, RegressionDecile)


@dataclass(frozen=True)
class _RoundedBins(NumericBins):
    """The same bins, with labels that show `boundary_texts` instead of the exact boundaries."""

    boundary_texts: dict[float, str] = field(default_factory=dict)

    def format_boundaries(self) -> dict[float, str]:
        return self.boundary_texts


def redact_measurements(
    period: Measurement, baseline: BaselineProfile, model: ModelConfig
) -> tuple[Measurement, BaselineProfile]:
    """Round every value taken from a row, and withhold every mean of fewer than `limits.MIN_DISCLOSED_ROWS` rows.

    Parameters
    ----------
    period : Measurement
    baseline : BaselineProfile
    model : ModelConfig
        Its cut-off and bin edges are not taken from rows, so they stay exact.

    Returns
    -------
    tuple of Measurement and BaselineProfile
        Redacted copies of `period` and `baseline`.
    """
    spec, test = baseline.spec, baseline.test
    features: list[Bins] = [
        _round_bins(bins, test.features[bins.name], model) if isinstance(bins, NumericBins) else bins
        for bins in spec.features
    ]
    spec = replace(
        spec,
        options=replace(spec.options, cutoff=_round_cutoff(baseline, model)),
        score=_round_bins(spec.score, test.score, model),
        features=tuple(features),
    )
    return _redact_measurement(period, spec), replace(
        baseline,
        spec=spec,
        test=_redact_measurement(test, spec),
        train=baseline.train and redact_sample(baseline.train, spec),
        validation=baseline.validation and redact_sample(baseline.validation, spec),
    )


def _round_bins(bins: NumericBins, histogram: Histogram, model: ModelConfig) -> NumericBins:
    """Return `bins` with rounded labels. Configured boundaries and frequent points keep their exact text."""
    configured = {*(model.get_binning(bins.name).edges or ()), *bins.special}
    values, ranks, frequent_points, rank = [], [], set(), 0
    # A point's bin and the interval above it have the same lower bound, so the quantile function is flat between them.
    for (low, is_interval), row_count in zip(bins.keys, histogram.rows, strict=False):
        if low in bins.edges and low not in bins.special:
            values.append(low)
            ranks.append(rank)
        if not is_interval and row_count >= limits.MIN_DISCLOSED_ROWS:
            frequent_points.add(low)
        rank += row_count
    texts = bins.format_boundaries()
    for value, rounded in QuantileGrid(values, ranks, frequent_points | configured).round_values().items():
        texts[value] = texts[rounded] if rounded in frequent_points else formatting.format_exact(rounded)
    texts |= {value: formatting.format_exact(value) for value in configured}
    return _RoundedBins(
        bins.name, bins.edges, bins.points, bins.special, special_names=bins.special_names, boundary_texts=texts
    )


def _round_cutoff(baseline: BaselineProfile, model: ModelConfig) -> float | None:
    """Round the cut-off if a rule selected it from the scores of the baseline."""
    cutoff, test = baseline.spec.options.cutoff, baseline.test
    is_event_rate = model.cutoff == "event rate" and test.score_range is not None and test.score_range.is_probability
    if cutoff is None or cutoff == model.cutoff or is_event_rate:
        return cutoff
    return _build_score_grid(test.sample).round_value(cutoff)


def _redact_measurement(measurement: Measurement, spec: BaselineSpec) -> Measurement:
    return replace(
        measurement,
        sample=redact_sample(measurement.sample, spec),
        estimates=measurement.estimates if measurement.sample.rows >= limits.MIN_DISCLOSED_ROWS else {},
        calibration=_redact_calibration(measurement, spec),
        segments={
            column: {
                value: replace(segment, sample=redact_sample(segment.sample, spec))
                for value, segment in segments.items()
            }
            for column, segments in measurement.segments.items()
        },
        challengers={
            name: replace(
                challenger,
                sample=redact_sample(challenger.sample, spec),
                champion=redact_sample(challenger.champion, spec),
            )
            for name, challenger in measurement.challengers.items()
        },
    )


def _redact_calibration(measurement: Measurement, spec: BaselineSpec) -> CalibrationTable | None:
    """Relabel the bands, and drop those with too few outcomes. There is one band for each bin that has an outcome."""
    calibration, histogram = measurement.calibration, measurement.score
    if calibration is None or not calibration.bands:
        return calibration
    indices = [index for index, weight in enumerate(histogram.labelled) if weight][:: -spec.options.sign]
    outcome_counts = histogram.count_labelled_rows()
    mean_weight = sum(histogram.labelled) / measurement.sample.effective_rows
    bands = tuple(
        replace(band, label=spec.score.labels[index], events=_round_weight(band.events, mean_weight))
        for index, band in zip(indices, calibration.bands, strict=True)
        if outcome_counts[index] >= limits.MIN_DISCLOSED_ROWS
    )
    if not bands:
        return CalibrationTable(reason=TOO_FEW_OUTCOMES_PER_BAND)
    return replace(calibration, bands=bands)


def redact_sample(sample: SampleMetrics, spec: BaselineSpec) -> SampleMetrics:
    """Return a redacted copy of `sample`. The cut-off of `spec` must be rounded already."""
    if 0 < sample.labelled < limits.MIN_DISCLOSED_ROWS:
        withheld = MetricEstimate(None, reason=_TOO_FEW_OUTCOMES)
        metrics = {name: sample.metrics[name] if name in _SCALE_FREE_METRICS else withheld for name in sample.metrics}
        return SampleMetrics(sample.rows, sample.labelled, None, metrics, effective_rows=sample.effective_rows)
    if sample.classes:
        return _redact_classes(sample, spec)
    if isinstance(sample.confusion, ConfusionMatrix) and spec.options.cutoff is not None:
        _, *weights = astuple(sample.confusion)
        counts = (_round_weight(weight, sum(weights) / sample.effective_rows) for weight in weights)
        sample = replace(sample, confusion=ConfusionMatrix(spec.options.cutoff, *counts))
    if not sample.deciles:
        # The grid is derived from the deciles, which a challenger's sample lacks.
        return replace(sample, ks_cutoff=None)
    grid = _build_score_grid(sample)
    return replace(
        sample,
        deciles=_redact_decile_table(sample, grid.round_values(widen_range=True)),
        ks_cutoff=None if sample.ks_cutoff is None else grid.round_value(sample.ks_cutoff),
    )


def _redact_classes(sample: SampleMetrics, spec: BaselineSpec) -> SampleMetrics:
    assert isinstance(sample.confusion, ClassConfusion)
    mean_weight = sum(map(sum, sample.confusion.matrix)) / sample.effective_rows
    matrix = tuple(tuple(_round_weight(weight, mean_weight) for weight in row) for row in sample.confusion.matrix)
    classes = {label: redact_sample(each, spec) for label, each in sample.classes.items()}
    return replace(sample, confusion=replace(sample.confusion, matrix=matrix), classes=classes)


def _redact_decile_table(
    sample: SampleMetrics, rounded_scores: dict[float, float]
) -> tuple[Decile, ...] | tuple[RegressionDecile, ...]:
    if regression_deciles := [decile for decile in sample.deciles if isinstance(decile, RegressionDecile)]:
        return _redact_deciles(regression_deciles, sample, rounded_scores, _merge_regression_deciles)
    binary_deciles = [decile for decile in sample.deciles if isinstance(decile, Decile)]
    mean_weight = sum(decile.rows for decile in binary_deciles) / sample.effective_rows
    return tuple(
        replace(
            decile,
            events=_round_weight(decile.events, mean_weight),
            non_events=_round_weight(decile.non_events, mean_weight),
        )
        for decile in _redact_deciles(binary_deciles, sample, rounded_scores, _merge_binary_deciles)
    )


def _round_weight(total: Count, mean_weight: float) -> Count:
    """Round a weighted count that may be one row's weight. An unweighted count that small is unchanged."""
    return to_count(float(f"{total:.{_WEIGHT_DIGITS}g}")) if total < limits.MIN_DISCLOSED_ROWS * mean_weight else total


def _count_decile_rows(decile: Decile | RegressionDecile, sample: SampleMetrics) -> int:
    """Return the decile's row count; with weights, its share of the effective sample size."""
    return round(decile.rows / sum(other.rows for other in sample.deciles) * sample.effective_rows)


def _build_score_grid(sample: SampleMetrics) -> QuantileGrid:
    deciles: list[Decile | RegressionDecile] = [*sample.deciles]
    deciles.sort(key=lambda decile: decile.min_score)
    row_counts = [_count_decile_rows(decile, sample) for decile in deciles]
    return QuantileGrid(
        values=[score for decile in deciles for score in (decile.min_score, decile.max_score)],
        ranks=[rank for ranks in itertools.pairwise([0, *itertools.accumulate(row_counts)]) for rank in ranks],
        exact_values={
            decile.min_score
            for decile, row_count in zip(deciles, row_counts, strict=True)
            if decile.min_score == decile.max_score and row_count >= limits.MIN_DISCLOSED_ROWS
        },
    )


def _redact_deciles(
    deciles: Sequence[_DecileT],
    sample: SampleMetrics,
    rounded_scores: dict[float, float],
    merge_deciles: Callable[[_DecileT, _DecileT], _DecileT],
) -> tuple[_DecileT, ...]:
    """Merge each decile of too few rows into a neighbour, and round the score ranges."""
    merged: list[_DecileT] = []
    for decile in deciles:
        if merged and _count_decile_rows(merged[-1], sample) < limits.MIN_DISCLOSED_ROWS:
            decile = merge_deciles(merged.pop(), decile)
        merged.append(decile)
    if len(merged) > 1 and _count_decile_rows(merged[-1], sample) < limits.MIN_DISCLOSED_ROWS:
        merged[-2:] = [merge_deciles(*merged[-2:])]
    return tuple(
        replace(decile, min_score=rounded_scores[decile.min_score], max_score=rounded_scores[decile.max_score])
        for decile in merged
    )


def _merge_ranges(first: _DecileT, second: _DecileT) -> _DecileT:
    """Return `second`, whose number and cumulative shares apply to both, extended over the rows of `first`."""
    return replace(
        second,
        min_score=min(first.min_score, second.min_score),
        max_score=max(first.max_score, second.max_score),
        rows=to_count(first.rows + second.rows),
    )


def _merge_binary_deciles(first: Decile, second: Decile) -> Decile:
    merged = _merge_ranges(first, second)
    return replace(
        merged,
        events=to_count(first.events + second.events),
        non_events=to_count(first.non_events + second.non_events),
        event_rate=(first.events + second.events) / merged.rows,
        lift=(first.lift * first.rows + second.lift * second.rows) / merged.rows,
    )


def _merge_regression_deciles(first: RegressionDecile, second: RegressionDecile) -> RegressionDecile:
    merged = _merge_ranges(first, second)
    return replace(
        merged,
        predicted=(first.predicted * first.rows + second.predicted * second.rows) / merged.rows,
        actual=(first.actual * first.rows + second.actual * second.rows) / merged.rows,
    )
