"""The store's files are private at every moment, without any change to the process's umask."""

import os
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pytest

from monitor.store import open_store, wal
from monitor.store.compaction import compact_store
from tests.support import Project, make_customers

UMASK = 0o022


@pytest.fixture(autouse=True)
def _permissive_umask():
    previous = os.umask(UMASK)
    yield
    assert os.umask(previous) == UMASK


def get_modes(directory, pattern="*"):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in directory.glob(pattern)}


def create_table(store, name, row_count=1000):
    store.engine.create_table(name, f"SELECT random() AS score FROM range({row_count})")


def test_wal_concurrent_writes_across_checkpoints_stays_private_and_bounded(project, monkeypatch):
    monkeypatch.setattr(wal, "_CHECKPOINT_BYTES", 50_000)
    wal_path = project.directory / "monitor.duckdb.wal"
    with open_store(project.monitor.config) as store:

        def write_table(index):
            create_table(store, f"part_{index}")
            with store.database.lock.hold_shared():
                return wal_path.stat()

        with ThreadPoolExecutor(2) as pool:
            statuses = list(pool.map(write_table, range(40)))
        assert get_modes(project.directory, "monitor.duckdb*") == {
            "monitor.duckdb": 0o600,
            "monitor.duckdb.wal": 0o600,
            "monitor.duckdb.tmp": 0o700,
        }
    assert {stat.S_IMODE(status.st_mode) for status in statuses} == {0o600}
    # The tables have 320,000 bytes in total.
    assert 0 < max(status.st_size for status in statuses) < 80_000
    with open_store(project.monitor.config, read_only=True) as store:
        assert len(store.engine.list_tables()) == 40


def test_wal_checkpoint_due_inside_transaction_is_deferred_to_commit(project, monkeypatch):
    wal_path = project.directory / "monitor.duckdb.wal"
    with open_store(project.monitor.config) as store:
        monkeypatch.setattr(wal, "_CHECKPOINT_BYTES", 1)
        with store.transaction():
            create_table(store, "part_1")
            assert wal_path.stat().st_size > 0
        assert (wal_path.stat().st_size, store.engine.list_tables()) == (0, ["part_1"])


def test_wal_left_by_sql_client_is_replayed_and_replaced(project):
    with open_store(project.monitor.config):
        pass
    with duckdb.connect(project.directory / "monitor.duckdb") as client:
        client.execute("PRAGMA disable_checkpoint_on_shutdown; CREATE TABLE customer_rows.part_1 AS SELECT 1")
    assert get_modes(project.directory, "*.wal") == {"monitor.duckdb.wal": 0o644}
    with open_store(project.monitor.config) as store:
        assert store.engine.list_tables() == ["part_1"]
        assert get_modes(project.directory, "*.wal") == {"monitor.duckdb.wal": 0o600}


@pytest.mark.parametrize("name", ["monitor.duckdb", "why?.duckdb"])
def test_open_store_write_idle_and_compact_leave_one_private_file(project, name):
    project.configure(store=f"store/{name}")
    for action in (lambda store: create_table(store, "part_1"), lambda store: None, compact_store):
        with open_store(project.monitor.config) as store:
            action(store)
            assert sorted(get_modes(store.path.parent).values()) == [0o600, 0o600, 0o700]
        assert get_modes(store.path.parent) == {name: 0o600}


@pytest.mark.parametrize("read_only", [False, True])
def test_open_store_spill_directory_is_private(project, read_only):
    with open_store(project.monitor.config, read_only=read_only) as store:
        ((directory,),) = store.engine.fetch_rows("SELECT current_setting('temp_directory')")
        assert stat.S_IMODE(Path(directory).stat().st_mode) == 0o700


@pytest.mark.parametrize("store_count", [1, 2])
def test_run_two_threads_give_sequential_results_and_keep_user_file_modes(tmp_path, store_count):
    expected, *projects = (Project(tmp_path / str(index)) for index in range(1 + store_count))
    periods = ("2026-01", "2026-02")
    for project in (expected, *projects):
        for seed, period in enumerate(periods):
            project.write_file(f"periods/{period}.csv", make_customers(500, seed))
    expected.run()

    user_file, user_file_modes = tmp_path / "user.txt", set()
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(project.run) for project in (projects[0], projects[-1])]
        while not all(run.done() for run in runs):
            user_file.touch()
            user_file_modes.add(stat.S_IMODE(user_file.stat().st_mode))
            user_file.unlink()
            time.sleep(0.005)

    assert user_file_modes == {0o644}
    assert [run.result().failed for run in runs] == [False, False]
    for project in projects:
        assert list(map(project.read_result, periods)) == list(map(expected.read_result, periods))
        assert get_modes(project.directory, "monitor.duckdb*") == {"monitor.duckdb": 0o600}
