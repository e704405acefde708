"""The default output of scoring tools needs no option."""

import json

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score
from typer.testing import CliRunner

import monitor
from monitor.cli import app
from monitor.errors import UsageError
from tests.config_inference.layouts import LAYOUTS, Scored, write_layout

TEST, PERIOD = Scored(1), Scored(2)


def evaluate_table(directory, table):
    table.to_csv(directory / "scored.csv", index=False)
    return monitor.evaluate_file(directory / "scored.csv")


@pytest.mark.parametrize("name", LAYOUTS)
def test_evaluate_file_tool_layout_matches_scikit_learn(tmp_path, name):
    metrics = monitor.evaluate_file(write_layout(name, TEST, tmp_path / "scored")).metrics
    assert metrics["auc"].value == pytest.approx(roc_auc_score(TEST.y, TEST.p), abs=1e-4)
    assert metrics["brier"].value == pytest.approx(brier_score_loss(TEST.y, TEST.p))
    assert metrics["event_rate"].value == pytest.approx(TEST.y.mean())


@pytest.mark.parametrize("name", ["sas-logistic", "azure", "spss-tree"])
def test_evaluate_file_no_predicted_event_does_not_take_a_feature_for_the_outcome(tmp_path, name):
    rare = Scored(1, scale=0.4)
    rare.features["default"] = rare.features.pop("paperless")
    metrics = monitor.evaluate_file(write_layout(name, rare, tmp_path / "scored")).metrics
    assert metrics["brier"].value == pytest.approx(brier_score_loss(rare.y, rare.p))


def test_init_and_run_vector_layout_monitors_only_the_features(project):
    write_layout("spark", TEST, project.directory / "data/test")
    write_layout("spark", PERIOD, project.directory / "data/2026-01")
    inferred = monitor.init(project.directory / "data", config=project.config, model="churn", force=True)
    assert inferred.settings["id"] == "customer_id"
    project.run(as_of="2026-02-01")
    result = project.read_result("2026-01")
    auc = result["samples"]["period"]["metrics"]["auc"]["value"]
    assert auc == pytest.approx(roc_auc_score(PERIOD.y, PERIOD.p))
    assert set(result["drift"]["features"]) == set(TEST.features) - {"customer_id"}


def test_evaluate_command_without_options_reports_its_guesses_on_stderr(tmp_path):
    result = CliRunner().invoke(app, ["evaluate", str(write_layout("h2o", TEST, tmp_path / "scored")), "--json"])
    assert json.loads(result.stdout)["metrics"]["auc"]["value"] == pytest.approx(roc_auc_score(TEST.y, TEST.p))
    assert "Inferred score = 'p1'" in result.stderr


def test_init_confidence_with_no_predicted_event_sets_predicted_label(project):
    table = TEST.add({"churn": TEST.y, "prediction_label": 0, "prediction_score": 1 - TEST.p / 2})
    project.write_file("test.csv", table)
    settings = monitor.init(project.directory, config=project.config, force=True).settings
    assert (settings["predicted_label"], settings.get("higher_is")) == ("prediction_label", None)


@pytest.mark.parametrize("name", [".pred", "$E-spend", "Prediction (spend)", "Scored Labels"])
def test_evaluate_file_regression_layout_needs_no_option(tmp_path, name):
    predicted = 1000 * TEST.p
    spend = predicted + np.random.default_rng(0).normal(0, 100, len(predicted))
    metrics = evaluate_table(tmp_path, TEST.add({"spend": spend, name: predicted})).metrics
    assert metrics["rmse"].value == pytest.approx(np.sqrt(np.mean((spend - predicted) ** 2)))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"gone": TEST.y, "predict": TEST.flag, "p0": TEST.q, "p1": TEST.p}, "outcome: 'paperless' or 'gone'"),
        ({"gone": TEST.y, "default": TEST.features.index % 20 // 19, "score": TEST.p}, "outcome: 'default' or 'gone'"),
        ({"gone": TEST.y, "$N-gone": TEST.flag, "$NC-gone": abs(TEST.p - TEST.q), "paperless": 0}, "--score"),
        (
            {"churn": TEST.y, "points": TEST.features.credit_score, "p_1": TEST.p, "pred": TEST.flag},
            "'points' or 'p_1'",
        ),
        ({"y": np.where(TEST.y, "A", "B"), "p_A": TEST.p, "p_B": TEST.q}, "--event"),
    ],
    ids=["feature-or-outcome", "feature-named-as-event", "margin", "feature-named-as-score", "no-event"],
)
def test_evaluate_file_two_readings_asks(tmp_path, columns, message):
    with pytest.raises(UsageError, match=message):
        evaluate_table(tmp_path, TEST.add(columns))
