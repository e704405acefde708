"""The documented signatures and attributes are a released contract, and the docstring examples run."""

import doctest
import inspect
from operator import attrgetter

import pytest
from sklearn.linear_model import LogisticRegression

import monitor
from tests.support import make_customers

SAMPLE = make_customers(400)
METRIC_SETTINGS = {"task": "binary", "higher_is": "event", "cutoff": 0.5, "beta": 2, "depth": 0.2, "predictors": 2}
SIGNATURES = {
    "evaluate": "(outcome, score, *, weight=None, event=None, classes=None, **settings)",
    "evaluate_file": "(path, score=None, outcome=None, **settings)",
    "compare": "(baseline, period, *, checks=None, model_name='model', period_name='current', **settings)",
    "develop": (
        "(estimator, X, y, *, method='holdout', test_size=0.3, validation_size=0.2, folds=5, rounds=50, groups=None, "
        "time=None, ids=None, weight=None, fit_weighted=True, event=None, seed=0, n_jobs=None, allow_prefitted=False)"
    ),
    "init": "(folder='.', *, config='config/monitor.toml', model=None, force=False, progress=Ellipsis, **settings)",
    "demo": "(folder='monitor-demo', *, scenario='churn', progress=Ellipsis)",
    "scorer": "(metric, *, event=None)",
    "Evaluation.lift": "(self, depth)",
    "Development.save": "(self, folder, *, model='model', periods=None, force=False, **column_names)",
}


def format_signature(function):
    """Format a signature without annotations, with a path default as text and a callback default as Ellipsis."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        default = ... if inspect.isfunction(parameter.default) else parameter.default
        default = default.as_posix() if hasattr(default, "as_posix") else default
        parameters.append(parameter.replace(annotation=parameter.empty, default=default))
    return str(inspect.Signature(parameters))


def list_missing_attributes(instance, names):
    return [name for name in names.split() if not hasattr(instance, name)]


def test_package_exports_are_the_documented_names():
    functions = {name for name in SIGNATURES if "." not in name}
    classes = {"Development", "Evaluation", "Monitor", "MonitorError", "Verdict"}
    assert set(monitor.__all__) == functions | classes | {"ks_scorer", "top_decile_lift_scorer"}
    assert not list_missing_attributes(monitor, " ".join(monitor.__all__))


@pytest.mark.parametrize(("name", "expected"), SIGNATURES.items(), ids=SIGNATURES)
def test_public_function_signature_is_unchanged(name, expected):
    assert format_signature(attrgetter(name)(monitor)) == expected


def test_evaluate_documented_settings_and_attributes_exist():
    evaluation = monitor.evaluate(SAMPLE.churn, SAMPLE.score, **METRIC_SETTINGS)
    assert not list_missing_attributes(evaluation, "metrics rows labelled events deciles curves notes sample")
    assert not list_missing_attributes(evaluation.metrics["ks"], "value low high reason")
    assert evaluation.account.set_aside == {}


def test_compare_documented_attributes_exist():
    evaluation = monitor.evaluate(SAMPLE.churn, SAMPLE.score)
    verdict = monitor.compare(evaluation, evaluation, checks={"ks": {"floor": 0.9}})
    assert not list_missing_attributes(verdict, "status headline alerts result")
    assert not list_missing_attributes(verdict.alerts[0], "level check message")


def test_develop_documented_attributes_and_column_keywords_exist(tmp_path):
    development = monitor.develop(
        LogisticRegression(), SAMPLE[["usage"]], SAMPLE.churn, method="k-fold", folds=2, ids=SAMPLE.id, weight=[1] * 400
    )
    assert not list_missing_attributes(development, "model test train validation folds spread scores")
    development.save(folder=tmp_path, score="s", outcome="o", id="i", weight="w", fold="f")
    assert (tmp_path / "test.csv").read_text().splitlines()[0] == "s,o,i,w,f,usage"


def test_init_documented_attributes_exist(tmp_path):
    SAMPLE.to_csv(tmp_path / "test.csv", index=False)
    inferred = monitor.init(folder=tmp_path, config=tmp_path / "monitor.toml", segments=["plan"])
    assert not list_missing_attributes(inferred, "path model settings reasons")
    assert inferred.settings["segments"] == ["plan"]


@pytest.mark.parametrize("name", [*SIGNATURES, "Development", "Evaluation", "Verdict"])
def test_docstring_example_gives_the_shown_output(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(attrgetter(name)(monitor)), {}, name, None, None)
    assert test.examples
    assert not doctest.DocTestRunner(verbose=False).run(test).failed
