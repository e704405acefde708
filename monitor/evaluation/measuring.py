"""Measurement of one outcome of a period's stored rows, against the baseline's spec."""

from collections.abc import Sequence
from dataclasses import replace

from monitor.core.bins import CategoryBins
from monitor.core.columns import ELIGIBLE_COLUMN
from monitor.engines import aggregation, classes, counting
from monitor.engines.dataset import Dataset
from monitor.engines.grouping import has_counts_as_weights
from monitor.engines.protocol import NO_LATE_OUTCOMES, Engine, LateOutcomes, Partition
from monitor.engines.sketches import add_id_counts
from monitor.evaluation.grades import add_grades, add_probability
from monitor.evaluation.measurement import measure_summary
from monitor.evaluation.samples import complete_class_sample, estimate_clustering, open_sample, select_untreated
from monitor.metrics.families import BinomialFamily
from monitor.metrics.sketches import build_sketch
from monitor.schemas.measurement import BaselineSpec, Histogram, Measurement, MetricOptions, Sketch
from monitor.schemas.sample import MetricEstimate, RowCounts, SampleMetrics, SourceFile
from monitor.tasks import get_task


def measure_period(
    engine: Engine,
    spec: BaselineSpec,
    scores: Sequence[Partition],
    outcomes: LateOutcomes = NO_LATE_OUTCOMES,
    files: Sequence[SourceFile] = (),
) -> Measurement:
    """Measure one outcome of one period in the bins of `spec`. `files` are the sources of the partitions."""
    with open_sample(engine, spec, scores, outcomes) as (dataset, row_counts):
        measurement = measure_dataset(dataset, spec, replace(row_counts, files=tuple(files)))
        if spec.options.classes:
            return replace(measurement, sketch=_build_class_sketch(dataset, spec.options))
        return replace(measurement, sketch=add_id_counts(measurement.sketch, dataset, measurement.sample))


def measure_dataset(all_rows: Dataset, spec: BaselineSpec, row_counts: RowCounts) -> Measurement:
    family, dataset = get_task(spec.options.task).family, select_population(all_rows, spec)
    untreated, treatment = select_untreated(dataset)
    population = controls = aggregation.summarize_dataset(dataset, spec, family)
    if treatment:
        controls = aggregation.summarize_dataset(untreated, replace(spec, companions=()), family)
    clustering = estimate_clustering(untreated, controls.counts, spec.options)
    eligible = None
    if row_counts.ineligible and spec.has_ineligible_rows:
        eligible = counting.count_scores(dataset.filter_eligible())
    row_counts = replace(row_counts, treatment=treatment.weights.treatment if treatment else None)
    measurement = measure_summary(population, spec, row_counts, controls, clustering, eligible)
    measurement = replace(
        measurement,
        sample=complete_class_sample(measurement.sample, dataset, spec.options),
        features={name: _withhold_new_categories(dataset, name, each) for name, each in measurement.features.items()},
        has_counts_as_weights=has_counts_as_weights(dataset),
        approval_rate=_estimate_approval_rate(all_rows),
        treatment_effects=treatment.compute_effects(spec.options) if treatment else (),
    )
    measurement = add_grades(measurement, untreated, spec, clustering)
    return add_probability(measurement, untreated, controls.counts, spec, clustering)


def select_population(dataset: Dataset, spec: BaselineSpec) -> Dataset:
    """Return the rows on which drift is measured: like the test sample, with or without the ineligible ones."""
    return dataset if spec.has_ineligible_rows else dataset.filter_eligible()


def _estimate_approval_rate(dataset: Dataset) -> MetricEstimate | None:
    if ELIGIBLE_COLUMN not in dataset.columns:
        return None
    counts = counting.count_scores(dataset.assign_columns(score="0", outcome=f"CAST({ELIGIBLE_COLUMN} AS INTEGER)"))
    return BinomialFamily().estimate_mean(counts) if len(counts.score) else None


def _build_class_sketch(dataset: Dataset, options: MetricOptions) -> Sketch:
    """Sketch the first class's probability. A few predicted labels can repeat by chance, so they get no sketch."""
    if not options.class_columns:
        return Sketch()
    rows = classes.select_class(dataset, options, 0).assign_columns(outcome="CAST(NULL AS INTEGER)")
    sketch = build_sketch(counting.count_scores(rows), BinomialFamily())
    return add_id_counts(sketch, rows, SampleMetrics(rows=0, labelled=0, events=None, metrics={}))


def _withhold_new_categories(dataset: Dataset, feature: str, histogram: Histogram) -> Histogram:
    """Remove the names of new categories with too few customers. Their rows still count in `new_rows`."""
    if not (names := histogram.new_categories):
        return histogram
    withheld = aggregation.find_labels_with_few_customers(dataset, CategoryBins(feature, names))
    return replace(histogram, new_categories=tuple(name for name in names if name not in withheld))
