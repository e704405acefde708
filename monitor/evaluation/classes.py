"""The figures of a multiclass sample that need probabilities: each class's ranking, macro AUC and log loss."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from monitor.core.summary import ScoreCounts
from monitor.engines import classes, counting, sql
from monitor.engines.dataset import Dataset
from monitor.metrics.multiclass import average_aucs
from monitor.metrics.strata import compute_quantiles
from monitor.metrics.uncertainty import build_normal_interval
from monitor.schemas.measurement import MetricOptions
from monitor.schemas.sample import MetricEstimate, SampleMetrics

# Within the blocks between these quantiles of each side's scores, a row's influence on an AUC is taken as constant.
_BLOCK_LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])


def add_class_rankings(
    sample: SampleMetrics,
    dataset: Dataset,
    options: MetricOptions,
    compute_binary_sample: Callable[[Dataset, ScoreCounts], SampleMetrics],
) -> SampleMetrics:
    """Complete the `sample` of an indexed `dataset`. It is returned as it is without probabilities or outcomes.

    One class is counted at a time, so memory does not grow with the number of classes.
    """
    if not (options.class_columns and sample.classes):
        return sample
    class_samples, influences = {}, []
    for index, (label, column) in enumerate(zip(options.classes, classes.list_class_columns(options), strict=True)):
        one_against_rest = classes.select_class(dataset, options, index)
        counts = counting.count_scores(one_against_rest)
        ranking = compute_binary_sample(one_against_rest, counts)
        class_samples[label] = replace(ranking, metrics=ranking.metrics | sample.classes[label].metrics, curves=None)
        if ranking.curves:
            influences.append(_build_influence_sql(counts.select_labelled(), column, index))
    aucs = [each.metrics["auc"] for each in class_samples.values()]
    design_effect = sum(auc.design_effect for auc in aucs) / len(aucs)
    covariance_sum = design_effect * classes.sum_cross_products(dataset, influences) if influences else 0.0
    metrics = {
        "macro_auc": replace(average_aucs(aucs, covariance_sum), design_effect=design_effect),
        "log_loss": _estimate_log_loss(dataset, options, sample.metrics["accuracy"].design_effect),
    }
    return replace(sample, metrics=sample.metrics | metrics, classes=class_samples)


def _estimate_log_loss(dataset: Dataset, options: MetricOptions, design_effect: float) -> MetricEstimate:
    weight, loss_sum, squared_weight, squared_weight_loss, squared_loss = classes.sum_log_losses(dataset, options)
    mean = loss_sum / weight
    variance = (squared_loss - 2 * mean * squared_weight_loss + mean**2 * squared_weight) / weight**2
    return replace(build_normal_interval(mean, variance * design_effect, lower_bound=0), design_effect=design_effect)


def _build_influence_sql(labelled: ScoreCounts, column: str, class_index: int) -> str:
    """Return SQL for a row's influence on the AUC of one class: DeLong's placement value, centred and scaled.

    The AUCs of all classes come from the same rows, and the products of these values give their covariances.
    """
    sides = [labelled.take(labelled.outcome == outcome) for outcome in (1, 0)]
    cuts = np.unique(np.concatenate([compute_quantiles(side, _BLOCK_LEVELS) for side in sides]))
    events, others = (np.bincount(cuts.searchsorted(side.score, "right"), side.weight, len(cuts) + 1) for side in sides)
    event_ranks, other_ranks = ((np.cumsum(weight) - weight / 2) / weight.sum() for weight in (events, others))
    auc = float(events @ other_ranks / events.sum())
    event_sql, other_sql = (
        sql.build_step_expression(column, cuts.tolist(), [sql.format_double(value) for value in influence])
        for influence in ((other_ranks - auc) / events.sum(), (1 - event_ranks - auc) / others.sum())
    )
    return f"CASE WHEN outcome = {class_index} THEN {event_sql} ELSE {other_sql} END"
