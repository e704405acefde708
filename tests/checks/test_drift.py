"""Drift sets the status only where it can harm the model."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import drift_policy
from monitor.core.periods import PERIODS_PER_YEAR, get_period, get_period_year_earlier
from tests.support import MailServer, Project, make_customers


def make_period(seed, *, has_outcomes=True, row_count=4000, **options):
    table = make_customers(row_count, seed, **options)
    return table if has_outcomes else table.drop(columns="churn")


def run_periods(project, *tables):
    """Run `tables` as consecutive months, and return the last result."""
    periods = pd.period_range("2024-01", periods=len(tables), freq="M").astype(str)
    for period, table in zip(periods, tables, strict=True):
        project.write_file(f"periods/{period}.csv", table)
    project.run()
    return project.read_result(periods[-1])


def list_subjects(findings):
    return [finding["subject"] for finding in findings]


def shift_unused_feature(table):
    return table.assign(plan=table.plan.mask(table.id % 2 == 0, "basic"))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_feature_psi_unused_feature_is_a_note_in_result_report_and_mail(project):
    server = MailServer().start()
    project.configure(email=server.build_settings())
    result = run_periods(project, shift_unused_feature(make_period(1)))
    server.stop()
    assert (result["status"], list_subjects(result["notes"])) == ("green", ["plan"])
    assert result["drift"]["features"]["plan"]["reading"] == "noted"
    assert result["diagnosis"]["causes"] == []
    bodies = [server.messages[0].get_body([subtype]).get_content() for subtype in ("plain", "html")]
    for text in (project.read_report("2024-01"), *bodies):
        assert "but has little effect on the score." in text


@pytest.mark.parametrize(
    ("settings", "expected"), [({"amber": 0.1}, "amber"), ({"red": 0.2}, "red"), ({"red": 0.9}, "green")]
)
def test_feature_psi_configured_threshold_applies_as_written(project, settings, expected):
    project.configure_model(checks={"feature_psi": settings})
    assert run_periods(project, shift_unused_feature(make_period(1)))["status"] == expected


def test_feature_psi_note_resolves_the_early_warning(project):
    pending = make_period(1, shift=0.5, has_outcomes=False)
    assert list_subjects(run_periods(project, pending)["alerts"]) == ["tenure"]
    result = run_periods(project, pending, make_period(2, shift=0.5))
    assert (result["status"], list_subjects(result["notes"])) == ("green", ["tenure"])
    assert project.monitor.alerts() == []


@pytest.mark.parametrize(
    ("earlier_options", "expected"),
    [
        ({"shift": 0.5}, []),
        ({"shift": 0.0}, ["tenure"]),
        ({"shift": -0.5}, ["tenure"]),
        ({"shift": 0.5, "signal": 0.3}, ["tenure"]),
        ({"shift": 0.5, "row_count": 100}, ["tenure"]),
    ],
)
def test_feature_psi_pending_period_needs_earlier_outcomes_under_similar_drift(project, earlier_options, expected):
    result = run_periods(project, make_period(2, **earlier_options), make_period(3, shift=0.5, has_outcomes=False))
    assert list_subjects(alert for alert in result["alerts"] if alert["check"] == "feature_psi") == expected


def test_feature_psi_unit_change_stays_an_alert_while_the_ranking_holds(project):
    result = run_periods(project, *(make_period(seed).eval("tenure = tenure / 100") for seed in (1, 2)))
    assert list_subjects(result["alerts"]) == ["tenure"]
    assert result["diagnosis"]["action"] == "fix the data feed"


@pytest.mark.parametrize(
    ("has_outcomes", "checks", "expected"),
    [(False, None, "red"), (True, None, "amber"), (True, {"score_psi": {"red": 0.25}}, "red")],
)
def test_score_psi_under_a_holding_ranking_is_at_most_amber(project, has_outcomes, checks, expected):
    project.configure_model(checks=checks)
    table = make_period(1, base=-2.8, has_outcomes=has_outcomes, row_count=10_000)
    run_periods(project, table)
    assert project.read_alert_levels("2024-01")["score_psi"] == expected


@pytest.mark.parametrize(("cutoff", "expected"), [(None, ("green", "no action")), (0.3, ("amber", "move the cut-off"))])
def test_score_psi_amber_under_a_holding_ranking_is_a_note_unless_the_flagged_share_moves(project, cutoff, expected):
    project.configure_model(cutoff=cutoff)
    result = run_periods(project, make_period(1, base=-2.42, row_count=10_000))
    assert 0.1 < result["drift"]["score"]["psi"] < 0.25
    assert (result["status"], result["diagnosis"]["action"]) == expected


@pytest.mark.parametrize(("shifts", "is_note"), [((1, 0, 1), True), ((1, 1, 1), False), ((-1, 0, 1), False)])
def test_drift_is_a_note_only_if_it_recurs_after_an_absence(project, shifts, is_note):
    for seed, (period, shift) in enumerate(zip(("2024-01", "2024-07", "2025-01"), shifts, strict=True)):
        project.write_file(f"periods/{period}.csv", make_period(seed, shift=shift, has_outcomes=False))
    project.run()
    findings = project.read_result("2025-01")["notes" if is_note else "alerts"]
    assert {finding["check"] for finding in findings} == {"score_psi", "feature_psi"}


def test_drift_weekly_season_beyond_the_trend_is_a_note(project):
    project.configure_model(frequency="week")
    periods = [get_period(day.date(), "week") for day in pd.date_range("2024-01-01", periods=53, freq="7D")]
    for index in (0, *range(17, 53)):
        table = make_period(index, shift=float(index % 52 == 0), has_outcomes=False, row_count=500)
        project.write_file(f"periods/{periods[index]}.csv", table)
    project.run()
    assert "tenure" in list_subjects(project.read_result(periods[-1])["notes"])


@pytest.mark.parametrize(("frequency", "step"), [("day", "D"), ("week", "7D"), ("month", "MS"), ("quarter", "QS")])
def test_periods_per_year_reaches_the_period_a_year_earlier(frequency, step):
    first, *_, last = pd.date_range("2024-01-01", periods=PERIODS_PER_YEAR[frequency] + 1, freq=step).date
    assert get_period_year_earlier(get_period(last, frequency)) == get_period(first, frequency)


def test_drift_benchmark_unused_seasonal_feature_alerts_only_under_a_fixed_threshold():
    rates, _ = drift_policy.simulate_alert_rates(drift_policy.HARMLESS[1], 1, np.random.default_rng(0))
    assert rates[0, 0] == 0
    assert rates[0, 1] > 0.6
