"""The one-line summary of a period's result."""

from collections.abc import Mapping, Sequence

from monitor.checks.context import CheckContext
from monitor.core.formatting import format_list, format_percent, format_quantity
from monitor.core.limits import COMPLETE_COVERAGE
from monitor.metrics import METRICS
from monitor.schemas.result import Alert, MetricComparison, Status


def format_headline(
    context: CheckContext, status: Status, alerts: Sequence[Alert], changes: Mapping[str, MetricComparison]
) -> str:
    """Return "Status: summary". `alerts` come worst first."""
    if alerts:
        return format_alert_headline(alerts)
    if status == "pending":
        summary = f"this period has no alert so far, but {_describe_pending_reason(context, changes)}"
    else:
        summary = _describe_healthy_period(context.task.wording.verb, changes)
    return f"{status.title()}: {summary}"


def format_alert_headline(alerts: Sequence[Alert]) -> str:
    """Return "Level: message" of the leading alert. `alerts` come worst first."""
    return f"{alerts[0].level.title()}: {_select_leading_alert(alerts).message}"


def qualify_headline(headline: str, qualifier: str) -> str:
    """Insert `qualifier` after the status."""
    return headline.replace(": ", f": {qualifier}, ", 1)


def _select_leading_alert(alerts: Sequence[Alert]) -> Alert:
    """Return the first alert; if it is on a metric, prefer one of the same level on a `Metric.headline` metric."""
    first = alerts[0]
    if first.check not in METRICS:
        return first
    peers = (alert for alert in alerts if alert.level == first.level and alert.check in METRICS)
    return next((alert for alert in peers if METRICS[alert.check].headline), first)


def _describe_healthy_period(verb: str, changes: Mapping[str, MetricComparison]) -> str:
    if labels := [METRICS[name].label for name, change in changes.items() if change.reading == "noise"]:
        subject = f"{format_list(labels)} {'is' if len(labels) == 1 else 'are'}"
        return f"{subject} worse, but the change is not statistically significant"
    return f"the model {verb} as well as it did at development"


def _describe_pending_reason(context: CheckContext, changes: Mapping[str, MetricComparison]) -> str:
    counts = context.period.row_counts
    if context.evidence == "insufficient":
        return f"it is inconclusive: it has only {format_quantity(counts.rows_used, 'row')}"
    if context.outcomes == "pending":
        return "outcomes have not come yet"
    if context.outcomes == "partial" and counts.coverage >= COMPLETE_COVERAGE:
        return "the outcome window is still open"
    if context.outcomes == "partial":
        return f"outcomes are known for only {format_percent(counts.coverage, 0)} of customers"
    if context.lacks_control_group:
        return "without a control group the model cannot be judged"
    if not context.can_assess_performance:
        return f"it is inconclusive: it has only {format_quantity(counts.labelled, 'outcome')}"
    if constant_outcome := context.task.describe_constant_outcome(context.period.sample):
        return f"it is inconclusive: {constant_outcome}"
    if detectable := min(filter(None, (change.detectable for change in changes.values())), default=None):
        return f"it is inconclusive: the minimum detectable change is {format_percent(detectable, 0)}"
    return "performance cannot be compared with this baseline"
