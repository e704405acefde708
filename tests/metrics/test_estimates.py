"""Estimates from the scores alone, against the metrics that are measured once outcomes are known."""

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import monitor
from tests.support import make_customers

METRIC_NAMES = ("ks", "top_decile_lift", "gini", "auc", "event_rate")
SCALES = {
    "calibrated": (lambda p: p, {}),
    "overconfident": (lambda p: expit(2 * logit(p) + 2), {}),
    "square root": (lambda p: np.sqrt(p), {}),
    "points": (lambda p: (600 - 29 * logit(p)).round(), {"higher_is": "non-event"}),
    "non-event probability": (lambda p: 1 - p, {"higher_is": "non-event"}),
    "ten grades": (lambda p: np.digitize(p, np.geomspace(0.02, 0.5, 9)), {}),
}


def compute_estimates(baseline, period, scale=lambda p: p, **settings):
    test = monitor.evaluate(baseline["churn"], scale(baseline["score"]), **settings)
    unlabelled = monitor.evaluate(np.full(len(period), np.nan), scale(period["score"]), **settings)
    comparison = monitor.compare(test, unlabelled)
    assert comparison.status != "green"
    return comparison.result.estimates


@pytest.mark.parametrize("name", SCALES)
def test_estimates_shifted_population_track_realised_metrics(name):
    scale, settings = SCALES[name]
    baseline, period = make_customers(100_000, seed=1), make_customers(200_000, seed=2)
    period = period[period["usage"] > -0.3]
    at_baseline, realised = (
        monitor.evaluate(table["churn"], scale(table["score"]), **settings) for table in (baseline, period)
    )
    estimates = compute_estimates(baseline, period, scale, **settings)
    for metric in METRIC_NAMES:
        value = realised.metrics[metric].value
        assert abs(estimates[metric].value - value) < abs(at_baseline.metrics[metric].value - value) / 4, metric
        assert estimates[metric].low < value < estimates[metric].high, metric


def test_auc_estimate_calibrated_scores_equals_probability_weighted_auc():
    period = make_customers(5000, seed=2, shift=0.5)
    probability = period["score"].to_numpy()
    expected = roc_auc_score(
        np.repeat([1, 0], 5000), np.tile(probability, 2), sample_weight=np.r_[probability, 1 - probability]
    )
    assert compute_estimates(make_customers(200_000, seed=1), period)["auc"].value == pytest.approx(expected, abs=0.003)


def test_estimates_small_baseline_intervals_cover_realised_metrics():
    covered = []
    for seed in range(40):
        period = make_customers(20_000, seed=100 + seed)
        realised = monitor.evaluate(period["churn"], period["score"]).metrics
        estimates = compute_estimates(make_customers(800, seed=seed), period, SCALES["overconfident"][0])
        covered.append([estimates[name].low <= realised[name].value <= estimates[name].high for name in METRIC_NAMES])
    assert np.mean(covered, axis=0).min() >= 0.85


def test_estimates_scores_on_another_scale_are_empty():
    period = make_customers(2000, seed=2)
    assert compute_estimates(make_customers(4000, seed=1), period.assign(score=period["score"] * 100)) == {}


@pytest.mark.parametrize("scores", [[0.1, 0.2, 0.8, 0.9], [0.5] * 4, [0, 0, 1, 1], [3, 1, 2, 700]])
def test_estimates_four_row_baseline_are_within_bounds(scores):
    test = monitor.evaluate([0, 0, 1, 1], scores)
    for name, estimate in monitor.compare(test, test).result.estimates.items():
        assert estimate.low <= estimate.value <= estimate.high <= (np.inf if "lift" in name else 1), name


def test_run_estimate_follows_the_outcomes_and_resolves_no_alert(project):
    project.write_file("periods/2026-01.csv", make_customers(6000, seed=1, signal=0))
    project.run()
    project.write_file("periods/2026-02.csv", make_customers(6000, seed=2).drop(columns="churn"))
    status = project.run().models["churn"]
    assert project.read_result("2026-02")["estimates"]["ks"]["value"] < 0.2
    assert status.status == "red"
    assert "ks" in {alert.check for alert in status.alerts}
