"""Observed against expected outcomes across the bins of a histogram, and tests for a change since the baseline.

Outcomes are compared on the scale of the family's link: log-odds for events, and the outcome itself for amounts.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from monitor.core.summary import FloatArray
from monitor.metrics.families import OutcomeFamily, PairedBinTotals
from monitor.metrics.fitting import compute_sandwich_covariance
from monitor.metrics.uncertainty import compute_chi_square_tail
from monitor.schemas.measurement import Histogram
from monitor.schemas.result import CalibrationShift

# An approximate slope chi-square (1 degree of freedom) up to this is far from significant, so no slope is fitted.
_MAX_UNFITTED_CHI_SQUARE = 3.0
# Expected values whose relative standard deviation is at most this differ only by rounding error.
_CONSTANT_TOLERANCE = 1e-9


@dataclass(frozen=True)
class CalibrationTestResult:
    """The bin-by-bin test for a change in the outcome, given the score."""

    z: FloatArray  # shape (n_bins,); positive where the outcome has risen, and 0 in untested bins
    degrees_of_freedom: int  # the number of tested bins
    # The root mean square change, net of sampling error: relative to the event rate, or for a regression to RMSE.
    effect_size: float

    @property
    def chi_square(self) -> float:
        return float(self.z @ self.z)

    @property
    def p_value(self) -> float:
        return compute_chi_square_tail(self.chi_square, self.degrees_of_freedom)


def compare_calibration(period: Histogram, baseline: Histogram, family: OutcomeFamily) -> CalibrationTestResult:
    """Test for a change in the outcome given the score, in each bin that has enough rows in both samples.

    Parameters
    ----------
    period, baseline : Histogram
        One column of two samples, in the same bins.
    family : OutcomeFamily

    Returns
    -------
    CalibrationTestResult
    """
    totals = PairedBinTotals.from_histograms(period, baseline)
    z, information = family.compare_bins(totals, baseline)
    z_by_bin = np.zeros(len(period.rows))
    z_by_bin[totals.is_tested] = z
    excess_chi_square = max(0.0, float(z @ z) - len(z))
    return CalibrationTestResult(z_by_bin, len(z), math.sqrt(excess_chi_square / information.sum()) if len(z) else 0.0)


@dataclass(frozen=True)
class CalibrationFit:
    """A fit of observed on expected log-odds. `slope` is 1 for calibrated scores and 0 for uninformative ones."""

    intercept: float = 0.0
    slope: float = 1.0
    slope_variance: float = math.inf
    spread: float = 0.0  # the standard deviation of the expected log-odds between the bins


@dataclass(frozen=True)
class CalibrationCurve:
    """The observed and expected outcomes in the bins of one sample."""

    histogram: Histogram
    family: OutcomeFamily

    @cached_property
    def expected_log_odds(self) -> FloatArray:
        """The mean expected outcome of each bin, on the scale of the link."""
        mean = np.divide(self.histogram.expected, np.where(self._is_usable, self.histogram.labelled, 1.0))
        return self.family.apply_link(mean)

    @property
    def information(self) -> FloatArray:
        """The Fisher information of each bin at `expected_log_odds`."""
        return self._compute_information(self.expected_log_odds)

    @cached_property
    def fit(self) -> CalibrationFit:
        """The fitted intercept and slope; the identity if the expected log-odds do not vary between the bins."""
        expected, weight = self.expected_log_odds[self._is_usable], self.information[self._is_usable]
        if len(expected) < 2:
            return CalibrationFit()
        centre = float(np.average(expected, weights=weight))
        spread = math.sqrt(np.average((expected - centre) ** 2, weights=weight))
        if spread <= _CONSTANT_TOLERANCE * max(1.0, abs(centre)):
            return CalibrationFit()
        # With `expected` as the offset, the coefficients are deviations from the identity, in standardized units.
        design = np.column_stack([np.ones(len(expected)), (expected - centre) / spread])
        (shift, slope_deviation), covariance = self._fit_regression(design, offset=expected)
        return CalibrationFit(
            intercept=shift - slope_deviation * centre / spread,
            slope=1 + slope_deviation / spread,
            slope_variance=float(covariance[1, 1]) / spread**2,
            spread=spread,
        )

    def fit_intercept(self, slope: float = 1.0) -> CalibrationFit:
        """Fit the intercept for a fixed `slope`, so that the expected total equals the observed total."""
        if not self._is_usable.any():
            return CalibrationFit(0.0, slope)
        design = np.ones((self._is_usable.sum(), 1))
        (intercept,), _ = self._fit_regression(design, offset=slope * self.expected_log_odds[self._is_usable])
        return CalibrationFit(intercept, slope)

    def measure_shift(self) -> CalibrationShift:
        """Return how the observed log-odds differ from the expected ones. Some bin must have an outcome."""
        level, fit = self.fit_intercept().intercept, self.fit
        log_odds = level + self.expected_log_odds
        level_error = math.sqrt(self._compute_variance(log_odds).sum()) / self._compute_information(log_odds).sum()
        slope_error = math.sqrt(fit.slope_variance) if math.isfinite(fit.slope_variance) else None
        return CalibrationShift(level, float(level_error), fit.slope - 1, slope_error)

    def apply_fit(self, fit: CalibrationFit) -> Self:
        """Return the curve with its expected outcomes and their variances recalibrated by `fit`."""
        log_odds = fit.intercept + fit.slope * self.expected_log_odds
        expected = tuple((np.array(self.histogram.labelled) * self.family.invert_link(log_odds)).tolist())
        variance = tuple(self._compute_variance(log_odds).tolist())
        return replace(self, histogram=replace(self.histogram, expected=expected, variance=variance))

    @cached_property
    def _is_usable(self) -> np.ndarray:
        return (np.array(self.histogram.labelled) > 0) & (np.array(self.histogram.variance) > 0)

    def _compute_information(self, log_odds: FloatArray) -> FloatArray:
        return self.family.compute_information(log_odds, np.array(self.histogram.labelled))

    def _compute_variance(self, log_odds: FloatArray) -> FloatArray:
        """Return the variance of each bin's outcome sum if its expected log-odds were `log_odds`."""
        information = np.where(self._is_usable, self.information, 1.0)
        return np.asarray(np.array(self.histogram.variance) * self._compute_information(log_odds) / information)

    def _fit_regression(self, design: FloatArray, offset: FloatArray) -> tuple[list[float], FloatArray]:
        """Regress the usable bins' outcomes on `design`. Return the coefficients and their covariance."""
        is_usable, histogram = self._is_usable, self.histogram
        observed, labelled = np.array(histogram.observed)[is_usable], np.array(histogram.labelled)[is_usable]
        coefficients, inverse_hessian = self.family.fit_coefficients(
            design, observed, labelled, histogram.mean_weight, offset
        )
        fitted = np.zeros(len(is_usable))
        fitted[is_usable] = offset + design @ coefficients
        variances = self._compute_variance(fitted)[is_usable]
        return coefficients.tolist(), compute_sandwich_covariance(inverse_hessian, design, variances)


@dataclass(frozen=True)
class CalibrationChange:
    """A period's calibration curve against the baseline's, by two tests.

    The slope test has more power against an effect that weakens or reverses. The bin test detects any shape.
    """

    period: CalibrationCurve
    baseline: CalibrationCurve

    @cached_property
    def bins(self) -> CalibrationTestResult:
        """The result of the bin test."""
        return compare_calibration(self.period.histogram, self.baseline.histogram, self.period.family)

    @property
    def slope_change(self) -> float:
        """The period's slope minus the baseline's: about -1 if the effect has disappeared."""
        return self.period.fit.slope - self.baseline.fit.slope

    @property
    def slope_chi_square(self) -> float:
        """The Wald statistic of `slope_change`; 0 if fewer than two bins are tested."""
        if self.bins.degrees_of_freedom < 2:
            return 0.0
        return self.slope_change**2 / (self.period.fit.slope_variance + self.baseline.fit.slope_variance)

    @property
    def p_value(self) -> float:
        """The smaller p-value of the two tests, with a Bonferroni correction."""
        # Nearly all features are unchanged, and for those the approximation avoids fitting two regressions.
        approximation = self._approximate_slope_chi_square()
        slope_chi_square = self.slope_chi_square if approximation > _MAX_UNFITTED_CHI_SQUARE else approximation
        return min(1.0, 2 * compute_chi_square_tail(slope_chi_square, 1), 2 * self.bins.p_value)

    @property
    def strength(self) -> float:
        """The larger of the two chi-square statistics, each minus its degrees of freedom."""
        return max(self.slope_chi_square - 1, self.bins.chi_square - self.bins.degrees_of_freedom, 0.0)

    def compute_effect_size(self, unit: float) -> float:
        """Return the typical change in a bin. `unit` is 1 for log-odds, and RMSE for a regression."""
        slope_effect = abs(self.slope_change) * self.period.fit.spread / unit if self.slope_chi_square else 0.0
        return max(self.bins.effect_size, slope_effect)

    def apply_fits(self, period: CalibrationFit, baseline: CalibrationFit) -> Self:
        """Return the change that remains after recalibrating each sample with its fit."""
        return type(self)(self.period.apply_fit(period), self.baseline.apply_fit(baseline))

    def remove_intercepts(self, period_slope: float = 1.0, baseline_slope: float = 1.0) -> Self:
        """Return the change that remains after fitting each sample's intercept, at the given slopes."""
        return self.apply_fits(self.period.fit_intercept(period_slope), self.baseline.fit_intercept(baseline_slope))

    def _approximate_slope_chi_square(self) -> float:
        """Return the component of the bin test's chi-square that is linear in the expected log-odds."""
        weight, log_odds = self.period.information * (self.bins.z != 0), self.period.expected_log_odds
        if not weight.any():
            return 0.0
        contrast = np.sqrt(weight) * (log_odds - weight @ log_odds / weight.sum())
        return float((contrast @ self.bins.z) ** 2 / (contrast @ contrast)) if contrast.any() else 0.0
