"""The effect of a campaign: treated customers against the untreated, by decile of the score."""

import math
from collections.abc import Sequence

import numpy as np

from monitor.core import limits
from monitor.core.summary import ScoreCounts
from monitor.metrics.families import OutcomeFamily
from monitor.metrics.sample import split_deciles
from monitor.schemas.groups import TreatmentEffect
from monitor.schemas.sample import MetricEstimate

_TOO_FEW_ROWS = f"fewer than {limits.MIN_DISCLOSED_ROWS} treated or untreated customers have an outcome"


def compute_treatment_effects(
    treated: ScoreCounts, untreated: ScoreCounts, family: OutcomeFamily, sign: int
) -> tuple[TreatmentEffect, ...]:
    """Compare the mean outcomes of both groups in each decile that has treated customers, and then in all of those.

    A campaign may end within a decile, so the controls are the untreated within the treated customers' range of scores.

    Parameters
    ----------
    treated, untreated : ScoreCounts
        The deciles are those of their labelled rows together.
    family : OutcomeFamily
    sign : {1, -1}
        -1 if decile 1 has the lowest scores.

    Returns
    -------
    tuple of TreatmentEffect
        Empty if no treated customer has an outcome. The total is omitted if no decile has enough of both groups.
    """
    treated, untreated = treated.select_labelled(), untreated.select_labelled()
    if not len(treated.score):
        return ()
    all_scores = np.concatenate([treated.score, untreated.score])
    order = np.argsort(all_scores * -sign)
    numbers, starts = split_deciles(all_scores[order] * sign, np.concatenate([treated.weight, untreated.weight])[order])
    controls = _select_range(untreated, treated.score[0], treated.score[-1])
    effects, weights = [], []
    for number, scores in zip(numbers.tolist(), np.split(all_scores[order], starts[1:]), strict=True):
        low, high = sorted((scores[0], scores[-1]))
        if len((group := _select_range(treated, low, high)).score):
            effects.append(_compare_groups(number, group, _select_range(controls, low, high), family))
            weights.append(float(group.weight.sum()) if effects[-1].effect.value is not None else 0.0)
    return (*effects, _pool_effects(effects, weights)) if any(weights) else tuple(effects)


def _select_range(counts: ScoreCounts, low: float, high: float) -> ScoreCounts:
    return counts.take(slice(counts.score.searchsorted(low, "left"), counts.score.searchsorted(high, "right")))


def _compare_groups(decile: int, treated: ScoreCounts, controls: ScoreCounts, family: OutcomeFamily) -> TreatmentEffect:
    treated_count, control_count = (int(group.row_count.sum()) for group in (treated, controls))
    if min(treated_count, control_count) < limits.MIN_DISCLOSED_ROWS:
        return TreatmentEffect(
            decile, treated_count, control_count, None, None, MetricEstimate(None, reason=_TOO_FEW_ROWS)
        )
    means = family.estimate_mean(treated), family.estimate_mean(controls)
    effect = _combine_estimates(means, (1.0, -1.0))
    return TreatmentEffect(decile, treated_count, control_count, means[0].value, means[1].value, effect)


def _pool_effects(effects: Sequence[TreatmentEffect], weights: Sequence[float]) -> TreatmentEffect:
    known = [(effect, weight / sum(weights)) for effect, weight in zip(effects, weights, strict=True) if weight]
    return TreatmentEffect(
        decile=None,
        treated_rows=sum(effect.treated_rows for effect, _ in known),
        control_rows=sum(effect.control_rows for effect, _ in known),
        treated=sum((effect.treated or 0.0) * share for effect, share in known),
        control=sum((effect.control or 0.0) * share for effect, share in known),
        effect=_combine_estimates([effect.effect for effect, _ in known], [share for _, share in known]),
    )


def _combine_estimates(estimates: Sequence[MetricEstimate], coefficients: Sequence[float]) -> MetricEstimate:
    """Estimate a linear combination of independent estimates, by adding the margins of their intervals in quadrature.

    For the difference of two proportions with Wilson intervals, this is Newcombe's hybrid score interval.

    References
    ----------
    Newcombe, R. G. (1998). Interval estimation for the difference between independent proportions: comparison of
    eleven methods. Statistics in Medicine, 17(8), 873-890.
    """
    terms = np.array([(each.low, each.value, each.high) for each in estimates], dtype=float)
    lows, values, highs = np.sort(terms * np.array(coefficients)[:, None], axis=1).T
    value = float(values.sum())
    error = math.hypot(*(each.error * factor for each, factor in zip(estimates, coefficients, strict=True)))
    return MetricEstimate(value, value - math.hypot(*(values - lows)), value + math.hypot(*(highs - values)), error)
