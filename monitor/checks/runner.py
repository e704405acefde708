"""Run the registered checks on a period, and derive its alerts from their findings."""

from collections.abc import Sequence
from dataclasses import replace

from monitor.checks.base import Check, Finding
from monitor.checks.context import CheckContext
from monitor.checks.registry import list_checks
from monitor.schemas.result import Alert, format_alert_key


def run_checks(context: CheckContext) -> CheckContext:
    """Return `context` with the findings of all checks. Each check sees the findings of those before it."""
    for check in list_checks():
        if not _is_applicable(check, context):
            continue
        results = check.run(context, context.policy[check.name])
        if findings := [Finding(**vars(result), check=check) for result in results]:
            context = replace(context, findings=(*context.findings, *findings))
    return context


def _is_applicable(check: Check, context: CheckContext) -> bool:
    if check.name in context.skipped_checks or check.category in context.skipped_checks:
        return False
    if check.category in ("feed", "drift") and context.is_invalidated("drift"):
        return False
    return context.task.is_one_of(check.tasks) and (context.period.has_own_baseline or not check.uses_score_level)


def sort_alerts(alerts: Sequence[Finding], features_by_importance: Sequence[str]) -> list[Finding]:
    """Sort by level, then invalidating alerts first, then by the check's priority and the feature's importance."""
    ranks = {feature: rank for rank, feature in enumerate(features_by_importance, 1)}
    return sorted(
        alerts,
        key=lambda alert: (
            alert.level != "red",
            not alert.invalidates("performance"),
            -alert.check.priority,
            ranks.get(alert.subject or "", 0),
        ),
    )


def format_alerts(sorted_alerts: Sequence[Finding], file_alerts: Sequence[Alert]) -> tuple[Alert, ...]:
    """Format `sorted_alerts`, and insert `file_alerts` before the first that is not red with a priority."""
    leading_count = sum(
        alert.level == "red" and (alert.invalidates("performance") or alert.check.priority > 0)
        for alert in sorted_alerts
    )
    alerts = [alert.to_alert() for alert in sorted_alerts]
    return (*alerts[:leading_count], *file_alerts, *alerts[leading_count:])


def list_assessed_keys(context: CheckContext) -> tuple[str, ...]:
    """Return the check names and alert keys whose earlier alerts this period may resolve."""
    if context.is_fragment or context.is_invalidated("resolution"):
        return ()
    is_usable = context.evidence == "usable"
    assessed = {
        (finding.check.name, finding.subject)
        for finding in context.findings
        if finding.is_conclusive and (is_usable or finding.check.category == "data")
    }
    # A check's name covers all of its subjects.
    keys = {name if (name, None) in assessed else format_alert_key(name, subject) for name, subject in assessed}
    return tuple(sorted(keys))
