"""An undersampled test sample is a constant offset, and hides no real change."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.alert_quality import REFERENCE, Simulation
from monitor.config import CheckConfig
from tests.support import make_customers

UNDERSAMPLED = replace(REFERENCE, undersampling=10, has_sampling_weights=False)


def evaluate_periods(populations, baseline=UNDERSAMPLED, row_count=20_000, **checks):
    simulation = Simulation.from_population(baseline, np.random.default_rng(0))
    simulation.model.checks.update(checks)
    return [simulation.evaluate_next_period(population, row_count) for population in populations]


def list_checks(findings):
    return [finding.check for finding in findings]


def test_run_with_a_balanced_test_file_is_amber_once_and_then_green(project):
    customers = make_customers(20_000, seed=1000, base=-3.0)
    project.write_file("test.csv", pd.concat([customers.query("churn == 1"), customers.query("churn == 0")[::12]]))
    project.configure_model(cutoff=0.1, segments=["plan"], checks={"precision": {}, "f1": {}})
    for month in (1, 2):
        project.write_file(f"periods/2026-0{month}.csv", make_customers(5000, seed=month, base=-3.0))
    project.write_file("periods/2026-03.csv", make_customers(5000, seed=3, base=-3.0).drop(columns="churn"))
    project.run()
    first, second, pending = (project.monitor.result(period=f"2026-0{month}") for month in (1, 2, 3))

    assert list_checks(first.alerts) == ["undersampling"]
    assert "set weight" in first.diagnosis.recommendation
    assert (second.status, list_checks(second.notes), pending.status) == ("green", ["undersampling"], "pending")
    assert project.monitor.alerts() == []
    assert second.baseline.sampling.non_event_weight == pytest.approx(12, rel=0.15)
    assert second.samples["test"].get_value("event_rate") > 0.4
    assert pending.estimates["event_rate"].value == pytest.approx(customers.churn.mean(), rel=0.15)
    assert "non-events a weight of" in project.read_report("2026-02")


@pytest.mark.parametrize(
    ("population", "check"),
    [
        (REFERENCE.scale_event_rate(1.4), "calibration"),
        (REFERENCE.scale_event_rate(0.6), "calibration"),
        (REFERENCE.apply_decay(0.3), "top_decile_lift"),
    ],
)
def test_change_after_the_first_period_stays_in_alert(population, check):
    _, *results = evaluate_periods([REFERENCE] + [population] * 3)
    assert all(check in list_checks(result.alerts) for result in results)


@pytest.mark.parametrize("factor", [0.2, 3.0])
def test_real_change_of_the_event_rate_in_the_first_period_is_not_undersampling(factor):
    for result in evaluate_periods([REFERENCE.scale_event_rate(factor)] * 2, baseline=REFERENCE):
        assert result.baseline.sampling is None
        assert "calibration" in list_checks(result.alerts)


def test_offset_after_a_period_without_it_is_not_undersampling():
    simulation = Simulation.from_population(UNDERSAMPLED, np.random.default_rng(0))
    simulation.evaluate_sample(UNDERSAMPLED.draw_sample(simulation.generator, 20_000, is_baseline=True))
    assert "calibration" in list_checks(simulation.evaluate_next_period(REFERENCE, 20_000).alerts)


def test_undersampling_is_recognised_after_periods_that_were_never_tested_for_it():
    simulation = Simulation.from_population(UNDERSAMPLED, np.random.default_rng(0))
    simulation.model.checks["undersampling"] = CheckConfig(enabled=False)
    for _ in range(4):
        simulation.evaluate_next_period(REFERENCE, 20_000)
    simulation.earlier[:] = [replace(point, calibration_shift=None) for point in simulation.earlier]
    simulation.model.checks.clear()
    first, second = (simulation.evaluate_next_period(REFERENCE, 20_000) for _ in range(2))
    assert (list_checks(first.alerts), second.status) == (["undersampling"], "green")
    assert second.estimates["event_rate"].high < 0.06


def test_small_periods_refine_the_weight_until_it_is_precise():
    corrections = [result.baseline.sampling for result in evaluate_periods([REFERENCE] * 12, row_count=1250)]
    assert corrections[0].error > 0.1
    assert corrections[-1] == corrections[-2]
    assert corrections[-1].non_event_weight == pytest.approx(10, rel=0.15)


def test_disabled_check_compares_with_the_test_sample_as_it_is():
    (result,) = evaluate_periods([REFERENCE], undersampling=CheckConfig(enabled=False))
    assert "calibration" in list_checks(result.alerts)
