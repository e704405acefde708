"""Reweighting of stored statistics, against measuring the same rows with those weights."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.alert_quality import measure_sample
from benchmarks.populations import Population
from monitor.config import build_standalone_config
from monitor.evaluation.baseline_spec import fit_score_spec
from monitor.metrics.reweighting import Reweighting

WEIGHT = 10


@pytest.fixture(
    scope="module",
    params=[Population(), Population(score="points"), Population(levels=12)],
    ids=["probabilities", "points", "ties"],
)
def measurements(request):
    """Return the reweighted measurement of an undersampled sample, and its measurement with the true weights."""
    population, generator = replace(request.param, undersampling=WEIGHT), np.random.default_rng(0)
    weighted = population.draw_sample(generator, 20_000, is_baseline=True)
    model = build_standalone_config({"cutoff": "top 30%", "depth": 0.05, **population.settings}, "test")
    spec = fit_score_spec(replace(weighted, weight=np.ones(len(weighted.rows))).to_counts(), model)
    unweighted = replace(weighted, weight=np.ones(len(weighted.rows))).add_columns(generator, spec)
    spec = unweighted.fit_column_bins(spec)
    # The weights of `Sample.features` are in ascending order: those of the events, then of the non-events.
    masks = np.array([[0, 1], [1, 0]])[:, None, :, None]
    features = {name: counts * masks for name, counts in unweighted.features.items()}
    weighted = replace(unweighted, weight=weighted.weight, features=features)
    return Reweighting(WEIGHT, 0.0, spec.options).apply(measure_sample(unweighted, spec)), measure_sample(
        weighted, spec
    )


def test_apply_gives_every_metric_of_the_weighted_rows(measurements):
    actual, expected = measurements
    for name, estimate in expected.sample.metrics.items():
        tolerance = 0.05 if name in ("brier", "log_loss", "average_precision") else 0.01
        assert actual.sample.get_value(name) == (estimate.value and pytest.approx(estimate.value, rel=tolerance)), name
    for name in ("top_decile_lift", "precision", "gini"):
        assert actual.sample.metrics[name].error == pytest.approx(expected.sample.metrics[name].error, rel=0.2), name
    assert actual.flagged == pytest.approx(expected.flagged)


def test_apply_gives_the_histograms_of_the_weighted_rows(measurements):
    actual, expected = ((measurement.score, *measurement.features.values()) for measurement in measurements)
    for histogram, expected_histogram in zip(actual, expected, strict=True):
        assert histogram.weight == pytest.approx(expected_histogram.weight)
        assert histogram.effective_rows == pytest.approx(expected_histogram.effective_rows)


def test_apply_gives_the_lift_of_a_weighted_segment(measurements):
    actual, expected = (each.segments["plan"]["basic"].sample.get_value("top_decile_lift") for each in measurements)
    assert actual == pytest.approx(expected, rel=0.08)
