"""A small share of benchmarks/alert_quality.py, and that its shortcut gives the verdicts of a real run."""

import numpy as np
import pytest

from benchmarks.alert_quality import (
    OTHER_POPULATIONS,
    REFERENCE,
    HealthyScenario,
    Simulation,
    simulate_detection,
    simulate_false_alarms,
)
from benchmarks.populations import FEATURES, SEGMENTS


@pytest.mark.parametrize(
    "population", [OTHER_POPULATIONS["scorecard points"], OTHER_POPULATIONS["undersampled baseline"]]
)
def test_simulation_drawn_counts_match_real_run(project, population):
    simulation = Simulation.from_population(population, np.random.default_rng(0), row_count=10_000).add_columns()
    spec, simulated = simulation.baseline.spec, []
    project.write_file("test.csv", simulation.sample.to_table(spec))
    for month, current in enumerate([population, population.apply_decay(0.35), population.apply_decay(0.7)], 1):
        sample = simulation.draw_period(current, 3000)
        project.write_file(f"periods/2026-0{month}.parquet", sample.to_table(spec))
        simulated.append(simulation.evaluate_sample(sample))
    features = [feature.name for feature in FEATURES]
    project.configure_model(id=None, weight="weight", features=features, segments=list(SEGMENTS), **population.settings)
    project.run()

    assert (simulated[0].status, simulated[-1].status) == ("green", "red")
    for month, expected in enumerate(simulated, 1):
        actual = project.monitor.result(period=f"2026-0{month}")
        # Simulated counts have no joint distribution of the features.
        assessed = tuple(name for name in actual.assessed if name != "feature_join")
        assert (actual.headline, actual.alerts, assessed) == (
            expected.headline,
            expected.alerts,
            expected.assessed,
        )
        assert collect_values(actual) == pytest.approx(collect_values(expected), abs=1e-9)


def collect_values(result):
    return (
        {name: change.detectable for name, change in result.changes.items()}
        | {name: drift.psi for name, drift in result.drift.features.items()}
        | {segment.name: segment.changes["gini"].value for segment in result.segments}
    )


def test_checks_healthy_periods_alert_less_than_fixed_rule():
    fired, _ = simulate_false_alarms(HealthyScenario("reference", 2000, baseline_count=8), np.random.default_rng(0))
    ours, _, fixed = fired.mean(axis=0)
    assert ours < 0.1 < fixed


def test_checks_successful_campaign_with_small_control_group_stays_quiet():
    scenario = HealthyScenario(
        "campaign", 3000, baseline_count=16, step=Simulation.evaluate_next_campaign, has_columns=False
    )
    fired, _ = simulate_false_alarms(scenario, np.random.default_rng(0))
    assert fired[:, 0].mean() < 0.03


@pytest.mark.parametrize(("row_count", "degradation", "period_count"), [(20_000, 0.19, 1), (2000, 0.28, 3)])
def test_checks_decay_is_detected(row_count, degradation, period_count):
    assert (
        simulate_detection(REFERENCE, row_count, degradation, period_count, 25, np.random.default_rng(0))[:, 0].mean()
        >= 0.75
    )
