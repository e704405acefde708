"""Whole runs against a real mail server: what is sent, when, to whom, and what survives a failure."""

import json
import signal
import socket
import subprocess

import pytest

from monitor.errors import StoreError
from tests.notifications.support import get_plain_text, list_verdicts
from tests.support import build_command_line, make_customers

OWNER, HEAD, TEAM = "owner@example.com", "head@example.com", "team@example.com"
RED_ONLY = {"to": HEAD, "level": "red"}

HEALTHY, DECAYED = make_customers(seed=10), make_customers(seed=2, signal=0.0)
UNLABELLED = HEALTHY.assign(churn=None)


@pytest.fixture
def project(project, mail_server):
    project.configure(email=mail_server.build_settings())
    return project


def test_alert_over_four_periods_is_opened_acknowledged_escalated_and_resolved(project):
    project.configure_model(checks={"ks": {"amber": 0.1, "red": 0.6}})

    def deliver_and_get_ks_alert(period, rows):
        project.write_file(f"periods/{period}.csv", rows)
        project.run(send=False)
        (record,) = (item for item in project.monitor.alerts(resolved=True) if item.alert.check == "ks")
        return record

    opened = deliver_and_get_ks_alert("2026-01", make_customers(8000, seed=3, signal=0.4))
    assert (opened.state, opened.alert.level) == ("open", "amber")
    printed = project.run_command("alerts", "--ack", opened.id, "--by", "risk", "--why", "retraining").stdout
    assert "acknowledged by risk: retraining" in printed
    assert deliver_and_get_ks_alert("2026-02", UNLABELLED).state == "acknowledged"
    assert deliver_and_get_ks_alert("2026-03", make_customers(8000, seed=4, signal=-0.5)).state == "open"
    assert deliver_and_get_ks_alert("2026-04", make_customers(8000, seed=13)).state == "resolved"

    listed = json.loads(project.run_command("alerts", "--all", "--json").stdout)
    (history,) = (item["history"] for item in listed if item["id"] == opened.id)
    assert [(item["event"], item["level"], item["actor"]) for item in history] == [
        ("opened", "amber", None),
        ("acknowledged", "amber", "risk"),
        ("escalated", "red", None),
        ("resolved", "red", None),
    ]


def test_report_of_corrected_period_is_resent_only_with_outcomes_or_a_new_status(project, mail_server):
    project.configure(email=mail_server.build_settings(routes=[RED_ONLY]))
    partly_labelled = DECAYED.assign(churn=DECAYED.churn.astype("Int64").where(DECAYED.id < 500))
    versions = [DECAYED.assign(churn=None), partly_labelled, DECAYED, DECAYED, DECAYED[:-5], HEALTHY]
    sent = []
    for rows in versions:
        project.write_file("periods/2026-01.csv", rows)
        sent.append(project.run().sent)
    assert sent == [1, 0, 1, 0, 0, 1]
    assert list_verdicts(mail_server) == ["churn 2026-01 Pending", "churn 2026-01 Red", "churn 2026-01 Green"]
    # Whoever was told of the red verdict is told that it no longer holds.
    assert mail_server.envelopes == [[OWNER], [OWNER, HEAD], [OWNER, HEAD]]


def test_first_run_with_routes_sends_one_message_per_model(project, mail_server):
    routes = [
        RED_ONLY,
        {"to": TEAM, "models": ["credit"]},
        {"to": "x@example.com", "models": "credit", "level": "amber"},
    ]
    project.configure(email=mail_server.build_settings(routes=routes))
    project.configure_model("credit", **project.settings["models"]["churn"] | {"periods": "credit/*"})
    for month, rows in enumerate([HEALTHY, DECAYED, UNLABELLED, UNLABELLED[1:]], 1):
        project.write_file(f"periods/2026-{month:02}.csv", rows)
    for month, rows in enumerate([DECAYED, HEALTHY], 1):
        project.write_file(f"credit/2026-{month:02}.csv", rows)

    assert project.run().sent == 2
    assert list_verdicts(mail_server) == ["churn 2026-01 to 2026-04 Red", "credit 2026-01, 2026-02 Green"]
    assert mail_server.envelopes == [[OWNER, HEAD], [OWNER, TEAM]]
    periods = ("2026-01", "February 2026", "2026-03", "2026-04")
    assert all(period in get_plain_text(mail_server.messages[0]) for period in periods)

    project.write_file("periods/2026-05.csv", UNLABELLED[2:])
    assert project.run().status == "red"
    assert mail_server.envelopes[2:] == [[OWNER]]
    assert get_plain_text(mail_server.messages[2]).startswith("churn: Red since February 2026;")


def test_notification_without_recipients_is_not_counted_as_sent(project, mail_server):
    project.configure(email=mail_server.build_settings(to=[], routes=[RED_ONLY]))
    project.write_file("periods/2026-01.csv", HEALTHY)
    summary = project.run()
    assert (summary.sent, summary.failed, summary.models["churn"].undelivered) == (0, False, ())


def test_message_with_markup_in_names_is_valid_mime_and_escaped(project, mail_server):
    name, feature = "Modèle (EU) & co", "<script>x</script>\r\nBcc: x@example.com =?utf-8?q?a?="
    project.settings["models"] = {name: project.settings["models"]["churn"]}
    project.configure()
    wide = {f"{number} {feature}": lambda rows: rows.tenure for number in range(40)}
    project.write_file("test.csv", make_customers(4000, seed=1000).assign(**wide))
    project.write_file("periods/2026-01.csv", UNLABELLED.assign(**wide).assign(**dict.fromkeys(wide, 9.0)))
    project.run()

    (message,) = mail_server.messages
    assert message["Subject"].startswith(f"{name} Amber since January 2026: ")
    assert (message["Bcc"], mail_server.envelopes) == (None, [[OWNER]])
    parts = list(message.walk())
    assert [part.get_content_type() for part in parts] == [
        *("multipart/mixed", "multipart/alternative", "text/plain"),
        *("multipart/related", "text/html", "image/png", "text/html"),
    ]
    body, image, attachment = parts[-3:]
    html = body.get_content()
    assert len(body.as_bytes()) < 100_000
    assert "&lt;script&gt;" in html
    assert not [banned for banned in ("<script", "<svg", "data:", "var(--", "display:flex") if banned in html]
    assert f'src="cid:{image["Content-ID"].strip("<>")}"' in html
    assert (image.get_content_disposition(), image.get_content()[:4]) == ("inline", b"\x89PNG")
    assert attachment.get_filename() == f"{name}-2026-01.html"
    assert "Modèle (EU) &amp; co" in attachment.get_content()
    assert 'href="..' not in attachment.get_content()


def test_rejected_file_is_notified_once_without_its_values(project, mail_server):
    project.write_file("periods/2026-01\nBcc: x@example.com\x1b.csv", HEALTHY.astype(str).assign(score="customer-4711"))
    assert [project.run().failed for _ in range(2)] == [True, True]
    (message,) = mail_server.messages
    assert message["Subject"].endswith("2026-01 Bcc: x@example.com .csv was refused")
    assert "customer-4711" not in get_plain_text(message)


def test_dispatch_after_outage_reaches_each_recipient_once(project, mail_server):
    project.configure(email=mail_server.build_settings(to=[OWNER, HEAD]))
    project.write_file("periods/2026-01.csv", HEALTHY)
    held = project.run(send=False)
    assert (held.failed, len(held.models["churn"].undelivered), mail_server.messages) == (False, 1, [])

    mail_server.stop()
    assert project.run_command("run").returncode == 1
    printed = project.run_command("status").stdout
    assert "Undelivered" in printed
    assert "connection refused" in printed

    mail_server.start().refused.add(HEAD)
    (undelivered,) = project.run().models["churn"].undelivered
    assert f"{HEAD}: the server said 550" in undelivered
    assert OWNER not in undelivered

    mail_server.refused.clear()
    assert [(summary.sent, summary.failed) for summary in (project.run(), project.run())] == [(1, False), (0, False)]
    assert mail_server.envelopes == [[OWNER], [HEAD]]
    assert len({message["Message-ID"] for message in mail_server.messages}) == 1


def test_dispatch_after_removing_rejected_address_clears_the_outbox(project, mail_server):
    project.configure(email=mail_server.build_settings(to=[OWNER, HEAD]))
    mail_server.refused.add(HEAD)
    project.write_file("periods/2026-01.csv", "not a table")
    assert project.run().models["churn"].undelivered
    project.configure(email=mail_server.build_settings(to=OWNER.upper()))
    assert not project.run().models["churn"].undelivered
    assert mail_server.envelopes == [[OWNER]]


def test_dispatch_after_kill_before_sending_sends_once(project, mail_server):
    project.write_file("periods/2026-01.csv", DECAYED)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(120)
        project.configure(email=mail_server.build_settings(port=silent.getsockname()[1]))
        with subprocess.Popen(build_command_line("run", "--config", project.config)) as process:
            try:
                connection, _ = silent.accept()
            finally:
                process.kill()
        connection.close()
    assert process.returncode == -signal.SIGKILL

    project.configure(email=mail_server.build_settings())
    assert [(summary.sent, summary.work["churn"].evaluated) for summary in (project.run(), project.run())] == [
        (1, ()),
        (0, ()),
    ]
    assert list_verdicts(mail_server) == ["churn 2026-01 Red"]


def test_result_whose_notification_cannot_be_queued_is_not_saved(project, mail_server, monkeypatch):
    def raise_error(*arguments):
        raise RuntimeError("customer-4711")

    project.write_file("periods/2026-01.csv", DECAYED)
    with monkeypatch.context() as patch:
        patch.setattr("monitor.store.outbox.Outbox.save_notified_status", raise_error)
        assert project.run().models["churn"].periods == ()
    project.run()
    assert list_verdicts(mail_server) == ["churn Red", "churn 2026-01 Red"]
    assert "An unexpected RuntimeError" in get_plain_text(mail_server.messages[0])
    assert "customer-4711" not in get_plain_text(mail_server.messages[0])


def test_dispatch_with_one_rendering_error_sends_the_others(project, mail_server, monkeypatch):
    project.write_file("periods/2026-01.csv", HEALTHY)
    project.run(send=False)
    project.configure_model("credit", **project.settings["models"]["churn"] | {"periods": "credit/*"})
    project.write_file("credit/2026-02.csv", "not a table")
    monkeypatch.setattr("monitor.reporting.png.render_png", lambda *arguments: 1 / 0)
    (undelivered,) = project.run().models["churn"].undelivered
    assert "ZeroDivisionError" in undelivered
    assert ["was refused" in subject for subject in mail_server.subjects] == [True]


def test_failed_run_is_notified_once_per_outage(project, mail_server):
    project.write_file("periods/2026-01.csv", HEALTHY)
    obstacle = project.write_file("reports/churn", "a file where the model's directory belongs")
    assert [project.run().failed for _ in range(3)] == [True] * 3
    assert ["the job failed" in subject for subject in mail_server.subjects] == [True]

    obstacle.unlink()
    assert project.run().status == "green"
    project.get_report_path("2026-01").unlink()
    project.get_report_path("2026-01").mkdir()
    project.run()
    assert ["the job failed" in subject for subject in mail_server.subjects] == [True, True]


def test_damaged_store_is_notified_once_per_outage(project, mail_server):
    def run_with_damaged_store(**options):
        store = project.write_file("monitor.duckdb", "not a database" * 1000)
        with pytest.raises(StoreError):
            project.run(**options)
        store.unlink()

    project.configure(email=mail_server.build_settings(to=[OWNER, HEAD]))
    run_with_damaged_store(send=False)
    assert mail_server.messages == []
    mail_server.refused.add(HEAD)
    run_with_damaged_store()
    mail_server.refused.clear()
    run_with_damaged_store()
    run_with_damaged_store()
    assert mail_server.envelopes == [[OWNER], [HEAD]]
    assert "monitor.duckdb" in get_plain_text(mail_server.messages[0])

    project.write_file("periods/2026-01.csv", UNLABELLED)
    project.run()
    run_with_damaged_store()
    assert ["the job failed" in subject for subject in mail_server.subjects] == [True, True, False, True]


def test_overdue_scores_and_outcomes_are_notified_once_per_period(project, mail_server):
    project.configure_model(overdue_after="5 days", outcomes_overdue_after="2 months")
    project.write_file("periods/2026-01.csv", UNLABELLED)
    days = ["2026-03-05", "2026-03-06", "2026-03-07", "2026-04-01", "2026-04-06", "2026-04-07"]
    assert [project.run(as_of=day).sent for day in days] == [1, 1, 0, 1, 1, 0]
    assert [subject.split(": ")[1].partition(" are overdue")[0] for subject in mail_server.subjects[1:]] == [
        "the scores for 2026-02",
        "the outcomes for 2026-01",
        "the scores for 2026-03",
    ]

    project.write_file("periods/2026-01.csv", HEALTHY)
    project.write_file("periods/2026-02.csv", make_customers(seed=11))
    status = project.run(as_of="2026-04-08", send=False).models["churn"]
    assert (status.status, [alert.key for alert in status.alerts]) == ("red", ["overdue_file:2026-03"])
