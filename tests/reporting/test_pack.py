"""`monitor pack`, and `monitor report` for a longer period than the model's."""

import shutil
import subprocess
from datetime import UTC, date, datetime, timedelta
from importlib.util import find_spec

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright
from sklearn.metrics import roc_auc_score

from monitor.core import periods, spans
from monitor.errors import UsageError
from monitor.pipeline.pack import read_pack, record_pack
from monitor.store import open_store
from tests.support import Project, make_customers, require_dependency

MARKUP = "=1+1 <img src=x onerror=alert(1)>{{7*7}}"
DECAYED = make_customers(seed=9, signal=0.0)
FILES = {
    "churn/2025-06": make_customers(seed=1),
    "churn/2025-07": make_customers(seed=10),
    "churn/2025-09": DECAYED,
    "churn/2025-10": make_customers(seed=11),
    "weekly/2025-W26": make_customers(seed=1),
    "weekly/2025-W27": make_customers(seed=10).drop(columns="churn"),
    "quarterly/2025-Q3": make_customers(seed=1),
    "retired/2025-06": make_customers(seed=1),
}


def configure_models(project):
    project.configure_model(periods="churn/*", features=[], owner=MARKUP, description=MARKUP)
    for name, frequency in (("weekly", "week"), ("quarterly", "quarter"), ("retired", "month")):
        project.configure_model(
            name, **project.settings["models"]["churn"] | {"periods": f"{name}/*"}, frequency=frequency
        )


@pytest.fixture(scope="module")
def portfolio(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("pack"))
    configure_models(project)
    for name, table in FILES.items():
        project.write_file(f"{name}.csv", table)
    assert not project.run().failed
    project.monitor.signoff("churn", "2025-09", by=MARKUP, decision=MARKUP)
    return project


@pytest.fixture
def project(portfolio, project):
    shutil.copytree(portfolio.directory, project.directory, dirs_exist_ok=True)
    configure_models(project)
    return project


def read_sheets(project, period, **options):
    return pd.read_excel(project.monitor.pack(period, **options)[1], sheet_name=None, engine="openpyxl")


def test_pack_for_past_quarter_shows_that_quarter_for_every_frequency(project):
    sheets = read_sheets(project, "Q3 2025")
    summary = sheets["Summary"].set_index("model")
    assert list(summary["status"].items()) == [
        ("churn", "red"),
        ("quarterly", "green"),
        ("weekly", "green"),
        ("retired", "no data"),
    ]
    assert project.monitor.result("churn").status == "green"
    assert summary["gini"]["churn"] == pytest.approx(2 * roc_auc_score(DECAYED["churn"], DECAYED["score"]) - 1)
    assert pd.isna(summary["gini"]["retired"])
    assert summary["missing_periods"].to_dict() == {"churn": 1, "quarterly": 0, "weekly": 12, "retired": 3}
    assert sheets["Periods"].groupby("model")["period"].agg(list).to_dict() == {
        "churn": ["2025-07", "2025-09"],
        "quarterly": ["2025-Q3"],
        "weekly": ["2025-W26", "2025-W27"],
    }
    assert "There is no result for August 2025." in sheets["Actions"].query("model == 'churn'")["finding"].tolist()
    changes = sheets["Changes"].query("kind in ('status', 'new')")
    assert dict(zip(changes["model"], changes["description"], strict=True)) == {
        "churn": "From green to red.",
        "quarterly": "Its first result is for Q3 2025.",
        "retired": "From green to no data.",
    }


def test_pack_for_month_shows_nothing_of_the_unfinished_quarter(project):
    summary = read_sheets(project, "2025-08", model="quarterly")["Summary"]
    assert summary[["status", "missing_periods"]].to_numpy().tolist() == [["no data", 0]]


def test_pack_compares_with_what_the_last_pack_said(project):
    project.monitor.pack("2025-Q3")
    project.write_file("churn/2025-09.csv", make_customers(seed=1001))
    del project.settings["models"]["retired"]
    project.configure()
    project.run()
    # A copy that is made after the next quarter does not replace what the committee saw.
    assert read_sheets(project, "2025-Q3")["Summary"].set_index("model")["status"]["churn"] == "green"

    sheets = read_sheets(project, "2025-Q4")
    changes = sheets["Changes"].set_index(["model", "kind"])["description"]
    assert changes["churn", "status"] == "From red to green."
    assert changes["churn", "revised"] == (
        "The result for September 2025 was revised from red to green, because churn/2025-09.csv was replaced."
    )
    assert ("retired", "removed") in changes
    assert sheets["Signoffs"][["period", "revision", "is_current"]].to_numpy().tolist() == [["2025-09", 1, False]]
    assert "The result for September 2025 changed after it was signed off." in sheets["Actions"]["finding"].tolist()


def test_record_pack_before_the_next_quarter_ends_replaces_the_draft(project):
    config, times = project.monitor.config, [datetime(2025, 10, day, tzinfo=UTC) for day in (5, 20)]
    with open_store(config) as store:
        for now in times:
            record_pack(store, read_pack(config, store, ["churn"], "2025-Q3", now))
        assert store.packs.get_previous_records("2025-Q4")["churn"].issued_at == times[-1]
        assert store.packs.get_previous_records("2025-12") == {}


def test_pack_includes_only_the_problems_that_concern_its_period(project):
    project.configure_model("late", **project.settings["models"]["retired"] | {"overdue_after": "10 days"})
    project.write_file("retired/notes.csv", "not a table")
    project.run(model="late", as_of="2025-08-20")
    records = {record.alert.check: record for record in project.monitor.alerts("late")}
    project.monitor.acknowledge(records["overdue_file"].id, by="Owner", why="Retired")
    assert "refused_file" in records

    assert read_sheets(project, "2025-Q2", model="late")["Open alerts"].empty
    alerts = read_sheets(project, "2025-Q3", model="late")["Open alerts"]
    assert alerts[["subject", "acknowledged_by"]].to_numpy().tolist() == [["2025-07", "Owner"]]


def test_pack_shows_acknowledgement_of_alert_that_was_opened_for_a_later_period(project):
    project.write_file("retired/2025-09.csv", DECAYED)
    project.write_file("retired/2025-10.csv", make_customers(seed=12, signal=0.0))
    project.run(model="retired")
    gini = next(record for record in project.monitor.alerts("retired") if record.alert.check == "gini")
    project.monitor.acknowledge(gini.id, by="Owner", why="Retraining")
    alerts = read_sheets(project, "2025-Q3", model="retired")["Open alerts"].dropna(subset="acknowledged_by")
    assert alerts["check"].tolist() == ["gini"]
    assert "alerts not acknowledged" in project.monitor.pack("2025-Q3", model="retired")[0].read_text()


def test_pack_with_lagged_outcomes_shows_each_horizons_latest_whole_quarter(tmp_path):
    project = Project(tmp_path)
    tables = {f"2025-0{month}": make_customers(500, seed=month) for month in range(1, 8)}
    tables = {period: table.assign(early=table["churn"] * (table["id"] % 2)) for period, table in tables.items()}
    project.write_file("test.csv", make_customers(seed=1000).eval("early = churn * (id % 2)"))
    horizons = {"early": {"outcome": "early", "outcome_window": "1 month"}}
    project.configure_model(features=[], windows=["quarter"], horizons=horizons)
    for period, table in tables.items():
        awaited = [name for name, last in (("churn", "2025-03"), ("early", "2025-06")) if period > last]
        project.write_file(f"periods/{period}.csv", table.assign(**dict.fromkeys(awaited)))
    assert not project.run(as_of="2025-08-05").failed

    html_path, workbook_path = project.monitor.pack("2025-Q3")
    pooled_table = html_path.read_text(encoding="utf-8").partition("Pooled periods")[2]
    _, own_row, early_row = pooled_table.partition("</table>")[0].split("<tr>")[1:]
    months = list(tables.values())
    for row, label, outcome, quarter in ((own_row, "Q1", "churn", months[:3]), (early_row, "Q2", "early", months[3:6])):
        pooled = pd.concat(quarter)
        assert f"2025-{label}" in row
        assert f"Gini </span>{2 * roc_auc_score(pooled[outcome], pooled['score']) - 1:.3f}" in row
    (summary,) = pd.read_excel(workbook_path, "Summary", engine="openpyxl").to_dict("records")
    assert (summary["metrics_period"], summary["metrics_horizon"]) == ("2025-06", "early")
    assert summary["gini"] == pytest.approx(2 * roc_auc_score(months[5]["early"], months[5]["score"]) - 1)


def test_pack_command_keeps_text_and_fits_every_width(project, tmp_path):
    executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    require_dependency(executable, "Chromium on the PATH")
    directory = tmp_path / "out"
    process = project.run_command("pack", "--period", "2025-Q3", "--out", directory)
    assert process.stdout.splitlines() == [str(directory / "pack.html"), str(directory / "pack.xlsx")]
    cells = [cell for sheet in openpyxl.load_workbook(directory / "pack.xlsx") for row in sheet.rows for cell in row]
    assert {cell.data_type for cell in cells if cell.value == MARKUP} == {"s"}
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=executable).new_page()
        page.goto((directory / "pack.html").as_uri())
        assert page.inner_text("#signoffs").count(MARKUP) == 2
        assert page.locator("img, script").count() == 0
        targets = page.eval_on_selector_all("a", "links => links.map(link => link.getAttribute('href'))")
        assert {page.locator(target).count() for target in set(targets)} == {1}
        for width in (360, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_pack_with_pdf_starts_a_page_for_the_model(project):
    require_dependency(find_spec("weasyprint") and shutil.which("pdftotext"), "weasyprint and poppler-utils")
    path = project.monitor.pack("2025-Q3", model="churn", pdf=True)[-1]
    text = subprocess.run(["pdftotext", path, "-"], capture_output=True, text=True, check=True).stdout
    *pages, _ = (" ".join(page.split()) for page in text.split("\f"))
    assert all("Committee pack for Q3 2025 · Issued on" in page for page in pages)
    assert pages[-1].startswith("churn ")
    assert "Red since September 2025" in pages[-1]


@pytest.mark.parametrize(
    ("period", "message"),
    [
        ("2025", "such as 2026-Q3"),
        ("2025-Q5", "such as 2026-Q3"),
        ("2095-Q1", "must have begun"),
        ("01/02/2025", "date_order"),
    ],
)
def test_pack_invalid_period_raises_usage_error(portfolio, period, message):
    with pytest.raises(UsageError, match=message):
        portfolio.monitor.pack(period)


def test_report_for_quarter_writes_each_period_and_names_the_model_without_one(portfolio, tmp_path, caplog):
    paths = portfolio.monitor.report(period="2025-Q3", out=tmp_path)
    assert {path.parent.relative_to(tmp_path).as_posix() for path in paths} == {
        "churn/2025-07",
        "churn/2025-09",
        "weekly/2025-W27",
        "quarterly",
    }
    assert caplog.messages == ["retired has no result for 2025-Q3. Its periods are 2025-06 to 2025-06."]


@given(st.dates(date(1990, 1, 1), date(2090, 1, 1)), *[st.sampled_from(list(periods.PERIODS_PER_YEAR))] * 2)
def test_list_span_periods_any_period_belongs_to_exactly_one_span(day, frequency, span_frequency):
    candidates = {periods.get_period(day + timedelta(days=offset), span_frequency) for offset in range(-100, 100)}
    period = periods.get_period(day, frequency)
    assert sum(period in spans.list_span_periods(span, frequency) for span in candidates) == 1
