"""The metrics, decile table and curves of one sample."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from monitor.core.summary import FloatArray, IndexArray, ScoreCounts
from monitor.metrics.discrimination import TOP_DECILE
from monitor.metrics.ranking import BINARY_METRICS, Ranking
from monitor.metrics.regression import REGRESSION_METRICS, Residuals
from monitor.metrics.threshold import compute_confusion_matrix
from monitor.metrics.uncertainty import compute_effective_size
from monitor.schemas.measurement import MetricOptions
from monitor.schemas.sample import Curves, Decile, RegressionDecile, SampleMetrics, to_count

_DECILE_COUNT = 10
# Every percentile, and two finer depths at the top, where lift changes fastest.
_CURVE_DEPTHS = np.array([0.0025, 0.005, *(np.arange(1, 101) / 100)])


def compute_regression_sample(
    counts: ScoreCounts, options: MetricOptions, only: Collection[str] | None = None
) -> SampleMetrics:
    """Compute the metrics and deciles of a regression sample; with `only`, just the metrics of those names."""
    labelled = counts.select_labelled()
    sample = count_rows(counts, labelled)
    return replace(
        sample,
        metrics=REGRESSION_METRICS.compute(Residuals(labelled, options), options, only),
        deciles=_compute_regression_deciles(labelled) if only is None and sample.labelled else (),
        zero_actuals=int(labelled.row_count[labelled.outcome == 0].sum()),
    )


def compute_binary_sample(
    counts: ScoreCounts, options: MetricOptions, only: Collection[str] | None = None
) -> SampleMetrics:
    """Compute the metrics, deciles and curves of a binary sample; with `only`, just the metrics of those names."""
    labelled = counts.select_labelled()
    ranking = Ranking.from_counts(labelled, options)
    sample = replace(
        count_rows(counts, labelled),
        events=int(labelled.row_count[labelled.outcome == 1].sum()),
        metrics=BINARY_METRICS.compute(ranking, options, only),
        effective_events=ranking.events.effective_size,
        confusion=compute_confusion_matrix(ranking),
    )
    if only is not None or not ranking.has_both_classes:
        return sample
    return replace(
        sample,
        deciles=_compute_binary_deciles(labelled, options.sign),
        ks_cutoff=ranking.ks_cutoff,
        curves=_compute_curves(ranking),
    )


def count_rows(counts: ScoreCounts, labelled: ScoreCounts) -> SampleMetrics:
    """Return a `SampleMetrics` with only the fields that do not depend on the task."""
    return SampleMetrics(
        rows=int(counts.row_count.sum()),
        labelled=int(labelled.row_count.sum()),
        events=None,
        metrics={},
        effective_rows=compute_effective_size(float(labelled.weight.sum()), float(labelled.squared_weight.sum())),
        error_bound=counts.error_bound,
    )


def _compute_curves(ranking: Ranking) -> Curves:
    """Evaluate the curves on a fixed grid of depths, plus the depth of KS and that of the campaign."""
    ks_depth = ranking.curve.cumulative_weight[ranking.ks_step] / ranking.total_weight
    depths = np.unique([*_CURVE_DEPTHS, min(1.0, ks_depth), ranking.options.depth or TOP_DECILE])
    events, event_rate = ranking.compute_capture_rates(depths), ranking.event_rate
    non_events = ((depths - events * event_rate) / (1 - event_rate)).clip(0, 1)
    lift = events / depths
    columns = (depths, events, non_events, events - non_events, lift, lift * event_rate)
    return Curves(*(tuple(column.tolist()) for column in columns))


def split_deciles(descending_scores: FloatArray, weights: FloatArray) -> tuple[IndexArray, IndexArray]:
    """Return the numbers of the non-empty deciles and their start indices.

    Tied rows all belong to the decile of their mid-rank.
    """
    sort_keys, cumulative = -descending_scores, np.concatenate([[0.0], np.cumsum(weights)])
    scaled_boundaries = np.arange(1, _DECILE_COUNT) * cumulative[-1]
    boundary_keys = sort_keys[cumulative.searchsorted(scaled_boundaries / _DECILE_COUNT).clip(1, len(sort_keys)) - 1]
    tie_starts, tie_ends = sort_keys.searchsorted(boundary_keys, "left"), sort_keys.searchsorted(boundary_keys, "right")
    is_in_earlier_decile = (cumulative[tie_starts] + cumulative[tie_ends]) * (_DECILE_COUNT / 2) < scaled_boundaries
    starts = np.concatenate([[0], np.where(is_in_earlier_decile, tie_ends, tie_starts), [len(sort_keys)]])
    non_empty = np.flatnonzero(np.diff(starts))
    return non_empty + 1, starts[non_empty]


def _compute_score_ranges(scores: FloatArray, starts: IndexArray) -> tuple[list[float], list[float]]:
    return np.minimum.reduceat(scores, starts).tolist(), np.maximum.reduceat(scores, starts).tolist()


def _compute_binary_deciles(labelled: ScoreCounts, sign: int) -> tuple[Decile, ...]:
    counts = labelled.take(slice(None, None, -sign))
    numbers, starts = split_deciles(counts.score * sign, counts.weight)
    events = np.add.reduceat(counts.weight * counts.outcome, starts)
    non_events = np.add.reduceat(counts.weight * (1 - counts.outcome), starts)
    weights = events + non_events
    depth, tpr, fpr = (np.cumsum(column) / column.sum() for column in (weights, events, non_events))
    event_rate = events / weights
    lift = event_rate / (events.sum() / weights.sum())
    return tuple(
        map(
            Decile,
            numbers.tolist(),
            *_compute_score_ranges(counts.score, starts),
            *(map(to_count, column) for column in (weights, events, non_events)),
            *(column.tolist() for column in (event_rate, depth, tpr, fpr, lift, tpr / depth, tpr - fpr)),
        )
    )


def _compute_regression_deciles(labelled: ScoreCounts) -> tuple[RegressionDecile, ...]:
    counts = labelled.take(slice(None, None, -1))
    numbers, starts = split_deciles(counts.score, counts.weight)
    weights = np.add.reduceat(counts.weight, starts)
    means = (np.add.reduceat(counts.weight * values, starts) / weights for values in (counts.score, counts.outcome))
    return tuple(
        map(
            RegressionDecile,
            numbers.tolist(),
            *_compute_score_ranges(counts.score, starts),
            map(to_count, weights),
            *(column.tolist() for column in means),
        )
    )
