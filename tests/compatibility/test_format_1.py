"""A store that release 0.1.0 wrote opens whole. make_format_1.py describes its history."""

import email
import email.policy
import json
import re
import shutil
import tarfile
from pathlib import Path

import duckdb
import pytest
from sklearn.metrics import roc_auc_score

from monitor import Monitor
from monitor.core.serialization import to_json
from monitor.evaluation.result_redaction import BaselineRedaction, redact_message
from tests.compatibility.make_format_1 import LAST_RUN_DATE
from tests.support import make_customers


@pytest.fixture
def directory(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.setenv("WAREHOUSE_URL", f"sqlite:///{tmp_path}/warehouse.sqlite")
    return tmp_path


@pytest.fixture
def monitor(directory):
    return Monitor(directory / "monitor.toml")


def assert_contains(actual, expected, path="$"):
    """Assert that `actual` equals `expected`, except that its objects may have more keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, (actual_item, expected_item) in enumerate(zip(actual, expected, strict=True)):
            assert_contains(actual_item, expected_item, f"{path}[{index}]")
    else:
        assert actual == expected, path


def remove_redacted_fields(node):
    """Return the JSON value `node` without the fields that can quote a bin edge, a score or a cut-off."""
    if isinstance(node, dict):
        keys = {"label", "min_score", "max_score", "ks_cutoff", "cutoff", "evidence", "finding"}
        return {key: remove_redacted_fields(value) for key, value in node.items() if key not in keys}
    return [remove_redacted_fields(value) for value in node] if isinstance(node, list) else node


def read_results(directory):
    paths = directory.glob("reports/*/*/result.json")
    return {(path.parts[-3], path.parts[-2]): json.loads(path.read_bytes()) for path in paths}


def read_subjects(directory):
    paths = directory.glob("mail/*.eml")
    return sorted(email.message_from_bytes(path.read_bytes(), policy=email.policy.default)["Subject"] for path in paths)


def read_expected(directory):
    return json.loads((directory / "expected.json").read_bytes())


def assert_history_is_unchanged(monitor, expected):
    actual = {"alerts": monitor.alerts(resolved=True), "loads": monitor.loads(), "baseline": monitor.baselines()}
    for name, records in actual.items():
        assert_contains(json.loads(to_json(records)), expected[name], name)


def test_archive_holds_every_kind_of_history(directory):
    expected = read_expected(directory)
    assert {load["state"] for load in expected["loads"]} == {"current", "pruned", "superseded", "superseded and pruned"}
    assert "outcomes" in {load["role"] for load in expected["loads"]}
    assert "acknowledged" in {alert["state"] for alert in expected["alerts"]}
    assert [len(model["undelivered"]) for model in expected["status"].values()] == [1, 0, 0]
    assert max(baseline["version"] for baseline in expected["baseline"]) == 2


def test_open_before_any_run_keeps_status_and_history(monitor, directory):
    expected = read_expected(directory)
    assert_contains(json.loads(to_json(monitor.status())), expected["status"])
    assert_history_is_unchanged(monitor, expected)


def test_run_after_upgrade_reloads_nothing_and_sends_only_the_waiting_notification(monitor, directory):
    expected, results = read_expected(directory), read_results(directory)
    for expected_sent_count in (1, 0):
        summary = monitor.run(as_of=LAST_RUN_DATE)
        assert {(work.loaded, work.evaluated, work.errors) for work in summary.work.values()} == {((), (), ())}
        assert summary.sent == expected_sent_count
    assert [(subject.split()[0], subject.split()[-1]) for subject in read_subjects(directory)] == [
        ("churn", "[2026-05]")
    ]
    assert {name: model.status for name, model in summary.models.items()} == {
        name: model["status"] for name, model in expected["status"].items()
    }
    assert_history_is_unchanged(monitor, expected)
    assert_contains(read_results(directory), results)


def test_run_without_reports_or_sources_restores_every_figure(monitor, directory):
    results = read_results(directory)
    assert len(results) == 12
    for name in ("reports", "periods", "outcomes"):
        shutil.rmtree(directory / name)
    assert not monitor.run(as_of=LAST_RUN_DATE).failed
    assert_contains(read_results(directory), remove_redacted_fields(results))


def test_migration_redacts_results_and_keeps_the_originals(monitor, directory):
    originals = read_results(directory)
    original, result = originals["churn", "2026-04"], monitor.result("churn", "2026-04")
    assert "usage is 1.28 or more" in original["diagnosis"]["finding"]
    assert "1.28" not in to_json(result.diagnosis.finding)
    assert "usage is 1.3 or more" in result.diagnosis.causes[0].evidence
    assert result.drift.features["usage"].bins[-1].label == "≥ 1.3"
    exact_scores = {decile["max_score"] for decile in original["samples"]["period"]["deciles"]}
    assert exact_scores.isdisjoint(decile.max_score for decile in result.samples["period"].deciles)
    with duckdb.connect(directory / "monitor.duckdb") as connection:
        rows = connection.execute("SELECT model, period, original_document FROM revisions").fetchall()
    assert {(model, period): json.loads(document) for model, period, document in rows} == originals


def test_notification_queued_in_format_1_is_sent_without_exact_edges(monitor, directory):
    features = read_results(directory)["churn", "2026-05"]["drift"]["features"]
    assert features["usage"]["bins"][2]["label"] == "-0.87 to < -0.539"
    monitor.run(as_of=LAST_RUN_DATE)
    (path,) = directory.glob("mail/*.eml")
    message = email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
    text = "".join(part.get_content() for part in message.walk() if part.get_content_maintype() == "text")
    assert "usage is 1.3 or more" in text
    assert not re.search(r"-0\.539|1\.28 or more", text)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("ref is constant, or nearly so: every value is 487,213,956", "every value is 490,000,000"),
        (
            "ref has changed. Where it is under 487,213,956, the event rate is 3.0%",
            "under 490,000,000, the event rate is 3.0%",
        ),
        ("every customer has the same score, 487,213,956", "the same score"),
        ("another scale: 0.0123 to 487,213,956, against 0.0234 to 0.987", "0.01 to 500,000,000, against 0.02 to 1"),
    ],
)
def test_redact_message_exact_value_is_rounded_or_removed(message, expected):
    labels = {"ref": {"487,213,956": "490,000,000", "< 487,213,956": "< 490,000,000"}}
    assert redact_message(message, [BaselineRedaction(None, None, labels)]).endswith(expected)


def test_late_outcomes_after_upgrade_join_rows_stored_in_format_1(monitor, directory):
    may = make_customers(800, 5)
    may[["id", "churn"]].to_csv(directory / "outcomes/2026-05.csv", index=False)
    assert monitor.run("churn", as_of=LAST_RUN_DATE).work["churn"].evaluated == ("2026-05",)
    auc = monitor.result("churn", "2026-05").samples["period"].metrics["auc"].value
    assert auc == pytest.approx(roc_auc_score(may["churn"], may["score"]))
