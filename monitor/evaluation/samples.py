"""The metrics of a dataset, allowing for treated customers, recurring customers and several classes."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from monitor.core.summary import ScoreCounts
from monitor.engines import classes, counting
from monitor.engines.clusters import fetch_clustered_rows
from monitor.engines.dataset import Dataset, open_dataset
from monitor.engines.protocol import NO_LATE_OUTCOMES, Engine, LateOutcomes, Partition
from monitor.evaluation.classes import add_class_rankings
from monitor.metrics.clustering import INDEPENDENT_ROWS, Clustering
from monitor.metrics.registry import METRICS
from monitor.metrics.treatment import ControlWeights, compute_control_weights
from monitor.metrics.treatment_effect import compute_treatment_effects
from monitor.schemas.groups import TreatmentEffect
from monitor.schemas.measurement import BaselineSpec, MetricOptions
from monitor.schemas.sample import RowCounts, SampleMetrics
from monitor.tasks import get_task

# Fewer repeated ids than this share of the rarer class's rows have no material effect on a variance.
_MIN_REPEATED_SHARE = 0.02


@dataclass(frozen=True)
class Campaign:
    """The eligible rows of a sample, by whether they were treated."""

    treated: ScoreCounts
    untreated: ScoreCounts

    @cached_property
    def weights(self) -> ControlWeights:
        return compute_control_weights(self.treated, self.untreated)

    def compute_effects(self, options: MetricOptions) -> tuple[TreatmentEffect, ...]:
        return compute_treatment_effects(self.treated, self.untreated, get_task(options.task).family, options.sign)


@contextmanager
def open_sample(
    engine: Engine, spec: BaselineSpec, scores: Sequence[Partition], outcomes: LateOutcomes = NO_LATE_OUTCOMES
) -> Iterator[tuple[Dataset, RowCounts]]:
    """Yield the usable rows of a sample and its row counts, with any classes as their indexes in `spec`."""
    with open_dataset(engine, scores, outcomes, spec.missing_score_codes) as (dataset, row_counts):
        yield classes.index_classes(dataset, spec.options), row_counts


def measure_sample(dataset: Dataset, options: MetricOptions, only: Collection[str] | None = None) -> SampleMetrics:
    """Compute the metrics of the untreated rows, with intervals that allow for customers with several rows.

    `dataset.repeated_id_count` must be set, as by `open_dataset`. See `Task.compute_sample` for `only`.
    """
    untreated, _ = select_untreated(dataset)
    sample = compute_clustered_sample(untreated, counting.count_scores(untreated), options, only)
    return complete_class_sample(sample, dataset, options)


def select_untreated(dataset: Dataset) -> tuple[Dataset, Campaign | None]:
    """Return the rows on which performance is measured: the untreated, reweighted to represent all rows."""
    if "treated" not in dataset.columns:
        return dataset, None
    treated_counts = counting.count_scores(dataset.filter_eligible().filter_rows("treated"))
    if not len(treated_counts.score):
        return dataset, None
    untreated = dataset.filter_rows("NOT treated")
    campaign = Campaign(treated_counts, counting.count_scores(untreated.filter_eligible()))
    return untreated.reweight_rows(campaign.weights.cuts, campaign.weights.factors), campaign


def estimate_clustering(dataset: Dataset, counts: ScoreCounts, options: MetricOptions) -> Clustering:
    """Return the design effects of `dataset`, whose totals are `counts`. Without repeated ids, this runs no query."""
    if not dataset.repeated_id_count:
        return INDEPENDENT_ROWS
    if options.classes:
        # One design effect, that of the error rate, serves all metrics of the confusion matrix.
        errors = classes.select_errors(dataset)
        design_effect = estimate_clustering(errors, counting.count_scores(errors), MetricOptions()).design_effect
        return Clustering(design_effect, {"accuracy": design_effect})
    task, labelled = get_task(options.task), counts.select_labelled()
    minority_class, minority_count = None, labelled.row_count.sum()
    if task.has_events:
        minority_count, minority_class = min((labelled.row_count[labelled.outcome == y].sum(), y) for y in (0, 1))
    if not minority_count or dataset.repeated_id_count < _MIN_REPEATED_SHARE * minority_count:
        return INDEPENDENT_ROWS
    rows = fetch_clustered_rows(dataset, labelled.row_count.sum(), minority_count, minority_class)
    return Clustering.from_rows(
        rows, labelled, options, task.family.is_continuous, lambda cells: task.compute_sample(cells, options, METRICS)
    )


def compute_clustered_sample(
    dataset: Dataset, counts: ScoreCounts, options: MetricOptions, only: Collection[str] | None
) -> SampleMetrics:
    clustering = estimate_clustering(dataset, counts, options)
    sample = get_task(options.task).compute_sample(clustering.inflate_counts(counts), options, only)
    return clustering.adjust_sample(sample)


def complete_class_sample(sample: SampleMetrics, dataset: Dataset, options: MetricOptions) -> SampleMetrics:
    return add_class_rankings(
        sample, dataset, options, lambda rows, counts: compute_clustered_sample(rows, counts, MetricOptions(), None)
    )
