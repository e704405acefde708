"""Associations between columns, each of which is reduced to indicators: their selection, and their strength."""

import math
from collections.abc import Sequence

import numpy as np

from monitor.core import limits
from monitor.core.bins import OTHER_BIN, Bins, CategoryBins, NumericBins
from monitor.core.summary import FloatArray
from monitor.metrics.uncertainty import compute_critical_z
from monitor.schemas.measurement import Association, Histogram, Indicator
from monitor.schemas.sample import RowCounts

# The correlation of two indicators that makes their columns companions. For normal columns, that is one of 0.25.
_MIN_CORRELATION = 0.16
# The probability that any two independent columns are selected.
_SELECTION_ALPHA = 0.001
_COMPANIONS_PER_FEATURE = 2
_MAX_SINGLE_CATEGORIES = 3
# Keeps rounding error from deciding between equal correlations.
_CORRELATION_DECIMALS = 9


def list_indicators(feature: str | None, bins: Bins, histogram: Histogram) -> list[Indicator]:
    """Return the indicators that stand for one column of the baseline. `feature` is None for the score."""
    if isinstance(bins, CategoryBins):
        return [Indicator(feature, categories=indexes) for indexes in _list_category_sets(histogram)]
    return [Indicator(feature, cut) for cut in _find_median_cut(bins, histogram)]


def _find_median_cut(bins: NumericBins, histogram: Histogram) -> list[float]:
    """Return the cut that splits the ordinary values most evenly, if there is one."""
    cumulative = np.cumsum([0, *histogram.weight[: OTHER_BIN - len(bins.special)]])
    imbalances = [
        (round(abs(cumulative[index] / (cumulative[-1] or 1) - 0.5), _CORRELATION_DECIMALS), cut)
        for cut, index in zip(bins.cuts, bins.bin_index_by_interval[1:], strict=True)
        if index < len(cumulative) - 1 and index not in bins.special_bins
    ]
    return [cut for _, cut in sorted(imbalances)[:1]]


def _list_category_sets(histogram: Histogram) -> list[tuple[int, ...]]:
    """Return each of the most frequent categories and, if there are more, those with the lower half of the scores."""
    weights = np.array(histogram.weight[:OTHER_BIN])
    sets: list[tuple[int, ...]] = [(index,) for index in range(min(len(weights), _MAX_SINGLE_CATEGORIES))]
    if len(weights) > _MAX_SINGLE_CATEGORIES:
        means = np.divide(histogram.expected, np.maximum(histogram.labelled, math.ulp(1)))[:OTHER_BIN]
        order = means.round(_CORRELATION_DECIMALS).argsort(kind="stable")
        sets.append(tuple(sorted(order[: 1 + weights[order].cumsum().searchsorted(weights.sum() / 2)].tolist())))
    return sets


def select_companions(
    indicators: Sequence[Indicator], patterns: FloatArray, weights: FloatArray, sample_size: float
) -> tuple[tuple[Indicator, Indicator], ...]:
    """Select the pairs whose association is monitored: at most four for each feature.

    These are each feature's pair with the score, its two strongest pairs with other features, and a maximum spanning
    forest, which links features from one source table to the others. Weak and insignificant pairs are omitted.

    Parameters
    ----------
    indicators : sequence of Indicator
    patterns : ndarray of shape (n_patterns, n_indicators)
        Combinations of the indicators' values, as 0 and 1.
    weights : ndarray of shape (n_patterns,)
    sample_size : float
        The effective number of independent rows behind `patterns`.
    """
    covariance = np.cov(patterns, rowvar=False, aweights=weights, bias=True)
    # The lower bound excludes the indicators that too few rows have, or lack.
    deviations = np.sqrt(
        np.where(covariance.diagonal() * sample_size >= limits.MIN_DISCLOSED_ROWS, covariance.diagonal(), np.inf)
    )
    correlations = np.abs(covariance / np.outer(deviations, deviations)).round(_CORRELATION_DECIMALS)
    significant = compute_critical_z(_SELECTION_ALPHA / len(indicators) ** 2) / math.sqrt(sample_size)
    correlations[correlations < max(_MIN_CORRELATION, significant)] = 0

    # The indicators of one column are adjacent, and the score's is the first.
    starts = [i for i, indicator in enumerate(indicators) if not i or indicator.feature != indicators[i - 1].feature]
    spans = list(map(slice, starts, [*starts[1:], None]))
    strengths = np.maximum.reduceat(np.maximum.reduceat(correlations, starts, axis=0), starts, axis=1)
    np.fill_diagonal(strengths, 0)
    offset = int(indicators[0].feature is None)
    edges = [(0, column) for column in range(len(starts))] if offset else []
    edges += [(first + offset, second + offset) for first, second in _list_edges(strengths[offset:, offset:])]
    pairs = []
    for first, second in sorted({(min(edge), max(edge)) for edge in edges if strengths[edge]}):
        block = correlations[spans[first], spans[second]]
        row, column = divmod(int(block.argmax()), block.shape[1])
        pairs.append((indicators[starts[first] + row], indicators[starts[second] + column]))
    return tuple(pairs)


def _list_edges(strengths: FloatArray) -> list[tuple[int, int]]:
    """Return each node's strongest edges, and those of a maximum spanning tree by Prim's algorithm."""
    strongest = (-strengths).argsort(axis=1, kind="stable")[:, :_COMPANIONS_PER_FEATURE]
    edges = [(node, other) for node, others in enumerate(strongest.tolist()) for other in others]
    best, parents = np.zeros(len(strengths)), np.arange(len(strengths))
    for _ in strengths:
        node = int(best.argmax())
        edges.append((node, int(parents[node])))
        best[node] = -1
        is_closer = (best >= 0) & (strengths[node] > best)
        best[is_closer], parents[is_closer] = strengths[node, is_closer], node
    return edges


def count_independent_rows(histogram: Histogram, row_counts: RowCounts) -> float:
    """Return the effective sample size if all rows of one customer were equal, as slowly changing features are."""
    return histogram.effective_rows * (1 - row_counts.repeated_ids / max(1, row_counts.rows_read))


def measure_association(table: FloatArray, sample_size: float) -> Association | None:
    """Compute Yule's coefficient of colligation, Y, from a 2-by-2 table of weights.

    Y depends only on the odds ratio, so a shift of either column hardly changes it. It equals the indicators'
    correlation where both split the rows evenly. Return None if independent indicators would leave a cell with fewer
    than `limits.MIN_DISCLOSED_ROWS` rows.

    References
    ----------
    Yule, G. U. (1912). On the methods of measuring association between two attributes.
    Journal of the Royal Statistical Society, 75(6), 579-652.
    """
    shares = table / (table.sum() or 1.0)
    if shares.sum(axis=0).min() * shares.sum(axis=1).min() * sample_size < limits.MIN_DISCLOSED_ROWS:
        return None
    # Half a row in each cell keeps the odds ratio finite.
    counts = shares * sample_size + 0.5
    value = math.tanh(math.log(counts[0, 0] * counts[1, 1] / (counts[0, 1] * counts[1, 0])) / 4)
    return Association(value, (1 - value**2) / 4 * math.sqrt((1 / counts).sum()))
