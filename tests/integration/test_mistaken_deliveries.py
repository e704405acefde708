"""Files that are misnamed, renamed, stray or incomplete, and how each mistake is undone."""

from datetime import UTC, datetime

import pytest

from monitor.errors import ConfigError
from tests.support import make_customers

HEALTHY, DECAYED = make_customers(3000, seed=1), make_customers(3000, seed=2, signal=0)


def select_events(customers):
    return customers.loc[customers["churn"] == 1, ["id"]]


def list_open_checks(project):
    return {record.alert.check for record in project.monitor.alerts()}


def test_run_mistyped_year_is_rejected_and_hides_no_alert(project):
    project.write_file("periods/2026-10.csv", HEALTHY)
    project.write_file("periods/2062-11.csv", make_customers(3000, seed=3))
    project.write_file("periods/2026-12.csv", DECAYED)
    (error,) = project.run().work["churn"].errors
    assert "2062-11, is in the future" in error
    assert "ks" in list_open_checks(project)


def test_run_renamed_file_moves_rows_to_new_period(project):
    misnamed = project.write_file("periods/2026-05.csv", HEALTHY)
    project.run()
    misnamed.rename(misnamed.with_name("2026-04.csv"))
    assert [status.period for status in project.run().models["churn"].periods] == ["2026-04"]
    assert not project.get_report_path("2026-05").exists()


def test_run_copy_of_archived_file_keeps_original_period(project):
    archived = project.write_file("periods/2026-04.csv", HEALTHY)
    project.run()
    project.write_file("periods/2026-06.csv", HEALTHY)
    archived.unlink()
    assert [status.period for status in project.run().models["churn"].periods] == ["2026-04", "2026-06"]


@pytest.mark.parametrize("is_copied", [False, True])
def test_run_renamed_outcomes_keeps_later_correction(project, is_copied):
    project.configure_model(outcomes="outcomes/*.csv")
    project.write_file("periods/2026-01.csv", DECAYED.drop(columns="churn"))
    first = project.write_file("outcomes/2026-01_a.csv", DECAYED[["id"]].assign(churn=HEALTHY["churn"]))
    project.run()
    project.write_file("outcomes/2026-01_fix.csv", DECAYED[["id", "churn"]])
    project.run()
    if is_copied:
        project.write_file("outcomes/2026-01_old.csv", first.read_bytes())
        first.unlink()
    else:
        first.rename(first.with_name("2026-01_old.csv"))
    assert project.run().work["churn"].evaluated == ()
    assert project.read_result("2026-01")["samples"]["period"]["events"] == DECAYED["churn"].sum()


def test_run_events_list_replaces_deleted_list_only_if_mostly_shared(project):
    project.configure_model(outcomes="outcomes/*.csv", outcomes_list="events")
    project.write_file("periods/2026-01.csv", HEALTHY.drop(columns="churn"))
    events = select_events(HEALTHY)
    for name, listed, expected in (("a", events[:300], 300), ("b", events[:250], 250), ("c", events[300:340], 290)):
        path = project.write_file(f"outcomes/2026-01_{name}.csv", listed)
        project.run()
        path.unlink()
        assert project.read_result("2026-01")["samples"]["period"]["events"] == expected


def test_loads_command_unrelated_file_is_dropped_and_restored(project):
    project.write_file("periods/2026-01.csv", HEALTHY)
    project.write_file("periods/2026-01_mortgages.csv", DECAYED.assign(id=DECAYED["id"] + 5000))
    project.run()
    (stray,) = (entry.id for entry in project.monitor.loads() if "mortgages" in entry.source)
    for option, row_count in (("--drop", 3000), ("--restore", 6000)):
        assert project.run_command("loads", option, stray).returncode == 0
        project.run()
        assert project.read_result("2026-01")["samples"]["period"]["rows"] == row_count


def test_run_period_red_for_new_reason_is_sent_again(project, mail_server):
    project.configure(email=mail_server.build_settings())
    first = project.write_file("periods/2026-03.csv", HEALTHY)
    project.run()
    project.write_file("periods/2026-03_v2.csv", DECAYED)
    project.run()
    first.unlink()
    project.run()
    project.run()
    assert [(subject.split()[1], subject.split(": ")[1].split()[0]) for subject in mail_server.subjects] == [
        ("Green", "the"),
        ("Red", "periods/2026-03_v2.csv"),
        ("Red", "top-decile"),
    ]


def test_run_red_period_without_outcomes_keeps_alerts(project):
    project.write_file("periods/2026-01.csv", HEALTHY)
    project.write_file("periods/2026-02.csv", DECAYED)
    project.run()
    project.write_file("periods/2026-02.csv", DECAYED.drop(columns="churn"))
    assert project.run().status == "red"
    assert "ks" in list_open_checks(project)
    project.write_file("periods/2026-02.csv", make_customers(3000, seed=3))
    assert project.run().status == "green"


def test_run_look_back_resolves_and_sends_nothing(project, mail_server):
    project.configure(email=mail_server.build_settings())
    project.configure_model(outcome_window="1 month")
    project.write_file("periods/2026-02.csv", DECAYED)
    project.run()
    alerts = project.monitor.alerts(resolved=True)
    project.run(as_of="2026-02-10")
    assert project.read_result("2026-02")["outcomes"] == "partial"
    project.run()
    assert project.monitor.alerts(resolved=True) == alerts
    assert len(mail_server.messages) == 1


def test_run_too_few_outcomes_become_overdue(project):
    project.configure_model(outcomes="outcomes/*.csv", outcome_window="1 month", outcomes_overdue_after="10 days")
    project.write_file("periods/2026-01.csv", HEALTHY.drop(columns="churn"))
    project.write_file("outcomes/2026-01.csv", HEALTHY[["id", "churn"]][:1000])
    assert project.run(as_of="2026-03-05").status == "amber"
    assert project.run(as_of="2026-03-11").status == "red"
    assert "overdue_outcomes" in list_open_checks(project)


def test_run_tiny_period_resolves_no_alert(project):
    project.write_file("periods/2026-02.csv", DECAYED)
    project.write_file(
        "periods/2026-03.csv", make_customers(40, seed=7).assign(churn=lambda rows: rows["score"] > 0.25)
    )
    project.run()
    assert {"ks", "top_decile_lift", "gini"} <= list_open_checks(project)


def test_run_repeated_export_raises_stale_scores(project):
    for month in range(1, 5):
        project.write_file(f"periods/2026-0{month}.csv", make_customers(3000, seed=10 + month))
    project.write_file("periods/2026-05.csv", make_customers(3000, seed=13).sample(frac=1, random_state=0))
    project.run()
    assert project.read_alert_levels("2026-04") == {}
    assert project.read_alert_levels("2026-05") == {"stale_scores": "amber"}


def test_run_rows_without_id_raise_missing_ids(project):
    project.write_file("periods/2026-01.csv", HEALTHY.assign(id=None))
    project.run()
    assert project.read_alert_levels("2026-01") == {"missing_ids": "amber"}


def test_run_open_events_list_gives_no_event_rate(project):
    project.configure_model(outcomes="outcomes/*.csv", outcomes_list="events", outcome_window="2 months")
    project.write_file("periods/2026-01.csv", HEALTHY.drop(columns="churn"))
    project.write_file("outcomes/2026-01.csv", select_events(HEALTHY))
    project.run(as_of="2026-02-15")
    result = project.read_result("2026-01")
    assert (result["outcomes"], result["samples"]["period"]["events"]) == ("partial", HEALTHY["churn"].sum())
    assert {estimate["value"] for estimate in result["samples"]["period"]["metrics"].values()} == {None}
    assert {score_bin["rate"] for score_bin in result["drift"]["score"]["bins"]} == {None}
    assert result["calibration"] is None


def test_run_inverted_scores_are_reported_as_worse_than_chance(project):
    project.write_file("periods/2026-01.csv", HEALTHY.assign(score=1 - HEALTHY["score"]))
    project.run()
    assert "worse than chance" in project.read_result("2026-01")["headline"]


def test_run_period_once_used_by_misnamed_file_is_sent(project, mail_server):
    project.configure(email=mail_server.build_settings())
    misnamed = project.write_file("periods/2026-12.csv", HEALTHY)
    project.run()
    misnamed.rename(misnamed.with_name("2026-11.csv"))
    project.run()
    project.write_file("periods/2026-12.csv", make_customers(3000, seed=3))
    project.run()
    assert [subject.split()[-1] for subject in mail_server.subjects] == ["[2026-12]", "[2026-11]", "[2026-12]"]


def test_run_customers_move_only_if_both_files_are_readable(project):
    project.write_file("periods/2026-12_a.csv", HEALTHY[:1500])
    project.write_file("periods/2026-12_b.csv", HEALTHY[1500:])
    project.run()
    project.write_file("periods/2026-12_a.csv", HEALTHY[:1501])
    for second, error_count in (("broken", 2), (HEALTHY[1501:], 0)):
        project.write_file("periods/2026-12_b.csv", second)
        assert len(project.run().work["churn"].errors) == error_count
        data = project.read_result("2026-12")["data"]
        assert (data["rows_used"], data["repeated_ids"]) == (3000, 0)


def test_run_dropped_file_copied_again_stays_dropped(project):
    project.write_file("periods/2026-01.csv", HEALTHY)
    project.run()
    project.monitor.drop(project.monitor.loads()[-1].id)
    project.write_file("periods/2026-01.csv", HEALTHY)
    assert project.run().models["churn"].periods == ()


def test_run_mistyped_as_of_does_not_suppress_later_alerts(project):
    project.run(as_of="2072-01-01")
    project.write_file("periods/2026-01.csv", DECAYED)
    project.run(as_of=datetime.now(UTC).date())
    assert "ks" in list_open_checks(project)


def test_run_check_for_other_task_raises_config_error(project):
    project.configure_model(checks={"rmse": {"amber": 0.1}})
    with pytest.raises(ConfigError, match="rmse"):
        project.run()


def test_run_other_month_saved_over_red_period_keeps_its_result_and_alerts(project):
    project.write_file("periods/2026-01.csv", DECAYED)
    project.run()
    result = project.read_result("2026-01")
    project.write_file("periods/2026-01.csv", HEALTHY.assign(id=HEALTHY["id"] + 5000))
    assert project.run().failed
    assert project.read_result("2026-01") == result
    assert {"ks", "refused_file"} <= list_open_checks(project)
