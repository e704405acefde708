"""What a message leads with, and the size of a digest."""

import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

from monitor.notifications.rendering import MAX_DETAILED_MODELS, render_message
from monitor.notifications.updates import read_update
from monitor.schemas.report import Notification
from monitor.schemas.result import Alert
from monitor.store import open_store
from tests.notifications.support import list_attachment_names
from tests.support import Project, make_customers, require_dependency

OVERDUE = Alert("overdue_file", "red", "the scores are overdue", "Check the export.")
LATE_OUTCOMES = Alert("overdue_outcomes", "amber", "the outcomes are overdue", "Check the outcome feed.")
RED_STATE = "Red since February 2026; the latest outcomes are February's; March's are awaited."


@pytest.fixture(scope="module")
def build_update(tmp_path_factory):
    """`churn` is green, red and then pending. `credit` is green and then pending. `offer` has a rejected file."""
    project = Project(tmp_path_factory.mktemp("rendering"))
    campaign = {"value": 600, "offer_cost": 25, "contact_cost": 1, "acceptance": 0.3}
    project.configure_model(owner="R&D <risk>", currency="EUR", event_name="defaulted", campaign=campaign)
    project.configure_model(
        "credit", **project.settings["models"]["churn"] | {"periods": ["periods/*1.csv", "periods/*3.csv"]}
    )
    project.configure_model("offer", **project.settings["models"]["churn"] | {"periods": ["periods/*1.csv", "bad/*"]})
    project.write_file("periods/2026-01.csv", make_customers(seed=10))
    project.write_file("periods/2026-02.csv", make_customers(4000, seed=2, signal=0.0))
    project.write_file("periods/2026-03.csv", make_customers(seed=11).assign(churn=None))
    project.write_file("bad/2026-02.csv", "not a table")
    project.run()
    config = project.monitor.config

    def build(model, *periods, problems=()):
        with open_store(config, read_only=True) as store:
            reports = [store.results.get_report_data(model, period) for period in periods]
            notifications = [Notification(model, report.result.status, report) for report in reports]
            notifications += [Notification(model, problem.level, problems=(problem,)) for problem in problems]
            return read_update(config, store, notifications)

    return build


def render_bodies(*updates):
    """Return the subject, and the plain and HTML bodies in lower case."""
    message = render_message(updates)
    email = message.build_email()
    return message.subject, [email.get_body([subtype]).get_content().lower() for subtype in ("plain", "html")]


def assert_in_order(text, *phrases):
    positions = [text.index(phrase.lower()) for phrase in phrases]
    assert positions == sorted(positions)


def test_render_message_period_without_outcomes_keeps_the_red_state_and_its_figures(build_update):
    update = build_update("churn", "2026-03")
    subject, bodies = render_bodies(update)
    assert subject == f"churn {RED_STATE[:-1]} [2026-03]"
    assert bodies[0].splitlines()[0] == f"churn: {RED_STATE}".lower()
    february = update.headline_result
    for body in bodies:
        assert_in_order(body, "Red since February", february.diagnosis.recommendation[:20], "Result for March 2026")
        assert f"{february.changes['gini'].value:.3f}" in body
        assert "does not end" in body
        assert "≈" not in body
    assert render_message([update]).status == "red"


def test_render_message_healthy_model_awaiting_outcomes_is_green_with_the_measured_period(build_update):
    update = build_update("credit", "2026-01", "2026-03")
    message = render_message([update])
    assert message.subject.startswith("credit Green since January 2026: the model ranks")
    assert "January 2026 · 2,000 customers · outcomes complete" in message.text
    assert list_attachment_names(message.build_email()) == ["credit-2026-01.html", "credit-2026-03.html"]


def test_render_message_corrected_green_period_of_red_model_gives_the_red_reason(build_update):
    update = build_update("churn", "2026-01")
    assert render_message([update]).subject.startswith("churn Red since February 2026: in February 2026, ")


def test_render_message_shows_owner_currency_and_event_name_as_text(build_update):
    _, (plain, html) = render_bodies(build_update("churn", "2026-02"))
    assert "owner: r&d <risk>" in plain
    assert "owner: r&amp;d &lt;risk&gt;" in html
    assert all("eur of campaign profit in february 2026" in body for body in (plain, html))
    assert "defaulted" in html


def test_render_message_green_report_under_open_problem_leads_with_its_advice(build_update):
    update = build_update("offer", "2026-01")
    subject, bodies = render_bodies(update)
    assert subject == "offer Red: bad/2026-02.csv was refused [2026-01]"
    for body in bodies:
        assert_in_order(body, "bad/2026-02.csv was refused", "What to do", "Result for January 2026")
        assert "no action" not in body


@pytest.mark.parametrize("problem", [OVERDUE, LATE_OUTCOMES])
def test_render_message_problem_no_worse_than_report_follows_the_recommendation(build_update, problem):
    update = build_update("churn", "2026-02", problems=[problem])
    result = update.notification.report.result
    subject, bodies = render_bodies(update)
    assert subject == f"churn Red since February 2026: {result.headline.removeprefix('Red: ')} [2026-02]"
    for body in bodies:
        assert_in_order(body, "What to do", result.diagnosis.recommendation[:20], problem.message, problem.advice)


@pytest.mark.parametrize(
    ("problems", "expected"),
    [
        ([LATE_OUTCOMES, OVERDUE], ": the scores are overdue (and 1 more)"),
        ([LATE_OUTCOMES], "; new amber problem: the outcomes are overdue"),
    ],
)
def test_render_message_problems_without_report_follow_the_state(build_update, problems, expected):
    subject, bodies = render_bodies(build_update("churn", problems=problems))
    assert subject == f"churn Red since February 2026{expected}"
    assert all(problem.advice.lower() in body for problem in problems for body in bodies)


def rename_update(update, name):
    reports = tuple(replace(report, result=replace(report.result, model=name)) for report in update.reports)
    return replace(update, notification=replace(update.notification, model=name), reports=reports)


def test_render_message_digest_of_200_models_names_all_within_size_limits(build_update, monkeypatch):
    monkeypatch.setattr("monitor.notifications.rendering.render_report", lambda report: "<p>a report</p>\n" * 60_000)
    red = build_update("churn", "2026-02", problems=[replace(OVERDUE, message="overdue " * 500)])
    green = build_update("credit", "2026-01")
    names = [f"{number:03} {'x' * 96}" for number in range(200)]
    updates = [rename_update(green if number < 100 else red, name) for number, name in enumerate(names)]
    message = render_message(updates)
    email = message.build_email()
    html = email.get_body(["html"])

    assert message.subject.startswith("200 models: 100 Red, 100 Green. Red: 100 x")
    assert all(name in body for name in names for body in (message.text, html.get_content()))
    assert message.text.count("What to do") == MAX_DETAILED_MODELS
    assert list_attachment_names(email) == [f"{name}-2026-02.html" for name in names[100:103]]
    assert len(html.as_bytes()) < 100_000
    assert len(email.as_bytes()) < 5_000_000


def test_render_message_digest_with_unrenderable_report_attaches_the_others(build_update, monkeypatch):
    def render_report(report):
        return {"credit": "a report"}[report.result.model]

    monkeypatch.setattr("monitor.notifications.rendering.render_report", render_report)
    email = render_message([build_update("churn", "2026-02"), build_update("credit", "2026-01")]).build_email()
    assert list_attachment_names(email) == ["credit-2026-01.html"]


def test_render_message_html_fits_a_phone_screen(build_update):
    long_problem = replace(OVERDUE, message=f"{'long_file_name_' * 10}.csv was refused")
    red = rename_update(build_update("churn", "2026-02", "2026-03", problems=[long_problem]), "long_model_name_" * 6)
    pending = build_update("credit", "2026-03")
    executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    require_dependency(executable, "Chromium on the PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=executable).new_page(viewport={"width": 360, "height": 900})
        for updates in ([red], [pending], [red, pending]):
            page.set_content(render_message(updates).build_email().get_body(["html"]).get_content())
            assert page.evaluate("document.documentElement.scrollWidth") == 360
