"""The sequential test, on constructed series and through the checks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.alert_quality import RANKING_METRICS, REFERENCE, Simulation
from benchmarks.lasting_changes import SEASONS, simulate_alerts, simulate_recurring_customers
from monitor.checks.sequential import CusumTest, DesignEffects
from monitor.checks.significance import MetricDegradation
from monitor.config import CheckConfig
from monitor.metrics.sketches import count_by_bucket, estimate_design_effect

CUSUM = CusumTest(threshold=4.0, cap=6.0)


def detect_change(amounts, variance=0.02, baseline_variance=0.0, design_effects=None):
    """With the defaults, a period adds 10 * (amount - 0.1) to the sum."""
    history = {
        f"{index:02}": MetricDegradation(1.0, -1, amount, 0.0, 50, variance, baseline_variance)
        for index, amount in enumerate(amounts)
    }
    return CUSUM.detect_change(history, 0.1, design_effects or DesignEffects())


def test_detect_change_reports_the_periods_since_the_sum_was_last_zero():
    assert detect_change([0.2, -0.1, 0.25, 0.2]) is None
    change = detect_change([0.2, -0.1, 0.25, 0.2, 0.3])
    assert (change.first_period, change.period_count) == ("02", 3)
    assert change.degradation.relative == pytest.approx(0.25)


def test_detect_change_outlasts_one_healthy_period_but_not_three():
    assert [bool(detect_change([0.3] * 20 + [0.0] * count)) for count in (0, 1, 3)] == [True, True, False]


def test_detect_change_ends_at_a_significantly_better_period():
    assert detect_change([1.0, 1.0])
    assert detect_change([1.0, 1.0, 0.05]) is None


def test_detect_change_needs_more_evidence_from_recurring_customers():
    assert detect_change([0.3] * 6)
    assert detect_change([0.3] * 6, design_effects=DesignEffects(periods=12)) is None


def test_detect_change_ignores_an_offset_within_the_baselines_error():
    assert detect_change([0.2] * 36)
    assert detect_change([0.2] * 36, baseline_variance=0.1**2) is None
    assert detect_change([0.2] * 36, baseline_variance=12 * 0.03**2) is None


@given(st.lists(st.floats(-0.5, 1.0), min_size=1, max_size=36))
def test_detect_change_reports_only_changes_above_the_allowance(amounts):
    change = detect_change(amounts)
    assert change is None or np.mean(amounts[-change.period_count :]) == pytest.approx(change.degradation.amount)
    assert change is None or change.degradation.relative > 0.1


@pytest.mark.parametrize("window", [1, 3, 12])
def test_estimate_design_effect_matches_the_rows_per_id(window):
    cohorts = np.random.default_rng(window).random((35, 20))
    periods = [cohorts[month : month + window].ravel() for month in range(24)]
    row_counts = np.unique(np.concatenate(periods), return_counts=True)[1]
    estimate = estimate_design_effect([count_by_bucket(ids, np.ones(len(ids))) for ids in periods])
    assert estimate == pytest.approx((row_counts**2).sum() / row_counts.sum(), rel=0.25)


def test_ranking_alert_stays_on_during_a_lasting_fall_and_ends_after_it():
    months = [REFERENCE.apply_decay(0.25)] * 16 + [REFERENCE] * 8
    has_alerts = simulate_alerts(months, RANKING_METRICS, 4, np.random.default_rng(0))
    assert has_alerts[:, 8:16].mean() > 0.85
    assert has_alerts[:, -2:].mean() < 0.2


def test_checks_on_overlapping_outcome_windows_stay_quiet():
    assert simulate_recurring_customers(6, np.random.default_rng(0), month_count=16).mean() < 0.03


def test_calibration_lasting_rise_in_small_periods_names_its_start():
    simulation = Simulation.from_population(REFERENCE, np.random.default_rng(0))
    for _ in range(12):
        result = simulation.evaluate_next_period(REFERENCE.scale_event_rate(1.35), 1250)
    (alert,) = (alert for alert in result.alerts if alert.check == "calibration")
    assert "since 2020-0" in alert.message
    assert "more events than expected" in alert.message


@pytest.mark.parametrize(
    ("months", "checks", "is_note"),
    [
        (SEASONS + SEASONS[:4], {}, True),
        (SEASONS + SEASONS[:4], {"calibration": CheckConfig(amber=0.2)}, False),
        ([SEASONS[3]] * 16, {}, False),
        ([REFERENCE] * 15 + [SEASONS[3]], {}, False),
    ],
    ids=["seasonal", "configured", "lasting", "new"],
)
def test_calibration_shift_is_a_note_only_if_it_is_seasonal(months, checks, is_note):
    simulation = Simulation.from_population(REFERENCE, np.random.default_rng(0))
    simulation.model.checks.update(checks)
    for population in months:
        result = simulation.evaluate_next_period(population, 50_000)
    assert [note.check for note in result.notes] == ["calibration"] * is_note
    assert any(alert.check == "calibration" for alert in result.alerts) != is_note
    assert result.observed_to_expected.value == pytest.approx(1.3, abs=0.12)


def test_small_portfolio_is_pending_until_its_periods_together_are_conclusive():
    simulation = Simulation.from_population(REFERENCE, np.random.default_rng(0))
    statuses = [simulation.evaluate_next_period(REFERENCE, 300).status for _ in range(12)]
    assert statuses[0] == "pending"
    assert "green" in statuses[3:]
