"""Totals by group of rows, such as a rating grade, and the moves of customers between groups."""

import numpy as np

from monitor.core.summary import EVENT, NON_EVENT, OUTCOME_STATE_COUNT, UNLABELLED, FloatArray, GroupTotals
from monitor.engines.dataset import Dataset, expand_weight_sums


def sum_by_group(dataset: Dataset, group: str, group_count: int, probability: str = "NULL") -> GroupTotals:
    """Return the totals of a binary sample by group and outcome state.

    Parameters
    ----------
    dataset
    group, group_count
        The SQL expression of a row's group index, and the number of groups.
    probability
        The SQL expression of a row's predicted probability, which may be NULL.
    """
    weight = "weight" if "weight" in dataset.columns else "1"
    state = f"CASE outcome WHEN 1 THEN {EVENT} WHEN 0 THEN {NON_EVENT} ELSE {UNLABELLED} END"
    terms = ("score", f"CAST({probability} AS DOUBLE)", f"CASE WHEN {probability} IS NOT NULL THEN 1 END")
    sums = [*(dataset.build_sum(f"{weight} * {term}") for term in terms), *dataset.build_weight_sums()]
    items = ", ".join(f"{total} AS s{index}" for index, total in enumerate(sums))
    flat_index, *totals = dataset.engine.fetch_arrays(
        f"SELECT ({group}) * {OUTCOME_STATE_COUNT} + {state} AS flat_index, {items} FROM {dataset.relation} GROUP BY 1"
    )
    dense = np.zeros((len(totals), group_count * OUTCOME_STATE_COUNT))
    dense[:, flat_index.astype(int)] = np.nan_to_num(totals)
    score, predicted, predicted_weight, *weight_sums = dense.reshape(len(totals), group_count, OUTCOME_STATE_COUNT)
    return GroupTotals(*expand_weight_sums(weight_sums), score, predicted, predicted_weight)


def count_transitions(before: tuple[Dataset, str], after: tuple[Dataset, str], group_count: int) -> FloatArray:
    """Count the ids of two datasets by their group in each. An id with several rows is in the last of its groups.

    Each dataset comes with the SQL expression of a row's group index. Rows with `group_count` or more are ignored.
    """
    left, right = (
        f"(SELECT id, max(group_index) AS group_index FROM (SELECT id, {group} AS group_index FROM {dataset.relation}) "
        f"WHERE group_index < {group_count} GROUP BY id)"
        for dataset, group in (before, after)
    )
    matrix = np.zeros((group_count, group_count))
    for row, column, customer_count in after[0].engine.fetch_rows(
        f"SELECT a.group_index, b.group_index, count(*) FROM {left} AS a JOIN {right} AS b ON a.id = b.id GROUP BY 1, 2"
    ):
        matrix[row, column] = customer_count
    return matrix
