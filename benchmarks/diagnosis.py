"""How often the diagnosis names a planted cause, and how good the estimates are before outcomes come.

    python benchmarks/diagnosis.py [--baselines 20] [--periods 2] [--seed 0] [--nannyml PYTHON]

Every sample is summarised by DuckDB and evaluated by the code that `monitor run` uses. Exits with 1 if a
target is missed.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from planted import FAULTS, HEALTHY, NUMBERS, POPULATION_SHIFT, SCENARIOS, SEGMENTS, Fault, Scenario
from sklearn.metrics import roc_auc_score

from monitor.config import build_standalone_config
from monitor.core.bins import MonitoredColumn
from monitor.engines import aggregation, counting
from monitor.engines.dataset import Dataset
from monitor.engines.duckdb import DuckDBEngine, connect_duckdb
from monitor.evaluation import baseline_spec
from monitor.evaluation.assembly import evaluate_period
from monitor.evaluation.measurement import measure_summary
from monitor.schemas.measurement import BaselineProfile, BaselineSpec, Measurement
from monitor.schemas.result import ResultDocument
from monitor.schemas.sample import RowCounts
from monitor.tasks import get_task

ROW_COUNT = 20_000
COLUMNS = [
    *(MonitoredColumn(name, "number") for name in NUMBERS),
    *(MonitoredColumn(name, "category") for name in SEGMENTS),
]
ESTIMATED_METRICS = ("ks", "top_decile_lift", "auc", "event_rate")
# The rates of these two rest on one kind of period each, so they get more periods.
REPEATS = {HEALTHY: 3, POPULATION_SHIFT: 3}


@dataclass(frozen=True)
class Trial:
    scenario: str
    fault: str
    cause: str | None
    result: ResultDocument
    true_fall: float  # of the expected Gini, relative to a period without a fault


class FittedModel:
    """One fitted model with its baseline."""

    def __init__(self, engine: DuckDBEngine, scenario: Scenario, generator: np.random.Generator) -> None:
        self.engine, self.scenario, self.generator = engine, scenario, generator
        self.add_scores = scenario.fit_model(scenario.draw_customers(generator, 2 * ROW_COUNT, Fault()))
        higher_is = "non-event" if scenario.name == "scorecard" else "event"
        self.model = build_standalone_config({"higher_is": higher_is}, "benchmark")
        self.test = self.draw_sample(Fault())
        spec = self._fit_spec(self._build_dataset(self.test))
        self.baseline = BaselineProfile(spec, self._measure_sample(self.test, spec))

    def draw_sample(self, fault: Fault) -> pd.DataFrame:
        return self.add_scores(self.scenario.draw_customers(self.generator, ROW_COUNT, fault))

    def evaluate_sample(self, period: pd.DataFrame) -> ResultDocument:
        return evaluate_period(
            "model", "period", self._measure_sample(period, self.baseline.spec), self.baseline, self.model
        )

    def _build_dataset(self, table: pd.DataFrame) -> Dataset:
        self.engine.connection.register("source", table)
        types = {"number": "DOUBLE", "category": "VARCHAR"}
        expressions = ", ".join(f"{column.name}::{types[column.kind]} AS {column.storage_name}" for column in COLUMNS)
        self.engine.connection.execute(
            f"CREATE OR REPLACE TABLE sample AS SELECT score, outcome, {expressions} FROM source"
        )
        return Dataset(
            self.engine, "sample", frozenset({"score", "outcome", *(column.storage_name for column in COLUMNS)})
        )

    def _fit_spec(self, dataset: Dataset) -> BaselineSpec:
        numbers = tuple(
            baseline_spec.fit_numeric_bins(
                column.name, counting.count_values(dataset, column.storage_name), self.model.get_binning(column.name)
            )
            for column in COLUMNS
            if column.kind == "number"
        )
        categories = tuple(
            baseline_spec.fit_category_bins(column.name, aggregation.count_raw_values(dataset, column.storage_name))
            for column in COLUMNS
            if column.kind == "category"
        )
        spec = baseline_spec.fit_score_spec(counting.count_scores(dataset), self.model)
        return replace(spec, features=numbers + categories, segments=categories)

    def _measure_sample(self, table: pd.DataFrame, spec: BaselineSpec) -> Measurement:
        return measure_summary(
            aggregation.summarize_dataset(self._build_dataset(table), spec, get_task(spec.options.task).family),
            spec,
            RowCounts.from_filter_counts(*[len(table)] * 5),
        )


def compute_expected_gini(table: pd.DataFrame) -> float:
    """Return the Gini that the customers' true probabilities imply, which is free of the outcomes' noise."""
    events = table["true_probability"].to_numpy()
    outcomes, scores = np.repeat([1, 0], len(table)), np.tile(table["probability"], 2)
    return 2 * roc_auc_score(outcomes, scores, sample_weight=np.concatenate([events, 1 - events])) - 1


def run_trials(baseline_count: int, period_count: int, seed: int, directory: Path) -> Iterator[Trial]:
    """Yield the trials, and save each baseline and its shifted periods in `directory`, for NannyML."""
    with connect_duckdb(":memory:", directory) as connection:
        connection.execute("SET threads = 1")
        engine = DuckDBEngine(connection, directory)
        for index, scenario in enumerate(SCENARIOS * baseline_count):
            fitted = FittedModel(engine, scenario, np.random.default_rng([seed, index]))
            shifted, healthy_gini = [], compute_expected_gini(fitted.test)
            for name, plant_fault in FAULTS.items():
                for _ in range(period_count * REPEATS.get(name, 1)):
                    fault = plant_fault(fitted.generator)
                    period = fitted.draw_sample(fault)
                    if name == POPULATION_SHIFT:
                        shifted.append(period["probability"])
                    true_fall = 1 - compute_expected_gini(period) / healthy_gini
                    yield Trial(scenario.name, name, fault.cause, fitted.evaluate_sample(period), true_fall)
            test = fitted.test
            np.savez(
                directory / f"{index:05}.npz", scores=test["probability"], outcomes=test["outcome"], periods=shifted
            )


def average_by_scenario(table: pd.DataFrame, index: str, values: str) -> pd.DataFrame:
    means = table.pivot_table(values, index, "scenario", sort=False)
    groups = table.groupby(index, sort=False)[values]
    return means.assign(all=groups.mean(), periods=groups.size())


def print_table(title: str, table: pd.DataFrame, number_format: str = "{:.1%}") -> None:
    print(f"\n{title}\n{table.rename_axis(index=None, columns=None).to_string(float_format=number_format.format)}")


def report_causes(trials: list[Trial]) -> dict[str, bool]:
    table = pd.DataFrame(
        {
            "scenario": trial.scenario,
            "fault": trial.fault,
            "first": [cause.name for cause in trial.result.diagnosis.causes[:1]] == [trial.cause],
            "blamed": any(cause.name != trial.cause for cause in trial.result.diagnosis.features),
            "segment": any(cause.name != trial.cause for cause in trial.result.diagnosis.segments),
            "action": trial.result.diagnosis.action,
        }
        for trial in trials
    )
    faulty = table[table["fault"] != HEALTHY]
    named, blamed = average_by_scenario(faulty, "fault", "first"), average_by_scenario(table, "fault", "blamed")
    print_table("The planted cause is named first", named)
    print_table("A feature that is not at fault is listed", blamed)
    print_table("A segment that is not at fault is listed", average_by_scenario(table, "fault", "segment"))
    print_table("Recommendations", pd.crosstab(table["fault"], table["action"], normalize="index").loc[list(FAULTS)])
    outright = named.drop("a feature loses half its effect")
    return {
        "each outright fault is named first in 90% of periods": (outright["all"] >= 0.9).all(),
        "a feature is blamed in at most 5% of healthy periods": blamed.loc[HEALTHY, "all"] <= 0.05,
    }


def report_alerts(trials: list[Trial]) -> dict[str, bool]:
    """Print how often each fault raises an alert, by how much it truly lowers Gini."""
    table = pd.DataFrame(
        {"fault": trial.fault, "fall": trial.true_fall, "alerted": bool(trial.result.alerts)} for trial in trials
    )
    table["harm"] = pd.cut(table["fall"], [-np.inf, 0.1, 0.2, np.inf], labels=["under 10%", "10% to 20%", "over 20%"])
    counts = table.groupby(["fault", "harm"], observed=True)["alerted"].agg(lambda each: f"{each.sum()} of {len(each)}")
    print_table("The period has an alert, by the true fall in Gini", counts.unstack(fill_value="").loc[list(FAULTS)])
    return {"every fall of over 20% raises an alert": table.loc[table["fall"] > 0.2, "alerted"].all()}


def report_estimates(trials: list[Trial], cbpe_estimates: list[float] | None) -> dict[str, bool]:
    table = pd.DataFrame(
        {"scenario": trial.scenario, "metric": name, "realised": trial.result.samples["period"].get_value(name)}
        | vars(trial.result.estimates[name])
        for trial in trials
        if trial.fault == POPULATION_SHIFT
        for name in ESTIMATED_METRICS
    )
    table["covered"] = table["realised"].between(table["low"], table["high"])
    covered = average_by_scenario(table, "metric", "covered")
    print_table("Under population shift, the estimate's interval holds the realised figure", covered)
    targets = {"each interval covers in 90% of shifted periods": (covered["all"] >= 0.9).all()}
    auc = table[table["metric"] == "auc"]
    estimates = {"stability-monitor": auc["value"]} | ({"NannyML CBPE": cbpe_estimates} if cbpe_estimates else {})
    absolute_errors = pd.concat(
        auc.assign(tool=tool, error=abs(auc["realised"] - values)) for tool, values in estimates.items()
    )
    errors = average_by_scenario(absolute_errors, "tool", "error")
    print_table("Mean absolute error of the AUC estimate", errors, "{:.5f}")
    if cbpe_estimates:
        targets["the AUC estimate is no worse than CBPE's"] = errors["all"].idxmin() == "stability-monitor"
    return targets


def run_cbpe(python: str, directory: Path) -> list[float]:
    command = [python, str(Path(__file__).with_name("cbpe.py")), str(directory)]
    environment = os.environ | {"NML_DISABLE_USAGE_LOGGING": "1"}
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--baselines", type=int, default=20, help="for each of the three models")
    parser.add_argument("--periods", type=int, default=2, help="for each baseline and fault")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--nannyml", metavar="PYTHON", help="the Python of an environment that has nannyml")
    options = parser.parse_args()
    with TemporaryDirectory() as directory:
        trials = list(run_trials(options.baselines, options.periods, options.seed, Path(directory)))
        targets = report_alerts(trials) | report_causes(trials)
        targets |= report_estimates(trials, run_cbpe(options.nannyml, Path(directory)) if options.nannyml else None)
    print()
    for target, is_met in targets.items():
        print(f"{'met' if is_met else 'MISSED':7}{target}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
