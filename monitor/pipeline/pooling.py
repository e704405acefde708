"""The step that measures a period together with earlier ones, and the choice of the periods that it pools."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from monitor.config import ModelConfig
from monitor.core.serialization import compute_digest
from monitor.core.windows import get_window_span
from monitor.engines.protocol import Engine
from monitor.ingestion.context import ModelContext
from monitor.pipeline.inputs import PeriodInputs
from monitor.schemas.measurement import BaselineProfile, PooledMeasurement
from monitor.store import Store


@dataclass(frozen=True)
class PoolingStep:
    """Measure a period's windows, and the migration of its customers since the period before."""

    model_name: str
    fingerprint: str
    inputs: PeriodInputs
    members: Mapping[str, Sequence[PeriodInputs]]  # by window, oldest first
    previous: PeriodInputs | None
    outcome_counts: Mapping[str, Mapping[str, int]]  # by period, then by horizon
    baseline: BaselineProfile
    engine: Engine
    report_progress: Callable[[str], None]

    @property
    def row_count(self) -> int:
        """The number of rows in the longest window."""
        return max(sum(each.row_count for each in members) for members in ([self.inputs], *self.members.values()))

    def compute(self) -> PooledMeasurement:
        from monitor.evaluation import pooling

        inputs, engine, migration = self.inputs, self.engine, None
        self.report_progress(f"pooling {inputs.period}")
        rows = {
            member.period: pooling.select_version_rows(engine, member.rows, member.versions, inputs.model_version)
            for members in self.members.values()
            for member in members
        }
        periods = {window: tuple(member.period for member in members) for window, members in self.members.items()}
        if previous := self.previous:
            migration = pooling.measure_grade_migration(
                engine, self.baseline.spec, previous.period, previous.rows, inputs.rows
            )
        windows = pooling.measure_windows(engine, self.baseline, rows, periods, self.outcome_counts)
        return PooledMeasurement(windows, migration)

    def commit(self, store: Store, output: PooledMeasurement) -> None:
        store.pooled.save_measurement(self.model_name, self.inputs.period, output, self.fingerprint)


def needs_pooling(model: ModelConfig) -> bool:
    return bool(model.windows or (model.grade and model.id))


def plan_pooling(context: ModelContext, all_inputs: Sequence[PeriodInputs]) -> Iterator[PoolingStep]:
    """Yield a step for each measured period whose own measurement, or that of a period it pools, has changed.

    A pruned period keeps its figures. If another one's must be computed again, it pools the periods that remain.
    """
    name, store, model = context.name, context.store, context.model
    states, fingerprints = store.results.get_measurement_states(name), store.pooled.get_fingerprints(name)
    measured = {inputs.period: inputs for inputs in all_inputs if inputs.period in states}
    current = {
        period
        for period, inputs in measured.items()
        if inputs.is_measurable and inputs.fingerprint == states[period].fingerprint
    }

    @functools.cache
    def count_outcomes(period: str) -> dict[str, int]:
        own = store.results.get_measurement(name, period)
        return {horizon: each.sample.labelled for horizon, each in {"": own, **own.horizons}.items()}

    for previous, inputs in zip([None, *measured.values()], measured.values(), strict=False):
        if inputs.period not in current or not context.includes_period(inputs.period):
            continue
        members = {window: _list_members(window, inputs, measured) for window in model.windows}
        previous = previous if model.grade and previous and previous.is_poolable_with(inputs) else None
        sources = {each.period for each in itertools.chain([inputs, previous], *members.values()) if each}
        # Figures from all of the periods stay valid after a prune. Figures from fewer last until the others return.
        fingerprint, complete_fingerprint = (
            compute_digest(model.windows, {period: states[period].fingerprint for period in sorted(periods)})
            for periods in (sources & current, sources)
        )
        if fingerprints.get(inputs.period) in (fingerprint, complete_fingerprint):
            continue
        yield PoolingStep(
            model_name=name,
            fingerprint=fingerprint,
            inputs=inputs,
            members={window: [each for each in members[window] if each.period in current] for window in members},
            previous=previous if previous and previous.period in current else None,
            outcome_counts={period: count_outcomes(period) for period in sources & current},
            baseline=store.baselines.get_profile(inputs.profile_key),
            engine=context.engine,
            report_progress=context.report_progress,
        )


def _list_members(window: str, inputs: PeriodInputs, measured: Mapping[str, PeriodInputs]) -> list[PeriodInputs]:
    """Return the window's periods up to that of `inputs` whose scores come from the same model."""
    periods = (period for period in get_window_span(window, inputs.period).periods if period <= inputs.period)
    return [measured[period] for period in periods if period in measured and measured[period].is_poolable_with(inputs)]
