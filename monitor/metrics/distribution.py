"""The weighted score distribution of one class."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from monitor.core.summary import FloatArray, IndexArray, ScoreCounts
from monitor.metrics.uncertainty import compute_effective_size, sum_products


@dataclass(frozen=True)
class ScoreDistribution:
    """The sorted scores of one class.

    Parameters
    ----------
    scores : ndarray of shape (n,)
        In ascending order. Duplicates are allowed.
    weights, squared_weights : ndarray of shape (n,), optional
        The sum of weights and of squared weights at each score. If None, each score has weight 1 and an index
        equals the cumulative weight, so that `monitor.evaluate` costs little more than a sort.
    """

    scores: FloatArray
    weights: FloatArray | None = None
    squared_weights: FloatArray | None = None

    @classmethod
    def from_counts(cls, counts: ScoreCounts, outcome: int, sign: int) -> Self:
        """Select the class `outcome`, with its scores multiplied by `sign` so that a higher score means an event."""
        index = np.flatnonzero(counts.outcome == outcome)[::sign]
        return cls(counts.score[index] * sign, counts.weight[index], counts.squared_weight[index])

    @cached_property
    def total_weight(self) -> float:
        return float(len(self.scores) if self.weights is None else self._cumulative_weights[-1])

    @cached_property
    def total_squared_weight(self) -> float:
        return float(len(self.scores) if self.squared_weights is None else self._cumulative_squared_weights[-1])

    @property
    def effective_size(self) -> float:
        return compute_effective_size(self.total_weight, self.total_squared_weight)

    @property
    def kish_weight(self) -> float:
        """The weighted mean of the weights: the factor from a weighted sum of squares to Kish's variance estimate.

        The sandwich estimate, which sums squared weights, is far too low if a few heavy rows happen to be typical.
        Kish's estimate does not depend on which rows are heavy, so the ranking metrics take the larger of the two.
        """
        return self.total_squared_weight / self.total_weight

    @property
    def bessel_correction(self) -> float:
        """n / (n - 1) for the effective sample size n; 1 where n rounds to one row or none."""
        size = self.effective_size
        return size / (size - 1) if size > 1.5 else 1.0

    def find_index(self, scores: FloatArray | float, side: Literal["left", "right"]) -> IndexArray:
        """Return the insertion index of each of `scores`, as `numpy.searchsorted` does."""
        return np.asarray(self.scores.searchsorted(scores, side))

    def sum_weights_from(self, index: IndexArray) -> FloatArray:
        """Return the sum of `weights[i:]` for each i in `index`."""
        below = index if self.weights is None else self._cumulative_weights[index]
        return np.asarray(self.total_weight - below)

    def sum_squared_weights_from(self, index: IndexArray) -> FloatArray:
        """Return the sum of `squared_weights[i:]` for each i in `index`."""
        below = index if self.squared_weights is None else self._cumulative_squared_weights[index]
        return np.asarray(self.total_squared_weight - below)

    def sum_top_squared_weights(self, weight: float) -> float:
        """Return the sum of squared weights of the highest scores whose weights sum to `weight`."""
        if self.weights is None:
            return weight
        below = np.interp(self.total_weight - weight, self._cumulative_weights, self._cumulative_squared_weights)
        return self.total_squared_weight - float(below)

    def sum_values(self, values: FloatArray) -> float:
        """Return the weighted sum of `values`, which has one element for each score."""
        return float(values.sum()) if self.weights is None else sum_products(self.weights, values)

    def sum_squared_deviations(self, values: FloatArray, mean: float) -> float:
        """Return the sum of `squared_weights * (values - mean) ** 2`."""
        deviations = values - mean
        weighted = deviations if self.squared_weights is None else deviations * self.squared_weights
        return sum_products(deviations, weighted)

    @cached_property
    def _cumulative_weights(self) -> FloatArray:
        return _compute_prefix_sums(self.weights)

    @cached_property
    def _cumulative_squared_weights(self) -> FloatArray:
        return _compute_prefix_sums(self.squared_weights)


def _compute_prefix_sums(values: FloatArray | None) -> FloatArray:
    assert values is not None
    sums = np.zeros(len(values) + 1)
    np.cumsum(values, out=sums[1:])
    return sums


def find_run_boundaries(sorted_values: FloatArray) -> IndexArray:
    """Return the first index of each distinct value, followed by `len(sorted_values)`."""
    is_first = np.ones(len(sorted_values) + 1, dtype=bool)
    np.not_equal(sorted_values[1:], sorted_values[:-1], out=is_first[1:-1])
    return np.flatnonzero(is_first)
