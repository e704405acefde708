"""One run: update each model under the store's lock, then render and send without it.

A model's failure becomes an alert, and does not stop the other models.
"""

import functools
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any

from monitor.alerts.deadlines import Deadlines
from monitor.alerts.overdue import find_overdue_deliveries
from monitor.config import Config
from monitor.errors import ErrorText, MonitorError, format_stack_trace, wrap_unexpected_error
from monitor.ingestion.context import ModelContext
from monitor.ingestion.service import ingest_sources
from monitor.notifications.dispatcher import dispatch_notifications
from monitor.pipeline import planner, publishing
from monitor.pipeline.alerts import get_model_status, list_open_problems, reconcile_alerts
from monitor.pipeline.executor import execute_steps
from monitor.pipeline.history import read_history
from monitor.pipeline.inputs import PeriodInputs, build_blocked_alerts, list_period_inputs
from monitor.pipeline.pages import publish_pages
from monitor.pipeline.pooling import PoolingStep, needs_pooling, plan_pooling
from monitor.pipeline.revisions import RevisionLog
from monitor.pipeline.steps import MeasurementStep, ReportStep
from monitor.schemas.commands import ModelRunResult, RunSummary
from monitor.schemas.result import Alert, get_worst_status
from monitor.store import Store
from monitor.store.connection import translate_store_errors
from monitor.store.lease import StoreLease

log = logging.getLogger("monitor")

_FAILURE_CHECK = "job_failed"
# Each concurrent measurement holds its own summary in memory, so only small periods are measured in pairs.
_MAX_CONCURRENT_ROWS = 2_000_000
# The store is opened again for each batch, and a batch's results and pages are in memory together.
_REPORT_BATCH_SIZE = 64


@dataclass
class _ModelRun:
    """The state of one model's run."""

    started_at: datetime
    recorded_date: date
    is_look_back: bool
    loaded: Sequence[str] = ()
    evaluated: Sequence[str] = ()
    rejections: list[ErrorText] = field(default_factory=list)
    failure: MonitorError | None = None

    def to_result(self) -> ModelRunResult:
        errors = (ErrorText.from_error(self.failure), *self.rejections) if self.failure else tuple(self.rejections)
        return ModelRunResult(tuple(self.loaded), tuple(self.evaluated), errors, self.is_look_back)


def run_models(
    config: Config,
    models: Sequence[str],
    *,
    as_of: date | None,
    send: bool,
    progress: Callable[[str], None],
    spark: Any,
) -> RunSummary:
    """Load, measure, evaluate and publish what is stale for `models`, and with `send`, deliver their notifications."""
    with StoreLease(config, progress) as lease:
        runs = {
            name: _update_model(ModelContext(name, config, lease.acquire(), datetime.now(UTC), progress, as_of, spark))
            for name in models
        }
        _publish_reports(config, lease, runs, progress)
        for name, run in runs.items():
            _record_run(config, lease.acquire(), name, run)
        sent_count = dispatch_notifications(config, lease, models, progress) if send else 0
        statuses = {name: get_model_status(lease.acquire(), name) for name in models}
        page_errors = publish_pages(config, lease)

    for name, run in runs.items():
        run.failure = run.failure or page_errors.get(name)
    results = {name: runs[name].to_result() for name in models}
    has_undelivered = send and any(status.undelivered for status in statuses.values())
    return RunSummary(
        status=get_worst_status(status.status for status in statuses.values()),
        failed=has_undelivered or any(result.errors for result in results.values()),
        models=statuses,
        work=results,
        sent=sent_count,
        index=publishing.get_index_path(config),
    )


def build_failure_alert(error: MonitorError) -> Alert:
    return Alert(_FAILURE_CHECK, "red", "the job failed, so the model is not being watched", error.redacted_message)


def _update_model(context: ModelContext) -> _ModelRun:
    """Load a model's new sources, and bring its measurements, results, alerts and outbox up to date."""
    run = _ModelRun(context.now, context.recorded_date, context.is_look_back)
    try:
        with translate_store_errors(context.store.path):
            ingestion = ingest_sources(context, read_history(context.store.results, context.name))
            run.loaded = ingestion.loaded
            run.rejections = [ErrorText.from_error(source.error, prefix="refused ") for source in ingestion.rejected]
            all_inputs = list_period_inputs(context.store, context.name, context.model, context.today)
            problems = [*ingestion.alerts, *_measure_periods(context, all_inputs)]
            run.evaluated = _evaluate_periods(context, all_inputs, problems, ingestion.alerts_by_period)
    except Exception as error:
        run.failure = _to_monitor_error(context.name, error)
    return run


def _measure_periods(context: ModelContext, all_inputs: Sequence[PeriodInputs]) -> list[Alert]:
    """Measure the stale periods. Return alerts for those that cannot be measured, which keep their measurement."""
    plan = planner.plan_measurements(context, all_inputs)
    for period in plan.withdrawn:
        _withdraw_period(context.config, context.store, context.name, period)
    _execute_measurements(context, plan.steps)
    if needs_pooling(context.model):
        _execute_measurements(context, list(plan_pooling(context, all_inputs)))
    return build_blocked_alerts(plan.blocked)


def _execute_measurements(context: ModelContext, steps: Sequence[MeasurementStep | PoolingStep]) -> None:
    if not steps:
        return
    column_count = max(len(scores.columns) for step in steps for scores in step.inputs.scores)
    is_small = max(step.row_count for step in steps) <= _MAX_CONCURRENT_ROWS
    is_concurrent = context.engine.configure_memory(column_count) and is_small
    execute_steps(
        steps,
        functools.partial(_begin_write, context.store),
        batch_size=2 if is_concurrent else 1,
        is_concurrent=is_concurrent,
        before_compute=context.engine.release_memory,
    )


def _withdraw_period(config: Config, store: Store, model: str, period: str) -> None:
    """Remove a period whose rows were dropped or belong to another. Its revisions stay."""
    publishing.remove_report_files(publishing.get_report_directory(config, model, period))
    with store.transaction():
        store.results.delete_period(model, period)
        store.pooled.delete_measurement(model, period)
        store.arrivals.delete_arrivals(model, period)
        store.outbox.delete_notified_status(model, period)


def _evaluate_periods(
    context: ModelContext,
    all_inputs: Sequence[PeriodInputs],
    problems: Sequence[Alert],
    problems_by_period: dict[str, list[Alert]],
) -> list[str]:
    """Save the new results with their alerts and notifications, in one transaction. Return the revised periods."""
    store, model, revisions = context.store, context.name, RevisionLog()
    deadlines = {
        name: Deadlines(context.model.select_horizon(name), store.arrivals.list_arrivals(model, name))
        for name in ("", *context.model.horizons)
    }
    with store.transaction():
        steps = planner.plan_evaluations(context, all_inputs, deadlines, problems_by_period, revisions)
        execute_steps(steps, lambda: nullcontext(store))
        # A run as of an earlier date must not resolve today's alerts, or notify anybody.
        if not context.is_look_back:
            statuses = store.results.list_statuses(model)
            first_run_date = store.runs.get_first_date(model) or context.today
            own_deadlines = deadlines.pop("")
            overdue = find_overdue_deliveries(
                own_deadlines, statuses, problems_by_period, first_run_date, context.today, deadlines
            )
            # An earlier failure stays open until the reports are written, or it would be sent again by every run.
            failures = [alert for alert in list_open_problems(store.alerts, model) if alert.check == _FAILURE_CHECK]
            all_problems = [*problems, *overdue, *failures]
            reconcile_alerts(context.config, store, model, all_problems, revisions.causes, context.now)
    return list(revisions.causes)


def _publish_reports(
    config: Config, lease: StoreLease, runs: dict[str, _ModelRun], progress: Callable[[str], None]
) -> None:
    def record_failure(step: ReportStep, error: Exception) -> None:
        run = runs[step.model_name]
        run.failure = run.failure or _to_monitor_error(step.model_name, error)

    execute_steps(
        planner.plan_reports(config, lease, [name for name, run in runs.items() if run.failure is None], progress),
        lambda: _begin_write(lease.acquire()),
        batch_size=_REPORT_BATCH_SIZE,
        before_compute=lease.release,
        on_error=record_failure,
    )


def _record_run(config: Config, store: Store, model: str, run: _ModelRun) -> None:
    """Record the end of a model's run, and open or resolve its `job_failed` alert."""
    with store.transaction():
        open_problems = list_open_problems(store.alerts, model)
        # A failed run has not read every source, so it cannot resolve their problems.
        problems = [alert for alert in open_problems if alert.check != _FAILURE_CHECK]
        problems += [build_failure_alert(run.failure)] if run.failure else []
        if (run.failure or problems != open_problems) and not run.is_look_back:
            reconcile_alerts(config, store, model, problems, {}, run.started_at)
        store.runs.record_run(model, run.started_at, run.recorded_date, succeeded=not (run.failure or run.rejections))


@contextmanager
def _begin_write(store: Store) -> Iterator[Store]:
    with store.transaction():
        yield store


def _to_monitor_error(model: str, error: Exception) -> MonitorError:
    """Return `error` as one that has a redacted message. An unexpected one is also logged."""
    if isinstance(error, MonitorError):
        return error
    log.error("%s: the job failed unexpectedly: %s", model, format_stack_trace(error))
    return wrap_unexpected_error(error)
