import pytest

import monitor
from monitor.errors import UsageError


@pytest.mark.parametrize("name", ["demo", "demo/data/test.csv", "demo/config/monitor.toml"])
def test_demo_output_path_in_use_is_rejected_without_writing(tmp_path, name):
    path = tmp_path / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("existing")
    with pytest.raises(UsageError, match="would overwrite"):
        monitor.demo(tmp_path / "demo")
    assert {file: file.read_text() for file in tmp_path.rglob("*") if file.is_file()} == {path: "existing"}


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ("lending", {"cards": "red", "loans": "amber", "mortgages": "green"}),
        ("crm", {"churn": "green", "offer": "red"}),
    ],
)
def test_demo_scenario_ends_in_the_states_of_its_walk_through(tmp_path, monkeypatch, scenario, expected):
    # Fewer periods than the demo's show the same faults sooner.
    monkeypatch.setattr(f"monitor.scenarios.{scenario}._MONTH_COUNT", {"lending": 13, "crm": 5}[scenario])
    summary = monitor.demo(tmp_path, scenario=scenario)
    assert not summary.failed
    assert {name: status.status for name, status in summary.models.items()} == expected
