"""Discrimination metrics: how well the scores separate events from non-events."""

import math

import numpy as np

from monitor.core import formatting
from monitor.core.summary import FloatArray
from monitor.metrics.ranking import BINARY_METRICS, Ranking
from monitor.metrics.registry import NON_NEGATIVE, ZERO_TO_ONE
from monitor.metrics.uncertainty import (
    NORMAL,
    build_normal_interval,
    build_wilson_interval,
    rescale_estimate,
    sum_products,
)
from monitor.schemas.sample import MetricEstimate

TOP_DECILE = 0.1

# Gini and AUC use the whole ranking and have the lowest variance, so a higher alpha gains the most power there.
_AUC_ALPHA = 0.007

# The lower bound on the variance of KS, as a multiple of (1/n + 1/m) * (1 - KS)**2.
_MIN_KS_VARIANCE_FACTOR = 0.1
# KS is clipped to this range to keep the binormal curvature positive and finite.
_MIN_BINORMAL_KS, _MAX_BINORMAL_KS = 1e-3, 0.999
# The constant of proportionality in the cube-root law for the bias of KS.
_CUBE_ROOT_FACTOR = 0.7
# -zeta(1/2) / sqrt(2 * pi): the expected gap between the maxima of a Brownian motion and of its discrete samples,
# in standard deviations of one increment.
_DISCRETE_MAXIMUM_CORRECTION = 0.5826


@BINARY_METRICS.register(
    "ks",
    label="KS",
    description="The largest lead of the share of events over the share of non-events, at any cut-off.",
    better="higher",
    bounds=ZERO_TO_ONE,
    checked_by_default=True,
)
def compute_ks(ranking: Ranking) -> MetricEstimate:
    """Compute the one-sided two-sample Kolmogorov-Smirnov statistic, max(TPR - FPR).

    Parameters
    ----------
    ranking : Ranking

    Returns
    -------
    MetricEstimate
        The variance is that of TPR - FPR at the maximizing cut-off. The interval is corrected for the upward bias
        of a maximum, and the value is not.
    """
    curve, step = ranking.curve, ranking.ks_step
    rates, variance = [], 0.0
    for distribution, weights, squares in (
        (ranking.events, curve.events, curve.event_squares),
        (ranking.non_events, curve.non_events, curve.non_event_squares),
    ):
        rate = float(weights.at_or_above[step]) / distribution.total_weight
        flagged_square = float(squares.at_or_above[step])
        unflagged_square = distribution.total_squared_weight - flagged_square
        sum_of_squares = flagged_square * (1 - rate) ** 2 + unflagged_square * rate**2
        kish_sum = rate * (1 - rate) * distribution.total_squared_weight
        variance += max(sum_of_squares, kish_sum) / distribution.total_weight**2
        rates.append(rate)
    ks = max(0.0, rates[0] - rates[1])
    inverse_size = 1 / ranking.events.effective_size + 1 / ranking.non_events.effective_size
    # The plug-in variance is 0 if the maximum lies at either end of the curve, but the sampling variance is not.
    variance = max(variance, inverse_size * _MIN_KS_VARIANCE_FACTOR * (1 - ks) ** 2, inverse_size**2)
    tied_share = float(curve.non_events.tied[step]) / ranking.non_events.total_weight
    return build_normal_interval(ks, variance, 0, 1, bias=_estimate_ks_bias(ks, inverse_size, tied_share))


def _estimate_ks_bias(ks: float, inverse_size: float, tied_share: float) -> float:
    """Estimate the expected excess of the sample KS over the population KS.

    Near its maximum, TPR - FPR is a parabola plus a random walk, whose maximum follows a cube-root law [1]_. The
    curvature is that of two normal distributions with this KS. For a flat curve, the bias is limited to the expected
    maximum of a Brownian bridge. Ties leave fewer cut-offs, which reduces it [2]_.

    Parameters
    ----------
    ks : float
        The sample KS.
    inverse_size : float
        1/n + 1/m, for the effective sizes n and m of the two classes.
    tied_share : float
        The share of the non-events whose score equals the maximizing cut-off.

    References
    ----------
    .. [1] Chernoff, H. (1964). Estimation of the mode. Annals of the Institute of Statistical Mathematics, 16, 31-41.
    .. [2] Broadie, M., Glasserman, P. and Kou, S. (1997). A continuity correction for discrete barrier options.
       Mathematical Finance, 7(4), 325-349.
    """
    half_distance = NORMAL.inv_cdf(0.5 + min(max(ks, _MIN_BINORMAL_KS), _MAX_BINORMAL_KS) / 2)
    curvature = half_distance / NORMAL.pdf(half_distance)
    bridge_maximum = math.sqrt(inverse_size * math.pi / 8)
    continuous_bias = min(_CUBE_ROOT_FACTOR * math.cbrt(inverse_size**2 / curvature), bridge_maximum)
    return max(0.0, continuous_bias - _DISCRETE_MAXIMUM_CORRECTION * math.sqrt(inverse_size * tied_share))


def compute_lift(ranking: Ranking, depth: float) -> MetricEstimate:
    """Compute the event rate among the highest-scored rows, divided by the overall event rate.

    Parameters
    ----------
    ranking : Ranking
    depth : float
        The share of the total weight to select, in (0, 1]. Rows that are tied at the boundary count pro rata.

    Returns
    -------
    MetricEstimate
        A Wilson interval for the capture rate, divided by `depth`. Its variance comes from the influence function,
        which includes the sampling error of the cut-off.
    """
    curve, events, non_events, total_weight = ranking.curve, ranking.events, ranking.non_events, ranking.total_weight
    bandwidth = min(depth, 1 - depth) / 2
    window = np.array([depth - bandwidth, depth, depth + bandwidth])
    lower_capture_rate, capture_rate, upper_capture_rate = ranking.compute_capture_rates(window).tolist()
    steps, fractions = ranking.locate_depths(np.array([depth]))
    step, fraction = int(steps[0]), float(fractions[0])

    # The event rate at the cut-off is that of the tied rows if there are enough, and otherwise a central difference.
    tied_events = float(curve.events.tied[step])
    tied_weight = tied_events + float(curve.non_events.tied[step])
    if (0 < fraction < 1 and tied_weight >= bandwidth * total_weight / 2) or not bandwidth:
        marginal_rate = tied_events / tied_weight
    else:
        marginal_rate = (upper_capture_rate - lower_capture_rate) * events.total_weight / (2 * bandwidth * total_weight)

    # A row's influence depends only on its class, and on whether it is above, at or below the cut-off.
    events_above = float(curve.events.above[step])
    non_events_above = min(float(curve.non_events.above[step]), depth * total_weight - events_above)
    sum_of_squares = 0.0
    selected = np.array([1.0, fraction, 0.0])
    for outcome, distribution, weight_above, weights, squares in (
        (1, events, events_above, curve.events, curve.event_squares),
        (0, non_events, non_events_above, curve.non_events, curve.non_event_squares),
    ):
        above = np.array([weight_above, distribution.sum_top_squared_weights(weight_above)])
        tied = np.array([weights.tied[step], squares.tied[step]])
        below = np.array([distribution.total_weight, distribution.total_squared_weight]) - above - tied
        influences = (selected - capture_rate) * outcome - marginal_rate * (selected - depth)
        weighted_sum, sandwich_sum = influences**2 @ np.array([above, tied, below])
        sum_of_squares += max(sandwich_sum, weighted_sum * distribution.kish_weight)
    variance = sum_of_squares / events.total_weight**2
    return rescale_estimate(build_wilson_interval(capture_rate, variance, events.effective_size), 1 / depth)


@BINARY_METRICS.register(
    "top_decile_lift",
    label="top-decile lift",
    description="The event rate among the highest-risk tenth of customers, over the rate among all.",
    better="higher",
    bounds=NON_NEGATIVE,
    format_value=formatting.format_ratio,
    checked_by_default=True,
    headline=True,
)
def compute_top_decile_lift(ranking: Ranking) -> MetricEstimate:
    return compute_lift(ranking, TOP_DECILE)


@BINARY_METRICS.register(
    "lift_at_depth",
    label="lift at campaign depth",
    description="Lift among the share of customers that the campaign really reaches.",
    better="higher",
    bounds=NON_NEGATIVE,
    format_value=formatting.format_ratio,
    checked_by_default=True,
    headline=True,
    required_option="depth",
)
def compute_lift_at_depth(ranking: Ranking) -> MetricEstimate:
    assert ranking.options.depth is not None
    return compute_lift(ranking, ranking.options.depth)


@BINARY_METRICS.register(
    "gini",
    label="Gini",
    description="Twice AUC, less one: 0 for a random ranking and 1 for a perfect one.",
    better="higher",
    bounds=(-1.0, 1.0),
    checked_by_default=True,
    primary=True,
    alpha=_AUC_ALPHA,
)
def compute_gini(ranking: Ranking) -> MetricEstimate:
    return rescale_estimate(compute_auc(ranking), 2, -1)


@BINARY_METRICS.register(
    "auc",
    label="AUC",
    description="The chance that an event outscores a non-event, with ties counted as half.",
    better="higher",
    bounds=ZERO_TO_ONE,
    is_key_metric=True,
    primary=True,
    alpha=_AUC_ALPHA,
)
def compute_auc(ranking: Ranking) -> MetricEstimate:
    """Compute the area under the ROC curve.

    Parameters
    ----------
    ranking : Ranking

    Returns
    -------
    MetricEstimate
        A normal interval with DeLong's variance, extended to weighted rows.

    References
    ----------
    DeLong, E. R., DeLong, D. M. and Clarke-Pearson, D. L. (1988). Comparing the areas under two or more correlated
    receiver operating characteristic curves: a nonparametric approach. Biometrics, 44(3), 837-845.
    """
    return _combine_pair_shares(ranking, concordant=1, tied=0.5)


@BINARY_METRICS.register(
    "average_precision",
    label="average precision",
    description="The mean, over events, of the event rate among customers who score at least as high.",
    better="higher",
    bounds=ZERO_TO_ONE,
)
def compute_average_precision(ranking: Ranking) -> MetricEstimate:
    """Compute the area under the precision-recall step function, without interpolation.

    Parameters
    ----------
    ranking : Ranking

    Returns
    -------
    MetricEstimate
        A Wilson interval, with the variance from the influence function.
    """
    curve, event_weight = ranking.curve, ranking.events.total_weight
    precision = curve.events.at_or_above / curve.cumulative_weight
    value = sum_products(curve.events.tied, precision) / event_weight
    # A row changes the precision at its own step and at every later step. The arrays are updated in place because,
    # at a million rows, allocation costs as much as the arithmetic.
    leverage = curve.events.tied / curve.cumulative_weight
    non_event_influence = _accumulate_suffix_sums(leverage * precision)
    event_influence = _accumulate_suffix_sums(leverage)
    event_influence -= non_event_influence
    event_influence += precision
    event_influence -= value
    sum_of_squares = sum_products(curve.event_squares.tied, np.square(event_influence, out=event_influence))
    sum_of_squares += sum_products(
        curve.non_event_square_increments, np.square(non_event_influence, out=non_event_influence)
    )
    return build_wilson_interval(value, sum_of_squares / event_weight**2, ranking.events.effective_size)


@BINARY_METRICS.register(
    "concordance",
    label="concordance",
    description="The share of event/non-event pairs in which the event has the higher-risk score.",
    better="higher",
    bounds=ZERO_TO_ONE,
    format_value=formatting.format_percent,
)
def compute_concordance(ranking: Ranking) -> MetricEstimate:
    return _combine_pair_shares(ranking, concordant=1, tied=0)


@BINARY_METRICS.register(
    "discordance",
    label="discordance",
    description="The share of event/non-event pairs in which the non-event has the higher-risk score.",
    better="lower",
    bounds=ZERO_TO_ONE,
    format_value=formatting.format_percent,
)
def compute_discordance(ranking: Ranking) -> MetricEstimate:
    return _combine_pair_shares(ranking, concordant=-1, tied=-1, offset=1)


@BINARY_METRICS.register(
    "ties",
    label="ties",
    description="The share of event/non-event pairs with the same score.",
    better="lower",
    bounds=ZERO_TO_ONE,
    format_value=formatting.format_percent,
)
def compute_ties(ranking: Ranking) -> MetricEstimate:
    return _combine_pair_shares(ranking, concordant=0, tied=1)


def _accumulate_suffix_sums(values: FloatArray) -> FloatArray:
    """Overwrite each `values[i]` with the sum of `values[i:]`, and return `values`."""
    np.cumsum(values[::-1], out=values[::-1])
    return values


def _combine_pair_shares(ranking: Ranking, concordant: float, tied: float, offset: float = 0) -> MetricEstimate:
    """Estimate `offset` plus a linear combination of the concordant and tied shares, with the given coefficients."""
    pairs, coefficients = ranking.pair_shares, np.array([concordant, tied])
    value = min(1.0, max(0.0, offset + float(coefficients @ pairs.shares)))
    return build_normal_interval(value, pairs.compute_variance(coefficients), 0, 1)
