"""The check of the approval rate: the share of the scored rows that is eligible. An idle run imports this module."""

import math
import statistics
from collections.abc import Iterator
from typing import TYPE_CHECKING

from monitor.checks.base import FAMILY_ALPHA, CheckResult, CheckThresholds, Message
from monitor.checks.registry import register_check
from monitor.core.formatting import format_percent

if TYPE_CHECKING:
    from monitor.checks.context import CheckContext

APPROVAL_CHECK = "approval_rate"


def _format_change(rate: float, reference: float, reference_name: str) -> Message:
    return Message(
        f"the approval rate is {format_percent(rate)}, against {format_percent(reference)} {reference_name}",
        "Check whether the cut-off, a policy rule or the applicants changed. Performance is measured on the eligible "
        "only, so approving fewer lowers Gini and KS by itself.",
    )


@register_check(APPROVAL_CHECK, "drift", CheckThresholds(amber=0.10), {"changed": _format_change})
def check_approval_rate(context: "CheckContext", thresholds: CheckThresholds) -> Iterator[CheckResult]:
    """Compare the rate with the baseline's. A rate that the recent periods share is a note, unless it is configured.

    If the test sample has only eligible rows, the recent periods are the only reference.
    """
    from monitor.metrics.uncertainty import compute_critical_z

    rate, baseline_rate = context.period.approval_rate, context.baseline.test.approval_rate
    if rate is None or (value := rate.value) is None:
        return

    def compare_rate(reference: float, reference_error: float, name: str) -> CheckResult:
        null_error = math.sqrt(reference * (1 - reference) / context.period.row_counts.rows_used)
        error = math.hypot(max(rate.error, null_error), reference_error)
        is_significant = abs(value - reference) > compute_critical_z(FAMILY_ALPHA / 2) * error
        status = thresholds.classify_effect(abs(value - reference) / (reference or 1.0), is_significant)
        return CheckResult(status, "changed", {"rate": value, "reference": reference, "reference_name": name})

    rates = [point.approval_rate.value for point in context.usable_points if point.approval_rate]
    recent_rates = [each for each in rates if each is not None]
    recent = None
    if recent_rates:
        recent = compare_rate(statistics.median(recent_rates), rate.error / math.sqrt(len(recent_rates)), "lately")
    if baseline_rate and baseline_rate.value is not None and context.baseline.spec.has_ineligible_rows:
        result = compare_rate(baseline_rate.value, baseline_rate.error, "at the baseline")
        is_settled = len(recent_rates) > 2 and recent is not None and recent.level is None
        is_note = is_settled and not thresholds.is_configured(result.status)
        yield CheckResult(result.status, result.code, result.values, is_note=is_note)
    elif recent:
        yield recent
