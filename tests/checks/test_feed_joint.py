"""The check for features that are joined to the wrong rows, and the associations that it compares."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats.contingency import odds_ratio

from benchmarks.recurring_customers import open_engine, store_table
from benchmarks.wrong_joins import Book, MonitoredBook, list_join_alerts
from monitor.engines import aggregation, joint
from monitor.engines.dataset import open_dataset
from monitor.metrics.joint import measure_association, select_companions
from monitor.schemas.measurement import Indicator
from monitor.tasks import get_task


def draw_customers(row_count=2000, **changes):
    return Book().draw_customers(np.random.default_rng(row_count), row_count, **changes)


@pytest.fixture(scope="module")
def book():
    with open_engine() as engine:
        yield MonitoredBook(engine, draw_customers(8000))


@pytest.mark.parametrize(
    ("misjoined", "is_scored_after", "expected"),
    [
        (["spend"], True, "spend"),
        (["spend"], False, "spend"),
        (["plan"], True, "plan"),
        (["calls"], True, "calls"),
        (["age"], False, "age"),
        (["visits", "spend"], True, "spend and visits"),
        (["limit"], True, "income or limit"),
        (["income"], False, "income"),
    ],
)
def test_feature_join_before_outcomes_names_the_feature(book, misjoined, is_scored_after, expected):
    result = book.evaluate_table(draw_customers(misjoined=misjoined, is_scored_after=is_scored_after))
    (alert,) = list_join_alerts(result)
    assert alert.message.startswith(f"{expected} may be joined to the wrong rows")
    assert result.diagnosis.action == "fix the data feed"


@pytest.mark.parametrize("name", ["income", "limit"])
def test_feature_join_outcomes_decide_between_two_companions(book, name):
    (alert,) = list_join_alerts(book.evaluate_table(draw_customers(10_000, misjoined=[name]), has_outcomes=True))
    assert (alert.subject, alert.message.split()[:2]) == (name, [name, "may"])


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table,
        lambda table: table.head(30),
        lambda table: table.head(0),
        lambda table: table[table["spend"] > 1],
        lambda table: table.drop(columns="income"),
        lambda table: table.assign(spend=np.nan),
        lambda table: table.assign(spend=table["spend"] * 100),
        lambda table: table.assign(plan="family"),
        lambda table: table.assign(score=table["score"].to_numpy()[::-1]),
        lambda _: draw_customers(shift=0.6),
    ],
    ids=["none", "small", "empty", "selected", "absent", "missing", "unit", "recoded", "detached score", "shift"],
)
def test_feature_join_other_changes_raise_no_alert(book, change):
    assert not list_join_alerts(book.evaluate_table(change(draw_customers())))


def test_feature_join_baseline_without_companions_is_not_assessed(book, monkeypatch):
    table = draw_customers(misjoined=["spend"])
    assert "feature_join" in book.evaluate_table(table).assessed
    monkeypatch.setattr(book, "baseline", replace(book.baseline, spec=replace(book.baseline.spec, companions=())))
    result = book.evaluate_table(table)
    assert not result.alerts
    assert "feature_join" not in result.assessed


def test_summarize_dataset_companion_tables_match_pandas(book):
    spec, table = book.baseline.spec, draw_customers().assign(weight=np.resize([0.5, 3.0], 2000))
    table["spend"] = table["spend"].mask(table.index % 7 == 0)

    def summarize_rows(rows):
        with open_dataset(book.engine, [book.store_table(rows)]) as (dataset, _):
            return aggregation.summarize_dataset(dataset, spec, get_task("binary").family)

    def evaluate_indicator(indicator):
        if indicator.cut is not None:
            return table[indicator.feature or "score"] >= indicator.cut
        (bins,) = (bins for bins in spec.features if bins.name == indicator.feature)
        return table[bins.name].isin([bins.labels[index] for index in indicator.categories])

    summary = summarize_rows(table)
    assert len(summary.companions) == len(spec.companions) > 0
    for index, pair in enumerate(spec.companions):
        expected = pd.crosstab(*map(evaluate_indicator, pair), values=table["weight"], aggfunc="sum")
        assert summary.companions[index] == pytest.approx(expected.to_numpy())


def test_sample_patterns_estimates_the_shares_in_any_row_order(book, monkeypatch):
    monkeypatch.setattr(joint, "MAX_PATTERNS", 1000)
    values = np.random.default_rng(0).random((6000, 35)) < np.linspace(0.01, 0.2, 35)
    table = pd.DataFrame(values.astype(float)).add_prefix("x").assign(score=0.5, outcome=0.0)
    samples = []
    for rows in (table, table[::-1]):
        with open_dataset(book.engine, [store_table(book.engine, rows)]) as (dataset, _):
            samples.append(joint.sample_patterns(dataset, [f"x{index} > 0" for index in range(35)]))
    patterns, weights = samples[0]
    np.testing.assert_equal(*samples)
    assert len(patterns) == 1000
    assert weights @ patterns / len(table) == pytest.approx(values.mean(axis=0), abs=0.04)


def test_select_companions_links_source_tables_and_omits_independent_features():
    generator = np.random.default_rng(0)
    factors = generator.multivariate_normal([0, 0, 0], [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]], 3000)
    names = ["a1", "a2", "a3", "b1", "b2", "b3", "c"]
    patterns = factors[:, [0, 0, 0, 1, 1, 1, 2]] + generator.normal(0, 0.4, (3000, 7)) > 0
    pairs = select_companions(list(map(Indicator, names)), patterns.astype(float), np.ones(3000), 3000)
    assert sorted(first.feature[0] + second.feature[0] for first, second in pairs) == ["aa"] * 3 + ["ab"] + ["bb"] * 3


@given(st.lists(st.integers(0, 500), min_size=4, max_size=4))
def test_measure_association_is_yules_y_unless_a_cell_would_be_small(counts):
    table = np.reshape(counts, (2, 2))
    association = measure_association(table.astype(float), table.sum())
    excess = table.sum(axis=0).min() * table.sum(axis=1).min() - 10 * max(1, table.sum())
    assert not excess or (association is None) == (excess < 0)
    if association:
        root = np.sqrt(odds_ratio(2 * table + 1, kind="sample").statistic)
        assert association.value == pytest.approx((root - 1) / (root + 1), abs=1e-9)
