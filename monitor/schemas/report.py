"""The inputs of a report and of a notification: a result with the trend that precedes it."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from monitor.core.serialization import compute_digest
from monitor.schemas.alerts import AlertEvent
from monitor.schemas.audit import AuditTrail
from monitor.schemas.groups import ProbabilityTest
from monitor.schemas.result import (
    SEVERITY,
    Action,
    Alert,
    CalibrationShift,
    CheckStatus,
    ColumnDrift,
    Evidence,
    MetricComparison,
    OutcomeState,
    ResultDocument,
    SamplingCorrection,
    Status,
    WindowResult,
)
from monitor.schemas.sample import MetricEstimate, SampleMetrics
from monitor.schemas.status import ModelState, PeriodStatus

NEW_PERIOD_REASON = "this period is new"

# The number of periods in a report's trend, including its own.
TREND_PERIODS = 36
# A `TrendPoint` holds the bin shares of a column only from this PSI.
MIN_STORED_PSI = 0.02
# The metrics on which each class of a multiclass model is checked. Neither depends on the class's share.
CLASS_METRICS = ("gini", "recall")


def _list_drifted_shares(drift: ColumnDrift) -> tuple[float, ...]:
    if (drift.psi or 0.0) < MIN_STORED_PSI:
        return ()
    return tuple(round(bin_share.share, 4) for bin_share in drift.bins if bin_share.baseline_share)


def _trim_window(window: WindowResult) -> WindowResult:
    horizons = {name: _trim_window(each) for name, each in window.horizons.items()}
    return replace(window, sample=replace(window.sample, deciles=(), curves=None, classes={}), horizons=horizons)


def _trim_class_sample(sample: SampleMetrics) -> SampleMetrics:
    metrics = {name: sample.metrics[name] for name in (*CLASS_METRICS, "event_rate") if name in sample.metrics}
    return replace(sample, metrics=metrics, deciles=(), ks_cutoff=None)


@dataclass(frozen=True)
class TrendPoint:
    """The part of a period's result that the checks and trend charts of later periods use."""

    period: str
    status: Status
    outcomes: OutcomeState
    headline: str
    baseline_version: int
    rows: int
    effective_rows: float
    effective_events: float
    metrics: dict[str, MetricEstimate]
    changes: dict[str, MetricComparison]
    estimates: dict[str, MetricEstimate]
    flagged: float | None
    score_psi: float | None
    score_reading: CheckStatus
    feature_psi: dict[str, float]
    drifted: tuple[str, ...]
    information_value: dict[str, float]
    # The period's shares of the baseline's non-empty bins. See `MIN_STORED_PSI`.
    score_shares: tuple[float, ...] = ()
    feature_shares: dict[str, tuple[float, ...]] = field(default_factory=dict)
    action: Action = "no action"
    finding: str = ""
    recommendation: str = ""
    evidence: Evidence = "usable"
    observed_to_expected: MetricEstimate | None = None
    calibration_shift: CalibrationShift | None = None
    sampling: SamplingCorrection | None = None
    approval_rate: MetricComparison | None = None
    probability: ProbabilityTest | None = None
    classes: dict[str, SampleMetrics] = field(default_factory=dict)  # with only `CLASS_METRICS`
    horizons: dict[str, "TrendPoint"] = field(default_factory=dict)
    model_version: str | None = None
    other_versions: dict[str, "TrendPoint"] = field(default_factory=dict)
    windows: dict[str, WindowResult] = field(default_factory=dict)  # without tables and curves

    @property
    def has_verdict(self) -> bool:
        return self.outcomes == "complete" and self.evidence == "usable"

    @property
    def is_provisional(self) -> bool:
        return any(comparison.reading == "provisional" for comparison in self.changes.values())

    def compare_with_estimate(self, metric: str) -> Literal["below", "above"] | None:
        """Return on which side of its estimate's interval the measured `metric` lies; None if inside or unknown."""
        if metric not in self.estimates or metric not in self.metrics:
            return None
        estimate, value = self.estimates[metric], self.metrics[metric].value
        if value is None or estimate.low is None or estimate.high is None:
            return None
        return "below" if value < estimate.low else "above" if value > estimate.high else None

    @classmethod
    def from_result(cls, result: ResultDocument) -> "TrendPoint":
        sample, features = result.samples["period"], result.drift.features
        return cls(
            period=result.period,
            status=result.status,
            outcomes=result.outcomes,
            headline=result.headline,
            baseline_version=result.baseline.version,
            rows=result.data.rows_read,
            effective_rows=sample.effective_rows,
            effective_events=sample.effective_events,
            metrics=sample.metrics,
            changes=result.changes,
            estimates=result.estimates,
            flagged=result.flagged,
            score_psi=result.drift.score.psi,
            score_reading=result.drift.score.reading,
            feature_psi={name: drift.psi for name, drift in features.items() if drift.psi is not None},
            drifted=tuple(name for name, drift in features.items() if drift.reading in ("amber", "red")),
            information_value={
                name: drift.information_value for name, drift in features.items() if drift.information_value is not None
            },
            score_shares=_list_drifted_shares(result.drift.score),
            feature_shares={
                name: shares for name, drift in features.items() if (shares := _list_drifted_shares(drift))
            },
            action=result.diagnosis.action,
            finding=result.diagnosis.finding,
            recommendation=result.diagnosis.recommendation,
            evidence=result.evidence,
            observed_to_expected=result.observed_to_expected,
            calibration_shift=result.calibration_shift,
            sampling=result.baseline.sampling,
            approval_rate=result.approval_rate,
            probability=result.probability,
            classes={label: _trim_class_sample(each) for label, each in sample.classes.items()},
            horizons={name: cls.from_result(each) for name, each in result.horizons.items()},
            model_version=result.model_version,
            windows={name: _trim_window(window) for name, window in result.windows.items()},
            other_versions={label: cls.from_result(each) for label, each in result.other_versions.items()},
        )


@dataclass(frozen=True)
class ReportData:
    """A result with the periods before it, oldest first."""

    result: ResultDocument
    earlier: tuple[TrendPoint, ...] = ()
    state: ModelState | None = None  # the model's, as of this period; None for a standalone comparison
    audit_trail: AuditTrail | None = None  # set if the period has a sign-off, or a revision was requested
    issued_at: datetime | None = None  # of the result's revision
    acknowledgements: dict[str, AlertEvent] = field(default_factory=dict)  # of the result's alerts, by key

    @property
    def trend(self) -> tuple[TrendPoint, ...]:
        return (*self.earlier, TrendPoint.from_result(self.result))

    @property
    def last_complete_point(self) -> TrendPoint | None:
        """The newest earlier period with a verdict, if this period's outcomes are incomplete."""
        if self.result.outcomes == "complete":
            return None
        return next((point for point in reversed(self.earlier) if point.has_verdict), None)

    @property
    def are_estimates_optimistic(self) -> bool:
        """Whether `last_complete_point` has an alert on a metric that lies below its estimate's interval."""
        point = self.last_complete_point
        return point is not None and any(
            comparison.reading in ("amber", "red") and point.compare_with_estimate(name) == "below"
            for name, comparison in point.changes.items()
        )


@dataclass(frozen=True)
class ReportContext:
    """What a report in the reports directory shows that can change without a new result for its period."""

    state: ModelState
    acknowledgements: dict[str, AlertEvent]
    previous_period: str | None
    next_period: str | None

    @property
    def fingerprint(self) -> str:
        return compute_digest(self)


@dataclass(frozen=True)
class Notification:
    """The content of one message: a report, problems with the model's data or runs, or both."""

    model: str
    status: Status
    report: ReportData | None = None
    others: tuple[PeriodStatus, ...] = ()  # further periods, which get no message of their own
    problems: tuple[Alert, ...] = ()  # the worst first
    reason: str = NEW_PERIOD_REASON  # why the report is sent
    replaces: Status = "green"  # the worst earlier status that it corrects, whose recipients get it too

    @property
    def leading_problem(self) -> Alert | None:
        """The worst problem, if there is no report or it is worse than the report's status."""
        report_severity = SEVERITY[self.report.result.status if self.report else "green"]
        return self.problems[0] if self.problems and SEVERITY[self.problems[0].level] > report_severity else None
