"""Label-free estimates follow the newest outcomes."""

import numpy as np
import pytest

from benchmarks.alert_quality import REFERENCE, Simulation
from monitor.metrics.forecasting import Observation, forecast_level
from tests.support import make_customers


def test_forecast_level_without_excess_variation_is_the_weighted_mean():
    forecast = forecast_level([Observation(0, 0.0, 1.0), Observation(1, 1.0, 0.5), Observation(2, 0.5, 1.0)], 9)
    assert (forecast.value, forecast.variance) == pytest.approx((0.625, 0.25))


def test_forecast_level_without_noise_is_the_newest_value_with_a_growing_variance():
    observations = [Observation(time, value, 1e-12) for time, value in enumerate([0.0, 2.0, 0.0, 2.0])]
    assert forecast_level(observations, 6)[1:] == pytest.approx((2.0, 12.0))


@pytest.mark.parametrize(
    ("population", "metric"),
    [(REFERENCE.scale_event_rate(2), "event_rate"), (REFERENCE.apply_decay(0.4), "gini")],
    ids=["level", "slope"],
)
def test_estimate_follows_a_change_only_after_its_outcomes(population, metric):
    simulation = Simulation.from_population(REFERENCE, np.random.default_rng(0))
    first, _, third = (simulation.evaluate_next_period(population, 50_000) for _ in range(3))
    assert first.estimates[metric].value == pytest.approx(simulation.baseline.test.sample.get_value(metric), rel=0.08)
    assert third.estimates[metric].value == pytest.approx(third.samples["period"].get_value(metric), rel=0.08)
    # The split of a fall still measures concept drift from the baseline.
    assert all(abs(split.population) < abs(split.relationship) / 4 for split in third.diagnosis.splits)


def test_estimate_of_a_pending_period_uses_the_stored_period_before_it(project):
    customers = make_customers(4000, seed=1)
    project.write_file("periods/2026-01.csv", customers.assign(churn=customers.churn | (customers.id % 5 == 0)))
    project.write_file("periods/2026-02.csv", make_customers(4000, seed=2).drop(columns="churn"))
    project.run()
    observed = project.monitor.result(period="2026-01").samples["period"].get_value("event_rate")
    assert project.monitor.result(period="2026-02").estimates["event_rate"].value == pytest.approx(observed, rel=0.08)
