"""Pruning: deleting the customer rows that no result still needs."""

import itertools
from collections.abc import Container, Mapping

from monitor.config import ModelConfig
from monitor.core.periods import iterate_periods
from monitor.core.windows import get_window_span
from monitor.ingestion.context import ModelContext
from monitor.ingestion.tables import cleanup_staging_tables
from monitor.pipeline.inputs import PeriodInputs, list_period_inputs
from monitor.schemas.commands import PruneResult
from monitor.store.results import MeasurementState, ResultRepository, ResultState


def find_first_retained_period(results: ResultRepository, model: str, period_count: int) -> str | None:
    """Return the oldest of the newest `period_count` evaluated periods."""
    retained = list(results.get_result_states(model))[-period_count:]
    return retained[0] if retained else None


def prune_rows(context: ModelContext, before: str | None) -> PruneResult:
    """Delete superseded rows, and those of the periods before `before`. The file shrinks when it is compacted."""
    store, name, engines = context.store, context.name, {"duckdb", context.model.engine}
    measurements, results = store.results.get_measurement_states(name), store.results.get_result_states(name)
    expired, kept, pooled_periods = [], {}, _list_pooled_periods(context.model, results)
    for inputs in list_period_inputs(store, context.name, context.model, context.today):
        if before is None or inputs.period >= before:
            break
        if reason := _find_reason_to_keep(inputs, measurements.get(inputs.period), results.get(inputs.period), engines):
            kept[inputs.period] = reason
        elif inputs.period in pooled_periods and not inputs.pruned:
            kept[inputs.period] = "a window that is not final pools it"
        else:
            expired.append(inputs)

    current = [partition for inputs in expired for partition in inputs.partitions if not partition.pruned]
    superseded = [
        partition
        for partition in store.loads.list_partitions(context.name, superseded=True)
        if partition.superseded and not partition.pruned and partition.engine in engines
    ]
    with cleanup_staging_tables(context), store.transaction():
        store.loads.mark_pruned([*current, *superseded])
        for inputs in expired:
            store.results.waive_measurement(name, inputs.period, inputs.fingerprint)
    # Rows that were loaded before a change of engine are in the store's own file.
    for table in set(store.engine.list_tables()) - store.loads.list_tables():
        store.engine.drop_table(table)
    row_count = sum(partition.row_count for partition in (*current, *superseded))
    return PruneResult(tuple(sorted({partition.period for partition in current})), row_count, kept)


def _list_pooled_periods(model: ModelConfig, results: Mapping[str, ResultState]) -> set[str]:
    """Return the periods in a window of the next period, or of one that awaits outcomes."""
    if not results:
        return set()
    _, next_period = itertools.islice(iterate_periods(max(results)), 2)
    unfinished = [next_period, *(period for period, state in results.items() if state.status.awaits_outcomes)]
    spans = (get_window_span(window, period) for period in unfinished for window in model.windows)
    return {period for span in spans for period in span.periods}


def _find_reason_to_keep(
    inputs: PeriodInputs,
    measurement: MeasurementState | None,
    result: ResultState | None,
    reachable_engines: Container[str],
) -> str | None:
    if not measurement or not result or (inputs.is_measurable and measurement.fingerprint != inputs.fingerprint):
        return "not evaluated yet"
    if result.status.awaits_outcomes and not inputs.pruned:
        return "outcomes are awaited"
    if any(not partition.pruned and partition.engine not in reachable_engines for partition in inputs.partitions):
        return "held by another engine"
    return None
