"""The reports, the models' pages and the portfolio page in headless Chromium."""

import shutil
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import sync_playwright

from monitor.core.periods import format_date
from monitor.reporting.html import render_report
from monitor.schemas.report import ReportData
from monitor.schemas.result import Alert
from tests.reporting.portfolio import GRADES, LONG_CATEGORIES, MARKUP, SCORECARD
from tests.support import require_dependency

RED_STATE = "Red since February 2026; the latest outcomes are February's; March's are awaited."
PHONE, PHONE_LANDSCAPE, DESKTOP, A4 = 360, 640, 1280, 695

# The text of the elements that are cut off, scroll sideways or reach beyond the window.
LIST_CLIPPED = """() => [...document.querySelectorAll("html, .scroll, table, th, td, h1, li")]
    .filter(element => element.scrollWidth > element.clientWidth + 1 && element.clientWidth
        || element.getBoundingClientRect().right > innerWidth + 1)
    .map(element => element.tagName + " " + element.innerText.slice(0, 60))"""
LIST_HIDDEN = """selector => [...document.querySelectorAll(selector)]
    .filter(element => !element.checkVisibility() && !element.closest(".screen, nav"))
    .map(element => element.textContent)"""
LIST_TABLES_WITHOUT_CUE = """() => [...document.querySelectorAll("table:not(.portfolio)")]
    .filter(table => [...table.querySelectorAll("th, td")].some(cell => !cell.checkVisibility()))
    .filter(table => !getComputedStyle(table.parentElement, "::after").content.includes("more columns"))
    .map(table => table.innerText.slice(0, 60))"""
# A table is copied with its headings in place if it has one header row, and every row has the same cells.
LIST_IRREGULAR_TABLES = """() => [...document.querySelectorAll("table")]
    .filter(table => table.tHead?.rows.length > 1 || table.querySelector("[colspan], [rowspan]")
        || new Set([...table.rows].map(row => [...row.cells].filter(cell => cell.checkVisibility()).length)).size > 1)
    .map(table => table.innerText.slice(0, 60))"""


@pytest.fixture(scope="module")
def page():
    executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    require_dependency(executable, "Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable).new_page()


@pytest.fixture
def open_page(page, portfolio):
    def open_path(name, width=DESKTOP, media="screen"):
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(media=media)
        page.goto((portfolio.directory / "reports" / name).as_uri())
        return page

    return open_path


def list_pages(portfolio):
    return sorted((portfolio.directory / "reports").rglob("*.html"))


def read_text(page, selector):
    return " ".join(page.locator(selector).first.inner_text().split())


def read_column(page, table_selector):
    return page.locator(f"{table_selector} tbody tr > :first-child").all_text_contents()


def test_report_without_network_or_scripts_shows_verdict_tables_and_charts(portfolio, page):
    path, result = portfolio.get_report_path("2026-02"), portfolio.read_result("2026-02")
    page, requests = page.context.browser.new_page(java_script_enabled=False), []
    page.on("request", lambda request: requests.append(request.url))
    # The page's own policy would block a request before it is made, so console messages count too.
    page.on("console", lambda message: requests.append(message.text))
    page.goto(path.as_uri())
    assert result["headline"] in page.inner_text("#verdict")
    assert f"{result['samples']['period']['metrics']['ks']['value']:.3f}" in page.inner_text("#metrics")
    assert page.locator("#decile-table tbody tr").count() == 10
    assert page.locator("#decile-table .peak").count() == 2
    assert page.locator("#trend svg.chart").count() == 3
    assert page.locator("#curves svg.chart").count() == 6
    assert all(chart.bounding_box()["height"] > 100 for chart in page.locator("svg.chart").all())
    assert page.locator("script").count() == 0
    assert requests == [path.as_uri()]


def test_every_page_at_every_width_and_in_print_is_whole(portfolio, open_page):
    for path in list_pages(portfolio):
        page = open_page(path, A4, "print")
        assert page.evaluate(LIST_HIDDEN, "li, p, th, td, h2, h3, svg") == [], path
        assert page.evaluate(LIST_CLIPPED) == [], path
        page.emulate_media(media="screen")
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        for width in (DESKTOP, PHONE_LANDSCAPE, PHONE):
            page.set_viewport_size({"width": width, "height": 900})
            assert page.evaluate(LIST_CLIPPED) == [], (path, width)
            if width == PHONE:
                assert page.evaluate(LIST_TABLES_WITHOUT_CUE) == [], path
            else:
                assert page.evaluate(LIST_HIDDEN, "tbody th, tbody td") == [], (path, width)
            if path.parent.name != "reports" or width == DESKTOP:
                assert page.evaluate(LIST_IRREGULAR_TABLES) == [], (path, width)


def test_report_with_17_alerts_collapses_some_on_screen_and_prints_all(portfolio, open_page):
    alerts = tuple(Alert("feature_psi", "amber", f"feature {number} has shifted") for number in range(17))
    page = open_page("index.html")
    page.set_content(render_report(ReportData(replace(portfolio.monitor.result("churn", "2026-01"), alerts=alerts))))
    assert page.locator("#alerts li:visible").count() == 6
    page.emulate_media(media="print")
    assert page.locator("#alerts li:visible").count() == 17


def test_every_link_has_a_target_and_every_page_is_linked(portfolio, open_page):
    targets, ids = set(), {}
    for path in list_pages(portfolio):
        page = open_page(path)
        ids[path] = page.eval_on_selector_all("[id]", "elements => elements.map(element => element.id)")
        assert len(ids[path]) == len(set(ids[path])), path
        urls = map(urlsplit, page.eval_on_selector_all("a", "links => links.map(link => link.href)"))
        targets |= {(Path(unquote(url.path)), url.fragment) for url in urls}
    assert [(path, name) for path, name in targets if not path.is_file() or (name and name not in ids[path])] == []
    assert {path for path, name in targets if not name} >= set(ids)


def test_report_links_lead_to_its_neighbours_its_data_and_the_overviews(open_page):
    page = open_page("churn/2026-02/report.html")
    urls = page.eval_on_selector_all("nav.site a", "links => links.map(link => link.href)")
    assert [url.partition("/reports/")[2] for url in urls] == [
        "index.html",
        "churn/index.html",
        "churn/2026-02/result.json",
        "churn/2026-01/report.html",
        "churn/2026-03/report.html",
    ]


@pytest.mark.parametrize("name", ["index.html", "churn/index.html", "churn/2026-03/report.html"])
def test_page_of_red_model_with_pending_period_leads_with_red_on_a_phone(open_page, name):
    page = open_page(name, PHONE)
    assert "Red since February 2026" in read_text(page, ".state")
    assert page.locator(".state").first.bounding_box()["y"] < 400


def test_report_of_pending_period_shows_the_latest_outcomes_before_estimates(portfolio, open_page):
    page, ks = open_page("churn/2026-03/report.html"), portfolio.read_result("2026-02")["changes"]["ks"]["value"]
    assert RED_STATE in read_text(page, "header.red #state")
    assert read_text(page, "h1").startswith("Red: in February 2026, ")
    assert portfolio.read_result("2026-03")["headline"] in read_text(page, "#verdict")
    assert read_text(page, "#metrics .key .current") == f"{ks:.3f}"
    assert "Do not rely on them now" in page.inner_text("#performance")


def test_report_states_the_model_as_of_its_own_period(open_page):
    page = open_page("churn/2026-01/report.html")
    assert "Green since January 2026; the latest outcomes are January's." in read_text(page, "header.green #state")
    page = open_page(f"{SCORECARD}/2026-03/report.html")
    assert (
        "Green since January 2026; outcomes are known up to March 2026 (early) and January 2026 (final)"
        in read_text(page, "#state")
    )


def test_portfolio_lists_the_worst_model_first_with_its_figures(portfolio, open_page):
    page, gini = open_page("index.html"), portfolio.read_result("2026-02")["changes"]["gini"]
    assert page.locator(".portfolio tbody th a").all_inner_texts() == ["churn", "billing", SCORECARD, "offer"]
    assert read_text(page, "h1") == "1 of 4 models needs attention"
    row = read_text(page, ".portfolio tbody tr")
    assert f"{gini['value']:.3f} {gini['change']:+.0%} vs {gini['baseline']:.3f}" in row
    assert "Scores 2026-03 Outcomes 2026-02" in row
    assert f"1 acknowledged by {MARKUP}" in row
    assert page.locator(".portfolio tr.red .sparkline").count() == 3
    assert "RMSE" in read_text(page, ".portfolio tr:has-text('billing')")


def test_model_page_has_the_figures_timeline_and_development_samples(portfolio, open_page):
    page, result = open_page("churn/index.html"), portfolio.read_result("2026-02")
    assert RED_STATE in read_text(page, "h1")
    assert read_column(page, "#trend table") == ["Baseline", "2026-03", "2026-02", "2026-01"]
    assert f"{result['changes']['event_rate']['value']:.2%}" in read_text(page, "#trend tr:has-text('2026-02')")
    strips = page.eval_on_selector_all(".strip", "rows => rows.map(row => [...row.children].map(i => i.className))")
    assert strips[:2] == [["green", "red", "red"], ["", "red", ""]]
    assert f"{result['changes']['gini']['baseline']:.3f}" in read_text(page, "#development tr:has-text('Gini')")


def test_report_has_the_figures_of_its_trend(portfolio, open_page):
    page = open_page("churn/2026-02/report.html")
    assert not page.is_visible("table.trend")
    page.click("#trend summary")
    ks = portfolio.read_result("2026-01")["changes"]["ks"]["value"]
    assert f"{ks:.3f}" in read_text(page, "table.trend tr:has-text('2026-01')")


def test_pages_with_markup_in_names_show_it_as_text(open_page):
    selectors = {
        "churn/2026-02/report.html": ("header", "#heat-map", "#segment-table", ".acknowledgement"),
        "churn/index.html": (".metadata", ".acknowledgement"),
        "index.html": (".portfolio tbody th", ".open-alerts"),
    }
    for name in selectors:
        page = open_page(name)
        assert page.locator("img").count() == 0
        assert all(MARKUP in read_text(page, selector) for selector in selectors[name])


def test_report_shows_long_categories_whole_and_grades_in_order(open_page):
    page = open_page("churn/2026-02/report.html")
    assert read_column(page, "h3:has-text('product') + div") == LONG_CATEGORIES
    assert read_column(page, "h3:has-text('grade') + div") == GRADES
    assert read_column(page, "#segment-table")[-len(GRADES) :] == [f"grade = {grade}" for grade in GRADES]


def test_report_has_its_date_acknowledgement_currency_and_event_name(portfolio, open_page):
    page, issued_at = (
        open_page("churn/2026-02/report.html"),
        portfolio.monitor.history("churn", "2026-02")[-1].issued_at,
    )
    assert f"issued {format_date(issued_at)}" in read_text(page, ".metadata")
    assert "churned" in read_text(page, ".metadata")
    assert "Retraining is planned." in read_text(page, "#alerts li:has-text('Gini')")
    assert "EUR of campaign profit" in read_text(page, ".summary")
    assert "Churned Not churned Share churned" in read_text(page, "#decile-table thead")
    assert "had the event" not in page.inner_text("body")


def test_report_of_points_model_names_the_risky_end_and_has_a_calibration_table(open_page):
    page = open_page(f"{SCORECARD}/2026-01/report.html")
    assert "highest-risk decile, with the lowest scores" in read_text(page, "#deciles")
    assert "best-scored" not in page.content()
    assert page.locator("#calibration tbody tr").count() == 10


def test_segments_that_fell_as_far_as_a_red_model_are_red(portfolio):
    segments = [segment for segment in portfolio.read_result("2026-02")["segments"] if segment["column"] == "plan"]
    assert all(segment["changes"]["gini"]["change"] < -0.3 for segment in segments)
    assert [segment["reading"] for segment in segments] == ["red"] * 3
