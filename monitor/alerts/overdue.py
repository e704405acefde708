"""Alerts for scores and outcomes that have not arrived by their deadline."""

import itertools
import statistics
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta

from monitor.alerts.deadlines import Deadlines
from monitor.config.model import NO_DEADLINE
from monitor.core import periods
from monitor.schemas.result import Alert, Level
from monitor.schemas.status import PeriodStatus

# A gap in history that is older than this many periods raises no alert.
_RECENT_PERIOD_COUNT = 12
_SKIPPED_ALERT_PERIOD_COUNT = 3
_SCORES_ADVICE = "Check the job that scores and exports customers, and the path in periods."
_OUTCOMES_ADVICE = "Check the job that exports outcomes, and the path in outcomes."


def find_overdue_deliveries(
    deadlines: Deadlines,
    statuses: Sequence[PeriodStatus],
    rejected_periods: Collection[str],
    first_run: date,
    today: date,
    horizon_deadlines: Mapping[str, Deadlines] | None = None,
) -> list[Alert]:
    """Return the alerts for overdue scores and outcomes.

    Parameters
    ----------
    deadlines
        The model's default deadlines. `overdue_after` and `outcomes_overdue_after` replace them.
    statuses
        The evaluated periods, oldest first.
    rejected_periods
        Periods whose file arrived and was rejected, which is an alert already.
    first_run, today
        The dates of the model's first run and of this one.
    horizon_deadlines
        The deadlines of each horizon's outcomes.
    """
    model, alerts = deadlines.model, []
    # A few misdated rows are not a delivery of their period.
    delivered = (status.period for status in statuses if status.evidence != "insufficient" or status.assessed)
    arrived = sorted({*rejected_periods, *delivered})
    if model.overdue_after is None:
        stopped = _find_stopped_feed(deadlines, arrived, first_run, today)
        alerts = [*stopped, *_find_skipped_periods(deadlines, arrived, today)]
        # One cause gets one alert: the outcomes usually stop with the scores.
        if stopped and model.outcomes_overdue_after is None:
            return stopped
    elif model.overdue_after != NO_DEADLINE:
        alerts = _find_missing_periods(deadlines, model.overdue_after, arrived, today)
    alerts += _find_overdue_outcomes(deadlines, statuses, today)
    for name, horizon in (horizon_deadlines or {}).items():
        horizon_statuses = [status.horizons[name] for status in statuses if name in status.horizons]
        alerts += [
            replace(alert, message=f"at the {name} horizon, {alert.message}", horizon=name)
            for alert in _find_overdue_outcomes(horizon, horizon_statuses, today)
        ]
    return alerts


def _find_overdue_outcomes(deadlines: Deadlines, statuses: Sequence[PeriodStatus], today: date) -> list[Alert]:
    timeout = deadlines.model.outcomes_overdue_after
    if timeout is None:
        return _find_pending_outcomes(deadlines, statuses, today)
    return [] if timeout == NO_DEADLINE else _find_incomplete_outcomes(deadlines, timeout, statuses, today)


def _find_stopped_feed(deadlines: Deadlines, arrived: Sequence[str], first_run: date, today: date) -> list[Alert]:
    """Return one alert, however long the feed is silent, if the period after the newest is past its deadline."""
    if arrived:
        expected = _predict_next_period(arrived)
        evidence = f"the newest scores are those of {arrived[-1]}, so the results are stale"
    else:
        expected = periods.get_period(first_run, deadlines.model.frequency)
        evidence = "no scores have arrived yet"
    if today < (deadline := deadlines.get_scores_deadline(expected)):
        return []
    advice = (
        f"They were due before {deadline}. {_SCORES_ADVICE} "
        f'If the feed is slower, set overdue_after; if it has ended, set it to "{NO_DEADLINE}".'
    )
    return [Alert("overdue_file", "red", f"the scores for {expected} are overdue: {evidence}", advice, expected)]


def _find_skipped_periods(deadlines: Deadlines, arrived: Sequence[str], today: date) -> list[Alert]:
    """Return an amber alert for each recent gap that exceeds all of the feed's earlier gaps by the grace period."""
    recent = arrived[-_RECENT_PERIOD_COUNT:]
    gaps, alerts = _list_gaps(recent), []
    for index in range(max(1, len(gaps) - _SKIPPED_ALERT_PERIOD_COUNT), len(gaps)):
        expected = _predict_next_period(recent[: index + 1])
        if gaps[index] > max(gaps[:index]) + deadlines.grace_period and today >= deadlines.get_scores_deadline(
            expected
        ):
            message = f"the scores for {expected} never came: the next are those of {recent[index + 1]}"
            advice = f"Supply them if they exist. This alert resolves after {_SKIPPED_ALERT_PERIOD_COUNT} more periods."
            alerts.append(Alert("overdue_file", "amber", message, advice, expected))
    return alerts


def _list_gaps(labels: Sequence[str]) -> list[timedelta]:
    return [later - earlier for earlier, later in itertools.pairwise(map(periods.get_start_date, labels))]


def _predict_next_period(arrived: Sequence[str]) -> str:
    """Return the period after the newest, at the feed's usual spacing. A campaign may run every third month."""
    recent = arrived[-_RECENT_PERIOD_COUNT:]
    gaps = _list_gaps(recent)
    # Two gaps are needed to tell a spacing from one missed delivery.
    gap = statistics.median_low(gaps) if len(gaps) > 1 else timedelta()
    start, end = periods.get_start_date(recent[-1]), periods.get_end_date(recent[-1])
    return periods.get_period(max(end, start + gap + (end - start) / 2), periods.get_frequency(recent[-1]))


def _find_missing_periods(deadlines: Deadlines, timeout: str, arrived: Sequence[str], today: date) -> list[Alert]:
    """Return an alert for each period since the first that has no scores `timeout` after its end."""
    frequency = deadlines.model.frequency
    running = periods.get_period(today - periods.parse_duration(timeout), frequency)
    last_due = periods.get_period(periods.get_start_date(running) - timedelta(days=1), frequency)
    due = list(
        itertools.takewhile(lambda period: period <= last_due, periods.iterate_periods(min(arrived, default=last_due)))
    )
    return [
        Alert(
            "overdue_file",
            "red",
            f"the scores for {period} are overdue: none had come {timeout} after the period's end",
            _SCORES_ADVICE,
            period,
        )
        for period in due[-_RECENT_PERIOD_COUNT:]
        if period not in arrived
    ]


def _find_pending_outcomes(deadlines: Deadlines, statuses: Sequence[PeriodStatus], today: date) -> list[Alert]:
    """Return an alert for each period without outcomes at its deadline: amber if a later period has them."""
    due = [status for status in statuses if today >= deadlines.get_outcomes_deadline(status.period)]
    newest_complete = max((status.period for status in statuses if status.outcomes == "complete"), default="")
    return [
        _build_outcomes_alert(status, "red" if status.period > newest_complete else "amber")
        for status in due[-_RECENT_PERIOD_COUNT:]
        if status.outcomes == "pending" and not _has_alert(status, "no_rows")
    ]


def _find_incomplete_outcomes(
    deadlines: Deadlines, timeout: str, statuses: Sequence[PeriodStatus], today: date
) -> list[Alert]:
    """Return an alert for each period whose outcomes are incomplete `timeout` after the end of its window."""
    window, latest_end = deadlines.model.outcome_window, today - periods.parse_duration(timeout)
    due = [status for status in statuses if periods.has_elapsed(status.period, window, latest_end)]
    return [
        _build_outcomes_alert(status, "red")
        for status in due[-_RECENT_PERIOD_COUNT:]
        if status.outcomes != "complete" or _has_alert(status, "coverage")
    ]


def _has_alert(status: PeriodStatus, check: str) -> bool:
    return any(alert.check == check for alert in status.alerts)


def _build_outcomes_alert(status: PeriodStatus, level: Level) -> Alert:
    amount = "none" if status.outcomes == "pending" else "too few"
    message = f"the outcomes for {status.period} are overdue: {amount} have come"
    return Alert("overdue_outcomes", level, message, _OUTCOMES_ADVICE, status.period)
