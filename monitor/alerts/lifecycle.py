"""Pure decisions about alerts: which are active, how they change, and which reports to send."""

from collections.abc import Collection, Mapping, Sequence, Set

from monitor.checks.registry import list_checks
from monitor.schemas.report import NEW_PERIOD_REASON
from monitor.schemas.result import SEVERITY, Alert, Level, format_horizon_key
from monitor.schemas.status import AlertTransition, PeriodStatus

# More reports than this in one run are queued as one notification, which holds only the leading one in full.
_MAX_SEPARATE_REPORTS = 3
# An alert that no period can assess, such as that of a removed segment, expires after this many green periods.
_EXPIRY_PERIOD_COUNT = 12


def find_active_alerts(
    statuses: Sequence[PeriodStatus], unresolved: Sequence[tuple[Alert, str | None]] = ()
) -> dict[str, tuple[Alert, str]]:
    """Return each active alert with its period, by key, from the newest period that assessed its check.

    So a period with unknown performance resolves no performance alert, and a correction to an old period opens none.

    Parameters
    ----------
    statuses
        The evaluated periods, oldest first.
    unresolved
        The open alerts with their periods. One stays active if its period's outcomes are no longer complete.
    """
    active: dict[str, tuple[Alert, str]] = {}
    assessed: set[str] = set()
    green_count = 0
    for status in reversed(statuses):
        green_count += status.status == "green" and not status.awaits_outcomes
        if green_count == _EXPIRY_PERIOD_COUNT:
            break
        recovered = _find_recovered_alerts(status, assessed, active.keys())
        for alert in status.alerts:
            if assessed.isdisjoint(alert.resolving_keys) and alert not in recovered:
                newer, _ = active.setdefault(alert.key, (alert, status.period))
                # A newer period that did not assess the check replaces this alert only with a worse one.
                is_assessed = format_horizon_key(alert.check, alert.horizon) in status.assessed
                if (SEVERITY[alert.level], is_assessed) > (SEVERITY[newer.level], False):
                    active[alert.key] = alert, status.period
        assessed.update(status.assessed)
        for alert, period in unresolved:
            if period == status.period and assessed.isdisjoint(alert.resolving_keys):
                outcome = status.horizons.get(alert.horizon) if alert.horizon else status
                if outcome and outcome.outcomes != "complete":
                    active.setdefault(alert.key, (alert, period))
    return active


def _find_recovered_alerts(status: PeriodStatus, assessed: set[str], active_keys: Set[str]) -> list[Alert]:
    """Return the period's alerts on its outcomes if an earlier horizon showed its fall, and has shown a recovery since.

    The later outcomes of those customers confirm a fault that has ended. `assessed` and `active_keys` are those of the
    newer periods.
    """
    if not any(alert.horizon and not assessed.isdisjoint(alert.resolving_keys) for alert in status.alerts):
        return []
    categories = {check.name: check.category for check in list_checks()}
    alerts = [
        alert for alert in status.alerts if categories.get(alert.check) in ("performance", "calibration", "subgroup")
    ]
    fallen_horizons = {alert.horizon for alert in alerts if alert.horizon and categories[alert.check] == "performance"}
    open_horizons = {
        alert.horizon for alert in alerts if alert.key in active_keys or assessed.isdisjoint(alert.resolving_keys)
    }
    return alerts if fallen_horizons - open_horizons else []


def compute_transitions(open_levels: Mapping[str, Level], active: Mapping[str, Alert]) -> dict[str, AlertTransition]:
    """Return the transitions, by key, that turn the open alerts into the `active` ones."""
    transitions: dict[str, AlertTransition] = {key: "resolved" for key in open_levels if key not in active}
    for key, alert in active.items():
        if key not in open_levels:
            transitions[key] = "opened"
        elif alert.level != open_levels[key]:
            transitions[key] = "escalated" if alert.level == "red" else "eased"
    return transitions


def get_notification_reason(notified: PeriodStatus | None, current: PeriodStatus) -> str | None:
    """Return why a period's report should be sent, given its last notified status; None if it should not."""
    if notified is None:
        return NEW_PERIOD_REASON
    if current.outcomes == "complete" and notified.outcomes != "complete":
        return "its outcomes are now complete"
    for name, horizon in current.horizons.items():
        if horizon.outcomes == "complete" and notified.horizons.get(name, horizon).outcomes != "complete":
            return f"the outcomes of its {name} horizon are now complete"
    if current.status != notified.status:
        return f"its verdict has changed from {notified.status}"
    notified_checks, current_checks = (
        {alert.check for alert in status.alerts if alert.level == current.status} for status in (notified, current)
    )
    if current_checks <= notified_checks:
        return None
    # Drift is not a verdict on the model: a period that was red for drift and is now red for more has a new one.
    current_checks -= {check.name for check in list_checks("drift")}
    has_new_cause = current_checks and current_checks.isdisjoint(notified_checks)
    return f"it is now {current.status} for another reason" if has_new_cause else None


def group_into_messages(
    due: Sequence[PeriodStatus], alerting_periods: Collection[str], is_first_run: bool
) -> list[tuple[PeriodStatus, list[PeriodStatus]]]:
    """Group the `due` reports into notifications, each a leading report, by which it is routed, and the others."""
    if not due or (len(due) <= _MAX_SEPARATE_REPORTS and not is_first_run):
        return [(status, []) for status in due]
    lead = select_leading_period(due, alerting_periods)
    return [(lead, [status for status in due if status is not lead])]


def select_leading_period(statuses: Sequence[PeriodStatus], alerting_periods: Collection[str]) -> PeriodStatus:
    """Return the worst of the newest period, the newest with complete outcomes, and those with an active alert.

    `statuses` come oldest first. A period with outcomes precedes one without, unless that has a higher alert level.
    """

    def get_priority(status: PeriodStatus) -> tuple[int, bool, str]:
        return max(SEVERITY[status.status], SEVERITY["pending"]), status.outcomes == "complete", status.period

    newest_complete = [status for status in statuses if status.outcomes == "complete"][-1:]
    alerting = [status for status in statuses if status.period in alerting_periods]
    return max([statuses[-1], *newest_complete, *alerting], key=get_priority)
