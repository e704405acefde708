"""The check that each score has the event rate that it had at the baseline."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from monitor.checks.base import FAMILY_ALPHA, CheckResult, CheckThresholds, Message
from monitor.checks.context import CheckContext
from monitor.checks.registry import register_check
from monitor.checks.sequential import CusumTest, SustainedChange
from monitor.checks.significance import MetricDegradation
from monitor.core.formatting import format_percent
from monitor.core.periods import get_period_year_earlier
from monitor.metrics.calibration_curve import compare_calibration
from monitor.schemas.sample import MetricEstimate

CALIBRATION_CHECK = "calibration"

# It runs in both directions, so its threshold is above the ranking's.
_CUSUM = CusumTest(threshold=5.0, cap=7.5)
# The level at which a whole year differs from the baseline.
_SEASON_ALPHA = 0.01


def _format_calibration(detail: str) -> Message:
    return Message(
        f"scores no longer mean what they did at the baseline: {detail}",
        "See the calibration table. Forecasts and cut-offs that rest on the score's level are affected.",
    )


def _format_level_shift(observed: float, expected: float, event_phrase: str) -> Message:
    return _format_calibration(
        f"{format_percent(observed)} {event_phrase} where {format_percent(expected)} was expected"
    )


def _format_shape_change(effect_size: float) -> Message:
    return _format_calibration(f"event rates by score band are typically {format_percent(effect_size, 0)} off")


def _format_sustained_shift(change: SustainedChange) -> Message:
    degradation = change.degradation
    return _format_calibration(
        f"the last {change.period_count} periods, since {change.first_period}, had "
        f"{format_percent(degradation.relative, 0)} {'more' if degradation.sign > 0 else 'fewer'} events than expected"
    )


def _format_seasonal_shift(ratio: float, earlier_period: str) -> Message:
    return Message(
        f"there were {format_percent(abs(ratio - 1), 0)} {'more' if ratio > 1 else 'fewer'} events than expected, "
        f"which is seasonal: {earlier_period} was similar, and the year as a whole is as expected"
    )


@register_check(
    CALIBRATION_CHECK,
    "calibration",
    CheckThresholds(amber=0.20),
    {
        "level": _format_level_shift,
        "shape": _format_shape_change,
        "sustained": _format_sustained_shift,
        "seasonal": _format_seasonal_shift,
    },
    tasks=["binary"],
)
def check_calibration(context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    if not context.can_assess_ranking:
        return
    result = _assess_period(context, thresholds)
    if not (result and result.level):
        result = _find_sustained_shift(context, thresholds) or result
    if result and result.level and result.code != "shape":
        result = _find_seasonal_shift(result, context, thresholds) or result
    if result:
        yield result


def _assess_period(context: CheckContext, thresholds: CheckThresholds) -> CheckResult | None:
    score = context.period.score
    test = compare_calibration(score, context.baseline.test.score, context.task.family)
    if not test.degrees_of_freedom:
        return None
    status = thresholds.classify_effect(test.effect_size, test.p_value < FAMILY_ALPHA)
    observed, expected = sum(score.observed) / sum(score.labelled), context.expected_mean_outcome
    if abs(observed - expected) > expected * test.effect_size / 2:
        values = {"observed": observed, "expected": expected, "event_phrase": context.event_phrase}
        return CheckResult(status, "level", values)
    return CheckResult(status, "shape", {"effect_size": test.effect_size})


def _find_sustained_shift(context: CheckContext, thresholds: CheckThresholds) -> CheckResult | None:
    material_shift = thresholds.get_sequential_threshold()
    if material_shift is None or context.observed_to_expected is None or context.evidence != "usable":
        return None
    for sign in (1, -1):
        change = _CUSUM.detect_change(_get_history(context, sign), material_shift / 2, context.design_effects)
        if change and (level := thresholds.classify_severity(change.degradation.relative)):
            return CheckResult(level, "sustained", {"change": change})
    return None


def _find_seasonal_shift(result: CheckResult, context: CheckContext, thresholds: CheckThresholds) -> CheckResult | None:
    """Return `result` as a note, if the same period had the shift a year earlier and the year as a whole has none."""
    ratio, earlier_point = context.observed_to_expected, context.get_point_year_earlier()
    if thresholds.is_configured(result.status) or ratio is None or ratio.value is None or earlier_point is None:
        return None
    change: SustainedChange | None = result.values.get("change")
    sign = change.degradation.sign if change else 1 if ratio.value > 1 else -1
    history, first_period = _get_history(context, sign), change.first_period if change else context.period_name
    if earlier_point.period not in history or not _is_repeated(history, first_period):
        return None
    year = MetricDegradation.pool_periods([shift for period, shift in history.items() if period > earlier_point.period])
    year = replace(year, amount=abs(year.amount))
    # Half the threshold is evidence of a lasting change only if it is significant.
    if thresholds.classify_severity(year.relative * (2 if year.is_significant(_SEASON_ALPHA) else 1)):
        return None
    values = {"ratio": change.degradation.value if change else ratio.value, "earlier_period": earlier_point.period}
    return CheckResult(result.status, "seasonal", values, is_note=True)


def _is_repeated(history: Mapping[str, MetricDegradation], first_period: str) -> bool:
    """Compare the periods from `first_period` on with the same periods a year earlier, where `history` has both."""
    pairs = [
        (shift, history[earlier_period])
        for period, shift in history.items()
        if period >= first_period and (earlier_period := get_period_year_earlier(period)) in history
    ]
    current, earlier = (MetricDegradation.pool_periods(shifts) for shifts in zip(*pairs, strict=True))
    # These periods were selected for being extreme, so the difference must meet the level of the check itself.
    return 2 * earlier.amount >= current.amount or not current.is_significantly_worse_than(earlier, FAMILY_ALPHA)


def _get_history(context: CheckContext, sign: int) -> dict[str, MetricDegradation]:
    """Return each period's relative excess (`sign` 1) or shortfall (-1) of events, ending with this period's."""
    baseline = context.baseline.test.score
    baseline_variance = sum(baseline.variance) / (sum(baseline.observed) or 1.0) ** 2
    ratios: dict[str, MetricEstimate | None] = {
        point.period: point.observed_to_expected for point in context.assessed_points
    }
    return {
        period: MetricDegradation(
            baseline=1.0,
            sign=sign,
            amount=sign * (ratio.value - 1),
            bias=0.0,
            sample_size=ratio.error**-2,
            variance=ratio.error**2,
            baseline_variance=baseline_variance,
        )
        for period, ratio in (ratios | {context.period_name: context.observed_to_expected}).items()
        if ratio and ratio.value is not None
    }
