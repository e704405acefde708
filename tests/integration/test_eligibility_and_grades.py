"""Declined applicants, rating grades, and a probability beside a score in points."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score

import monitor
from tests.lending import GRADES, SETTINGS, configure_scorecard, make_applicants
from tests.support import ALLOW_REPEATS

TEST = make_applicants(8000, seed=1000)
PLAIN = {key: value for key, value in SETTINGS.items() if key not in ("horizons", "outcome_window")}


def compare(period, baseline=TEST, **settings):
    return monitor.compare(baseline, period, id="id", features=["income", "debt"], **PLAIN | settings).result


def list_checks(result):
    return {alert.check: alert.level for alert in result.alerts}


def test_eligible_declined_count_for_drift_but_not_for_coverage_or_performance():
    period = make_applicants(seed=1)
    approved = period.query("approved == 'yes'")
    result = compare(period.fillna({"bad_12m": 0}))
    assert (result.status, result.outcomes, result.data.coverage) == ("green", "complete", 1)
    assert (result.data.labelled, result.data.ineligible) == (len(approved), len(period) - len(approved))
    assert result.changes["auc"].value == pytest.approx(roc_auc_score(approved["bad_12m"], -approved["points"]))
    assert result.approval_rate.value == pytest.approx(len(approved) / len(period))
    assert result.approval_rate.baseline == pytest.approx((TEST["approved"] == "yes").mean())
    assert result.drift.score.psi == pytest.approx(compare(period, eligible=None).drift.score.psi)


def test_eligible_estimated_event_rate_is_that_of_the_approved():
    period = make_applicants(20_000, seed=1)
    estimate = compare(period.drop(columns="bad_12m")).estimates["event_rate"]
    assert estimate.low < period.query("approved == 'yes'")["pd"].mean() < estimate.high < period["pd"].mean()


def test_eligible_baseline_without_declined_is_compared_with_the_approved_only():
    result = compare(make_applicants(seed=1), baseline=TEST.query("approved == 'yes'").drop(columns="approved"))
    assert (result.status, result.approval_rate.baseline) == ("green", None)
    assert result.drift.score.psi < 0.02
    assert "eligible_only" in [finding.kind for finding in result.baseline.findings]


def test_eligible_none_is_a_data_alert():
    result = compare(make_applicants(seed=1).assign(approved="no"))
    assert (result.headline, result.diagnosis.action) == (
        "Red: none of the period's rows is eligible",
        "fix the data feed",
    )


def test_approval_rate_step_alerts_until_it_is_the_recent_level(project):
    configure_scorecard(project, horizons=None, features=["income", "debt"])
    for month in range(1, 7):
        applicants = make_applicants(1500, seed=month, cutoff=560 if month == 1 else 600)
        project.write_file(f"periods/2026-{month:02}.csv", applicants.drop(columns="bad_12m"))
    project.run(as_of="2026-07-05")
    assert [project.read_alert_levels(f"2026-{month:02}") for month in (1, 2, 6)] == [
        {},
        {"approval_rate": "amber"},
        {},
    ]
    assert [note["check"] for note in project.read_result("2026-06")["notes"]] == ["approval_rate"]


def test_grades_are_in_order_of_risk_and_equal_brute_force():
    period = make_applicants(6000, seed=1)
    approved = period.query("approved == 'yes'")
    result = compare(period.assign(rating=" " + period["rating"].str.lower()))
    assert [grade.grade for grade in result.grades] == GRADES
    for grade in result.grades:
        rows = approved[approved["rating"] == grade.grade]
        events, predicted = rows["bad_12m"].sum(), rows["pd"].mean()
        assert (grade.rows, grade.events) == (len(rows), events)
        assert (grade.predicted, grade.observed) == pytest.approx((predicted, events / len(rows)))
        assert grade.jeffreys_p == pytest.approx(stats.beta.cdf(predicted, events + 0.5, len(rows) - events + 0.5))
    shares = approved["rating"].value_counts(normalize=True)
    assert result.grade_concentration.value == pytest.approx((shares**2).sum())


def test_grades_rare_label_is_not_disclosed():
    period = make_applicants(seed=1)
    period.loc[period.query("approved == 'yes'").index[:3], "rating"] = "Mrs Example"
    other = compare(period).grades[-1]
    assert (other.grade, other.rows, other.events, other.predicted) == ("(other)", 3, None, None)


def test_probability_gives_a_points_model_its_calibration():
    period = make_applicants(6000, seed=1)
    approved = period.query("approved == 'yes'")
    result = compare(period)
    bands = result.calibration.bands
    assert sum(band.rows * band.predicted for band in bands) == pytest.approx(approved["pd"].sum())
    assert [band.predicted for band in bands] == sorted((band.predicted for band in bands), reverse=True)
    assert result.changes["brier"].value == pytest.approx(brier_score_loss(approved["bad_12m"], approved["pd"]))
    assert result.changes["log_loss"].value == pytest.approx(log_loss(approved["bad_12m"], approved["pd"]))
    assert not compare(period, probability=None).calibration.bands


def test_probability_understated_at_the_baseline_too_is_an_alert():
    result = compare(make_applicants(seed=1, risk=0.6), baseline=make_applicants(8000, seed=1000, risk=0.6))
    assert list_checks(result) == {"understated_probability": "red"}
    assert result.diagnosis.action == "recalibrate"
    assert not compare(make_applicants(seed=1, risk=-0.6), baseline=make_applicants(8000, seed=1000, risk=-0.6)).alerts


def test_probability_understated_in_one_grade_names_it():
    period = make_applicants(8000, seed=1)
    period.loc[period["rating"] == "AA", "pd"] /= 10
    assert [(alert.check, alert.subject) for alert in compare(period).alerts] == [
        ("understated_probability", "grade AA")
    ]


def test_probability_slightly_understated_in_thin_months_accumulates(project):
    configure_scorecard(project, horizons=None, checks={"calibration": {"enabled": False}})
    for month in range(1, 10):
        project.write_file(f"periods/2025-{month:02}.csv", make_applicants(500, seed=month, risk=0.35))
    alerts = project.run(as_of="2026-12-01").models["churn"].alerts
    assert [alert.check for alert in alerts] == ["understated_probability"]


def test_probability_in_percent_is_an_error_that_names_the_column():
    with pytest.raises(monitor.MonitorError, match=r"column 'pd': a probability is not between 0 and 1"):
        compare(make_applicants(seed=1).eval("pd = pd * 100"))


def test_grade_migration_equals_the_cross_tabulation_of_recurring_ids(project):
    configure_scorecard(project, horizons=None, checks=ALLOW_REPEATS)
    months = [make_applicants(1000, seed=month, first_id=first_id) for month, first_id in ((1, 0), (2, 200), (3, 5000))]
    for month, applicants in enumerate(months, 1):
        project.write_file(f"periods/2026-{month:02}.csv", applicants.drop(columns="bad_12m"))
    project.run(as_of="2026-04-05")
    both = months[0].merge(months[1], on="id")
    expected = pd.crosstab(both["rating_x"], both["rating_y"]).loc[GRADES, GRADES].to_numpy()
    migration = project.read_result("2026-02")["grade_migration"]
    assert (migration["previous_period"], migration["labels"], migration["matrix"]) == (
        "2026-01",
        GRADES,
        expected.tolist(),
    )
    assert migration["downgraded"] == pytest.approx(np.triu(expected, 1).sum() / 800)
    assert [project.read_result(period)["grade_migration"] for period in ("2026-01", "2026-03")] == [None, None]


def test_grades_that_the_baseline_lacks_raise_an_alert(project):
    configure_scorecard(project, horizons=None, features=["income"])
    applicants = make_applicants(seed=1)
    project.write_file("periods/2025-01.csv", applicants.assign(rating=applicants["rating"].replace("AA", "AA+")))
    project.run(as_of="2026-03-01")
    assert project.read_alert_levels("2025-01") == {"unknown_grades": "amber"}
