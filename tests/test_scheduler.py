"""Cron expressions, and the scheduler as a real process."""

import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import duckdb
import pytest

from monitor.errors import ConfigError
from monitor.scheduler import CronTrigger, needs_catch_up_run
from tests.support import build_command_line, make_customers

EVERY_SECOND, EVERY_LEAP_DAY = "* * * * * *", "0 0 29 2 *"


@pytest.mark.parametrize(
    ("expression", "zone", "start", "expected"),
    [
        # 2026-03-01 is a Sunday. The runs are given in UTC.
        ("0 6 * * 1", "UTC", "03-01 00:00", ["03-02 06:00", "03-09 06:00"]),
        ("0 6 * * 0", "UTC", "03-02 00:00", ["03-08 06:00"]),
        ("0 6 * * 7", "UTC", "03-02 00:00", ["03-08 06:00"]),
        ("0 6 * * fri-sat", "UTC", "03-01 00:00", ["03-06 06:00", "03-07 06:00", "03-13 06:00"]),
        ("0 6 4 * 1", "UTC", "03-01 00:00", ["03-02 06:00", "03-04 06:00", "03-09 06:00"]),
        ("0 6 L * *", "UTC", "02-01 00:00", ["02-28 06:00", "03-31 06:00"]),
        ("0 6 * * 1#1", "UTC", "03-01 00:00", ["03-02 06:00", "04-06 06:00"]),
        ("@monthly", "Asia/Tokyo", "03-02 00:00", ["03-31 15:00", "04-30 15:00"]),
        ("@weekly", "UTC", "03-02 00:00", ["03-08 00:00"]),
        # 02:30 does not exist on 29 March, and comes twice on 25 October.
        ("30 2 * * *", "Europe/Brussels", "03-28 00:00", ["03-28 01:30", "03-29 01:00", "03-30 00:30"]),
        ("30 2 * * *", "Europe/Brussels", "10-24 12:00", ["10-25 00:30", "10-26 01:30"]),
        ("30 2 * * *", "Europe/Brussels", "10-25 01:10", ["10-26 01:30"]),
        ("30 * * * *", "Europe/Brussels", "10-25 00:00", ["10-25 00:30", "10-25 01:30", "10-25 02:30"]),
    ],
)
def test_cron_trigger_expressions_fire_as_in_cron(project, expression, zone, start, expected):
    project.configure_model(schedule=expression)
    project.configure(timezone=zone)
    trigger, fire_time = CronTrigger(project.monitor.config, "churn"), datetime.fromisoformat(f"2026-{start}Z")
    for run in expected:
        fire_time = trigger.get_next_fire_time(fire_time, fire_time)
        assert f"{fire_time:%m-%d %H:%M}" == run


@pytest.mark.parametrize("expression", ["0 6 * *", "0 6 30 2 *", "61 * * * *", "@reboot", "monthly"])
def test_config_invalid_schedule_is_rejected(project, expression):
    project.configure_model(schedule=expression)
    with pytest.raises(ConfigError, match="not a cron expression"):
        project.run()


def test_needs_catch_up_run_after_missed_run_failure_or_unsent_notification_is_true(project, mail_server):
    def needs_catch_up_after(days):
        return needs_catch_up_run(project.monitor, "churn", datetime.now(UTC) + timedelta(days=days))

    project.configure_model(schedule=EVERY_LEAP_DAY)
    project.configure(email=mail_server.build_settings())
    project.write_file("periods/2026-01.csv", make_customers())
    assert needs_catch_up_after(0)
    project.run(send=False)
    assert needs_catch_up_after(0)
    project.run()
    assert not needs_catch_up_after(0)
    assert needs_catch_up_after(4 * 366)
    project.write_file("periods/2026-02.csv", "not a table")
    project.run()
    assert needs_catch_up_after(0)


def wait_until(condition, log):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, log.read_text()[-2000:]
        time.sleep(0.05)


@contextmanager
def start_scheduler(project, arguments=None):
    """Yield the process and the path of its log, then assert that it exits cleanly on SIGTERM."""
    log = project.directory / "schedule.log"
    arguments = arguments or build_command_line("schedule", "--config", project.config)
    with log.open("w") as file, subprocess.Popen(arguments, stdout=file, stderr=file) as process:
        try:
            yield process, log
            process.terminate()
            assert process.wait(120) == 0
        finally:
            process.kill()
    assert "Traceback" not in log.read_text()


def write_atomically(project, name, rows):
    """Write under another name and rename, since the scheduler may read the file at any time."""
    target = project.directory / name
    target.parent.mkdir(exist_ok=True)
    project.write_file("arriving.csv", rows).replace(target)


def test_schedule_with_failing_model_and_broken_config_keeps_sending(project, mail_server):
    def count_mails(prefix):
        return sum(subject.startswith(prefix) for subject in mail_server.subjects)

    project.configure_model(schedule=EVERY_SECOND)
    project.configure_model("credit", **project.settings["models"]["churn"] | {"test": "absent.csv"})
    project.configure(email=mail_server.build_settings())
    write_atomically(project, "periods/2026-01.csv", make_customers(seed=10))
    with start_scheduler(project) as (_, log):
        wait_until(lambda: count_mails("churn Green since January") and count_mails("credit Red: the job failed"), log)
        write_atomically(project, "periods/2026-02.csv", make_customers(seed=2, signal=0.0))
        wait_until(lambda: count_mails("churn Red since February"), log)
        assert len(mail_server.messages) == 3

        project.write_file("draft.toml", "[models").replace(project.config)
        wait_until(lambda: log.read_text().count("churn: run failed") >= 2, log)
        assert count_mails("churn Red: the job failed") == 1

        project.settings["models"] = {"renamed": project.settings["models"]["churn"]}
        project.configure()
        wait_until(lambda: count_mails("renamed Red since February"), log)
    assert "churn: run finished: 1 evaluated, 1 sent. Red" in log.read_text()


def test_schedule_on_sigterm_finishes_the_run_without_overlap(project, mail_server):
    project.configure_model(schedule=EVERY_SECOND)
    project.write_file("periods/2026-01.csv", "not a table")
    with socket.create_server(("127.0.0.1", 0)) as silent_server:
        silent_server.settimeout(120)
        project.configure(email=mail_server.build_settings(port=silent_server.getsockname()[1]))
        with start_scheduler(project) as (process, log):
            with silent_server.accept()[0]:
                time.sleep(1.5)  # Another run becomes due while this one waits for the mail server.
                process.send_signal(signal.SIGTERM)
                wait_until(lambda: "stopping" in log.read_text(), log)
                assert process.poll() is None
            process.wait(120)
    assert (log.read_text().count("run started"), log.read_text().count("run finished")) == (1, 1)
    assert "hung up" in project.monitor.status()["churn"].undelivered[0]


def test_schedule_after_mail_outage_retries_and_holds_no_lock_while_idle(project, mail_server):
    project.configure_model(schedule=EVERY_LEAP_DAY)
    project.configure(email=mail_server.build_settings())
    project.write_file("periods/2026-01.csv", make_customers())
    project.run(send=False)
    mail_server.stop()
    program = (
        "import datetime, logging, sys; from monitor.scheduler import Schedule; logging.basicConfig(level='INFO'); "
        "Schedule(sys.argv[1], initial_retry_delay=datetime.timedelta(seconds=0.5)).serve()"
    )
    with start_scheduler(project, [sys.executable, "-c", program, project.config]) as (_, log):
        wait_until(lambda: "undelivered" in log.read_text(), log)
        mail_server.start()
        wait_until(lambda: "-02-29 00:00 UTC" in log.read_text(), log)
        duckdb.connect(project.directory / "monitor.duckdb").close()
    assert "catching up now" in log.read_text()
    assert len(mail_server.messages) == 1


def test_schedule_with_digest_runs_the_due_models_together(project, mail_server):
    for name, schedule in (("churn", EVERY_SECOND), ("credit", "*/1 * * * * *"), ("offer", EVERY_LEAP_DAY)):
        project.configure_model(name, **project.settings["models"]["churn"] | {"schedule": schedule})
    project.configure(email=mail_server.build_settings(digest=True))
    project.write_file("periods/2026-01.csv", "not a table")
    project.configure_model("offer", periods="offer/*")
    project.run(model="offer")
    with start_scheduler(project) as (_, log):
        wait_until(lambda: "run finished" in log.read_text(), log)
    assert mail_server.subjects == ["2 models: 2 Red. Red: churn and credit"]
    assert "offer" not in log.read_text()
