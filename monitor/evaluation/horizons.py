"""Measurement of a model's further outcomes. Each is measured from the same stored rows as the model's own."""

from collections.abc import Sequence
from dataclasses import replace

from monitor.config import ModelConfig
from monitor.core.columns import get_horizon_column
from monitor.engines import views
from monitor.engines.protocol import Engine, LateOutcomes, Partition, PeriodRows
from monitor.errors import InputError
from monitor.evaluation.fitting import fit_baseline
from monitor.evaluation.measuring import measure_period
from monitor.metrics import METRICS
from monitor.schemas.measurement import BaselineProfile, ColumnSchema, Measurement
from monitor.schemas.sample import SourceFile

# From this relative change of a primary metric or of the mean outcome, a horizon's features are counted too.
_MIN_DIAGNOSED_CHANGE = 0.08


def fit_with_horizons(
    engine: Engine,
    model: ModelConfig,
    version: int,
    schema: ColumnSchema,
    partitions: Sequence[tuple[Partition, SourceFile]],
) -> BaselineProfile:
    """Return the result of `fit_baseline`, with a profile of the test sample for each of the model's horizons."""
    baseline, horizons = fit_baseline(engine, model, version, schema, partitions), {}
    test, files = zip(*((partition, file) for partition, file in partitions if file.role == "test"), strict=True)
    for name in model.horizons:
        settings = model.select_horizon(name).model_copy(update={"fold": None})
        column = get_horizon_column(settings.outcome, settings.event)
        samples = list(zip(views.select_outcome(engine, test, column), files, strict=True))
        try:
            profile = fit_baseline(engine, settings, version, schema, samples, feature_bins=baseline.spec.features)
        except InputError as error:
            raise InputError(
                error.source, error.problem, error.hint, location=f"column {settings.outcome!r}"
            ) from error
        horizons[name] = replace(profile, outcome_column=column, files=())
    return replace(baseline, horizons=horizons)


def measure_with_horizons(engine: Engine, baseline: BaselineProfile, rows: PeriodRows) -> Measurement:
    """Measure a period's own outcome and those of its horizons against `baseline`."""
    measurement = measure_period(engine, baseline.spec, rows.scores, rows.get_outcomes(""), rows.files)
    horizons = {
        name: _measure_horizon(engine, profile, rows.scores, rows.get_outcomes(name))
        for name, profile in baseline.horizons.items()
    }
    sketch = replace(measurement.sketch, horizons={name: horizon.sketch for name, horizon in horizons.items()})
    return replace(measurement, horizons=horizons, sketch=sketch)


def _measure_horizon(
    engine: Engine, baseline: BaselineProfile, scores: Sequence[Partition], outcomes: LateOutcomes
) -> Measurement:
    """Only a diagnosis needs a horizon's features, so they are not scanned again while its figures hold."""
    scores = views.select_outcome(engine, scores, baseline.outcome_column)
    measurement = measure_period(
        engine, baseline.spec, views.select_core_columns(engine, scores, baseline.spec), outcomes
    )
    if baseline.spec.features and _needs_diagnosis(measurement, baseline.test):
        return measure_period(engine, baseline.spec, scores, outcomes)
    return measurement


def _needs_diagnosis(period: Measurement, baseline: Measurement) -> bool:
    changes = []
    for name, estimate in period.sample.metrics.items():
        if METRICS[name].primary and estimate.value is not None and (reference := baseline.sample.get_value(name)):
            changes.append((estimate.value / reference - 1) * (-1 if METRICS[name].better == "higher" else 1))
    # A mean outcome that is off by two standard errors and a material share.
    excess, expected = abs(sum(period.score.observed) - sum(period.score.expected)), abs(sum(period.score.expected))
    is_level_off = excess > max(2 * sum(period.score.variance) ** 0.5, _MIN_DIAGNOSED_CHANGE * expected)
    return is_level_off or max(changes, default=0.0) >= _MIN_DIAGNOSED_CHANGE
