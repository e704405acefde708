import json

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import accuracy_score, log_loss
from typer.testing import CliRunner

import monitor
from monitor.cli import app
from monitor.errors import UsageError
from tests.sources.support import get_feature_names
from tests.support import make_customers

CLASSES = np.array(["data", "none", "tv box"])
GENERATOR = np.random.default_rng(0)
PROBABILITIES = softmax(GENERATOR.normal(0, 1.5, (400, 3)), axis=1)
INDEXES = (GENERATOR.random((400, 1)) > PROBABILITIES.cumsum(axis=1)).sum(axis=1)
TAKEN, PREDICTED = CLASSES[INDEXES], CLASSES[PROBABILITIES.argmax(axis=1)]
FEATURES = make_customers(400).drop(columns=["score", "churn"])


def name_columns(template, labels=CLASSES):
    return {template.format(label): column for label, column in zip(labels, PROBABILITIES.T, strict=True)}


def write_table(project, columns):
    return project.write_file("test.csv", FEATURES.assign(**columns))


@pytest.mark.parametrize(
    "columns",
    [
        {"taken": TAKEN, "best": PREDICTED, **name_columns("p_{}")},
        {"held": np.roll(TAKEN, 1), "taken": TAKEN, **name_columns("P (taken={})"), "Prediction (taken)": PREDICTED},
        {"taken": INDEXES, "predict": PROBABILITIES.argmax(axis=1), **name_columns("p{}", range(3))},
        {"label": INDEXES * 1.0, "probability": [str(row.tolist()) for row in PROBABILITIES]},
    ],
    ids=["plain", "knime", "h2o", "spark"],
)
def test_evaluate_file_class_probabilities_match_scikit_learn(project, columns):
    metrics = monitor.evaluate_file(write_table(project, columns)).metrics
    assert metrics["log_loss"].value == pytest.approx(log_loss(INDEXES, PROBABILITIES))


def test_evaluate_file_predicted_labels_match_scikit_learn(project):
    columns = {"taken": TAKEN, "prediction_label": PREDICTED, "prediction_score": PROBABILITIES.max(axis=1)}
    metrics = monitor.evaluate_file(write_table(project, columns)).metrics
    assert metrics["accuracy"].value == pytest.approx(accuracy_score(TAKEN, PREDICTED))


def test_init_class_probabilities_writes_a_valid_config(project):
    write_table(project, {"taken": TAKEN, **name_columns("p_{}")})
    settings = monitor.init(project.directory, config=project.config, force=True).settings
    assert settings["score"] == {label: f"p_{label}" for label in CLASSES}
    assert not [probe for probe in project.monitor.check() if probe.status == "failed"]


def test_infer_schema_predicted_class_is_not_a_feature(tmp_path):
    frame = FEATURES.assign(churn=TAKEN, score=PREDICTED, predict=PREDICTED)
    assert get_feature_names(tmp_path, frame, task="multiclass") == set(FEATURES) - {"id"}


def test_init_shares_beside_a_binary_score_are_features(project):
    customers = make_customers(400)
    write_table(
        project, {"channel": TAKEN, **name_columns("share_{}"), "score": customers.score, "churn": customers.churn}
    )
    settings = monitor.init(project.directory, config=project.config, force=True).settings
    assert (settings["score"], settings["outcome"], settings.get("task")) == ("score", "churn", None)


def test_evaluate_command_unlabelled_probabilities_need_the_mapping(project):
    path = write_table(project, {"taken": TAKEN, **name_columns("p{}", range(3))})
    with pytest.raises(UsageError, match="'LABEL=COLUMN"):
        monitor.evaluate_file(path)
    result = CliRunner().invoke(app, ["evaluate", str(path), "--score", "data=p0,none=p1,tv box=p2", "--json"])
    assert json.loads(result.stdout)["metrics"]["log_loss"]["value"] == pytest.approx(log_loss(INDEXES, PROBABILITIES))
