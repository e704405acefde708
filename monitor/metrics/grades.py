"""Predicted against observed event rates by group, the concentration of grades, and their migration."""

import math
from collections.abc import Sequence

import numpy as np

from monitor.core import limits
from monitor.core.summary import EVENT, NON_EVENT, UNLABELLED, FloatArray, GroupTotals
from monitor.metrics.calibration import compute_binomial_size, compute_jeffreys_p_value
from monitor.metrics.probability import estimate_rate
from monitor.metrics.uncertainty import compute_effective_size
from monitor.schemas.groups import GradeMigration, GradeResult, ProbabilityTest


def compute_mean_probabilities(totals: GroupTotals) -> list[float | None]:
    """Return each group's mean probability: of its labelled rows if it has any, and None if no row has one."""
    is_counted = np.ones_like(totals.weight)
    is_counted[:, UNLABELLED] = ~totals.weight[:, :UNLABELLED].any(axis=1)
    sums, weights = ((array * is_counted).sum(axis=1) for array in (totals.predicted, totals.predicted_weight))
    return [min(1.0, float(total / weight)) if weight else None for total, weight in zip(sums, weights, strict=True)]


def compare_probabilities(totals: GroupTotals, design_effect: float = 1.0) -> list[ProbabilityTest]:
    """Test each group's mean probability against its event rate. Means of too few rows are withheld.

    Parameters
    ----------
    totals : GroupTotals
    design_effect : float
        The factor by which customers with several rows inflate the variance of an event rate.
    """
    tests = []
    for index, predicted in enumerate(compute_mean_probabilities(totals)):
        row_counts, weight = totals.row_count[index], totals.weight[index]
        squared_weight = totals.squared_weight[index] * design_effect
        row_count, labelled_count = int(row_counts.sum()), int(row_counts[:UNLABELLED].sum())
        if labelled_count < limits.MIN_DISCLOSED_ROWS:
            is_disclosed = not labelled_count and row_count >= limits.MIN_DISCLOSED_ROWS
            tests.append(
                ProbabilityTest(row_count, None, predicted if is_disclosed else None, None, None, labelled_count)
            )
            continue
        observed = estimate_rate(weight[EVENT], weight[NON_EVENT], squared_weight[EVENT], squared_weight[NON_EVENT])
        rate, p_value, error = observed.value or 0.0, None, None
        if predicted is not None:
            effective_size = compute_effective_size(weight[:UNLABELLED].sum(), squared_weight[:UNLABELLED].sum())
            size = compute_binomial_size(observed, effective_size)
            p_value = compute_jeffreys_p_value(size, rate * size, predicted)
            error = math.sqrt(predicted * (1 - predicted) / size)
        event_count = int(row_counts[EVENT])
        tests.append(
            ProbabilityTest(
                row_count, event_count, predicted, rate, p_value, labelled_count, observed.low, observed.high, error
            )
        )
    return tests


def build_grade_table(labels: Sequence[str], totals: GroupTotals, design_effect: float) -> tuple[GradeResult, ...]:
    """Return a row for each of `labels` that has any customers."""
    shares = totals.weight.sum(axis=1) / (totals.weight.sum() or 1.0)
    rows = zip(labels, shares.tolist(), compare_probabilities(totals, design_effect), strict=True)
    return tuple(GradeResult(**vars(test), grade=label, share=share) for label, share, test in rows if test.rows)


def compute_concentration(grades: Sequence[GradeResult]) -> float | None:
    """Return the Herfindahl index: the sum of the squared shares. It is 1 / n for n equal grades."""
    return sum(grade.share**2 for grade in grades) if grades else None


def build_migration(previous_period: str, labels: Sequence[str], matrix: FloatArray) -> GradeMigration | None:
    """Describe a `matrix` of customer counts, whose `labels` rise in risk. None if too few customers recur."""
    if (total := float(matrix.sum())) < limits.MIN_DISCLOSED_ROWS:
        return None
    return GradeMigration(
        previous_period,
        tuple(labels),
        matrix=tuple(map(tuple, matrix.astype(int).tolist())),
        unchanged=float(matrix.trace()) / total,
        upgraded=float(np.tril(matrix, -1).sum()) / total,
        downgraded=float(np.triu(matrix, 1).sum()) / total,
    )
