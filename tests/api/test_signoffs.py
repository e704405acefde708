"""A signed revision can be rendered again as it was signed, and a later one says why it supersedes it."""

import json
import re
import shutil

import openpyxl
import pytest
from typer.testing import CliRunner

from monitor.cli import app
from monitor.errors import UsageError
from tests.support import Project, make_customers

SIGNER, DECISION = "<b>Risk</b> & \x1b[31mAudit", '=HYPERLINK("x")\nKeep in use'


@pytest.fixture(scope="module")
def signed_project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("signed"))
    project.configure_model(features=[])
    for month in (1, 2):
        project.write_file(f"periods/2026-0{month}.csv", make_customers(seed=month))
    project.run()
    project.monitor.signoff(period="Feb 2026", by=SIGNER, decision=DECISION)
    return project


@pytest.fixture
def project(signed_project, project):
    shutil.copytree(signed_project.directory, project.directory, dirs_exist_ok=True)
    project.configure_model(features=[])
    return project


def invoke_command(project, *arguments):
    return CliRunner().invoke(app, [*arguments, "--config", str(project.config)], color=True)


def read_text(html):
    return " ".join(re.sub(r"<[^>]+>", "", html).split())


def render_revision(project, revision):
    """Return February's result.json, its report without the audit trail, and the text of that trail."""
    html_path, result_path, _ = project.monitor.report(period="2026-02", revision=revision)
    before, trail, after = re.split(r'(?s)(<ul[^>]* id="signoffs".*?</ul>)', html_path.read_text(encoding="utf-8"))
    return result_path.read_bytes(), before + after, read_text(trail)


def replace_baseline(project):
    project.write_file("test.csv", make_customers(4000, seed=7))
    project.monitor.adopt_baseline(since="2026-01")


def drop_period(project, period):
    project.monitor.drop(next(load.id for load in project.monitor.loads() if load.periods == (period,)))


CHANGES = {
    "periods/2026-02.csv was replaced": lambda project: project.write_file(
        "periods/2026-02.csv", make_customers(seed=3, signal=0.0)
    ),
    "an earlier period changed": lambda project: project.write_file("periods/2026-01.csv", make_customers(seed=4)),
    "the setting checks changed": lambda project: project.configure_model(checks={"ks": {"floor": 0.9}}),
    "baseline version 2 replaced version 1": replace_baseline,
}


@pytest.mark.parametrize("reason", CHANGES)
def test_signed_revision_after_change_and_prune_renders_as_signed(project, reason):
    *signed_content, _ = render_revision(project, 1)
    CHANGES[reason](project)
    project.run()
    project.monitor.prune(before="2026-03")
    current_report = project.read_report("2026-02")

    *content, trail = render_revision(project, 1)
    assert content == signed_content
    assert re.search(f"Revision 1 is superseded by revision 2 .* because {reason}", trail)
    assert re.search(f"Revision 2 supersedes revision 1 .* because {reason}", read_text(current_report))
    assert project.read_report("2026-02") == current_report
    history = project.monitor.history(period="2026-02")
    assert [(len(entry.signoffs), entry.supersedes, entry.reason) for entry in history] == [
        (1, None, ""),
        (0, 1, reason),
    ]


def test_signed_revision_of_withdrawn_period_renders_as_signed(project):
    *signed_content, _ = render_revision(project, 1)
    drop_period(project, "2026-01")
    drop_period(project, "2026-02")
    project.run()
    *content, trail = render_revision(project, 1)
    assert content == signed_content
    assert trail.startswith("Withdrawn.")
    with pytest.raises(UsageError, match="no results"):
        project.monitor.signoff(period="2026-02", by="Risk", decision="Keep")


def test_signed_revision_after_later_period_stays_current(project):
    project.write_file("periods/2026-03.csv", make_customers(seed=5, signal=0.0))
    project.run()
    assert [len(revision.signoffs) for revision in project.monitor.history(period="2026-02")] == [1]


def test_signoff_text_stays_text_in_every_output(project):
    assert "signed off by &lt;b&gt;Risk&lt;/b&gt; &amp; " in project.read_report("2026-02")
    history = invoke_command(project, "history").stdout
    assert "\x1b" not in history
    assert history.splitlines()[1].startswith(project.monitor.result("churn").period)
    ((signoff,),) = (entry["signoffs"] for entry in json.loads(invoke_command(project, "history", "--json").stdout))
    assert (signoff["by"], signoff["decision"]) == (SIGNER, DECISION)
    cell = openpyxl.load_workbook(project.monitor.report()[-1])["Signoffs"]["H2"]
    assert (cell.data_type, cell.value) == ("s", DECISION)


def test_signoff_repeated_is_recorded_once(project):
    for _ in range(2):
        command = invoke_command(project, "signoff", "--period", "2026-02", "--by", "Owner", "--decision", "Agreed")
        assert "Revision 1 was signed off by Owner" in command.stdout
    assert [signoff.by for signoff in project.monitor.history()[0].signoffs] == [SIGNER, "Owner"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"by": " "}, "by must have 1 to 200 characters; got 0"),
        ({"decision": "x" * 4001}, "decision must have 1 to 4,000"),
        ({"by": "Jos\udce9"}, "by is not valid Unicode at index 3"),
        ({"revision": 2}, "current revision of churn 2026-01 is 1, not 2"),
        ({"period": "2026-05"}, "no result for 2026-05"),
    ],
)
def test_signoff_invalid_argument_records_nothing(signed_project, arguments, message):
    with pytest.raises(UsageError, match=message):
        signed_project.monitor.signoff(**{"period": "2026-01", "by": "Risk", "decision": "Keep"} | arguments)
    assert signed_project.monitor.history(period="2026-01")[0].signoffs == ()
