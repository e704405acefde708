"""Fitting a baseline on its stored rows: the spec from the test sample, and the metrics of every sample."""

from collections.abc import Sequence
from dataclasses import replace

from monitor.config import ModelConfig
from monitor.core import limits
from monitor.core.bins import Bins, CategoryBins, MonitoredColumn
from monitor.engines import aggregation, classes, counting
from monitor.engines.dataset import Dataset, count_shared_ids, open_dataset
from monitor.engines.protocol import Engine, Partition
from monitor.errors import InputError
from monitor.evaluation import baseline_spec
from monitor.evaluation.companions import add_companions
from monitor.evaluation.grades import fit_grade_bins
from monitor.evaluation.measuring import measure_dataset, select_population
from monitor.evaluation.samples import (
    compute_clustered_sample,
    estimate_clustering,
    measure_sample,
    open_sample,
    select_untreated,
)
from monitor.metrics.registry import list_key_metrics
from monitor.schemas.measurement import BaselineProfile, BaselineSpec, ColumnSchema, MetricOptions
from monitor.schemas.sample import MetricEstimate, SampleMetrics, SourceFile
from monitor.tasks import get_task


def fit_baseline(
    engine: Engine,
    model: ModelConfig,
    version: int,
    schema: ColumnSchema,
    partitions: Sequence[tuple[Partition, SourceFile]],
    feature_bins: tuple[Bins, ...] | None = None,
) -> BaselineProfile:
    """Fit a `BaselineSpec` on the test sample, and measure every baseline sample with it.

    With `feature_bins` from another outcome of the same rows, the features are not fitted again.
    Raises `InputError` if the test sample cannot be a baseline.
    """
    test, train, validation = (
        [partition for partition, file in partitions if file.role == role] for role in ("test", "train", "validation")
    )
    source_name = next(file.name for _, file in partitions if file.role == "test")
    missing_codes = model.get_binning(model.score_column).special
    with open_dataset(engine, test, missing_score_codes=missing_codes) as (dataset, row_counts):
        dataset = classes.index_classes(dataset, baseline_spec.get_metric_options(model, schema.classes))
        spec = _fit_spec(dataset, model, schema, source_name, feature_bins)
        spec = replace(spec, has_ineligible_rows=row_counts.ineligible >= limits.MIN_DISCLOSED_ROWS)
        measurement = measure_dataset(dataset, spec, row_counts)
        if feature_bins is None:
            spec, measurement = add_companions(select_population(dataset, spec), spec, measurement)
        folds = _measure_folds(dataset, model.fold, spec.options, source_name) if model.fold else {}
    return BaselineProfile(
        spec=spec,
        test=measurement,
        version=version,
        train=_compute_sample_metrics(engine, train, spec),
        validation=_compute_sample_metrics(engine, validation, spec),
        folds=folds,
        # With cross-validation, every customer is in both samples by design.
        shared_ids=0 if model.fold else count_shared_ids(engine, train, test),
        files=tuple(file for _, file in partitions),
    )


def _fit_spec(
    dataset: Dataset, model: ModelConfig, schema: ColumnSchema, source_name: str, feature_bins: tuple[Bins, ...] | None
) -> BaselineSpec:
    untreated, treatment = select_untreated(dataset)
    counts = counting.count_scores(untreated)
    clustering = estimate_clustering(untreated, counts, baseline_spec.get_metric_options(model, schema.classes))
    spec = baseline_spec.fit_score_spec(clustering.inflate_counts(counts), model, schema.classes)
    if defect := get_task(model.task).find_baseline_defect(spec):
        raise InputError(source_name, *defect)
    if not len(counts.select_labelled().score):
        raise InputError(source_name, "it has no rows with both a score and an outcome", "Export it again.")
    if treatment and not treatment.weights.treatment.has_control_group:
        hint = "Use a sample from before the campaign, or one with a random untreated holdout."
        raise InputError(source_name, "its treated customers have no control group", hint)
    if feature_bins is None:
        feature_bins = tuple(_fit_feature_bins(dataset, feature, model, source_name) for feature in schema.features)
    return replace(
        spec,
        options=replace(spec.options, predictors=model.predictors or len(feature_bins) or None),
        features=feature_bins,
        segments=tuple(_fit_category_bins(dataset, name, source_name) for name in model.segments),
        challengers=model.challengers,
        grades=fit_grade_bins(dataset, model.grade, spec.options.sign, source_name) if model.grade else None,
        probability=model.probability,
    )


def _fit_feature_bins(dataset: Dataset, feature: MonitoredColumn, model: ModelConfig, source_name: str) -> Bins:
    if feature.kind == "category":
        return _fit_category_bins(dataset, feature.name, source_name)
    values = counting.count_values(dataset, feature.storage_name)
    return baseline_spec.fit_numeric_bins(feature.name, values, model.get_binning(feature.name))


def _fit_category_bins(dataset: Dataset, column_name: str, source_name: str) -> CategoryBins:
    row_counts = aggregation.count_raw_values(dataset, MonitoredColumn(column_name, "category").storage_name)
    if len(row_counts) > limits.MAX_CATEGORIES:
        problem = f"it has more than the limit of {limits.MAX_CATEGORIES:,} categories"
        raise InputError(source_name, problem, "Group its values, or leave it out.", location=f"column {column_name!r}")
    bins = baseline_spec.fit_category_bins(column_name, row_counts)
    return baseline_spec.mark_categories_rare(bins, aggregation.find_labels_with_few_customers(dataset, bins))


def _measure_folds(
    dataset: Dataset, column_name: str, options: MetricOptions, source_name: str
) -> dict[str, dict[str, MetricEstimate]]:
    bins = _fit_category_bins(dataset, column_name, source_name)
    counts_by_fold = aggregation.count_scores_by_category(dataset, bins)
    # Sorting by length first puts fold 2 before fold 10.
    folds = sorted(counts_by_fold.keys() & set(bins.common), key=lambda fold: (len(fold), fold))
    return {
        fold: compute_clustered_sample(
            aggregation.filter_category(dataset, bins, fold), counts_by_fold[fold], options, list_key_metrics()
        ).metrics
        for fold in folds
    }


def _compute_sample_metrics(
    engine: Engine, partitions: Sequence[Partition], spec: BaselineSpec
) -> SampleMetrics | None:
    if not partitions:
        return None
    with open_sample(engine, spec, partitions) as (dataset, _):
        return measure_sample(dataset, spec.options)
