"""The sequential test that accumulates evidence of a lasting change over periods."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from monitor.checks.base import SINGLE_PERIOD_ALPHA
from monitor.checks.significance import MetricDegradation
from monitor.schemas.report import TREND_PERIODS

# Every period shares the baseline's sampling error, so the allowance is at least this many of its standard errors.
_BASELINE_ERROR_MULTIPLE = 2.5


class DesignEffects(NamedTuple):
    """The inflation of a variance by recurring customers that no single sample's standard error includes."""

    periods: float = 1.0  # of a sum over consecutive periods


@dataclass(frozen=True)
class SustainedChange:
    """The periods since a change is estimated to have begun, and their pooled degradation."""

    degradation: MetricDegradation
    first_period: str
    period_count: int

    def add_period(self, degradation: MetricDegradation) -> "SustainedChange":
        pooled = MetricDegradation.pool_periods([self.degradation, degradation])
        return SustainedChange(pooled, self.first_period, self.period_count + 1)


@dataclass(frozen=True)
class CusumTest:
    """A one-sided cumulative sum (CUSUM) of log-likelihood ratios, with an upper bound.

    Attributes
    ----------
    threshold
        The sum at which a change is significant.
    cap
        The upper bound of the sum. It limits how long a past change keeps the sum above `threshold`.

    References
    ----------
    Page (1954), "Continuous inspection schemes", Biometrika 41.
    Gandy and Lau (2013), "Non-restarting cumulative sum charts and control of the false discovery rate",
    Biometrika 100.
    """

    threshold: float
    cap: float

    def detect_change(
        self, history: Mapping[str, MetricDegradation], allowance: float, design_effects: DesignEffects
    ) -> SustainedChange | None:
        """Return the change that is significant as of the last period, if it has lasted at least two periods.

        Parameters
        ----------
        history
            The degradation against one baseline, by period, oldest first. Only the last `TREND_PERIODS` count.
        allowance
            The relative degradation above which a period adds to the sum. The test is tuned to twice this size.
        """
        total = 0.0
        change: SustainedChange | None = None
        for period, degradation in list(history.items())[-TREND_PERIODS:]:
            # A significantly better period shows that the earlier ones had a cause that has ended.
            if change and change.degradation.is_significantly_worse_than(degradation, SINGLE_PERIOD_ALPHA):
                total, change = 0.0, None
            total = min(total + _compute_increment(degradation, allowance, design_effects), self.cap)
            if total > 0:
                change = change.add_period(degradation) if change else SustainedChange(degradation, period, 1)
            else:
                total, change = 0.0, None
        return change if change and total >= self.threshold and change.period_count >= 2 else None


def _compute_increment(degradation: MetricDegradation, allowance: float, design_effects: DesignEffects) -> float:
    """Return the normal log-likelihood ratio of a degradation of twice the allowance against none."""
    baseline_variance = degradation.baseline_variance
    reference = max(allowance * degradation.baseline, _BASELINE_ERROR_MULTIPLE * math.sqrt(baseline_variance))
    variance = max(degradation.variance * design_effects.periods + baseline_variance, math.ulp(1.0) * reference**2)
    return 2 * reference * (degradation.amount - degradation.bias - reference) / variance if reference else 0.0
