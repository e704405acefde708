"""Weighted quantiles, and narrow score strata that make later steps independent of the sample size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.core.summary import (
    EVENT,
    NON_EVENT,
    OUTCOME_STATE_COUNT,
    UNLABELLED,
    BinnedCounts,
    FloatArray,
    IndexArray,
    ScoreCounts,
)
from monitor.metrics.families import OutcomeFamily

# The quantile levels of the stratum boundaries. Cosine spacing is finer in the tails, where few rows have many events.
_GRID_POINT_COUNT = 400
_BOUNDARY_LEVELS = (1 - np.cos(np.linspace(0, np.pi, _GRID_POINT_COUNT)[1:-1])) / 2
# Keeps rounding error from deciding the quantile at a level that lies exactly between two scores.
_LEVEL_TOLERANCE = 1e-12


def compute_quantiles(counts: ScoreCounts, levels: FloatArray) -> FloatArray:
    """Compute weighted quantiles of the score, without interpolation.

    Parameters
    ----------
    counts : ScoreCounts
    levels : ndarray of shape (n_levels,)
        Shares of the total weight, in [0, 1].

    Returns
    -------
    ndarray of shape (n_levels,)
        For each level, the first score whose cumulative share exceeds it. Empty if `counts` is empty.
    """
    cumulative = np.cumsum(counts.weight)
    if not len(cumulative):
        return np.empty(0)
    indices = np.searchsorted(cumulative, np.asarray(levels * cumulative[-1] * (1 + _LEVEL_TOLERANCE)), "right")
    return np.asarray(counts.score.take(indices, mode="clip"))


@dataclass(frozen=True)
class Strata:
    """A sample grouped into narrow score intervals, in ascending order."""

    min_score: FloatArray  # shape (n_strata,)
    mean_score: FloatArray  # shape (n_strata,)
    totals: BinnedCounts  # shape (1, n_strata, 3): a single bin, with the strata as its score bands

    @classmethod
    def from_counts(cls, counts: ScoreCounts, family: OutcomeFamily, cuts: Sequence[float] = ()) -> Self:
        """Group `counts` into strata, none of which spans one of `cuts`."""
        scores, quantiles = counts.score, compute_quantiles(counts, _BOUNDARY_LEVELS)
        # A boundary on both sides of each quantile gives a heavily tied score its own stratum.
        boundaries = (scores.searchsorted([*quantiles, *cuts], "left"), scores.searchsorted(quantiles, "right"))
        starts = np.unique(np.concatenate([[0], *boundaries]))
        starts = starts[starts < len(scores)]
        is_unlabelled = np.isnan(counts.outcome)
        state = np.where(is_unlabelled, UNLABELLED, np.where(family.mark_events(counts), EVENT, NON_EVENT))
        flat_index = (
            np.repeat(np.arange(len(starts)) * OUTCOME_STATE_COUNT, np.diff(starts, append=len(scores))) + state
        )

        def sum_by_stratum(values: FloatArray) -> FloatArray:
            flat_sums = np.bincount(flat_index, values, len(starts) * OUTCOME_STATE_COUNT)
            return flat_sums.astype(float).reshape(1, -1, OUTCOME_STATE_COUNT)

        weight, score_sums = sum_by_stratum(counts.weight), sum_by_stratum(counts.weight * scores)
        sums = [sum_by_stratum(counts.row_count), weight, sum_by_stratum(counts.squared_weight)]
        if family.is_continuous:
            actual = np.where(is_unlabelled, 0.0, counts.outcome)
            squared_errors = counts.squared_weight * (actual - scores) ** 2
            sums += [sum_by_stratum(counts.weight * actual), score_sums, sum_by_stratum(squared_errors)]
        return cls(scores[starts], score_sums[0].sum(axis=1) / weight[0].sum(axis=1), BinnedCounts.from_sums(sums))

    @property
    def weight(self) -> FloatArray:
        """The sum of weights by stratum and outcome state, of shape (n_strata, 3)."""
        weight: FloatArray = self.totals.weight[0]
        return weight

    @property
    def squared_weight(self) -> FloatArray:
        """The sum of squared weights by stratum and outcome state, of shape (n_strata, 3)."""
        squared_weight: FloatArray = self.totals.squared_weight[0]
        return squared_weight

    def find_intervals(self, cuts: Sequence[float]) -> IndexArray:
        """Return each stratum's interval index: the number of `cuts` at or below its lowest score."""
        return np.searchsorted(np.array(cuts, dtype=float), self.min_score, "right")
