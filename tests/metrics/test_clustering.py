"""Intervals for samples in which one customer has several rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.recurring_customers import Portfolio, measure_table, open_engine, store_table
from monitor.checks.significance import MetricDegradation
from monitor.config import ModelConfig
from monitor.core.bins import MonitoredColumn
from monitor.engines import clusters
from monitor.evaluation.fitting import fit_baseline
from monitor.metrics.sketches import count_by_bucket, estimate_design_effect
from monitor.schemas.measurement import ColumnSchema, MetricOptions
from monitor.schemas.sample import SourceFile

OPTIONS = MetricOptions(cutoff=0.08, depth=0.15)


@pytest.fixture(scope="module")
def engine():
    with open_engine() as engine:
        yield engine


@pytest.fixture(scope="module")
def snapshots():
    return Portfolio(2000).draw_snapshots(np.random.default_rng(0), 12)


@pytest.mark.parametrize(
    "options", [OPTIONS, MetricOptions(sign=-1, cutoff=0.03), MetricOptions("regression", predictors=1)]
)
def test_measure_sample_copied_rows_give_the_intervals_of_the_original(engine, options):
    generator = np.random.default_rng(1)
    table = Portfolio(2000, task=options.task).draw_snapshots(generator, 1)
    table["weight"] = generator.uniform(1, 3, len(table))
    original, copied = (measure_table(engine, pd.concat([table] * count), options) for count in (1, 4))
    assert copied.effective_rows == pytest.approx(4 * original.effective_rows)
    for name in original.metrics.keys() - {"adjusted_r2"}:
        expected, actual = original.metrics[name], copied.metrics[name]
        assert (actual.low, actual.high, actual.error) == pytest.approx((expected.low, expected.high, expected.error))
        assert (expected.design_effect, actual.design_effect) == pytest.approx((1, 4)), name


def test_measure_sample_auc_error_matches_placement_values_summed_by_id(engine, snapshots):
    is_event, ranks = snapshots["outcome"] == 1, stats.rankdata(snapshots["score"])
    other_class_below = ranks - snapshots.groupby("outcome")["score"].rank()
    placements = (other_class_below / (~is_event).sum()).where(is_event, 1 - other_class_below / is_event.sum())
    influences = (placements - placements[is_event].mean()) / np.where(is_event, is_event.sum(), (~is_event).sum())
    expected = np.sqrt(np.square(influences.groupby(snapshots["id"]).sum()).sum())
    assert measure_table(engine, snapshots, OPTIONS).metrics["auc"].error == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("limits", [{"MAX_STRATUM_ROWS": 3000}, {"MAX_GROUPED_ROWS": 1, "_MIN_MINORITY_ROWS": 700}])
def test_measure_sample_subsampled_ids_give_a_close_error_in_any_row_order(engine, snapshots, monkeypatch, limits):
    exact = measure_table(engine, snapshots, OPTIONS).metrics["gini"]
    for name, limit in limits.items():
        monkeypatch.setattr(clusters, name, limit)
    first, second = (measure_table(engine, table, OPTIONS).metrics["gini"] for table in (snapshots, snapshots[::-1]))
    assert first == second != exact
    assert first.error == pytest.approx(exact.error, rel=0.1)


def test_measure_sample_rows_without_id_or_outcome_are_not_clustered(engine, snapshots):
    month = snapshots[snapshots["month"] == 0]
    table = pd.concat([month, month.assign(outcome=np.nan), month.assign(id=np.nan)])
    assert {estimate.design_effect for estimate in measure_table(engine, table, OPTIONS).metrics.values()} == {1}


def test_fit_baseline_copied_rows_give_the_tests_of_the_original(engine, snapshots):
    table = snapshots[snapshots["month"] == 0].copy()
    table[MonitoredColumn("plan", "category").storage_name] = (table["id"] % 2).astype(str)
    table[MonitoredColumn("rival", "number").storage_name] = table["score"].round(2)
    settings = {"segments": ("plan",), "fold": "plan", "challengers": ("rival",)}
    model = ModelConfig(score="score", outcome="outcome", id="id", test=(), periods=(), **settings)

    def list_statistics(copy_count):
        test = store_table(engine, pd.concat([table] * copy_count)), SourceFile("test", "test", "", 0)
        baseline = fit_baseline(engine, model, 1, ColumnSchema(), [test])
        return [
            baseline.test.calibration.hosmer_lemeshow_p,
            baseline.test.challengers["rival"].p_value,
            baseline.test.segments["plan"]["0"].sample.metrics["gini"].error,
            baseline.folds["1"]["gini"].error,
            baseline.spec.calibrator.covariance[0][0],
            sum(baseline.test.score.variance) / copy_count**2,
        ]

    assert list_statistics(3) == pytest.approx(list_statistics(1), rel=1e-3)


@pytest.mark.parametrize("name", ["gini", "event_rate"])
def test_degradation_design_effect_of_the_baseline_does_not_inflate_the_period(engine, snapshots, name):
    baseline = measure_table(engine, snapshots, OPTIONS)
    period = measure_table(engine, snapshots[snapshots["month"] == 0], OPTIONS)
    degradation = MetricDegradation.from_samples(name, baseline, period)
    assert degradation.variance == pytest.approx(period.metrics[name].error ** 2, rel=0.3)
    assert degradation.baseline_variance == pytest.approx(baseline.metrics[name].error ** 2, rel=0.1)


def test_estimate_design_effect_excludes_ids_that_recur_within_one_period():
    periods = np.random.default_rng(0).random((6, 200))
    assert estimate_design_effect([count_by_bucket(ids, np.full(len(ids), 5)) for ids in periods]) == 1


def test_measure_sample_r2_error_matches_influence_values_summed_by_id(engine):
    table = Portfolio(1500, task="regression").draw_snapshots(np.random.default_rng(0), 12)
    squared_errors, squared_deviations = (
        (table["outcome"] - mean) ** 2 for mean in (table["score"], table["outcome"].mean())
    )
    influences = squared_errors - squared_errors.sum() / squared_deviations.sum() * squared_deviations
    expected = np.sqrt(np.square(influences.groupby(table["id"]).sum()).sum()) / squared_deviations.sum()
    assert measure_table(engine, table, MetricOptions("regression")).metrics["r2"].error == pytest.approx(
        expected, rel=0.1
    )
