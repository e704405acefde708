"""The benchmark's shortcut for the ranking checks gives the verdicts of a full evaluation."""

import numpy as np

from benchmarks.alert_quality import RANKING_METRICS, REFERENCE
from benchmarks.lasting_changes import DECAYED, simulate_alerts, simulate_ranking_alerts


def test_simulate_ranking_alerts_matches_the_full_evaluation():
    months = [REFERENCE] * 2 + [DECAYED] * 12 + [REFERENCE] * 4
    expected = simulate_alerts(months, RANKING_METRICS, 2, np.random.default_rng(0))
    assert 0 < expected.mean() < 1
    assert simulate_ranking_alerts(months, 2, np.random.default_rng(0)).tolist() == expected.tolist()
