"""The check that the column `probability` does not understate the event rate, whatever it did at the baseline."""

from collections.abc import Iterator

from monitor.checks.base import FAMILY_ALPHA, SINGLE_PERIOD_ALPHA, CheckResult, CheckThresholds, Message
from monitor.checks.context import CheckContext
from monitor.checks.registry import register_check
from monitor.checks.sequential import CusumTest, SustainedChange
from monitor.checks.significance import MetricDegradation
from monitor.core.formatting import format_p_value, format_percent
from monitor.schemas.groups import ProbabilityTest

PROBABILITY_CHECK = "understated_probability"

_CUSUM = CusumTest(threshold=5.0, cap=7.5)
_ADVICE = "See Calibration and Grades. Provisions, prices and cut-offs that rest on the probability are too low."


def _format_period(test: ProbabilityTest, grade: str | None = None) -> Message:
    return Message(
        f"the probability is too low{f' in grade {grade}' if grade else ''}: {format_percent(test.predicted, 2)} was "
        f"predicted and {format_percent(test.observed, 2)} observed (Jeffreys p {format_p_value(test.jeffreys_p)})",
        _ADVICE,
    )


def _format_sustained(change: SustainedChange) -> Message:
    return Message(
        f"the probability is too low: the last {change.period_count} periods, since {change.first_period}, had "
        f"{format_percent(change.degradation.relative, 0)} more events than it predicted",
        _ADVICE,
    )


@register_check(
    PROBABILITY_CHECK,
    "calibration",
    CheckThresholds(amber=0.20, red=0.50),
    {"period": _format_period, "sustained": _format_sustained},
    tasks=["binary"],
)
def check_understated_probability(context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    """Test all rows of the period, then the run of periods up to it, and only then each grade."""
    test = context.period.probability
    if test is None or test.jeffreys_p is None or not context.can_assess_performance:
        return
    result = _assess_rows(test, SINGLE_PERIOD_ALPHA, thresholds)
    if not result.level:
        result = _find_sustained_excess(test, context, thresholds) or result
    yield result
    grades = [] if result.level else [grade for grade in context.period.grades if grade.jeffreys_p is not None]
    for grade in grades:
        yield _assess_rows(grade, FAMILY_ALPHA / len(grades), thresholds, grade.grade)


def _assess_rows(
    test: ProbabilityTest, alpha: float, thresholds: CheckThresholds, grade: str | None = None
) -> CheckResult:
    # Any event contradicts a probability of 0.
    excess = test.excess if test.predicted else float(bool(test.events))
    status = thresholds.classify_effect(excess if excess and excess > 0 else None, (test.jeffreys_p or 0.0) < alpha)
    return CheckResult(status, "period", {"test": test, "grade": grade}, subject=grade and f"grade {grade}")


def _find_sustained_excess(
    test: ProbabilityTest, context: CheckContext, thresholds: CheckThresholds
) -> CheckResult | None:
    material_excess = thresholds.get_sequential_threshold()
    if material_excess is None or context.evidence != "usable":
        return None
    tests = {point.period: point.probability for point in context.assessed_points} | {context.period_name: test}
    history = {period: excess for period, each in tests.items() if each and (excess := _to_degradation(each))}
    change = _CUSUM.detect_change(history, material_excess / 2, context.design_effects)
    level = change and thresholds.classify_severity(change.degradation.relative)
    return CheckResult(level, "sustained", {"change": change}) if level else None


def _to_degradation(test: ProbabilityTest) -> MetricDegradation | None:
    """Return the relative excess of events. The probability is not estimated from a baseline, so it has no variance."""
    if test.excess is None or not (test.error and test.predicted):
        return None
    variance = (test.error / test.predicted) ** 2
    return MetricDegradation(
        baseline=1.0,
        sign=1,
        amount=test.excess,
        bias=0.0,
        sample_size=1 / variance,
        variance=variance,
        baseline_variance=0.0,
    )
