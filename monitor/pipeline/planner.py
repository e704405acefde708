"""Decides which steps are stale, by comparing the fingerprints of their inputs with the stored ones."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from monitor.alerts.deadlines import Deadlines
from monitor.config import Config
from monitor.core import periods
from monitor.ingestion.baselines import get_effective_config
from monitor.ingestion.context import ModelContext
from monitor.pipeline import publishing
from monitor.pipeline.inputs import PeriodInputs
from monitor.pipeline.overview import read_report, read_report_contexts
from monitor.pipeline.pooling import needs_pooling
from monitor.pipeline.revisions import RevisionLog
from monitor.pipeline.steps import EvaluationStep, MeasurementStep, ReportStep
from monitor.schemas.report import TREND_PERIODS
from monitor.schemas.result import Alert
from monitor.store import fingerprints
from monitor.store.lease import StoreLease


@dataclass(frozen=True)
class MeasurementPlan:
    steps: list[MeasurementStep]
    blocked: list[PeriodInputs]  # stale, but their rows are pruned or were parsed with other settings
    withdrawn: list[str]  # measured periods that no longer have scores


def plan_measurements(context: ModelContext, all_inputs: Sequence[PeriodInputs]) -> MeasurementPlan:
    """Find the periods whose rows, outcomes or baseline have changed since they were measured."""
    name, store = context.name, context.store
    states = store.results.get_measurement_states(name)
    plan = MeasurementPlan([], [], withdrawn=sorted(states.keys() - {inputs.period for inputs in all_inputs}))
    for inputs in all_inputs:
        state = states.get(inputs.period)
        if not context.includes_period(inputs.period) or (state and state.fingerprint == inputs.fingerprint):
            continue
        if inputs.is_measurable:
            baselines = {label: store.baselines.get_profile(each) for label, each in inputs.profile_keys.items()}
            plan.steps.append(
                MeasurementStep(name, inputs, baselines, context.engine, context.recorded_date, context.report_progress)
            )
        elif state is None or state.waived_fingerprint != inputs.fingerprint:
            plan.blocked.append(inputs)
    return plan


def plan_evaluations(
    context: ModelContext,
    all_inputs: Iterable[PeriodInputs],
    deadlines: Mapping[str, Deadlines],
    problems: Mapping[str, Sequence[Alert]],
    revisions: RevisionLog,
) -> Iterator[EvaluationStep]:
    """Yield a step for each period whose measurement, settings, problems or trend have changed, oldest first.

    A step's inputs include the results before it, so it must be committed before the next one is taken.
    `deadlines` are by horizon, starting with the model's own outcome, which has no name.
    """
    name, results = context.name, context.store.results
    states = results.get_result_states(name)
    # Rows that carry their own date can keep arriving until their period ends.
    open_periods = {
        inputs.period
        for inputs in all_inputs
        if context.today < periods.get_end_date(inputs.period) and any(scores.first_day for scores in inputs.scores)
    }
    get_model = functools.cache(
        lambda profile_key: get_effective_config(context.store.baselines, context.model, profile_key)
    )
    get_settings = functools.cache(lambda profile_key: get_model(profile_key).get_result_settings())
    get_sketch = functools.cache(lambda period: results.get_measurement(name, period).sketch)
    pooled_keys = context.store.pooled.get_fingerprints(name) if needs_pooling(context.model) else {}
    period_digests = []
    for period, measured in results.get_measurement_states(name).items():
        if not context.includes_period(period):
            break
        windows_closed = {name: each.is_window_closed(period, context.today) for name, each in deadlines.items()}
        own_closed, *others_closed = windows_closed.values()
        period_problems, pooled_key = problems.get(period, ()), pooled_keys.get(period)
        others = [*others_closed, *filter(None, [pooled_key])]
        period_digests.append(
            fingerprints.compute_period_digest(
                period, measured.fingerprint, own_closed, period_problems, period in open_periods, others
            )
        )
        fingerprint = fingerprints.compute_result_key(get_settings(measured.profile_key), period_digests)
        if period in states and states[period].fingerprint == fingerprint:
            continue
        context.report_progress(f"evaluating {period}")
        # The checks also compare with the same period a year earlier, which for days and weeks precedes the trend.
        history_length = max(TREND_PERIODS - 1, periods.PERIODS_PER_YEAR[periods.get_frequency(period)])
        earlier = results.list_points_before(name, period, history_length)
        measurement = results.get_measurement(name, period)
        profile_keys: list[tuple[str | None, str]] = [*measurement.profile_keys.items()] or [
            (None, measured.profile_key)
        ]
        yield EvaluationStep(
            model_name=name,
            fingerprint=fingerprint,
            period=period,
            model=get_model(measured.profile_key),
            measurement=measurement,
            pooled=context.store.pooled.get_measurement(name, period) if pooled_key else None,
            baselines={label: context.store.baselines.get_profile(each) for label, each in profile_keys},
            windows_closed=windows_closed,
            is_period_open=period in open_periods,
            earlier=earlier,
            earlier_sketches={point.period: get_sketch(point.period) for point in earlier[1 - TREND_PERIODS :]},
            problems=period_problems,
            previous=results.get_result(name, period) if period in states else None,
            revisions=revisions,
            now=context.now,
        )


def plan_reports(
    config: Config, lease: StoreLease, models: Iterable[str], report_progress: Callable[[str], None]
) -> Iterator[ReportStep]:
    """Yield a step for each report that is stale or missing. Each step's data is read only when it is taken."""
    for name in models:
        states = lease.acquire().results.get_result_states(name)
        for period, context in read_report_contexts(lease.acquire(), name).items():
            directory = publishing.get_report_directory(config, name, period)
            if names := publishing.list_stale_report_files(directory, context, states[period].is_published):
                store = lease.acquire()
                # Another run may have revised or withdrawn the period while the store was released.
                if fingerprint := store.results.get_result_fingerprint(name, period):
                    report = read_report(store, name, period, context)
                    yield ReportStep(name, fingerprint, report, context, directory, names, report_progress)
