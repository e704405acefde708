"""Measurement of the columns `grade` and `probability`, which accompany a binary model's score."""

from dataclasses import replace

from monitor.core import limits
from monitor.core.bins import OTHER_BIN, CategoryBins, MonitoredColumn
from monitor.core.summary import ScoreCounts
from monitor.engines import aggregation, counting, groups, sql
from monitor.engines.dataset import Dataset
from monitor.errors import InputError
from monitor.evaluation.baseline_spec import compute_score_range, fit_category_bins, mark_categories_rare
from monitor.evaluation.samples import compute_clustered_sample, select_untreated
from monitor.metrics import grades
from monitor.metrics.calibration import compute_calibration_table
from monitor.metrics.clustering import Clustering
from monitor.metrics.sample import compute_binary_sample
from monitor.metrics.strata import Strata
from monitor.schemas.groups import GradeMigration
from monitor.schemas.measurement import BaselineSpec, Measurement, MetricOptions
from monitor.schemas.sample import SampleMetrics
from monitor.tasks import get_task

_PROBABILITY_METRICS = ("brier", "log_loss")


def fit_grade_bins(dataset: Dataset, column_name: str, sign: int, source_name: str) -> CategoryBins:
    """Fit a bin for each grade that has enough customers to be named, from the lowest mean risk to the highest."""
    row_counts = aggregation.count_raw_values(dataset, MonitoredColumn(column_name, "category").storage_name)
    if len(row_counts) > limits.MAX_GRADES:
        problem, location = f"it has more than the limit of {limits.MAX_GRADES} grades", f"column {column_name!r}"
        raise InputError(source_name, problem, "Correct the setting grade.", location=location)
    bins = fit_category_bins(column_name, row_counts, min_share=0, max_count=limits.MAX_GRADES)
    bins = mark_categories_rare(bins, aggregation.find_labels_with_few_customers(dataset, bins))
    totals = groups.sum_by_group(dataset, aggregation.build_bin_expression(dataset, bins), len(bins.labels))
    risks = sign * totals.score.sum(axis=1)[:OTHER_BIN] / totals.weight.sum(axis=1)[:OTHER_BIN]
    return replace(bins, common=tuple(label for _, label in sorted(zip(risks.tolist(), bins.common, strict=True))))


def add_grades(measurement: Measurement, dataset: Dataset, spec: BaselineSpec, clustering: Clustering) -> Measurement:
    """Add the grade table, if `spec` and `dataset` have grades. Without `probability`, a score may be one."""
    if spec.grades is None or MonitoredColumn(spec.grades.name, "category").storage_name not in dataset.columns:
        return measurement
    probability = _get_probability_column(dataset, spec) or "NULL"
    if spec.probability is None and measurement.score_range and measurement.score_range.is_probability:
        probability = "score" if spec.options.sign > 0 else "(1 - score)"
    eligible, labels = dataset.filter_eligible(), spec.grades.labels
    totals = groups.sum_by_group(
        eligible, aggregation.build_bin_expression(eligible, spec.grades), len(labels), probability
    )
    return replace(measurement, grades=grades.build_grade_table(labels, totals, clustering.design_effect))


def add_probability(
    measurement: Measurement, dataset: Dataset, counts: ScoreCounts, spec: BaselineSpec, clustering: Clustering
) -> Measurement:
    """Add the calibration table, test and metrics of the column `probability`. `counts` are those of `dataset`."""
    if (column := _get_probability_column(dataset, spec)) is None:
        return measurement
    eligible, bins = dataset.filter_eligible(), spec.score
    bin_index = sql.build_step_expression("score", bins.cuts, bins.bin_index_by_interval)
    totals = groups.sum_by_group(eligible, bin_index, len(bins.labels), column)
    (test,) = grades.compare_probabilities(totals.pool_groups(), clustering.design_effect)
    measurement = replace(measurement, probability=test)
    if not measurement.sample.labelled:
        return measurement
    strata = Strata.from_counts(clustering.inflate_counts(counts), get_task(spec.options.task).family, bins.cuts)
    probability_counts = clustering.inflate_counts(counting.count_scores(_select_probabilities(eligible, column)))
    metrics = compute_binary_sample(probability_counts, MetricOptions(), _PROBABILITY_METRICS).metrics
    return replace(
        measurement,
        sample=replace(measurement.sample, metrics=measurement.sample.metrics | metrics),
        calibration=compute_calibration_table(
            strata, compute_score_range(counts), spec, grades.compute_mean_probabilities(totals)
        ),
    )


def add_probability_metrics(sample: SampleMetrics, dataset: Dataset, spec: BaselineSpec) -> SampleMetrics:
    """Add the metrics of the column `probability` to `sample`, which is the result of `measure_sample(dataset)`."""
    if (column := _get_probability_column(dataset, spec)) is None or not sample.labelled:
        return sample
    scored = _select_probabilities(select_untreated(dataset)[0].filter_eligible(), column)
    measured = compute_clustered_sample(scored, counting.count_scores(scored), MetricOptions(), _PROBABILITY_METRICS)
    return replace(sample, metrics=sample.metrics | measured.metrics)


def measure_migration(
    previous_period: str, previous: Dataset, current: Dataset, bins: CategoryBins
) -> GradeMigration | None:
    """Return how the grades of recurring customers changed; None if too few recur."""
    before, after = ((dataset, aggregation.build_bin_expression(dataset, bins)) for dataset in (previous, current))
    return grades.build_migration(
        previous_period, bins.common, groups.count_transitions(before, after, len(bins.common))
    )


def _select_probabilities(dataset: Dataset, column: str) -> Dataset:
    """Return the labelled rows that have a probability, with it as their score."""
    return dataset.assign_columns(score=column).filter_rows("score IS NOT NULL AND outcome IS NOT NULL")


def _get_probability_column(dataset: Dataset, spec: BaselineSpec) -> str | None:
    column = spec.probability and MonitoredColumn(spec.probability, "number").storage_name
    return column if column in dataset.columns else None
