"""Sends the pending notifications to the recipients that lack them, without holding the store's lock.

Notifications are routed one by one. Those of one recipient are then merged: into one message for each model or, for a
digest, into one for all models.
"""

import logging
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, TypeVar

from monitor.config import Config
from monitor.core.formatting import format_list
from monitor.core.serialization import compute_digest
from monitor.errors import StoreError, format_stack_trace
from monitor.notifications.failure_log import FailureNotificationLog
from monitor.notifications.message import PermanentRejection
from monitor.notifications.updates import ModelUpdate, build_failure_update, read_update
from monitor.schemas.report import Notification
from monitor.schemas.result import get_worst_status
from monitor.store.lease import StoreLease
from monitor.store.outbox import QueuedNotification

if TYPE_CHECKING:
    from monitor.notifications.channels import Channel

log = logging.getLogger("monitor")

Key = TypeVar("Key")


def dispatch_notifications(
    config: Config, lease: StoreLease, models: Sequence[str], progress: Callable[[str], None]
) -> int:
    """Send the pending notifications of `models`. Return the number of models for which a delivery was completed."""
    sent_count = 0
    if pending_models := [model for model in models if lease.acquire().outbox.list_pending(model)]:
        from monitor.notifications.channels import open_channels

        # The holder of the dispatch lock needs the store, so waiting for it with the store would deadlock.
        lease.release()
        with _acquire_dispatch_lock(config) as is_acquired, open_channels(config) as channels:
            if is_acquired:
                sent_count = _Dispatcher(config, lease, channels, progress).send_pending(pending_models)
    # The store works, so its next failure must be sent again.
    for model in models:
        FailureNotificationLog(config, model).clear()
    return sent_count


def dispatch_failure_notification(config: Config, *notifications: Notification) -> None:
    """Send notifications that the store cannot record, one per model. A recipient gets each once per outage."""
    from monitor.notifications.channels import open_channels

    updates = {notification.model: build_failure_update(config, notification) for notification in notifications}
    failure_logs = {model: FailureNotificationLog(config, model) for model in updates}
    with open_channels(config) as channels:
        for channel, models in _iterate_scopes(channels, list(updates)):
            recipients_by_model = {
                model: _list_remaining(channel, updates[model].notification, failure_logs[model].list_recipients())
                for model in models
            }
            for batch, recipients in _group_recipients(recipients_by_model).items():
                errors = _send_message(channel, [updates[model] for model in batch], recipients, uuid.uuid4().hex)
                for recipient in recipients:
                    if error := errors.get(recipient):
                        names = format_list(batch)
                        log.error("%s: the failure notification did not reach %s: %s", names, recipient, error)
                    else:
                        for model in batch:
                            failure_logs[model].add_recipient(recipient)


class _Dispatcher:
    """One run's pass over the outbox. It must hold the dispatch lock."""

    def __init__(
        self, config: Config, lease: StoreLease, channels: Sequence["Channel"], progress: Callable[[str], None]
    ) -> None:
        self._config, self._lease, self._channels, self._progress = config, lease, channels, progress
        # Read before any attempt, so that the rejections of one run count once.
        self._rejection_counts = lease.acquire().outbox.get_rejection_counts()
        self._attempted: dict[int, list[str]] = defaultdict(list)  # this run's recipients, by notification id
        self._sent_ids: set[int] = set()  # the notifications that reached a recipient in this run

    def send_pending(self, models: Sequence[str]) -> int:
        for channel, scope in _iterate_scopes(self._channels, models):
            # The outbox is read again for each message, since another run may supersede a notification meanwhile.
            while batch := self._find_next_batch(channel, scope):
                self._send_batch(channel, *batch)
        return sum(self._close_delivered(model) for model in models)

    def _read_pending(self, models: Sequence[str]) -> dict[QueuedNotification, Notification]:
        outbox = self._lease.acquire().outbox
        return {queued: outbox.get_content(queued) for model in models for queued in outbox.list_pending(model)}

    def _find_next_batch(
        self, channel: "Channel", models: Sequence[str]
    ) -> tuple[dict[QueuedNotification, Notification], list[str]] | None:
        """Return the notifications and the recipients of the next message; None if all were attempted."""
        pending = self._read_pending(models)
        remaining = {
            queued: _list_remaining(channel, notification, [*queued.settled_recipients, *self._attempted[queued.id]])
            for queued, notification in pending.items()
        }
        for batch, recipients in _group_recipients(remaining).items():
            return {queued: pending[queued] for queued in batch}, recipients
        return None

    def _send_batch(
        self, channel: "Channel", batch: Mapping[QueuedNotification, Notification], recipients: list[str]
    ) -> None:
        by_model = defaultdict(list)
        for queued, notification in batch.items():
            by_model[queued.model].append(notification)
            self._attempted[queued.id] += recipients
        updates = [read_update(self._config, self._lease.acquire(), pending) for pending in by_model.values()]
        self._lease.release()
        self._progress(f"{format_list(list(by_model))}: sending through {channel.name}")
        # A message that has gained a notification needs another token, or a mail client would hide it as a duplicate.
        tokens = sorted(queued.token for queued in batch)
        errors = _send_message(channel, updates, recipients, compute_digest(*tokens) if tokens[1:] else tokens[0])
        if errors.keys() != set(recipients):
            self._sent_ids.update(queued.id for queued in batch)

        store, now = self._lease.acquire(), datetime.now(UTC)
        with store.transaction():
            for recipient in recipients:
                error, earlier_count = errors.get(recipient), self._rejection_counts.get(recipient, 0)
                rejection_count = earlier_count + 1 if isinstance(error, PermanentRejection) else 0
                store.outbox.record_attempt(list(batch), recipient, error, rejection_count, now)

    def _close_delivered(self, model: str) -> bool:
        """Close the notifications that no recipient awaits. Return whether this run sent any of them."""
        delivered = [
            queued
            for queued, notification in self._read_pending([model]).items()
            if not any(_list_remaining(channel, notification, queued.settled_recipients) for channel in self._channels)
        ]
        store = self._lease.acquire()
        with store.transaction():
            for queued in delivered:
                store.outbox.mark_done(queued)
        return any(queued.id in self._sent_ids for queued in delivered)


@contextmanager
def _acquire_dispatch_lock(config: Config) -> Iterator[bool]:
    """Keep two runs from sending the same notification. Yield False if another still sends after `lock_wait`."""
    import filelock

    store_path = config.resolve_path(config.store).resolve()
    path = store_path.with_name(f".{store_path.name}.dispatch.lock")
    with ExitStack() as stack:
        is_acquired = True
        try:
            stack.enter_context(filelock.FileLock(path, timeout=config.lock_wait))
        except filelock.Timeout:
            is_acquired = False
        except OSError as error:
            raise StoreError(f"Cannot lock {path}: {error.strerror}. Check its permissions, or delete it.") from error
        yield is_acquired


def _iterate_scopes(channels: Sequence["Channel"], models: Sequence[str]) -> Iterator[tuple["Channel", Sequence[str]]]:
    """Yield each channel with each set of models that may share a message."""
    for channel in channels:
        for scope in [models] if channel.is_digest else [[model] for model in models]:
            yield channel, scope


def _list_remaining(channel: "Channel", notification: Notification, excluded: Sequence[str]) -> list[str]:
    """Return the recipients to which `channel` routes `notification`, without those in `excluded`."""
    level = get_worst_status([notification.status, notification.replaces])
    excluded_names = {recipient.lower() for recipient in excluded}
    routed = channel.list_recipients(notification.model, level)
    return [recipient for recipient in routed if recipient.lower() not in excluded_names]


def _group_recipients(recipients_by_key: Mapping[Key, Sequence[str]]) -> dict[tuple[Key, ...], list[str]]:
    """Group the recipients that have exactly the same keys, by those keys. Each recipient is in one group."""
    keys_by_recipient: dict[str, list[Key]] = defaultdict(list)
    spellings: dict[str, str] = {}
    for key, recipients in recipients_by_key.items():
        for recipient in recipients:
            keys_by_recipient[spellings.setdefault(recipient.lower(), recipient)].append(key)
    groups = defaultdict(list)
    for recipient, keys in keys_by_recipient.items():
        groups[tuple(keys)].append(recipient)
    return groups


def _send_message(
    channel: "Channel", updates: Sequence[ModelUpdate], recipients: list[str], token: str
) -> dict[str, str]:
    """Send one message with `updates`, and return the error for each recipient that did not receive it."""
    from monitor.notifications.rendering import render_message

    try:
        return channel.send(render_message(updates), recipients, token)
    except Exception as error:
        # A message that cannot be rendered must not block the others.
        names = format_list([update.model for update in updates])
        log.error("%s: a notification failed unexpectedly: %s", names, format_stack_trace(error))
        return dict.fromkeys(recipients, f"an unexpected {type(error).__name__}; see the job's log")
