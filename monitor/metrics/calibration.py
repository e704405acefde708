"""The calibration table: predicted against observed event rates in the baseline's score bins."""

from collections.abc import Sequence

import numpy as np

from monitor.core.summary import UNLABELLED
from monitor.metrics.histograms import bin_scores
from monitor.metrics.probability import NOT_PROBABILITIES, estimate_rate
from monitor.metrics.strata import Strata
from monitor.metrics.uncertainty import compute_chi_square_tail, compute_effective_size
from monitor.schemas.measurement import BaselineSpec, ScoreRange
from monitor.schemas.sample import CalibrationBand, CalibrationTable, MetricEstimate, to_count

# Both parameters of the Jeffreys prior for a proportion, Beta(1/2, 1/2).
_JEFFREYS_PRIOR = 0.5
# Keeps the Hosmer-Lemeshow statistic finite in a band whose predicted rate is 0 or 1.
_MIN_BERNOULLI_VARIANCE = 1e-12


def compute_jeffreys_p_value(sample_size: float, event_count: float, predicted_rate: float) -> float:
    """Compute the one-sided Jeffreys test of a predicted event rate.

    Parameters
    ----------
    sample_size, event_count : float
        The effective numbers of labelled rows and of events.
    predicted_rate : float

    Returns
    -------
    float
        The posterior probability that the true rate is at most `predicted_rate`. A small value indicates that the
        prediction is too low.
    """
    from scipy.special import betainc

    return float(betainc(event_count + _JEFFREYS_PRIOR, sample_size - event_count + _JEFFREYS_PRIOR, predicted_rate))


def compute_binomial_size(observed: MetricEstimate, effective_size: float) -> float:
    """Return the binomial sample size that has the variance of the rate `observed`; at 0 or 1, `effective_size`."""
    rate = observed.value or 0.0
    return rate * (1 - rate) / observed.error**2 if observed.error else effective_size


def compute_calibration_table(
    strata: Strata,
    score_range: ScoreRange | None,
    spec: BaselineSpec,
    probabilities: Sequence[float | None] | None = None,
) -> CalibrationTable | None:
    """Compute the calibration table, with a Jeffreys test for each band and the Hosmer-Lemeshow test overall.

    Parameters
    ----------
    strata : Strata
        The sample, stratified at `spec.score.cuts`.
    score_range : ScoreRange or None
        The range of its scores; None for an empty sample.
    spec : BaselineSpec
    probabilities : sequence of float or None, optional
        The predicted event rate in each score bin. By default the scores are the probabilities.

    Returns
    -------
    CalibrationTable or None
        One band for each score bin with labelled rows, highest risk first. None if no outcome is known.

    References
    ----------
    Hosmer, D. W. and Lemeshow, S. (1980). Goodness of fit tests for the multiple logistic regression model.
    Communications in Statistics - Theory and Methods, 9(10), 1043-1069.
    """
    if score_range is None or not strata.weight[:, :UNLABELLED].any():
        return None
    if probabilities is None and not score_range.is_probability:
        return CalibrationTable(reason=NOT_PROBABILITIES)
    counts = bin_scores(strata, spec.score)
    probability = (strata.mean_score if spec.options.sign > 0 else 1 - strata.mean_score).clip(0, 1)
    bands, chi_square = [], 0.0
    for index, label in enumerate(spec.score.labels):
        weight, squared_weight = counts.weight[index, :, :UNLABELLED], counts.squared_weight[index, :, :UNLABELLED]
        (non_events, events), (non_event_square, event_square) = weight.sum(axis=0), squared_weight.sum(axis=0)
        if not (band_weight := float(events + non_events)):
            continue
        predicted = (
            probabilities[index] if probabilities else float(np.average(probability, weights=weight.sum(axis=1)))
        )
        if predicted is None:
            return CalibrationTable(reason="the probability is missing in a whole score band")
        observed, rate = estimate_rate(events, non_events, event_square, non_event_square), float(events) / band_weight
        sample_size = compute_binomial_size(observed, compute_effective_size(band_weight, squared_weight.sum()))
        chi_square += sample_size * (rate - predicted) ** 2 / max(predicted * (1 - predicted), _MIN_BERNOULLI_VARIANCE)
        p_value = compute_jeffreys_p_value(sample_size, rate * sample_size, predicted)
        bands.append(CalibrationBand(label, to_count(band_weight), to_count(events), predicted, observed, p_value))
    # No parameter was fitted on this sample, so there is one degree of freedom for each band.
    return CalibrationTable(tuple(bands[:: -spec.options.sign]), compute_chi_square_tail(chi_square, len(bands)))
