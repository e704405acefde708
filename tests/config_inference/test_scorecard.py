"""`init` finds a scorecard's probability, grades, eligibility, version and horizons."""

import numpy as np
import pandas as pd
import pytest

import monitor
from monitor.config_inference.names import parse_window
from tests.support import make_customers

CUSTOMERS = make_customers(600, base=-1)
POINTS = (600 - 40 * np.log(CUSTOMERS.score / (1 - CUSTOMERS.score))).round()
BASE = CUSTOMERS.drop(columns="churn").assign(bad_12m=CUSTOMERS.churn)
EARLY = CUSTOMERS.churn * (CUSTOMERS.id % 2)
GRADES = pd.cut(POINTS, [0, 600, 630, 670, 999], labels=list("DCBA"))
APPROVED = POINTS > 600


def infer_settings(project, test, periods=()):
    project.write_file("test.csv", test)
    for period, table in dict(periods).items():
        project.write_file(f"periods/{period}.csv", table)
    return monitor.init(project.directory, config=project.config, model="churn", force=True).settings


def test_init_scorecard_sets_every_column_and_writes_a_valid_config(project):
    test = BASE.assign(score=POINTS, pd=CUSTOMERS.score, rating=GRADES, model_version="v1", dpd30_3m=EARLY)
    test = test.assign(approved=APPROVED, decile=pd.qcut(CUSTOMERS.score, 10, labels=False))
    period = test.assign(bad_12m=test.bad_12m.where(APPROVED), dpd30_3m=EARLY.where(APPROVED))
    settings = infer_settings(project, test[APPROVED], {"2025-01": period})
    assert {key: value for key, value in settings.items() if key not in ("test", "periods", "id")} == {
        "score": "score",
        "higher_is": "non-event",
        "probability": "pd",
        "grade": "rating",
        "eligible": "approved",
        "version_column": "model_version",
        "outcome": "bad_12m",
        "outcome_window": "12 months",
        "horizons": {"dpd30_3m": {"outcome": "dpd30_3m", "outcome_window": "3 months"}},
    }
    assert not [probe for probe in project.monitor.check() if probe.status == "failed"]


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        (BASE.assign(credit_score=POINTS), {"score": "credit_score", "probability": "score", "higher_is": "non-event"}),
        (BASE.assign(bureau_score=POINTS + CUSTOMERS.id % 9), {"score": "score", "probability": None, "grade": None}),
        (BASE.assign(bad_3m=EARLY, dpd30_last_6m=EARLY), {"outcome": "bad_12m", "horizons": ["bad_3m"]}),
        (CUSTOMERS.assign(dpd30_3m=EARLY), {"outcome": "churn", "horizons": []}),
    ],
    ids=["points", "other-score", "past-window", "windowed-feature"],
)
def test_init_similar_columns_are_told_apart(project, test, expected):
    settings = infer_settings(project, test)
    settings["horizons"] = [horizon["outcome"] for horizon in settings.get("horizons", {}).values()]
    assert {key: settings.get(key) for key in expected} == expected


def test_init_flag_known_before_its_window_closes_is_a_feature(project):
    test, this_month = BASE.assign(dpd30_3m=EARLY), pd.Timestamp.now().strftime("%Y-%m")
    assert "horizons" not in infer_settings(project, test, {this_month: test.drop(columns="bad_12m")})


def test_init_outcomes_file_with_only_a_horizon_is_not_a_list_of_events(project):
    test = BASE.assign(dpd30_3m=EARLY)
    project.write_file("outcomes/2025-01.csv", test[["id", "dpd30_3m"]])
    settings = infer_settings(project, test, {"2025-01": BASE.drop(columns="bad_12m")})
    assert (list(settings["horizons"]), settings.get("outcomes_list")) == (["dpd30_3m"], None)


def test_init_late_outcome_without_a_window_is_not_a_feature(project):
    settings = infer_settings(
        project,
        BASE.assign(dpd30=EARLY).rename(columns={"bad_12m": "target"}),
        {"2025-01": BASE.drop(columns="bad_12m")},
    )
    assert settings["features"] == ["tenure", "usage", "plan"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("dpd30_3m", "3 months"),
        ("Bad1Y", "1 year"),
        ("churn_90d", "90 days"),
        ("dpd60_mob6", "6 months"),
        ("dpd30", None),
    ],
)
def test_parse_window_name_gives_duration(name, expected):
    assert parse_window(name) == expected
