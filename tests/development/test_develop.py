"""`monitor.develop` against scikit-learn's own answers, and against leakage and resampling bias."""

from typing import ClassVar

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import mean_squared_error, roc_auc_score
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import monitor
from monitor.errors import UsageError
from tests.support import make_customers

DATA = make_customers(600)
X, Y = DATA[["tenure", "usage"]], DATA.churn
AMOUNT = (3 * DATA.usage + DATA.tenure + np.random.default_rng(1).normal(size=600)).rename("amount")


def make_search():
    return model_selection.GridSearchCV(LogisticRegression(), {"C": [1e-4, 1]}, scoring=monitor.ks_scorer, cv=2)


def get_auc(development):
    return development.test.metrics["auc"].value


class RecordingClassifier(LogisticRegression):
    """Records the training rows and the scored rows of each call to predict_proba."""

    calls: ClassVar[list] = []

    def fit(self, features, outcomes):
        self.rows_ = set(features.index)
        return super().fit(features, outcomes)

    def predict_proba(self, features):
        self.calls.append((self.rows_, set(features.index)))
        return super().predict_proba(features)


def record_splits(as_search, **options):
    """Return each pair of training and scored rows, except those that score the training sample."""
    RecordingClassifier.calls.clear()
    tuned = model_selection.GridSearchCV(RecordingClassifier(), {"C": [1]}, scoring=monitor.ks_scorer, cv=2)
    monitor.develop(tuned if as_search else RecordingClassifier(), X, Y, folds=3, rounds=3, **options)
    pairs = [(list(fitted), list(scored)) for fitted, scored in RecordingClassifier.calls if fitted != scored]
    assert pairs
    return pairs


def test_develop_holdout_evaluates_the_returned_model():
    development = monitor.develop(LogisticRegression(), X, Y)
    test = development.scores.index
    train = X.index.difference(test)
    expected = LogisticRegression().fit(X.loc[train], Y[train])
    assert (development.train.rows, development.test.rows) == (420, 180)
    assert development.test.events == round(0.3 * Y.sum())
    assert development.model.coef_ == pytest.approx(expected.coef_)
    assert get_auc(development) == pytest.approx(roc_auc_score(Y[test], expected.predict_proba(X.loc[test])[:, 1]))


@pytest.mark.parametrize(("method", "estimator"), [("k-fold", LogisticRegression()), ("nested", make_search())])
def test_develop_cross_validation_matches_scikit_learn(method, estimator):
    splitter = model_selection.StratifiedKFold(3, shuffle=True, random_state=7)
    if method == "nested":
        estimator.set_params(cv=splitter)
    development = monitor.develop(estimator, X, Y, method=method, folds=3, seed=7)
    pooled = model_selection.cross_val_predict(estimator, X, Y, cv=splitter, method="predict_proba")[:, 1]
    by_fold = [roc_auc_score(Y[test], pooled[test]) for _, test in splitter.split(X, Y)]
    assert development.scores.to_numpy() == pytest.approx(pooled)
    assert development.folds["auc"].tolist() == pytest.approx(by_fold)
    assert development.spread.loc["auc", "std"] == pytest.approx(np.std(by_fold, ddof=1))
    assert "<table" in development._repr_html_()


def test_develop_leave_one_out_regression_matches_scikit_learn():
    development = monitor.develop(LinearRegression(), X[:30].to_numpy(), AMOUNT[:30].tolist(), method="leave-one-out")
    pooled = model_selection.cross_val_predict(LinearRegression(), X[:30], AMOUNT[:30], cv=30)
    assert development.test.metrics["rmse"].value == pytest.approx(mean_squared_error(AMOUNT[:30], pooled) ** 0.5)


def test_develop_leave_one_out_constant_model_has_unbiased_auc():
    unbalanced_scores = model_selection.cross_val_predict(
        DummyClassifier(), X[:60], Y[:60], cv=model_selection.LeaveOneOut(), method="predict_proba"
    )
    assert roc_auc_score(Y[:60], unbalanced_scores[:, 1]) == 0
    assert get_auc(monitor.develop(DummyClassifier(), X[:60], Y[:60], method="leave-one-out")) == 0.5


def test_develop_bootstrap_keeps_one_unaveraged_score_per_row():
    development = monitor.develop(DecisionTreeClassifier(), X, Y, method="bootstrap", rounds=25)
    assert (development.test.rows, len(development.folds)) == (600, 25)
    assert set(development.scores) == {0, 1}
    assert get_auc(development) == pytest.approx(development.folds["auc"].mean(), abs=0.04)


def test_develop_feature_selection_in_pipeline_does_not_leak():
    noise, labels = np.random.default_rng(0).normal(size=(200, 2000)), np.arange(200) % 2
    in_pipeline = monitor.develop(
        make_pipeline(SelectKBest(k=20), LogisticRegression()), noise, labels, method="k-fold"
    )
    leaked = monitor.develop(LogisticRegression(), SelectKBest(k=20).fit_transform(noise, labels), labels)
    assert get_auc(in_pipeline) < 0.62 < 0.75 < get_auc(leaked)


@pytest.mark.parametrize("as_search", [False, True])
@pytest.mark.parametrize("method", ["holdout", "train-validation-test", "k-fold", "bootstrap"])
def test_develop_groups_are_disjoint_between_train_and_test(method, as_search):
    groups = np.array([f"household {index // 4}" for index in range(600)])
    for fitted, scored in record_splits(as_search, method=method, groups=groups):
        assert not set(groups[fitted]) & set(groups[scored])


def test_develop_repeated_ids_act_as_groups():
    ids = np.arange(600) // 3
    for fitted, scored in record_splits(False, method="k-fold", ids=ids):
        assert not set(ids[fitted]) & set(ids[scored])


def test_develop_chronological_trains_only_on_earlier_rows():
    months = np.random.default_rng(0).integers(1, 11, 600)
    options = {"method": "chronological", "time": [f"2025-{month:02}" for month in months]}
    ((fitted, scored),) = record_splits(False, **options)
    assert (months[fitted].max(), months[scored].min()) == (7, 8)
    assert all(months[fitted].max() <= months[scored].min() for fitted, scored in record_splits(True, **options))


def test_develop_validation_rows_tune_the_search_but_not_the_final_fit():
    tuned = model_selection.GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 50]}, scoring="roc_auc")
    development = monitor.develop(tuned, X, Y, method="train-validation-test")
    assert (development.train.rows, development.validation.rows, development.test.rows) == (300, 120, 180)
    assert (development.model.n_neighbors, development.model.n_samples_fit_) == (50, 300)


@pytest.mark.parametrize("estimator", [LogisticRegression(), LinearSVC()])
@pytest.mark.parametrize(("event", "non_event"), [("churned", "stayed"), ("left", "active"), (0, 1), (2, 1), (1, -1)])
def test_develop_any_two_labels_give_the_same_auc(estimator, event, non_event):
    options = {"method": "chronological", "time": DATA.id}
    development = monitor.develop(estimator, X, np.where(Y, event, non_event), event=event, **options)
    assert get_auc(development) == pytest.approx(get_auc(monitor.develop(estimator, X, Y, **options)), abs=1e-3)
    assert get_auc(development) > 0.65


def test_develop_weight_applies_to_final_estimator_and_metrics():
    weight = np.where(Y, 1.0, 5.0)
    development = monitor.develop(
        make_pipeline(StandardScaler(), LogisticRegression()), X, Y, weight=weight, method="k-fold"
    )
    expected = LogisticRegression().fit(StandardScaler().fit_transform(X), Y, sample_weight=weight)
    assert development.model[-1].intercept_ == pytest.approx(expected.intercept_)
    assert development.test.metrics["event_rate"].value == pytest.approx(np.average(Y, weights=weight))
    unweighted_fit = monitor.develop(KNeighborsClassifier(), X, Y, weight=weight, fit_weighted=False)
    assert unweighted_fit.test.metrics["event_rate"].value < Y.mean() / 3


def test_develop_seed_determines_scores_and_estimator_is_unmodified():
    forest = RandomForestClassifier(3)
    first, repeated, reseeded = (
        monitor.develop(forest, X, Y, method="k-fold", folds=2, seed=seed).scores for seed in (1, 1, 2)
    )
    assert first.equals(repeated)
    assert not first.equals(reseeded)
    assert forest.random_state is None
    assert not hasattr(forest, "classes_")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"method": "kfold"}, "Did you mean 'k-fold'"),
        ({"method": "nested"}, "must contain a search.*got LogisticRegression"),
        ({"method": "chronological"}, "time is required"),
        ({"time": DATA.id}, "time requires .*got method='holdout'"),
        ({"method": "k-fold", "folds": 1}, "folds must be at least 2; got 1"),
        ({"method": "train-validation-test", "validation_size": 0.8}, "validation_size must be in .*got 0.8"),
        ({"method": "chronological", "time": ["01/02/2026"] * 600}, "pd.to_datetime; got 01/02/2026 at index 0"),
        ({"method": "leave-one-out", "groups": DATA.plan}, "rest of its group"),
        ({"method": "k-fold", "folds": 1000}, "cannot be split"),
        ({"test_size": 30}, "test_size must be in .*got 30"),
        ({"estimator": StandardScaler()}, "classifier or regressor"),
        ({"estimator": KNeighborsClassifier(), "weight": DATA.id}, "fit_weighted=False"),
        ({"estimator": TunedThresholdClassifierCV(LogisticRegression()), "weight": DATA.id}, "fit_weighted=False"),
        ({"weight": -DATA.id}, "weight must be finite and non-negative; got -1.0 at index 0"),
        ({"y": Y[:10]}, r"y must have one value per row \(600\); got 10"),
        ({"y": Y.where(DATA.id > 2)}, "y must have no missing values, but has 2; got nan at index 0"),
        ({"y": Y[::-1]}, "X and y must be in the same order"),
        ({"y": Y * 0}, "two labels"),
        ({"y": DATA.plan, "event": "plus"}, "two values"),
        ({"y": np.where(Y, "a", "b")}, "event="),
    ],
)
def test_develop_invalid_argument_error_names_constraint_and_value(change, message):
    with pytest.raises(UsageError, match=message):
        monitor.develop(**{"estimator": LogisticRegression(), "X": X, "y": Y} | change)
