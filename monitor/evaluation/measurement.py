"""Computation of a sample's `Measurement` from its `Summary`."""

from collections.abc import Collection
from dataclasses import replace

from monitor.core.summary import PairedScoreCounts, ScoreCounts, Summary
from monitor.evaluation.baseline_spec import compute_score_range
from monitor.metrics.challengers import compare_challenger
from monitor.metrics.clustering import INDEPENDENT_ROWS, Clustering
from monitor.metrics.estimates import estimate_metrics
from monitor.metrics.histograms import BandExpectation, build_feature_histogram, build_score_histogram
from monitor.metrics.joint import count_independent_rows, measure_association
from monitor.metrics.registry import list_checked_metrics
from monitor.metrics.sketches import build_sketch
from monitor.metrics.strata import Strata
from monitor.schemas.measurement import BaselineSpec, Measurement, MetricOptions, SegmentMeasurement
from monitor.schemas.sample import ChallengerComparison, MetricEstimate, RowCounts, SampleMetrics
from monitor.tasks import get_task


def measure_summary(
    population: Summary,
    spec: BaselineSpec,
    row_counts: RowCounts,
    untreated: Summary | None = None,
    clustering: Clustering = INDEPENDENT_ROWS,
    eligible: ScoreCounts | None = None,
) -> Measurement:
    """Compute all statistics of one sample.

    Parameters
    ----------
    population : Summary
        All rows. Drift is measured on these.
    spec : BaselineSpec
        The spec with which the summaries were counted.
    row_counts : RowCounts
        Copied to the result.
    untreated : Summary, optional
        If some customers were treated: the other rows, reweighted to represent the population. Performance is
        measured on these. The default is `population`.
    clustering : Clustering, optional
        The design effects of the rows on which performance is measured. Segments and challengers share them.
    eligible : ScoreCounts, optional
        If some rows of `population` cannot have an outcome: the others, for which performance is estimated.

    Returns
    -------
    Measurement
    """
    task, untreated = get_task(spec.options.task), clustering.inflate_summary(untreated or population)
    population_strata, untreated_strata = _build_strata(population.counts, untreated.counts, spec)
    expectation = BandExpectation.from_strata(population_strata, untreated_strata, spec, task.family.has_ordered_scores)
    score_range = compute_score_range(population.counts)
    score = build_score_histogram(population_strata, untreated_strata, spec)
    tables, sample_size = population.companions, count_independent_rows(score, row_counts)
    eligible_strata = population_strata if eligible is None else _build_strata(eligible, eligible, spec)[0]
    return Measurement(
        sample=clustering.adjust_sample(
            _measure_performance(population.counts, untreated.counts, untreated_strata, spec)
        ),
        row_counts=row_counts,
        score=score,
        score_range=score_range,
        flagged=_compute_flagged_share(population.counts, spec.options),
        estimates=_estimate_without_outcomes(eligible_strata, spec),
        eligible_score=None if eligible is None else build_score_histogram(eligible_strata, untreated_strata, spec),
        calibration=task.compute_calibration_table(untreated_strata, score_range, spec),
        features={
            name: build_feature_histogram(counts, untreated.features[name], expectation)
            for name, counts in population.features.items()
        },
        segments={
            column: {
                value: _measure_segment(counts, untreated.segments[column].get(value), spec, clustering)
                for value, counts in segments.items()
            }
            for column, segments in population.segments.items()
        },
        challengers={
            name: _measure_challenger(pairs, spec, clustering) for name, pairs in untreated.challengers.items()
        },
        sketch=build_sketch(population.counts, task.family),
        associations=tuple(
            measure_association(tables[index], sample_size) if index in tables else None
            for index in range(len(spec.companions))
        ),
    )


def _estimate_without_outcomes(strata: Strata, spec: BaselineSpec) -> dict[str, MetricEstimate]:
    calibrator = spec.calibrator
    return estimate_metrics(strata, calibrator, spec.options) if calibrator and calibrator.covariance else {}


def _build_strata(population: ScoreCounts, untreated: ScoreCounts, spec: BaselineSpec) -> tuple[Strata, Strata]:
    family, cuts = get_task(spec.options.task).family, spec.score.cuts + spec.bands
    strata = Strata.from_counts(population, family, cuts)
    return strata, strata if untreated is population else Strata.from_counts(untreated, family, cuts)


def _measure_performance(
    population: ScoreCounts,
    untreated: ScoreCounts,
    untreated_strata: Strata,
    spec: BaselineSpec,
    only: Collection[str] | None = None,
) -> SampleMetrics:
    sample = get_task(spec.options.task).compute_sample(untreated, spec.options, only)
    sample = replace(sample, rows=int(population.row_count.sum()))
    if untreated.weight is population.weight:
        return sample
    # A small control group with few events by chance underestimates both a metric and its standard error. So the
    # standard error is at least the one that the baseline's calibrator predicts for these weights.
    expected = _estimate_without_outcomes(untreated_strata, spec)
    metrics = {
        name: replace(estimate, error=max(estimate.error, expected.get(name, estimate).error))
        for name, estimate in sample.metrics.items()
    }
    return replace(sample, metrics=metrics)


def _measure_segment(
    population: ScoreCounts, untreated: ScoreCounts | None, spec: BaselineSpec, clustering: Clustering
) -> SegmentMeasurement:
    """Measure one segment. `untreated` is None if the segment has too few untreated rows to be summarized."""
    untreated = population.take(slice(0)) if untreated is None else untreated
    population_strata, untreated_strata = _build_strata(population, untreated, spec)
    sample = _measure_performance(population, untreated, untreated_strata, spec, only=list_checked_metrics())
    return SegmentMeasurement(
        clustering.adjust_sample(sample), build_score_histogram(population_strata, untreated_strata, spec)
    )


def _measure_challenger(pairs: PairedScoreCounts, spec: BaselineSpec, clustering: Clustering) -> ChallengerComparison:
    comparison = compare_challenger(pairs, spec.options)
    sample, champion = map(clustering.adjust_sample, (comparison.sample, comparison.champion))
    return replace(comparison, sample=sample, champion=champion)


def _compute_flagged_share(counts: ScoreCounts, options: MetricOptions) -> float | None:
    if options.cutoff is None or not len(counts.score):
        return None
    is_flagged = counts.score * options.sign >= options.signed_threshold
    return float(counts.weight[is_flagged].sum() / counts.weight.sum())
