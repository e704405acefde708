"""The `Task` interface."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from monitor.core.summary import ScoreCounts
from monitor.metrics.families import OutcomeFamily
from monitor.metrics.registry import MetricRegistry
from monitor.metrics.strata import Strata
from monitor.schemas.measurement import BaselineSpec, MetricOptions, ScoreRange
from monitor.schemas.sample import CalibrationTable, SampleMetrics
from monitor.tasks.settings import TaskName


@dataclass(frozen=True)
class BaselineLimits:
    """The metrics and thresholds of the baseline checks."""

    strength_metric: str
    min_strength: float  # below this, the baseline is weak
    max_strength: float  # above this, leakage is suspected
    fold_metric: str  # compared between cross-validation folds


@dataclass(frozen=True)
class TaskWording:
    """The task-specific phrases of messages and reports."""

    verb: str  # completes "the model ... as well as it did"
    mean_outcome: str  # as written within a sentence
    mean_outcome_heading: str
    decile_table_title: str
    sample_size_unit: str  # completes "a small segment has too few ..."
    degradation_advice: str
    constant_outcome_advice: str
    scores: str = "the scores"  # completes "... have shifted"


class BaselineDefect(NamedTuple):
    """The reason why a test sample cannot be a baseline, as the arguments of an `InputError`."""

    problem: str
    hint: str


class Task(ABC):
    """A kind of model. Implementations are stateless.

    Attributes
    ----------
    name : TaskName
        The value of the `task` setting, and the name of the module that defines the task.
    family : OutcomeFamily
        The distribution of the outcome.
    metric_names : MetricRegistry
        The formulas of the metrics that apply, by name.
    has_events : bool
        Whether an outcome is an event or a non-event. Only then do labels, lift and information value apply.
    baseline_limits : BaselineLimits
    wording : TaskWording
    """

    name: ClassVar[TaskName]
    family: ClassVar[OutcomeFamily]
    metric_names: ClassVar[MetricRegistry[Any]]
    has_events: ClassVar[bool]
    baseline_limits: ClassVar[BaselineLimits]
    wording: ClassVar[TaskWording]

    def is_one_of(self, names: Collection[str] | None) -> bool:
        """Return whether this task is among `names`, where None means all tasks."""
        return names is None or self.name in names

    @abstractmethod
    def compute_sample(
        self, counts: ScoreCounts, options: MetricOptions, only: Collection[str] | None = None
    ) -> SampleMetrics:
        """Compute the metrics and tables of a sample.

        Parameters
        ----------
        counts : ScoreCounts
            All rows, including the unlabelled ones.
        options : MetricOptions
        only : collection of str, optional
            If given, compute just the metrics of these names, and no deciles or curves.

        Returns
        -------
        SampleMetrics
        """

    def fit_spec(
        self, spec: BaselineSpec, counts: ScoreCounts, score_range: ScoreRange, cutoff: float | str | None
    ) -> BaselineSpec:
        """Return `spec` with the task-specific parameters fitted. By default, there are none.

        Parameters
        ----------
        spec : BaselineSpec
            The options and the score bins.
        counts : ScoreCounts
            The baseline's test sample.
        score_range : ScoreRange
            The range of its scores.
        cutoff : float, str or None
            The `cutoff` setting: a score, or a rule that selects one.
        """
        return spec

    def find_baseline_defect(self, spec: BaselineSpec) -> BaselineDefect | None:
        """Return the defect if the result of `fit_spec` is unusable; otherwise None."""
        return None

    def compute_calibration_table(
        self, strata: Strata, score_range: ScoreRange | None, spec: BaselineSpec
    ) -> CalibrationTable | None:
        """Return the sample's calibration table; None if the task has none or no outcome is known."""
        return None

    @abstractmethod
    def describe_constant_outcome(self, sample: SampleMetrics) -> str | None:
        """Return a message if all known outcomes are equal; otherwise None."""

    @abstractmethod
    def format_mean_outcome(self, value: float) -> str:
        """Format a mean outcome for a message."""

    @abstractmethod
    def get_level_scale(self, expected_mean: float, baseline: SampleMetrics) -> float:
        """Return the scale by which a shift of the mean outcome is divided to give its effect size."""

    @abstractmethod
    def describe_level_shift(self, observed_mean: float, expected_mean: float, predicted_mean: float) -> str:
        """Describe a shift of the mean outcome. `expected_mean` is corrected for the baseline's own miscalibration."""
