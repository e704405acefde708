"""`monitor check` finds what would fail a run, and changes nothing."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests.support import find_free_port, make_customers


def list_probes(project, status):
    return [(probe.subject, probe.detail) for probe in project.monitor.check() if probe.status == status]


def test_check_valid_setup_passes_without_writing_or_sending(project, mail_server):
    project.write_file("periods/2026-01.csv", make_customers(300))
    project.write_file("periods/2026-02.parquet", make_customers(200))
    project.configure_model(schedule="0 6 3 * *")
    project.configure(email=mail_server.build_settings(), timezone="Europe/Brussels")
    before = set(project.directory.rglob("*"))
    process = project.run_command("check", "--json")
    probes = {probe["subject"]: probe for probe in json.loads(process.stdout)}
    assert process.returncode == 0
    assert {probe["status"] for probe in probes.values()} == {"ok"}
    assert probes.keys() == {"config", "store", "reports", "notices", "test", "periods", "schedule"}
    assert probes["periods"]["detail"] == "2 sources, 500 rows, 2026-01 to 2026-02"
    runs = [datetime.fromisoformat(run) for run in probes["schedule"]["next_runs"]]
    assert [(run.day, run.hour) for run in runs] == [(3, 6)] * 3
    assert datetime.now(UTC) < runs[0] < runs[1] < runs[2]
    assert set(project.directory.rglob("*")) == before
    assert not mail_server.messages


def test_check_invalid_files_names_each_and_reads_the_rest(project):
    project.write_file("periods/2026-01.csv", make_customers(50))
    project.write_file("periods/2026-02.csv", make_customers(50).rename(columns={"score": "scores"}))
    project.write_file("periods/2026-03.csv", make_customers(50).assign(score="high"))
    project.write_file("periods/latest.csv", make_customers(50))
    project.write_file("periods/2026-04.parquet", b"not parquet")
    process = project.run_command("check")
    failures = [line for line in process.stdout.splitlines() if line.startswith("failed")]
    assert process.returncode == 1
    causes = {"2026-02": "no column 'score'", "2026-03": "line 2", "2026-04": "Parquet", "latest": "no period"}
    assert len(failures) == len(causes)
    for (name, cause), line in zip(causes.items(), failures, strict=True):
        assert name in line
        assert cause in line
    assert "1 source, 50 rows, 2026-01" in process.stdout


def test_check_invalid_config_exits_with_2(project):
    project.configure_model(frequncy="month")
    process = project.run_command("check", "--json")
    assert (process.returncode, process.stdout) == (2, "")
    assert "Did you mean 'frequency'?" in process.stderr


def test_check_period_column_is_parsed(project):
    project.configure_model(period_column="day")
    project.write_file("periods/all.csv", make_customers(2).assign(day=["2026-01-05", "2026-03-09"]))
    project.write_file("periods/more.csv", make_customers(2).assign(day=["2026-01-05", "soon"]))
    assert ("periods", "1 source, 2 rows, 2026-01 to 2026-03") in list_probes(project, "ok")
    ((_, detail),) = list_probes(project, "failed")
    assert "more.csv" in detail
    assert "'soon'" in detail


def test_check_tolerated_problem_is_warning(project):
    assert [subject for subject, _ in list_probes(project, "warning")] == ["notices", "periods"]
    project.write_file("periods/2026-01.csv", make_customers(50).drop(columns="tenure"))
    assert "lacks tenure" in dict(list_probes(project, "warning"))["periods"]
    assert not list_probes(project, "failed")


def test_check_same_column_missing_from_many_files_is_one_warning(project):
    for month in range(1, 7):
        project.write_file(f"periods/2026-0{month}.csv", make_customers(20).drop(columns="tenure"))
    (detail,) = (detail for subject, detail in list_probes(project, "warning") if subject == "periods")
    assert detail.endswith("2026-03.csv and 3 more lack tenure, which the test sample has.")


def test_check_missing_baseline_fails_only_until_stored(project):
    test = project.directory / "test.csv"
    moved = test.rename(project.directory / "elsewhere.csv")
    assert f"test.csv. Relative paths start at {project.directory}" in dict(list_probes(project, "failed"))["test"]
    moved.rename(test)
    project.run()
    test.unlink()
    assert not list_probes(project, "failed")
    assert "stored baseline" in dict(list_probes(project, "warning"))["test"]


@pytest.mark.parametrize(("key", "path"), [("store", "test.csv/x.duckdb"), ("reports", "test.csv"), ("store", "junk")])
def test_check_unusable_store_or_reports_path_fails(project, key, path):
    project.write_file("junk", "not a database" * 1000)
    project.configure(**{key: path})
    assert [subject for subject, _ in list_probes(project, "failed")] == [key]


def test_check_unreachable_mail_server_and_unset_webhook_fail(project, mail_server):
    project.configure(email=mail_server.build_settings(port=find_free_port()), webhooks=[{"url_env": "UNSET_HOOK"}])
    (_, mail), (_, webhook) = list_probes(project, "failed")
    assert "127.0.0.1" in mail
    assert "UNSET_HOOK" in webhook


def test_check_query_runs_on_its_database(project, monkeypatch):
    with closing(sqlite3.connect(project.directory / "scores.db")) as database:
        make_customers(30).to_sql("scored", database, index=False)
    monthly = {"url_env": "WAREHOUSE", "query": "SELECT * FROM scored WHERE :period > ''"}
    project.configure_model(periods=monthly | {"first_period": "2024-01"}, outcomes=monthly)
    assert "WAREHOUSE is not set" in dict(list_probes(project, "failed"))["periods"]
    monkeypatch.setenv("WAREHOUSE", f"sqlite:///{project.directory / 'scores.db'}")
    passed = dict(list_probes(project, "ok"))
    assert passed["periods"].startswith("1 source, 30 rows")
    assert passed["outcomes"].startswith("1 source, 30 rows")
