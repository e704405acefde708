"""The input of the binary metrics: the score distributions of both classes, and their shared ROC curve."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from monitor.core.summary import FloatArray, IndexArray, ScoreCounts
from monitor.metrics.distribution import ScoreDistribution, find_run_boundaries
from monitor.metrics.registry import NO_OUTCOMES, MetricRegistry, UndefinedMetricError
from monitor.metrics.uncertainty import sum_products
from monitor.schemas.measurement import MetricOptions

# Avoids 0 / 0 at a step whose weight is lost to rounding.
_MIN_STEP_WEIGHT = 1e-300


@dataclass(frozen=True)
class CumulativeWeights:
    """The weight of one class relative to the score of each `RocCurve` step. Arrays have shape (n_steps,)."""

    above: FloatArray
    tied: FloatArray
    at_or_above: FloatArray

    @classmethod
    def from_totals(cls, above: FloatArray, at_or_above: FloatArray) -> Self:
        return cls(above, at_or_above - above, at_or_above)


@dataclass(frozen=True)
class RocCurve:
    """The unnormalized ROC curve, with one step for each distinct event score, in descending order.

    The true positive rate rises only at those scores, so no other threshold is needed.
    """

    scores: FloatArray
    events: CumulativeWeights
    non_events: CumulativeWeights
    # The same sums for the squared weights.
    event_squares: CumulativeWeights
    non_event_squares: CumulativeWeights
    tied_steps: IndexArray  # the steps whose score also occurs among the non-events

    @cached_property
    def cumulative_weight(self) -> FloatArray:
        """The weight of both classes at or above each step."""
        return self.events.at_or_above + self.non_events.at_or_above

    @cached_property
    def non_event_square_increments(self) -> FloatArray:
        """The squared weights of the non-events at or above each step, but below the previous step."""
        cumulative = self.non_event_squares.at_or_above
        increments = cumulative.copy()
        increments[1:] -= cumulative[:-1]
        return increments


@dataclass(frozen=True)
class PairShares:
    """The shares of event/non-event pairs that are concordant and tied."""

    shares: FloatArray  # shape (2,)
    # Of shape (n_estimates, 2, 2, 2): for each class, the sandwich estimate and, with weights, Kish's.
    covariances: FloatArray

    def compute_variance(self, coefficients: FloatArray) -> float:
        """Return the variance of a linear combination of `shares`. Each class adds its larger estimate."""
        return float((self.covariances @ coefficients @ coefficients).max(axis=0).sum())


@dataclass(frozen=True)
class Ranking:
    """The labelled rows of a binary sample. Scores are multiplied by `options.sign`, so higher means an event."""

    events: ScoreDistribution
    non_events: ScoreDistribution
    options: MetricOptions

    @classmethod
    def from_counts(cls, counts: ScoreCounts, options: MetricOptions) -> Self:
        return cls(
            ScoreDistribution.from_counts(counts, 1, options.sign),
            ScoreDistribution.from_counts(counts, 0, options.sign),
            options,
        )

    @property
    def total_weight(self) -> float:
        return self.events.total_weight + self.non_events.total_weight

    @property
    def event_rate(self) -> float:
        return self.events.total_weight / self.total_weight

    @property
    def has_both_classes(self) -> bool:
        return self.events.total_weight > 0 and self.non_events.total_weight > 0

    def require_outcomes(self) -> None:
        """Raise `UndefinedMetricError` if there are no labelled rows."""
        if not self.total_weight:
            raise UndefinedMetricError(NO_OUTCOMES)

    @cached_property
    def curve(self) -> RocCurve:
        """The ROC curve. Raises `UndefinedMetricError` unless both classes are present."""
        events, non_events = self.events, self.non_events
        self.require_outcomes()
        if not self.has_both_classes:
            raise UndefinedMetricError(f"there are no {'non-events' if events.total_weight else 'events'}")
        boundaries = find_run_boundaries(events.scores)
        is_distinct = len(boundaries) > len(events.scores)
        scores = events.scores if is_distinct else events.scores[boundaries[:-1]]
        left = right = non_events.find_index(scores, "left")
        # A second search is needed only for the scores that also occur among the non-events.
        if len(tied := np.flatnonzero(non_events.scores.take(left, mode="clip") == scores)):
            right = left.copy()
            right[tied] = non_events.find_index(scores[tied], "right")

        def accumulate_events(sum_from: Callable[[IndexArray], FloatArray]) -> CumulativeWeights:
            totals = sum_from(boundaries[::-1])
            return CumulativeWeights.from_totals(totals[:-1], totals[1:])

        def accumulate_non_events(sum_from: Callable[[IndexArray], FloatArray]) -> CumulativeWeights:
            totals = sum_from(left[::-1])
            if right is left:
                return CumulativeWeights(totals, np.broadcast_to(0.0, len(totals)), totals)
            return CumulativeWeights.from_totals(sum_from(right[::-1]), totals)

        event_weights = event_squares = accumulate_events(events.sum_weights_from)
        if events.squared_weights is not None:
            event_squares = accumulate_events(events.sum_squared_weights_from)
        non_event_weights = non_event_squares = accumulate_non_events(non_events.sum_weights_from)
        if non_events.squared_weights is not None:
            non_event_squares = accumulate_non_events(non_events.sum_squared_weights_from)
        tied_steps = len(scores) - 1 - tied
        return RocCurve(scores[::-1], event_weights, non_event_weights, event_squares, non_event_squares, tied_steps)

    @cached_property
    def ks_step(self) -> int:
        """The step that maximizes the true positive rate minus the false positive rate."""
        events, non_events = self.curve.events.at_or_above, self.curve.non_events.at_or_above
        return int((events * self.non_events.total_weight - non_events * self.events.total_weight).argmax())

    @property
    def ks_cutoff(self) -> float:
        """The score at `ks_step`, with its original sign."""
        return float(self.curve.scores[self.ks_step]) * self.options.sign

    def locate_depths(self, depths: FloatArray) -> tuple[IndexArray, FloatArray]:
        """Locate depths on the ROC curve.

        Parameters
        ----------
        depths : ndarray of shape (n_depths,)
            Shares of the total weight, counted from the highest score.

        Returns
        -------
        steps : ndarray of shape (n_depths,)
            The first step whose cumulative weight is at least the depth, or else the last step.
        fractions : ndarray of shape (n_depths,)
            The share of that step's tied rows that lies within the depth.
        """
        curve, weights = self.curve, depths * self.total_weight
        steps = np.minimum(curve.cumulative_weight.searchsorted(weights), len(curve.scores) - 1)
        tied = curve.events.tied[steps] + curve.non_events.tied[steps]
        remainder = weights - curve.events.above[steps] - curve.non_events.above[steps]
        return steps, np.minimum(np.maximum(remainder, 0.0), tied) / np.maximum(tied, _MIN_STEP_WEIGHT)

    def compute_capture_rates(self, depths: FloatArray) -> FloatArray:
        """Return the share of all events within each depth. Rows that are tied at the boundary count pro rata."""
        steps, fractions = self.locate_depths(depths)
        events = self.curve.events
        rates: FloatArray = (events.above[steps] + fractions * events.tied[steps]) / self.events.total_weight
        return rates

    @cached_property
    def pair_shares(self) -> PairShares:
        """The concordant and tied shares, with DeLong's covariance. `discrimination.compute_auc` has the reference."""
        curve, tied_steps, classes = self.curve, self.curve.tied_steps, (self.events, self.non_events)
        event_weight, non_event_weight = self.events.total_weight, self.non_events.total_weight
        non_events_below = non_event_weight - curve.non_events.at_or_above
        non_events_tied, events_tied = curve.non_events.tied[tied_steps], curve.events.tied[tied_steps]
        pair_weights = [sum_products(curve.events.tied, non_events_below), sum_products(events_tied, non_events_tied)]
        shares = np.array(pair_weights) / (event_weight * non_event_weight)

        non_events_below -= shares[0] * non_event_weight
        scatters = [self._compute_scatters(curve, self.non_events.total_squared_weight, shares, non_events_below)]
        if any(distribution.kish_weight != 1 for distribution in classes):
            linear = replace(curve, event_squares=curve.events, non_event_squares=curve.non_events)
            scatter = self._compute_scatters(linear, non_event_weight, shares, non_events_below)
            scatters.append(scatter * np.reshape([distribution.kish_weight for distribution in classes], (2, 1, 1)))
        corrections = np.reshape([distribution.bessel_correction for distribution in classes], (2, 1, 1))
        return PairShares(shares, np.array(scatters) * corrections / (event_weight * non_event_weight) ** 2)

    def _compute_scatters(
        self, curve: RocCurve, non_event_square: float, shares: FloatArray, centred_non_events_below: FloatArray
    ) -> FloatArray:
        """Return the scatter matrices of the events and the non-events, under the squared weights of `curve`."""
        tied_steps = curve.tied_steps
        event_weight, non_event_weight = self.events.total_weight, self.non_events.total_weight
        event_scatter = _compute_scatter_matrix(
            squared_weights=curve.event_squares.tied,
            centred_concordant=centred_non_events_below,
            tied_steps=tied_steps,
            tied_squared_weights=curve.event_squares.tied[tied_steps],
            ties=curve.non_events.tied[tied_steps],
            mean_ties=shares[1] * non_event_weight,
        )

        # A non-event is tied with a step, lies between a step and the previous one, or lies below the last step.
        mean_concordant, mean_ties = shares * event_weight
        non_event_scatter = _compute_scatter_matrix(
            squared_weights=curve.non_event_square_increments,
            centred_concordant=curve.events.above - mean_concordant,
            tied_steps=tied_steps,
            tied_squared_weights=curve.non_event_squares.tied[tied_steps],
            ties=curve.events.tied[tied_steps],
            mean_ties=mean_ties,
        )
        tail_deviation = np.array([event_weight - mean_concordant, -mean_ties])
        tail_squared_weight = non_event_square - curve.non_event_squares.at_or_above[-1]
        non_event_scatter += np.outer(tail_deviation, tail_deviation) * tail_squared_weight
        return np.array([event_scatter, non_event_scatter])


def _compute_scatter_matrix(
    squared_weights: FloatArray,
    centred_concordant: FloatArray,
    tied_steps: IndexArray,
    tied_squared_weights: FloatArray,
    ties: FloatArray,
    mean_ties: float,
) -> FloatArray:
    """Compute one class's centred sums of squares and products of concordant and tied pair weights.

    Parameters
    ----------
    squared_weights, centred_concordant : ndarray of shape (n_steps,)
        The squared weights of the class's rows, and the weight of one row's concordant partners minus its mean.
    tied_steps, tied_squared_weights, ties : ndarray of shape (n_tied_steps,)
        The steps that have ties, the squared weights of their tied rows, and the weight of one row's tied partners.
        This sparse form avoids several passes over all steps.
    mean_ties : float
        The mean weight of tied partners over all rows of the class.

    Returns
    -------
    ndarray of shape (2, 2)
    """
    weighted_concordant, weighted_ties = squared_weights * centred_concordant, tied_squared_weights * ties
    cross_product = sum_products(weighted_ties, centred_concordant[tied_steps]) - mean_ties * weighted_concordant.sum()
    concordant_square = sum_products(weighted_concordant, centred_concordant)
    tie_square = sum_products(weighted_ties, ties - 2 * mean_ties) + mean_ties**2 * squared_weights.sum()
    return np.array([[concordant_square, cross_product], [cross_product, tie_square]])


BINARY_METRICS = MetricRegistry[Ranking]()
