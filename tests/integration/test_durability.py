"""Kills, full disks and simultaneous runs all end with the results of an uninterrupted run."""

import json
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pytest

from monitor import Monitor
from tests.support import Project, build_command_line, make_customers, run_command

KILL_COUNT = int(os.environ.get("MONITOR_TEST_KILLS", "2"))

# `monitor run`, which prints a line after its imports, so that the kill interrupts the run itself.
RUN_SCRIPT = """
import sys
import monitor.api.monitor, monitor.evaluation.measuring, monitor.evaluation.assembly, jinja2, pandas
from monitor.cli import main
print(flush=True)
main()
"""


@dataclass
class Scenario:
    """A project directory before a run, with the state and the duration of an uninterrupted run."""

    directory: Path
    expected_state: dict
    seconds: float

    def copy_to(self, destination):
        return shutil.copytree(self.directory, destination) / "monitor.toml"


def start_run(config):
    run = subprocess.Popen([sys.executable, "-c", RUN_SCRIPT, "run", "--config", config], stdout=subprocess.PIPE)
    run.stdout.readline()
    return run


# The parts of a page that depend on when and how often the job ran: its fingerprint, dates and the log of alerts.
RUN_DEPENDENT = re.compile(
    rb'(?s)<!-- \w+ -->|Last run [^<]*|\d+ [A-Z][a-z]+ \d{4}|<table class="bins log">.*?</table>'
)


def read_reports(config):
    directory = config.with_name("reports")
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def read_state(config):
    monitor = Monitor(config)
    with duckdb.connect(config.with_name("monitor.duckdb"), read_only=True) as client:
        (table_count,) = client.execute(
            "SELECT count(*) FROM duckdb_tables() WHERE schema_name = 'customer_rows'"
        ).fetchone()
    return {
        "reports": {name: RUN_DEPENDENT.sub(b"", content) for name, content in read_reports(config).items()},
        "files": sorted(path.name for path in config.parent.iterdir()),
        "table_count": table_count,
        "loads": [(load.id, load.source, load.state, load.rows) for load in monitor.loads()],
        "alerts": [(record.alert, record.state) for record in monitor.alerts(resolved=True) if record.period],
        "status": monitor.status(),
    }


def record_scenario(project, directory):
    before = shutil.copytree(project.directory, directory)
    with start_run(project.config) as run:
        start_time = time.monotonic()
        run.stdout.readline()
        seconds = time.monotonic() - start_time
        run.communicate()
    assert run.returncode == 0
    return Scenario(before, read_state(project.config), seconds)


@pytest.fixture(scope="module")
def scenarios(tmp_path_factory):
    """A first run, and a later one with a corrected file, late outcomes and a new period."""
    root, failing = tmp_path_factory.mktemp("durability"), make_customers(seed=2, signal=0.1)
    project = Project(root / "project")
    project.configure_model(outcomes="outcomes/*")
    project.write_file("periods/2026-01.csv", make_customers(seed=1))
    project.write_file("periods/2026-02.csv", failing.drop(columns="churn"))
    first = record_scenario(project, root / "first")
    project.write_file("periods/2026-01.csv", make_customers(seed=4))
    project.write_file("outcomes/2026-02.csv", failing[["id", "churn"]])
    project.write_file("periods/2026-03.csv", make_customers(seed=3))
    return first, record_scenario(project, root / "later")


def assert_reports_complete(config):
    for name, content in read_reports(config).items():
        if name.endswith(".html"):
            assert content.rstrip().endswith(b"</html>")
        elif name.endswith(".json"):
            assert json.loads(content)["version"]


def assert_recovers(config, scenario):
    assert_reports_complete(config)
    assert not Monitor(config).run().failed
    assert read_state(config) == scenario.expected_state


@pytest.mark.parametrize("seed", range(KILL_COUNT))
def test_run_killed_at_random_time_recovers(scenarios, tmp_path, seed):
    scenario = scenarios[seed % 2]
    delay = random.Random(seed).random() * scenario.seconds
    for attempt in range(10):
        config = scenario.copy_to(tmp_path / str(attempt))
        with start_run(config) as run:
            time.sleep(delay)
            run.kill()
            # The run prints its summary when it finishes, and a kill after that would test nothing.
            was_running = not run.stdout.read()
        if was_running:
            break
        delay *= 0.8
    assert was_running
    assert run.returncode == -signal.SIGKILL
    assert_recovers(config, scenario)


@pytest.mark.parametrize(("index", "size_limit"), [(0, 5_000), (1, 60_000)])
def test_run_full_disk_fails_and_recovers(scenarios, tmp_path, index, size_limit):
    config = scenarios[index].copy_to(tmp_path / "copy")
    process = run_command(
        "run",
        "--config",
        config,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit)),
    )
    assert process.returncode == 1
    assert "free space" in process.stderr
    assert_recovers(config, scenarios[index])


def test_prune_full_disk_loses_no_result(scenarios, tmp_path):
    config = scenarios[1].copy_to(tmp_path / "copy")
    before = Monitor(config).result(period="2026-01")
    size_limit = (resource.RLIMIT_FSIZE, (100_000, 100_000))
    process = run_command("prune", "--keep", 1, "--config", config, preexec_fn=lambda: resource.setrlimit(*size_limit))
    assert process.returncode == 1
    assert "free space" in process.stderr
    Monitor(config).prune(keep=1)
    assert Monitor(config).result(period="2026-01") == before


def test_run_two_processes_new_store_load_each_file_once(scenarios, tmp_path):
    config = scenarios[0].copy_to(tmp_path / "copy")
    runs = [
        subprocess.Popen(build_command_line("run", "--json", "--config", config), stdout=subprocess.PIPE) for _ in "12"
    ]
    summaries = [json.loads(run.communicate()[0]) for run in runs]
    assert [run.returncode for run in runs] == [0, 0]
    assert sorted(len(summary["work"]["churn"]["loaded"]) for summary in summaries) == [0, 2]
    assert read_state(config) == scenarios[0].expected_state
