"""A model with several outcomes."""

import pytest
from sklearn.metrics import roc_auc_score

from tests.lending import SETTINGS, configure_scorecard, make_applicants

EARLY = SETTINGS["horizons"]["early"]


def compute_auc(applicants, outcome):
    labelled = applicants.dropna(subset=outcome)
    return roc_auc_score(labelled[outcome].astype(int), -labelled["points"])


def get_auc(result, role="period"):
    return result["samples"][role]["metrics"]["auc"]["value"]


def test_horizon_early_outcome_decays_alerts_before_the_main_outcome_and_drift_once(project):
    test = configure_scorecard(project)
    healthy = make_applicants(seed=1).drop(columns="bad_12m")
    decayed = make_applicants(6000, seed=2, early_signal=0.0).drop(columns="bad_12m")
    project.write_file("periods/2026-01.csv", healthy)
    project.write_file("periods/2026-02.csv", decayed.assign(income=decayed["income"] + 1))
    project.write_file("periods/2026-05.csv", make_applicants(seed=3).drop(columns=["bad_12m", "dpd30_3m"]))
    summary = project.run(as_of="2026-06-15")

    january, february = project.read_result("2026-01"), project.read_result("2026-02")
    assert (january["status"], january["outcomes"]) == ("green", "pending")
    assert get_auc(january["horizons"]["early"]) == pytest.approx(compute_auc(healthy, "dpd30_3m"))
    assert get_auc(january["horizons"]["early"], "test") == pytest.approx(compute_auc(test, "dpd30_3m"))
    assert get_auc(january, "test") == pytest.approx(compute_auc(test, "bad_12m"))
    assert list(january["drift"]["features"]) in (["income", "debt"], ["debt", "income"])

    alerts = [(alert["check"], alert["horizon"]) for alert in february["alerts"]]
    assert (february["status"], february["horizons"]["early"]["status"]) == ("red", "red")
    assert ("gini", "early") in alerts
    assert [alert for alert in alerts if alert[0] == "feature_psi"] == [("feature_psi", None)]
    assert february["diagnosis"]["action"] == "retrain"
    assert "debt" in february["diagnosis"]["finding"]
    assert (summary.status, summary.models["churn"].since) == ("red", "2026-02")


def test_horizon_alert_is_resolved_only_by_the_same_horizon(project):
    configure_scorecard(project, horizons={"early": EARLY | {"outcome_window": "24 months"}})
    project.write_file("periods/2023-01.csv", make_applicants(6000, seed=1, early_signal=0.0))
    project.write_file("periods/2024-06.csv", make_applicants(6000, seed=2).drop(columns="dpd30_3m"))
    assert project.run(as_of="2025-08-01").status == "red"
    assert project.read_result("2024-06")["status"] == "green"
    project.write_file("periods/2024-06.csv", make_applicants(6000, seed=2))
    assert project.run(as_of="2026-08-01").status == "green"
    assert [revision.cause for revision in project.monitor.history(period="2024-06")] == ["data", "outcomes"]


@pytest.mark.parametrize(("early_signal", "expected"), [(0.0, "green"), (1.0, "red")])
def test_horizon_recovery_resolves_a_later_outcome_only_if_it_showed_the_fall(project, early_signal, expected):
    configure_scorecard(project)
    fallen = make_applicants(6000, seed=1, early_signal=early_signal)
    approved = fallen["bad_12m"].notna()
    fallen.loc[approved, "bad_12m"] = fallen.loc[approved, "bad_12m"].sample(frac=1, random_state=0).to_numpy()
    project.write_file("periods/2025-01.csv", fallen)
    project.write_file("periods/2025-02.csv", make_applicants(6000, seed=2).drop(columns="bad_12m"))
    summary = project.run(as_of="2026-02-10")
    assert (project.read_result("2025-01")["status"], summary.status) == ("red", expected)


@pytest.mark.parametrize("layout", ["shared directory", "own directory", "own list of events"])
def test_horizon_late_outcomes_equal_inline_ones_and_reload_no_scores(project, layout):
    early = {"shared directory": {}, "own directory": {"outcomes": "early/*.csv"}}.get(
        layout, {"outcomes": "early/*.csv", "outcomes_list": "events"}
    )
    configure_scorecard(project, outcomes="outcomes/*.csv", horizons={"early": EARLY | early})
    applicants = make_applicants(seed=1)
    project.write_file("periods/2025-01.csv", applicants.drop(columns=["bad_12m", "dpd30_3m"]))
    project.run(as_of="2025-02-10")
    arrears = applicants.query("dpd30_3m == 1")[["id"]] if "outcomes_list" in early else applicants[["id", "dpd30_3m"]]
    name = "early/2025-01.csv" if early else "outcomes/2025-01 early.csv"
    project.write_file(name, arrears)
    assert project.run(as_of="2025-05-10").work["churn"].loaded == (name,)
    assert project.read_result("2025-01")["outcomes"] == "pending"
    project.write_file("outcomes/2025-01.csv", applicants[["id", "bad_12m"]])
    summary = project.run(as_of="2026-02-10")

    result = project.read_result("2025-01")
    assert (summary.failed, result["status"], result["data"]["unmatched_outcomes"]) == (False, "green", 0)
    assert get_auc(result) == pytest.approx(compute_auc(applicants, "bad_12m"))
    assert get_auc(result["horizons"]["early"]) == pytest.approx(compute_auc(applicants, "dpd30_3m"))
    assert not project.run(as_of="2026-02-11").work["churn"].evaluated


def test_horizon_outcomes_that_never_come_are_overdue_and_keep_their_rows(project):
    configure_scorecard(project, outcomes_overdue_after=None)
    project.write_file("periods/2025-01.csv", make_applicants(seed=1).drop(columns="dpd30_3m"))
    alerts = project.run(as_of="2026-03-01").models["churn"].alerts
    assert ("overdue_outcomes", "early") in [(alert.check, alert.horizon) for alert in alerts]
    assert project.monitor.prune(before="2026-01").models["churn"].kept == {"2025-01": "outcomes are awaited"}


def test_horizon_redelivery_without_its_known_outcomes_is_rejected(project):
    configure_scorecard(project)
    applicants = make_applicants(seed=1).drop(columns="bad_12m")
    project.write_file("periods/2026-01.csv", applicants)
    project.run(as_of="2026-06-01")
    project.write_file("periods/2026-01.csv", applicants.drop(columns="dpd30_3m"))
    (error,) = project.run(as_of="2026-06-02").work["churn"].errors
    assert "would erase known outcomes" in error
    assert project.read_result("2026-01")["horizons"]["early"]["outcomes"] == "complete"


@pytest.mark.parametrize(
    ("column", "expected"),
    [("dpd60_6m", "there is no column 'dpd60_6m'"), ("never", "column 'never': it does not hold")],
)
def test_horizon_unusable_column_is_an_error_that_names_it(project, column, expected):
    test = configure_scorecard(project, horizons={"early": EARLY | {"outcome": column}})
    project.write_file("test.csv", test.assign(never=0))
    (error,) = project.run().work["churn"].errors
    assert expected in error


def load_late_arrears(project, **settings):
    """Run 2025-01 with its early outcomes in a separate file, and return its applicants."""
    configure_scorecard(project, outcomes="outcomes/*.csv", **settings)
    applicants = make_applicants(seed=1)
    project.write_file("periods/2025-01.csv", applicants.drop(columns=["bad_12m", "dpd30_3m"]))
    project.write_file("outcomes/2025-01.csv", applicants[["id", "dpd30_3m"]])
    project.run(as_of="2025-05-10")
    return applicants


def test_horizon_file_without_its_column_leaves_its_outcomes_unchanged(project):
    applicants = load_late_arrears(project)
    assert "no source has the column 'bad_12m' yet" in [probe.detail for probe in project.monitor.check()]
    project.write_file("outcomes/2025-01.csv", applicants[["id", "bad_12m"]])
    assert not project.run(as_of="2026-02-10").failed
    result = project.read_result("2025-01")
    assert get_auc(result) == pytest.approx(compute_auc(applicants, "bad_12m"))
    assert get_auc(result["horizons"]["early"]) == pytest.approx(compute_auc(applicants, "dpd30_3m"))
    assert [load.horizon for load in project.monitor.loads() if load.role == "outcomes"] == ["early", ""]


def test_horizon_rename_keeps_stored_outcomes_unless_an_earlier_baseline_has_the_name(project):
    applicants = load_late_arrears(project)
    (project.directory / "outcomes/2025-01.csv").unlink()
    configure_scorecard(project, outcomes="outcomes/*.csv", horizons={"first": EARLY})
    project.run(as_of="2025-05-11")
    horizon = project.read_result("2025-01")["horizons"]["first"]
    assert get_auc(horizon) == pytest.approx(compute_auc(applicants, "dpd30_3m"))

    project.monitor.adopt_baseline(since="2025-02")
    configure_scorecard(project, outcomes="outcomes/*.csv")
    (error,) = project.run(as_of="2025-05-12").work["churn"].errors
    assert "horizons.first, but that is now horizons.early" in error
    configure_scorecard(project, outcomes="outcomes/*.csv", horizons={})
    project.run(as_of="2025-05-13")
    assert project.read_result("2025-01")["horizons"] == {}


def test_horizon_alert_has_its_own_diagnosis_after_a_red_final_outcome(project):
    configure_scorecard(project)
    first = make_applicants(4000, seed=1, early_signal=0.0)
    project.write_file("periods/2025-01.csv", first.assign(bad_12m=first["dpd30_3m"]))
    project.write_file("periods/2025-02.csv", make_applicants(4000, seed=2, early_signal=0.0).drop(columns="bad_12m"))
    project.run(as_of="2026-02-10")
    assert project.read_result("2025-02")["diagnosis"]["finding"].startswith("At the early horizon")
