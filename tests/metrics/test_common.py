"""Invariants of every registered metric, both in `monitor.evaluate` and in a run."""

import re
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

import monitor
from monitor.metrics import METRICS
from monitor.tasks import get_task
from tests.support import ROOT, Project, make_customers

SETTINGS = {
    "binary": {"cutoff": 0.25, "beta": 0.5, "depth": 0.3},
    "regression": {"task": "regression", "predictors": 2},
    "multiclass": {"task": "multiclass", "score": {"0": "p0", "1": "p1", "2": "p2"}},
}
MIRRORED = {"cutoff": 0.75, "higher_is": "non-event"}


def build_variants(task):
    """Return variants of one sample with heavy ties. Scores are multiples of 1/16, so that `1 - score` is exact."""
    table = make_customers(600, seed=4)
    outcomes = {
        "binary": table.churn,
        "regression": (table.score * 4 + table.usage).round(),
        "multiclass": table.churn + (table.usage > 0),
    }
    plain = pd.DataFrame({"score": (table.score * 16).round() / 16, "churn": outcomes[task], "weight": 1})
    if task == "multiclass":
        plain = plain.assign(p0=(1 - plain.score) ** 2, p1=2 * plain.score * (1 - plain.score), p2=plain.score**2)
    weighted = plain.assign(weight=np.random.default_rng(0).integers(1, 5, len(plain)))
    return {
        "plain": plain,
        "shuffled": plain.sample(frac=1, random_state=0),
        "events first": plain.sort_values("churn", ascending=False),
        "events last": plain.sort_values("churn"),
        "weighted": weighted,
        "rescaled": weighted.assign(weight=weighted.weight / 1024),
        "repeated": plain.loc[plain.index.repeat(weighted.weight)],
        "with unknowns": pd.concat([plain, plain.head(20).assign(churn=np.nan)]),
        "unknown": plain.assign(churn=np.nan),
        "only zeros": plain.assign(churn=0),
        "only ones": plain.assign(churn=1),
        "one row": plain.head(1),
        "empty": plain.head(0),
    }


def measure_with_evaluate(tables, settings, _):
    def evaluate_table(table):
        weight = None if (table.weight == 1).all() else table.weight
        arguments = settings | {"score": table.score}
        if columns := settings.get("score"):
            arguments |= {"score": table[[*columns.values()]], "classes": list(columns)}
        metrics = monitor.evaluate(table.churn, weight=weight, **arguments).metrics
        return {name: asdict(estimate) for name, estimate in metrics.items()}

    return {name: evaluate_table(table) for name, table in tables.items()}


def measure_with_run(tables, settings, directory):
    project = Project(directory)
    periods = dict(zip(tables, pd.period_range("2020-01", periods=len(tables), freq="M").astype(str), strict=True))
    project.write_file("test.csv", tables["plain"])
    for name, table in tables.items():
        project.write_file(f"periods/{periods[name]}.csv", table)
    project.configure_model(id=None, weight="weight", **settings)
    project.run()
    return {name: project.read_result(period)["samples"]["period"]["metrics"] for name, period in periods.items()}


@pytest.fixture(scope="module", params=[measure_with_evaluate, measure_with_run])
def measured(request, tmp_path_factory):
    """Estimates by task, variant and metric."""

    def measure_tables(tables, settings):
        return request.param(tables, settings, tmp_path_factory.mktemp("metrics"))

    by_task = {task: measure_tables(build_variants(task), settings) for task, settings in SETTINGS.items()}
    mirrored = build_variants("binary")["plain"].eval("score = 1 - score")
    by_task["binary"]["mirrored"] = measure_tables({"plain": mirrored}, SETTINGS["binary"] | MIRRORED)["plain"]
    return by_task


@pytest.fixture(
    params=[(task, name) for task in SETTINGS for name in METRICS if name in get_task(task).metric_names], ids="-".join
)
def task_and_name(request):
    return request.param


@pytest.fixture
def metric(task_and_name):
    return METRICS[task_and_name[1]]


@pytest.fixture
def estimates(measured, task_and_name):
    task, name = task_and_name
    return {variant: metrics[name] for variant, metrics in measured[task].items()}


def get_value_and_interval(estimate):
    return [estimate[key] for key in ("value", "low", "high")]


def test_metric_reordered_mirrored_or_unlabelled_rows_is_unchanged(estimates):
    assert None not in get_value_and_interval(estimates["plain"])
    for variant in estimates.keys() & {"shuffled", "events first", "events last", "with unknowns", "mirrored"}:
        assert get_value_and_interval(estimates[variant]) == pytest.approx(
            get_value_and_interval(estimates["plain"]), abs=1e-12
        ), variant


def test_metric_integer_weights_equals_repeated_rows_with_wider_interval(estimates):
    weighted, repeated = estimates["weighted"], estimates["repeated"]
    assert weighted["value"] == pytest.approx(repeated["value"], abs=1e-12)
    assert weighted["high"] - weighted["low"] > repeated["high"] - repeated["low"]


def test_metric_rescaled_weights_is_unchanged(estimates, metric):
    if metric.name != "adjusted_r2":  # Its penalty counts rows, so it cannot also treat weights as repeated rows.
        assert get_value_and_interval(estimates["rescaled"]) == pytest.approx(
            get_value_and_interval(estimates["weighted"]), abs=1e-12
        )


def test_metric_any_sample_has_interval_or_reason(estimates):
    for variant, estimate in estimates.items():
        if estimate["value"] is None:
            assert estimate["reason"], variant
        else:
            assert -np.inf < estimate["low"] <= estimate["value"] <= estimate["high"] < np.inf, variant
    assert estimates["empty"]["value"] is estimates["unknown"]["value"] is None


def test_metric_any_sample_is_within_bounds(estimates, metric):
    lower_bound, upper_bound = metric.bounds
    for variant, estimate in estimates.items():
        assert estimate["value"] is None or lower_bound <= estimate["low"] <= estimate["high"] <= upper_bound, variant


def test_ranking_metrics_single_class_are_undefined(measured):
    for variant, reason in (("only zeros", "there are no events"), ("only ones", "there are no non-events")):
        for name in ("ks", "top_decile_lift", "gini", "auc", "average_precision"):
            assert measured["binary"][variant][name]["reason"] == reason


def test_manual_registered_metric_is_defined_once(metric):
    manual = (ROOT / "docs" / "metrics.md").read_text(encoding="utf-8")
    assert len(re.findall(rf"^\| `{metric.name}` \|", manual, re.MULTILINE)) == 1
