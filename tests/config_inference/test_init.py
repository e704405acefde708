"""`monitor init` writes a config that runs, or names the option that it needs."""

import re
import tomllib

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import monitor
from monitor.cli import app
from monitor.config import read_config
from monitor.errors import UsageError
from tests.support import get_shared_data_path, make_customers, run_command

SAMPLE = make_customers(400)
MONTHS = {"periods/2026-01.csv": SAMPLE, "periods/2026-02.csv": SAMPLE}


@pytest.fixture
def init(project, monkeypatch):
    """Return a function that writes files, infers the settings and verifies that every source is readable."""
    (project.directory / "test.csv").unlink()
    monkeypatch.chdir(project.directory)

    def infer_settings(files, **options):
        for name, content in files.items():
            project.write_file(name, content)
        inferred = monitor.init(config=project.config, force=True, **options)
        assert not [probe for probe in project.monitor.check() if probe.status == "failed"]
        return inferred.settings

    return infer_settings


def make_files(data):
    return {"test.csv": data, "2026-01.csv": data}


def test_init_command_prints_guesses_and_writes_a_runnable_config(project, monkeypatch):
    project.config.unlink()
    project.write_file("periods/2026-01.csv", SAMPLE)
    monkeypatch.chdir(project.directory)
    runner = CliRunner()
    assert re.search(r'outcome +"churn" +by its name', runner.invoke(app, ["init"]).stdout)
    assert runner.invoke(app, ["run"]).exit_code == 0
    assert project.read_result("2026-01")["samples"]["period"]["rows"] == 400

    config = project.directory / "config" / "monitor.toml"
    config.write_text("existing")
    rejected = run_command("init", cwd=project.directory)
    assert (rejected.returncode, config.read_text()) == (2, "existing")
    assert "--force" in rejected.stderr
    assert runner.invoke(app, ["init", "--force", "--model", "my model"]).exit_code == 0
    assert read_config(config).models["my model"].periods == ("../periods/*.csv",)


def test_init_commented_settings_are_valid_when_uncommented(init, project):
    init(make_files(SAMPLE))
    project.config.write_text(re.sub(r"(?m)^# (\w+ = |\[)", r"\1", project.config.read_text()))
    assert read_config(project.config).email.host == "smtp.example.com"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bank", {"id": "contact_id", "outcome": "subscribed"}),
        ("retail", {"id": "customer_id", "outcome": "churn"}),
        ("bike", {"id": "instant", "outcome": "cnt", "task": "regression"}),
    ],
)
def test_init_public_data_needs_no_options(tmp_path, name, expected):
    data, config = get_shared_data_path(name), tmp_path / "monitor.toml"
    settings = monitor.init(data, config=config).settings
    paths = {role: read_config(config).resolve_path(settings.pop(role)) for role in ("train", "test", "periods")}
    assert settings == {"score": "score", **expected}
    data = data.resolve()
    assert paths == {"train": data / "train.csv", "test": data / "test.csv", "periods": data / "periods/*.csv"}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("test.csv train.csv 2026-01.csv 2026-02.csv", {"train": "train.csv", "periods": "????-??.csv"}),
        (
            "test.csv test.parquet 2026-01.csv 2026-01.parquet 2026-02.csv",
            {"test": "test.parquet", "periods": "????-??.csv"},
        ),
        ("dev/Holdout.csv dev/val.csv in/s_Jan2026.csv in/s_Feb2026.csv", {"periods": "in/s_*.csv"}),
        ("test.csv periods/2026-01.csv periods/2026-02.parquet", {"periods": ["periods/*.csv", "periods/*.parquet"]}),
        ("test.parquet/part-0.parquet s/month=2026-01/part-0.parquet", {"periods": "s/month=*"}),
        ("test.csv scores_202601.csv outcomes/202601.csv", {"outcomes": "outcomes/*.csv", "periods": "scores_*.csv"}),
        ("test.csv", {"periods": "periods/*"}),
        ("test.csv 2026-W01.csv", {"frequency": "week"}),
        ("test.csv 2026Q1.csv", {"frequency": "quarter", "date_order": None}),
        ("test.csv 2026-01-05.csv 2026-01-12.csv", {"frequency": "week"}),
        ("test.csv 2026-01-05.csv 2026-01-06.csv", {"frequency": "day"}),
        ("test.csv 2026-01-31.csv 2026-02-28.csv", {"frequency": None}),
        ("test.csv 01.02.2026.csv 31.03.2026.csv", {"date_order": "day-first", "frequency": None}),
    ],
)
def test_init_file_layout_determines_sources_and_frequency(init, names, expected):
    settings = init(dict.fromkeys(names.split(), SAMPLE))
    assert {key: settings.get(key) for key in expected} == expected


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (SAMPLE.rename(columns={"score": "churnProb", "tenure": "credit_score"}), {"score": "churnProb"}),
        (SAMPLE.rename(columns={"score": "m7", "churn": "weg"}), {"score": "m7", "outcome": "weg"}),
        (SAMPLE.assign(churn=np.where(SAMPLE.churn, "Bad", "Good")), {"event": "bad"}),
        (SAMPLE.assign(churn=np.where(SAMPLE.churn, "Yes", "No")), {"event": None, "higher_is": None}),
        (SAMPLE.assign(score=(700 - 300 * SAMPLE.score).round()), {"higher_is": "non-event"}),
        (SAMPLE.assign(branch_id=SAMPLE.id % 7, sample_weight=2), {"id": "id", "weight": "sample_weight"}),
        (SAMPLE.drop(columns="id").assign(weight=70), {"id": None, "weight": None}),
        (SAMPLE.rename(columns={"id": "Unnamed: 0"}), {"id": None}),
        (SAMPLE.to_csv(sep=";", decimal=",", index=False), {"decimal": ","}),
        ("Churn scores\n\n" + SAMPLE.to_csv(index=False), {"score": "score", "decimal": None}),
        (SAMPLE.rename(columns={"churn": 'a "b"\\\n#'}), {"outcome": 'a "b"\\\n#'}),
    ],
    ids=range(11),
)
def test_init_column_names_and_values_determine_settings(init, project, data, expected):
    settings = init(make_files(data))
    assert {key: settings.get(key) for key in expected} == expected
    assert list(tomllib.loads(project.config.read_text())["models"].values()) == [settings]


def test_init_workbook_is_accepted_as_test_sample(init, project):
    SAMPLE.to_excel(project.directory / "test.xlsx", index=False)
    assert init(MONTHS)["test"] == "test.xlsx"


@pytest.mark.parametrize("name", ["scored.csv", "export_2026-04-02.csv"])
def test_init_multi_period_file_sets_period_column(init, name):
    history = SAMPLE.assign(scored_on=pd.date_range("2026-01-01", periods=400, freq="5h"), joined="2020-01-01")
    settings = init({"test.csv": SAMPLE, name: history})
    assert (settings["period_column"], settings.get("frequency")) == ("scored_on", None)


def test_init_outcomes_file_with_only_ids_sets_outcomes_list(init):
    files = {"test.csv": SAMPLE, "2026-01.csv": SAMPLE.drop(columns="churn")}
    settings = init(files | {"churners/2026-01.csv": SAMPLE.loc[SAMPLE.churn == 1, ["id"]]})
    assert (settings["outcomes_list"], settings["id"]) == ("events", "id")


@pytest.mark.parametrize(
    ("files", "key", "value"),
    [
        ({"a.csv": SAMPLE, **MONTHS}, "test", "a.csv"),
        ({"test_1.csv": SAMPLE, "test_2.csv": SAMPLE, **MONTHS}, "test", "test_2.csv"),
        ({"test.csv": SAMPLE, "a_2026-01.csv": SAMPLE, "b_2026-01.csv": SAMPLE}, "periods", "b_*.csv"),
        (make_files(SAMPLE.assign(prediction=SAMPLE.score**2)), "score", "prediction"),
        (make_files(SAMPLE.rename(columns={"churn": "a"}).assign(b=SAMPLE.usage > 0)), "outcome", "a"),
        (make_files(SAMPLE.assign(churn=np.where(SAMPLE.churn, "A", "B"))), "event", "A"),
        (make_files(SAMPLE.assign(churn=SAMPLE.churn + 1)), "event", "2"),
        (make_files(SAMPLE.assign(y=np.where(SAMPLE.churn, 1, SAMPLE.id % 2 * 2))), "event", "1"),
        ({"test.csv": SAMPLE, "26-03-31.csv": SAMPLE}, "date_order", "year-first"),
        (make_files(SAMPLE.assign(account_id=SAMPLE.id + 9)), "id", "account_id"),
        (make_files(SAMPLE.assign(score=SAMPLE.id % 50)), "higher_is", "non-event"),
        ({"test.csv": SAMPLE, "01-02-2026.csv": SAMPLE, "01-03-2026.csv": SAMPLE}, "date_order", "day-first"),
        ({"test.csv": SAMPLE, "scored.csv": SAMPLE.assign(a="2026-01", b="2025-01")}, "period_column", "a"),
    ],
)
def test_init_ambiguous_files_raise_until_the_option_is_passed(init, project, files, key, value):
    before = project.config.read_text()
    with pytest.raises(UsageError, match=f"--{key.replace('_', '-')}"):
        init(files)
    assert project.config.read_text() == before
    assert init({}, **{key: value})[key] == value


def test_init_renamed_outcome_column_is_not_treated_as_event_list(init):
    with pytest.raises(UsageError, match="has no column 'churn'"):
        init(make_files(SAMPLE) | {"outcomes/2026-01.csv": SAMPLE[["id", "churn"]].rename(columns={"churn": "gone"})})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": "scor"}, "Did you mean 'score'"),
        ({"test": "absent.csv"}, "--test must name an existing file; got absent.csv"),
        ({"folder": "absent"}, "not a directory"),
        ({"model": "../up"}, "valid directory name"),
        ({"event": "gone"}, "no outcome is .gone."),
    ],
)
def test_init_invalid_option_error_names_the_cause(init, options, message):
    with pytest.raises(monitor.MonitorError, match=message):
        init(make_files(SAMPLE), **options)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"test.csv": SAMPLE[:0]}, "test.csv: it has no rows"),
        ({"test.csv": SAMPLE.assign(churn=0)}, "both events and non-events"),
        ({"test.csv": SAMPLE, "scored.csv": SAMPLE}, "--period-column with one of: id, score"),
        ({"test.csv": SAMPLE, "scored.csv": SAMPLE[:2].assign(month=["2026-01", ""])}, "scored.csv, column 'month'"),
    ],
)
def test_init_unusable_file_error_names_the_cause(init, files, message):
    with pytest.raises(monitor.MonitorError, match=message):
        init(files)
