"""Signs that a campaign has prevented events among the highest scores, in a period without a `treated` column."""

import numpy as np

from monitor.checks.context import CheckContext
from monitor.core import limits
from monitor.core.formatting import format_percent
from monitor.core.summary import FloatArray, IndexArray
from monitor.metrics.calibration_curve import CalibrationCurve, compare_calibration

# With fewer score bins, a step cannot be told from a slope.
_MIN_BIN_COUNT = 3
# A campaign is assumed to reach at most this share of the customers.
_MAX_TREATED_SHARE = 0.35
# The chi-square that a shortfall confined to the highest scores must explain.
_MIN_SHORTFALL_CHI_SQUARE = 9.0
# The chi-square by which such a step must beat a change of level and slope. Alone, it has one parameter fewer, which
# Akaike's criterion values at 2. With a level of its own, it must be clearly better.
_MIN_ADVANTAGE, _MIN_ADVANTAGE_WITH_LEVEL = -2.0, 4.0


def describe_treatment_signs(context: CheckContext, has_named_cause: bool) -> str | None:
    """Return why the highest scores may have been treated; None if nothing suggests it, or `treated` says who was.

    A `campaign` in the config is no sign by itself if `has_named_cause`: a feature or a segment explains the fall.
    """
    if not (context.can_assess_ranking and context.can_compare_calibration) or context.has_treated_column:
        return None
    spec, histogram = context.baseline.spec, context.expected_outcomes
    bins = np.flatnonzero(np.array(histogram.count_labelled_rows()) >= limits.MIN_DISCLOSED_ROWS)[:: -spec.options.sign]
    if len(bins) < _MIN_BIN_COUNT:
        return None
    labelled, observed, expected = np.array([histogram.labelled, histogram.observed, histogram.expected])[:, bins]
    if bin_count := _count_treated_bins(context, bins, np.cumsum(labelled) / sum(histogram.labelled)):
        weight, events, expected_events = (totals[:bin_count].sum() for totals in (labelled, observed, expected))
        return (
            f"The shortfall of events is confined to the highest-risk {format_percent(weight / labelled.sum(), 0)} of "
            f"customers, as after a successful campaign: {format_percent(events / weight)} of them "
            f"{context.event_phrase} where {format_percent(expected_events / weight)} was expected."
        )
    if context.has_campaign and not has_named_cause and observed[0] < expected[0]:
        return "The config has a campaign, and a campaign that prevents events makes the model look worse."
    return None


def _count_treated_bins(context: CheckContext, bins: IndexArray, depths: FloatArray) -> int:
    """Return the number of highest-risk `bins` in which a step down fits the change in calibration best; 0 for none.

    The alternative is a change of level and slope, as when the whole score weakens.
    """
    period, family = context.period.score, context.task.family
    curve = CalibrationCurve(period, family)
    z = compare_calibration(period, context.baseline.test.score, family).z[bins]
    level = np.sqrt(curve.information[bins]) * (z != 0)

    def compute_explained_chi_square(*columns: FloatArray) -> float:
        design = np.column_stack(columns)
        return float(z @ design @ np.linalg.lstsq(design, z, rcond=None)[0])

    linear = compute_explained_chi_square(level, level * curve.expected_log_odds[bins])
    advantages = {0: 0.0}
    for bin_count in range(1, int(np.sum(depths <= _MAX_TREATED_SHARE)) + 1):
        step = level * (np.arange(len(bins)) < bin_count)
        alone, with_level = compute_explained_chi_square(step), compute_explained_chi_square(level, step)
        if step @ z < 0 and alone >= _MIN_SHORTFALL_CHI_SQUARE:
            advantages[bin_count] = max(alone - _MIN_ADVANTAGE, with_level - _MIN_ADVANTAGE_WITH_LEVEL) - linear
    return max(advantages, key=advantages.__getitem__)
