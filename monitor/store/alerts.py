"""The repository of alerts and their events."""

from datetime import datetime

from monitor.core.serialization import from_json, to_json
from monitor.schemas.alerts import AlertEvent, AlertRecord, AlertState
from monitor.schemas.result import Alert
from monitor.schemas.status import AlertTransition
from monitor.store.database import Database

# An acknowledgement applies to the alert's level at that time, so an escalation reopens the alert.
_STATE_BY_TRANSITION: dict[AlertTransition, AlertState] = {
    "opened": "open",
    "escalated": "open",
    "acknowledged": "acknowledged",
    "resolved": "resolved",
}


class AlertRepository:
    def __init__(self, database: Database) -> None:
        self._database = database

    def list_alerts(self, model: str, include_resolved: bool = False) -> list[AlertRecord]:
        """Return the model's alerts with their histories, oldest first."""
        from_clause = "FROM alerts WHERE model = ? AND (? OR state <> 'resolved')"
        events: dict[int, list[AlertEvent]] = {}
        for alert_id, *event in self._database.query_cached(
            "SELECT alert, happened_at, event, period, level, actor, note FROM alert_events "
            f"WHERE alert IN (SELECT id {from_clause}) ORDER BY id",
            model,
            include_resolved,
        ):
            events.setdefault(alert_id, []).append(AlertEvent(*event))
        query = f"SELECT id, period, state, opened_at, document {from_clause} ORDER BY id"
        return [
            AlertRecord(alert_id, model, period, state, opened_at, from_json(Alert, document), tuple(events[alert_id]))
            for alert_id, period, state, opened_at, document in self._database.query_cached(
                query, model, include_resolved
            )
        ]

    def get_next_id(self) -> int:
        return self._database.get_next_id("alerts")

    def save_alert(
        self,
        record: AlertRecord,
        event: AlertTransition | None,
        now: datetime,
        actor: str | None = None,
        note: str | None = None,
    ) -> None:
        """Save `record`, and append `event` to its history unless it is None."""
        self._database.upsert(
            "alerts",
            {"id": record.id},
            model=record.model,
            period=record.period,
            state=_STATE_BY_TRANSITION.get(event, record.state) if event else record.state,
            opened_at=record.opened_at,
            document=to_json(record.alert),
        )
        if event:
            entry = AlertEvent(now, event, record.period, record.alert.level, actor, note or record.alert.message)
            event_id = self._database.get_next_id("alert_events")
            self._database.insert("alert_events", id=event_id, alert=record.id, **vars(entry))
