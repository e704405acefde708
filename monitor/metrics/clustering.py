"""Design effects: the factors by which customers with several rows inflate the variances of a sample's metrics."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from monitor.core.summary import ClusteredRows, FloatArray, IndexArray, ScoreCounts, Summary
from monitor.metrics.registry import METRICS
from monitor.metrics.strata import compute_quantiles
from monitor.schemas.measurement import MetricOptions
from monitor.schemas.sample import MetricEstimate, SampleMetrics

# The quantile levels of the cell boundaries. They are finer in the tails, where influence values are largest.
_CELL_LEVELS = (0.01, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.99)
_OUTCOME_LEVELS = (0.02, 0.1, 0.3, 0.7, 0.9, 0.98)
# The relative change of a cell's weight in a finite difference, and the relative change that is rounding error.
_STEP = 1e-4
_ROUNDING_ERROR = 1e-13
# For each task, the metric that is the mean of the outcomes or of the residuals.
_MEAN_METRICS = ("event_rate", "bias")


@dataclass(frozen=True)
class Clustering:
    """The design effects of one sample. The default is that of independent rows.

    Statistics are computed from counts whose squared weights are multiplied by `design_effect`. That shrinks every
    effective sample size, so each interval and test keeps its own form. `adjust_sample` then gives each metric its own
    design effect.
    """

    design_effect: float = 1.0  # of the mean outcome
    by_metric: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def from_rows(
        cls,
        rows: ClusteredRows,
        counts: ScoreCounts,
        options: MetricOptions,
        is_continuous: bool,
        compute_sample: Callable[[ScoreCounts], SampleMetrics],
    ) -> Self:
        """Estimate each metric's cluster-robust variance, relative to its variance with independent rows.

        A metric's sampling error is nearly the sum of its rows' influence values. The cluster-robust variance squares
        the sum of each customer's values, where the ordinary one squares each row's. Influence values are finite
        differences on a grid of cells, so a metric needs no formula for them. No design effect is below 1.

        Parameters
        ----------
        rows : ClusteredRows
            The rows of the customers that have several.
        counts : ScoreCounts
            All labelled rows.
        options : MetricOptions
        is_continuous : bool
            Whether the outcomes are those of a regression.
        compute_sample : callable
            Computes the metrics of any counts.

        References
        ----------
        Binder, D. A. (1983). On the variances of asymptotically normal estimators from complex surveys.
        International Statistical Review, 51(3), 279-292.
        """
        grid = _CellGrid.from_counts(counts, options, is_continuous)
        cell_indexes, cells = grid.sum_by_cell(counts)
        row_cells = grid.locate_cells(rows.score, rows.outcome)
        # Scaled so that a product of two rows of one customer is divided by the customer's sampling rate.
        row_weights = rows.weight / np.sqrt(rows.sampling_rate)
        by_metric = {}
        for name, cell_influences in _compute_influences(cells, compute_sample).items():
            if variance := float(cells.squared_weight @ cell_influences**2):
                influences = np.bincount(cell_indexes, cell_influences, grid.cell_count)[row_cells] * row_weights
                covariance = np.square(np.bincount(rows.cluster_index, influences)).sum() - np.square(influences).sum()
                by_metric[name] = max(1.0, 1 + float(covariance) / variance)
        return cls(next((by_metric[name] for name in _MEAN_METRICS if name in by_metric), 1.0), by_metric)

    def inflate_counts(self, counts: ScoreCounts) -> ScoreCounts:
        """Return `counts` with the squared weights multiplied by `design_effect`."""
        if self.design_effect == 1:
            return counts
        return replace(counts, squared_weight=counts.squared_weight * self.design_effect)

    def inflate_summary(self, summary: Summary) -> Summary:
        """Return `summary` with all sums of squares multiplied by `design_effect`."""
        if (factor := self.design_effect) == 1:
            return summary
        return replace(
            summary,
            counts=self.inflate_counts(summary.counts),
            features={
                name: replace(
                    counts,
                    squared_weight=counts.squared_weight * factor,
                    squared_error=None if counts.squared_error is None else counts.squared_error * factor,
                )
                for name, counts in summary.features.items()
            },
            segments={
                column: {value: self.inflate_counts(counts) for value, counts in segments.items()}
                for column, segments in summary.segments.items()
            },
            challengers={
                name: replace(
                    pairs,
                    counts=self.inflate_counts(pairs.counts),
                    margins=pairs.margins
                    and (self.inflate_counts(pairs.margins[0]), self.inflate_counts(pairs.margins[1])),
                )
                for name, pairs in summary.challengers.items()
            },
        )

    def adjust_sample(self, sample: SampleMetrics) -> SampleMetrics:
        """Finish a sample that was computed from inflated counts. Its effective sizes become Kish's again."""
        if not self.by_metric:
            return sample
        return replace(
            sample,
            metrics={name: self._adjust_estimate(name, estimate) for name, estimate in sample.metrics.items()},
            effective_rows=sample.effective_rows * self.design_effect,
            effective_events=sample.effective_events * self.design_effect,
        )

    def _adjust_estimate(self, name: str, estimate: MetricEstimate) -> MetricEstimate:
        if estimate.value is None or estimate.low is None or estimate.high is None:
            return estimate
        design_effect = self.by_metric.get(name, self.design_effect)
        scale, centre = math.sqrt(design_effect / self.design_effect), estimate.value - estimate.bias
        lower_bound, upper_bound = METRICS[name].bounds
        return replace(
            estimate,
            low=min(estimate.value, max(lower_bound, centre + scale * (estimate.low - centre))),
            high=max(estimate.value, min(upper_bound, centre + scale * (estimate.high - centre))),
            error=estimate.error * scale,
            design_effect=design_effect,
        )


INDEPENDENT_ROWS = Clustering()


@dataclass(frozen=True)
class _CellGrid:
    """Cells within which the rows have similar influence values: by risk, or for a regression by error, and outcome."""

    sign: int
    is_continuous: bool
    cuts: FloatArray
    outcome_cuts: FloatArray

    @classmethod
    def from_counts(cls, counts: ScoreCounts, options: MetricOptions, is_continuous: bool) -> Self:
        def compute_cuts(values: FloatArray, levels: tuple[float, ...]) -> FloatArray:
            ordered = replace(counts, score=values).take(values.argsort(kind="stable"))
            return compute_quantiles(ordered, np.array(levels))

        levels = (*_CELL_LEVELS, 1 - options.depth) if options.depth else _CELL_LEVELS
        cuts = compute_cuts(_compute_cell_keys(counts.score, counts.outcome, options.sign, is_continuous), levels)
        if options.cutoff is not None:
            cuts = np.append(cuts, options.signed_threshold)
        outcome_cuts = compute_cuts(counts.outcome, _OUTCOME_LEVELS) if is_continuous else np.zeros(1)
        return cls(options.sign, is_continuous, np.unique(cuts), outcome_cuts)

    @property
    def cell_count(self) -> int:
        return (len(self.cuts) + 1) * (len(self.outcome_cuts) + 1)

    def locate_cells(self, scores: FloatArray, outcomes: FloatArray) -> IndexArray:
        blocks = self.cuts.searchsorted(_compute_cell_keys(scores, outcomes, self.sign, self.is_continuous), "right")
        return blocks * (len(self.outcome_cuts) + 1) + self.outcome_cuts.searchsorted(outcomes, "left")

    def sum_by_cell(self, counts: ScoreCounts) -> tuple[IndexArray, ScoreCounts]:
        """Return the indexes of the occupied cells, and their totals at their mean scores and outcomes."""
        indexes = self.locate_cells(counts.score, counts.outcome)
        terms = (counts.score * counts.weight, counts.outcome * counts.weight, counts.row_count, counts.weight)
        sums = np.array([np.bincount(indexes, term, self.cell_count) for term in (*terms, counts.squared_weight)])
        occupied = np.flatnonzero(sums[2])
        score_sums, outcome_sums, row_counts, weights, squared_weights = sums[:, occupied]
        scores = score_sums / weights
        if not self.is_continuous:
            # Both classes of a block share a score, so that they count as tied.
            blocks = occupied // 2
            scores = np.bincount(blocks, score_sums)[blocks] / np.bincount(blocks, weights)[blocks]
        order = scores.argsort(kind="stable")
        cells = ScoreCounts(scores, outcome_sums / weights, row_counts, weights, squared_weights)
        return occupied[order], cells.take(order)


def _compute_cell_keys(scores: FloatArray, outcomes: FloatArray, sign: int, is_continuous: bool) -> FloatArray:
    return scores - outcomes if is_continuous else scores * sign


def _compute_influences(
    cells: ScoreCounts, compute_sample: Callable[[ScoreCounts], SampleMetrics]
) -> dict[str, FloatArray]:
    """Return the derivatives of each defined metric with respect to the weights of `cells`."""
    samples = [compute_sample(replace(cells, weight=cells.weight + step)) for step in np.diag(_STEP * cells.weight)]
    influences = {}
    for name, estimate in compute_sample(cells).metrics.items():
        if estimate.value is not None:
            changes = np.array([sample.get_value(name) for sample in samples], dtype=float) - estimate.value
            changes[~(np.abs(changes) > _ROUNDING_ERROR * abs(estimate.value))] = 0
            influences[name] = changes / (_STEP * cells.weight)
    return influences
