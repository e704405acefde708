import numpy as np
import pytest

import monitor
from monitor.core.summary import ScoreCounts
from monitor.metrics.families import BinomialFamily
from monitor.metrics.treatment_effect import compute_treatment_effects
from tests.support import make_customers


def build_counts(event_count, row_count):
    counts = np.array([row_count - event_count, event_count], dtype=float)
    return ScoreCounts(np.array([0.5, 0.5]), np.array([0.0, 1.0]), counts, counts, counts)


def test_effect_interval_equals_newcombe_s_published_example():
    (decile, _) = compute_treatment_effects(build_counts(56, 70), build_counts(48, 80), BinomialFamily(), sign=1)
    assert (decile.effect.value, decile.effect.low, decile.effect.high) == pytest.approx(
        (0.2, 0.0524, 0.3339), abs=1e-4
    )


def test_effect_by_decile_equals_brute_force_within_the_treated_range():
    generator, customers = np.random.default_rng(0), make_customers(20_000, seed=1)
    customers["score"] += generator.uniform(0, 1e-6, len(customers))
    customers["decile"] = (customers["score"].rank(ascending=False) - 1) // 2000 + 1
    is_targeted = customers["score"] > customers["score"].quantile(0.85)
    customers["offer"] = is_targeted & (generator.random(len(customers)) < 0.8)
    customers["churn"] *= ~(customers["offer"] & (generator.random(len(customers)) < 0.3))
    settings = {"score": "score", "outcome": "churn", "treated": "offer"}
    *deciles, total = monitor.compare(make_customers(4000), customers, **settings).result.treatment_effects

    treated = customers[customers["offer"]]
    in_range = customers[customers["score"].between(treated["score"].min(), treated["score"].max())]
    rates = in_range.groupby(["decile", "offer"])["churn"].mean().unstack()
    assert [effect.decile for effect in deciles] == [1, 2]
    assert [(effect.control, effect.treated) for effect in deciles] == pytest.approx(rates.to_numpy())
    assert total.effect.value == pytest.approx(treated["decile"].map(rates[True] - rates[False]).mean())
    assert total.effect.low < -0.3 * treated["score"].mean() < total.effect.high < 0


def test_effect_without_controls_is_unknown():
    (decile,) = compute_treatment_effects(build_counts(5, 70), build_counts(1, 9), BinomialFamily(), sign=1)
    assert (decile.control_rows, decile.control, decile.effect.value) == (9, None, None)
