"""Whether a column's drift can plausibly harm the model. `drift` imports this module lazily, since it needs numpy."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from monitor.checks.context import CheckContext
from monitor.checks.performance import can_confirm_health
from monitor.checks.significance import MetricDegradation
from monitor.core.bins import Bins, NumericBins
from monitor.core.summary import FloatArray
from monitor.metrics.drift import compute_bin_shares, compute_log_share_ratios
from monitor.metrics.registry import get_primary_metric
from monitor.metrics.uncertainty import compute_critical_chi_square, compute_critical_z
from monitor.schemas.measurement import Histogram
from monitor.schemas.report import MIN_STORED_PSI, TrendPoint
from monitor.schemas.sample import SampleMetrics

# Why drift is a note instead of an alert.
NoteReason = Literal["unimportant", "seasonal", "ranking_holds"]

# PSI times importance approximates the score PSI that a feature's drift causes. This is a shift of 0.1 SD.
_MIN_INDUCED_SCORE_PSI = 0.01
# Below this, a feature is unimportant at any PSI, which is unbounded once bins are empty.
MIN_IMPORTANCE = 0.01
_IMPORTANCE_ALPHA = 0.01
# Bounds on `ColumnShift.compute_overlap`: for similar drift, for recurring drift, and for drift that was absent.
_MIN_SIMILAR_OVERLAP, _MIN_SEASONAL_OVERLAP, _MAX_ABSENT_OVERLAP = 1 / 2, 2 / 3, 1 / 3
# The number of most recent periods with outcomes that can show the ranking to hold.
_MAX_EVIDENCE_PERIODS = 6
_NON_INFERIORITY_ALPHA = 0.05
# A shifted population still spreads over the bins. Values in another unit concentrate in one or two.
_MIN_CONCENTRATED_SHARE = 0.88


@dataclass(frozen=True)
class ColumnShift:
    """The drift of one feature, or of the score if `feature` is None."""

    context: CheckContext
    feature: Bins | None = None

    @property
    def period(self) -> Histogram:
        return self.context.period.features[self.feature.name] if self.feature else self.context.period.score

    @property
    def baseline(self) -> Histogram:
        test = self.context.baseline.test
        return test.features[self.feature.name] if self.feature else test.score

    def find_note_reason(self, psi: float) -> NoteReason | None:
        """Return why a feature's drift of size `psi` is a note; None if it is an alert."""
        # The period's importance counts too: a feature in a new unit can dominate a score in which it was minor.
        importance = max(_compute_adjusted_importance(self.baseline), _compute_adjusted_importance(self.period))
        if importance < MIN_IMPORTANCE or importance * psi < _MIN_INDUCED_SCORE_PSI:
            return "unimportant"
        if self.is_seasonal():
            return "seasonal"
        return "ranking_holds" if not self._is_unit_change() and self.does_ranking_hold() else None

    def is_seasonal(self) -> bool:
        """Return whether the same period a year earlier had this drift, and some period since then did not."""
        year_earlier = self.context.get_point_year_earlier()
        if year_earlier is None or not self._has_overlap(year_earlier, _MIN_SEASONAL_OVERLAP):
            return False
        overlaps = (self.compute_overlap(point) for point in self.context.earlier if point.period > year_earlier.period)
        return any(overlap is not None and overlap < _MAX_ABSENT_OVERLAP for overlap in overlaps)

    def does_ranking_hold(self) -> bool:
        """Test the primary metric under this drift for non-inferiority, with twice the material degradation as margin.

        The newest period with outcomes must have no performance alert. If it is this one, it must be conclusive.
        """
        context = self.context
        samples: list[SampleMetrics | TrendPoint] = []
        points = context.assessed_points[-_MAX_EVIDENCE_PERIODS:]
        if any(alert.check.category in ("leakage", "performance", "subgroup") for alert in context.alerts):
            return False
        if context.can_assess_performance and context.evidence == "usable":
            if not can_confirm_health(context):
                return False
            samples.append(context.period.sample)
        elif points and any(change.reading in ("amber", "red") for change in points[-1].changes.values()):
            return False
        samples += [point for point in points if self._has_overlap(point, _MIN_SIMILAR_OVERLAP)]
        metric_name = get_primary_metric(context.task.metric_names).name
        compared = (MetricDegradation.from_samples(metric_name, context.baseline.test.sample, item) for item in samples)
        degradations = [degradation for degradation in compared if degradation]
        material_degradation = context.policy.get_material_degradation(metric_name)
        return bool(degradations) and _is_non_inferior(degradations, material_degradation)

    def compute_overlap(self, point: TrendPoint) -> float | None:
        """Return how much of this drift `point` had: 0 for none, 1 for all, negative for the opposite direction.

        It is sum((e - q) * ln(p / q)) / PSI, for the shares e of `point`, p of the period and q of the baseline.
        None if `point` is not comparable.
        """
        if point.evidence != "usable" or not self.context.is_comparable(point):
            return None
        name = self.feature.name if self.feature else None
        psi = point.score_psi if name is None else point.feature_psi.get(name)
        if psi is not None and psi < MIN_STORED_PSI:
            return 0.0
        shares = point.score_shares if name is None else point.feature_shares.get(name, ())
        period_shares, baseline_shares, log_ratios = self._bin_statistics
        if len(shares) != len(baseline_shares) - 1:
            return None
        divergence = float((period_shares - baseline_shares) @ log_ratios)
        return float((np.append(shares, 1 - sum(shares)) - baseline_shares) @ log_ratios) / (divergence or math.inf)

    @cached_property
    def _bin_statistics(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return p, q and ln(p / q) for the baseline's non-empty bins, followed by one bin for all the others."""
        shares, baseline_shares = compute_bin_shares(self.period), compute_bin_shares(self.baseline)
        is_occupied = baseline_shares > 0
        shares, baseline_shares = (
            np.append(values[is_occupied], values[~is_occupied].sum()) for values in (shares, baseline_shares)
        )
        log_ratios = compute_log_share_ratios(shares, sum(self.period.rows), baseline_shares, sum(self.baseline.rows))
        return shares, baseline_shares, log_ratios

    def _has_overlap(self, point: TrendPoint, min_overlap: float) -> bool:
        return (self.compute_overlap(point) or 0.0) >= min_overlap

    def _is_unit_change(self) -> bool:
        """Return whether the values have concentrated, other than by the continuation of drift that was a note."""
        if self.feature is None or find_concentration(self.feature, self.period, self.baseline) is None:
            return False
        previous = self.context.usable_points[-1:]
        return not any(
            self.feature.name not in point.drifted and self._has_overlap(point, _MIN_SIMILAR_OVERLAP)
            for point in previous
        )


def find_concentration(bins: Bins, period: Histogram, baseline: Histogram) -> tuple[float, float] | None:
    """Return the period's and the baseline's share of the two bins that hold nearly all values, as in a new unit."""
    if not isinstance(bins, NumericBins):
        return None
    # Zero is zero in any unit, so the bin of that single value is left out.
    indexes = [index for index, (low, is_interval) in enumerate(bins.keys) if is_interval or low != 0]
    counts, baseline_counts = np.array(period.rows)[indexes], np.array(baseline.rows)[indexes]
    if not counts.any() or not baseline_counts.any():
        return None
    shares, baseline_shares = counts / counts.sum(), baseline_counts / baseline_counts.sum()
    largest = [index for index in np.argsort(-shares)[:2] if shares[index] > baseline_shares[index]]
    share, baseline_share = float(shares[largest].sum()), float(baseline_shares[largest].sum())
    return None if share < _MIN_CONCENTRATED_SHARE or baseline_share > share / 2 else (share, baseline_share)


def _compute_adjusted_importance(histogram: Histogram) -> float:
    """Return the importance less its critical value for a feature that is independent of the score."""
    degrees_of_freedom = max(1, int(np.count_nonzero(histogram.rows)) - 1)
    critical_value = compute_critical_chi_square(_IMPORTANCE_ALPHA, degrees_of_freedom) / histogram.effective_rows
    return histogram.importance - critical_value


def _is_non_inferior(degradations: list[MetricDegradation], material_degradation: float) -> bool:
    """Return whether the mean degradation is not material, and is significantly below twice that."""
    pooled = MetricDegradation.pool_periods(degradations)
    upper_limit = pooled.relative + compute_critical_z(_NON_INFERIORITY_ALPHA) * pooled.standard_error / pooled.baseline
    return pooled.relative < material_degradation and upper_limit < 2 * material_degradation
