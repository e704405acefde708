"""Helpers that run ingestion alone, without measuring or rendering, and read back the current rows."""

import re
from contextlib import contextmanager
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from monitor.ingestion.context import ModelContext
from monitor.ingestion.service import ingest_sources
from monitor.pipeline.history import read_history
from monitor.store import open_store
from tests.support import make_customers


def make_history(day_count=120, rows_per_day=10):
    """Return customers scored daily from 1 January 2026."""
    days = pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(day_count * rows_per_day) // rows_per_day, unit="D")
    return make_customers(len(days), seed=3).assign(day=days.strftime("%Y-%m-%d"))


@contextmanager
def open_job(project):
    config = project.monitor.config
    with open_store(config) as store:
        yield ModelContext("churn", config, store, datetime.now(UTC), lambda step: None)


def run_loader(project):
    """Load what is new, and return the rejection messages and the other alerts."""
    with open_job(project) as context:
        result = ingest_sources(context, read_history(context.store.results, context.name))
        context.store.runs.record_run(context.name, context.now, context.today, succeeded=True)
    alerts = [alert for alert in result.alerts if alert.check != "refused_file"]
    return [str(rejection.error) for rejection in result.rejected], alerts


def read_values(project, period, column="score", role="periods"):
    """Return the sorted non-null values of `column` in the period's current partitions."""
    with open_job(project) as context:
        engine, partitions = context.engine, context.store.loads.list_partitions(context.name, role=role)
        relations = [engine.get_relation(partition.table) for partition in partitions if partition.period == period]
        rows = [row for relation in relations for row in engine.fetch_rows(f"SELECT {column} FROM {relation}")]
    return sorted(value for (value,) in rows if value is not None)


def follow_advice(project, text):
    """Apply the first `monitor loads` command in `text`."""
    (options,) = re.search(r"monitor loads((?: --\w+ \d+)+)", text).groups()
    for action, load_id in re.findall(r"--(\w+) (\d+)", options):
        getattr(project.monitor, action)(int(load_id))
