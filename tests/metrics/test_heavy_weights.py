"""Intervals where a few rows have most of the weight."""

import numpy as np

from benchmarks.heavy_weights import WEIGHTS, simulate_coverage


def test_intervals_with_pareto_weights_cover_the_true_values():
    _, (lift, ks, gini) = simulate_coverage(WEIGHTS["Pareto, index 1.2"], 250, np.random.default_rng(0))
    assert 0.92 <= lift < 0.99
    assert min(ks, gini) >= 0.9
