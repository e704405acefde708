import numpy as np
import pytest

from monitor.errors import InputError
from monitor.sources import unpivot
from tests.sources.support import FEATURES, SAMPLE, get_feature_names, infer_csv_schema
from tests.support import make_customers

PREDICTED = (SAMPLE.score > 0.5).astype(int)


def test_infer_schema_other_model_outputs_are_not_features(tmp_path):
    frame = SAMPLE.assign(Label=PREDICTED, decision=np.where(SAMPLE.score > 0.3, "Yes", "No"), p0=1 - SAMPLE.score)
    assert get_feature_names(tmp_path, frame) == FEATURES


def test_infer_schema_dominant_binary_feature_stays_a_feature(tmp_path):
    frame = SAMPLE.assign(monthly=SAMPLE.id % 2, score=SAMPLE.score / 4 + SAMPLE.id % 2 / 2)
    assert get_feature_names(tmp_path, frame) == FEATURES | {"monthly"}


@pytest.mark.parametrize("threshold", [0.3, 0.5, 0.7])
def test_infer_schema_confidence_score_requires_predicted_label(tmp_path, threshold):
    frame = make_customers(4000, base=-1)
    is_predicted = frame.score > threshold
    frame = frame.assign(decision=is_predicted * 1, score=frame.score.where(is_predicted, 1 - frame.score))
    frame = frame.sort_values("decision")
    with pytest.raises(InputError, match=r"confidence in the label in 'decision'.*predicted_label"):
        infer_csv_schema(tmp_path, frame)
    assert get_feature_names(tmp_path, frame, predicted_label="decision") == FEATURES


def test_infer_schema_confidence_in_percent_is_rejected(tmp_path):
    frame = SAMPLE.assign(decision=PREDICTED, score=100 * np.maximum(SAMPLE.score, 1 - SAMPLE.score))
    with pytest.raises(InputError, match="confidence in the label in 'decision'"):
        infer_csv_schema(tmp_path, frame)


def test_infer_schema_probability_above_one_half_is_not_a_confidence(tmp_path):
    flags = {"long": (SAMPLE.tenure > 0) * 1, "rare": (SAMPLE.usage > 2) * 1, "copy": SAMPLE.churn}
    for score in (1 - SAMPLE.score / 2, 0.5 + SAMPLE.score / 2):
        assert get_feature_names(tmp_path, SAMPLE.assign(score=score, **flags)) == FEATURES | flags.keys()


def test_infer_schema_predicted_label_with_event_probability_is_rejected(tmp_path):
    with pytest.raises(InputError, match="Remove the setting predicted_label"):
        infer_csv_schema(tmp_path, SAMPLE.assign(decision=PREDICTED), predicted_label="decision")


def test_infer_schema_outcome_that_is_a_threshold_of_the_score_is_rejected(tmp_path):
    with pytest.raises(InputError, match="column 'churn': the outcome is a threshold of the score"):
        infer_csv_schema(tmp_path, SAMPLE.assign(churn=PREDICTED))


def test_infer_schema_columns_in_several_batches_excludes_only_prediction(tmp_path, monkeypatch):
    monkeypatch.setattr(unpivot, "BATCH_SIZE", 3)
    flags = {f"flag{index}": SAMPLE.id // (index + 1) % 2 for index in range(7)}
    assert get_feature_names(tmp_path, SAMPLE.assign(**flags, decision=PREDICTED)) == FEATURES | flags.keys()


def test_infer_schema_copies_residuals_and_vectors_are_not_features(tmp_path):
    outputs = {
        "copy": SAMPLE.score.round(4),
        "confidence": np.maximum(SAMPLE.score, 1 - SAMPLE.score),
        "error": SAMPLE.churn - SAMPLE.score,
        "F_churn": SAMPLE.churn,
        "_FROM_": SAMPLE.churn,
        ".cooksd": (SAMPLE.churn - SAMPLE.score) ** 2 / 100,
        "label": 1.0 - SAMPLE.churn,
        "votes": np.where(SAMPLE.id % 2, "[30.0,10.0]", "[5.0,35.0]"),
    }
    assert get_feature_names(tmp_path, SAMPLE.assign(**outputs)) == FEATURES


def test_infer_schema_small_feature_beside_small_scores_stays_a_feature(tmp_path):
    frame = SAMPLE.assign(score=SAMPLE.score / 100, rate=SAMPLE.id % 10 / 1000)
    assert get_feature_names(tmp_path, frame) == FEATURES | {"rate"}


@pytest.mark.parametrize("key", ["weight", "count"])
def test_infer_schema_all_zero_weights_error_names_the_column(tmp_path, key):
    with pytest.raises(InputError, match=f"column 'SamplingWeight': every {key} is zero or missing"):
        infer_csv_schema(tmp_path, SAMPLE.assign(SamplingWeight=0), **{key: "SamplingWeight"})
