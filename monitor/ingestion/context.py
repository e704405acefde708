"""The arguments that ingestion's entry points take."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from monitor.config import Config, ModelConfig
from monitor.core import periods
from monitor.core.progress import ProgressCallback
from monitor.engines.protocol import Engine
from monitor.errors import import_extra
from monitor.schemas.result import OutcomeState
from monitor.store import Store

if TYPE_CHECKING:
    from monitor.engines.spark.engine import SparkEngine


@dataclass(frozen=True)
class EvaluationHistory:
    """What ingestion needs from a model's earlier runs. The caller supplies it, so ingestion reads no results."""

    has_measurements: bool = False
    outcome_states: Mapping[str, OutcomeState] = field(default_factory=dict)  # by evaluated period
    # The number of outcomes that came with a period's scores. Called only if its rows can no longer be read.
    count_inline_outcomes: Callable[[str], int] = lambda period: 0
    horizon_states: Mapping[str, Mapping[str, OutcomeState]] = field(default_factory=dict)  # by horizon and period

    def select_horizon(self, name: str) -> "EvaluationHistory":
        return EvaluationHistory(self.has_measurements, self.horizon_states.get(name, {})) if name else self

    @property
    def complete_periods(self) -> set[str]:
        """The periods that await no outcome of any horizon."""
        all_states = (self.outcome_states, *self.horizon_states.values())
        incomplete = {period for states in all_states for period, state in states.items() if state != "complete"}
        return self.outcome_states.keys() - incomplete

    @property
    def labelled_periods(self) -> set[str]:
        return {period for period, state in self.outcome_states.items() if state != "pending"}


@dataclass(frozen=True)
class ModelContext:
    """One model's settings, store, engine and clock, for the duration of a command."""

    name: str
    config: Config
    store: Store
    now: datetime
    progress: ProgressCallback
    as_of: date | None = None
    spark: Any = None  # the user's SparkSession
    horizon: str = ""
    parent: "ModelContext | None" = None  # for a horizon: the model's own context, whose engine it shares

    @cached_property
    def model(self) -> ModelConfig:
        return self.config.models[self.name].select_horizon(self.horizon)

    def select_horizon(self, name: str) -> "ModelContext":
        """Return the context in which the horizon `name` takes the place of the model's own outcome."""
        return replace(self, horizon=name, parent=self) if name else self

    @property
    def today(self) -> date:
        return self.as_of or self.now.astimezone(ZoneInfo(self.config.timezone)).date()

    @property
    def recorded_date(self) -> date:
        """`today`, capped at the real date: one mistyped `as_of` would make every later run a look back."""
        return min(self.today, self.now.date())

    @cached_property
    def engine(self) -> Engine:
        """The model's engine. It starts on first use, so that an idle run does not wait for it."""
        if self.model.engine == "spark":
            return self.spark_engine
        self.store.engine.set_timezone(self.config.timezone)
        return self.store.engine

    @cached_property
    def spark_engine(self) -> "SparkEngine":
        """The Spark engine. If it starts its own session, that stops when the store closes."""
        if self.parent:
            return self.parent.spark_engine
        for module in ("pyspark", "pyarrow", "sqlglot"):
            import_extra(module, "spark")
        from monitor.engines.spark.engine import open_spark_engine

        return self.store.resources.enter_context(open_spark_engine(self.config, self.spark))

    @cached_property
    def is_look_back(self) -> bool:
        """Whether the model has already been run as of a date after `as_of`."""
        return self.as_of is not None and self.store.runs.has_run_after(self.name, self.as_of)

    def includes_period(self, period: str) -> bool:
        """Return False for a period that starts after `as_of`."""
        return self.as_of is None or periods.get_start_date(period) <= self.as_of

    def report_progress(self, message: str) -> None:
        self.progress(f"{self.name}: {message}")
