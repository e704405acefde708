"""Outcomes without a period are joined to the period in which their id was scored."""

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from monitor import Monitor
from tests.support import make_customers

MONTHS = {f"2026-0{month}": make_customers(300, month).eval(f"id = id + {1000 * month}") for month in (1, 2)}
OUTCOMES = pd.concat(MONTHS.values())[["id", "churn"]]


@pytest.fixture(autouse=True)
def january(project):
    project.configure_model(outcomes="outcomes/*", features=["usage"])
    project.write_file("periods/2026-01.csv", MONTHS["2026-01"].drop(columns="churn"))
    project.write_file("outcomes/all.csv", OUTCOMES)


def assert_has_outcomes(project, period):
    auc = project.read_result(period)["samples"]["period"]["metrics"]["auc"]["value"]
    assert auc == pytest.approx(roc_auc_score(MONTHS[period].churn, MONTHS[period].score))


def test_run_undated_outcomes_join_present_and_later_scores(project):
    assert not [probe for probe in project.monitor.check() if probe.status == "failed"]
    assert not project.run().failed
    assert_has_outcomes(project, "2026-01")
    project.write_file("periods/2026-02.csv", MONTHS["2026-02"].drop(columns="churn"))
    assert not project.run().failed
    assert_has_outcomes(project, "2026-02")

    project.monitor.prune("churn", before="2026-02")
    project.write_file("periods/2026-03.csv", make_customers(300, 3).drop(columns="churn"))
    assert not project.run().failed
    assert_has_outcomes(project, "2026-01")
    messages = []
    Monitor(project.config, progress=messages.append).run()
    assert not [message for message in messages if "loading" in message]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "periods/2026-02.csv",
            MONTHS["2026-02"].assign(id=MONTHS["2026-01"].id),
            "300 of its ids were scored in more",
        ),
        ("outcomes/all.csv", OUTCOMES.assign(id="C" + OUTCOMES.id.astype(str)), "none of its ids has been scored"),
    ],
    ids=["repeated", "unknown"],
)
def test_run_undated_outcomes_without_a_unique_period_are_rejected(project, name, content, message):
    project.write_file(name, content)
    assert project.run().failed
    assert message in str(project.monitor.alerts())
