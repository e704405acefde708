"""Runs each model on its cron schedule, until SIGTERM or SIGINT."""

import logging
import signal
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.memory import MemoryJobStore
from apscheduler.schedulers.blocking import BlockingScheduler
from apscheduler.triggers.base import BaseTrigger

from monitor.api.monitor import Monitor
from monitor.config import Config
from monitor.core.formatting import format_list, to_single_line
from monitor.errors import ConfigError, MonitorError, format_redacted, format_stack_trace, wrap_unexpected_error
from monitor.schemas.commands import RunSummary

log = logging.getLogger("monitor")

_HEARTBEAT_SECONDS = 0.5
# The delay doubles with each consecutive failure.
_INITIAL_RETRY_DELAY, _MAX_RETRY_DELAY = timedelta(minutes=5), timedelta(days=1)
# Aliases of an executor and a job store each. Only control jobs change the schedule, so that needs no lock.
_RUNS, _CONTROL = "default", "control"
# The id of the one job that runs all models, where they share a digest. Any other job has its model's name as id.
_DIGEST_JOB_ID = "all models"


class CronTrigger(BaseTrigger):  # type: ignore[misc]
    """Models' cron schedules. APScheduler's own trigger numbers weekdays from Monday, and fires twice as DST ends."""

    def __init__(self, config: Config, *models: str) -> None:
        self._config, self._models = config, models

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        # Counting from `now` coalesces any number of missed runs into one.
        return min(self._config.get_next_run(model, after=now).astimezone(UTC) for model in self._models)


def needs_catch_up_run(monitor: Monitor, model: str, now: datetime) -> bool:
    """Return whether `model` has never run, missed a run, last failed, or has an undelivered notification.

    The store decides, since APScheduler keeps no record of the runs that it missed while the process was down.
    """
    try:
        last_run, status = monitor.get_last_run(model), monitor.status(model)[model]
    except MonitorError:
        return True
    if last_run is None or not last_run.succeeded or status.undelivered:
        return True
    return monitor.config.get_next_run(model, after=last_run.started_at) <= now


class Schedule:
    """Runs the models of a config on their schedules, one at a time. The store is locked only during a run.

    With ``digest = true``, the models that are due share one run, and so one message.

    Parameters
    ----------
    config : str or Path
        The config file. It is reloaded when it changes.
    initial_retry_delay : timedelta, default 5 minutes
        The delay before a failed run is retried. It doubles with each consecutive failure, up to a day.
    """

    def __init__(self, config: str | Path, initial_retry_delay: timedelta = _INITIAL_RETRY_DELAY) -> None:
        self._config_path, self._initial_retry_delay = Path(config).absolute(), initial_retry_delay
        self._config_mtime = self._read_config_mtime()
        self._monitor = Monitor(self._config_path)  # always has the last valid config
        self._retry_delays: dict[str, timedelta] = {}  # by job id, the delay after its next failure
        # Not a threading.Event: a signal handler could deadlock on its lock.
        self._is_stopping = False
        self._run_executor = ThreadPoolExecutor(1)
        self._scheduler = BlockingScheduler(
            executors={_RUNS: self._run_executor, _CONTROL: ThreadPoolExecutor(1)},
            jobstores={_RUNS: MemoryJobStore(), _CONTROL: MemoryJobStore()},
            job_defaults={"coalesce": True, "max_instances": 1, "misfire_grace_time": None},
            timezone=UTC,
        )

    def serve(self) -> None:
        """Block until SIGTERM or SIGINT, then wait for the current run to finish. Call it on the main thread."""
        with ExitStack() as stack:
            for signal_number in (signal.SIGTERM, signal.SIGINT):
                stack.callback(signal.signal, signal_number, signal.signal(signal_number, self._request_stop))
            # APScheduler logs every heartbeat, and warns of each run that it skips because the last is unfinished.
            scheduler_log = logging.getLogger("apscheduler")
            stack.callback(scheduler_log.setLevel, scheduler_log.level)
            scheduler_log.setLevel(logging.ERROR)

            self._schedule_models()
            # The heartbeat also makes APScheduler read the clock after a suspend, during which its timer is stopped.
            self._scheduler.add_job(
                self._handle_heartbeat, "interval", seconds=_HEARTBEAT_SECONDS, executor=_CONTROL, jobstore=_CONTROL
            )
            self._scheduler.start()
            log.info("stopping after the current run")
            self._run_executor.shutdown(wait=True)

    def _request_stop(self, *_: object) -> None:
        self._is_stopping = True

    def _handle_heartbeat(self) -> None:
        if self._is_stopping:
            # With wait=True, APScheduler would hold the lock that the current run needs to add its control job.
            self._scheduler.shutdown(wait=False)
        elif (mtime := self._read_config_mtime()) != self._config_mtime:
            self._config_mtime = mtime
            self._reload_config()

    def _read_config_mtime(self) -> int | None:
        with suppress(OSError):
            return self._config_path.stat().st_mtime_ns
        return None

    def _reload_config(self) -> None:
        try:
            self._monitor = Monitor(self._config_path)
        except MonitorError as error:
            log.error("runs will fail until the config is fixed: %s", format_redacted(error))
            return
        log.info("the config has changed")
        self._schedule_models()

    def _schedule_models(self) -> None:
        self._scheduler.remove_all_jobs(_RUNS)
        config = self._monitor.config
        jobs = {model: [model] for model in config.models}
        if config.email and config.email.digest:
            jobs = {_DIGEST_JOB_ID: list(config.models)}
        for job_id, models in jobs.items():
            now, trigger = datetime.now(UTC), CronTrigger(config, *models)
            if any(needs_catch_up_run(self._monitor, model, now) for model in models):
                run_time = now
                log.info("%s: catching up now", job_id)
            else:
                run_time = trigger.get_next_fire_time(None, now)
                self._log_next_run(job_id, run_time)
            self._scheduler.add_job(self._execute_job, trigger, [job_id, models], id=job_id, next_run_time=run_time)

    def _reschedule_job(self, job_id: str, succeeded: bool) -> None:
        """Retry a failed run early, so that a monthly schedule does not turn a short outage into a month's delay."""
        if (job := self._scheduler.get_job(job_id, _RUNS)) is None:
            return
        if succeeded:
            self._retry_delays.pop(job_id, None)
        else:
            delay = self._retry_delays.get(job_id, self._initial_retry_delay)
            self._retry_delays[job_id] = min(2 * delay, _MAX_RETRY_DELAY)
            job.modify(next_run_time=min(job.next_run_time, datetime.now(UTC) + delay))
        self._log_next_run(job_id, job.next_run_time)

    def _execute_job(self, job_id: str, models: list[str]) -> None:
        remaining, succeeded = models, True
        # APScheduler skips a job that is still running, so a model that becomes due meanwhile is run here.
        while due := self._list_due(remaining, is_shared_job=len(models) > 1):
            succeeded &= self._run_models(due)
            remaining = [model for model in remaining if model not in due]
        if not self._is_stopping:
            self._scheduler.add_job(
                self._reschedule_job, args=[job_id, succeeded], executor=_CONTROL, jobstore=_CONTROL
            )

    def _list_due(self, models: list[str], is_shared_job: bool) -> list[str]:
        """Return those of a job's `models` to run now. A shared job fires on the schedule of any of them."""
        monitor, now = self._monitor, datetime.now(UTC)
        # While the job was queued behind another, a stop may have been requested or a model removed.
        configured = [model for model in models if model in monitor.config.models and not self._is_stopping]
        return [model for model in configured if not is_shared_job or needs_catch_up_run(monitor, model, now)]

    def _run_models(self, models: list[str]) -> bool:
        """Run `models`, log the outcome, and return whether all succeeded."""
        names = format_list(models)
        log.info("%s: run started", names)
        try:
            summary = Monitor(self._config_path).run(models)
        except MonitorError as error:
            log.error("%s: run failed: %s", names, format_redacted(error))
            # `Monitor.run` sends the notification of any other MonitorError itself.
            unreported_error: MonitorError | None = error if isinstance(error, ConfigError) else None
        except Exception as error:
            log.error("%s: run failed unexpectedly: %s", names, format_stack_trace(error))
            unreported_error = wrap_unexpected_error(error)
        else:
            _log_run_summary(names, summary)
            return not summary.failed
        # Outside the handlers: APScheduler would log an exception from here with the message of its context.
        if unreported_error:
            self._monitor.send_failure_notification(models, unreported_error)
        return False

    def _log_next_run(self, job_id: str, run_time: datetime) -> None:
        local_time = run_time.astimezone(ZoneInfo(self._monitor.config.timezone))
        log.info("%s: next run at %s", job_id, f"{local_time:%Y-%m-%d %H:%M %Z}")


def _log_run_summary(names: str, summary: RunSummary) -> None:
    for model, status in summary.models.items():
        for error in summary.work[model].errors:
            log.error("%s: %s", model, to_single_line(format_redacted(error)))
        for description in status.undelivered:
            log.error("%s: undelivered: %s", model, to_single_line(description))
        for description in status.rejected_recipients:
            log.warning("%s: no longer retried: %s", model, to_single_line(description))
    evaluated_count = sum(len(result.evaluated) for result in summary.work.values())
    worst = next(status for status in summary.models.values() if status.status == summary.status)
    state = f"{worst.model}: {worst.summary}" if len(summary.models) > 1 else worst.summary
    log.info("%s: run finished: %d evaluated, %d sent. %s", names, evaluated_count, summary.sent, state)
