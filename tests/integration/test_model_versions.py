"""A model that is retrained, with `version_column`."""

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import monitor
from tests.support import make_customers


def score_customers(version, rows=2000, seed=0, **options):
    """Return customers scored by `version`. Each version has a scale of its own."""
    customers = make_customers(rows, seed, **options)
    scale = {"v9": 1, "v10": 1000, "v11": 10}[version]
    return customers.assign(id=customers["id"] + 10_000 * seed, score=customers["score"] * scale, version=version)


def get_auc(result, role="period"):
    return result["samples"][role]["metrics"]["auc"]["value"]


def compute_auc(customers):
    return roc_auc_score(customers["churn"], customers["score"])


TESTS = {version: score_customers(version, 4000, seed) for seed, version in enumerate(("v9", "v10", "v11"), 100)}


@pytest.fixture
def versioned(project):
    project.write_file("test.csv", TESTS["v9"])
    project.configure_model(version_column="version")
    project.write_file("periods/2026-01.csv", score_customers("v9", seed=1))
    project.run()
    return project


@pytest.mark.parametrize("kept_versions", [["v9", "v10"], ["v10"]], ids=["appended", "overwritten"])
def test_retrain_needs_no_command_and_leaves_earlier_periods_as_they_are(versioned, kept_versions):
    january = versioned.read_result("2026-01")
    versioned.monitor.prune(before="2026-02")
    versioned.write_file(
        "test.csv", pd.concat(TESTS[version] for version in kept_versions).sample(frac=1, random_state=0)
    )
    versioned.write_file("periods/2026-02.csv", score_customers("v10", seed=2).assign(version=" V10"))
    versioned.write_file("periods/2026-03.csv", score_customers("v9", seed=3))
    summary = versioned.run()

    february, march = versioned.read_result("2026-02"), versioned.read_result("2026-03")
    assert (summary.status, summary.work["churn"].evaluated) == ("green", ("2026-02", "2026-03"))
    assert versioned.read_result("2026-01") == january
    assert (february["model_version"], february["status"], march["model_version"]) == ("v10", "green", "v9")
    assert get_auc(february, "test") == pytest.approx(compute_auc(TESTS["v10"]))
    assert get_auc(march, "test") == pytest.approx(compute_auc(TESTS["v9"]))


def test_changed_rows_of_a_known_version_do_not_rewrite_history(versioned):
    versioned.write_file("test.csv", pd.concat([score_customers("v9", 4000, seed=7), TESTS["v10"]]))
    assert [alert.check for alert in versioned.run().models["churn"].alerts] == ["baseline_changed"]
    assert get_auc(versioned.read_result("2026-01"), "test") == pytest.approx(compute_auc(TESTS["v9"]))


def test_period_with_two_versions_shows_both_and_names_the_one_that_decayed(versioned):
    versioned.write_file("test.csv", pd.concat(TESTS.values()))
    old, new = score_customers("v9", 1300, seed=2), score_customers("v10", 1100, seed=3, signal=0.0)
    versioned.write_file("periods/2026-02.csv", pd.concat([new, old]))
    assert versioned.run().status == "red"
    result = versioned.read_result("2026-02")
    assert (result["model_version"], list(result["other_versions"]), result["data"]["rows_read"]) == (
        "v9",
        ["v10"],
        2400,
    )
    assert get_auc(result) == pytest.approx(compute_auc(old))
    assert get_auc(result["other_versions"]["v10"]) == pytest.approx(compute_auc(new))
    assert {alert["subject"] for alert in result["alerts"]} == {"model version v10"}
    assert result["diagnosis"]["action"] == "retrain"

    versioned.write_file("periods/2026-03.csv", score_customers("v11", seed=4))
    assert versioned.run().status == "green"


def test_version_without_baseline_rows_is_judged_on_ranking_until_they_come(versioned):
    versioned.write_file("periods/2026-02.csv", score_customers("v10", seed=2))
    versioned.write_file("periods/2026-03.csv", score_customers("v11", seed=3, signal=0.0))
    versioned.run()
    february = versioned.read_result("2026-02")
    assert (february["status"], february["baseline"]["model_version"]) == ("green", "v9")
    assert (february["drift"]["score"]["psi"], february["estimates"]) == (None, {})
    assert "could not be judged" in february["notes"][0]["message"]
    assert versioned.read_alert_levels("2026-03").keys() <= {"ks", "gini", "top_decile_lift"}
    assert versioned.read_result("2026-03")["status"] == "red"

    versioned.write_file("test.csv", TESTS["v10"])
    versioned.run()
    february = versioned.read_result("2026-02")
    assert (february["baseline"]["model_version"], february["notes"]) == ("v10", [])
    assert versioned.monitor.history(period="2026-02")[-1].cause == "baseline"
    assert versioned.read_result("2026-03")["baseline"]["model_version"] == "v10"


def test_windows_pool_only_the_rows_of_the_period_s_version(versioned):
    versioned.configure_model(windows="3 months")
    versioned.write_file("test.csv", TESTS["v10"])
    new = [score_customers("v10", 600, seed=2), score_customers("v10", seed=3)]
    versioned.write_file("periods/2026-02.csv", pd.concat([new[0], score_customers("v9", 1400, seed=4)]))
    versioned.write_file("periods/2026-03.csv", new[1])
    versioned.run()
    window = versioned.read_result("2026-03")["windows"]["3 months"]
    assert (window["periods"], window["is_complete"]) == (["2026-02", "2026-03"], False)
    assert window["sample"]["metrics"]["auc"]["value"] == pytest.approx(compute_auc(pd.concat(new)))


def test_compare_with_versions_uses_each_one_s_own_rows():
    period = pd.concat([score_customers("v9", 500, seed=1), score_customers("v10", seed=2)])
    verdict = monitor.compare(
        pd.concat(TESTS.values()), period, score="score", outcome="churn", version_column="version"
    )
    result = verdict.result
    assert "2,000 customers scored by version v10" in verdict.to_html()
    assert (result.status, result.model_version) == ("green", "v10")
    assert result.other_versions["v9"].changes["auc"].baseline == pytest.approx(compute_auc(TESTS["v9"]))


def test_row_without_a_version_is_an_error_that_names_the_column(versioned):
    customers = score_customers("v9", seed=2)
    versioned.write_file(
        "periods/2026-02.csv", customers.assign(version=customers["version"].mask(customers.index == 5))
    )
    (error,) = versioned.run().work["churn"].errors
    assert "column 'version': a row has no model version" in error


@pytest.mark.parametrize(("options", "expected_action"), [({}, "no action"), ({"signal": 0}, "retrain")])
def test_version_without_test_rows_has_no_cause_that_depends_on_the_score_scale(options, expected_action):
    period = score_customers("v10", 4000, seed=100, **options)
    verdict = monitor.compare(TESTS["v9"], period, score="score", outcome="churn", id="id", version_column="version")
    assert (verdict.diagnosis.action, verdict.diagnosis.causes) == (expected_action, ())


def test_version_without_test_rows_and_with_reversed_scores_asks_to_check_the_coding():
    period = TESTS["v10"].assign(score=1000 - TESTS["v10"]["score"])
    verdict = monitor.compare(TESTS["v9"], period, score="score", outcome="churn", version_column="version")
    assert "was reversed" in verdict.diagnosis.recommendation


def test_version_with_under_ten_rows_is_counted_but_not_shown():
    period = pd.concat([score_customers("v9", seed=1), score_customers("v11", rows=9, seed=2)])
    verdict = monitor.compare(TESTS["v9"], period, score="score", outcome="churn", version_column="version")
    assert (verdict.result.data.rows_read, verdict.result.samples["period"].rows) == (2009, 2000)
    assert "v11" not in verdict.to_html()
