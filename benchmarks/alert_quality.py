"""How often the alerts are right, beside two common rules.

    python -m benchmarks.alert_quality [healthy] [varied] [decay] [intervals] [treated] [--effort 1.0] [--seed 0]

Every period goes through the product's baseline fit, measurement and checks.
The exit code is 1 if a target is missed.
"""

import itertools
import math
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

import monitor
from benchmarks.populations import Population, RegressionPopulation, Sample
from benchmarks.tables import print_header, print_row, run_tables
from monitor.config import ModelConfig
from monitor.core.summary import Summary
from monitor.evaluation import baseline_spec
from monitor.evaluation.assembly import evaluate_period
from monitor.evaluation.measurement import measure_summary
from monitor.metrics import METRICS
from monitor.metrics.registry import list_checked_metrics
from monitor.metrics.treatment import compute_control_weights
from monitor.schemas.measurement import BaselineProfile
from monitor.schemas.report import TrendPoint
from monitor.schemas.sample import RowCounts
from monitor.tasks import get_task

BASELINE_ROWS = 20_000
RANKING_METRICS = ("ks", "top_decile_lift", "gini")
RULES = ("ours", "three sigma", "fixed 10%")
CHUNK_COUNT = 10
HISTORY_PERIODS, COUNTED_PERIODS = 5, 3

REFERENCE = Population()
OTHER_POPULATIONS = {
    "1% events": Population(event_rate=0.01),
    "20% events": Population(event_rate=0.2),
    "AUC 0.65": Population(auc=0.65),
    "AUC 0.88": Population(auc=0.88),
    "12 distinct scores": Population(levels=12),
    "scorecard points": Population(score="points"),
    "skewed risk": Population(risk="skewed"),
    "weights of 1, 2 and 5": Population(weights=(1.0, 2.0, 5.0)),
    "undersampled baseline": Population(undersampling=10),
}


@dataclass(frozen=True)
class Simulation:
    """One baseline, and the periods that have been evaluated against it."""

    model: ModelConfig
    sample: Sample
    baseline: BaselineProfile
    bands: dict  # of the three-sigma rule, by metric
    generator: np.random.Generator
    earlier: list = field(default_factory=list)
    earlier_sketches: dict = field(default_factory=dict)  # only those with customer ids

    @classmethod
    def from_population(cls, population, generator, row_count=BASELINE_ROWS):
        model = ModelConfig(score="score", outcome="churn", test=(), periods=(), **population.settings)
        sample = population.draw_sample(generator, row_count, is_baseline=True)
        spec = baseline_spec.fit_score_spec(sample.to_counts(), model)
        chunks = generator.multinomial(sample.rows, np.full(CHUNK_COUNT, 1 / CHUNK_COUNT)).T
        samples = [
            get_task(model.task).compute_sample(sample.to_counts(chunk), spec.options, list_checked_metrics())
            for chunk in chunks
        ]
        values = {name: [chunk.get_value(name) or 0.0 for chunk in samples] for name in samples[0].metrics}
        bands = {name: (np.mean(series), 3 * np.std(series)) for name, series in values.items()}
        return cls(model, sample, BaselineProfile(spec, measure_sample(sample, spec)), bands, generator)

    def add_columns(self):
        """Return a copy with 30 features and 7 segments."""
        sample = self.sample.add_columns(self.generator, self.baseline.spec)
        spec = sample.fit_column_bins(self.baseline.spec)
        return replace(self, sample=sample, baseline=BaselineProfile(spec, measure_sample(sample, spec)))

    def draw_period(self, population, row_count):
        sample, spec = population.draw_sample(self.generator, row_count), self.baseline.spec
        return sample.add_columns(self.generator, spec) if spec.features else sample

    def evaluate_next_period(self, population, row_count):
        return self.evaluate_sample(self.draw_period(population, row_count))

    def evaluate_next_campaign(self, population, row_count):
        """Evaluate a period in which a campaign saves 30% of the events in the top decile, with a 10% holdout."""
        everyone, treated, untreated = population.draw_sample(self.generator, row_count).simulate_campaign(
            self.generator
        )
        weights = compute_control_weights(treated, untreated)
        factors = np.array(weights.factors)[np.searchsorted(weights.cuts, untreated.score, "right")]
        controls = replace(
            untreated, weight=untreated.weight * factors, squared_weight=untreated.squared_weight * factors**2
        )
        row_counts = replace(_count_rows(everyone), treatment=weights.treatment)
        return self._evaluate_measurement(
            measure_summary(Summary(everyone.to_counts()), self.baseline.spec, row_counts, Summary(controls))
        )

    def evaluate_sample(self, sample, sketch=None):
        measurement = measure_sample(sample, self.baseline.spec)
        return self._evaluate_measurement(replace(measurement, sketch=sketch) if sketch else measurement)

    def apply_other_rules(self, result):
        """Return whether each of the two other rules fires on any metric that is checked by default."""
        three_sigma = fixed = False
        for name, (centre, width) in self.bands.items():
            change, sign = result.changes[name], -1 if METRICS[name].better == "higher" else 1
            if change.change is not None:
                three_sigma |= (change.value - centre) * sign > width
                fixed |= change.change * sign >= 0.1
        return three_sigma, fixed

    def _evaluate_measurement(self, measurement):
        year, month = divmod(len(self.earlier), 12)
        period = f"{2020 + year}-{month + 1:02}"
        history = {"earlier": self.earlier, "earlier_sketches": self.earlier_sketches or None}
        result = evaluate_period("churn", period, measurement, self.baseline, self.model, **history)
        if measurement.sketch.outcomes and result.task == "binary":
            self.earlier_sketches[period] = measurement.sketch
        self.earlier.append(TrendPoint.from_result(result))
        return result


def _count_rows(sample):
    row_count = int(sample.rows.sum())
    return RowCounts(rows_read=row_count, rows_used=row_count, labelled=row_count)


def measure_sample(sample, spec):
    return measure_summary(sample.to_summary(spec), spec, _count_rows(sample))


@dataclass(frozen=True)
class HealthyScenario:
    """A model that has not changed."""

    name: str
    row_count: int
    baseline_count: int
    population: Population | RegressionPopulation = REFERENCE
    baseline_row_count: int = BASELINE_ROWS
    step: Callable = Simulation.evaluate_next_period
    has_columns: bool = True


def simulate_false_alarms(scenario, generator):
    """Return the share of periods with any alert, by baseline and rule, and how often each check fired.

    Periods are counted once there is a full history, when the sustained check has the most chances to be wrong.
    """
    fired, checks = np.zeros((scenario.baseline_count, COUNTED_PERIODS, len(RULES))), Counter()
    for periods in fired:
        simulation = Simulation.from_population(scenario.population, generator, scenario.baseline_row_count)
        for _ in range(HISTORY_PERIODS):
            scenario.step(simulation, scenario.population, scenario.row_count)
        simulation = simulation.add_columns() if scenario.has_columns else simulation
        for period in periods:
            result = scenario.step(simulation, scenario.population, scenario.row_count)
            period[:] = (bool(result.alerts), *simulation.apply_other_rules(result))
            checks.update({alert.check for alert in result.alerts})
    return fired.mean(axis=1), checks


def simulate_detection(population, row_count, degradation, period_count, baseline_count, generator):
    """Return, by baseline and rule, whether KS, lift or Gini raised an alert within `period_count` periods."""
    decayed, caught = population.apply_decay(degradation), np.zeros((baseline_count, len(RULES)), dtype=bool)
    for trial in caught:
        simulation = Simulation.from_population(population, generator)
        for _ in range(period_count - 1):
            simulation.evaluate_next_period(population, row_count)
        for _ in range(period_count):
            result = simulation.evaluate_next_period(decayed, row_count)
            trial |= (
                any(alert.check in RANKING_METRICS for alert in result.alerts),
                *simulation.apply_other_rules(result),
            )
    return caught


def simulate_coverage(population, events, sample_count, generator):
    """Return, by sample, whether the confidence intervals of KS, lift and AUC contain the true values."""
    names, covered = ("ks", "top_decile_lift", "auc"), []
    is_smooth = population.levels == REFERENCE.levels and population.score == "probability"
    # With unequal weights, it takes more rows to have this many effective events.
    row_count = (
        events / population.event_rate * np.mean(np.square(population.weights)) / np.mean(population.weights) ** 2
    )
    for _ in range(sample_count):
        sample = population.draw_sample(generator, round(row_count), is_baseline=True)
        score, outcome, weight = (
            column.repeat(sample.rows) for column in (sample.score, sample.outcome, sample.weight)
        )
        if is_smooth:
            # Breaking ties at random leaves the true values as they are.
            score = score + generator.uniform(0, 1e-9, len(score))
        weight = weight if len(sample.weights) > 1 else None
        metrics = monitor.evaluate(outcome, score, weight=weight, **population.settings).metrics
        covered.append([metrics[name].low <= population.true_metrics[name] <= metrics[name].high for name in names])
    return np.array(covered)


def print_healthy_table(effort, generator):
    scenarios = [HealthyScenario("reference", row_count, 400) for row_count in (500, 2000, 5000, 20_000, 1_000_000)]
    for fired in _print_false_alarm_rows(scenarios, effort, generator):
        yield fired[:, 0].mean() <= 0.02


def print_varied_table(effort, generator):
    """Print the table. One row has too few baselines to test the target, so it fails only by two standard errors."""
    scenarios = [
        *(HealthyScenario(name, 5000, 150, population) for name, population in OTHER_POPULATIONS.items()),
        HealthyScenario("2,000-row baseline", 20_000, 150, baseline_row_count=2000),
        HealthyScenario("successful campaign", 4000, 150, step=Simulation.evaluate_next_campaign, has_columns=False),
        HealthyScenario("successful campaign", 20_000, 150, step=Simulation.evaluate_next_campaign, has_columns=False),
        HealthyScenario("regression", 500, 150, RegressionPopulation(30), baseline_row_count=2000, has_columns=False),
        HealthyScenario(
            "regression with heavy tails", 500, 150, RegressionPopulation(3), baseline_row_count=2000, has_columns=False
        ),
    ]
    results = list(_print_false_alarm_rows(scenarios, effort, generator))
    pooled = np.concatenate(results)
    print_row("all of these", len(pooled), *_format_rates(pooled), "")
    yield from (fired[:, 0].mean() - 2 * _compute_standard_error(fired) <= 0.02 for fired in results)
    yield pooled[:, 0].mean() <= 0.02


def _print_false_alarm_rows(scenarios, effort, generator):
    print_header("Healthy periods with any alert (target: at most 2%)", "Baselines", *RULES, "Our alerts")
    for scenario in scenarios:
        fired, checks = simulate_false_alarms(
            replace(scenario, baseline_count=math.ceil(scenario.baseline_count * effort)), generator
        )
        check_counts = ", ".join(f"{check} {count}" for check, count in checks.most_common())
        print_row(f"{scenario.name}, {scenario.row_count:,} rows", len(fired), *_format_rates(fired), check_counts)
        yield fired


def print_decay_table(effort, generator):
    for row_count, degradation, period_count, target in ((20_000, 0.19, 1, 0.9), (2000, 0.28, 3, 0.85)):
        title = f"{row_count:,} rows, down {degradation:.0%}: caught by period {period_count}"
        title += f" (target for the reference: {target:.0%})"
        print_header(title, "Baselines", *RULES, "True fall of KS, lift, Gini")
        for name, population in {"reference": REFERENCE, **OTHER_POPULATIONS}.items():
            baseline_count = math.ceil((2000 if population is REFERENCE else 200) * effort)
            caught = simulate_detection(population, row_count, degradation, period_count, baseline_count, generator)
            decayed = population.apply_decay(degradation)
            print_row(
                name,
                baseline_count,
                *_format_rates(caught),
                ", ".join(f"{decayed.compute_degradation(population, metric):.0%}" for metric in RANKING_METRICS),
            )
            yield population is not REFERENCE or caught[:, 0].mean() >= target


def print_intervals_table(effort, generator):
    print_header("95% intervals that hold the truth (target: 93% to 97%)", "Samples", "KS", "Lift", "AUC")
    scenarios = [("reference", REFERENCE, events) for events in (100, 800)]
    scenarios += [("12 distinct scores", replace(REFERENCE, levels=12), 800)]
    scenarios += [(name, population, 100) for name, population in OTHER_POPULATIONS.items()]
    for name, population, events in scenarios:
        covered = simulate_coverage(population, events, math.ceil(4000 * effort), generator)
        print_row(f"{name}, {events} events", len(covered), *(f"{share:.1%}" for share in covered.mean(axis=0)))
        yield all(0.93 <= share <= 0.97 for share in covered.mean(axis=0))


def print_treated_table(effort, generator):
    """Print how often advice to retrain or recalibrate names `treated` first, without `campaign` in the config."""
    print_header("Cause", "Rows", "Periods with such advice", "It names `treated`")
    causes = {
        "A campaign prevents 30% of the top decile's events": (REFERENCE, 0.3),
        "A campaign prevents 50% of them": (REFERENCE, 0.5),
        "The whole ranking falls by 25% (target: at most 10%)": (REFERENCE.apply_decay(0.25), 0.0),
    }
    for (name, (population, saved)), row_count in itertools.product(causes.items(), (5000, 20_000)):
        is_named = []
        for _ in range(math.ceil(400 * effort)):
            sample, _, _ = population.draw_sample(generator, row_count).simulate_campaign(
                generator, holdout=0, saved=saved
            )
            diagnosis = Simulation.from_population(REFERENCE, generator).evaluate_sample(sample).diagnosis
            if diagnosis.action in ("retrain", "recalibrate"):
                is_named.append("treated" in diagnosis.recommendation)
        share, error = np.mean(is_named), np.std(is_named) / len(is_named) ** 0.5
        print_row(name, f"{row_count:,}", len(is_named), f"{share:.0%} ± {error:.0%}")
        yield bool(saved) or share <= 0.1


def _format_rates(outcomes):
    ours, *others = outcomes.mean(axis=0)
    return f"{ours:.1%} ± {_compute_standard_error(outcomes):.1%}", *(f"{rate:.1%}" for rate in others)


def _compute_standard_error(outcomes):
    """Return the standard error of our rate, over the independent baselines."""
    return outcomes[:, 0].std() / len(outcomes) ** 0.5


TABLES = {
    "healthy": print_healthy_table,
    "varied": print_varied_table,
    "decay": print_decay_table,
    "intervals": print_intervals_table,
    "treated": print_treated_table,
}


if __name__ == "__main__":
    sys.exit(run_tables(TABLES, __doc__))
