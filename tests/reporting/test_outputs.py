"""`monitor report` and `monitor export`."""

import json
import shutil
import subprocess
import sys
from importlib.util import find_spec

import openpyxl
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, roc_auc_score

from monitor.errors import MonitorError, UsageError
from tests.support import Project, make_customers, require_dependency

PLANS = {"basic": "=1+1", "plus": "https://example.com/x", "premium": "<r><t>a</r>"}


def make_sample(row_count, seed, **options):
    table = make_customers(row_count, seed, **options)
    return table.assign(plan=table["plan"].map(PLANS), rival=table["usage"].rank(pct=True), spend=table["usage"] * 9)


JANUARY = make_sample(2000, 1, signal=0.1)


@pytest.fixture(scope="module")
def evaluated_project(tmp_path_factory):
    """A classifier whose last period has no outcomes, and a regression."""
    project = Project(tmp_path_factory.mktemp("outputs"))
    project.write_file("test.csv", make_sample(4000, 0))
    project.write_file("periods/2026-01.csv", JANUARY)
    project.write_file("periods/2026-02.csv", make_sample(2000, 2).drop(columns="churn"))
    campaign = {"value": 500, "offer_cost": 20, "contact_cost": 1, "acceptance": 0.3}
    project.configure_model(
        segments=["plan"], challengers=["rival"], cutoff=0.3, campaign=campaign, features=["tenure", "plan"]
    )
    project.configure_model(
        "spend", task="regression", score="usage", outcome="spend", test="test.csv", periods="periods/2026-01.csv"
    )
    assert not project.run().failed
    return project


def test_report_command_past_period_is_written_from_the_store(evaluated_project, tmp_path):
    process = evaluated_project.run_command("report", "--model", "churn", "--period", "Jan 2026", "--out", tmp_path)
    assert process.stdout.splitlines() == [
        str(tmp_path / name) for name in ("report.html", "result.json", "report.xlsx")
    ]
    page, published = (tmp_path / "report.html").read_text(encoding="utf-8"), evaluated_project.read_report("2026-01")
    assert page.partition("<header")[2] == published.partition("<header")[2]
    assert json.loads((tmp_path / "result.json").read_bytes()) == evaluated_project.read_result("2026-01")


def test_report_without_period_writes_each_models_newest(evaluated_project, tmp_path):
    directories = {path.parent for path in evaluated_project.monitor.report()}
    assert directories == {
        evaluated_project.get_report_path("2026-02").parent,
        evaluated_project.get_report_path("2026-01", "spend").parent,
    }
    assert {path.parent.name for path in evaluated_project.monitor.report(out=tmp_path)} == {"churn", "spend"}
    with pytest.raises(UsageError, match="no result for 2025-01"):
        evaluated_project.monitor.report(period="2025-01")


def test_workbook_with_formula_like_labels_has_numbers_and_plain_text(evaluated_project, tmp_path):
    path = evaluated_project.monitor.report("churn", "2026-01", out=tmp_path)[-1]
    book, sheets = openpyxl.load_workbook(path), pd.read_excel(path, sheet_name=None, engine="openpyxl")
    assert {"Summary", "Trend", "Alerts", "Drift", "Confusion", "Calibration", "Challengers", "Profit"} <= set(sheets)
    (auc,) = sheets["Metrics"].query("sample == 'period' and metric == 'auc'")["value"]
    assert auc == pytest.approx(roc_auc_score(JANUARY["churn"], JANUARY["score"]))
    assert sheets["Deciles"].query("sample == 'period'")["events"].sum() == JANUARY["churn"].sum()
    assert set(sheets["Segments"]["segment"].str.strip()) == set(PLANS.values())
    assert {sheet.freeze_panes for sheet in book} == {"A2"}
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]
    event_rate = {column[0].value: column[1] for column in book["Deciles"].iter_cols()}["event_rate"]
    assert (event_rate.data_type, event_rate.number_format) == ("n", "0.0%")


def test_run_after_any_change_keeps_the_requested_workbook(project):
    path = project.write_file("periods/2026-01.csv", make_customers(500))
    project.run()
    workbook = project.monitor.report()[-1]
    content = workbook.read_bytes()
    changes = [
        lambda: project.configure_model(checks={"ks": {"floor": 0.9}}),
        lambda: project.write_file("periods/2026-01.csv", make_customers(600)),
        lambda: path.rename(path.with_name("2026-02.csv")),
    ]
    for apply_change in changes:
        apply_change()
        assert project.run().work["churn"].evaluated
        assert workbook.read_bytes() == content
    assert pd.read_excel(workbook, "Summary", engine="openpyxl")["revision"].tolist() == [1]


def test_report_with_pdf_contains_the_headline(evaluated_project, tmp_path):
    require_dependency(find_spec("weasyprint") and shutil.which("pdftotext"), "weasyprint and poppler-utils")
    path = evaluated_project.monitor.report("spend", out=tmp_path, pdf=True)[-1]
    text = subprocess.run(["pdftotext", path, "-"], capture_output=True, text=True, check=True).stdout
    assert evaluated_project.read_result("2026-01", "spend")["headline"] in " ".join(text.split())


def test_report_with_pdf_without_weasyprint_names_the_extra(evaluated_project, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "weasyprint", None)
    with pytest.raises(MonitorError, match=r"\[pdf\]"):
        evaluated_project.monitor.report("spend", out=tmp_path, pdf=True)


def test_export_csv_and_parquet_have_the_same_tables(evaluated_project, tmp_path):
    assert evaluated_project.run_command("export", "--format", "parquet", "--out", tmp_path).returncode == 0
    for path in evaluated_project.monitor.export():
        from_csv, from_parquet = pd.read_csv(path), pd.read_parquet(tmp_path / f"{path.stem}.parquet")
        assert (list(from_csv), len(from_csv)) == (list(from_parquet), len(from_parquet))
        for name in from_parquet.select_dtypes("number"):
            assert list(from_csv[name]) == pytest.approx(list(from_parquet[name]), nan_ok=True)

    metrics = pd.read_parquet(tmp_path / "metrics.parquet").set_index(["model", "period", "sample", "metric"])
    assert metrics.index.is_unique
    mae = mean_absolute_error(JANUARY["spend"], JANUARY["usage"])
    assert metrics["value"]["spend", "2026-01", "period", "mae"] == pytest.approx(mae)
    unknown = metrics.loc["churn", "2026-02", "period", "ks"]
    assert pd.isna(unknown["value"])
    assert unknown["reason"]
    alerts = pd.read_parquet(tmp_path / "alerts.parquet").query("model == 'churn' and period == '2026-01'")
    assert (
        dict(zip(alerts["check"], alerts["level"], strict=True)) == evaluated_project.read_alert_levels("2026-01") != {}
    )


def test_report_and_export_before_the_first_run_raise_usage_error(project):
    for action in (project.monitor.report, project.monitor.export):
        with pytest.raises(UsageError, match="no results yet"):
            action()


def test_export_filled_tables_leave_only_optional_columns_empty(evaluated_project, tmp_path):
    tables = {path.stem: pd.read_csv(path) for path in evaluated_project.monitor.export(out=tmp_path)}
    filled = {name: table for name, table in tables.items() if len(table)}
    assert len(filled) >= 14
    empty_columns = [(name, column) for name, table in filled.items() for column in table if table[column].isna().all()]
    unset = {
        ("alerts", "horizon"),
        *(("summary", name) for name in ("approval_rate", "grade_concentration", "model_version")),
    }
    assert set(empty_columns) <= {("alerts", "subject"), ("drift", "reason"), *unset}
