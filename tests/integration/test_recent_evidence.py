"""Whole runs without deadline settings: silence and stuck periods are never green."""

import pytest
from sklearn.metrics import roc_auc_score

from tests.support import make_customers


@pytest.fixture
def project(project, mail_server):
    project.configure_model(overdue_after=None, outcomes_overdue_after=None, features=[])
    project.configure(email=mail_server.build_settings())
    return project


def test_first_run_on_old_data_sends_one_stale_message_and_keeps_the_results(project, mail_server):
    project.write_file("periods/2026-01.csv", make_customers(seed=1))
    assert [project.run(as_of=day).status for day in ("2026-10-01", "2026-12-01")] == ["red", "red"]
    assert project.read_result("2026-01")["status"] == "green"
    (subject,) = mail_server.subjects
    assert subject.startswith("churn Red since February 2026: the scores for 2026-02 are overdue")
    for kind in ("plain", "html"):
        assert "results are stale" in mail_server.messages[0].get_body([kind]).get_content()


def test_feed_that_stops_alerts_once_and_recovers_when_the_gap_is_filled(project, mail_server):
    for month in (1, 2):
        project.write_file(f"periods/2026-0{month}.csv", make_customers(seed=month))
        project.run(as_of=f"2026-0{month + 1}-05")
    days = ("2026-04-15", "2026-04-26", "2026-06-01")
    assert [project.run(as_of=day).status for day in days] == ["green", "red", "red"]
    assert sum("overdue" in subject for subject in mail_server.subjects) == 1
    project.write_file("periods/2026-05.csv", make_customers(seed=10))
    assert project.run(as_of="2026-06-05").status == "amber"
    for month in (3, 4):
        project.write_file(f"periods/2026-0{month}.csv", make_customers(seed=month))
    assert project.run(as_of="2026-06-06").status == "green"


def test_outcomes_a_few_days_after_their_window_raise_nothing(project):
    project.configure_model(outcome_window="1 month")
    for month in (1, 2):
        project.write_file(f"periods/2026-0{month}.csv", make_customers(seed=month).drop(columns="churn"))
    assert project.run(as_of="2026-03-08").status == "pending"


def test_partial_outcomes_that_stopped_arriving_are_judged_with_their_coverage(project):
    inverted = make_customers(seed=1).assign(score=lambda frame: 1 - frame["score"])
    known = inverted[inverted["id"] % 16 > 0]
    project.write_file("periods/2026-01.csv", inverted.assign(churn=known["churn"].astype("Int64")))
    project.run(as_of="2026-02-05")
    assert project.read_result("2026-01")["outcomes"] == "partial"
    project.run(as_of="2026-03-25")
    result = project.read_result("2026-01")
    assert (result["status"], result["outcomes"]) == ("red", "complete")
    assert {"worse_than_chance", "coverage"} <= project.read_alert_levels("2026-01").keys()
    auc = result["samples"]["period"]["metrics"]["auc"]["value"]
    assert auc == pytest.approx(roc_auc_score(known["churn"], known["score"]))


def test_one_misdated_row_does_not_count_as_a_delivery(project):
    project.configure_model(period_column="scored_on")
    project.write_file(
        "periods/all.csv", make_customers(seed=1).assign(scored_on=["2026-06-15"] + ["2026-01-15"] * 1999)
    )
    for day in ("2026-04-10", "2026-07-05"):
        assert "overdue_file:2026-02" in [alert.key for alert in project.run(as_of=day).models["churn"].alerts]
