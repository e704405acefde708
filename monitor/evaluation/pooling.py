"""Measurement across periods, from their stored rows: pooled windows, and the migration between grades."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from monitor.core import limits
from monitor.core.bins import MonitoredColumn
from monitor.core.model_versions import VersionRows
from monitor.engines import views
from monitor.engines.dataset import join_outcomes
from monitor.engines.protocol import Engine, Partition, PeriodRows
from monitor.evaluation.grades import add_probability_metrics, measure_migration
from monitor.evaluation.samples import measure_sample, open_sample
from monitor.schemas.groups import GradeMigration
from monitor.schemas.measurement import BaselineProfile, BaselineSpec, WindowMeasurement
from monitor.schemas.sample import SampleMetrics


def select_version_rows(
    engine: Engine, rows: PeriodRows, versions: Sequence[VersionRows], label: str | None
) -> PeriodRows:
    """Return the rows of the model version `label`, which is among the period's `versions` if it has several."""
    if len(versions) < 2:
        return rows
    raw_values = next(version.raw_values for version in versions if version.label == label)
    return replace(rows, scores=views.select_version(engine, rows.scores, raw_values))


def measure_windows(
    engine: Engine,
    baseline: BaselineProfile,
    rows: Mapping[str, PeriodRows],
    periods_by_window: Mapping[str, tuple[str, ...]],
    outcome_counts: Mapping[str, Mapping[str, int]],
) -> dict[str, WindowMeasurement]:
    """Compute the exact metrics of each window's rows. Windows with the same periods are computed once.

    Parameters
    ----------
    engine, baseline
    rows
        The stored rows by period.
    periods_by_window
        The periods that each window pools.
    outcome_counts
        By period and then by horizon, where an empty name is the model's own outcome. A horizon is measured if the
        window's last period has outcomes. A period with too few to disclose is omitted, since subtracting one window
        from the next would reveal them.
    """
    profiles = {"": baseline, **baseline.horizons}

    def measure_window(periods: tuple[str, ...]) -> WindowMeasurement:
        samples = {}
        for horizon, count in outcome_counts[periods[-1]].items():
            if count >= limits.MIN_DISCLOSED_ROWS:
                members = [
                    rows[period]
                    for period in periods
                    if not 0 < outcome_counts[period].get(horizon, 0) < limits.MIN_DISCLOSED_ROWS
                ]
                samples[horizon] = _measure_union(engine, profiles[horizon], members, horizon)
        return WindowMeasurement(periods, samples)

    measurements = {periods: measure_window(periods) for periods in set(periods_by_window.values())}
    return {window: measurements[periods] for window, periods in periods_by_window.items()}


def measure_grade_migration(
    engine: Engine, spec: BaselineSpec, previous_period: str, previous: PeriodRows, current: PeriodRows
) -> GradeMigration | None:
    """Return how the grades of the customers in both periods changed; None if that cannot be told."""
    if spec.grades is None:
        return None
    column = MonitoredColumn(spec.grades.name, "category").storage_name
    partitions = [*previous.scores, *current.scores]
    if not all({"id", column} <= partition.columns.keys() for partition in partitions):
        return None
    before, after = views.unite_samples(engine, [previous.scores, current.scores], ["id", column])
    return measure_migration(previous_period, before, after, spec.grades)


def _measure_union(
    engine: Engine, baseline: BaselineProfile, members: Sequence[PeriodRows], horizon: str
) -> SampleMetrics:
    with ExitStack() as stack:
        partitions = [stack.enter_context(_join_period(engine, baseline, rows, horizon)) for rows in members]
        dataset, _ = stack.enter_context(open_sample(engine, baseline.spec, partitions))
        return add_probability_metrics(measure_sample(dataset, baseline.spec.options), dataset, baseline.spec)


@contextmanager
def _join_period(engine: Engine, baseline: BaselineProfile, rows: PeriodRows, horizon: str) -> Iterator[Partition]:
    """Yield one period's core columns with its outcomes, which are joined before pooling because ids recur."""
    scores = views.select_outcome(engine, rows.scores, baseline.outcome_column)
    scores = views.select_core_columns(engine, scores, baseline.spec)
    with join_outcomes(engine, scores, rows.get_outcomes(horizon)) as (joined, _):
        yield joined
