"""The check for a file that was sorted by score and lost its first or last rows."""

import math
import statistics
from collections.abc import Iterator

import numpy as np

from monitor.checks.base import CheckResult, CheckThresholds, Message
from monitor.checks.context import CheckContext
from monitor.checks.registry import register_check
from monitor.core.formatting import format_percent
from monitor.core.summary import FloatArray
from monitor.metrics.uncertainty import compute_critical_z
from monitor.schemas.measurement import ScoreRange
from monitor.tasks.settings import TASKS_WITH_SCORE

# Losing scores at the non-event end moves the metrics less than losing those at the event end.
_MIN_SHARE_AT_NON_EVENT_END = 0.05
_TRUNCATION_ALPHA = 1e-6
_MIN_REMAINING_QUANTILES = 5
# The remaining scores may differ from the reference by this Kolmogorov-Smirnov distance, plus noise at this alpha.
_SHAPE_TOLERANCE, _SHAPE_ALPHA = 0.05, 1e-3
# However small the sample, it must show the reference's shape rather than merely fail to contradict it.
_MAX_SHAPE_DISTANCE = 0.15
# The share of the remaining scores, next to the boundary, whose density is compared with the reference's.
_BOUNDARY_SHARE = 0.1
_VOLUME_TOLERANCE = 1.25
# A season can remove a tail of up to this share, so such a gap also needs fewer rows than in every recent period.
_MAX_SEASONAL_SHARE = 0.1


def _format_truncation(side: str, share: float) -> Message:
    return Message(
        f"the {side} scores are missing (about {format_percent(share, 0)} of the expected rows), "
        "as in a file that was sorted by score and truncated",
        "Check for an incomplete transfer, a row limit or a filter on the score, and send the file again. "
        "If these customers are now excluded on purpose, adopt a baseline without them.",
    )


@register_check(
    "truncated_scores",
    "data",
    CheckThresholds(red=0.02),
    {"truncated": _format_truncation},
    invalidates=["performance", "drift"],
    tasks=TASKS_WITH_SCORE,
    uses_score_level=True,
)
def check_truncation(context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    """Compare with the baseline and, since the scores may have drifted, with the last usable period."""
    scores, baseline = context.period.score_range, context.baseline.test
    # An earlier fault that invalidates the period also explains missing scores.
    if scores is None or baseline.score_range is None or context.is_invalidated("performance"):
        return
    references = [(baseline.sketch.score_quantiles, baseline.score.effective_rows)]
    for point in context.usable_points[-1:]:
        if point.baseline_version == context.baseline.version and point.period in context.earlier_sketches:
            references.append((context.earlier_sketches[point.period].score_quantiles, point.rows))
    for direction, side in ((1, "lower"), (-1, "upper")):
        if _get_boundary(scores, direction) <= _get_boundary(baseline.score_range, direction):
            continue
        shares = (_estimate_missing_share(context, direction, *reference) for reference in references)
        share = next(filter(None, shares), None)
        if share and (level := thresholds.classify_severity(share)):
            yield CheckResult(level, "truncated", {"side": side, "share": share})
            return
    yield CheckResult("green")


def _get_boundary(scores: ScoreRange, direction: int) -> float:
    return scores.low if direction > 0 else -scores.high


def _estimate_missing_share(
    context: CheckContext, direction: int, reference_quantiles: tuple[float, ...], reference_size: float
) -> float | None:
    """Return the reference's share beyond the period's minimum (`direction` 1) or maximum (-1), if it was cut off."""
    if not reference_quantiles or not context.period.sketch.score_quantiles or context.period.score_range is None:
        return None
    period = np.sort(np.multiply(context.period.sketch.score_quantiles, direction))
    reference = np.sort(np.multiply(reference_quantiles, direction))
    boundary, period_size = _get_boundary(context.period.score_range, direction), context.period.score.effective_rows
    share = float((reference < boundary).mean())
    if direction == context.baseline.spec.options.sign and share < _MIN_SHARE_AT_NON_EVENT_END:
        return None
    # The probability that the most extreme rows of both samples together all belong to the reference.
    p_value = (reference_size / (reference_size + period_size)) ** (share * reference_size)
    if max(p_value, (1 - share) ** period_size) > _TRUNCATION_ALPHA:
        return None
    recent_row_counts = [point.rows for point in context.usable_points]
    expected_row_count = statistics.median(recent_row_counts) * (1 - share) if recent_row_counts else math.inf
    row_count = context.period.row_counts.rows_read
    if row_count > _VOLUME_TOLERANCE * expected_row_count:
        return None
    if share < _MAX_SEASONAL_SHARE and row_count >= min(recent_row_counts, default=math.inf):
        return None
    # A population that has narrowed lacks the opposite extreme too.
    opposite_share = float((reference > -_get_boundary(context.period.score_range, -direction)).mean()) / (
        1 - share or 1
    )
    if opposite_share > _SHAPE_TOLERANCE and (1 - opposite_share) ** period_size < _SHAPE_ALPHA:
        return None
    error = math.sqrt(1 / period_size + 1 / max(1.0, reference_size * (1 - share)))
    return share if _has_same_shape(period, reference[reference >= boundary], boundary, error) else None


def _has_same_shape(period: FloatArray, reference: FloatArray, boundary: float, error: float) -> bool:
    """Return whether two sorted quantile arrays agree above `boundary`. A shifted population thins out towards it.

    `error` is sqrt(1/n + 1/m), for the sizes of the two samples.
    """
    # A cut may remove part of the rows that tie at the boundary. More of them means clipping.
    tied_share = ((reference == boundary).sum() + 1) / max(1, len(reference))
    max_tied_share = tied_share + compute_critical_z(_SHAPE_ALPHA) * math.sqrt(tied_share) * error
    has_clipping = (period == boundary).mean() > max_tied_share
    period, reference = period[period > boundary], reference[reference > boundary]
    if has_clipping or min(len(period), len(reference)) < _MIN_REMAINING_QUANTILES:
        return False
    period_cdf, reference_cdf = (
        quantiles.searchsorted(reference, "right") / len(quantiles) for quantiles in (period, reference)
    )
    distance = np.abs(period_cdf - reference_cdf).max() - 1 / len(reference)
    index = int(_BOUNDARY_SHARE * len(reference))
    max_distance = _SHAPE_TOLERANCE + math.sqrt(-math.log(_SHAPE_ALPHA / 2) / 2) * error
    return bool(distance <= min(max_distance, _MAX_SHAPE_DISTANCE) and period_cdf[index] >= reference_cdf[index] / 2)
