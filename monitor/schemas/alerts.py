"""An alert with its history, as `monitor alerts --json` gives it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from monitor.schemas.result import Alert, Level
from monitor.schemas.status import AlertTransition

AlertState = Literal["open", "acknowledged", "resolved"]


@dataclass(frozen=True)
class AlertEvent:
    happened_at: datetime
    event: AlertTransition
    period: str | None
    level: Level
    actor: str | None
    note: str


@dataclass(frozen=True)
class AlertRecord:
    id: int
    model: str
    period: str | None  # the latest period that raised it; None for an alert about the model's files or job
    state: AlertState
    opened_at: datetime
    alert: Alert
    history: tuple[AlertEvent, ...] = ()

    @property
    def acknowledgement(self) -> AlertEvent | None:
        """The latest acknowledgement, unless the alert escalated after it."""
        events = (event for event in reversed(self.history) if event.event in ("acknowledged", "escalated"))
        latest = next(events, None)
        return latest if latest and latest.event == "acknowledged" else None

    def is_active_in(self, period: str | None) -> bool:
        """Return whether the alert was active as of `period`; for None, whether it is unresolved."""
        if period is None:
            return self.state != "resolved"
        first_period = self.history[0].period
        return bool(first_period and first_period <= period) and (
            self.state != "resolved" or period <= (self.period or "")
        )


def find_acknowledgements(
    records: Iterable[AlertRecord], alerts: Iterable[Alert], period: str | None
) -> dict[str, AlertEvent]:
    """Return the acknowledgements of `alerts` as of `period`, by alert key. None means the present."""
    keys = {alert.key for alert in alerts}
    return {
        record.alert.key: event
        for record in records
        if record.alert.key in keys and record.is_active_in(period) and (event := record.acknowledgement)
    }
