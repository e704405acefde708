"""Rolling and calendar windows."""

import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score

from tests.lending import configure_scorecard, make_applicants
from tests.support import ALLOW_REPEATS, make_customers

WINDOWS = ["3 months", "quarter"]


def get_value(window, metric):
    return window["sample"]["metrics"][metric]["value"]


def test_windows_equal_the_metrics_of_the_concatenated_rows(project):
    project.configure_model(windows=WINDOWS, outcomes="outcomes/*.csv")
    months = {f"2026-{month:02}": make_customers(800, seed=month) for month in range(1, 6)}
    for period, customers in months.items():
        # The ids recur with other outcomes, so each month's must be joined before pooling.
        project.write_file(f"periods/{period}.csv", customers.drop(columns="churn"))
        if period < "2026-05":
            project.write_file(f"outcomes/{period}.csv", customers[["id", "churn"]])
    project.run()

    rolling, quarter = project.read_result("2026-04")["windows"].values()
    pooled = pd.concat(months[period] for period in ("2026-02", "2026-03", "2026-04"))
    events, non_events = (pooled["score"][pooled["churn"] == outcome] for outcome in (1, 0))
    assert (rolling["periods"], rolling["is_complete"]) == (["2026-02", "2026-03", "2026-04"], True)
    assert get_value(rolling, "auc") == pytest.approx(roc_auc_score(pooled["churn"], pooled["score"]))
    assert get_value(rolling, "ks") == pytest.approx(stats.ks_2samp(events, non_events).statistic)
    assert sum(decile["events"] for decile in rolling["sample"]["deciles"]) == len(events)
    assert rolling["sample"]["curves"]["events"][-1] == pytest.approx(1)
    assert (quarter["label"], quarter["periods"], quarter["is_complete"]) == ("2026-Q2", ["2026-04"], False)
    assert project.read_result("2026-03")["windows"]["quarter"]["is_complete"]
    assert not project.read_alert_levels("2026-04")

    pending = project.read_result("2026-05")["windows"]["3 months"]
    assert (pending["outcomes"], get_value(pending, "auc"), pending["sample"]["rows"]) == ("pending", None, 2400)


def test_windows_omit_a_period_whose_outcomes_are_too_few_to_disclose(project):
    project.configure_model(windows="quarter")
    for month, row_count in ((1, 9), (2, 500)):
        project.write_file(f"periods/2026-{month:02}.csv", make_customers(row_count, seed=month))
    project.run()
    result = project.read_result("2026-02")
    assert result["windows"]["quarter"]["sample"]["events"] == result["samples"]["period"]["events"]
    assert result["windows"]["quarter"]["sample"]["labelled"] == 500


def test_windows_follow_a_corrected_period_without_loading_others(project):
    project.configure_model(windows="2 months")
    first, second = make_customers(800, seed=1), make_customers(800, seed=2)
    project.write_file("periods/2026-01.csv", first)
    project.write_file("periods/2026-02.csv", second)
    project.run()
    corrected = first.assign(churn=first["churn"].mask(first["id"] < 50, 1))
    project.write_file("periods/2026-01.csv", corrected)
    assert project.run().work["churn"].loaded == ("periods/2026-01.csv",)
    expected = pd.concat([corrected, second])["churn"].mean()
    assert get_value(project.read_result("2026-02")["windows"]["2 months"], "event_rate") == pytest.approx(expected)
    assert not project.run().work["churn"].evaluated


def test_windows_of_identical_customers_are_no_more_precise_than_one_period(project):
    project.configure_model(windows="3 months", checks=ALLOW_REPEATS)
    for month in (1, 2, 3):
        project.write_file(f"periods/2026-{month:02}.csv", make_customers(2000, seed=1))
    project.run()
    result = project.read_result("2026-03")
    pooled, single = (
        sample["metrics"]["gini"] for sample in (result["windows"]["3 months"]["sample"], result["samples"]["period"])
    )
    assert pooled["error"] == pytest.approx(single["error"], rel=0.05)


def test_windows_prune_keeps_the_rows_that_the_next_window_needs(project):
    project.configure_model(windows="3 months")
    for month in (1, 2, 3, 4):
        project.write_file(f"periods/2026-{month:02}.csv", make_customers(500, seed=month))
    project.run()
    before = project.read_result("2026-04")["windows"]
    assert project.monitor.prune(keep=1).models["churn"].periods == ("2026-01", "2026-02")
    project.write_file("periods/2026-05.csv", make_customers(500, seed=5))
    project.run()
    assert project.read_result("2026-04")["windows"] == before
    assert project.read_result("2026-05")["windows"]["3 months"]["sample"]["labelled"] == 1500


def test_windows_pool_each_horizon_on_the_eligible(project):
    configure_scorecard(project, windows="quarter")
    months = [make_applicants(800, seed=month).drop(columns="bad_12m") for month in (1, 2, 3)]
    for month, applicants in enumerate(months, 1):
        project.write_file(f"periods/2026-{month:02}.csv", applicants.fillna(0))
    project.run(as_of="2026-07-05")
    quarter, approved = project.read_result("2026-03")["windows"]["quarter"], pd.concat(months).dropna()
    assert (quarter["outcomes"], quarter["horizons"]["early"]["outcomes"]) == ("pending", "complete")
    expected = roc_auc_score(approved["dpd30_3m"], -approved["points"])
    assert get_value(quarter["horizons"]["early"], "auc") == pytest.approx(expected)


def test_windows_of_a_score_in_points_have_the_metrics_of_its_probability(project):
    configure_scorecard(project, windows="2 months", horizons=None, features=["income"])
    months = {f"2025-0{month}": make_applicants(1000, seed=month) for month in (1, 2)}
    for period, applicants in months.items():
        project.write_file(f"periods/{period}.csv", applicants)
    project.run(as_of="2026-04-01")
    window, pooled = project.read_result("2025-02")["windows"]["2 months"], pd.concat(months.values()).dropna()
    assert get_value(window, "brier") == pytest.approx(brier_score_loss(pooled["bad_12m"].astype(int), pooled["pd"]))
    assert get_value(window, "log_loss") == pytest.approx(log_loss(pooled["bad_12m"].astype(int), pooled["pd"]))
