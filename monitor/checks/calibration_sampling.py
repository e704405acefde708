"""The report of an undersampled test sample. `evaluation.undersampling` recognises and corrects it."""

from collections.abc import Iterator

from monitor.checks.base import CheckResult, CheckThresholds, Message
from monitor.checks.context import CheckContext
from monitor.checks.registry import register_check
from monitor.core.formatting import format_number

UNDERSAMPLING_CHECK = "undersampling"


def _format_undersampling(non_event_weight: float) -> Message:
    thinned_class = "non-events" if non_event_weight > 1 else "events"
    weight = format_number(max(non_event_weight, 1 / non_event_weight), 2)
    return Message(
        f"the test sample looks undersampled, so every comparison gives its {thinned_class} a weight of {weight}",
        "Confirm how the test sample was drawn.",
        "If the test sample was undersampled, set weight to replace this estimate by the true weights. If it was "
        f"not, the event rate has changed: set checks.{UNDERSAMPLING_CHECK} = {{ enabled = false }}.",
    )


@register_check(
    UNDERSAMPLING_CHECK, "calibration", CheckThresholds(amber=0), {"corrected": _format_undersampling}, tasks=["binary"]
)
def check_undersampling(context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    """Raise an alert in the period that shows the undersampling, and a note in every later one."""
    if (correction := context.sampling) is None:
        yield CheckResult("green")
        return
    status = thresholds.classify_condition(True)
    is_note = correction.first_period != context.period_name and not thresholds.is_configured(status)
    yield CheckResult(status, "corrected", {"non_event_weight": correction.non_event_weight}, is_note=is_note)
