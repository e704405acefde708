"""Reconciles the stored alerts with the results, and queues the notifications that follow."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from monitor.alerts import lifecycle
from monitor.alerts.state import build_model_status
from monitor.config import Config
from monitor.notifications.queueing import queue_notifications
from monitor.schemas.alerts import AlertRecord
from monitor.schemas.result import Alert
from monitor.schemas.status import ModelStatus, RevisionCause
from monitor.store import Store
from monitor.store.alerts import AlertRepository

# The note in an alert's history, by the cause of the revision that changed the alert.
_CAUSE_NOTES: dict[RevisionCause, str] = {
    "data": "the data for {period} was revised",
    "outcomes": "the outcomes for {period} were revised",
    "baseline": "{period} has a new baseline",
    "policy": "the policy was changed",
}


def get_model_status(store: Store, model: str) -> ModelStatus:
    records = store.alerts.list_alerts(model)
    records.sort(key=lambda record: (record.alert.level != "red", record.period is not None))
    status = build_model_status(
        model=model,
        periods=tuple(store.results.list_statuses(model)),
        alerts=tuple(record.alert for record in records),
        undelivered=tuple(queued.format_status() for queued in store.outbox.list_pending(model)),
    )
    return replace(status, rejected_recipients=tuple(store.outbox.list_abandoned(model)))


def list_open_problems(alerts: AlertRepository, model: str) -> list[Alert]:
    """Return the unresolved alerts about the model's sources or runs, as opposed to a period's figures."""
    return [record.alert for record in alerts.list_alerts(model) if record.period is None]


def reconcile_alerts(
    config: Config,
    store: Store,
    model: str,
    problems: Sequence[Alert],
    revision_causes: Mapping[str, RevisionCause],
    now: datetime,
) -> None:
    """Open, update and resolve the model's alerts, and queue its notifications.

    It runs in the transaction that saves the results, so that no result is saved without its notification.

    Parameters
    ----------
    problems
        Every current alert about the model's sources or runs. A stored one that is not among them is resolved.
    revision_causes
        The cause of each revision that this run added, by period.
    """
    statuses, records = store.results.list_statuses(model), store.alerts.list_alerts(model)
    period_alerts = lifecycle.find_active_alerts(statuses, [(record.alert, record.period) for record in records])
    active = {**period_alerts, **{alert.key: (alert, None) for alert in problems}}
    raised = _save_transitions(store.alerts, model, records, active, revision_causes, now)
    if config.has_channels:
        # A policy change sends a period again only if it opens or escalates an alert.
        muted_periods = {period for period, cause in revision_causes.items() if cause == "policy"}
        muted_periods -= {period for alert, period in period_alerts.values() if alert in raised}
        queue_notifications(
            store,
            model,
            statuses,
            alerting_periods={period for _, period in period_alerts.values()},
            muted_periods=muted_periods,
            new_problems=[alert for alert in raised if alert in problems],
            now=now,
        )


def _save_transitions(
    repository: AlertRepository,
    model: str,
    records: Sequence[AlertRecord],
    active: Mapping[str, tuple[Alert, str | None]],
    revision_causes: Mapping[str, RevisionCause],
    now: datetime,
) -> list[Alert]:
    """Bring the unresolved `records` in line with the `active` alerts. Return those that opened or escalated."""
    unresolved = {record.alert.key: record for record in records}
    transitions = lifecycle.compute_transitions(
        {key: record.alert.level for key, record in unresolved.items()},
        {key: alert for key, (alert, _) in active.items()},
    )
    for key, (alert, period) in active.items():
        stored = unresolved.get(key) or AlertRecord(repository.get_next_id(), model, period, "open", now, alert)
        updated = replace(stored, alert=alert, period=period)
        if updated != stored or key in transitions:
            is_policy_change = revision_causes.get(period or "") == "policy"
            note = f"{_CAUSE_NOTES['policy']}: {alert.message}" if is_policy_change else None
            repository.save_alert(updated, transitions.get(key), now, note=note)
    for key, record in unresolved.items():
        if key not in active:
            cause = revision_causes.get(record.period or "")
            note = _CAUSE_NOTES[cause].format(period=record.period) if cause else "it is no longer found"
            repository.save_alert(record, transitions[key], now, note=note)
    return [active[key][0] for key, transition in transitions.items() if transition in ("opened", "escalated")]
