"""Intervals and alerts where a sample stacks monthly snapshots, so that one customer has many rows.

    python -m benchmarks.recurring_customers [binary] [regression] [alerts] [--effort 1.0] [--seed 0]

Stacked samples go through DuckDB, and single months are counted directly. The exit code is 1 if a target is missed.
"""

import math
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from benchmarks.tables import print_header, print_row, run_tables
from monitor.config import ModelConfig
from monitor.core.summary import ScoreCounts, Summary
from monitor.engines.dataset import open_dataset
from monitor.engines.duckdb import DuckDBEngine, connect_duckdb
from monitor.engines.protocol import Partition
from monitor.evaluation.assembly import evaluate_period
from monitor.evaluation.fitting import fit_baseline
from monitor.evaluation.measurement import measure_summary
from monitor.evaluation.samples import measure_sample
from monitor.metrics.sketches import count_by_bucket
from monitor.schemas.measurement import ColumnSchema, MetricOptions
from monitor.schemas.report import TrendPoint
from monitor.schemas.sample import RowCounts, SourceFile

WINDOW = 12  # the months within which an event counts as a snapshot's outcome


@dataclass(frozen=True)
class Portfolio:
    """A book of constant size. A customer leaves with the event, and a new one joins. The AUC is about 0.76."""

    customer_count: int = 2500
    persistence: float = 0.97  # the correlation of a customer's risk in consecutive months
    task: str = "binary"

    def draw_snapshots(self, generator, month_count):
        """Return one row for each month and customer."""
        shape = (month_count + WINDOW, self.customer_count)
        risks = self._draw_series(generator, shape)
        if self.task == "regression":
            ids, outcomes = np.indices(shape)[1], 10 + risks + self._draw_series(generator, shape)
            return _build_table(ids[:month_count], 10 + risks[:month_count], outcomes[:month_count])
        has_event = generator.random(shape) < special.expit(-6.2 + 1.15 * risks)
        ids = (has_event.cumsum(axis=0) - has_event) * self.customer_count + np.arange(self.customer_count)
        outcomes = np.array([has_event[month : month + WINDOW].any(axis=0) for month in range(month_count)])
        return _build_table(ids[:month_count], special.expit(-3.65 + risks[:month_count]), outcomes)

    def _draw_series(self, generator, shape):
        series = generator.standard_normal(shape)
        for month in range(1, len(series)):
            series[month] = self.persistence * series[month - 1] + math.sqrt(1 - self.persistence**2) * series[month]
        return series


def _build_table(ids, scores, outcomes):
    months = np.indices(ids.shape)[0]
    columns = {"month": months, "id": ids, "score": scores, "outcome": outcomes.astype(float)}
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


@contextmanager
def open_engine():
    with tempfile.TemporaryDirectory() as directory, connect_duckdb(":memory:", Path(directory)) as connection:
        connection.execute("SET threads = 1; CREATE SCHEMA IF NOT EXISTS customer_rows")
        yield DuckDBEngine(connection, Path(directory))


def store_table(engine, table):
    """Store `table` in place of the previous one, and return its partition."""
    table = table.drop(columns="month", errors="ignore")
    engine.drop_table("sample")
    engine.connection.from_df(table).create(engine.get_relation("sample"))
    types = {"i": "BIGINT", "f": "DOUBLE"}
    return Partition("sample", {name: types.get(table[name].dtype.kind, "VARCHAR") for name in table}, len(table))


def measure_table(engine, table, options):
    with open_dataset(engine, [store_table(engine, table)]) as (dataset, _):
        return measure_sample(dataset, options)


def simulate_coverage(engine, portfolio, trial_count, generator):
    """Return each metric's coverage on 12 stacked months: with `id`, and as if the rows were independent."""
    options = MetricOptions(portfolio.task, cutoff=0.08 if portfolio.task == "binary" else None)
    population = replace(portfolio, customer_count=150_000).draw_snapshots(generator, WINDOW).drop(columns="id")
    truth = measure_table(engine, population.round(4), options)
    records = []
    for _ in range(trial_count):
        sample = measure_table(engine, portfolio.draw_snapshots(generator, WINDOW), options)
        for name, estimate in sample.metrics.items():
            if (value := truth.get_value(name)) is not None:
                independent_width = (estimate.high - estimate.low) / math.sqrt(estimate.design_effect)
                is_near = 2 * abs(estimate.value - value) <= independent_width
                records.append((name, estimate.design_effect, is_near, estimate.low <= value <= estimate.high))
    table = pd.DataFrame(records, columns=["metric", "design_effect", "independent", "clustered"])
    return table.groupby("metric", sort=False).mean()


def simulate_alerts(engine, portfolio, trial_count, generator, month_count=12):
    """Return, by trial and month, whether a healthy model whose baseline stacks 12 months has an alert."""
    model = ModelConfig(score="score", outcome="outcome", id="id", test=(), periods=())
    has_alerts = np.zeros((trial_count, month_count), dtype=bool)
    for trial in has_alerts:
        test = store_table(engine, portfolio.draw_snapshots(generator, WINDOW))
        baseline = fit_baseline(engine, model, 1, ColumnSchema(), [(test, SourceFile("test", "test", "", 0))])
        earlier, sketches = [], {}
        for month, table in portfolio.draw_snapshots(generator, month_count).groupby("month"):
            period = f"{2020 + month // 12}-{month % 12 + 1:02}"
            measurement = _measure_month(table, baseline.spec)
            result = evaluate_period(
                "model", period, measurement, baseline, model, earlier=earlier, earlier_sketches=sketches
            )
            trial[month], sketches[period] = bool(result.alerts), measurement.sketch
            earlier.append(TrendPoint.from_result(result))
    return has_alerts


def _measure_month(table, spec):
    ids, scores, outcomes = table.sort_values("score")[["id", "score", "outcome"]].to_numpy().T
    ones, row_counts = np.ones(len(table)), RowCounts.from_filter_counts(*[len(table)] * 5)
    measurement = measure_summary(Summary(ScoreCounts(scores, outcomes, ones, ones, ones)), spec, row_counts)
    return replace(measurement, sketch=replace(measurement.sketch, outcomes=count_by_bucket(ids, outcomes)))


def print_interval_table(task, metric_names, effort, generator):
    print_header("Metric", "Design effect", "Coverage if rows were independent", "Coverage", "Target")
    with open_engine() as engine:
        table = simulate_coverage(engine, Portfolio(task=task), math.ceil(600 * effort), generator)
    for name, design_effect, independent, clustered in table.loc[metric_names].itertuples():
        print_row(f"`{name}`", f"{design_effect:.1f}", f"{independent:.0%}", f"{clustered:.1%}", "92% to 97%")
        yield 0.92 <= clustered <= 0.97


def print_alert_table(effort, generator):
    print_header("Healthy, with a baseline of 12 stacked months", "Trials", "Months with an alert", "Target")
    for customer_count, trial_count in ((1250, 500), (10_000, 50)):
        with open_engine() as engine:
            has_alerts = simulate_alerts(engine, Portfolio(customer_count), math.ceil(trial_count * effort), generator)
        rates = has_alerts.mean(axis=1)
        measured = f"{rates.mean():.1%} ± {rates.std() / len(rates) ** 0.5:.1%}"
        print_row(f"{customer_count:,} customers", len(rates), measured, "at most 2%")
        yield rates.mean() <= 0.02


BINARY_METRICS = ["gini", "ks", "top_decile_lift", "average_precision", "event_rate", "brier", "recall", "precision"]
TABLES = {
    "binary": partial(print_interval_table, "binary", BINARY_METRICS),
    "regression": partial(print_interval_table, "regression", ["rmse", "mae", "r2", "bias"]),
    "alerts": print_alert_table,
}

if __name__ == "__main__":
    sys.exit(run_tables(TABLES, __doc__))
