"""Configured thresholds, limits and significance tests, for any metric."""

import numpy as np
import pytest

import monitor
from monitor.errors import ConfigError
from monitor.metrics import METRICS
from monitor.tasks import get_task
from tests.support import make_customers
from tests.tasks.test_multiclass import evaluate as evaluate_offers
from tests.tasks.test_multiclass import make_offers

SETTINGS = {
    "binary": {"cutoff": 0.25, "beta": 0.5, "depth": 0.3},
    "regression": {"task": "regression", "predictors": 2},
}


def evaluate_table(table, **settings):
    return monitor.evaluate(table.churn, table.score, **settings)


BASELINE = evaluate_table(make_customers(20_000, seed=1))
DOWN_15 = evaluate_table(make_customers(40_000, seed=2, signal=0.8))
SMALL_AND_DOWN = evaluate_table(make_customers(300, seed=3, signal=0.7))
SHIFTED = evaluate_table(make_customers(20_000, seed=4, shift=0.9))
INVERTED = evaluate_table(make_customers(2000, seed=5).eval("score = 1 - score"))


def get_alert_level(period, check, baseline=BASELINE, **settings):
    verdict = monitor.compare(baseline, period, checks={check: settings} if settings else None)
    return next((alert.level for alert in verdict.alerts if alert.check == check), None)


@pytest.mark.parametrize(
    ("period", "check", "settings", "expected"),
    [
        (DOWN_15, "gini", {}, "amber"),
        (DOWN_15, "gini", {"amber": "5%", "red": "10%"}, "red"),
        (DOWN_15, "gini", {"amber": 0.19}, None),
        (DOWN_15, "gini", {"enabled": False}, None),
        (DOWN_15, "gini", {"floor": 0.48}, "red"),
        (DOWN_15, "gini", {"floor": 0.1}, "amber"),
        (DOWN_15, "auc", {}, None),
        (DOWN_15, "auc", {"amber": 0.02}, "amber"),
        (DOWN_15, "average_precision", {"floor": 0.1}, None),
        (SMALL_AND_DOWN, "gini", {}, None),
        (SMALL_AND_DOWN, "gini", {"noise_test": False, "red": 0.9}, "amber"),
        (SHIFTED, "score_psi", {}, None),
        (SHIFTED, "score_psi", {"amber": 0.1}, "amber"),
        (SHIFTED, "score_psi", {"red": 0.12}, "red"),
        (SHIFTED, "score_psi", {"amber": 0.24}, None),
        (SHIFTED, "event_rate", {"amber": 0.2, "red": 0.9}, "amber"),
        (INVERTED, "worse_than_chance", {}, "red"),
        (INVERTED, "worse_than_chance", {"amber": 0}, "amber"),
        (INVERTED, "ks", {"amber": 0.6}, "amber"),
    ],
)
def test_policy_settings_decide_alert_level(period, check, settings, expected):
    assert get_alert_level(period, check, **settings) == expected


def test_metric_check_insignificant_degradation_shows_detectable_change():
    verdict = monitor.compare(BASELINE, SMALL_AND_DOWN)
    change = verdict.result.changes["gini"]
    assert (verdict.status, change.reading) == ("green", "noise")
    assert 0.1 < -change.change < change.detectable
    assert "gini" not in verdict.result.assessed


def test_metric_check_disabled_resolves_its_alert():
    assert "gini" in monitor.compare(BASELINE, DOWN_15, checks={"gini": {"enabled": False}}).result.assessed


@pytest.fixture(scope="module")
def evaluations_by_task():
    """For each task, two samples that differ in every metric."""
    tables = make_customers(3000, seed=1), make_customers(3000, seed=2, signal=0.3, shift=0.5)
    noise = np.random.default_rng(0).normal(size=3000)
    binary = [table.assign(score=table.score.round(2)) for table in tables]
    amounts = [table.assign(churn=table.score + noise * size) for table, size in zip(tables, (0.02, 0.05), strict=True)]
    return {
        task: [evaluate_table(table, **SETTINGS[task]) for table in pair]
        for task, pair in (("binary", binary), ("regression", amounts))
    } | {"multiclass": [evaluate_offers(make_offers(decayed=decayed)) for decayed in (None, "tv")]}


@pytest.mark.parametrize("name", METRICS)
def test_policy_any_metric_accepts_limits_and_thresholds(name, evaluations_by_task):
    metric = METRICS[name]
    task = next(task for task in evaluations_by_task if name in get_task(task).metric_names)
    low, high = sorted(evaluations_by_task[task], key=lambda evaluation: evaluation.metrics[name].value)
    value = low.metrics[name].value
    assert (
        get_alert_level(low, name, low, floor=value + 0.01)
        == get_alert_level(low, name, low, ceiling=value - 0.01)
        == "red"
    )
    assert get_alert_level(low, name, low, floor=value, ceiling=value) is None
    if metric.relative:
        strict = {"amber": 1e-6, "noise_test": False}
        assert (get_alert_level(low, name, high, **strict) is None) == (metric.better == "lower")
        assert (get_alert_level(high, name, low, **strict) is None) == (metric.better == "higher")


@pytest.mark.parametrize(
    ("check", "settings", "message"),
    [
        ("ginni", {}, "gini"),
        ("precision", {"floor": 0.2}, "needs the model's setting cutoff"),
        ("rmse", {"ceiling": 2}, 'does not apply where task = "binary"'),
        ("score_psi", {"ceiling": 0.2}, "set red with noise_test = false"),
    ],
)
def test_policy_inapplicable_check_is_rejected(check, settings, message):
    with pytest.raises(ConfigError, match=message):
        monitor.compare(BASELINE, DOWN_15, checks={check: settings})


def test_metric_check_sustained_degradation_follows_each_models_policy(project):
    project.write_file("test.csv", make_customers(20_000, seed=1))
    for month in range(1, 6):
        project.write_file(f"periods/2026-0{month}.csv", make_customers(500, seed=20 + month, signal=0.65))
    project.write_file("periods/2026-06.csv", make_customers(500, seed=1))
    project.configure_model(features=[])
    project.configure_model("lenient", **project.settings["models"]["churn"], checks={"gini": {"sustained": False}})
    project.run()

    def list_sustained_periods(model):
        results = (project.read_result(f"2026-0{month}", model) for month in range(1, 7))
        return [
            result["period"]
            for result in results
            if any(alert["check"] == "gini" and "over the last" in alert["message"] for alert in result["alerts"])
        ]

    assert list_sustained_periods("churn")
    assert not list_sustained_periods("lenient")
    assert project.read_result("2026-06", "lenient")["status"] == "green"
