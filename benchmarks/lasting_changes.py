"""How alerts behave over years, for a small portfolio: 50 events a month, against a baseline with 800.

    python -m benchmarks.lasting_changes [ranking] [calibration] [recurring] [undersampled] [--effort 1.0] [--seed 0]

Every period goes through the product's baseline fit, measurement and checks; for `ranking`, those of KS, lift and Gini.
The exit code is 1 if a target is missed.
"""

import math
import sys
from dataclasses import replace

import numpy as np

from benchmarks.alert_quality import RANKING_METRICS, REFERENCE, Simulation
from benchmarks.tables import print_header, print_row, run_tables
from monitor.checks.context import CheckContext
from monitor.checks.policy import Policy
from monitor.checks.registry import list_checks
from monitor.metrics.sample import compute_binary_sample
from monitor.metrics.sketches import count_by_bucket
from monitor.schemas.measurement import Sketch

ROW_COUNT = 1250
DECAYED = REFERENCE.apply_decay(0.2)
UNDERSAMPLED = replace(REFERENCE, undersampling=10, has_sampling_weights=False)
SEASONS = [REFERENCE.scale_event_rate(1 + 0.3 * math.sin(month * math.pi / 6)) for month in range(12)]


def simulate_alerts(populations, check_names, trial_count, generator, row_count=ROW_COUNT, baseline=REFERENCE):
    """Return, by trial and month, whether one of `check_names` raised an alert; any check if that is None."""
    simulations = (Simulation.from_population(baseline, generator) for _ in range(trial_count))
    return np.array(
        [
            [has_alert(simulation.evaluate_next_period(each, row_count), check_names) for each in populations]
            for simulation in simulations
        ]
    )


def simulate_ranking_alerts(populations, trial_count, generator):
    """Return what `simulate_alerts` does for `RANKING_METRICS`, several times faster, by running only their checks."""
    checks = [check for check in list_checks("performance") if check.name in RANKING_METRICS]
    has_alerts = np.zeros((trial_count, len(populations)), dtype=bool)
    for trial in has_alerts:
        simulation = Simulation.from_population(REFERENCE, generator)
        baseline, policy, points = simulation.baseline, Policy.from_model(simulation.model), simulation.earlier
        trial[0] = has_alert(simulation.evaluate_next_period(populations[0], ROW_COUNT), RANKING_METRICS)
        for month, population in enumerate(populations[1:], 1):
            counts = simulation.draw_period(population, ROW_COUNT).to_counts()
            sample = compute_binary_sample(counts, baseline.spec.options, (*RANKING_METRICS, "event_rate"))
            period = replace(baseline.test, sample=sample)
            context = CheckContext(period, baseline, policy, "complete", str(month), earlier=points)
            trial[month] = any(result.level for check in checks for result in check.run(context, policy[check.name]))
            points.append(
                replace(points[0], period=str(month), metrics=sample.metrics, effective_events=sample.effective_events)
            )
    return has_alerts


def simulate_recurring_customers(trial_count, generator, has_ids=True, month_count=24, window=12):
    """Return, by trial and month, whether a healthy model has an alert if each event is the outcome of `window` rows.

    A month consists of the `window` cohorts whose outcomes fall within its window, and shares all but one with the
    next month. A customer's score is constant, which makes the months as dependent as they can be.
    """
    has_alerts = np.zeros((trial_count, month_count), dtype=bool)
    for trial in has_alerts:
        simulation = Simulation.from_population(REFERENCE, generator)
        if not has_ids:
            simulation = replace(simulation, model=simulation.model.model_copy(update={"outcome_window": "12 months"}))
        cohorts = [REFERENCE.draw_sample(generator, ROW_COUNT // window) for _ in range(month_count + window - 1)]
        event_ids = [generator.random(cohort.rows @ cohort.outcome) for cohort in cohorts]
        for month in range(month_count):
            ids = np.concatenate(event_ids[month : month + window])
            sketch = Sketch(outcomes=count_by_bucket(ids, np.ones(len(ids)))) if has_ids else None
            sample = cohorts[month].merge(*cohorts[month + 1 : month + window])
            trial[month] = has_alert(simulation.evaluate_sample(sample, sketch), (*RANKING_METRICS, "calibration"))
    return has_alerts


def has_alert(result, check_names):
    return any(check_names is None or alert.check in check_names for alert in result.alerts)


def print_ranking_table(effort, generator):
    print_header("Ranking", "Trials", "Measured", "Target")
    healthy = simulate_ranking_alerts([REFERENCE] * 24, math.ceil(500 * effort), generator)
    yield _print_rate("Healthy: years with an alert", healthy.reshape(-1, 2, 12).any(axis=2), maximum=0.07)
    months = [REFERENCE] * 6 + [DECAYED] * 24 + [REFERENCE] * 12
    decayed = simulate_ranking_alerts(months, math.ceil(500 * effort), generator)
    yield _print_rate("A lasting 20% fall: caught within 12 months", decayed[:, 6:18].any(axis=1), minimum=0.93)
    yield _print_rate("Months 13 to 24 of that fall in alert", decayed[:, 18:30], minimum=0.85)
    yield _print_rate("Months in alert after a true recovery", decayed[:, 30:].sum(axis=1), maximum=2, style=".2f")


def print_calibration_table(effort, generator):
    print_header("Calibration", "Trials", "Measured", "Target")
    trial_count = math.ceil(150 * effort)
    healthy = simulate_alerts([REFERENCE] * 24, ["calibration"], trial_count, generator)
    yield _print_rate("Healthy: months with an alert", healthy, maximum=0.01)
    months = [REFERENCE] * 12 + [REFERENCE.scale_event_rate(1.3)] * 24
    risen = simulate_alerts(months, ["calibration"], trial_count, generator)
    yield _print_rate("Event rate up 30% for good: caught within a year", risen[:, 12:24].any(axis=1), minimum=0.9)
    yield _print_rate("Months 13 to 24 of that rise in alert", risen[:, 24:], minimum=0.85)
    for row_count in (ROW_COUNT, 20_000):
        seasonal = simulate_alerts(SEASONS * 2, None, trial_count, generator, row_count)
        label = f"Event rate ±30% by season, {row_count:,} rows: second year's months with any alert"
        yield _print_rate(label, seasonal[:, 12:], maximum=0.03)


def print_recurring_table(effort, generator):
    print_header("Recurring customers with 12-month outcomes", "Trials", "Measured", "Target")
    for has_ids, label in ((True, "`id`"), (False, "`outcome_window` and no `id`")):
        has_alerts = simulate_recurring_customers(math.ceil(300 * effort), generator, has_ids)
        yield _print_rate(f"Healthy, with {label}: months with an alert", has_alerts, maximum=0.02)


def print_undersampled_table(effort, generator):
    print_header("A baseline with one non-event in 10 and no weights", "Trials", "Measured", "Target")
    trial_count = math.ceil(200 * effort)
    for row_count in (ROW_COUNT, 20_000):
        simulations = (Simulation.from_population(UNDERSAMPLED, generator) for _ in range(trial_count))
        statuses = np.array(
            [[each.evaluate_next_period(REFERENCE, row_count).status for _ in range(13)] for each in simulations]
        )
        label = f"Healthy, {row_count:,} rows: months 2 to 13 that are not green"
        yield _print_rate(label, statuses[:, 1:] != "green", maximum=0.03)
    for change, population, check_names in (
        ("Event rate up 30%", REFERENCE.scale_event_rate(1.3), ["calibration"]),
        ("A 20% fall", DECAYED, RANKING_METRICS),
    ):
        for row_count, healthy_count, changed_count in ((ROW_COUNT, 9, 12), (20_000, 1, 2)):
            months = [REFERENCE] * healthy_count + [population] * changed_count
            has_alerts = simulate_alerts(months, check_names, trial_count, generator, row_count, UNDERSAMPLED)
            label = f"{change} from month {healthy_count + 1}, {row_count:,} rows: caught within {changed_count} months"
            yield _print_rate(label, has_alerts[:, healthy_count:].any(axis=1), minimum=0.85)
    halved = simulate_alerts([REFERENCE.scale_event_rate(0.5)] * 3, ["undersampling"], trial_count, generator, 20_000)
    label = "No undersampling, but half the events from month 1, 20,000 rows: taken for undersampling"
    yield _print_rate(label, halved.any(axis=1), maximum=0.03)


def _print_rate(label, values, minimum=-math.inf, maximum=math.inf, style=".1%"):
    """Print the mean of `values`, whose first axis is the trial. Return whether it meets its target."""
    means = values.reshape(len(values), -1).mean(axis=1)
    target = f"at least {minimum:{style}}" if math.isinf(maximum) else f"at most {maximum:{style}}"
    print_row(label, len(means), f"{means.mean():{style}} ± {means.std() / len(means) ** 0.5:{style}}", target)
    return minimum <= means.mean() <= maximum


TABLES = {
    "ranking": print_ranking_table,
    "calibration": print_calibration_table,
    "recurring": print_recurring_table,
    "undersampled": print_undersampled_table,
}

if __name__ == "__main__":
    sys.exit(run_tables(TABLES, __doc__))
