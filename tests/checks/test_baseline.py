"""Findings about the baseline, from files to the report."""

import numpy as np
import pandas as pd
import pytest

from monitor.schemas.report import TREND_PERIODS
from tests.support import ALLOW_REPEATS, make_customers

HEALTHY = make_customers(4000, seed=1000)


def make_other_customers(seed, **options):
    return make_customers(4000, seed, **options).assign(id=lambda table: table.id + 10_000 * seed)


def shuffle_scores(table, share=1.0):
    """Make the scores of `share` of the customers uninformative."""
    return table.assign(score=table.score.where(table.id % 100 >= 100 * share, table.score.to_numpy()[::-1]))


def to_regression(table, noise):
    error = np.random.default_rng(table.id[0]).normal(0, noise, len(table))
    return table.assign(score=table.usage, churn=table.usage + error)


def run_baseline_review(project, **samples):
    for role, table in samples.items():
        project.write_file(f"{role}.csv", table)
        project.configure_model(**{role: f"{role}.csv"})
    project.write_file("periods/2026-01.csv", samples.get("test", HEALTHY))
    project.configure_model(checks=ALLOW_REPEATS)
    assert not project.run().failed
    result = project.read_result("2026-01")
    assert result["status"] == "green" or "inverted" in str(result["baseline"]["findings"])
    return {finding["kind"]: finding["message"] for finding in result["baseline"]["findings"]}


def test_review_baseline_healthy_has_no_findings_and_shows_folds(project):
    project.configure_model(fold="cv")
    test = HEALTHY.assign(cv=HEALTHY.id % 11 + 1)
    assert not run_baseline_review(
        project, test=test, train=make_other_customers(1), validation=make_other_customers(2)
    )
    result = project.read_result("2026-01")
    assert list(result["baseline"]["folds"]) == [str(fold) for fold in range(1, 12)]
    assert result["samples"]["validation"]["events"] == make_other_customers(2).churn.sum()
    assert "cv" not in result["drift"]["features"]
    assert "Range across 11 folds" in project.read_report("2026-01")


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        ({"train": make_other_customers(1), "test": shuffle_scores(HEALTHY, 0.35)}, {"overfit"}),
        ({"validation": make_other_customers(1), "test": shuffle_scores(HEALTHY, 0.35)}, {"overtuned"}),
        (
            {"train": shuffle_scores(make_other_customers(1), 0.8), "test": shuffle_scores(HEALTHY, 0.8)},
            {"weak", "underfit"},
        ),
        ({"test": shuffle_scores(HEALTHY, 0.8)}, {"weak"}),
        ({"test": HEALTHY.assign(score=1 - HEALTHY.score)}, {"inverted"}),
        ({"test": HEALTHY.assign(score=(HEALTHY.score + HEALTHY.churn) / 2)}, {"leakage"}),
        ({"test": HEALTHY.assign(score=HEALTHY.score / 2)}, {"miscalibrated"}),
        ({"test": HEALTHY.assign(score=0.12 + HEALTHY.score / 5)}, {"miscalibrated"}),
        ({"test": HEALTHY.assign(score=HEALTHY.score * 0.9)}, set()),
    ],
)
def test_review_baseline_flawed_classifier_has_finding(project, samples, expected):
    assert run_baseline_review(project, **samples).keys() == expected


@pytest.mark.parametrize(
    ("train", "test", "expected"),
    [
        (1, 1, set()),
        (0.5, 1, {"overfit"}),
        (0, 1, {"overfit"}),
        (3, 3, {"weak", "underfit"}),
        (0.05, 0.05, {"leakage"}),
    ],
)
def test_review_baseline_flawed_regression_has_finding(project, train, test, expected):
    project.configure_model(task="regression")
    assert (
        run_baseline_review(
            project, train=to_regression(make_other_customers(1), train), test=to_regression(HEALTHY, test)
        ).keys()
        == expected
    )


def test_review_baseline_leaking_feature_is_named(project):
    closed = np.where(HEALTHY.id % 50 == 0, 1 - HEALTHY.churn, HEALTHY.churn)
    message = run_baseline_review(project, test=HEALTHY.assign(account_closed=closed))["leakage"]
    assert message.startswith("account_closed nearly determines the outcome")
    assert message in project.read_report("2026-01")


def test_review_baseline_shared_ids_are_counted(project):
    train = make_customers(4000, 1).assign(id=lambda table: table.id + 3877)
    assert "share 123 ids" in run_baseline_review(project, train=train)["shared_ids"]


def test_review_baseline_one_bad_fold_is_unstable(project):
    project.configure_model(fold="fold")
    test = pd.concat([HEALTHY.assign(fold=HEALTHY.id % 3), shuffle_scores(make_customers(1500, 5)).assign(fold=3)])
    assert run_baseline_review(project, test=test.assign(id=range(len(test)))).keys() == {"unstable_folds"}


def has_collapse_finding(project, period):
    return any("collapses" in finding["message"] for finding in project.read_result(period)["baseline"]["findings"])


@pytest.mark.parametrize("is_first", [True, False])
def test_review_baseline_collapse_counts_only_in_first_period(project, is_first):
    project.write_file(
        "periods/2026-01.csv", shuffle_scores(make_other_customers(1)) if is_first else make_other_customers(1)
    )
    project.write_file("periods/2026-02.csv", shuffle_scores(make_other_customers(2)))
    project.write_file("periods/2026-03.csv", make_other_customers(3).drop(columns="churn"))
    project.run()
    assert [has_collapse_finding(project, f"2026-0{month}") for month in (1, 2, 3)] == [is_first] * 3


def test_review_baseline_full_trend_has_no_first_period(project):
    months = pd.period_range("2020-01", periods=TREND_PERIODS + 1, freq="M").astype(str)
    later = (make_customers(20).assign(month=month, churn=None) for month in months[2:])
    history = pd.concat(
        [
            make_other_customers(1).assign(month=months[0]),
            shuffle_scores(make_other_customers(2)).assign(month=months[1]),
            *later,
        ]
    )
    project.write_file("periods/all.csv", history)
    project.configure_model(period_column="month", features=[])
    project.run()
    assert project.read_result(months[1])["status"] == "red"
    assert not has_collapse_finding(project, months[-1])
