"""The map from score to event probability that is fitted on the baseline."""

import numpy as np

from monitor.core.summary import EVENT, NON_EVENT, FloatArray
from monitor.metrics.fitting import compute_sandwich_covariance, fit_logistic_regression, to_log_odds, to_probability
from monitor.metrics.strata import Strata
from monitor.schemas.measurement import Calibrator, ScoreRange

# The assumed relative error of the intercept and slope, per standard deviation by which the mean score has shifted.
_MISSPECIFICATION_RATE = 0.15
_KNOT_LEVELS = (0.1, 0.35, 0.65, 0.9)


def fit_calibrator(strata: Strata, score_range: ScoreRange, sign: int) -> Calibrator:
    """Fit a logistic regression of the outcome on a linear spline of the score.

    The fit starts from the scores themselves if they are probabilities. It adds a linear correction and then the
    spline terms, each shrunk towards 0 by `_compute_shrinkage_factor`.

    Parameters
    ----------
    strata : Strata
        The baseline sample, which must contain both classes.
    score_range : ScoreRange
        Probabilities are transformed to log-odds; other scores are used as they are.
    sign : {1, -1}
        -1 if a higher score means a non-event.

    Returns
    -------
    Calibrator
    """
    weight = strata.weight[:, EVENT] + strata.weight[:, NON_EVENT]
    predictor = _transform_scores(strata.mean_score, score_range.is_probability)
    centre = float(np.average(predictor, weights=weight))
    scale = float(np.sqrt(np.average((predictor - centre) ** 2, weights=weight))) or 1.0
    predictor = (predictor - centre) / scale

    # Knots are quantiles of an equal mixture of all rows and the events, so that every spline piece contains both.
    mixture_cdf = np.cumsum(weight / weight.sum() + strata.weight[:, EVENT] / strata.weight[:, EVENT].sum()) / 2
    knots = np.setdiff1d(predictor[mixture_cdf.searchsorted(_KNOT_LEVELS)], predictor[[0, -1]])
    spline, spline_covariance = _fit_strata(_build_design(predictor, knots), strata)
    linear, covariance = _fit_strata(_build_design(predictor, knots[:0]), strata)

    identity = np.array([centre, scale]) * sign
    linear_factor = _compute_shrinkage_factor(linear - identity, covariance) if score_range.is_probability else 1.0
    coefficients = identity + linear_factor * (linear - identity)
    if spline_factor := _compute_shrinkage_factor(spline[2:], spline_covariance[2:, 2:]):
        padding = (0, len(knots))
        coefficients = np.pad(coefficients, padding) + spline_factor * (spline - np.pad(linear, padding))
        covariance = (1 - spline_factor**2) * np.pad(covariance, padding) + spline_factor**2 * spline_covariance
    return Calibrator(
        score_range.is_probability,
        centre,
        scale,
        knots=tuple(knots.tolist()) if spline_factor else (),
        coefficients=tuple(coefficients.tolist()),
        covariance=tuple(map(tuple, covariance.tolist())),
    )


def build_lookup_calibrator(probabilities: FloatArray) -> Calibrator:
    """Return the spline that maps each score i to `probabilities[i]`. Without a covariance, it estimates nothing."""
    log_odds = to_log_odds(probabilities)
    coefficients = [log_odds[0], log_odds[1] - log_odds[0], *np.diff(log_odds, 2)]
    knots = tuple(map(float, range(1, len(log_odds) - 1)))
    return Calibrator(False, 0.0, 1.0, knots, tuple(map(float, coefficients)), covariance=())


def predict_log_odds(calibrator: Calibrator, scores: FloatArray, perturbation: FloatArray | float = 0.0) -> FloatArray:
    """Return the log-odds of an event at each of `scores`, with `perturbation` added to the coefficients."""
    predictor = (_transform_scores(scores, calibrator.from_probability) - calibrator.centre) / calibrator.scale
    design = _build_design(predictor, np.array(calibrator.knots))
    return np.asarray(design @ np.add(calibrator.coefficients, perturbation))


def compute_perturbations(calibrator: Calibrator, strata: Strata) -> FloatArray:
    """Compute independent changes of the coefficients, of one standard error each.

    Parameters
    ----------
    calibrator : Calibrator
    strata : Strata
        The sample to which the calibrator is applied.

    Returns
    -------
    ndarray of shape (n_coefficients + 2, n_coefficients)
        The principal axes of the baseline's sampling error, then an error of the intercept and one of the slopes.
        The last two grow with the shift of the mean score, since a misspecified model has a different error in a
        different population.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(np.array(calibrator.covariance))
    sampling_errors = (eigenvectors * np.sqrt(eigenvalues.clip(0))).T
    weight = strata.weight.sum(axis=1)
    mean = np.average(_transform_scores(strata.mean_score, calibrator.from_probability), weights=weight)
    relative_error = _MISSPECIFICATION_RATE * abs(mean - calibrator.centre) / calibrator.scale
    coefficients = np.array(calibrator.coefficients)
    intercept_mask = np.eye(len(coefficients))[0]
    log_odds_std = np.sqrt(np.cov(predict_log_odds(calibrator, strata.mean_score), aweights=weight, ddof=0))
    intercept_error = relative_error * log_odds_std * intercept_mask
    slope_error = relative_error * coefficients * (1 - intercept_mask)
    return np.vstack([sampling_errors, intercept_error, slope_error])


def recalibrate_intercept(log_odds: FloatArray, strata: Strata) -> FloatArray:
    """Return the strata's probabilities after shifting `log_odds` so that expected events equal observed events."""
    (intercept,), _ = _fit_strata(np.ones((len(log_odds), 1)), strata, offset=log_odds)
    return to_probability(log_odds + intercept)


def _transform_scores(scores: FloatArray, is_probability: bool) -> FloatArray:
    return to_log_odds(scores) if is_probability else scores


def _build_design(predictor: FloatArray, knots: FloatArray) -> FloatArray:
    """Return the columns of a linear spline: the intercept, `predictor`, and one hinge for each knot."""
    return np.column_stack([np.ones(len(predictor)), predictor, np.maximum(predictor[:, None] - knots, 0)])


def _fit_strata(design: FloatArray, strata: Strata, offset: FloatArray | float = 0.0) -> tuple[FloatArray, FloatArray]:
    """Return the logistic regression coefficients, and a covariance that accounts for the weights."""
    weight, squared_weight = strata.weight, strata.squared_weight
    events, trials = weight[:, EVENT], weight[:, EVENT] + weight[:, NON_EVENT]
    row_weight = squared_weight.sum() / weight.sum()
    coefficients, inverse_hessian = fit_logistic_regression(design, events, trials, row_weight, offset)
    probability = to_probability(design @ coefficients + offset)
    variances = squared_weight[:, EVENT] * (1 - probability) ** 2 + squared_weight[:, NON_EVENT] * probability**2
    return coefficients, compute_sandwich_covariance(inverse_hessian, design, variances)


def _compute_shrinkage_factor(correction: FloatArray, covariance: FloatArray) -> float:
    """Compute a positive-part James-Stein factor, max(0, 1 - k / chi-square).

    The numerator is k, the chi-square's expected value under no correction, instead of the paper's k - 2, so that
    a correction of one or two coefficients is also shrunk.

    Parameters
    ----------
    correction : ndarray of shape (k,)
    covariance : ndarray of shape (k, k)

    References
    ----------
    James, W. and Stein, C. (1961). Estimation with quadratic loss. Proceedings of the Fourth Berkeley Symposium on
    Mathematical Statistics and Probability, 1, 361-379.
    """
    chi_square = float(correction @ np.linalg.pinv(covariance) @ correction) if len(correction) else 0.0
    return 1 - len(correction) / chi_square if chi_square > len(correction) else 0.0
