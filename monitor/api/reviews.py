"""Records what people say about a model: sign-offs of results, and acknowledgements of alerts."""

from collections.abc import Iterable
from datetime import UTC, datetime

from monitor.errors import UsageError
from monitor.pipeline.overview import read_report, read_report_contexts
from monitor.schemas.alerts import AlertRecord
from monitor.schemas.audit import Revision, Signoff
from monitor.store import Store

_MAX_LENGTHS = {"by": 200, "decision": 4000}


def record_signoff(store: Store, model: str, period: str, signoff: Signoff, reviewed_revision: int | None) -> Revision:
    """Add `signoff` to the period's current revision, unless it repeats that revision's latest. Return the revision.

    Raise `UsageError` if `reviewed_revision` is given and is not the current one.
    """
    _validate_text("by", signoff.by)
    _validate_text("decision", signoff.decision)
    current = store.results.list_revisions(model, period)[-1]
    if reviewed_revision not in (None, current.revision):
        raise UsageError(
            f"The current revision of {model} {period} is {current.revision}, not {reviewed_revision}, so nothing "
            "was signed. `monitor history` shows what changed."
        )
    if not any((latest.by, latest.decision) == (signoff.by, signoff.decision) for latest in current.signoffs[-1:]):
        with store.transaction():
            report = read_report(store, model, period, read_report_contexts(store, model)[period])
            store.signoffs.add_signoff(signoff, report)
            store.results.mark_published(model, period, is_published=False)
    return store.results.list_revisions(model, period)[-1]


def record_acknowledgement(store: Store, models: Iterable[str], alert_id: int, by: str, why: str) -> AlertRecord:
    """Acknowledge the unresolved alert `alert_id` of one of `models`. Return its record as it was before."""
    if not by.strip() or not why.strip():
        raise UsageError(f"by and why must both be non-empty; got by={by!r} and why={why!r}.")
    _validate_encoding("by", by)
    _validate_encoding("why", why)
    records = {record.id: record for model in models for record in store.alerts.list_alerts(model)}
    if alert_id not in records:
        raise UsageError(f"There is no unresolved alert {alert_id}. `monitor alerts` lists them.")
    with store.transaction():
        store.alerts.save_alert(records[alert_id], "acknowledged", datetime.now(UTC), actor=by, note=why)
    return records[alert_id]


def _validate_text(name: str, text: str) -> None:
    if not 1 <= len(text) <= _MAX_LENGTHS[name]:
        raise UsageError(f"{name} must have 1 to {_MAX_LENGTHS[name]:,} characters; got {len(text):,}.")
    _validate_encoding(name, text)


def _validate_encoding(name: str, text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise UsageError(f"{name} is not valid Unicode at index {error.start}. Set the terminal to UTF-8.") from error
