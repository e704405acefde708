"""The monthly job on three public data sets, against figures that scikit-learn gave."""

import pandas as pd
import pytest

from monitor.schemas.report import TrendPoint
from tests.support import MailServer, Project, get_shared_data_path

MODELS = {
    "bank": {"id": "contact_id", "outcome": "subscribed"},
    "retail": {"id": "customer_id", "outcome": "churn"},
    "bike": {"id": "instant", "outcome": "cnt", "task": "regression"},
}


@pytest.fixture(scope="module")
def monitored(tmp_path_factory):
    project, server = Project(tmp_path_factory.mktemp("real")), MailServer().start()
    project.settings["models"] = {}
    for name, settings in MODELS.items():
        data = get_shared_data_path(name)
        files = {"train": data / "train.csv", "test": data / "test.csv", "periods": data / "periods" / "*.csv"}
        project.configure_model(name, score="score", **files, **settings, overdue_after="never")
    project.configure(email=server.build_settings())
    finished = project.run_command("run")
    server.stop()
    assert finished.returncode == 0, finished.stderr
    return project, server


def read_expected(name):
    return pd.read_csv(get_shared_data_path(name) / "expected.csv", index_col="sample")


@pytest.mark.parametrize("name", MODELS)
def test_figures_on_public_data_match_scikit_learn(monitored, name):
    project, _ = monitored
    table = read_expected(name)
    for sample, row in table.iterrows():
        is_period = sample not in ("train", "test")
        result = project.read_result(sample if is_period else table.index[-1], name)
        found = result["samples"]["period" if is_period else sample]
        for column, value in row.drop("score_psi").items():
            figure = found[column] if column in ("rows", "events") else found["metrics"][column]["value"]
            assert figure == pytest.approx(value, abs=1e-9), (sample, column)
        if is_period:
            assert result["drift"]["score"]["psi"] == pytest.approx(row["score_psi"], abs=0.02), sample
            assert project.get_report_path(sample, name).stat().st_size < 1_000_000


def test_first_run_on_public_data_sends_one_message_per_model(monitored):
    _, server = monitored
    assert [" ".join(subject.split()[:2]) for subject in server.subjects] == ["bank Red", "retail Amber", "bike Red"]


def test_bank_inverted_month_is_red_and_baseline_is_weak(monitored):
    project, _ = monitored
    result = project.read_result("2010-08", "bank")
    assert result["status"] == "red"
    assert "worse than chance" in result["headline"]
    assert "The baseline is weak" in project.read_report("2010-08", "bank")


def test_retail_noise_raises_no_performance_alert(monitored):
    project, _ = monitored
    for period in read_expected("retail").index[2:-1]:
        assert not project.read_alert_levels(period, "retail").keys() & {"ks", "top_decile_lift", "gini"}, period


def test_bike_underprediction_is_red(monitored):
    project, _ = monitored
    result = project.read_result("2012-10", "bike")
    assert project.read_alert_levels("2012-10", "bike")["rmse"] == "red"
    assert result["samples"]["period"]["metrics"]["bias"]["high"] < 0


def test_retail_alert_and_diagnosis_quote_the_same_expected_event_rate(monitored):
    project, _ = monitored
    result = project.read_result("2011-10", "retail")
    assert "40.4% had the event where 51.4% was expected" in result["headline"]
    assert "40.4%, where the same scores meant 51.4%" in project.read_report("2011-10", "retail")


@pytest.mark.parametrize("name", MODELS)
def test_evidence_on_public_data_is_always_usable(monitored, name):
    project, _ = monitored
    assert {project.read_result(period, name)["evidence"] for period in read_expected(name).index[2:]} == {"usable"}


def test_retail_is_mostly_green_and_bank_stays_in_alert(monitored):
    project, _ = monitored
    retail, bank = (
        [project.read_result(period, name)["status"] for period in read_expected(name).index[2:]]
        for name in ("retail", "bank")
    )
    assert retail.count("green") >= 4
    assert set(bank) <= {"amber", "red"}


def test_event_rate_estimates_on_public_data_mostly_contain_the_outcome(monitored):
    project, _ = monitored
    results = [
        project.monitor.result(name, period) for name in ("bank", "retail") for period in read_expected(name).index[2:]
    ]
    assert sum(TrendPoint.from_result(result).compare_with_estimate("event_rate") is None for result in results) >= 25
