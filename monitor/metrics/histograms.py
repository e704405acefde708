"""Reduction of `BinnedCounts` to histograms of observed and expected outcomes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.core import limits
from monitor.core.bins import NumericBins
from monitor.core.summary import EVENT, UNLABELLED, BinnedCounts, FloatArray
from monitor.metrics.calibrator import predict_log_odds, recalibrate_intercept
from monitor.metrics.fitting import to_probability
from monitor.metrics.strata import Strata
from monitor.metrics.uncertainty import compute_effective_size
from monitor.schemas.measurement import BaselineSpec, Histogram

_MAX_LISTED_CATEGORIES = 5


@dataclass(frozen=True)
class BandExpectation:
    """The expected outcome in each score band. Arrays have shape (n_bands,)."""

    mid_rank: FloatArray | None  # among all rows, from 0 to 1; None if the bands have no order
    event_probability: FloatArray | None = None
    mean_residual: float = 0.0  # for a regression: actual minus predicted

    @classmethod
    def from_strata(cls, population: Strata, untreated: Strata, spec: BaselineSpec, is_ordered: bool = True) -> Self:
        """Apply the baseline's calibrator, with the intercept refitted on `untreated`.

        The refit keeps a shift of the base rate from being attributed to a feature.
        """
        band_count = len(spec.bands) + 1

        def sum_by_band(strata: Strata, values: FloatArray) -> FloatArray:
            return np.bincount(strata.find_intervals(spec.bands), values, band_count).astype(float)

        weight = sum_by_band(population, population.weight.sum(axis=1))
        mid_rank = (np.cumsum(weight) - weight / 2) / (weight.sum() or 1.0) if is_ordered else None
        labelled = _sum_labelled(untreated.weight)
        if labelled.any() and untreated.totals.actual is not None:
            residual_sum = _sum_labelled(untreated.totals.actual).sum() - labelled @ untreated.mean_score
            return cls(mid_rank, mean_residual=float(residual_sum / labelled.sum()))
        if not labelled.any() or spec.calibrator is None:
            return cls(mid_rank, np.zeros(band_count))
        probability = recalibrate_intercept(predict_log_odds(spec.calibrator, untreated.mean_score), untreated)
        expected_events = sum_by_band(untreated, labelled * probability)
        return cls(mid_rank, _divide_or_zero(expected_events, sum_by_band(untreated, labelled)))


def build_feature_histogram(
    population: BinnedCounts, untreated: BinnedCounts, expectation: BandExpectation
) -> Histogram:
    """Sum one column's counts over the score bands.

    Parameters
    ----------
    population : BinnedCounts
        All rows, from which the distribution is taken.
    untreated : BinnedCounts
        The rows from which the outcomes are taken. It equals `population` unless some customers were treated.
    expectation : BandExpectation

    Returns
    -------
    Histogram
    """
    weight, labelled = population.weight.sum(axis=2), _sum_labelled(untreated.weight)
    if untreated.actual is not None and untreated.predicted is not None and untreated.squared_error is not None:
        observed, variance = _sum_labelled(untreated.actual), _sum_labelled(untreated.squared_error)
        expected = _sum_labelled(untreated.predicted) + expectation.mean_residual * labelled
    else:
        assert expectation.event_probability is not None
        observed, expected = untreated.weight[..., EVENT], labelled * expectation.event_probability
        variance = _compute_event_variance(untreated, expectation.event_probability)
    return Histogram(
        rows=tuple(population.row_count.sum(axis=(1, 2)).astype(int).tolist()),
        weight=_sum_bands(weight),
        effective_rows=compute_effective_size(float(weight.sum()), float(population.squared_weight.sum())),
        labelled=_sum_bands(labelled),
        observed=_sum_bands(observed),
        expected=_sum_bands(expected),
        variance=_sum_bands(variance),
        importance=_compute_importance(weight, expectation.mid_rank),
        new_rows=sum(population.new_categories.values()),
        new_categories=_list_frequent_categories(population.new_categories),
        is_constant=population.constant_value is not None,
        labelled_rows=tuple(_sum_labelled(untreated.row_count).sum(axis=1).astype(int).tolist()),
    )


def build_score_histogram(population: Strata, untreated: Strata, spec: BaselineSpec) -> Histogram:
    """Build the histogram of the score. Its expected outcomes use the baseline's calibrator without a refit."""
    scores = untreated.mean_score
    probability = (
        to_probability(predict_log_odds(spec.calibrator, scores)) if spec.calibrator else np.zeros(len(scores))
    )
    expectation = BandExpectation(np.zeros(len(population.mean_score)), probability)
    return build_feature_histogram(bin_scores(population, spec.score), bin_scores(untreated, spec.score), expectation)


def bin_scores(strata: Strata, bins: NumericBins) -> BinnedCounts:
    """Assign each stratum to its score bin. The arrays of the result have shape (n_bins, n_strata, 3)."""
    bin_indices = np.array(bins.bin_index_by_interval)[strata.find_intervals(bins.cuts)]
    is_in_bin = (np.arange(len(bins.labels))[:, None] == bin_indices)[..., None]
    return BinnedCounts.from_sums([sums * is_in_bin for sums in strata.totals.sums])


def _list_frequent_categories(row_counts: dict[str, int]) -> tuple[str, ...]:
    """Return the most frequent categories among those with enough rows to be disclosed."""
    names = (name for name, row_count in row_counts.items() if row_count >= limits.MIN_DISCLOSED_ROWS)
    return tuple(sorted(names, key=lambda name: (-row_counts[name], name))[:_MAX_LISTED_CATEGORIES])


def _sum_bands(totals: FloatArray) -> tuple[float, ...]:
    return tuple(totals.sum(axis=1).tolist())


def _sum_labelled(totals: FloatArray) -> FloatArray:
    """Sum the last axis over the labelled outcome states."""
    labelled: FloatArray = totals[..., :UNLABELLED].sum(axis=-1)
    return labelled


def _divide_or_zero(numerator: FloatArray, denominator: FloatArray) -> FloatArray:
    quotient: FloatArray = np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0)
    return quotient


def _compute_event_variance(counts: BinnedCounts, probability: FloatArray) -> FloatArray:
    """Return the variance of the weighted event count by bin and band. Without weights, it is n * p * (1 - p)."""
    labelled = _sum_labelled(counts.weight)
    row_weight = _divide_or_zero(_sum_labelled(counts.squared_weight), labelled)
    # If non-events were undersampled, an event weighs less than the typical row of its bin and band.
    typical_square = float((row_weight * counts.weight[..., EVENT]).sum())
    weight_ratio = float(counts.squared_weight[..., EVENT].sum()) / typical_square if typical_square else 1.0
    return row_weight * labelled * probability * (1 - probability) * (weight_ratio * (1 - probability) + probability)


def _compute_importance(weight: FloatArray, mid_rank: FloatArray | None) -> float:
    """Return the share of the variance of the score's rank that lies between the bins (eta squared).

    Without `mid_rank`, that of the indicators of all bands takes its place (Goodman and Kruskal's tau).
    """
    band_weight = weight.sum(axis=0)
    if mid_rank is None:
        centred = np.eye(len(band_weight)) - band_weight / (band_weight.sum() or 1.0)
    else:
        centred = mid_rank[:, None] - 0.5
    total_sum_of_squares = float((band_weight @ centred**2).sum())
    between_sum_of_squares = float(_divide_or_zero(((weight @ centred) ** 2).sum(axis=1), weight.sum(axis=1)).sum())
    return between_sum_of_squares / total_sum_of_squares if total_sum_of_squares else 0.0
