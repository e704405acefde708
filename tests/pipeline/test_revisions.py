"""Each issued result is kept with its cause, and a notification that is superseded is not sent."""

import json

import pytest

from monitor.errors import UsageError
from tests.notifications.support import list_verdicts
from tests.support import make_customers

HEALTHY, DECAYED = make_customers(seed=10), make_customers(seed=2, signal=0.0)
LOOSE = {name: {"enabled": False} for name in ("ks", "gini", "top_decile_lift", "calibration", "rank_order")}


@pytest.fixture
def project(project, mail_server):
    project.configure_model(features=[])
    project.configure(email=mail_server.build_settings())
    return project


def test_history_lists_each_revision_with_its_cause(project):
    project.write_file("periods/2026-01.csv", DECAYED.drop(columns="churn"))
    project.run()
    changes = [
        lambda: project.write_file("periods/2026-01.csv", DECAYED),
        lambda: project.configure_model(checks=LOOSE),
        lambda: project.write_file("periods/2026-01.csv", HEALTHY),
        lambda: (
            project.write_file("test.csv", make_customers(4000, seed=7)),
            project.monitor.adopt_baseline(since="2026-01"),
        ),
        lambda: None,
    ]
    issued = [project.monitor.result()]
    for apply_change in changes:
        apply_change()
        project.run()
        issued.append(project.monitor.result())
    history = json.loads(project.run_command("history", "--period", "Jan 2026", "--json").stdout)
    assert [(entry["revision"], entry["status"], entry["cause"]) for entry in history] == [
        (1, "pending", "data"),
        (2, "red", "outcomes"),
        (3, "green", "policy"),
        (4, "green", "data"),
        (5, "green", "baseline"),
    ]
    assert [project.monitor.result(revision=number) for number in range(1, 6)] == issued[:5]
    assert project.read_result("2026-01")["revision"] == 5
    assert "revision 5" in project.read_report("2026-01")
    with pytest.raises(UsageError, match="from 1 to 5"):
        project.monitor.result(revision=6)


def test_withdrawn_period_keeps_its_revisions(project):
    path = project.write_file("periods/2026-01.csv", DECAYED)
    project.run()
    path.rename(path.with_name("2026-02.csv"))
    project.run()
    assert [revision.status for revision in project.monitor.history(period="2026-01")] == ["red"]


def test_loosened_policy_is_logged_and_sends_no_period_again(project, mail_server):
    project.write_file("periods/2026-01.csv", DECAYED)
    project.write_file("periods/2026-02.csv", make_customers(seed=3, signal=0.0))
    project.run()
    project.configure_model(checks=LOOSE)
    assert [(summary.status, summary.sent) for summary in (project.run(), project.run())] == [("green", 0)] * 2
    notes = {(alert.history[-1].event, alert.history[-1].note) for alert in project.monitor.alerts(resolved=True)}
    assert notes == {("resolved", "the policy was changed")}


def test_tightened_policy_sends_only_the_period_that_opens_an_alert(project, mail_server):
    project.write_file("periods/2026-01.csv", make_customers(seed=1))
    project.write_file("periods/2026-02.csv", HEALTHY)
    project.run()
    project.configure_model(checks={"ks": {"floor": 0.9}})
    project.run()
    assert list_verdicts(mail_server) == ["churn 2026-01, 2026-02 Green", "churn 2026-02 Red"]


def test_superseded_report_is_never_sent(project, mail_server):
    project.write_file("periods/2026-01.csv", make_customers(seed=1))
    project.write_file("periods/2026-02.csv", HEALTHY)
    project.run(send=False)
    project.write_file("periods/2026-02.csv", DECAYED)
    mail_server.data_replies.append("451 try again later")
    assert [project.run().sent for _ in range(3)] == [0, 1, 0]
    assert list_verdicts(mail_server) == ["churn 2026-01, 2026-02 Red"]
    assert "2026-01 Green" in mail_server.messages[0].get_body(["plain"]).get_content()


def test_resolved_problem_is_not_sent_after_the_report_that_ends_it(project, mail_server):
    project.write_file("periods/2026-01.csv", "not a table")
    project.run(send=False)
    project.write_file("periods/2026-01.csv", HEALTHY)
    project.run()
    assert list_verdicts(mail_server) == ["churn 2026-01 Green"]
