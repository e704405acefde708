"""Spark gives the same counts, metrics and alerts as DuckDB, from tables, Parquet paths and DataFrames."""

import importlib.util
import json
import logging
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import duckdb
import numpy as np
import pandas as pd
import pytest

from benchmarks.recurring_customers import Portfolio
from monitor import Monitor
from monitor.config import read_config
from monitor.core import limits
from monitor.core.bins import CategoryBins, MonitoredColumn
from monitor.core.serialization import to_json
from monitor.engines import aggregation, approximation, clusters, counting
from monitor.engines.dataset import Dataset, count_usable_rows
from monitor.engines.duckdb import DuckDBEngine, connect_duckdb
from monitor.engines.protocol import InvalidValueError
from monitor.engines.sketches import add_id_counts
from monitor.errors import InputError
from monitor.evaluation.samples import measure_sample
from monitor.schemas.measurement import MetricOptions, Sketch
from monitor.sources.inference import infer_schema
from monitor.sources.selection import open_value_parser
from monitor.sources.spark import SparkFrameSource
from monitor.sources.spark_discovery import SparkSourceFinder
from monitor.sources.table import Column, ReadHints, Table
from monitor.sources.values import FALSE_LABELS, TRUE_LABELS, ValueParser
from tests import lending
from tests.engines import test_grouping as grouped_tables
from tests.support import Project, find_free_port, make_customers, require_dependency
from tests.tasks.test_multiclass import COLUMNS, make_offers

TOKEN = "dummy-connect-token"


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    require_dependency(importlib.util.find_spec("pyspark"), "the spark extra")
    require_dependency(shutil.which("java") or os.environ.get("JAVA_HOME"), "Java")
    from monitor.config.loading import SparkConfig
    from monitor.engines.spark.session import open_session

    directory = tmp_path_factory.mktemp("spark")
    options = {
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(directory / "warehouse"),
        # Small queries spend their time in compilers.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.sql.constraintPropagation.enabled": "false",
        # The same JVM is the Spark Connect server.
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(find_free_port()),
        "spark.connect.authenticate.token": TOKEN,
        # User settings that would change the meaning of the queries.
        "spark.sql.session.timeZone": "Pacific/Auckland",
        "spark.sql.ansi.enabled": "false",
        "spark.sql.parser.escapedStringLiterals": "true",
    }
    with open_session(None, SparkConfig(master="local[2]", options=options), directory) as session:
        yield session


@pytest.fixture
def engine(spark, project):
    from monitor.engines.spark.engine import open_spark_engine

    with open_spark_engine(read_config(project.config), spark) as engine:
        yield engine


@pytest.fixture(scope="module")
def connect_url(spark):
    require_dependency(importlib.util.find_spec("grpc_status"), "the spark-connect extra")
    # PySpark sends a token without TLS only to the name localhost.
    return f"sc://localhost:{spark.conf.get('spark.connect.grpc.binding.port')}/;token={TOKEN}"


@pytest.fixture(scope="module")
def connect_engine(connect_url, tmp_path_factory):
    from monitor.engines.spark.engine import open_spark_engine

    project = Project(tmp_path_factory.mktemp("connect"))
    project.configure(spark={"master": connect_url})
    with open_spark_engine(read_config(project.config), None) as engine:
        yield engine


@pytest.fixture
def engines(engine, project):
    """Yield a function that returns both engines, with a given DataFrame as the relation `sample`."""
    with connect_duckdb(":memory:", project.directory) as connection:
        duckdb_engine = DuckDBEngine(connection, project.directory)
        duckdb_engine.set_timezone("UTC")

        def register_sample(dataframe):
            path = str(project.write_file("sample.parquet", dataframe))
            engine.session.read.parquet(path).createOrReplaceTempView("sample")
            connection.execute(f"CREATE VIEW sample AS FROM '{path}'")
            return duckdb_engine, engine

        yield register_sample


def run_with_spark(project, spark, **options):
    return Monitor(project.config, spark=spark).run(**options)


def assert_same_result(project, expected_project, period):
    results = (project.read_result(period), expected_project.read_result(period))
    grouped_tables.assert_close(*(grouped_tables.flatten_result(result, ("sha256",)) for result in results))


def make_customers_with_missing_values(row_count, seed, **changes):
    generator = np.random.default_rng(seed)
    dataframe = make_customers(row_count, seed, **changes)
    dataframe = dataframe.assign(
        score=dataframe.score.round(2),
        rival=dataframe.usage.round(1),
        weight=generator.choice([0, 0.5, 1, 2.3], row_count, p=[0.01, 0.3, 0.4, 0.29]),
        offer=np.where((dataframe.score > 0.2) & (generator.random(row_count) < 0.5), "Yes", "no"),
        plan=dataframe.plan.replace({"plus": "it's ${plus} \\d"}),
    )
    for column in ("score", "tenure", "plan", "rival"):
        dataframe[column] = dataframe[column].mask(generator.random(row_count) < 0.03)
    return dataframe


def test_run_grouped_table_on_spark_equals_expanded_rows(spark, tmp_path):
    settings = {"weight": "weight", "challengers": [], "segments": []}
    expanded = grouped_tables.write_samples(Project(tmp_path / "expanded"), lambda table: table, **settings)
    settings |= {"count": "customers", "engine": "spark"}
    grouped = grouped_tables.write_samples(Project(tmp_path / "grouped"), grouped_tables.group_rows, **settings)
    assert not expanded.run().failed
    assert not run_with_spark(grouped, spark).failed
    grouped_tables.assert_equal_results(grouped, expanded)


def test_run_scorecard_and_multiclass_on_spark_equal_duckdb(spark, tmp_path):
    """Covers horizons, a window, eligibility, grades and their migration, a probability, versions and classes."""
    projects = {engine: Project(tmp_path / engine) for engine in ("duckdb", "spark")}
    for engine, project in projects.items():
        for seed, name in enumerate(("test", "periods/2026-01", "periods/2026-02")):
            applicants = lending.make_applicants(1500, seed, first_id=0)
            versions = np.where((seed == 2) & (applicants.id < 500), "v2", "v1")
            awaited = ["bad_12m", "dpd30_3m"] if seed == 1 else []
            project.write_file(f"{name}.parquet", applicants.assign(version=versions).drop(columns=awaited))
        for seed, name in enumerate(("test", "2026-01")):
            project.write_file(f"offers/{name}.parquet", make_offers(1000, seed))
        common = {"engine": engine, "features": []}
        project.configure_model(
            **common | lending.SETTINGS, test="test.parquet", windows="quarter", version_column="version"
        )
        sources = {"test": "offers/test.parquet", "periods": "offers/2026*"}
        project.configure_model("offer", **common | sources, task="multiclass", score=COLUMNS, outcome="taken")
        assert not run_with_spark(project, spark, as_of="2027-06-01").failed
    for model, period in (("churn", "2026-02"), ("offer", "2026-01")):
        results = [json.loads(to_json(project.monitor.result(model, period))) for project in projects.values()]
        grouped_tables.assert_close(*(grouped_tables.flatten_result(result, ("sha256",)) for result in results))
    result = projects["spark"].monitor.result("churn", "2026-02")
    assert all(
        (result.horizons, result.other_versions, result.grade_migration, result.windows["quarter"].sample.events)
    )


def test_run_on_spark_equals_duckdb(spark, tmp_path):
    march = make_customers_with_missing_values(4000, 3, signal=0.2, shift=0.8)
    late = march[["id", "churn"]].sample(frac=0.98, random_state=0)
    files = {
        "test.parquet": make_customers_with_missing_values(4000, 1),
        "periods/2026-03.parquet": march.drop(columns="churn"),
        "periods/2026-04.parquet": make_customers_with_missing_values(50, 4)
        .astype({"score": str})
        .assign(score=["0.5"] * 49 + ["12d"]),
        "outcomes/2026-03.parquet": pd.concat([late.assign(churn=late.churn | (late.id < 99)), late[:5].assign(id=-1)]),
        "outcomes/2026-03-corrected.parquet": late[late.id < 99],
    }
    files["outcomes/2026-03.parquet"] = files["outcomes/2026-03.parquet"].drop_duplicates("id")
    duckdb_project, spark_project = projects = [Project(tmp_path / name) for name in ("duckdb", "spark [1]")]
    for project, engine in zip(projects, ("duckdb", "spark"), strict=True):
        for name, dataframe in files.items():
            project.write_file(name, dataframe)
        project.configure_model(engine=engine, test="test.parquet", periods="periods", outcomes="outcomes/*.parquet")
        project.configure_model(weight="weight", treated="offer", segments=["plan"], challengers=["rival"])
    settings, views = spark.conf.getAll, spark.catalog.listTables("global_temp")
    expected, actual = duckdb_project.run().work["churn"], run_with_spark(spark_project, spark).work["churn"]

    assert (actual.loaded, actual.evaluated) == (expected.loaded, expected.evaluated)
    (error,) = actual.errors
    assert all(text in error for text in ("periods/2026-04.parquet", "column 'score'", "not a number", "'12d'"))
    assert spark_project.read_alert_levels("2026-03")["ks"] == "red"
    assert_same_result(spark_project, duckdb_project, "2026-03")

    # The user's session is unchanged, and the rows are beside the store and not in it.
    assert (spark.conf.getAll, spark.catalog.listTables("global_temp")) == (settings, views)
    assert type(spark).getActiveSession() is spark
    with duckdb.connect(spark_project.directory / "monitor.duckdb") as store:
        assert not store.sql("FROM duckdb_tables() WHERE schema_name = 'customer_rows'").fetchall()
    rows = spark_project.directory / "monitor.duckdb.rows"
    assert rows.stat().st_mode & 0o077 == 0
    assert (len(list(rows.glob("part_*"))), list(rows.glob("scratch_*"))) == (4, [])

    # Written again with its rows in another order, a file is not new.
    spark_project.write_file("test.parquet", files["test.parquet"][::-1])
    (spark_project.directory / "periods/2026-04.parquet").unlink()
    summary = run_with_spark(spark_project, spark)
    assert (summary.failed, summary.work["churn"].loaded) == (False, ())
    assert "baseline_changed" not in [record.alert.check for record in spark_project.monitor.alerts()]


def test_run_catalog_tables_and_dataframes_are_loaded_when_changed(spark, project):
    def save_table(table, dataframe, mode="overwrite"):
        # By another session, as a nightly job would.
        writer = spark.newSession().read.parquet(str(project.write_file("upload.parquet", dataframe))).write
        writer.saveAsTable(table, mode=mode)

    def make_month(month):
        return make_customers(600, month).assign(day=pd.Timestamp(2026, month, 28, 23, 30, tz="UTC").as_unit("us"))

    shared = project.directory / "shared"
    unrelated_files = [project.write_file(f"shared/{name}/rows", "kept") for name in ("part_0123456789abcdef", "notes")]
    save_table("development", make_customers(1500, 1000))
    save_table("scored", make_month(2))
    project.configure(spark={"rows": shared.as_uri()})
    project.configure_model(
        engine="spark", test="default.development", periods="scored", period_column="day", features=[]
    )
    assert run_with_spark(project, spark).work["churn"].evaluated == ("2026-02",)

    jobs = spark.sparkContext.statusTracker().getJobIdsForGroup
    before = max(jobs())
    assert not run_with_spark(project, spark).work["churn"].loaded
    assert max(jobs()) == before, "an unchanged table is not read"

    save_table("scored", make_month(3), "append")
    save_table("development", make_customers(1500, 1001))
    assert run_with_spark(project, spark).work["churn"].evaluated == ("2026-03",)
    assert project.read_result("2026-03")["samples"]["period"]["events"] == make_month(3).churn.sum()
    assert "baseline_changed" in [record.alert.check for record in project.monitor.alerts()]

    monitor = Monitor(project.config, spark=spark)
    april = spark.read.parquet(str(project.write_file("april.parquet", make_month(4)))).cache()
    monitor.load("churn", april)
    assert monitor.run().work["churn"].evaluated == ("2026-04",)
    assert project.read_result("2026-04")["samples"]["period"]["events"] == make_month(4).churn.sum()
    assert april.storageLevel.useMemory
    assert all(path.exists() for path in unrelated_files)
    assert len(list(shared.glob("part_*"))) == 1 + 4
    with pytest.raises(InputError, match="createDataFrame"):
        monitor.load("churn", make_month(5))


@pytest.mark.parametrize(
    ("setting", "period_column", "expected"),
    [
        ("files", "day", ["files/2026-03.parquet", "files/2026-03-corrected.parquet"]),
        ("files/2026-03.parquet", None, ["files/2026-03.parquet"]),
        ("lake", None, ["lake/month=2026-03", "lake/month=2026-04"]),
        ("lake", "month", ["lake"]),
        ("lake/month=2026-03/", None, ["lake/month=2026-03"]),
        ("l?ke/*04", None, ["lake/month=2026-04"]),
        ("absent/*", None, []),
        ("empty", None, []),
    ],
)
def test_find_spark_sources_directory_gives_one_table_or_one_source_per_entry(
    engine, connect_engine, project, setting, period_column, expected
):
    for name in ("2026-03.parquet", "2026-03-corrected.parquet", "2026-04.parquet._COPYING_"):
        project.write_file(f"files/{name}", "rows")
    for name in ("month=2026-03/part-0.parquet", "month=2026-04/part-0.parquet", "_SUCCESS"):
        project.write_file(f"lake/{name}", "rows")
    (project.directory / "empty").mkdir()
    # A path is listed without Spark, and a URI by Hadoop or by the Spark Connect server.
    root = f"file://{project.directory}/"
    for prefix, lister in (("", None), (root, engine), (root, connect_engine)):
        finder = SparkSourceFinder(read_config(project.config), lambda lister=lister: lister)
        actual = finder.find_sources([prefix + setting], True, period_column)
        assert [source.name.removeprefix(prefix) for source in actual] == expected


def test_get_signature_view_depends_on_rows_not_order(spark, engine, project):
    def get_view_signature(rows):
        spark.sql(f"SELECT CAST(a AS INT), CAST(b AS INT) FROM VALUES {rows} t(a, b)").createOrReplaceTempView(
            "user_view"
        )
        (source,) = SparkSourceFinder(read_config(project.config), lambda: engine).find_sources(["user_view"], False)
        return source.get_signature()

    assert (
        get_view_signature("(1, NULL), (2, 3)")
        == get_view_signature("(2, 3), (1, NULL)")
        != get_view_signature("(NULL, 1), (2, 3)")
    )


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("no_such_table", "no_such_table: Spark cannot read it"),
        ("absent.parquet", "there is no such file"),
        ("test.csv", "files must be whole Parquet files"),
        ("unheard-of:///data/test", "Spark cannot list it"),
        ("delta", "it is a Delta table"),
        ("delta/*.parquet", "inside a Delta table"),
    ],
)
def test_run_unreadable_spark_source_gives_one_line_error(spark, project, test, message):
    project.write_file("delta/_delta_log/0.json", "{}")
    project.write_file("delta/part-0.parquet", "rows")
    project.configure_model(engine="spark", test=test)
    (error,) = run_with_spark(project, spark).work["churn"].errors
    assert message in error
    assert "\n" not in error


def test_run_cluster_without_rows_setting_fails(spark, project):
    project.configure(spark={"master": "yarn"})
    project.configure_model(engine="spark")
    assert "set rows to a directory" in project.run().work["churn"].errors[0]


def test_load_spark_dataframe_on_duckdb_engine_fails(spark, project):
    with pytest.raises(InputError, match='Set engine = "spark"'):
        project.monitor.load("churn", spark.range(3), period="2026-03")


def test_run_without_pyspark_gives_install_command(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspark", None)
    project.configure_model(engine="spark")
    assert "stability-monitor[spark]" in project.run().work["churn"].errors[0]


PARSER_CASES = {
    "number": (
        lambda values, column: values.build_number_sql(column),
        [
            *("1.5", " 2 ", "1e3", "-.5", "+7", "12%", "$1,234.50", "1,234,567.8", "−3", "(4.5)", "1\u00a0234.5"),
            *("", "NA", "nan", "null", None, "inf", "-Infinity", "12d", "3f", "0x1p3", "word", "1.2.3"),
        ],
    ),
    "flag": (
        lambda values, column: values.build_flag_sql(column, TRUE_LABELS, FALSE_LABELS, "bad", "Correct it."),
        ["1", "0", " Yes ", "FALSE", "1.0", "0,00", "", "NA", None],
    ),
    "id": (lambda values, column: values.build_id_sql(column)[0], ["7", "007", "7.0", " a$1 ", "NA", "", None, "é\\1"]),
    "day": (
        lambda values, column: values.build_period_text_sql(column),
        [
            *("2026-03", " 31/03/2026 ", "2026-03-31 23:30:00", "2026-03-31T23:30:00-02:00", "2026-03-31T23:30Z"),
            *("2026-04-01 00:30 +02:00", "2026-04-01 00:30:00.123 Europe/Brussels", "31MAR2026:23:59:59", None),
            *("2026-07-01 01:30 CEST", "2026-06-30T20:30:00.5 EDT", "2026-07-01 03:00:00 BST"),
        ],
    ),
}


@pytest.mark.parametrize("value_type", PARSER_CASES)
def test_value_parser_text_both_engines_agree(engines, project, value_type):
    expression, texts = PARSER_CASES[value_type]
    column, actual = Column("value", "c0", "text"), []
    model = read_config(project.config).models["churn"]
    for engine in engines(pd.DataFrame({"c0": texts, "row_index": range(len(texts))})):
        with open_value_parser(engine, Table("sample", "sample", [column]), model, [column]) as values:
            query = f"SELECT c0, {expression(values, column)} FROM sample ORDER BY row_index"
            actual.append(list(map(repr, engine.fetch_rows(query))))
    assert actual[0] == actual[1]


def test_spark_source_float32_id_above_2_to_24_is_rejected(spark, engine):
    source = SparkFrameSource("dataframe", lambda: engine, (), spark.sql("SELECT CAST(16777217 AS FLOAT) AS id"))
    with source.open(engine, ReadHints()) as table:
        values = ValueParser(table)
        with pytest.raises(InvalidValueError) as raised:
            engine.fetch_rows(f"SELECT {values.build_id_sql(table.require_column('id'))[0]} FROM {table.relation}")
        assert "lost digits" in str(values.translate_error(raised.value))


def test_fetch_rows_rejected_value_is_returned_unchanged(engines):
    _, engine = engines(pd.DataFrame({"c0": ["it's\nodd: ${x}"]}))
    with pytest.raises(InvalidValueError) as raised:
        engine.fetch_rows("SELECT error('<fault>3:' || c0 || '<fault>') FROM sample")
    assert (raised.value.number, raised.value.value) == (3, "it's\nodd: ${x}")


def test_count_scores_by_category_repeated_ids_both_engines_withhold_same_bins(engines):
    column = MonitoredColumn("plan", "category").storage_name
    ids = pd.array([1] * 40 + [2] * 9 + [None] * 9, "Int64")
    dataframe = pd.DataFrame({"id": ids, column: ["one"] * 40 + ["ten"] * 18, "score": 0.5, "outcome": 1.0})
    for engine in engines(dataframe):
        dataset, _ = count_usable_rows(Dataset(engine, "sample", frozenset(dataframe)))
        assert aggregation.count_scores_by_category(dataset, CategoryBins("plan", ("one", "ten"))).keys() == {"ten"}


def test_translate_spark_errors_drops_query_log_of_own_thread_only(spark, monkeypatch):
    from monitor.engines.spark.errors import translate_spark_errors

    messages = []
    with translate_spark_errors():
        logger = logging.getLogger("SQLQueryContextLogger")
        monkeypatch.setattr(logger, "callHandlers", lambda record: messages.append(record.msg))
        logger.error("own thread")
        with ThreadPoolExecutor(1) as pool:
            pool.submit(logger.error, "other thread").result()
    logger.error("afterwards")
    assert messages == ["other thread", "afterwards"]


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_count_scores_merged_scores_both_engines_agree(engines, monkeypatch, task):
    monkeypatch.setattr(limits, "MAX_EXACT_SCORES", 100)
    monkeypatch.setattr(approximation, "TOLERANCE", 0.01)
    monkeypatch.setattr(approximation, "REGRESSION_TOLERANCE", 0.05)
    dataframe = make_customers(5000)
    dataframe = pd.DataFrame(
        {"score": dataframe.score, "outcome": dataframe.churn if task == "binary" else dataframe.usage}
    )
    expected, actual = (
        counting.count_scores(Dataset(engine, "sample", frozenset(dataframe))) for engine in engines(dataframe)
    )
    assert actual.error_bound > 0
    for name, values in asdict(actual).items():
        np.testing.assert_allclose(values, getattr(expected, name), rtol=1e-9)


def test_load_rolling_export_on_spark_retains_earlier_rows(spark, project):
    days = pd.date_range("2026-01-01", periods=30).strftime("%Y-%m-%d").repeat(10)
    january = make_customers(300, seed=3).assign(day=days)
    project.write_file("test.parquet", make_customers(500, seed=1000))
    project.configure_model(
        engine="spark", test="test.parquet", periods="periods/*.parquet", period_column="day", features=[]
    )
    project.write_file("periods/last.parquet", january[:200])
    run_with_spark(project, spark)
    project.write_file("periods/last.parquet", january[104:])
    assert not run_with_spark(project, spark).failed
    sample = project.read_result("2026-01")["samples"]["period"]
    assert (sample["rows"], sample["events"]) == (300, january.churn.sum())


def test_infer_schema_both_engines_exclude_the_same_columns(engines, project):
    dataframe = make_customers(600, base=-1)
    extra = {
        "decision": (dataframe.score > 0.5) * 1,
        "p0": 1 - dataframe.score,
        "code": 10**8 + dataframe.id * 1_234_567,
    }
    dataframe = dataframe.assign(**extra).astype(str)
    table = Table("sample", "sample", [Column(name, name, "text") for name in dataframe])
    for engine in engines(dataframe):
        schema = infer_schema(engine, table, read_config(project.config).models["churn"])
        assert [field.name for field in schema.features] == ["tenure", "usage", "plan"]


def test_design_effects_and_id_sketch_are_equal_on_both_engines(engines, monkeypatch):
    monkeypatch.setattr(clusters, "MAX_STRATUM_ROWS", 500)
    dataframe = Portfolio(300).draw_snapshots(np.random.default_rng(0), 6).drop(columns="month")
    results = []
    for engine in engines(dataframe):
        dataset = Dataset(engine, "sample", frozenset(dataframe), len(dataframe), repeated_id_count=len(dataframe))
        sample = measure_sample(dataset, MetricOptions())
        results.append((sample.metrics, add_id_counts(Sketch(), dataset, sample).outcomes))
    assert results[0] == results[1]
    assert sample.metrics["gini"].design_effect > 2

    monkeypatch.setattr(clusters, "MAX_GROUPED_ROWS", 900)
    monkeypatch.setattr(clusters, "_MIN_MINORITY_ROWS", 1)
    rows = clusters.fetch_clustered_rows(dataset, len(dataframe), len(dataframe), None)
    assert (1 / rows.sampling_rate).sum() == pytest.approx(len(dataframe), rel=0.25)


def assert_token_is_absent(project, *outputs):
    files = [path.read_bytes() for path in project.directory.rglob("*") if path.is_file() and path != project.config]
    assert TOKEN not in f"{outputs}{files}"


def test_run_on_spark_connect_equals_duckdb(connect_url, tmp_path, monkeypatch, capfd):
    march = make_customers_with_missing_values(1500, 3, signal=0.2)
    files = {
        "test.parquet": make_customers_with_missing_values(1500, 1),
        "periods/2026-03.parquet": march.drop(columns="churn"),
        "periods/2026-04.parquet": make_customers(20).assign(score=["0.5"] * 19 + ["12d"]),
        "outcomes/2026-03.parquet": march[["id", "churn"]],
    }
    duckdb_project, spark_project = projects = [Project(tmp_path / name) for name in ("duckdb", "spark [1]")]
    for project, engine in zip(projects, ("duckdb", "spark"), strict=True):
        for name, dataframe in files.items():
            project.write_file(name, dataframe)
        project.configure_model(engine=engine, test="test.parquet", periods="periods", outcomes="outcomes/*.parquet")
        project.configure_model(weight="weight", features=["plan"])
    monkeypatch.setenv("SPARK_REMOTE", connect_url)
    expected, actual = duckdb_project.run().work["churn"], spark_project.run().work["churn"]

    assert (actual.loaded, actual.evaluated) == (expected.loaded, ("2026-03",))
    (error,) = actual.errors
    assert all(text in error for text in ("periods/2026-04.parquet", "column 'score'", "not a number", "'12d'"))
    assert_same_result(spark_project, duckdb_project, "2026-03")
    assert len(list((spark_project.directory / "monitor.duckdb.rows").glob("*_*"))) == 3
    assert_token_is_absent(spark_project, actual, capfd.readouterr())

    # With nothing new, local files need neither a session nor pyspark.
    (spark_project.directory / "periods/2026-04.parquet").unlink()
    assert not spark_project.run().failed
    script = "import monitor, sys; print(monitor.Monitor(sys.argv[1]).run().failed, 'pyspark' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, spark_project.config], text=True) == "False False\n"


def test_run_users_connect_session_reads_tables_and_deletes_remote_rows(connect_url, project):
    from pyspark.sql.connect.session import SparkSession

    def read_customers(customers):
        return session.read.parquet(str(project.write_file(f"{len(customers)}.parquet", customers)))

    session, rows = SparkSession(connect_url), project.directory / "shared"
    read_customers(make_customers(500, 1000)).write.saveAsTable("connect_development")
    project.configure(spark={"rows": rows.as_uri()})
    project.configure_model(engine="spark", test="connect_development", periods=[], features=[])
    monitor, settings, april = Monitor(project.config, spark=session), session.conf.getAll, make_customers(300)
    monitor.load("churn", read_customers(april), period="2026-04")
    assert monitor.run().work["churn"].evaluated == ("2026-04",)
    assert project.read_result("2026-04")["samples"]["period"]["events"] == april.churn.sum()

    monitor.prune(before="2026-05")
    assert sum(len(pd.read_parquet(path)) for path in rows.rglob("*.parquet")) == 500
    assert session.conf.getAll == settings
    session.stop()


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda url: f"{url}x", "refused the token"),
        (lambda url: f"{url}==", "address is not valid"),
        (lambda url: f"sc://localhost:{find_free_port()}/;token={TOKEN}", "cannot be reached"),
    ],
)
def test_run_failed_spark_connection_names_cause_without_token(
    connect_url, project, monkeypatch, capfd, caplog, change, expected
):
    if expected == "cannot be reached":
        monkeypatch.setattr("monitor.engines.spark.connect.CONNECTION_TIMEOUT_SECONDS", 0.1)
    project.configure(spark={"master": change(connect_url)})
    project.configure_model(engine="spark", test="development")
    (error,) = project.run().work["churn"].errors
    assert expected in error.redacted
    assert_token_is_absent(project, error, capfd.readouterr(), caplog.text)


def test_open_spark_engine_server_without_local_directory_is_rejected(connect_url, project, monkeypatch):
    monkeypatch.setattr("monitor.engines.spark.connect.ConnectFileSystem.exists", lambda self, location: False)
    project.configure(spark={"options": {"spark.remote": connect_url}})
    project.configure_model(engine="spark", test="development")
    assert "set rows to a directory" in project.run().work["churn"].errors[0]


def test_connect_file_system_finds_delta_log_and_changed_file(connect_engine, project):
    finder = SparkSourceFinder(read_config(project.config), lambda: connect_engine)
    url, signatures = f"file://{project.directory}/a 100% [b]", set()
    for content in ("rows", "more rows"):
        project.write_file("a 100% [b]/month=2026-03/part-0.parquet", content)
        (source,) = finder.find_sources([url], expand_directories=True)
        signatures.add(source.get_signature())
    assert (source.name, len(signatures)) == (f"{url}/month=2026-03", 2)
    project.write_file("a 100% [b]/_delta_log/0.json", "{}")
    for pattern in (url, f"{url}/month=*"):
        with pytest.raises(InputError, match="Delta table"):
            finder.find_sources([pattern], expand_directories=True)[0].get_signature()
