"""Compaction and locking under Windows' rules, simulated on any platform."""

import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from monitor.errors import StoreError
from monitor.store import connection, open_store
from monitor.store.compaction import compact_store


def is_locked(path):
    script = "import duckdb, sys; duckdb.connect(sys.argv[1], read_only=True)"
    return subprocess.run([sys.executable, "-c", script, path], capture_output=True).returncode != 0


def compact_with_table(project):
    with open_store(project.monitor.config) as store:
        store.engine.create_table("kept", "SELECT 7")
        compact_store(store)


def read_table(project):
    with open_store(project.monitor.config) as store:
        return store.engine.fetch_rows(f"FROM {store.engine.get_relation('kept')}")


def test_compact_store_open_file_cannot_be_replaced_closes_it_first(project, monkeypatch):
    replace_file, replaced = Path.replace, []

    def replace_unless_open(source, destination):
        if is_locked(source) or is_locked(destination):
            raise PermissionError
        replaced.append(replace_file(source, destination))

    monkeypatch.setattr(Path, "replace", replace_unless_open)
    compact_with_table(project)
    assert replaced == [project.directory / "monitor.duckdb"]
    assert read_table(project) == [(7,)]


def test_compact_store_file_opened_by_another_process_is_kept(project, monkeypatch):
    def deny_replacement(source, destination):
        raise PermissionError

    monkeypatch.setattr(Path, "replace", deny_replacement)
    with pytest.raises(StoreError, match="was not compacted"):
        compact_with_table(project)
    assert read_table(project) == [(7,)]


def test_open_store_localized_windows_lock_error_names_process(project, monkeypatch):
    def raise_lock_error(*arguments):
        raise duckdb.IOException('Cannot open file "m": Datei gesperrt.\n\nFile is already open in \npy.exe (PID 42)')

    project.configure(lock_wait=0)
    monkeypatch.setattr(connection, "_connect_to_current_file", raise_lock_error)
    with pytest.raises(StoreError, match=r"locked by .*\(PID 42\)"), open_store(project.monitor.config):
        pass
