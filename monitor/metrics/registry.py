"""The metric registry. Every check and view reads it, so a new metric needs only a decorated formula."""

import math
from collections.abc import Callable, Collection, Container
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from monitor.core import formatting
from monitor.schemas.measurement import MetricOptions
from monitor.schemas.sample import MetricEstimate

_SampleT = TypeVar("_SampleT")
Formula = Callable[[_SampleT], MetricEstimate]
Bounds = tuple[float, float]

ZERO_TO_ONE = (0.0, 1.0)
NON_NEGATIVE = (0.0, math.inf)

NO_OUTCOMES = "no outcomes are known"


class UndefinedMetricError(Exception):
    """Raised by a formula whose metric is undefined for the sample. The message is the reason that reports show."""


@dataclass(frozen=True)
class Metric:
    """The metadata of a metric. `MetricRegistry.register` describes the fields."""

    name: str
    label: str
    description: str
    better: Literal["higher", "lower"] | None
    bounds: Bounds
    format_value: Callable[[float | None], str]
    checked_by_default: bool
    is_key_metric: bool
    headline: bool
    primary: bool
    alpha: float | None
    required_option: str | None
    relative: bool
    heavy_tailed: bool


# The metrics of all tasks, in order of registration.
METRICS: dict[str, Metric] = {}


class MetricRegistry(Generic[_SampleT]):
    """The formulas that take one type of sample, such as a `Ranking`."""

    def __init__(self) -> None:
        self._formulas: dict[str, Formula[_SampleT]] = {}
        self._shared_names: set[str] = set()

    def __contains__(self, name: object) -> bool:
        return name in self._formulas

    def register(
        self,
        name: str,
        *,
        label: str,
        description: str,
        better: Literal["higher", "lower"] | None,
        bounds: Bounds,
        format_value: Callable[[float | None], str] = formatting.format_decimal,
        checked_by_default: bool = False,
        is_key_metric: bool = False,
        headline: bool = False,
        primary: bool = False,
        alpha: float | None = None,
        required_option: str | None = None,
        relative: bool = True,
        heavy_tailed: bool = False,
    ) -> Callable[[Formula[_SampleT]], Formula[_SampleT]]:
        """Return a decorator that registers a formula and adds its metadata to `METRICS`.

        Parameters
        ----------
        name : str
            The public key in result.json, in the exports and under `checks` in the config.
        label : str
            The display name, capitalized as within a sentence.
        description : str
            The definition that the report shows.
        better : {"higher", "lower"} or None
            The direction of an improvement, if there is one.
        bounds : tuple of float
            The lowest and the highest possible value.
        format_value : callable
            Formats a value for display.
        checked_by_default : bool
            Whether the metric is checked for degradation unless the config disables it. Implies `key`.
        is_key_metric : bool
            Whether the metric appears in the short tables: folds, estimates and challengers.
        headline : bool
            Whether its alert takes precedence in the headline over other metrics' alerts of the same level.
        primary : bool
            Whether it is its task's main measure of quality, which gets the more sensitive sequential test.
        alpha : float, optional
            The significance level of its degradation test, instead of the default.
        required_option : str, optional
            The field of `MetricOptions` that must be set for the metric to be computed.
        relative : bool
            Whether a change can be stated as a share of the baseline value.
        heavy_tailed : bool
            Whether one row can inflate both the value and its standard error.

        Raises
        ------
        ValueError
            If `name` is already registered.
        """

        def add_formula(formula: Formula[_SampleT]) -> Formula[_SampleT]:
            if name in METRICS:
                raise ValueError(f"name must be unique among the metrics; {name!r} is already registered.")
            METRICS[name] = Metric(
                name=name,
                label=label,
                description=description,
                better=better,
                bounds=bounds,
                format_value=format_value,
                checked_by_default=checked_by_default,
                is_key_metric=is_key_metric or checked_by_default,
                headline=headline,
                primary=primary,
                alpha=alpha,
                required_option=required_option,
                relative=relative,
                heavy_tailed=heavy_tailed,
            )
            self._formulas[name] = formula
            return formula

        return add_formula

    def share(self, name: str) -> Callable[[Formula[_SampleT]], Formula[_SampleT]]:
        """Return a decorator that adds a formula for a metric which another registry describes. It needs no option."""

        def add_formula(formula: Formula[_SampleT]) -> Formula[_SampleT]:
            self._formulas[name] = formula
            self._shared_names.add(name)
            return formula

        return add_formula

    def get_required_option(self, name: str) -> str | None:
        """Return the field of `MetricOptions` without which this registry does not compute the metric `name`."""
        return None if name in self._shared_names else METRICS[name].required_option

    def compute(
        self, sample: _SampleT, options: MetricOptions, only: Collection[str] | None = None
    ) -> dict[str, MetricEstimate]:
        """Compute the metrics that apply under `options`, restricted to the names in `only` if given.

        An undefined metric has the value None and a reason.
        """
        estimates = {}
        for name, formula in self._formulas.items():
            required_option = self.get_required_option(name)
            is_applicable = required_option is None or getattr(options, required_option) is not None
            if is_applicable and (only is None or name in only):
                try:
                    estimates[name] = formula(sample)
                except UndefinedMetricError as error:
                    estimates[name] = MetricEstimate(None, reason=str(error))
        return estimates


def list_checked_metrics() -> list[str]:
    """Return the names of the metrics that are checked for degradation by default."""
    return [metric.name for metric in METRICS.values() if metric.checked_by_default]


def get_primary_metric(metric_names: Container[str]) -> Metric:
    """Return the first registered `primary` metric among a task's `metric_names`."""
    return next(metric for metric in METRICS.values() if metric.primary and metric.name in metric_names)


def list_key_metrics() -> list[str]:
    """Return the names of the metrics that appear in short tables."""
    return [metric.name for metric in METRICS.values() if metric.is_key_metric]
