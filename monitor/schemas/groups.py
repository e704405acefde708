"""Outcomes by group of customers: rating grade, predicted probability or treatment. The fields are in result.json."""

from dataclasses import dataclass

from monitor.schemas.sample import MetricEstimate


@dataclass(frozen=True)
class ProbabilityTest:
    """The predicted against the observed event rate of some eligible rows. What is unknown or withheld is None."""

    rows: int
    events: int | None
    predicted: float | None  # the mean probability; once there are outcomes, of the rows that have one
    observed: float | None
    jeffreys_p: float | None  # small if `predicted` is too low
    labelled: int = 0
    low: float | None = None  # the 95% confidence interval of `observed`
    high: float | None = None
    error: float | None = None  # the standard error of `observed` if `predicted` is right

    @property
    def excess(self) -> float | None:
        """The share by which `observed` exceeds `predicted`."""
        return None if self.observed is None or not self.predicted else self.observed / self.predicted - 1


@dataclass(frozen=True, kw_only=True)
class GradeResult(ProbabilityTest):
    grade: str
    share: float  # of the eligible rows
    baseline_share: float | None = None
    baseline_observed: float | None = None


@dataclass(frozen=True)
class GradeMigration:
    """The grades of the customers who were also scored in the previous period."""

    previous_period: str
    labels: tuple[str, ...]  # from the lowest risk to the highest
    matrix: tuple[tuple[int, ...], ...]  # rows are the previous grades
    unchanged: float  # the shares of these customers
    upgraded: float
    downgraded: float


@dataclass(frozen=True)
class TreatmentEffect:
    """Treated customers against untreated ones with the same range of scores."""

    decile: int | None  # None for all deciles, each weighted by its treated customers
    treated_rows: int
    control_rows: int
    treated: float | None  # the mean outcome
    control: float | None
    effect: MetricEstimate  # `treated` minus `control`
