"""KS and top-decile lift as scikit-learn scorers."""

import numpy as np
import pytest
import sklearn
from scipy.stats import ks_2samp
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.svm import LinearSVC

import monitor
from monitor.errors import UsageError
from tests.support import make_customers

DATA = make_customers(500)
X, Y = DATA[["tenure", "usage"]].to_numpy(), DATA.churn.to_numpy()


@pytest.mark.parametrize("estimator_class", [LogisticRegression, LinearSVC])
@pytest.mark.parametrize(("event", "non_event"), [(1, 0), (True, False), ("Yes", "No"), ("churned", "stayed")])
def test_scorers_any_labels_match_scipy_and_brute_force(estimator_class, event, non_event):
    labels = np.where(Y, event, non_event)
    model = estimator_class().fit(X, labels)
    scores = model.decision_function(X) * (1 if model.classes_[1] == event else -1)
    lift = monitor.scorer("top_decile_lift", event=event) if event == "churned" else monitor.top_decile_lift_scorer
    assert monitor.ks_scorer(model, X, labels) == pytest.approx(ks_2samp(scores[Y == 1], scores[Y == 0]).statistic)
    assert lift(model, X, labels) == pytest.approx(Y[np.argsort(-scores)[:50]].mean() / Y.mean())


def test_lift_scorer_unrecognized_labels_require_event():
    labels = np.where(Y, "churned", "stayed")
    with pytest.raises(UsageError, match="event="):
        monitor.top_decile_lift_scorer(LogisticRegression().fit(X, labels), X, labels)


def test_scorers_integer_weights_equal_repeated_rows():
    model, weight = LogisticRegression().fit(X, Y), 1 + np.arange(500) % 3
    for scorer in (monitor.ks_scorer, monitor.top_decile_lift_scorer):
        repeated = scorer(model, X.repeat(weight, axis=0), Y.repeat(weight))
        assert scorer(model, X, Y, sample_weight=weight) == pytest.approx(repeated)


@pytest.mark.parametrize(("event", "non_event"), [(1, 0), (1, 2), ("churned", "stayed")])
def test_ks_scorer_weighted_threshold_tuning_maximizes_tpr_minus_fpr(event, non_event):
    labels, weight = np.where(Y, event, non_event), 1 + np.arange(500) % 3
    model, thresholds = LogisticRegression().fit(X, labels), np.linspace(0.05, 0.5, 10)
    is_flagged = model.predict_proba(X)[:, [list(model.classes_).index(event)]] >= thresholds
    tpr, fpr = (np.average(is_flagged, axis=0, weights=weight * mask) for mask in (Y, 1 - Y))
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = monitor.scorer("ks", event=event).set_score_request(sample_weight=True)
        tuned = TunedThresholdClassifierCV(
            model.set_fit_request(sample_weight=False), scoring=scorer, thresholds=thresholds, cv="prefit", refit=False
        ).fit(X, labels, sample_weight=weight)
    assert tuned.best_score_ == pytest.approx(max(tpr - fpr))
    assert tuned.best_threshold_ == thresholds[np.argmax(tpr - fpr)]


def test_scorers_in_worker_processes_give_the_same_scores():
    scoring = {"ks": monitor.ks_scorer, "lift": monitor.top_decile_lift_scorer}
    serial, parallel = (
        GridSearchCV(LogisticRegression(), {"C": [1]}, scoring=scoring, refit="ks", n_jobs=n_jobs, error_score="raise")
        .fit(X, Y)
        .cv_results_
        for n_jobs in (1, 2)
    )
    for key in ("mean_test_ks", "mean_test_lift"):
        assert parallel[key] == pytest.approx(serial[key])
