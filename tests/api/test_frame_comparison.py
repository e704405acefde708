"""`compare` on data frames: its agreement with a run, its inputs, and its result's tables and report."""

import json
import pickle
import tempfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import monitor
from monitor.core.serialization import to_json
from tests.support import make_customers

BASELINE, PERIOD = make_customers(3000, seed=1), make_customers(3000, seed=2, signal=0, shift=0.8)
COLUMNS = {"score": "score", "outcome": "churn", "id": "id"}


@pytest.fixture(scope="module")
def verdict():
    return monitor.compare(BASELINE, PERIOD, **COLUMNS, segments="plan")


def remove_provenance(result):
    """Return `result` without its sources' names and hashes, and without the settings of a run's deadlines."""
    del result["data"]["files"], result["baseline"]["files"]
    result["settings"] = {key: value for key, value in result["settings"].items() if "overdue" not in key}
    return result


def parse_rounded(text):
    """Parse JSON to 9 significant digits, since a sum of weights depends on the order of the rows."""
    return json.loads(text, parse_float=lambda number: float(f"{float(number):.9g}"))


@pytest.mark.parametrize(
    ("period", "settings"),
    [
        (PERIOD.drop(columns="churn"), {"segments": ["plan"]}),
        (PERIOD, {"task": "regression", "score": "tenure", "outcome": "usage"}),
        (
            PERIOD,
            {
                "segments": ["plan"],
                "cutoff": "top 10%",
                "challengers": ["usage"],
                "bins": {"tenure": {"edges": [-1, 0, 1]}},
                "campaign": {"value": 300, "offer_cost": 20, "contact_cost": 1, "acceptance": "30%"},
                "checks": {"ks": {"floor": 0.3}},
            },
        ),
        (PERIOD, {"horizons": {"early": {"outcome": "early", "outcome_window": "1 month"}}, "grade": "plan"}),
        (PERIOD, {"task": "multiclass", "score": {"0": "p_stay", "1": "score"}}),
    ],
    ids=["no outcomes", "regression", "many settings", "horizon and grades", "multiclass"],
)
def test_compare_frames_equals_the_result_json_of_a_run(project, period, settings):
    train = make_customers(500, seed=3).assign(id=lambda frame: -frame.id)
    baseline, train, period = (
        frame.assign(p_stay=1 - frame.score, early=(frame.id % 2) * frame.get("churn", 0))
        for frame in (BASELINE, train, period)
    )
    for name, frame in {"test.csv": baseline, "train.csv": train, "periods/2026-03.csv": period}.items():
        project.write_file(name, frame)
    project.configure_model(train="train.csv", **settings)
    assert not project.run().failed
    verdict = monitor.compare(
        baseline, period, **COLUMNS | settings, train=train, model_name="churn", period_name="2026-03"
    )
    expected = remove_provenance(parse_rounded(json.dumps(project.read_result("2026-03"))))
    assert remove_provenance(parse_rounded(to_json(verdict.result))) == expected
    assert verdict.status != "green"
    assert verdict.headline.partition(": ")[2] in verdict._repr_html_()


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.set_index("id").astype({"plan": "category"}).iloc[::-1],
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).lazy().with_columns(pl.col("plan").cast(pl.Categorical)),
        pa.table,
        lambda frame: pa.table(frame).to_reader(),
    ],
    ids=["indexed and reversed", "Polars", "lazy Polars", "Arrow", "Arrow reader"],
)
def test_compare_any_table_type_gives_the_same_result(verdict, convert):
    other = monitor.compare(convert(BASELINE), convert(PERIOD), **COLUMNS, segments=np.array(["plan"]))
    assert other.result == verdict.result


def test_compare_frames_changes_no_frame_and_writes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    modified_time = tmp_path.stat().st_mtime_ns
    frame = BASELINE.astype({"plan": object}).set_index("id")
    original = frame.copy(deep=True)
    assert monitor.compare(frame, frame, **COLUMNS, features=frame.columns[2:]).status == "green"
    pd.testing.assert_frame_equal(frame, original)
    assert tmp_path.stat().st_mtime_ns == modified_time


def test_compare_polars_outcomes_of_only_nulls_are_pending():
    period = pl.from_pandas(PERIOD).with_columns(churn=None)
    assert monitor.compare(BASELINE, period, **COLUMNS).result.outcomes == "pending"


def test_compare_frame_with_several_periods_is_one_sample():
    period = PERIOD.assign(month=["2026-01", "2026-02"] * 1500)
    result = monitor.compare(BASELINE.assign(month="2025-06"), period, **COLUMNS, period_column="month").result
    assert result.samples["period"].metrics["auc"].value == pytest.approx(roc_auc_score(PERIOD.churn, PERIOD.score))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"score": None}, "score is required"),
        ({"outcome": None}, "outcome is required"),
        ({"score": "scores"}, "baseline: there is no column 'scores'. Did you mean 'score'"),
        ({"segment": "plan"}, "segment: unknown key. Did you mean 'segments'"),
        ({"depth": 20}, "depth"),
        ({"checks": {"kss": {}}}, "checks.kss: unknown check"),
        ({"periods": "periods/*"}, "periods applies only to Monitor.run"),
        ({"period_name": 3}, "period_name must be a non-empty string"),
        ({"train": "train.csv"}, "train: it is a str"),
        ({"baseline": None}, "baseline: it is a NoneType"),
        ({"baseline": BASELINE[:0]}, "baseline: it has no rows"),
        ({"baseline": BASELINE.assign(churn=0)}, "baseline: .*events"),
        ({"baseline": pa.table(BASELINE).append_column("score", [BASELINE.usage])}, "2 columns are named 'score'"),
        ({"period": pl.LazyFrame({"score": [1]}).select("absent")}, "period: its query failed"),
        ({"period": PERIOD[:0]}, "period: it has no rows"),
        ({"period": PERIOD.assign(churn=2)}, "period, row 1, column 'churn'"),
        ({"period": monitor.evaluate([0, 1], [0, 1])}, "baseline and period must both be tables"),
        (dict.fromkeys(["baseline", "period"], monitor.evaluate([0, 1], [0, 1])), "score applies only if"),
    ],
)
def test_compare_invalid_argument_is_named(arguments, message):
    with pytest.raises(monitor.MonitorError, match=message):
        monitor.compare(**{"baseline": BASELINE, "period": PERIOD, **COLUMNS, **arguments})


def test_verdict_tables_match_independent_figures(verdict):
    auc = verdict.metrics.query("sample == 'period' and metric == 'auc'").value.item()
    assert auc == pytest.approx(roc_auc_score(PERIOD.churn, PERIOD.score))
    expected, actual = (frame.plan.value_counts(normalize=True) for frame in (BASELINE, PERIOD))
    psi = verdict.drift.set_index("name").psi
    assert psi["plan"] == pytest.approx(((actual - expected) * np.log(actual / expected)).sum())
    assert psi.idxmax() == "tenure"
    assert verdict.deciles.groupby("sample").events.sum()["period"] == PERIOD.churn.sum()
    assert verdict.segments.groupby("segment").rows.first().to_dict() == PERIOD.plan.value_counts().to_dict()
    assert verdict.tables["causes"].name[0] == verdict.diagnosis.causes[0].name
    assert pickle.loads(pickle.dumps(verdict)) == verdict


def test_verdict_to_html_writes_a_report_without_links_to_other_files(verdict, tmp_path):
    verdict.to_html(tmp_path / "reports" / "march.html")
    report = (tmp_path / "reports" / "march.html").read_text(encoding="utf-8")
    assert report == verdict.to_html()
    assert all(f'id="{section}"' in report for section in ("drift", "segments", "diagnosis"))
    assert report.count('href="') == report.count('href="#') + report.count('href="data:')
    with pytest.raises(monitor.MonitorError, match="Cannot write"):
        verdict.to_html(tmp_path)


def test_results_repr_is_one_short_line(verdict, project):
    project.write_file("periods/2026-03.csv", PERIOD)
    development = monitor.develop(LogisticRegression(), BASELINE[["usage"]], BASELINE.churn)
    job = project.monitor
    for result in (verdict, development, development.test, job.run(), job.status()["churn"], job.result()):
        assert repr(result).startswith(f"{type(result).__name__}(")
        assert len(repr(result)) < 200
        assert "\n" not in repr(result)
