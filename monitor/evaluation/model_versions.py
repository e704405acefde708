"""Measurement by model version: each version's rows of a period against its own rows of the test sample."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from monitor.config import ModelConfig
from monitor.core import limits
from monitor.core.model_versions import VersionRows, get_version_order, group_versions
from monitor.core.serialization import compute_digest
from monitor.engines import views
from monitor.engines.dataset import build_union, merge_column_types, open_dataset
from monitor.engines.protocol import Engine, Partition, PeriodRows
from monitor.errors import InputError
from monitor.evaluation.horizons import fit_with_horizons, measure_with_horizons
from monitor.schemas.measurement import BaselineProfile, ColumnSchema, Measurement
from monitor.schemas.sample import RowCounts, SourceFile

Samples = Sequence[tuple[Partition, SourceFile]]


def split_samples(engine: Engine, samples: Samples, known_labels: Sequence[str] = ()) -> dict[str, Samples]:
    """Return the baseline's partitions for each version that the test sample has, the oldest first."""
    labels = group_versions((each.model_versions for each, file in samples if file.role == "test"), known_labels)
    spellings = group_versions((partition.model_versions for partition, _ in samples), labels)
    return {
        label: [
            (view, replace(file, rows=sum(partition.model_versions.get(value, 0) for value in spellings[label])))
            for partition, file in samples
            for view in views.select_version(engine, [partition], spellings[label])
        ]
        for label in sorted(labels, key=get_version_order)
    }


def digest_samples(engine: Engine, samples: Samples) -> str:
    """Return a digest of each role's scores and outcomes, which does not depend on the files that hold them."""
    digests = []
    for role in sorted({file.role for _, file in samples}):
        partitions = [partition for partition, file in samples if file.role == role]
        column_types = merge_column_types(partitions)
        columns = {name: column_types[name] for name in ("score", "outcome")}
        digests.append((role, engine.compute_fingerprint(build_union(engine, partitions, columns), list(columns))))
    return compute_digest(digests)


def fit_model_version(
    engine: Engine, model: ModelConfig, version: int, schema: ColumnSchema, samples: Samples, label: str
) -> BaselineProfile:
    """Fit the baseline of the model version `label` on its `samples`. It omits the features that they lack."""
    columns = merge_column_types([partition for partition, file in samples if file.role == "test"])
    schema = replace(schema, features=tuple(each for each in schema.features if each.storage_name in columns))
    try:
        return replace(fit_with_horizons(engine, model, version, schema, samples), model_version=label)
    except InputError as error:
        location = ", ".join(filter(None, [f"model version {label!r}", error.location]))
        raise InputError(error.source, error.problem, error.hint, location=location) from error


def measure_versions(
    engine: Engine, rows: PeriodRows, versions: Sequence[VersionRows], baselines: Mapping[str | None, BaselineProfile]
) -> Measurement:
    """Measure the first of a period's `versions`, and add the others as its `other_versions`.

    The first one gets the row counts of the whole period and its features, so that data and drift alert only once.
    `baselines` are by model version; without any `versions`, there is one for None.
    """
    if not versions:
        return measure_with_horizons(engine, baselines[None], rows)
    main, *others = versions
    if not others:
        return _measure_version(engine, rows, main, baselines[main.baseline_label])

    def measure_own_rows(version: VersionRows, scores: Sequence[Partition]) -> Measurement:
        own_rows = replace(rows, scores=views.select_version(engine, scores, version.raw_values), files=())
        return _measure_version(engine, own_rows, version, baselines[version.baseline_label])

    baseline = baselines[main.baseline_label]
    core_scores = views.select_core_columns(engine, rows.scores, baseline.spec)
    row_counts = _count_period_rows(engine, replace(rows, scores=core_scores), baseline)
    measurement = _replace_row_counts(measure_own_rows(main, rows.scores), lambda horizon, _: row_counts[horizon])
    other_versions = {
        # The other outcomes are those of the other versions' customers.
        version.label: _replace_row_counts(
            measure_own_rows(version, core_scores), lambda _, own: replace(own, unmatched_outcomes=0)
        )
        for version in others
    }
    disclosed = {label: each for label, each in other_versions.items() if each.sample.rows >= limits.MIN_DISCLOSED_ROWS}
    return replace(measurement, other_versions=disclosed)


def _measure_version(engine: Engine, rows: PeriodRows, version: VersionRows, baseline: BaselineProfile) -> Measurement:
    if version.label != version.baseline_label:
        baseline = _remove_score_level(baseline)
    measurement = measure_with_horizons(engine, baseline, rows)

    def set_labels(each: Measurement) -> Measurement:
        return replace(each, model_version=version.label, baseline_model_version=version.baseline_label)

    horizons = {name: set_labels(horizon) for name, horizon in measurement.horizons.items()}
    return replace(set_labels(measurement), horizons=horizons)


def _remove_score_level(baseline: BaselineProfile) -> BaselineProfile:
    """Remove what holds only on the scale of the baseline's own scores: its calibrator, associations and cut-off."""
    spec = replace(baseline.spec, calibrator=None, companions=(), options=replace(baseline.spec.options, cutoff=None))
    horizons = {name: _remove_score_level(profile) for name, profile in baseline.horizons.items()}
    return replace(baseline, spec=spec, horizons=horizons)


def _count_period_rows(engine: Engine, rows: PeriodRows, baseline: BaselineProfile) -> dict[str, RowCounts]:
    """Return the row counts of the whole period by horizon, where an empty name is the model's own outcome."""
    row_counts = {}
    for name, profile in {"": baseline, **baseline.horizons}.items():
        scores = views.select_outcome(engine, rows.scores, profile.outcome_column)
        with open_dataset(engine, scores, rows.get_outcomes(name), profile.spec.missing_score_codes) as (_, counts):
            row_counts[name] = counts if name else replace(counts, files=tuple(rows.files))
    return row_counts


def _replace_row_counts(measurement: Measurement, select: Callable[[str, RowCounts], RowCounts]) -> Measurement:
    """Replace the row counts of `measurement` and of its horizons by `select` of the horizon and its own counts."""

    def replace_own(horizon: str, own: Measurement) -> Measurement:
        return replace(own, row_counts=replace(select(horizon, own.row_counts), treatment=own.row_counts.treatment))

    horizons: Mapping[str, Measurement] = measurement.horizons
    return replace(
        replace_own("", measurement), horizons={name: replace_own(name, horizons[name]) for name in horizons}
    )
