"""The significance tests that several checks share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from monitor.metrics import METRICS
from monitor.metrics.drift import compare_rates
from monitor.metrics.uncertainty import compute_critical_z
from monitor.schemas.report import TrendPoint
from monitor.schemas.sample import MetricEstimate, SampleMetrics

# By `Metric.better`, the sign of a change that is a degradation.
DEGRADATION_SIGNS: dict[str | None, int] = {"higher": -1, "lower": 1}


def compute_proportion_z(share: float, row_count: float, baseline_share: float, baseline_row_count: float) -> float:
    """Return the z-score for `share` exceeding `baseline_share`, computed on the rarer of the two classes."""
    if share + baseline_share > 1:
        return -compute_proportion_z(1 - share, row_count, 1 - baseline_share, baseline_row_count)
    period = np.array([share * row_count]), np.array([row_count], dtype=float)
    baseline = np.array([baseline_share * baseline_row_count]), np.array([baseline_row_count], dtype=float)
    return float(compare_rates(period, baseline)[0])


@dataclass(frozen=True)
class MetricDegradation:
    """A one-sided z-test of a metric against its baseline value.

    Attributes
    ----------
    baseline
        The metric's value at the baseline.
    sign
        1 where an increase is a degradation, and -1 where a decrease is.
    amount
        The degradation in the metric's units; negative for an improvement.
    bias
        What sampling alone adds to `amount`, on average.
    sample_size
        The period's effective sample size for this metric.
    variance, baseline_variance
        The sampling variances of the two values.
    has_disjoint_intervals
        For a heavy-tailed metric, whether its lower confidence limit is over twice the baseline's upper limit.
        One outlier can inflate the standard error as much as the value, which hides it from the z-test.
    """

    baseline: float
    sign: int
    amount: float
    bias: float
    sample_size: float
    variance: float
    baseline_variance: float
    has_disjoint_intervals: bool = False

    @classmethod
    def from_samples(
        cls, name: str, baseline: SampleMetrics, period: SampleMetrics | TrendPoint, sign: int | None = None
    ) -> Self | None:
        """Compare the metric `name`; return None if its relative change is undefined.

        For a metric with no better direction, `sign` defaults to the direction in which it moved.
        """
        metric = METRICS[name]
        reference, estimate = (sample.metrics.get(name, MetricEstimate(None)) for sample in (baseline, period))
        if reference.value is None or estimate.value is None or reference.value <= 0 or not metric.relative:
            return None
        sign = sign or DEGRADATION_SIGNS.get(metric.better, 1 if estimate.value > reference.value else -1)
        # A small sample's standard error can shrink just when its value is extreme by chance, so each variance is
        # at least the pooled variance for its sample size.
        size, baseline_size = _get_sample_size(name, period), _get_sample_size(name, baseline)
        pooled = (
            _get_independent_variance(estimate) * size**2 + _get_independent_variance(reference) * baseline_size**2
        ) / (size + baseline_size)
        is_disjoint = (estimate.low or 0.0) > 2 * (reference.high or math.inf)
        return cls(
            baseline=reference.value,
            sign=sign,
            amount=(estimate.value - reference.value) * sign,
            bias=(estimate.bias - reference.bias) * sign,
            sample_size=size,
            variance=max(estimate.error**2, pooled / size * estimate.design_effect),
            baseline_variance=max(reference.error**2, pooled / baseline_size * reference.design_effect),
            has_disjoint_intervals=metric.heavy_tailed and sign > 0 and is_disjoint,
        )

    @classmethod
    def pool_periods(cls, periods: Sequence[Self]) -> Self:
        """Average `periods`, weighted by sample size. They share a baseline, so its variance does not shrink."""
        total_size = sum(period.sample_size for period in periods)
        return replace(
            periods[0],
            amount=sum(period.sample_size * period.amount for period in periods) / total_size,
            bias=sum(period.sample_size * period.bias for period in periods) / total_size,
            sample_size=total_size,
            variance=sum(period.sample_size**2 * period.variance for period in periods) / total_size**2,
            baseline_variance=sum(period.sample_size * period.baseline_variance for period in periods) / total_size,
        )

    @property
    def relative(self) -> float:
        return self.amount / self.baseline

    @property
    def value(self) -> float:
        return self.baseline + self.sign * self.amount

    @property
    def standard_error(self) -> float:
        """The standard error of `amount`."""
        return math.sqrt(self.variance + self.baseline_variance)

    def get_min_detectable_change(self, alpha: float) -> float:
        """Return the smallest relative degradation that is significant at `alpha`."""
        return (compute_critical_z(alpha) * self.standard_error + self.bias) / self.baseline

    def is_significant(self, alpha: float) -> bool:
        return self.has_disjoint_intervals or self.relative > self.get_min_detectable_change(alpha)

    def is_significantly_worse_than(self, other: Self, alpha: float) -> bool:
        difference = (self.amount - self.bias) - (other.amount - other.bias)
        return difference > compute_critical_z(alpha) * math.sqrt(self.variance + other.variance)


def _get_sample_size(metric_name: str, sample: SampleMetrics | TrendPoint) -> float:
    """Return the size that the metric's variance is inversely proportional to: for a ranking, the rarer class's."""
    event_count, event_rate = sample.effective_events, sample.metrics.get("event_rate")
    if not event_count or metric_name == "event_rate":
        return sample.effective_rows or 1.0
    if event_rate is None or event_rate.value is None or not event_rate.error:
        return event_count
    return (event_rate.value * (1 - event_rate.value)) ** 2 / _get_independent_variance(event_rate)


def _get_independent_variance(estimate: MetricEstimate) -> float:
    """Return the variance that `estimate` would have if no customer had several rows."""
    return estimate.error**2 / estimate.design_effect
