"""One message per model or per run, its retries, and runs that overlap."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from monitor.errors import StoreError
from tests.notifications.support import get_plain_text, list_attachment_names, list_verdicts
from tests.support import make_customers

OWNER, HEAD, TEAM = "owner@example.com", "head@example.com", "team@example.com"
ROUTES = [{"to": HEAD, "level": "red"}, {"to": TEAM, "models": ["credit", "offer"]}]
HEALTHY, DECAYED = make_customers(seed=10), make_customers(seed=2, signal=0.0)


@pytest.fixture
def project(project, mail_server, monkeypatch):
    monkeypatch.setattr("monitor.reporting.png.render_png", lambda charts: b"a chart")
    project.configure_model(features=[])
    project.configure(email=mail_server.build_settings(routes=ROUTES[:1]))
    return project


@pytest.fixture
def portfolio(project, mail_server):
    """Three models with a digest. `churn` has a red period, `credit` a green one, and `offer` a rejected file."""
    for model in ("credit", "offer"):
        project.configure_model(model, **project.settings["models"]["churn"] | {"periods": f"{model}/*"})
    project.configure(email=mail_server.build_settings(routes=ROUTES, digest=True))
    for name, content in (("periods", DECAYED), ("credit", HEALTHY), ("offer", "not a table")):
        project.write_file(f"{name}/2026-01.csv", content)
    return project


def get_messages_by_recipient(mail_server):
    pairs = [
        (to, message) for tos, message in zip(mail_server.envelopes, mail_server.messages, strict=True) for to in tos
    ]
    assert len(dict(pairs)) == len(pairs), "a recipient got more than one message"
    return dict(pairs)


def test_run_with_matured_and_new_period_and_problem_sends_each_recipient_one_message(project, mail_server):
    project.write_file("periods/2026-01.csv", DECAYED.assign(churn=None))
    project.run()
    del mail_server.messages[:], mail_server.envelopes[:]
    project.write_file("periods/2026-01.csv", DECAYED)
    project.write_file("periods/2026-02.csv", HEALTHY.assign(churn=None))
    project.write_file("periods/2026-03.csv", "not a table")

    assert project.run().sent == 1
    assert list_verdicts(mail_server) == ["churn 2026-01, 2026-02 Red", "churn 2026-01 Red"]
    messages = get_messages_by_recipient(mail_server)
    assert list_attachment_names(messages[OWNER]) == ["churn-2026-01.html", "churn-2026-02.html"]
    assert list_attachment_names(messages[HEAD]) == ["churn-2026-01.html"]
    assert all("2026-03.csv was refused" in get_plain_text(message) for message in messages.values())


def test_digest_shows_each_recipient_only_what_is_routed_to_it(portfolio, mail_server):
    assert [portfolio.run().sent for _ in range(2)] == [3, 0]
    messages = get_messages_by_recipient(mail_server)
    assert messages[OWNER]["Subject"] == "3 models: 2 Red, 1 Green. Red: churn and offer"
    assert len({message["Message-ID"] for message in messages.values()}) == 3
    for recipient, hidden in ((HEAD, "credit"), (TEAM, "churn")):
        message = messages[recipient]
        bodies = [message.get_body([subtype]).get_content() for subtype in ("plain", "html")]
        assert (message["To"], message["Subject"][:8]) == (recipient, "2 models")
        assert hidden not in " ".join([message["Subject"], *bodies, *list_attachment_names(message)])
        assert all("offer/2026-01.csv was refused" in body for body in bodies)


def test_digest_interrupted_before_it_is_recorded_is_resent_with_the_same_message_id(
    portfolio, mail_server, monkeypatch
):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("monitor.store.outbox.Outbox.record_attempt", interrupt)
        with pytest.raises(KeyboardInterrupt):
            portfolio.run()
    mail_server.refused.add(TEAM)
    portfolio.run()
    mail_server.refused.clear()
    assert not any(status.undelivered for status in portfolio.run().models.values())
    assert mail_server.envelopes == [[OWNER], [OWNER], [HEAD], [TEAM]]
    assert mail_server.messages[0]["Message-ID"] == mail_server.messages[1]["Message-ID"]


def test_digest_of_damaged_store_is_one_message_per_recipient(portfolio, mail_server):
    portfolio.write_file("monitor.duckdb", "not a database" * 1000)
    for _ in range(2):
        with pytest.raises(StoreError):
            portfolio.run()
    subjects = {to: message["Subject"][:8] for to, message in get_messages_by_recipient(mail_server).items()}
    assert subjects == {OWNER: "3 models", HEAD: "3 models", TEAM: "2 models"}


def test_dead_address_is_abandoned_after_three_runs_and_stays_reported(project, mail_server):
    mail_server.refused.add(HEAD)
    project.write_file("periods/2026-01.csv", DECAYED)
    assert [project.run().failed for _ in range(3)] == [True, True, False]

    project.write_file("periods/2026-02.csv", make_customers(seed=3, signal=0.0))
    assert not project.run().failed
    process = project.run_command("run", "--fail-on", "red")
    assert (process.returncode, f"{HEAD}: the server said 550" in process.stderr) == (3, True)

    mail_server.refused.clear()
    project.write_file("periods/2026-03.csv", "not a table")
    assert project.run().models["churn"].rejected_recipients == ()
    assert mail_server.envelopes == [[OWNER], [OWNER], [OWNER, HEAD]]


def test_notification_that_nobody_received_is_never_abandoned(project, mail_server):
    mail_server.refused.update([OWNER, HEAD])
    project.write_file("periods/2026-01.csv", "not a table")
    assert all(project.run().models["churn"].undelivered for _ in range(4))
    mail_server.refused.clear()
    assert project.run().sent == 1


@contextmanager
def hold_store(project, statement):
    """Hold the store in another process, which runs `statement` with the config's path in `path`."""
    script = f"import sys; path = sys.argv[1]; {statement}; print(flush=True); sys.stdin.read()"
    command = [sys.executable, "-c", script, project.config]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        yield


def test_run_that_overlaps_another_notifies_only_if_that_one_hangs(project, mail_server):
    project.configure(lock_wait=0)
    statement = (
        "from monitor import Monitor; from monitor.store.lease import StoreLease; "
        "lease = StoreLease(Monitor(path).config, print); lease.acquire()"
    )
    with hold_store(project, statement):
        with pytest.raises(StoreError, match=r"locked by another run \(PID"):
            project.run()
        assert mail_server.messages == []
        os.utime(project.directory / "monitor.duckdb.tmp" / "run.pid", (0, 0))
        with pytest.raises(StoreError):
            project.run()
    assert ["the job failed" in subject for subject in mail_server.subjects] == [True]


def test_run_that_overlaps_prune_sends_no_notification(project, mail_server):
    project.configure(lock_wait=0)
    # The progress callback blocks while prune holds the store.
    statement = (
        "from monitor import Monitor; "
        "Monitor(path, progress=lambda message: (print(message, flush=True), sys.stdin.read())).prune(keep=1)"
    )
    with hold_store(project, statement), pytest.raises(StoreError, match="locked"):
        project.run()
    assert mail_server.messages == []


def test_run_blocked_by_sql_client_after_a_killed_run_notifies(project, mail_server):
    project.configure(lock_wait=0)
    project.write_file("monitor.duckdb.tmp/run.pid", str(os.getpid()))
    statement = "import duckdb; connection = duckdb.connect(path.replace('monitor.toml', 'monitor.duckdb'))"
    with hold_store(project, statement), pytest.raises(StoreError, match="SQL client"):
        project.run()
    assert ["the job failed" in subject for subject in mail_server.subjects] == [True]


def test_red_route_gets_no_amber_problem_and_no_green_report_of_a_red_model(project, mail_server):
    project.configure_model(overdue_after=None)
    for month in (1, 2, 3, 6):
        project.write_file(f"periods/2026-{month:02}.csv", make_customers(500, seed=month))
    alerts = project.run(as_of="2026-09-01").models["churn"].alerts
    assert [alert.level for alert in alerts] == ["red", "amber"]
    messages = get_messages_by_recipient(mail_server)
    for recipient, expected in ((OWNER, [True, True]), (HEAD, [True, False])):
        assert [alert.message in get_plain_text(messages[recipient]).lower() for alert in alerts] == expected
    assert list_attachment_names(messages[HEAD]) == []
