"""Stored documents: the measurement of a sample, and the baseline. The field names are part of the store format."""

from dataclasses import dataclass, field

from monitor.core.bins import MISSING_BIN, OTHER_BIN, Bins, CategoryBins, MonitoredColumn, NumericBins
from monitor.schemas.groups import GradeMigration, GradeResult, ProbabilityTest, TreatmentEffect
from monitor.schemas.sample import (
    CalibrationTable,
    ChallengerComparison,
    MetricEstimate,
    RowCounts,
    SampleMetrics,
    SourceFile,
)
from monitor.tasks.settings import DEFAULT_TASK, TaskName


@dataclass(frozen=True)
class Histogram:
    """One column's totals in the baseline's bins. Each tuple of numbers has one element for each bin."""

    rows: tuple[int, ...]
    weight: tuple[float, ...]
    effective_rows: float
    # For the labelled rows: their weight, the weighted sum of their outcomes, the expected value of that sum
    # given their scores, and its variance.
    labelled: tuple[float, ...]
    observed: tuple[float, ...]
    expected: tuple[float, ...]
    variance: tuple[float, ...]
    importance: float = 0.0  # the share of the variance of the score's rank that the bins explain
    new_rows: int = 0  # rows whose category does not occur in the baseline
    new_categories: tuple[str, ...] = ()  # the most frequent of those categories
    labelled_rows: tuple[int, ...] = ()  # empty in a format 1 document
    is_constant: bool = False  # for a numeric feature: every row has the same value

    def count_labelled_rows(self) -> tuple[int, ...]:
        """Return the number of labelled rows in each bin, estimated from the weights where it was not stored."""
        totals = zip(self.rows, self.labelled, self.weight, strict=True)
        return self.labelled_rows or tuple(
            round(row_count * min(1, labelled / (weight or 1))) for row_count, labelled, weight in totals
        )

    @property
    def mean_weight(self) -> float:
        """The mean weight of one row. The histogram must not be empty."""
        return sum(self.weight) / sum(self.rows)

    @property
    def missing_share(self) -> float:
        return self.weight[MISSING_BIN] / (sum(self.weight) or 1.0)

    @property
    def other_share(self) -> float:
        return self.weight[OTHER_BIN] / (sum(self.weight) or 1.0)


@dataclass(frozen=True)
class SegmentMeasurement:
    sample: SampleMetrics
    score: Histogram


@dataclass(frozen=True)
class ScoreRange:
    low: float
    median: float
    high: float
    distinct: int  # the number of distinct scores, capped at 3

    @property
    def is_probability(self) -> bool:
        return self.low >= 0 and self.high <= 1


# Row counts by a hash of some key, modulo SKETCH_BUCKETS. Empty where the sample lacks that key.
BucketCounts = tuple[int, ...]
SKETCH_BUCKETS = 256


@dataclass(frozen=True)
class Sketch:
    """A fixed-size summary for comparison with later periods. It stays in the store, and is in no output."""

    score_quantiles: tuple[float, ...] = ()  # at evenly spaced levels
    scores: BucketCounts = ()
    event_scores: BucketCounts = ()
    scores_by_id: BucketCounts = ()
    outcomes: BucketCounts = ()  # keyed by the ids of the minority class, or for a regression by the outcome
    horizons: dict[str, "Sketch"] = field(default_factory=dict)


@dataclass(frozen=True)
class Indicator:
    """A condition on one column: a number is at least `cut`, or a category is in one of the bins `categories`."""

    feature: str | None  # None for the score
    cut: float | None = None
    categories: tuple[int, ...] = ()


@dataclass(frozen=True)
class Association:
    """Yule's Y of two indicators, from -1 to 1, and its standard error."""

    value: float
    error: float


@dataclass(frozen=True)
class Measurement:
    """All statistics of one sample. Checks and reports need no other access to its rows."""

    sample: SampleMetrics
    row_counts: RowCounts
    score: Histogram
    score_range: ScoreRange | None
    flagged: float | None = None  # the share of customers at or beyond the cut-off
    estimates: dict[str, MetricEstimate] = field(default_factory=dict)
    calibration: CalibrationTable | None = None
    features: dict[str, Histogram] = field(default_factory=dict)
    segments: dict[str, dict[str, SegmentMeasurement]] = field(default_factory=dict)
    challengers: dict[str, ChallengerComparison] = field(default_factory=dict)
    sketch: Sketch = field(default_factory=Sketch)
    has_counts_as_weights: bool = False
    # One for each of `BaselineSpec.companions`; None where a column is absent, or there are too few rows.
    associations: tuple[Association | None, ...] = ()
    approval_rate: MetricEstimate | None = None  # the eligible share
    eligible_score: Histogram | None = None  # set if `score` includes ineligible rows
    grades: tuple[GradeResult, ...] = ()
    probability: ProbabilityTest | None = None
    treatment_effects: tuple[TreatmentEffect, ...] = ()
    horizons: dict[str, "Measurement"] = field(default_factory=dict)
    # The version that scored these rows, the one whose baseline they were measured with, and the period's others.
    model_version: str | None = None
    baseline_model_version: str | None = None
    other_versions: dict[str, "Measurement"] = field(default_factory=dict)
    profile_keys: dict[str, str] = field(default_factory=dict)  # in the store, by `baseline_model_version`

    @property
    def has_own_baseline(self) -> bool:
        """False if the test sample has no rows of this model version, so that only the ranking is comparable."""
        return self.model_version == self.baseline_model_version


@dataclass(frozen=True)
class WindowMeasurement:
    periods: tuple[str, ...]  # those that were pooled
    samples: dict[str, SampleMetrics]  # by horizon, where the last period has outcomes; the model's own has no name


@dataclass(frozen=True)
class PooledMeasurement:
    """The statistics of a period that also depend on the rows of earlier periods."""

    windows: dict[str, WindowMeasurement] = field(default_factory=dict)
    migration: GradeMigration | None = None


@dataclass(frozen=True)
class Calibrator:
    """The baseline's map from score to event probability: a logistic regression on a linear spline.

    The predictor is the score, or its log-odds if `from_probability`, standardized by `centre` and `scale`.
    `coefficients` are the intercept, the slope, and the change of slope at each of `knots`.
    """

    from_probability: bool
    centre: float
    scale: float
    knots: tuple[float, ...]
    coefficients: tuple[float, ...]
    covariance: tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class ColumnSchema:
    """The column properties that were inferred from the baseline's test file."""

    features: tuple[MonitoredColumn, ...] = ()
    non_events: tuple[str, ...] = ()
    is_weighted: bool = False
    classes: tuple[str, ...] = ()
    # For a model with horizons: `non_events` for each of its outcome columns.
    non_events_by_outcome: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def get_non_events(self, outcome: str) -> tuple[str, ...]:
        return self.non_events_by_outcome.get(outcome, self.non_events)


@dataclass(frozen=True)
class MetricOptions:
    """The settings that the metrics depend on."""

    task: TaskName = DEFAULT_TASK
    sign: int = 1  # -1 where a higher score means a non-event
    cutoff: float | None = None
    beta: float | None = None
    depth: float | None = None
    predictors: int | None = None
    cutoff_tolerance: float = 0.0  # the distance within which a score is a rounding of a chosen `cutoff`
    classes: tuple[str, ...] = ()
    class_columns: tuple[str, ...] = ()  # the probability column of each of `classes`; empty for predicted labels

    @property
    def signed_threshold(self) -> float:
        """The lowest `score * sign` that is flagged."""
        assert self.cutoff is not None
        return self.cutoff * self.sign - self.cutoff_tolerance


@dataclass(frozen=True)
class BaselineSpec:
    """The options, bins and calibrator that are fitted on the baseline and applied unchanged to every period."""

    options: MetricOptions
    score: NumericBins
    bands: tuple[float, ...]  # score cuts, which are finer at the high-risk end
    calibrator: Calibrator | None = None
    features: tuple[Bins, ...] = ()
    segments: tuple[CategoryBins, ...] = ()
    challengers: tuple[str, ...] = ()
    companions: tuple[tuple[Indicator, Indicator], ...] = ()  # associated columns; empty in a format 1 document
    grades: CategoryBins | None = None  # from the lowest risk to the highest
    probability: str | None = None
    has_ineligible_rows: bool = False  # without any, drift is measured on a period's eligible rows only

    @property
    def missing_score_codes(self) -> tuple[float, ...]:
        """The scores that mean "not scored". The special values of a multiclass model's bins are its classes."""
        return () if self.options.classes else self.score.special


@dataclass(frozen=True)
class BaselineProfile:
    """One baseline version: its spec, and the statistics of its development samples."""

    spec: BaselineSpec
    test: Measurement
    version: int = 1
    train: SampleMetrics | None = None
    validation: SampleMetrics | None = None
    folds: dict[str, dict[str, MetricEstimate]] = field(default_factory=dict)
    shared_ids: int = 0  # the number of ids that occur in both train and test
    files: tuple[SourceFile, ...] = ()
    outcome_column: str = "outcome"  # as it is stored
    horizons: dict[str, "BaselineProfile"] = field(default_factory=dict)
    model_version: str | None = None
