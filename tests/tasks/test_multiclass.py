"""Multiclass models, from `evaluate` to a run, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import special, stats
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier

import monitor
from monitor.core.summary import ScoreCounts
from monitor.schemas.measurement import MetricOptions
from monitor.tasks import get_task

CLASSES = ["data", "voice", "tv", "none"]
COLUMNS = {label: f"p_{label}" for label in CLASSES}
LABEL_METRICS = {
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "macro_f1": lambda *labels, **options: metrics.f1_score(*labels, average="macro", **options),
    "weighted_f1": lambda *labels, **options: metrics.f1_score(*labels, average="weighted", **options),
    "kappa": metrics.cohen_kappa_score,
}


def make_offers(rows=3000, seed=0, *, decayed=None, shift=0.0):
    """Return customers with calibrated probabilities. The class `decayed` no longer follows its feature."""
    generator = np.random.default_rng(seed)
    features = generator.normal(size=(rows, 4)) + np.array([shift, 0, 0, 0])
    logits = 1.5 * features + [0, -0.3, -0.6, 0.6]
    true_logits = np.where(np.array(CLASSES) == decayed, generator.permutation(logits), logits)
    probabilities = special.softmax(logits, axis=1)
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            **dict(zip(COLUMNS.values(), probabilities.T, strict=True)),
            "predicted": np.array(CLASSES)[probabilities.argmax(axis=1)],
            "taken": np.array(CLASSES)[(true_logits + generator.gumbel(size=logits.shape)).argmax(axis=1)],
            **{f"use_{label}": feature.round(3) for label, feature in zip(CLASSES, features.T, strict=True)},
        }
    )


def evaluate(offers, **options):
    return monitor.evaluate(offers["taken"], offers[[*COLUMNS.values()]], classes=CLASSES, task="multiclass", **options)


def compute_sample(actual, predicted, weights, class_count):
    weights = np.array(weights, dtype=float)
    counts = ScoreCounts(np.array(predicted, float), np.array(actual, float), np.ones(len(actual)), weights, weights**2)
    options = MetricOptions("multiclass", classes=tuple(map(str, range(class_count))))
    return get_task("multiclass").compute_sample(counts, options, LABEL_METRICS)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.floats(0.1, 10)), min_size=1, max_size=30))
def test_label_metrics_any_rows_equal_scikit_learn(rows):
    actual, predicted, weights = zip(*rows, strict=True)
    sample = compute_sample(actual, predicted, weights, 5)
    for name, reference in LABEL_METRICS.items():
        expected = reference(actual, predicted, sample_weight=weights)
        assert sample.get_value(name) == (None if np.isnan(expected) else pytest.approx(expected, abs=1e-9)), name


def test_label_metrics_standard_errors_equal_those_of_a_simulation():
    generator, cells = np.random.default_rng(0), np.array([[30, 5, 2], [8, 15, 3], [10, 2, 25]]) / 100
    draws = [np.divmod(generator.choice(9, 400, p=cells.ravel()), 3) for _ in range(500)]
    samples = [compute_sample(actual, predicted, generator.uniform(0.5, 3, 400), 3) for actual, predicted in draws]
    for name in LABEL_METRICS:
        errors, values = zip(*((each.metrics[name].error, each.get_value(name)) for each in samples), strict=True)
        assert np.mean(errors) == pytest.approx(np.std(values), rel=0.08), name


@pytest.mark.parametrize("is_weighted", [False, True])
def test_evaluate_probabilities_equal_scikit_learn(is_weighted):
    offers = make_offers()
    weight = np.random.default_rng(1).uniform(0.5, 3, len(offers)) if is_weighted else None
    evaluation, actual = evaluate(offers, weight=weight), offers["taken"]
    ordered = offers[[COLUMNS[label] for label in sorted(CLASSES)]]
    expected = {name: each(actual, offers["predicted"], sample_weight=weight) for name, each in LABEL_METRICS.items()}
    expected["macro_auc"] = metrics.roc_auc_score(actual, ordered, multi_class="ovr", sample_weight=weight)
    expected["log_loss"] = metrics.log_loss(actual, ordered, sample_weight=weight)
    assert {name: estimate.value for name, estimate in evaluation.metrics.items()} == pytest.approx(expected)
    matrix = metrics.confusion_matrix(actual, offers["predicted"], labels=CLASSES, sample_weight=weight)
    assert evaluation.confusion.to_numpy() == pytest.approx(matrix)
    for label, row in evaluation.classes.iterrows():
        is_class, scores = actual == label, offers[COLUMNS[label]]
        assert row["auc"] == pytest.approx(metrics.roc_auc_score(is_class, scores, sample_weight=weight))
        assert row["recall"] == pytest.approx(
            metrics.recall_score(is_class, offers["predicted"] == label, sample_weight=weight)
        )
        if not is_weighted:
            assert row["ks"] == pytest.approx(stats.ks_2samp(scores[is_class], scores[~is_class]).statistic)
            assert row["top_decile_lift"] == pytest.approx(
                is_class[scores.nlargest(300).index].mean() / is_class.mean()
            )
    assert list(evaluation.deciles.groupby("class", sort=False).size()) == [10] * 4


def test_evaluate_macro_auc_error_equals_delong_on_every_row():
    offers = make_offers(2000)
    influence = np.zeros(len(offers))
    for label, column in COLUMNS.items():
        is_class, scores = (offers["taken"] == label).to_numpy(), offers[column].to_numpy()
        wins = scores[is_class, None] > scores[~is_class]
        influence[is_class] += (wins.mean(axis=1) - wins.mean()) / is_class.sum()
        influence[~is_class] += (wins.mean(axis=0) - wins.mean()) / (~is_class).sum()
    assert evaluate(offers).metrics["macro_auc"].error == pytest.approx(np.linalg.norm(influence) / 4, rel=0.03)


def test_evaluate_any_form_of_the_predictions_gives_the_same_matrix():
    offers = make_offers(300)
    by_class = offers[[*COLUMNS.values()]].set_axis(CLASSES, axis=1)
    forms = [by_class, by_class.to_dict("list"), by_class[sorted(CLASSES)].to_numpy(), offers["predicted"].str.upper()]
    for score in forms:
        evaluation = monitor.evaluate(offers["taken"], score, task="multiclass")
        assert evaluation.confusion.loc[CLASSES, CLASSES].equals(evaluate(offers).confusion)
    assert evaluation.metrics["macro_auc"].reason == "the model gives labels and not probabilities"


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda offers: offers.assign(p_tv=0.0), "'p_data', 'p_voice', 'p_tv' and 'p_none' do not sum to 1"),
        (
            lambda offers: offers.replace({"taken": {"tv": "radio"}}),
            "column 'taken': an outcome is not one of the model's",
        ),
        (lambda offers: offers.drop(columns="p_voice"), "there is no column 'p_voice'"),
    ],
)
def test_compare_invalid_period_is_an_error_that_names_the_cause(change, expected):
    with pytest.raises(monitor.MonitorError, match=expected):
        monitor.compare(
            make_offers(300), change(make_offers(300, 1)), task="multiclass", score=COLUMNS, outcome="taken"
        )


def test_evaluate_100_classes_work_and_101_are_rejected():
    labels = np.arange(1010) % 101
    assert monitor.evaluate(labels % 100, labels % 100, task="multiclass").confusion.shape == (100, 100)
    with pytest.raises(monitor.MonitorError, match="limit of 100 classes"):
        monitor.evaluate(labels, labels, task="multiclass")


@pytest.mark.parametrize("score", [COLUMNS, "predicted"], ids=["probabilities", "labels"])
def test_run_names_the_class_that_decayed_and_reports_the_mix(project, score):
    project.write_file("test.csv", make_offers(6000, seed=100))
    features = [f"use_{label}" for label in CLASSES]
    project.configure_model(task="multiclass", score=score, outcome="taken", features=features, outcomes="outcomes/*")
    project.configure_model(windows="2 months")
    months = [make_offers(seed=1), make_offers(seed=2, decayed="tv"), make_offers(seed=3, shift=1.0)]
    for month, offers in enumerate(months, 1):
        project.write_file(f"periods/2026-{month:02}.csv", offers.drop(columns="taken"))
        if month < 3:
            project.write_file(f"outcomes/2026-{month:02}.csv", offers[["id", "taken"]])
    assert not project.run().failed

    healthy, decayed, shifted = (project.read_result(f"2026-{month:02}") for month in (1, 2, 3))
    sample = healthy["samples"]["period"]
    expected = metrics.confusion_matrix(
        months[0]["taken"], months[0]["predicted"], labels=sample["confusion"]["labels"]
    )
    assert (healthy["status"], sample["confusion"]["matrix"]) == ("green", expected.tolist())
    assert (decayed["alerts"][0]["check"], decayed["alerts"][0]["subject"]) == ("class", "tv")
    assert "the class tv" in decayed["headline"]
    both = pd.concat(months[:2])
    pooled = decayed["windows"]["2 months"]["sample"]["metrics"]["kappa"]["value"]
    assert pooled == pytest.approx(metrics.cohen_kappa_score(both["taken"], both["predicted"]))
    shares = {row["label"]: row["share"] for row in shifted["drift"]["score"]["bins"]}
    assert shares == pytest.approx(months[2]["predicted"].value_counts(normalize=True).to_dict())
    assert "the predicted classes have shifted" in shifted["headline"]
    assert "tv" in project.read_report("2026-02")


def test_compare_evaluations_names_the_class_that_decayed():
    verdict = monitor.compare(evaluate(make_offers(6000)), evaluate(make_offers(seed=1, decayed="voice")))
    assert (verdict.status, verdict.alerts[0].subject) == ("red", "voice")


@pytest.mark.parametrize("estimator", [LogisticRegression(), RidgeClassifier()], ids=["probabilities", "labels"])
def test_develop_three_classes_saves_a_baseline_that_runs(estimator, tmp_path):
    features, codes = make_classification(600, 6, n_informative=4, n_classes=3, random_state=0)
    outcomes = np.array(["low", "mid", "high"])[codes]
    development = monitor.develop(estimator, pd.DataFrame(features).add_prefix("x"), outcomes, method="k-fold", folds=3)
    scores = development.scores
    predicted = scores.idxmax(axis=1) if scores.ndim == 2 else scores
    expected = metrics.f1_score(outcomes[scores.index], predicted, average="macro")
    assert development.test.metrics["macro_f1"].value == pytest.approx(expected)
    assert len(development.folds["kappa"].dropna()) == 3

    config = development.save(tmp_path, model="offer")
    (tmp_path / "periods").mkdir()
    (tmp_path / "periods" / "2026-01.csv").write_bytes((tmp_path / "train.csv").read_bytes())
    assert not monitor.Monitor(config).run().failed
    assert monitor.Monitor(config).result().samples["test"].get_value("macro_f1") == pytest.approx(expected)


def test_plot_with_probability_columns_draws_the_predicted_mix_and_the_confusion_matrix():
    period = make_offers(300, 1)
    verdict = monitor.compare(make_offers(300), period, task="multiclass", score=COLUMNS, outcome="taken")
    mix_axes, confusion_axes = Figure().subplots(1, 2)
    verdict.plot("distribution", ax=mix_axes)
    verdict.plot(ax=confusion_axes)
    assert f"{(period['taken'] == 'tv').sum()}</td>" in verdict._repr_html_().partition("Classes</p>")[2]
    shares = period["predicted"].value_counts(normalize=True)[CLASSES]
    assert [bar.get_width() for bar in mix_axes.containers[1]] == pytest.approx(list(shares))
    expected = metrics.confusion_matrix(period["taken"], period["predicted"], labels=CLASSES, normalize="true")
    np.testing.assert_allclose(confusion_axes.images[0].get_array(), expected)


@pytest.mark.parametrize(("baseline_row_count", "row_count", "is_alert"), [(500, 1000, True), (12, 200, False)])
def test_compare_class_without_outcomes_alerts_unless_it_is_rare(baseline_row_count, row_count, is_alert):
    baseline, period = make_offers(), make_offers(row_count, 1).query("taken != 'tv'")
    baseline = baseline.drop(baseline.query("taken == 'tv'").index[baseline_row_count:])
    verdict = monitor.compare(evaluate(baseline), evaluate(period))
    assert any(alert.message.startswith("no outcome is the class tv") for alert in verdict.alerts) == is_alert
    assert (verdict.status == "red") == is_alert


def test_compare_headline_names_the_class_with_the_largest_fall():
    period = pd.concat([make_offers(2000, 1, decayed="data"), make_offers(4000, 2, decayed="tv")])
    verdict = monitor.compare(evaluate(make_offers(6000)), evaluate(period))
    assert [(alert.subject, alert.level) for alert in verdict.alerts[:2]] == [("tv", "red"), ("data", "red")]


def test_evaluate_unnamed_columns_are_not_taken_for_the_classes():
    with pytest.raises(monitor.MonitorError, match="classes="):
        monitor.evaluate([1, 2, 1], pd.DataFrame(np.eye(3)), task="multiclass")
