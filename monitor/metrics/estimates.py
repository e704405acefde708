"""Performance estimates without outcomes, under the baseline's calibration or a shift of it."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monitor.core.summary import FloatArray
from monitor.metrics.calibration_curve import CalibrationCurve
from monitor.metrics.calibrator import compute_perturbations, predict_log_odds
from monitor.metrics.distribution import ScoreDistribution
from monitor.metrics.families import BinomialFamily
from monitor.metrics.fitting import fit_logistic_regression, to_probability
from monitor.metrics.ranking import BINARY_METRICS, Ranking
from monitor.metrics.registry import METRICS, list_key_metrics
from monitor.metrics.strata import Strata
from monitor.metrics.uncertainty import Z95
from monitor.schemas.measurement import Calibrator, Histogram, Measurement, MetricOptions
from monitor.schemas.result import CalibrationShift
from monitor.schemas.sample import MetricEstimate

# Scores are not treated as probabilities if more than this share of the weight lies outside [0, 1].
_MAX_OUT_OF_RANGE_SHARE = 0.05
# A stratum's mean score can exceed 1 by rounding error.
_MAX_PROBABILITY = 1 + 1e-9


class _BinnedChange(NamedTuple):
    """The expected values of one metric, computed from the score's bins."""

    random: MetricEstimate  # of a random ranking
    before: MetricEstimate
    after: MetricEstimate
    limits: list[MetricEstimate]  # at each confidence limit of the shift


def estimate_metrics(strata: Strata, calibrator: Calibrator, options: MetricOptions) -> dict[str, MetricEstimate]:
    """Estimate the key metrics and the event rate from the scores alone.

    Each stratum's weight is divided between events and non-events by its calibrated probability.

    Parameters
    ----------
    strata : Strata
        The sample. Its outcomes are ignored.
    calibrator : Calibrator
    options : MetricOptions

    Returns
    -------
    dict of str to MetricEstimate
        95% prediction intervals for the values that will be measured, which include the error of the calibrator
        and the sampling error of the period. Empty if the sample is empty or its scores are on another scale.
    """
    if not len(strata.mean_score) or _is_on_another_scale(strata, calibrator):
        return {}
    order = slice(None, None, options.sign)
    scores = strata.mean_score[order]
    weight, squared_weight = strata.weight.sum(axis=1)[order], strata.squared_weight.sum(axis=1)[order]

    def compute_expected_metrics(perturbation: FloatArray | float) -> dict[str, MetricEstimate]:
        log_odds = predict_log_odds(calibrator, scores, perturbation)
        return _compute_expected_metrics(log_odds, weight, squared_weight, options)

    perturbed = [compute_expected_metrics(perturbation) for perturbation in compute_perturbations(calibrator, strata)]
    estimates = {}
    for name, expected in compute_expected_metrics(0.0).items():
        if expected.value is not None:
            deviations = ((metrics[name].value or 0.0) - expected.value for metrics in perturbed)
            error = math.hypot(expected.error, *deviations)
            value = expected.value + expected.bias
            lower_bound, upper_bound = METRICS[name].bounds
            low, high = max(lower_bound, value - Z95 * error), min(upper_bound, value + Z95 * error)
            estimates[name] = MetricEstimate(min(value, high), low, high, error, expected.bias)
    return estimates


def shift_estimates(
    period: Measurement, baseline: Histogram, shift: CalibrationShift, options: MetricOptions
) -> dict[str, MetricEstimate]:
    """Return `period.estimates` as they would be if the calibration had moved by `shift`.

    Each estimate changes as much as it does in the score's bins, so no rows are needed and most of the binning error
    cancels. Its interval widens by the effect of the errors of `shift`.

    Parameters
    ----------
    period : Measurement
    baseline : Histogram
        The test sample's score histogram, which gives the expected log-odds of each bin.
    shift : CalibrationShift
    options : MetricOptions
    """
    event_rate = period.estimates.get("event_rate", MetricEstimate(None)).value
    score = period.eligible_score or period.score
    bins = np.flatnonzero(np.minimum(score.weight, baseline.labelled))[:: options.sign]
    if event_rate is None or not len(bins):
        return period.estimates
    weight = np.array(score.weight)[bins]
    row_weight = weight.sum() / score.effective_rows
    # The period's scores can lie elsewhere within the bins than the baseline's, so match the estimated event rate.
    log_odds = CalibrationCurve(baseline, BinomialFamily()).expected_log_odds[bins]
    log_odds += fit_logistic_regression(np.ones((len(bins), 1)), weight * event_rate, weight, row_weight, log_odds)[0]

    def compute_shifted_metrics(level: float, slope: float) -> dict[str, MetricEstimate]:
        # About this centre, a change of slope leaves the event rate as it is, to first order.
        centre = np.average(log_odds, weights=BinomialFamily().compute_information(log_odds + level, weight))
        shifted = log_odds + level + slope * (log_odds - centre)
        return _compute_expected_metrics(shifted, weight, weight * row_weight, options)

    before, after = compute_shifted_metrics(0.0, 0.0), compute_shifted_metrics(shift.level, shift.slope)
    margins = [(Z95 * shift.level_error, 0.0), (0.0, Z95 * (shift.slope_error or 0.0))]
    perturbed = [
        compute_shifted_metrics(shift.level + sign * level_margin, shift.slope + sign * slope_margin)
        for level_margin, slope_margin in margins
        for sign in (-1, 1)
        if level_margin or slope_margin
    ]
    random = _compute_expected_metrics(np.zeros(1), np.ones(1), np.ones(1), options)
    return {
        name: _shift_estimate(
            name, estimate, _BinnedChange(random[name], before[name], after[name], [each[name] for each in perturbed])
        )
        for name, estimate in period.estimates.items()
    }


def _shift_estimate(name: str, estimate: MetricEstimate, change: _BinnedChange) -> MetricEstimate:
    random, before, after = change.random, change.before, change.after
    if estimate.value is None or random.value is None or before.value is None or after.value is None:
        return estimate
    # What the scores add within their bins fades as the ranking approaches a random one.
    binning_error = estimate.value - before.value - before.bias
    binning_error *= _compute_remaining_share(before.value - random.value, after.value - random.value)
    value = after.value + after.bias + binning_error
    calibrator_error = math.sqrt(max(0.0, estimate.error**2 - before.error**2))
    margin = Z95 * math.hypot(after.error, calibrator_error * _compute_remaining_share(before.value, after.value))
    deviations = np.array([(limit.value or 0.0) - after.value for limit in change.limits])
    below, above = (math.hypot(margin, *side) for side in (deviations.clip(max=0), deviations.clip(0)))
    low, value, high = np.clip([value - below, value, value + above], *METRICS[name].bounds).tolist()
    return replace(estimate, value=value, low=low, high=high, error=(below + above) / (2 * Z95), bias=after.bias)


def _compute_remaining_share(before: float, after: float) -> float:
    return min(1.0, max(0.0, after / before)) if before else 1.0


def _compute_expected_metrics(
    log_odds: FloatArray, weight: FloatArray, squared_weight: FloatArray, options: MetricOptions
) -> dict[str, MetricEstimate]:
    """Divide each group of customers between the classes by its `log_odds`. The last group ranks highest."""
    probability, ranks = to_probability(log_odds), np.arange(len(weight), dtype=float)
    events, non_events = (
        ScoreDistribution(ranks, weight * share, squared_weight * share) for share in (probability, 1 - probability)
    )
    return BINARY_METRICS.compute(Ranking(events, non_events, options), options, (*list_key_metrics(), "event_rate"))


def _is_on_another_scale(strata: Strata, calibrator: Calibrator) -> bool:
    """Return whether the calibrator expects probabilities, but the scores are, for example, percentages or points."""
    weight = strata.weight.sum(axis=1)
    out_of_range_weight = weight[(strata.mean_score < 0) | (strata.mean_score > _MAX_PROBABILITY)].sum()
    return calibrator.from_probability and bool(out_of_range_weight > _MAX_OUT_OF_RANGE_SHARE * weight.sum())
