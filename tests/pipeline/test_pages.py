"""When the pages are written, and what a report links to."""

import re
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from monitor.pipeline.overview import read_overview
from monitor.reporting import html
from monitor.store import open_store
from monitor.store.runs import LastRun, RunRepository
from tests.support import Project, make_customers


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """`churn` is green in January and red in February. `new` has never run."""
    project = Project(tmp_path_factory.mktemp("pages"))
    project.configure_model(features=[])
    project.configure_model("new", **project.settings["models"]["churn"])
    project.write_file("periods/2026-01.csv", make_customers(seed=1))
    project.run(model="churn")
    assert "2026-02" not in project.read_report("2026-01")
    project.write_file("periods/2026-02.csv", make_customers(seed=2, signal=0))
    project.run(model="churn")
    return project


def read_page(project, name="index.html"):
    return (project.directory / "reports" / name).read_text(encoding="utf-8")


def list_file_links(page):
    return re.findall(r'<a [^>]*href="([^#][^"]*)"', page)


def test_run_with_a_new_period_links_the_previous_report_to_it(project):
    assert "../2026-02/report.html" in list_file_links(project.read_report("2026-01"))


def test_report_written_elsewhere_has_the_state_and_links_to_no_file(project, tmp_path):
    page = project.monitor.report("churn", "2026-02", out=tmp_path)[0].read_text(encoding="utf-8")
    assert "Red since February 2026" in page
    assert list_file_links(page) == []


def test_run_with_nothing_new_updates_the_run_times_without_rendering(project, monkeypatch):
    assert 'data-model="new">Not run yet<' in read_page(project)
    times = {"churn": datetime(2030, 5, 2, 6, 0, tzinfo=UTC), "new": datetime(2030, 3, 1, 6, 0, tzinfo=UTC)}
    monkeypatch.setattr(RunRepository, "get_last_run", lambda self, model: LastRun(times[model], succeeded=True))
    monkeypatch.delattr(html, "render_page")
    assert not project.run(model="churn").failed
    assert re.findall(r'data-model="(\w*)">([^<]*)', read_page(project)) == [
        ("", "Last run 2 May 2030, 06:00 UTC"),
        ("churn", ""),
        ("new", "Last run 1 March 2030"),
    ]


def test_run_after_a_change_of_owner_or_a_deletion_rewrites_the_pages(project):
    (project.directory / "reports/new/index.html").unlink()
    project.configure_model(owner="Retention")
    assert project.run(model="churn").work["churn"].evaluated == ()
    assert "Retention" in read_page(project)
    assert "Retention" in read_page(project, "churn/index.html")
    assert "No period has come yet." in read_page(project, "new/index.html")


def test_overview_until_a_past_period_ignores_later_ones(project):
    with open_store(project.monitor.config, read_only=True) as store:
        past = read_overview(project.monitor.config, store, "churn", until="2026-01")
    assert (past.status.status, past.status.alerts, past.alert_records) == ("green", (), ())
    assert [point.period for point in past.points] == ["2026-01"]


def test_portfolio_of_200_models_stays_under_a_megabyte(project):
    with open_store(project.monitor.config, read_only=True) as store:
        overview = read_overview(project.monitor.config, store, "churn")
    page = html.render_portfolio([replace(overview, points=overview.points * 6)] * 200, "")
    assert "200 of 200 models need attention" in page
    assert len(page.encode()) < 1_000_000


def test_run_and_status_commands_lead_with_the_state(project):
    expected = "churn: Red since February 2026; the latest outcomes are February's."
    for arguments in (["run"], ["status"]):
        assert project.run_command(*arguments, "--model", "churn").stdout.splitlines()[0] == expected
