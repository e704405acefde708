"""Selects and orders the content of the portfolio page and of a model's page."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from monitor.core.formatting import capitalize_first
from monitor.core.periods import format_period_range
from monitor.metrics import METRICS
from monitor.reporting.sections import EVENT_RATE
from monitor.reporting.templating import format_reason
from monitor.schemas.alerts import AlertEvent
from monitor.schemas.overview import ModelOverview
from monitor.schemas.report import TrendPoint
from monitor.schemas.result import SEVERITY, Alert, Level
from monitor.schemas.sample import SampleMetrics
from monitor.schemas.status import ModelStatus, PeriodStatus
from monitor.tasks import get_task
from monitor.tasks.settings import TaskName

SUMMARY_METRIC_COUNT = 3
_MAX_TIMELINE_PERIODS = 24
_MAX_LOGGED_EVENTS = 200


class TimelineRow(NamedTuple):
    """One check and subject over the periods of the timeline."""

    alert: Alert  # the newest
    levels: list[Level | None]  # for each period
    periods: str  # those with the alert, in words
    is_open: bool


class NewestEvidence(NamedTuple):
    """The outcome that is known for the newest period."""

    horizon: str | None  # None for the model's own outcome
    points: Sequence[TrendPoint]
    latest: TrendPoint | None  # the newest of `points` with a verdict


def select_newest_evidence(overview: ModelOverview) -> NewestEvidence:
    """Return the model's own outcome, unless a horizon has a verdict for a later period.

    A horizon never replaces the figures of a period that makes the model amber or red.
    """
    status = overview.status
    alerting = overview.get_point(status.headline_period) if status.status in ("amber", "red") else None
    for point in reversed(overview.points):
        if point.has_verdict or (alerting and alerting.has_verdict):
            break
        if name := next((name for name, each in point.horizons.items() if each.has_verdict), None):
            points = [each.horizons[name] for each in overview.points if name in each.horizons]
            return NewestEvidence(name, points, point.horizons[name])
    return NewestEvidence(None, overview.points, overview.get_point(overview.status.latest_outcomes))


def select_sections(overview: ModelOverview) -> dict[str, str]:
    """Return the title of each applicable section of a model's page, by the name of its template in `model/`."""
    newest = overview.newest_result
    sections = (
        ("alerts", "Open alerts", overview.status.alerts),
        ("trend", "Over time", overview.points),
        ("horizons", "Horizons and vintages", newest and newest.horizons),
        ("windows", "Windows", newest and newest.windows),
        ("grades", "Grades", newest and newest.grades),
        ("versions", "Model versions", newest and newest.model_version),
        ("timeline", "Alert timeline", overview.alert_records or build_timeline(overview)),
        ("signoffs", "Sign-offs", overview.revisions),
        ("development", "Development validation", overview.newest_result),
    )
    return {name: title for name, title, applies in sections if applies}


def list_summary_metrics(task: TaskName) -> list[str]:
    """Return the task's metrics for a summary table: those that are checked by default, then other key metrics."""
    metrics = [
        metric
        for metric in METRICS.values()
        if metric.name in get_task(task).metric_names and metric.is_key_metric and not metric.required_option
    ]
    metrics.sort(key=lambda metric: not metric.checked_by_default)
    return [metric.name for metric in metrics[:SUMMARY_METRIC_COUNT]]


def list_heading_metrics(overviews: Sequence[ModelOverview]) -> list[str]:
    """Return the metrics of the most common task, which head the summary table's columns."""
    ((task, _),) = Counter(overview.task for overview in overviews).most_common(1)
    return list_summary_metrics(task)


def list_shown_metrics(overviews: Sequence[ModelOverview]) -> list[str]:
    """Return every metric in the summary table, starting with those that head its columns."""
    names = (name for overview in overviews for name in list_summary_metrics(overview.task))
    return list(dict.fromkeys([*list_heading_metrics(overviews), *names]))


def list_timeline_periods(overview: ModelOverview) -> Sequence[PeriodStatus]:
    """Return the recent periods, extended by those that await outcomes."""
    lag = len(overview.status.awaited) if overview.status.latest_outcomes else 0
    return overview.status.periods[-(_MAX_TIMELINE_PERIODS + lag) :]


def build_timeline(overview: ModelOverview) -> list[TimelineRow]:
    """Return a row for each alert of the recent periods: the open ones first, then the worst and the newest."""
    periods, open_keys = list_timeline_periods(overview), {alert.key for alert in overview.status.alerts}
    alerts_by_key: dict[str, dict[str, Alert]] = {}
    for status in reversed(periods):
        for alert in status.alerts:
            alerts_by_key.setdefault(alert.key, {})[status.period] = alert
    rows = []
    for key, alerts in alerts_by_key.items():
        runs = itertools.groupby((status.period for status in periods), alerts.__contains__)
        ranges = ", ".join(format_period_range(list(labels)) for has_alert, labels in runs if has_alert)
        levels = [alerts[status.period].level if status.period in alerts else None for status in periods]
        rows.append(TimelineRow(next(iter(alerts.values())), levels, ranges, key in open_keys))
    return sorted(rows, key=lambda row: (not row.is_open, -SEVERITY[row.alert.level]))


def list_logged_events(overview: ModelOverview) -> list[tuple[AlertEvent, Alert]]:
    """Return the latest events of the model's alerts, newest first."""
    events = [(event, record.alert) for record in overview.alert_records for event in record.history]
    return sorted(events, key=lambda item: item[0].happened_at, reverse=True)[:_MAX_LOGGED_EVENTS]


def list_development_metrics(test: SampleMetrics) -> list[str]:
    return [name for name in test.metrics if METRICS[name].is_key_metric or name == EVENT_RATE]


def format_reason_sentence(status: ModelStatus) -> str:
    """Return the reason for the model's status as a sentence. A feature's name at its start keeps its case."""
    reason = format_reason(status)
    return next((alert.sentence for alert in status.alerts if alert.message == reason), f"{capitalize_first(reason)}.")
