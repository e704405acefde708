import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pytest
import sqlalchemy

from monitor.config import QueryConfig
from monitor.ingestion.discovery import find_sources
from monitor.sources.database import TIMEZONE_STATEMENTS, QuerySource
from tests.ingestion.deliveries import open_job
from tests.sources.support import get_read_error, read_rows
from tests.support import find_free_port, make_customers, require_dependency

PASSWORD = "s3cret-word"


@pytest.fixture(scope="module")
def server_url():
    """A PostgreSQL of the tests' own. It will not run as root, so root runs it as nobody."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    require_dependency(initdb, "PostgreSQL")
    user, port = "nobody" if os.geteuid() == 0 else None, find_free_port()
    # Not under pytest's own directory, which only its owner may enter.
    with TemporaryDirectory() as directory:

        def run_program(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "-D", "data", *arguments]
            subprocess.run(command, user=user, cwd=directory, check=True, stdout=subprocess.DEVNULL, timeout=120)

        Path(directory, "password").write_text(PASSWORD)
        for path in (directory, Path(directory, "password")) if user else ():
            shutil.chown(path, user)
        run_program(
            "initdb", "-U", "tester", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-locale", "-N"
        )
        options = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off -c timezone=UTC"
        run_program("pg_ctl", "-w", "-l", "log", "-o", options, "start")
        try:
            yield f"postgresql+psycopg://tester:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run_program("pg_ctl", "-w", "-m", "immediate", "stop")


@pytest.fixture
def database(server_url, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", server_url)
    return sqlalchemy.create_engine(server_url, poolclass=sqlalchemy.NullPool)


def make_query_source(text, period=None):
    return QuerySource("the query", QueryConfig(query=text, url_env="WAREHOUSE"), period)


def test_query_per_period_loads_scores_and_late_outcomes(project, database):
    january, february = make_customers(500, 1).assign(day="2026-01-31"), make_customers(600, 2).assign(day="2026-02-01")
    for month in (january, february):
        month.drop(columns="churn").to_sql("scores", database, if_exists="append", index=False)
    january[["id", "churn"]].assign(month="2026-01").to_sql("outcomes", database, index=False)
    scores = "SELECT * FROM scores WHERE day::date >= :start::date AND day::date < :end;"
    project.configure_model(
        periods={"query": scores, "url_env": "WAREHOUSE", "first_period": "2026-01"},
        outcomes={"query": "SELECT id, churn FROM outcomes WHERE month = :period", "url_env": "WAREHOUSE"},
    )
    assert not project.run(as_of="2026-04-02").failed
    first, second = (project.read_result(period) for period in ("2026-01", "2026-02"))
    assert (first["samples"]["period"]["rows"], first["samples"]["period"]["events"]) == (500, january.churn.sum())
    assert (second["samples"]["period"]["rows"], second["outcomes"]) == (600, "pending")
    assert not project.get_report_path("2026-03").exists()
    assert project.run(as_of="2026-04-02").work["churn"].loaded == ()

    february[["id", "churn"]].assign(month="2026-02").to_sql("outcomes", database, if_exists="append", index=False)
    assert project.run(as_of="2026-04-02").work["churn"].evaluated == ("2026-02",)
    assert project.read_result("2026-02")["samples"]["period"]["events"] == february.churn.sum()


def test_query_without_parameters_reads_period_column(project, database):
    make_customers(300).assign(month=[202601, 202602, 202602] * 100).to_sql("history", database, index=False)
    project.configure_model(periods={"query": "SELECT * FROM history", "url_env": "WAREHOUSE"}, period_column="month")
    assert project.run().work["churn"].evaluated == ("2026-01", "2026-02")
    assert project.read_result("2026-02")["data"]["rows_read"] == 200
    assert project.run().work["churn"].loaded == ()


def test_query_typed_values_are_exact(database):
    text = r"""SELECT * FROM (VALUES
        (9007199254740993, 0.12345678901234567::float8, true, 1.234::numeric, E'a,"b"\nc',
         timestamptz '2026-03-31 23:00Z'),
        (NULL, 1e-20, NULL, NULL, '100%', timestamptz '2026-03-31 23:00-05')
    ) AS t(id, score, churn, balance, plan, day)"""
    assert read_rows(make_query_source(text), period_column="day", decimal=",") == [
        ("9007199254740993", 0.12345678901234567, 1, 1.234, 'a,"b"\nc', "2026-03"),
        (None, 1e-20, None, None, "100%", "2026-04"),
    ]


def test_query_several_batches_use_server_side_cursor(database):
    rows = read_rows(
        make_query_source("SELECT n AS id, (SELECT count(*) FROM pg_cursors) AS score FROM generate_series(1, 45000) n")
    )
    assert [row[:2] for row in rows] == [(str(n), 1) for n in range(1, 45_001)]


def test_query_failure_after_first_batch_is_rejected(database):
    error = get_read_error(
        make_query_source("SELECT n AS id, 1 / (30000 - n) AS score FROM generate_series(1, 45000) n")
    )
    assert "division by zero" in str(error)
    assert error.redacted_message.startswith("the query: the query failed")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda url: url.replace(PASSWORD, f"{PASSWORD}x"), "password authentication failed"),
        (lambda url: f"{url.partition('?')[0]}?sslkey={PASSWORD}&sslmode={PASSWORD}", 'value: "***"'),
        (lambda url: url.replace("://", " "), "does not hold a database URL"),
        (lambda url: "", "WAREHOUSE is not set"),
    ],
)
def test_query_invalid_url_is_rejected_without_password(server_url, monkeypatch, change, expected):
    monkeypatch.setenv("WAREHOUSE", change(server_url))
    message = str(get_read_error(make_query_source("SELECT 1")))
    assert expected in message
    assert PASSWORD not in message


@pytest.mark.parametrize(("module", "extra"), [("sqlalchemy", "sql"), ("psycopg", "postgresql")])
def test_query_missing_extra_names_install_command(database, monkeypatch, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    assert f'pip install ".[{extra}]"' in str(get_read_error(make_query_source("SELECT 1")))


@pytest.mark.parametrize(
    "column",
    ["moment", "moment AT TIME ZONE 'Asia/Tokyo'", "(moment AT TIME ZONE 'Asia/Tokyo')::date", "local_text::date"],
    ids=["timestamptz", "timestamp", "date", "text"],
)
def test_query_with_timezone_binds_start_and_end_in_it(project, database, column):
    text = f"""SELECT id, 0.5 AS score FROM (VALUES
        (1, timestamptz '2025-12-31 14:59Z', '2025-12-31'), (2, timestamptz '2025-12-31 15:00Z', '2026-01-01'),
        (3, timestamptz '2026-01-31 14:59Z', '2026-01-31'), (4, timestamptz '2026-01-31 15:00Z', '2026-02-01')
    ) AS t(id, moment, local_text) WHERE {column} >= :start AND {column} < :end"""
    project.configure(timezone="Asia/Tokyo")
    project.configure_model(periods={"query": text, "url_env": "WAREHOUSE", "first_period": "2026-01"})
    with open_job(project) as job:
        january = find_sources(job, "periods")[0]
    assert [row[0] for row in read_rows(january)] == ["2", "3"]


def test_timezone_statement_duckdb_compares_date_as_local_midnight():
    with duckdb.connect() as connection:
        connection.execute(TIMEZONE_STATEMENTS["duckdb"].format(zone="'Asia/Tokyo'"))
        assert connection.execute("SELECT TIMESTAMPTZ '2025-12-31 15:00:00Z' = DATE '2026-01-01'").fetchone() == (True,)


@pytest.mark.parametrize(
    ("scheme", "expected"),
    [
        ("snowflake", "pip install snowflake-sqlalchemy"),
        ("mysql", "pip install mysqlclient"),
        ("mysql+mysqlconnector", "pip install mysql-connector-python"),
        ("mssql", "pip install pyodbc"),
        ("postgres", "Start the URL with postgresql+psycopg://"),
        ("unknown", "install the database's SQLAlchemy dialect"),
    ],
)
def test_query_missing_dialect_or_driver_names_package(monkeypatch, scheme, expected):
    for module in ("MySQLdb", "mysql", "pyodbc", "snowflake"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setenv("WAREHOUSE", f"{scheme}://user:{PASSWORD}@127.0.0.1:1/scores")
    message = str(get_read_error(make_query_source("SELECT 1")))
    assert expected in message
    assert PASSWORD not in message
