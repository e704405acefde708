"""`Monitor`: the models of one config, with their store and their reports."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from monitor.api import outputs
from monitor.api.baselines import list_baseline_entries
from monitor.api.loads import LoadEntry, find_load, list_load_entries
from monitor.api.period_lookup import PeriodLookup, parse_period, parse_span
from monitor.api.pruning import prune_models, validate_retention
from monitor.api.reviews import record_acknowledgement, record_signoff
from monitor.config import read_config
from monitor.core.files import DEFAULT_CONFIG
from monitor.errors import ConfigError, MonitorError, StoreError, UsageError
from monitor.ingestion import restoring
from monitor.ingestion.baselines import adopt_baseline
from monitor.ingestion.context import ModelContext
from monitor.ingestion.service import ingest_dataframe
from monitor.notifications.dispatcher import dispatch_failure_notification
from monitor.pipeline.alerts import get_model_status
from monitor.pipeline.history import read_history
from monitor.pipeline.pack import read_pack, record_pack
from monitor.pipeline.runner import build_failure_alert, run_models
from monitor.schemas.alerts import AlertRecord
from monitor.schemas.audit import Revision, Signoff
from monitor.schemas.commands import BaselineEntry, PruneSummary, RunSummary
from monitor.schemas.report import Notification
from monitor.schemas.result import ResultDocument
from monitor.schemas.status import ModelStatus
from monitor.store import Store, open_store
from monitor.store.lease import RunOverlapError, StoreLease
from monitor.store.runs import LastRun

if TYPE_CHECKING:
    from monitor.api.setup_check import ProbeResult


class Monitor:
    """The models of one config file. Each method opens the store, and closes it before it returns.

    A method's `model` is a name from the config. Where it is optional, the default is every model; a method that
    needs exactly one then requires the config to have only one. A `period` may be in any supported spelling.

    Parameters
    ----------
    config : str or Path, default "config/monitor.toml"
        The config file.
    progress : callable, optional
        Receives a description of each step of long work. It may be called from a worker thread.
    spark : pyspark.sql.SparkSession, optional
        The session for models with ``engine = "spark"``. By default one is found or started.

    Raises
    ------
    MonitorError
        If the config is missing or invalid.

    Examples
    --------
    >>> summary = Monitor("config/monitor.toml").run()  # doctest: +SKIP
    >>> summary.status  # doctest: +SKIP
    'green'
    """

    def __init__(
        self,
        config: str | Path = DEFAULT_CONFIG,
        *,
        progress: Callable[[str], None] = lambda message: None,
        spark: Any = None,
    ) -> None:
        self.config = read_config(Path(config))
        self._progress, self._spark = progress, spark
        for name, model in self.config.models.items():
            if model.checks or any(horizon.checks for horizon in model.horizons.values()):
                from monitor.checks.policy import Policy

                try:
                    Policy.from_model(model)
                except ConfigError as error:
                    raise ConfigError(f"{config}: models.{name}.{error}") from None

    def run(
        self, model: str | list[str] | None = None, *, as_of: date | str | None = None, send: bool = True
    ) -> RunSummary:
        """Load what is new, evaluate it, write the reports and send the notifications. Safe to repeat.

        Parameters
        ----------
        model : str or list of str, optional
        as_of : date or str, optional
            The date to use as today. Periods that begin after it are not evaluated.
        send : bool, default True
            If False, notifications stay queued for the next run that sends.

        Returns
        -------
        RunSummary
            A rejected source or a failed model sets its `failed`, and raises nothing.
        """
        names, today = self.config.select_models(model), _parse_date(as_of)
        try:
            return run_models(self.config, names, as_of=today, send=send, progress=self._progress, spark=self._spark)
        except StoreError as error:
            if send and not isinstance(error, RunOverlapError):
                self.send_failure_notification(names, error)
            raise

    def send_failure_notification(self, models: list[str], error: MonitorError) -> None:
        """Notify the recipients of `models` that a run could not start, without using the store."""
        if self.config.has_channels:
            problems = (build_failure_alert(error),)
            notifications = (Notification(name, "red", problems=problems) for name in models)
            dispatch_failure_notification(self.config, *notifications)

    def check(self, model: str | None = None) -> "list[ProbeResult]":
        """Test the sources, the store and the mail login, without loading or sending anything."""
        from monitor.api.setup_check import check_setup

        return check_setup(self.config, self.config.select_models(model), self._progress, self._spark)

    def get_last_run(self, model: str) -> LastRun | None:
        """Return when the model's latest run started and whether it succeeded; None if it has never run."""
        with self._open_store(read_only=True) as store:
            return store.runs.get_last_run(model)

    def load(
        self,
        model: str,
        frame: Any,
        *,
        period: str | date | None = None,
        role: Literal["periods", "outcomes"] = "periods",
        name: str = "the DataFrame",
    ) -> None:
        """Store a table of scored customers or of outcomes. The next `run` evaluates it.

        Parameters
        ----------
        model : str
        frame : pandas.DataFrame, Arrow table or Spark DataFrame
        period : str or date, optional
            Required unless a column gives each row's period.
        role : {"periods", "outcomes"}, default "periods"
        name : str, optional
            The source's name. The table replaces one that was loaded for the same period under the same name.
        """
        self.config.select_models(model)
        if role not in ("periods", "outcomes"):
            raise UsageError(f'role must be "periods" or "outcomes"; got {role!r}.')
        label = parse_period(self.config.models[model], period) if period else None
        with self._open_store() as store:
            history = read_history(store.results, model)
            ingest_dataframe(self._create_context(store, model), history, frame, name=name, role=role, period=label)

    def status(self, model: str | None = None) -> dict[str, ModelStatus]:
        """Return each model's status, with its periods, unresolved alerts and undelivered notifications."""
        names = self.config.select_models(model)
        with self._open_store(read_only=True) as store:
            return {name: get_model_status(store, name) for name in names}

    def result(
        self, model: str | None = None, period: str | None = None, *, revision: int | None = None
    ) -> ResultDocument:
        """Return a period's result.json as dataclasses.

        Parameters
        ----------
        model : str, optional
        period : str, optional
            By default the newest.
        revision : int, optional
            A number from `history`. By default the newest.
        """
        with self._open_store(read_only=True) as store:
            lookup = self._create_lookup(store, model)
            label = (
                lookup.find_current_period(period) if revision is None else lookup.find_issued_period(period, revision)
            )
            return store.results.get_result(lookup.model_name, label, revision)

    def history(self, model: str | None = None, period: str | None = None) -> list[Revision]:
        """Return the revisions of `period` with their sign-offs, oldest first. The default is the newest period."""
        with self._open_store(read_only=True) as store:
            lookup = self._create_lookup(store, model)
            return store.results.list_revisions(lookup.model_name, lookup.find_issued_period(period))

    def signoff(
        self,
        model: str | None = None,
        period: str | None = None,
        *,
        by: str,
        decision: str,
        revision: int | None = None,
    ) -> Revision:
        """Record a review of a period's current revision, and return that revision.

        Parameters
        ----------
        model : str, optional
        period : str, optional
            By default the newest.
        by, decision : str
            Who reviewed it, and what was decided.
        revision : int, optional
            The revision that was reviewed. If it is not the current one, nothing is signed.
        """
        signoff = Signoff(by.strip(), decision.strip(), datetime.now(UTC))
        with self._open_store() as store:
            lookup = self._create_lookup(store, model)
            signed = record_signoff(store, lookup.model_name, lookup.find_current_period(period), signoff, revision)
        outputs.refresh_pages(self.config, lookup.model_name, self._progress)
        return signed

    def alerts(self, model: str | None = None, *, resolved: bool = False) -> list[AlertRecord]:
        """Return the unresolved alerts with their history; with `resolved`, the resolved ones too."""
        names = self.config.select_models(model)
        with self._open_store(read_only=True) as store:
            return [record for name in names for record in store.alerts.list_alerts(name, resolved)]

    def acknowledge(self, alert: int, *, by: str, why: str) -> None:
        """Record who has seen an unresolved alert. This changes neither the status nor what is sent.

        Parameters
        ----------
        alert : int
            The alert's id, from `alerts`.
        by, why : str
            Who acknowledges it, and the reason or planned action.
        """
        with self._open_store() as store:
            record = record_acknowledgement(store, self.config.models, alert, by, why)
        outputs.refresh_pages(self.config, record.model, self._progress)

    def baselines(self, model: str | None = None) -> list[BaselineEntry]:
        """Return each model's baseline versions, oldest first."""
        names = self.config.select_models(model)
        with self._open_store(read_only=True) as store:
            return [entry for name in names for entry in list_baseline_entries(store, name)]

    def adopt_baseline(self, model: str | None = None, *, since: str | date) -> None:
        """Make the current baseline files a new version, for the period `since` and all later ones."""
        model = self._select_one_model(model)
        period = parse_period(self.config.models[model], since)
        with self._open_store() as store:
            adopt_baseline(self._create_context(store, model), period)

    def report(
        self,
        model: str | None = None,
        period: str | None = None,
        *,
        out: str | Path | None = None,
        pdf: bool = False,
        revision: int | None = None,
    ) -> list[Path]:
        """Write a period's report, result.json and workbook from the store, and return their paths.

        Parameters
        ----------
        model : str, optional
            By default every model. One that has no result for `period` is named in a logged warning.
        period : str, optional
            By default each model's newest. A longer period than the model's selects each one within it.
        out : str or Path, optional
            The output directory, with subdirectories for several models or periods. By default the period's own.
        pdf : bool, default False
            Whether to write a PDF too.
        revision : int, optional
            A number from `history`, for one model. A signed revision has the trend that was signed.
        """
        with self._open_store(read_only=True) as store:
            if revision is None:
                requests = outputs.read_reports(store, self.config, self.config.select_models(model), period, out)
            else:
                name = self._select_one_model(model)
                requests = [outputs.read_revision(store, self.config, name, period, revision, out)]
        return outputs.write_reports(requests, pdf, self._progress)

    def pack(
        self, period: str, *, model: str | None = None, out: str | Path | None = None, pdf: bool = False
    ) -> list[Path]:
        """Write the committee pack as pack.html and pack.xlsx, record it for the next pack, and return the paths.

        Parameters
        ----------
        period : str
            A quarter, month, week or day, whatever the models' frequencies.
        model : str, optional
        out : str or Path, optional
            The output directory. By default ``pack-PERIOD`` in the reports directory.
        pdf : bool, default False
            Whether to write pack.pdf too.
        """
        names, span = self.config.select_models(model), parse_span(period)
        with self._open_store(read_only=True) as store:
            pack = read_pack(self.config, store, names, span, datetime.now(UTC))
        directory = self.config.resolve_path(self.config.reports) / f"pack-{span}" if out is None else Path(out)
        self._progress(f"writing the pack for {span}")
        paths = outputs.write_pack(pack, directory, pdf)
        with self._open_store() as store:
            record_pack(store, pack)
        return paths

    def export(
        self, model: str | None = None, *, out: str | Path | None = None, format: Literal["csv", "parquet"] = "csv"
    ) -> list[Path]:
        """Write every period's result as tidy tables.

        Parameters
        ----------
        model : str, optional
        out : str or Path, optional
            The output directory. By default ``export`` in the reports directory.
        format : {"csv", "parquet"}, default "csv"

        Returns
        -------
        list of Path
            One file for each table.
        """
        names = self.config.select_models(model)
        with self._open_store(read_only=True) as store:
            results = outputs.read_results(store, names)
        directory = self.config.resolve_path(self.config.reports) / "export" if out is None else Path(out)
        return outputs.write_export(results, directory, format)

    def prune(
        self, model: str | None = None, *, before: str | date | None = None, keep: int | None = None
    ) -> PruneSummary:
        """Delete the customer rows of old periods and of superseded loads, and compact the store.

        Results and baselines stay, and so do the rows of periods whose outcomes are incomplete.

        Parameters
        ----------
        model : str, optional
        before : str or date, optional
            The first period to keep.
        keep : int, optional
            The number of newest periods to keep. Exactly one of `before` and `keep` is required.
        """
        names = self.config.select_models(model)
        validate_retention(before, keep)
        with StoreLease(self.config, self._progress) as lease:
            store = lease.acquire()
            contexts = [self._create_context(store, name) for name in names]
            return prune_models(store, contexts, before, keep, self._progress)

    def loads(self, model: str | None = None) -> list[LoadEntry]:
        """Return each model's loads with their state, oldest first."""
        names = self.config.select_models(model)
        with self._open_store(read_only=True) as store:
            return [entry for name in names for entry in list_load_entries(store, name)]

    def restore(self, load: int) -> None:
        """Make a superseded load current, reload a pruned one, or accept a current one that lost rows.

        `load` is an id from `loads`. The next `run` evaluates the periods that change.
        """
        with self._open_store() as store:
            stored_load = find_load(store, self.config.models, load)
            restoring.restore_load(self._create_context(store, stored_load.model), stored_load)

    def drop(self, load: int) -> None:
        """Withdraw the load with this id. It can be restored until it is pruned."""
        with self._open_store() as store:
            restoring.drop_load(store, find_load(store, self.config.models, load))

    def _open_store(self, read_only: bool = False) -> AbstractContextManager[Store]:
        return open_store(self.config, self._progress, read_only)

    def _create_context(self, store: Store, model: str) -> ModelContext:
        return ModelContext(model, self.config, store, datetime.now(UTC), self._progress, spark=self._spark)

    def _select_one_model(self, model: str | None) -> str:
        names = self.config.select_models(model)
        if len(names) > 1:
            raise UsageError(f"--model is required, since the config has several: {', '.join(names)}.")
        return names[0]

    def _create_lookup(self, store: Store, model: str | None) -> PeriodLookup:
        name = self._select_one_model(model)
        return PeriodLookup(store.results, name, self.config.models[name])


def _parse_date(value: date | str | None) -> date | None:
    if isinstance(value, datetime):
        return value.date()
    try:
        return date.fromisoformat(value) if isinstance(value, str) else value
    except ValueError as error:
        raise UsageError(f"as_of must be a date such as 2026-03-31; got {value!r}.") from error
