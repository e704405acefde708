"""How often drift sets the status, by default and under a fixed PSI threshold.

    python -m benchmarks.drift_policy [harmless] [warnings] [--effort 1.0] [--seed 0]

Every period goes through the product's baseline fit, measurement and checks. "PSI 0.1" is the same product with
`amber = 0.1` configured for `feature_psi` and `score_psi`. The exit code is 1 if a target is missed.
"""

import math
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit

from benchmarks.tables import print_header, print_row, run_tables
from monitor.config import BinningConfig, ModelConfig
from monitor.core.summary import UNLABELLED, BinnedCounts, ScoreCounts, Summary
from monitor.evaluation import baseline_spec
from monitor.evaluation.assembly import evaluate_period
from monitor.evaluation.measurement import measure_summary
from monitor.schemas.measurement import BaselineProfile
from monitor.schemas.report import TrendPoint
from monitor.schemas.sample import RowCounts

BASELINE_ROWS = 20_000
# With coefficients of unit norm, this gives about 4% events and an AUC of 0.76.
INTERCEPT = -3.6
MODELS = tuple(
    ModelConfig(score="score", outcome="churn", test=(), periods=(), checks=checks)
    for checks in ({}, {"feature_psi": {"amber": 0.1}, "score_psi": {"amber": 0.1}})
)
# The first feature explains 16% of the score's variance, and the last one none.
COEFFICIENTS = (0.4, 0.7, 0.5, 0.32, 0.0)
WIDE_COEFFICIENTS = tuple(0.436 * 0.9 ** np.arange(150))


@dataclass(frozen=True)
class Scenario:
    """A correct logistic model of independent normal features, whose means are `get_means(month, generator)`."""

    name: str
    get_means: Callable
    counted_months: range
    baseline_count: int = 20
    first_month: int = 0
    coefficients: tuple = COEFFICIENTS
    row_count: int = 5000
    outcome_lag: int = 0  # in months; each period is counted when its scores arrive
    has_target: bool = True


def shift_feature(index, get_shift):
    return lambda month, generator: np.eye(len(COEFFICIENTS))[index] * get_shift(month)


def compute_season(month):
    return math.sin(2 * math.pi * month / 12)


def draw_wide_means(month, generator):
    return generator.normal(0, 0.1, len(WIDE_COEFFICIENTS))


UNUSED_SEASON, USED_SEASON = shift_feature(-1, compute_season), shift_feature(0, compute_season)
# Tenure rises by 0.04 SD a month and lowers the risk, so the feature here is its negative.
YOUNG_BOOK = shift_feature(0, lambda month: -0.04 * month)
STEP = shift_feature(0, lambda month: 0.6 * (month >= 4))
HARMLESS = (
    Scenario("unused seasonal feature", UNUSED_SEASON, range(12)),
    Scenario("unused seasonal feature, before outcomes", UNUSED_SEASON, range(12), outcome_lag=12),
    Scenario("used seasonal feature, second year, before outcomes", USED_SEASON, range(12, 24), outcome_lag=24),
    Scenario("young book, months 7 to 18", YOUNG_BOOK, range(6, 18), first_month=3),
    Scenario("young book, months 13 to 18, outcomes lag 3", YOUNG_BOOK, range(12, 18), first_month=3, outcome_lag=3),
    Scenario("young book, months 19 to 24", YOUNG_BOOK, range(18, 24), first_month=15),
    Scenario("150 features", draw_wide_means, range(10), 10, coefficients=WIDE_COEFFICIENTS),
    Scenario(
        "150 features, before outcomes", draw_wide_means, range(10), 10, coefficients=WIDE_COEFFICIENTS, outcome_lag=12
    ),
    Scenario(
        "young book, months 7 to 18, 50 events a month (no target)",
        YOUNG_BOOK,
        range(6, 18),
        row_count=1250,
        has_target=False,
    ),
)
WARNINGS = (
    Scenario("used feature shifts by 0.6 SD, outcomes lag 3", STEP, range(4, 7), outcome_lag=3),
    Scenario(
        "its shift reverses, outcomes lag 3",
        shift_feature(0, lambda month: 0.6 if month < 4 else -0.6),
        range(4, 7),
        outcome_lag=3,
    ),
    Scenario("its shift lasts over a year, before outcomes", STEP, range(16, 18), first_month=4, outcome_lag=24),
)


@dataclass(frozen=True)
class Sample:
    features: np.ndarray  # shape (n_features, n_rows)
    score: np.ndarray
    outcome: np.ndarray  # NaN where it is pending

    @classmethod
    def from_means(cls, coefficients, means, row_count, generator):
        features = (generator.normal(size=(row_count, len(coefficients))) + means).T
        score = expit(INTERCEPT + np.array(coefficients) @ features)
        order = score.argsort()
        return cls(features[:, order], score[order], (generator.random(row_count) < score[order]).astype(float))

    def remove_outcomes(self):
        return replace(self, outcome=np.full(len(self.score), np.nan))

    def fit_baseline(self):
        features = tuple(
            baseline_spec.fit_numeric_bins(f"x{index}", _count_values(np.sort(values), np.nan), BinningConfig())
            for index, values in enumerate(self.features)
        )
        spec = baseline_spec.fit_score_spec(_count_values(self.score, self.outcome), MODELS[0])
        spec = replace(spec, features=features)
        return BaselineProfile(spec, self.measure_rows(spec))

    def measure_rows(self, spec):
        bands = np.searchsorted(spec.bands, self.score, "right")
        states, features = np.nan_to_num(self.outcome, nan=UNLABELLED).astype(int), {}
        for bins, values in zip(spec.features, self.features, strict=True):
            counts = np.zeros((len(bins.labels), len(spec.bands) + 1, 3))
            bin_indexes = np.array(bins.bin_index_by_interval)[np.searchsorted(bins.cuts, values, "right")]
            np.add.at(counts, (bin_indexes, bands, states), 1.0)
            features[bins.name] = BinnedCounts.from_sums([counts] * 3)
        row_count, labelled_count = len(self.score), int(np.isfinite(self.outcome).sum())
        row_counts = RowCounts(rows_read=row_count, rows_used=row_count, labelled=labelled_count)
        return measure_summary(Summary(_count_values(self.score, self.outcome), features=features), spec, row_counts)


def _count_values(values, outcome):
    ones = np.ones(len(values))
    return ScoreCounts(values, ones * outcome, ones, ones, ones)


def simulate_periods(scenario, generator):
    """Yield, for each counted month against one baseline, its result under each of `MODELS`."""
    baseline = Sample.from_means(scenario.coefficients, 0.0, BASELINE_ROWS, generator).fit_baseline()
    samples, points = [], []

    def evaluate_month(index, sample, models):
        year, month = divmod(scenario.first_month + index, 12)
        period, measurement = f"{2020 + year}-{month + 1:02}", sample.measure_rows(baseline.spec)
        return [
            evaluate_period("churn", period, measurement, baseline, model, earlier=points[:index]) for model in models
        ]

    for index, month in enumerate(range(scenario.first_month, scenario.counted_months.stop)):
        means, is_counted = scenario.get_means(month, generator), month in scenario.counted_months
        sample = Sample.from_means(scenario.coefficients, means, scenario.row_count, generator)
        samples.append(sample)
        if scenario.outcome_lag:
            sample = sample.remove_outcomes()
            if (matured := index - scenario.outcome_lag) >= 0:
                points[matured] = TrendPoint.from_result(evaluate_month(matured, samples[matured], MODELS[:1])[0])
        results = evaluate_month(index, sample, MODELS if is_counted else MODELS[:1])
        points.append(TrendPoint.from_result(results[0]))
        if is_counted:
            yield results


def simulate_alert_rates(scenario, baseline_count, generator):
    """Return the share of counted months with any alert, by baseline and model, and how often each check fired."""
    rates, checks = [], Counter()
    for _ in range(baseline_count):
        periods = list(simulate_periods(scenario, generator))
        rates.append(np.mean([[bool(result.alerts) for result in results] for results in periods], axis=0))
        checks.update(check for results in periods for check in {alert.check for alert in results[0].alerts})
    return np.array(rates), checks


def print_table(title, scenarios, meets_target, effort, generator):
    """Print one row for each scenario, and yield whether it meets the target."""
    print_header(title, "Baselines", "ours", "PSI 0.1", "Our alerts")
    for scenario in scenarios:
        rates, checks = simulate_alert_rates(scenario, math.ceil(scenario.baseline_count * effort), generator)
        (ours, fixed), error = rates.mean(axis=0), rates[:, 0].std() / len(rates) ** 0.5
        check_counts = ", ".join(f"{check} {count}" for check, count in checks.most_common())
        print_row(scenario.name, len(rates), f"{ours:.1%} ± {error:.1%}", f"{fixed:.1%}", check_counts)
        yield not scenario.has_target or meets_target(ours)


TABLES = {
    "harmless": partial(
        print_table, "Healthy periods with any alert (target: at most 3%)", HARMLESS, lambda rate: rate <= 0.03
    ),
    "warnings": partial(
        print_table, "Periods with an early warning (target: at least 95%)", WARNINGS, lambda rate: rate >= 0.95
    ),
}

if __name__ == "__main__":
    sys.exit(run_tables(TABLES, __doc__))
