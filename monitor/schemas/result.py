"""The document result.json. Reports, mail and exports are rendered from it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from monitor.core import formatting
from monitor.schemas.groups import GradeMigration, GradeResult, ProbabilityTest, TreatmentEffect
from monitor.schemas.sample import (
    CalibrationTable,
    ChallengerComparison,
    MetricEstimate,
    RowCounts,
    SampleMetrics,
    SourceFile,
)
from monitor.tasks.settings import TaskName

Level = Literal["amber", "red"]
Status = Literal["green", "pending", "amber", "red"]
OutcomeState = Literal["pending", "partial", "complete"]
# "noise" is a material change that is not statistically significant. "noted" is one that is reported as a note.
CheckStatus = Literal["green", "noise", "noted", "amber", "red", "provisional", "unknown"]
# Whether a period says anything about the model: it may have too few rows, or a data alert may invalidate it.
Evidence = Literal["usable", "insufficient", "invalid"]
Action = Literal["no action", "wait", "fix the data feed", "recalibrate", "move the cut-off", "retrain"]

SEVERITY: dict[Status, int] = {"green": 0, "pending": 1, "amber": 2, "red": 3}


def get_worst_status(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=SEVERITY.__getitem__, default="green")


def format_alert_key(check: str, subject: str | None) -> str:
    return check if subject is None else f"{check}:{subject}"


def format_horizon_key(key: str, horizon: str | None) -> str:
    """Qualify the name of a check or the key of an alert, so that only the same horizon can resolve that alert."""
    return key if horizon is None else f"{horizon}/{key}"


def format_segment_name(column: str, value: str) -> str:
    return f"{column} = {value}"


def _format_sentence(text: str, name: str | None) -> str:
    """Add a full stop and a capital. If `text` starts with `name`, such as a column's, keep its case."""
    return f"{text if name and text.startswith(name) else formatting.capitalize_first(text)}."


@dataclass(frozen=True)
class Alert:
    check: str
    level: Level
    message: str
    advice: str = ""  # what to look at next
    subject: str | None = None  # the feature, segment, class, model version or file
    horizon: str | None = None  # None for the model's own outcome

    @property
    def key(self) -> str:
        return format_horizon_key(format_alert_key(self.check, self.subject), self.horizon)

    @property
    def resolving_keys(self) -> set[str]:
        """The entries of a later period's `assessed` that replace this alert."""
        return {self.key, format_horizon_key(self.check, self.horizon)}

    @property
    def sentence(self) -> str:
        return _format_sentence(self.message, self.subject)


@dataclass(frozen=True)
class Note:
    """A finding that is shown, but does not set the status."""

    check: str
    message: str
    subject: str | None = None

    @property
    def sentence(self) -> str:
        return _format_sentence(self.message, self.subject)


@dataclass(frozen=True)
class MetricComparison:
    """One metric against the baseline."""

    baseline: float | None
    value: float | None
    change: float | None  # relative
    reading: CheckStatus | None = None  # None for a metric that is shown but not checked
    detectable: float | None = None  # the minimum detectable change, relative
    amber_line: float | None = None
    red_line: float | None = None


@dataclass(frozen=True)
class BinShare:
    label: str
    share: float
    baseline_share: float
    rate: float | None  # the mean outcome
    baseline_rate: float | None


@dataclass(frozen=True)
class ColumnDrift:
    psi: float | None
    reading: CheckStatus = "unknown"
    noise_floor: float | None = None
    reason: str | None = None
    importance: float = 0.0
    missing: float | None = None
    baseline_missing: float = 0.0
    information_value: float | None = None
    baseline_information_value: float | None = None
    new_rows: int = 0
    new_categories: tuple[str, ...] = ()
    bins: tuple[BinShare, ...] = ()
    is_categorical: bool = False


@dataclass(frozen=True)
class Drift:
    score: ColumnDrift
    features: dict[str, ColumnDrift]  # those with an alert first, then by PSI weighted by importance


@dataclass(frozen=True)
class SegmentResult:
    column: str
    value: str
    rows: int
    events: int | None
    small: bool
    reading: CheckStatus
    psi: float | None
    changes: dict[str, MetricComparison]

    @property
    def name(self) -> str:
        return format_segment_name(self.column, self.value)


@dataclass(frozen=True)
class Cause:
    kind: Literal["feed", "relationship", "segment", "base rate", "population"]
    name: str
    evidence: str
    strength: float  # excess chi-square; for a feed, the share of the ranking affected; for a population, PSI

    @property
    def sentence(self) -> str:
        return _format_sentence(self.evidence, self.name)


@dataclass(frozen=True)
class ChangeDecomposition:
    """A metric's change, split into population shift and concept drift (`relationship`)."""

    metric: str
    population: float
    relationship: float


@dataclass(frozen=True)
class Diagnosis:
    action: Action = "no action"
    finding: str = ""
    recommendation: str = ""
    causes: tuple[Cause, ...] = ()  # of every kind, the likeliest first
    features: tuple[Cause, ...] = ()
    segments: tuple[Cause, ...] = ()
    splits: tuple[ChangeDecomposition, ...] = ()


@dataclass(frozen=True)
class ProfitCurve:
    depth: float
    profit: float
    baseline_profit: float  # with the baseline's ranking quality
    lost: MetricEstimate
    best_depth: float
    best_profit: float
    depths: tuple[float, ...]
    profits: tuple[float, ...]
    baseline_profits: tuple[float, ...]


@dataclass(frozen=True)
class BaselineFinding:
    """A finding about the baseline itself. It does not set a period's status."""

    kind: str
    message: str


@dataclass(frozen=True)
class SamplingCorrection:
    """The weight that gives an undersampled test sample the class balance of the first periods."""

    non_event_weight: float
    error: float  # the standard error of the weight's logarithm
    first_period: str  # in which the undersampling was recognised
    period_count: int  # the number of periods from which the weight is estimated
    information: float  # their total Fisher information about its logarithm: about their number of events


@dataclass(frozen=True)
class CalibrationShift:
    """How a period's log-odds of an event differ from the baseline's at the same scores. Both are 0 if they do not."""

    level: float
    level_error: float
    slope: float
    slope_error: float | None  # None if the scores are too few to fit a slope


@dataclass(frozen=True)
class BaselineReview:
    version: int
    findings: tuple[BaselineFinding, ...]
    folds: dict[str, dict[str, MetricEstimate]]
    calibration: CalibrationTable | None
    flagged: float | None
    files: tuple[SourceFile, ...]
    sampling: SamplingCorrection | None = None
    model_version: str | None = None


@dataclass(frozen=True)
class WindowResult:
    """The figures of a period and those before it in one window, pooled."""

    label: str
    periods: tuple[str, ...]  # those that were pooled
    is_complete: bool  # whether they are all of the window's periods
    outcomes: OutcomeState  # pending until the last period has some
    sample: SampleMetrics
    changes: dict[str, MetricComparison]
    invalid_periods: tuple[str, ...] = ()  # those whose data has an alert that makes their figures unreliable
    horizons: dict[str, "WindowResult"] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class ResultDocument:
    schema: int = 1
    model: str
    period: str
    revision: int = 1
    task: TaskName
    status: Status
    outcomes: OutcomeState
    evidence: Evidence = "usable"
    headline: str
    alerts: tuple[Alert, ...]
    notes: tuple[Note, ...] = ()
    assessed: tuple[str, ...]  # the check names and alert keys whose earlier alerts this period may resolve
    changes: dict[str, MetricComparison]
    diagnosis: Diagnosis
    samples: dict[str, SampleMetrics]
    drift: Drift
    estimates: dict[str, MetricEstimate]
    flagged: float | None
    calibration: CalibrationTable | None
    observed_to_expected: MetricEstimate | None = None  # events, against what the same scores had at the baseline
    calibration_shift: CalibrationShift | None = None
    segments: tuple[SegmentResult, ...]
    challengers: dict[str, ChallengerComparison]
    profit: ProfitCurve | None
    approval_rate: MetricComparison | None = None
    grades: tuple[GradeResult, ...] = ()
    grade_concentration: MetricComparison | None = None  # the Herfindahl index
    grade_migration: GradeMigration | None = None
    probability: ProbabilityTest | None = None
    treatment_effects: tuple[TreatmentEffect, ...] = ()
    windows: dict[str, WindowResult] = field(default_factory=dict)
    # Results of the same structure, without the drift of features. Their alerts are among this result's own.
    horizons: dict[str, "ResultDocument"] = field(default_factory=dict)
    other_versions: dict[str, "ResultDocument"] = field(default_factory=dict)
    model_version: str | None = None  # of the most rows, which this result's own figures are about
    data: RowCounts
    baseline: BaselineReview
    settings: dict[str, Any] = field(default_factory=dict)
    version: str

    def __repr__(self) -> str:
        return f"ResultDocument(model={self.model!r}, period={self.period!r}, headline={self.headline!r})"

    @property
    def loss(self) -> MetricEstimate | None:
        """The profit lost, if the period has an alert and the loss is statistically significant."""
        is_significant = self.profit is not None and self.status in ("amber", "red") and (self.profit.lost.low or 0) > 0
        return self.profit.lost if self.profit and is_significant else None

    @property
    def error_bound(self) -> float:
        """The largest error that merging near scores can have caused in any sample."""
        samples = (*self.samples.values(), *(challenger.sample for challenger in self.challengers.values()))
        return max(sample.error_bound for sample in samples)
