"""Queues the notifications that are due, in place of any pending ones that they supersede."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from monitor.alerts import lifecycle
from monitor.schemas.report import Notification
from monitor.schemas.result import Alert, get_worst_status
from monitor.schemas.status import PeriodStatus
from monitor.store import Store


def queue_notifications(
    store: Store,
    model: str,
    statuses: Sequence[PeriodStatus],
    *,
    alerting_periods: Collection[str],
    muted_periods: Collection[str],
    new_problems: Sequence[Alert],
    now: datetime,
) -> None:
    """Queue the model's reports that are due, and the notifications of `new_problems`.

    Parameters
    ----------
    statuses
        The evaluated periods, oldest first.
    alerting_periods
        The periods that have an unresolved alert.
    muted_periods
        Periods whose new status is recorded without a message, unless their earlier one is still pending.
    """
    notified = store.outbox.get_notified_statuses(model)
    reasons = {}
    for status in statuses:
        if reason := lifecycle.get_notification_reason(notified.get(status.period), status):
            store.outbox.save_notified_status(status)
            reasons[status.period] = reason
    if muted := set(muted_periods) & notified.keys() & reasons.keys():
        muted -= {queued.period for queued in store.outbox.list_pending(model)}
    due = [status for status in statuses if status.period in reasons and status.period not in muted]
    superseded = _withdraw_superseded(store, model, {status.period for status in due})

    notifications = []
    for lead, others in lifecycle.group_into_messages(due, alerting_periods, not notified):
        covered = [status.period for status in (lead, *others)]
        withdrawn = [superseded[period] for period in covered if period in superseded]
        inherited = [status for notification in withdrawn for status in notification.others]
        replaced_statuses = [notified[period].status for period in covered if period in notified]
        replaced_statuses += [status for earlier in withdrawn for status in (earlier.status, earlier.replaces)]
        notifications.append(
            Notification(
                model,
                lead.status,
                report=store.results.get_report_data(model, lead.period),
                others=tuple(sorted([*others, *inherited], key=lambda status: status.period)),
                reason=reasons[lead.period],
                replaces=get_worst_status(replaced_statuses),
            )
        )

    reported = [alert for lead in notifications if lead.report for alert in lead.report.result.alerts]
    inherited_problems = [alert for notification in superseded.values() for alert in notification.problems]
    problems = [alert for alert in (*new_problems, *inherited_problems) if alert not in reported]
    # Each level has its own notification, so that it is routed on its own.
    for level in dict.fromkeys(alert.level for alert in problems):
        notifications.append(
            Notification(model, level, problems=tuple(alert for alert in problems if alert.level == level))
        )
    for notification in notifications:
        store.outbox.enqueue(notification, now)


def _set_problems(notification: Notification, problems: Sequence[Alert]) -> Notification:
    report_status = notification.report.result.status if notification.report else "green"
    status = get_worst_status([report_status, *(alert.level for alert in problems)])
    return replace(notification, status=status, problems=tuple(problems))


def _withdraw_superseded(store: Store, model: str, due_periods: Collection[str]) -> dict[str, Notification]:
    """Remove `due_periods` and resolved problems from the pending notifications, which may be delivered last.

    Return the notifications whose report is for one of `due_periods`, by that period. They are not sent.
    """
    withdrawn = {}
    for queued in store.outbox.list_pending(model):
        open_keys = {record.alert.key for record in store.alerts.list_alerts(model)}
        original = store.outbox.get_content(queued)
        others = tuple(status for status in original.others if status.period not in due_periods)
        problems = tuple(alert for alert in original.problems if alert.key in open_keys)
        remainder = _set_problems(replace(original, others=others), problems)
        if queued.period is not None and queued.period in due_periods:
            store.outbox.mark_done(queued)
            withdrawn[queued.period] = remainder
        elif not remainder.report and not problems:
            store.outbox.mark_done(queued)
        elif (others, problems) != (original.others, original.problems):
            store.outbox.update_content(queued, remainder)
    return withdrawn
