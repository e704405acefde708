"""`monitor.init` verifies each guess against the data, or asks."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import monitor
from monitor.errors import InputError, UsageError
from tests.support import make_customers

SAMPLE = make_customers(1000, base=-1)
UNSCORED = SAMPLE.drop(columns="score")
PREDICTED = (SAMPLE.score > 0.5).astype(int)
CONFIDENCE = np.maximum(SAMPLE.score, 1 - SAMPLE.score)
OUTCOMES = SAMPLE[["id", "churn"]]
EVENTS = OUTCOMES[OUTCOMES.churn == 1]


def run_init(project, data, **options):
    project.write_file("test.csv", data)
    return monitor.init(project.directory, config=project.config, model="churn", force=True, **options).settings


def convert_to_words(flags):
    return np.where(flags, "Bad", "Good")


def test_init_confidence_score_gives_the_auc_of_the_event_probability(project):
    data = UNSCORED.assign(prediction_label=PREDICTED, prediction_score=CONFIDENCE)
    project.write_file("periods/2026-01.csv", data.assign(id=data.id + 1000)[100:])
    assert "higher_is" not in run_init(project, data)
    project.run(as_of="2026-02-01")
    auc = project.read_result("2026-01")["samples"]["period"]["metrics"]["auc"]["value"]
    assert auc == pytest.approx(roc_auc_score(SAMPLE.churn[100:], SAMPLE.score[100:]), abs=1e-4)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (UNSCORED.assign(Label=PREDICTED, Score=CONFIDENCE), {"outcome": "churn", "predicted_label": "Label"}),
        (
            UNSCORED.assign(
                churn=convert_to_words(SAMPLE.churn),
                **{"$R-churn": convert_to_words(PREDICTED), "$RC-churn": CONFIDENCE},
            ),
            {"score": "$RC-churn", "outcome": "churn", "predicted_label": "$R-churn", "event": "bad"},
        ),
        (SAMPLE.assign(Label=PREDICTED), {"outcome": "churn", "predicted_label": None}),
        (SAMPLE.assign(Label=0), {"outcome": "churn"}),
        (SAMPLE.assign(target=(SAMPLE.score > 0.9) * 1), {"outcome": "churn"}),
        (SAMPLE.rename(columns={"churn": "label"}), {"outcome": "label"}),
        (UNSCORED.assign(p0=1 - SAMPLE.score, p1=SAMPLE.score), {"score": "p1", "higher_is": None}),
        (UNSCORED.assign(a=SAMPLE.score.round(2), b=(1 - SAMPLE.score).round(2)), {"score": "a", "higher_is": None}),
        (
            SAMPLE.rename(columns={"churn": "Actual_status"}).assign(Predicted_status=PREDICTED, member=SAMPLE.id % 2),
            {"outcome": "Actual_status"},
        ),
        (UNSCORED.assign(prediction=PREDICTED, churn_prob=SAMPLE.score), {"score": "churn_prob"}),
        (SAMPLE.assign(SamplingWeight=0), {"weight": None}),
    ],
    ids=range(11),
)
def test_init_several_model_outputs_selects_the_verified_columns(project, data, expected):
    settings = run_init(project, data)
    assert {key: settings.get(key) for key in expected} == expected


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (UNSCORED.assign(prediction=PREDICTED, Z_Score=SAMPLE.usage), "do not follow from 'Z_Score'.*--score"),
        (SAMPLE.assign(score=SAMPLE.id % 50 / 50), "does not rank 'churn'.*--score"),
        (SAMPLE.assign(score=SAMPLE.id % 50, target=SAMPLE.usage), "not significantly correlated.*--score"),
        (SAMPLE.assign(churn=PREDICTED), "'churn' is a threshold of 'score'.*--outcome"),
        (UNSCORED.assign(a=SAMPLE.churn, b=PREDICTED, score=CONFIDENCE).drop(columns="churn"), "--outcome"),
    ],
    ids=range(5),
)
def test_init_unverifiable_guess_asks(project, data, message):
    with pytest.raises(UsageError, match=message):
        run_init(project, data)


def test_init_prediction_named_as_outcome_is_rejected(project):
    with pytest.raises(InputError, match="so it is a prediction"):
        run_init(project, SAMPLE.assign(Label=PREDICTED), outcome="Label")


@pytest.mark.parametrize(
    ("older", "newest", "expected"),
    [
        (OUTCOMES, OUTCOMES.assign(churn=None), None),
        (OUTCOMES, OUTCOMES[:0], None),
        (OUTCOMES, EVENTS, None),
        (EVENTS, OUTCOMES.assign(churn=OUTCOMES.churn.where(OUTCOMES.churn == 1)), None),
        (EVENTS, EVENTS[:0], "events"),
    ],
    ids=range(5),
)
def test_init_outcomes_list_is_events_only_if_every_row_is_an_event(project, older, newest, expected):
    project.write_file("outcomes/2026-01.csv", older)
    project.write_file("outcomes/2026-02.csv", newest)
    assert run_init(project, SAMPLE).get("outcomes_list") == expected


NOISY_SCORE = SAMPLE.score + np.random.default_rng(0).normal(0, 0.5, len(SAMPLE))


@pytest.mark.parametrize(
    "columns",
    [
        {"CreditScore": (700 - 100 * NOISY_SCORE).round(), "xgb": SAMPLE.score},
        {"utilisation": NOISY_SCORE.rank(pct=True), "xgb": 900 - 500 * SAMPLE.score},
    ],
    ids=["named_feature", "only_probability"],
)
def test_init_guessed_score_ranks_worse_than_another_column_asks(project, columns):
    feature, _ = columns
    with pytest.raises(UsageError, match=f"Which is the score: '{feature}' or 'xgb'"):
        run_init(project, OUTCOMES.assign(**columns))


def test_init_regression_score_ranks_worse_than_a_prediction_asks(project):
    estimate = 1000 * SAMPLE.score
    actual = estimate + np.random.default_rng(1).normal(0, 30, len(SAMPLE))
    data = SAMPLE[["id"]].assign(risk_score=NOISY_SCORE, xgb=estimate, actual=actual)
    with pytest.raises(UsageError, match="Which is the score: 'risk_score' or 'xgb'"):
        run_init(project, data)
    assert run_init(project, data.drop(columns="xgb"))["score"] == "risk_score"


def test_init_ids_sorted_by_outcome_keeps_guessed_score(project):
    data = OUTCOMES.assign(credit_score=900 - 500 * SAMPLE.score).sort_values("churn").assign(id=range(len(SAMPLE)))
    assert run_init(project, data)["score"] == "credit_score"


@pytest.mark.parametrize("function", [monitor.init, monitor.evaluate_file])
def test_inference_with_url_raises_usage_error(function):
    with pytest.raises(UsageError, match="Expected a local path, but got a URL with the scheme s3"):
        function("s3://lake/test.csv")
