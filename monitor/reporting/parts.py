"""Selects the content of the sections on horizons, vintages, windows, model versions and the approval rate."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from monitor.core.periods import count_periods
from monitor.core.windows import CALENDAR_WINDOWS
from monitor.reporting import charts
from monitor.reporting.chart_layout import Chart, Series
from monitor.reporting.sections import EVENT_RATE
from monitor.schemas.report import TrendPoint
from monitor.schemas.result import MetricComparison, ResultDocument, WindowResult

_MAX_CALENDAR_WINDOWS = 4
_MAX_COHORTS = 24


class Outcome(NamedTuple):
    """A model's own outcome, or that of a horizon."""

    horizon: str | None
    column: str
    window: str | None

    @property
    def months_on_book(self) -> float | None:
        """The length of the window, to the nearest quarter of a month."""
        return None if self.window is None else round(4 * count_periods(self.window, "month")) / 4

    @property
    def label(self) -> str:
        return f"{self.column} at {self.window}" if self.window else self.column

    def select_point(self, point: TrendPoint) -> TrendPoint | None:
        return point if self.horizon is None else point.horizons.get(self.horizon)

    def select_window(self, window: WindowResult) -> WindowResult | None:
        return window if self.horizon is None else window.horizons.get(self.horizon)


class Cohort(NamedTuple):
    period: str
    rates: list[MetricComparison | None]  # for each outcome; None until it is complete


class WindowRow(NamedTuple):
    name: str
    outcome: Outcome
    window: WindowResult


class VersionRun(NamedTuple):
    """Consecutive periods that one model version mostly scored."""

    label: str
    points: list[TrendPoint]

    @property
    def latest_assessed(self) -> TrendPoint | None:
        return next((point for point in reversed(self.points) if point.has_verdict), None)


def list_outcomes(result: ResultDocument) -> list[Outcome]:
    """Return the model's outcomes, the earliest first."""
    results = [*result.horizons.items(), (None, result)]
    outcomes = (Outcome(name, each.settings["outcome"], each.settings.get("outcome_window")) for name, each in results)
    return sorted(outcomes, key=lambda outcome: (outcome.window is None, outcome.months_on_book))


def list_horizon_points(points: Sequence[TrendPoint], horizon: str) -> list[TrendPoint]:
    return [point.horizons[horizon] for point in points if horizon in point.horizons]


def list_cohorts(points: Sequence[TrendPoint], outcomes: Sequence[Outcome]) -> list[Cohort]:
    """Return the recent periods that have an event rate for any of `outcomes`, oldest first."""

    def get_rate(point: TrendPoint | None) -> MetricComparison | None:
        rate = point.changes.get(EVENT_RATE) if point and point.has_verdict else None
        return rate if rate and rate.value is not None else None

    cohorts = (Cohort(point.period, [get_rate(each.select_point(point)) for each in outcomes]) for point in points)
    return [cohort for cohort in cohorts if any(cohort.rates)][-_MAX_COHORTS:]


def list_baseline_rates(result: ResultDocument, outcomes: Sequence[Outcome]) -> list[float | None]:
    results = (result if each.horizon is None else result.horizons[each.horizon] for each in outcomes)
    return [each.changes[EVENT_RATE].baseline for each in results]


def build_vintage_chart(cohorts: Sequence[Cohort], result: ResultDocument, outcomes: Sequence[Outcome]) -> Chart:
    """Return each cohort's cumulative event rate by months on book. The newest at each age is highlighted."""

    def list_points(rates: Sequence[float | None]) -> tuple[list[float], list[float]]:
        ages = (outcome.months_on_book for outcome in outcomes)
        known = [(age, rate) for age, rate in zip(ages, rates, strict=True) if age is not None and rate is not None]
        return [0.0, *(age for age, _ in known)], [0.0, *(rate for _, rate in known)]

    lines = [list_points([rate.value if rate else None for rate in cohort.rates]) for cohort in cohorts]
    newest = {x[-1]: (x, y) for x, y in lines}.values()
    series = [
        *(Series("Earlier cohorts", "cohort", *line) for line in lines if line not in newest),
        Series("Baseline", "reference", *list_points(list_baseline_rates(result, outcomes))),
        *(Series("Newest cohort of each age", "period", x, y, markers=["green"] * len(x)) for x, y in newest),
    ]
    return Chart("Vintage curves", series, "Months on book", as_percent=(False, True), from_zero=True)


def list_window_rows(points: Sequence[TrendPoint], outcomes: Sequence[Outcome]) -> list[WindowRow]:
    """Return for each window and outcome the latest with figures, and the last few of a calendar window.

    A window is listed without figures only if none of its kind has any yet.
    """
    rows = []
    for name, outcome in itertools.product(points[-1].windows, outcomes):
        windows = [
            each for point in points if name in point.windows and (each := outcome.select_window(point.windows[name]))
        ]
        by_label = {window.label: window for window in windows if window.outcomes != "pending"}
        shown = list(by_label.values())[-(_MAX_CALENDAR_WINDOWS if name in CALENDAR_WINDOWS else 1) :] or windows[-1:]
        rows += [WindowRow(name, outcome, window) for window in reversed(shown)]
    return rows


def list_own_windows(result: ResultDocument, outcomes: Sequence[Outcome]) -> list[WindowRow]:
    """Return the windows of `result` that have figures."""
    pairs = itertools.product(result.windows.items(), outcomes)
    windows = ((name, outcome, outcome.select_window(window)) for (name, window), outcome in pairs)
    return [WindowRow(name, outcome, window) for name, outcome, window in windows if window and window.sample.labelled]


def list_version_runs(points: Sequence[TrendPoint]) -> list[VersionRun]:
    """Return the runs of periods by model version, the newest first."""
    runs = itertools.groupby(points, lambda point: point.model_version)
    return [VersionRun(label, list(members)) for label, members in runs if label is not None][::-1]


def build_approval_chart(points: Sequence[TrendPoint]) -> Chart:
    rates = [point.approval_rate or MetricComparison(None, None, None) for point in points]
    markers = [rate.reading or "green" for rate in rates]
    series = [
        charts.build_step_series("Baseline", "baseline", [rate.baseline for rate in rates]),
        Series("Approved", "period", range(len(points)), [rate.value for rate in rates], markers=markers),
    ]
    return charts.build_period_chart("Approval rate", series, points, as_percent=True)
