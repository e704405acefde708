"""The steps of a run. Each imports its heavy libraries in `compute`, so that an idle run loads none."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path

from monitor.config import ModelConfig
from monitor.core.files import write_atomically
from monitor.engines.protocol import Engine
from monitor.pipeline.inputs import PeriodInputs
from monitor.pipeline.publishing import render_report_files
from monitor.pipeline.revisions import RevisionLog
from monitor.schemas.measurement import BaselineProfile, Measurement, PooledMeasurement, Sketch
from monitor.schemas.report import ReportContext, ReportData, TrendPoint
from monitor.schemas.result import Alert, ResultDocument
from monitor.store import Store


@dataclass(frozen=True)
class MeasurementStep:
    """Aggregate a period's stored rows, and compute its figures."""

    model_name: str
    inputs: PeriodInputs
    baselines: Mapping[str | None, BaselineProfile]  # by model version
    engine: Engine
    arrival_date: date
    report_progress: Callable[[str], None]

    @property
    def fingerprint(self) -> str:
        return self.inputs.fingerprint

    @property
    def row_count(self) -> int:
        return self.inputs.row_count

    def compute(self) -> Measurement:
        from monitor.evaluation.model_versions import measure_versions

        self.report_progress(f"measuring {self.inputs.period}")
        measurement = measure_versions(self.engine, self.inputs.rows, self.inputs.versions, self.baselines)
        return replace(
            measurement, profile_keys={label: key for label, key in self.inputs.profile_keys.items() if label}
        )

    def commit(self, store: Store, output: Measurement) -> None:
        period, profile_key = self.inputs.period, self.inputs.profile_key
        store.results.save_measurement(
            self.model_name, period, output, fingerprint=self.fingerprint, profile_key=profile_key
        )
        for horizon, each in {"": output, **output.horizons}.items():
            store.arrivals.record_arrival(self.model_name, period, self.arrival_date, each.row_counts.coverage, horizon)


@dataclass(frozen=True)
class EvaluationStep:
    """Run the checks and the diagnosis on a period's measurement, and issue its result."""

    model_name: str
    fingerprint: str
    period: str
    model: ModelConfig
    measurement: Measurement
    pooled: PooledMeasurement | None
    baselines: Mapping[str | None, BaselineProfile]  # by model version
    windows_closed: Mapping[str, bool | None]  # by horizon
    is_period_open: bool
    earlier: Sequence[TrendPoint]
    earlier_sketches: Mapping[str, Sketch]
    problems: Sequence[Alert]
    previous: ResultDocument | None
    revisions: RevisionLog
    now: datetime

    def compute(self) -> ResultDocument:
        from monitor.evaluation.composition import PeriodEvaluator

        evaluator = PeriodEvaluator(
            self.model_name,
            self.period,
            self.model,
            windows_closed=self.windows_closed,
            is_period_open=self.is_period_open,
            earlier=self.earlier,
            earlier_sketches=self.earlier_sketches,
            problems=self.problems,
        )
        return evaluator.evaluate(self.measurement, self.baselines, self.pooled)

    def commit(self, store: Store, output: ResultDocument) -> None:
        store.results.save_status(self.model_name, output, self.fingerprint)
        self.revisions.save_revision(store, self.model_name, self.previous, output, self.now)


@dataclass(frozen=True)
class ReportStep:
    """Render a period's report and result.json."""

    model_name: str
    fingerprint: str
    report: ReportData
    context: ReportContext
    directory: Path
    file_names: Sequence[str]  # those that are stale
    report_progress: Callable[[str], None]

    def compute(self) -> dict[str, bytes]:
        self.report_progress(f"{self.model_name}: writing the report for {self.report.result.period}")
        return render_report_files(self.report, self.context)

    def commit(self, store: Store, output: dict[str, bytes]) -> None:
        period = self.report.result.period
        # The store was not locked during rendering. If another run has revised the period, that run publishes it.
        if store.results.get_result_fingerprint(self.model_name, period) == self.fingerprint:
            for name in self.file_names:
                write_atomically(self.directory / name, output[name])
            store.results.mark_published(self.model_name, period)
