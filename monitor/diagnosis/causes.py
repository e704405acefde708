"""The likely causes of a degradation, each with its evidence, ranked."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from monitor.checks.base import Finding
from monitor.checks.context import CheckContext
from monitor.checks.harm import MIN_IMPORTANCE, find_concentration
from monitor.checks.subgroup_segments import SEGMENT_CHECK
from monitor.core import limits
from monitor.core.bins import Bins
from monitor.core.formatting import format_list, format_percent
from monitor.core.summary import FloatArray
from monitor.diagnosis.attribution import Attribution, attribute_concept_drift
from monitor.metrics.calibration_curve import CalibrationCurve
from monitor.schemas.measurement import Histogram
from monitor.schemas.result import Cause, Drift

# The name of the cause where the scores themselves look broken.
SCORE_CAUSE_NAME = "the score"

# A feed fault that affects a smaller share of the ranking cannot explain a degradation.
_MIN_HARMFUL_FEED_STRENGTH = 0.004
# A feed fault that affects this share distorts the calibration of every other feature, so none is tested.
_MIN_SEVERE_FEED_STRENGTH = 0.02
# Scores are detached if they keep less than this share of their response to each important feature.
_MAX_DETACHED_SLOPE = 0.25
_MIN_DETACHED_IMPORTANCE = 0.05
_MIN_DETACHED_ROWS = 500
# A level shift must be this many standard errors, and this share of the event rate or of RMSE.
_MIN_LEVEL_Z, _MIN_LEVEL_SHIFT = 3.0, 0.15
# A feature that loses its effect moves the base rate too, so a level shift ranks first only if it is much stronger.
_MIN_LEVEL_STRENGTH_RATIO = 3.0


@dataclass(frozen=True)
class RankedCauses:
    feed: Sequence[Cause] = ()  # feed faults that can explain a degradation
    minor_feed: Sequence[Cause] = ()
    relationships: Sequence[Cause] = ()
    is_score_reversed: bool = False
    level: Cause | None = None
    is_level_dominant: bool = False
    population: Cause | None = None

    @classmethod
    def from_context(cls, context: CheckContext, alerts: Sequence[Finding], drift: Drift) -> Self:
        feed = _find_feed_causes(context, alerts)
        broken_features = {cause.name for cause in feed}
        harmful_feed = [cause for cause in feed if cause.strength >= _MIN_HARMFUL_FEED_STRENGTH]
        segment_alerts = [alert for alert in alerts if alert.check.name == SEGMENT_CHECK]
        level, attribution = None, Attribution()
        if context.can_compare_calibration:
            is_explained = harmful_feed or (segment_alerts and _has_ranking_segment(context))
            if not is_explained and (detached := _find_detached_scores(context, broken_features)):
                return cls(feed=[detached], minor_feed=feed)
            level = _find_level_shift(context)
            if all(cause.strength < _MIN_SEVERE_FEED_STRENGTH for cause in feed):
                attribution = attribute_concept_drift(context, broken_features, has_level_shift=level is not None)
        relationships = _prefer_alerted_segment(attribution.causes, segment_alerts)
        leading_feed = [] if relationships else harmful_feed
        return cls(
            feed=leading_feed,
            minor_feed=feed[len(leading_feed) :],
            relationships=relationships,
            is_score_reversed=attribution.is_score_reversed,
            level=level,
            is_level_dominant=level is not None and _is_level_dominant(context, level, relationships),
            population=_find_population_shift(drift, broken_features),
        )

    @property
    def ranked(self) -> tuple[Cause, ...]:
        level_index = 0 if self.is_level_dominant else len(self.relationships)
        outcome_causes = (*self.relationships[:level_index], self.level, *self.relationships[level_index:])
        return tuple(filter(None, (*self.feed, *outcome_causes, *self.minor_feed, self.population)))


class RescaledRmse(NamedTuple):
    period: float
    rescaled: float  # after a linear refit of the predictions
    baseline: float


def compute_rescaled_rmse(context: CheckContext) -> RescaledRmse:
    rmse = context.period.sample.get_value("rmse") or 0.0
    curve = CalibrationCurve(context.period.score, context.task.family)
    removable_error = curve.fit_intercept().intercept ** 2 + ((curve.fit.slope - 1) * curve.fit.spread) ** 2
    rescaled = math.sqrt(max(0.0, rmse**2 - removable_error))
    return RescaledRmse(rmse, rescaled, context.baseline.test.sample.get_value("rmse") or 0.0)


def _find_feed_causes(context: CheckContext, alerts: Sequence[Finding]) -> list[Cause]:
    """Return the broken features, strongest first: by the share of rows affected times the feature's importance."""
    bins_by_name, causes = {bins.name: bins for bins in context.baseline.spec.features}, []
    for alert in alerts:
        if alert.subject not in bins_by_name or alert.check.category not in ("feed", "drift"):
            continue
        bins = bins_by_name[alert.subject]
        period, baseline = context.period.features.get(bins.name), context.baseline.test.features[bins.name]
        description: str | None = alert.format_message().text
        strength = baseline.importance
        if period is not None:
            moved_share = float(np.abs(_compute_row_shares(period) - _compute_row_shares(baseline)).sum() / 2)
            # A wrong join keeps the histogram, but gives every row another customer's value.
            if alert.check.name == "feature_join":
                moved_share = 1.0
            strength = moved_share * max(baseline.importance, period.importance)
            if alert.check.category == "drift":
                description = _describe_unit_change(bins, period, baseline)
        if description:
            causes.append(Cause("feed", bins.name, description, strength))
    return sorted(causes, key=lambda cause: -cause.strength)


def _compute_row_shares(histogram: Histogram) -> FloatArray:
    return np.asarray(np.divide(histogram.rows, sum(histogram.rows)))


def _describe_unit_change(bins: Bins, period: Histogram, baseline: Histogram) -> str | None:
    """Return the evidence that a numeric feature has a new unit; None if there is none."""
    if (concentration := find_concentration(bins, period, baseline)) is None:
        return None
    share, baseline_share = concentration
    return (
        f"{bins.name} may have a new unit or coding: {format_percent(share, 0)} of its values lie in a range "
        f"that held {format_percent(baseline_share, 0)} at the baseline"
    )


def _has_ranking_segment(context: CheckContext) -> bool:
    """Return whether the scores rank significantly better than chance in some segment."""
    segments = (segment for column in context.period.segments.values() for segment in column.values())
    return any((gini := segment.sample.metrics.get("gini")) and (gini.low or 0.0) > 0 for segment in segments)


def _find_detached_scores(context: CheckContext, broken_features: Collection[str]) -> Cause | None:
    """Detect scores that follow none of their important features, which is a fault of scoring and not of the model."""
    slopes = []
    for name, baseline in context.baseline.test.features.items():
        period = context.period.features.get(name)
        if period is None or baseline.importance < _MIN_DETACHED_IMPORTANCE or name in broken_features:
            continue
        weights = np.minimum(period.labelled, baseline.labelled)
        if np.count_nonzero(weights) > 1 and sum(period.rows) >= _MIN_DETACHED_ROWS:
            curves = (CalibrationCurve(histogram, context.task.family) for histogram in (period, baseline))
            log_odds = [curve.expected_log_odds for curve in curves]
            (_, covariance), (_, variance) = np.cov(log_odds, aweights=weights, bias=True)
            slopes.append(covariance / variance if variance else 1.0)
    if not slopes or max(slopes) > _MAX_DETACHED_SLOPE:
        return None
    if max(slopes) < -_MAX_DETACHED_SLOPE:
        description = "the scores now run against the features that they rest on, as if reversed"
    else:
        description = "the scores no longer follow the features that they rest on, as after a bad join"
    return Cause("feed", SCORE_CAUSE_NAME, description, 1.0)


def _prefer_alerted_segment(causes: Sequence[Cause], segment_alerts: Sequence[Finding]) -> Sequence[Cause]:
    """If the first cause is a segment column with exactly one alerted segment, replace it by that segment."""
    alerts = [alert for alert in segment_alerts if causes and alert.values["segment"].column == causes[0].name]
    if len(alerts) != 1:
        return causes
    name = alerts[0].values["segment"].name
    from_alert = Cause("segment", name, alerts[0].format_message().text, causes[0].strength)
    first = next((cause for cause in causes if cause.name == name), from_alert)
    return [first, *(cause for cause in causes[1:] if cause is not first)]


def _find_level_shift(context: CheckContext) -> Cause | None:
    """Test for a shift of the mean outcome among customers with the same scores."""
    score, baseline = context.period.score, context.baseline.test.score
    labelled, baseline_labelled = sum(score.labelled), sum(baseline.labelled)
    if context.period.sample.labelled < limits.MIN_DISCLOSED_ROWS or not labelled or not sum(score.variance):
        return None
    observed, predicted = sum(score.observed) / labelled, sum(score.expected) / labelled
    expected = context.expected_mean_outcome
    variance = sum(score.variance) / labelled**2 + sum(baseline.variance) / baseline_labelled**2
    scale = context.task.get_level_scale(expected, context.baseline.test.sample)
    chi_square = (observed - expected) ** 2 / variance
    if chi_square < _MIN_LEVEL_Z**2 or abs(observed - expected) < _MIN_LEVEL_SHIFT * scale:
        return None
    description = context.task.describe_level_shift(observed, expected, predicted)
    return Cause("base rate", "base rate", description, chi_square - 1)


def _is_level_dominant(context: CheckContext, level: Cause, relationships: Sequence[Cause]) -> bool:
    if not context.task.family.is_continuous:
        return all(level.strength > _MIN_LEVEL_STRENGTH_RATIO * cause.strength for cause in relationships)
    rmse = compute_rescaled_rmse(context)
    return rmse.rescaled <= max((rmse.period + rmse.baseline) / 2, rmse.baseline)


def _find_population_shift(drift: Drift, broken_features: Collection[str]) -> Cause | None:
    """Describe the drift that can move the score, whether it is an alert or a note."""
    drifted = (
        name
        for name, column in drift.features.items()
        if column.reading in ("amber", "red") or (column.reading == "noted" and column.importance >= MIN_IMPORTANCE)
    )
    if shifted := [name for name in drifted if name not in broken_features]:
        description = f"the population has shifted in {format_list(shifted, 3)}"
    elif drift.score.reading in ("noted", "amber", "red") and not broken_features:
        description = "the scores have shifted"
    else:
        return None
    return Cause("population", "population", description, drift.score.psi or 0.0)
