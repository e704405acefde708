"""The input of a check."""

import math
import statistics
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.checks.base import FAMILY_ALPHA, Finding, InvalidationScope
from monitor.checks.policy import Policy
from monitor.checks.sequential import DesignEffects
from monitor.core.periods import Frequency, count_periods, get_period_year_earlier
from monitor.metrics.calibration_curve import CalibrationCurve
from monitor.metrics.drift import compute_psi, compute_psi_critical_value
from monitor.metrics.sketches import estimate_design_effect
from monitor.metrics.uncertainty import Z95
from monitor.schemas.measurement import BaselineProfile, Histogram, Measurement, Sketch
from monitor.schemas.report import TrendPoint
from monitor.schemas.result import CalibrationShift, Evidence, OutcomeState, SamplingCorrection
from monitor.schemas.sample import MetricEstimate
from monitor.tasks import get_task
from monitor.tasks.base import Task

DEFAULT_EVENT_PHRASE = "had the event"
# With fewer rows, or fewer known outcomes, a period is no evidence about the model.
MIN_EVIDENCE_ROWS = 20
_RECENT_PERIOD_COUNT = 6
# Below this, the critical value of PSI over ten bins is about the default amber threshold or higher.
_MAX_FRAGMENT_ROWS = 300
_MAX_FRAGMENT_SHARE = 0.1
# The relative change in the share of flagged customers above which the cut-off should be reviewed.
_MAX_FLAGGED_CHANGE = 0.25


class PsiTest(NamedTuple):
    psi: float
    critical_value: float

    @property
    def is_significant(self) -> bool:
        return self.psi > self.critical_value


@dataclass(frozen=True)
class CheckContext:
    """A period's measurement with its baseline, its history, and the findings of the checks that have run."""

    period: Measurement
    baseline: BaselineProfile
    policy: Policy
    outcomes: OutcomeState
    period_name: str = ""
    window_closed: bool = False
    is_period_open: bool = False
    earlier: Sequence[TrendPoint] = ()  # oldest first
    earlier_sketches: Mapping[str, Sketch] = field(default_factory=dict)  # by period, oldest first
    frequency: Frequency = "month"
    outcome_window: str | None = None
    has_rejected_file: bool = False
    is_new_delivery: bool = False  # whether the period must differ from the test sample
    event_phrase: str = DEFAULT_EVENT_PHRASE  # completes "5% ..."
    has_campaign: bool = False
    has_treated_column: bool = False
    sampling: SamplingCorrection | None = None  # with which `baseline` and `period` were corrected
    skipped_checks: Collection[str] = ()  # by name or category
    findings: tuple[Finding, ...] = ()

    @property
    def task(self) -> Task:
        return get_task(self.baseline.spec.options.task)

    @cached_property
    def alerts(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_alert]

    def is_invalidated(self, scope: InvalidationScope) -> bool:
        return any(alert.invalidates(scope) for alert in self.alerts)

    @property
    def evidence(self) -> Evidence:
        """Whether the period counts for or against the model. It is final once the data checks have run."""
        if self.is_invalidated("performance"):
            return "invalid"
        return "insufficient" if self.period.row_counts.rows_used < MIN_EVIDENCE_ROWS or self.is_fragment else "usable"

    @property
    def is_fragment(self) -> bool:
        """Whether the period is small both in itself and relative to the recent periods."""
        row_count = self.period.row_counts.rows_read
        if not 0 < row_count < _MAX_FRAGMENT_ROWS or not self.recent_row_counts:
            return False
        max_share = 0.5 if row_count < MIN_EVIDENCE_ROWS else _MAX_FRAGMENT_SHARE
        return row_count < max_share * statistics.median(self.recent_row_counts)

    @property
    def recent_row_counts(self) -> list[int]:
        return [point.rows for point in self.earlier[-_RECENT_PERIOD_COUNT:] if point.rows]

    @property
    def usable_points(self) -> list[TrendPoint]:
        """The most recent earlier periods whose data was usable, oldest first."""
        return [point for point in self.earlier if point.evidence == "usable"][-_RECENT_PERIOD_COUNT:]

    @property
    def comparable_points(self) -> list[TrendPoint]:
        """The earlier periods that were evaluated against this baseline, oldest first."""
        return list(filter(self.is_comparable, self.earlier))

    def is_comparable(self, point: TrendPoint) -> bool:
        """Return whether `point` has this period's baseline version and model version."""
        return (point.baseline_version, point.model_version) == (self.baseline.version, self.period.model_version)

    @property
    def assessed_points(self) -> list[TrendPoint]:
        """The comparable periods that are evidence about the model's performance, oldest first.

        Once the baseline is corrected for undersampling, the periods that were compared with it uncorrected are not.
        """
        points = (point for point in self.comparable_points if point.sampling or not self.sampling)
        return [point for point in points if point.has_verdict and not point.is_provisional]

    @cached_property
    def design_effects(self) -> DesignEffects:
        """How much recurring customers inflate variances, as when one default is the outcome of 12 monthly rows."""
        sketches = (*self.earlier_sketches.values(), self.period.sketch) if self.task.has_events else ()
        if len(event_counts := [sketch.outcomes for sketch in sketches if sketch.outcomes]) > 1:
            return DesignEffects(estimate_design_effect(event_counts))
        # Without ids, assume that the same customers are scored in every period that one outcome window spans.
        window_length = count_periods(self.outcome_window, self.frequency) if self.outcome_window else 1.0
        return DesignEffects(max(1.0, window_length))

    def get_point_year_earlier(self) -> TrendPoint | None:
        """Return the same period of the previous year, if it is in the trend and its data was usable."""
        if not self.earlier:
            return None
        period = get_period_year_earlier(self.period_name)
        return next((point for point in self.earlier if point.period == period and point.evidence == "usable"), None)

    @property
    def has_scores(self) -> bool:
        return self.period.score_range is not None and self.baseline.test.score_range is not None

    @property
    def has_flagged_share_moved(self) -> bool:
        flagged, baseline_flagged = self.period.flagged, self.baseline.test.flagged
        if flagged is None or not baseline_flagged:
            return False
        return abs(flagged / baseline_flagged - 1) > _MAX_FLAGGED_CHANGE

    @property
    def lacks_control_group(self) -> bool:
        treatment = self.period.row_counts.treatment
        return treatment is not None and not treatment.has_control_group

    @property
    def can_assess_performance(self) -> bool:
        has_outcomes = self.outcomes == "complete" and self.period.row_counts.labelled >= MIN_EVIDENCE_ROWS
        return has_outcomes and not self.is_invalidated("performance") and not self.lacks_control_group

    @property
    def can_assess_ranking(self) -> bool:
        """Whether performance can be assessed, and the period has both events and non-events."""
        return self.can_assess_performance and self.period.sample.curves is not None

    @property
    def can_compare_calibration(self) -> bool:
        """Whether performance can be assessed, and the scores have the scale of the baseline's model version."""
        return self.can_assess_performance and self.period.has_own_baseline

    @cached_property
    def expected_outcomes(self) -> Histogram:
        """The period's score histogram, with the outcomes that its scores would have had at the baseline."""
        baseline_fit = CalibrationCurve(self.baseline.test.score, self.task.family).fit_intercept()
        return CalibrationCurve(self.period.score, self.task.family).apply_fit(baseline_fit).histogram

    @property
    def expected_mean_outcome(self) -> float:
        return sum(self.expected_outcomes.expected) / sum(self.period.score.labelled)

    @cached_property
    def observed_to_expected(self) -> MetricEstimate | None:
        """The ratio of observed to expected events. Its standard error is that of a period in which it is truly 1."""
        if not (self.task.has_events and self.can_assess_ranking):
            return None
        expected, variance = sum(self.expected_outcomes.expected), sum(self.expected_outcomes.variance)
        if not (expected and variance):
            return None
        ratio, error = sum(self.period.score.observed) / expected, math.sqrt(variance) / expected
        margin = Z95 * error * math.sqrt(ratio)
        return MetricEstimate(ratio, max(0.0, ratio - margin), ratio + margin, error)

    @cached_property
    def calibration_shift(self) -> CalibrationShift | None:
        if self.observed_to_expected is None:
            return None
        return CalibrationCurve(self.period.score, self.task.family).measure_shift()

    @property
    def feature_alpha(self) -> float:
        """The significance level for one feature, with a Bonferroni correction."""
        return FAMILY_ALPHA / len(self.baseline.spec.features)

    def compute_score_psi(self) -> PsiTest:
        return _compute_psi_test(self.period.score, self.baseline.test.score, FAMILY_ALPHA)

    def compute_feature_psi(self, name: str) -> PsiTest:
        return _compute_psi_test(self.period.features[name], self.baseline.test.features[name], self.feature_alpha)

    def list_unalerted_features(self) -> list[str]:
        """Return the period's features that have no feed alert. The first fault explains any later one, and drift."""
        alerted = {alert.subject for alert in self.alerts if alert.check.category == "feed"}
        names = (bins.name for bins in self.baseline.spec.features)
        return [name for name in names if name in self.period.features and name not in alerted]


def _compute_psi_test(period: Histogram, baseline: Histogram, alpha: float) -> PsiTest:
    bin_count = int(np.count_nonzero(np.add(period.rows, baseline.rows)))
    critical_value = compute_psi_critical_value(period.effective_rows, baseline.effective_rows, bin_count, alpha)
    return PsiTest(compute_psi(period, baseline) or 0.0, critical_value)
