"""A binary sample's stored statistics as they would be if its non-events had another weight.

Each class keeps its distribution, so the ROC curve is unchanged and the odds of an event are divided by the weight.

References
----------
King, G. and Zeng, L. (2001). Logistic regression in rare events data. Political Analysis, 9(2), 137-163.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from monitor.core.summary import FloatArray
from monitor.metrics.distribution import ScoreDistribution
from monitor.metrics.fitting import to_log_odds
from monitor.metrics.ranking import BINARY_METRICS, Ranking
from monitor.metrics.registry import METRICS
from monitor.schemas.measurement import Histogram, Measurement, MetricOptions, SegmentMeasurement
from monitor.schemas.sample import ConfusionMatrix, MetricEstimate, SampleMetrics


class _ScoreGroups(NamedTuple):
    """The weight of each class in groups of customers, by increasing risk. Scores are multiplied by the sign."""

    scores: FloatArray
    events: FloatArray
    non_events: FloatArray


@dataclass(frozen=True)
class Reweighting:
    """Multiplies the weight of the non-events by `weight`, whose logarithm has the standard error `error`."""

    weight: float
    error: float
    options: MetricOptions

    def apply(self, measurement: Measurement) -> Measurement:
        """Reweight the metrics, histograms and flagged share. Tables, curves and estimates stay as they are."""
        flagged = measurement.flagged
        if isinstance(matrix := measurement.sample.confusion, ConfusionMatrix):
            events = matrix.true_positives + matrix.false_negatives
            non_events = matrix.false_positives + matrix.true_negatives
            flagged = (matrix.true_positives + self.weight * matrix.false_positives) / (
                events + self.weight * non_events
            )
        return replace(
            measurement,
            sample=self._reweight_metrics(measurement.sample, _group_by_curve(measurement.sample, self.options)),
            score=self._add_level_error(self.reweight_histogram(measurement.score)),
            flagged=flagged,
            features={name: self.reweight_histogram(histogram) for name, histogram in measurement.features.items()},
            segments={
                column: {value: self._reweight_segment(segment) for value, segment in segments.items()}
                for column, segments in measurement.segments.items()
            },
        )

    def reweight_histogram(self, histogram: Histogram) -> Histogram:
        labelled, events = np.array(histogram.labelled), np.array(histogram.observed)
        if not labelled.any():
            return histogram
        non_events, divisor = (labelled - events).clip(0), np.where(labelled > 0, labelled, 1.0)
        reweighted, baseline_rate = events + self.weight * non_events, np.array(histogram.expected) / divisor
        rate = baseline_rate / (baseline_rate + self.weight * (1 - baseline_rate))
        growth = np.where(labelled > 0, reweighted / divisor, reweighted.sum() / labelled.sum())
        kish_factor = reweighted.sum() ** 2 / (labelled.sum() * (events + self.weight**2 * non_events).sum())
        return replace(
            histogram,
            weight=tuple((growth * histogram.weight).tolist()),
            effective_rows=histogram.effective_rows * float(kish_factor),
            labelled=tuple(reweighted.tolist()),
            expected=tuple((reweighted * rate).tolist()),
            # One more event, in place of a non-event, changes observed minus expected by this factor.
            variance=tuple(((1 - rate + self.weight * rate) ** 2 * histogram.variance).tolist()),
        )

    def _add_level_error(self, histogram: Histogram) -> Histogram:
        """Raise the variances so that the relative error of the total event count is at least `error`."""
        factor = max(1.0, (self.error * sum(histogram.expected)) ** 2 / sum(histogram.variance))
        return replace(histogram, variance=tuple(factor * variance for variance in histogram.variance))

    def _reweight_segment(self, segment: SegmentMeasurement) -> SegmentMeasurement:
        """A segment has no stored curves, so its score bins are the groups."""
        order = slice(None, None, self.options.sign)
        events, labelled = np.array(segment.score.observed)[order], np.array(segment.score.labelled)[order]
        groups = _ScoreGroups(np.arange(len(events), dtype=float), events, (labelled - events).clip(0))
        return SegmentMeasurement(
            self._reweight_metrics(segment.sample, groups), self.reweight_histogram(segment.score)
        )

    def _reweight_metrics(self, sample: SampleMetrics, groups: _ScoreGroups) -> SampleMetrics:
        """Add to each metric the change that reweighting causes in `groups`. Most of the grouping error cancels."""
        if not (sample.effective_rows and groups.events.any() and groups.non_events.any()):
            return sample
        row_weight = (groups.events.sum() + groups.non_events.sum()) / sample.effective_rows

        def build_distribution(totals: FloatArray, weight: float) -> ScoreDistribution:
            weights = weight * totals[totals > 0]
            return ScoreDistribution(groups.scores[totals > 0], weights, weights * weight * row_weight)

        def compute_metrics(weight: float) -> dict[str, MetricEstimate]:
            events, non_events = build_distribution(groups.events, 1.0), build_distribution(groups.non_events, weight)
            return BINARY_METRICS.compute(Ranking(events, non_events, self.options), self.options, sample.metrics)

        before, after, perturbed = map(compute_metrics, (1.0, self.weight, self.weight * math.exp(self.error)))
        metrics = {
            name: _move_estimate(name, sample.metrics[name], before[name], after[name], perturbed[name])
            for name in before
        }
        return replace(sample, metrics=sample.metrics | metrics)


def _move_estimate(
    name: str, estimate: MetricEstimate, before: MetricEstimate, after: MetricEstimate, perturbed: MetricEstimate
) -> MetricEstimate:
    """Apply the change from `before` to `after`. The distance to `perturbed` is a further standard error."""
    if estimate.value is None or before.value is None or after.value is None or perturbed.value is None:
        return estimate
    if math.isclose(before.value, after.value) or not (estimate.error and before.error):
        return estimate
    value = estimate.value + after.value - before.value
    error = math.hypot(estimate.error * after.error / before.error, perturbed.value - after.value)
    low, high = (
        float(np.clip(value + ((limit or 0.0) - estimate.value) * error / estimate.error, *METRICS[name].bounds))
        for limit in (estimate.low, estimate.high)
    )
    return replace(estimate, value=value, low=low, high=high, error=error)


def _group_by_curve(sample: SampleMetrics, options: MetricOptions) -> _ScoreGroups:
    """Group the sample at the depths of its curves and at its cut-off, with scores interpolated from its deciles."""
    curves, event_rate = sample.curves, sample.get_value("event_rate")
    assert curves is not None
    assert event_rate is not None
    points = [(0.0, 0.0), *zip(curves.events, curves.non_events, strict=True)]
    if isinstance(matrix := sample.confusion, ConfusionMatrix):
        recall = matrix.true_positives / (matrix.true_positives + matrix.false_negatives)
        points.append((recall, matrix.false_positives / (matrix.false_positives + matrix.true_negatives)))
    cumulative = np.array(points) * [event_rate, 1 - event_rate]
    flagged_depth = cumulative[-1].sum()
    cumulative = np.maximum.accumulate(cumulative[cumulative.sum(axis=1).argsort()])
    events, non_events = np.diff(cumulative, axis=0).T
    depths = cumulative[1:].sum(axis=1) - (events + non_events) / 2

    decile_depths = np.cumsum([0, *(decile.rows for decile in sample.deciles)]).repeat(2)[1:-1]
    decile_scores = options.sign * np.array([(decile.min_score, decile.max_score) for decile in sample.deciles])
    # Scores change fastest in the tails, so they are interpolated against the log-odds of the depth.
    decile_depths = (decile_depths / decile_depths[-1]).clip(0.5 / sample.labelled, 1 - 0.5 / sample.labelled)
    scores = np.interp(to_log_odds(depths), to_log_odds(decile_depths), np.sort(decile_scores.ravel())[::-1])
    if matrix:
        threshold = options.signed_threshold
        scores = np.where(
            depths < flagged_depth, scores.clip(threshold), scores.clip(max=np.nextafter(threshold, -np.inf))
        )
    return _ScoreGroups(scores[::-1], events[::-1], non_events[::-1])
