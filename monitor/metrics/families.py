"""Outcome distributions, in the sense of a generalized linear model: binomial for events, Gaussian for amounts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from monitor.core.summary import FloatArray, ScoreCounts
from monitor.metrics.drift import compare_rates
from monitor.metrics.fitting import fit_logistic_regression, to_log_odds, to_probability
from monitor.metrics.probability import estimate_rate
from monitor.metrics.uncertainty import build_normal_interval, sum_products
from monitor.schemas.measurement import Histogram
from monitor.schemas.sample import MetricEstimate

# A bin with fewer rows in either sample is not tested.
_MIN_TESTED_ROWS = 20


@dataclass(frozen=True)
class PairedBinTotals:
    """The `Histogram` totals of two samples. Each array has shape (2, n_tested): the period, then the baseline."""

    is_tested: np.ndarray  # the mask of shape (n_bins,) that selected these bins
    labelled: FloatArray
    observed: FloatArray
    expected: FloatArray
    variance: FloatArray

    @classmethod
    def from_histograms(cls, period: Histogram, baseline: Histogram) -> Self:
        """Select the bins that have enough rows and a positive variance in both samples."""
        variance = np.array([period.variance, baseline.variance])
        is_tested = (variance.min(axis=0) > 0) & (np.minimum(period.rows, baseline.rows) >= _MIN_TESTED_ROWS)
        return cls(
            is_tested,
            labelled=np.array([period.labelled, baseline.labelled])[:, is_tested],
            observed=np.array([period.observed, baseline.observed])[:, is_tested],
            expected=np.array([period.expected, baseline.expected])[:, is_tested],
            variance=variance[:, is_tested],
        )


class OutcomeFamily(ABC):
    """The statistics that depend on the distribution of the outcome. Implementations are stateless."""

    # Whether a summary needs sums of outcomes and residuals instead of event counts.
    is_continuous: ClassVar[bool]
    # Whether a higher score means a higher outcome, as opposed to just another class.
    has_ordered_scores: ClassVar[bool] = True
    # The SQL condition under which a labelled row counts as an event.
    event_condition: ClassVar[str]

    @abstractmethod
    def mark_events(self, counts: ScoreCounts) -> NDArray[np.bool_]:
        """Return for each labelled entry of `counts` whether it meets `event_condition`."""

    @abstractmethod
    def estimate_mean(self, labelled: ScoreCounts) -> MetricEstimate:
        """Estimate the mean outcome of a non-empty sample."""

    @abstractmethod
    def apply_link(self, mean: FloatArray) -> FloatArray:
        """Return the linear predictor for each mean outcome."""

    @abstractmethod
    def invert_link(self, predictor: FloatArray) -> FloatArray:
        """Return the mean outcome for each linear predictor."""

    @abstractmethod
    def compute_information(self, predictor: FloatArray, weight: FloatArray) -> FloatArray:
        """Return the Fisher information about `predictor` in rows of total `weight`, up to a constant factor."""

    @abstractmethod
    def fit_coefficients(
        self, design: FloatArray, observed: FloatArray, labelled: FloatArray, row_weight: float, offset: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Regress the outcomes of the bins on `design`.

        Parameters
        ----------
        design : ndarray of shape (n_bins, n_coefficients)
        observed, labelled : ndarray of shape (n_bins,)
            The weighted sum of outcomes, and the weight of the labelled rows.
        row_weight : float
            The mean weight of one row.
        offset : ndarray of shape (n_bins,)
            A fixed term of the linear predictor.

        Returns
        -------
        coefficients : ndarray of shape (n_coefficients,)
        inverse_hessian : ndarray of shape (n_coefficients, n_coefficients)
        """

    @abstractmethod
    def compare_bins(self, totals: PairedBinTotals, baseline: Histogram) -> tuple[FloatArray, FloatArray]:
        """Test each bin for a change in the outcome, given the score.

        Parameters
        ----------
        totals : PairedBinTotals
            The tested bins.
        baseline : Histogram
            All bins of the baseline, from which a family may derive the unit of a change.

        Returns
        -------
        z : ndarray of shape (n_tested,)
            Positive where the period's outcome is higher.
        information : ndarray of shape (n_tested,)
            The expected z**2 of a change of one unit.
        """


class BinomialFamily(OutcomeFamily):
    """Events and non-events, with the logit link. The unit of a change is the rate of the rarer outcome."""

    is_continuous = False
    event_condition = "outcome = 1"

    def mark_events(self, counts: ScoreCounts) -> NDArray[np.bool_]:
        return np.asarray(counts.outcome == 1)

    def estimate_mean(self, labelled: ScoreCounts) -> MetricEstimate:
        is_event = self.mark_events(labelled)
        totals = (labelled.weight, labelled.squared_weight)
        return estimate_rate(*(float(total[mask].sum()) for total in totals for mask in (is_event, ~is_event)))

    def apply_link(self, mean: FloatArray) -> FloatArray:
        return to_log_odds(mean)

    def invert_link(self, predictor: FloatArray) -> FloatArray:
        return to_probability(predictor)

    def compute_information(self, predictor: FloatArray, weight: FloatArray) -> FloatArray:
        return weight * to_probability(predictor) * to_probability(-predictor)

    def fit_coefficients(
        self, design: FloatArray, observed: FloatArray, labelled: FloatArray, row_weight: float, offset: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        return fit_logistic_regression(design, observed, labelled, row_weight, offset)

    def compare_bins(self, totals: PairedBinTotals, baseline: Histogram) -> tuple[FloatArray, FloatArray]:
        # The Poisson approximation holds for the rarer outcome of each bin.
        is_flipped = totals.expected[1] > totals.labelled[1] / 2
        observed, expected = (
            np.where(is_flipped, totals.labelled - events, events).clip(0)
            for events in (totals.observed, totals.expected)
        )
        # Rescale the weighted sums so that their variance equals their mean, as for a Poisson count.
        counts, exposures = observed * expected / totals.variance, expected**2 / totals.variance
        z = compare_rates((counts[0], exposures[0]), (counts[1], exposures[1])) * np.where(is_flipped, -1, 1)
        return z, 1 / (1 / exposures).sum(axis=0)


class CategoricalFamily(BinomialFamily):
    """Scores and outcomes that are class indexes. The event is a wrong prediction."""

    has_ordered_scores = False
    event_condition = "outcome <> score"

    def mark_events(self, counts: ScoreCounts) -> NDArray[np.bool_]:
        return np.asarray(counts.outcome != counts.score)


class GaussianFamily(OutcomeFamily):
    """Amounts, with the identity link. The unit of a change is the baseline's RMSE."""

    is_continuous = True
    event_condition = "FALSE"

    def mark_events(self, counts: ScoreCounts) -> NDArray[np.bool_]:
        return np.zeros(len(counts.score), dtype=bool)

    def estimate_mean(self, labelled: ScoreCounts) -> MetricEstimate:
        mean = float(np.average(labelled.outcome, weights=labelled.weight))
        squares = sum_products(labelled.squared_weight, (labelled.outcome - mean) ** 2)
        return build_normal_interval(mean, squares / labelled.weight.sum() ** 2)

    def apply_link(self, mean: FloatArray) -> FloatArray:
        return mean

    def invert_link(self, predictor: FloatArray) -> FloatArray:
        return predictor

    def compute_information(self, predictor: FloatArray, weight: FloatArray) -> FloatArray:
        return weight

    def fit_coefficients(
        self, design: FloatArray, observed: FloatArray, labelled: FloatArray, row_weight: float, offset: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        inverse_hessian = np.asarray(np.linalg.inv(design.T @ (design * labelled[:, None])))
        return inverse_hessian @ design.T @ (observed - labelled * offset), inverse_hessian

    def compare_bins(self, totals: PairedBinTotals, baseline: Histogram) -> tuple[FloatArray, FloatArray]:
        mean_residual = (totals.observed - totals.expected) / totals.labelled
        variance = (totals.variance / totals.labelled**2).sum(axis=0)
        baseline_mse = sum(baseline.variance) * baseline.effective_rows / (sum(baseline.labelled) or 1.0) ** 2
        return (mean_residual[0] - mean_residual[1]) / np.sqrt(variance), baseline_mse / variance
