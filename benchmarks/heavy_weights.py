"""The coverage of 95% intervals where a few rows have most of the weight.

    python -m benchmarks.heavy_weights [--effort 1.0] [--seed 0]

The exit code is 1 if a target is missed.
"""

import math
import sys

import numpy as np

from benchmarks.populations import Population
from benchmarks.tables import print_header, print_row, run_tables
from monitor.core.summary import ScoreCounts
from monitor.metrics.sample import compute_binary_sample
from monitor.schemas.measurement import MetricOptions

POPULATION = Population()
METRIC_NAMES = ("top_decile_lift", "ks", "gini")
WEIGHTS = {
    "log-normal, sigma 1": lambda generator, count: generator.lognormal(0, 1, count),
    "log-normal, sigma 1.5": lambda generator, count: generator.lognormal(0, 1.5, count),
    "log-normal, sigma 2": lambda generator, count: generator.lognormal(0, 2, count),
    "Pareto, index 1.2": lambda generator, count: 1 + generator.pareto(1.2, count),
    "100 for 2% of the rows, otherwise 1": lambda generator, count: np.where(generator.random(count) < 0.02, 100.0, 1),
}


def simulate_coverage(draw_weights, trial_count, generator, row_count=10_000):
    """Return the median effective number of events, and the coverage of each of `METRIC_NAMES`."""
    truth, event_counts, is_covered = POPULATION.true_metrics, [], []
    for _ in range(trial_count):
        groups = POPULATION.draw_sample(generator, row_count)
        scores, outcomes = (column.repeat(groups.rows).astype(float) for column in (groups.score, groups.outcome))
        weights = draw_weights(generator, len(scores))
        counts = ScoreCounts(scores, outcomes, np.ones(len(scores)), weights, weights**2)
        sample = compute_binary_sample(counts, MetricOptions(), METRIC_NAMES)
        event_counts.append(sample.effective_events)
        estimates = sample.metrics
        is_covered.append([estimates[name].low <= truth[name] <= estimates[name].high for name in METRIC_NAMES])
    return np.median(event_counts), np.mean(is_covered, axis=0)


def print_coverage_table(effort, generator):
    print_header("Weights on 10,000 rows", "Effective events", "Lift (target: 92% to 97%)", "KS", "Gini")
    for name, draw_weights in WEIGHTS.items():
        event_count, coverage = simulate_coverage(draw_weights, math.ceil(2000 * effort), generator)
        print_row(name, round(event_count), *(f"{share:.1%}" for share in coverage))
        yield 0.92 <= coverage[0] <= 0.97


if __name__ == "__main__":
    sys.exit(run_tables({"coverage": print_coverage_table}, __doc__))
