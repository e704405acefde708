"""Totals for each distinct value or, above `limits.MAX_EXACT_SCORES` values, for each narrow range of values."""

from collections.abc import Sequence

import numpy as np

from monitor.core import limits
from monitor.core.summary import FloatArray, PairedScoreCounts, ScoreCounts
from monitor.engines import approximation
from monitor.engines.dataset import COUNT_COLUMN, Dataset, count_distinct, expand_weight_sums
from monitor.engines.duckdb import DuckDBEngine

_NULL_OUTCOME = "CAST(NULL AS DOUBLE)"
# `approx_count_distinct` is assumed to be within this factor of the exact count.
_ESTIMATE_ERROR_FACTOR = 3
# numpy counts the values of an unweighted column two to three times as fast as DuckDB, but holds all of them.
_MAX_FETCHED_ROWS = 2_000_000


def count_scores(dataset: Dataset) -> ScoreCounts:
    """Return the totals by score and outcome."""
    return _count_expressions(dataset, "score", "outcome")


def count_values(dataset: Dataset, column: str) -> ScoreCounts:
    """Return the totals of a numeric column's finite values, as scores without outcomes."""
    finite = dataset.select_columns(column).filter_finite(column)
    is_small = dataset.max_row_count <= min(_MAX_FETCHED_ROWS, limits.MAX_EXACT_SCORES)
    if not (is_small and finite.columns == {column} and isinstance(dataset.engine, DuckDBEngine)):
        return _count_expressions(finite, column, _NULL_OUTCOME)
    (all_values,) = dataset.engine.fetch_arrays(f"SELECT {column} FROM {finite.relation}")
    # Adding 0.0 turns -0.0 into 0.0, so that row order does not decide which of them represents both.
    values, row_counts = np.unique(all_values + 0.0, return_counts=True)
    return ScoreCounts(values, np.full(len(values), np.nan), *expand_weight_sums([row_counts.astype(float)]))


def count_scores_by_group(dataset: Dataset, group: str) -> dict[int, ScoreCounts]:
    """Return the score counts for each value of the integer SQL expression `group`."""
    if _exceeds_exact_limit(dataset, "score", "outcome"):
        return _count_approximately(dataset, "score", "outcome", group)
    (groups, scores, outcomes), sums = _count_exactly(dataset, [group, "score", "outcome"])
    counts = ScoreCounts(scores, outcomes, *sums)
    return {key: counts.take(span) for key, span in approximation.slice_by_stratum(groups).items()}


def count_score_pairs(dataset: Dataset, challenger: str) -> PairedScoreCounts:
    """Return the joint totals of the score and the column `challenger`, on rows with both and an outcome."""
    paired = dataset.select_columns("score", "outcome", challenger).filter_finite(challenger)
    paired = paired.filter_rows("outcome IS NOT NULL")
    champion, margins = "score", None
    if _exceeds_exact_limit(paired, champion, challenger):
        margins = (
            _count_approximately(paired, champion, "outcome")[0],
            _count_approximately(paired, challenger, "outcome")[0],
        )
        champion = approximation.build_block_expression(champion, margins[0])
        challenger = approximation.build_block_expression(challenger, margins[1])
    (scores, outcomes, challenger_scores), sums = _count_exactly(paired, [champion, "outcome", challenger])
    return PairedScoreCounts(ScoreCounts(scores, outcomes, *sums), challenger_scores, margins)


def _count_expressions(dataset: Dataset, score: str, outcome: str) -> ScoreCounts:
    if _exceeds_exact_limit(dataset, score, outcome):
        return _count_approximately(dataset, score, outcome)[0]
    (scores, outcomes), sums = _count_exactly(dataset, [score, outcome])
    return ScoreCounts(scores, outcomes, *sums)


def _count_exactly(
    dataset: Dataset, keys: Sequence[str]
) -> tuple[list[FloatArray], tuple[FloatArray, FloatArray, FloatArray]]:
    """Return the sorted distinct values of `keys`, and their row counts, weights and squared weights."""
    ordinals = ", ".join(str(ordinal) for ordinal in range(1, len(keys) + 1))
    items = ", ".join(f"{item} AS c{index}" for index, item in enumerate([*keys, *dataset.build_weight_sums()]))
    columns = dataset.engine.fetch_arrays(
        f"SELECT {items} FROM {dataset.relation} GROUP BY {ordinals} ORDER BY {ordinals}"
    )
    return columns[: len(keys)], expand_weight_sums(columns[len(keys) :])


def _count_approximately(dataset: Dataset, score: str, outcome: str, group: str = "0") -> dict[int, ScoreCounts]:
    count, weight = (name if name in dataset.columns else "1" for name in (COUNT_COLUMN, "weight"))
    relation = (
        f"(SELECT {group} AS stratum, {score} AS score, {outcome} AS outcome, {count} AS row_count, "
        f"{count} * {weight} AS weight, {count} * {weight} * {weight} AS squared_weight FROM {dataset.relation})"
    )
    if dataset.engine.fetch_rows(f"SELECT 1 FROM {relation} WHERE outcome NOT IN (0, 1) LIMIT 1"):
        return approximation.approximate_regression_counts(dataset.engine, relation)
    return approximation.approximate_binary_counts(dataset.engine, relation, is_weighted="weight" in dataset.columns)


def _exceeds_exact_limit(dataset: Dataset, *columns: str) -> bool:
    """Return whether any of `columns` has too many distinct values. The cheapest tests run first."""

    def aggregate_columns(function: str) -> tuple[int, ...]:
        items = ", ".join(f"{function}({column})" for column in columns)
        return dataset.engine.fetch_rows(f"SELECT {items} FROM {dataset.relation}")[0]

    limit = limits.MAX_EXACT_SCORES
    if dataset.max_row_count <= limit or (value_count := max(aggregate_columns("count"))) <= limit:
        return False
    estimates = dict(zip(columns, aggregate_columns("approx_count_distinct"), strict=True))
    return max(estimates.values()) > limit * _ESTIMATE_ERROR_FACTOR or any(
        count_distinct(dataset, column, value_count) > limit
        for column, estimate in estimates.items()
        if estimate > limit / _ESTIMATE_ERROR_FACTOR
    )
