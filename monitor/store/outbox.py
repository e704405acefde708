"""The outbox: notifications that are queued, and the attempts to deliver each."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from monitor.core.serialization import from_json, to_json
from monitor.schemas.report import Notification
from monitor.schemas.status import PeriodStatus
from monitor.store.database import Database

# A recipient is no longer retried once this many consecutive runs have had a permanent rejection for it.
MAX_REJECTION_COUNT = 3


@dataclass(frozen=True, eq=False)
class QueuedNotification:
    id: int
    token: str  # makes the Message-ID the same on every attempt
    model: str
    period: str | None  # of its report; None if it has only problems
    delivered_to: tuple[str, ...]
    errors: dict[str, str]  # by recipient, why the last attempt failed
    rejected: tuple[str, ...]  # the recipients that have reached `MAX_REJECTION_COUNT`

    @property
    def settled_recipients(self) -> tuple[str, ...]:
        """The recipients that need no further attempt. A notification that nobody has received is never abandoned."""
        return (*self.delivered_to, *self.rejected) if self.delivered_to else ()

    def format_status(self) -> str:
        subject = f"for {self.period}" if self.period else "of a problem"
        failures = "; ".join(f"to {recipient}: {error}" for recipient, error in self.errors.items())
        return f"the notice {subject} ({failures or 'not yet sent'})"


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def enqueue(self, notification: Notification, now: datetime) -> None:
        self._database.insert(
            "notices",
            id=self._database.get_next_id("notices"),
            token=uuid.uuid4().hex,
            model=notification.model,
            period=notification.report.result.period if notification.report else None,
            queued_at=now,
            document=to_json(notification),
        )

    def list_pending(self, model: str) -> list[QueuedNotification]:
        """Return the notifications that have not reached every recipient, oldest first."""
        query = "SELECT id, token, period FROM notices WHERE model = ? AND document IS NOT NULL ORDER BY id"
        attempts_query = "SELECT recipient, error, rejection_count FROM deliveries WHERE notice = ?"
        pending = []
        for notification_id, token, period in self._database.query_cached(query, model):
            attempts = self._database.query(attempts_query, notification_id)
            delivered_to = tuple(recipient for recipient, error, _ in attempts if error is None)
            errors = {recipient: error for recipient, error, _ in attempts if error is not None}
            rejected = tuple(recipient for recipient, _, count in attempts if count >= MAX_REJECTION_COUNT)
            pending.append(QueuedNotification(notification_id, token, model, period, delivered_to, errors, rejected))
        return pending

    def get_rejection_counts(self) -> dict[str, int]:
        """Return each recipient's number of consecutive runs with a permanent rejection, as of its latest attempt."""
        query = "SELECT recipient, arg_max(rejection_count, tried_at) FROM deliveries GROUP BY recipient"
        return dict(self._database.query(query))

    def list_abandoned(self, model: str) -> list[str]:
        """Describe the recipients that the model's newest closed notification never reached, and why."""
        query = (
            "SELECT model, recipient, error FROM (SELECT model, recipient, error, rejection_count "
            "FROM deliveries JOIN notices ON id = notice WHERE document IS NULL "
            "QUALIFY id = max(id) OVER (PARTITION BY model)) WHERE rejection_count >= ? ORDER BY recipient"
        )
        rows = self._database.query_cached(query, MAX_REJECTION_COUNT)
        return [f"{recipient}: {error}" for name, recipient, error in rows if name == model]

    def get_content(self, queued: QueuedNotification) -> Notification:
        ((document,),) = self._database.query("SELECT document FROM notices WHERE id = ?", queued.id)
        return from_json(Notification, document)

    def update_content(self, queued: QueuedNotification, notification: Notification) -> None:
        self._database.query("UPDATE notices SET document = ? WHERE id = ?", to_json(notification), queued.id)

    def record_attempt(
        self,
        batch: Sequence[QueuedNotification],
        recipient: str,
        error: str | None,
        rejection_count: int,
        now: datetime,
    ) -> None:
        """Record that the message with `batch` was delivered to `recipient`; or with `error`, that it was not."""
        ids = [queued.id for queued in batch]
        self._database.query("DELETE FROM deliveries WHERE recipient = ? AND notice IN ?", recipient, ids)
        self._database.query(
            "INSERT INTO deliveries (notice, recipient, tried_at, error, rejection_count) SELECT unnest(?), ?, ?, ?, ?",
            *(ids, recipient, now, error, rejection_count),
        )

    def mark_done(self, queued: QueuedNotification) -> None:
        self._database.query("UPDATE notices SET document = NULL WHERE id = ?", queued.id)

    def get_notified_statuses(self, model: str) -> dict[str, PeriodStatus]:
        """Return each period's status at the time of its last notification."""
        rows = self._database.query("SELECT period, document FROM notified WHERE model = ?", model)
        return {period: from_json(PeriodStatus, document) for period, document in rows}

    def save_notified_status(self, status: PeriodStatus) -> None:
        self._database.upsert("notified", {"model": status.model, "period": status.period}, document=to_json(status))

    def delete_notified_status(self, model: str, period: str) -> None:
        self._database.query("DELETE FROM notified WHERE model = ? AND period = ?", model, period)
