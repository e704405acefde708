"""`monitor check`: testing a set-up as a run would use it, without storing or sending anything."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, Literal

from monitor.config import Config
from monitor.core import formatting
from monitor.core.progress import ProgressCallback
from monitor.errors import ErrorText, MonitorError
from monitor.ingestion.context import ModelContext
from monitor.ingestion.discovery import PERIOD_ROLES
from monitor.ingestion.dry_run import SourceValidationResult, validate_sources
from monitor.notifications.channels import open_channels
from monitor.store import Store, open_store
from monitor.store.store import reject_lost_store

_NEXT_RUN_COUNT = 3


@dataclass(frozen=True)
class ProbeResult:
    """The result of testing one part of the set-up. A run tolerates a warning."""

    subject: str
    status: Literal["ok", "warning", "failed"]
    detail: str  # an `ErrorText` where it may quote data
    model: str | None = None
    next_runs: tuple[datetime, ...] = ()


def check_setup(config: Config, models: Sequence[str], progress: ProgressCallback, spark: Any) -> list[ProbeResult]:
    """Probe the store, the reports directory, the channels, and the sources and schedule of each of `models`."""
    models_with_baseline: set[str] = set()

    def check_store() -> str:
        path = config.resolve_path(config.store)
        # It is not created here: a store created by an administrator's check would be unreadable to the job's account.
        if not path.exists():
            reject_lost_store(config)
            _check_writable(path.parent)
            return f"{path} can be created"
        with open_store(config, progress) as store:
            models_with_baseline.update(name for name in models if store.baselines.list_versions(name))
        return f"{path} opens"

    results = [
        ProbeResult("config", "ok", f"valid, with {formatting.format_quantity(len(config.models), 'model')}"),
        _run_probe("store", check_store),
        _run_probe("reports", lambda: _check_writable(config.resolve_path(config.reports))),
        *_probe_channels(config, progress),
    ]
    with _open_temporary_store(config) as (temporary_config, store):
        for name in models:
            context = ModelContext(name, temporary_config, store, datetime.now(UTC), progress, spark=spark)
            for validation in validate_sources(context):
                results += _describe_validation(config, name, validation, name in models_with_baseline)
            results.append(_probe_schedule(config, name, context.now))
    return results


def _run_probe(subject: str, check: Callable[[], str]) -> ProbeResult:
    try:
        return ProbeResult(subject, "ok", check())
    except MonitorError as error:
        return ProbeResult(subject, "failed", ErrorText.from_error(error))


def _check_writable(directory: Path) -> str:
    try:
        nearest_existing = next(path for path in (directory, *directory.parents) if path.exists())
        TemporaryFile(dir=nearest_existing).close()
    except OSError as error:
        raise MonitorError(f"Cannot write in {directory}: {error.strerror}. Check the path and permissions.") from error
    return f"{directory} can be written"


@contextmanager
def _open_temporary_store(config: Config) -> Iterator[tuple[Config, Store]]:
    """Yield an empty store and its config, so that reading the sources does not lock the real store."""
    with TemporaryDirectory() as directory:
        paths = {"store": Path(directory) / "check.duckdb", "reports": Path(directory)}
        temporary_config = config.model_copy(update=paths)
        with open_store(temporary_config) as store:
            yield temporary_config, store


def _probe_channels(config: Config, progress: ProgressCallback) -> Iterator[ProbeResult]:
    with open_channels(config) as channels:
        if not channels:
            yield ProbeResult("notices", "warning", "nobody is notified of an alert. Add [email] or [[webhooks]].")
        for channel in channels:
            progress(f"testing {channel.name}")
            try:
                channel.test_connection()
            except MonitorError as error:
                yield ProbeResult("notices", "failed", ErrorText.from_error(error, prefix=f"{channel.name}: "))
            else:
                yield ProbeResult("notices", "ok", f"{channel.name} is ready")
    if config.email and (mail_directory := config.email.folder):
        yield _run_probe("notices", lambda: _check_writable(config.resolve_path(mail_directory)))


def _describe_validation(
    config: Config, model: str, validation: SourceValidationResult, has_baseline: bool
) -> Iterator[ProbeResult]:
    role, periods = validation.role, sorted(validation.periods)
    if validation.source_count:
        totals = (
            formatting.format_quantity(validation.source_count, "source"),
            formatting.format_quantity(validation.row_count, "row"),
            " to ".join(dict.fromkeys(periods[:1] + periods[-1:])),
        )
        horizon = validation.horizon and f"for the horizon {validation.horizon}"
        yield ProbeResult(role, "ok", ", ".join(filter(None, (*totals, horizon))), model)
    for error in validation.errors:
        yield ProbeResult(role, "failed", ErrorText.from_error(error), model)
    sources_by_columns: dict[tuple[str, ...], list[str]] = {}
    for source_name, missing_names in validation.missing_columns.items():
        sources_by_columns.setdefault(tuple(missing_names), []).append(source_name)
    for columns, source_names in sources_by_columns.items():
        subject = f"{formatting.format_list(source_names, 3)} {'lacks' if len(source_names) == 1 else 'lack'}"
        detail = f"{subject} {formatting.format_list(columns)}, which the test sample has."
        yield ProbeResult(role, "warning", detail, model)
    if not validation.source_count and not validation.errors:
        settings = config.models[model].select_horizon(validation.horizon)
        problem = f"nothing is at {', '.join(getattr(settings, role))}"
        if validation.inapplicable_count:
            yield ProbeResult(role, "ok", f"no source has the column {settings.outcome!r} yet", model)
        elif role in PERIOD_ROLES:
            yield ProbeResult(role, "warning", f"{problem} yet.", model)
        elif has_baseline:
            yield ProbeResult(role, "warning", f"{problem}, so the stored baseline stays in use.", model)
        else:
            yield ProbeResult(role, "failed", f"{problem}. Relative paths start at {config.directory}.", model)


def _probe_schedule(config: Config, model: str, now: datetime) -> ProbeResult:
    next_runs = [config.get_next_run(model, now)]
    while len(next_runs) < _NEXT_RUN_COUNT:
        next_runs.append(config.get_next_run(model, next_runs[-1]))
    times = ", ".join(f"{run:%a %Y-%m-%d %H:%M}" for run in next_runs)
    return ProbeResult("schedule", "ok", f"next runs {times} ({config.timezone})", model, tuple(next_runs))
