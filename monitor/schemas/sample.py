"""The metrics of one sample. The field names are keys of result.json and `monitor evaluate --json`."""

from dataclasses import dataclass, field
from typing import Self

# The reasons for which a row is excluded: the keys of `RowCounts.set_aside`.
MISSING_SCORE = "missing score"
INFINITE_SCORE = "infinite score"
MISSING_COUNT = "missing count"
NO_WEIGHT = "missing or zero weight"

_MAX_UNMATCHED_SHARE = 0.05
# Fewer treated customers than this can lack a control by chance, and have no material effect on a metric.
_MIN_MATERIAL_UNMATCHED_COUNT = 5

# A row count, or a sum of weights.
Count = int | float


def to_count(weight: float) -> Count:
    """Return `weight` as an int if it is a whole number, so that JSON shows no decimal point."""
    return int(weight) if float(weight).is_integer() else float(weight)


@dataclass(frozen=True)
class MetricEstimate:
    """A metric's value with its 95% confidence interval; or None, with the `reason` why it is undefined."""

    value: float | None
    low: float | None = None
    high: float | None = None
    error: float = 0.0  # standard error
    bias: float = 0.0  # the expected value of the estimator minus the population value
    reason: str | None = None
    design_effect: float = 1.0  # the factor by which customers with several rows inflate the variance


@dataclass(frozen=True)
class Decile:
    """One row of a binary decile table. Decile 1 has the highest risk, and cumulative shares start there."""

    decile: int
    min_score: float
    max_score: float
    rows: Count
    events: Count
    non_events: Count
    event_rate: float
    cumulative_rows: float
    cumulative_events: float
    cumulative_non_events: float
    lift: float
    cumulative_lift: float
    ks: float


@dataclass(frozen=True)
class RegressionDecile:
    """One row of a regression decile table, with mean values. Decile 1 has the highest predictions."""

    decile: int
    min_score: float
    max_score: float
    rows: Count
    predicted: float
    actual: float


@dataclass(frozen=True)
class Curves:
    """Cumulative statistics by depth. `events` and `non_events` are the true and the false positive rate."""

    depth: tuple[float, ...]
    events: tuple[float, ...]
    non_events: tuple[float, ...]
    ks: tuple[float, ...]
    lift: tuple[float, ...]
    precision: tuple[float, ...]


@dataclass(frozen=True)
class ConfusionMatrix:
    cutoff: float
    true_positives: Count
    false_positives: Count
    false_negatives: Count
    true_negatives: Count


@dataclass(frozen=True)
class ClassConfusion:
    labels: tuple[str, ...]
    matrix: tuple[tuple[Count, ...], ...]  # rows are the actual classes, and columns the predicted


@dataclass(frozen=True)
class SampleMetrics:
    """The metrics and tables of one sample. `rows`, `labelled` and `events` are unweighted counts."""

    rows: int
    labelled: int
    events: int | None
    metrics: dict[str, MetricEstimate]
    deciles: tuple[Decile, ...] | tuple[RegressionDecile, ...] = ()
    ks_cutoff: float | None = None
    confusion: ConfusionMatrix | ClassConfusion | None = None
    curves: Curves | None = None
    # Kish's effective sample sizes of the labelled rows and of the events.
    effective_rows: float = 0.0
    effective_events: float = 0.0
    zero_actuals: int = 0  # rows that are excluded from MAPE
    error_bound: float = 0.0  # see `ScoreCounts.error_bound`
    classes: dict[str, "SampleMetrics"] = field(default_factory=dict)  # each class against the rest

    def get_value(self, metric: str) -> float | None:
        """Return the value of `metric`; None if it is undefined or was not computed."""
        return self.metrics[metric].value if metric in self.metrics else None


@dataclass(frozen=True)
class CalibrationBand:
    """The predicted and the observed event rate in one score bin."""

    label: str
    rows: Count
    events: Count
    predicted: float
    observed: MetricEstimate
    jeffreys_p: float


@dataclass(frozen=True)
class CalibrationTable:
    """Predicted against observed event rates; or no bands, with the `reason`."""

    bands: tuple[CalibrationBand, ...] = ()
    hosmer_lemeshow_p: float | None = None
    reason: str | None = None


@dataclass(frozen=True)
class ChallengerComparison:
    """The metrics of a challenger (`sample`) and of the model (`champion`), on the rows that have both scores."""

    sample: SampleMetrics
    champion: SampleMetrics
    p_value: float | None
    curves_cross: bool
    advice: str
    is_better: bool = False  # the AUC is significantly higher, and the ROC curves do not cross


@dataclass(frozen=True)
class TreatmentCounts:
    """The sizes of a campaign's treated group and of its control group."""

    treated: int
    controls: int  # untreated customers whose scores match those of the treated
    unmatched_share: float  # the share of the treated weight that has no such control

    @property
    def has_control_group(self) -> bool:
        unmatched_count = self.unmatched_share * self.treated
        return self.unmatched_share <= _MAX_UNMATCHED_SHARE or unmatched_count < _MIN_MATERIAL_UNMATCHED_COUNT


@dataclass(frozen=True)
class SourceFile:
    name: str
    role: str
    sha256: str
    rows: int


@dataclass(frozen=True)
class RowCounts:
    """The numbers of rows that were read, used and excluded, and their source files."""

    rows_read: int = 0
    rows_used: int = 0
    set_aside: dict[str, int] = field(default_factory=dict)
    labelled: int = 0
    repeated_ids: int = 0
    missing_ids: int = 0
    matched_outcomes: int = 0  # rows of outcome files that match a scored row
    unmatched_outcomes: int = 0
    treatment: TreatmentCounts | None = None
    files: tuple[SourceFile, ...] = ()
    ineligible: int = 0  # used rows that cannot have an outcome, such as declined applicants

    @classmethod
    def from_filter_counts(
        cls,
        read: int,
        scored: int,
        finite: int,
        used: int,
        labelled: int,
        weighted: int | None = None,
        ineligible: int = 0,
    ) -> Self:
        """Build from the row counts after each filter. `weighted` is `used` plus the rows without a count."""
        weighted = used if weighted is None else weighted
        set_aside = {
            MISSING_SCORE: read - scored,
            INFINITE_SCORE: scored - finite,
            NO_WEIGHT: finite - weighted,
            MISSING_COUNT: weighted - used,
        }
        set_aside = {reason: count for reason, count in set_aside.items() if count}
        return cls(read, used, set_aside, labelled, ineligible=ineligible)

    @property
    def coverage(self) -> float:
        """The share of the used, eligible rows that is labelled."""
        return self.labelled / max(1, self.rows_used - self.ineligible)
