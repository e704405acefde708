"""Sources in object storage, and Delta tables, against servers on loopback."""

import gzip
import hashlib
import logging
import sys
import uuid
from contextlib import ExitStack

import pandas as pd
import pytest
from deltalake import DeltaTable, write_deltalake
from sklearn.metrics import roc_auc_score

from monitor import Monitor, evaluate_file
from monitor.core.urls import reject_credentials
from monitor.errors import InputError
from monitor.sources.delta import copy_table
from monitor.sources.files import find_files
from monitor.sources.objects import find_objects, is_missing_directory
from tests.sources import object_stores
from tests.support import make_customers

BASELINE = make_customers(1000, seed=1000)
MONTHS = {f"2026-0{month}": make_customers(400, seed=month) for month in (1, 2, 3)}


@pytest.fixture
def server(monkeypatch):
    application = object_stores.S3Application()
    # Two keys a page, so that nearly every listing has several pages.
    monkeypatch.setenv("MOTO_S3_DEFAULT_MAX_KEYS", "2")
    with object_stores.serve_application(application) as application.endpoint:
        object_stores.configure_s3_environment(monkeypatch, application.endpoint)
        yield application


@pytest.fixture
def bucket(server):
    return object_stores.S3Bucket(f"lake-{uuid.uuid4().hex[:8]}", server.endpoint)


def list_objects(url):
    with ExitStack() as resources:
        return find_objects(url, None, resources, expand_directories=True)


def assert_auc(project, period, customers):
    sample = project.read_result(period)["samples"]["period"]
    assert sample["rows"] == len(customers)
    assert sample["metrics"]["auc"]["value"] == pytest.approx(roc_auc_score(customers.churn, customers.score))


def list_alert_checks(project):
    return [record.alert.check for record in project.monitor.alerts() if record.period is None]


def test_run_s3_downloads_each_changed_object_once_into_private_directory(project, server, bucket):
    january, february, march = MONTHS.values()
    objects = {
        "test.csv": BASELINE,
        "scores/2026-01.csv.gz": gzip.compress(january.to_csv(index=False).encode()),
        "scores/2026-02/part-0.parquet": february[:150],
        "scores/2026-02/part-1.parquet": february[150:],
        "scores/2026-03 [final].csv": march,
    }
    for key, content in (
        objects | {"scores/": b"", "scores/2026-02_$folder$": b"", "scores/2026-02/_SUCCESS": b""}
    ).items():
        bucket.write_object(key, content)
    project.configure_model(test=f"{bucket.url}/test.csv", periods=f"{bucket.url}/scores/", features=[])
    temp_directory, modes = project.directory / "monitor.duckdb.tmp", set()

    def record_modes(message):
        modes.update(path.parent.stat().st_mode & 0o777 for path in temp_directory.glob("*/object.*"))

    assert not Monitor(project.config, progress=record_modes).run().failed
    for period, customers in MONTHS.items():
        assert_auc(project, period, customers)
    assert hashlib.sha256(march.to_csv(index=False).encode()).hexdigest() in str(project.read_result("2026-03"))
    assert server.list_downloads() == sorted(f"/{bucket.name}/{key}" for key in objects)
    assert any("continuation-token" in request.args for request in server.requests)
    assert (modes, temp_directory.exists()) == ({0o700}, False)

    # The same size, and most likely the same second of modification.
    bucket.write_object("scores/2026-03 [final].csv", flipped := march.assign(churn=1 - march.churn))
    server.requests.clear()
    assert project.run().work["churn"].loaded == (f"{bucket.url}/scores/2026-03 [final].csv",)
    assert project.run().work["churn"].loaded == ()
    assert server.list_downloads() == [f"/{bucket.name}/scores/2026-03 [final].csv"]
    assert_auc(project, "2026-03", flipped)


def test_find_objects_gives_same_sources_as_local_files(project, bucket):
    keys = ("2026-03.csv", "2026-03-corrected.csv", "x.tmp", "[1].csv", "y=2026/m=04/a.csv", "y=2026/_temporary/a.csv")
    for key in keys:
        bucket.write_object(f"data/{key}", b"")
        project.write_file(f"lake/data/{key}", b"")
    patterns = ("data", "data/*.csv", "data/**", "data/**/a.csv", "d?ta/y=*/m=*", "data/[1].csv", "absent/*", "absent")
    for pattern in patterns:
        files = find_files([pattern], project.directory / "lake", expand_directories=True)
        objects = list_objects(f"{bucket.url}/{pattern}")
        assert bool(files) != pattern.startswith("absent")
        assert {source.name.removeprefix(f"{bucket.url}/"): source.period_names for source in objects} == {
            source.name: source.period_names for source in files
        }
    assert [is_missing_directory(f"{bucket.url}/{path}") for path in ("data/*.xlsx", "date/*.csv")] == [False, True]


@pytest.mark.parametrize(
    "is_denied",
    [
        lambda request: True,
        lambda request: "continuation-token" in request.args,
        lambda request: request.args.get("prefix") == "scores/2026-02/",
    ],
    ids=["every request", "second page", "subdirectory"],
)
def test_find_objects_denied_listing_is_rejected(server, bucket, is_denied):
    for period in MONTHS:
        bucket.write_object(f"scores/{period}/all.csv", b"")
    server.is_denied = is_denied
    with pytest.raises(InputError, match=r"cannot be listed \(PermissionError\)"):
        list_objects(f"{bucket.url}/scores/*/*.csv")


@pytest.mark.parametrize("path", ["scores/*.csv", "scores", "*"])
def test_find_objects_absent_bucket_is_rejected(server, path):
    with pytest.raises(InputError, match=r"cannot be listed \(FileNotFoundError\)"):
        list_objects(f"s3://absent/{path}")


def test_run_s3_failures_are_alerts_without_credentials(project, server, bucket, caplog):
    caplog.set_level(logging.INFO)
    bucket.write_object("scores/2026-01.csv", MONTHS["2026-01"])
    project.configure_model(periods=f"{bucket.url}/scores/*.csv", outcomes=f"{bucket.url}/secret/*.csv", features=[])
    # Credentials that may list one prefix, and read nothing.
    server.is_denied = lambda request: request.args.get("prefix") != "scores/"
    caplog.clear()
    summary = project.run()
    download_error, listing_error = summary.work["churn"].errors
    assert "2026-01.csv: it cannot be downloaded" in download_error
    assert "secret/*.csv: it cannot be listed" in listing_error
    assert (summary.failed, list_alert_checks(project)) == (True, ["refused_file"] * 2)
    outputs = [path.read_bytes() for path in project.directory.rglob("*") if path.is_file()]
    for credential in (object_stores.ACCESS_KEY, object_stores.SECRET_KEY):
        assert credential not in f"{summary}{caplog.text}{outputs}"

    server.is_denied = lambda request: False
    assert project.run().work["churn"].evaluated == ("2026-01",)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("s3://lake/*", 'pip install ".[s3]"'),
        ("gs://lake/*", 'pip install ".[gcs]"'),
        ("abfs://lake/*", 'pip install ".[azure]"'),
        ("hdfs://lake/*", "not a path in a supported object store"),
        ("s3://lake-*/scores", "not a path in a supported object store"),
    ],
)
def test_find_objects_without_client_names_remedy(monkeypatch, url, expected):
    for module in ("fsspec", "s3fs", "gcsfs", "adlfs"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError) as raised:
        list_objects(url)
    assert expected in str(raised.value)


def test_reject_credentials_accepts_only_urls_without_secrets():
    accepted = ("abfs://data@account.dfs.core.windows.net/2026-0?/day=1", "s3://lake/06:00/a@b.csv", "why?x=1.csv")
    assert reject_credentials(accepted) == accepted
    for url in ("s3://key:sec/ret@lake/*.csv", "abfs://data/a.csv?sv=1&sig=secret"):
        with pytest.raises(ValueError, match="put the credentials in the environment"):
            reject_credentials((url,))


def test_get_signature_directory_with_nested_delta_table_is_rejected(bucket):
    for key in ("_delta_log/0.json", "part-0.parquet"):
        bucket.write_object(f"scores/2026-01/north/{key}", b"")
    with ExitStack() as resources:
        (source,) = find_objects(f"{bucket.url}/scores", None, resources, expand_directories=True)
        with pytest.raises(InputError, match="inside a Delta table"):
            source.get_signature()


def test_copy_table_denied_download_is_rejected_without_credentials(server, bucket, tmp_path, capfd):
    write_deltalake(bucket.url, MONTHS["2026-01"])
    server.is_denied = lambda request: request.path.endswith(".parquet")
    with pytest.raises(InputError, match="the Delta table cannot be read") as raised:
        copy_table(bucket.url, "scores", tmp_path / "copy.parquet")
    assert object_stores.ACCESS_KEY not in f"{raised.value}{capfd.readouterr()}"


@pytest.fixture(params=["local", "s3"])
def lake(request, project):
    return str(project.directory / "lake") if request.param == "local" else request.getfixturevalue("bucket").url


def test_run_delta_tables_reads_current_rows(project, lake, monkeypatch):
    test, scores = f"{lake}/test", f"{lake}/scores"
    for rows in (BASELINE[:500], BASELINE[500:]):
        write_deltalake(test, rows, mode="append")
    months = [customers.assign(month=period) for period, customers in MONTHS.items()]
    write_deltalake(scores, pd.concat(months[:2], ignore_index=True), partition_by="month")
    DeltaTable(scores).delete("month = '2026-01' AND id > 300")
    project.configure_model(test=test, periods=scores, period_column="month", features=[])
    assert project.run().work["churn"].evaluated == ("2026-01", "2026-02")
    assert_auc(project, "2026-01", months[0][:300])

    # Compaction rewrites the files, but changes no row.
    assert DeltaTable(test).optimize.compact()["numFilesRemoved"] == 2
    write_deltalake(scores, months[2], mode="append")
    assert project.run().work["churn"].evaluated == ("2026-03",)
    assert list_alert_checks(project) == []
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "deltalake", None)
        assert not project.run().failed, "an unchanged table is not opened"

    DeltaTable(test).delete("id = 1")
    project.configure_model(periods=f"{scores}/month=*")
    (error,) = project.run().work["churn"].errors
    assert "inside a Delta table" in error
    assert sorted(list_alert_checks(project)) == ["baseline_changed", "refused_file"]


def test_evaluate_file_delta_table_equals_sklearn_until_a_file_is_lost(tmp_path):
    write_deltalake(tmp_path, MONTHS["2026-01"])
    write_deltalake(tmp_path, BASELINE, mode="overwrite")
    evaluation = evaluate_file(tmp_path, score="score", outcome="churn")
    assert evaluation.metrics["auc"].value == pytest.approx(roc_auc_score(BASELINE.churn, BASELINE.score))
    for path in tmp_path.glob("*.parquet"):
        path.unlink()
    with pytest.raises(InputError, match="the Delta table cannot be read"):
        evaluate_file(tmp_path, score="score", outcome="churn")
