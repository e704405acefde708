"""Multiclass classification. A row's score is the index of its predicted class, and its outcome that of the actual."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from monitor.core import formatting
from monitor.core.bins import NumericBins
from monitor.core.summary import ScoreCounts
from monitor.metrics.calibrator import build_lookup_calibrator
from monitor.metrics.families import CategoricalFamily
from monitor.metrics.multiclass import MULTICLASS_METRICS, ClassTable
from monitor.metrics.sample import compute_binary_sample, count_rows
from monitor.schemas.measurement import BaselineSpec, MetricOptions, ScoreRange
from monitor.schemas.sample import ClassConfusion, SampleMetrics, to_count
from monitor.tasks.base import BaselineDefect, BaselineLimits, Task, TaskWording

# The metrics of one class against the rest that need only predicted labels.
_LABEL_METRICS = ("event_rate", "precision", "recall", "f1")
_PROBABILITY_METRICS = ("macro_auc", "log_loss")


class MulticlassTask(Task):
    name = "multiclass"
    family = CategoricalFamily()
    metric_names = MULTICLASS_METRICS
    has_events = False
    baseline_limits = BaselineLimits(
        strength_metric="kappa", min_strength=0.1, max_strength=0.95, fold_metric="macro_f1"
    )
    wording = TaskWording(
        verb="tells the classes apart",
        mean_outcome="the error rate",
        mean_outcome_heading="Error rate",
        decile_table_title="Classes",
        sample_size_unit="rows",
        degradation_advice="See Classes for the class that decayed, and for what it is mistaken.",
        constant_outcome_advice="Check the outcome column, and whether it was filled too early.",
        scores="the predicted classes",
    )

    def compute_sample(
        self, counts: ScoreCounts, options: MetricOptions, only: Collection[str] | None = None
    ) -> SampleMetrics:
        labelled = counts.select_labelled()
        table, sample = ClassTable.from_counts(labelled, len(options.classes)), count_rows(counts, labelled)
        if only is not None:
            names = [name for name in only if name not in _PROBABILITY_METRICS]
            return replace(sample, metrics=MULTICLASS_METRICS.compute(table, options, names))
        sample = replace(sample, metrics=MULTICLASS_METRICS.compute(table, options))
        if not sample.labelled:
            return sample
        classes = {
            label: compute_binary_sample(table.select_class(index), MetricOptions(cutoff=1.0), _LABEL_METRICS)
            for index, label in enumerate(options.classes)
        }
        return replace(
            sample,
            confusion=ClassConfusion(options.classes, tuple(tuple(map(to_count, row)) for row in table.weight)),
            classes={label: replace(each, rows=sample.rows, confusion=None) for label, each in classes.items()},
        )

    def fit_spec(
        self, spec: BaselineSpec, counts: ScoreCounts, score_range: ScoreRange, cutoff: float | str | None
    ) -> BaselineSpec:
        """Give each predicted class a bin, a score band and its error rate, which a period is expected to keep."""
        classes = spec.options.classes
        codes = tuple(map(float, range(len(classes))))
        table = ClassTable.from_counts(counts.select_labelled(), len(classes))
        # Half a row on each side keeps the rate of a class that is never predicted, or never wrong, off 0 and 1.
        row_weight = counts.weight.sum() / counts.row_count.sum()
        error_rates = (table.predicted - table.weight.diagonal() + row_weight / 2) / (table.predicted + row_weight)
        return replace(
            spec,
            score=NumericBins("predicted class", (), codes, codes, special_names=classes),
            bands=codes[1:],
            calibrator=build_lookup_calibrator(np.asarray(error_rates)),
        )

    def find_baseline_defect(self, spec: BaselineSpec) -> BaselineDefect | None:
        return None

    def describe_constant_outcome(self, sample: SampleMetrics) -> str | None:
        is_constant = any(each.events == sample.labelled for each in sample.classes.values())
        return "every outcome is the same class" if is_constant else None

    def format_mean_outcome(self, value: float) -> str:
        return formatting.format_percent(value)

    def get_level_scale(self, expected_mean: float, baseline: SampleMetrics) -> float:
        return min(expected_mean, 1 - expected_mean)

    def describe_level_shift(self, observed_mean: float, expected_mean: float, predicted_mean: float) -> str:
        observed, expected = map(self.format_mean_outcome, (observed_mean, expected_mean))
        return f"the error rate is {observed}, where the same predictions had {expected} at the baseline"


TASK = MulticlassTask()
