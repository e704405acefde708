"""The output of an engine: additive counts and sums, from which all metrics are computed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IndexArray = NDArray[np.intp]

# The outcome states, which index the last axis of `BinnedCounts`. A known regression outcome counts as NON_EVENT.
OUTCOME_STATE_COUNT = 3
NON_EVENT, EVENT, UNLABELLED = range(OUTCOME_STATE_COUNT)


@dataclass(frozen=True)
class ScoreCounts:
    """Totals by score and outcome, in ascending order of score.

    Parameters
    ----------
    score, outcome : ndarray of shape (n_entries,)
        The keys, which need not be unique. An unknown outcome is NaN.
    row_count, weight, squared_weight : ndarray of shape (n_entries,)
        The row count, the sum of weights and the sum of squared weights.
    error_bound : float
        0 for exact counts. If the engine replaced ranges of scores by one value each: an upper bound on the error
        of KS and AUC, or for a regression on the share of the weight in one range.
    """

    score: FloatArray
    outcome: FloatArray
    row_count: FloatArray
    weight: FloatArray
    squared_weight: FloatArray
    error_bound: float = 0.0

    def take(self, index: NDArray[np.bool_] | IndexArray | slice) -> Self:
        """Return the entries that `index` selects."""
        row_counts = self.row_count[index]
        # Without weights, the three totals are one array, and copies would nearly double the memory.
        weight, squared_weight = (
            row_counts if array is self.row_count else array[index] for array in (self.weight, self.squared_weight)
        )
        return type(self)(self.score[index], self.outcome[index], row_counts, weight, squared_weight, self.error_bound)

    def select_labelled(self) -> Self:
        """Return the entries whose outcome is known."""
        is_unlabelled = np.isnan(self.outcome)
        return self.take(~is_unlabelled) if is_unlabelled.any() else self


@dataclass(frozen=True)
class PairedScoreCounts:
    """Totals of the labelled rows that have both the model's score and a challenger's.

    Parameters
    ----------
    counts : ScoreCounts
        The model's score, the outcome and the totals.
    challenger : ndarray of shape (n_entries,)
        The challenger's score for each entry of `counts`.
    margins : tuple of two ScoreCounts, optional
        Set if there are too many distinct pairs: the separate counts of the model and of the challenger. The scores
        of the pairs then only order coarse blocks of rows.
    """

    counts: ScoreCounts
    challenger: FloatArray
    margins: tuple[ScoreCounts, ScoreCounts] | None = None


class ClusteredRows(NamedTuple):
    """Labelled rows with their customers' indexes, and the probability with which each customer was sampled."""

    cluster_index: IndexArray
    sampling_rate: FloatArray
    score: FloatArray
    outcome: FloatArray
    weight: FloatArray


@dataclass(frozen=True)
class BinnedCounts:
    """One column's totals. Each array has shape (n_bins, n_score_bands, OUTCOME_STATE_COUNT)."""

    row_count: FloatArray
    weight: FloatArray
    squared_weight: FloatArray
    # For a regression only: the weighted sums of outcomes and scores, and the sum of squared weighted errors.
    actual: FloatArray | None = None
    predicted: FloatArray | None = None
    squared_error: FloatArray | None = None
    # The row count of each category that does not occur in the baseline.
    new_categories: dict[str, int] = field(default_factory=dict)
    constant_value: float | None = None  # for a numeric column in which every row has the same value

    @classmethod
    def from_sums(cls, sums: Sequence[FloatArray], new_categories: dict[str, int] | None = None) -> Self:
        """Build from the first three arrays or all six, in field order."""
        row_counts, weight, squared_weight, *regression_sums = sums
        actual, predicted, squared_error = regression_sums or (None, None, None)
        return cls(row_counts, weight, squared_weight, actual, predicted, squared_error, new_categories or {})

    @property
    def sums(self) -> list[FloatArray]:
        """The arrays that are set, in field order."""
        arrays = (self.row_count, self.weight, self.squared_weight, self.actual, self.predicted, self.squared_error)
        return [array for array in arrays if array is not None]


@dataclass(frozen=True)
class GroupTotals:
    """Totals by group, such as a rating grade. Each array has shape (n_groups, OUTCOME_STATE_COUNT)."""

    row_count: FloatArray
    weight: FloatArray
    squared_weight: FloatArray
    # The weighted sums of the scores and of the probabilities, and the weight of the rows that have a probability.
    score: FloatArray
    predicted: FloatArray
    predicted_weight: FloatArray

    def pool_groups(self) -> Self:
        """Return the totals of all rows, as one group."""
        return type(self)(*(array.sum(axis=0, keepdims=True) for array in vars(self).values()))


@dataclass(frozen=True)
class Summary:
    """The counts of one sample. The dictionaries are keyed by column name, and omit columns that the sample lacks."""

    counts: ScoreCounts
    features: dict[str, BinnedCounts] = field(default_factory=dict)
    segments: dict[str, dict[str, ScoreCounts]] = field(default_factory=dict)  # by column, then by value
    challengers: dict[str, PairedScoreCounts] = field(default_factory=dict)
    # By index into `BaselineSpec.companions`: the weights of shape (2, 2), by the values of the two indicators.
    companions: dict[int, FloatArray] = field(default_factory=dict)
