"""Deadlines and overdue alerts, from simulated arrivals."""

import itertools
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.alerts.deadlines import Deadlines
from monitor.alerts.overdue import find_overdue_deliveries
from monitor.config import ModelConfig
from monitor.core import periods
from monitor.schemas.status import Arrival, PeriodStatus

FREQUENCIES = ("day", "week", "month", "quarter")


def build_deadlines(arrivals, **settings):
    model = ModelConfig(score="score", outcome="churn", test="test.csv", periods="*.csv", **settings)
    return Deadlines(model, sorted(arrivals, key=lambda arrival: (arrival.arrived_on, arrival.period)))


def find_alerts(arrivals, today, **settings):
    today = date.fromisoformat(str(today))
    deadlines = build_deadlines([arrival for arrival in arrivals if arrival.arrived_on <= today], **settings)
    coverage = {arrival.period: arrival.coverage for arrival in deadlines.arrivals}
    statuses = [
        PeriodStatus("churn", period, "green", "complete" if coverage[period] else "pending", "", (), ())
        for period in sorted(coverage)
    ]
    return find_overdue_deliveries(deadlines, statuses, (), date(2026, 1, 20), today)


def find_keys(arrivals, today, **settings):
    return [alert.key for alert in find_alerts(arrivals, today, **settings)]


def deliver(period, lag_days, coverage=1.0):
    return Arrival(period, periods.get_end_date(period) + timedelta(days=lag_days), coverage)


def list_periods(count, frequency="month"):
    return list(itertools.islice(periods.iterate_periods(periods.get_period(date(2026, 1, 1), frequency)), count))


@given(st.sampled_from(FREQUENCIES), st.integers(0, 8), st.lists(st.integers(0, 3), min_size=8, max_size=8))
def test_feed_with_lagged_outcomes_and_late_files_raises_nothing(frequency, outcome_lag_periods, delays):
    labels = list_periods(len(delays) + outcome_lag_periods, frequency)
    scores = [deliver(period, 1 + delay, 0.0) for period, delay in zip(labels, delays, strict=False)]
    outcomes = [
        Arrival(period, deliver(labels[index + outcome_lag_periods], 1 + delays[-index] + 3).arrived_on, 1.0)
        for index, period in enumerate(labels[: len(delays)])
    ]
    first_day, last_day = min(each.arrived_on for each in scores), max(each.arrived_on for each in scores)
    for offset in range(0, (last_day - first_day).days + 1, 1 if frequency == "day" else 3):
        today = first_day + timedelta(days=offset)
        alerts = find_keys(scores + outcomes, today, frequency=frequency)
        # Until outcomes have shown their lag, it is taken to be at most a year.
        assert alerts == [] or (frequency == "quarter" and outcome_lag_periods > 4), today


@given(st.sampled_from(FREQUENCIES), st.integers(0, 60), st.integers(2, 8), st.integers(0, 500))
def test_stopped_feed_raises_one_alert_that_does_not_change(frequency, lag_days, period_count, silent_days):
    *labels, missing = list_periods(period_count + 1, frequency)
    arrivals = [deliver(period, lag_days) for period in labels]
    usual_date = deliver(missing, lag_days).arrived_on
    assert find_keys(arrivals, usual_date + timedelta(days=3), frequency=frequency) == []
    first, later = (
        find_alerts(arrivals, usual_date + timedelta(days=45 + days), frequency=frequency) for days in (0, silent_days)
    )
    assert [(alert.key, alert.level) for alert in first] == [(f"overdue_file:{missing}", "red")]
    assert later == first


def test_backfill_of_old_periods_is_not_taken_for_the_usual_lag():
    arrivals = [Arrival(period, date(2026, 11, 1), 1.0) for period in list_periods(2)]
    assert find_keys(arrivals, "2026-11-01") == ["overdue_file:2026-03"]


def test_feed_of_every_third_month_is_due_every_third_month():
    arrivals = [deliver(period, 5) for period in list_periods(9)[::3]]
    assert find_keys(arrivals, "2026-11-26") == []
    assert find_keys(arrivals, "2026-11-27") == ["overdue_file:2026-10"]


def test_feed_that_never_starts_is_overdue_from_the_first_run():
    assert find_keys([], "2026-03-03") == []
    assert find_keys([], "2026-03-04") == ["overdue_file:2026-01"]


def test_outcomes_that_stop_are_red_and_a_skipped_period_is_amber():
    scores = [deliver(period, 5, 0.0) for period in list_periods(9)]
    outcomes = [deliver(period, 65) for period in ("2026-01", "2026-02", "2026-04", "2026-05")]
    alerts = find_alerts(scores + outcomes, "2026-10-06")
    assert [(alert.subject, alert.level) for alert in alerts] == [("2026-03", "amber"), ("2026-06", "red")]


@pytest.mark.parametrize(("window", "deadline"), [("2 months", "2026-05-02"), (None, "2027-03-05")])
def test_outcomes_that_never_come_are_overdue(window, deadline):
    arrivals = [deliver(period, 5, 0.0) for period in list_periods(15)]
    assert find_keys(arrivals, date.fromisoformat(deadline) - timedelta(days=1), outcome_window=window) == []
    assert find_keys(arrivals, deadline, outcome_window=window) == ["overdue_outcomes:2026-01"]


def test_partial_outcomes_are_final_once_they_stop_arriving():
    deadlines = build_deadlines([deliver("2026-01", 5, 0.0), deliver("2026-01", 35, 0.5), deliver("2026-01", 65, 0.9)])
    assert deadlines.is_window_closed("2026-01", date(2026, 5, 28)) is None
    assert deadlines.is_window_closed("2026-01", date(2026, 5, 29)) is True


def test_backfilled_partial_outcomes_stay_open_while_older_periods_took_longer():
    coverages = {period: min(1.0, (14 - index) / 12) for index, period in enumerate(list_periods(12))}
    deadlines = build_deadlines([Arrival(period, date(2027, 1, 5), share) for period, share in coverages.items()])
    assert {deadlines.is_window_closed(period, date(2027, 1, 5)) for period in coverages} == {None}


@pytest.mark.parametrize(
    ("frequency", "arrived", "today", "missing"),
    [
        ("month", ["2026-01"], "2026-03-05", []),
        ("month", ["2026-01"], "2026-03-06", ["2026-02"]),
        ("month", ["2026-01", "2026-03"], "2026-05-06", ["2026-02", "2026-04"]),
        ("month", ["2024-01", *(f"2025-{month:02}" for month in range(1, 13))], "2026-01-06", []),
        ("month", [], "2026-03-06", ["2026-02"]),
        ("month", ["2026-06"], "2026-03-06", []),
        ("quarter", ["2025-Q3"], "2026-01-06", ["2025-Q4"]),
        ("week", ["2026-W52"], "2027-01-09", ["2026-W53"]),
        ("day", ["2026-02-27"], "2026-03-06", ["2026-02-28"]),
    ],
)
def test_overdue_after_applies_as_written(frequency, arrived, today, missing):
    arrivals = [Arrival(period, date(2024, 1, 1), 1.0) for period in arrived]
    alerts = find_alerts(arrivals, today, frequency=frequency, overdue_after="5 days")
    assert [alert.subject for alert in alerts] == missing


def test_outcomes_overdue_after_counts_from_the_end_of_the_window():
    settings = {"outcome_window": "2 months", "outcomes_overdue_after": "10 days", "overdue_after": "never"}
    arrivals = [deliver("2026-01", 5), deliver("2026-02", 5, 0.0), deliver("2026-03", 5, 0.0)]
    assert find_keys(arrivals, "2026-05-10", **settings) == []
    assert find_keys(arrivals, "2026-05-11", **settings) == ["overdue_outcomes:2026-02"]


def test_deadlines_set_to_never_raise_nothing():
    settings = {"overdue_after": "never", "outcomes_overdue_after": "Never"}
    assert find_keys([deliver("2020-01", 5, 0.0)], "2030-01-01", **settings) == []


def test_skipped_period_is_amber_until_three_more_have_arrived():
    arrivals = [deliver(period, 5) for period in list_periods(8) if period != "2026-04"]
    assert [(alert.key, alert.level) for alert in find_alerts(arrivals, "2026-06-06")] == [
        ("overdue_file:2026-04", "amber")
    ]
    assert find_keys(arrivals, "2026-08-06") == ["overdue_file:2026-04"]
    assert find_keys(arrivals, "2026-09-06") == []


def test_weekends_and_holidays_are_not_skipped_periods():
    weekdays = [day for day in list_periods(40, "day") if date.fromisoformat(day).weekday() < 5]
    arrivals = [deliver(day, 1) for day in weekdays if day != "2026-01-19"]
    assert not any(find_keys(arrivals, arrival.arrived_on, frequency="day") for arrival in arrivals)


def test_outcomes_in_quarterly_batches_raise_nothing():
    labels = list_periods(15)
    scores = [deliver(period, 5, 0.0) for period in labels]
    outcomes = [
        Arrival(period, deliver(labels[index // 3 * 3 + 2], 35).arrived_on, 1.0) for index, period in enumerate(labels)
    ]
    assert not any(find_keys(scores + outcomes, arrival.arrived_on + timedelta(days=22)) for arrival in scores)


def test_outcomes_deadline_after_labelled_backfill_allows_lag_and_still_expires():
    labels = list_periods(21)
    backfill = [Arrival(period, date(2026, 7, 5), 1.0) for period in labels[:6]]
    scores = [deliver(period, 4, 0.0) for period in labels[6:]]
    outcomes = [deliver(period, 96) for period in labels[6:]]
    assert not any(find_keys(backfill + scores + outcomes, arrival.arrived_on) for arrival in scores)
    assert find_keys(backfill + scores, "2027-09-01") == []
    assert find_keys(backfill + scores, "2027-09-02") == ["overdue_outcomes:2026-07"]


def test_outcomes_deadline_after_single_recent_labelled_period_uses_its_lag():
    arrivals = [deliver("2026-01", 4), deliver("2026-02", 4, 0.0)]
    assert find_keys(arrivals, "2026-03-26") == ["overdue_outcomes:2026-02"]


@pytest.mark.parametrize("history", [[], ["2025-11", "2025-12"]])
def test_scores_deadline_after_slow_first_delivery_uses_its_lag(history):
    first = deliver("2026-01", 38)
    arrivals = [*(Arrival(period, first.arrived_on, 1.0) for period in history), first]
    assert find_keys(arrivals, "2026-04-28") == []
    assert find_keys(arrivals, "2026-04-29") == ["overdue_file:2026-02"]


@pytest.mark.parametrize(("lag_days", "expected"), [(58, []), (59, ["overdue_file:2026-02"])])
def test_first_delivery_after_next_default_deadline_is_stale(lag_days, expected):
    first = deliver("2026-01", lag_days)
    assert find_keys([first], first.arrived_on) == expected


def test_single_stale_delivery_after_timely_first_does_not_become_usual_lag():
    arrivals = [deliver("2026-01", 4), deliver("2026-02", 100), deliver("2026-03", 100)]
    assert find_keys(arrivals, arrivals[1].arrived_on) == ["overdue_file:2026-03"]
    assert find_keys(arrivals, arrivals[2].arrived_on) == []
