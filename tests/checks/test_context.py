"""Periods that are too small, truncated or incomplete give no false verdict on the model."""

import numpy as np
import pytest

from monitor.alerts import lifecycle
from monitor.alerts.state import build_model_status
from monitor.config import ModelConfig
from monitor.core.summary import ScoreCounts, Summary
from monitor.evaluation.assembly import evaluate_period
from monitor.evaluation.baseline_spec import fit_score_spec
from monitor.evaluation.measurement import measure_summary
from monitor.schemas.measurement import BaselineProfile
from monitor.schemas.report import TrendPoint
from monitor.schemas.sample import RowCounts
from monitor.schemas.status import PeriodStatus
from tests.support import make_customers

MODEL = ModelConfig(score="score", outcome="churn", test=(), periods=())
TEST_SAMPLE = make_customers(4000, seed=1000)


def build_counts(table):
    table = table.dropna(subset="score").sort_values(["score", "churn"])
    counts = table.groupby(["score", "churn"], dropna=False).size().reset_index()
    score, outcome, rows = counts.to_numpy(float).T
    return ScoreCounts(score, outcome, rows, rows, rows)


def measure_table(table, spec):
    used_count = int(table.score.count())
    row_counts = RowCounts.from_filter_counts(
        len(table), used_count, used_count, used_count, len(table.dropna(subset=["score", "churn"]))
    )
    return measure_summary(Summary(build_counts(table)), spec, row_counts)


def evaluate_periods(*tables, test=TEST_SAMPLE, **options):
    spec = fit_score_spec(build_counts(test), MODEL)
    baseline, results, sketches = BaselineProfile(spec, measure_table(test, spec)), [], {}
    for month, table in enumerate(tables, 1):
        period, measurement = f"2026-{month:02}", measure_table(table, spec)
        history = {"earlier": list(map(TrendPoint.from_result, results)), "earlier_sketches": sketches}
        results.append(evaluate_period("churn", period, measurement, baseline, MODEL, **options, **history))
        sketches[period] = measurement.sketch
    return results


def get_model_status(results):
    statuses = tuple(map(PeriodStatus.from_result, results))
    alerts = tuple(alert for alert, _ in lifecycle.find_active_alerts(statuses).values())
    return build_model_status("churn", statuses, alerts, ())


def get_checks(result):
    return {alert.check for alert in result.alerts}


def remove_scores(table, every):
    return table.assign(score=table.score.mask(table.id % every == 0))


@pytest.mark.parametrize("row_count", [1, 3, 15, 60, 150])
@pytest.mark.parametrize("seed", [2, 3, 4])
def test_fragment_after_red_period_resolves_nothing(row_count, seed):
    red = remove_scores(make_customers(3000, seed=1, signal=0, shift=1.5), every=50)
    results = evaluate_periods(red, make_customers(row_count, seed))
    assert {"gini", "score_psi", "missing_scores"} <= get_checks(results[0])
    assert (results[1].status, results[1].evidence) == ("pending", "insufficient")
    assert "inconclusive" in results[1].headline
    status = get_model_status(results)
    assert set(status.alerts) == set(results[0].alerts)
    assert status.headline.startswith("Red: in 2026-01, ")


def test_fragment_with_own_alerts_keeps_level_and_headline_of_red_period():
    red = remove_scores(make_customers(3000, seed=1), every=3)
    for fragment in (
        remove_scores(make_customers(10, seed=2), every=10),
        remove_scores(make_customers(3, seed=2), every=3),
    ):
        status = get_model_status(evaluate_periods(red, fragment))
        assert status.headline.startswith("Red: in 2026-01, 1,000 rows")


@pytest.mark.parametrize(
    ("row_count", "expected_status"), [(600, "green"), (75, "green"), (36, "pending"), (12, "pending")]
)
def test_small_portfolio_resolves_data_alert(row_count, expected_status):
    results = evaluate_periods(
        remove_scores(make_customers(row_count, seed=1), every=12), make_customers(row_count, seed=2)
    )
    assert "missing_scores" in get_checks(results[0])
    status = get_model_status(results)
    assert (status.status, status.alerts) == (expected_status, ())


@pytest.mark.parametrize("digits", [5, 2])
@pytest.mark.parametrize("share", [0.1, 0.45, 0.8])
@pytest.mark.parametrize("side", ["lower", "upper"])
def test_truncated_scores_sorted_and_cut_has_no_verdict(side, share, digits):
    table = make_customers(3000, seed=1).round({"score": digits}).sort_values("score", ascending=side == "upper")
    (result,) = evaluate_periods(table[: int(3000 * (1 - share))], test=TEST_SAMPLE.round({"score": digits}))
    assert get_checks(result) == {"truncated_scores"}
    assert result.headline.startswith(f"Red: the {side} scores are missing")
    assert result.diagnosis.action == "fix the data feed"
    assert not {"gini", "score_psi"} & set(result.assessed)


@pytest.mark.parametrize(("row_count", "is_truncated"), [(3000, False), (2850, True)])
def test_truncated_scores_small_gap_needs_fewer_rows(row_count, is_truncated):
    table = make_customers(round(row_count / 0.95), seed=2).nsmallest(row_count, "score")
    result = evaluate_periods(make_customers(3000, seed=1), table)[1]
    assert ("truncated_scores" in get_checks(result)) == is_truncated


def test_truncated_scores_after_drift_compares_with_previous_period():
    previous, table = (make_customers(3000, seed, shift=1.0) for seed in (1, 2))
    assert get_checks(evaluate_periods(previous, table.nlargest(2000, "score"))[1]) == {"truncated_scores"}


@pytest.mark.parametrize("row_count", [75, 500, 5000])
@pytest.mark.parametrize(
    "transform",
    [np.sqrt, np.square, lambda x: x / 2, lambda x: x.clip(0.05, 0.3), lambda x: (x + x.median()) / 2],
    ids=["raised", "lowered", "halved", "clipped", "narrowed"],
)
def test_truncated_scores_shifted_population_stays_quiet(transform, row_count):
    table = make_customers(row_count, seed=1)
    assert "truncated_scores" not in get_checks(evaluate_periods(table.assign(score=transform(table.score)))[0])


def test_invalid_period_raises_no_performance_alert_and_rounds_scores():
    table = make_customers(2000, seed=1)
    constant, rescaled = evaluate_periods(table.assign(score=0.123456), table.assign(score=1212.5 - table.score * 100))
    assert constant.headline == "Red: every customer has the same score, 0.12"
    assert "another scale: 1,000 to 2,000," in rescaled.headline
    assert get_checks(constant) | get_checks(rescaled) == {"constant_score", "score_scale", "score_psi"}


def test_closed_window_partial_outcomes_are_assessed_with_their_coverage():
    table = make_customers(3000, seed=1, signal=0)
    (result,) = evaluate_periods(table.assign(churn=table.churn.mask(table.id % 10 == 0)), window_closed=True)
    messages = {alert.check: alert.message for alert in result.alerts}
    assert result.changes["gini"].reading == "red"
    assert messages["coverage"] == "no more outcomes are expected, but outcomes are known for only 90.0% of customers"


def test_closed_window_only_events_names_outcomes_list():
    table = make_customers(3000, seed=1)
    (result,) = evaluate_periods(table.assign(churn=table.churn.where(table.churn == 1)), window_closed=True)
    assert get_checks(result) == {"one_class"}
    assert "list of events" in result.headline
    assert 'outcomes_list = "events"' in result.headline
    assert result.samples["period"].get_value("event_rate") is None


@pytest.mark.parametrize(
    ("row_count", "is_period_open", "has_alert"), [(500, True, False), (500, False, True), (6000, True, True)]
)
def test_volume_open_period_alerts_only_if_too_large(row_count, is_period_open, has_alert):
    tables = make_customers(2000, seed=1), make_customers(2000, seed=2), make_customers(row_count, seed=3)
    assert ("volume" in get_checks(evaluate_periods(*tables, is_period_open=is_period_open)[-1])) is has_alert


@pytest.mark.parametrize(("scale", "code"), [(1, -999), (1, 99), (1, -1), (1000, 9999)])
def test_sentinel_scores_undeclared_code_has_no_verdict(scale, code):
    table, test = (sample.assign(score=sample.score * scale) for sample in (make_customers(2000, seed=1), TEST_SAMPLE))
    (result,) = evaluate_periods(table.assign(score=table.score.mask(table.id % 25 == 0, code)), test=test)
    assert (get_checks(result), result.evidence) == ({"sentinel_scores"}, "invalid")
    assert result.headline.startswith(f"Red: about 4% of scores are {code:,}, ")
    assert "bins.score.special" in result.headline


@pytest.mark.parametrize("row_count", [100, 2000])
@pytest.mark.parametrize(("scale", "expected"), [(1, {"sentinel_scores"}), (1000, set())])
def test_sentinel_scores_one_outlier_alerts_only_among_probabilities(scale, expected, row_count):
    tables = make_customers(row_count, seed=1), TEST_SAMPLE
    table, test = (sample.assign(score=sample.score * scale) for sample in tables)
    (result,) = evaluate_periods(table.assign(score=table.score.mask(table.id == 1, 9999)), test=test)
    assert get_checks(result) == expected


@pytest.mark.parametrize("row_count", [30, 60])
@pytest.mark.parametrize("seed", [7, 8, 9])
def test_evaluate_period_too_small_to_detect_decay_is_inconclusive(row_count, seed):
    (result,) = evaluate_periods(make_customers(row_count, seed))
    assert (result.status, result.diagnosis.action) == ("pending", "wait")
    assert "inconclusive" in result.headline


@pytest.mark.parametrize(
    ("row_count", "event_count", "expected_status"), [(800, 0, "pending"), (800, 1, "pending"), (4000, 0, "red")]
)
def test_one_class_low_default_portfolio_alerts_only_if_significant(row_count, event_count, expected_status):
    table = make_customers(row_count, seed=1, base=-5.6)
    table = table.assign(churn=(table.id <= event_count).astype(int))
    (result,) = evaluate_periods(table, test=make_customers(20_000, seed=1000, base=-5.6))
    assert result.status == expected_status
    assert ("inconclusive" in result.headline) is (expected_status == "pending")
    assert (result.diagnosis.action == "fix the data feed") is (expected_status == "red")
