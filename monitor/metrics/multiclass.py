"""The metrics of a multiclass model. Those of the confusion matrix have intervals from the delta method."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from monitor.core.summary import FloatArray, ScoreCounts
from monitor.metrics.registry import NO_OUTCOMES, ZERO_TO_ONE, MetricRegistry, UndefinedMetricError
from monitor.metrics.uncertainty import build_normal_interval, build_wilson_interval, compute_effective_size
from monitor.schemas.sample import MetricEstimate

NO_PROBABILITIES = "the model gives labels and not probabilities"


@dataclass(frozen=True)
class ClassTable:
    """The labelled rows by actual and predicted class. Each array has shape (n_classes, n_classes)."""

    row_count: FloatArray
    weight: FloatArray
    squared_weight: FloatArray

    @classmethod
    def from_counts(cls, labelled: ScoreCounts, class_count: int) -> Self:
        """Build from counts whose score is the index of the predicted class, and whose outcome that of the actual."""
        cells = (labelled.outcome * class_count + labelled.score).astype(int)
        totals = (labelled.row_count, labelled.weight, labelled.squared_weight)
        return cls(
            *(np.bincount(cells, total, class_count**2).reshape(class_count, -1).astype(float) for total in totals)
        )

    @cached_property
    def total_weight(self) -> float:
        """Raises `UndefinedMetricError` if there are no rows."""
        if not self.weight.any():
            raise UndefinedMetricError(NO_OUTCOMES)
        return float(self.weight.sum())

    @property
    def actual(self) -> FloatArray:
        return np.asarray(self.weight.sum(axis=1))

    @property
    def predicted(self) -> FloatArray:
        return np.asarray(self.weight.sum(axis=0))

    @property
    def is_correct(self) -> FloatArray:
        return np.eye(len(self.weight))

    @property
    def accuracy(self) -> float:
        return float(self.weight.trace()) / self.total_weight

    def select_class(self, index: int) -> ScoreCounts:
        """Return one class against the rest, as a binary sample whose score is 1 where that class is predicted."""
        is_class = np.arange(len(self.weight)) == index
        sides = np.array([~is_class, is_class], dtype=float)
        totals = ((sides @ array @ sides.T).T.ravel() for array in (self.row_count, self.weight, self.squared_weight))
        counts = ScoreCounts(np.array([0.0, 0.0, 1.0, 1.0]), np.array([0.0, 1.0, 0.0, 1.0]), *totals)
        return counts.take(counts.row_count > 0)

    def compute_variance(self, gradient: FloatArray) -> float:
        """Return the variance of a statistic that does not depend on scale, from its derivative for each cell."""
        return float((self.squared_weight * gradient**2).sum())

    def estimate_share(self, value: float, gradient: FloatArray) -> MetricEstimate:
        effective_size = compute_effective_size(self.total_weight, float(self.squared_weight.sum()))
        return build_wilson_interval(value, self.compute_variance(gradient), effective_size)


MULTICLASS_METRICS = MetricRegistry[ClassTable]()


@MULTICLASS_METRICS.share("accuracy")
def compute_accuracy(table: ClassTable) -> MetricEstimate:
    return table.estimate_share(table.accuracy, (table.is_correct - table.accuracy) / table.total_weight)


@MULTICLASS_METRICS.share("balanced_accuracy")
def compute_balanced_accuracy(table: ClassTable) -> MetricEstimate:
    """Compute the mean recall of the classes that occur."""
    shares, recalls = _share_equally(table, table.actual), _divide(table.weight.diagonal(), table.actual)
    gradient = (table.is_correct - recalls[:, None]) * _divide(shares, table.actual)[:, None]
    return table.estimate_share(float(shares @ recalls), gradient)


@MULTICLASS_METRICS.register(
    "macro_f1",
    label="macro F1",
    description="The mean of the classes' F1 scores, so that a rare class counts as much as a common one.",
    better="higher",
    bounds=ZERO_TO_ONE,
    checked_by_default=True,
    headline=True,
    primary=True,
)
def compute_macro_f1(table: ClassTable) -> MetricEstimate:
    """Compute the mean F1 of the classes that occur or are predicted."""
    shares = _share_equally(table, table.actual + table.predicted)
    scores, gradient = _differentiate_f1(table, shares)
    return table.estimate_share(float(shares @ scores), gradient)


@MULTICLASS_METRICS.register(
    "weighted_f1",
    label="weighted F1",
    description="The mean of the classes' F1 scores, each weighted by its share of the outcomes.",
    better="higher",
    bounds=ZERO_TO_ONE,
)
def compute_weighted_f1(table: ClassTable) -> MetricEstimate:
    shares = table.actual / table.total_weight
    scores, gradient = _differentiate_f1(table, shares)
    value = float(shares @ scores)
    return table.estimate_share(value, gradient + (scores[:, None] - value) / table.total_weight)


@MULTICLASS_METRICS.register(
    "kappa",
    label="kappa",
    description="Cohen's kappa: the accuracy beyond that of guessing with the same mix of classes, from 0 to 1.",
    better="higher",
    bounds=(-1.0, 1.0),
    checked_by_default=True,
)
def compute_kappa(table: ClassTable) -> MetricEstimate:
    """Compute Cohen's unweighted kappa.

    References
    ----------
    Fleiss, J. L., Cohen, J. and Everitt, B. S. (1969). Large sample standard errors of kappa and weighted kappa.
    Psychological Bulletin, 72(5), 323-327.
    """
    actual, predicted = table.actual / table.total_weight, table.predicted / table.total_weight
    if np.isclose(chance := float(actual @ predicted), 1, rtol=0, atol=1e-15):
        raise UndefinedMetricError("only one class occurs")
    kappa = (table.accuracy - chance) / (1 - chance)
    chance_gradient = predicted[:, None] + actual - 2 * chance
    gradient = (table.is_correct - table.accuracy - (1 - kappa) * chance_gradient) / ((1 - chance) * table.total_weight)
    return build_normal_interval(kappa, table.compute_variance(gradient), -1, 1)


@MULTICLASS_METRICS.register(
    "macro_auc",
    label="macro AUC",
    description="The mean of the classes' AUCs, each class against the rest.",
    better="higher",
    bounds=ZERO_TO_ONE,
    checked_by_default=True,
)
@MULTICLASS_METRICS.share("log_loss")
def reject_labels(table: ClassTable) -> MetricEstimate:
    """A confusion matrix does not determine these metrics. `evaluation.classes` computes them from probabilities."""
    raise UndefinedMetricError(NO_PROBABILITIES if table.weight.any() else NO_OUTCOMES)


def average_aucs(aucs: Sequence[MetricEstimate], covariance_sum: float) -> MetricEstimate:
    """Return the mean of the defined `aucs`. `covariance_sum` is the sum of their covariances, in both orders."""
    if not (values := [auc.value for auc in aucs if auc.value is not None]):
        return MetricEstimate(None, reason="only one class occurs")
    variance = (sum(auc.error**2 for auc in aucs) + covariance_sum) / len(values) ** 2
    return build_normal_interval(sum(values) / len(values), variance, 0, 1)


def _divide(numerator: FloatArray, denominator: FloatArray) -> FloatArray:
    return np.asarray(np.divide(numerator, denominator, out=np.zeros(len(numerator)), where=denominator > 0))


def _share_equally(table: ClassTable, weights: FloatArray) -> FloatArray:
    """Return equal shares for the classes with a positive weight. Raise `UndefinedMetricError` if there are none."""
    is_present = weights / table.total_weight > 0
    return np.asarray(is_present / is_present.sum())


def _differentiate_f1(table: ClassTable, shares: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each class's F1, and the gradient of their mean with the fixed weights `shares`."""
    sizes = table.actual + table.predicted
    scores, slopes = _divide(2 * table.weight.diagonal(), sizes), _divide(shares, sizes)
    return scores, np.diag(2 * slopes) - (slopes * scores)[:, None] - slopes * scores
