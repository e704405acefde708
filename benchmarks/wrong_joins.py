"""How often a feature that is joined to the wrong rows is caught, and how often a healthy period is accused of it.

    python -m benchmarks.wrong_joins [caught] [healthy] [--effort 1.0] [--seed 0]

Every sample goes through DuckDB and the product's own checks. The exit code is 1 if a target is missed.
"""

import math
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from benchmarks.recurring_customers import open_engine, store_table
from benchmarks.tables import print_header, print_row, run_tables
from monitor.config import ModelConfig
from monitor.core.bins import MonitoredColumn
from monitor.evaluation.assembly import evaluate_period
from monitor.evaluation.fitting import fit_baseline
from monitor.evaluation.measuring import measure_period
from monitor.schemas.measurement import ColumnSchema
from monitor.schemas.sample import SourceFile

MODEL = ModelConfig(score="score", outcome="outcome", test=(), periods=())
# For each feature: its latent factor, its loading on that factor, and its effect on the log-odds. `income` and `limit`
# have a correlation of 0.4 and no other companion, `age` has no companion, and the model does not use `calls`.
FEATURES = {
    "spend": (0, 0.85, 0.5),
    "visits": (0, 0.8, 0.3),
    "plan": (0, 0.7, 0.2),
    "calls": (0, 0.6, 0.0),
    "income": (1, 0.65, -0.4),
    "limit": (1, 0.62, -0.3),
    "age": (2, 0.0, 0.5),
}


@dataclass(frozen=True)
class Book:
    """Customers with `FEATURES`, and with `extra_count` unused features that are correlated in groups of ten."""

    extra_count: int = 0

    def draw_customers(self, generator, row_count, shift=0.0, spread=1.0, misjoined=(), is_scored_after=True):
        """Draw a period. `shift` and `spread` are the factors' means, with random signs, and their SD."""
        features = FEATURES | {f"x{index}": (3 + index // 10, 0.6, 0.0) for index in range(self.extra_count)}
        factor_indexes, loadings, effects = map(np.array, zip(*features.values(), strict=True))
        factor_count = factor_indexes.max() + 1
        factors = generator.normal(shift * generator.choice([-1, 1], factor_count), spread, (row_count, factor_count))
        noise = generator.standard_normal((row_count, len(features)))
        true = pd.DataFrame(
            factors[:, factor_indexes] * loadings + noise * np.sqrt(1 - loadings**2), columns=[*features]
        )
        table = true.copy()
        table[list(misjoined)] = true[list(misjoined)].to_numpy()[generator.permutation(row_count)]
        return table.assign(
            score=special.expit((table if is_scored_after else true) @ effects - 2.5),
            outcome=(generator.random(row_count) < special.expit(true @ effects - 2.5)).astype(float),
            spend=np.exp(table["spend"]),
            visits=np.floor(2 * np.exp(table["visits"] / 2)),
            plan=np.array(["basic", "plus", "premium"])[np.digitize(table["plan"], [0, 0.9])],
        )


class MonitoredBook:
    """A baseline that is fitted on `test`, against which periods are evaluated."""

    def __init__(self, engine, test):
        self.engine, names = engine, test.columns.difference(["id", "score", "outcome", "weight"], sort=False)
        self.columns = tuple(
            MonitoredColumn(name, "number" if test[name].dtype == float else "category") for name in names
        )
        partitions = [(self.store_table(test), SourceFile("test", "test", "", 0))]
        self.baseline = fit_baseline(engine, MODEL, 1, ColumnSchema(self.columns), partitions)

    def evaluate_table(self, table, has_outcomes=False):
        partition = self.store_table(table if has_outcomes else table.assign(outcome=np.nan))
        measurement = measure_period(self.engine, self.baseline.spec, [partition])
        return evaluate_period("model", "2026-01", measurement, self.baseline, MODEL)

    def store_table(self, table):
        return store_table(
            self.engine, table.rename(columns={column.name: column.storage_name for column in self.columns})
        )


def list_join_alerts(result):
    return [alert for alert in result.alerts if alert.check == "feature_join"]


def simulate_periods(book, trial_count, generator, baseline_rows, row_count, has_outcomes=False, **changes):
    """Yield the results of `trial_count` periods, with a new baseline for every ten."""
    with open_engine() as engine:
        for trial in range(trial_count):
            if trial % 10 == 0:
                monitored = MonitoredBook(engine, book.draw_customers(generator, baseline_rows))
            yield monitored.evaluate_table(book.draw_customers(generator, row_count, **changes), has_outcomes)


def print_caught_table(effort, generator):
    print_header("Mis-joined", "Scored", "Rows", "Outcomes", "Named (target: 90%)", "Alone", "Advice: fix the feed")
    cases = [
        ((name,), is_after, 2000, False) for name in ("spend", "plan", "calls", "limit") for is_after in (True, False)
    ]
    cases += [(("age",), False, 2000, False), (("spend", "visits"), True, 2000, False)]
    cases += [(("spend",), True, 500, False), (("limit",), True, 10_000, True)]
    for names, is_after, row_count, has_outcomes in cases:
        changes, records = {"misjoined": names, "is_scored_after": is_after}, []
        for result in simulate_periods(
            Book(), math.ceil(50 * effort), generator, 10_000, row_count, has_outcomes, **changes
        ):
            suspects = {
                word for alert in list_join_alerts(result) for word in alert.message.partition(" may ")[0].split()
            }
            suspects &= FEATURES.keys()
            records.append(
                (bool(suspects & set(names)), suspects == set(names), result.diagnosis.action == "fix the data feed")
            )
        rates, scored = np.mean(records, axis=0), "after the join" if is_after else "before the join"
        print_row(
            " and ".join(names),
            scored,
            f"{row_count:,}",
            "yes" if has_outcomes else "no",
            *(f"{rate:.0%}" for rate in rates),
        )
        yield rates[0] >= 0.9


def print_healthy_table(effort, generator):
    print_header("No wrong join", "Periods", "With a `feature_join` alert", "Target")
    cases = {
        "Nothing changes": (Book(), 100, 10_000, 2000, {}),
        "A baseline of 500 rows, periods of 200": (Book(), 200, 500, 200, {}),
        "A baseline of 500 rows, periods of 10,000": (Book(), 100, 500, 10_000, {}),
        "Seasons move every factor by 0.5 SD": (Book(), 100, 10_000, 2000, {"shift": 0.5}),
        "The population shifts by 1 SD": (Book(), 100, 10_000, 2000, {"shift": 1.0}),
        "The population narrows by 20%": (Book(), 100, 10_000, 2000, {"spread": 0.8}),
        "150 features, whose factors move by 0.2 SD": (Book(143), 50, 2000, 2000, {"shift": 0.2}),
    }
    for name, (book, trial_count, baseline_rows, row_count, changes) in cases.items():
        results = simulate_periods(
            book, math.ceil(trial_count * effort), generator, baseline_rows, row_count, **changes
        )
        has_alerts = [bool(list_join_alerts(result)) for result in results]
        print_row(name, len(has_alerts), f"{np.mean(has_alerts):.1%}", "at most 1%")
        yield np.mean(has_alerts) <= 0.01


TABLES = {"caught": print_caught_table, "healthy": print_healthy_table}

if __name__ == "__main__":
    sys.exit(run_tables(TABLES, __doc__))
